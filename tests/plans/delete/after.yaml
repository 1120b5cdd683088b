# Deletion waits for approval, and then for every job, the pending ones too.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
state: absent
workers: 2
partitions:
  main: {nodes: ALL, default: true}
