# shellcheck shell=sh
# The platform's functions for `ssh`: daemons, and the machine as a whole.
#   RESTART_CONTROLLER, RESTART_WORKER, STOP_WORKER  the spec's shell lines
#   CONTROLLER_FOLDERS, WORKER_FOLDERS               for logs and the like, one to a line
#   STATE_FOLDER                                     StateSaveLocation
#   CONTROLLER_PID_FILE, WORKER_PID_FILE             where the daemons should write theirs
#   CLUSTER_NAME                                     the spec's ClusterName
#   SLURM_USER                                       who owns a controller's folders
#   MOUNTS                                           the spec's mount points, as in fstab, one to a line
#   KEEPS_KEYS                                       1 if sshKeys go to this host
#   HAD_KEYS                                         1 if they do, or may once have
#   LOCK_HOLDER                                      our line in the lock, if this host has it

# A script from a machine that was frozen or cut off can arrive after another writer has taken over.
# One can also arrive after a reboot, when Slurm may have forgotten some of what the script relies on.
require_our_lock() {
    [ -n "$LOCK_HOLDER" ] || return 0
    if [ ! -e /run/sconverge.lock ]; then
        # With ssh's own status, this counts as the lost connection that it is.
        echo "it has rebooted, and our lock is gone" >&2
        exit 255
    fi
    [ -r /run/sconverge.lock ] && IFS= read -r lock_line </run/sconverge.lock || return 0
    [ "$lock_line" = "$LOCK_HOLDER" ] || refuse "our lock has passed to $lock_line"
}

on_host() {
    "$@"
}

on_trial_host() {
    "$@"
}

# is_daemon NAME: is the process in `pid` that daemon? A zombie is not, and nor is a throwaway
# daemon of trial.sh. From 23.11 a reconfigure executes the daemon again under its file's name,
# which is NAME-wlm on Debian.
is_daemon() {
    read -r comm 2>/dev/null <"/proc/$pid/comm" && [ "${comm%-wlm}" = "$1" ] || return
    words=
    read -r words 2>/dev/null <"/proc/$pid/cmdline"
    case $words in
    */sconverge-check.*) return 1 ;;
    ?*) return 0 ;;
    esac
    # A zombie has no command line, but nor has a daemon that is just executing itself again.
    read -r stat 2>/dev/null <"/proc/$pid/stat" || return
    case $stat in "$pid ("*") Z"*) return 1 ;; esac
}

# find_process NAME [PID_FILE]: succeeds if the daemon runs, and sets `pid`. Where /proc hides other
# users' processes we cannot tell, so it succeeds with an empty `pid`.
find_process() {
    pid=
    [ -e /proc/1 ] || return 0
    [ -f "${2:-}" ] && read -r pid 2>/dev/null <"$2" && is_daemon "$1" && return 0
    # A daemon that is forking into the background can slip past one search.
    for _ in 1 2; do
        # shellcheck disable=SC2013
        for pid in $(grep -lsFx -e "$1" -e "$1-wlm" /proc/[0-9]*/comm); do
            pid=${pid#/proc/} pid=${pid%/comm}
            ! is_daemon "$1" || return 0
        done
    done
    return 1
}

is_gone() {
    ! find_process "$1"
}

# run_line NAME LINE: runs the spec's provider.commands.NAME. Its output goes to a file, because a
# daemon that it starts would otherwise hold our ssh session open.
run_line() {
    need_folder "$RECORDS_DIR" || exit
    timeout 150 setsid -w sh -c "$2" </dev/null >"$RECORDS_DIR/$1.out" 2>&1 && return 0
    echo "provider.commands.$1 ($2) failed: $(tail -n 3 "$RECORDS_DIR/$1.out")" >&2
    return 1
}

# make_folders OWNER FOLDERS: those that exist are left as they are.
make_folders() {
    while IFS= read -r needed; do
        case $needed in *%*) needed=$(printf '%s\n' "$needed" | sed "s/%[nh]/$HOST/g") ;; esac
        [ -z "$needed" ] || [ -d "$needed" ] || install -d -o "$1" "$needed" || exit
    done <<END
$2
END
}

# systemd refuses to start a unit more than 5 times in 10 s. A quick series of changes, or a failed
# start and its rollback, can reach that limit.
reset_start_limit() {
    [ ! -d /run/systemd/system ] || systemctl reset-failed "$1.service" >/dev/null 2>&1 || true
}

controller_runs() {
    find_process slurmctld "$CONTROLLER_PID_FILE"
}

# There is nothing to wait for here: scontrol retries by itself until slurmctld listens.
controller_listens() {
    true
}

# has_ended NAME PID
has_ended() {
    pid=$2
    ! is_daemon "$1"
}

# replace_daemon NAME PID_FILE COMMAND_NAME LINE: restarts the daemon with the spec's command.
# Status 2 means that the old process still runs.
replace_daemon() {
    find_process "$1" "$2" && old_pid=$pid || old_pid=
    reset_start_limit "$1"
    if ! run_line "$3" "$4"; then
        [ -z "$old_pid" ] || has_ended "$1" "$old_pid" || return 2
        return 1
    fi
    [ -z "$old_pid" ] || wait_for 10 has_ended "$1" "$old_pid" || {
        echo "error: provider.commands.$3 ($4) left the old $1 running" | tee -a "$RECORDS_DIR/$3.out" >&2
        return 2
    }
}

# Exists while the slurmctld that runs is the one that controller_recover started.
RECOVERING=$RECORDS_DIR/recovering

before_controller_starts() {
    munge_runs || munge_restart
    make_folders "$SLURM_USER" "$CONTROLLER_FOLDERS"
    note_our_restart || exit
}

controller_restart() {
    before_controller_starts
    # We started this slurmctld ourselves, so the site's restart command would not stop it.
    if [ -e "$RECOVERING" ] && controller_runs; then
        kill "$pid" && wait_for 120 is_gone slurmctld || return 2
    fi
    rm -f "$RECOVERING"
    replace_daemon slurmctld "$CONTROLLER_PID_FILE" restartController "$RESTART_CONTROLLER"
    restart_status=$?
    # note_our_restart's record expires only when a primary slurmctld starts. So remove it on a
    # backup, and if no restart took place.
    if [ "$restart_status" = 2 ] || [ ! -e "$RECORDS_DIR/cluster" ]; then
        rm -f "$RECORDS_DIR/restarting"
    fi
    return "$restart_status"
}

# Starts slurmctld with -R, which restores its saved partitions. The site's command cannot take that
# flag, so we start the daemon ourselves. Once slurm.conf has those partitions too,
# controller_restart replaces it with one that the site's command starts.
controller_recover() {
    before_controller_starts
    put_flag "$RECOVERING" &&
        timeout 150 setsid -w slurmctld -R </dev/null >"$RECORDS_DIR/restartController.out" 2>&1
}

# How the stopped slurmctld ended: "crash", "stop", "shutdown" (of the machine), "unknown", or
# "none" if there is no service manager to ask.
controller_result() {
    if [ ! -d /run/systemd/system ]; then
        echo none
        return
    fi
    case $(systemctl show -p Result slurmctld.service 2>/dev/null) in
    *=signal | *=core-dump | *=exit-code | *=oom-kill | *=watchdog) echo crash && return ;;
    esac
    case $(systemctl show -p ExecMainExitTimestampMonotonic slurmctld.service 2>/dev/null) in
    *=[1-9]*) echo stop && return ;;
    esac
    # Did it stop in the machine's last shutdown? Then it saved its state at most 90 s, systemd's
    # time limit, before that shutdown ended.
    saved=$(stat -c %Y "${STATE_FOLDER:-/var/spool}/node_state" 2>/dev/null)
    ended=$(journalctl -q -b -1 -u shutdown.target -n 1 -o short-unix 2>/dev/null | cut -d . -f 1)
    if [ -n "$saved" ] && [ -n "$ended" ] && [ $((ended - saved)) -ge 0 ] && [ $((ended - saved)) -le 100 ]; then
        echo shutdown
    else
        echo unknown
    fi
}

controller_log() {
    cat "$RECORDS_DIR/restartController.out" 2>/dev/null
    log=$(sed -n 's/^[[:space:]]*SlurmctldLogFile=//Ip' "$STAGE/slurm.conf")
    if [ -r "$log" ]; then
        tail -n 20 "$log"
    else
        journalctl -q -u slurmctld -n 20 -o cat 2>/dev/null
    fi
}

worker_runs() {
    find_process slurmd "$WORKER_PID_FILE"
}

worker_restart() {
    worker_mark_log
    munge_runs || munge_restart
    make_folders root "$WORKER_FOLDERS"
    replace_daemon slurmd "$WORKER_PID_FILE" restartWorker "$RESTART_WORKER" || exit 1
    wait_for 5 worker_runs && wait_for 30 slurmd_answers_or_stopped
    worker_runs || die "slurmd stopped as it started"
}

worker_pid() {
    worker_runs && echo "$pid"
}

worker_conf() {
    printf '%s\n' "$SLURM_CONF"
}

worker_log_file() {
    sed -n "s/%[nh]/$HOST/g; s/^[[:space:]]*SlurmdLogFile=//Ip" "$SLURM_CONF" 2>/dev/null
}

# From here on, worker_log leaves out what slurmd has logged so far.
worker_mark_log() {
    need_folder "$RECORDS_DIR" && rm -f "$RECORDS_DIR/restartWorker.out" &&
        echo "$(date +%s) $(stat -c %s "$(worker_log_file)" 2>/dev/null)" >"$RECORDS_DIR/slurmd.log-mark"
}

worker_log() {
    log=$(worker_log_file) since=0 size=
    [ ! -r "$RECORDS_DIR/slurmd.log-mark" ] || read -r since size <"$RECORDS_DIR/slurmd.log-mark"
    if [ -r "$log" ]; then
        tail -c +$((${size:-0} + 1)) "$log" | tail -n 200
    else
        journalctl -q -u slurmd --since="@$since" -n 200 -o cat 2>/dev/null
    fi
    cat "$RECORDS_DIR/restartWorker.out" 2>/dev/null
}

# Here the mark is a copy of the files that slurmd last ran with. It exists from when new files are installed until
# slurmd has taken them.
TRIAL_MARK=$RECORDS_DIR/working

# worker_keep_files COMMON
worker_keep_files() {
    [ -e "$TRIAL_MARK" ] || save_files "$TRIAL_MARK" "$1"
}

worker_confirm_files() {
    [ ! -e "$TRIAL_MARK" ] || rm -rf "$TRIAL_MARK"
}

worker_see_trial_files() {
    true
}

worker_restore_files() {
    [ -e "$TRIAL_MARK/slurm.conf" ] && restore_files "$TRIAL_MARK" && worker_confirm_files
}

# worker_use_staged COMMON WANTED
worker_use_staged() {
    ! is_primary || exit 0
    worker_keep_files "$1"
    stage_install "$1" "$2"
    stage_remove
}

worker_stop() {
    ! worker_runs || run_line stopWorker "$STOP_WORKER" || exit
}

# Sets `stopped` to a daemon that should run here and does not, if there is one.
find_stopped() {
    stopped=
    if ! munge_runs; then
        stopped=munged
    elif has_role worker && ! worker_runs; then
        stopped=slurmd
    elif has_role controller && [ "$ALONE" = 0 ] && ! controller_runs; then
        stopped=slurmctld
    elif needs_sackd && ! find_process sackd; then
        stopped=sackd
    fi
}

start_stopped() {
    find_stopped
    case $stopped in
    munged)
        munge_restart || exit
        # slurmd may have missed slurmctld's request to register, and does so as it starts.
        ! has_role worker || ! worker_runs || worker_restart
        ;;
    slurmd) worker_restart ;;
    slurmctld) controller_restart || exit ;;
    sackd) sackd_restart ;;
    esac
}

# platform_observe FILE...
platform_observe() {
    find_stopped
    section_later stopped "$stopped"
    ! works_for_another || section_later theirs "$theirs"
    [ ! -e "$RECORDS_DIR/cluster" ] || section_later claimed ""
    observe_digests "$@"
    observe_key_use
    observe_volumes
    observe_identity
    show_few_keys || section keys observe_keys
    [ ! -e "$RECORDS_DIR/keys.old" ] || section_later keys-unproven ""
    [ ! -s "$RECORDS_DIR/users" ] || observe_users
}

# After platform_observe, on the primary controller and its backups.
platform_observe_controller() {
    [ "$stopped" != slurmctld ] || section stop-cause why_stopped_on_purpose
    [ ! -e "$RECOVERING" ] || section_later recovering ""
    [ ! -e "$RECORDS_DIR/cluster" ] || observe_access_records
}

platform_create() {
    need_folder "$CONF_DIR" || exit
    auth_key_make
}

# Makes StateSaveLocation, but not for an existing cluster whose slurmctld is stopped. There a
# missing folder means an unmounted file system, and slurmctld, started with an empty one, would
# know no job and kill them all.
platform_before_load() {
    if [ -e "$RECORDS_DIR/forming" ] || controller_runs; then
        make_folders "$SLURM_USER" "$STATE_FOLDER"
    fi
}

platform_after_load() {
    true
}

# require_same_conf PATH: the file that slurmctld has loaded must be our slurm.conf, or a link to
# it.
require_same_conf() {
    [ ! -e "$1" ] || [ "$(stat -L -c %d:%i -- "$1")" = "$(stat -L -c %d:%i -- "$SLURM_CONF" 2>/dev/null)" ] ||
        die "slurmctld reads $1, not $SLURM_CONF: set provider.confDir to its folder"
}

require_no_controller() {
    pinged=$(timeout 60 scontrol ping 2>/dev/null)
    [ $? != 124 ] || refuse "\`scontrol ping\` does not end on $HOST, so slurmctld may run elsewhere"
    found=$(printf '%s\n' "$pinged" | sed -n 's/.* at \([^ ]*\) is UP.*/\1/p' | head -n 1)
    [ -z "$found" ] || die "this cluster's slurmctld runs on $found, not on $HOST: correct provider.controller"
}

# require_saved_state FOLDER: a slurmctld that starts without its saved state kills every job that
# the slurmds report.
require_saved_state() {
    ! is_root || [ -e "$1/job_state" ] || [ -e "$1/clustername" ] ||
        die "$HOST has no saved state in $1, so its slurmctld would end every job: mount or copy the state there, or start slurmctld yourself if it is lost"
}

# Succeeds if this host runs a daemon for a cluster with another ClusterName, and sets `theirs` to
# that name. This runs at every snapshot, so it starts no process if the name is ours.
works_for_another() {
    [ -r "$SLURM_CONF" ] || return
    while IFS="=#\" $TAB" read -r key theirs quoted _; do
        case $key in [Cc][Ll][Uu][Ss][Tt][Ee][Rr][Nn][Aa][Mm][Ee])
            theirs=${theirs:-$quoted}
            theirs=${theirs%%[![:alnum:]_.-]*}
            [ "${theirs:-$CLUSTER_NAME}" != "$CLUSTER_NAME" ] &&
                ! printf '%s\n' "$theirs" | grep -qiFx -- "$CLUSTER_NAME" &&
                { worker_runs || controller_runs; }
            return
            ;;
        esac
    done <"$SLURM_CONF"
    return 1
}

# Is a host that is about to join in use by another cluster? Sets `sign` to the evidence.
is_in_use() {
    if is_this_controller; then
        return 1
    elif find_process slurmstepd; then
        sign="runs jobs"
    elif ! has_role controller && controller_runs; then
        sign="runs a slurmctld"
    else
        works_for_another && sign="runs Slurm for the cluster $theirs"
    fi
}

# A typo in the spec's `hosts` must not overwrite the key and files of a machine that is in use.
require_free() {
    ! is_in_use || die "it $sign, so it is left alone: correct the spec's hosts, or stop Slurm on $HOST"
}

is_this_controller() {
    grep -qsFx "name $CLUSTER" "$RECORDS_DIR/cluster"
}

platform_prepare() {
    command -v slurmd >/dev/null || die "slurmd is not installed on $HOST"
}

# platform_retire taken|untaken: for a node that has left Slurm. "untaken" means that it never
# passed require_free. A machine that another cluster uses is left as it is.
platform_retire() {
    if works_for_another || { [ "$1" = untaken ] && is_in_use; }; then
        section_text theirs ""
    else
        worker_stop
        rm -f "$RECORDS_DIR/ready"
        [ "$1" = untaken ] || leave_cluster
    fi
}

# Deleting an `ssh` cluster removes only our records, and Slurm runs on. Nodes that we drained are
# resumed, unless we changed them and they have not passed a health check.
platform_delete() {
    changed=$(sed -n 's/ unproven .*//p' "$RECORDS_DIR/nodes" 2>/dev/null)
    if controller_runs; then
        for node in $(nodes_where "" 'reason ~ /^sconverge:/ && state ~ /DRAIN/' | tr , ' '); do
            printf '%s\n' "$changed" | grep -qFx "$node" || scontrol update NodeName="$node" State=RESUME
        done
    fi
    (cd "$RECORDS_DIR" && rm -rf cluster forming nodes files loaded previous paused.last checks \
        check-job-ran user-job-ran untried-epilog older-jobs closed closed.due loading volumes states \
        script-wait inherited given-keys secrets reservations accounting writer)
}
