# A small cluster on the developer's machine.
apiVersion: sconverge/v1
kind: Template
extends: base.yaml
labels: {env: dev}

provider: {type: local}
workers: 2
plan: {cpus: 4, memory: 8G}

partitions:
  batch: {maxTime: "4:00:00"} # maps merge, so it keeps its nodes

policy:
  maxUnavailable: 100%
