#include "decide/request_trim.h"
#include "engine/health.h"
#include "engine/resolve.h"
#include "engine/snapshot.h"

static bool has_failed_again(const struct session *session, const char *work)
{
    EACH (failure, session->attempts.failures) {
        if (text_equal(failure->work, work)) {
            return true;
        }
    }
    return false;
}

static struct status_facts find_facts(const struct session *session, struct arena *arena,
                                      const struct snapshot *snapshot,
                                      struct failed_attempts failures)
{
    const struct state *observed = &snapshot->observed;
    struct status_facts facts = {
        .workers = (int64_t)observed->conf.nodes.len,
        .policy_paused = session->spec->policy.paused,
        .covered = snapshot->covered,
        .resolvable =
            resolve_list(session, arena, snapshot->record.open, failures, observed, snapshot->plan),
    };
    for (size_t i = 0; !observed->conf.nodes.len && i < observed->pools.len; i++) {
        facts.workers += observed->pools.items[i].count;
    }
    health_assess(arena, observed, &facts);
    return facts;
}

/* An earlier pass's failure stays in the status while it is retried, until that work succeeds. */
int status_save(struct session *session, const struct snapshot *snapshot, bool working,
                struct error *err)
{
    SCOPED_ARENA(arena);
    struct plan shown = *snapshot->plan;
    struct failed_attempts failures = requests_drop_own_failures(arena, session->attempts.failures);
    shown.errors = strings_copy(arena, shown.errors);
    bool retrying = working && !session->purpose.resolving &&
                    text_equal(snapshot->record.tried, session->spec_digest);
    EACH (earlier, snapshot->record.failures) {
        if (retrying && !attempts_have_done(&session->attempts, earlier->work) &&
            !has_failed_again(session, earlier->work)) {
            PUSH(arena, &failures, *earlier);
            /* It is kept only to be shown, and must not stop the retry. */
            failures.items[failures.len - 1].rejected = false;
            plan_add_error(arena, &shown, earlier->hold.detail);
        }
    }
    if (after_note_health(session, arena, snapshot, err) < 0) {
        return -1;
    }
    const struct status_facts facts = find_facts(session, arena, snapshot, failures);
    return cluster_record_save_pass(session->store, session->revision, session->spec,
                                    &snapshot->observed, &shown, &facts, failures, err);
}

int status_save_last(struct session *session, const struct snapshot *snapshot, bool working,
                     struct error *err)
{
    /* One failed job query must not start policy.drainDeadline afresh. */
    bool blind = snapshot->observed.presence == PRESENT &&
                 snapshot->observed.seen->visibility != VISIBILITY_FULL;
    if (!blind && cluster_record_save_waits(session->store, session->spec->name, &snapshot->record,
                                            snapshot->decision.waits, err) < 0) {
        return -1;
    }
    /*
     * Remember what we see now: a change by hand may no longer be readable when it is to be undone.
     */
    if (session->provider->remembers && snapshot->observed.presence == PRESENT &&
        !snapshot->record.open.len &&
        cluster_record_remember(session->store, session->spec->name, &snapshot->observed, err) <
            0) {
        return -1;
    }
    return status_save(session, snapshot, working, err);
}

int status_save_failure(struct session *session, const struct pass *pass, bool refused,
                        struct error *err)
{
    const struct plan *plan = pass->plan;
    const struct status_facts facts = {
        .health = pass->out_of_reach ? HEALTH_UNREACHABLE : HEALTH_UNKNOWN,
        .health_detail = pass->out_of_reach ? plan->errors.items[0] : NULL,
        .policy_paused = session->spec->policy.paused,
    };
    if (after_note_unseen(session, plan->time, err) < 0) {
        return -1;
    }
    if (refused) {
        return cluster_record_save_failure(session->store, session->revision, session->spec, plan,
                                           err);
    }
    return cluster_record_save_pass(session->store, session->revision, session->spec, NULL, plan,
                                    &facts, session->attempts.failures, err);
}
