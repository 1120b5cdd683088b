# Past the deadline the cluster is stalled, and the job lives.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 1
partitions:
  main: {nodes: ALL, default: true}
image: {version: v2}
