# shellcheck shell=sh
# On the controller, as a detached task: has Slurm reboot a node with its RebootProgram, and waits
# until the node is back. This needs nodes.sh and bookings.sh.
#
# A node that is drained or does not answer costs a pending large job its place, unless Slurm itself
# reboots it with nextstate=RESUME. Slurm then opens the node as it registers, before any health
# check, so a second placeholder waits for it at the top of the queue.

REBOOT_REASON='sconverge: reboot'

# Sets `state` and `reason`, which is without what Slurm adds during a reboot.
read_rebooting_node() {
    shown=$(node_states "$node") && [ -n "$shown" ] || return
    IFS=$TAB read -r _ state shown <<END
$shown
END
    # An open node may still show an old reason.
    ! is_open || return 0
    case $shown in "" | "reboot "* | *"Not responding" | "$RESUMED") ;; *) reason=${shown%% : reboot *} ;; esac
}

second_is() {
    [ -n "$second" ] && [ "$(squeue -a -h -j "$second" -o %T 2>/dev/null)" = "$1" ]
}

is_open() {
    case $state in *DRAIN* | *FAIL* | DOWN* | *REBOOT*) return 1 ;; esac
}

# hand_over NAME: swaps the running placeholder for a pending one, and asks for the reboot. Fails,
# and asks for nothing, if the node is not under a placeholder or Slurm takes no second one.
# shellcheck disable=SC2154
hand_over() {
    shown=$(squeue -a -h -t R -u "$(id -un)" -w "$node" -n "$1" -o '%A %k %P')
    read -r first comment partition <<END
$shown
END
    [ "$comment" = changing ] || return
    second=$(submit_placeholder "$node" "$1" "$partition" "" "$minutes" \
        $((give_up + 60 * minutes)) "$priority" changing && echo "$job") || return
    # nextstate=RESUME would lift an admin's drain.
    read_rebooting_node && is_open &&
        scontrol reboot ASAP nextstate=RESUME reason="$REBOOT_REASON" "$node" || return
    (delete_reservation "$guard")
    (cancel_placeholder "$first")
    return 0
}

# Leaves the node drained, also after its boot. Only State=RESUME makes Slurm forget a nextstate.
fall_back_to_drain() {
    case $state in
    *REBOOT*)
        keep_jobs_off "$node" "sconverge-drain-$$" 3
        scontrol update NodeName="$node" State=RESUME
        set_drain "$node" "$reason" || exit
        scontrol delete ReservationName="sconverge-drain-$$"
        ;;
    *) set_drain "$node" "$reason" || exit ;;
    esac
    [ -z "$second" ] || cancel_placeholder "$second"
    second=
}

# Has Slurm finished with the reboot, or must we take it out of Slurm's hands?
reboot_is_over() {
    is_past "$give_up" && return
    read_rebooting_node || return
    case $state in
    *REBOOT_REQUESTED*) return 1 ;;
    *REBOOT_ISSUED*) [ -n "$second" ] && { [ "$reason" != "$REBOOT_REASON" ] || ! second_is PENDING; } ;;
    esac
}

second_has_left_pending() {
    ! second_is PENDING
}

has_booted() {
    booted=$(scontrol -a show node "$node" | sed -n 's/^   BootTime=\([0-9]*\) .*/\1/p')
    [ "${booted:-0}" -ge "$asked_at" ]
}

# reboot_node NODE PLACEHOLDER_NAME MINUTES PRIORITY RESERVATION SECONDS: afterwards the node is
# under a placeholder that is marked as changing, or drained. Slurm reboots no node that has a job.
reboot_node() {
    node=$1 minutes=$3 priority=$4 guard=$5 second='' reason=$REBOOT_REASON
    asked_at=$(date +%s)
    give_up=$((asked_at + $6))
    read_rebooting_node || die "cannot read the state of $node"
    # It boots the new image when Slurm next needs it.
    case $state in *POWERED_DOWN* | *POWERING_DOWN*) return 0 ;; esac
    if is_open && hand_over "$2"; then
        reason=$REBOOT_REASON
    else
        read_rebooting_node || die "cannot read the state of $node"
        # A DOWN node would return to service with its boot, and a drained one does not.
        set_drain "$node" "$reason" || exit
        [ -z "$second" ] || cancel_placeholder "$second"
        second=
        said=$(scontrol reboot "$node" 2>&1) || die "Slurm does not reboot $node: $said"
    fi
    until reboot_is_over; do sleep 0.5; done
    if is_open && wait_for 60 second_has_left_pending && second_is RUNNING &&
        (guard_placeholder "$node" "$second" "$minutes" "$guard"); then
        watch_placeholder "$node" "$second" "$guard"
    else
        read_rebooting_node
        fall_back_to_drain
    fi
    until has_booted; do
        ! is_past "$give_up" ||
            die "$node is not back from its RebootProgram after $6 s, which is policy.hookTimeout"
        sleep 1
    done
}
