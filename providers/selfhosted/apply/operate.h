/* The operations of a self-hosted cluster. */
#pragma once

#include "remote/task.h"

/* As in struct provider. */
struct outcome selfhosted_start(struct connection *connection, struct arena *arena,
                                const struct operation *operation);
struct outcome selfhosted_poll(struct connection *connection, struct arena *arena,
                               const struct operation *operation);
MUST_CHECK int selfhosted_preview(struct connection *connection, struct arena *arena,
                                  const struct state *observed, const struct state *desired,
                                  struct plan *plan, struct error *err);

/* stages.c: checks the target's files, tries them on a few nodes, and loads them everywhere. */
struct outcome operate_load(struct connection *connection, struct arena *arena,
                            const struct operation *operation);
/* distribute.c: gives hosts the controller's files, and has their daemons read them. */
struct outcome operate_catch_up(struct connection *connection, struct arena *arena,
                                const struct operation *operation);

/* lifecycle.c: adding a node, updating its image, rebooting and releasing it. */
struct outcome operate_prepare(struct connection *connection, struct arena *arena,
                               const struct operation *operation);
struct outcome operate_image(struct connection *connection, struct arena *arena,
                             const struct operation *operation);
struct outcome operate_reboot(struct connection *connection, struct arena *arena,
                              const struct operation *operation);
struct outcome operate_retire(struct connection *connection, struct arena *arena,
                              const struct operation *operation);

/* resume.c */
struct outcome operate_resume(struct connection *connection, struct arena *arena,
                              const struct operation *operation);
/*
 * Takes the outcomes of its health checks. Once all have ended, a node passes if its check did, it
 * has registered, and jobs run with its image.
 */
struct outcome resume_conclude(struct connection *connection, struct arena *arena,
                               const struct operation *operation, struct tasks tasks,
                               const struct outcome *outcomes);

/* restart.c */
struct outcome operate_restart(struct connection *connection, struct arena *arena,
                               const struct operation *operation);
