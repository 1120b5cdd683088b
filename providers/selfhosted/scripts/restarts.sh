# shellcheck shell=sh
# On the controller: seeing that slurmds have restarted.

# From 23.11 a reconfigure starts each slurmd anew. For workers that we never log in to, their start
# times are the only sign that they have taken the new files.
start_times() {
    scontrol -a -o show node "$1" | sed -n 's/^NodeName=\([^ ]*\) .* SlurmdStartTime=\([0-9]*\).*/\1 \2/p'
}

# note_start_times NODES: the times are in whole seconds, so this waits for the next second.
# Otherwise a restart could have the same time.
note_start_times() {
    old_start_times=$(start_times "$1")
    wait_for 2 is_past "$(printf '%s\n' "$old_start_times" | cut -d ' ' -f 2 | sort -n | tail -n 1)"
}

# have_restarted NODES: sets `behind` to those whose start time is unchanged, or not known yet. A
# slurmctld that has just started learns a node's time only when the node registers.
have_restarted() {
    times=$(start_times "$1")
    behind=$(printf '%s\n' "$times" | grep -x -e "$old_start_times" -e '[^ ]* ' | cut -d ' ' -f 1 | paste -s -d ,)
    [ -n "$times" ] && [ -z "$behind" ]
}

require_restarted() {
    wait_for 20 have_restarted "$1" && return 0
    echo "slurmd on $behind did not take the new files; its log says why" >&2
    return 1
}
