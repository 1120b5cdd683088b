/*
 * A request is what `drain`, `resume` or `restart` stores, for any later pass to carry on. The
 * cluster cannot show that a node is yet to be restarted, so a request, unlike a step of the spec,
 * records how far it has come. All of this is pure.
 */
#pragma once

#include "plan/plan.h"

enum request_kind {
    REQUEST_DRAIN,
    REQUEST_RESUME,
    REQUEST_RESTART, /* of slurmd */
    REQUEST_REBOOT,
    REQUEST_RESTART_LOGIN,
    REQUEST_RESTART_ALL,
    REQUEST_KIND_COUNT,
};

enum request_state {
    REQUEST_OPEN,
    REQUEST_DONE,
    REQUEST_FAILED,
    REQUEST_WITHDRAWN,
    REQUEST_STATE_COUNT,
};

/* The one entry of `nodes` until a pass has seen the nodes, and for the kinds that name none. */
#define ALL_NODES "ALL"

struct request_wait {
    const char *thing; /* as in the `waits` of struct decision */
    int64_t since;
};

struct request_waits {
    VEC(struct request_wait);
};

/* Only the holder of the cluster's lock changes this. Its lists of nodes are sorted. */
struct request_progress {
    bool checked;           /* a pass has found that the cluster can take it */
    bool taken_over;        /* `resume` has made others' drains ours, which it does only once */
    struct strings nodes;   /* those that were asked for, less those that it has dropped */
    struct strings drained; /* that it has drained or booked, and would give back */
    struct strings sent;    /* whose restart has begun, and is not known to have been made */
    struct strings done;    /* that have been restarted */
    struct named_texts start_times; /* each node's SlurmdStartTime from before its restart */
    int64_t doubt_since; /* since when `sent` has had a node that shows no restart; or 0 */
    struct request_waits waits;
    struct strings notes; /* why nodes were dropped */
    const char *error;    /* once this is set, it only gives its nodes back */
};

struct node_request {
    int64_t id;
    const char *cluster;
    enum request_kind kind;
    const char *nodes;  /* a hostlist or ALL, as it was asked for; NULL if its kind names none */
    const char *reason; /* that a drain sets; a resume takes only the nodes that have it */
    bool cancel_jobs;
    const char *actor;
    int64_t since;
    int64_t known_pause;      /* `since` of the newest pause that it was made in spite of; or 0 */
    const char *withdrawn_by; /* once this is set, it only gives its nodes back */
    enum request_state state;
    int64_t ended;
    struct request_progress progress;
    bool repeated;     /* from request_submit only: it was open already */
    struct plan *plan; /* what was left of it after the last pass; NULL before the first */
};

struct node_requests {
    VEC(struct node_request);
};

/* "drain", "resume", "restart", "reboot", "restart-login" or "restart-all". */
const char *request_kind_name(enum request_kind kind);
MUST_CHECK bool request_kind_from_name(const char *name, enum request_kind *out);
const char *request_state_name(enum request_state state);
/* A name that is not known counts as REQUEST_FAILED. */
enum request_state request_state_from_name(const char *name);
bool request_names_nodes(enum request_kind kind);
bool request_restarts(enum request_kind kind);
/* "reboot gpu[01-04]" */
const char *request_title(struct arena *arena, const struct node_request *request);

/* Journals store both texts. The goal of a restart's own step, which all of its kind share. */
const char *request_step_goal(enum request_kind kind);
/* One more goal of each operation that is started for the request, such as "request 12". */
const char *request_tag(struct arena *arena, const struct node_request *request);
/* Is the tag of any request among an operation's goals? */
bool request_tag_among(struct strings goals);

/* Has it been withdrawn, or failed? It stays open until it has given its nodes back. */
bool request_gives_back(const struct node_request *request);
/* The nodes whose restart has yet to begin. */
struct strings request_nodes_left(struct arena *arena, const struct node_request *request);
/* Sets the state in which a request ends that has nothing left to do. */
void request_end(struct node_request *request);

/*
 * Checks a request against the cluster, expands ALL, and drops nodes that have left. If the cluster
 * cannot take it just now, this returns why. A new request ends as failed instead, so that it does
 * not surprise anyone later, and so does any whose cluster is gone.
 */
const char *request_check(struct arena *arena, struct node_request *request,
                          const struct state *observed);
/* Drops from a restart the nodes whose removal is under way, by the spec's plan after `decide`. */
void request_drop_leaving(struct arena *arena, struct node_request *request,
                          const struct plan *plan);
/* Of a drain and a resume of one node, the later counts: drops the node from the earlier. */
void requests_drop_overruled(struct arena *arena, struct node_requests requests);

/* Notes that the restart of these nodes (none: of everything) is about to be sent. */
void request_note_sent(struct arena *arena, struct node_request *request, struct strings nodes,
                       const struct state *observed);
/* Takes those of these nodes (none: all) out of `sent`, as restarted or as still to do. */
void request_note_outcome(struct arena *arena, struct node_request *request, struct strings nodes,
                          bool restarted);
/*
 * After a kill or a lost reply, tells from the cluster whether the nodes in `sent` were restarted.
 * `under_way` are those, sorted, whose operations still run.
 */
void request_settle_doubts(struct arena *arena, struct node_request *request,
                           const struct state *observed, struct strings under_way, int64_t now);
