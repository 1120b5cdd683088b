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

# processes_below PIDS: prints "PID UID NAME" for those processes and their descendants.
processes_below() {
    cat /proc/[0-9]*/status 2>/dev/null | TOPS=$1 awk '
        BEGIN { split(ENVIRON["TOPS"], pids); for (i in pids) top[pids[i]] = 1 }
        $1 == "Name:" { name = $2 }
        $1 == "Pid:" { pid = $2 }
        $1 == "PPid:" { parent[pid] = $2 }
        $1 == "Uid:" { row[pid] = pid " " $2 " " name }
        END {
            for (pid in row) {
                for (up = pid; !(up in top) && up in parent; up = parent[up]) continue
                if (up in top) print row[pid]
            }
        }'
}

# pids_of PROCESSES: on one line.
pids_of() {
    printf '%s\n' "$1" | cut -d ' ' -f 1 | paste -s -d ' '
}

# owners_of PROCESSES: prints the uid of each, sshd aside.
owners_of() {
    printf '%s\n' "$1" | awk '$3 !~ /^sshd/ { print $2 }'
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

# sockets_of PROCESSES: prints "KIND ADDRESS NAME PID" for each of their TCP sockets. KIND is "listens"
# on the address, or a connection "from" or "to" it.
sockets_of() {
    all_sockets=$(ss -Htanp) || return
    printf '%s\n' "$all_sockets" | PIDS=$(pids_of "$1") awk '
        function port(end) { sub(/.*:/, "", end); return end }
        function address(end) { gsub(/:[^:]*$|\[(::ffff:)?|\]/, "", end); return end }
        BEGIN { split(ENVIRON["PIDS"], pids); for (i in pids) ours["pid=" pids[i]] = 1 }
        $1 == "LISTEN" { listens[port($4)] = 1 }
        {
            count = split(substr($0, index($0, "users:")), words, /[",]+/)
            for (i = 2; i <= count; i++) if (words[i] in ours) held[NR] = words[i - 1] " " substr(words[i], 5)
            state[NR] = $1; here[NR] = $4; there[NR] = $5
        }
        END {
            for (n in held) {
                if (state[n] == "LISTEN") print "listens", address(here[n]), held[n]
                else print (port(here[n]) in listens ? "from" : "to"), address(there[n]), held[n]
            }
        }'
}

# has_job_older_than START_TIME: allows for 5 minutes between clocks, as munge does.
has_job_older_than() {
    IFS=. read -r uptime _ </proc/uptime
    latest=$(($(date +%s) - uptime + $1 / $(getconf CLK_TCK) + 300))
    { timeout 20 squeue -a -h -t running,suspended,completing -O StartTime || echo 0; } |
        awk -v latest="$latest" '$1 <= latest { found = 1 } END { exit !found }'
}

# may_serve_anyone PROCESSES: might anyone's job need them? Any job may be the client of a server or
# come through a tunnel, now or later. srun and salloc count as servers. A job that is older than a
# session may have opened it, from any address, since a job can log in through a jump host.
may_serve_anyone() {
    # In a container, they may have sockets that `ss` does not see.
    ! printf '%s\n' "$1" | grep -qE ' (srun|salloc)$' || return 0
    sockets=$(sockets_of "$1") || return 0
    newest_login=0
    while read -r kind address name pid; do
        case "$kind $name $address" in
        " "*) ;;
        "from sshd"*) ! find_start_time "$pid" || [ "$start_time" -le "$newest_login" ] || newest_login=$start_time ;;
        "to ssh"* | "listens ssh"*) return 0 ;;
        *" 127."* | *" ::1") ! worker_runs || return 0 ;;
        *) return 0 ;;
        esac </dev/null
    done <<END
$sockets
END
    [ "$newest_login" != 0 ] && has_job_older_than "$newest_login"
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

# require_unneeded SITUATION WHAT COMMAND PROCESSES UIDS: as require_no_job, for the jobs that may need
# these processes, and for all jobs of these users.
require_unneeded() {
    if may_serve_anyone "$4"; then
        require_no_job "$1" "$2" "$3"
    elif [ -n "$5" ]; then
        require_no_job "$1" "$2" "$3" --user="$(printf '%s\n' "$5" | sort -u | paste -s -d ,)"
    fi
}

# end_session PID START_TIME USER FINGERPRINT OUR_KEY: refuses while a job may need the session. A job
# ends with its srun, may end with a tunnel, and a workflow manager cancels its jobs when its terminal
# hangs up.
end_session() {
    ! session_is_ours "$1" || return 0
    what="$3 still has a session that the removed key $4 opened"
    processes=$(processes_below "$1")
    ! printf '%s\n' "$processes" | grep -q " $(id -u) sconverge$" ||
        refuse "$what, and sconverge runs in it. Log out, and apply from a new session."
    # A jump has no process but sshd, and a second socket beside the session's own.
    if [ "$4" = "$5" ] && [ -z "$(owners_of "$processes")" ] && [ "$(sockets_of "$processes" | wc -l)" -gt 1 ]; then
        refuse "$what, and it may be our own jump to other hosts. The next try logs in anew, and ends it."
    fi
    require_unneeded "$what" it "kill -s HUP $(pids_of "$processes")" "$processes" \
        "$(id -u "$3" && owners_of "$processes")"
    ! session_has_ended "$1" "$2" || return 0
    # sshd itself hangs up only on a command that has a terminal.
    # shellcheck disable=SC2046
    kill -s HUP $(pids_of "$(processes_below "$1")") 2>/dev/null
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
