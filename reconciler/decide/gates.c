#include "decide/approval.h"
#include "decide/round.h"

static struct strings unreachable_workers(const struct round *round, size_t *awake)
{
    struct strings names = { 0 };
    EACH (host, round->observed->hosts) {
        if (state_node(round->observed, host->name) && !host->asleep) {
            ++*awake;
            if (host->unreachable) {
                PUSH(round->arena, &names, host->name);
            }
        }
    }
    hostlist_sort(&names);
    return names;
}

static const char *why_unseen(const struct round *round, const struct step *step)
{
    const struct host *host =
        step->nodes.len ? state_host(round->observed, step->nodes.items[0]) : NULL;
    return host ? text_or(host->unreachable, host->unread)
                : round->observed->seen->visibility_detail;
}

/*
 * While slurmctld does not answer, we do not know what is running. The only safe step then is to
 * start a stopped daemon.
 */
static bool needs_slurm(const struct round *round, const struct step *step)
{
    const struct state *observed = round->observed;
    if (observed->seen->visibility != VISIBILITY_LOST || observed->presence != PRESENT) {
        return false;
    }
    if (step->subject == SUBJECT_CLUSTER && round->input->force) {
        return false;
    }
    /* If slurmctld is stopped, the spec's files are written as it is started. */
    return step->subject != SUBJECT_DAEMON && !observed->seen->controller_down;
}

static void apply_failures(struct round *round, struct step *step)
{
    EACH (attempt, round->input->failed_attempts) {
        /* One node's failure stops a rollout, but not work that takes no node out of service. */
        if (attempt->hold.reason == HOLD_NONE && strings_contain(attempt->goals, step->goal) &&
            (!attempt->nodes.len || step_rolls(step))) {
            step->failure = attempt->hold.detail;
        }
    }
}

static void apply_gates(struct round *round, struct step *step, const char *cut_off)
{
    const struct decide_input *input = round->input;
    const struct state *observed = round->observed;
    const char *busy = input->busy ? input->busy : observed->seen->busy;
    if (input->behind) {
        round_hold(step, HOLD_BEHIND, input->behind);
    }
    if (step->subject == SUBJECT_UNSEEN) {
        round_hold(step, HOLD_UNREACHABLE, why_unseen(round, step));
    }
    if (input->policy.paused) {
        round_hold(step, HOLD_PAUSED, text_or(input->why_paused, "policy.paused is set"));
    }
    if (input->after && step_awaits_other_cluster(step)) {
        round_hold(step, HOLD_AFTER, input->after);
    }
    if (!input->approved && step_needs_approval(step, &input->policy, observed->seen->visibility)) {
        bool blind = step->method.drains && observed->seen->visibility == VISIBILITY_NEVER;
        round_hold(step, HOLD_APPROVAL,
                   blind ? "needs approval: it may end jobs, and we cannot see them"
                         : "needs approval");
    }
    if (step->method.how == HOW_MANUAL) {
        round_hold(step, HOLD_MANUAL, step->method.note);
        /* We drain nothing for a step that we do not make. */
        const char *effect = step->method.drains ? "ends running jobs" : NULL;
        step->method.note = step->hold.reason == HOLD_MANUAL ? effect : step->method.note;
    }
    if (step->method.once && input->unresolved.reason != HOLD_NONE) {
        round_hold(step, input->unresolved.reason, input->unresolved.detail);
    }
    if (step->method.revokes) {
        return;
    }
    if (busy) {
        round_hold(step, input->busy_is_unknown ? HOLD_MANUAL : HOLD_PROVIDER, busy);
    }
    if (needs_slurm(round, step)) {
        round_hold(step, HOLD_UNREACHABLE, observed->seen->visibility_detail);
    }
    if (cut_off && kind_has(step->subject, KIND_REACHES_WORKERS)) {
        round_hold(step, HOLD_UNREACHABLE, cut_off);
    }
}

static void apply_window(struct round *round, struct step_work *task)
{
    const struct opening opening = round->input->next_window;
    struct hold *hold = &task->step->hold;
    if (opening.time <= round->input->now || !step_needs_window(task->step)) {
        return;
    }
    const char *waits =
        opening.words ? strf(round->arena, "waits for the window that opens at %s", opening.words)
                      : "waits for a new window: every date in policy.windows has passed";
    if (hold->reason == HOLD_APPROVAL) {
        hold->detail = strf(round->arena, "%s, and then %s", hold->detail, waits);
    } else if (task->open) {
        round_hold(task->step, HOLD_WINDOW, waits);
        round->decision.window_opens = opening.time;
        task->open = false;
        task->finishing = task->step->method.drains;
    }
}

/*
 * If one step of an all-or-nothing batch is held, hold them all, so that no node is drained in
 * vain. A closed window is the exception: drains that have begun go on.
 */
static void await_whole_batch(struct round *round)
{
    const struct step *barred = NULL;
    EACH (task, round->tasks) {
        const struct step *step = task->step;
        if (!barred && step->method.together && !task->open && step->hold.reason != HOLD_WINDOW) {
            barred = step;
        }
    }
    EACH (task, round->tasks) {
        if (barred && task->step->method.together) {
            round_close_behind(round, task, barred);
        }
    }
}

/* No other step is made until the first one, which creates or adopts the cluster, is done. */
static void await_cluster(struct round *round, const char *detail)
{
    const struct step *first = round->tasks.items[0].step;
    for (size_t i = 1; i < round->tasks.len; i++) {
        struct step_work *task = &round->tasks.items[i];
        task->open = task->finishing = false;
        round_hold(task->step, first->hold.reason, detail);
    }
}

/* May we drain a node that must take no job, whatever holds the step that would mend it? */
static bool may_close_nodes(const struct round *round)
{
    const struct state *observed = round->observed;
    return observed->presence == PRESENT && !round->input->policy.paused && !round->input->busy &&
           !observed->seen->busy;
}

static bool is_swapped(const struct round *round, const char *node)
{
    const struct host *host = state_host(round->observed, node);
    return host && host->swapped;
}

/*
 * Closes the nodes that run an image which nobody asked for. If that is half of a set or more, its
 * probe may well be wrong. Such nodes are closed only if they all fit within maxUnavailable, and
 * otherwise just go first in the rollout.
 */
static void drain_swapped_nodes(struct round *round)
{
    struct arena *arena = round->arena;
    struct strings to_image = { 0 };
    EACH (step, round->plan->steps) {
        for (size_t i = 0; step->subject == SUBJECT_IMAGE && i < step->nodes.len; i++) {
            const char *node = step->nodes.items[i];
            if (is_swapped(round, node) &&
                state_drain_owner(round->observed, node) != CLOSED_BY_OTHERS) {
                PUSH(arena, &to_image, node);
            }
        }
    }
    if (!to_image.len || !may_close_nodes(round)) {
        return;
    }
    hostlist_sort(&to_image);
    bool within_budget = budgets_allow(&round->budgets, to_image) == to_image.len;
    EACH (set, round->input->desired->spec->sets) {
        size_t swapped = 0;
        EACH (node, set->nodes) {
            swapped += is_swapped(round, *node);
        }
        if (within_budget || 2 * swapped < set->nodes.len) {
            round_drain(round, nodes_within(arena, set->nodes, to_image), DRAIN_FOR_SWAPPED_IMAGE);
        }
    }
}

/* A job on a node without its volume would fail, or write to the disk under the mount point. */
static void drain_lacking_nodes(struct round *round, const struct step *step)
{
    const struct state *observed = round->observed;
    if (step->subject != SUBJECT_VOLUME || !step->new_item || !may_close_nodes(round)) {
        return;
    }
    EACH (name, step->nodes) {
        const struct host *host = state_host(observed, *name);
        if (host && text_equal(host->lacks, step->new_item->id)) {
            round_drain(round, nodes_one(round->arena, *name),
                        strf(round->arena, "volume %s is not mounted", step->new_item->label));
        }
    }
}

void gates_apply(struct round *round)
{
    const struct decide_input *input = round->input;
    size_t awake = 0;
    struct strings unreachable = unreachable_workers(round, &awake);
    /*
     * If no worker answers, the fault is probably in our own connection. Draining them all would
     * cause an outage.
     */
    const char *cut_off = NULL;
    if (awake > 1 && unreachable.len == awake) {
        cut_off = strf(round->arena, "no worker answers: %s",
                       state_host(round->observed, unreachable.items[0])->unreachable);
    }
    EACH (attempt, input->failed_attempts) {
        if (attempt->hold.reason == HOLD_NONE) {
            plan_add_error(round->arena, round->plan, attempt->hold.detail);
        }
    }

    EACH (task, round->tasks) {
        struct step *step = task->step;
        apply_failures(round, step);
        apply_gates(round, step, cut_off);
        task->open = step->hold.reason == HOLD_NONE && !step->failure;
        apply_window(round, task);
        drain_lacking_nodes(round, step);
    }
    drain_swapped_nodes(round);
    order_close_waiting(round);
    job_gate_apply(round);
    await_whole_batch(round);
    if (round->observed->presence == FOREIGN && round->tasks.len) {
        await_cluster(round, "waits until the cluster is adopted");
    } else if (round->observed->presence == ABSENT && round->tasks.len &&
               round->tasks.items[0].step->method.omits) {
        await_cluster(round, "waits until the cluster is created");
    }
    EACH (task, round->tasks) {
        if (task->open && kind_has(task->step->subject, KIND_REACHES_WORKERS)) {
            round_drain(round, unreachable, "unreachable during a change");
            break;
        }
    }
}
