# shellcheck shell=sh
# What every script that we run on a host starts with. Before it come these variables:
#   CLUSTER, HOST  the names of the cluster and of this host
#   ROLES          words among "controller login worker"
#   CONF_DIR       the folder of slurm.conf
#   RECORDS_DIR    the folder in which we keep our own records on this host
#   ALONE          1 if the cluster has no backup controller
#   SEPARATOR      starts each line that frames a section of the output
# After it come the platform's functions (local.sh or ssh.sh), the files of the script's topics (see
# remote.h), and then the calls that the script is to make.
set -u
umask 022
cd / || exit
# These are arguments if the shell was started with no environment at all.
[ $# = 0 ] || export PATH="$1" HOME="$2" LOGIN_USER="$3"
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
SLURM_CONF=$CONF_DIR/slurm.conf
export PATH SLURM_CONF LC_ALL=C SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
# The hidden partition that jobs.sh makes for a moment.
# shellcheck disable=SC2034
CHECK_PARTITION=sconverge-check
# Slurm reserves this id for `srun --no-allocate`, so it is no real job's.
# shellcheck disable=SC2034
NO_JOB_ID=4294901760
# shellcheck disable=SC2034
TAB='	'
NEWLINE='
'

# A script ends early through one of these, with a message. remote.h names their exit statuses.

# The operation has failed.
die() {
    printf '%s\n' "$*" >&2
    exit 1
}

# Nothing has changed, and a later try may succeed.
refuse() {
    printf '%s\n' "$*" >&2
    exit 75
}

# As refuse, when a job or reservation is in the way.
refuse_for_jobs() {
    printf '%s\n' "$*" >&2
    exit 90
}

# As die, when the same failure happens without our change too.
die_of_old_fault() {
    printf '%s\n' "$*" >&2
    exit 91
}

# or_exit COMMAND...: if it fails, the script ends with its status.
or_exit() {
    "$@" || exit
}

# try COMMAND...: runs it in a subshell, so that the script goes on even if it fails. A later
# end_tries exits with the status of the last one that failed.
try() {
    ("$@") || tries_status=$?
}

end_tries() {
    [ "${tries_status:-0}" = 0 ] || exit "$tries_status"
}

# find_start_time PID: sets `start_time`, which tells a process from a later one with the same pid.
# Fails if it has ended.
# shellcheck disable=SC2034,SC2086
find_start_time() {
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
    set -- ${stat##*) }
    start_time=${20}
    [ "$1" != Z ]
}

has_role() {
    case " $ROLES " in *" $1 "*) return 0 ;; esac
    return 1
}

# Is our effective uid 0? Unlike `id`, this starts no process.
is_root() {
    while read -r status_key _ effective_uid _; do
        [ "$status_key" != Uid: ] || break
    done </proc/self/status
    [ "$effective_uid" = 0 ]
}

user_name() {
    if is_root; then echo root; else id -un; fi
}

# home_of USER
home_of() {
    getent passwd "$1" | cut -d : -f 6
}

# need_folder PATH: as `mkdir -p`, but starts no process if it exists.
need_folder() {
    [ -d "$1" ] || mkdir -p "$1"
}

# has_line TEXT LINE
has_line() {
    case $NEWLINE$1$NEWLINE in *"$NEWLINE$2$NEWLINE"*) return 0 ;; esac
    return 1
}

# section NAME COMMAND...: runs the command, and prints its output, status and errors between
# SEPARATOR lines. C code finds them with reply_section(NAME). Returns the command's status.
section() {
    printf '\n%s begin %s\n' "$SEPARATOR" "$1"
    shift
    { section_errors=$("$@" 2>&1 >&3 3>&-); } 3>&1
    section_status=$?
    printf '\n%s end %s\n%s' "$SEPARATOR" "$section_status" "$section_errors"
    return "$section_status"
}

# section_text NAME TEXT: prints a section with this text and status 0, and starts no process.
section_text() {
    printf '\n%s begin %s\n%s\n%s end 0\n' "$SEPARATOR" "$1" "$2" "$SEPARATOR"
}

# section_later NAME TEXT: as section_text, but end_output prints all of these in one write, since
# each write costs sshd and ssh a packet. Do not call it in a subshell.
LATER_SECTIONS=
section_later() {
    LATER_SECTIONS="$LATER_SECTIONS$NEWLINE$SEPARATOR begin $1$NEWLINE$2$NEWLINE$SEPARATOR end 0$NEWLINE"
}

# section_here NAME COMMAND...: as `section`, but in this shell, which saves a process. The command
# must not exit, and its errors are dropped.
section_here() {
    printf '\n%s begin %s\n' "$SEPARATOR" "$1"
    shift
    "$@" 2>/dev/null
    section_status=$?
    printf '\n%s end %s\n' "$SEPARATOR" "$section_status"
    return "$section_status"
}

# Every script's last call. Output without this line was cut short.
end_output() {
    printf '%s\n%s done\n' "$LATER_SECTIONS" "$SEPARATOR"
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds, less often as time goes by.
wait_for() {
    IFS=. read -r wait_end _ </proc/uptime
    wait_end=$((wait_end + $1))
    wait_tries=0
    shift
    until "$@"; do
        IFS=. read -r wait_now _ </proc/uptime
        [ "$wait_now" -le "$wait_end" ] || return 1
        wait_tries=$((wait_tries + 1))
        case $wait_tries in
        [1-3]) sleep 0.01 ;;
        [4-6]) sleep 0.02 ;;
        [7-9] | 1[0-2]) sleep 0.05 ;;
        1?) sleep 0.1 ;;
        *) sleep 0.2 ;;
        esac
    done
}

# is_past EPOCH_SECONDS
is_past() {
    [ "$(date +%s)" -gt "${1:-0}" ]
}

# hash_line FILE: prints scontrol's HASH_VAL for that slurm.conf. It is "Match" if slurmctld has
# loaded the same file, and otherwise has the hashes of both.
hash_line() {
    SLURM_CONF=$1 timeout 10 scontrol show config 2>/dev/null | sed -n 's/^HASH_VAL *= *//p'
}

# bounded COMMAND...: runs a program that touches a file system whose server may be gone. Status
# 124 says that it did not end in 5 s. Such a process may not even die when it is killed, so it
# writes to files, and holds no pipe that we wait for.
bounded() {
    bounded_folder=$(mktemp -d) || return
    { timeout -s KILL 5 "$@" >"$bounded_folder/out" 2>"$bounded_folder/err"; } 2>/dev/null
    bounded_status=$?
    if [ "$bounded_status" = 137 ]; then
        bounded_status=124
        echo "no answer in 5 s" >&2
    else
        cat "$bounded_folder/out" && cat "$bounded_folder/err" >&2
    fi
    rm -rf "$bounded_folder"
    return "$bounded_status"
}

# runs_with FILE: has the controller loaded that slurm.conf, or been updated to it with scontrol?
runs_with() {
    hashes=$(hash_line "$1")
    [ "$hashes" = Match ] || { [ -n "$hashes" ] && grep -qsFx -e "$hashes" "$RECORDS_DIR/loaded/hashes"; }
}

# Prints the status of this host's slurmd. Fails if it does not answer.
slurmd_status() {
    SLURMD_NODENAME=$HOST timeout 5 scontrol show slurmd 2>/dev/null
}

# slurmd forks before it reads its files, so a running process is no proof that it has started. It
# has finished starting once it answers, or has exited.
slurmd_answers_or_stopped() {
    ! worker_runs || slurmd_status >/dev/null
}

# slurm_errors COUNT: the last errors in the log on standard input, without the harmless ones that
# Slurm logs at every start.
slurm_errors() {
    grep -E 'error:|fatal:|bwrap:' | grep -viE 'High latency|pmix|mpi[/:_ ]|error: .*state (save )?file|NO_CONF_HASH' | tail -n "$1" |
        sed -E 's/^\[[^]]*\] //; s/^(slurmctld|slurmd|srun|scontrol)(-wlm)?: //'
}

worker_signal() {
    ! signalled=$(worker_pid) || kill -s "$1" "$signalled"
}

# Does the file have this process's user and group? dash, bash and BusyBox all have these tests.
is_mine() {
    # shellcheck disable=SC3067
    [ -O "$1" ] && [ -G "$1" ]
}

# rename_synced STAGED PATH: after a power cut, PATH is the old file or all of the new one.
rename_synced() {
    sync "$1" && mv -f "$1" "$2" && sync "${2%/*}"
}

# copy_owner_and_mode FROM TO: does nothing if FROM does not exist.
copy_owner_and_mode() {
    [ -e "$1" ] || return 0
    { is_mine "$1" && is_mine "$2"; } || chown --reference="$1" "$2" 2>/dev/null
    chmod --reference="$1" "$2"
}

# commit_file STAGED PATH: puts a finished file in place, with the owner and mode of the old one.
commit_file() {
    copy_owner_and_mode "$2" "$1" && rename_synced "$1" "$2"
}

# put_file PATH: replaces the file with standard input, whole or not at all.
put_file() {
    cat >"$1.sconverge-new" && commit_file "$1.sconverge-new" "$1"
}

# put_record PATH TEXT: as put_file, for a record of ours, which has no owner or mode to keep.
put_record() {
    printf '%s' "$2" >"$1.sconverge-new" && rename_synced "$1.sconverge-new" "$1"
}

# put_flag PATH: as put_record, for a record that only has to exist.
put_flag() {
    true >"$1" && sync "$1" "${1%/*}"
}

# read_short FILE: sets SHORT_TEXT to a text file's content, without starting a process. Fails if
# it cannot be read, or is long: `read` takes one byte at a time, so `cat` is then faster.
read_short() {
    SHORT_TEXT=
    [ -f "$1" ] || return
    while IFS= read -r short_line; do
        SHORT_TEXT=$SHORT_TEXT$short_line$NEWLINE
        [ ${#SHORT_TEXT} -lt 1000 ] || return
    done 2>/dev/null <"$1" || return
    SHORT_TEXT=$SHORT_TEXT$short_line
    # To `read`, an I/O error looks like the end of the file.
    [ -n "$SHORT_TEXT" ] || [ ! -s "$1" ]
}

# Sets OUR_NAMES to the files beside slurm.conf that are ours, one to a line.
read_our_names() {
    OUR_NAMES=
    [ ! -r "$RECORDS_DIR/files" ] || while IFS= read -r our_name || [ -n "$our_name" ]; do
        [ -z "$our_name" ] || OUR_NAMES=$OUR_NAMES$our_name$NEWLINE
    done <"$RECORDS_DIR/files"
}

# slurmctld rewrites this file whenever it starts or reloads, so its inode and time identify the
# last start. The platform sets STATE_FOLDER to StateSaveLocation.
last_start_file() {
    printf '%s\n' "${STATE_FOLDER:-/var/spool}/last_config_lite"
}

last_start() {
    stat -c '%i %y' "$(last_start_file)" 2>/dev/null
}

# Call this before stopping or starting slurmctld. If the restart is cut short, the record shows
# that we stopped it, and not an admin. The record is void once slurmctld has started again.
note_our_restart() {
    need_folder "$RECORDS_DIR" && put_record "$RECORDS_DIR/restarting" "$(last_start)$NEWLINE"
}

is_our_restart() {
    [ -e "$RECORDS_DIR/restarting" ] && [ "$(cat "$RECORDS_DIR/restarting")" = "$(last_start)" ]
}

# record_volumes LINES, on the controller: records the volumes that workers were last given.
record_volumes() {
    put_record "$RECORDS_DIR/volumes" "$1" || exit
}

# records_set LINES, on the controller: merges lines of "NODE KEY VALUE" into our records of nodes.
# An empty value removes the key, and the key "*" removes all of the node's keys.
records_set() {
    (
        flock 8 && true >>"$RECORDS_DIR/nodes" && printf '%s\n' "$1" | awk '
            NF < 2 { next }
            $2 == "*" { gone[$1] = 1; next }
            { line[$1 " " $2] = NF > 2 ? $0 : "" }
            END {
                for (key in line) {
                    split(key, word, " ")
                    if (line[key] != "" && !(word[1] in gone)) print line[key]
                }
            }' "$RECORDS_DIR/nodes" - >"$RECORDS_DIR/nodes.new" && commit_file "$RECORDS_DIR/nodes.new" "$RECORDS_DIR/nodes"
    ) 8>"$RECORDS_DIR/nodes.lock" || die "cannot write $RECORDS_DIR/nodes"
}

# records_get KEY: prints "NODE VALUE" for each node that has this key on record.
records_get() {
    [ ! -e "$RECORDS_DIR/nodes" ] || sed -n "s/^\([^ ]*\) $1 /\1 /p" "$RECORDS_DIR/nodes"
}

# exchange_writer FILE LINE: replaces the record of who changed the cluster last, unless LINE is
# empty, and prints it. If it cannot be written, the script goes on.
exchange_writer() {
    [ -z "$2" ] || put_record "$1" "$2$NEWLINE" 2>/dev/null
    writer_line=
    [ ! -r "$1" ] || IFS= read -r writer_line <"$1"
    section_text writer "$writer_line"
}

# keep_writer LINE: nothing is written to a host before the cluster is ours.
keep_writer() {
    [ -e "$RECORDS_DIR/cluster" ] || set -- ""
    exchange_writer "$RECORDS_DIR/writer" "$1"
}
