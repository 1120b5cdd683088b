/* Slurm on machines that we run commands on. */
#pragma once

#include "plan/provider.h"

/* Real daemons on this machine, under the state folder. */
extern const struct provider provider_local;
/* A site's own machines, over SSH. */
extern const struct provider provider_ssh;
