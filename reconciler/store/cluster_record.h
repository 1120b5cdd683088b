/* What the state folder holds of one cluster, other than its journal. */
#pragma once

#include "base/clock.h"
#include "decide/approval.h"
#include "decide/decide.h"
#include "store/journal.h"
#include "store/status.h"

struct cluster_record {
    bool has_policy;
    struct policy policy;           /* as last applied: `approval`, `jobs`, `replace`, `after` */
    const struct state *remembered; /* may be NULL */
    struct strings approved;        /* the approved claims: see decide/approval.h */
    struct map waits; /* thing to the int64_t time of its start, as `clock` would have shown it */
    struct clock_reading clock; /* when this was loaded */
    struct journal_entries open;
    const char *settled; /* the digest of the spec that has converged, until another is tried */
    const char *applied_revision; /* the commit that last converged; may be NULL */
    struct pause pause;
    const char *tried; /* the digest of the last pass's spec */
    /* Of that pass. Unless one was rejected, it has only `work` and the hold's detail. */
    struct failed_attempts failures;
};

MUST_CHECK int cluster_record_load(struct store *store, struct arena *arena, const char *cluster,
                                   struct cluster_record *out, struct error *err);
MUST_CHECK int cluster_record_remember(struct store *store, const char *cluster,
                                       const struct state *state, struct error *err);
/*
 * Replaces the stored waits, such as "node w1", with these. One that was stored already keeps its
 * start time.
 */
MUST_CHECK int cluster_record_save_waits(struct store *store, const char *cluster,
                                         const struct cluster_record *known, struct strings waits,
                                         struct error *err);
/* Records what a pass saw. `observed` is NULL if it could not look. */
MUST_CHECK int cluster_record_save_pass(struct store *store, const char *revision,
                                        const struct spec *spec, const struct state *observed,
                                        const struct plan *plan, const struct status_facts *facts,
                                        struct failed_attempts failures, struct error *err);
/* Adds to the cluster's status that its newest spec is invalid. The next pass removes that. */
MUST_CHECK int cluster_record_save_invalid(struct store *store, const char *cluster,
                                           const char *problem, struct error *err);
/* Records a pass that could not begin. Its spec may be one that was refused, so it is not kept. */
MUST_CHECK int cluster_record_save_failure(struct store *store, const char *revision,
                                           const struct spec *spec, const struct plan *plan,
                                           struct error *err);
/* The spec of the last pass, as JSON. ERR_NOT_FOUND if there was none. */
MUST_CHECK int cluster_record_load_spec(struct store *store, struct arena *arena,
                                        const char *cluster, const char **json, struct error *err);
