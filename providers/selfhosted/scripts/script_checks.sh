# shellcheck shell=sh
# Running a new prolog, epilog or other script of Slurm's by itself, where no job can try it.

# run_script_alone CONTEXT PATH_OR_GLOB [PREFIX...]: runs the script as Slurm would, but with no job,
# and sets `said` to the end of its output. PREFIX is as for `env`: variables, then a program that
# runs the rest. The caller may set SCRIPT_SECONDS, its time limit.
# shellcheck disable=SC2016
run_script_alone() {
    script_context=$1 script_paths=$2
    shift 2
    said=$(cd "$CONF_DIR" && on_host env -i SLURM_CONF="$SLURM_CONF" SLURM_SCRIPT_CONTEXT="$script_context" \
        SLURMD_NODENAME="$HOST" SLURM_JOB_ID="$NO_JOB_ID" SLURM_JOBID="$NO_JOB_ID" \
        SLURM_JOB_UID="$(id -u)" SLURM_UID="$(id -u)" SLURM_JOB_GID="$(id -g)" SLURM_JOB_USER="$(user_name)" "$@" \
        /bin/sh -c 'IFS=; for path in $0; do
            case $path in /*) ;; *) path=./$path ;; esac
            timeout "$1" "$path" || exit
        done' "$script_paths" "${SCRIPT_SECONDS:-60}" 2>&1)
    script_status=$?
    [ "$script_status" != 124 ] || said="$said${said:+$NEWLINE}it did not end within ${SCRIPT_SECONDS:-60} s"
    said=$(printf '%s\n' "$said" | tail -n 3)
    return "$script_status"
}

# run_without_job NAME CONTEXT PATH_OR_GLOB [PREFIX...]: the same, and dies if the script fails.
run_without_job() {
    script_name=$1
    shift
    run_script_alone "$@" ||
        die "the $script_name $2 exited with status $? when it was run without a job, as none can start on the node: $said"
}

# try_prolog PATH_OR_GLOB
try_prolog() {
    worker_see_trial_files
    run_without_job prolog prolog_slurmd "$1"
}

# try_epilog PATH_OR_GLOB: an epilog may take the node for empty and kill processes, so root never
# runs one beside a user's job.
try_epilog() {
    worker_see_trial_files
    jobs=$(SLURM_CONF=$(worker_conf) timeout 20 squeue -a -h -w "$HOST" -o '%u %j') ||
        refuse "cannot see whether $HOST is empty, so the new epilog cannot be tried there"
    ! printf '%s' "$jobs" | grep -qv "^$(user_name) sconverge" ||
        refuse "$HOST has just got a job, so the cluster must be read again"
    run_without_job epilog epilog_slurmd "$1"
}

# try_epilog_unprivileged PATH_OR_GLOB [TEXT]: runs the epilog, or TEXT in its place, as the user
# nobody, who can harm no job. A good epilog may need root, so a failure only makes the change wait.
try_epilog_unprivileged() {
    no_room="waits for a node with room for a job, to try the new epilog there; draining one node makes room"
    is_root || refuse_for_jobs "$no_room"
    copy=
    if [ $# = 2 ]; then
        copy=$(on_host mktemp /tmp/sconverge-epilog.XXXXXX) || exit
        printf '%s' "$2" | on_host tee "$copy" >/dev/null && on_host chmod 755 "$copy" || exit
    fi
    run_script_alone epilog_slurmd "${copy:-$1}" setpriv --reuid 65534 --regid 65534 --clear-groups --no-new-privs
    status=$?
    [ -z "$copy" ] || on_host rm -f "$copy"
    [ "$status" = 0 ] ||
        refuse_for_jobs "$no_room. Without a job and without root, it exited with status $status${said:+: $said}"
}

# try_task_prolog USER PATH OPTION...: runs it as that user or, with none, as ourselves. The variables
# are the usual ones of a job with one task. A script may ask Slurm about its job, so it gets the id
# of a held one with these options. That job and the files in STAGE go even if sconverge has been killed.
try_task_prolog() {
    task_user=${1:-$(user_name)} task_path=$2
    shift 2
    trap '' HUP PIPE
    # shellcheck disable=SC2034 # for as_check_user, in jobs.sh
    CLIENT_CONF=$(worker_conf)
    held_job=$(submit_held "" 20 --time=1 "$@")
    trap 'stage_remove; [ -z "$held_job" ] || as_check_user "" scancel -Q "$held_job"' EXIT
    task_job=${held_job:-$NO_JOB_ID}
    link_site_files "$STAGE"
    uid=$(id -u "$task_user") && gid=$(id -g "$task_user") || exit
    set -- PATH="$PATH" USER="$task_user" LOGNAME="$task_user" HOME="$(home_of "$task_user")" \
        SLURM_JOB_USER="$task_user" SLURM_JOB_UID="$uid" SLURM_UID="$uid" SLURM_JOB_GID="$gid" \
        SLURM_JOB_ID="$task_job" SLURM_JOBID="$task_job" SLURM_JOB_NAME=sconverge-check \
        SLURM_JOB_PARTITION="$CHECK_PARTITION" SLURM_JOB_NODELIST="$HOST" SLURM_NODELIST="$HOST" \
        SLURM_JOB_NUM_NODES=1 SLURM_NNODES=1 SLURM_CPUS_ON_NODE=1 SLURM_JOB_CPUS_PER_NODE=1 \
        SLURM_TASKS_PER_NODE=1 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_TASK_PID=$$ \
        SLURM_SUBMIT_DIR=/ SLURM_SUBMIT_HOST="$HOST" TMPDIR=/tmp
    [ "$uid" = "$(id -u)" ] || set -- "$@" setpriv --reuid "$uid" --regid "$gid" --init-groups
    run_script_alone prolog_task "$task_path" "$@" ||
        die "the task prolog exited with status $? when the user $task_user ran it by itself${said:+: $(printf '%s\n' "$said" | sed "s|$STAGE/|$CONF_DIR/|g")}"
}

# run_health_check PATH: runs the HealthCheckProgram, whose exit status means nothing to Slurm.
run_health_check() {
    worker_see_trial_files
    run_script_alone health_check "$1" || true
}

# try_controller_prolog PATH_OR_GLOB: on the controller, after the checks of jobs.sh. Slurm runs this
# prolog only for a job, and requeues or cancels each job for which it fails. So if no check found
# room to run as a job, it is run here, as SlurmUser.
try_controller_prolog() {
    [ -z "${failures:-}" ] || exit 1
    ! check_job_ran || return 0
    slurm_user=$(scontrol show config | sed -n 's/^SlurmUser *= \([^(]*\).*/\1/p')
    set -- "controller's prolog" prolog_slurmctld "$1"
    if is_root && [ "${slurm_user:-root}" != root ]; then
        set -- "$@" setpriv --reuid "$slurm_user" --regid "$(id -g "$slurm_user")" --init-groups
    fi
    run_without_job "$@"
}
