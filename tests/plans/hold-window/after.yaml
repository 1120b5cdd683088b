# Safe steps go at once. A node that is draining when the window closes is finished.
apiVersion: sconverge/v1
kind: Cluster
name: lab
provider: {type: local}
workers: 2
partitions:
  main: {nodes: ALL, default: true}
image: {version: v2}
slurmConf: {KillWait: 60}
policy:
  windows: [{days: mon, from: "22:00", to: "02:00", timeZone: Europe/Berlin}]
