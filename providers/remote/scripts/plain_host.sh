# shellcheck shell=sh
# The platform's functions for a host on which we install nothing: a login node of a cluster that
# someone else runs, or this machine. We do not know where its slurm.conf is, so Slurm's commands
# get the SLURM_CONF that the login had, if any.
if [ -n "${GIVEN_CONF:-}" ]; then export SLURM_CONF="$GIVEN_CONF"; else unset SLURM_CONF; fi

on_host() {
    "$@"
}
