# The new set joins before the last node of the old one goes.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
nodeSets:
  new: {workers: 1}
partitions:
  main: {nodes: ALL, default: true}
