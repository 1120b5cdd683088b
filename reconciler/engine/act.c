#include "engine/act.h"

#include "base/digest.h"
#include "base/log.h"
#include "engine/machines.h"
#include "engine/request_progress.h"
#include "plan/diff.h"
#include "plan/json.h"

static int settle(struct session *session, struct journal_entry *entry,
                  const struct outcome *outcome, struct error *err)
{
    if (outcome->result == RESULT_UNKNOWN && entry->once && outcome->detail) {
        log_event(LOG_WARNING, session->spec->name, "%s: the outcome is unknown: %s",
                  entry->operation.summary, outcome->detail);
    }
    /* `destroy` goes on even if an operation of an earlier run has failed. */
    bool moot = session->purpose.destroying &&
                !strings_contain(session->attempts.begun, entry->operation.id);
    if (outcome->result == RESULT_FAILED && moot) {
        log_event(LOG_WARNING, session->spec->name, "%s, begun by an earlier run, failed: %s",
                  entry->operation.summary, outcome_cause(outcome));
    } else if (outcome->result == RESULT_REFUSED || outcome->result == RESULT_FAILED) {
        attempts_note_failure(&session->attempts, entry, outcome);
    } else if (outcome->result != RESULT_RUNNING) {
        attempts_note_success(&session->attempts, entry);
    }
    if (request_progress_settle(session, entry, outcome, err) < 0) {
        return -1;
    }
    bool ended_here = outcome->result != RESULT_RUNNING && entry->machine &&
                      text_equal(entry->machine, session->machine);
    if (machines_save_files(session, err) < 0 ||
        journal_update(session->store, session->spec->name, entry, outcome, err) < 0) {
        return -1;
    }
    return ended_here ? journal_set_machine(session->store, entry, NULL, err) : 0;
}

/*
 * The subjects by which a later snapshot shows that a `once` operation has taken effect, or 0 if it
 * cannot show that. An operation's target state has no hosts, so items on hosts do not show. Nor
 * does an adoption.
 */
static unsigned visible_subjects(const struct operation *operation)
{
    unsigned subjects = 0;
    EACH (each, operation->steps) {
        const struct step *step = *each;
        bool of_cluster = kind_has(step->subject, KIND_IN_CONF) ||
                          (kind_row(step->subject)->item_name && !step->nodes.len);
        bool visible = step->subject == SUBJECT_CLUSTER ? step->op != OP_ADOPT : of_cluster;
        if (step->method.once && !visible) {
            return 0;
        }
        subjects |= step->method.once ? 1U << step->subject : 0;
    }
    return operation->target ? subjects : 0;
}

static struct journal_entry make_entry(const struct session *session, struct arena *arena,
                                       const struct operation *operation, struct strings *ops)
{
    static const char *const own_goals[] = {
        [ACTION_DRAIN] = GOAL_DRAIN,
        [ACTION_RESUME] = GOAL_RESUME,
        [ACTION_REQUEUE] = GOAL_EVICT,
        [ACTION_CANCEL] = GOAL_EVICT,
        [ACTION_PLACEHOLDER] = GOAL_PLACEHOLDER,
        [ACTION_RESERVE] = GOAL_RESERVE,
        [ACTION_RELEASE] = GOAL_RELEASE,
    };
    struct journal_entry entry = {
        .operation = *operation,
        .exclusive = !operation->nodes.len,
        .awaited = visible_subjects(operation),
    };
    entry.operation.id = random_hex(arena, 16);
    EACH (each, operation->steps) {
        const struct step *step = *each;
        PUSH(arena, &entry.goals, step->goal);
        PUSH(arena, ops, op_name(step->folded ? OP_CREATE : step->op));
        entry.operation.addon = step->subject == SUBJECT_ADDON ? op_name(step->op) : NULL;
        entry.once |= step->method.once;
        entry.takes_seconds += step->method.takes_seconds;
        entry.exclusive |= operation->action == ACTION_APPLY &&
                           (step->method.batch || step->method.scope == SCOPE_WHOLE_CLUSTER);
    }
    strings_sort_unique(ops);
    if (!operation->steps.len) {
        PUSH(arena, &entry.goals, own_goals[operation->action]);
        PUSH(arena, ops, action_name(operation->action));
    }
    if (session->acting) {
        PUSH(arena, &entry.goals, request_tag(arena, session->acting));
    }
    if (operation->target && !entry.operation.addon &&
        (session->provider->remembers || entry.awaited)) {
        SCOPED(json_t) *json = state_to_json(operation->target);
        const char *text = json_to_text(arena, json);
        entry.target = session->provider->remembers ? text : NULL;
        entry.expected = entry.awaited ? text : NULL;
    }
    return entry;
}

int act_start(struct session *session, struct arena *arena, const struct signature *signature,
              const struct operation *operation, struct error *err)
{
    struct strings ops = { 0 };
    struct journal_entry entry = make_entry(session, arena, operation, &ops);
    if (!attempts_allow(&session->attempts, &entry)) {
        return 0;
    }
    bool wanted = true;
    if (session->acting && request_progress_start(session, &entry, &wanted, err) < 0) {
        return -1;
    }
    if (!wanted) {
        return 0;
    }
    if (journal_begin(session->store, signature, ops, &entry, err) < 0) {
        return -1;
    }
    const struct provider *provider = session->provider;
    if (session->machine && !entry.operation.addon && provider->runs_here &&
        provider->runs_here(operation) &&
        journal_set_machine(session->store, &entry, session->machine, err) < 0) {
        return -1;
    }
    if (!attempts_is_retry(&session->attempts, &entry)) {
        log_event(LOG_PROGRESS, session->spec->name, "%s", operation->summary);
    }
    attempts_note_start(&session->attempts, &entry);
    struct outcome outcome = session_start(session, arena, &entry.operation);
    return settle(session, &entry, &outcome, err);
}

/* Work on another machine cannot be asked after, and may still be running. It is not sent again. */
static struct outcome poll_entry(struct session *session, struct arena *arena,
                                 struct journal_entry *entry)
{
    if (!entry->machine || text_equal(entry->machine, session->machine)) {
        return session_poll(session, arena, &entry->operation);
    }
    entry->once = true;
    return (struct outcome){
        .result = RESULT_UNKNOWN,
        .detail = strf(arena, "it ran on %s, where no instance is running", entry->machine),
    };
}

int act_poll(struct session *session, struct arena *arena, struct poll_counts *out,
             struct error *err)
{
    struct journal_entries open = { 0 };
    *out = (struct poll_counts){ 0 };
    if (journal_open_entries(session->store, arena, session->spec->name, &open, err) < 0) {
        return -1;
    }
    EACH (entry, open) {
        if (entry->accepted) {
            continue;
        }
        struct outcome outcome = poll_entry(session, arena, entry);
        bool was_here = entry->machine && text_equal(entry->machine, session->machine);
        bool running = outcome.result == RESULT_RUNNING;
        bool unchanged =
            running ? !entry->unknown &&
                          (!outcome.handle || text_equal(outcome.handle, entry->operation.handle))
                    : outcome.result == RESULT_UNKNOWN && entry->unknown && !was_here;
        out->running += running;
        out->ended += !running && !unchanged;
        if (!unchanged && settle(session, entry, &outcome, err) < 0) {
            return -1;
        }
    }
    return 0;
}

int act_confirm(struct session *session, struct arena *arena, struct journal_entry *entry,
                const struct state *observed, bool *shown, struct error *err)
{
    *shown = false;
    if (!entry->awaited || !(entry->accepted || entry->unknown)) {
        return 0;
    }
    SCOPED(json_t) *json = json_loads(text_or(entry->expected, ""), 0, NULL);
    struct state expected;
    if (state_from_json(arena, json, &expected, err) < 0) {
        return -1;
    }
    state_index(arena, &expected);
    *shown = json && plan_is_reached(arena, observed, &expected, entry->awaited);
    if (!*shown || !session->context.writing) {
        return 0;
    }
    /*
     * The cluster shows the result, so the target need not be remembered, and it could overwrite
     * what a later operation remembered. A creation or deletion is remembered only now.
     */
    entry->target = entry->awaited & 1U << SUBJECT_CLUSTER ? entry->target : NULL;
    entry->awaited = 0;
    const struct outcome done = {
        .result = RESULT_DONE,
        .detail = entry->unknown ? "no reply came, but the cluster shows it" : NULL,
    };
    return journal_update(session->store, session->spec->name, entry, &done, err);
}
