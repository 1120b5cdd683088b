/* Where a run's specs came from, and what else that place can tell. */
#pragma once

#include "plan/provider.h"
#include "source/mirror.h"
#include "spec/load.h"
#include "store/store.h"

/* All of it is zero for a spec that came from the state folder. */
struct run_commit {
    const char *revision;   /* NULL for a folder */
    const char *repository; /* the work tree or mirror on disk; NULL outside git */
    struct strings paths;   /* of the specs, from its top; none means the default */
    struct fetch fetch;     /* of `serve` and `sync`, with the branch that they found */
    bool unconfirmed; /* it is from the state folder: no fetch has worked since `serve` started */

    /* One of these gives the commit's other clusters. */
    struct loaded_clusters clusters;
    const char *origin; /* a service's key in the state folder */
};

/* What the commit says of one cluster. */
struct committed_cluster {
    const char *path;   /* of its file; NULL if the commit has no spec for it */
    const char *digest; /* NULL unless that spec is valid */
};

MUST_CHECK int run_commit_find(const struct run_commit *commit, struct store *store,
                               struct arena *arena, const char *name, struct committed_cluster *out,
                               struct error *err);

/* Which spec to read at other commits. */
struct spec_lookup {
    const struct run_commit *commit;
    const struct provider *const *providers;
    const char *name;
    const char *path; /* of its file */
    bool may_move;    /* if that file lacks it, search all specs, and update `path` */
};

struct spec_version {
    struct revision commit;
    bool exists;
    const struct spec *spec; /* NULL unless it exists and is valid */
    const char *digest;      /* likewise */
};

/* False if the repository has no such commit, or cannot be read. */
bool spec_version_read(struct arena *arena, struct spec_lookup *lookup, const char *revision,
                       struct spec_version *out);
