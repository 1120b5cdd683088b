# shellcheck shell=sh disable=SC2154 # find_process, in ssh.sh, sets pid
# For `ssh`: the key by which a cluster's hosts trust each other, and the daemons that read it.
#   AUTH           "munge" or "slurm", as in the spec's AuthType; empty for any other plugin
#   RESTART_SACKD  the spec's shell line
#   WRITING        1 unless this run only reads
#
# With munge, every host runs munged. With auth/slurm, slurmctld and slurmd sign for the clients on
# their host, and a login node runs sackd to do so. They read slurm.jwks if there is one beside
# slurm.conf, and slurm.key otherwise.

MUNGE_KEY=/etc/munge/munge.key
MUNGE_PID_FILE=/run/munge/munged.pid
# "PID DIGEST" of the last munged that was found to run with the key in its file.
KEY_IN_USE=/run/sconverge.munge

# Sets `key` to the path of the key that this host's daemons use. It may not exist.
find_key() {
    if [ "$AUTH" = munge ]; then
        key=$MUNGE_KEY
    elif [ -e "$CONF_DIR/slurm.jwks" ]; then
        key=$CONF_DIR/slurm.jwks
    else
        key=$CONF_DIR/slurm.key
    fi
}

# Call it only through `section`. Prints nothing if there is no key, and fails if this login may not
# read it.
auth_key_digest() {
    find_key
    [ -e "$key" ] || [ ! -x "${key%/*}" ] || return 0
    [ -e "$key" ] || [ -e "${key%/*}" ] || return 0
    exec sha256sum <"$key"
}

file_digests() {
    cd "$CONF_DIR" && exec sha256sum -- "$@"
}

# observe_digests FILE...: the digests of these files beside slurm.conf, and of the key. If all can be
# read, one process takes them, and `key_sum` is set. So is `mounts_sum`, for find_mounted. Otherwise
# each section needs its own status and errors.
observe_digests() {
    find_key
    key_sum='' mounts_sum=
    if [ -n "$AUTH" ] && sums=$(file_digests /proc/self/mountinfo "$@" "$key" 2>/dev/null); then
        # shellcheck disable=SC2034
        mounts_sum=${sums%% *} sums=${sums#*"$NEWLINE"}
        key_sum=${sums##*"$NEWLINE"}
        [ $# = 0 ] || section_later digests "${sums%"$key_sum"}"
        key_sum=${key_sum#\\} key_sum=${key_sum%% *}
        section_later auth-key "$key_sum  -$NEWLINE"
    else
        [ $# = 0 ] || section digests file_digests "$@"
        [ -z "$AUTH" ] || section auth-key auth_key_digest
    fi
}

# Does the running munged use the key that is in the file now? A second munged is started with the
# file, and must decode a credential from the first.
munge_uses_its_file() (
    # is_daemon ignores a process with such a path among its arguments.
    trial=$(mktemp -d /tmp/sconverge-check.XXXXXX) || exit
    timeout 20 munged -F --force --key-file="$MUNGE_KEY" --socket="$trial/socket" \
        --pid-file="$trial/pid" --seed-file="$trial/seed" </dev/null >/dev/null 2>&1 &
    trap 'kill $! 2>/dev/null; wait; rm -rf "$trial"' EXIT
    wait_for 10 listens_or_ended "$trial/socket" $! &&
        timeout 10 munge -n 2>/dev/null | timeout 10 unmunge --socket="$trial/socket" >/dev/null 2>&1
)

# listens_or_ended SOCKET PID
listens_or_ended() {
    timeout 5 munge -n --socket="$1" >/dev/null 2>&1 || ! grep -qs '^State:.[^Z]' "/proc/$2/status"
}

# Has the key's file changed since the daemon read it? With munge this is tested. With auth/slurm we
# can only compare file times, and only on a controller, so auth.c also compares the hosts' keys.
key_is_newer_than_daemon() {
    find_key
    [ -n "$AUTH" ] && [ -r "$key" ] || return 1
    if [ "$AUTH" = slurm ]; then
        has_role controller && [ -n "$(find -L "$key" -cnewer "$(last_start_file)" 2>/dev/null)" ]
    else
        { [ ! -e "$MUNGE_PID_FILE" ] || [ -n "$(find -L "$key" -cnewer "$MUNGE_PID_FILE")" ]; } &&
            munge_runs && munge_answers && ! munge_uses_its_file
    fi
}

# Call it after observe_digests. The answer holds until munged or the key changes, so a writer notes
# it. Otherwise a mere chown of the key would cost a second munged at every snapshot.
observe_key_use() {
    in_use='' noted=
    if [ "$AUTH" = munge ] && [ -n "$key_sum" ] && read -r munge_pid 2>/dev/null <"$MUNGE_PID_FILE"; then
        in_use="$munge_pid $key_sum"
        # A later munged can have the same pid, as in a container.
        # shellcheck disable=SC3013
        [ "$KEY_IN_USE" -nt "$MUNGE_PID_FILE" ] && read -r noted <"$KEY_IN_USE"
        [ "$noted" != "$in_use" ] || return 0
    fi
    # Nothing is written to a host that is not ours, and a munged that does not answer is untested.
    [ "$WRITING" = 1 ] && [ -d "$RECORDS_DIR" ] && [ -n "$in_use" ] && munge_answers || in_use=
    if key_is_newer_than_daemon; then
        section_later auth-key-unused ""
    elif [ -n "$in_use" ]; then
        (umask 077 && echo "$in_use" >"$KEY_IN_USE") 2>/dev/null
    fi
}

# On the controller: prints its keys in base64, for auth_keys_set on the other hosts.
auth_keys_show() {
    find_key
    [ -s "$key" ] || die "there is no $key on $HOST to give to the other hosts"
    if [ "$AUTH" = munge ]; then
        ! key_is_newer_than_daemon || die "$key on $HOST is not the key that munged runs with"
        section key base64 "$MUNGE_KEY"
    else
        { [ ! -e "$CONF_DIR/slurm.key" ] || section key base64 "$CONF_DIR/slurm.key"; } &&
            { [ ! -e "$CONF_DIR/slurm.jwks" ] || section jwks base64 "$CONF_DIR/slurm.jwks"; }
    fi || die "cannot read $key on $HOST"
}

# key_file_set PATH OWNER MODE BASE64: sets `key_changed` if the file had another key, which is
# kept as PATH.before-sconverge. An empty key only moves the old one aside.
key_file_set() {
    if [ -z "$4" ]; then
        [ -e "$1" ] || return 0
        mv -f "$1" "$1.before-sconverge" || exit
        key_changed=1
        return
    fi
    id "$2" >/dev/null 2>&1 || die "$HOST has no user $2 to own $1: add that account"
    rm -f "$1.new"
    (umask 077 && printf '%s' "$4" | base64 -d >"$1.new") || exit
    if cmp -s "$1.new" "$1"; then
        rm -f "$1.new"
        return
    fi
    [ ! -e "$1" ] || cp -p "$1" "$1.before-sconverge" || exit
    chown "$2:" "$1.new" && chmod "$3" "$1.new" && sync "$1.new" && mv -f "$1.new" "$1" &&
        sync "${1%/*}" || exit
    key_changed=1
}

# auth_keys_set KEY JWKS, each in base64. The caller restarts slurmd and slurmctld.
auth_keys_set() {
    key_changed=
    if [ "$AUTH" = munge ]; then
        [ -d "${MUNGE_KEY%/*}" ] || install -d -m 700 "${MUNGE_KEY%/*}" || exit
        key_file_set "$MUNGE_KEY" munge 400 "$1"
        [ -z "$key_changed" ] || chown munge: "${MUNGE_KEY%/*}" || exit
        { [ -z "$key_changed" ] && munge_runs && ! key_is_newer_than_daemon; } || munge_restart
    else
        need_folder "$CONF_DIR" || exit
        key_file_set "$CONF_DIR/slurm.key" "$SLURM_USER" 600 "$1"
        key_file_set "$CONF_DIR/slurm.jwks" "$SLURM_USER" 600 "$2"
        if [ -n "$key_changed" ] && needs_sackd && find_process sackd; then
            sackd_restart
        fi
    fi
}

# On the controller: generates a key, unless there is one.
auth_key_make() {
    find_key
    [ -n "$AUTH" ] && [ ! -s "$key" ] || return 0
    [ "$AUTH" != munge ] || command -v munged >/dev/null || die "munge is not installed on $HOST"
    auth_keys_set "$(head -c 1024 /dev/urandom | base64)" ""
}

munge_runs() {
    [ "$AUTH" != munge ] || find_process munged "$MUNGE_PID_FILE"
}

# Can Slurm's commands authenticate here? Any auth/slurm key counts, because the cluster may use
# that plugin whatever the spec says, and `import` has no spec.
clients_can_sign() {
    munge_runs || [ -e "$CONF_DIR/slurm.key" ] || [ -e "$CONF_DIR/slurm.jwks" ]
}

munge_answers() {
    munge -n >/dev/null 2>&1
}

# Signals the munged that `pid` names, at each call: munged misses a signal that comes just before it
# waits for a client. A new munged beside the old one would exit at once, and with status 0.
munged_stops() {
    ! is_daemon munged || ! kill "$pid" 2>/dev/null
}

munge_stop() {
    ! find_process munged "$MUNGE_PID_FILE" || wait_for 10 munged_stops ||
        die "munged does not stop"
}

munge_restart() {
    reset_start_limit munge
    if [ -d /run/systemd/system ]; then
        systemctl restart munge
    else
        munge_stop
        install -d -o munge -g munge /run/munge &&
            setpriv --reuid munge --regid munge --init-groups munged --syslog \
                --seed-file=/run/munge/seed </dev/null
    fi >&2 || die "munged did not start"
    wait_for 10 munge_answers || die "munged does not answer: $(munge -n 2>&1)"
}

# A login node needs sackd under auth/slurm, unless it runs slurmd, as at some sites. sackd cannot
# start before the host has the key.
needs_sackd() {
    [ "$AUTH" = slurm ] && ! has_role controller && ! has_role worker && find_key &&
        [ -e "$key" ] && ! worker_runs
}

# sackd forks before it reads its key, so only a client shows that it works.
sackd_signs() {
    [ -e "$CONF_DIR/slurm.conf" ] || unset SLURM_CONF
    find_process sackd && timeout 10 scontrol ping 2>&1 | grep -q ' is UP'
}

sackd_restart() {
    replace_daemon sackd "" restartSackd "$RESTART_SACKD" || exit 1
    (wait_for 10 sackd_signs) ||
        die "Slurm's commands on $HOST do not reach slurmctld after sackd was started; \`journalctl -u sackd\` there says why"
}

# After a load, makes sackd reread its files. slurmctld tells only a configless sackd, which keeps
# them in /run/slurm/conf. Unlike a restart, SIGHUP keeps its socket open for clients.
sackd_reload() {
    needs_sackd || return 0
    if ! find_process sackd; then
        sackd_restart
    elif [ ! -e /run/slurm/conf/slurm.conf ]; then
        kill -s HUP "$pid" || exit
    fi
}
