apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 3
plan: {memory: 2G}
partitions:
  main: {nodes: ALL, default: true, maxTime: 2-00:00:00}
  debug: {nodes: "workers-[0-1]", maxTime: 60}
slurmConf: {KillWait: 60, DebugFlags: [Gres, Steps]}
