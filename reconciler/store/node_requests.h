/* The table of requests. One that has ended is kept for a week, for whoever waits for it. */
#pragma once

#include "decide/node_request.h"
#include "store/store.h"

/* Stores a new one, and sets its id. `spec` is JSON, for a cluster that has had no pass; or NULL.
 */
MUST_CHECK int node_requests_add(struct store *store, struct node_request *request,
                                 const char *spec, struct error *err);
/* The cluster's open requests, oldest first. */
MUST_CHECK int node_requests_open(struct store *store, struct arena *arena, const char *cluster,
                                  struct node_requests *out, struct error *err);
/* What `status` shows, of all clusters: those that are open, or have failed in the last day. */
MUST_CHECK int node_requests_shown(struct store *store, struct arena *arena,
                                   struct node_requests *out, struct error *err);
/* ERR_NOT_FOUND if there is none with this id. */
MUST_CHECK int node_requests_find(struct store *store, struct arena *arena, int64_t id,
                                  struct node_request *out, struct error *err);
/* The spec that was stored with it, as JSON. NULL if there was none. */
MUST_CHECK int node_requests_spec(struct store *store, struct arena *arena, int64_t id,
                                  const char **json, struct error *err);

/* Writes its progress, if that has changed. With `plan`, which may be NULL, it writes that too. */
MUST_CHECK int node_requests_save(struct store *store, const struct node_request *request,
                                  const struct plan *plan, struct error *err);
/*
 * Writes its progress and the state in which it has ended, and notes that in the history. If it has
 * been withdrawn since it was read, it stays open, so that a pass gives its nodes back.
 */
MUST_CHECK int node_requests_close(struct store *store, const struct node_request *request,
                                   struct error *err);
/* These do nothing to a request that has ended. */
MUST_CHECK int node_requests_withdraw(struct store *store, int64_t id, const char *actor,
                                      struct error *err);
MUST_CHECK int node_requests_ignore_pause(struct store *store, int64_t id, int64_t pause_since,
                                          struct error *err);
