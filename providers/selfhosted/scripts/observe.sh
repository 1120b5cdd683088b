# shellcheck shell=sh
# Reads a host, and changes nothing of the cluster. The files in selfhosted/observe/ read the sections.

# observe_tasks NAME: that section has the key of each detached task that still runs: see task.sh.
observe_tasks() {
    task_keys=
    ! is_rebooting || task_keys=$HOST$NEWLINE
    for lock in "$RECORDS_DIR"/tasks/*.lock; do
        if [ -r "$lock" ] && [ ! -e "${lock%.lock}.status" ] && ! flock -n -s 9 9<"$lock"; then
            lock=${lock##*/}
            task_keys=$task_keys${lock%.lock}$NEWLINE
        fi
    done
    section_later "$1" "$task_keys"
}

# show_file PATH: call it only through `section`. Status 2 means that the file is absent, and 1 that
# we may not read it.
show_file() {
    if [ -e "$1" ]; then
        exec cat -- "$1"
    elif [ -x "${1%/*}" ] || [ ! -e "${1%/*}" ]; then
        return 2
    else
        echo "cannot enter ${1%/*}" >&2
        return 1
    fi
}

# show_record NAME FILE: as `section NAME show_file`, for a file in RECORDS_DIR.
show_record() {
    if read_short "$RECORDS_DIR/$2"; then
        section_later "$1" "$SHORT_TEXT"
    else
        section "$1" show_file "$RECORDS_DIR/$2"
    fi
}

# show_includes FILE DEPTH
show_includes() {
    [ "$2" -lt 8 ] || return 0
    sed -n 's/#.*//; s/^[[:space:]]*include[[:space:]][[:space:]]*\([^[:space:]]*\).*/\1/Ip' <"$1" |
        while IFS= read -r name; do
            case $name in *%c*)
                cluster=$(sed -n 's/^[[:space:]]*ClusterName[[:space:]]*=[[:space:]]*\([[:alnum:]_.-]*\).*/\L\1/Ip' "$SLURM_CONF")
                name=${name%%\%c*}$cluster${name#*%c}
                ;;
            esac
            case $name in /*) path=$name ;; *) path=$CONF_DIR/$name ;; esac
            if section "include $name" show_file "$path"; then
                show_includes "$path" $(($2 + 1))
            fi
        done
}

# observe_jobs JOB_FORMAT: reads the queue just before a load. If slurm.conf is broken, squeue would
# fail, so it gets our copy of the last file that was loaded.
observe_jobs() {
    loaded=$RECORDS_DIR/loaded/slurm.conf
    if [ -r "$loaded" ] && ! cmp -s "$loaded" "$SLURM_CONF" &&
        ! timeout 3 scontrol show hostnames x >/dev/null 2>&1; then
        SLURM_CONF=$loaded
    fi
    section jobs ask squeue -a -h -O "$1"
    return 0
}

# Where /proc hides other users' processes, controller_runs succeeds without finding one. This
# succeeds only if it found the process.
controller_is_seen() {
    controller_runs && [ -n "${pid:-}" ]
}

# observe_files FILE...: slurm.conf, and the files beside it that are ours or are named.
observe_files() {
    section loaded show_file "$RECORDS_DIR/loaded/slurm.conf"
    ! section conf show_file "$SLURM_CONF" || show_includes "$SLURM_CONF" 0
    read_our_names
    for name in "$@"; do
        has_line "$OUR_NAMES" "$name" || OUR_NAMES=$OUR_NAMES$name$NEWLINE
    done
    for name in $OUR_NAMES; do
        if has_line "$SECRET_FILES" "$name" || [ -f "$RECORDS_DIR/secrets/$name" ]; then
            continue
        fi
        if section "file $name" show_file "$CONF_DIR/$name"; then
            section_here "runs $name" test -x "$CONF_DIR/$name"
        fi
    done
}

# observe_slurmctld JOB_FORMAT: without the last section, the subshell that ran it has died.
observe_slurmctld() {
    section_here running controller_runs && running=1 || running=
    [ -n "$running" ] || section stop-cause why_stopped_on_purpose
    if [ -z "$running" ] && { [ "$ALONE" = 1 ] || [ -e "$RECORDS_DIR/forming" ]; }; then
        section version slurmctld -V
    elif section_here munge clients_can_sign; then
        observe_slurm "$1" || section version slurmctld -V
    fi
    section_text asked ""
}

# observe_controller JOB_FORMAT FILE...
# shellcheck disable=SC2119
observe_controller() {
    format=$1
    shift
    # Tasks are read before the records. In the other order, a task that ended in between would seem
    # to have finished without doing its work.
    observe_tasks tasks
    [ ! -e "$PAUSED" ] || section paused current_pause 0
    [ ! -e "$RECORDS_DIR/loading" ] || section_later loading ""
    [ ! -e "$RECORDS_DIR/volumes" ] || show_record volumes volumes
    section marks show_file "$RECORDS_DIR/nodes"
    [ ! -e "$RECORDS_DIR/checks" ] || show_record failing-checks checks
    [ ! -e "$RECORDS_DIR/reservations" ] || show_record our-reservations reservations
    [ ! -e "$RECORDS_DIR/script-wait" ] || show_record script-wait script-wait
    show_record cluster cluster
    section_here forming test -e "$RECORDS_DIR/forming"
    section_here user user_name
    show_record managed files
    [ ! -e "$RECORDS_DIR/loaded/hashes" ] || show_record hashes loaded/hashes
    if [ ! -r "$SLURM_CONF" ] && [ ! -e "$RECORDS_DIR/cluster" ]; then
        section conf show_file "$SLURM_CONF"
        section version slurmctld -V
        section stray controller_is_seen
        section_later asked ""
        observe_controller_host
        return 0
    fi
    names=
    for path in "$CONF_DIR"/*; do
        names=$names${path##*/}$NEWLINE
    done
    section_later folder "$names"
    # The files and the host are read while Slurm is asked. The pipe keeps their sections apart.
    observe_slurmctld "$format" | {
        LATER_SECTIONS=
        observe_files "$@"
        observe_controller_host
        printf '%s' "$LATER_SECTIONS"
        exec cat
    } || exit
}

# observe_host FILE...: the files are those beside slurm.conf whose digests are wanted.
observe_host() {
    observe_tasks host-tasks
    [ ! -e "$RECORDS_DIR/ready" ] || section_later ready ""
    observe_secret_files
    platform_observe "$@"
    return 0
}

# observe_controller_host FILE...: as observe_host, on the primary controller or a backup.
# shellcheck disable=SC2120
observe_controller_host() {
    observe_host "$@"
    platform_observe_controller
}
