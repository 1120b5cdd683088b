/*
 * What one session has tried on a cluster, so that it does not repeat an operation that failed,
 * that the provider refused, or that succeeds without changing anything.
 */
#pragma once

#include "decide/decide.h"
#include "store/journal.h"

struct attempts {
    struct arena *arena;             /* the session's; all below is copied to it */
    struct failed_attempts failures; /* not tried again in this session */
    struct failed_attempts refusals; /* not tried again in this pass, or before their until_ms */
    struct strings begun;            /* the ids of the operations that the session started */

    /* "Work" is a digest that is equal for operations with the same summary and goals. */
    struct map counts;        /* work to a size_t: its successes. "refused WORK": its refusals */
    struct strings undoable;  /* work that a new job can force us to undo and do again */
    struct strings just_done; /* the undoable work of the last round */
    struct map jobs_seen;     /* the ids of the jobs that a step has listed */
};

/* May this operation start? If it has succeeded too often to no effect, that is noted as a failure.
 */
bool attempts_allow(struct attempts *attempts, const struct journal_entry *entry);
/* Has this operation been refused in the session, and not succeeded yet? */
bool attempts_is_retry(struct attempts *attempts, const struct journal_entry *entry);
void attempts_note_start(struct attempts *attempts, const struct journal_entry *entry);
void attempts_note_success(struct attempts *attempts, const struct journal_entry *entry);
/* For an outcome that is RESULT_REFUSED or RESULT_FAILED. */
void attempts_note_failure(struct attempts *attempts, const struct journal_entry *entry,
                           const struct outcome *outcome);
/* Call it for each round's plan. Work that a new job makes necessary again is not a repeat. */
void attempts_note_jobs(struct attempts *attempts, const struct plan *plan);
/* Call it before each pass: drops the refusals whose back-off is over. */
void attempts_expire_refusals(struct attempts *attempts);

/* Has the session started any operation? */
bool attempts_any(const struct attempts *attempts);
/* Has this work, from a struct failed_attempt, succeeded in the session? */
bool attempts_have_done(const struct attempts *attempts, const char *work);
/*
 * The nodes, sorted, whose health check is among an earlier pass's failures, unless that work has
 * succeeded in the session.
 */
struct strings attempts_failed_checks(const struct attempts *attempts, struct arena *arena,
                                      struct failed_attempts earlier);
/* The outcome's detail, or words that say that it has none. */
const char *outcome_cause(const struct outcome *outcome);
