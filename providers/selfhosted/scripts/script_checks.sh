# shellcheck shell=sh
# Running a new prolog, epilog or other script of Slurm's by itself, where no job can try it.

# run_script_alone CONTEXT PATH_OR_GLOB [PREFIX...]: runs the script as Slurm would, but with no job,
# and sets `script_output` to its output, and `said` to the end of that. PREFIX is as for `env`:
# variables, then a program that runs the rest. The caller may set SCRIPT_SECONDS, its time limit.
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
    script_output=$said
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

# An epilog may take the node for empty and kill processes, so root never runs one beside a user's job.
require_empty_node() {
    jobs=$(SLURM_CONF=$(worker_conf) timeout 20 squeue -a -h -w "$HOST" -o '%u %j') ||
        refuse "cannot see whether $HOST is empty, so the new scripts cannot be tried there"
    ! printf '%s' "$jobs" | grep -qv "^$(user_name) sconverge" ||
        refuse "$HOST has just got a job, so the cluster must be read again"
}

# Where jobs never share a node, a prolog may take it for empty too. The caller then sets EXCLUSIVE to 1.
require_room_for_prolog() {
    [ "$EXCLUSIVE" = 0 ] || require_empty_node
}

# try_prolog PATH_OR_GLOB
try_prolog() {
    worker_see_trial_files
    require_room_for_prolog
    run_without_job prolog prolog_slurmd "$1"
}

# try_epilog PATH_OR_GLOB
try_epilog() {
    worker_see_trial_files
    require_empty_node
    run_without_job epilog epilog_slurmd "$1"
}

# run_unprivileged USER CONTEXT PATH_OR_GLOB: runs the script as for a job of that user. Its own uid
# is one that Linux systems give to no one, so it can harm no process.
run_unprivileged() {
    run_for_user "$1" "$2" "$3" setpriv --reuid 65533 --regid 65533 --clear-groups --no-new-privs
}

# try_unprivileged prolog|epilog PATH_OR_GLOB [TEXT]: runs the script in that way for the user
# nobody, or TEXT in its place. A good script may need root, so a failure only makes the change wait.
try_unprivileged() {
    script_name=$1
    shift
    no_room="waits for a node with room for a job, to try the new $script_name there; draining one node makes room"
    is_root || refuse_for_jobs "$no_room"
    copy=
    if [ $# = 2 ]; then
        copy=$(on_host mktemp /tmp/sconverge-script.XXXXXX) || exit
        printf '%s' "$2" | on_host tee "$copy" >/dev/null && on_host chmod 755 "$copy" || exit
    fi
    run_unprivileged nobody "${script_name}_slurmd" "${copy:-$1}"
    status=$?
    [ -z "$copy" ] || on_host rm -f "$copy"
    [ "$status" = 0 ] ||
        refuse_for_jobs "$no_room. Without a job and without root, it exited with status $status${said:+: $said}"
}

# hold_job OPTION...: a script may ask Slurm about its job, so this sets `held_job` to the id of a
# held one. That job goes when the shell ends, even if sconverge has been killed.
hold_job() {
    trap '' HUP PIPE
    held_job=$(submit_held "" 20 --time=1 "$@")
    trap cancel_held_job EXIT
}

cancel_held_job() {
    [ -z "$held_job" ] || cancel_held "" "$held_job"
}

# hold_job_for_copy OPTION...: the same on a worker, where the files in STAGE go too.
hold_job_for_copy() {
    # shellcheck disable=SC2034 # for as_check_user, in jobs.sh
    CLIENT_CONF=$(worker_conf)
    hold_job "$@"
    trap 'stage_remove; cancel_held_job' EXIT
}

# run_for_user USER CONTEXT PATH_OR_GLOB [PREFIX...]: as run_script_alone, with the usual variables
# of that user's job with one task.
run_for_user() {
    job_user=$1 job_context=$2 job_paths=$3 job_id=${held_job:-$NO_JOB_ID}
    shift 3
    job_uid=$(id -u "$job_user") && job_gid=$(id -g "$job_user") || exit
    run_script_alone "$job_context" "$job_paths" \
        SLURM_JOB_USER="$job_user" SLURM_JOB_UID="$job_uid" SLURM_UID="$job_uid" SLURM_JOB_GID="$job_gid" \
        SLURM_JOB_ID="$job_id" SLURM_JOBID="$job_id" SLURM_JOB_NAME=sconverge-check \
        SLURM_JOB_PARTITION="$CHECK_PARTITION" SLURM_JOB_NODELIST="$HOST" SLURM_NODELIST="$HOST" \
        SLURM_JOB_NUM_NODES=1 SLURM_NNODES=1 SLURM_JOB_CPUS_PER_NODE=1 SLURM_JOB_WORK_DIR=/ "$@"
    job_status=$?
    said=$(printf '%s\n' "$said" | sed "s|$STAGE/|$CONF_DIR/|g")
    return "$job_status"
}

# run_task_prolog USER PATH: runs it as that user or, with none, as ourselves. If it fails, `failure`
# says how.
run_task_prolog() {
    task_user=${1:-$(user_name)} task_path=$2
    uid=$(id -u "$task_user") && gid=$(id -g "$task_user") && task_home=$(home_of "$task_user") || exit
    set -- PATH="$PATH" USER="$task_user" LOGNAME="$task_user" HOME="$task_home" \
        SLURM_CPUS_ON_NODE=1 SLURM_TASKS_PER_NODE=1 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 \
        SLURM_TASK_PID=$$ SLURM_SUBMIT_DIR=/ SLURM_SUBMIT_HOST="$HOST" TMPDIR=/tmp
    [ "$uid" = "$(id -u)" ] || set -- "$@" setpriv --reuid "$uid" --regid "$gid" --init-groups
    run_for_user "$task_user" prolog_task "$task_path" "$@" && return 0
    failure="the task prolog exited with status $? when the user $task_user ran it by itself${said:+: $said}"
    return 1
}

# try_task_prolog USER PATH
try_task_prolog() {
    run_task_prolog "$@" || die "$failure"
}

# Prints standard input as a section "missing" for older_jobs.c, which compares its lines between two
# runs. Each run has its own held job, so the job's id is left out, and so are line numbers.
# shellcheck disable=SC2016
section_missing() {
    section_text missing "$(sed -e "s|$STAGE/|$CONF_DIR/|g" -e "s/\\b$job_id\\b/"'$SLURM_JOB_ID/g' -e 's/: \(line \)\{0,1\}[0-9][0-9]*:/:/')"
}

# show_task_prolog_needs USER PATH: runs it, and prints how it failed, or the variables that it sets
# to a path which does not exist. Paths in the home do not count, as the user may be one with no home.
show_task_prolog_needs() {
    run_task_prolog "$@" || section_text failure "$failure"
    printf '%s\n' "$script_output" | sed -n 's|^export \([^=]*=/[^:]*\)$|\1|p' | while IFS= read -r exported; do
        case ${exported#*=}/ in "$task_home"/*) continue ;; esac
        on_host timeout 5 test -e "${exported#*=}" || echo "it exports $exported, which does not exist"
    done | section_missing
}

# show_epilog_needs USER PATH_OR_GLOB: prints how it fails. It runs beside users' jobs, and so without
# root. If it complains of that, only the missing files that it has named by then count.
show_epilog_needs() {
    is_root || return 0
    run_unprivileged "$1" epilog_slurmd "$2" && return 0
    epilog_status=$?
    lacks_root='[Pp]ermission denied|not permitted|[Aa]ccess denied|superuser|be root'
    if printf '%s\n' "$script_output" | grep -qE "$lacks_root"; then
        printf '%s\n' "$script_output" | sed -E "/$lacks_root/q" | grep -E "No such file|Directory nonexistent|can't cd"
    else
        echo "it exits with status $epilog_status${said:+: ${said##*"$NEWLINE"}}"
    fi | section_missing
}

# compare_with_root NAME USER CONTEXT PATH_OR_GLOB [PREFIX...]: dies if the script fails for that
# user's job and not for root's. If it fails for both, it needs a real job, and this shows nothing.
compare_with_root() {
    script_name=$1 other_user=$2
    shift 2
    run_for_user "$other_user" "$@" && return 0
    complaint="the $script_name exited with status $? when it was run by itself, as for a job of the user $other_user${said:+: $said}"
    ! run_for_user root "$@" ||
        die "$complaint (if it needs a real user or job, name a user in checks.job.user, and apply the change while a node has room)"
}

# try_prolog_for_user USER PATH_OR_GLOB: in a namespace, where it sees none of that user's processes.
try_prolog_for_user() {
    require_room_for_prolog
    compare_with_root prolog "$1" prolog_slurmd "$2" unshare --pid --fork --mount-proc
}

# try_epilog_for_user USER PATH_OR_GLOB: the same.
try_epilog_for_user() {
    require_empty_node
    compare_with_root epilog "$1" epilog_slurmd "$2" unshare --pid --fork --mount-proc
}

# run_health_check PATH: runs the HealthCheckProgram, whose exit status means nothing to Slurm.
run_health_check() {
    worker_see_trial_files
    run_script_alone health_check "$1" || true
}

# try_controller_prolog USER PATH_OR_GLOB OPTION...: on the controller, after the checks of jobs.sh.
# Slurm runs this prolog only for a job, and requeues or cancels each job for which it fails. So it
# is run here, as SlurmUser, if no check could run as a job, or none as an ordinary user's.
try_controller_prolog() (
    [ -z "${failures:-}" ] || exit 1
    ! user_job_ran || exit 0
    for_user=$1 prolog_paths=$2
    shift 2
    [ -z "$for_user" ] || hold_job "$@"
    slurm_user=$(scontrol show config | sed -n 's/^SlurmUser *= \([^(]*\).*/\1/p')
    set -- prolog_slurmctld "$prolog_paths"
    if is_root && [ "${slurm_user:-root}" != root ]; then
        set -- "$@" setpriv --reuid "$slurm_user" --regid "$(id -g "$slurm_user")" --init-groups
    fi
    check_job_ran || run_without_job "controller's prolog" "$@"
    [ -z "$for_user" ] || compare_with_root "controller's prolog" "$for_user" "$@"
)
