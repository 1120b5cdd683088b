# shellcheck shell=sh
# As remote/scripts/enter.sh, but the login shell runs this itself, which saves a process at each
# visit. So it must mean the same to csh and fish, and name only variables that sshd sets.
exec env -i PATH="$PATH" HOME="$HOME" LOGIN_USER="$USER" sh -s
