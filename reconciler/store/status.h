/* Each cluster's status, as commands and the API read it from the state folder. */
#pragma once

#include "decide/node_request.h"
#include "store/pauses.h"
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

/*
 * Sorted by name. A cluster that a service has found but not yet read has a plan whose time is 0.
 * If several origins have a cluster, `origin` is the one that counts, or if NULL that of its last
 * pass. It never creates the state folder: without one, the list is empty.
 */
MUST_CHECK int status_list(struct arena *arena, const char *state_dir, const char *origin,
                           struct cluster_statuses *out, struct error *err);
struct strings status_names(struct arena *arena, struct cluster_statuses statuses);
