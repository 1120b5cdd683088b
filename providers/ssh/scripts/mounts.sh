# shellcheck shell=sh
# Volumes on `ssh`, as marked entries in /etc/fstab. Nothing here forces an unmount or deletes.

# folder_exists PATH: ends the script if its file system does not answer.
folder_exists() {
    bounded test -d "$1" 2>/dev/null
    case $? in 0) return 0 ;; 124) refuse "$1 does not answer" ;; esac
    return 1
}

# is_mount_point PATH: asks the kernel's table, and never the file system.
is_mount_point() {
    findmnt -n --nocanonicalize -M "$1" >/dev/null
}

# Prints the spec's mount points that are plain folders which a job may be using: they have files, or
# others than root can write there, or the volume is read-only. For a lost volume, one in `entries`,
# only files count, as jobs want it back. Those in `points` are mounted, and are never entered, since
# their server may be gone. A parent folder may hang for the same reason, so `find` has a time limit.
covered_folders() {
    covered=
    while IFS= read -r field; do
        has_line "$points" "$field" && continue
        set -- ! -empty -o ! -uid 0 -o -perm /022
        ! has_line "$READ_ONLY_MOUNTS" "$field" || set -- -true
        case $entries in *" $field "*) set -- ! -empty ;; esac
        first=$(bounded find "$(fstab_plain "$field")" -maxdepth 0 -type d \( "$@" \) -print 2>/dev/null)
        if [ $? = 124 ]; then
            section_later hung "$(fstab_plain "$field")"
            return
        fi
        # A volume inside one that must wait is mounted after it.
        for outer in $covered; do
            case $field in "$outer"/*) first=$outer ;; esac
        done
        [ -z "$first" ] || covered=$covered$field$NEWLINE
    done <<END
$MOUNTS
END
    section_later covered "$covered"
}

ALL_MOUNTED=/run/sconverge.mounts

# find_mounted WANTED: sets `points` to the mount points in use, or to at least those among WANTED.
# Reading the kernel's table takes a process, which is a quarter of the work of a snapshot here. So
# when all of WANTED are mounted, a run that may write saves the table's digest, which
# observe_digests takes anyway. While that digest matches, the table is not read.
find_mounted() {
    if [ -n "$mounts_sum" ] && read_short "$ALL_MOUNTED" && [ "$SHORT_TEXT" = "$mounts_sum$NEWLINE$1" ]; then
        points=$1
        return 0
    fi
    points=$(cut -d ' ' -f 5 /proc/self/mountinfo) || return
    [ "$WRITING" = 1 ] && [ -d "$RECORDS_DIR" ] || return 0
    for point in $1; do
        has_line "$points" "$point" || return 0
    done
    # The digest counts only if the table was the same before and after it was read.
    [ "$(sha256sum </proc/self/mountinfo)" != "$mounts_sum  -" ] ||
        printf '%s\n%s' "$mounts_sum" "$1" 2>/dev/null >"$ALL_MOUNTED" || true
}

observe_volumes() {
    entries='' wanted_points=$MOUNTS
    [ ! -r /etc/fstab ] || while read -r device point rest || [ -n "$device" ]; do
        case $rest in *x-sconverge=*)
            entries="$entries$device $point $rest$NEWLINE"
            has_line "$wanted_points" "$point" || wanted_points=$wanted_points$NEWLINE$point
            ;;
        esac
    done </etc/fstab
    [ -n "$entries" ] || { [ -n "$MOUNTS" ] && has_role worker; } || return 0
    section_later fstab "$entries"
    find_mounted "$wanted_points" || return 0
    section_later mounted "$points"
    [ -z "$MOUNTS" ] || ! has_role worker || covered_folders
}

# fstab_entry MOUNT_FIELD ours|theirs
fstab_entry() {
    [ ! -e /etc/fstab ] || MOUNT=$1 WHOSE=$2 awk '
        $1 !~ /^#/ && ($2 == ENVIRON["MOUNT"] || $2 == ENVIRON["MOUNT"] "/") &&
            ($4 ~ /(^|,)x-sconverge=/) == (ENVIRON["WHOSE"] == "ours")' /etc/fstab
}

is_mounted() {
    is_mount_point "$point"
}

# has_source LINE: is the source of this fstab line what is mounted at `point`? It can be mounted
# without being in fstab if we were killed in between, or an admin mounted it.
has_source() {
    source=$(fstab_plain "${1%% *}")
    [ "$(findmnt -n --nocanonicalize -o SOURCE -M "$point" | tail -n 1)" = "$source" ] ||
        [ "$(bounded stat -c %d:%i -- "$source" 2>/dev/null || echo none)" = "$(stat -c %d:%i -- "$point")" ]
}

# has_access LINE: does the mount at `point` agree with the line on being read-only?
has_access() {
    options=${1% 0 0}
    case ,${options##* }, in *,ro,*) access=ro ;; *) access=rw ;; esac
    [ "$(findmnt -n --nocanonicalize -o VFS-OPTIONS -M "$point" | tail -n 1 | cut -d , -f 1)" = $access ]
}

# mount_line LINE: mounts it from a temporary fstab, so that /etc/fstab changes only after the mount
# has worked.
mount_line() {
    made=
    [ -d "$point" ] || { mkdir -p -- "$point" && made=1; } || return
    printf '%s\n' "$1" >"$RECORDS_DIR/fstab.try" || return
    timeout -k 5 120 mount -T "$RECORDS_DIR/fstab.try" --target "$point" >&2
    rm -f "$RECORDS_DIR/fstab.try"
    # mount exits 0 for a missing device under the option nofail.
    is_mounted && return 0
    [ -z "$made" ] || rmdir -- "$point"
    return 1
}

# Dies if a mount at `point` would hide another.
require_nothing_below() {
    below=$(findmnt -n -l --nocanonicalize -o TARGET | POINT=$point/ awk 'index($0, ENVIRON["POINT"]) == 1 { print; exit }')
    [ -z "$below" ] ||
        die "a volume at $point would hide what is mounted at $below: take that one out of the spec first, and list it after the outer one"
}

unmount() {
    said=$(timeout -k 5 120 umount -- "$point" 2>&1) || case $said in
    *busy*) refuse "$point is in use, and is never unmounted by force" ;;
    *) die "cannot unmount $point: ${said:-timed out}" ;;
    esac
}

# volume_set MOUNT_FIELD LINE: an empty line removes the volume.
volume_set() {
    point=$(fstab_plain "$1")
    old=$(fstab_entry "$1" ours)
    need_folder "$RECORDS_DIR" || exit
    if [ -n "$2" ]; then
        folder_exists "$point"
        [ -z "$(fstab_entry "$1" theirs)" ] ||
            die "/etc/fstab has another entry for $point: delete that line, but leave it mounted"
        [ "$(realpath -m -- "$point")" = "$point" ] ||
            die "$point leads to $(realpath -m -- "$point"): mount the volume there"
    fi
    if [ -n "$old" ] && [ "$old" != "$2" ] && is_mounted; then
        unmount
    fi
    if [ -z "$2" ]; then
        :
    elif is_mounted; then
        has_source "$2" || die "something else is mounted at $point"
        has_access "$2" || die "$point is mounted, but not as readOnly says: unmount it, or change that"
    elif require_nothing_below && ! mount_line "$2"; then
        [ -z "$old" ] || [ "$old" = "$2" ] || mount_line "$old"
        die "cannot mount $point; /etc/fstab is as it was"
    fi
    [ "$old" != "$2" ] || return 0
    fstab=$(readlink -f /etc/fstab)
    fstab_with "$fstab" "$1" "$2" >"$fstab.sconverge-new" && commit_file "$fstab.sconverge-new" "$fstab" || exit
    [ ! -d /run/systemd/system ] || systemctl daemon-reload
}
