apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
nodeSets: {old: {workers: 2}}
slurmConf: {MaxNodeCount: 2}
