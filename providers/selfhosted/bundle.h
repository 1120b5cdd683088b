/* slurm.conf and the files beside it, as they go to hosts. Pure. */
#pragma once

#include "selfhosted/remote.h"

/* The files that a state means, slurm.conf first. */
struct named_texts bundle_of(const struct connection *connection, struct arena *arena,
                             const struct state *state);
/* Appends the calls that stage each file. */
void bundle_call_stage(struct script *script, struct named_texts bundle);
