# shellcheck shell=sh disable=SC2154 # find_start_time and port_of set start_time and port
# For `local`: finding the sessions of removed keys, for sessions.sh. The cluster's sshd accepts only
# the keys in our file, so a session with any other key is one of those.

# shellcheck disable=SC2034
SESSIONS=$RECORDS_DIR

# Each sshd starts a new log, but the sessions of the last one go on. Call it while none runs.
keep_logins() {
    [ -e "$RECORDS_DIR/sshd.out" ] || return 0
    sed -n '/^Accepted /p' "$RECORDS_DIR/sshd.out" >>"$RECORDS_DIR/sshd.logins" && rm "$RECORDS_DIR/sshd.out"
}

# Prints "SOCKET_INODE USER FINGERPRINT" for each open connection. The log has the client's port.
open_logins() {
    port_of login
    cat "$RECORDS_DIR/sshd.logins" "$RECORDS_DIR/sshd.out" /proc/net/tcp 2>/dev/null |
        tr -d '\r' | awk -v port="$port" '
            $1 == "Accepted" { login[sprintf("%04X", $8)] = $4 " " $11 }
            $2 == sprintf("0100007F:%04X", port) && substr($3, 10) in login { print $10, login[substr($3, 10)] }'
}

revoked_sessions() {
    open_logins | while read -r inode user key; do
        ! has_key "$key" <"$RECORDS_DIR/authorized_keys" || continue
        for session in $(sshd_pids | sort -n); do
            if readlink "/proc/$session/fd/"* | grep -qFx "socket:[$inode]" && find_start_time "$session"; then
                session_is_ours "$session" || echo "$session $start_time $user $key keys"
                break
            fi
        done
    done
}

observe_sessions() {
    [ -z "$(revoked_sessions)" ] || section_later revoked-sessions ""
}

end_sessions() {
    end_each_session "$(revoked_sessions)"
}
