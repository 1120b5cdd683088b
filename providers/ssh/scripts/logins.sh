# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# For `ssh`: finding the sessions of removed keys in the journal, for sessions.sh. Only sshd's log
# says which key opened a session. KEYS has a line "USER FINGERPRINT" for each removed key.

# A session may wait for a job for longer than the journal keeps its login. So each has a file here,
# named after the pid of its sshd: "START_TIME USER FINGERPRINT".
SESSIONS=/run/sconverge.sessions

# Reads lines of the journal. Prints them without brackets, and with a time that compares with a
# `start_time`.
with_time_in_ticks() {
    tr '[]' '  ' | awk -v hertz="$(getconf CLK_TCK)" '{ $1 = sprintf("%.0f", $1 * hertz); print }'
}

# Prints "PID TICKS USER FINGERPRINT" for the latest login at each running sshd's pid, if it was with
# a key.
logins_with_keys() {
    timeout 5 journalctl --sync
    # shellcheck disable=SC2046
    logged=$(timeout 30 journalctl -q -b -o short-monotonic _UID=0 $(sshd_pids | sed 's/^/_PID=/')) ||
        refuse "journalctl does not show sshd's log, so we cannot tell which sessions a removed key opened."
    printf '%s\n' "$logged" | with_time_in_ticks | awk '
        $6 == "Accepted" { delete login[$4] }
        $6 == "Accepted" && $7 == "publickey" { login[$4] = $1 " " $9 " " $16 }
        END { for (pid in login) print pid, login[pid] }'
}

# note_sessions KEYS: a login from before an sshd started was at an earlier process with its pid.
note_sessions() {
    logins=$(logins_with_keys) || exit
    [ -z "$logins" ] || printf '%s\n' "$logins" | while read -r pid ticks key; do
        if has_line "$1" "$key" && find_start_time "$pid" && [ "$ticks" -ge "$start_time" ]; then
            install -d -m 755 "$SESSIONS" && echo "$start_time $key" >"$SESSIONS/$pid" || exit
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
    for file in "$SESSIONS"/*; do
        read -r started user key 2>/dev/null <"$file" || continue
        if session_has_ended "${file##*/}" "$started"; then
            rm -f "$file"
        elif has_line "$1" "$user $key" && ! key_is_authorized "$user" "$key"; then
            echo "${file##*/} $started $user $key"
        fi
    done
}

# require_known_logins KEYS: refuses if a user of these keys has a session from before the journal's
# first line. Such a session is not ended, since it may well be another key's.
require_known_logins() {
    first=$(timeout 30 journalctl -q -b --system -o short-monotonic | head -n 1 | with_time_in_ticks)
    unknown=
    for session in $(sshd_pids); do
        # sshd names itself like "sshd: mei [priv]" and "sshd: mei@pts/0".
        user=$(tr '\0@' '  ' 2>/dev/null <"/proc/$session/cmdline" | cut -d ' ' -f 2)
        case $NEWLINE$1 in *"$NEWLINE$user "*) ;; *) continue ;; esac
        if find_start_time "$session" && { [ -z "$first" ] || [ "$start_time" -lt "${first%% *}" ]; } &&
            ! session_is_ours "$session"; then
            unknown="$unknown $session" unknown_user=$user
        fi
    done
    [ -z "$unknown" ] || refuse "$unknown_user has a session that is older than the journal, so we" \
        "cannot tell whether a removed key opened it. Wait, or run \`kill$unknown\` on $HOST, which may end jobs."
}

# end_sessions KEYS
end_sessions() {
    [ -d /run/systemd/system ] || return 0
    try note_sessions "$1"
    end_each_session "$(noted_sessions "$1")"
    require_known_logins "$1"
}
