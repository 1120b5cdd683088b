# It is drained, blocks nothing, and catches up later.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
slurmConf: {KillWait: 60}
