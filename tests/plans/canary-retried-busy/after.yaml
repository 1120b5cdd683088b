# While a failed canary is tried again, no busy node is booked, and no end is forecast.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 4
partitions:
  main: {nodes: ALL, default: true, maxTime: "1:00:00"}
image: {version: v2}
policy: {rollout: backfill}
