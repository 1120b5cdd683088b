/* policy.after, which names another cluster. Pure. */
#pragma once

#include "spec/collisions.h"

/* "staging has run this commit for 24h" */
const char *after_describe(struct arena *arena, const struct after *after);
/* Could `wanted` let a change go that `applied` holds? */
bool after_is_looser(const struct after *wanted, const struct after *applied);

/*
 * Marks as invalid the clusters that wait for each other. One that waits for a cluster which is
 * missing is invalid too if these are `all_specs`, and otherwise gets a warning.
 */
void after_check_names(struct contenders clusters, bool all_specs, struct diags *diags);
