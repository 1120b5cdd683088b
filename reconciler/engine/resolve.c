#include "engine/resolve.h"

#include "base/clock.h"
#include "plan/target.h"

static const char refusal_target[] = "refused change";

/*
 * Closes an entry whose outcome is in doubt. If the cluster can show the change, the next round
 * plans it again if it is missing. If not, it is remembered as made.
 */
static int close_entry(struct session *session, struct journal_entry *entry, struct error *err)
{
    const struct outcome resolved = { .result = RESULT_DONE, .detail = "resolved by hand" };
    /* The machine that ran it is lost. A last poll lets the provider reopen what it had closed. */
    if (entry->machine) {
        SCOPED_ARENA(arena);
        session_poll(session, arena, &entry->operation);
    }
    entry->target = entry->awaited & 1U << SUBJECT_CLUSTER ? NULL : entry->target;
    entry->awaited = 0;
    return journal_update(session->store, session->spec->name, entry, &resolved, err);
}

static bool is_overdue(const struct session *session, const struct journal_entry *entry)
{
    int64_t patience = session->spec->policy.hook_timeout_seconds + entry->takes_seconds;
    return entry->accepted && clock_now() - entry->accepted >= patience;
}

/* A request that was accepted is most likely under way, and sending it again would pay twice. */
static bool is_in_doubt(const struct session *session, const struct journal_entry *entry)
{
    return entry->unknown || is_overdue(session, entry) ||
           (entry->accepted && entry->operation.handle);
}

static bool is_manual(const struct state *observed, const struct step *step)
{
    return step->method.how == HOW_MANUAL && step->subject != SUBJECT_CLUSTER &&
           observed->presence == PRESENT;
}

static const struct failed_attempt *find_refusal(struct failed_attempts failures)
{
    EACH (failure, failures) {
        if (failure->rejected) {
            return failure;
        }
    }
    return NULL;
}

struct resolvables resolve_list(const struct session *session, struct arena *arena,
                                struct journal_entries open, struct failed_attempts failures,
                                const struct state *observed, const struct plan *plan)
{
    struct resolvables list = { 0 };
    EACH (entry, open) {
        if (entry->unknown || is_overdue(session, entry)) {
            PUSH(arena, &list, { "outcome", entry->operation.summary, entry->operation.summary });
        }
    }
    EACH (step, plan->steps) {
        if (is_manual(observed, step)) {
            PUSH(arena, &list, { "step", step->target, step_title(arena, step) });
        }
    }
    const struct failed_attempt *refusal = find_refusal(failures);
    if (refusal) {
        PUSH(arena, &list, { "refusal", refusal_target, refusal->hold.detail });
    }
    return list;
}

/* This pass saves its status without the refusal, so the service's next one tries again. */
static int note_retry(struct session *session, struct error *err)
{
    return journal_note(session->store, &session->signature, "resolve",
                        "resolve: try the refused change again", err);
}

int resolve_record(struct session *session, struct arena *arena,
                   const struct cluster_record *record, const struct state *observed,
                   const struct state *desired, struct plan *plan, struct strings targets,
                   struct error *err)
{
    const struct journal_entries open = record->open;
    struct advance made = { 0 };
    struct strings titles = { 0 };
    struct strings manual = { 0 };
    bool refused = find_refusal(record->failures) != NULL;
    if (targets.len == 1 && text_equal(targets.items[0], refusal_target)) {
        return refused ? note_retry(session, err)
                       : fail(err, ERR_INVALID, "no refused change waits to be tried again");
    }
    /*
     * An unknown outcome is resolved first, and nothing else with it, since it may change which
     * steps are left.
     */
    EACH (entry, open) {
        bool named = targets.len == 1 && text_equal(targets.items[0], entry->operation.summary);
        if ((!targets.len || named) && is_in_doubt(session, entry)) {
            const char *summary = strf(arena, "resolve: %s", entry->operation.summary);
            return journal_note(session->store, &session->signature, "resolve", summary, err) < 0
                       ? -1
                       : close_entry(session, entry, err);
        }
    }
    EACH (step, plan->steps) {
        if (!is_manual(observed, step)) {
            continue;
        }
        PUSH(arena, &manual, step->target);
        if (!targets.len || strings_contain(targets, step->target)) {
            PUSH(arena, &made.steps, step);
            PUSH(arena, &titles, step_title(arena, step));
        }
    }
    EACH (target, targets) {
        if (!strings_contain(manual, *target)) {
            return fail(err, ERR_INVALID, "no manual step has the target %s; those that wait: %s",
                        *target, text_or(strings_join(arena, manual, ", "), "none"));
        }
    }
    if (refused && !made.steps.len) {
        return note_retry(session, err);
    }
    if (!made.steps.len) {
        return open.len
                   ? fail(err, ERR_INVALID,
                          "\"%s\" is under way, and can be resolved only after policy.hookTimeout",
                          open.items[0].operation.summary)
                   : fail(err, ERR_INVALID, "nothing waits to be resolved");
    }
    const char *summary = strf(arena, "resolve: %s", strings_join(arena, titles, "; "));
    if (journal_note(session->store, &session->signature, "resolve", summary, err) < 0) {
        return -1;
    }
    return cluster_record_remember(session->store, session->spec->name,
                                   target_make(arena, observed, desired, &made), err);
}
