# A change that cannot be made is an error, and holds up no other.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 1
partitions:
  main: {nodes: ALL, default: true}
slurmConf: {ClusterName: other, KillWait: 60}
