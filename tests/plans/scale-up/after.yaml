# Nodes are prepared, then join in one load with the partition that needs them.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 4
plan: {price: 3484, currency: INR}
partitions:
  main: {nodes: ALL, default: true}
  new: {nodes: "workers-[2-3]"}
