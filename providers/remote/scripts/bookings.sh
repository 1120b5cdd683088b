# shellcheck shell=sh
# On a controller or login node: the placeholder jobs and reservations by which nodes are booked for
# a change. The caller sets PLACEHOLDER to the text of placeholder.sh. This needs nodes.sh.

# slurm_at EPOCH_SECONDS: the time as slurm_utc's commands take it.
slurm_at() {
    date -u -d "@$1" +%Y-%m-%dT%H:%M:%S
}

# slurm_utc COMMAND...: runs it in UTC, since a local time can be ambiguous. Sets `said`, and fails
# with Slurm's own words.
slurm_utc() {
    said=$(TZ=UTC0 "$@" 2>&1) || die "$(printf '%s\n' "$said" | tail -n 2 | paste -s -d ' ')"
}

# submit_placeholder NODE NAME PARTITION EXCLUDED MINUTES DEADLINE PRIORITY COMMENT. A site's filter
# may rewrite the job, and then we could neither find it nor rely on it. So it is cancelled unless it
# is as we asked.
submit_placeholder() {
    trap '' HUP PIPE
    # Only these two users' jobs are taken for placeholders.
    [ "$(id -u)" = 0 ] || scontrol show config | grep -q "^SlurmUser *= .*($(id -u))" ||
        die "this login is neither root nor SlurmUser"
    slurm_utc sbatch --parsable -J "$2" -p "$3" -N 1 -w "$1" ${4:+-x "$4"} --exclusive \
        --no-requeue -t "$5" --deadline="$(slurm_at "$6")" --priority="$7" --comment="$8" \
        -D / -o /dev/null --wrap "set -- $1$NEWLINE$PLACEHOLDER"
    job=$(printf '%s\n' "$said" | sed -n 's/^\([0-9][0-9]*\)\(;.*\)\{0,1\}$/\1/p' | tail -n 1)
    [ -n "$job" ] || die "sbatch printed no job id: $said"
    # The id alone is not enough (see is_placeholder), and the name or the user may have been changed.
    job_name=$2
    trap 'scancel -Q -n "$job_name" "$job"; scancel -Q -u "$(user_name)" "$job"' EXIT
    asked="$2 $3 $1 1 $7 $8"
    got=$(squeue -a -h -j "$job" -o '%j %P %n %D %Q %k') || exit
    [ "$got" = "$asked" ] || die "Slurm or a job_submit filter changed it from \"$asked\" to \"$got\""
    trap - EXIT
}

# After submit_placeholder on an empty node: it starts at once, and the next snapshot can then go on.
await_placeholder() {
    wait_for 1 has_left_pending "$job"
    return 0
}

has_left_pending() {
    case $(squeue -a -h -j "$1" -o '%T %r') in "PENDING None") return 1 ;; esac
}

# is_placeholder JOB: a slurmctld that was killed forgets its last jobs, and gives their ids to others.
is_placeholder() {
    said=$(squeue -a -h -t all -j "$1" -o 'job %j' 2>&1) ||
        case $said in *"Invalid job id"*) ;; *) die "$said" ;; esac
    printf '%s\n' "$said" | grep -q '^job sconverge:'
}

require_placeholder() {
    is_placeholder "$1" || die "job $1 has ended"
}

# rank_placeholder JOB DEADLINE PRIORITY COMMENT: one that has started meanwhile is no failure.
rank_placeholder() {
    require_placeholder "$1"
    (slurm_utc scontrol update JobId="$1" Deadline="$(slurm_at "$2")" Priority="$3" Comment="$4") ||
        [ "$(squeue -a -h -j "$1" -o %T)" = RUNNING ] || exit
}

# guard_placeholder NODE JOB MINUTES RESERVATION: sets the running job's limit, and reserves the node
# under it. The reservation ends before the job, so that it is in no planned job's way. Sets
# `comment` to the job's. After a reboot, a task and a pass may both do this at the same moment.
guard_placeholder() {
    require_placeholder "$2"
    slurm_utc scontrol update JobId="$2" TimeLimit="$3"
    shown=$(squeue -a -h -t R -j "$2" -o '%e %k') || exit
    [ -n "$shown" ] || die "job $2 has ended"
    end=$(slurm_at $((${shown%% *} - 5))) comment=${shown#* }
    end_reservation_at "$4" "$end" || (create_reservation "$4" "$1" now "$end" IGNORE_JOBS) ||
        end_reservation_at "$4" "$end" || exit
}

end_reservation_at() {
    TZ=UTC0 scontrol update ReservationName="$1" EndTime="$2" >/dev/null 2>&1
}

# detach TEXT NAME ARGUMENT...: runs a script that outlives this one.
detach() {
    setsid sh -c "$@" </dev/null >/dev/null 2>&1 3>&- 8>&- 9>&- &
}

# watch_placeholder NODE JOB RESERVATION
watch_placeholder() {
    detach "$PLACEHOLDER" sconverge-watcher "$@"
}

# close_under_placeholder NODE JOB MINUTES COMMENT RESERVATION: from now on the node is drained if
# the job ends.
close_under_placeholder() {
    trap '' HUP PIPE
    guard_placeholder "$1" "$2" "$3" "$5"
    [ "$comment" != "$4" ] || return 0
    slurm_utc scontrol update JobId="$2" Comment="$4"
    watch_placeholder "$1" "$2" "$5"
}

# create_reservation NAME HOSTLIST START END FLAGS. IGNORE_JOBS lets it overlap a running job, which
# it leaves alone.
create_reservation() {
    delete_reservation "$1"
    slurm_utc scontrol create reservation ReservationName="$1" Nodes="$2" Users="$(id -un)" \
        StartTime="$3" EndTime="$4" Flags="$5"
}

# reserve_nodes NAME HOSTLIST START END: makes or moves it. One that has begun cannot be moved. It is
# made anew, and another stands in for it meanwhile. With OVERLAP a reservation can be made before the
# one that it replaces goes, and is in no admin's way.
reserve_nodes() {
    trap '' HUP PIPE
    start=now end=$(slurm_at "$4")
    [ "$3" -le "$(date +%s)" ] || start=$(slurm_at "$3")
    said=$(TZ=UTC0 scontrol update ReservationName="$1" Nodes="$2" StartTime="$start" EndTime="$end" 2>&1) &&
        return
    case $said in
    *"is invalid"*) create_reservation "$1" "$2" "$start" "$end" IGNORE_JOBS,OVERLAP ;;
    *)
        create_reservation "$1:old" "$2" "$start" "$end" IGNORE_JOBS,OVERLAP
        create_reservation "$1" "$2" "$start" "$end" IGNORE_JOBS,OVERLAP
        delete_reservation "$1:old"
        ;;
    esac
}

delete_reservation() {
    said=$(scontrol delete ReservationName="$1" 2>&1) ||
        case $said in *"is invalid"*) ;; *) die "$said" ;; esac
}

# close_half_changed NODE: drains it. Slurm sets a node DOWN if it rebooted under a job, and we
# replace that Reason, as our change caused it.
close_half_changed() {
    drain_nodes "$1" "sconverge: change is not finished"
    rebooted=$(nodes_where "$1" 'state !~ /DRAIN/ && reason ~ /unexpectedly rebooted$/') || exit
    [ -z "$rebooted" ] || drain_nodes "$1" "sconverge: change is not finished" any
}

has_left_queue() {
    [ -z "$(squeue -a -h -j "$1" -o %A 2>/dev/null)" ]
}

# cancel_placeholder JOB: the comment keeps it from draining its node. That counts as busy until
# the job has completed.
cancel_placeholder() {
    is_placeholder "$1" || return 0
    scontrol update JobId="$1" Comment=done 2>/dev/null
    evict cancel "$1"
    wait_for 10 has_left_queue "$1"
    return 0
}
