apiVersion: sconverge/v1
kind: Cluster
name: speech-dev
extends: [team.yaml, ../../templates/dev.yaml]
