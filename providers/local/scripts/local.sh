# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# The platform's functions for `local`. A host is a set of namespaces, and RECORDS_DIR is its folder.
#   BASE   the cluster's folder
#   SHORT  a link to it, short enough for the paths of sockets
#   SHM    the folder in memory that holds its tmpfs volumes
#   GRAVE  the name that the folder has while it is deleted

FSTAB=$RECORDS_DIR/fstab
# shellcheck disable=SC2034
STATE_FOLDER=$BASE/state

# Daemons

# process_mark PID: sets `mark` to the pid, its start time and the boot id. Together they tell this
# process from a later one with the same pid. Fails if it has ended.
process_mark() {
    read -r boot </proc/sys/kernel/random/boot_id
    find_start_time "$1" && mark="$1 $start_time $boot"
}

# runs RECORD: does the process whose mark is in this file still run? Sets `recorded` to the mark.
runs() {
    read -r recorded 2>/dev/null <"$1" && process_mark "${recorded%% *}" && [ "$mark" = "$recorded" ]
}

is_gone() {
    ! runs "$1"
}

# Never SIGKILL: a slurmctld that cannot save its state forgets drains and reissues job ids.
stop() {
    runs "$1" || return 0
    kill "${recorded%% *}"
    wait_for 120 is_gone "$1" || die "process ${recorded%% *} (${1##*/}) does not stop"
}

port_of() {
    while read -r name port; do
        [ "$name" != "$1" ] || return 0
    done <"$BASE/ports"
    die "$BASE/ports has no port for $1"
}

# listener HOST: prints the inodes of the sockets that listen on the host's port. /proc/net/tcp has
# listeners first, and is slow to read, so awk stops after them.
listener() {
    port_of "$1"
    awk -v port="$port" 'BEGIN { ending = sprintf(":%04X$", port) }
        NR > 1 && $4 != "0A" { exit }
        $2 ~ ending { printf "%s,", $10 }' /proc/net/tcp
}

# listens HOST [LISTENER]: does something listen on its port? LISTENER is what `listener` printed
# before the daemon was started, and does not count.
listens() {
    sockets=$(listener "$1") || exit
    [ -n "$sockets" ] && [ "$sockets" != "${2:-}" ]
}

up_or_gone() {
    record=$1
    shift
    is_gone "$record" || "$@"
}

# start NAME READY_COMMAND COMMAND...: runs it in this host's namespaces. Its output is NAME.out.
start() {
    daemon=$RECORDS_DIR/$1 ready=$2
    shift 2
    # shellcheck disable=SC2016
    pid=$(on_host env -i PATH="$PATH" SLURM_CONF="$CONF_DIR/slurm.conf" sh -c \
        'setsid "$@" </dev/null >"$0" 2>&1 8>&- & echo $!' "$daemon.out" "$@") || return
    process_mark "$pid" && printf '%s\n' "$mark" >"$daemon.process"
    # shellcheck disable=SC2086
    wait_for 60 up_or_gone "$daemon.process" $ready && runs "$daemon.process" && return 0
    echo "${daemon##*/} did not start:" >&2
    { slurm_errors 3 <"$daemon.out" | grep . || tail -n 3 "$daemon.out"; } >&2
    return 1
}

# restart NAME READY_COMMAND COMMAND...: takes a lock, since a restart that a killed sconverge began
# may still be running.
restart() {
    need_folder "$RECORDS_DIR" || exit
    (flock 8 && stop "$RECORDS_DIR/$1.process" && start "$@") 8>"$RECORDS_DIR/$1.lock"
}

clients_can_sign() {
    munge_runs
}

munge_runs() {
    runs "$BASE/hosts/controller/munged.process"
}

munge_answers() {
    munge -n --socket="$SHORT/munge/socket" >/dev/null 2>&1
}

munge_start() {
    munge_runs && return 0
    rm -f "$BASE/munge/socket"
    # --force: munged distrusts a private folder above it, and a state folder is often in one.
    restart munged munge_answers munged -F --force --key-file="$SHORT/munge/key" \
        --socket="$SHORT/munge/socket" --pid-file="$SHORT/munge/pid" --seed-file="$SHORT/munge/seed"
}

controller_runs() {
    runs "$RECORDS_DIR/slurmctld.process"
}

controller_listens() {
    listens controller
}

# While it reconfigures, slurmctld 22.05 forgets AuthInfo for a moment and takes munge's default
# socket. Unless ours is there too, it drops the requests that arrive just then.
# shellcheck disable=SC2030,SC2034
controller_restart() {
    munge_start && note_our_restart && ln -sf socket "$BASE/munge/munge.socket.2" && (
        EXTRA_BINDS=$BASE/munge$TAB/run/munge
        restart slurmctld "listens controller $(listener controller)" slurmctld -D "$@"
    )
}

# Starts slurmctld with the partitions that it had saved.
controller_recover() {
    controller_restart -R
}

# Prints "shutdown" if the machine has rebooted since slurmctld started, and else "none": see
# ssh.sh. Nothing starts our daemons at boot, so a reboot must not look like an admin's stop.
controller_result() {
    read -r boot </proc/sys/kernel/random/boot_id
    read -r _ _ started_in 2>/dev/null <"$RECORDS_DIR/slurmctld.process"
    [ "${started_in:-$boot}" = "$boot" ] && echo none || echo shutdown
}

controller_log() {
    cat "$RECORDS_DIR/slurmctld.out" 2>/dev/null
}

worker_runs() {
    runs "$RECORDS_DIR/slurmd.process"
}

worker_restart() {
    need_folder "$BASE/spool/$HOST" || exit
    restart slurmd "listens $HOST $(listener "$HOST")" slurmd -D -N "$HOST" || exit
}

worker_pid() {
    worker_runs && echo "${recorded%% *}"
}

# No mark is needed, since each start of slurmd empties its log.
worker_mark_log() {
    true
}

worker_log() {
    tail -n 20 "$RECORDS_DIR/slurmd.out" 2>/dev/null
}

TRIAL_MARK=$RECORDS_DIR/on-trial

# All hosts share one folder of files. A node that tries new ones has a copy mounted over it.
# worker_use_staged COMMON WANTED
worker_use_staged() {
    rm -rf "$RECORDS_DIR/trial-files" && cp -a "$CONF_DIR" "$RECORDS_DIR/trial-files" && cp -p "$STAGE"/* "$RECORDS_DIR/trial-files/" || exit
    for name in $1; do
        has_line "$2" "$name" || rm -f "$RECORDS_DIR/trial-files/$name"
    done
    stage_remove
    : >>"$TRIAL_MARK"
    worker_see_trial_files
}

worker_see_trial_files() {
    ! worker_has_trial_files || EXTRA_BINDS=$RECORDS_DIR/trial-files$TAB$(readlink -f "$CONF_DIR")
}

worker_conf() {
    [ -z "$EXTRA_BINDS" ] && echo "$SLURM_CONF" || echo "$RECORDS_DIR/trial-files/slurm.conf"
}

worker_restore_files() {
    worker_has_trial_files && rm -f "$TRIAL_MARK" && EXTRA_BINDS=
}

worker_keep_files() {
    true
}

worker_confirm_files() {
    [ ! -e "$TRIAL_MARK" ] || rm -f "$TRIAL_MARK"
}

worker_stop() {
    stop "$RECORDS_DIR/slurmd.process"
}

# shellcheck disable=SC2034
sshd_restart() {
    sshd=$(command -v sshd) || die "sshKeys need sshd: install openssh-server"
    port_of login
    [ -e "$RECORDS_DIR/host_key" ] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$RECORDS_DIR/host_key" || exit
    echo "[127.0.0.1]:$port $(cat "$RECORDS_DIR/host_key.pub")" >"$BASE/known_hosts"
    printf '%s\n' "ListenAddress 127.0.0.1:$port" "HostKey $SHORT/hosts/login/host_key" \
        "AuthorizedKeysFile $SHORT/hosts/login/authorized_keys" "AllowUsers $(id -un)" \
        'PidFile none' 'UsePAM no' 'StrictModes no' 'AuthenticationMethods publickey' \
        'Subsystem sftp internal-sftp' "SetEnv SLURM_CONF=$CONF_DIR/slurm.conf" >"$RECORDS_DIR/sshd_config"
    if is_root; then
        # sshd wants this folder, and refuses even a key to a root whose password is locked.
        mkdir -p "$RECORDS_DIR/empty" && echo 'root:*:1::::::' >"$RECORDS_DIR/shadow" || exit
        EXTRA_BINDS=$RECORDS_DIR/empty$TAB/run/sshd$NEWLINE$RECORDS_DIR/shadow$TAB/etc/shadow
    else
        # Else sshd tries to give terminals to the group tty, and cannot.
        grep -v '^tty:' /etc/group >"$RECORDS_DIR/group"
        EXTRA_BINDS=$RECORDS_DIR/group$TAB/etc/group
    fi
    (
        flock 8 && stop "$RECORDS_DIR/sshd.process" && keep_logins &&
            start sshd "listens login $(listener login)" "$sshd" -D -e -f "$SHORT/hosts/login/sshd_config"
    ) 8>"$RECORDS_DIR/sshd.lock" || exit
}

login_restart() {
    [ ! -s "$RECORDS_DIR/authorized_keys" ] || sshd_restart
}

# The health check that follows starts slurmd in new namespaces.
machine_reboot() {
    worker_stop
}

is_rebooting() {
    false
}

start_stopped() {
    if has_role controller; then
        munge_start || exit
        ! uses_own_database "$SLURM_CONF" || database_start || exit
    elif has_role login; then
        sshd_restart
    else
        worker_restart
    fi
}

# Looking

stopped_daemon() {
    if has_role controller; then
        if ! munge_runs; then
            echo munged
        elif uses_own_database "$SLURM_CONF" || uses_own_database "$RECORDS_DIR/loaded/slurm.conf"; then
            stopped_database
        fi
    elif has_role worker; then
        worker_runs || echo slurmd
    elif [ -s "$RECORDS_DIR/authorized_keys" ]; then
        runs "$RECORDS_DIR/sshd.process" || echo sshd
    fi
}

# intact_volumes MOUNTINFO: prints the mount points whose source folder has not been deleted. A bind
# mount keeps the deleted folder, even if a new one is made at the same path.
intact_volumes() {
    while read -r _ field _; do
        point=$(realpath -m -- "$(fstab_plain "$field")" | sed 's/ /\\040/g')
        grep -qsF "//deleted $point " "$1" || printf '%s\n' "$field"
    done <"$FSTAB"
}

platform_observe() {
    section_here stopped stopped_daemon
    if [ -s "$FSTAB" ] && worker_runs && grep -qs '//deleted ' "/proc/${recorded%% *}/mountinfo"; then
        section mounted intact_volumes "/proc/${recorded%% *}/mountinfo"
    fi
    [ ! -e "$FSTAB" ] || section fstab cat "$FSTAB"
    [ ! -e "$RECORDS_DIR/authorized_keys" ] || section keys cat "$RECORDS_DIR/authorized_keys"
    [ ! -e "$RECORDS_DIR/host_key" ] || observe_sessions
}

platform_observe_controller() {
    true
}

# Changing

platform_create() {
    for program in slurmd scontrol munged bwrap; do
        command -v "$program" >/dev/null || die "$program is not installed; on Debian:" \
            "apt install slurmctld slurmd slurm-client munge bubblewrap"
    done
    mkdir -p "$CONF_DIR" "$BASE/state" "$BASE/log" "$BASE/run" "$BASE/munge" "$BASE/dev" || exit
    [ -s "$BASE/munge/key" ] || (umask 077 && head -c 128 /dev/urandom >"$BASE/munge/key") || exit
    said=$(on_host true 2>&1) || die "this machine does not let us make namespaces: $said"
}

# platform_before_load GPUS: Slurm wants a device file for each GPU that a node declares, and
# slurmdbd must answer before slurmctld starts.
platform_before_load() {
    gpu=0
    while [ "$gpu" -lt "$1" ]; do
        [ -L "$BASE/dev/gpu$gpu" ] || ln -s /dev/null "$BASE/dev/gpu$gpu" || exit
        gpu=$((gpu + 1))
    done
    ! uses_own_database "$STAGE/slurm.conf" || database_start || exit
}

platform_after_load() {
    uses_own_database "$SLURM_CONF" || database_stop
}

platform_prepare() {
    on_host true || exit
    # Appended in place, since running namespaces have this very file as their /etc/hosts.
    grep -qsFx "127.0.0.1 $HOST" "$BASE/names" || echo "127.0.0.1 $HOST" >>"$BASE/names" || exit
}

platform_retire() {
    worker_stop
    rm -rf "$BASE/spool/$HOST" "$RECORDS_DIR"
}

no_jobs() {
    left=$(timeout 20 squeue -a -h -o %A) && [ -z "$left" ]
}

# platform_delete FORCE
platform_delete() {
    if [ "$1" = 1 ] && controller_runs && munge_runs; then
        jobs=$(timeout 20 squeue -a -h -o %F | sort -u)
        # shellcheck disable=SC2086
        [ -z "$jobs" ] || { scancel -Q -f -s KILL $jobs; scancel -Q $jobs; } 2>/dev/null
        wait_for 30 no_jobs
    elif [ "$1" != 1 ] && [ ! -e "$RECORDS_DIR/forming" ]; then
        no_jobs || refuse_for_jobs "waits for a job that was just submitted"
    fi
    for record in "$BASE"/hosts/*/slurmctld.process "$BASE"/hosts/*/s[ls]*d.process; do
        ! runs "$record" || kill "${recorded%% *}"
    done
    for record in "$BASE"/hosts/*/s*.process; do
        stop "$record"
    done
    database_stop
    stop "$RECORDS_DIR/munged.process"
    # The folder is renamed first, so that a kill during the deletion cannot leave half a cluster.
    rm -rf --one-file-system "$SHM" "$GRAVE" && mv -T "$(readlink -f "$SHORT")" "$GRAVE" || exit
    rm -rf --one-file-system "$GRAVE" "$SHORT"
}

# volume_set MOUNT_FIELD LINE: a daemon gets new mounts by starting in new namespaces.
volume_set() {
    need_folder "$RECORDS_DIR" && fstab_with "$RECORDS_DIR/fstab" "$1" "$2" >"$RECORDS_DIR/fstab.new" || exit
    FSTAB=$RECORDS_DIR/fstab.new
    on_host true || exit
    ! worker_runs || worker_restart
    ! runs "$RECORDS_DIR/sshd.process" || sshd_restart
    FSTAB=$RECORDS_DIR/fstab
    commit_file "$RECORDS_DIR/fstab.new" "$FSTAB" || exit
    if ! grep -qsF " $1 tmpfs " "$BASE"/hosts/*/fstab "$BASE"/hosts/*/fstab.new; then
        rm -rf --one-file-system "$(tmpfs_folder "$1")"
    fi
}

keys_set() {
    need_folder "$RECORDS_DIR" && keys_with "$RECORDS_DIR/authorized_keys" "$1" >"$RECORDS_DIR/keys.new" || exit
    # With each change of keys, the wait for jobs before a session is ended starts anew.
    rm -f "$SESSIONS/jobs.keys" && commit_file "$RECORDS_DIR/keys.new" "$RECORDS_DIR/authorized_keys" || exit
    if [ ! -s "$RECORDS_DIR/authorized_keys" ]; then
        stop "$RECORDS_DIR/sshd.process"
    elif ! runs "$RECORDS_DIR/sshd.process"; then
        sshd_restart
    fi
}
