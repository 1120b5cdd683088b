# shellcheck shell=sh
# Root's keys and the users on `ssh`. $RECORDS_DIR/users has "NAME GROUPS" for each user that we manage.

root_keys() {
    readlink -m ~root/.ssh/authorized_keys
}

# Prints root's authorized_keys. While new keys await a test login (see keys_set), it prints the old
# file, since that may yet be restored.
observe_keys() {
    if [ -e "$RECORDS_DIR/keys.old" ]; then
        cat "$RECORDS_DIR/keys.old"
    elif [ -e ~root/.ssh/authorized_keys ] || [ ! -x ~root ]; then
        exec cat ~root/.ssh/authorized_keys
    fi
}

# The section of observe_keys without a process, for the short file that most workers have. Fails if
# the file is longer, or cannot be read.
show_few_keys() {
    [ ! -e "$RECORDS_DIR/keys.old" ] && read_short ~root/.ssh/authorized_keys &&
        section_later keys "$SHORT_TEXT"
}

# new_root_keys FILE LINES LOST_LINES: prints the file as it is to be. A host that is not to have keys
# gets no new one, so it keeps the lines that are not ours: they are how we log in.
new_root_keys() {
    if [ "$KEEPS_KEYS" = 1 ]; then
        keys_revoke "$1" "$3" >"$RECORDS_DIR/keys.kept" && keys_with "$RECORDS_DIR/keys.kept" "$2" &&
            rm "$RECORDS_DIR/keys.kept"
    else
        keys_without "$1" "$3"
    fi
}

# keys_set LINES LOST_LINES: sets our lines in root's authorized_keys. Removing a key could lock us
# out, so the old file is then restored after 30 s, unless a new login succeeds and runs keys_keep.
keys_set() {
    keys=$(root_keys)
    need_folder "$RECORDS_DIR" || exit
    umask 077
    mkdir -p "${keys%/*}" && touch "$keys" && new_root_keys "$keys" "$@" >"$keys.sconverge-new" || exit
    if [ -e "$RECORDS_DIR/keys.old" ] || grep -qFxvf "$keys.sconverge-new" "$keys"; then
        [ -e "$RECORDS_DIR/keys.old" ] || put_file "$RECORDS_DIR/keys.old" <"$keys" || exit
        echo $$ >"$RECORDS_DIR/keys.turn"
        # shellcheck disable=SC2016
        setsid sh -c 'sleep 30; [ "$(cat "$0.turn")" = "$2" ] && cat "$0.old" >"$1" && rm "$0.old"' \
            "$RECORDS_DIR/keys" "$keys" $$ </dev/null >/dev/null 2>&1 &
    fi
    commit_file "$keys.sconverge-new" "$keys" || exit
    umask 022
}

keys_keep() {
    rm -f "$RECORDS_DIR/keys.turn" "$RECORDS_DIR/keys.old"
}

keys_undo() {
    [ ! -e "$RECORDS_DIR/keys.old" ] || put_file "$(root_keys)" <"$RECORDS_DIR/keys.old" || exit
    keys_keep
}

# as_user NAME COMMAND...: root must not touch files in a home, since its user could replace them
# with links to root's files.
as_user() {
    as_name=$1
    shift
    bounded setpriv --reuid "$as_name" --regid "$(id -g "$as_name")" --clear-groups "$@"
}

# read_user_keys NAME HOME: prints nothing if there is no such file. Fails if it cannot tell.
# shellcheck disable=SC2016
read_user_keys() {
    as_user "$1" sh -c '
        [ ! -f "$0" ] || exec head -c 1000000 "$0"
        said=$(stat -- "$0" 2>&1) || case $said in
        *"No such file"* | *"Not a directory"*) ;;
        *) echo "$said" >&2 && exit 1 ;;
        esac' "$2/.ssh/authorized_keys"
}

# observe_user_keys PASSWD_LINES: all homes are read at once, so that those that hang cost one
# time-out together.
observe_user_keys() (
    answers=$(mktemp -d) || exit
    while IFS=: read -r name _ _ _ _ home _; do
        [ -z "$name" ] || section "keys of $name" read_user_keys "$name" "$home" >"$answers/$name" &
    done <<END
$1
END
    wait
    find "$answers" -type f -exec cat {} + | tr -d '\0'
    rm -rf "$answers"
)

observe_users() {
    section users cat "$RECORDS_DIR/users"
    section_later login-user "${LOGIN_USER:-}"
    # shellcheck disable=SC2046
    accounts=$(bounded getent passwd $(cut -d ' ' -f 1 "$RECORDS_DIR/users"))
    # getent's status 2 only means that some account is missing.
    case $? in 0 | 2) section_later passwd "$accounts" ;; *) return ;; esac
    section group cat /etc/group
    # shellcheck disable=SC2016
    section expired awk -F : '$8 == 1 { print $1 }' /etc/shadow
    if [ "$HAD_KEYS" = 1 ]; then
        if is_root; then observe_user_keys "$accounts"; else section_later keys-denied ""; fi
    fi
}

# record_user NAME [LINE]
record_user() {
    { grep -sv "^$1 " "$RECORDS_DIR/users"; [ $# = 1 ] || printf '%s\n' "$2"; } >"$RECORDS_DIR/users.new"
    commit_file "$RECORDS_DIR/users.new" "$RECORDS_DIR/users" || exit
}

# edit_user_keys NAME FUNCTION LINES: FUNCTION is one of the keys_* functions of
# entries.sh. Hosts that share the home may edit it at once, so each has its own temporary file.
# shellcheck disable=SC2016
edit_user_keys() {
    home=$(home_of "$1")
    file=$home/.ssh/authorized_keys
    read_user_keys "$1" "$home" >"$RECORDS_DIR/user.keys" || case $? in
    124) refuse "$file does not answer" ;;
    *) die "$1 cannot read $file" ;;
    esac
    [ "$(wc -c <"$RECORDS_DIR/user.keys")" -le 900000 ] || die "$file is far too long"
    "$2" "$RECORDS_DIR/user.keys" "$3" >"$RECORDS_DIR/user.keys.new" || exit
    cmp -s "$RECORDS_DIR/user.keys" "$RECORDS_DIR/user.keys.new" || as_user "$1" sh -c \
        'umask 077 && mkdir -p "${0%/*}" && file=$(readlink -f "$0") && cat >"$file.$1" && mv -f "$file.$1" "$file"' \
        "$file" "$HOST" <"$RECORDS_DIR/user.keys.new" || exit
    rm -f "$RECORDS_DIR/user.keys" "$RECORDS_DIR/user.keys.new"
}

# leave_groups NAME KEPT_GROUPS: takes the user out of the groups that we added them to, except for
# KEPT_GROUPS. Groups that the site added stay.
leave_groups() {
    for group in $(sed -n "s/^$1 //p" "$RECORDS_DIR/users" 2>/dev/null | tr , ' '); do
        case ,$2, in *,"$group",*) ;; *) gpasswd -d "$1" "$group" >/dev/null 2>&1 || true ;; esac
    done
}

# slurmctld looks up the members of a partition's AllowGroups only every ten minutes, or when that
# key is set.
refresh_allowed_groups() {
    has_role controller && controller_runs || return 0
    timeout 20 scontrol -a -o show partition 2>/dev/null |
        sed -n 's/^\(PartitionName=[^ ]*\) \(AllowGroups=[^ ]*\) .*/\1 \2/p' | while read -r partition groups; do
        [ "$groups" = AllowGroups=ALL ] || timeout 20 scontrol update "$partition" "$groups" </dev/null
    done
    return 0
}

# set_groups NAME GROUPS: a missing group gets an id that follows from its name, and so is the same
# on every host.
set_groups() {
    leave_groups "$1" "$2"
    for group in $(printf '%s' "$2" | tr , ' '); do
        sum=$(printf '%s' "$group" | cksum)
        getent group "$group" >/dev/null || groupadd -g $((40000 + ${sum%% *} % 20000)) "$group" || exit
    done
    [ -z "$2" ] || usermod -a -G "$2" "$1" || exit
}

# user_set NAME UID GID HOME GROUPS KEYS
user_set() {
    need_folder "$RECORDS_DIR" || exit
    has=$(id -u "$1" 2>/dev/null)
    [ "${has:-$2}" = "$2" ] ||
        die "$1 has uid $has here, and would lose its files: set that uid in the spec, or change it by hand"
    place=$(getent passwd "$1" | cut -d : -f 4,6)
    [ "${place:-$3:$4}" = "$3:$4" ] || grep -qs "^$1 " "$RECORDS_DIR/users" ||
        die "$1 has the gid and home $place here, not $3:$4, and would lose its files: make the two agree first"
    getent group "$3" >/dev/null || groupadd -g "$3" "$1" ||
        die "no group has the gid $3: make one, or set users.$1.gid to that of the group $1"
    if [ -z "$has" ]; then
        owner=$(getent passwd "$2" | cut -d : -f 1)
        [ -z "$owner" ] || die "the uid $2 is $owner's here: choose another, or rename that account with usermod -l $1 $owner"
        shell=/bin/bash
        [ -x $shell ] || shell=/bin/sh
        # Without -p '*', the password is "!", and sshd takes the account for locked.
        useradd -M -N -u "$2" -g "$3" -d "$4" -s $shell -p '*' "$1" || exit
    else
        # usermod walks through the home when the gid changes, so check first that it does not hang.
        [ "$place" = "$3:$4" ] || folder_exists "$4"
        [ "$place" = "$3:$4" ] || usermod -g "$3" -d "$4" "$1" ||
            case $? in 8) refuse "$1 has processes here, and gets the new home once they have ended" ;; *) exit 1 ;; esac
        if [ "$(getent shadow "$1" | cut -d : -f 8)" = 1 ]; then
            forget_removal "$1" && usermod -e '' -U "$1" >/dev/null || exit
        fi
    fi
    set_groups "$1" "$5"
    if [ -z "$HOMES" ] || has_role login || has_role worker; then
        [ -z "$HOMES" ] || is_mount_point "$HOMES" || refuse "$HOMES, which has the homes, is not mounted"
        folder_exists "$4" || install -d -m 700 -o "$2" -g "$3" "$4" || exit
    fi
    if [ "$KEEPS_KEYS" = 1 ] && folder_exists "$4"; then
        edit_user_keys "$1" keys_with "$6"
    elif [ -n "$6" ]; then
        die "$HOST has no $4 for the keys of $1: name a login node in provider.login, which mounts $HOMES"
    fi
    record_user "$1" "$1 $5"
}

# user_lock NAME: locks and expires the account, and deletes nothing. It never touches the home,
# whose file system may hang.
user_lock() {
    [ "$1" != "${LOGIN_USER:-}" ] || die "we log in as $1, and would lock ourselves out"
    if id -u "$1" >/dev/null 2>&1; then
        usermod -L -e 1 "$1" || exit
        set_groups "$1" ""
    fi
}

# user_remove NAME KEY_LINES [IS_IN_SPEC]: locks the account, and tries to remove our keys. That may
# fail, since no key opens a locked account anyway. The user stays on record until their processes end.
user_remove() {
    user_lock "$1"
    [ -z "$2" ] || (edit_user_keys "$1" keys_without "$2") || true
    end_processes "$1" "${3:-0}"
    forget_removal "$1"
    record_user "$1"
}

# restore_login_keys NAME KEY_LINES: after a failed test login, puts these keys back if NAME is the
# account that we log in as. No other account's keys can have locked us out.
restore_login_keys() {
    [ "$1" != "${LOGIN_USER:-}" ] || edit_user_keys "$1" keys_plus "$2"
}

# remove_all_users: on a machine that leaves the cluster. Tries each, and exits if any is left.
remove_all_users() {
    # shellcheck disable=SC2013
    [ ! -e "$RECORDS_DIR/users" ] || for user in $(cut -d ' ' -f 1 "$RECORDS_DIR/users"); do
        [ "$user" = "${LOGIN_USER:-}" ] || try user_remove "$user" ""
    done
    end_tries
}
