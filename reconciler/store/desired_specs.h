/* What a service last learned from git: each cluster's last good spec, and what is wrong since. */
#pragma once

#include "spec/load.h"
#include "store/store.h"

/* A repository, branch and paths that a service follows. */
struct origin {
    const char *key;
    const char *repository, *branch;         /* NULL until a fetch has worked */
    const char *revision, *author, *subject; /* the newest commit that was trusted and read */
    const char *errors;     /* that commit's, one to a line; NULL if all its specs are valid */
    const char *strays;     /* those of them that are in no cluster's files; likewise */
    const char *problem;    /* why the last fetch failed or was refused; NULL if it worked */
    const char *refused;    /* the commit that it refused; else NULL */
    int64_t fetched;        /* when git last gave a trusted commit; 0: never */
    int64_t fetching_since; /* 0 unless a fetch is under way */
};

struct desired_spec {
    const char *name;
    struct named_texts labels;
    const char *digest;   /* of the last good spec; NULL if none is to be converged */
    const char *revision; /* the last commit that had it */
    const char *file;
    const char *problem; /* why that spec is not from the newest commit; or NULL */
};

struct desired_specs {
    VEC(struct desired_spec);
};

/* What a status says of a cluster whose spec is invalid at that commit, for this cause. */
const char *desired_spec_problem(struct arena *arena, const char *revision, const char *cause);

/* An origin that was never fetched comes back with only its key. */
MUST_CHECK int origin_load(struct store *store, struct arena *arena, const char *key,
                           struct origin *out, struct error *err);
/* Writes only `fetching_since` and, unless it is 0, `fetched`. */
MUST_CHECK int origin_save_times(struct store *store, const struct origin *origin,
                                 struct error *err);
/* Writes only `problem` and `refused`, and only if they have changed. */
MUST_CHECK int origin_save_problem(struct store *store, const struct origin *origin,
                                   struct error *err);

/*
 * Records a commit and its specs, all or nothing. A cluster whose spec is invalid keeps its last
 * good one; one whose spec is gone is no longer converged. Fills origin->errors and ->strays.
 */
MUST_CHECK int desired_specs_save(struct store *store, struct arena *arena, struct origin *origin,
                                  const struct loaded *loaded, struct error *err);
/*
 * SQL that is true for a row `w` of `wanted` if its spec is gone and its cluster was never reached:
 * it has never converged, which sets `policy`, has no history, and showed its last pass no node.
 * Such a spec most likely had a misspelt name or controller, so the cluster is not listed. The rows
 * stay, since a pass with that spec may still be running, and will save its status.
 */
#define GONE_AND_NEVER_REACHED                                                                     \
    "(w.orphaned = 1 AND EXISTS (SELECT 1 FROM clusters u WHERE u.name = w.name"                   \
    " AND u.policy IS NULL AND u.status LIKE '%,\"nodes\":[],\"onlyUnseen\"%')"                    \
    " AND NOT EXISTS (SELECT 1 FROM events e WHERE e.cluster = w.name))"

/* Forgets each cluster that has no spec any more and that, by its last pass, does not exist. */
MUST_CHECK int desired_specs_prune(struct store *store, struct error *err);
/* Sorted by name. */
MUST_CHECK int desired_specs_list(struct store *store, struct arena *arena, const char *origin,
                                  struct desired_specs *out, struct error *err);
/* ERR_NOT_FOUND if the newest commit has no spec for it, valid or not. */
MUST_CHECK int desired_specs_find(struct store *store, struct arena *arena, const char *origin,
                                  const char *name, struct desired_spec *out, struct error *err);
/* One cluster, with its spec as JSON. ERR_NOT_FOUND if it has none. */
MUST_CHECK int desired_specs_load(struct store *store, struct arena *arena, const char *origin,
                                  const char *name, struct desired_spec *out, const char **spec,
                                  struct error *err);
