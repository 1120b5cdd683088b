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
    struct failed_attempts
        failures; /* of that pass: `work` and the hold's detail; more if rejected */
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
/* Records a pass that could not begin. Its spec may be one that was refused, so it is not kept. */
MUST_CHECK int cluster_record_save_failure(struct store *store, const char *revision,
                                           const struct spec *spec, const struct plan *plan,
                                           struct error *err);
/* The spec of the last pass, as JSON. ERR_NOT_FOUND if there was none. */
MUST_CHECK int cluster_record_load_spec(struct store *store, struct arena *arena,
                                        const char *cluster, const char **json, struct error *err);

/* Stores a request under its digest, so that `approve` can find it. */
MUST_CHECK int cluster_record_save_request(struct store *store, const char *cluster,
                                           const char *digest,
                                           const struct approval_request *request,
                                           struct error *err);
/* The request that a digest stands for, and its cluster. ERR_NOT_FOUND if no plan has shown it. */
MUST_CHECK int cluster_record_find_request(struct store *store, struct arena *arena,
                                           const char *digest, const char **cluster,
                                           struct approval_request *out, struct error *err);
/* The `head` with which a saved request was last signed, or NULL. */
MUST_CHECK int cluster_record_request_head(struct store *store, struct arena *arena,
                                           const char *digest, const char **head,
                                           struct error *err);
/* Sets the commit under which an approval of a saved request will be filed. */
MUST_CHECK int cluster_record_sign_request(struct store *store, const char *digest,
                                           const struct signature *signature, struct error *err);
/*
 * Approves a saved request in place of any other of its cluster, and notes that in the history
 * unless it was approved already. The signature gets the request's commit.
 */
MUST_CHECK int cluster_record_approve(struct store *store, struct arena *arena,
                                      struct signature *signature, const char *digest,
                                      const struct approval_request *request, struct error *err);
/* Forgets all of the cluster's requests but the approved one and the newest few hundred. */
MUST_CHECK int cluster_record_trim_requests(struct store *store, const char *cluster,
                                            struct error *err);
/* Forgets the cluster's approval and requests, but for the digest to `keep`, which may be NULL. */
MUST_CHECK int cluster_record_forget_requests(struct store *store, const char *cluster,
                                              const char *keep, struct error *err);
