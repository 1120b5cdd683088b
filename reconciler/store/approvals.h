/* What plans have asked to have approved, by digest, and which of that is approved. */
#pragma once

#include "decide/approval.h"
#include "store/journal.h"

/* Stores a request under its digest, so that `approve` can find it. */
MUST_CHECK int approvals_save(struct store *store, const char *cluster, const char *digest,
                              const struct approval_request *request, struct error *err);
/* The request that a digest stands for, and its cluster. ERR_NOT_FOUND if no plan has shown it. */
MUST_CHECK int approvals_find(struct store *store, struct arena *arena, const char *digest,
                              const char **cluster, struct approval_request *out,
                              struct error *err);
/* The `head` with which a saved request was last signed, or NULL. */
MUST_CHECK int approvals_signed_head(struct store *store, struct arena *arena, const char *digest,
                                     const char **head, struct error *err);
/* Sets the commit under which an approval of a saved request will be filed. */
MUST_CHECK int approvals_sign(struct store *store, const char *digest,
                              const struct signature *signature, struct error *err);
/*
 * Approves a saved request in place of any other of its cluster, and notes that in the history
 * unless it was approved already. The signature gets the request's commit.
 */
MUST_CHECK int approvals_approve(struct store *store, struct arena *arena,
                                 struct signature *signature, const char *digest,
                                 const struct approval_request *request, struct error *err);
/* Forgets all of the cluster's requests but the approved one and the newest few hundred. */
MUST_CHECK int approvals_trim(struct store *store, const char *cluster, struct error *err);
/* Forgets the cluster's approval and requests, but for the digest to `keep`, which may be NULL. */
MUST_CHECK int approvals_forget(struct store *store, const char *cluster, const char *keep,
                                struct error *err);
/* The claims of the cluster's approved request. Empty if it has none. */
MUST_CHECK int approvals_load_approved(struct store *store, struct arena *arena,
                                       const char *cluster, struct strings *claims,
                                       struct error *err);
