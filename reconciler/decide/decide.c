#include "decide/decide.h"

#include "decide/booking.h"
#include "decide/forecast.h"
#include "plan/job_effects.h"

static void add_operation(struct round *round, struct operation operation)
{
    PUSH(round->arena, &round->decision.operations, operation);
}

/*
 * The step's hosts that can be worked on now. If one cannot, the step is held with that host's
 * reason.
 */
static struct strings free_hosts(struct round *round, struct step *step, bool must_answer)
{
    struct strings free = { 0 };
    EACH (name, step->nodes) {
        const struct host *host = state_host(round->observed, *name);
        const struct failed_attempt *attempt = round_failed_attempt(round, step->goal, *name);
        if (attempt && attempt->hold.reason == HOLD_NONE) {
            step->failure = attempt->hold.detail;
        } else if (attempt) {
            round_hold(step, attempt->hold.reason, attempt->hold.detail);
        } else if (must_answer && host && host->unreachable) {
            round_hold(step, HOLD_UNREACHABLE, host->unreachable);
        } else if (step->method.revokes || !round_node_is_busy(round, *name)) {
            PUSH(round->arena, &free, *name);
        }
    }
    return free;
}

/*
 * New nodes are first given all that jobs need. They then join Slurm together, since each join may
 * restart its daemons.
 */
static void prepare_joining(struct round *round, struct step_work *task,
                            struct operations *preparing)
{
    struct arena *arena = round->arena;
    struct operation operation = { .action = ACTION_PREPARE };
    struct strings free = free_hosts(round, task->step, false);
    EACH (name, free) {
        const struct host *host = state_host(round->observed, *name);
        if (host && host->stage == STAGE_PREPARED) {
            PUSH(arena, &task->on, *name);
        } else if (host && host->stage == STAGE_PROVISIONED && host->unreachable) {
            round_hold(task->step, HOLD_UNREACHABLE, host->unreachable);
        } else {
            PUSH(arena, &operation.nodes, *name);
        }
    }
    bool under_way = operation.nodes.len > 0;
    EACH (name, task->step->nodes) {
        under_way |= round_node_is_busy(round, *name);
    }
    task->ready = task->on.len && !under_way;
    if (operation.nodes.len) {
        const struct host *first = state_host(round->observed, operation.nodes.items[0]);
        operation.summary = strf(arena, "%s %s", first && first->stage ? "prepare" : "provision",
                                 hostlist_fold(arena, operation.nodes));
        PUSH(arena, &operation.steps, task->step);
        PUSH(arena, preparing, operation);
    }
}

static void prepare_in_place(struct round *round, struct step_work *task,
                             struct operations *preparing)
{
    struct step *step = task->step;
    const struct state *observed = round->observed;
    if (step->subject == SUBJECT_SIZE && step->verb == VERB_ADD && step->method.staged) {
        prepare_joining(round, task, preparing);
    } else if (step->subject == SUBJECT_CLUSTER) {
        /* Once a creation has begun, its folded steps do the rest of it. */
        task->ready = step->op != OP_CREATE || observed->presence == ABSENT;
    } else if (step_changes_files(step) || !step->nodes.len) {
        task->ready = true;
        task->on = step->nodes;
    } else if (step->subject != SUBJECT_RESUME &&
               (step->method.revokes || step->subject == SUBJECT_SECRET ||
                !observed->seen->controller_down)) {
        task->on = free_hosts(round, step, step->subject != SUBJECT_RETIRE);
        task->ready = task->on.len > 0;
    }
}

static void prepare_draining(struct round *round, struct step_work *task)
{
    struct step *step = task->step;
    const struct state *observed = round->observed;
    if (round->input->force || observed->seen->visibility == VISIBILITY_NEVER) {
        task->ready = task->open;
        task->on = task->open ? step->nodes : task->on;
    } else if (observed->seen->visibility != VISIBILITY_FULL) {
        round_hold_while_jobs_unknown(round, step);
    } else if (step_rolls(step)) {
        round_hold_for(round, step, &(struct needs){ .jobs = round_jobs_on(round, step->nodes) });
    } else {
        drain_prepare(round, task);
    }
}

static struct operation apply_steps(struct round *round, struct step_refs steps,
                                    struct strings nodes)
{
    struct arena *arena = round->arena;
    struct strings titles = { 0 };
    EACH (step, steps) {
        const struct strings own =
            (*step)->nodes.len ? nodes_within(arena, nodes, (*step)->nodes) : nodes;
        PUSH(arena, &titles, step_title_on(arena, *step, own));
    }
    const struct advance advance = { .steps = steps, .nodes = nodes };
    const struct state *desired = round->input->desired;
    const struct step *first = steps.items[0];
    const struct state *target = first->op == OP_CREATE
                                     ? target_of_creation(arena, desired, first->method.omits)
                                     : target_make(arena, round->observed, desired, &advance);
    return (struct operation){
        .action = ACTION_APPLY,
        .summary = strings_join(arena, titles, "; "),
        .steps = steps,
        .nodes = nodes,
        .target = target,
    };
}

static struct step_refs one_step(struct arena *arena, struct step *step)
{
    struct step_refs steps = { 0 };
    PUSH(arena, &steps, step);
    return steps;
}

/*
 * Starts the first ready step that has no batch: one of SUBJECT_CLUSTER, or one of any other
 * subject, as `cluster` says.
 */
static bool add_single(struct round *round, bool cluster)
{
    EACH (task, round->tasks) {
        struct step *step = task->step;
        bool rolls = step_rolls(step) && round->observed->seen->visibility != VISIBILITY_NEVER;
        if (task->ready && !step->method.batch && !rolls &&
            cluster == (step->subject == SUBJECT_CLUSTER)) {
            add_operation(round, apply_steps(round, one_step(round->arena, step), task->on));
            return true;
        }
    }
    return false;
}

/*
 * Starts the first ready step that takes access away or writes a secret file, which the next load
 * may need. Others of its batch go with it.
 */
static bool add_urgent(struct round *round)
{
    struct step_refs steps = { 0 };
    struct strings nodes = { 0 };
    EACH (task, round->tasks) {
        const struct method *method = &task->step->method;
        bool fits = !steps.len ||
                    (method->batch && text_equal(method->batch, steps.items[0]->method.batch));
        bool urgent =
            method->revokes || (task->step->subject == SUBJECT_SECRET && task->step->new_item);
        if (task->ready && urgent && fits) {
            PUSH(round->arena, &steps, task->step);
            strings_append(round->arena, &nodes, task->on);
        }
    }
    hostlist_sort(&nodes);
    if (steps.len) {
        add_operation(round, apply_steps(round, steps, nodes));
    }
    return steps.len > 0;
}

/*
 * Removing a user neither ends their jobs nor waits for them, so the step lists those jobs for the
 * reader.
 */
static void name_removed_users_jobs(struct round *round)
{
    EACH (step, round->plan->steps) {
        if (step->subject != SUBJECT_USER || step->verb != VERB_REMOVE || step->method.drains) {
            continue;
        }
        bool stays = false;
        EACH (user, round->input->desired->spec->users) {
            stays |= text_equal(user->name, step->target);
        }
        EACH (job, round->observed->seen->live.jobs) {
            if (!stays && text_equal(job->user, step->target)) {
                PUSH(round->arena, &step->jobs, *job);
            }
        }
    }
}

/* The step's title on one of its nodes. Its cost does not grow with their number. */
static const char *title_on_node(struct arena *arena, const struct step_work *task,
                                 const char *node)
{
    struct step part = *task->step;
    part.nodes = nodes_one(arena, node);
    part.target = task->named_by_nodes ? node : part.target;
    return step_title_on(arena, &part, part.nodes);
}

/* Makes the step on this node, with the others of its node_batch that the node is ready for. */
static struct operation apply_on_node(struct round *round, const struct step *step,
                                      const char *node)
{
    struct arena *arena = round->arena;
    struct operation operation = { .action = ACTION_APPLY, .nodes = nodes_one(arena, node) };
    struct strings titles = { 0 };
    const struct step_work_refs tasks = round_tasks_on(round, node);
    EACH (each, tasks) {
        const struct step_work *task = *each;
        const char *batch = task->step->method.node_batch;
        bool fits = task->step == step || (batch && text_equal(batch, step->method.node_batch));
        if (fits && task->ready && hostlist_has(task->on, node)) {
            PUSH(arena, &operation.steps, task->step);
            PUSH(arena, &titles, title_on_node(arena, task, node));
        }
    }
    operation.summary = strings_join(arena, titles, "; ");
    return operation;
}

/*
 * Each node gets an operation of its own, so that a slow one delays no other. A target has no
 * hosts, so the operations that change only a host's items share one.
 */
static void add_rolling(struct round *round)
{
    struct arena *arena = round->arena;
    const struct state *desired = round->input->desired;
    const struct state *unchanged = NULL;
    struct map started = { 0 };
    EACH (task, round->tasks) {
        task->named_by_nodes =
            task->ready && text_equal(task->step->target, hostlist_fold(arena, task->step->nodes));
    }
    EACH (task, round->tasks) {
        for (size_t i = 0; task->ready && step_rolls(task->step) && i < task->on.len; i++) {
            const char *node = task->on.items[i];
            if (task->step->method.batch || map_get(&started, node)) {
                continue;
            }
            map_put(arena, &started, node, node);
            struct operation operation = apply_on_node(round, task->step, node);
            if (step_changes_files(task->step)) {
                const struct advance advance = { .steps = operation.steps,
                                                 .nodes = operation.nodes };
                operation.target = target_make(arena, round->observed, desired, &advance);
            } else {
                unchanged = unchanged ? unchanged
                                      : target_make(arena, round->observed, desired,
                                                    &(struct advance){ 0 });
                operation.target = unchanged;
            }
            add_operation(round, operation);
        }
    }
}

static void add_resume(struct round *round)
{
    const struct decide_input *input = round->input;
    const struct state *observed = round->observed;
    /* If jobs cannot be seen, we cannot tell which drains are still needed. */
    if (input->policy.paused || input->busy || observed->seen->busy ||
        observed->presence != PRESENT || observed->seen->visibility != VISIBILITY_FULL) {
        return;
    }
    struct strings nodes = rollout_finished_nodes(round);
    nodes = input->resumes_only ? nodes_within(round->arena, nodes, *input->resumes_only)
                                : nodes_without(round->arena, nodes, input->others_nodes);
    if (nodes.len) {
        add_operation(round, (struct operation){
                                 .action = ACTION_RESUME,
                                 .nodes = nodes,
                                 .summary = strf(round->arena, "check and resume %s",
                                                 hostlist_fold(round->arena, nodes)),
                             });
    }
}

static void add_eviction(struct round *round)
{
    enum job_policy policy = round->input->policy.jobs;
    strings_sort_unique(&round->evicted);
    if (round->evicted.len && !round_failed_attempt(round, GOAL_EVICT, NULL)) {
        add_operation(round,
                      (struct operation){
                          .action = policy == JOBS_CANCEL ? ACTION_CANCEL : ACTION_REQUEUE,
                          .job_ids = round->evicted,
                          .summary = strf(round->arena, "%s job %s: past policy.drainDeadline",
                                          job_policy_name(policy),
                                          strings_join(round->arena, round->evicted, ", ")),
                      });
    }
}

static void add_closings(struct round *round)
{
    struct arena *arena = round->arena;
    EACH (closing, round->closings) {
        struct strings names = { 0 };
        EACH (step, closing->steps) {
            PUSH(arena, &names, strf(arena, "%s %s", op_name((*step)->op), (*step)->target));
        }
        closing->summary = strf(arena, "close %s to new jobs", strings_join(arena, names, ", "));
        add_operation(round, *closing);
    }
}

/* A round starts only one sort of operation: the first below that has any work. */
static void choose_operations(struct round *round, struct operations preparing)
{
    struct operation batch;
    bool has_batch = batch_next(round, &batch);
    bool books = round->booking_operations.len > 0;
    if (add_urgent(round) || (!books && add_single(round, true))) {
        return;
    }
    if (preparing.len || round->drains.len || round->closings.len || books) {
        round->decision.operations = preparing;
        add_closings(round);
        EACH (drain, round->drains) {
            hostlist_sort(&drain->nodes);
            drain->summary =
                strf(round->arena, "drain %s:%s", hostlist_fold(round->arena, drain->nodes),
                     text_after(drain->reason, DRAIN_REASON_PREFIX));
            add_operation(round, *drain);
        }
        /* After the drains, so that a node whose booking gives way to one is never open. */
        EACH (operation, round->booking_operations) {
            add_operation(round, *operation);
        }
    } else if (has_batch) {
        add_operation(round, batch);
    } else if (!add_single(round, false)) {
        add_eviction(round);
        add_resume(round);
        add_rolling(round);
    }
}

struct decision decide(struct arena *arena, const struct decide_input *input, struct plan *plan)
{
    const struct state *observed = input->observed;
    struct round round = {
        .arena = arena,
        .input = input,
        .observed = observed,
        .plan = plan,
        .graph = graph_of_plan(arena, plan),
        .queue = queue_index(arena, observed),
        .bookings = booking_index(arena, observed),
        .budgets = budgets_between(arena, observed, input->desired),
    };
    EACH (step, plan->steps) {
        step->jobs_known = observed->seen->visibility == VISIBILITY_FULL ||
                           observed->presence == ABSENT || observed->presence == FORMING;
        PUSH(arena, &round.tasks, { .step = step });
    }
    job_effects_raise_impact(plan);
    gates_apply(&round);
    name_removed_users_jobs(&round);

    struct operations preparing = { 0 };
    EACH (task, round.tasks) {
        if (task->step->method.drains) {
            prepare_draining(&round, task);
        } else if (task->open) {
            prepare_in_place(&round, task, &preparing);
        }
    }
    hostlist_sort(&round.staging.withdrawn);
    if (observed->seen->visibility == VISIBILITY_FULL && !input->force) {
        rollout_prepare(&round);
        window_nodes_prepare(&round);
        booking_finish(&round, rollout_finished_nodes(&round));
    }
    /* A step that was refused keeps its drains, for a later pass to try again. */
    EACH (task, round.tasks) {
        const struct failed_attempt *refusal = round_failed_attempt(&round, task->step->goal, NULL);
        if (refusal) {
            round_hold(task->step, refusal->hold.reason, refusal->hold.detail);
            task->ready = false;
            task->on = (struct strings){ 0 };
        }
    }
    do {
        order_hold_dependants(&round);
    } while (job_gate_hold_partial(&round));
    choose_operations(&round, preparing);
    if (observed->seen->visibility == VISIBILITY_FULL) {
        booking_time_unplanned(&round);
    }

    EACH (operation, round.decision.operations) {
        operation->observed = observed;
        operation->desired = input->desired;
        operation->force = input->force;
    }
    /*
     * Reports leave folded steps out, so the creation, which is the first step, shows their holds.
     */
    EACH (step, plan->steps) {
        if (step->folded) {
            round_hold(&plan->steps.items[0], step->hold.reason, step->hold.detail);
        }
    }
    plan->forecast = input->force ? (struct forecast){ 0 } : forecast_make(arena, input, plan);
    return round.decision;
}
