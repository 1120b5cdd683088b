# shellcheck shell=sh
# slurm.conf and the files beside it are staged together, and then renamed into place.

STAGE=$MARKS/stage.$HOST

is_primary() {
    [ -e "$MARKS/cluster" ]
}

stage_begin() {
    rm -rf "$STAGE" && mkdir -p "$STAGE" "$CONF_DIR" || exit
}

# stage_file NAME MODE SHA256 TEXT
stage_file() {
    printf '%s' "$4" >"$STAGE/$1" && chmod "$2" "$STAGE/$1" || exit
    [ "$(sha256sum <"$STAGE/$1")" = "$3  -" ] || die "$1 did not arrive whole"
}

# install_file FOLDER NAME: moves it to CONF_DIR, unless the same is there.
install_file() {
    place=$(readlink -f "$CONF_DIR/$2") || exit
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

staged_names() {
    for path in "$STAGE"/*; do
        [ "${path##*/}" = slurm.conf ] || printf '%s\n' "${path##*/}"
    done
}

# keep_originals COMMON: copies what we are about to overwrite for the first time. A file that the
# controller lacks is this host's own, and returns when the spec drops it.
keep_originals() {
    for path in "$STAGE"/*; do
        name=${path##*/}
        if [ ! -f "$CONF_DIR/$name" ] || [ -e "$MARKS/replaced/$name" ] || [ -e "$MARKS/own/$name" ] ||
            grep -qsFx -- "$name" "$MARKS/files"; then
            continue
        fi
        printf '%s\n' "$1" | grep -qFx -- "$name" && kept=$MARKS/replaced || kept=$MARKS/own
        mkdir -p "$kept" && cp -pL "$CONF_DIR/$name" "$kept/" || exit
    done
}

# stage_install COMMON, which has the names of the controller's files, one to a line. A file is
# listed as ours before it is written.
stage_install() {
    keep_originals "$1"
    listed=$({ cat "$MARKS/files" 2>/dev/null; staged_names; } | sort -u)
    [ "$listed" = "$(cat "$MARKS/files" 2>/dev/null)" ] ||
        printf '%s\n' "$listed" | put_file "$MARKS/files" || exit
    install_from "$STAGE"
}

# Once the new slurm.conf is loaded, the files that were ours and are no longer staged can go.
stage_finish() {
    if [ -e "$MARKS/files" ] && [ "$(staged_names)" != "$(cat "$MARKS/files")" ]; then
        while IFS= read -r name; do
            if [ -z "$name" ] || [ -e "$STAGE/$name" ]; then
                continue
            elif [ -e "$MARKS/own/$name" ]; then
                install_file "$MARKS/own" "$name"
                rm -f "$MARKS/own/$name"
            else
                rm -f "$CONF_DIR/$name"
            fi
        done <"$MARKS/files"
        staged_names | put_file "$MARKS/files" || exit
    fi
    rm -rf "$STAGE"
}
