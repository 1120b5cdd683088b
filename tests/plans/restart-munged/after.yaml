# A dead munged is one change, though it also silences slurmctld.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 1
