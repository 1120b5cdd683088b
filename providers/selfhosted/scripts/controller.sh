# shellcheck shell=sh
# On a controller: finding out why slurmctld is not running, and recording the states of nodes and
# partitions that a load would lose.

# The slurm.conf that the stopped controller ran with, as far as we know.
last_conf() {
    [ -r "$RECORDS_DIR/loaded/slurm.conf" ] && echo "$RECORDS_DIR/loaded/slurm.conf" || echo "$SLURM_CONF"
}

# last_setting KEY
last_setting() {
    sed -n "s/^[[:space:]]*$1=\"\{0,1\}\([^\"#[:space:]]*\).*/\1/Ip" "$(last_conf)" 2>/dev/null | tail -n 1
}

# How the log ends: "request", "signal", "fatal" or "running". Nothing if there is no log, or if
# slurmctld does not log enough for a stop to show.
last_logged_event() {
    case $(last_setting SlurmctldDebug | tr '[:upper:]' '[:lower:]') in
    quiet | fatal | error | [012]) quiet=1 ;;
    *) quiet=0 ;;
    esac
    log=$(last_setting SlurmctldLogFile)
    if [ -n "$log" ]; then
        tail -n 5000 "$log"
    else
        journalctl -q -t slurmctld -n 5000 -o cat
    fi 2>/dev/null | awk -v quiet=$quiet '
        /started on cluster/ || event == "" { event = "running" }
        /Performing RPC: REQUEST_(SHUTDOWN|CONTROL)$/ { event = "request" }
        /Terminate signal/ && event != "request" { event = "signal" }
        /fatal: / && event == "running" { event = "fatal" }
        END { if (!quiet || event == "fatal") print event }'
}

# slurmctld removes its pid file when it is told to stop, if its user may do that.
left_its_pid_file() {
    pid_file=$(last_setting SlurmctldPidFile)
    pid_file=${pid_file:-/var/run/slurmctld.pid}
    user=$(last_setting SlurmUser)
    [ -e "$pid_file" ] &&
        { [ "${user:-root}" = root ] || [ "$(stat -L -c %U "${pid_file%/*}")" = "$user" ]; }
}

# Prints why a stopped slurmctld may have been stopped on purpose. Prints nothing if it crashed, went
# down with its machine, or was stopped by a restart of ours. The platform's controller_result
# tells how a service manager saw the end.
why_stopped_on_purpose() {
    ! is_our_restart || return 0
    event=$(last_logged_event)
    result=$(controller_result)
    case $event:$result in
    request:*) echo "was stopped with scontrol" ;;
    *:shutdown | fatal:*) ;;
    signal:* | *:stop) echo "was stopped with systemctl or a signal" ;;
    running:* | *:crash) ;;
    *)
        [ "$result" = none ] && left_its_pid_file ||
            echo "has stopped, and nothing shows that it crashed"
        ;;
    esac
}

# slurmctld writes and syncs FILE.new, moves FILE to FILE.old, and then FILE.new to FILE. If it died
# between the moves, Slurm 26.05 does not start, and older releases go back to FILE.old. With no
# FILE.old it was a first save, which may be incomplete.
finish_saves() {
    for new in "${STATE_FOLDER:-/var/spool}"/*.new; do
        [ ! -e "$new" ] || [ -e "${new%.new}" ] || [ ! -e "${new%.new}.old" ] || mv -n "$new" "${new%.new}"
    done
}

# Nodes that an admin had drained or set down when they were removed, as
# "NAME<tab>STATE<tab>REASON". Slurm forgets a removed node's state, so we restore it if the node is
# added again. The lines of nodes that are being added are in CLOSED.due until that is done.
CLOSED=$RECORDS_DIR/closed

# closed_lines NAMES 1|0: the lines of these nodes, or of all others. NAMES has commas.
closed_lines() {
    [ ! -e "$CLOSED" ] || printf '%s\n' "$1" | tr , '\n' | awk -F "$TAB" -v wanted="$2" '
        NR == FNR { named[$1] = 1; next }
        ($1 in named) == wanted' - "$CLOSED"
}

# remember_closed HOSTLIST: call it before these nodes are removed. It needs nodes.sh.
remember_closed() {
    states=$(node_states "$1") || exit
    lines=$(
        closed_lines "$(printf '%s\n' "$states" | cut -f 1)" 0
        printf '%s\n' "$states" | awk -F "$TAB" '
            $2 !~ /DRAIN|^DOWN|FAIL/ || $3 == "" || $3 ~ /^sconverge:/ { next }
            $2 !~ /DRAIN|FAIL/ && $3 ~ /Not responding$|unexpectedly rebooted$|^ResumeTimeout/ { next }
            { print }'
    )
    { [ -z "$lines" ] || printf '%s\n' "$lines"; } | put_file "$CLOSED" || exit
}

# recall_closed NAMES: call it before these nodes are added.
recall_closed() {
    [ -s "$CLOSED" ] || return 0
    { cat "$CLOSED.due" 2>/dev/null; closed_lines "$1" 1; } | put_file "$CLOSED.due" || exit
}

# join_drained NODE REASON: call it before recall_closed, so that an admin's Reason wins.
join_drained() {
    { cat "$CLOSED.due" 2>/dev/null; printf '%s\tDRAIN\t%s\n' "$1" "$2"; } | put_file "$CLOSED.due" || exit
}

# Restores the states in CLOSED.due. Call it after the load, and before the new slurmds start. A
# DOWN node is drained too, since with ReturnToService=2 it would return when it registers.
restore_closed() {
    [ -e "$CLOSED.due" ] || return 0
    while IFS=$TAB read -r node state reason; do
        scontrol -a show node "$node" >/dev/null 2>&1 || continue
        case $state in
        *FAIL*) words=FAIL ;;
        DOWN*) words="DOWN DRAIN" ;;
        *) words=DRAIN ;;
        esac
        for word in $words; do
            scontrol update NodeName="$node" State="$word" Reason="$reason" </dev/null || exit
        done
    done <"$CLOSED.due"
    rm -f "$CLOSED.due"
}

# The partitions whose state our last load changed, as "NAME BEFORE AFTER", and then "done" once the
# load has ended. If `slurmctld -R` restores one of these states, it is ours, and not an admin's.
STATE_CHANGES=$RECORDS_DIR/states

# note_state_changes BEFORE AFTER, each "NAME=STATE ...".
note_state_changes() {
    [ "$1" != "$2" ] || [ -s "$STATE_CHANGES" ] || return 0
    printf '%s\n' "$1" "=" "$2" | tr ' ' '\n' | awk -F = '
        $0 == "=" { second = 1; next }
        !second { before[$1] = $2 }
        second && NF && before[$1] != $2 { print $1, before[$1], $2 }' | put_file "$STATE_CHANGES"
}

end_state_changes() {
    [ ! -s "$STATE_CHANGES" ] || grep -qx "done" "$STATE_CHANGES" ||
        { cat "$STATE_CHANGES" && echo "done"; } | put_file "$STATE_CHANGES"
}

# Call this before `slurmctld -R`. It prints NAME=STATE for each state that we set and that may be
# restored: AFTER, and also BEFORE unless slurmctld has saved its state since our load ended.
our_saved_states() {
    [ -s "$STATE_CHANGES" ] || return 0
    saved=$(find "${STATE_FOLDER:-/var/spool}/part_state" -newer "$STATE_CHANGES" 2>/dev/null)
    grep -qx "done" "$STATE_CHANGES" || saved=
    awk -v saved="$saved" 'NF == 3 { print $1 "=" $3; if (saved == "") print $1 "=" $2 }' "$STATE_CHANGES"
}

# drop_our_states OURS WANTED, each a list of NAME=STATE: a restored partition whose state is in
# OURS gets its state in WANTED. Any other state is an admin's, and stays.
drop_our_states() {
    [ -n "$1" ] || return 0
    recovered=$(states_of "$(show_partitions)")
    for wanted in $2; do
        has=$(printf '%s\n' "$recovered" | awk -F = -v name="${wanted%=*}" '$1 == name')
        if [ -n "$has" ] && [ "$has" != "$wanted" ] && has_line "$1" "$has"; then
            scontrol update PartitionName="${wanted%=*}" State="${wanted#*=}" || return
        fi
    done
}
