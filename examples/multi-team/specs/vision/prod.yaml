apiVersion: sconverge/v1
kind: Cluster
name: vision-prod
extends: [team.yaml, ../../templates/prod.yaml]

provider:
  controller: vision-ctl.site.example
  login: vision-login.site.example

hosts: vision[01-08]
workers: 6 # two are spare; raise this to scale
plan: {cpus: 96, memory: 1000G, gpus: 8, gpuType: h100, price: 24, currency: USD}
nodeConf:
  NodeAddr: vision[01-08].site.example

files:
  gres.conf: |
    Name=gpu Type=h100 File=/dev/nvidia[0-7]
