/* The services that share a PostgreSQL database, and the clusters that need a certain machine. */
#pragma once

#include "store/store.h"

struct instance {
    const char *name;
    const char *machine; /* see store/machine.h */
    bool fetching;       /* its last fetch worked */
};

struct instances {
    VEC(struct instance);
};

/*
 * Says that the instance serves this fleet for the length of a lease, and lists all that do, sorted
 * by name. A fleet is a repository, branch, paths and selector. It also ends the sessions of lost
 * clients that hold others up.
 */
MUST_CHECK int instances_renew(struct store *store, struct arena *arena, const char *fleet,
                               struct instance self, struct instances *out, struct error *err);
MUST_CHECK int instances_leave(struct store *store, const char *name, struct error *err);

/* Asks every instance for a pass over this cluster now. */
MUST_CHECK int instances_wake(struct store *store, const char *cluster, struct error *err);
/* Waits up to `ms` for that, and appends the clusters. It sees only those since its first call. */
MUST_CHECK int instances_await_wakeups(struct store *store, struct arena *arena, int ms,
                                       struct strings *clusters, struct error *err);

/* A cluster's tie to one machine. */
struct placement {
    const char *cluster, *machine;
    bool lives_there; /* the cluster itself is there; else only work that is under way */
    bool served;      /* some instance is running there */
};

struct placements {
    VEC(struct placement);
};

/* Of one cluster, or with NULL of all. */
MUST_CHECK int placements_list(struct store *store, struct arena *arena, const char *cluster,
                               struct placements *out, struct error *err);
/* Records the machine that the cluster itself is on. NULL: none. */
MUST_CHECK int placements_set_home(struct store *store, const char *cluster, const char *machine,
                                   struct error *err);
