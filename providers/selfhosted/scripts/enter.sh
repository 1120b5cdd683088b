# shellcheck shell=sh
# `exec` on `local`: runs its arguments on the login node. `prepare` is a script that prints the
# arguments of bwrap; it runs apart, so that the command keeps the user's folder and environment.
arguments=$(eval "${prepare:?}") || exit
export SLURM_CONF
IFS='
'
set -f
# shellcheck disable=SC2086
exec bwrap $arguments --die-with-parent -- "$@"
