# shellcheck shell=sh
# A `local` host: this machine's files under another host name, with the volumes on top. No mount
# is made on the machine, and no folder to mount on: where one is missing, its parent is rebuilt
# in memory from the parent's entries.

EXTRA_BINDS=

tmpfs_folder() {
    printf '%s/%.16s' "$SHM" "$(printf '%s' "$1" | sha256sum)"
}

# "MOUNT<tab>OPTION<tab>SOURCE" for each bind, parents first.
list_binds() {
    [ ! -e "$FSTAB" ] || while read -r source field type options _; do
        mount=$(realpath -m -- "$(fstab_plain "$field")")
        source=$(fstab_plain "$source")
        if [ "$type" = tmpfs ]; then
            source=$(tmpfs_folder "$field")
            (umask 077 && mkdir -p "$SHM")
            [ ! -L "$SHM" ] && [ "$(stat -c %u "$SHM")" = "$(id -u)" ] || die "$SHM is not ours"
            [ -d "$source" ] || { mkdir -p "$source" && chmod 1777 "$source"; } || exit
        fi
        [ -d "$source" ] || die "the volume's source $source is not a folder; make it first"
        case $(readlink -f "$SHORT")/ in "$mount"/*)
            die "a volume at $mount would hide the state folder; mount it elsewhere" ;;
        esac
        case ,$options, in *,ro,*) option=--ro-bind ;; *) option=--bind ;; esac
        printf '%s\t%s\t%s\n' "$mount" "$option" "$source"
    done <"$FSTAB" || exit
    [ -z "$EXTRA_BINDS" ] || printf '%s\n' "$EXTRA_BINDS" | while IFS=$TAB read -r source mount; do
        [ -z "$source" ] || printf '%s\t--ro-bind\t%s\n' "$mount" "$source"
    done
}

# Prints the nearest existing parent of each missing mount point, except those inside a volume.
list_parents() {
    outer=$NEWLINE
    while IFS=$TAB read -r mount _; do
        case $mount in "" | "$outer"/*) continue ;; esac
        outer=$mount
        [ ! -e "$mount" ] || continue
        until [ -d "$mount/" ]; do mount=${mount%/*}; done
        printf '%s\n' "${mount:-/}"
    done | sort -u
}

# require_inner_points BINDS: a volume that is mounted inside another needs its mount point to
# exist. Otherwise bwrap would create it in the outer volume's source folder.
require_inner_points() {
    printf '%s\n' "$1" | while IFS=$TAB read -r mount _; do
        point=$(printf '%s\n' "$1" | while IFS=$TAB read -r outer _ source; do
            case $mount in "$outer"/*) printf '%s\n' "$source${mount#"$outer"}" ;; esac
        done | tail -n 1)
        case $point in "" | "$SHM"/*) continue ;; esac
        [ -d "$point" ] || die "make the folder $point first: the volume at $mount is mounted on it"
    done
}

rebuild() {
    [ "$1" = / ] || printf '%s\n' --tmpfs "$1"
    for entry in "${1%/}"/* "${1%/}"/.[!.]*; do
        case $entry in *"$NEWLINE"*) continue ;; esac
        if [ -L "$entry" ]; then
            printf '%s\n' --symlink "$(readlink "$entry")" "$entry"
        elif [ -e "$entry" ]; then
            printf '%s\n' --dev-bind-try "$entry" "$entry"
        fi
    done
}

# The arguments of bwrap, one to a line.
host_arguments() {
    [ -e "$BASE/names" ] ||
        printf '127.0.0.1 localhost login\n%s\n' "$(cat /etc/hosts)" >"$BASE/names" || exit
    binds=$(list_binds) || exit
    case $binds in *"$NEWLINE"*)
        binds=$(printf '%s\n' "$binds" | sort)
        require_inner_points "$binds" || exit
        ;;
    esac
    parents=
    [ -z "$binds" ] || parents=$(printf '%s\n' "$binds" | list_parents)
    is_root || echo --unshare-user
    # slurmctld runs only on the host that SlurmctldHost names.
    if has_role controller; then name=localhost; else name=$HOST; fi
    printf '%s\n' --unshare-uts --hostname "$name"
    [ "${parents%%"$NEWLINE"*}" = / ] || printf '%s\n' --dev-bind / /
    [ -z "$parents" ] || printf '%s\n' "$parents" | while IFS= read -r parent; do
        rebuild "$parent"
    done
    hosts_file=/etc/hosts
    [ ! -L /etc ] && [ ! -L /etc/hosts ] || hosts_file=$(readlink -f /etc/hosts)
    printf '%s\n' --ro-bind "$BASE/names" "$hosts_file"
    [ -z "$binds" ] || printf '%s\n' "$binds" | while IFS=$TAB read -r mount option source; do
        printf '%s\n' "$option" "$source" "$mount"
    done
    # Rebuilt folders are in memory, so make them read-only: a job's files there would be lost.
    [ -z "$parents" ] || printf '%s\n' "$parents" | sed -n 's/./--remount-ro\n&/p'
}

# on_host COMMAND...
on_host() {
    (
        arguments=$(host_arguments) || exit
        enter "$arguments" "$@"
    )
}

# For trial.sh, which also runs before the cluster's folder exists.
on_trial_host() {
    (BASE=$CHECK && on_host "$@")
}
