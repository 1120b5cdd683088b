# A controller that runs and does not answer is left alone.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
slurmConf: {KillWait: 60}
