# shellcheck shell=sh
# Our lines in files that we share with others: fstab and authorized_keys.

# fstab_with FILE MOUNT_FIELD LINE: the file without our entry for that mount, plus LINE if any.
fstab_with() {
    [ ! -e "$1" ] || MOUNT=$2 awk '
        !($1 !~ /^#/ && $2 == ENVIRON["MOUNT"] && $4 ~ /(^|,)x-sconverge=/)' "$1" || return
    [ -z "$3" ] || printf '%s\n' "$3"
}

# keys_with FILE LINES: prints authorized_keys with LINES in place of the lines that we wrote.
keys_with() {
    [ ! -e "$1" ] || awk '!(NF == 3 && $1 !~ /^#/ && $3 ~ /^sconverge:/)' "$1" || return
    printf '%s' "$2"
}

# keys_without FILE LINES: prints the file without those of our lines whose key is in LINES.
keys_without() {
    [ ! -e "$1" ] || LINES=$2 awk '
        BEGIN { split(ENVIRON["LINES"], words); for (i in words) gone[words[i]] = 1 }
        !(NF == 3 && $1 !~ /^#/ && $3 ~ /^sconverge:/ && ($2 in gone))' "$1"
}

# keys_revoke FILE LINES: as keys_without. Another line with one of those keys would keep it
# working, so that line is turned into a comment.
keys_revoke() {
    [ ! -e "$1" ] || LINES=$2 awk '
        BEGIN {
            split(ENVIRON["LINES"], lines, "\n")
            for (i in lines) if (split(lines[i], words) > 1) gone[words[2]] = gone[words[2] "\r"] = 1
        }
        $1 !~ /^#/ && NF == 3 && $3 ~ /^sconverge:/ && ($2 in gone) { next }
        $1 !~ /^#/ { for (i = 1; i <= NF; i++) if ($i in gone) { printf "# revoked by sconverge: "; break } }
        { print }' "$1"
}

# keys_plus FILE LINES: the file with these lines too.
keys_plus() {
    keys_without "$1" "$2" && printf '%s' "$2"
}

# fstab_plain FIELD: decodes fstab's octal escapes, such as \040 for a space.
fstab_plain() {
    case $1 in
    *\\*) printf '%b' "$(printf '%s' "$1" | sed 's/\\/\\0/g')" ;;
    *) printf '%s' "$1" ;;
    esac
}
