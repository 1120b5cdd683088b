# Slurm on your own machines, which already have its packages. sconverge owns slurm.conf whole, so
# list here every key that the cluster needs. Replace the .example names, then run `sconverge plan`.
apiVersion: sconverge/v1
kind: Cluster
name: campus # the cluster's identity, and Slurm's ClusterName
labels: {env: prod} # for --selector env=prod

provider:
  type: ssh
  controller: ctl.campus.example # a list gives backups, the primary first
  login: login[1-2].campus.example
  # Your own ssh configuration and agent apply too.
  ssh: {user: deploy, sudo: true}

slurmVersion: "24.11" # keys are checked against this release

nodeSets:
  cpu:
    hosts: cn[01-08]
    plan: {cpus: 64, memory: 250G}
    nodeConf:
      NodeAddr: cn[01-08].campus.example # one for each host
  gpu:
    hosts: gpu[01-04]
    workers: 2 # only gpu01 and gpu02 are in Slurm; raise this to scale
    plan: {cpus: 96, memory: 1000G, gpus: 8, gpuType: h100}
    nodeConf:
      NodeAddr: gpu[01-04].campus.example
      Features: [ib, h100]
      Weight: 100

# Mounted on workers and login nodes, through fstab.
volumes:
  home: {type: nfs, source: "nas.campus.example:/export/home", mount: /home, options: hard}

# Root's keys on the login nodes, and accounts on every node:
# sshKeys:
#   ops: {file: keys/ops.pub}
# users:
#   trainer: {uid: 2001, sshKeys: {laptop: {file: keys/trainer.pub}}}

partitions:
  DEFAULT: {defaultTime: "1:00:00"}
  batch: {nodes: cpu, default: true, maxTime: "3-00:00:00"} # a set's name follows its scaling
  gpu: {nodes: gpu, maxTime: "7-00:00:00"}
  debug: {nodes: ["cn[01-02]", gpu01], maxTime: "1:00:00"}

slurmConf:
  SlurmctldHost: ctl(ctl.campus.example) # the controller's short host name, then its address
  SlurmUser: slurm
  StateSaveLocation: /var/lib/slurm/slurmctld
  SlurmdSpoolDir: /var/lib/slurm/slurmd
  SelectType: select/cons_tres
  SchedulerParameters: [bf_continue, bf_window=10080]

# Files beside slurm.conf.
files:
  gres.conf: |
    NodeName=gpu[01-04] Name=gpu Type=h100 File=/dev/nvidia[0-7]

hooks:
  # A changed node takes jobs again only after this exits 0 on it.
  healthCheck: |
    #!/bin/sh
    mountpoint -q /home

policy:
  jobs: wait # never end a job to make a change
  maxUnavailable: 2
  # Restarts and drains begin only at these times:
  # windows:
  #   - {days: [sat, sun], from: "02:00", to: "08:00", timeZone: Europe/Berlin}
