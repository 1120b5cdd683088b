# Determined on a Slurm or PBS cluster that others run: sconverge changes nothing but Determined.
# Its master and HPC launcher are installed already. Replace the .example names, then `sconverge plan`.
apiVersion: sconverge/v1
kind: Cluster
name: institute

provider:
  type: external
  ssh: {host: login.institute.example, user: deploy, sudo: true} # runs the master and the launcher

determined:
  url: http://localhost:8080 # as seen from that host
  admin: {user: admin, password: {env: DET_PASS}}
  # Merged into master.yaml, whose other keys stay.
  master:
    resource_manager:
      type: slurm # or pbs
      container_run_type: singularity
      job_storage_root: /scratch/determined # every node must see it, and write to it
  # Each is linked to the Unix account of the same name, which must exist.
  users:
    trainer: {password: {env: TRAINER_PASS}}
