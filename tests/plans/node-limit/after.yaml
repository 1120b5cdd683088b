apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
nodeSets: {new: {workers: 1}}
slurmConf: {MaxNodeCount: 1}
