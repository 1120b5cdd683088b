#include "decide/request_steps.h"

#include "decide/approval.h"
#include "decide/request_trim.h"
#include "plan/nodes.h"

#define BEING_RESUMED DRAIN_REASON_PREFIX " being resumed"

/* The working state of one call of request_decide. */
struct request_work {
    struct arena *arena;
    const struct request_input *shared;
    const struct state *observed;
    struct node_request *request;
    const char *tag;
    struct strings needed_by_others; /* of the requests */
    struct plan *plan;
};

static struct step own_step(struct arena *arena, const struct node_request *request,
                            struct strings nodes, const char *summary)
{
    return (struct step){
        .op = request->kind == REQUEST_DRAIN ? OP_DRAIN : OP_RESTART,
        .verb = VERB_CHANGE,
        .subject = SUBJECT_RESTART,
        .target = hostlist_fold(arena, nodes),
        .summary = summary,
        .nodes = nodes,
        .goal = request_step_goal(request->kind),
    };
}

static struct step restart_step(struct arena *arena, const struct request_input *shared,
                                const struct node_request *request, struct strings nodes)
{
    static const struct {
        enum restart restart;
        const char *summary;
    } restarts[REQUEST_KIND_COUNT] = {
        [REQUEST_RESTART] = { RESTART_WORKERS, "slurmd" },
        [REQUEST_REBOOT] = { RESTART_MACHINES, "reboot" },
        [REQUEST_RESTART_LOGIN] = { RESTART_LOGIN, "its sshd" },
        [REQUEST_RESTART_ALL] = { RESTART_ALL, "slurmctld and every slurmd" },
    };
    struct step step = own_step(arena, request, nodes, restarts[request->kind].summary);
    if (!request_names_nodes(request->kind)) {
        step.nodes = (struct strings){ 0 };
        step.target = request->kind == REQUEST_RESTART_LOGIN ? "login" : shared->plan->name;
    }
    step.restart = restarts[request->kind].restart;
    step.method =
        shared->provider->method(arena, shared->input->observed, shared->input->desired, &step);
    return step;
}

static void add_nodes_to_empty(struct arena *arena, const struct state *observed,
                               const struct step *step, struct strings *nodes)
{
    if (step->method.drains) {
        strings_append(arena, nodes,
                       step_empties_cluster(step) ? state_node_names(arena, observed)
                                                  : step->nodes);
    }
}

struct strings requests_needed_nodes(struct arena *arena, const struct request_input *shared,
                                     const struct node_request *except)
{
    struct strings needed = { 0 };
    EACH (request, shared->requests) {
        const struct request_progress *progress = &request->progress;
        const struct strings nodes = nodes_without(arena, progress->nodes, progress->done);
        if (request != except && request->state == REQUEST_OPEN && progress->checked &&
            request_restarts(request->kind) && !request_gives_back(request) && nodes.len) {
            const struct step step = restart_step(arena, shared, request, nodes);
            add_nodes_to_empty(arena, shared->input->observed, &step, &needed);
        }
    }
    hostlist_sort(&needed);
    return needed;
}

static struct strings needed_by_spec(const struct request_work *work)
{
    struct strings needed = { 0 };
    EACH (step, work->shared->plan->steps) {
        add_nodes_to_empty(work->arena, work->observed, step, &needed);
    }
    hostlist_sort(&needed);
    return needed;
}

/* The nodes that it was asked for, and those that it has drained, as for `restart --all`. */
static struct strings own_nodes(const struct request_work *work)
{
    struct strings nodes = work->request->progress.drained;
    if (!request_gives_back(work->request) && request_names_nodes(work->request->kind)) {
        nodes_add(work->arena, &nodes, work->request->progress.nodes);
    }
    return nodes;
}

/*
 * The request's nodes that must stay drained because a step of the spec still needs that. `resume`
 * overrides this, and so does a request that has drained the node itself, except for a node whose
 * image is half changed. A restart mounts no volume, so it leaves a node that lacks one as well.
 */
static struct strings held_for_spec(const struct request_work *work, struct strings needed)
{
    const struct node_request *request = work->request;
    const struct strings nodes = own_nodes(work);
    bool restarts = request_restarts(request->kind);
    struct strings held = { 0 };
    EACH (node, nodes) {
        const struct host *host = state_host(work->observed, *node);
        bool half_changed = host && host->image_begun;
        bool not_ours = restarts && !hostlist_has(request->progress.drained, *node);
        if ((hostlist_has(needed, *node) && (half_changed || not_ours)) ||
            (restarts && host && host->lacks)) {
            PUSH(work->arena, &held, *node);
        }
    }
    return held;
}

/* A restart is not kept open by what later befalls a node that it has finished with. */
static struct strings unfinished_nodes(const struct request_work *work)
{
    const struct strings nodes = own_nodes(work);
    struct strings unfinished = { 0 };
    EACH (node, nodes) {
        const struct host *host = state_host(work->observed, *node);
        if (!hostlist_has(work->request->progress.done, *node) ||
            (host && host->needs_health_check) ||
            state_drain_owner(work->observed, *node) == CLOSED_BY_US) {
            PUSH(work->arena, &unfinished, *node);
        }
    }
    return unfinished;
}

/*
 * A request makes the spec's repairs on its own nodes. `resume` also makes the steps that need no
 * drain, so that a node catches up before it takes jobs. A request may be open for days, and must
 * not let a later commit past its approval, a pause or policy.after, nor an old one undo newer
 * work.
 */
static bool is_made_too(const struct request_work *work, const struct step *step)
{
    const struct decide_input *input = work->shared->input;
    const struct policy *policy = &input->policy;
    bool repair = kind_has(step->subject, KIND_REPAIRS_HOSTS);
    if (repair && step->subject != SUBJECT_SECRET) {
        return true;
    }
    if (step_needs_approval(step, policy, work->observed->seen->visibility) || input->behind ||
        (input->after && step_awaits_other_cluster(step))) {
        return false;
    }
    if (work->request->kind != REQUEST_RESUME) {
        return repair && !policy->paused;
    }
    return repair ||
           (!step->method.drains && !step_changes_files(step) && step->subject != SUBJECT_RETIRE);
}

static void add_spec_steps(const struct request_work *work)
{
    struct arena *arena = work->arena;
    const struct strings unfinished = unfinished_nodes(work);
    EACH (each, work->shared->plan->steps) {
        struct step step = *each;
        step.nodes = nodes_within(arena, step.nodes, unfinished);
        if (step.nodes.len && is_made_too(work, each)) {
            bool repair = kind_has(step.subject, KIND_REPAIRS_HOSTS);
            step.target = repair ? hostlist_fold(arena, step.nodes) : step.target;
            step.diff = NULL;
            PUSH(arena, &work->plan->steps, step);
        }
    }
    requests_spare_nodes(arena, work->plan, SUBJECT_RESUME,
                         requests_needed_nodes(arena, work->shared, NULL));
}

static void add_restart(const struct request_work *work, bool force)
{
    struct arena *arena = work->arena;
    const struct observation *seen = work->observed->seen;
    const struct strings left = request_nodes_left(arena, work->request);
    if (!left.len) {
        return;
    }
    const struct step step = restart_step(arena, work->shared, work->request, left);
    if (step.method.how == HOW_UNSUPPORTED) {
        plan_add_error(arena, work->plan, step.method.note);
    } else if (step.method.drains && seen->visibility == VISIBILITY_NEVER && !force) {
        plan_add_error(arena, work->plan,
                       strf(arena,
                            "that ends every job, and we cannot see them (%s); "
                            "--cancel-jobs goes ahead without waiting",
                            seen->visibility_detail));
    } else {
        PUSH(arena, &work->plan->steps, step);
    }
}

/* A drain is done once its nodes are empty. */
static void add_drain_wait(const struct request_work *work)
{
    struct arena *arena = work->arena;
    const struct observation *seen = work->observed->seen;
    const struct strings nodes = work->request->progress.nodes;
    struct step step = own_step(arena, work->request, nodes, "no new job starts there");
    step.jobs_known = seen->visibility == VISIBILITY_FULL;
    EACH (job, seen->live.jobs) {
        if (!job->pending && nodes_overlap(job->nodes, nodes)) {
            PUSH(arena, &step.jobs, *job);
        }
    }
    step.hold.reason = HOLD_JOBS;
    step.hold.detail = step.jobs_known
                           ? strf(arena, "waits for %s", text_count(arena, step.jobs.len, "job"))
                           : strf(arena, "jobs are unknown: %s", seen->visibility_detail);
    if (step.jobs.len || !step.jobs_known) {
        PUSH(arena, &work->plan->steps, step);
    }
}

static bool is_asked_to_stay_drained(const struct request_work *work, const char *node)
{
    EACH (other, work->shared->requests) {
        if (other->kind == REQUEST_DRAIN && !request_gives_back(other) &&
            hostlist_has(other->progress.nodes, node)) {
            return true;
        }
    }
    return false;
}

static bool needs_new_reason(const struct request_work *work, const char *node)
{
    const struct node_request *request = work->request;
    const struct live_node *live = state_live_node(work->observed, node);
    bool others = state_drain_owner(work->observed, node) == CLOSED_BY_OTHERS;
    if (!live || live->flags & NODE_FUTURE) {
        return false;
    }
    if (!request->withdrawn_by) {
        return request->kind == REQUEST_DRAIN ? !others : others && !request->progress.taken_over;
    }
    /* If someone has given the node another Reason since, the drain is theirs. */
    return request->kind == REQUEST_DRAIN
               ? text_equal(live->reason, request->reason) && !is_asked_to_stay_drained(work, node)
               : text_equal(live->reason, BEING_RESUMED);
}

/*
 * `drain` sets a Reason without our prefix, so that no pass lifts it. `resume` first gives the
 * drain our prefix: it is then checked and lifted like any drain of ours. To withdraw one of the
 * two is to do what the other does.
 */
static struct operation set_reason(const struct request_work *work)
{
    struct arena *arena = work->arena;
    const struct node_request *request = work->request;
    bool closing = (request->kind == REQUEST_DRAIN) == !request->withdrawn_by;
    const char *reason = request->withdrawn_by
                             ? strf(arena, "its resume was withdrawn by %s", request->withdrawn_by)
                             : request->reason;
    struct operation drain = {
        .action = ACTION_DRAIN,
        .reason = closing ? reason : BEING_RESUMED,
        .observed = work->observed,
        .force = true,
    };
    const struct strings nodes = own_nodes(work);
    EACH (node, nodes) {
        if (needs_new_reason(work, *node)) {
            PUSH(arena, &drain.nodes, *node);
        }
    }
    const char *names = hostlist_fold(arena, drain.nodes);
    drain.summary = closing ? strf(arena, "drain %s: %s", names, reason)
                            : strf(arena, "take over the drain of %s", names);
    return drain;
}

static const struct failed_attempt *own_failed_drain(const struct request_work *work)
{
    EACH (attempt, work->shared->input->failed_attempts) {
        if (strings_contain(attempt->goals, work->tag) &&
            strings_contain(attempt->goals, GOAL_DRAIN)) {
            return attempt;
        }
    }
    return NULL;
}

static struct decide_input own_input(const struct request_work *work, const char *why_paused)
{
    struct arena *arena = work->arena;
    const struct node_request *request = work->request;
    struct decide_input input = *work->shared->input;
    input.approved = true;
    input.behind = input.after = NULL;
    input.next_window = (struct opening){ 0 };
    input.policy.windows.len = 0;
    input.policy.jobs = JOBS_WAIT;
    input.policy.canary = (struct canary){ 0 };
    input.policy.paused = why_paused != NULL;
    input.why_paused = why_paused;
    input.force = request->cancel_jobs && work->observed->seen->visibility == VISIBILITY_NEVER;
    input.waits = (struct map){ 0 };
    EACH (wait, request->progress.waits) {
        map_put(arena, &input.waits, wait->thing, &wait->since);
    }
    input.waits_now = input.now;

    const struct strings for_spec = needed_by_spec(work);
    const struct strings held = held_for_spec(work, for_spec);
    if (request->kind == REQUEST_RESUME && held.len && !request_gives_back(request)) {
        plan_add_error(
            arena, work->plan,
            strf(arena,
                 "the image of %s is half changed: `sconverge apply` finishes it. If its "
                 "hook or health check fails, commit a fix or a revert",
                 hostlist_fold(arena, held)));
    }
    input.others_nodes = for_spec;
    nodes_add(arena, &input.others_nodes, work->needed_by_others);
    struct strings *resumable = NEW(arena, struct strings);
    if (request->kind != REQUEST_DRAIN || request->withdrawn_by) {
        *resumable = nodes_without(arena, own_nodes(work), held);
        *resumable = nodes_without(arena, *resumable, work->needed_by_others);
        *resumable = request_gives_back(request)
                         ? *resumable
                         : nodes_without(arena, *resumable, request->progress.sent);
    }
    input.resumes_only = resumable;
    return input;
}

/* The failures of the spec's work, and of other requests', only hold this one up. */
static void take_own_error(const struct request_work *work)
{
    struct plan *plan = work->plan;
    struct strings foreign = { 0 };
    EACH (attempt, work->shared->input->failed_attempts) {
        if (!strings_contain(attempt->goals, work->tag)) {
            PUSH(work->arena, &foreign, attempt->hold.detail);
        }
    }
    EACH (error, plan->errors) {
        if (!strings_contain(foreign, *error) && !request_gives_back(work->request)) {
            work->request->progress.error = *error;
        }
    }
    EACH (step, plan->steps) {
        if (step->failure) {
            step->hold =
                (struct hold){ HOLD_PROVIDER,
                               strf(work->arena, "waits, because of this: %s", step->failure) };
            step->failure = NULL;
        }
    }
    plan->errors.len = 0;
}

static void keep_waits(const struct request_work *work, const struct decide_input *input,
                       struct strings things)
{
    struct request_waits waits = { 0 };
    EACH (thing, things) {
        const int64_t *since = map_get(&input->waits, *thing);
        PUSH(work->arena, &waits, { *thing, since ? *since : input->now });
    }
    work->request->progress.waits = waits;
}

/* What it still waits for when it has no step and no operation; or NULL. */
static const char *why_unsettled(const struct request_work *work, bool running)
{
    struct arena *arena = work->arena;
    const struct node_request *request = work->request;
    const struct decide_input *input = work->shared->input;
    const struct observation *seen = work->observed->seen;
    if (running) {
        return text_or(input->unresolved.detail, "waits for what it has begun");
    }
    if (request->progress.sent.len && !request_gives_back(request)) {
        return strf(arena, "waits to see whether %s was restarted",
                    hostlist_fold(arena, request->progress.sent));
    }
    if (request->kind == REQUEST_DRAIN && !request->withdrawn_by) {
        return NULL;
    }
    const struct strings shared = nodes_within(arena, own_nodes(work), work->needed_by_others);
    EACH (node, shared) {
        if (request->kind == REQUEST_RESUME && !request_gives_back(request) &&
            state_node_is_closed(work->observed, *node)) {
            return strf(arena, "waits until another request has restarted %s", *node);
        }
    }
    if (seen->busy && request->progress.done.len) {
        return seen->busy;
    }
    /* In these cases `decide` resumes no node, and releases no booking. */
    bool blind = seen->visibility == VISIBILITY_NO_JOBS;
    const char *why = blind ? seen->visibility_detail : text_or(input->busy, seen->busy);
    return request->kind == REQUEST_RESUME || request->progress.drained.len ? why : NULL;
}

static struct decision decide_steps(const struct request_work *work, const char *why_paused)
{
    struct node_request *request = work->request;
    const struct decide_input input = own_input(work, why_paused);
    if (request->kind != REQUEST_DRAIN && !request_gives_back(request)) {
        add_spec_steps(work);
    }
    if (request_restarts(request->kind) && !request_gives_back(request)) {
        add_restart(work, input.force);
    }
    const struct decision decision = decide(work->arena, &input, work->plan);
    /* The forecast takes the rest of a node set for done, which holds only for the spec's steps. */
    if (work->plan->forecast.nodes && request_names_nodes(request->kind)) {
        work->plan->forecast.nodes = request->progress.nodes.len;
        work->plan->forecast.done = request->progress.done.len;
    }
    if (request->kind == REQUEST_DRAIN && !request_gives_back(request)) {
        add_drain_wait(work);
    }
    if (work->observed->seen->visibility == VISIBILITY_FULL) {
        keep_waits(work, &input, decision.waits);
    }
    take_own_error(work);
    return decision;
}

struct request_decision request_decide(struct arena *arena, const struct request_input *shared,
                                       struct node_request *request,
                                       struct request_standing standing)
{
    struct plan *plan = NEW(arena, struct plan);
    *plan = (struct plan){ .name = shared->plan->name,
                           .provider = shared->plan->provider,
                           .from = shared->plan->from,
                           .to = shared->plan->to,
                           .time = shared->plan->time };
    const struct request_work work = {
        .arena = arena,
        .shared = shared,
        .observed = shared->input->observed,
        .request = request,
        .tag = request_tag(arena, request),
        .needed_by_others = requests_needed_nodes(arena, shared, request),
        .plan = plan,
    };
    struct request_decision out = { .plan = plan };
    const char *why = standing.blocked;
    bool gave_back = request_gives_back(request);
    /* A drain that has failed stays as far as it got, and so does a resume. */
    if (!request_restarts(request->kind) && request->progress.error && !request->withdrawn_by) {
        request_end(request);
        return out;
    }
    if (!why && !request_restarts(request->kind)) {
        const struct operation drain = set_reason(&work);
        const struct failed_attempt *attempt = own_failed_drain(&work);
        if (drain.nodes.len && !attempt) {
            PUSH(arena, &out.operations, drain);
            return out;
        }
        why = drain.nodes.len ? attempt->hold.detail : NULL;
        request->progress.taken_over |= !why;
    }
    if (!standing.blocked) {
        bool pausable = request_restarts(request->kind) && !gave_back;
        const struct decision decision = decide_steps(&work, pausable ? standing.why_paused : NULL);
        out.operations = decision.operations;
        out.node_due_seconds = decision.node_due_seconds;
        plan->pause_source =
            pausable && standing.why_paused ? PAUSED_BY_COMMAND : PAUSED_BY_NOTHING;
    }
    why = why ? why : why_unsettled(&work, standing.running);
    if (why && !plan->steps.len) {
        plan->unsettled = true;
        out.looks_again = shared->input->unresolved.reason != HOLD_MANUAL;
        PUSH(arena, &plan->notes, why);
    }
    if (gave_back != request_gives_back(request)) {
        out.operations.len = 0;
    } else if (!why && !plan->steps.len && !out.operations.len) {
        request_end(request);
    }
    return out;
}
