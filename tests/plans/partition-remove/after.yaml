# The old default closes, empties and goes. There are never two defaults.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  batch: {nodes: ALL, default: true}
