# Idle nodes go first, then the job that ends soonest, with all its nodes drained at once.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 4
partitions:
  main: {nodes: ALL, default: true}
image: {version: v2}
