# The site's own machines.
apiVersion: sconverge/v1
kind: Template
extends: base.yaml
labels: {env: prod}

provider:
  type: ssh
  ssh: {user: deploy, sudo: true}
slurmVersion: "24.11"

volumes:
  home: {type: nfs, source: "nas.site.example:/export/home", mount: /home, options: hard}

slurmConf:
  SlurmUser: slurm
  StateSaveLocation: /var/lib/slurm/slurmctld
  SlurmdSpoolDir: /var/lib/slurm/slurmd
  SelectType: select/cons_tres

hooks:
  healthCheck: {file: ../scripts/health-check.sh}

policy:
  approval: jobs
  maxUnavailable: 10%
  maxHourlyCost: 300
  windows:
    - {days: [sat, sun], from: "02:00", to: "08:00"}
