# shellcheck shell=sh
# On the controller: draining and resuming nodes, and evicting jobs. A node has only one Reason, so
# each function reads the node just before it writes, in order not to overwrite an admin's.

# If someone's edit has broken slurm.conf, use our copy of the last file that was loaded.
if [ -r "$RECORDS_DIR/loaded/slurm.conf" ] && ! cmp -s "$RECORDS_DIR/loaded/slurm.conf" "$SLURM_CONF"; then
    if [ ! -e "$SLURM_CONF" ] || runs_with "$RECORDS_DIR/loaded/slurm.conf" </dev/null ||
        ! timeout 3 scontrol show hostnames x </dev/null >/dev/null 2>&1; then
        SLURM_CONF=$RECORDS_DIR/loaded/slurm.conf
    fi
fi

# Without slurmdbd, Slurm 23.11 to 25.11 keep a node's Reason after it is resumed, and append the
# next one to it. So on resuming we replace our Reason with this one: otherwise a later fault would
# look like a drain of ours. slurm/live.c has the same text.
RESUMED='resumed by sconverge'

# read_nodes HOSTLIST ACTION: runs these awk statements for each node, or with "" for all. They may
# use `name`, `state` and `reason`.
read_nodes() {
    states_text=$(scontrol -a --future show node ${1:+"$1"}) || return
    printf '%s\n' "$states_text" | awk -v resumed="^$RESUMED : " '
        function flush() { sub(resumed, "", reason); if (name != "") { '"$2"' } }
        /^NodeName=/ { flush(); name = substr($1, 10); state = reason = "" }
        /^   State=/ && state == "" { state = substr($1, 7) }
        /^   Reason=/ && reason == "" { reason = substr($0, 11); sub(/ \[[^][]*@[^][]*\]$/, "", reason) }
        END { flush() }'
}

# node_states HOSTLIST: "NAME<tab>STATE<tab>REASON" for each node, or with "" for all.
node_states() {
    read_nodes "$1" 'print name "\t" state "\t" reason'
}

# states_where STATES CONDITION: prints the matching nodes of node_states' output, with commas.
# CONDITION is an awk expression that may use `state` and `reason`.
states_where() {
    printf '%s\n' "$1" | awk -F "$TAB" '
        { state = $2; reason = $3 }
        NF && '"$2"' { printf "%s%s", comma, $1; comma = "," }'
}

# nodes_where HOSTLIST CONDITION: as states_where, for what Slurm says of these nodes now.
nodes_where() {
    read_nodes "$1" "if ($2)"' { printf "%s%s", comma, name; comma = "," }'
}

# keep_jobs_off HOSTLIST RESERVATION MINUTES|infinite: no new job gets these nodes. Unlike a drain,
# this never affects a job that has one already.
keep_jobs_off() {
    scontrol create reservation ReservationName="$2" Nodes="$1" StartTime=now Duration="$3" \
        Users="$(id -un)" Flags=MAINT,IGNORE_JOBS >/dev/null
}

# drain_nodes HOSTLIST REASON [any]: a node that is already drained or down keeps its Reason, unless
# the third argument is "any".
#
# If a job waits for a node to power up, a drain makes Slurm requeue that job, or end it if it cannot
# be requeued. So this drains the other nodes, and then refuses. Slurm could give a powered-down node
# to a job between our read and our drain, so such nodes are reserved first and read again. If we are
# killed, the reservation ends by itself.
drain_nodes() {
    to_drain='(state !~ /DRAIN|^DOWN|FAIL/ || reason == "Not responding")'
    [ "${3:-}" != any ] || to_drain=1
    drain_states=$(node_states "$1") || exit
    case $drain_states in
    *+POWER*) powered_off=$(states_where "$drain_states" "$to_drain && state ~ /POWER/") ;;
    *) powered_off= ;;
    esac
    if [ -z "$powered_off" ]; then
        set_drain "$(states_where "$drain_states" "$to_drain")" "$2" || exit
        return 0
    fi
    keep_jobs_off "$powered_off" "sconverge-drain-$$" 3 || exit
    awaited='(state ~ /^(ALLOCATED|MIXED)/ && state ~ /POWERED_DOWN|POWERING_UP/)'
    drain_states=$(node_states "$1") &&
        set_drain "$(states_where "$drain_states" "$to_drain && !$awaited")" "$2"
    drain_status=$?
    scontrol delete ReservationName="sconverge-drain-$$" || exit
    [ "$drain_status" = 0 ] || exit "$drain_status"
    booting=$(states_where "$drain_states" "$to_drain && $awaited")
    [ -z "$booting" ] || refuse_for_jobs "waits until $booting has booted: a drain would end its job"
}

# drain_and_await_save HOSTLIST REASON: as drain_nodes, and waits until slurmctld has saved its
# nodes, which takes up to 5 s. If it lost power before that, it would come back without the drain.
drain_and_await_save() {
    open_nodes=$(nodes_where "$1" 'state !~ /DRAIN|^DOWN|FAIL/') || exit
    save_before=$(last_node_save)
    drain_nodes "$1" "$2"
    [ -z "$open_nodes" ] || wait_for 10 has_saved_reason "$2"
    return 0
}

has_saved_reason() {
    [ "$(last_node_save)" != "$save_before" ] && grep -qsF -e "$1" "${STATE_FOLDER:-/var/spool}/node_state"
}

last_node_save() {
    stat -c '%i %y' "${STATE_FOLDER:-/var/spool}/node_state" 2>/dev/null
}

# set_drain NAMES REASON: NAMES may be empty.
set_drain() {
    [ -z "$1" ] || scontrol update NodeName="$1" State=DRAIN Reason="$2"
}

# wake_nodes HOSTLIST: has Slurm power them up with its ResumeProgram. A drained node stays drained.
wake_nodes() {
    asleep=$(nodes_where "$1" 'state ~ /POWERED_DOWN/ && state !~ /POWER_UP|POWERING/') || exit
    [ -z "$asleep" ] || scontrol update NodeName="$asleep" State=POWER_UP || exit
}

# claim_woken NAMES: Slurm can erase the Reason of a drained node as it powers up. This restores it
# on the nodes that we drained while they were powered down, so that resume_nodes resumes them.
claim_woken() {
    grep -qs '^[^ ]* slept ' "$RECORDS_DIR/nodes" || return 0
    nameless=$(nodes_where "$1" 'state ~ /DRAIN/ && reason == ""') || exit
    woken=$(sed -n 's/ slept 1$//p' "$RECORDS_DIR/nodes" | grep -Fx -e "$(echo "$nameless" | tr , '\n')" | paste -sd ,)
    [ -z "$woken" ] || drain_nodes "$woken" "sconverge: slept through a change" any
}

# resume_nodes HOSTLIST: lifts the drains that are still ours.
resume_nodes() {
    # UNDRAIN comes first, because after RESUME a node is NOT_RESPONDING until its next ping.
    ours=$(nodes_where "$1" 'reason ~ /^sconverge:/ && state ~ /DRAIN/ && state !~ /^DOWN/') || exit
    # For a node that has not registered since slurmctld started, UNDRAIN works but reports an
    # error. So the error is ignored, and the nodes are read again.
    [ -z "$ours" ] || scontrol update NodeName="$ours" State=UNDRAIN 2>/dev/null
    # A node that rebooted while drained is DOWN too, which UNDRAIN would leave.
    ours=$(nodes_where "$1" 'reason ~ /^sconverge:/ && state ~ /DRAIN/') || exit
    [ -z "$ours" ] || scontrol update NodeName="$ours" State=RESUME || exit
    ours=$(nodes_where "$1" 'reason ~ /^sconverge:/ && state !~ /DRAIN|^DOWN|FAIL/') || exit
    [ -z "$ours" ] || scontrol update NodeName="$ours" Reason="$RESUMED" || exit
    # Even after UNDRAIN a node may be NOT_RESPONDING for a moment, and would take no job.
    wait_for 30 all_respond "$1"
    return 0
}

all_respond() {
    silent=$(nodes_where "$1" 'state ~ /UNKNOWN|NOT_RESPONDING/ && state !~ /POWER|FUTURE/') &&
        [ -z "$silent" ]
}

# revive_nodes HOSTLIST: resumes those that are DOWN only because they did not respond, or rebooted.
# Sets `away` to their names.
revive_nodes() {
    away=$(nodes_where "$1" 'state ~ /^DOWN/ && state !~ /DRAIN/ &&
        (reason == "Not responding" || reason == "Node unexpectedly rebooted")') || exit
    [ -z "$away" ] || scontrol update NodeName="$away" State=RESUME || exit
}

# return_nodes HOSTLIST: does for nodes that answer again what ReturnToService=1 would have done,
# had Slurm not kept an old Reason.
return_nodes() {
    back=$(nodes_where "$1" 'state ~ /^DOWN/ && state !~ /DRAIN|NOT_RESPONDING/ &&
        reason == "Not responding"') || exit
    [ -z "$back" ] || scontrol update NodeName="$back" State=RESUME Reason="$RESUMED" || exit
}

# take_over_faults HOSTLIST [launches|any]: prints "NAME<tab>REASON" for each node that Slurm drained
# when it registered, as for low memory. With "launches", also for a failed prolog, epilog or job
# launch, and with "any", for whatever reason. Our change caused these drains, so they get a Reason
# of ours, and we resume them later.
take_over_faults() {
    faults=$(node_states "$1" | awk -F "$TAB" -v which="${2:-}" '
        { sub(/^sconverge:[^:]* : /, "", $3) }
        $2 ~ /DRAIN/ && $3 !~ /^sconverge:/ && (which == "any" || $2 ~ /INVALID/ ||
            $3 ~ /^(Low [A-Zs]|gres\/)/ ||
            (which && $3 ~ /^(Prolog|Epilog|batch job complete failure|SlurmdSpoolDir)/)) {
            print $1 "\t" $3
        }')
    [ -n "$faults" ] || return 0
    scontrol update NodeName="$(printf '%s\n' "$faults" | cut -f 1 | paste -s -d ,)" State=DRAIN \
        Reason="sconverge: failed with new files"
    printf '%s\n' "$faults"
}

# after_new_epilog HOSTLIST tried|untried: call it once a new epilog is installed, and say whether
# it has run as root. If the previous one had not, nodes that Slurm drained for "Epilog error" are our
# fault. They get a Reason of ours, so that a later round resumes them.
after_new_epilog() {
    if [ -e "$RECORDS_DIR/untried-epilog" ]; then
        # Slurm sets that Reason only on a node that has none, so $RESUMED may still stand there.
        failed=$(nodes_where "$1" "state ~ /DRAIN/ && reason ~ /^(Epilog error|$RESUMED\$)/") || exit
        [ -z "$failed" ] || drain_nodes "$failed" "sconverge: failed with the last epilog" any
    fi
    if [ "$2" = tried ]; then
        rm -f "$RECORDS_DIR/untried-epilog"
    else
        put_flag "$RECORDS_DIR/untried-epilog"
    fi
}

# await_nodes HOSTLIST revive|leave: waits for restarted slurmds to register, and prints
# "NAME<tab>PROBLEM" for each node that cannot take jobs. "revive" also calls revive_nodes.
await_nodes() {
    wait_for 30 all_respond "$1"
    if [ "$2" = revive ]; then
        revive_nodes "$1"
        [ -z "$away" ] || wait_for 30 all_respond "$away"
    fi
    states=$(node_states "$1") || exit
    printf '%s\n' "$states" | awk -F "$TAB" '
        $2 ~ /POWER|FUTURE/ { next }
        $2 ~ /INVALID/ { print $1 "\thas less than slurm.conf declares for it"; next }
        $2 ~ /UNKNOWN|NOT_RESPONDING/ { print $1 "\thas not registered with slurmctld" }'
}

# keep_down NODE REASON: keeps an admin's DOWN through a restart of slurmd. With ReturnToService=2,
# a DOWN node returns to service when its slurmd registers, but a drained one does not. Called
# before the restart, this adds DRAIN. Called after it, this sets DOWN again.
keep_down() {
    state=$(node_states "$1") || exit
    case $state in
    *"$TAB"DOWN*DRAIN*) ;;
    *"$TAB"DOWN*"$TAB$2") scontrol update NodeName="$1" State=DRAIN Reason="$2" || exit ;;
    *"${TAB}IDLE+DRAIN$TAB$2") scontrol update NodeName="$1" State=DOWN Reason="$2" || exit ;;
    esac
}

# evict requeue|cancel JOB: a job that has ended meanwhile is no failure.
evict() {
    if [ "$1" = requeue ]; then said=$(scontrol requeue "$2" 2>&1); else said=$(scancel "$2" 2>&1); fi ||
        case $said in
        *"already"* | *"Invalid job id"* | *"is pending"*) ;;
        *) die "$said" ;;
        esac
}
