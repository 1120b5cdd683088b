apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
image: {version: v1}
policy:
  approval: jobs
  windows: [{date: 2026-03-01, from: "01:00", to: "23:00"}]
