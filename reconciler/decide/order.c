/*
 * Holds the steps that must wait for others, by the edges of the plan's graph (plan/graph.h). Task
 * i of the round is vertex i of the graph.
 */
#include "decide/round.h"
#include "slurm/conflicts.h"

static bool is_whole(const struct step_work *task)
{
    return task->ready && task->on.len == task->step->nodes.len;
}

static struct arcs arcs_out(const struct round *round, size_t vertex)
{
    return round->graph.items[vertex].out;
}

static struct arcs arcs_in(const struct round *round, size_t vertex)
{
    return round->graph.items[vertex].in;
}

static void close_after_failure(struct round *round, size_t index)
{
    const struct step *step = round->tasks.items[index].step;
    if (!round_failed_attempt(round, step->goal, step->nodes.len ? step->nodes.items[0] : NULL)) {
        return;
    }
    EACH (group, arcs_in(round, index)) {
        EACH (waiter, arcs_in(round, group->vertex)) {
            if (waiter->wait == WAIT_IF_FAILED) {
                round_close_behind(round, &round->tasks.items[waiter->vertex], step);
            }
        }
    }
}

/* A step that names an account, say, cannot be made while we cannot tell whether that exists. */
static void close_while_unknown(struct round *round, struct step_work *task)
{
    struct arena *arena = round->arena;
    unsigned unknown = task->step->order.needs_known & round->observed->unknown;
    if (unknown) {
        round_hold(task->step, HOLD_UNREACHABLE,
                   strf(arena, "waits until %s can be read",
                        strings_join(arena, subjects_to_names(arena, unknown), " and ")));
        task->open = task->finishing = false;
    }
}

void order_close_waiting(struct round *round)
{
    for (size_t i = 0; i < round->tasks.len; i++) {
        close_while_unknown(round, &round->tasks.items[i]);
        close_after_failure(round, i);
        EACH (group, arcs_out(round, i)) {
            if (group->wait == WAIT_BEFORE_DRAINING) {
                size_t first = arcs_out(round, group->vertex).items[0].vertex;
                round_close_behind(round, &round->tasks.items[i], round->tasks.items[first].step);
            }
        }
    }
}

static bool drains_some_nodes(const struct step *step)
{
    return step->method.drains && !step_empties_cluster(step) && !step_drains_resource(step);
}

/* The last step that drains some nodes, among those that these arcs to groups lead on to. */
static const struct step *last_draining(const struct round *round, struct arcs groups, bool waiters)
{
    const struct step *found = NULL;
    EACH (group, groups) {
        EACH (arc, waiters ? arcs_in(round, group->vertex) : arcs_out(round, group->vertex)) {
            const struct step *step = round->tasks.items[arc->vertex].step;
            enum wait wait = waiters ? arc->wait : group->wait;
            if (wait != WAIT_IF_FAILED && wait != WAIT_BEFORE_DRAINING && drains_some_nodes(step) &&
                (!found || step > found)) {
                found = step;
            }
        }
    }
    return found;
}

/*
 * Keys that need an empty cluster may be valid only together, so all of them wait for a step that
 * any of them waits for. A key that a draining step needs first is the exception.
 */
const struct step *order_before_emptying(const struct round *round, const struct step_work *task)
{
    if (task->step->subject != SUBJECT_SETTING ||
        last_draining(round, arcs_in(round, (size_t)(task - round->tasks.items)), true)) {
        return NULL;
    }
    const struct step *found = NULL;
    for (size_t i = 0; i < round->tasks.len; i++) {
        if (step_empties_cluster(round->tasks.items[i].step)) {
            const struct step *last = last_draining(round, arcs_out(round, i), false);
            found = last && (!found || last > found) ? last : found;
        }
    }
    return found;
}

static bool is_ready_key(const struct step_work *task)
{
    return task->ready && task->step->subject == SUBJECT_SETTING && task->step->method.batch;
}

static size_t count_refusals(struct arena *arena, const struct conf *conf)
{
    struct conflicts conflicts = conf_conflicts(arena, conf, 0, true);
    size_t count = 0;
    EACH (conflict, conflicts) {
        count += conflict->fatal;
    }
    return count;
}

/* Would slurmctld refuse slurm.conf if all ready keys other than `except` were changed? */
static bool ready_keys_conflict(struct round *round, const struct step_work *except)
{
    struct advance advance = { 0 };
    EACH (task, round->tasks) {
        if (is_ready_key(task) && task != except) {
            PUSH(round->arena, &advance.steps, task->step);
        }
    }
    const struct state *target =
        target_make(round->arena, round->observed, round->input->desired, &advance);
    return count_refusals(round->arena, &target->conf) >
           count_refusals(round->arena, &round->observed->conf);
}

/*
 * Some keys are valid only together, such as SelectType and SelectTypeParameters. If one must wait,
 * hold the ready key that conflicts without it, or all ready keys if no single one does.
 */
static void hold_companions(struct round *round)
{
    const struct step *waiting = NULL;
    EACH (task, round->tasks) {
        if (!waiting && !task->ready && task->step->subject == SUBJECT_SETTING) {
            waiting = task->step;
        }
    }
    if (!waiting || !ready_keys_conflict(round, NULL)) {
        return;
    }
    EACH (task, round->tasks) {
        if (is_ready_key(task) && !ready_keys_conflict(round, task)) {
            round_hold_behind(round, task, waiting);
            return;
        }
    }
    EACH (task, round->tasks) {
        if (is_ready_key(task)) {
            round_hold_behind(round, task, waiting);
        }
    }
}

/* Steps with `together` are made all at once, so none is ready until all are. */
static void hold_together(struct round *round)
{
    const struct step_work *waiting = NULL;
    EACH (task, round->tasks) {
        bool better = !waiting || waiting->step->hold.reason == HOLD_NONE;
        waiting = task->step->method.together && !is_whole(task) && better ? task : waiting;
    }
    EACH (task, round->tasks) {
        if (task == waiting) {
            task->ready = false;
        } else if (waiting && task->step->method.together) {
            round_hold_behind(round, task, waiting->step);
        }
    }
}

/* One walk along the edges, from each step that is not done to those that wait for it. */
struct sweep {
    struct round *round;
    unsigned *visited; /* for each group: 1 << the `weakest` of each visit so far */
    struct {
        VEC(size_t);
    } held; /* the steps that were ready until this sweep */
};

/* Holds the steps that wait for step `first` by an edge of `weakest` or a stricter one. */
static void hold_waiters(struct sweep *sweep, size_t first, enum wait weakest)
{
    struct round *round = sweep->round;
    EACH (group, arcs_in(round, first)) {
        if (sweep->visited[group->vertex] & 1U << weakest) {
            continue;
        }
        sweep->visited[group->vertex] |= 1U << weakest;
        EACH (waiter, arcs_in(round, group->vertex)) {
            struct step_work *task = &round->tasks.items[waiter->vertex];
            if (waiter->wait < weakest) {
                continue;
            }
            if (task->ready) {
                PUSH(round->arena, &sweep->held, waiter->vertex);
            }
            /* One that order_close_waiting closed learns here what `first` is held by. */
            if (task->ready || waiter->wait == WAIT_BEFORE_DRAINING) {
                round_hold_behind(round, task, round->tasks.items[first].step);
            }
        }
    }
}

/* Starts from the steps that can be made whole now, or from the others. True if it held any. */
static bool sweep_from(struct round *round, bool whole)
{
    struct sweep sweep = {
        .round = round,
        .visited = NEW_ARRAY(round->arena, unsigned, round->graph.len),
    };
    for (size_t i = 0; i < round->tasks.len; i++) {
        const struct step_work *task = &round->tasks.items[i];
        if (whole && is_whole(task)) {
            hold_waiters(&sweep, i, WAIT_UNTIL_DONE);
        } else if (!whole && !is_whole(task)) {
            hold_waiters(&sweep, i, task->ready ? WAIT_UNTIL_BATCHED : WAIT_UNTIL_READY);
        }
    }
    for (size_t i = 0; i < sweep.held.len; i++) {
        hold_waiters(&sweep, sweep.held.items[i], WAIT_UNTIL_READY);
    }
    return sweep.held.len > 0;
}

void order_hold_dependants(struct round *round)
{
    hold_together(round);
    for (bool again = true; again;) {
        hold_companions(round);
        /* Held steps go first, so that a step that waits for several shows why it really waits. */
        again = sweep_from(round, false);
        again |= sweep_from(round, true);
    }
}
