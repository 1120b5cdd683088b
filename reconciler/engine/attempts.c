#include "engine/attempts.h"

#include "base/clock.h"
#include "base/digest.h"
#include "slurm/hostlist.h"

enum {
    /* Work can rightly come up again, as when a job starts on a node that we had just chosen. */
    MOST_REPEATS = 3,
    FIRST_BACK_OFF_MS = 1000,
    MOST_DOUBLINGS = 8,
};

static const char *work_of(struct arena *arena, const struct journal_entry *entry)
{
    SCOPED_ARENA(scratch);
    const char *goals = strings_join(scratch, entry->goals, " ");
    return digest_short(arena, strf(scratch, "%s\n%s", entry->operation.summary, goals), 32);
}

static size_t *count_of(struct attempts *attempts, const char *key)
{
    size_t *count = map_get(&attempts->counts, key);
    if (!count) {
        count = NEW(attempts->arena, size_t);
        map_put(attempts->arena, &attempts->counts, text_dup(attempts->arena, key), count);
    }
    return count;
}

static size_t *refusals_of(struct attempts *attempts, const char *work)
{
    SCOPED_ARENA(scratch);
    return count_of(attempts, strf(scratch, "refused %s", work));
}

bool attempts_is_retry(struct attempts *attempts, const struct journal_entry *entry)
{
    SCOPED_ARENA(scratch);
    const char *work = work_of(scratch, entry);
    return *refusals_of(attempts, work) && !*count_of(attempts, work);
}

/* A provider that is busy or out of capacity is asked less and less often. */
static int64_t next_try_ms(struct attempts *attempts, const struct failed_attempt *refusal)
{
    size_t refused = (*refusals_of(attempts, refusal->work))++;
    int64_t pause_ms = FIRST_BACK_OFF_MS << (refused < MOST_DOUBLINGS ? refused : MOST_DOUBLINGS);
    return refusal->hold.reason == HOLD_PROVIDER ? clock_monotonic_ms() + pause_ms : 0;
}

const char *outcome_cause(const struct outcome *outcome)
{
    return text_or(outcome->detail, "no cause was given");
}

void attempts_note_failure(struct attempts *attempts, const struct journal_entry *entry,
                           const struct outcome *outcome)
{
    struct arena *arena = attempts->arena;
    const char *detail = outcome_cause(outcome);
    bool is_check = entry->operation.action == ACTION_RESUME;
    bool of_nodes = is_check && !outcome->nodes.len;
    struct failed_attempt attempt = {
        .goals = strings_dup(arena, entry->goals),
        .nodes = strings_dup(arena, of_nodes ? entry->operation.nodes : outcome->nodes),
        .work = work_of(arena, entry),
    };
    hostlist_sort(&attempt.nodes);
    if (outcome->result == RESULT_REFUSED) {
        attempt.hold.reason = outcome->hold == HOLD_NONE ? HOLD_PROVIDER : outcome->hold;
        attempt.hold.detail = text_dup(arena, detail);
        attempt.until_ms = next_try_ms(attempts, &attempt);
        PUSH(arena, &attempts->refusals, attempt);
    } else {
        attempt.hold.detail = strf(arena, "%s: failed: %s", entry->operation.summary, detail);
        attempt.rejected = outcome->rejected;
        attempt.unhealthy = is_check ? attempt.nodes : (struct strings){ 0 };
        PUSH(arena, &attempts->failures, attempt);
    }
}

/*
 * An operation that failed on some nodes is normally tried again without them. If the very same
 * operation comes up again, it cannot leave them out, so the failure is extended to all of it.
 */
static bool widen_failed_attempt(struct failed_attempts failed_attempts, const char *work)
{
    EACH (attempt, failed_attempts) {
        if (attempt->nodes.len && text_equal(attempt->work, work)) {
            attempt->nodes.len = 0;
            return true;
        }
    }
    return false;
}

bool attempts_allow(struct attempts *attempts, const struct journal_entry *entry)
{
    SCOPED_ARENA(scratch);
    const char *work = work_of(scratch, entry);
    if (widen_failed_attempt(attempts->failures, work) ||
        widen_failed_attempt(attempts->refusals, work)) {
        return false;
    }
    if (*count_of(attempts, work) < (entry->once ? 1 : MOST_REPEATS)) {
        return true;
    }
    const struct outcome ignored = {
        .result = RESULT_FAILED,
        .detail = "it was accepted, but the cluster does not show it",
    };
    attempts_note_failure(attempts, entry, &ignored);
    return false;
}

void attempts_note_start(struct attempts *attempts, const struct journal_entry *entry)
{
    struct arena *arena = attempts->arena;
    const struct operation *operation = &entry->operation;
    PUSH(arena, &attempts->begun, text_dup(arena, operation->id));

    /* Drains, bookings and the stages of a removal go back and forth as jobs come and go. */
    bool undoable = operation->action == ACTION_DRAIN || operation->action == ACTION_RESUME ||
                    operation->action == ACTION_PLACEHOLDER || operation->action == ACTION_RELEASE;
    EACH (step, operation->steps) {
        undoable |= step_goes_alone(*step);
    }
    if (!undoable) {
        return;
    }
    const char *work = work_of(arena, entry);
    PUSH(arena, &attempts->just_done, work);
    if (!strings_contain(attempts->undoable, work)) {
        PUSH(arena, &attempts->undoable, work);
    }
}

void attempts_note_success(struct attempts *attempts, const struct journal_entry *entry)
{
    SCOPED_ARENA(scratch);
    ++*count_of(attempts, work_of(scratch, entry));
}

void attempts_note_jobs(struct attempts *attempts, const struct plan *plan)
{
    bool any_new = false;
    EACH (step, plan->steps) {
        EACH (job, step->jobs) {
            if (!map_get(&attempts->jobs_seen, job->id)) {
                const char *id = text_dup(attempts->arena, job->id);
                map_put(attempts->arena, &attempts->jobs_seen, id, id);
                any_new = true;
            }
        }
    }
    /* The last round's work keeps its count, since it may still prove to have had no effect. */
    EACH (work, attempts->undoable) {
        size_t *count = count_of(attempts, *work);
        if (any_new && *count > 1 && !strings_contain(attempts->just_done, *work)) {
            *count = 1;
        }
    }
    attempts->just_done.len = 0;
}

void attempts_expire_refusals(struct attempts *attempts)
{
    size_t kept = 0;
    EACH (refusal, attempts->refusals) {
        if (refusal->until_ms > clock_monotonic_ms()) {
            attempts->refusals.items[kept++] = *refusal;
        }
    }
    attempts->refusals.len = kept;
}

bool attempts_any(const struct attempts *attempts)
{
    return attempts->begun.len > 0;
}

bool attempts_have_done(const struct attempts *attempts, const char *work)
{
    const size_t *count = map_get(&attempts->counts, work);
    return count && *count;
}

struct strings attempts_failed_checks(const struct attempts *attempts, struct arena *arena,
                                      struct failed_attempts earlier)
{
    struct strings failed = { 0 };
    EACH (failure, earlier) {
        if (!attempts_have_done(attempts, failure->work)) {
            strings_append(arena, &failed, failure->unhealthy);
        }
    }
    hostlist_sort(&failed);
    return failed;
}
