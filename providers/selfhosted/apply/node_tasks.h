/* The detached task that an operation runs for each of its nodes. */
#pragma once

#include "remote/task.h"

/* An operation's handle says where its tasks run, so that a poll can find them. */
#define ON_CONTROLLER "controller"
#define ON_NODES "nodes"
/* Most tasks end at once, and their outcome then comes back in the same round trip. */
#define NODE_TASK_PATIENCE "0.3"

struct task node_task_new(const struct connection *connection, struct arena *arena,
                          const char *node, const char *where);
/* `image` is an image item's value. It and `step` may be NULL. */
void node_task_call_hook(const struct connection *connection, struct task *task, const char *name,
                         const char *image, const struct step *step);
/* The image on record for the node. NULL if there is none, or its image hook has run since. */
const char *node_installed_image(const struct host *host);
