#include "engine/converge.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "engine/pass.h"
#include "plan/copy.h"
#include "spec/from_text.h"
#include "store/node_requests.h"

enum {
    SHORTEST_PAUSE_MS = 200,
    PAUSE_MS_PER_SECOND_LEFT = 10,
    LONGEST_PAUSE_MS = 10 * 1000
};

struct cluster {
    struct arena *arena; /* the command's */
    const struct run *run;
    const struct spec *spec;
    bool writing;
    struct purpose purpose;

    bool opened;
    struct session session;
    struct arena *pass_arena; /* holds the latest pass */
    struct pass pass;
    bool done;
    const char *told; /* what we last said that it waits for */
};

/* Could waiting until the deadline let any remaining step go ahead? */
static bool is_worth_waiting(const struct cluster *cluster, int64_t deadline)
{
    const struct pass *pass = &cluster->pass;
    if (pass->running || (pass->out_of_reach && attempts_any(&cluster->session.attempts))) {
        return true;
    }
    bool for_request = cluster->purpose.request != 0;
    if (pass->locked_out ? for_request || cluster->session.context.has_waited
                         : for_request && pass->out_of_reach) {
        return true;
    }
    if (pass->plan->errors.len) {
        return false;
    }
    /* It was withdrawn just as it had nothing left to do, and has yet to give its nodes back. */
    if (for_request && plan_verdict(pass->plan) == VERDICT_CONVERGED) {
        return true;
    }
    EACH (step, pass->plan->steps) {
        switch (step->hold.reason) {
        case HOLD_APPROVAL:
        case HOLD_MANUAL:
        case HOLD_PAUSED:
        case HOLD_AFTER:
        case HOLD_BEHIND:
            break;
        case HOLD_WINDOW:
            if (pass->window_opens <= deadline) {
                return true;
            }
            break;
        default:
            return true;
        }
    }
    return false;
}

/* Does it wait for policy.after, whose cluster this run is still converging? */
static bool awaits_this_run(const struct cluster *cluster, const struct cluster *all, size_t count)
{
    bool held = false;
    EACH (step, cluster->pass.plan->steps) {
        held |= step->hold.reason == HOLD_AFTER;
    }
    for (const struct cluster *other = all; held && other < all + count; other++) {
        if (!other->done && text_equal(other->spec->name, cluster->spec->policy.after.cluster)) {
            return true;
        }
    }
    return false;
}

static void tell_waiting(struct cluster *cluster)
{
    struct arena *arena = cluster->pass_arena;
    const struct plan *plan = cluster->pass.plan;
    struct strings lines = { 0 };
    EACH (step, plan->steps) {
        struct strings ids = { 0 };
        for (size_t i = 0; i < step->jobs.len && i < 5; i++) {
            PUSH(arena, &ids, step->jobs.items[i].id);
        }
        const char *jobs = strf(arena, " (%s%s)", strings_join(arena, ids, ", "),
                                ids.len < step->jobs.len ? ", ..." : "");
        if (step->hold.reason != HOLD_NONE) {
            PUSH(arena, &lines,
                 strf(arena, "%s %s: %s%s", op_name(step->op), step->target, step->hold.detail,
                      ids.len ? jobs : ""));
        }
    }
    if (plan->unsettled && !lines.len) {
        lines = strings_copy(arena, plan->notes);
    }
    if (cluster->pass.out_of_reach || cluster->pass.locked_out) {
        PUSH(arena, &lines, strf(arena, "trying again: %s", plan->errors.items[0]));
    }
    const char *all = strings_join(arena, lines, "\n");
    if (!text_equal(all, cluster->told)) {
        cluster->told = text_dup(cluster->session.arena, all);
        EACH (line, lines) {
            log_event(LOG_PROGRESS, plan->name, "%s", *line);
        }
    }
}

/*
 * A node idles until we notice that it is empty, or that its change has ended. So we ask more often
 * as its jobs near their limits, and while a rollout's work runs.
 */
static int64_t shorten_for_nodes(int64_t pause_ms, const struct pass *pass, int64_t quiet_ms)
{
    int64_t due = pass->node_due_seconds;
    int64_t changing_for = pass->running && pass->plan->forecast.nodes ? quiet_ms / 1000 + 1 : 0;
    due = changing_for && (!due || changing_for < due) ? changing_for : due;
    return due && due < (pause_ms - SHORTEST_PAUSE_MS) / PAUSE_MS_PER_SECOND_LEFT
               ? SHORTEST_PAUSE_MS + due * PAUSE_MS_PER_SECOND_LEFT
               : pause_ms;
}

static int open_session(struct cluster *cluster, struct error *err)
{
    struct session *session = &cluster->session;
    const struct purpose purpose = cluster->purpose;
    int status =
        session_open(cluster->arena, cluster->run, cluster->spec, cluster->writing, session, err);
    cluster->opened = true;
    session->purpose = purpose;
    session->context.converges = purpose.request || purpose.resolving ? NULL : session->spec_digest;
    return status;
}

/*
 * While we waited, another run may have worked on a newer spec, and ours would undo that: a user
 * who was removed would come back. So a request goes on with the newer spec, and `apply` stops.
 */
static int take_lock(struct cluster *cluster, struct error *err)
{
    struct session *session = &cluster->session;
    for (bool respecified = false;;) {
        if (!cluster->opened && open_session(cluster, err) < 0) {
            return -1;
        }
        if (!cluster->purpose.request && !session->context.has_waited) {
            return 0;
        }
        if (session_retake(session, &respecified, err) < 0) {
            return -1;
        }
        if (!respecified) {
            return 0;
        }
        if (!cluster->purpose.request) {
            return fail(err, ERR_INVALID, SUPERSEDED_MESSAGE);
        }
        session_close(session);
        cluster->opened = false;
        if (engine_recall(cluster->arena, cluster->run, cluster->spec->name, &cluster->spec, err) <
            0) {
            return -1;
        }
    }
}

static bool request_has_ended(const struct cluster *cluster)
{
    SCOPED_ARENA(arena);
    struct node_request request;
    struct error reported_by_the_pass;
    return cluster->purpose.request && cluster->session.store &&
           node_requests_find(cluster->session.store, arena, cluster->purpose.request, &request,
                              &reported_by_the_pass) == 0 &&
           request.state != REQUEST_OPEN;
}

static struct pass locked_pass(struct cluster *cluster, struct arena *arena)
{
    struct error err;
    if (take_lock(cluster, &err) < 0) {
        return (struct pass){ .plan = pass_failed_plan(arena, cluster->spec, err.message),
                              .locked_out = err.kind == ERR_LOCKED };
    }
    if (request_has_ended(cluster)) {
        return (struct pass){ .plan = pass_failed_plan(arena, cluster->spec, "it has ended") };
    }
    /* The request has its own failure by now. Others' failures are theirs to try again. */
    if (cluster->purpose.request) {
        cluster->session.attempts.failures.len = 0;
    }
    return pass_run(&cluster->session, arena);
}

/*
 * Makes one pass, and gives up the cluster's lock. `destroy` keeps it, or a service would make the
 * cluster anew meanwhile.
 */
static void take_turn(struct cluster *cluster, const struct cluster *all, size_t count,
                      bool may_wait, int64_t deadline)
{
    struct error err;
    arena_free(cluster->pass_arena);
    cluster->pass_arena = arena_new();
    cluster->pass = locked_pass(cluster, cluster->pass_arena);
    cluster->done = !may_wait || request_has_ended(cluster) ||
                    !(is_worth_waiting(cluster, deadline) || awaits_this_run(cluster, all, count));
    if (!cluster->done && !cluster->purpose.destroying &&
        session_release(&cluster->session, cluster->pass.awaited, &err) < 0) {
        plan_add_error(cluster->pass_arena, cluster->pass.plan, err.message);
        cluster->done = true;
    }
}

static void run_passes(struct cluster *clusters, size_t count, int64_t timeout_seconds)
{
    int64_t started_ms = clock_monotonic_ms();
    int64_t acted_ms = started_ms;
    int64_t deadline = clock_now() + timeout_seconds;
    for (;;) {
        bool waiting = false;
        int64_t longest_ms = LONGEST_PAUSE_MS;
        for (struct cluster *cluster = clusters; cluster < clusters + count; cluster++) {
            if (cluster->done) {
                continue;
            }
            const struct attempts *attempts = &cluster->session.attempts;
            size_t begun = attempts->begun.len;
            take_turn(cluster, clusters, count, timeout_seconds > 0, deadline);
            if (attempts->begun.len > begun && !attempts->refusals.len) {
                acted_ms = clock_monotonic_ms();
            }
            if (cluster->done) {
                session_close(&cluster->session);
            } else {
                tell_waiting(cluster);
                waiting = true;
                longest_ms =
                    shorten_for_nodes(longest_ms, &cluster->pass, clock_monotonic_ms() - acted_ms);
            }
        }
        int64_t waited_ms = clock_monotonic_ms() - started_ms;
        int64_t left_ms = timeout_seconds * 1000 - waited_ms;
        if (!waiting || left_ms <= 0) {
            return;
        }
        /* The longer nothing has moved, the less often we ask. */
        int64_t pause_ms = SHORTEST_PAUSE_MS + (clock_monotonic_ms() - acted_ms) / 20;
        pause_ms = pause_ms < longest_ms ? pause_ms : longest_ms;
        clock_sleep_ms(pause_ms < left_ms ? pause_ms : left_ms);
    }
}

static struct plan **run_sessions(struct arena *arena, const struct run *run,
                                  struct spec_refs specs, bool writing, struct purpose purpose)
{
    struct cluster *clusters = NEW_ARRAY(arena, struct cluster, specs.len);
    for (size_t i = 0; i < specs.len; i++) {
        clusters[i] = (struct cluster){ arena, run, specs.items[i], writing, .purpose = purpose };
    }
    run_passes(clusters, specs.len,
               writing && !purpose.resolving ? run->limits.timeout_seconds : 0);

    struct plan **plans = NEW_ARRAY(arena, struct plan *, specs.len);
    for (size_t i = 0; i < specs.len; i++) {
        plans[i] = plan_copy_for_report(arena, clusters[i].pass.plan);
        /* The request is stored, so a lock that another run has only holds it up. */
        if (purpose.request && clusters[i].pass.locked_out) {
            plans[i]->notes = plans[i]->errors;
            plans[i]->errors = (struct strings){ 0 };
            plans[i]->unsettled = true;
        }
        session_close(&clusters[i].session);
        arena_free(clusters[i].pass_arena);
    }
    return plans;
}

struct plan *engine_plan(struct arena *arena, const struct run *run, const struct spec *spec)
{
    return *run_sessions(arena, run, (struct spec_refs){ &spec, 1, 1 }, false,
                         (struct purpose){ 0 });
}

struct plan **engine_converge(struct arena *arena, const struct run *run, struct spec_refs specs)
{
    return run_sessions(arena, run, specs, true, (struct purpose){ 0 });
}

int engine_record_failure(const struct run *run, const struct spec *spec, const char *message,
                          struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED_STORE *store = NULL;
    return store_open(run->state_dir, true, &store, err) < 0
               ? -1
               : cluster_record_save_failure(store, run->commit.revision, spec,
                                             pass_failed_plan(arena, spec, message), err);
}

struct pass engine_pass(struct arena *arena, const struct run *run, const struct spec *spec)
{
    struct cluster cluster = { arena, run, spec, .writing = true };
    struct pass *pass = &cluster.pass;
    struct error err;
    if (open_session(&cluster, &err) == 0) {
        *pass = pass_run(&cluster.session, arena);
        pass->acted = attempts_any(&cluster.session.attempts);
        pass->refused = cluster.session.attempts.refusals.len > 0;
        pass->waiting = is_worth_waiting(&cluster, 0) || pass->requests_wait;
        pass->locked_out = false; /* the lock is the provider's, so the run is from elsewhere */
    } else {
        pass->plan = pass_failed_plan(arena, spec, err.message);
        pass->waiting = pass->locked_out = err.kind == ERR_LOCKED;
        if (!pass->locked_out && engine_record_failure(run, spec, err.message, &err) < 0) {
            plan_add_error(arena, pass->plan, err.message);
        }
    }
    session_close(&cluster.session);
    return *pass;
}

struct plan *engine_destroy(struct arena *arena, const struct run *run, const struct spec *spec)
{
    struct spec *absent = NEW(arena, struct spec);
    *absent = *spec;
    absent->state = SPEC_ABSENT;
    /*
     * The policy is for commits. A command that a person types waits for no window, and never
     * evicts a job.
     */
    absent->policy.windows.len = 0;
    absent->policy.jobs = JOBS_WAIT;
    const struct spec *target = absent;
    struct spec_refs one = { &target, 1, 1 };

    struct plan *plan =
        *run_sessions(arena, run, one, false, (struct purpose){ .destroying = true });
    EACH (step, plan->steps) {
        if (step->jobs.len && !run->cancel_jobs) {
            return plan;
        }
    }
    return *run_sessions(arena, run, one, true, (struct purpose){ .destroying = true });
}

static int spec_for_request(struct arena *arena, const struct run *run,
                            const struct node_request *request, const struct spec **out,
                            struct error *err)
{
    SCOPED_STORE *store = NULL;
    const char *json = NULL;
    if (engine_recall(arena, run, request->cluster, out, err) == 0) {
        return 0;
    }
    if (err->kind != ERR_NOT_FOUND || store_open(run->state_dir, false, &store, err) < 0 ||
        node_requests_spec(store, arena, request->id, &json, err) < 0 || !json) {
        return -1;
    }
    return spec_from_json(arena, json, provider_platforms(arena, run->providers), out, err);
}

struct plan *engine_carry_on(struct arena *arena, const struct run *run, const struct spec *spec,
                             const struct node_request *request)
{
    struct error err;
    if (!spec && spec_for_request(arena, run, request, &spec, &err) < 0) {
        struct plan *plan = NEW(arena, struct plan);
        plan->name = request->cluster;
        plan_add_error(arena, plan, err.message);
        return plan;
    }
    return *run_sessions(arena, run, (struct spec_refs){ &spec, 1, 1 }, true,
                         (struct purpose){ .request = request->id });
}

struct plan *engine_resolve(struct arena *arena, const struct run *run, const struct spec *spec,
                            struct strings targets)
{
    return *run_sessions(arena, run, (struct spec_refs){ &spec, 1, 1 }, true,
                         (struct purpose){ .resolving = &targets });
}

int engine_exec(struct arena *arena, const struct run *run, const struct spec *spec,
                const char *const *argv, struct error *err)
{
    struct session session;
    struct strings command = { 0 };
    int status = session_open(arena, run, spec, false, &session, err);
    if (status == 0 && !session.provider->login) {
        status = fail(err, ERR_INVALID, "the %s provider has no way to a login node",
                      spec->platform->name);
    }
    if (status == 0 && (status = session_connect(&session, err)) == 0) {
        status = session.provider->login(session.connection, arena, argv, &command, err);
    }
    session_close(&session);
    PUSH(arena, &command, NULL);
    return status < 0 ? -1 : process_replace(command.items, err);
}

int engine_recall(struct arena *arena, const struct run *run, const char *name,
                  const struct spec **out, struct error *err)
{
    SCOPED_STORE *store = NULL;
    const char *json = NULL;
    if (store_open(run->state_dir, false, &store, err) < 0 ||
        cluster_record_load_spec(store, arena, name, &json, err) < 0) {
        return -1;
    }
    return spec_from_json(arena, json, provider_platforms(arena, run->providers), out, err);
}
