/*
 * A pass repeats one round: poll, observe, plan, decide, act. Rounds share only the journal and the
 * cluster itself, so a pass that is killed anywhere is taken up by the next.
 */
#include "engine/pass.h"

#include "base/clock.h"
#include "decide/request_trim.h"
#include "engine/machines.h"
#include "engine/resolve.h"
#include "engine/snapshot.h"
#include "engine/window.h"
#include "plan/copy.h"
#include "plan/diff.h"
#include "plan/job_effects.h"

/* Detached work that ends this soon is followed up in the same pass. */
enum {
    LINGER_MS = 3000,
    SHORT_LINGER_MS = 500,
    FIRST_POLL_MS = 10,
    LAST_POLL_MS = 250
};

enum round_end {
    ROUND_FAILED = -1,
    ROUND_SETTLED, /* nothing more can be done now */
    ROUND_AGAIN,   /* something has happened since the snapshot */
};

static int observe(struct session *session, struct arena *arena, struct snapshot *snapshot,
                   struct error *err)
{
    if (requests_load(session, arena, snapshot, err) < 0 ||
        session_observe(session, arena, &snapshot->record, &snapshot->observed, &snapshot->desired,
                        err) < 0) {
        return -1;
    }
    /* A pass that began paused stays paused, since its spec may be older than the unpause. */
    if (!snapshot->record.pause.reason) {
        snapshot->record.pause = session->run->desired.pause;
    }
    /*
     * `destroy` promises to wait for jobs. If we can never see them, treat them as unknown, which
     * holds the deletion.
     */
    if (session->purpose.destroying && !session->run->cancel_jobs &&
        snapshot->observed.seen->visibility == VISIBILITY_NEVER) {
        snapshot->observed.seen->visibility = VISIBILITY_NO_JOBS;
    }
    return machines_save_files(session, err) < 0
               ? -1
               : pending_operations_confirm(session, arena, snapshot, err);
}

/*
 * The provider's preview has failed. Steps that take access away must still be made, and so must a
 * drain that a person has asked for, so this holds only the others. False if there is neither.
 */
static bool keep_only_urgent(struct arena *arena, struct snapshot *snapshot, const char *error)
{
    bool urgent = false;
    EACH (request, snapshot->requests.open) {
        urgent |= request->kind == REQUEST_DRAIN;
    }
    EACH (step, snapshot->plan->steps) {
        urgent |= step->method.revokes;
    }
    if (!urgent || snapshot->observed.presence != PRESENT) {
        return false;
    }
    const char *message = text_dup(arena, error);
    plan_add_error(arena, snapshot->plan, message);
    snapshot->observed.seen->busy = message;
    return true;
}

static int make_plan(struct session *session, struct arena *arena, struct snapshot *snapshot,
                     struct error *err)
{
    const struct provider *provider = session->provider;
    snapshot->plan = plan_diff(arena, provider, &snapshot->observed, &snapshot->desired);
    snapshot->plan->time = clock_now();
    requests_keep_plan(arena, snapshot);
    if (session->purpose.request) {
        return 0;
    }
    if (provider->preview && provider->preview(session->connection, arena, &snapshot->observed,
                                               &snapshot->desired, snapshot->plan, err) < 0) {
        return keep_only_urgent(arena, snapshot, err->message) ? 0 : -1;
    }
    job_effects_add(arena, &snapshot->observed, snapshot->plan);
    session_plan_addon(session, arena, &snapshot->observed, snapshot->plan);
    return 0;
}

/*
 * A request's own pass, and `resolve`, have the last pass's spec but not its commit. So they keep
 * that pass's holds. If it failed, it may not have come as far as to find them.
 */
static int check_order(struct session *session, struct arena *arena, struct snapshot *snapshot,
                       struct decide_input *input, struct error *err)
{
    if (!session->purpose.request && !session->purpose.resolving) {
        last_writer_check(session, arena, snapshot, input);
        return after_check(session, arena, snapshot, input, err);
    }
    struct last_pass last;
    if (progress_last_pass(session->store, arena, session->spec->name, &last, err) < 0) {
        return -1;
    }
    input->behind = last.behind;
    input->after = last.after;
    if (session->purpose.request && last.failed &&
        (last_writer_had_other_spec(session) || after_applies(session, snapshot))) {
        input->behind = "the last pass failed before it could tell whether this spec may be made";
    }
    return 0;
}

static int make_decision(struct session *session, struct arena *arena, struct snapshot *snapshot,
                         struct error *err)
{
    struct decide_input input = {
        .observed = &snapshot->observed,
        .desired = &snapshot->desired,
        .now = snapshot->plan->time,
        .force = session->run->cancel_jobs && session->purpose.destroying,
        .waits = snapshot->record.waits,
        .waits_now = snapshot->record.clock.wall,
        .policy = session->spec->policy,
        .next_window =
            windows_next_open(arena, session->spec->policy.windows, snapshot->plan->time),
    };
    input.later_windows =
        windows_after(arena, input.policy.windows, input.next_window, snapshot->plan);
    struct strings inherited = { 0 };
    if (session->provider->remembers) {
        inherited = approval_mark_inherited(arena, snapshot);
    }
    requests_review(session, arena, snapshot, &input);
    if (session->purpose.request) {
        input.policy = approval_policy_unapproved(session, &snapshot->record);
    } else if (approval_check(session, arena, snapshot, &input, err) < 0) {
        return -1;
    }
    if (check_order(session, arena, snapshot, &input, err) < 0) {
        return -1;
    }
    if (session->store && journal_usual_seconds(session->store, arena, session->spec->name,
                                                snapshot->plan, &input.usual_seconds, err) < 0) {
        return -1;
    }
    pending_operations_note(session, arena, snapshot, &input);
    rejections_review(session, arena, snapshot);
    EACH (attempt, session->attempts.failures) {
        PUSH(arena, &input.failed_attempts, *attempt);
    }
    EACH (attempt, session->attempts.refusals) {
        PUSH(arena, &input.failed_attempts, *attempt);
    }
    if (!session->purpose.request) {
        struct decide_input of_spec = input;
        of_spec.failed_attempts = requests_drop_own_failures(arena, input.failed_attempts);
        if (text_equal(snapshot->record.tried, session->spec_digest)) {
            of_spec.failed_checks =
                attempts_failed_checks(&session->attempts, arena, snapshot->record.failures);
        }
        snapshot->decision = decide(arena, &of_spec, snapshot->plan);
    }
    requests_decide(session, arena, snapshot, &input);
    strings_append(arena, &snapshot->decision.waits, inherited);
    return 0;
}

static bool rests_on_old_readings(const struct session *session, const struct snapshot *snapshot)
{
    const struct provider *provider = session->provider;
    const struct operations *operations = &snapshot->decision.operations;
    return provider->must_observe_again &&
           provider->must_observe_again(session->connection, snapshot->plan, operations->items,
                                        operations->len);
}

static bool must_stop(const struct session *session)
{
    return session->run->limits.stop && *session->run->limits.stop;
}

/*
 * The status is saved first, so that it shows the work under way, and that this spec has been
 * tried.
 */
static int start_operations(struct session *session, struct arena *arena,
                            const struct snapshot *snapshot, struct error *err)
{
    if (!session->purpose.request && status_save(session, snapshot, true, err) < 0) {
        return -1;
    }
    /*
     * Record now what the cluster had before its adoption: afterwards that can no longer be told.
     * The same goes for which nodes are canaries.
     */
    if ((snapshot->observed.presence == FOREIGN || snapshot->decision.waits_first) &&
        cluster_record_save_waits(session->store, session->spec->name, &snapshot->record,
                                  snapshot->decision.waits, err) < 0) {
        return -1;
    }
    if (!snapshot->requests.acting &&
        (last_writer_claim(session, err) < 0 || after_note_start(session, snapshot, err) < 0)) {
        return -1;
    }
    int status = 0;
    session->acting = snapshot->requests.acting;
    EACH (operation, snapshot->decision.operations) {
        if (status == 0 && !must_stop(session)) {
            const struct signature signature = blame_operation(session, arena, snapshot, operation);
            status = act_start(session, arena, &signature, operation, err);
        }
    }
    session->acting = NULL;
    return status;
}

/*
 * Gives running operations a moment to end. Slurm is not read meanwhile, so that moment is short if
 * a node may fall empty, and another pass follows anyway.
 */
static int linger(struct session *session, const struct decision *decision,
                  struct poll_counts *polled, struct error *err)
{
    bool in_a_hurry = decision->node_due_seconds && session->run->limits.timeout_seconds;
    int64_t deadline_ms = clock_monotonic_ms() + (in_a_hurry ? SHORT_LINGER_MS : LINGER_MS);
    int64_t pause_ms = FIRST_POLL_MS;
    polled->ended = 0;
    while (polled->running && !polled->ended && !must_stop(session) &&
           clock_monotonic_ms() < deadline_ms) {
        SCOPED_ARENA(arena);
        clock_sleep_ms(pause_ms);
        pause_ms = pause_ms * 2 < LAST_POLL_MS ? pause_ms * 2 : LAST_POLL_MS;
        if (act_poll(session, arena, polled, err) < 0) {
            return -1;
        }
    }
    return 0;
}

/*
 * Starts the decision's operations or, if there are none, ends the pass. `polled` is from the
 * round's poll.
 */
static enum round_end act(struct session *session, struct arena *arena,
                          const struct snapshot *snapshot, struct poll_counts *polled,
                          struct error *err)
{
    if (session->purpose.resolving && !session->resolved) {
        session->resolved = true;
        int status =
            resolve_record(session, arena, &snapshot->record, &snapshot->observed,
                           &snapshot->desired, snapshot->plan, *session->purpose.resolving, err);
        return status < 0 ? ROUND_FAILED : ROUND_AGAIN;
    }
    if (requests_save(session, snapshot, err) < 0) {
        return ROUND_FAILED;
    }
    if (snapshot->requests.newly_failed) {
        return ROUND_AGAIN;
    }
    if (session->purpose.request && !snapshot->requests.running) {
        polled->running = 0; /* others' work is no reason to keep the lock */
    }
    bool has_work = snapshot->decision.operations.len > 0;
    bool cut_short = has_work && must_stop(session);
    if (has_work && !cut_short && !session->purpose.resolving) {
        return start_operations(session, arena, snapshot, err) < 0 ? ROUND_FAILED : ROUND_AGAIN;
    }
    if (linger(session, &snapshot->decision, polled, err) < 0) {
        return ROUND_FAILED;
    }
    bool again = polled->ended > 0;
    if (!again && last_writer_finish(session, arena, snapshot, &again, err) < 0) {
        return ROUND_FAILED;
    }
    if (again) {
        return ROUND_AGAIN;
    }
    /* A request's plan lacks the spec's steps, so it is not saved as the cluster's status. */
    bool working = polled->running || snapshot->settling || cut_short;
    if (!session->purpose.request && status_save_last(session, snapshot, working, err) < 0) {
        return ROUND_FAILED;
    }
    return ROUND_SETTLED;
}

static enum round_end run_round(struct session *session, struct arena *result_arena,
                                struct pass *pass, struct error *err)
{
    SCOPED_ARENA(arena);
    bool writing = session->context.writing;
    struct poll_counts polled = { 0 };
    struct snapshot snapshot = { 0 };
    if ((writing && act_poll(session, arena, &polled, err) < 0) ||
        observe(session, arena, &snapshot, err) < 0) {
        return ROUND_FAILED;
    }
    if (snapshot.confirmed) {
        return ROUND_AGAIN;
    }
    if (make_plan(session, arena, &snapshot, err) < 0 ||
        make_decision(session, arena, &snapshot, err) < 0) {
        return ROUND_FAILED;
    }
    if (writing && rests_on_old_readings(session, &snapshot)) {
        return ROUND_AGAIN;
    }
    attempts_note_jobs(&session->attempts, snapshot.plan);
    const struct plan_callback *plan_callback = &session->run->plan_callback;
    if (plan_callback->show && !session->shown) {
        session->shown = true;
        plan_callback->show(plan_callback->context, snapshot.plan);
    }
    enum round_end end = writing ? act(session, arena, &snapshot, &polled, err) : ROUND_SETTLED;
    if (end == ROUND_SETTLED) {
        *pass = (struct pass){
            .plan = plan_copy_for_report(result_arena, snapshot.plan),
            .running = polled.running > 0 || snapshot.settling,
            .window_opens = snapshot.decision.window_opens,
            .node_due_seconds = snapshot.decision.node_due_seconds,
            .requests_wait = snapshot.requests.waiting,
            .awaited = strings_dup(result_arena, snapshot.requests.awaited),
        };
        if (!session->purpose.request) {
            requests_add_notes(result_arena, &snapshot, pass->plan);
        }
    }
    return end;
}

struct plan *pass_failed_plan(struct arena *arena, const struct spec *spec, const char *message)
{
    struct plan *plan = NEW(arena, struct plan);
    plan->name = spec->name;
    plan->provider = spec->platform->name;
    plan->time = clock_now();
    plan_add_error(arena, plan, message);
    return plan;
}

struct pass pass_run(struct session *session, struct arena *arena)
{
    struct pass pass = { 0 };
    struct error err;
    attempts_expire_refusals(&session->attempts);
    bool begun = rejections_recall(session, &err) == 0 && session_connect(session, &err) == 0;
    enum round_end end = begun ? ROUND_AGAIN : ROUND_FAILED;
    bool refused = end == ROUND_FAILED && err.kind == ERR_INVALID;
    while (end == ROUND_AGAIN) {
        end = run_round(session, arena, &pass, &err);
    }
    if (end == ROUND_SETTLED) {
        return pass;
    }
    session_disconnect(session);
    pass.plan = pass_failed_plan(arena, session->spec, err.message);
    pass.out_of_reach = err.kind == ERR_UNREACHABLE;
    pass.locked_out = err.kind == ERR_LOCKED;
    EACH (failure, session->attempts.failures) {
        plan_add_error(arena, pass.plan, failure->hold.detail);
    }
    /* `apply` may fail for a fault of its own spec, which says nothing of others' requests. */
    bool for_requests = (session->purpose.request || session->run->unattended) && !pass.locked_out;
    if (for_requests && requests_end_unseen(session, pass.plan->errors.items[0], &err) < 0) {
        plan_add_error(arena, pass.plan, err.message);
    }
    bool converging =
        session->context.writing && !session->purpose.request && !session->purpose.resolving;
    bool only_queues = pass.locked_out && session->context.has_waited;
    if (converging && !only_queues && status_save_failure(session, &pass, refused, &err) < 0) {
        plan_add_error(arena, pass.plan, err.message);
    }
    return pass;
}
