# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# Ending the SSH sessions that a removed key has opened, since sshd checks a key only at login. The
# platform finds them, and gives a line "PID START_TIME USER FINGERPRINT REMOVAL" for the sshd of each.
# needed.sh explains REMOVAL.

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

# session_is_ours PID: does it carry this script or our lock? That is so when the key that we log in
# with is replaced.
session_is_ours() {
    processes_below "$1" | while read -r pid uid _; do
        if [ "$pid" = $$ ] || [ "$uid $(readlink "/proc/$pid/fd/9")" = "0 /run/sconverge.lock" ]; then
            echo "$pid"
        fi
    done | grep -q .
}

# hang_up PID UIDS: sends SIGHUP to a session's processes, which sshd does only for a command that has a
# terminal. A workflow manager cancels its jobs on that signal. So while these users have jobs, each
# process that does not ignore it is killed instead. A screen that was started here only detaches.
# shellcheck disable=SC2046,SC2086
hang_up() {
    find_jobs
    processes=$(processes_below "$1")
    in_screen=$(processes_below "$(printf '%s\n' "$processes" | awk '$3 == "screen" { print $1 }')")
    pids=$(for pid in $(pids_of "$processes"); do
        case $NEWLINE$in_screen in *"$NEWLINE$pid "*) continue ;; esac
        ! grep -qs '^SigIgn:.*[02468ace]$' "/proc/$pid/status" || echo "$pid"
    done)
    if [ -z "$(printf '%s\n' "$jobs" | jobs_of "$2")" ]; then
        kill -s HUP $pids
    else
        kill -s STOP $pids
        kill -s KILL $pids
    fi 2>/dev/null
}

# end_session PID START_TIME USER FINGERPRINT REMOVAL OUR_KEY: refuses while a job may need the session.
end_session() {
    ! session_is_ours "$1" || return 0
    what="$3 still has a session that the removed key $4 opened"
    [ "$4" != unknown ] || what="$3 has a session that a removed key may have opened, since its key is not in the journal"
    processes=$(processes_below "$1")
    ! printf '%s\n' "$processes" | grep -q " sconverge$" ||
        refuse "$what, and sconverge runs in it. Log out, and apply from a new session."
    # A jump has no process but sshd, and a second socket beside the session's own.
    if [ "$4" = "$6" ] && [ -z "$(owners_of "$processes")" ] && [ "$(sockets_of "$processes" | wc -l)" -gt 1 ]; then
        refuse "$what, and it may be our own jump to other hosts. The next try logs in anew, and ends it."
    fi
    # shellcheck disable=SC2034
    removal=$5 users=$(id -u "$3" && owners_of "$processes")
    describe_wait "$what" it "kill -s HUP $(pids_of "$processes")"
    require_unneeded "$processes" "$users"
    ! session_has_ended "$1" "$2" || return 0
    hang_up "$1" "$users"
    wait_for 5 session_has_ended "$1" "$2" || refuse "$what, and its sshd does not end."
}

# end_each_session SESSIONS: tries each, and exits if any is left.
end_each_session() {
    our_key=$(printf '%s\n' "$1" | while read -r session _ _ key _; do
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
