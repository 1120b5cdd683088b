#!/bin/sh
# Usage: install.sh PROGRAM | install.sh --remove
# Installs that build of sconverge under $DESTDIR$PREFIX, with all that goes with it, or removes it.
set -eu
umask 022

: "${PREFIX:=/usr/local}" "${DESTDIR:=}"
PREFIX=${PREFIX%/}
case $PREFIX/ in
[!/]* | *[!A-Za-z0-9/_.+@-]*)
    echo "PREFIX must be an absolute path of letters, digits and _ . + @ -, not \"$PREFIX\"" >&2
    exit 1
    ;;
esac

top=$(dirname "$0")/..
root=$DESTDIR$PREFIX
binary=$root/bin/sconverge
man=$root/share/man/man1/sconverge.1
bash=$root/share/bash-completion/completions/sconverge
zsh=$root/share/zsh/${ZSH_FUNCTIONS:-site-functions}/_sconverge
unit=$root/lib/systemd/system/sconverge.service
data=$root/share/sconverge
manual=$root/share/doc/sconverge

# write FILE COMMAND...: what the command prints becomes the file, with its paths under PREFIX.
write() {
    target=$1
    shift
    text=$("$@")
    mkdir -p "${target%/*}"
    printf '%s\n' "$text" | sed -E "s#/usr/local/(bin|share|share/doc)/sconverge#$PREFIX/\1/sconverge#" >"$target"
}

# The manual keeps its links, but for those into the source code.
page() {
    sed -E 's#\[([^]]*)\]\((\.\./)*(packaging|providers|reconciler|tests|tools|Makefile)[^)]*\)#\1#g' "$1"
}

install_manual() {
    (cd "$top" && find LICENSE README.md docs examples specs -type f) | while read -r file; do
        case $file in
        *.md) mkdir -p "$(dirname "$manual/$file")" && page "$top/$file" >"$manual/$file" ;;
        *.sh) install -D -m 755 "$top/$file" "$manual/$file" ;;
        *.service) write "$manual/$file" cat "$top/$file" ;;
        *) install -D -m 644 "$top/$file" "$manual/$file" ;;
        esac
    done
    ln -s ../../sconverge/schemas "$manual/schemas"
}

program=${1:?name the program to install, or pass --remove}
rm -rf "$data" "$manual"
if [ "$program" = --remove ]; then
    rm -f "$binary" "$man" "$bash" "$zsh" "$unit"
    exit
fi
install -D -m 755 "$program" "$binary"
write "$man" "$program" reference man
write "$bash" "$program" completion bash
write "$zsh" "$program" completion zsh
write "$unit" cat "$top/examples/sconverge.service"
install -D -m 644 -t "$data/schemas" "$top"/schemas/*
install_manual
echo "Installed $binary"
