apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
plan: {gpus: 1}
slurmConf: {GresTypes: "gpu,mps"}
