# Each key has its own impact, and a script comes with the key that runs it.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
slurmConf: {TaskPlugin: task/affinity}
scripts: {prolog: "#!/bin/sh\ntrue\n"}
files: {cgroup.conf: "ConstrainCores=no\n"}
