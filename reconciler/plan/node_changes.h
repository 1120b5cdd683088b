/*
 * What happens to the nodes between two states, as a whole. A provider's `method` runs once for
 * each step, so it reads this rather than going through all nodes again. Pure.
 */
#pragma once

#include "plan/node_files.h"

struct node_changes {
    struct gres_change gres;
    struct map leaving_machines; /* see node_changes_old_name */
    struct map taken_addresses;  /* a node, to the other node whose address it gets */
};

/* `leaving` are the nodes that only `from` has. */
const struct node_changes *node_changes_between(struct arena *arena, const struct state *from,
                                                const struct state *to, struct strings leaving);
/* The name of a leaving node that is the same machine as this joining one, or NULL. */
const char *node_changes_old_name(const struct node_changes *changes,
                                  const struct conf_node *joining);
