# shellcheck shell=sh
# Reads Determined's host, and changes nothing. determined/observe.c parses the sections printed here.

is_restarting() {
    [ -e "$RECORDS_DIR/tasks/restart.lock" ] && ! flock -n -s "$RECORDS_DIR/tasks/restart.lock" true
}

record() {
    [ ! -e "$RECORDS_DIR/$1" ] || cat "$RECORDS_DIR/$1"
}

# Fails with 3 if the file has a NUL byte, which would cut off the rest of the answer in C.
read_file() {
    [ -f "$FILE" ] || die "$FILE is missing"
    [ "$(tr -d -c '\000' <"$FILE" | wc -c)" = 0 ] || return 3
    cat "$FILE"
}

# Was master.yaml edited after the running master read it?
has_unloaded_edit() {
    systemctl -q is-active determined-master || return
    started=$(TZ=UTC systemctl show -p ExecMainStartTimestamp determined-master |
        sed -n 's/^ExecMainStartTimestamp=//p')
    [ -n "$started" ] && [ "$(stat -L -c %Y "$FILE")" -gt "$(date -d "$started" +%s)" ]
}

# inspect_host DEPENDENCY_CHECK
inspect_host() {
    section root test "$(id -u)" = 0 || return 0
    # In this order, a restart that ends between the two checks is not taken for an interrupted one.
    section restarting is_restarting
    section pending test -e "$RECORDS_DIR/pending"
    for name in cluster keys pending-keys users rejected unrevived; do
        section "$name" record "$name"
    done
    section name uname -n
    section curl command -v curl
    section master command -v determined-master
    section launcher test -x "$1"
    section file read_file
    section mode stat -L -c %a "$FILE"
    section edited has_unloaded_edit
    return 0
}

pbs_queues() {
    queues=$(timeout 60 qstat -Qf) || return
    printf '%s\n' "$queues" | sed -n 's/^Queue: //p'
}

# inspect_scheduler TYPE LAUNCHER_PATH: TYPE is slurm, pbs, or nothing for either.
inspect_scheduler() {
    PATH=${2:+$2:}$PATH
    if [ "$1" != pbs ] && section config timeout 60 scontrol show config; then
        section nodes timeout 60 scontrol -a --future show node
        section partitions timeout 60 scontrol -a -o show partition
    elif [ "$1" != slurm ]; then
        section queues pbs_queues
    fi
    return 0
}

# Another program may have the port of a stopped master, and must not be sent the login.
master_info() {
    info=$(api GET /api/v1/master)
    info_status=$?
    printf '%s' "$info"
    [ "$info_status" = 0 ] || return "$info_status"
    [ -n "$(printf '%s\n' "$info" | json_word masterId)" ] || die "another program answers there"
}

inspect_master() {
    section info master_info && [ -n "$LOGIN" ] || return 0
    if log_in; then
        section health api GET /health
        section accounts api GET /api/v1/users
        log_out
    else
        section login login_failure $?
    fi
    return 0
}

# unix_account NAME: "UID GID GROUP"
unix_account() {
    uid=$(id -u -- "$1") && gid=$(id -g -- "$1") && group=$(id -gn -- "$1") &&
        printf '%s %s %s' "$uid" "$gid" "$group"
}

# inspect_storage FOLDER USER: a folder that is missing is judged by the nearest one above it.
inspect_storage() {
    section storage-user id -u -- "$2" || return 0
    folder=$1 writer=$2
    while [ ! -e "$folder" ]; do
        folder=$(dirname -- "$folder") writer=root
    done
    section storage-mount timeout 30 findmnt -n -r -o TARGET,FSTYPE,OPTIONS -T "$folder"
    section storage-writable timeout 30 runuser -u "$writer" -- test -d "$folder" -a -w "$folder"
    return 0
}
