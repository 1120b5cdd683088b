# shellcheck shell=sh
# Restarts on `ssh` that a person asks for. REBOOT is the spec's shell line.

# Prints a text that changes at each boot. A container shares the kernel's boot id, so the start
# time of process 1 is part of it.
boot_mark() {
    read -r boot </proc/sys/kernel/random/boot_id
    find_start_time 1 || start_time=
    echo "$boot $start_time"
}

# A machine still answers for a while after it was told to reboot, and must not be resumed then.
is_rebooting() {
    [ -e "$RECORDS_DIR/rebooting" ] && [ "$(cat "$RECORDS_DIR/rebooting")" = "$(boot_mark)" ] &&
        [ -n "$(find "$RECORDS_DIR/rebooting" -mmin -30)" ]
}

machine_reboot() {
    boot_mark >"$RECORDS_DIR/rebooting" || exit
    run_line reboot "$REBOOT" || {
        rm -f "$RECORDS_DIR/rebooting"
        exit 1
    }
}

# On SIGHUP the listening sshd starts again with its current settings; sessions go on.
login_restart() {
    for pid in $(sshd_pids); do
        if grep -qsa '\[listener\]' "/proc/$pid/cmdline"; then
            kill -s HUP "$pid" || exit
            return 0
        fi
    done
    die "no sshd is listening on $HOST"
}
