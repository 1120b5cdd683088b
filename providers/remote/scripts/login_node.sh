# shellcheck shell=sh
# The functions for a login node of a cluster that someone else runs. They follow plain_host.sh.

# observe_login JOB_FORMAT
observe_login() {
    section_here user user_name
    section munge true
    section mounted cut -d ' ' -f 5 /proc/self/mountinfo
    observe_slurm "$1"
    return 0
}

# keep_writer_at_home LINE: the login need not be root's, and a home often outlives its login node.
keep_writer_at_home() {
    exchange_writer "$HOME/.sconverge-writer-$CLUSTER" "$1"
}
