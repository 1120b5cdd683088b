# A partition and a list of nodes wait for the nodes that they name.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
  new: {nodes: workers-1}
slurmConf: {SuspendExcNodes: workers-1, KillWait: 60}
policy: {approval: service}
