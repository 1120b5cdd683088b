# Half the nodes at a time, each with all its changes in one drain.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 4
partitions:
  main: {nodes: ALL, default: true}
image: {version: v2}
plan: {cpus: 2}
policy: {maxUnavailable: 50%}
