# Slurm on Google Cloud, through Cluster Toolkit.
# Put in your own project, bucket and storage, then run `sconverge validate`.
apiVersion: sconverge/v1
kind: Cluster
name: training # the cluster's identity: a new name is a new cluster
labels: {env: prod} # for --selector env=prod

provider:
  type: gcp
  project: example-project
  region: us-central1
  zone: us-central1-a
  stateBucket: example-terraform-state
  network: example-network # where the storage is; without this, the cluster gets a new one
  ssh: {host: login.training.example} # a login node, where the jobs are listed

image: {name: slurm-gcp-6-12-hpc-rocky-linux-8, project: schedmd-slurm-public}

# Nodes are named CLUSTER-SET-N: training-cpu-0, training-cpu-1...
nodeSets:
  cpu:
    workers: 4
    plan: c2-standard-60 # a machine type
  gpu:
    workers: 2
    plan: {name: a3-megagpu-8g, gpus: 8}
    reservation: example-reservation

# Storage that exists already.
volumes:
  home: {type: nfs, source: "nas.training.example:/home", mount: /home}

partitions:
  batch: {nodes: cpu, default: true, maxTime: "2-00:00:00"}
  train: {nodes: gpu, overSubscribe: EXCLUSIVE}

policy:
  jobs: wait # never end a job to make a change
