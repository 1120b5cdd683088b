#include "service/passes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "spec/from_text.h"
#include "store/desired_specs.h"
#include "store/journal.h"

enum {
    /* Bounds what a library could leak in one worker. */
    MOST_PASSES_PER_WORKER = 1000,
    /* Long enough for a waiting command's pass. After a longer one, the schedule tries again. */
    LOCK_WAIT_SECONDS = 5,
};

/* It has no pointer into the fleet, of which a reused worker has only an old copy. */
struct assignment {
    const struct service_settings *settings;
    char name[256], digest[65];
    uint64_t said;
    bool unconfirmed; /* as in struct run_commit */
    char fetched[65]; /* on PostgreSQL, while our fetches work: the commit that they last saw */
    int64_t event_before_fetch; /* as in struct service */
    const char *unrecorded;     /* only for record_in_worker */
};

/*
 * The worker reads the spec from the state folder, so that the supervisor need not hold any.
 * *too_soon says that the pass must wait for a fetch, for one of two reasons:
 *   - Another instance has stored a commit that our mirror lacks. Without it, the history could not
 *     tell which commit made a change.
 *   - A pause has ended since the last fetch. What was changed by hand during it has probably just
 *     been committed, and must not be undone as drift.
 */
static int load_spec(struct arena *arena, const struct assignment *assignment, struct run *run,
                     const struct spec **spec, bool *too_soon, struct error *err)
{
    SCOPED_STORE *store = NULL;
    struct desired_spec desired;
    struct origin origin;
    struct pause pause;
    const char *json = NULL;
    *run = assignment->settings->run;
    if (store_open(run->state_dir, false, &store, err) < 0 ||
        desired_specs_load(store, arena, assignment->settings->origin, assignment->name, &desired,
                           &json, err) < 0 ||
        origin_load(store, arena, assignment->settings->origin, &origin, err) < 0 ||
        pauses_load(store, arena, assignment->name, &pause, err) < 0 ||
        journal_unpaused_after(store, assignment->name, assignment->event_before_fetch, too_soon,
                               err) < 0) {
        return -1;
    }
    *too_soon |= *assignment->fetched && !text_equal(origin.revision, assignment->fetched);
    run->commit = (struct run_commit){
        .revision = desired.revision,
        .repository = mirror_path(arena, &assignment->settings->fetch),
        .paths = assignment->settings->paths,
        .fetch = mirror_pin_branch(assignment->settings->fetch, origin.branch),
        .unconfirmed = assignment->unconfirmed,
        .origin = origin.key,
    };
    run->desired = (struct run_desired){ assignment->settings->origin, desired.digest, pause };
    run->unattended = true;
    run->limits.lock_wait_seconds = LOCK_WAIT_SECONDS;
    run->limits.stop = &worker_must_stop;
    log_set_revision(desired.revision);
    return spec_from_json(arena, json, provider_platforms(arena, run->providers), spec, err);
}

static struct strings describe_holds(struct arena *arena, const struct plan *plan)
{
    struct strings lines = { 0 };
    EACH (step, plan->steps) {
        if (step->hold.reason != HOLD_NONE && !step->folded) {
            PUSH(arena, &lines,
                 strf(arena, "%s %s is held (%s): %s", op_name(step->op), step->target,
                      hold_reason_name(step->hold.reason), step->hold.detail));
        }
    }
    if (plan->digest) {
        PUSH(arena, &lines, strf(arena, "to go ahead: sconverge approve %s", plan->digest));
    }
    if (plan->stalled) {
        PUSH(arena, &lines, "stalled: jobs are still in the way after policy.drainDeadline");
    }
    if (plan->unsettled) {
        strings_append(arena, &lines, plan->notes);
    }
    return lines;
}

/* Logs the cluster's state unless it is the one that was last logged. Returns its hash. */
static uint64_t tell_state(struct arena *arena, const struct assignment *last,
                           const struct pass *pass)
{
    const struct plan *plan = pass->plan;
    struct strings lines = describe_holds(arena, plan);
    bool converged = plan_verdict(plan) == VERDICT_CONVERGED && !pass->requests_wait;
    const char *state =
        strf(arena, "%d %s %s %s", converged, last->digest, strings_join(arena, plan->errors, "\n"),
             strings_join(arena, lines, "\n"));
    uint64_t hash = strtoull(digest_short(arena, state, 15), NULL, 16);
    if (converged && (hash != last->said || pass->acted)) {
        log_event(LOG_PROGRESS, last->name, "converged");
    }
    if (hash != last->said) {
        EACH (error, plan->errors) {
            log_event(pass->locked_out ? LOG_WARNING : LOG_ERROR, last->name, "%s", *error);
        }
        EACH (line, lines) {
            log_event(LOG_PROGRESS, last->name, "%s", *line);
        }
    }
    return hash;
}

static const char *pass_in_worker(struct arena *arena, void *argument)
{
    const struct assignment *assignment = argument;
    struct run run;
    const struct spec *spec = NULL;
    struct error err;
    struct pass pass = { .plan = NEW(arena, struct plan) };
    bool too_soon = false;
    if (load_spec(arena, assignment, &run, &spec, &too_soon, &err) < 0) {
        plan_add_error(arena, pass.plan, err.message);
    } else if (too_soon) {
        return strf(arena, "{\"tooSoon\": true, \"waiting\": true, \"said\": %" PRIu64 "}",
                    assignment->said);
    } else {
        pass = engine_pass(arena, &run, spec);
    }
    const struct strings errors = pass.plan->errors;
    SCOPED(json_t) *answer = json_pack(
        "{so sb sb sb sb sI sI sI}", "error",
        json_from_text(errors.len && !pass.locked_out ? errors.items[0] : NULL), "slow",
        pass.out_of_reach, "acted", pass.acted, "waiting", pass.waiting || worker_must_stop,
        "refused", pass.refused, "windowOpens", (json_int_t)pass.window_opens, "nodeDueSeconds",
        (json_int_t)pass.node_due_seconds, "said",
        (json_int_t)tell_state(arena, assignment, &pass));
    return json_to_text(arena, answer);
}

static const char *record_in_worker(struct arena *arena, void *argument)
{
    const struct assignment *assignment = argument;
    struct run run;
    const struct spec *spec = NULL;
    struct error err;
    bool too_soon = false;
    if (load_spec(arena, assignment, &run, &spec, &too_soon, &err) < 0 ||
        engine_record_failure(&run, spec, assignment->unrecorded, &err) < 0) {
        log_event(LOG_WARNING, assignment->name, "%s", err.message);
    }
    return "";
}

/*
 * A connection to PostgreSQL costs more than a whole pass that changes nothing. So there a worker
 * is kept as a spare for a moment after its pass, with its connection, and makes the next that is
 * due.
 */
static int start_reusing(struct service *service, struct worker *worker,
                         struct assignment *assignment, int64_t timeout_ms, struct error *err)
{
    for (struct worker *spare = service->spares; spare < service->spares + MOST_SPARES; spare++) {
        if (worker_is_reusable(spare)) {
            *worker = *spare;
            *spare = (struct worker){ 0 };
            worker_reuse(worker, assignment, timeout_ms);
            return 0;
        }
    }
    return worker_start_reusable(worker, pass_in_worker, assignment, sizeof(*assignment),
                                 timeout_ms, err);
}

static void keep_as_spare(struct service *service, struct worker *worker)
{
    if (worker->uses >= MOST_PASSES_PER_WORKER) {
        worker_stop(worker);
    }
    for (struct worker *spare = service->spares; spare < service->spares + MOST_SPARES; spare++) {
        if (!spare->pid) {
            *spare = *worker;
            *worker = (struct worker){ 0 };
            return;
        }
    }
    worker_cancel(worker);
}

void passes_end_spares(struct service *service, void (*end)(struct worker *worker))
{
    for (size_t i = 0; i < MOST_SPARES; i++) {
        end(&service->spares[i]);
    }
}

static int start_worker(struct service *service, struct fleet_member *member, work *function,
                        int64_t *wake_ms, struct error *err)
{
    struct assignment assignment = { .settings = service->settings,
                                     .said = member->said,
                                     .unconfirmed = !service->fetched && !service->others_fetch,
                                     .event_before_fetch = service->event_before_fetch,
                                     .unrecorded = member->unrecorded };
    snprintf(assignment.name, sizeof(assignment.name), "%s", member->name);
    snprintf(assignment.digest, sizeof(assignment.digest), "%s", text_or(member->digest, ""));
    if (store_is_shared() && !service->fetch_failing) {
        snprintf(assignment.fetched, sizeof(assignment.fetched), "%s", service->fetched_revision);
    }
    int64_t timeout_ms = service->settings->pass_timeout_seconds * 1000;
    int status = function == pass_in_worker && store_is_shared()
                     ? start_reusing(service, &member->pass, &assignment, timeout_ms, err)
                     : worker_start(&member->pass, function, &assignment, timeout_ms, err);
    wake_by(wake_ms, worker_wake_ms(&member->pass));
    return status;
}

static void conclude(struct service *service, struct fleet_member *member,
                     struct pass_result pass_result, const char *error)
{
    pass_result.failed = error != NULL;
    if (!member->outdated && !member->elsewhere) {
        snprintf(member->unrecorded, sizeof(member->unrecorded), "%s", text_or(error, ""));
    }
    service->counters.passes++;
    service->counters.failed_passes += pass_result.failed;
    member_schedule(member, pass_result, service->settings->interval_seconds * 1000,
                    clock_monotonic_ms());
}

/*
 * For a pass that crashed, was killed or did not start. The journal records every operation that it
 * began, so the next pass resumes them.
 */
static void lose_pass(struct service *service, struct fleet_member *member, const char *why)
{
    log_event(LOG_ERROR, member->name, "%s", why);
    member->said = 0;
    conclude(service, member, (struct pass_result){ .slow = true }, why);
}

static bool collect_pass(struct service *service, struct fleet_member *member,
                         struct worker_end *end, int64_t *wake_ms)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *answer = json_loads(text_or(worker_answer(arena, end), ""), 0, NULL);
    if (member->recording) {
        member->recording = false;
        return true;
    }
    service->counters.pass_ms += (uint64_t)end->took_ms;
    if (end->failure) {
        struct error unrecorded;
        service->counters.killed_passes++;
        lose_pass(service, member, strf(arena, "its pass %s", end->failure));
        member->recording =
            !member->outdated && !member->elsewhere &&
            start_worker(service, member, record_in_worker, wake_ms, &unrecorded) == 0;
        return true;
    }
    if (json_get_bool(answer, "tooSoon")) {
        service->woken = true;
        wake_by(wake_ms, 0);
    }
    int64_t opens = json_get_int(answer, "windowOpens");
    int64_t left = opens - clock_now();
    const struct pass_result pass_result = {
        .slow = json_get_bool(answer, "slow"),
        .acted = json_get_bool(answer, "acted"),
        .waiting = json_get_bool(answer, "waiting"),
        .refused = json_get_bool(answer, "refused"),
        .window_in_ms = opens ? (left > 0 ? left * 1000 : 1) : 0,
        .node_due_seconds = json_get_int(answer, "nodeDueSeconds"),
    };
    conclude(service, member, pass_result, json_get_text(arena, answer, "error"));
    uint64_t before = member->said;
    member->said = (uint64_t)json_get_int(answer, "said");
    return member->said != before || pass_result.acted || member->awaited;
}

bool passes_collect(struct service *service, int64_t *wake_ms)
{
    SCOPED_ARENA(arena);
    bool news = false;
    EACH (member, service->fleet) {
        struct worker_end end;
        if (worker_poll(&member->pass, arena, wake_ms, &end)) {
            if (member->pass.pid) {
                keep_as_spare(service, &member->pass);
            }
            news |= collect_pass(service, member, &end, wake_ms);
        }
    }
    for (size_t i = 0; i < MOST_SPARES; i++) {
        struct worker_end end;
        if (worker_poll(&service->spares[i], arena, wake_ms, &end)) {
            worker_answer(arena, &end);
        }
    }
    return news;
}

void passes_start(struct service *service, int64_t *wake_ms)
{
    struct fleet_member *member = NULL;
    while ((member = fleet_next(&service->fleet, service->settings->concurrency,
                                clock_monotonic_ms(), wake_ms))) {
        struct error err;
        member_start(member);
        if (start_worker(service, member, pass_in_worker, wake_ms, &err) < 0) {
            lose_pass(service, member, err.message);
        }
    }
}
