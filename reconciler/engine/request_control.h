/*
 * Making and withdrawing requests, alike on the command line and through the API. Neither takes the
 * cluster's lock, and both wake any service that uses the state folder.
 */
#pragma once

#include "decide/node_request.h"

/*
 * Checks what a person has asked for, and puts its nodes and reason in their stored form. Every
 * failure is ERR_USAGE. It reads `kind`, `nodes` and `reason`.
 */
MUST_CHECK int request_prepare(struct arena *arena, struct node_request *request,
                               struct error *err);
/*
 * Stores a prepared request that also has `cluster`, `actor` and `cancel_jobs`. If the same one is
 * open already, *request becomes that one, with `repeated` set, so that running a command again
 * restarts no node twice. `spec` is what the command has at hand, and may be NULL.
 */
MUST_CHECK int request_submit(struct arena *arena, const char *state_dir, const struct spec *spec,
                              struct node_request *request, struct error *err);
/* A later pass gives its nodes back, and ends it. ERR_INVALID if it has ended already. */
MUST_CHECK int request_withdraw(struct arena *arena, const char *state_dir, const char *actor,
                                int64_t id, struct node_request *out, struct error *err);
MUST_CHECK int request_find(struct arena *arena, const char *state_dir, int64_t id,
                            struct node_request *out, struct error *err);
