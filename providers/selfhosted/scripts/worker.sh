# shellcheck shell=sh
# On a worker that is joining the cluster, or returning to service. The file $RECORDS_DIR/ready says
# that its lifecycle script has run, and that it has all that slurm.conf needs of it.

exit_if_ready() {
    [ ! -e "$RECORDS_DIR/ready" ] || exit 0
}

record_ready() {
    : >"$RECORDS_DIR/ready"
}

forget_ready() {
    rm -f "$RECORDS_DIR/ready" || exit
}

# The platform's $TRIAL_MARK exists while this host has files that slurmd is not yet known to run with.
worker_has_trial_files() {
    [ -e "$TRIAL_MARK" ]
}

# Prints when it was first given them.
worker_trial_time() {
    stat -c %Y "$TRIAL_MARK" 2>/dev/null
}

require_slurmd() {
    worker_runs || die "slurmd is not running"
}

# probe_image LINE: runs image.probe, and prints its first line without the spaces around it.
probe_image() {
    probed=$(on_host env -i PATH="$PATH" HOME="${HOME:-/}" SCONVERGE_CLUSTER="$CLUSTER" \
        SCONVERGE_NODE="$HOST" timeout -k 1 10 sh -c "$1" </dev/null)
    probe_status=$?
    case $probe_status in
    0) ;;
    124 | 137) die "it ran for more than 10 s" ;;
    *) die "it exited with status $probe_status" ;;
    esac
    probed=$(printf '%s\n' "$probed" | sed -n '1s/^[[:space:]]*//; 1s/[[:space:]]*$//; 1p')
    [ -n "$probed" ] || die "it printed nothing"
    printf '%s\n' "$probed"
}

# observe_image LINE
observe_image() {
    section image probe_image "$1"
    return 0
}

# require_image LINE VERSION
require_image() {
    running=$(probe_image "$1") || die "image.probe failed"
    [ "$running" = "$2" ] || die "image.probe prints $running, though hooks.image was to install $2"
}
