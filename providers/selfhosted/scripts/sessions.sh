# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# Ending the SSH sessions that a removed key has opened, since sshd checks a key only at login. The
# platform finds them, and gives a line "PID START_TIME USER FINGERPRINT" for the sshd of each.

sshd_pids() {
    grep -lsFx -e sshd -e sshd-session /proc/[0-9]*/comm | cut -d / -f 3
}

# has_key FINGERPRINT: reads an authorized_keys file.
has_key() {
    ssh-keygen -E sha256 -lf - 2>/dev/null | grep -qF " $1 "
}

# session_has_ended PID START_TIME
session_has_ended() {
    ! find_start_time "$1" || [ "$start_time" != "$2" ]
}

# processes_below PID: prints "PID UID NAME" for that process and its descendants.
processes_below() {
    cat /proc/[0-9]*/status 2>/dev/null | awk -v top="$1" '
        $1 == "Name:" { name = $2 }
        $1 == "Pid:" { pid = $2 }
        $1 == "PPid:" { parent[pid] = $2 }
        $1 == "Uid:" { row[pid] = pid " " $2 " " name }
        END {
            for (pid in row) {
                for (up = pid; up != top && up in parent; up = parent[up]) continue
                if (up == top) print row[pid]
            }
        }'
}

# session_is_ours PID: does it carry this script or our lock? That is so when the key that we log in
# with is replaced.
session_is_ours() {
    processes_below "$1" | while read -r pid uid _; do
        if [ "$pid" = $$ ] || [ "$uid $(readlink "/proc/$pid/fd/9")" = "0 /run/sconverge.lock" ]; then
            echo "$pid"
        fi
    done | grep -q .
}

tcp_sockets() {
    cat /proc/net/tcp /proc/net/tcp6 2>/dev/null
}

# tcp_sockets_of PROCESSES: prints their lines of tcp_sockets.
tcp_sockets_of() {
    { printf '%s\n' "$1" | while read -r pid _; do readlink "/proc/$pid/fd/"*; done; tcp_sockets; } |
        awk '/^socket:/ { held[$0] = 1 } ("socket:[" $10 "]") in held'
}

# Reads lines of tcp_sockets.
listens_beyond_loopback() {
    awk '$4 == "0A" && $2 !~ /^(0100007F|0*01000000):/ { found = 1 } END { exit !found }'
}

# may_be_node ADDRESS: is it the address that Slurm has for a node? Succeeds if we cannot tell.
may_be_node() {
    names=$(timeout 20 sinfo -a -h -N -o '%n %o') || return 0
    addresses=$(printf '%s\n' "$names" | sort -u | timeout 20 xargs -r getent ahosts)
    [ $? = 124 ] || has_line "$(printf '%s\n' "$addresses" | cut -d ' ' -f 1)" "$1"
}

# has_job_older_than START_TIME: allows for 5 minutes between clocks, as munge does.
has_job_older_than() {
    IFS=. read -r uptime _ </proc/uptime
    latest=$(($(date +%s) - uptime + $1 / $(getconf CLK_TCK) + 300))
    { timeout 20 squeue -a -h -t running,suspended,completing -O StartTime || echo 0; } |
        awk -v latest="$latest" '$1 <= latest { found = 1 } END { exit !found }'
}

# may_serve_others SSHD_PID: might another user's job need this session? It may carry someone's login
# to another host, and so their srun. Or a job that is older may have opened it. A node can come from
# any of its networks, so a neighbour counts as one too, unless a person has asked for a terminal.
may_serve_others() {
    find_start_time "$1" || return
    pids=$(processes_below "$1" | cut -d ' ' -f 1)
    connections=$(ss -Htnp) || return 0
    peers=$(printf '%s\n' "$connections" | grep -F "$(printf '%s\n' "$pids" | sed 's/.*/pid=&,/')" |
        awk '{ print $5 }')
    ! printf '%s\n' "$peers" | grep -q ':22$' || return 0
    has_job_older_than "$start_time" || return
    terminal=$(for pid in $pids; do grep -las @pts/ "/proc/$pid/cmdline"; done)
    for peer in $(printf '%s\n' "$peers" | sed 's/:[0-9]*$//; s/[][]//g; s/^::ffff://' | sort -u); do
        ! may_be_node "$peer" || return 0
        [ -n "$terminal" ] || ip route get "$peer" | grep -q ' via ' || return 0
    done
    return 1
}

# require_no_job SITUATION WHAT COMMAND [SQUEUE_OPTION...]: refuses to end WHAT while squeue lists a
# job. COMMAND is how an admin can end it anyway.
require_no_job() {
    situation=$1 needed=$2 advice="Wait, or run \`$3\` on $HOST, which may end jobs."
    shift 3
    queued=$(timeout 20 squeue -a -h "$@") ||
        refuse "$situation, but squeue cannot tell whether a job needs $needed. $advice"
    [ -z "$queued" ] || refuse_for_jobs "$situation, but a job may need $needed. $advice"
}

# end_session PID START_TIME USER FINGERPRINT OUR_KEY: refuses while a job may need the session. A job
# ends with its srun, may end with a tunnel, and a workflow manager cancels its jobs when its terminal
# hangs up. Anyone's job may need a server that other hosts can reach, or a connection of root's.
end_session() {
    ! session_is_ours "$1" || return 0
    what="$3 still has a session that the removed key $4 opened"
    processes=$(processes_below "$1")
    ! printf '%s\n' "$processes" | grep -q " $(id -u) sconverge$" ||
        refuse "$what, and sconverge runs in it. Log out, and apply from a new session."
    uids=$(printf '%s\n' "$processes" | awk '$3 !~ /^sshd/ { print $2 }')
    owners=$(printf '%s\n%s' "$(id -u "$3")" "$uids" | sort -u | paste -s -d ,)
    sockets=$(tcp_sockets_of "$processes")
    # The first socket is the session's own connection.
    if [ "$(printf '%s\n' "$sockets" | wc -l)" -gt 1 ]; then
        [ "$4" != "$5" ] || [ -n "$uids" ] ||
            refuse "$what, and it may be our own jump to other hosts. The next try logs in anew, and ends it."
        case ,$owners, in *,0,*) owners= ;; esac
        ! printf '%s\n' "$sockets" | listens_beyond_loopback || owners=
    fi
    [ -z "$owners" ] || ! may_serve_others "$1" || owners=
    its_sshds=$(printf '%s\n' "$processes" | awk '$3 ~ /^sshd/ { printf " %s", $1 }')
    require_no_job "$what" "it" "kill$its_sshds" ${owners:+"--user=$owners"}
    ! session_has_ended "$1" "$2" || return 0
    # sshd itself hangs up only on a command that has a terminal.
    # shellcheck disable=SC2046
    kill -s HUP $(processes_below "$1" | cut -d ' ' -f 1) 2>/dev/null
    wait_for 5 session_has_ended "$1" "$2" || refuse "$what, and its sshd does not end."
}

# end_each_session SESSIONS: tries each, and exits if any is left.
end_each_session() {
    our_key=$(printf '%s\n' "$1" | while read -r session _ _ key; do
        [ -z "$session" ] || ! session_is_ours "$session" || echo "$key"
    done | head -n 1)
    [ -z "$our_key" ] || section_text own-key ""
    while read -r session; do
        # shellcheck disable=SC2086
        [ -z "$session" ] || try end_session $session "$our_key" </dev/null
    done <<END
$1
END
    end_tries
}
