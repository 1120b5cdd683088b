# shellcheck shell=sh
# On the controller: no job may start while a daemon restarts. slurmctld does not save the launches
# that it has yet to send, and those jobs then read RUNNING without ever running. A launch that finds
# slurmd away requeues its job.
#
# A pause sets each partition that is UP to DOWN, and each that is DRAIN to INACTIVE. It then
# accepts the same submissions as before, but starts no job. The file $PAUSED has the lines "format
# 1", "until EPOCH", and "partition NAME PAUSED_STATE OWN_STATE" for each partition. A detached
# process, the keeper, ends the pause at that time if nobody else has.

PAUSED=$RECORDS_DIR/paused
# Slurm sends a job's launch, or gives up on it, within this many seconds.
LAUNCH_SECONDS=30
# The keeper has this long after "until" to end a pause. If the record is older, the keeper died.
KEEPER_SECONDS=90

# current_pause GRACE_SECONDS: prints the record's partition lines. Fails if there is no record, or
# its "until" is more than GRACE_SECONDS ago.
current_pause() {
    [ -e "$PAUSED" ] || return
    pause_now=$(date +%s) pause_holds=
    while read -r pause_key pause_value; do
        case $pause_key in
        until) [ "$pause_value" -ge $((pause_now - $1)) ] && pause_holds=1 ;;
        partition) [ -z "$pause_holds" ] || printf 'partition %s\n' "$pause_value" ;;
        esac
    done 2>/dev/null <"$PAUSED"
    [ -n "$pause_holds" ]
}

# Prints `scontrol show partition`, but with the states that partitions would have without our
# pause, and without the partition of our checks.
show_partitions() {
    pause=
    [ ! -e "$PAUSED" ] || pause=$(current_pause "$KEEPER_SECONDS")
    shown=$(timeout 60 scontrol -a -o show partition) || return
    case $shown in *"PartitionName=$CHECK_PARTITION "*)
        shown=$(printf '%s\n' "$shown" | grep -v "^PartitionName=$CHECK_PARTITION ")
        ;;
    esac
    [ ! -e "$PAUSED" ] || pause=$(printf '%s\n' "$pause" && current_pause "$KEEPER_SECONDS")
    if [ -z "$pause" ]; then
        printf '%s\n' "$shown"
        return
    fi
    printf '%s\n' "$pause" "$shown" | awk '
        $1 == "partition" { paused["PartitionName=" $2] = $3; own["PartitionName=" $2] = $4; next }
        $1 in own { sub(" State=" paused[$1] " ", " State=" own[$1] " ") }
        NF'
}

# states_of TEXT: NAME=STATE for each partition that scontrol showed.
states_of() {
    set -f
    for shown_word in $1; do
        case $shown_word in
        PartitionName=*) shown_name=${shown_word#*=} ;;
        State=*) printf '%s=%s\n' "$shown_name" "${shown_word#*=}" ;;
        esac
    done
    set +f
}

agents_idle() {
    [ "$(timeout 20 sdiag | grep -cE '^Agent (queue size|count): *0$')" = 2 ]
}

# slurmctld's agents send launches, but also pings, so they are seldom idle. We wait for them only
# if a job has started lately. They are asked twice, since a message is in neither of sdiag's counts
# while it passes from the queue to an agent.
launches_sent() {
    if starts=$(timeout 20 squeue -a -h -t R,S -o %S); then
        [ -n "$starts" ] || return 0
        printf '%s\n' "$starts" |
            awk -v since=$(($(date +%s) - LAUNCH_SECONDS)) '$1 >= since { exit 1 }' && return 0
    fi
    agents_idle && agents_idle
}

with_pause_lock() {
    (flock 8 && "$@") 8>"$PAUSED.lock"
}

# Writes the record, starts the keeper and closes the partitions. If slurmctld does not answer, this
# succeeds without a pause, so that the restart that may cure it can go ahead.
stop_starts() {
    shown=$(show_partitions 2>/dev/null) || return 0
    closing=
    for each in $(states_of "$shown"); do
        case $each in
        *=UP) closing="${closing}partition ${each%=*} DOWN UP$NEWLINE" ;;
        *=DRAIN) closing="${closing}partition ${each%=*} INACTIVE DRAIN$NEWLINE" ;;
        esac
    done
    until=$(($(date +%s) + LAUNCH_SECONDS + PAUSE_SECONDS))
    put_record "$PAUSED" "format 1${NEWLINE}until $until$NEWLINE$closing" || return
    setsid sh -c "$KEEPER" </dev/null >/dev/null 2>&1 8>&- &
    printf '%s' "$closing" | while read -r _ name paused _; do
        scontrol update PartitionName="$name" State="$paused" </dev/null
    done
    return 0
}

# The caller sets PAUSE_SECONDS, the longest that the pause lasts after this returns, and KEEPER,
# the text of a script that calls keep_pause.
pause_scheduling() {
    controller_runs || { [ "$ALONE" = 0 ] && [ ! -e "$RECORDS_DIR/forming" ]; } || return 0
    with_pause_lock stop_starts || die "cannot write $PAUSED"
    [ ! -e "$PAUSED" ] || wait_for "$LAUNCH_SECONDS" launches_sent 2>/dev/null
    return 0
}

none_deferred() {
    deferred=$(timeout 20 squeue -a -h -t R -o '%i %r' | awk '$2 == "Prolog" { print $1; exit }')
    [ -z "$deferred" ]
}

# With PrologFlags=DeferBatch, slurmctld delays a launch until the job's prologs have ended. sdiag
# does not count such a launch, and a restart would lose it.
require_no_deferred_launch() {
    [ -e "$PAUSED" ] && timeout 20 scontrol show config 2>/dev/null | grep -q '^PrologFlags.*DeferBatch' ||
        return 0
    wait_for "$LAUNCH_SECONDS" none_deferred || refuse_for_jobs "waits for the prolog of job $deferred"
    wait_for "$LAUNCH_SECONDS" agents_idle
    return 0
}

# keep_closed "NAME=STATE ...": slurm.conf has just set these states. A partition that it closes is
# taken out of the record, so that the end of the pause does not reopen it.
keep_closed() {
    case $1 in *=DOWN* | *=INACTIVE*) ;; *) return 0 ;; esac
    [ ! -e "$PAUSED" ] || STATES=" $1 " awk '
        !($1 == "partition" && index(ENVIRON["STATES"], " " $2 "=" $3 " "))' "$PAUSED" |
        put_file "$PAUSED"
    return 0
}

# Ends the pause. A partition whose state someone has changed meanwhile keeps that state. If
# slurmctld does not answer, the record stays for a later try.
allow_starts() {
    [ -e "$PAUSED" ] || return 0
    shown=$(timeout 60 scontrol -a -o show partition) || return
    live=$(states_of "$shown") updated=
    while read -r key name paused own; do
        if [ "$key" = partition ] && has_line "$live" "$name=$paused"; then
            scontrol update PartitionName="$name" State="$own" </dev/null || return
            updated=1
        fi
    done <"$PAUSED"
    # A restart reopens the partitions, but slurmctld's saved state still has them paused. Any
    # update makes it save again, so if none is needed, one partition is set to the state that it
    # has.
    if [ -z "$updated" ] && [ -n "$live" ]; then
        last=${live##*"$NEWLINE"}
        scontrol update PartitionName="${last%=*}" State="${last#*=}" </dev/null || return
    fi
    touch "$PAUSED" && mv -f "$PAUSED" "$PAUSED.last"
}

# Call this before `slurmctld -R`, which restores the partitions' saved states. If slurmctld died
# before it saved the end of a pause, it would come back paused, so the record is restored for
# resume_scheduling. But if it saved its state long after the pause was due to end (the keeper died,
# as in a power cut), we take those states for an admin's, and drop the record.
recall_pause() {
    saved=${STATE_FOLDER:-/var/spool}/part_state
    until=$(sed -n 's/^until //p' "$PAUSED" 2>/dev/null)
    if [ -n "$until" ] && [ -n "$(find "$saved" -newermt "@$((until + KEEPER_SECONDS))" 2>/dev/null)" ]; then
        rm -f "$PAUSED" "$PAUSED.last"
    fi
    [ -e "$PAUSED" ] || [ -z "$(find "$PAUSED.last" -newer "$saved" 2>/dev/null)" ] ||
        mv -f "$PAUSED.last" "$PAUSED"
}

resume_scheduling() {
    [ ! -e "$PAUSED" ] || with_pause_lock allow_starts
}

resume_scheduling_at_exit() {
    trap 'resume_scheduling 2>/dev/null' EXIT
}

# If a newer pause has begun meanwhile, its own keeper will end it.
end_overdue_pause() {
    current_pause 0 || allow_starts
}

# The keeper. It runs detached, and ends the pause if the sconverge that began it was killed or lost
# its connection.
keep_pause() {
    sleep 1
    while current_pause 0; do
        sleep 1
    done
    [ ! -e "$PAUSED" ] || wait_for 60 with_pause_lock end_overdue_pause
}
