# A Slurm Cluster on E2E Networks TIR. It is billed for each node and hour, busy or idle.
# Put in your own project, plan, volumes and keys, then run `sconverge validate`.
apiVersion: sconverge/v1
kind: Cluster
name: pretrain # the cluster's identity: a new name is a new cluster
labels: {env: prod} # for --selector env=prod

provider:
  type: tir
  project: 1234
  region: Delhi # or Chennai
  # Secrets are never written here: these name environment variables.
  apiKey: {env: E2E_API_KEY}
  token: {env: E2E_AUTH_TOKEN}
  securityGroups: [ssh-from-office] # must let port 22 in
  ssh: {host: login.pretrain.example} # the login node, where the jobs are listed

image: {name: Ubuntu Slurm, version: v2-slurm25.11-ubuntu24.04}
plan:
  name: GDC.8xH10080-208.2000GB_SXM_v1
  gpus: 8
  billing: hourly # 1-month, 3-month and 6-month are paid in advance, and cannot be scaled
  price: 2000 # an example: put in your price per node-hour
  currency: INR
workers: 2

# Volumes that exist in the project, by their names there. TIR needs at least one.
volumes:
  checkpoints: {type: pfs, mount: /pfs}
  corpus: {type: dataset, mount: /data}

# Root's keys on the login node. Replace both with yours, inline or as {file: keys/ops.pub}.
# These two are made of hashes: nobody has a private key for them.
sshKeys:
  ops: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBLAPLSoOiBkRsHB2x7Ftw5lV3zzxqYx5Q5sBet8XXIK replace-me
  backup: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPgbeTMUpPNCudkBswSXnsPwUWhXc8z3wUmVMQu/n3cr replace-me

policy:
  jobs: wait # never end a job to make a change
  maxHourlyCost: 10000 # a spec that costs more is invalid
