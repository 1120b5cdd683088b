# All steps are one deploy, so the new reservations wait until the node that goes is empty.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: gcp, project: p1, zone: us-central1-a, stateBucket: states}
plan: a3-megagpu-8g
nodeSets:
  a: {workers: 3, reservation: block-a}
  b: {workers: 2, reservation: block-b}
  c: {workers: 2, reservation: block-c}
partitions:
  main: {nodes: ALL, default: true}
