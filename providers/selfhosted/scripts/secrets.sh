# shellcheck shell=sh
# Files beside slurm.conf that only Slurm's daemons may read: see secret_files.h.
#   SECRET_FILES  the names of the spec's, one to a line
#
# $RECORDS_DIR/secrets/NAME has the item's value and the file's ctime. An edit, chmod or chown changes the
# ctime, so drift shows although no hash of the secret is kept or sent.

changed_at() {
    stat -L -c %.9Z -- "$CONF_DIR/$1" 2>/dev/null
}

# Prints "NAME VALUE" for each secret file. VALUE is "changed" if its ctime is not the recorded one.
# It is "exposed" if the file is still listed as a plain file, which every host got a copy of.
observe_secret_files() {
    held=
    read_our_names
    for name in $SECRET_FILES; do
        ! has_line "$OUR_NAMES" "$name" || held="$held$name exposed$NEWLINE"
    done
    for record in "$RECORDS_DIR"/secrets/*; do
        [ -f "$record" ] || continue
        read -r value written <"$record"
        [ "$written" = "$(changed_at "${record##*/}")" ] || value=changed
        held="$held${record##*/} $value$NEWLINE"
    done
    [ -z "$held" ] || section_later secret-files "$held"
}

# forget_plain_copies NAME: deletes the copies that we made while it was a plain file. Backups of
# the site's own file are kept, but made private.
forget_plain_copies() {
    for copy in "$RECORDS_DIR"/previous*/"$1" "$RECORDS_DIR"/working*/"$1" "$RECORDS_DIR"/stage.*/"$1"; do
        rm -f "$copy" || exit
    done
    for copy in "$RECORDS_DIR"/adopted-*/"$1" "$RECORDS_DIR/replaced/$1" "$RECORDS_DIR/own/$1"; do
        [ ! -f "$copy" ] || chmod go-rwx "$copy" || exit
    done
    for list in "$RECORDS_DIR"/previous/.ours "$RECORDS_DIR"/working/.ours "$RECORDS_DIR/files"; do
        if grep -qsFx -- "$1" "$list"; then
            grep -vFx -- "$1" "$list" | put_file "$list" || exit
        fi
    done
}

# secret_file_set NAME VALUE TEXT: printf is the shell's own, so no process has TEXT as an argument.
secret_file_set() {
    owner=${SLURM_USER:-$(id -un)}
    mkdir -p "$CONF_DIR" "$RECORDS_DIR/secrets" && place=$(readlink -f "$CONF_DIR/$1") || exit
    read_our_names
    if [ -f "$place" ] && [ ! -e "$RECORDS_DIR/secrets/$1" ] && ! has_line "$OUR_NAMES" "$1"; then
        mkdir -p "$RECORDS_DIR/replaced" && (umask 077 && cp -n "$place" "$RECORDS_DIR/replaced/")
    fi
    # Write only if something differs. Hosts may share the folder, and a write by one changes the
    # ctime that the others have recorded.
    if ! printf '%s' "$3" | cmp -s - "$place" || [ "$(stat -c '%U %a' "$place")" != "$owner 600" ]; then
        new=$place.$HOST.sconverge-new
        rm -f "$new"
        if ! (umask 077 && printf '%s' "$3" >"$new" && chown "$owner" "$new" && sync "$new"); then
            rm -f "$new"
            die "cannot write $place for $owner"
        fi
        mv -f "$new" "$place" && sync "${place%/*}" || exit
    fi
    printf '%s %s\n' "$2" "$(changed_at "$1")" >"$RECORDS_DIR/secret.new" &&
        commit_file "$RECORDS_DIR/secret.new" "$RECORDS_DIR/secrets/$1" || exit
    forget_plain_copies "$1"
}

# secret_file_remove NAME: a host that had its own file before ours gets that back.
secret_file_remove() {
    rm -f "$CONF_DIR/$1" || exit
    [ ! -f "$RECORDS_DIR/own/$1" ] || mv "$RECORDS_DIR/own/$1" "$CONF_DIR/$1" || exit
    forget_plain_copies "$1"
    rm -f "$RECORDS_DIR/secrets/$1"
}

remove_all_secret_files() {
    read_our_names
    for name in $SECRET_FILES; do
        ! has_line "$OUR_NAMES" "$name" || secret_file_remove "$name"
    done
    for record in "$RECORDS_DIR"/secrets/*; do
        [ ! -f "$record" ] || secret_file_remove "${record##*/}"
    done
}
