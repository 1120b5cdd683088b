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

# ask_about_jobs COMMAND...: runs one of Slurm's.
ask_about_jobs() {
    timeout 20 "$@" || refuse "$situation, but $1 cannot tell whether a job needs $needed. Wait, $advice"
}

# find_jobs [SQUEUE_OPTION...]: sets `jobs` to a line "ID UID IS_BATCH STATE DEPENDENCY REASON" for each,
# in the order of their ids. An array's tasks share an id.
find_jobs() {
    jobs=$(ask_about_jobs squeue -a -h -O 'ArrayJobID: ,UserID: ,BatchFlag: ,StateCompact: ,Dependency: ,Reason: ' "$@") || exit
    jobs=$(printf '%s\n' "$jobs" | sort -n)
}

# jobs_of UIDS: reads such lines, and prints those of these users.
jobs_of() {
    UIDS=$1 awk 'BEGIN { split(ENVIRON["UIDS"], uids); for (i in uids) theirs[uids[i]] = 1 } $2 in theirs'
}

# note_earlier_jobs: notes the jobs that Slurm has when this removal first asks. A busy cluster always
# has later ones. Ids outlast a requeue, which submit times do not. scrontab's jobs keep theirs for ever.
note_earlier_jobs() {
    [ ! -e "$SESSIONS/jobs.$removal" ] || return 0
    shown=$(ask_about_jobs scontrol -a -o show job) || exit
    printf '%s\n' "$shown" | awk -F '[= ]' '$1 == "JobId" { print ($3 == "ArrayJobId" ? $4 : $2), / CronJob=Yes / }' \
        >"$SESSIONS/new-jobs" && mv "$SESSIONS/new-jobs" "$SESSIONS/jobs.$removal" || exit
}

# Prints the lines of `jobs` for the earlier ones that have started, or only wait for their turn. Any
# other may stay queued for ever, as when it is held, and so may those that depend on it.
earlier_jobs() {
    printf '%s\n' "$jobs" | awk '
        FILENAME != "-" { is_cron[$1] = $2; next }
        $4 ~ /^(PD|RD|RH|SE)$/ {
            if ($6 !~ /^(None|Priority|Resources|Nodes|Licenses|Reservation|BeginTime|Cleaning|Dependency)$/) stuck[$1] = 1
            for (i = split($5, ids, ":"); i > 1; i--) if ((ids[i] + 0) in stuck) stuck[$1] = 1
            if ($1 in stuck || ($1 in is_cron && is_cron[$1])) next
        }
        $1 in is_cron' "$SESSIONS/jobs.$removal" -
}

# require_none JOB_LINES
require_none() {
    [ -z "$1" ] || refuse_for_jobs "$situation, but a job may need $needed, such as job ${1%% *}. Wait, $advice"
}

# require_no_job SQUEUE_OPTION...
require_no_job() {
    note_earlier_jobs
    find_jobs "$@"
    require_none "$jobs"
}

# require_unneeded PROCESSES UIDS: refuses while an earlier job may need these processes, or belongs to
# one of these users. A job ends with its srun or salloc, so that holds for a later one too.
require_unneeded() {
    whose=$2
    ! may_serve_anyone "$1" || whose=anyone
    [ -n "$whose" ] || return 0
    note_earlier_jobs
    find_jobs
    require_none "$(if [ "$whose" = anyone ]; then earlier_jobs; else earlier_jobs | jobs_of "$whose"; fi)"
    launchers=$(printf '%s\n' "$1" | awk '$3 == "srun" || $3 == "salloc" { print $2 }')
    require_none "$(printf '%s\n' "$jobs" | jobs_of "$launchers" | awk '$3 == 0')"
}
