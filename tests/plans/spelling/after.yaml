# Other units, letter case, order and hostlists mean the same.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 3
plan: {memory: 2048M}
partitions:
  debug: {Nodes: [workers-1, workers-0], MAXTIME: "1:00:00"}
  main: {nodes: workers, Default: "YES", MaxTime: 48:00:00}
slurmConf: |
  debugflags=steps,gres
  killwait=60
