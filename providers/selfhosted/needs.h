/*
 * What a configuration needs of the machines: its prologs and epilogs, and the memory that it
 * declares. Slurm loads it without them, and then drains each node in its own name.
 */
#pragma once

#include "selfhosted/remote.h"

/* FAILED if a host lacks what the state, whose files are `bundle`, newly needs. Else asks none. */
struct outcome needs_check(struct connection *connection, struct arena *arena,
                           const struct state *observed, const struct state *state,
                           struct named_texts bundle);
/* Appends the calls that fail unless the script's host has all that the state needs of it. */
void needs_call_all(const struct connection *connection, struct script *script,
                    const struct state *state, struct named_texts bundle);
