apiVersion: sconverge/v1
kind: Cluster
name: vision-dev
extends: [team.yaml, ../../templates/dev.yaml]
