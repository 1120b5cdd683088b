# The forecast counts from the window's opening. A bound is given only if the windows have time for it.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true, maxTime: "2:00:00"}
image: {version: v2}
policy:
  maxUnavailable: 100%
  windows: [{date: 2026-03-03, from: "01:00", to: "23:00"}]
