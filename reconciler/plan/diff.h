/* The planner: one pure comparison, by meaning, for live plans and offline ones alike. */
#pragma once

#include "plan/provider.h"

/* Both states are indexed. The plan borrows from them, and has no holds yet. */
struct plan *plan_diff(struct arena *arena, const struct provider *provider,
                       const struct state *from, const struct state *to);

/* Adds a step that a preview has found, with its method. Its title is its goal. */
void plan_add_step(struct arena *arena, struct plan *plan, struct step added);

/* Is the cluster known to equal the target in these subjects (1 << subject)? Both are indexed. */
bool plan_is_reached(struct arena *arena, const struct state *observed, const struct state *target,
                     unsigned subjects);
