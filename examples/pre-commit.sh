#!/bin/sh
# Refuses a commit whose specs are invalid. It checks what is staged, not the working files.
#
#   install -m 755 pre-commit.sh "$(git rev-parse --git-path hooks)/pre-commit"
set -eu

staged=$(mktemp -d)
trap 'rm -rf "$staged"' EXIT
trap 'exit 1' HUP INT TERM

# Every file, since a spec may extend or include any of them.
git checkout-index --all --prefix="$staged/"
cd "$staged"
sconverge validate
