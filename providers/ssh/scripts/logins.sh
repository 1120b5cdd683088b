# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# For `ssh`: finding the sessions of removed keys in the journal, for sessions.sh. Only sshd's log
# says which key opened a session. KEYS has a line "USER FINGERPRINT REMOVAL" for each removed key.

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

# A login from before an sshd started was at an earlier process with its pid.
note_logins() {
    logins=$(read_logins) || exit
    [ -z "$logins" ] || printf '%s\n' "$logins" | while read -r pid ticks user key; do
        if find_start_time "$pid" && [ "$ticks" -ge "$start_time" ]; then
            echo "$start_time $user $key" >"$SESSIONS/$pid" || exit
        fi
    done
}

# Prints "PID START_TIME USER FINGERPRINT" for each session, with "unknown" for a key that no log told.
open_sessions() {
    for file in "$SESSIONS"/[0-9]*; do
        read -r started user key 2>/dev/null <"$file" || continue
        if session_has_ended "${file##*/}" "$started"; then
            rm -f "$file"
        else
            echo "${file##*/} $started $user $key"
        fi
    done
    for pid in $(sshd_pids); do
        # After a login, it is named like "sshd: mei@pts/0". It or its parent has logged that login.
        user=$(tr '\0@' '  ' 2>/dev/null <"/proc/$pid/cmdline" | grep -vF '[' | cut -d ' ' -f 2)
        parent=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status" 2>/dev/null)
        if [ -n "$user" ] && [ ! -e "$SESSIONS/$pid" ] && [ ! -e "$SESSIONS/$parent" ] && find_start_time "$pid"; then
            echo "$pid $start_time $user unknown"
        fi
    done
}

# key_is_authorized USER FINGERPRINT
key_is_authorized() {
    if [ "$1" = root ]; then cat "$(root_keys)"; else read_user_keys "$1" "$(home_of "$1")"; fi |
        has_key "$2"
}

# note_first_tries KEYS: notes when we first looked for each key's sessions, as a `start_time`. The key
# was gone by then, so it opened no later session.
note_first_tries() {
    printf '%s' "$1" | while read -r _ _ removal; do
        # This subshell has started now, whereas the shell may have waited long for its script.
        [ -s "$SESSIONS/first-try.$removal" ] ||
            { find_start_time self && echo "$start_time" >"$SESSIONS/first-try.$removal"; } || exit
    done
}

# revoked_sessions KEYS: prints the sessions that these keys have opened, or may have. It leaves out a
# key that the host still accepts, by a line that is not ours.
revoked_sessions() {
    sessions=$(open_sessions)
    printf '%s' "$1" | while read -r user key removal; do
        read -r first_try <"$SESSIONS/first-try.$removal"
        found=$(printf '%s\n' "$sessions" | awk -v user="$user" -v key="$key" -v first_try="$first_try" -v removal="$removal" '
            $3 == user && ($4 == key || $4 == "unknown" && $2 <= first_try + 0) { print $0, removal }')
        [ -z "$found" ] || key_is_authorized "$user" "$key" </dev/null || printf '%s\n' "$found"
    done | sort -u -k 1,1
}

# end_sessions KEYS
end_sessions() {
    install -d -m 700 "$SESSIONS" && note_first_tries "$1" && note_logins || exit
    end_each_session "$(revoked_sessions "$1")"
    rm -f "$SESSIONS"/*.key-*
}
