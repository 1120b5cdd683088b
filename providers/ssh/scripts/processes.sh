# shellcheck shell=sh
# For `ssh`: ending a removed user's processes. Locking an account stops only new logins: an open
# session, a tmux or a loop under nohup could still submit jobs.

# user_processes UID [IN_JOBS]: prints "PID NAME" for each process outside a job, or with IN_JOBS=1
# for each inside one, that is, below a slurmstepd.
# A container that someone else started may use the same uid for another account, so a process in
# another PID namespace counts only if it is below one of the user's in ours.
user_processes() {
    cat /proc/[0-9]*/status 2>/dev/null | awk -v uid="$1" -v in_jobs="${2:-0}" '
        $1 == "Name:" { name = $2 }
        $1 == "State:" { state = $2 }
        $1 == "Pid:" { pid = $2 }
        $1 == "PPid:" { parent[pid] = $2 }
        $1 == "Uid:" && $2 == 0 && name ~ /^slurmstepd/ { stepd[pid] = 1 }
        $1 == "Uid:" && $2 == uid && state != "Z" { theirs[pid] = name; here[pid] = 1 }
        $1 == "NSpid:" && NF > 2 { delete here[pid] }
        END {
            for (pid in theirs) {
                started_here = 0
                for (up = pid; up in parent && !(up in stepd); up = parent[up]) started_here += up in here
                if (started_here && (up in stepd) == in_jobs) print pid, theirs[pid]
            }
        }'
}

# signal_user SIGNAL UID
signal_user() {
    user_processes "$2" | cut -d ' ' -f 1 | xargs -r sh -c 'kill -s "$0" "$@"' "$1" 2>/dev/null
}

# kill_once UID: succeeds if there was nothing left to kill. All are stopped first, since a workflow
# manager that saw its terminal hang up would cancel its jobs.
kill_once() {
    [ -n "$(user_processes "$1")" ] || return 0
    signal_user STOP "$1"
    signal_user KILL "$1"
    return 1
}

# serves_jobs UID: might a job on any node need one of the user's processes here? A job ends with its
# srun or salloc, and may end with a server that it connects to, such as Dask's scheduler.
serves_jobs() {
    user_processes "$1" | grep -qE ' (srun|salloc)$' || cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
        awk -v uid="$1" '
            $4 == "0A" && $8 == uid && $2 !~ /^(0100007F|0*01000000):/ { listens_beyond_loopback = 1 }
            END { exit !listens_beyond_loopback }'
}

# require_no_job NAME [SQUEUE_OPTION]
require_no_job() {
    queued=$(timeout 20 squeue -a -h -u "$@") ||
        refuse "$1 is locked, but keeps their processes here, since squeue cannot tell whether a job needs them"
    [ -z "$queued" ] ||
        refuse_for_jobs "$1 is locked, but keeps their processes here while a job may need them: wait, or run scancel --user $1"
}

runs_slurm_daemons() {
    [ "$1" = "$SLURM_USER" ] || [ "$(stat -c %U "$MUNGE_KEY" 2>/dev/null)" = "$1" ]
}

# end_processes NAME [stays]: kills the user's processes here, or refuses while a job may need them.
# On a node, any of them can belong to a job there, as when MPI starts its ranks with ssh. "stays"
# means that the user loses only this host, so it can wait for all their jobs.
end_processes() {
    uid=$(id -u "$1" 2>/dev/null) && [ "$uid" != 0 ] && [ -n "$(user_processes "$uid")" ] &&
        ! runs_slurm_daemons "$1" || return 0
    if [ "${2:-}" = stays ] || serves_jobs "$uid"; then
        require_no_job "$1"
    elif has_role worker && worker_runs; then
        require_no_job "$1" --nodelist="$HOST"
    elif worker_runs || [ -n "$(user_processes "$uid" 1)" ]; then
        require_no_job "$1"
    fi
    wait_for 5 kill_once "$uid" || refuse "$1 is locked, but has a process here that SIGKILL does not end"
}
