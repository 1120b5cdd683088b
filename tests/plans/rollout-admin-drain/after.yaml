# A node that an admin drained is changed last, and stays drained.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
image: {version: v2}
