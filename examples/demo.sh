#!/bin/sh
# From a git commit to a real Slurm cluster on this machine, and through a change under a running
# job. Everything happens in a temporary folder, which is removed however the demo ends.
set -eu

program=${SCONVERGE:-$(dirname "$0")/../build/sconverge}
# Where this script is installed, so is the program.
[ -x "$program" ] || [ -n "${SCONVERGE:-}" ] || program=$(command -v sconverge || echo "$program")
[ -x "$program" ] || { echo "There is no $program: run \`make demo\`." >&2 && exit 1; }
program=$(realpath "$program")

bold='' plain=''
if [ -t 1 ] && [ -z "${NO_COLOR:-}" ]; then
    bold=$(printf '\033[1m') plain=$(printf '\033[0m')
fi

sconverge() {
    "$program" "$@" 2>&1 </dev/null
}

say() {
    printf '\n%s== %s%s\n' "$bold" "$*" "$plain"
}

# Shows a line of shell, and runs it.
run() {
    printf '\n%s$ %s%s\n' "$bold" "$1" "$plain"
    eval "$1"
}

# await_job STATE
await_job() {
    deadline=$(($(date +%s) + 120))
    until [ "$(sconverge exec -- squeue -h -t all -n train -o %T)" = "$1" ]; do
        [ "$(date +%s)" -lt "$deadline" ] || { echo "The job is still not $1." >&2 && exit 1; }
        sleep 0.1
    done
}

clean_up() {
    trap '' HUP INT PIPE TERM
    [ -n "$work" ] || return 0
    if [ -d "$work/state/local/demo" ] && ! said=$(sconverge destroy --cluster demo --yes --cancel-jobs); then
        printf '%s\n' "$said" "The demo's cluster may still run. To end it:" \
            "  $program destroy --state-dir $work/state --cluster demo --cancel-jobs" >&2
        exit 1
    fi
    cd /
    rm -rf "$work"
    rmdir "/tmp/sconverge-$(id -u)" 2>/dev/null || true
}

work=
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM
work=$(mktemp -d "${TMPDIR:-/tmp}/sconverge-demo.XXXXXX")
export SCONVERGE_STATE_DIR="$work/state"

# Neither your git settings nor your site's Slurm settings apply here.
for name in $(env | sed -nE 's/^((GIT|SLURM|SBATCH|SRUN|SINFO|SQUEUE)_[A-Za-z0-9_]*)=.*/\1/p'); do
    unset "$name"
done
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
mkdir -p "$work/clusters/specs"
cd "$work/clusters"
git init -q -b main
git config user.name Demo
git config user.email demo@example.org

say "1. A git repository describes a cluster"
cat >specs/demo.yaml <<'SPEC'
apiVersion: sconverge/v1
kind: Cluster
name: demo
provider: {type: local}
plan: {cpus: 8, memory: 64G, gpus: 2, price: 6, currency: EUR}
workers: 3
image: {version: v1}
partitions:
  batch: {nodes: ALL, default: true, maxTime: "2-00:00:00"}
slurmConf:
  KillWait: 30
  SchedulerParameters: bf_interval=1
SPEC
run 'cat specs/demo.yaml'
run 'git add specs && git commit -q -m "Add the demo cluster"'

say "2. sync turns the commit into real Slurm daemons on this machine"
run 'sconverge sync --repo .'
run 'sconverge exec -- srun -N3 hostname | sort'

say "3. A job starts on two nodes, and runs until we let it finish"
cat >../train.sh <<'JOB'
#!/bin/sh
#SBATCH --job-name=train --nodes=2 --gres=gpu:2 --time=1:00:00 --output=../train.out
until [ -e ../finish ]; do sleep 0.1; done
echo "train ran to its end on $SLURM_JOB_NODELIST"
JOB
run 'sconverge exec -- sbatch ../train.sh'
await_job RUNNING

say "4. A wrong commit is stopped: this prolog would drain every node that starts a job"
echo 'scripts: {prolog: /opt/site/chek-gpus}' >>specs/demo.yaml
run 'git diff | tail -n 1'
run 'git commit -q -a -m "Check the GPUs before each job"'
run 'sconverge apply --yes' || [ $? = 1 ]
run 'git revert --no-edit HEAD'

say "5. One commit changes five things"
sed -i -e 's/workers: 3/workers: 5/' -e 's/version: v1/version: v2/' -e 's/KillWait: 30/KillWait: 60/' \
    -e '/^partitions:/i volumes:\n  scratch: {type: tmpfs, mount: /scratch}' \
    -e '/^  batch:/a \  debug: {nodes: "workers-[3-4]", maxTime: "1:00:00"}' specs/demo.yaml
run 'git diff | tail -n +6'
run 'git commit -q -a -m "Grow the cluster and update its image"'

say "6. The plan shows the job that is in the way"
run 'sconverge plan'

say "7. What is safe happens now. The job's nodes wait for it, and still run shorter jobs"
# Status 3 is "not converged".
run 'sconverge sync --repo . --timeout 0' || [ $? = 3 ]
run 'sconverge exec -- squeue -o "%22j %10T %10l %N"'
run 'sconverge exec -- srun --job-name=short --nodelist=workers-0 --time=5 echo "A short job ran on workers-0"'

say "8. The job finishes, and so does the change"
run 'touch ../finish'
await_job COMPLETED
run 'sconverge sync --repo .'

say "9. Slurm agrees: the job completed, and the cluster is what the commit says"
run 'sconverge exec -- squeue -t all -n train -o "%6i %8j %10T %N" && cat ../train.out'
run 'sconverge exec -- sinfo'
run 'sconverge exec -- scontrol show config | grep KillWait'
# shellcheck disable=SC2016
run 'sconverge exec -- srun -N5 sh -c "touch /scratch/\$(hostname)"'
run 'sconverge exec -- ls /scratch'
run 'sconverge plan --check'

say "10. Nothing stays behind"
run 'sconverge destroy --cluster demo --yes'
printf '\n%s\n' "For a cluster of your own: $program init"
