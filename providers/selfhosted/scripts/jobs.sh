# shellcheck shell=sh
# On the controller: the spec's `checks`, which are small Slurm jobs. check_script.c calls these.
# They run in a hidden partition of their own, so they can start while scheduling is paused.

# This file has "NAME PLACE SENTENCE" for each check that failed in its last run with the cluster's
# installed files, as opposed to new files under test.
FAILING=$RECORDS_DIR/checks
# What has failed so far, in the same form. PLACE is a node, or "submit".
failures=
# "NAME NODE" for each check that was not run, because the node had no free resources.
untried=
# The nodes on which a check has seen that the user nobody has no process.
free_of_nobody=
# "NODE REASON" for each node whose drain we have lifted for the checks.
lifted=
# A line for a check, which looks for those. Only root can be sure to see every process.
# shellcheck disable=SC2016
FIND_NOBODY='[ "$(id -u)" != 0 ] || grep -qs "^Uid:.$(id -u nobody)\b" /proc/[0-9]*/status || echo sconverge-check saw no process'
# Where the checks' clients find slurm.conf.
CLIENT_CONF=$SLURM_CONF

# as_user_with_input USER COMMAND...: with no USER, as ourselves.
as_user_with_input() {
    check_user=$1
    shift
    if [ -n "$check_user" ] && [ "$check_user" != "$(user_name)" ]; then
        check_group=$(id -g "$check_user" 2>/dev/null) ||
            { echo "$HOST has no user $check_user" && return 1; }
        set -- setpriv --reuid "$check_user" --regid "$check_group" --init-groups \
            env USER="$check_user" LOGNAME="$check_user" HOME="$(home_of "$check_user")" "$@"
    fi
    SLURM_CONF=$CLIENT_CONF "$@" 2>&1
}

# as_check_user USER COMMAND...: the same with no input.
as_check_user() {
    as_user_with_input "$@" </dev/null
}

# note_failure NAME PLACE TEXT
note_failure() {
    reason=$(printf '%s\n' "$3" | grep -v -e '^$' -e ' queued and waiting' -e ' has been allocated' \
        -e 'do not allocate' -e '^sconverge-check ran$' -e '^sconverge-check saw no process$' |
        tail -n 3 | tr '\n\t' '  ')
    reason=${reason% }
    if [ "$2" = submit ]; then
        sentence="cannot be submitted: $reason (if the site refuses such a job on purpose, give the check its options or user in the spec)"
    else
        sentence="fails on $2: ${reason:-it printed nothing}"
    fi
    failures="$failures$1 $2 the check \"$1\" $sentence$NEWLINE"
}

# use_staged_files: the checks' clients read the staged files, as they will once those are installed.
use_staged_files() {
    link_site_files "$STAGE"
    CLIENT_CONF=$STAGE/slurm.conf
}

# checks_begin NODES PARTITION_NODES TIER paused|live USER...: creates the checks' partition. With
# "paused", no user's job can start, so those of NODES that we drained are undrained until
# checks_end. The caller sets ON_TRIAL to 1 if the checks test new files, and else to 0.
checks_begin() {
    # Every check would fail, and that would show nothing about the files.
    [ "$ALONE" = 0 ] || controller_runs || die "no check can run, as slurmctld has stopped"
    has_partition=
    trap '' HUP PIPE
    # Cancel any pending check job that an interrupted run has left.
    [ "$4" = live ] || scancel -Q -n sconverge-check -t PENDING -u "$(user_name)" 2>/dev/null
    [ "$4" = live ] || rm -f "$RECORDS_DIR/check-job-ran" "$RECORDS_DIR/user-job-ran"
    [ -n "$1" ] || return 0
    if [ "$4" = paused ]; then
        lifted=$(node_states "$1" | awk -F "$TAB" '
            $2 ~ /DRAIN/ && $2 !~ /DOWN|INVALID/ && $3 ~ /^sconverge:/ { print $1, $3 }')
        names=$(printf '%s\n' "$lifted" | cut -d ' ' -f 1 | paste -s -d ,)
        [ -z "$names" ] || scontrol update NodeName="$names" State=UNDRAIN 2>/dev/null
    fi
    # After a drain or a restart, a node is NOT_RESPONDING for a moment.
    wait_for 15 all_respond "$1"
    scontrol delete PartitionName="$CHECK_PARTITION" >/dev/null 2>&1
    partition_nodes=$2 tier=$3 groups=
    shift 4
    for user; do
        groups=$groups${groups:+,}$(id -gn "$user" 2>/dev/null)
    done
    set -- RootOnly=YES
    [ -z "$groups" ] || set -- "AllowGroups=$groups" MaxTime=15
    set -- PartitionName="$CHECK_PARTITION" Nodes="$partition_nodes" Hidden=YES "$@" \
        PriorityTier="$tier" PreemptMode=OFF OverSubscribe=NO DisableRootJobs=NO
    # The partition of an earlier run cannot be deleted while it has a job on a lost node: reuse it.
    if said=$(scontrol create "$@" 2>&1 || scontrol update "$@" 2>&1); then
        has_partition=1
    elif [ "$ON_TRIAL" = 1 ]; then
        failures="job submit no check can run, as partition $CHECK_PARTITION cannot be made: ${said##*"$NEWLINE"}$NEWLINE"
    fi
}

# submit_job USER SECONDS OPTION...: prints the id of a batch job that does nothing, if Slurm takes it.
submit_job() {
    submit_user=$1 submit_seconds=$2
    shift 2
    as_check_user "$submit_user" timeout "$submit_seconds" sbatch --parsable -o /dev/null "$@" --wrap true |
        sed -n 's/^\([0-9][0-9]*\).*/\1/p' | tail -n 1
}

# submit_held USER SECONDS OPTION...
submit_held() {
    submit_job "$@" --hold -J sconverge-check -D /
}

# cancel_held USER ID: if it is still a held job of that user's. A slurmctld that was killed forgets its
# last jobs, and gives their ids to others. The name would not tell, as a site's filter may change it.
cancel_held() {
    ! as_check_user "" squeue -a -h -j "$2" -o '%u %Q' | grep -qFx "${1:-$(user_name)} 0" ||
        as_check_user "" scancel -Q "$2" >&2
}

# check_submission NAME USER SECONDS OPTION...: would Slurm, and the site's filters, take the job?
check_submission() {
    name=$1 user=$2 seconds=$3
    shift 3
    set -- -J sconverge-check -D / -o /dev/null "$@" --wrap true
    said=$(as_check_user "$user" timeout "$seconds" sbatch --test-only "$@") && return 0
    # --test-only also fails for a valid job whose nodes are just unavailable. Submitting it held
    # shows whether Slurm really rejects it.
    if held=$(as_check_user "$user" timeout "$seconds" sbatch --parsable --hold "$@"); then
        cancel_held "$user" "$(printf '%s\n' "$held" | sed -n 's/^\([0-9][0-9]*\).*/\1/p' | tail -n 1)"
    else
        # A partition that we have closed for the moment is no fault of the job.
        case $held in *"inactive or drain"*) return 0 ;; esac
        note_failure "$name" submit "${held:-sbatch gave no answer in $seconds s}"
    fi
}

# value_of KEY TEXT: the key's first value in the output of `scontrol show`.
value_of() {
    printf '%s\n' "$2" | sed -n "s/.* $1=\([^ ]*\).*/\1/p" | head -n 1
}

# seconds_of TIME: a time limit as scontrol prints it. Prints nothing for no limit.
seconds_of() {
    echo "$1" | awk -F '[-:]' '/^[0-9]/ {
        print $NF + 60 * $(NF - 1) + (NF > 2 ? 3600 * $(NF - 2) : 0) + (NF > 3 ? 86400 * $1 : 0)
    }'
}

# check_default_time NAME USER SECONDS OPTION...: for a job with no time limit of its own. If a filter
# gives it one over its partition's MaxTime, Slurm takes the job and never starts it, unless its
# QOS allows that. A filter may also refuse such a job, which is no fault.
check_default_time() {
    name=$1 user=$2 seconds=$3
    shift 3
    id=$(submit_held "$user" "$seconds" "$@")
    [ -n "$id" ] || return 0
    job=$(timeout 20 scontrol -a show job "$id")
    cancel_held "$user" "$id"
    limit=$(value_of TimeMin "$job") partition=$(value_of Partition "$job")
    [ "$limit" != N/A ] || limit=$(value_of TimeLimit "$job")
    case $partition in '' | *,*) return 0 ;; esac
    longest=$(value_of MaxTime "$(timeout 20 scontrol -a show partition "$partition")")
    asked=$(seconds_of "$limit") allowed=$(seconds_of "$longest")
    [ -z "$asked" ] || [ -z "$allowed" ] || [ "$asked" -le "$allowed" ] ||
        timeout 20 sacctmgr -n -P show qos "$(value_of QOS "$job")" format=Flags 2>/dev/null |
        grep -q PartitionTimeLimit ||
        note_failure "$name" submit "without --time, a job gets the limit $limit and never starts, since partition $partition allows $longest"
}

# can_start_now USER OPTION...: would such a job start at once, without preempting another?
can_start_now() {
    user=$1
    shift
    [ -n "$has_partition" ] && said=$(as_check_user "$user" timeout 20 srun --test-only "$@" true) ||
        return
    case $said in *Preempts*) return 1 ;; esac
    start=$(printf '%s\n' "$said" | sed -n 's/.* to start at \([0-9]*\) .*/\1/p')
    [ -n "$start" ] && [ "$start" -le $(($(date +%s) + 2)) ]
}

# check_jobs_gone NODE [COUNT]: have all ended there, or all but so many?
check_jobs_gone() {
    [ "$(timeout 20 squeue -a -h -p "$CHECK_PARTITION" -w "$1" -o %A 2>/dev/null | grep -cxE '[0-9]+')" -le "${2:-0}" ]
}

# job_state ID: "STATE EXIT_CODE REASON"
job_state() {
    timeout 20 squeue -a -h -t all -j "$1" -O State:20,exit_code:20,Reason:60 | xargs
}

# job_is_not ID STATES
job_is_not() {
    state=$(job_state "$1") && ! has_line "$2" "${state%% *}"
}

# run_batch_job USER SECONDS OPTION...: slurmd runs a batch script from its spool folder, which can
# fail where srun works. A job that is still pending after 10 s is cancelled, and is no failure.
run_batch_job() {
    batch_user=$1 batch_seconds=$2
    shift 2
    id=$(submit_job "$batch_user" "$batch_seconds" --no-requeue "$@")
    [ -n "$id" ] || return 0
    wait_for 10 job_is_not "$id" PENDING &&
        wait_for "$batch_seconds" job_is_not "$id" "CONFIGURING${NEWLINE}RUNNING${NEWLINE}COMPLETING"
    case $state in COMPLETED*) return 0 ;; esac
    scancel -Q -p "$CHECK_PARTITION" "$id" 2>/dev/null
    case $state in PENDING*) return 0 ;; esac
    echo "$state" | awk '{ printf "as a batch job it is %s (%s), with exit status %d\n", $1, $3, $2 / 256 }'
    return 1
}

# check_on_node NODE NAME USER SECONDS LINE WAYS OPTION...: runs the shell LINE on the node. WAYS
# has any of these words. "job": run it with srun. "batch": after that, run a batch job too. "step":
# if no job can start there, use `srun --no-allocate`, which runs the prolog but no epilog.
check_on_node() {
    node=$1 name=$2 user=$3 seconds=$4 ways=$6
    line="$FIND_NOBODY$NEWLINE($NEWLINE$5$NEWLINE) && echo sconverge-check ran"
    shift 6
    # One failure is enough to reject new files.
    [ -z "$failures" ] || [ "$ON_TRIAL" = 0 ] || return 0
    was_open=$(nodes_where "$node" 'state !~ /DRAIN|DOWN|FAIL/')
    began=$(date +%s)
    set -- -J sconverge-check -D / "$@" -p "$CHECK_PARTITION" -w "$node"
    if [ "${ways#*job}" != "$ways" ] && can_start_now "$user" "$@"; then
        said=$(as_check_user "$user" timeout -k 5 "$seconds" srun "$@" /bin/sh -c "$line")
        status=$?
        [ "$ON_TRIAL" = 0 ] || record_check_job "$node" "$user"
        [ "$status" = 0 ] || scancel -Q -p "$CHECK_PARTITION" 2>/dev/null
        if [ "$status" != 0 ]; then
            wait_for 10 check_jobs_gone "$node"
        elif ! wait_for "$seconds" check_jobs_gone "$node"; then
            said="${said}${NEWLINE}its epilog has not ended" status=1
        elif [ "${ways#*batch}" != "$ways" ] && ! is_closed "$node"; then
            said=$said$NEWLINE$(run_batch_job "$user" "$seconds" "$@") || status=1
        fi
    elif [ "${ways#*step}" != "$ways" ] && [ -n "$has_partition" ]; then
        said=$(as_check_user "" timeout -k 5 "$seconds" srun --no-allocate -D / -w "$node" \
            /bin/sh -c "$line")
        status=$?
        [ "$status" = 0 ] || said="$said (it had no allocation, as no job could start there)"
        # The node reports a failed prolog by itself, a moment later.
        [ "$status" = 0 ] || [ -z "$was_open" ] || wait_for 2 is_closed "$node"
    else
        untried="$untried$name $node$NEWLINE"
        return 0
    fi
    ! has_line "$said" "sconverge-check saw no process" || free_of_nobody=$free_of_nobody$node$NEWLINE
    fault=
    [ -z "$was_open" ] || fault=$(take_over_faults "$node" launches | cut -f 2)
    # 137 is also the status of a job that Slurm has killed.
    if [ "$status" = 124 ] || { [ "$status" = 137 ] && is_past $((began + seconds)); }; then
        note_failure "$name" "$node" "$said${NEWLINE}it did not end within $seconds s"
    elif [ "$status" != 0 ] || [ -n "$fault" ] || ! has_line "$said" "sconverge-check ran"; then
        note_failure "$name" "$node" "$said$NEWLINE${fault:+Slurm drained the node: $fault}"
    fi
    # If our check made Slurm drain the node, and no new files are under test, resume it.
    [ -z "$fault" ] || [ "$ON_TRIAL" = 1 ] || resume_nodes "$node"
}

# check_as_stand_in NODE ...: as check_on_node, for the user nobody. If Slurm refuses this job, it is
# not reported as untried. An epilog may kill all of its user's processes, so there must be none.
check_as_stand_in() {
    has_line "$free_of_nobody" "$1" || return 0
    untried_before=$untried failures_before=$failures
    check_on_node "$@"
    untried=$untried_before
    [ "$failures" = "$failures_before" ] ||
        failures="${failures%"$NEWLINE"} (if the scripts need a real user, name one in checks.job.user)$NEWLINE"
}

# check_two_jobs NODE NAME USER SECONDS LINE WAYS OPTION...: does a job outlive the epilog of another
# job of its user? It reads from a pipe, which is closed once that other job has left the node.
check_two_jobs() {
    node=$1 name=$2 user=$3 seconds=$4 ways=$6
    shift 6
    set -- -J sconverge-check -D / "$@" -p "$CHECK_PARTITION" -w "$node"
    [ "$user" != nobody ] || has_line "$free_of_nobody" "$node" || return 0
    [ -z "$failures" ] && [ "${ways#job}" != "$ways" ] && can_start_now "$user" "$@" || return 0
    output=$(mktemp) || return 0
    {
        run_second_job "$@" >/dev/null
        true # With this, bash too keeps the pipe open until then.
    } | {
        as_user_with_input "$user" timeout -k 5 $((3 * seconds)) srun -Q "$@" --time=15 \
            /bin/sh -c 'echo sconverge-check ran; exec cat'
        echo "sconverge-check ended with $?"
    } >>"$output"
    said=$(cat "$output")
    rm -f "$output"
    wait_for "$seconds" check_jobs_gone "$node"
    if ! has_line "$said" "sconverge-check ran"; then
        # Another check has shown whether jobs can start. This one must not leave a drain behind.
        [ -z "$(take_over_faults "$node" launches)" ] || resume_nodes "$node"
    elif ! has_line "$said" "sconverge-check ended with 0"; then
        note_failure "$name" "$node" "${said%sconverge-check ended*}the epilog of one job has ended another job of the same user"
    fi
}

# run_second_job OPTION...: for check_two_jobs, whose variables it reads.
run_second_job() {
    wait_for "$seconds" grep -q '^sconverge-check' "$output" && ! grep -q '^sconverge-check ended' "$output" &&
        can_start_now "$user" "$@" &&
        as_check_user "$user" timeout -k 5 "$seconds" srun --immediate=20 "$@" true &&
        wait_for "$seconds" check_jobs_gone "$node" 1
}

# record_check_job NODE USER: only a job runs the epilog, and only a user's shows the scripts as
# users meet them.
record_check_job() {
    echo "$1" >>"$RECORDS_DIR/check-job-ran"
    [ "${2:-root}" = root ] || echo "$1" >>"$RECORDS_DIR/user-job-ran"
} 2>/dev/null

check_job_ran() {
    [ -e "$RECORDS_DIR/check-job-ran" ]
}

user_job_ran() {
    [ -e "$RECORDS_DIR/user-job-ran" ]
}

report_check_jobs() {
    ! check_job_ran || section ran-on cat "$RECORDS_DIR/check-job-ran"
    ! user_job_ran || section ran-for-users-on cat "$RECORDS_DIR/user-job-ran"
}

is_closed() {
    [ -n "$(nodes_where "$1" 'state ~ /DRAIN|DOWN/')" ]
}

checks_end() {
    [ -z "$has_partition" ] || scontrol delete PartitionName="$CHECK_PARTITION" >/dev/null 2>&1
    printf '%s\n' "$lifted" | while read -r name reason; do
        [ -z "$name" ] || drain_nodes "$name" "$reason" </dev/null
    done
    [ "$CLIENT_CONF" = "$SLURM_CONF" ] || stage_remove
}

# Saves the failures, for `plan` and `status` to report.
record_failures() {
    if [ -n "$failures" ]; then
        printf '%s' "$failures" | put_file "$FAILING"
    elif [ -e "$FAILING" ]; then
        rm -f "$FAILING"
    fi 2>/dev/null
}

# After a change: if every check ran and passed, none is failing any more.
clear_record_if_all_passed() {
    [ -n "$failures$untried" ] || record_failures
}

report_checks() {
    section_text failures "$failures"
    section_text untried "$untried"
}

# Prints the failures, and fails if there are any. load_files then restores the old files.
require_checks_passed() {
    printf '%s' "$failures" | cut -d ' ' -f 3- >&2
    [ -z "$failures" ]
}
