/*
 * The `resolve` command: a person says that a manual step is made, or that an unknown outcome has
 * been checked.
 */
#pragma once

#include "engine/session.h"

/* What waits to be resolved, each with the target that resolves it and nothing else. */
struct resolvables resolve_list(const struct session *session, struct arena *arena,
                                struct journal_entries open, struct failed_attempts failures,
                                const struct state *observed, const struct plan *plan);

/*
 * Closes the journal's entries whose outcome does not show, and remembers manual steps as made.
 * With `targets`, only the manual steps that have one of those, or the one other thing that
 * resolve_list gave that target. Fails if that leaves nothing to do.
 */
MUST_CHECK int resolve_record(struct session *session, struct arena *arena,
                              const struct cluster_record *record, const struct state *observed,
                              const struct state *desired, struct plan *plan,
                              struct strings targets, struct error *err);
