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

# session_is_ours PID: does it carry this script or our lock, or run sconverge as our user? That is so
# when the key that we log in with is replaced.
session_is_ours() {
    processes_below "$1" | while read -r pid uid name; do
        if [ "$pid" = $$ ] || [ "$(readlink "/proc/$pid/fd/9")" = /run/sconverge.lock ] ||
            { [ "$name" = sconverge ] && [ "$uid" = "$(id -u)" ]; }; then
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

# require_no_job SITUATION WHAT COMMAND [SQUEUE_OPTION...]: refuses to end WHAT while squeue lists a
# job. COMMAND is how an admin can end it anyway.
require_no_job() {
    situation=$1 needed=$2 advice="Wait, or run \`$3\` on $HOST, which may end jobs."
    shift 3
    queued=$(timeout 20 squeue -a -h "$@") ||
        refuse "$situation, but squeue cannot tell whether a job needs $needed. $advice"
    [ -z "$queued" ] || refuse_for_jobs "$situation, but a job may need $needed. $advice"
}

# end_session PID START_TIME USER FINGERPRINT OUR_KEY: refuses while a job may need the session. A
# job ends with its srun, may end with a tunnel, and a workflow manager cancels its jobs when its
# terminal hangs up. Anyone's job may need a server that other hosts can reach, or a connection of
# root's.
end_session() {
    ! session_is_ours "$1" || return 0
    processes=$(processes_below "$1")
    uids=$(printf '%s\n' "$processes" | awk '$3 !~ /^sshd/ { print $2 }')
    owners=$(printf '%s\n%s' "$(id -u "$3")" "$uids" | sort -u | paste -s -d ,)
    sockets=$(tcp_sockets_of "$processes")
    what="$3 still has a session that the removed key $4 opened"
    # The first socket is the session's own connection.
    if [ "$(printf '%s\n' "$sockets" | wc -l)" -gt 1 ]; then
        [ "$4" != "$5" ] || [ -n "$uids" ] ||
            refuse "$what, and it may be our own jump to other hosts. The next try logs in anew, and ends it."
        case ,$owners, in *,0,*) owners= ;; esac
        ! printf '%s\n' "$sockets" | listens_beyond_loopback || owners=
    fi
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
