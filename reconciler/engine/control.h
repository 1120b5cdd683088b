/*
 * Approvals and pauses, which an operator writes to the state folder. A service that uses the
 * folder is woken at once.
 */
#pragma once

#include "store/history.h"
#include "store/pauses.h"

/* Approves a digest that a plan or a pass has shown. `out` tells what it covers. */
MUST_CHECK int control_approve(struct arena *arena, const char *state_dir, const char *actor,
                               const char *digest, struct event *out, struct error *err);

/*
 * Holds every step of these clusters, from their next round on. If no cluster is named, it pauses
 * all, including those that are added later. `out` gets the events that are added to the history.
 */
MUST_CHECK int control_pause(struct arena *arena, const char *state_dir, const char *actor,
                             struct strings clusters, const char *reason, struct events *out,
                             struct error *err);
/*
 * With no cluster named it ends the pause of all or, if there is none, the actor's own pauses. With
 * EVERY_CLUSTER alone it ends only the pause of all. It is ERR_INVALID to name a cluster while all
 * are paused. `out` is empty if no pause was ended.
 */
MUST_CHECK int control_unpause(struct arena *arena, const char *state_dir, const char *actor,
                               struct strings clusters, struct events *out, struct error *err);
/* Is the list EVERY_CLUSTER alone? */
bool control_names_only_all(struct strings clusters);

/* Asks any service on this state folder for a pass over the cluster, or EVERY_CLUSTER. */
void control_wakeup(const char *state_dir, const char *cluster);
/*
 * The folder that a service watches. A wakeup creates and removes a file there, named after the
 * cluster.
 */
const char *control_wakeup_folder(struct arena *arena, const char *state_dir);
