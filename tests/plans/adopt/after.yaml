# Nothing is done to a cluster of others until its adoption is approved.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
slurmConf: {KillWait: 60}
