#include "decide/round.h"

#include "base/clock.h"

static void index_tasks(struct round *round)
{
    EACH (task, round->tasks) {
        EACH (node, task->step->nodes) {
            struct step_work_refs *tasks = map_get(&round->tasks_by_node, *node);
            if (!tasks) {
                tasks = NEW(round->arena, struct step_work_refs);
                map_put(round->arena, &round->tasks_by_node, *node, tasks);
            }
            PUSH(round->arena, tasks, task);
        }
    }
}

struct step_work_refs round_tasks_on(struct round *round, const char *node)
{
    if (!round->tasks_indexed) {
        round->tasks_indexed = true;
        index_tasks(round);
    }
    const struct step_work_refs *tasks = map_get(&round->tasks_by_node, node);
    return tasks ? *tasks : (struct step_work_refs){ 0 };
}

struct step_refs round_rolling_steps_on(struct round *round, const char *node)
{
    struct step_refs steps = { 0 };
    const struct step_work_refs tasks = round_tasks_on(round, node);
    EACH (task, tasks) {
        if (step_rolls((*task)->step)) {
            PUSH(round->arena, &steps, (*task)->step);
        }
    }
    return steps;
}

bool round_node_is_busy(const struct round *round, const char *node)
{
    const struct host *host = state_host(round->observed, node);
    const struct live_node *live =
        map_get(&round->bookings.rebooting, node) ? state_live_node(round->observed, node) : NULL;
    /* Slurm goes on with a reboot even if the task that asked for it is gone. */
    bool rebooting = live && strstr(text_or(live->state, ""), "REBOOT");
    return rebooting || (host && host->busy) || hostlist_has(round->input->busy_nodes, node);
}

const struct failed_attempt *round_failed_attempt(const struct round *round, const char *goal,
                                                  const char *node)
{
    EACH (attempt, round->input->failed_attempts) {
        bool concerned = !attempt->nodes.len || (node && hostlist_has(attempt->nodes, node));
        if (concerned && strings_contain(attempt->goals, goal)) {
            return attempt;
        }
    }
    return NULL;
}

struct strings nodes_being_retried(struct arena *arena, const struct decide_input *input)
{
    struct strings nodes = { 0 };
    EACH (node, input->failed_checks) {
        const struct host *host = state_host(input->observed, *node);
        if (host && host->needs_health_check &&
            state_drain_owner(input->observed, *node) != CLOSED_BY_OTHERS) {
            PUSH(arena, &nodes, *node);
        }
    }
    return nodes;
}

void round_drain(struct round *round, struct strings nodes, const char *why)
{
    struct arena *arena = round->arena;
    struct operation drain = {
        .action = ACTION_DRAIN,
        .reason = strf(arena, DRAIN_REASON_PREFIX " %s", why),
    };
    EACH (node, nodes) {
        bool open = state_live_node(round->observed, *node) &&
                    !state_node_is_closed(round->observed, *node);
        if (open && !map_get(&round->kept_drained, *node) &&
            !round_failed_attempt(round, GOAL_DRAIN, *node)) {
            PUSH(arena, &drain.nodes, *node);
        }
        map_put(arena, &round->kept_drained, *node, *node);
    }
    EACH (other, round->drains) {
        if (text_equal(other->reason, drain.reason)) {
            strings_append(arena, &other->nodes, drain.nodes);
            return;
        }
    }
    if (drain.nodes.len) {
        PUSH(arena, &round->drains, drain);
    }
}

const char *wait_name_of_node(struct arena *arena, const char *node)
{
    return strf(arena, "node %s", node);
}

int64_t round_waited_seconds(const struct round *round, const char *thing)
{
    const int64_t *since = map_get(&round->input->waits, thing);
    return since ? round->input->waits_now - *since : 0;
}

const char *round_with_deadline(const struct round *round, const char *detail)
{
    const struct policy *policy = &round->input->policy;
    return policy->jobs == JOBS_WAIT
               ? detail
               : strf(round->arena, "%s; policy.jobs is %s after %s", detail,
                      job_policy_name(policy->jobs),
                      duration_format(round->arena, policy->drain_deadline_seconds));
}

void round_wait(struct round *round, const char *thing, struct job_refs jobs, bool can_requeue)
{
    const struct decide_input *input = round->input;
    PUSH(round->arena, &round->decision.waits, thing);
    if (round_waited_seconds(round, thing) < input->policy.drain_deadline_seconds) {
        return;
    }
    round->plan->stalled |= !jobs.len;
    EACH (each, jobs) {
        const struct job *job = *each;
        bool requeue =
            input->policy.jobs == JOBS_REQUEUE && can_requeue && !job->pending && job->requeueable;
        if (text_equal(job->state, "COMPLETING")) {
            continue;
        }
        if (requeue || input->policy.jobs == JOBS_CANCEL) {
            PUSH(round->arena, &round->evicted, job->id);
        } else {
            round->plan->stalled = true;
        }
    }
}

void round_hold(struct step *step, enum hold_reason reason, const char *detail)
{
    if (step->hold.reason == HOLD_NONE && !step->failure) {
        step->hold = (struct hold){ reason, detail };
    }
}

void round_hold_behind(struct round *round, struct step_work *task, const struct step *before)
{
    task->ready = false;
    round_hold(task->step, before->hold.reason,
               strf(round->arena, "waits for %s", step_title(round->arena, before)));
}

void round_close_behind(struct round *round, struct step_work *task, const struct step *before)
{
    round_hold_behind(round, task, before);
    task->open = task->finishing = false;
}

void round_hold_while_jobs_unknown(struct round *round, struct step *step)
{
    round_hold(step, HOLD_JOBS,
               strf(round->arena, "waits while jobs are unknown: %s",
                    round->observed->seen->visibility_detail));
}

void round_hold_for(struct round *round, struct step *step, const struct needs *needs)
{
    struct arena *arena = round->arena;
    EACH (job, needs->jobs) {
        PUSH(arena, &step->jobs, **job);
    }
    struct strings parts = { 0 };
    if (needs->jobs.len) {
        PUSH(arena, &parts, text_count(arena, needs->jobs.len, "job"));
    }
    EACH (name, needs->reservations) {
        PUSH(arena, &parts, strf(arena, "reservation %s", *name));
    }
    if (!parts.len) {
        return;
    }
    const char *detail = strf(arena, "waits for %s", strings_join(arena, parts, " and "));
    round_hold(step, HOLD_JOBS, needs->jobs.len ? round_with_deadline(round, detail) : detail);
}

static int compare_places(const void *left, const void *right)
{
    const struct job *a = *(const struct job *const *)left;
    const struct job *b = *(const struct job *const *)right;
    return (a > b) - (a < b);
}

struct job_refs round_jobs_on(const struct round *round, struct strings nodes)
{
    struct job_refs all = { 0 };
    EACH (node, nodes) {
        const struct job_refs there = queue_jobs_on(&round->queue, *node);
        EACH (job, there) {
            PUSH(round->arena, &all, *job);
        }
    }
    SORT(&all, compare_places);
    struct job_refs jobs = { 0 };
    EACH (job, all) {
        if (job == all.items || *job != job[-1]) {
            PUSH(round->arena, &jobs, *job);
        }
    }
    return jobs;
}
