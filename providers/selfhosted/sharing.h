/* Whether jobs share a node, which decides what a check may do beside them. Pure. */
#pragma once

#include "remote/transport.h"

/*
 * Does the site give this node to one job or one user at a time? Its prolog and epilog may then
 * take the node for empty, and wipe its disks or reset its GPUs.
 */
bool sharing_is_exclusive(const struct connection *connection, const struct state *observed,
                          const char *node);
/* Is it such a node, and busy? Then root must not run a prolog there. */
bool sharing_forbids_prolog(const struct connection *connection, const struct state *observed,
                            const char *node);
/* Do the node's jobs keep those of other users off it, although it may have free CPUs? */
bool sharing_has_owner(const struct live_node *live);
