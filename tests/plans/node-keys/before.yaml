apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
nodeSets:
  a: {workers: 2, plan: {cpus: 4}}
  b: {workers: 1}
partitions:
  main: {nodes: ALL, default: true}
