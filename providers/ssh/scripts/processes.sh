# shellcheck shell=sh
# For `ssh`: ending a removed user's processes. Locking an account stops only new logins: an open
# session, a tmux or a loop under nohup could still submit jobs.

# user_processes UID [OF_SLURM]: prints "PID NAME" for each process that is not Slurm's, or with
# OF_SLURM=1 for each that is. Slurm's are a job's, below a slurmstepd, and those below DAEMONS.
# A container that someone else started may use the same uid for another account. So a process in
# another PID namespace counts only if it is below one of the user's in ours, or is an orphan.
user_processes() {
    cat /proc/[0-9]*/status 2>/dev/null | awk -v uid="$1" -v of_slurm="${2:-0}" -v daemons="$DAEMONS" '
        $1 == "Name:" { name = $2 }
        $1 == "State:" { state = $2 }
        $1 == "Pid:" { pid = $2 }
        $1 == "PPid:" { parent[pid] = $2 }
        $1 == "Uid:" && ($2 == 0 && name ~ /^slurmstepd/ || daemons && name ~ daemons) { slurm[pid] = 1 }
        $1 == "Uid:" && $2 == uid && state != "Z" { theirs[pid] = name; here[pid] = 1 }
        $1 == "NSpid:" && NF > 2 && parent[pid] != 1 { delete here[pid] }
        END {
            for (pid in theirs) {
                started_here = 0
                for (up = pid; up in parent && !(up in slurm); up = parent[up]) started_here += up in here
                if (started_here && (up in slurm) == of_slurm) print pid, theirs[pid]
            }
        }'
}

# signal_user SIGNAL UID
# shellcheck disable=SC2016
signal_user() {
    user_processes "$2" | cut -d ' ' -f 1 | xargs -r sh -c 'kill -s "$0" "$@"' "$1" 2>/dev/null
}

has_processes() {
    [ -n "$(user_processes "$@")" ]
}

# kill_all UID: fails if any is left, as one that has just forked. All are stopped first, since a
# workflow manager that saw its terminal hang up would cancel its jobs.
kill_all() {
    signal_user STOP "$1"
    signal_user KILL "$1"
    ! has_processes "$1"
}

# forget_removal NAME: if this user is removed again, the wait for jobs starts anew.
forget_removal() {
    rm -f "$SESSIONS/jobs.user-$1"
}

# end_processes NAME IS_IN_SPEC: kills the user's processes here, or refuses while a job may need
# them. On a node, any of them can belong to a job there, as when MPI starts its ranks with ssh. A
# user who is in the spec loses only this host, which can wait for their earlier jobs.
end_processes() {
    DAEMONS=
    case $1 in "$SLURM_USER" | "$(stat -c %U "$MUNGE_KEY" 2>/dev/null)")
        DAEMONS='^(slurmctld|slurmdbd|sackd|munged)'
        ;;
    esac
    uid=$(id -u "$1" 2>/dev/null) && [ "$uid" != 0 ] && has_processes "$uid" || return 0
    install -d -m 700 "$SESSIONS" || exit
    # shellcheck disable=SC2034
    removal=user-$1
    # The advice is not scancel, after which a loop would only submit the next job.
    describe_wait "$1 is locked" "their processes" "pkill -KILL -U $1"
    if [ "$2" != 1 ] && has_role worker && worker_runs; then
        require_no_job --user="$1" --nodelist="$HOST"
    elif { [ "$2" != 1 ] && worker_runs; } || has_processes "$uid" 1; then
        require_no_job --user="$1"
    fi
    processes=$(processes_below "$(pids_of "$(user_processes "$uid")")")
    owners=$(owners_of "$processes" | grep -vx "$uid")
    [ "$2" != 1 ] || owners="$uid $owners"
    require_unneeded "$processes" "$owners"
    wait_for 5 kill_all "$uid" || refuse "$1 is locked, but has a process that SIGKILL does not end."
}
