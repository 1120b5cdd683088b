# Where jobs can never be seen, no node is changed without approval.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 1
image: {version: v2}
