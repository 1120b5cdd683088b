# shellcheck shell=sh disable=SC2154 # find_start_time, in common.sh, sets start_time
# Deciding whether a job may need the processes of a removed key or user. The platform sets SESSIONS
# to a folder for our records. The caller sets `removal` to a word that names this removal there.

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
    # In a container, srun and salloc may have sockets that `ss` does not see.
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

# describe_wait SITUATION WHAT COMMAND: gives the words for the refusals below. COMMAND is how an admin
# can end WHAT anyway.
describe_wait() {
    situation=$1 needed=$2 advice="or run \`$3\` on $HOST, which may end jobs."
}

# find_jobs [SQUEUE_OPTION...]: sets `jobs` to a line "SUBMIT_TIME STATE REASON" for each, oldest first.
find_jobs() {
    jobs=$(timeout 20 squeue -a -h -o '%V %t %r' "$@") ||
        refuse "$situation, but squeue cannot tell whether a job needs $needed. Wait, $advice"
    jobs=$(printf '%s\n' "$jobs" | sort -n)
}

# user_option UIDS
user_option() {
    echo "--user=$(printf '%s\n' "$1" | sort -u | paste -s -d ,)"
}

# require_no_job SQUEUE_OPTION...
require_no_job() {
    find_jobs "$@"
    [ -z "$jobs" ] || refuse_for_jobs "$situation, but a job may need $needed. Wait, $advice"
}

# require_no_earlier_job [SQUEUE_OPTION...]: as require_no_job, for the jobs that Slurm had when this
# removal first asked. A busy cluster always has later ones, and a held job may stay for ever.
require_no_earlier_job() {
    if [ ! -s "$SESSIONS/last-job.$removal" ]; then
        find_jobs
        last_job=${jobs##*"$NEWLINE"}
        echo "0${last_job%% *}" >"$SESSIONS/last-job.$removal" || exit
    fi
    read -r last_job <"$SESSIONS/last-job.$removal"
    find_jobs "$@"
    printf '%s\n' "$jobs" | awk -v last="$last_job" '
        $2 ~ /^(RH|SE)$/ || $2 == "PD" && /[Hh][eo]ld|NeverSatisfied/ { next }
        NF && $1 <= last + 0 { exit 1 }' ||
        refuse_for_jobs "$situation, but a job may need $needed. Wait for the jobs from before the removal, $advice"
}

# require_unneeded PROCESSES UIDS: refuses while an earlier job may need these processes, or belongs to
# one of these users. A job ends with its srun or salloc, so that holds for a later one too.
require_unneeded() {
    launchers=$(printf '%s\n' "$1" | awk '$3 == "srun" || $3 == "salloc" { print $2 }')
    if may_serve_anyone "$1"; then
        require_no_earlier_job
    elif [ -n "$2" ]; then
        require_no_earlier_job "$(user_option "$2")"
    fi
    [ -z "$launchers" ] || require_no_job "$(user_option "$launchers")"
}
