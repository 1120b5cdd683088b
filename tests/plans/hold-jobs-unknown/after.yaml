# An unknown queue is not an empty one.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 1
partitions:
  main: {nodes: ALL, default: true}
image: {version: v2}
slurmConf: {KillWait: 60}
