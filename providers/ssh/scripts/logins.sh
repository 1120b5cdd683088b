# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# For `ssh`: finding the sessions of removed keys in the journal, for sessions.sh. Only sshd's log
# says which key opened a session. KEYS has a line "USER FINGERPRINT" for each removed key.

# A session may wait for a job for longer than the journal keeps its login. So each has a file here,
# named after the pid of its sshd: "START_TIME USER FINGERPRINT".
SESSIONS=/run/sconverge.sessions

# Prints "PID TICKS USER FINGERPRINT" for the latest login at each running sshd's pid. TICKS
# compares with a `start_time`. A login without a key has its method for a fingerprint. One whose
# last factor was keyboard-interactive is left out, since its first may have been any key.
read_logins() {
    [ -d /run/systemd/system ] || return 0
    timeout 5 journalctl --sync
    # shellcheck disable=SC2046
    logged=$(timeout 30 journalctl -q -b -o short-monotonic _UID=0 $(sshd_pids | sed 's/^/_PID=/')) ||
        refuse "journalctl does not show sshd's log, so we cannot tell which sessions a removed key opened."
    printf '%s\n' "$logged" | tr '[]' '  ' | awk -v hertz="$(getconf CLK_TCK)" '
        $6 == "Accepted" { delete login[$4] }
        $6 == "Accepted" && $7 !~ /^keyboard-interactive/ {
            login[$4] = sprintf("%.0f %s %s", $1 * hertz, $9, $7 == "publickey" ? $16 : $7)
        }
        END { for (pid in login) print pid, login[pid] }'
}

# note_sessions KEYS LOGINS: notes the sessions of these keys. Prints the pid of each session whose
# login is known. A login from before an sshd started was at an earlier process with its pid.
note_sessions() {
    [ -z "$2" ] || printf '%s\n' "$2" | while read -r pid ticks user key; do
        if find_start_time "$pid" && [ "$ticks" -ge "$start_time" ]; then
            ! has_line "$1" "$user $key" || echo "$start_time $user $key" >"$SESSIONS/$pid" || exit
            echo "$pid"
        fi
    done
}

# key_is_authorized USER FINGERPRINT
key_is_authorized() {
    if [ "$1" = root ]; then cat "$(root_keys)"; else read_user_keys "$1" "$(home_of "$1")"; fi |
        has_key "$2"
}

# noted_sessions KEYS: leaves out those whose key the host still accepts, by a line that is not ours.
noted_sessions() {
    for file in "$SESSIONS"/[0-9]*; do
        read -r started user key 2>/dev/null <"$file" || continue
        if session_has_ended "${file##*/}" "$started"; then
            rm -f "$file"
        elif has_line "$1" "$user $key" && ! key_is_authorized "$user" "$key"; then
            echo "${file##*/} $started $user $key"
        fi
    done
}

# find_first_try KEYS: sets `first_try` to when we first looked for these keys' sessions, as a
# `start_time`. The keys were gone by then, so they opened no later session.
find_first_try() {
    if [ "$(sed 1d "$SESSIONS/first-try" 2>/dev/null)$NEWLINE" != "$1" ]; then
        # A subshell starts now, whereas this shell may have waited long for its script.
        (find_start_time self && printf '%s\n%s' "$start_time" "$1") >"$SESSIONS/first-try" || exit
    fi
    read -r first_try <"$SESSIONS/first-try"
}

# require_known_logins KEYS KNOWN_PIDS: refuses if a user of these keys has a session whose key the
# journal does not tell. Such a session is not ended, since it may well be another key's.
require_known_logins() {
    unknown=
    for session in $(sshd_pids); do
        # After a login, it is named like "sshd: mei@pts/0". It or its parent has logged that login.
        user=$(tr '\0@' '  ' 2>/dev/null <"/proc/$session/cmdline" | grep -vF '[' | cut -d ' ' -f 2)
        case $NEWLINE$1 in *"$NEWLINE$user "*) ;; *) continue ;; esac
        parent=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$session/status" 2>/dev/null)
        if has_line "$2" "$session" || has_line "$2" "$parent" || ! find_start_time "$session" ||
            [ "$start_time" -gt "$first_try" ]; then
            continue
        elif session_is_ours "$session"; then
            section_text own-key ""
        else
            unknown="$unknown $session" unknown_user=$user
        fi
    done
    [ -z "$unknown" ] || refuse "$unknown_user has a session whose key is not in the journal, so it may be a" \
        "removed key's. Wait, or run \`kill -s HUP $(pids_of "$(processes_below "$unknown")")\` on $HOST," \
        "which may end jobs."
}

# end_sessions KEYS
end_sessions() {
    install -d -m 755 "$SESSIONS" && find_first_try "$1" &&
        logins=$(read_logins) && known=$(note_sessions "$1" "$logins") || exit
    end_each_session "$(noted_sessions "$1")"
    require_known_logins "$1" "$known"
    rm "$SESSIONS/first-try"
}
