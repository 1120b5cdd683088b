/* A service's API, for the commands that take --server. It returns what the state folder would. */
#pragma once

#include "base/json.h"
#include "cli/command.h"
#include "store/history.h"
#include "store/status.h"

/*
 * Checks --server and the flags that go with it. It also adds them to the commands that hints
 * suggest.
 */
MUST_CHECK int client_prepare(struct call *call, struct error *err);

/*
 * The status of the clusters that --cluster and --selector name. It warns of the service's own
 * problems.
 */
MUST_CHECK int client_statuses(const struct call *call, struct cluster_statuses *out,
                               struct error *err);
struct history_source client_history(const struct call *call);

/* Sends "approve", "pause" or "unpause" to the service. Releases the body. */
MUST_CHECK int client_control(const struct call *call, const char *name, json_t *body,
                              struct events *out, struct error *err);
/* The name of the one cluster that --cluster and --selector leave. A PATH is refused. */
MUST_CHECK int client_one_cluster(const struct call *call, const char **out, struct error *err);
/* As request_submit, request_withdraw and request_find. */
MUST_CHECK int client_submit(const struct call *call, struct node_request *request,
                             struct error *err);
MUST_CHECK int client_withdraw(const struct call *call, int64_t id, struct node_request *out,
                               struct error *err);
MUST_CHECK int client_find_request(const struct call *call, int64_t id, struct node_request *out,
                                   struct error *err);
/*
 * Runs `resolve` on the service, and gives the remaining plan. Its errors say if nothing was
 * resolved.
 */
MUST_CHECK int client_resolve(const struct call *call, const char *cluster, struct plan **out,
                              struct error *err);
