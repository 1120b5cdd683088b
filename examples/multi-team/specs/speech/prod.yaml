apiVersion: sconverge/v1
kind: Cluster
name: speech-prod
extends: [team.yaml, ../../templates/prod.yaml]

provider:
  controller: speech-ctl.site.example
  login: speech-login.site.example

hosts: speech[01-16]
plan: {cpus: 64, memory: 250G, price: 2.5, currency: USD}
nodeConf:
  NodeAddr: speech[01-16].site.example

policy:
  windows: null # null removes a template's key: this cluster may change at any time
