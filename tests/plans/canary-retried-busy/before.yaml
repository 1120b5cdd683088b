apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 4
partitions:
  main: {nodes: ALL, default: true, maxTime: "1:00:00"}
image: {version: v1}
policy: {rollout: backfill}
