# shellcheck shell=sh disable=SC3038 # only bash reaches `exec -c`
# As remote/scripts/enter.sh, but the login shell runs this itself, which saves a process at each
# visit. So it must mean the same to csh and fish, and name only variables that sshd sets.
# bash can empty the environment without `env`, which saves another.
test "$SHELL" != /bin/bash || test "$0" != bash || exec -c sh -s "$PATH" "$HOME" "$USER"
exec env -i sh -s "$PATH" "$HOME" "$USER"
