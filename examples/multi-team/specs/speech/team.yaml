apiVersion: sconverge/v1
kind: Template
extends: ../../templates/base.yaml
labels: {team: speech}

slurmConf:
  MaxArraySize: 5001 # one task for each shard of audio
