#include "decide/forecast.h"

#include <math.h>

#include "decide/forecast_work.h"

enum {
    ASSUMED_CHANGE_SECONDS = 10 * 60
};

/* By node. */
static struct map index_rolling_steps(struct arena *arena, const struct plan *plan)
{
    struct map index = { 0 };
    EACH (step, plan->steps) {
        for (size_t i = 0; step_rolls(step) && i < step->nodes.len; i++) {
            struct step_refs *steps = map_get(&index, step->nodes.items[i]);
            if (!steps) {
                steps = NEW(arena, struct step_refs);
                map_put(arena, &index, step->nodes.items[i], steps);
            }
            PUSH(arena, steps, step);
        }
    }
    return index;
}

static struct node_works find_nodes(const struct rollout_work *work, const struct map *rolling)
{
    const struct state *observed = work->input->observed;
    const struct queue queue = queue_index(work->arena, observed);
    struct node_works nodes = { 0 };
    EACH (node, observed->conf.nodes) {
        const struct step_refs *steps = map_get(rolling, node->name);
        const struct host *host = state_host(observed, node->name);
        enum drain_owner owner = state_drain_owner(observed, node->name);
        if (owner == CLOSED_BY_NOBODY && booked_as_changing(&work->bookings, node->name)) {
            owner = CLOSED_BY_US;
        }
        bool unchecked = owner == CLOSED_BY_US || (host && host->needs_health_check);
        if (steps || (unchecked && state_node(work->input->desired, node->name))) {
            PUSH(work->arena, &nodes,
                 { .name = node->name,
                   .steps = steps ? *steps : (struct step_refs){ 0 },
                   .jobs = steps ? queue_jobs_on(&queue, node->name) : (struct job_refs){ 0 },
                   .budget = budget_of(&work->budgets, node->name),
                   .booked =
                       owner == CLOSED_BY_NOBODY && node_is_booked(&work->bookings, node->name),
                   .drain_owner = owner });
        }
    }
    return nodes;
}

/* Counts the nodes of each set that has work left. */
static void count_nodes(const struct rollout_work *work, struct forecast *forecast)
{
    const struct spec *spec = work->input->desired->spec;
    struct map sets = { 0 };
    EACH (node, work->nodes) {
        const struct node_set *set = map_get(&spec->sets_by_node, node->name);
        forecast->nodes += !set;
        if (set && !map_get(&sets, set->name)) {
            map_put(work->arena, &sets, set->name, set);
            EACH (name, set->nodes) {
                forecast->nodes += state_node(work->input->observed, *name) != NULL;
            }
        }
    }
    forecast->done = forecast->nodes - work->nodes.len;
}

int64_t forecast_change_seconds(const struct decide_input *input, struct step_refs steps,
                                bool *learned)
{
    const int64_t *check = map_get(&input->usual_seconds, GOAL_RESUME);
    int64_t seconds = check ? *check : 0;
    bool known = true;
    unsigned counted = 0; /* steps of one op mostly share an operation */
    EACH (step, steps) {
        const int64_t *usual = map_get(&input->usual_seconds, op_name((*step)->op));
        known &= usual != NULL;
        seconds += usual && !(counted & 1U << (*step)->op) ? *usual : 0;
        counted |= 1U << (*step)->op;
    }
    *learned &= known;
    return greater(seconds, known ? 1 : ASSUMED_CHANGE_SECONDS);
}

/* Until the job's time limit or policy.drainDeadline ends it. Negative if neither will. */
static int64_t job_seconds_left(const struct decide_input *input, const struct job *job)
{
    int64_t left = job->end_time ? greater(job->end_time - input->now, 0) : -1;
    int64_t deadline = input->policy.drain_deadline_seconds;
    bool evicted = input->policy.jobs == JOBS_CANCEL ||
                   (input->policy.jobs == JOBS_REQUEUE && job->requeueable);
    return evicted && (left < 0 || left > deadline) ? deadline : left;
}

/* The sums for one budget. */
struct load {
    size_t nodes;
    int64_t waits, changes, longest;
};

struct estimate {
    struct load *loads;
    struct map pools;        /* by name */
    struct map counted_jobs; /* a job's nodes are drained together, so it is waited for once */
    bool endless;            /* a job has no end */
    int64_t longest_wait;    /* for a job that runs now */
    bool priced, unpriced;
};

/* The share of the node's GPUs, or else of its CPUs, that the job has. */
static double share_of(const struct job *job, int64_t gpus, int64_t cpus)
{
    double nodes = (double)greater((int64_t)job->nodes.len, 1);
    return gpus ? (double)job->gpus / nodes / (double)gpus
                : (double)job->cpus / nodes / (double)cpus;
}

static void add_idle_time(const struct rollout_work *work, const struct node_work *node,
                          int64_t wait, int64_t change, struct estimate *estimate,
                          struct forecast *forecast)
{
    const struct decide_input *input = work->input;
    const struct settings settings = state_node(input->observed, node->name)->settings;
    int64_t gpus = gres_gpu_count(settings_get(settings, "Gres"));
    int64_t cpus = 0;
    cpus = text_to_int(text_or(settings_get(settings, "CPUs"), ""), &cpus) ? greater(cpus, 1) : 1;
    /* Until it is empty, all of it that no job has is idle, unless backfill has a job for it. */
    bool filled = input->policy.rollout == ROLLOUT_BACKFILL &&
                  node->drain_owner == CLOSED_BY_NOBODY && work->bookings.shortest_pending <= wait;
    double draining = (double)wait;
    EACH (job, node->jobs) {
        draining -= share_of(*job, gpus, cpus) * (double)job_seconds_left(input, *job);
    }
    double hours = ((filled ? 0 : fmax(draining, 0)) + (double)change) / 3600;
    forecast->idle_gpu_hours += hours * (double)gpus;

    const struct node_set *set = map_get(&input->desired->spec->sets_by_node, node->name);
    const struct pool *pool = set ? map_get(&estimate->pools, set->name) : NULL;
    if (!pool || pool->type.price < 0 ||
        (estimate->priced && !text_equal(pool->type.currency, forecast->currency))) {
        estimate->unpriced = true;
        return;
    }
    estimate->priced = true;
    forecast->currency = pool->type.currency;
    forecast->idle_cost += hours * pool->type.price;
}

/* Now, or when the next window opens. */
static int64_t start_time(const struct decide_input *input)
{
    return input->next_window.words ? greater(input->next_window.time, input->now) : input->now;
}

/*
 * The time at which windows will have been open for so many seconds since `from`. Of each window
 * but the first, `lost` seconds do not count. 0 if the windows are too few.
 */
static int64_t after_open_seconds(const struct decide_input *input, int64_t from, int64_t seconds,
                                  int64_t lost)
{
    if (!input->policy.windows.len) {
        return from + seconds;
    }
    for (size_t i = 0; i <= input->later_windows.len; i++) {
        const struct opening *window = i ? &input->later_windows.items[i - 1] : &input->next_window;
        int64_t begin = greater(window->time + (i ? lost : 0), from);
        if (begin + seconds < window->until) {
            return begin + seconds;
        }
        seconds -= greater(window->until - begin, 0);
    }
    return 0;
}

static void add_node(const struct rollout_work *work, const struct node_work *node,
                     struct estimate *estimate, struct forecast *forecast)
{
    int64_t change = forecast_change_seconds(work->input, node->steps, &forecast->learned);
    int64_t wait = 0;
    const struct job *last = NULL;
    EACH (job, node->jobs) {
        int64_t left = job_seconds_left(work->input, *job);
        estimate->endless |= left < 0;
        last = left > wait ? *job : last;
        wait = greater(wait, left);
    }
    /* A node that someone else has closed is idle with or without us. */
    if (node->drain_owner != CLOSED_BY_OTHERS) {
        add_idle_time(work, node, wait, change, estimate, forecast);
    }
    estimate->longest_wait = greater(estimate->longest_wait, wait);
    if (booked_for_window(&work->bookings, node->name)) {
        wait = greater(wait - (start_time(work->input) - work->input->now), 0);
    }
    struct load *load = &estimate->loads[node->budget];
    if (last && !map_get(&estimate->counted_jobs, last->id)) {
        map_put(work->arena, &estimate->counted_jobs, last->id, last);
        load->waits += wait;
    }
    load->nodes++;
    load->changes += change;
    load->longest = greater(load->longest, wait + change);
    forecast->change_seconds = greater(forecast->change_seconds, change);
}

/* The time for all turns, with or without the waits for jobs. */
static int64_t rolling_seconds(const struct rollout_work *work, const struct estimate *estimate,
                               bool with_waits)
{
    int64_t seconds = 0;
    for (size_t i = 0; i < work->budgets.len; i++) {
        const struct load *load = &estimate->loads[i];
        int64_t nodes = (int64_t)load->nodes;
        int64_t limit = (int64_t)work->budgets.limits[i];
        if (nodes) {
            int64_t changes = load->changes * ((nodes + limit - 1) / limit) / nodes;
            seconds =
                greater(seconds, with_waits ? greater(load->waits / limit + changes, load->longest)
                                            : changes);
        }
    }
    return seconds;
}

/* What the canaries add to that. */
static int64_t canary_seconds(const struct rollout_work *work, int64_t change)
{
    int64_t seconds = 0;
    EACH (each, work->groups) {
        const struct canary_group *group = *each;
        size_t limit = work->budgets.limits[budget_of(&work->budgets, group->left.items[0])];
        if (canary_group_holds_back(work->input, group)) {
            seconds =
                greater(seconds, group->soak_left + (group->soaking || limit == 1 ? 0 : change));
        }
    }
    return seconds;
}

/* 0 if policy.windows leave too little time. */
static int64_t expected_end(const struct rollout_work *work, const struct estimate *estimate,
                            int64_t change)
{
    const struct decide_input *input = work->input;
    int64_t after_canaries = start_time(input) + canary_seconds(work, change);
    int64_t end = after_canaries + rolling_seconds(work, estimate, true);
    if (!input->policy.windows.len || end <= input->next_window.until) {
        return end;
    }
    /*
     * Soaks and jobs go on between windows, and nodes are emptied for the next. The last change
     * need only begin inside one.
     */
    int64_t others = greater(rolling_seconds(work, estimate, false) - change, 0);
    int64_t last_turn = after_open_seconds(input, after_canaries, others, 0);
    int64_t last_free = after_open_seconds(input, input->now + estimate->longest_wait, 0, 0);
    return last_turn && last_free ? greater(last_turn, last_free) + change : 0;
}

struct forecast forecast_make(struct arena *arena, const struct decide_input *input,
                              const struct plan *plan)
{
    const struct map rolling = index_rolling_steps(arena, plan);
    if (!rolling.len || input->observed->seen->visibility != VISIBILITY_FULL) {
        return (struct forecast){ 0 };
    }
    struct rollout_work work = {
        .arena = arena,
        .input = input,
        .plan = plan,
        .budgets = budgets_between(arena, input->observed, input->desired),
        .bookings = booking_index(arena, input->observed),
    };
    work.groups = canary_groups_find(arena, input, &work.bookings, plan);
    work.nodes = find_nodes(&work, &rolling);
    struct forecast forecast = { .learned = true };
    count_nodes(&work, &forecast);

    struct estimate estimate = { .loads = NEW_ARRAY(arena, struct load, work.budgets.len) };
    EACH (pool, input->desired->pools) {
        map_put(arena, &estimate.pools, pool->name, pool);
    }
    EACH (node, work.nodes) {
        add_node(&work, node, &estimate, &forecast);
    }
    forecast.idle_gpu_hours = estimate.endless ? -1 : forecast.idle_gpu_hours;
    forecast.idle_cost =
        estimate.endless || estimate.unpriced || !estimate.priced ? -1 : forecast.idle_cost;

    forecast.why_unbounded = forecast_why_held(&work);
    if (forecast.why_unbounded) {
        return forecast;
    }
    /* The bound's waits pass whether or not a window is open, so it holds for open time alone. */
    int64_t bound = forecast_bound(&work, &forecast.why_unbounded);
    if (!forecast.why_unbounded) {
        forecast.done_by = after_open_seconds(input, start_time(input), bound, NOTICE_SECONDS);
        forecast.why_unbounded =
            forecast.done_by ? NULL : "policy.windows may leave too little time for it";
    }
    int64_t end = estimate.endless ? 0 : expected_end(&work, &estimate, forecast.change_seconds);
    forecast.expected_end = forecast.done_by && forecast.done_by < end ? forecast.done_by : end;
    return forecast;
}
