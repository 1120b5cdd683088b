#include "engine/converge.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "engine/pass.h"
#include "plan/copy.h"
#include "spec/from_text.h"

enum {
    SHORTEST_PAUSE_MS = 200,
    PAUSE_MS_PER_SECOND_LEFT = 10,
    LONGEST_PAUSE_MS = 10 * 1000
};

struct cluster {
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
    if (pass->plan->errors.len) {
        return false;
    }
    EACH (step, pass->plan->steps) {
        switch (step->hold.reason) {
        case HOLD_APPROVAL:
        case HOLD_MANUAL:
        case HOLD_PAUSED:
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
    if (cluster->pass.out_of_reach) {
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

/* An empty node idles until we notice it, so we ask more often as its jobs near their limits. */
static int64_t shorten_for_nodes(int64_t pause_ms, const struct pass *pass)
{
    int64_t due = pass->node_due_seconds;
    return due && due < (pause_ms - SHORTEST_PAUSE_MS) / PAUSE_MS_PER_SECOND_LEFT
               ? SHORTEST_PAUSE_MS + due * PAUSE_MS_PER_SECOND_LEFT
               : pause_ms;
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
            arena_free(cluster->pass_arena);
            cluster->pass_arena = arena_new();
            const struct attempts *attempts = &cluster->session.attempts;
            size_t begun = attempts->begun.len;
            cluster->pass = pass_run(&cluster->session, cluster->pass_arena);
            if (attempts->begun.len > begun && !attempts->refusals.len) {
                acted_ms = clock_monotonic_ms();
            }
            cluster->done = !timeout_seconds || !is_worth_waiting(cluster, deadline);
            if (cluster->done) {
                session_close(&cluster->session);
            } else {
                tell_waiting(cluster);
                waiting = true;
                longest_ms = shorten_for_nodes(longest_ms, &cluster->pass);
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
        struct error err;
        if (session_open(arena, run, specs.items[i], writing, &clusters[i].session, &err) < 0) {
            clusters[i].pass.plan = pass_failed_plan(arena, specs.items[i], err.message);
            clusters[i].done = true;
        }
        clusters[i].session.purpose = purpose;
        clusters[i].session.context.ends_waits =
            purpose.node_command ? purpose.node_command->kind == NODE_COMMAND_RESUME
                                 : purpose.resolving && !purpose.resolving->len;
    }
    run_passes(clusters, specs.len,
               writing && !purpose.resolving ? run->limits.timeout_seconds : 0);

    struct plan **plans = NEW_ARRAY(arena, struct plan *, specs.len);
    for (size_t i = 0; i < specs.len; i++) {
        plans[i] = plan_copy_for_report(arena, clusters[i].pass.plan);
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
    struct cluster cluster = { 0 };
    struct pass *pass = &cluster.pass;
    struct error err;
    if (session_open(arena, run, spec, true, &cluster.session, &err) == 0) {
        *pass = pass_run(&cluster.session, arena);
        pass->acted = attempts_any(&cluster.session.attempts);
        pass->refused = cluster.session.attempts.refusals.len > 0;
        pass->waiting = is_worth_waiting(&cluster, 0);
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

struct plan *engine_node_command(struct arena *arena, const struct run *run,
                                 const struct spec *spec, struct node_command *node_command)
{
    return *run_sessions(arena, run, (struct spec_refs){ &spec, 1, 1 }, true,
                         (struct purpose){ .node_command = node_command });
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
