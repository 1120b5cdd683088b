# shellcheck shell=sh
# On the controller: install the staged files, have slurmctld load them, and put the old ones back
# if it does not.

PREVIOUS=$RECORDS_DIR/previous

# drop_partition NAME. A job that was submitted to several partitions and runs in another still
# refers to this one, though squeue does not show it. Only `scontrol delete` removes that reference.
drop_partition() {
    said=$(scontrol delete PartitionName="$1" 2>&1) || case $said in
    *"Invalid partition name"*) ;;
    *"in use"*) refuse_for_jobs "waits for a new job or reservation in partition $1" ;;
    *) die "$said" ;;
    esac
}

# Refuses if a partition was created, or its state changed, since the snapshot. The load would end
# the jobs of a new partition, and undo an admin's change of state. PARTITIONS has NAME=STATE, as of
# the snapshot, for each partition that stays.
require_partitions() {
    live=$(show_partitions) || exit
    for each in $(states_of "$live"); do
        case " $PARTITIONS " in
        *" $each "*) ;;
        *) refuse "partition ${each%=*} was just created or changed, so the cluster must be read again" ;;
        esac
    done
}

# require_unused HOSTLIST: just before these nodes are removed, refuses if a job or reservation uses
# or names one.
require_unused() {
    jobs=$(squeue -a -h -O 'NodeList:0' && squeue -a -h -t PD -O 'ReqNodes:0') || exit
    # From 23.02 a job that excludes a removed node can be neither released nor updated.
    case $(squeue -V) in
    *' 22.05'*) excluded= ;;
    *) excluded=$(squeue -a -h -t PD -O 'ExcNodes:0') || exit ;;
    esac
    reserved=$(scontrol -a -o show reservation) || exit
    lists=$({
        printf '%s\n' "$jobs" "$excluded"
        printf '%s\n' "$reserved" | sed -n 's/.* Nodes=\([^ ]*\) .*/\1/p'
    } | sort -u)
    used=$(printf '%s\n' "$lists" | xargs -r | tr ' ' , | xargs -r -n 1 scontrol show hostnames |
        grep -Fx -e "$(scontrol show hostnames "$1")" | head -n 1)
    [ -z "$used" ] || refuse_for_jobs "waits for a new job or reservation on $used"
}

# From 24.11 slurmctld keeps "NAME|ID" in this file, and exits if slurmdbd has another id for the
# cluster. If the file has only the name, slurmctld takes slurmdbd's id. The id only goes into the
# database ids of new jobs, so existing jobs are not affected.
forget_cluster_id() {
    id_file=${STATE_FOLDER:-/var/spool}/clustername
    grep -qs '|' "$id_file" || return 0
    name_in_file=$(cut -d '|' -f 1 "$id_file") || exit
    printf '%s' "$name_in_file" | put_file "$id_file" || die "cannot write $id_file"
}

running_job_ids() {
    squeue -a -h -t CF,R,S,ST -o %i
}

# require_no_new_job IDS: refuses if a job runs that is not among these.
require_no_new_job() {
    running=$(running_job_ids) || exit
    for id in $running; do
        has_line "$1" "$id" || refuse "job $id has just started, so the cluster must be read again"
    done
}

# record_script_wait TEXT: see plan/script_wait.h.
record_script_wait() {
    put_record "$RECORDS_DIR/script-wait" "$1" || exit
}

# Prints the jobs that were running when the prolog last changed: see older_jobs.h. New scripts are
# about to be tried, so what was found of the last ones is dropped.
show_older_jobs() {
    rm -f "$RECORDS_DIR/script-wait"
    [ ! -e "$RECORDS_DIR/older-jobs" ] || cat "$RECORDS_DIR/older-jobs"
}

answers() {
    runs_with "$SLURM_CONF"
}

settled() {
    ! controller_runs || { controller_listens && answers && answered=1; }
}

# Waits until slurmctld answers with the installed slurm.conf. That its process runs is not enough:
# it may be about to exit.
came_up() {
    answered=
    wait_for 120 settled && [ -n "$answered" ] && controller_runs
}

# When slurmctld restarts, it does not tell the slurmds to reread their files, so a reconfigure
# follows. REREAD is 0 if the caller restarts every slurmd anyway.
tell_workers() {
    [ "$REREAD" = 1 ] || return 0
    pause_scheduling
    reconfigure ||
        die "slurmctld started with the new files, but did not pass them on to the slurmds"
}

answers_at_all_or_stopped() {
    ! controller_runs || { controller_listens && timeout 20 scontrol show config >/dev/null 2>&1; }
}

# Returns 0 if slurmctld has loaded the files, 1 if it has not or has died, and 2 if it says that
# they need a restart. A large cluster can take longer than MessageTimeout to load, and scontrol
# then fails though the load works. So after a time-out we ask slurmctld which files it has.
reconfigure() {
    for _ in 1 2 3; do
        if said=$(scontrol reconfigure 2>&1); then
            came_up
            return
        fi
        printf '%s\n' "$said" >&2
        wait_for 240 answers_at_all_or_stopped ||
            die "slurmctld runs but does not answer; the new files stay in place"
        controller_runs || return 1
        case $said in
        *[Rr]estart*) return 2 ;;
        *"timed out"* | *"Zero Bytes"*) answers && return 0 ;;
        *"Unable to contact"*) ;;
        *) return 1 ;;
        esac
    done
    return 1
}

# Starts a stopped slurmctld with -R. Changes that an admin made to partitions with scontrol are
# only in its saved state, and a plain start would drop them.
recover() {
    finish_saves
    recall_pause
    our_states=$(our_saved_states)
    controller_recover && came_up && resume_scheduling && drop_our_states "$our_states" "$FILE_STATES" &&
        return 0
    ! controller_runs || die "slurmctld runs but does not answer; the new files stay in place"
    return 1
}

# Starts the primary slurmctld, which takes over from the backup. It recovers the saved partitions,
# and the next snapshot compares them with the spec.
take_over() {
    controller_runs || { controller_recover && came_up; } ||
        die "slurmctld did not start: $(controller_log | slurm_errors 3)"
    # The answer that came_up saw may have come from the backup, so the primary may not be up yet.
    wait_for 120 resume_scheduling 2>/dev/null
    return 0
}

# request_load reconfigure|restart|recover: has slurmctld load the installed files. Returns 1 only if it
# is certain that slurmctld does not run with them, since the caller then restores the old ones.
request_load() {
    if [ "$1" = reconfigure ]; then
        reconfigure
        status=$?
        [ "$status" = 2 ] || return "$status"
        echo "slurmctld asks for a restart to load the files" >&2
        STARTS_ANEW=1
    elif [ "$1" = recover ]; then
        # If the recovered partitions differ from what we expected, an admin changed them. Stop
        # here, since a restart would drop that change before the next snapshot has seen it.
        if recover && ! (require_partitions); then
            return 0
        fi
    fi
    [ "$1" = restart ] || pause_scheduling
    controller_restart || {
        [ $? != 2 ] && { ! controller_runs || answers; } || return 1
    }
    came_up && tell_workers && return 0
    controller_runs && die "slurmctld runs but does not answer; the new files stay in place"
    return 1
}

# load_new reconfigure|restart|recover: as request_load. The caller sets STARTS_ANEW to 1 if that
# starts slurmctld anew, as from Slurm 23.11 a reconfigure does too. Deferred steps are woken after
# each such load, since the next one would forget them.
load_new() {
    request_load "$1" || return
    [ "$STARTS_ANEW" = 0 ] || wake_deferred_steps
}

# install_without_load FILE_STATES: installs the files after scontrol has made the same changes.
# slurmctld still reports the hash of the file that it last loaded, so we record this HASH_VAL as
# meaning that the two agree. FILE_STATES has NAME=STATE for each partition of the new slurm.conf.
install_without_load() {
    hashes=$(hash_line "$STAGE/slurm.conf") && [ -n "$hashes" ] || return
    read_staged_names
    need_folder "$RECORDS_DIR/loaded" && put_record "$RECORDS_DIR/loaded/hashes" "$hashes$NEWLINE" || exit
    note_state_changes "$PARTITIONS" "$1" || exit
    stage_install "$STAGED_NAMES" "$STAGED_NAMES"
    rename_synced "$STAGE/slurm.conf" "$RECORDS_DIR/loaded/slurm.conf" || exit
    end_state_changes
    stage_remove
    keep_closed "$1"
    resume_scheduling
    return 0
}

# try_update ARGUMENT...: runs scontrol with these, unless an earlier update has failed.
update_failed=
try_update() {
    [ -n "$update_failed" ] || scontrol "$@" || update_failed=1
}

# exit_if_updated FILE_STATES: if every try_update worked, installs the files and ends the script.
# Otherwise the script goes on to a load.
exit_if_updated() {
    [ -z "$update_failed" ] && install_without_load "$1" && exit 0
}

# Runs in a subshell once the new files are loaded. stages.c redefines it to run the checks. If it
# fails, the old files are put back.
accept_load() {
    true
}

# reload_previous reconfigure|restart|recover: loads the restored old files. If the rejected ones
# reached every node, as in a configless cluster, the caller sets OLD_CLOSED to the old slurm.conf
# with its partitions closed. That is loaded first, so no job starts until slurmds have the old
# files.
reload_previous() {
    if [ -n "$OLD_CLOSED" ]; then
        printf '%s' "$OLD_CLOSED" | put_file "$SLURM_CONF" && load_new "$1" && wait_for 20 agents_idle
        install_file "$PREVIOUS" slurm.conf
    fi
    load_new "$1"
}

# load_files reconfigure|restart|recover RUNNING_CONF RECORDS FILE_STATES
# RUNNING_CONF is what slurmctld runs with, or empty if that is the installed slurm.conf. RECORDS is
# for records_set, and is undone on failure. FILE_STATES is as for install_without_load. The caller
# sets NEW_PROLOG to 1 if the files have another prolog than the running jobs have had.
load_files() {
    [ "$NEW_PROLOG" = 0 ] || older_jobs=$(running_job_ids) || exit
    SLURM_CONF=$CONF_DIR/slurm.conf
    read_staged_names
    save_files "$PREVIOUS" ""
    # If slurmctld was not running with the old file, go back to what it did run with.
    [ -z "$2" ] || printf '%s' "$2" >"$PREVIOUS/slurm.conf" || exit
    if [ -n "$3" ]; then
        were_due=$(grep -s '^[^ ]* restart ' "$RECORDS_DIR/nodes")
        records_set "$3"
    fi
    FILE_STATES=$4
    [ "$1" = recover ] || note_state_changes "$PARTITIONS" "$4" || exit
    put_flag "$RECORDS_DIR/loading" || exit
    stage_install "$STAGED_NAMES" "$STAGED_NAMES"
    rejected=
    if load_new "$1" && keep_closed "$4" && { (accept_load) || ! rejected=1; }; then
        need_folder "$RECORDS_DIR/loaded" && rename_synced "$STAGE/slurm.conf" "$RECORDS_DIR/loaded/slurm.conf" || exit
        [ "$NEW_PROLOG" = 0 ] || put_record "$RECORDS_DIR/older-jobs" "$older_jobs$NEWLINE" || exit
        restore_closed
        end_state_changes
        rm -f "$RECORDS_DIR/forming" "$RECORDS_DIR/loaded/hashes" "$RECORDS_DIR/loading"
        stage_remove
        platform_after_load
        return 0
    fi
    why=$(controller_log | slurm_errors 3)
    why=${why:+: $why}
    stage_remove
    [ -e "$PREVIOUS/slurm.conf" ] || die "slurmctld did not start$why"
    restore_files "$PREVIOUS"
    [ -z "$3" ] || records_set "$(printf '%s\n' "$3" | cut -d ' ' -f 1,2 && printf '%s' "$were_due")"
    end_state_changes
    rm -f "$RECORDS_DIR/loading"
    if [ -n "$rejected" ]; then
        reload_previous "$1" || die "slurmctld does not take its old files again"
        die "slurmctld has its old files again"
    fi
    controller_runs || { [ "$1" = recover ] && recover; } || controller_restart
    came_up || die "slurmctld starts with neither the new files nor the old ones$why"
    die "slurmctld did not take the new files, so the old ones are back$why"
}
