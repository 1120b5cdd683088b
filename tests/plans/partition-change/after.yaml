# Partitions and keys share one load, which opens no partition that an admin closed.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
  debug: {nodes: ALL, maxTime: 1:00:00}
  long: {nodes: workers-1}
slurmConf: {KillWait: 60}
