# A key that would end jobs empties the cluster, and holds up no safe key.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
slurmConf: {SelectType: select/linear, SelectTypeParameters: CR_Memory, KillWait: 60}
