# A node is drained, taken out of its partitions, removed and released, in that order.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
plan: {price: 3484, currency: INR}
partitions:
  main: {nodes: ALL, default: true}
