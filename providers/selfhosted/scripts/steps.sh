# shellcheck shell=sh
# On the controller, after a load. A slurmctld that has just started defers every step until the
# job's nodes have registered, and then does not tell srun, which waits for SlurmctldTimeout. That
# could take a job past its time limit. But srun is told when another step of its job ends.

busy_nodes_have_registered() {
    shown=$(timeout 20 scontrol -a -o show node) &&
        ! printf '%s\n' "$shown" | grep ' CPUAlloc=[1-9]' | grep -qv ' SlurmdStartTime=[0-9]'
}

# run_empty_step JOB UID GID: slurmctld takes a step only from its job's user.
run_empty_step() {
    step_job=$1
    if is_root; then set -- setpriv --reuid "$2" --regid "$3" --clear-groups; else set --; fi
    "$@" env -i PATH="$PATH" SLURM_CONF="$SLURM_CONF" SLURM_JOB_ID="$step_job" \
        timeout -k 2 10 srun --jobid="$step_job" --overlap --immediate=5 -N1 -n1 --mpi=none -D / \
        -J sconverge-wake true </dev/null >/dev/null 2>&1
}

# Runs an empty step in each job that has a deferred one, a few jobs at a time. It never fails.
wake_deferred_steps() (
    wait_for 20 busy_nodes_have_registered
    jobs=$(timeout 20 scontrol -a -o show step 2>/dev/null |
        sed -n 's/^StepId=\([^. ]*\)\.[^ ]* .* State=PENDING .*/\1/p' | sort -u | paste -s -d ,)
    [ -n "$jobs" ] || exit 0
    timeout 20 squeue -a -h -t R -j "$jobs" -o '%A %U %G' | {
        count=0
        while read -r job uid gid; do
            run_empty_step "$job" "$uid" "$gid" &
            count=$((count + 1))
            [ $((count % 32)) != 0 ] || wait
        done
        wait
    }
    exit 0
)
