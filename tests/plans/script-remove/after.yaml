# A script stays until no key names it.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 1
partitions:
  main: {nodes: ALL, default: true}
