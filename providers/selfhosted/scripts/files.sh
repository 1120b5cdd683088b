# shellcheck shell=sh
# slurm.conf and the files beside it are staged together, and then renamed into place. This runs on
# every host at every load, so lists of names, one to a line, are handled without a process.

STAGE=$MARKS/stage.$HOST

is_primary() {
    [ -e "$MARKS/cluster" ]
}

stage_begin() {
    [ ! -e "$STAGE" ] || stage_remove || exit
    mkdir -p "$STAGE" "$CONF_DIR" || exit
}

# stage_file NAME TEXT
stage_file() {
    printf '%s' "$2" >"$STAGE/$1" || exit
}

# stage_end DIGESTS PROGRAM...: DIGESTS is as sha256sum prints it.
stage_end() {
    cd "$STAGE" && chmod 644 ./* || exit
    printf '%s' "$1" | sha256sum --check --quiet >&2 || die "the files did not arrive whole"
    shift
    [ $# = 0 ] || chmod 755 -- "$@" || exit
    cd / || exit
}

# install_file FOLDER NAME: moves it to CONF_DIR, unless the same is there.
install_file() {
    place=$CONF_DIR/$2
    [ ! -L "$place" ] || place=$(readlink -f "$place") || exit
    cmp -s "$1/$2" "$place" || {
        cp -p "$1/$2" "$place.sconverge-new" && commit_file "$place.sconverge-new" "$place"
    } || exit
    [ ! -x "$1/$2" ] || [ -x "$place" ] || chmod a+x "$place" || exit
}

# slurm.conf goes last, so that it never names a script that is not there yet.
install_from() {
    for path in "$1"/*; do
        [ ! -e "$path" ] || [ "${path##*/}" = slurm.conf ] || install_file "$1" "${path##*/}"
    done
    [ ! -e "$1/slurm.conf" ] || install_file "$1" slurm.conf
}

# keep_original NAME COMMON: copies what we are about to overwrite for the first time. A file that
# the controller lacks is this host's own, and returns when the spec drops it.
keep_original() {
    if [ -f "$CONF_DIR/$1" ] && [ ! -e "$MARKS/replaced/$1" ] && [ ! -e "$MARKS/own/$1" ]; then
        has_line "$2" "$1" && kept=$MARKS/replaced || kept=$MARKS/own
        mkdir -p "$kept" && cp -pL "$CONF_DIR/$1" "$kept/" || exit
    fi
}

# stage_install COMMON, which names the controller's files. A file is listed as ours before it is
# written. So is one that we adopted with the cluster, which may go before we ever write it.
stage_install() {
    read_our_names
    unlisted=
    for path in "$STAGE"/* $1; do
        name=${path##*/}
        has_line "$OUR_NAMES$unlisted" "$name" && continue
        keep_original "$name" "$1"
        [ "$name" = slurm.conf ] || unlisted=$unlisted$name$NEWLINE
    done
    [ -z "$unlisted" ] || printf '%s' "$OUR_NAMES$unlisted" | put_file "$MARKS/files" || exit
    install_from "$STAGE"
}

stage_remove() {
    rm -rf "$STAGE"
}

# find_leftovers WANTED: sets `leftovers` to our files that are not among those. Fails if none is.
find_leftovers() {
    read_our_names
    leftovers='' remaining='' rest=$OUR_NAMES
    while [ -n "$rest" ]; do
        name=${rest%%"$NEWLINE"*} rest=${rest#*"$NEWLINE"}
        if has_line "$1" "$name"; then
            remaining=$remaining$name$NEWLINE
        else
            leftovers=$leftovers$name$NEWLINE
        fi
    done
    [ -n "$leftovers" ]
}

# drop_leftovers WANTED: only once Slurm has loaded a slurm.conf that does without them.
drop_leftovers() {
    find_leftovers "$1" || return 0
    printf '%s' "$leftovers" | while IFS= read -r name; do
        if [ -e "$MARKS/own/$name" ]; then
            install_file "$MARKS/own" "$name"
            rm -f "$MARKS/own/$name"
        else
            rm -f "$CONF_DIR/$name"
        fi
    done || exit
    printf '%s' "$remaining" | put_file "$MARKS/files" || exit
}
