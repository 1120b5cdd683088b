# shellcheck shell=sh
# Asks Slurm for its configuration, nodes, partitions and jobs. observe_live.c reads the sections.

# ask COMMAND...: with a time limit. It replaces the shell, so call it only through `section`.
ask() {
    exec timeout 60 "$@"
}

# observe_slurm JOB_FORMAT. Jobs are read last. No job starts on a drained node, so one that was
# drained at the first read and has no job at the last is really empty.
observe_slurm() {
    loaded=$RECORDS_DIR/loaded/slurm.conf
    # If someone has broken slurm.conf, Slurm's commands fail while slurmctld runs on. They then get
    # our copy of the last file that was loaded.
    if [ -r "$loaded" ] && ! cmp -s "$loaded" "$SLURM_CONF"; then
        if [ ! -e "$SLURM_CONF" ] || ! section syntax timeout 3 scontrol show hostnames x; then
            SLURM_CONF=$loaded
        fi
        # An edit with valid syntax, such as another port or plugin, can break them too.
        if section loaded-config env SLURM_CONF="$loaded" timeout 15 scontrol show config &&
            runs_with "$loaded"; then
            SLURM_CONF=$loaded
        fi
    fi
    # Two questions are asked at a time. The pipe keeps their answers apart.
    {
        section partitions show_partitions
        section reservations ask scontrol -a -o show reservation
    } | {
        section config ask scontrol show config || exit
        section nodes ask scontrol -a --future show node
        exec cat
    } || return
    section time date +%s
    section jobs ask squeue -a -h -O "$1"
}
