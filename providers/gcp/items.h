/* The values of a cluster that Terraform's plan does not show, and which we remember. Pure. */
#pragma once

#include "plan/state.h"

/* Makes each set's items the cluster's, as only those are remembered, and adds one for its VMs. */
void items_hoist(struct arena *arena, struct state *desired);
/* `differs`: Terraform's plan is not empty. `remembered` may be NULL. */
struct items items_believed(struct arena *arena, const struct state *remembered, bool differs,
                            const struct state *desired);
