/*
 * Changes nodes a few at a time: drain, change, health check, resume. A node gets all its changes
 * in one drain. Two counts are compared with each budget, which is a maxUnavailable. `taken` counts
 * the nodes that we have taken out of service, and no more are drained once it reaches the budget.
 * It can overshoot, since all nodes of a job are drained together. `changing` counts the nodes that
 * are being changed or have failed their check, and never exceeds the budget. A node that is
 * `booked` still takes jobs, so more of those may wait than the budget. booking.h has how a node is
 * got, and canary.h which nodes go first.
 */
#include <inttypes.h>

#include "decide/booking.h"
#include "decide/canary.h"
#include "decide/forecast.h"

struct rollout_candidate {
    const char *name;
    const struct host *host;
    struct job_refs jobs;
    enum booking_stage stage;
    enum drain_owner drain_owner;
    int64_t rank; /* lower goes first */
    const char *why;
    enum canary_turn turn;
};

struct candidates {
    VEC(struct rollout_candidate);
};

static const struct host *host_of(const struct round *round, const char *node)
{
    static const struct host unseen = { 0 };
    const struct host *host = state_host(round->observed, node);
    return host ? host : &unseen;
}

static bool is_ours(const struct round *round, const char *node)
{
    return host_of(round, node)->needs_health_check ||
           state_drain_owner(round->observed, node) == CLOSED_BY_US ||
           booking_stage(round, node) == BOOKING_CLOSED;
}

/* Has the step anything left to do on this node of its own, other than the health check? */
static bool has_work(const struct round *round, const struct step *step, const char *node)
{
    return step_rolls(step) &&
           !(step->subject == SUBJECT_IMAGE &&
             text_equal(host_of(round, node)->staged_image, step->new_item->value));
}

static bool may_work(const struct round *round, const struct step_work *task, const char *node)
{
    return (task->open || (task->finishing && (is_ours(round, node) ||
                                               booking_stage(round, node) == BOOKING_WAITING))) &&
           has_work(round, task->step, node);
}

/* Slurm ends a job, and so a placeholder, when its node is rebuilt or gets other CPUs or GRES. */
static bool needs_drain(struct round *round, const char *node)
{
    const struct step_work_refs tasks = round_tasks_on(round, node);
    EACH (each, tasks) {
        const struct step_work *task = *each;
        if (!task->step->method.spares_placeholder && may_work(round, task, node)) {
            return true;
        }
    }
    return false;
}

static void get_node(struct round *round, const char *node, const char *why)
{
    booking_get(round, node, why, needs_drain(round, node));
}

/*
 * The order of draining, after swapped nodes: idle ones, then those that Slurm keeps for a pending
 * job, then those whose jobs end soonest.
 */
static int64_t rank_of(const struct round *round, const struct rollout_candidate *candidate)
{
    const struct live_node *live = state_live_node(round->observed, candidate->name);
    int64_t end = queue_last_end_on(&round->queue, candidate->name);
    return !end && live && live->flags & NODE_PLANNED ? 1 : end;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct rollout_candidate *a = left;
    const struct rollout_candidate *b = right;
    if (a->rank != b->rank) {
        return a->rank < b->rank ? -1 : 1;
    }
    return hostlist_compare(a->name, b->name);
}

static struct candidates find_candidates(struct round *round)
{
    struct candidates candidates = { 0 };
    const bool retrying = nodes_being_retried(round->arena, round->input).len > 0;
    EACH (node, round->observed->conf.nodes) {
        struct rollout_candidate candidate = { .name = node->name,
                                               .host = host_of(round, node->name) };
        const struct step_work_refs tasks = round_tasks_on(round, node->name);
        EACH (task, tasks) {
            if (!candidate.why && may_work(round, *task, node->name)) {
                candidate.why = op_name((*task)->step->op);
            }
        }
        /* If our own change left it unreachable, only another change can mend it. */
        bool within_reach = !candidate.host->unreachable || candidate.host->needs_health_check;
        bool has_begun =
            candidate.host->needs_health_check || round_node_is_busy(round, node->name);
        if (candidate.why && within_reach && (has_begun || !retrying) &&
            !round_failed_attempt(round, GOAL_RESUME, node->name)) {
            candidate.jobs = queue_jobs_on(&round->queue, node->name);
            candidate.stage = booking_stage(round, node->name);
            candidate.drain_owner = candidate.stage == BOOKING_CLOSED
                                        ? CLOSED_BY_US
                                        : state_drain_owner(round->observed, node->name);
            candidate.rank = candidate.host->swapped ? -1 : rank_of(round, &candidate);
            PUSH(round->arena, &candidates, candidate);
        }
    }
    SORT(&candidates, compare_candidates);
    return candidates;
}

/* The candidates in the order of their turns, but for those that stay in service until theirs. */
static struct candidates in_turn(struct round *round, struct canary_groups *groups,
                                 struct candidates candidates)
{
    struct strings names = { 0 };
    EACH (candidate, candidates) {
        PUSH(round->arena, &names, candidate->name);
    }
    const enum canary_turn *turns = canary_choose(round, groups, names);
    struct candidates kept = { 0 };
    for (enum canary_turn turn = TURN_FIRST; turn < TURN_LATER; turn++) {
        EACH (candidate, candidates) {
            if (turns[candidate - candidates.items] == turn) {
                candidate->turn = turn;
                PUSH(round->arena, &kept, *candidate);
            }
        }
    }
    return kept;
}

struct times {
    VEC(int64_t);
};

/* For one budget. */
struct rollout_counts {
    size_t budget, taken, changing, booked;
    struct times free_at; /* ascending: when each taken or booked node is free at the latest */
};

static void note_free_at(const struct round *round, struct rollout_counts *tally, const char *node)
{
    int64_t end = queue_last_end_on(&round->queue, node);
    end = end > round->input->now ? end : round->input->now;
    PUSH(round->arena, &tally->free_at, end);
    int64_t *place = &tally->free_at.items[tally->free_at.len - 1];
    for (; place > tally->free_at.items && place[-1] > end; place--) {
        *place = place[-1];
    }
    *place = end;
}

static struct rollout_counts *count_nodes(const struct round *round, const struct map *candidates)
{
    struct rollout_counts *tallies =
        NEW_ARRAY(round->arena, struct rollout_counts, round->budgets.len);
    for (size_t i = 0; i < round->budgets.len; i++) {
        tallies[i].budget = round->budgets.limits[i];
    }
    EACH (node, round->observed->conf.nodes) {
        struct rollout_counts *tally = &tallies[budget_of(&round->budgets, node->name)];
        const struct host *host = host_of(round, node->name);
        bool busy = round_node_is_busy(round, node->name);
        /*
         * An admin takes a failed node out of the count by draining it with a Reason of their own.
         */
        bool ours = is_ours(round, node->name) &&
                    state_drain_owner(round->observed, node->name) != CLOSED_BY_OTHERS;
        /* If a swapped node counted while it waits for a canary, that canary might never begin. */
        bool unfit =
            host->unreachable || host->lacks || (host->swapped && !map_get(candidates, node->name));
        bool out_anyway =
            !state_node(round->input->desired, node->name) || (unfit && !host->needs_health_check);
        /* Were another's waiting node counted as changing, each could block the other. */
        bool waits =
            map_get(candidates, node->name) || hostlist_has(round->input->others_nodes, node->name);
        if (busy || (ours && !out_anyway)) {
            tally->taken++;
            note_free_at(round, tally, node->name);
            tally->changing += busy || host->needs_health_check || !waits;
        } else if (waits && booking_stage(round, node->name) == BOOKING_WAITING) {
            tally->booked++;
            note_free_at(round, tally, node->name);
        }
    }
    return tallies;
}

/* Draining a job's nodes one after another would wait out a whole job for each of them. */
static struct strings with_job_mates(const struct round *round,
                                     const struct rollout_candidate *candidate,
                                     const struct map *candidates)
{
    struct strings group = nodes_one(round->arena, candidate->name);
    EACH (job, candidate->jobs) {
        EACH (node, (*job)->nodes) {
            if (map_get(candidates, *node) && !map_get(&round->kept_drained, *node)) {
                PUSH(round->arena, &group, *node);
            }
        }
    }
    hostlist_sort(&group);
    return group;
}

static void begin_unless_refused(struct round *round, struct step_work *task, const char *host)
{
    const struct failed_attempt *refusal = round_failed_attempt(round, task->step->goal, host);
    if (refusal) {
        round_hold(task->step, refusal->hold.reason, refusal->hold.detail);
    } else {
        PUSH(round->arena, &task->on, host);
        task->ready = true;
    }
}

static void begin_change(struct round *round, const char *node)
{
    const struct step_work_refs tasks = round_tasks_on(round, node);
    EACH (task, tasks) {
        if (may_work(round, *task, node)) {
            begin_unless_refused(round, *task, node);
        }
    }
}

/* Tells the engine when the node should be free, so that it looks more often around that time. */
static void expect_free(struct round *round, const char *node)
{
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    int64_t end = queue_last_end_on(&round->queue, node);
    end = !end && placeholder ? placeholder->until : end;
    int64_t away = imaxabs(end - round->input->now) + 1;
    int64_t *nearest = &round->decision.node_due_seconds;
    if (end && (!*nearest || away < *nearest)) {
        *nearest = away;
    }
}

static void advance_closed(struct round *round, const struct rollout_candidate *candidate,
                           struct rollout_counts *tally)
{
    if (candidate->jobs.len) {
        round_wait(round, wait_name_of_node(round->arena, candidate->name), candidate->jobs, true);
        expect_free(round, candidate->name);
    }
    bool counted = candidate->host->needs_health_check && candidate->drain_owner == CLOSED_BY_US;
    if (candidate->turn <= TURN_NOW && booking_is_ready(round, candidate->name) &&
        !round_node_is_busy(round, candidate->name) &&
        (counted || tally->changing < tally->budget)) {
        tally->changing += !counted;
        begin_change(round, candidate->name);
    }
}

/* Only a closed node's jobs may be evicted, or others would take their place. */
static void wait_for_booked(struct round *round, const struct rollout_candidate *candidate)
{
    const char *thing = wait_name_of_node(round->arena, candidate->name);
    expect_free(round, candidate->name);
    if (round->input->policy.jobs == JOBS_WAIT) {
        round_wait(round, thing, candidate->jobs, true);
    } else {
        PUSH(round->arena, &round->decision.waits, thing);
    }
    const struct step_work_refs tasks = round_tasks_on(round, candidate->name);
    EACH (task, tasks) {
        if (booking_is_queued(round, candidate->name) && may_work(round, *task, candidate->name)) {
            round_hold((*task)->step, HOLD_JOBS, "waits for its placeholder job to start");
        }
    }
}

/*
 * A booked node takes jobs until its last limit ends, so it comes free later than a drained one.
 * Booking twice as many makes up for that. Not so if each booking starts the clock on its jobs, or
 * may be finished after a window has closed.
 */
static size_t most_booked(const struct round *round, size_t budget)
{
    const struct policy *policy = &round->input->policy;
    return policy->jobs == JOBS_WAIT && !policy->windows.len ? 2 * budget : budget;
}

/*
 * If it were booked now, beyond the budget, would the node stand empty until its turn, though a
 * pending job could use that time?
 */
static bool is_early(struct round *round, const struct rollout_candidate *candidate,
                     const struct rollout_counts *tally)
{
    const int64_t now = round->input->now;
    if (tally->free_at.len < tally->budget) {
        return false;
    }
    /* Its turn comes when the change of this node ends. */
    int64_t before = tally->free_at.items[tally->free_at.len - tally->budget];
    if (before == INT64_MAX) {
        return false;
    }
    bool learned = true;
    int64_t change = forecast_change_seconds(
        round->input, round_rolling_steps_on(round, candidate->name), &learned);
    int64_t wait = candidate->rank - now;
    /* A mere assumption must not hold a booking back for long. */
    change = learned || change < wait / 3 ? change : wait / 3;
    /* Its last jobs, and the pending one, will probably end before their limits: leave a margin. */
    int64_t shortest = round->bookings.shortest_pending;
    int64_t margin = (shortest < change ? shortest : change) / 2;
    int64_t until_turn = before - now + change + margin;
    return wait < until_turn && shortest < until_turn;
}

static void take_if_room(struct round *round, const struct rollout_candidate *candidate,
                         const struct map *candidates, struct rollout_counts *tallies)
{
    const struct rollout_counts *tally = &tallies[budget_of(&round->budgets, candidate->name)];
    size_t waiting = tally->taken + tally->booked;
    size_t most = most_booked(round, tally->budget);
    /* An idle node need not wait for those that are booked. */
    bool room = candidate->jobs.len
                    ? waiting < tally->budget
                    : tally->taken < tally->budget && waiting < most + tally->budget;
    if (!room && waiting >= most) {
        return;
    }
    bool fills = booking_would_fill(round, candidate->name);
    if (fills ? waiting >= most || booking_must_wait(round, candidate->name) ||
                    is_early(round, candidate, tally)
              : !room) {
        return;
    }
    struct strings group = with_job_mates(round, candidate, candidates);
    EACH (node, group) {
        struct rollout_counts *own = &tallies[budget_of(&round->budgets, *node)];
        ++*(fills ? &own->booked : &own->taken);
        note_free_at(round, own, *node);
        get_node(round, *node, candidate->why);
    }
}

/*
 * A failed health check stops every rollout: nothing says which change caused it. A later pass
 * tries the failed node again, and the rollout stays stopped until that node has passed.
 */
static void stop_after_failure(struct round *round)
{
    const char *failure = NULL;
    struct strings failed = nodes_being_retried(round->arena, round->input);
    EACH (node, round->observed->conf.nodes) {
        const struct failed_attempt *attempt = round_failed_attempt(round, GOAL_RESUME, node->name);
        if (attempt && attempt->hold.reason == HOLD_NONE &&
            state_drain_owner(round->observed, node->name) != CLOSED_BY_OTHERS) {
            failure = attempt->hold.detail;
            PUSH(round->arena, &failed, node->name);
        }
    }
    bool stops_commit = false;
    EACH (task, round->tasks) {
        struct step *step = task->step;
        if (failure && (step_rolls(step) || step->subject == SUBJECT_RESUME)) {
            step->failure = step->failure ? step->failure : failure;
            task->open = task->finishing = false;
        }
        if (failed.len && (step_rolls(step) || step->subject == SUBJECT_RESUME)) {
            /* The end of those jobs would not let it go on. */
            step->hold = step->hold.reason == HOLD_JOBS ? (struct hold){ 0 } : step->hold;
            stops_commit |= step_rolls(step) && step->subject != SUBJECT_RESTART;
        }
    }
    if (stops_commit) {
        hostlist_sort(&failed);
        PUSH(round->arena, &round->plan->notes,
             strf(round->arena,
                  "the rollout has stopped, and keeps %s drained: commit a fix or a revert. If a "
                  "machine is at fault, `sconverge drain` it, and the rollout goes on without it",
                  hostlist_fold(round->arena, failed)));
    }
}

/*
 * Login nodes have no jobs to wait for. They are changed after all workers, so that users keep,
 * say, a volume for as long as their jobs have it.
 */
static void advance_other_hosts(struct round *round, struct step_work *task)
{
    EACH (host, task->step->nodes) {
        if (state_node(round->observed, *host)) {
            return;
        }
    }
    EACH (host, task->step->nodes) {
        if (task->open && !round_node_is_busy(round, *host)) {
            begin_unless_refused(round, task, *host);
        }
    }
}

void rollout_prepare(struct round *round)
{
    struct canary_groups groups =
        canary_groups_find(round->arena, round->input, &round->bookings, round->plan);
    stop_after_failure(round);
    canary_stop_lost(round, &groups);
    struct candidates candidates = find_candidates(round);
    bool only_set_aside = true;
    EACH (candidate, candidates) {
        only_set_aside &= candidate->drain_owner == CLOSED_BY_OTHERS;
    }
    candidates = in_turn(round, &groups, candidates);
    canary_conclude(round, &groups);
    struct map by_name = { 0 };
    EACH (candidate, candidates) {
        map_put(round->arena, &by_name, candidate->name, candidate);
    }
    struct rollout_counts *tallies = count_nodes(round, &by_name);
    EACH (candidate, candidates) {
        if (candidate->drain_owner != CLOSED_BY_NOBODY || candidate->host->needs_health_check ||
            candidate->stage == BOOKING_WAITING) {
            get_node(round, candidate->name, candidate->why);
        }
        /* A node that an admin closed may well be broken, so it must not hold up the others. */
        if (candidate->drain_owner == CLOSED_BY_US || only_set_aside) {
            advance_closed(round, candidate, &tallies[budget_of(&round->budgets, candidate->name)]);
        } else if (candidate->stage == BOOKING_WAITING) {
            wait_for_booked(round, candidate);
        }
    }
    EACH (candidate, candidates) {
        /* A node that was emptied for the window stays empty while it waits for a canary. */
        bool wanted =
            candidate->turn <= TURN_NOW || booked_for_window(&round->bookings, candidate->name);
        if (wanted && !map_get(&round->kept_drained, candidate->name)) {
            take_if_room(round, candidate, &by_name, tallies);
        }
    }
    EACH (task, round->tasks) {
        if (step_rolls(task->step)) {
            advance_other_hosts(round, task);
            hostlist_sort(&task->on);
        }
    }
}

/*
 * Must the node stay drained for a step that can be made on it now, or that has left it half
 * changed?
 */
static bool is_unfinished(struct round *round, const char *node)
{
    const struct step_work_refs tasks = round_tasks_on(round, node);
    EACH (task, tasks) {
        const struct step *step = (*task)->step;
        const struct host *host = host_of(round, node);
        enum hold_reason hold = step->hold.reason;
        bool optional = hold == HOLD_WINDOW || hold == HOLD_APPROVAL || hold == HOLD_MANUAL;
        bool half_done = step->subject == SUBJECT_IMAGE && host->image_begun;
        bool in_place =
            !step->method.drains && step->subject != SUBJECT_RESUME && !step_changes_files(step);
        if ((in_place && !optional) ||
            (host->needs_health_check && has_work(round, step, node) && (half_done || !optional))) {
            return true;
        }
    }
    return false;
}

struct strings rollout_finished_nodes(struct round *round)
{
    struct strings finished = { 0 };
    struct strings names = state_node_names(round->arena, round->observed);
    EACH (each, names) {
        const char *name = *each;
        bool due = is_ours(round, name) || state_node_awaits_return(round->observed, name);
        if (due && !host_of(round, name)->unreachable && !map_get(&round->kept_drained, name) &&
            !round_node_is_busy(round, name) && !round_failed_attempt(round, GOAL_RESUME, name) &&
            !is_unfinished(round, name)) {
            PUSH(round->arena, &finished, name);
        }
    }
    return finished;
}
