# What every cluster has.
apiVersion: sconverge/v1
kind: Template

partitions:
  DEFAULT: {defaultTime: "1:00:00"}
  batch: {nodes: ALL, default: true, maxTime: "2-00:00:00"}

slurmConf:
  KillWait: 60

policy:
  jobs: wait
