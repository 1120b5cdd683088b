/*
 * Turns a request into steps and operations. Each request has a plan and a call of `decide` of its
 * own, beside the spec's, because the policy is for commits: a request waits for no window,
 * approval or canary, and never evicts a job. All of those calls see the same cluster, so a node
 * that one has taken out of service counts against every other's maxUnavailable. Pure.
 */
#pragma once

#include "decide/decide.h"
#include "decide/node_request.h"

/* What the requests of one round share. */
struct request_input {
    const struct provider *provider;
    const struct decide_input *input; /* the spec's, with the policy that is in force */
    const struct plan *plan;          /* the spec's, as the diff made it */
    struct node_requests requests;    /* all that are open */
};

/* What only the state folder knows of one request. */
struct request_standing {
    bool running;           /* an operation of it has not ended */
    const char *blocked;    /* from request_check */
    const char *why_paused; /* a pause has begun since it was made; or NULL */
};

struct request_decision {
    struct plan *plan; /* what is left of it */
    struct operations operations;
    int64_t node_due_seconds; /* as in struct decision */
    bool looks_again;         /* it waits for something that is no step of its plan */
};

/* Also notes the request's waits, its error, and whether it has ended. */
struct request_decision request_decide(struct arena *arena, const struct request_input *shared,
                                       struct node_request *request,
                                       struct request_standing standing);

/* The nodes, sorted, that these requests still need empty. `except` may be NULL. */
struct strings requests_needed_nodes(struct arena *arena, const struct request_input *shared,
                                     const struct node_request *except);
