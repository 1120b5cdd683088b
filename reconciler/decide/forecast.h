/*
 * How far a rollout has come, when it will end, and what it idles. Pure.
 *
 * The bound holds while passes run every minute or so, no operation fails or outlasts
 * policy.hookTimeout, Slurm enforces its time limits, and nobody steps in. The estimates take jobs
 * to run to their limits, and each node to be as busy at its turn as it is now.
 */
#pragma once

#include "decide/decide.h"

/* Takes a plan whose steps have their holds. Its `nodes` is 0 if no step rolls. */
struct forecast forecast_make(struct arena *arena, const struct decide_input *input,
                              const struct plan *plan);
/* How long a node's steps and health check take, by history. Clears *learned if that lacks one. */
int64_t forecast_change_seconds(const struct decide_input *input, struct step_refs steps,
                                bool *learned);
