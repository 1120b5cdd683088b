/* What commands read from the state folder. */
#pragma once

#include "decide/node_request.h"
#include "store/status_facts.h"
#include "store/store.h"

struct node_status {
    const char *name;
    const char *state;  /* Slurm's, such as "IDLE+DRAIN" */
    const char *reason; /* may be NULL */
    const char *image;  /* may be NULL */
};

struct node_statuses {
    VEC(struct node_status);
};

/* In place of a cluster's name: a pause, or its event in the history, that is for all clusters. */
#define EVERY_CLUSTER "*"

struct pause {
    const char *reason; /* NULL: it is not paused */
    const char *actor;
    int64_t since;
};

/* What the last pass over a cluster saw. */
struct cluster_status {
    struct plan *plan; /* what was left to do; its `time` is the pass's */
    struct status_facts facts;
    struct named_texts labels;
    bool exists;
    const char *revision;         /* the last that was attempted; NULL for a folder */
    const char *applied_revision; /* the last that converged; may be NULL */
    struct node_statuses nodes;
    const char *spec_digest; /* of the spec of that pass; NULL if there was no pass */
    bool drifted;            /* it is seen to differ from a spec that had converged */
    struct pause pause;
    const char *problem; /* why a service does not follow git's newest commit; may be NULL */
    bool orphaned;       /* that is because the commit has no spec for it */
    bool spec_invalid;   /* or an invalid one. If it is neither, git cannot be followed at all */
    bool spec_changed;   /* a service has a newer spec, which no pass has looked at yet */
    bool approved;       /* the plan's digest has been approved since that pass */
    bool has_spec;       /* a service has a valid spec of it, and so makes passes */
    struct node_requests requests; /* those that are open, or have failed in the last day */
    const char *origin; /* the key of the repository and branch that it is from; may be NULL */
};

struct cluster_statuses {
    VEC(struct cluster_status);
};

/* An operation or an approval. */
struct event {
    int64_t id;
    const char *cluster;
    int64_t started, ended; /* ended is 0 while it runs */
    const char *actor;
    const char *revision, *author; /* may be NULL */
    struct strings ops;            /* names of ops, or "drain", "resume", "approve"... */
    const char *summary;
    const char *result; /* "running", "done", "refused", "failed", "unknown" or "interrupted" */
    const char *detail; /* may be NULL */
    /* These may be NULL too. */
    const char *subject; /* of `revision`, which is the commit that made the change */
    const char *head;    /* the commit that was being converged */
    const char *nodes;   /* a hostlist */
    const char *changes; /* JSON: a list of the operation's steps, each with its own commit */
    bool drift;          /* it undid a change that no commit made */
};

struct events {
    VEC(struct event);
};

/* status_list never creates the state folder. Without one, its list is empty. */

/*
 * Sorted by name. A cluster that a service has found but not yet read has a plan whose time is 0.
 * If several origins have a cluster, `origin` is the one that counts, or if NULL that of its last
 * pass.
 */
MUST_CHECK int status_list(struct arena *arena, const char *state_dir, const char *origin,
                           struct cluster_statuses *out, struct error *err);

/* The newer of this cluster's own pause and that of all. */
MUST_CHECK int status_pause(struct store *store, struct arena *arena, const char *cluster,
                            struct pause *out, struct error *err);
/* Forgets the events that ended before this time. What is still open is never forgotten. */
MUST_CHECK int status_prune_history(struct store *store, int64_t before, struct error *err);
