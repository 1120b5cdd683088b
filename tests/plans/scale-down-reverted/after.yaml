# A new commit lifts the drain that it no longer needs.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
