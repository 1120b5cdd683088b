# shellcheck shell=sh
# For `ssh`: ending the sessions that a removed key has opened, since sshd checks a key only at login.

# Has a file for each such session, named after the pid of its sshd: "START_TIME USER FINGERPRINT".
SESSIONS=/run/sconverge.sessions

# find_start_time PID: sets `start_time`, which tells a process from a later one with the same pid.
# Fails if it has ended.
# shellcheck disable=SC2086
find_start_time() {
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
    set -- ${stat##*) }
    start_time=${20}
    [ "$1" != Z ]
}

# read_session FILE: sets `session`, `session_user` and `session_key`. Fails if the session has ended.
read_session() {
    session=${1##*/}
    read -r started session_user session_key 2>/dev/null <"$1" && find_start_time "$session" &&
        [ "$start_time" = "$started" ]
}

has_session_ended() {
    ! read_session "$1"
}

observe_sessions() {
    for file in "$SESSIONS"/*; do
        if read_session "$file"; then
            section_later revoked-sessions ""
            return
        fi
    done
}

# key_is_authorized USER FINGERPRINT
key_is_authorized() {
    if [ "$1" = root ]; then cat "$(root_keys)"; else read_user_keys "$1" "$(home_of "$1")"; fi |
        ssh-keygen -E sha256 -lf - 2>/dev/null | grep -qF " $2 "
}

# logins_with_keys USER: prints "PID TICKS FINGERPRINT" for the user's latest login at each running
# sshd's pid. Only sshd's log says which key opened a session. TICKS compares with a `start_time`.
logins_with_keys() {
    # shellcheck disable=SC2013
    processes=$(for name in $(grep -lsFx -e sshd -e sshd-session /proc/[0-9]*/comm); do
        name=${name#/proc/}
        echo "_PID=${name%/comm}"
    done)
    [ -n "$processes" ] && [ -d /run/systemd/system ] || return 0
    timeout 5 journalctl --sync
    # shellcheck disable=SC2086
    timeout 30 journalctl -q -b -o short-monotonic _UID=0 $processes | tr '[]' '  ' |
        awk -v user="$1" -v hertz="$(getconf CLK_TCK)" '
            $6 == "Accepted" { delete login[$4] }
            $6 == "Accepted" && $7 == "publickey" && $9 == user {
                login[$4] = sprintf("%.0f %s", $1 * hertz, $16)
            }
            END { for (pid in login) print pid, login[pid] }'
}

# note_sessions USER KEY_LINES: puts on record the sessions that these removed keys have opened. A
# login from before an sshd started was at an earlier process with its pid.
note_sessions() {
    removed=$(printf '%s\n' "$2" | ssh-keygen -E sha256 -lf - 2>/dev/null) || return 0
    logins_with_keys "$1" | while read -r pid logged key; do
        case $removed in *" $key "*)
            if find_start_time "$pid" && [ "$logged" -ge "$start_time" ] &&
                ! key_is_authorized "$1" "$key" </dev/null; then
                install -d -m 755 "$SESSIONS" && echo "$start_time $1 $key" >"$SESSIONS/$pid" || exit
            fi
            ;;
        esac
    done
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

# session_is_ours PROCESSES: does it carry this script or our lock, or run sconverge as root? That is
# so when the key that we log in with is replaced.
session_is_ours() {
    printf '%s\n' "$1" | while read -r pid uid name; do
        if [ "$pid" = $$ ] || [ "$(readlink "/proc/$pid/fd/9")" = /run/sconverge.lock ] ||
            [ "$uid $name" = "0 sconverge" ]; then
            echo "$pid"
        fi
    done | grep -q .
}

# tcp_sockets_of PROCESSES: prints their lines of tcp_sockets.
tcp_sockets_of() {
    { printf '%s\n' "$1" | while read -r pid _; do readlink "/proc/$pid/fd/"*; done; tcp_sockets; } |
        awk '/^socket:/ { held[$0] = 1 } ("socket:[" $10 "]") in held'
}

# end_session FILE OUR_KEY: refuses while a job may need the session. A job ends with its srun, may
# end with a tunnel, and a workflow manager cancels its jobs when its terminal hangs up. Anyone's job
# may need a server that other hosts can reach, or a connection of root's.
end_session() {
    read_session "$1" && ! key_is_authorized "$session_user" "$session_key" || return 0
    processes=$(processes_below "$session")
    ! session_is_ours "$processes" || return 0
    uids=$(printf '%s\n' "$processes" | awk '$3 !~ /^sshd/ { print $2 }')
    owners=$(printf '%s\n%s' "$(id -u "$session_user")" "$uids" | sort -u | paste -s -d ,)
    sockets=$(tcp_sockets_of "$processes")
    # The first socket is the session's own connection.
    if [ "$(printf '%s\n' "$sockets" | wc -l)" -gt 1 ]; then
        # This host may be our jump host.
        [ "$session_key" != "$2" ] || [ -n "$uids" ] || return 0
        case ,$owners, in *,0,*) owners= ;; esac
        ! printf '%s\n' "$sockets" | listens_beyond_loopback || owners=
    fi
    what="$session_user still has a session that the removed key $session_key opened"
    sshd_pids=$(printf '%s\n' "$processes" | awk '$3 ~ /^sshd/ { printf " %s", $1 }')
    require_no_job "$what" "it" "kill$sshd_pids" ${owners:+"--user=$owners"}
    read_session "$1" || return 0
    # sshd itself hangs up only on a command that has a terminal.
    # shellcheck disable=SC2046
    kill -s HUP $(processes_below "$session" | cut -d ' ' -f 1) 2>/dev/null
    wait_for 5 has_session_ended "$1" || refuse "$what, and its sshd does not end."
}

end_and_forget_session() {
    end_session "$@" && rm -f "$1"
}

end_sessions() {
    our_key=
    for file in "$SESSIONS"/*; do
        ! read_session "$file" || ! session_is_ours "$(processes_below "$session")" ||
            our_key=$session_key
    done
    for file in "$SESSIONS"/*; do
        try end_and_forget_session "$file" "$our_key"
    done
}
