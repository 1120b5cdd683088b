# shellcheck shell=sh
# Root's keys and the users on `ssh`. $MARKS/users has "NAME GROUPS" for each user that we manage.

root_keys() {
    readlink -m ~root/.ssh/authorized_keys
}

# Until a fresh login has proved new keys, the old ones are what the host has.
observe_keys() {
    if [ -e "$MARKS/keys.old" ]; then
        cat "$MARKS/keys.old"
    elif [ -e "$(root_keys)" ] || [ "$(id -u)" != 0 ]; then
        cat "$(root_keys)"
    fi
}

# keys_set LINES: if that takes a key away, the old file returns by itself unless keys_keep is run.
keys_set() {
    keys=$(root_keys)
    mkdir -p "$MARKS" || exit
    umask 077
    mkdir -p "${keys%/*}" && touch "$keys" && keys_with "$keys" "$1" >"$keys.sconverge-new" || exit
    if [ -e "$MARKS/keys.old" ] || grep -qFxvf "$keys.sconverge-new" "$keys"; then
        [ -e "$MARKS/keys.old" ] || put_file "$MARKS/keys.old" <"$keys" || exit
        echo $$ >"$MARKS/keys.turn"
        # shellcheck disable=SC2016
        setsid sh -c 'sleep 30; [ "$(cat "$0.turn")" = "$2" ] && cat "$0.old" >"$1" && rm "$0.old"' \
            "$MARKS/keys" "$keys" $$ </dev/null >/dev/null 2>&1 &
    fi
    commit_file "$keys.sconverge-new" "$keys" || exit
    umask 022
}

keys_keep() {
    rm -f "$MARKS/keys.old" "$MARKS/keys.turn"
}

keys_undo() {
    [ ! -e "$MARKS/keys.old" ] || put_file "$(root_keys)" <"$MARKS/keys.old" || exit
    keys_keep
}

# as_user NAME COMMAND...: a home is its user's, who can fill it with links to root's files.
as_user() {
    as_name=$1
    shift
    timeout 20 setpriv --reuid "$as_name" --regid "$(id -g "$as_name")" --clear-groups "$@"
}

# our_user_keys NAME HOME: nothing that one user does to the file may hide the other users from us.
# shellcheck disable=SC2016
our_user_keys() {
    [ "$(id -u)" = 0 ] || return
    as_user "$1" sh -c '[ ! -f "$0" ] || exec head -c 1000000 "$0"' "$2/.ssh/authorized_keys" | tr -d '\0'
}

observe_users() {
    section users cat "$MARKS/users"
    # shellcheck disable=SC2046
    accounts=$(getent passwd $(cut -d ' ' -f 1 "$MARKS/users"))
    section_text passwd "$accounts"
    section group cat /etc/group
    # shellcheck disable=SC2016
    section expired awk -F : '$8 == 1 { print $1 }' /etc/shadow
    [ "$KEEPS_KEYS" = 0 ] || printf '%s\n' "$accounts" | while IFS=: read -r name _ _ _ _ home _; do
        [ -z "$name" ] || section "keys of $name" our_user_keys "$name" "$home"
    done
}

# record_user NAME [LINE]
record_user() {
    { grep -sv "^$1 " "$MARKS/users"; [ $# = 1 ] || printf '%s\n' "$2"; } >"$MARKS/users.new"
    commit_file "$MARKS/users.new" "$MARKS/users" || exit
}

# write_user_keys NAME HOME LINES: hosts that share the home may be doing the same.
# shellcheck disable=SC2016
write_user_keys() {
    file=$2/.ssh/authorized_keys
    as_user "$1" sh -c '[ ! -f "$0" ] || { [ "$(wc -c <"$0")" -le 900000 ] && cat "$0"; }' "$file" \
        >"$MARKS/user.keys" || die "$1 cannot read $file, or it is far too long"
    keys_with "$MARKS/user.keys" "$3" >"$MARKS/user.keys.new" || exit
    cmp -s "$MARKS/user.keys" "$MARKS/user.keys.new" || as_user "$1" sh -c \
        'umask 077 && mkdir -p "${0%/*}" && file=$(readlink -f "$0") && cat >"$file.$1" && mv -f "$file.$1" "$file"' \
        "$file" "$HOST" <"$MARKS/user.keys.new" || exit
    rm -f "$MARKS/user.keys" "$MARKS/user.keys.new"
}

# set_groups NAME GROUPS: leaves only those that we put the user in. A missing group gets an id that
# follows from its name, and so is the same on every host.
set_groups() {
    for group in $(sed -n "s/^$1 //p" "$MARKS/users" 2>/dev/null | tr , ' '); do
        case ,$2, in *,"$group",*) ;; *) gpasswd -d "$1" "$group" >/dev/null 2>&1 ;; esac
    done
    for group in $(printf '%s' "$2" | tr , ' '); do
        sum=$(printf '%s' "$group" | cksum)
        getent group "$group" >/dev/null || groupadd -g $((40000 + ${sum%% *} % 20000)) "$group" || exit
    done
    [ -z "$2" ] || usermod -a -G "$2" "$1" || exit
}

# user_set NAME UID GID HOME GROUPS KEYS
user_set() {
    mkdir -p "$MARKS" || exit
    has=$(id -u "$1" 2>/dev/null)
    [ "${has:-$2}" = "$2" ] ||
        die "$1 has uid $has here, and would lose its files: set that uid in the spec, or change it by hand"
    place=$(getent passwd "$1" | cut -d : -f 4,6)
    [ "${place:-$3:$4}" = "$3:$4" ] || grep -qs "^$1 " "$MARKS/users" ||
        die "$1 has the gid and home $place here, not $3:$4, and would lose its files: make the two agree first"
    getent group "$3" >/dev/null || groupadd -g "$3" "$1" ||
        die "no group has the gid $3: make one, or set users.$1.gid to that of the group $1"
    if [ -z "$has" ]; then
        shell=/bin/bash
        [ -x $shell ] || shell=/bin/sh
        # With no password at all, sshd takes the account for locked.
        useradd -M -N -u "$2" -g "$3" -d "$4" -s $shell -p '*' "$1" || exit
    else
        [ "$place" = "$3:$4" ] || usermod -g "$3" -d "$4" "$1" || exit
        if [ "$(getent shadow "$1" | cut -d : -f 8)" = 1 ]; then
            usermod -e '' -U "$1" >/dev/null || exit
        fi
    fi
    set_groups "$1" "$5"
    if [ -z "$HOMES" ] || has_role login || has_role worker; then
        [ -z "$HOMES" ] || findmnt -n -M "$HOMES" >/dev/null || refuse "$HOMES, which has the homes, is not mounted"
        [ -d "$4" ] || install -d -m 700 -o "$2" -g "$3" "$4" || exit
    fi
    if [ "$KEEPS_KEYS" = 1 ] && [ -d "$4" ]; then
        write_user_keys "$1" "$4" "$6"
    elif [ -n "$6" ]; then
        die "$HOST has no $4 for the keys of $1: name a login node in provider.login, which mounts $HOMES"
    fi
    record_user "$1" "$1 $5"
}

# user_lock NAME: the account and its home stay.
user_lock() {
    [ "$1" != "${LOGIN_USER:-}" ] || die "we log in as $1, and would lock ourselves out"
    if id -u "$1" >/dev/null 2>&1; then
        usermod -L -e 1 "$1" || exit
        set_groups "$1" ""
        home=$(getent passwd "$1" | cut -d : -f 6)
        # No key opens a locked account, so a file that we cannot edit may stay.
        [ "$KEEPS_KEYS" = 0 ] || [ ! -d "$home" ] || (write_user_keys "$1" "$home" "")
    fi
    record_user "$1"
}
