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

# logins_with_keys USER: prints "PID FINGERPRINT" for each of the user's open sessions. Only sshd's
# log says which key opened one.
logins_with_keys() {
    # shellcheck disable=SC2013
    processes=$(for name in $(grep -lsFx -e sshd -e sshd-session /proc/[0-9]*/comm); do
        name=${name#/proc/}
        echo "_PID=${name%/comm}"
    done)
    [ -n "$processes" ] && [ -d /run/systemd/system ] || return 0
    timeout 5 journalctl --sync
    # shellcheck disable=SC2086
    timeout 30 journalctl -q -b -o short-unix _UID=0 $processes | awk -v user="$1" '
        $4 == "Accepted" {
            pid = $3
            gsub(/^.*\[|\]:$/, "", pid)
            delete key[pid]
            if ($5 == "publickey" && $7 == user) key[pid] = $14
        }
        END { for (pid in key) print pid, key[pid] }'
}

# note_sessions USER KEY_LINES: puts on record the sessions that these removed keys have opened.
note_sessions() {
    removed=$(printf '%s\n' "$2" | ssh-keygen -E sha256 -lf - 2>/dev/null) || return 0
    logins_with_keys "$1" | while read -r pid key; do
        case $removed in *" $key "*)
            if ! key_is_authorized "$1" "$key" </dev/null && find_start_time "$pid"; then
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

# end_session FILE: refuses while a job may need the session. Anything but a shell might be needed:
# a job ends with its srun, and a workflow manager cancels its jobs when its terminal hangs up.
end_session() {
    if read_session "$1" && ! key_is_authorized "$session_user" "$session_key" &&
        processes=$(processes_below "$session") && ! session_is_ours "$processes"; then
        sshd_pids=$(printf '%s\n' "$processes" | awk '$3 ~ /^sshd/ { printf " %s", $1 }')
        owners=$(printf '%s\n' "$processes" |
            awk '$3 !~ /^(sshd.*|(ba|da|z|k|c|tc|fi)?sh)$/ { print $2 }' | sort -u | paste -s -d ,)
        what="$session_user still has a session that the removed key $session_key opened"
        [ -z "$owners" ] || require_no_job "$what" "it" "kill$sshd_pids" "$owners"
        # shellcheck disable=SC2086
        kill $sshd_pids 2>/dev/null
        wait_for 5 has_session_ended "$1" || refuse "$what, and its sshd does not end."
    fi
    rm -f "$1"
}

end_sessions() {
    for file in "$SESSIONS"/*; do
        try end_session "$file"
    done
}
