# shellcheck shell=sh
# `sconverge exec` on `local`: runs this script's arguments in the login node's namespaces. enter.sh
# comes before it, and so do SLURM_CONF and `prepare`, a script that prints the arguments of bwrap.
# That runs in a subshell, so that the command keeps its arguments and the user's folder and
# environment.
enter_arguments=$(set -- && eval "${prepare:?}" && echo --die-with-parent) || exit
export SLURM_CONF
enter "$enter_arguments" "$@"
