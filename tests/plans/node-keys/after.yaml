# A weight changes in place; a count of CPUs rolls.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
nodeSets:
  a: {workers: 2, plan: {cpus: 2}}
  b: {workers: 1, nodeConf: {Weight: 5}}
partitions:
  main: {nodes: ALL, default: true}
