# shellcheck shell=sh
# Installing slurm.conf and the files beside it. All are first written to the folder STAGE, and then
# each is renamed into place. $RECORDS_DIR/files lists those that we manage. This runs on every host
# at every load, so lists of names (one to a line) are handled by the shell's built-ins.

STAGE=$RECORDS_DIR/stage.$HOST
# The files to keep, if the last install spared others: see install_sparing_scripts in slurmd.sh.
STILL_WANTED=$RECORDS_DIR/wanted

is_primary() {
    [ -e "$RECORDS_DIR/cluster" ]
}

stage_begin() {
    [ ! -e "$STAGE" ] || stage_remove || exit
    mkdir -p "$STAGE" "$CONF_DIR" || exit
}

# stage_file NAME TEXT
stage_file() {
    printf '%s' "$2" >"$STAGE/$1" || exit
}

# stage_end DIGESTS PROGRAM...: checks the staged files against DIGESTS, which is as sha256sum
# prints it, and makes the PROGRAMs among them executable.
stage_end() {
    cd "$STAGE" || exit
    printf '%s' "$1" | sha256sum --check --quiet >&2 || die "the files did not arrive whole"
    shift
    [ $# = 0 ] || chmod 755 -- "$@" || exit
    cd / || exit
}

# find_place NAME: sets `place` to the file's path in CONF_DIR, or to where a link there leads.
find_place() {
    place=$CONF_DIR/$1
    [ ! -L "$place" ] || place=$(readlink -f "$place") || exit
}

# install_file FOLDER NAME: copies the file to CONF_DIR, unless an identical one is there.
install_file() {
    find_place "$2"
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

# keep_original NAME COMMON: saves a file that we do not manage before we overwrite it. If the
# controller has no such file (it is not in COMMON), it is this host's own: it is saved in own/, and
# is put back when the spec drops that name. Otherwise it is saved in replaced/.
keep_original() {
    [ ! -e "$RECORDS_DIR/own/$1" ] || rm -f "$RECORDS_DIR/own/$1"
    if [ -f "$CONF_DIR/$1" ] && [ ! -e "$RECORDS_DIR/replaced/$1" ]; then
        has_line "$2" "$1" && kept=$RECORDS_DIR/replaced || kept=$RECORDS_DIR/own
        mkdir -p "$kept" && cp -pL "$CONF_DIR/$1" "$kept/" || exit
    fi
}

# list_files COMMON NEW: adds the files that are about to be written, NEW, to our list. That comes
# first, so that a kill cannot leave a file unlisted. COMMON names the files that the controller has
# now. Those are listed too: one that came with an adopted cluster may be dropped from the spec
# before we ever write it.
list_files() {
    read_our_names
    unlisted=
    for name in $2 $1; do
        has_line "$OUR_NAMES$unlisted" "$name" && continue
        # Skip a file that the spec drops, if an earlier try has already put this host's own back.
        has_line "$2" "$name" || [ ! -e "$RECORDS_DIR/own/$name" ] || continue
        keep_original "$name" "$1"
        [ "$name" = slurm.conf ] || unlisted=$unlisted$name$NEWLINE
    done
    [ -z "$unlisted" ] || printf '%s' "$OUR_NAMES$unlisted" | put_file "$RECORDS_DIR/files" || exit
}

# Sets STAGED_NAMES to the names of the staged files.
read_staged_names() {
    STAGED_NAMES=
    for path in "$STAGE"/*; do
        [ ! -e "$path" ] || STAGED_NAMES=$STAGED_NAMES${path##*/}$NEWLINE
    done
}

# stage_install COMMON WANTED: installs the staged files. COMMON is as for list_files, and WANTED
# names the files that this host is to keep. Slurm reads whatever is beside slurm.conf, so unwanted
# files are removed now, before the load.
stage_install() {
    read_staged_names
    list_files "$1" "$STAGED_NAMES"
    install_from "$STAGE"
    drop_leftovers "$2"
}

# replace_conf COMMON WANTED TEXT OLD_FILE_WORKS: as stage_install, if only slurm.conf is new. This is
# the commonest load, so it starts few processes. OLD_FILE_WORKS is 1 if the change is only for
# slurmctld. The folder is then not synced: a power cut may bring the old file back, which does no
# harm, and the next snapshot finds it.
replace_conf() {
    list_files "$1" slurm.conf
    find_place slurm.conf
    new=$place.$HOST.sconverge-new
    printf '%s' "$3" >"$new" && copy_owner_and_mode "$place" "$new" && sync "$new" && mv -f "$new" "$place" || exit
    [ "$4" = 1 ] || sync "${place%/*}" || exit
    drop_leftovers "$2"
}

# save_files FOLDER COMMON: copies all that stage_install may change, for restore_files.
save_files() {
    folder=$1
    read_our_names
    [ ! -e "$folder.new" ] || rm -rf "$folder.new" || exit
    need_folder "$RECORDS_DIR" && mkdir -m 700 "$folder.new" && printf '%s' "$OUR_NAMES" >"$folder.new/.ours" || exit
    names=
    for path in "$STAGE"/* $OUR_NAMES $2; do
        name=${path##*/}
        [ ! -e "$CONF_DIR/$name" ] || has_line "$names" "$name" || names=$names$name$NEWLINE
    done
    # shellcheck disable=SC2086
    [ -z "$names" ] || (cd "$CONF_DIR" && cp -pL $names "$folder.new/") || exit
    [ ! -e "$folder" ] || rm -rf "$folder" || exit
    mv "$folder.new" "$folder" || exit
}

# restore_files FOLDER
restore_files() {
    install_from "$1"
    drop_leftovers "$(ls "$1")"
    put_file "$RECORDS_DIR/files" <"$1/.ours" || exit
}

stage_remove() {
    rm -rf "$STAGE"
}

# drop_leftovers WANTED: removes each file of ours that is not in WANTED, or puts the host's own
# back in its place.
drop_leftovers() {
    [ ! -e "$STILL_WANTED" ] || rm -f "$STILL_WANTED" || exit
    read_our_names
    remaining=
    for name in $OUR_NAMES; do
        if has_line "$1" "$name"; then
            remaining=$remaining$name$NEWLINE
        elif [ -e "$RECORDS_DIR/own/$name" ]; then
            install_file "$RECORDS_DIR/own" "$name"
        else
            rm -f "$CONF_DIR/$name"
        fi
    done
    [ "$remaining" = "$OUR_NAMES" ] || printf '%s' "$remaining" | put_file "$RECORDS_DIR/files" || exit
}

# link_site_files FOLDER: links the files of CONF_DIR that we do not manage into FOLDER, except for
# keys. A file of ours that FOLDER lacks is not linked, since the change removes it.
link_site_files() {
    read_our_names
    folder=$1
    set --
    for path in "$CONF_DIR"/*; do
        name=${path##*/}
        case $name in slurm.conf | *.key | *.jwks | *.pem) continue ;; esac
        [ ! -e "$path" ] || [ -e "$folder/$name" ] || has_line "$OUR_NAMES" "$name" || set -- "$@" "$path"
    done
    [ $# = 0 ] || ln -s "$@" "$folder/"
}
