/* Trying new files on one node of each kind, before the others get them. */
#pragma once

#include "remote/remote.h"
#include "selfhosted/change.h"

/*
 * Chooses one node for each node set and kind of hardware that the change affects, an idle one if
 * there is any. The best one to test on, by enum suitability, comes first. Pure.
 */
struct strings first_nodes_choose(const struct change *change);
/* One node of each kind that is not drained or down, chosen in the same way. Pure. */
struct strings first_nodes_in_service(const struct connection *connection, struct arena *arena,
                                      const struct state *observed);
/*
 * Drains the nodes, installs the new files there, and restarts their slurmds. A node that cannot
 * have the files before the controller does is skipped, and the others are added to `tried`,
 * sorted. They stay drained, and scheduling stays paused, until first_nodes_release.
 */
struct outcome first_nodes_try(struct connection *connection, const struct change *change,
                               const struct operation *operation, struct strings nodes,
                               struct strings *tried);
/* Could a small job start on it now? */
bool first_nodes_has_room(const struct live_node *live);
/*
 * Gives the nodes their old files back, and says whether all have them. With `tell_logs`, the
 * errors that their slurmds have logged are added to the failure.
 */
bool first_nodes_undo(struct connection *connection, const struct change *change,
                      struct strings tried, bool tell_logs, struct outcome *failure);
/* If `passed`, resumes the nodes that first_nodes_try drained. Ends the pause, unless it stays. */
void first_nodes_release(struct connection *connection, const struct change *change,
                         struct strings tried, bool passed, bool stays_paused);
/* The refusal of a change whose `what` cannot be tried until a job can start on such a node. */
struct outcome first_nodes_wait_for_room(struct arena *arena, const char *node, const char *what);
/* Refuses a change that could break every launch, while none of these nodes can launch a check. */
struct outcome first_nodes_require_launch(const struct change *change, struct strings nodes);
