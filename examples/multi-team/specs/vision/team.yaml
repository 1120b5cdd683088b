apiVersion: sconverge/v1
kind: Template
extends: ../../templates/base.yaml
labels: {team: vision}

partitions:
  debug: {nodes: ALL, defaultTime: "0:10:00", maxTime: "0:30:00", priorityTier: 10}
