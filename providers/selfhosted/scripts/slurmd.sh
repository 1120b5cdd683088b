# shellcheck shell=sh
# On a worker: installing new files, and getting slurmd to run with them. Slurm ends a node's jobs
# once its slurmd has been away for SlurmdTimeout. So if slurmd fails with the new files, the same
# script restores the old ones, even if sconverge has been killed or disconnected.

# This file has slurmd's start time from before the new files. From 23.11 a reconfigure restarts
# slurmd, so a new time shows that it worked. Before 23.11 the file has an empty line.
STARTED=$RECORDS_DIR/slurmd.started

slurmd_start_time() {
    slurmd_status | awk '
        /^Boot time/ { time = $NF }
        /^Version/ { version = $NF }
        END { if (version + 0 >= 23.11) print time }'
}

# Records slurmd's start time. That is in whole seconds, so this waits for the next second:
# otherwise a restart could have the same time.
before_reconfigure() {
    started=$(slurmd_start_time)
    worker_mark_log
    need_folder "$RECORDS_DIR" && echo "$started" >"$STARTED" || exit
    [ -z "$started" ] || wait_for 2 is_past "$started"
    return 0
}

# unless_primary COMMAND...: the primary controller may also be listed as a node under another name.
# It gets its files from load.sh, and not from here.
unless_primary() {
    is_primary || "$@"
}

# replace_unaffected_conf COMMON WANTED TEXT OLD_FILE_WORKS: as install_unaffected, with replace_conf.
replace_unaffected_conf() {
    worker_confirm_files
    replace_conf "$@"
}

# The next five functions take COMMON and WANTED, as stage_install in files.sh does. The caller
# defines stage_bundle, which stages the files. worker_keep_files saves the files that slurmd runs
# with, for go_back, and worker_confirm_files drops that copy.

# For a host on which no slurmd will read anything new.
install_unaffected() {
    stage_bundle
    worker_confirm_files
    install_staged "$@"
}

install_before_restart() {
    stage_bundle
    worker_keep_files "$1"
    install_sparing_scripts "$@"
}

install_before_reconfigure() {
    stage_bundle
    worker_keep_files "$1"
    before_reconfigure
    install_sparing_scripts "$@"
}

# Puts the controller's files back, after the controller did not load the new ones. A slurmd that has
# started meanwhile, as at a boot, needs those until it restarts. So its host is left to catch up.
install_after_failed_load() {
    if worker_has_trial_files && worker_runs && ! slurmd_started_before "$(worker_trial_time)"; then
        return 0
    fi
    stage_bundle
    install_staged "$@"
    worker_confirm_files
}

# For a host that missed a load. Its slurmd is restarted by a later script.
install_to_catch_up() {
    stage_bundle
    if has_role worker; then
        worker_keep_files "$1"
        install_sparing_scripts "$@"
    else
        install_staged "$@"
    fi
    ! has_role controller || controller_restart || exit
    sackd_reload
}

install_staged() {
    stage_install "$1" "$2"
    stage_remove
}

# The running slurmd may still name a prolog that is not in WANTED, and without it every job would
# fail there. So programs stay until slurmd has taken the new files.
install_sparing_scripts() {
    read_our_names
    spared=
    for name in $OUR_NAMES; do
        has_line "$2" "$name" || [ ! -x "$CONF_DIR/$name" ] || spared=$spared$NEWLINE$name
    done
    [ -z "$spared" ] || worker_runs || spared=
    install_staged "$1" "$2$spared"
    [ -z "$spared" ] || printf '%s' "$2" >"$STILL_WANTED" || exit
}

# slurmd runs with the installed files, so the old ones and the spared scripts can go.
confirm_new_files() {
    worker_confirm_files
    [ ! -e "$STILL_WANTED" ] || drop_leftovers "$(cat "$STILL_WANTED")"
}

worker_errors() {
    worker_log | slurm_errors 3
}

# slurmd_started_before EPOCH_SECONDS: fails if it does not answer.
slurmd_started_before() {
    worker_runs && slurmd_status |
        awk -v time="$1" '/^Boot time/ { before = $NF < time + 0 } END { exit !before }'
}

# go_back WHAT_HAPPENED CAUSE [restart]: restores the old files and fails. The message has the
# errors in slurmd's log, or else CAUSE. Without "restart", a slurmd that is older than the new files
# is left running, since it never took them. A newer one may name a prolog that goes with them.
go_back() {
    why=$(worker_errors)
    why=${why:-$2}
    new_since=$(worker_trial_time)
    worker_restore_files || die "$1${why:+: $why}"
    { [ $# = 2 ] && slurmd_started_before "$new_since"; } || (worker_restart) 2>/dev/null ||
        die_of_old_fault "$1, and does not start with the old ones either${why:+: $why}"
    die "$1, so its old ones are back${why:+: $why}"
}

start_or_go_back() {
    said=$( (worker_restart) 2>&1) || go_back "slurmd did not start with the new files" "$said"
}

restart_or_go_back() {
    start_or_go_back
    confirm_new_files
}

# Sets `state` and `registered` to what slurmctld says of this node.
read_registration() {
    shown=$(SLURM_CONF=$(worker_conf) timeout 5 scontrol -a show node "$HOST" 2>&1)
    state=$(printf '%s\n' "$shown" | sed -n 's/^   State=\([^ ]*\).*/\1/p' | head -n 1)
    registered=$(printf '%s\n' "$shown" | sed -n 's/.* SlurmdStartTime=\([0-9]*\).*/\1/p' | head -n 1)
}

has_registered_since() {
    read_registration
    [ -n "$registered" ] && [ "$registered" != "$1" ]
}

# start_with_files COMMON WANTED: restarts slurmd with the staged files, on this node alone. The
# arguments are as for stage_install.
start_with_files() {
    worker_use_staged "$@"
    start_or_go_back
}

# try_files COMMON WANTED: as start_with_files, and slurmd must then register with slurmctld, with
# all the hardware that slurm.conf declares.
try_files() {
    read_registration
    before=$registered
    wait_for 2 is_past "${before:-0}"
    start_with_files "$@"
    if ! wait_for 20 has_registered_since "$before"; then
        go_back "slurmd did not register with the new files" "$(printf '%s\n' "$shown" | slurm_errors 1)" restart
    fi
    case $state in *INVALID*)
        go_back "with the new files slurmd registered with less than slurm.conf declares" "" restart
        ;;
    esac
}

# Kills the prologs and epilogs of our checks. One may hang, and slurmd does not stop while it runs.
# Each is the leader of its own process group.
end_check_scripts() {
    slurmd=$(worker_pid) || return 0
    cat "/proc/$slurmd/task/"*/children 2>/dev/null | xargs -r -n 1 | while read -r child; do
        ! grep -qszxE "SLURM_JOB_PARTITION=$CHECK_PARTITION|SLURM_JOB_ID=429[0-9]{7}" \
            "/proc/$child/environ" || kill -s KILL -- "-$child"
    done
}

# Undoes try_files. If that failed and restored the old files itself, slurmd is left alone.
undo_trial() {
    end_check_scripts
    ! worker_has_trial_files || { worker_restore_files; worker_restart; }
}

has_reloaded_or_stopped() {
    worker_runs || return 0
    now=$(slurmd_start_time)
    [ -n "$now" ] && [ "$now" != "$started" ]
}

# On 24.11, a slurmd that fails to restart before it has opened its log leaves no reason there.
# `slurmd -G` reads the same files, and prints the reason.
errors_in_files() {
    on_host timeout 30 slurmd -G -N "$HOST" -f "$(worker_conf)" 2>&1 </dev/null | slurm_errors 3
}

# Checks that slurmd has taken the new files, and restores the old ones if not. From 23.11, a slurmd
# that cannot restart with them only logs that, and keeps its old settings. It does not answer while
# it restarts, nor while it waits for a prolog or epilog to end first.
after_reconfigure() {
    started=$(cat "$STARTED" 2>/dev/null)
    if [ -n "$started" ] && ! wait_for 5 has_reloaded_or_stopped; then
        # If slurmd answers with its old start time, it may have missed the reconfigure: send HUP.
        [ -z "$now" ] || { worker_signal HUP && wait_for 5 has_reloaded_or_stopped; }
        # If it still does not answer, keep the copy of its old files, in case it fails later.
        wait_for 200 slurmd_answers_or_stopped || return 0
        wait_for 2 has_reloaded_or_stopped || go_back "slurmd did not take the new files" "$(errors_in_files)"
    fi
    wait_for 30 slurmd_answers_or_stopped
    worker_runs || go_back "slurmd stopped as it read the new files" ""
    confirm_new_files
}
