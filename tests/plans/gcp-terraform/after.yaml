# The spec stays the same: only Terraform's plan tells what each deploy would end.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: gcp, project: p1, zone: us-central1-a, stateBucket: states}
plan: a3-megagpu-8g
nodeSets:
  a: {workers: 4, reservation: block-a}
partitions:
  main: {nodes: ALL, default: true}
