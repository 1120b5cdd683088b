/* What orders a cluster's changes in time, and after those of another cluster. */
#pragma once

#include "store/store.h"

/* Each text may be NULL. */
struct cluster_progress {
    const char *writer;       /* a copy of the cluster's record of who changed it last */
    const char *before_edits; /* the commit that had converged when a folder's spec was applied */
    const char *released;     /* the digest of the last spec whose steps began to be made */
    const char *converged;    /* the digest of the last spec that converged */

    /* How it has run with that spec. */
    int64_t well_since;   /* moved on by any time in which it was not seen; 0 unless it is well */
    int64_t longest_well; /* seconds, before that */
    const char *trouble;  /* why it is not well, although it has converged */
};

/* All zeroes for a cluster that has none. */
MUST_CHECK int progress_load(struct store *store, struct arena *arena, const char *cluster,
                             struct cluster_progress *out, struct error *err);
MUST_CHECK int progress_save(struct store *store, const char *cluster,
                             const struct cluster_progress *progress, struct error *err);

struct last_pass {
    int64_t time; /* 0 if there was none */
    bool failed;
    bool converged;
    const char *behind, *after; /* the details of its holds of these kinds; else NULL */
};

MUST_CHECK int progress_last_pass(struct store *store, struct arena *arena, const char *cluster,
                                  struct last_pass *out, struct error *err);
