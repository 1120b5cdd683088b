# shellcheck shell=sh disable=SC2154 # find_process, in ssh.sh, sets pid
# For `ssh`: taking access away. access.c says what the controller's records are for.

# Prints the boot id and host name, which are equal if two of the spec's hosts are one machine.
observe_identity() {
    read -r boot_id </proc/sys/kernel/random/boot_id && read -r host_name </proc/sys/kernel/hostname &&
        section_later identity "$boot_id $host_name"
}

# Prints "NAME RECORD" for each host. A loop in the shell would read them a byte at a time.
show_host_records() {
    exec awk 'BEGIN {
        for (i = 1; i < ARGC; i++) {
            name = ARGV[i]
            sub(/.*\//, "", name)
            if ((getline record <ARGV[i]) > 0) print name, record
            close(ARGV[i])
        }
    }' "$RECORDS_DIR"/hosts/*
}

observe_access_records() {
    section host-records show_host_records
    [ ! -e "$RECORDS_DIR/inherited" ] || section inherited cat "$RECORDS_DIR/inherited"
    [ ! -e "$RECORDS_DIR/given-keys" ] || show_record given-keys given-keys
}

# record_host NAME [RECORD]: without a record, the host is forgotten.
record_host() {
    if [ $# = 1 ]; then
        rm -f "$RECORDS_DIR/hosts/$1"
    else
        need_folder "$RECORDS_DIR/hosts" && printf '%s\n' "$2" >"$RECORDS_DIR/host.new" &&
            commit_file "$RECORDS_DIR/host.new" "$RECORDS_DIR/hosts/$1"
    fi || exit
}

# record_list NAME LINES
record_list() {
    need_folder "$RECORDS_DIR" && printf '%s' "$2" | put_file "$RECORDS_DIR/$1" || exit
}

# munged is stopped too, since it keeps the key in memory.
drop_munge_key() {
    if [ -d /run/systemd/system ]; then
        systemctl stop munge >&2
    fi
    munge_stop
    rm -f "$MUNGE_KEY" "$MUNGE_KEY.new" "$KEY_IN_USE" || exit
}

# Fails for a network file system. A key there may be shared with other hosts, and must not be
# deleted.
is_local_folder() {
    case $(findmnt -n -o FSTYPE -T "$1" | tail -n 1) in
    nfs* | lustre | gpfs | ceph | beegfs | cifs | smb* | wekafs | panfs | virtiofs | 9p | fuse*) return 1 ;;
    esac
}

# On a node that has left Slurm, once its slurmd has stopped.
leave_cluster() {
    ! is_this_controller || return 0
    # If a session or a process waits for a job, this exits and the key stays, since squeue needs it
    # to see that job end.
    remove_all_users
    if is_local_folder "$CONF_DIR"; then
        remove_all_secret_files
        for name in slurm.key slurm.jwks; do
            rm -f "$CONF_DIR/$name" "$CONF_DIR/$name.new" || exit
        done
    fi
    [ "$AUTH" != munge ] || ! is_local_folder "${MUNGE_KEY%/*}" || drop_munge_key
}
