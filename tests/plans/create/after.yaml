# A creation is one step, however much the spec holds.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
plan: {price: 12.5, currency: EUR}
volumes:
  scratch: {type: bind, source: /srv/scratch, mount: /scratch}
