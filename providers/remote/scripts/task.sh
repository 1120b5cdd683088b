# shellcheck shell=sh
# Work that may take long runs as a detached task, so that it finishes even if sconverge is killed
# or loses its connection. Each task has a key (a node's name, or "load+" for a load of new files),
# and holds a lock while it runs.

# task_start KEY ID SCRIPT
task_start() {
    task=$RECORDS_DIR/tasks/$1
    need_folder "$RECORDS_DIR/tasks" || exit
    (
        flock -w 2 9 || refuse "earlier work for $1 is still running"
        [ ! -e "$task.status" ] || rm -f "$task.status"
        (umask 077 && printf '%s\n' "$3" >"$task.sh" && : >"$task.log") || exit
        echo "$2" >"$task.id" || exit
        # shellcheck disable=SC2016
        setsid sh -c 'sh "$0.sh" 9>&-; status=$?; rm -f "$0.sh"; echo $status >"$0.status"' \
            "$task" </dev/null >"$task.log" 2>&1 &
    ) 9>"$task.lock" || exit
}

# task_state KEY ID SECONDS: waits up to SECONDS for the task to end. Prints "running", "lost" (it
# never started, or was killed), or its exit status and then the end of its output.
task_state() {
    task=$RECORDS_DIR/tasks/$1
    if ! read -r task_id 2>/dev/null <"$task.id" || [ "$task_id" != "$2" ]; then
        echo lost
    elif ! flock -s -w "$3" 9 9>>"$task.lock"; then
        echo running
    elif read -r task_status 2>/dev/null <"$task.status"; then
        echo "$task_status"
        [ ! -s "$task.log" ] || tail -c 4000 "$task.log"
    else
        echo lost
    fi
}

# run_hook NAME TEXT NODE IMAGE_VERSION STEP_JSON SECONDS
run_hook() {
    hook_name=$1 hook=$RECORDS_DIR/tasks/$3.$1 hook_node=$3 hook_image=$4 hook_seconds=$6
    printf '%s' "$2" >"$hook" && chmod 700 "$hook" && printf '%s\n' "$5" >"$hook.json" || exit
    on_host env -i PATH="$PATH" HOME="${HOME:-/}" ${SLURM_CONF:+"SLURM_CONF=$SLURM_CONF"} \
        SCONVERGE_CLUSTER="$CLUSTER" SCONVERGE_NODE="$hook_node" \
        SCONVERGE_IMAGE_VERSION="$hook_image" timeout -k 10 "$hook_seconds" "$hook" <"$hook.json"
    hook_status=$?
    rm -f "$hook" "$hook.json"
    case $hook_status in
    0) ;;
    124) die "$hook_name ran for more than $hook_seconds s, which is policy.hookTimeout" ;;
    *) die "$hook_name exited with status $hook_status" ;;
    esac
}
