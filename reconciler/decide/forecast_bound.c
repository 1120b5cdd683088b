/*
 * The latest end of a rollout. A node's turn lasts from when we take it until it is resumed, and is
 * bounded by the jobs that it may have by then, and by policy.hookTimeout. Until the last node of
 * a budget is taken, that budget is used up, unless canaries hold nodes back. So, as in Graham's
 * bound for list scheduling, the last turn begins by the sum of the other turns over the budget.
 */
#include "decide/forecast_work.h"

#include "decide/booking_way.h"
#include "slurm/timelimit.h"

enum {
    JOINING_OPERATIONS = 3,                          /* provision, prepare, load */
    LONGEST_BOUND_SECONDS = 10 * 365 * 24 * 60 * 60, /* sums are cut off here, and mean "never" */
};

/* A span of time, or why it has no end. */
struct span {
    int64_t seconds;
    const char *endless;
};

static int64_t capped(int64_t seconds)
{
    return seconds < LONGEST_BOUND_SECONDS ? seconds : LONGEST_BOUND_SECONDS;
}

static struct span longer(struct span a, struct span b)
{
    return (struct span){ greater(a.seconds, b.seconds), text_or(a.endless, b.endless) };
}

/* A key's value, or else the whole cluster's, as a time limit. */
static int64_t limit_of(const struct conf *conf, const struct conf_partition *partition,
                        const char *key, int64_t unset)
{
    const char *text =
        text_or(settings_get(partition->settings, key), settings_get(conf->globals, key));
    int64_t seconds = unset;
    if (text && !timelimit_parse(text, &seconds)) {
        return TIMELIMIT_UNLIMITED;
    }
    return seconds == TIMELIMIT_UNLIMITED ? seconds : timelimit_round_up(seconds);
}

/* What the partitions of a node let its jobs do. */
struct node_limits {
    struct span job;      /* how long a new one may run */
    struct span overtime; /* how long any may go on past its limit */
};

static struct node_limits limits_of_partition(struct arena *arena, const struct conf *conf,
                                              const struct conf_partition *partition,
                                              const struct map *longest_jobs)
{
    int64_t job = limit_of(conf, partition, "MaxTime", TIMELIMIT_UNLIMITED);
    int64_t overtime = limit_of(conf, partition, "OverTimeLimit", 0);
    const struct job *longest = map_get(longest_jobs, partition->name);
    int64_t kill_wait = 0;
    if (!text_to_int(text_or(settings_get(conf->globals, "KillWait"), ""), &kill_wait)) {
        kill_wait = 0;
    }
    struct node_limits limits = { { .seconds = capped(job) },
                                  { .seconds = capped(overtime) + capped(kill_wait) } };
    if (job == TIMELIMIT_UNLIMITED) {
        limits.job.endless = strf(arena, "partition %s has no MaxTime", partition->name);
    } else if (longest && longest->limit_seconds > job) {
        /* As a QOS with PartitionTimeLimit allows. The next such job may be longer still. */
        limits.job.endless =
            strf(arena, "job %s is over the MaxTime of partition %s", longest->id, partition->name);
    }
    const char *modes = text_lower(
        arena, strf(arena, "%s %s", text_or(settings_get(conf->globals, "PreemptMode"), ""),
                    text_or(settings_get(partition->settings, "PreemptMode"), "")));
    if (overtime == TIMELIMIT_UNLIMITED) {
        limits.overtime.endless =
            strf(arena, "OverTimeLimit lets the jobs of partition %s run on", partition->name);
    } else if (strstr(modes, "gang") || strstr(modes, "suspend")) {
        limits.overtime.endless = "PreemptMode suspends jobs, which stops their clocks";
    }
    return limits;
}

static void add_limits(struct arena *arena, const struct conf *conf, const struct map *longest_jobs,
                       struct map *by_node)
{
    EACH (partition, conf->partitions) {
        const struct node_limits own = limits_of_partition(arena, conf, partition, longest_jobs);
        EACH (node, partition->nodes) {
            struct node_limits *limits = map_get(by_node, *node);
            if (!limits) {
                limits = NEW(arena, struct node_limits);
                map_put(arena, by_node, *node, limits);
            }
            limits->job = longer(limits->job, own.job);
            limits->overtime = longer(limits->overtime, own.overtime);
        }
    }
}

/* By node. The partitions may change on the way, so those of both states count. */
static struct map find_limits(struct arena *arena, const struct decide_input *input)
{
    struct map longest_jobs = { 0 };
    EACH (job, input->observed->seen->live.jobs) {
        for (size_t i = 0; !job->pending && i < job->partitions.len; i++) {
            const struct job *known = map_get(&longest_jobs, job->partitions.items[i]);
            if (!known || job->limit_seconds > known->limit_seconds) {
                map_put(arena, &longest_jobs, job->partitions.items[i], job);
            }
        }
    }
    struct map by_node = { 0 };
    add_limits(arena, &input->observed->conf, &longest_jobs, &by_node);
    add_limits(arena, &input->desired->conf, &(struct map){ 0 }, &by_node);
    return by_node;
}

static struct span until_job_ends(const struct rollout_work *work, const struct job *job,
                                  struct span overtime)
{
    if (text_equal(job->state, "COMPLETING")) {
        return (struct span){ 0 };
    }
    if (text_equal(job->state, "SUSPENDED")) {
        return (struct span){ .endless = strf(work->arena, "job %s is suspended", job->id) };
    }
    if (!job->end_time || job->limit_seconds == TIMELIMIT_UNLIMITED) {
        return (struct span){ .endless = strf(work->arena, "job %s has no time limit", job->id) };
    }
    overtime.seconds = greater(capped(job->end_time - work->input->now) + overtime.seconds, 0);
    return overtime;
}

static struct span or_deadline(struct span span, int64_t deadline)
{
    return span.endless || span.seconds > deadline ? (struct span){ deadline, NULL } : span;
}

/* Have we taken the node, and do we keep it until it has been changed? */
static bool stays_taken(const struct rollout_work *work, const struct node_work *node)
{
    bool taken = node->drain_owner == CLOSED_BY_US || node->booked;
    EACH (step, node->steps) {
        const struct canary_group *group = canary_group_of(&work->groups, *step, node->name);
        /* One that waits for a canary is given back. */
        taken &= !group || !canary_group_holds_back(work->input, group) ||
                 canary_was_chosen(work->arena, work->input, group->goal, node->name);
    }
    return taken;
}

static struct span one_after_another(struct span a, struct span b)
{
    return (struct span){ capped(a.seconds + b.seconds), text_or(a.endless, b.endless) };
}

/*
 * A placeholder may let a large job go first until the deadline, and any job can start meanwhile.
 * After that, one more job can get past it before we fall back to a reservation, which holds.
 */
static struct span with_backfill(const struct policy *policy, struct span wait, struct span new_job,
                                 int64_t deadline)
{
    if (placeholders_may_yield(policy)) {
        wait = longer(wait,
                      one_after_another((struct span){ deadline + NOTICE_SECONDS, NULL }, new_job));
    }
    return one_after_another(wait,
                             one_after_another((struct span){ NOTICE_SECONDS, NULL }, new_job));
}

/* From when we take the node, or from now if we have, until it is empty. */
static struct span until_empty(const struct rollout_work *work, const struct node_work *node,
                               const struct node_limits *limits)
{
    const struct decide_input *input = work->input;
    bool taken = stays_taken(work, node);
    const int64_t *since =
        taken ? map_get(&input->waits, wait_name_of_node(work->arena, node->name)) : NULL;
    int64_t deadline = greater(
        capped(input->policy.drain_deadline_seconds) - (since ? input->waits_now - *since : 0), 0);
    const struct span new_job = one_after_another(limits->job, limits->overtime);
    bool closed = taken && !node->booked;
    if (!node->steps.len) {
        return (struct span){ 0 };
    }
    struct span wait = taken ? (struct span){ 0 } : new_job;
    EACH (job, node->jobs) {
        struct span span = until_job_ends(work, *job, limits->overtime);
        bool requeued = input->policy.jobs == JOBS_REQUEUE && (*job)->requeueable;
        /* A booked node may yet get a job that ends as late, and cannot be requeued. */
        wait = longer(requeued && closed ? or_deadline(span, deadline) : span, wait);
    }
    const struct reservation *fallback =
        taken ? booked_reservation(&work->bookings, RESERVED_FALLBACK, node->name) : NULL;
    if (fallback && !closed) {
        const struct span reserved = { greater(fallback->start_time - input->now, 0), NULL };
        wait = longer(wait, one_after_another(reserved, limits->overtime));
    } else if (input->policy.rollout == ROLLOUT_BACKFILL && !closed) {
        wait = with_backfill(&input->policy, wait, new_job, deadline);
    }
    return input->policy.jobs == JOBS_CANCEL ? or_deadline(wait, deadline) : wait;
}

static int64_t operation_seconds(const struct decide_input *input, const struct step *step)
{
    return capped(input->policy.hook_timeout_seconds) + NOTICE_SECONDS +
           (step ? step->method.takes_seconds : 0);
}

/* The turns of some of one budget's nodes. */
struct turns {
    size_t count;
    int64_t sum, longest;
    int64_t waits; /* the part of `sum` in which nodes still have jobs */
};

static int64_t time_for(struct turns turns, size_t limit)
{
    int64_t queueing = turns.count > limit ? (turns.sum - turns.longest) / (int64_t)limit + 1 : 0;
    return capped(queueing + turns.longest);
}

/* What one budget has to get through. */
struct budget_load {
    struct turns open, closed; /* nodes that someone else has closed go after all others */
    size_t trials;             /* how many groups have yet to change their canaries */
    size_t most_trials;        /* of those, the most in one set: they may go one after another */
    int64_t longest_soaks;     /* likewise */
};

/* For one set. */
struct set_load {
    size_t trials;
    int64_t soaks;
};

static const char *add_turns(const struct rollout_work *work, struct budget_load *loads)
{
    static const struct node_limits in_no_partition = { 0 };
    const struct map limits = find_limits(work->arena, work->input);
    EACH (node, work->nodes) {
        const struct host *host = state_host(work->input->observed, node->name);
        const struct node_limits *own = map_get(&limits, node->name);
        const struct span wait = until_empty(work, node, own ? own : &in_no_partition);
        if (wait.endless) {
            return wait.endless;
        }
        if (host && host->unreachable && !host->busy) {
            return strf(work->arena, "%s does not answer", node->name);
        }
        int64_t turn = wait.seconds + NOTICE_SECONDS + operation_seconds(work->input, NULL);
        EACH (step, node->steps) {
            turn += operation_seconds(work->input, *step);
        }
        struct budget_load *load = &loads[node->budget];
        struct turns *turns = node->drain_owner == CLOSED_BY_OTHERS ? &load->closed : &load->open;
        turns->count++;
        turns->waits += wait.seconds + NOTICE_SECONDS;
        turns->sum += capped(turn);
        turns->longest = greater(turns->longest, capped(turn));
    }
    return NULL;
}

/* A soak begins anew if its canary is taken for another change meanwhile. */
static int64_t soak_seconds(const struct rollout_work *work, const struct canary_group *group,
                            const struct map *unfinished)
{
    int64_t soak = capped(work->input->policy.soak_seconds);
    bool again = false;
    EACH (node, group->canaries) {
        again |= map_get(unfinished, *node) && !hostlist_has(group->left, *node);
    }
    return soak ? capped(group->soak_left) + NOTICE_SECONDS + (again ? soak : 0) : 0;
}

/* Adds each set's groups to its budget's load, and those with named canaries to `named`. */
static void add_canaries(const struct rollout_work *work, struct budget_load *loads,
                         struct set_load *named)
{
    const struct spec *spec = work->input->desired->spec;
    struct set_load *sets = NEW_ARRAY(work->arena, struct set_load, spec->sets.len);
    struct map unfinished = { 0 };
    EACH (node, work->nodes) {
        if (node->steps.len) {
            map_put(work->arena, &unfinished, node->name, node);
        }
    }
    EACH (each, work->groups) {
        const struct canary_group *group = *each;
        if (!canary_group_holds_back(work->input, group)) {
            continue;
        }
        struct set_load *set = group->set ? &sets[group->set - spec->sets.items] : named;
        set->trials += !group->soaking;
        set->soaks = capped(set->soaks + soak_seconds(work, group, &unfinished));
        if (group->set) {
            struct budget_load *load = &loads[budget_of(&work->budgets, group->left.items[0])];
            load->trials += !group->soaking;
            load->most_trials = set->trials > load->most_trials ? set->trials : load->most_trials;
            load->longest_soaks = greater(load->longest_soaks, set->soaks);
        }
    }
}

/*
 * How many turns can pass in which the budget is not used up by nodes that make progress. Nodes
 * that were emptied along with a canary wait for it, each for at most one turn.
 */
static int64_t turns_lost(const struct budget_load *load, size_t limit)
{
    size_t most = load->most_trials + (load->open.count + load->closed.count + limit - 1) / limit;
    return limit == 1 ? 0 : (int64_t)(load->trials < most ? load->trials : most);
}

/* Old releases of Slurm let only a few placeholders wait at once, whatever the budgets are. */
static int64_t crowded_seconds(const struct rollout_work *work, const struct budget_load *loads)
{
    const struct policy *policy = &work->input->policy;
    size_t most = placeholders_before_large_job(work->input->observed);
    size_t at_once = 0;
    int64_t waits = 0;
    for (size_t i = 0; i < work->budgets.len; i++) {
        size_t limit = work->budgets.limits[i];
        at_once += loads[i].open.count < limit ? loads[i].open.count : limit;
        waits += loads[i].open.waits;
    }
    bool crowds = policy->rollout == ROLLOUT_BACKFILL && !placeholders_may_yield(policy);
    return crowds && at_once > most ? capped(waits / (int64_t)most) : 0;
}

/* Login nodes, and the steps that do not roll: a rollout may have to wait for each. */
static int64_t other_seconds(const struct rollout_work *work)
{
    struct map batches = { 0 };
    int64_t seconds = 0;
    EACH (step, work->plan->steps) {
        const char *batch = step->method.batch;
        int64_t operations = step->subject != SUBJECT_RESUME;
        if (step_rolls(step)) {
            operations = 0;
            EACH (host, step->nodes) {
                operations |= !state_node(work->input->observed, *host);
            }
        } else if (step->subject == SUBJECT_SIZE) {
            operations = JOINING_OPERATIONS;
        } else if (batch) {
            operations = !map_get(&batches, batch);
            map_put(work->arena, &batches, batch, batch);
        }
        seconds = capped(seconds + operations * operation_seconds(work->input, step));
    }
    return seconds;
}

static const char *const open_ended_holds[HOLD_COUNT] = {
    [HOLD_WINDOW] = "waits for a window",       [HOLD_APPROVAL] = "needs approval",
    [HOLD_MANUAL] = "needs a person",           [HOLD_PAUSED] = "is paused",
    [HOLD_UNREACHABLE] = "waits for a host",    [HOLD_AFTER] = "waits for another cluster",
    [HOLD_BEHIND] = "waits for a newer commit",
};

/* The wait for a window is counted, if one will open. */
static bool is_held_without_end(const struct decide_input *input, const struct step *step)
{
    return open_ended_holds[step->hold.reason] &&
           !(step->hold.reason == HOLD_WINDOW && input->next_window.words);
}

const char *forecast_why_held(const struct rollout_work *work)
{
    if (work->plan->errors.len || nodes_being_retried(work->arena, work->input).len) {
        return "something has failed";
    }
    EACH (step, work->plan->steps) {
        if (step_rolls(step) && is_held_without_end(work->input, step)) {
            return strf(work->arena, "it %s", open_ended_holds[step->hold.reason]);
        }
    }
    return NULL;
}

/* Why a step that the rollout may have to wait for has no bound; or NULL. */
static const char *why_blocked(const struct rollout_work *work)
{
    const struct decide_input *input = work->input;
    bool refused = false;
    EACH (attempt, input->failed_attempts) {
        /* A refused booking only changes the way in which a node is got. */
        refused |= !strings_contain(attempt->goals, GOAL_PLACEHOLDER) &&
                   !strings_contain(attempt->goals, GOAL_RESERVE);
    }
    if (refused || input->unresolved.reason != HOLD_NONE || input->observed->seen->busy) {
        return "it waits for the provider";
    }
    if (input->others_nodes.len) {
        return "a request and the spec, or two requests, share maxUnavailable";
    }
    EACH (step, work->plan->steps) {
        bool harms = false;
        EACH (job, step->jobs) {
            harms |= job->effect != EFFECT_WAITS;
        }
        /* With any other hold, it only waits for a step or operation that is counted itself. */
        bool held = is_held_without_end(input, step) && step->subject != SUBJECT_RESUME;
        if (harms || held || (step->method.drains && !step_rolls(step))) {
            return strf(work->arena, "%s %s may hold it up", op_name(step->op), step->target);
        }
    }
    return NULL;
}

int64_t forecast_bound(const struct rollout_work *work, const char **why)
{
    struct budget_load *loads = NEW_ARRAY(work->arena, struct budget_load, work->budgets.len);
    struct set_load named = { 0 };
    *why = why_blocked(work);
    *why = *why ? *why : add_turns(work, loads);
    if (*why) {
        return 0;
    }
    add_canaries(work, loads, &named);
    int64_t open = 0;
    int64_t closed = 0;
    int64_t longest = 0;
    size_t used = 0;
    for (size_t i = 0; i < work->budgets.len; i++) {
        const struct budget_load *load = &loads[i];
        size_t limit = work->budgets.limits[i];
        int64_t turn = greater(load->open.longest, load->closed.longest);
        open = greater(open, time_for(load->open, limit) + turns_lost(load, limit) * turn +
                                 load->longest_soaks);
        closed = greater(closed, time_for(load->closed, limit));
        longest = greater(longest, turn);
        used += turn > 0;
    }
    /* A named canary may first have to wait for all other work of a budget that is not ours. */
    int64_t first = (int64_t)named.trials * (used > 1 ? capped(open) : longest) + named.soaks;
    int64_t seconds = other_seconds(work) + crowded_seconds(work, loads) + first + open + closed;
    if (seconds >= LONGEST_BOUND_SECONDS) {
        *why = "its time limits add up to more than 10 years";
    }
    return seconds;
}
