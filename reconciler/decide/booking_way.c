#include "decide/booking_way.h"

#include "slurm/placeholder_rules.h"
#include "slurm/timelimit.h"

enum {
    DEFAULT_BF_INTERVAL = 30,
    DEFAULT_BF_RESOLUTION = 60,
    SPARE_SECONDS = 10,
    /* Before this, backfill gives up on a large job after two placeholders whose slots overlap. */
    FIRST_TO_PLAN_PAST_PLACEHOLDERS = 2411,
    MOST_BEFORE_A_LARGE_JOB = 2,
};

const char *wait_of_booking(struct arena *arena, const char *node)
{
    return strf(arena, "booking %s", node);
}

const char *wait_of_plan(struct arena *arena, const char *node)
{
    return strf(arena, "backfill %s", node);
}

static int64_t seconds_to_deadline(const struct round *round, const char *node)
{
    return round->input->policy.drain_deadline_seconds -
           round_waited_seconds(round, wait_name_of_node(round->arena, node));
}

/* When the time limits of a node's jobs end. */
struct horizon {
    int64_t time;
    const struct job *endless; /* one whose end is not known */
    bool running;              /* it has a job that is not just completing */
};

static struct horizon find_horizon(const struct round *round, const char *node)
{
    struct horizon horizon = { .time = round->input->now };
    struct job_refs jobs = queue_jobs_on(&round->queue, node);
    EACH (each, jobs) {
        const struct job *job = *each;
        if (text_equal(job->state, "COMPLETING")) {
            continue;
        }
        horizon.running = true;
        if (!job->end_time || job->limit_seconds == TIMELIMIT_UNLIMITED) {
            horizon.endless = job;
        } else if (job->end_time > horizon.time) {
            horizon.time = job->end_time;
        }
    }
    return horizon;
}

bool placeholders_may_yield(const struct policy *policy)
{
    /* Waiting out the large job could miss a window, or bring a deadline down on it. */
    return policy->jobs == JOBS_WAIT && !policy->windows.len && policy->drain_deadline_seconds;
}

const struct job *placeholder_yields_to(const struct round *round, const char *node)
{
    if (!placeholders_may_yield(&round->input->policy) || seconds_to_deadline(round, node) <= 0) {
        return NULL;
    }
    /* It yields to one job only, so that a stream of large jobs cannot hold the change for ever. */
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    const struct job *large = large_job_on(&round->bookings, node);
    bool has_yielded =
        large && placeholder && placeholder->behind && !text_equal(placeholder->behind, large->id);
    return has_yielded ? NULL : large;
}

bool placeholder_is_unplanned(const struct round *round, const struct placeholder *placeholder)
{
    return placeholder->job.pending && placeholder->job.priority == PRIORITY_TOP &&
           !hostlist_has(placeholder->job.planned_nodes, placeholder->node) &&
           !placeholder_yields_to(round, placeholder->node);
}

bool placeholder_fits_spec(const struct round *round, const struct placeholder *placeholder)
{
    const struct state *desired = round->input->desired;
    const struct strings names = placeholder->job.partitions;
    const struct conf_partition *partition =
        names.len == 1 ? state_partition(desired, names.items[0]) : NULL;
    if (!partition || !hostlist_has(partition->nodes, placeholder->node)) {
        return false;
    }
    /* A node that a pending job excludes cannot be removed. */
    SCOPED_ARENA(scratch);
    struct strings excluded = { 0 };
    struct error ignored;
    bool fits = !placeholder->job.pending ||
                hostlist_expand(scratch, placeholder->job.excluded_nodes, &excluded, &ignored) == 0;
    EACH (node, excluded) {
        fits &= state_node(desired, *node) != NULL;
    }
    return fits;
}

/* Why the node's placeholder does not keep long jobs off it, or NULL. */
static const char *why_unguarded(const struct round *round, const struct placeholder *placeholder,
                                 struct horizon horizon)
{
    struct arena *arena = round->arena;
    const struct settings globals = round->observed->conf.globals;
    const struct job *job = &placeholder->job;
    if (!job->pending) {
        bool alone = !horizon.running && hostlist_has(job->nodes, placeholder->node);
        return alone ? NULL : "the placeholder job did not get the node to itself";
    }
    if (job->held || !reason_is_nodes(job->reason)) {
        return strf(arena, "the placeholder job waits for %s", job->reason);
    }
    int64_t rounding = scheduler_parameter(globals, "bf_resolution", DEFAULT_BF_RESOLUTION);
    if (job->priority == PRIORITY_TOP && horizon.running &&
        horizon.time > placeholder->until + rounding + SPARE_SECONDS) {
        return horizon.time > round->input->now ? "a longer job got past the placeholder job"
                                                : "a job there runs past its time limit";
    }
    /* Backfill drops every plan as a cycle begins, so one look without a plan proves nothing. */
    int64_t interval = scheduler_parameter(globals, "bf_interval", DEFAULT_BF_INTERVAL);
    if (placeholder_is_unplanned(round, placeholder) &&
        round_waited_seconds(round, wait_of_plan(arena, placeholder->node)) >
            2 * interval + SPARE_SECONDS) {
        return "backfill has no plan for the placeholder job";
    }
    return NULL;
}

/* Why a placeholder is not tried on this node again, or NULL. */
static const char *why_failed(const struct round *round, const char *node, struct horizon horizon)
{
    const struct failed_attempt *refusal = round_failed_attempt(round, GOAL_PLACEHOLDER, node);
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    if (refusal) {
        return strf(round->arena, "the placeholder job was refused: %s", refusal->hold.detail);
    }
    if (booked_reservation(&round->bookings, RESERVED_FALLBACK, node)) {
        return "a placeholder job was refused or did not guard it, as `sconverge history` shows";
    }
    return placeholder ? why_unguarded(round, placeholder, horizon) : NULL;
}

static const char *why_unsuitable(const struct round *round, const struct open_partition *open,
                                  const char *node)
{
    struct arena *arena = round->arena;
    const struct state *desired = round->input->desired;
    const struct conf_partition *partition = open->conf;
    const struct conf_partition *wanted = state_partition(desired, partition->name);
    if (!text_equal(open->state, "UP")) {
        return strf(arena, "partition %s takes no new jobs", partition->name);
    }
    if (!wanted || !hostlist_has(wanted->nodes, node)) {
        return strf(arena, "it leaves partition %s", partition->name);
    }
    return text_or(
        placeholder_refused_by(arena, partition, round->observed->conf.globals,
                               PLACEHOLDER_SECONDS),
        placeholder_refused_by(arena, wanted, desired->conf.globals, PLACEHOLDER_SECONDS));
}

/* Sets the choice's partition, which must be of the node's highest tier. Or says why none will do.
 */
static const char *choose_partition(const struct round *round, const char *node,
                                    struct way_choice *choice)
{
    const struct open_partitions partitions = open_partitions_of(&round->bookings, node);
    uint64_t top = 0;
    EACH (partition, partitions) {
        const char *shared = placeholder_shared_by(round->arena, partition->conf);
        if (shared) {
            return shared;
        }
        top = partition_tier(partition->conf) > top ? partition_tier(partition->conf) : top;
    }
    const char *why = "none of its partitions starts jobs";
    EACH (partition, partitions) {
        if (partition_tier(partition->conf) == top) {
            why = why_unsuitable(round, partition, node);
            if (!why) {
                choice->partition = partition->conf;
                break;
            }
        }
    }
    return why;
}

/* The spec's settings count too: a placeholder must be gone before preemption is turned on. */
static const char *why_ruled_out(const struct round *round, const char *node,
                                 struct way_choice *choice)
{
    struct arena *arena = round->arena;
    const struct state *observed = round->observed;
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    int64_t wait = choice->from - round->input->now;
    /* One that starts at once needs no plan, and one that is pending has been counted. */
    size_t others = placeholder || !wait ? 0 : round->bookings.pending;
    const char *why =
        text_or(placeholder_ruled_out(arena, observed->conf.globals, wait, others),
                placeholder_ruled_out(arena, round->input->desired->conf.globals, wait, others));
    return why ? why : choose_partition(round, node, choice);
}

size_t placeholders_before_large_job(const struct state *observed)
{
    int version = observed->slurm_version;
    return version && version < FIRST_TO_PLAN_PAST_PLACEHOLDERS ? MOST_BEFORE_A_LARGE_JOB
                                                                : SIZE_MAX;
}

bool placeholders_crowd(const struct round *round, const char *node, size_t more)
{
    return round->bookings.pending + more > placeholders_before_large_job(round->observed) &&
           large_job_on(&round->bookings, node) && !placeholder_yields_to(round, node);
}

static const struct reservation *find_overlap(struct reservations reservations, const char *node,
                                              int64_t from, int64_t to)
{
    EACH (reservation, reservations) {
        struct time_span span;
        if ((reservation->all_nodes || hostlist_has(reservation->nodes, node)) &&
            reservation_ending_after(reservation, from, &span) && span.start < to) {
            return reservation;
        }
    }
    return NULL;
}

/*
 * No booking keeps out the jobs of someone else's reservation. Those of slurmReservations count
 * even before they are made.
 */
const struct reservation *other_reservation_at(const struct round *round, const char *node,
                                               int64_t from, int64_t to)
{
    const struct reservation *found =
        find_overlap(round->observed->seen->live.reservations, node, from, to);
    return found ? found : find_overlap(round->input->desired->reservations, node, from, to);
}

static struct way_choice drain_because(const char *why)
{
    return (struct way_choice){ .way = WAY_DRAIN, .why = why };
}

static const char *why_not_reserved(const struct round *round, const char *node, int64_t from)
{
    const struct failed_attempt *refusal = round_failed_attempt(round, GOAL_RESERVE, node);
    const struct reservation *other =
        other_reservation_at(round, node, from, from + RESERVATION_SECONDS);
    if (other) {
        return strf(round->arena, "reservation %s has it then", other->name);
    }
    return refusal ? strf(round->arena, "the reservation was refused: %s", refusal->hold.detail)
                   : NULL;
}

static struct way_choice reserve_or_drain(const struct round *round, const char *node,
                                          struct way_choice choice, struct horizon horizon)
{
    /* A reservation expires, so it never is what keeps a node closed. */
    if (choice.from <= round->input->now) {
        return drain_because(horizon.running ? choice.why : NULL);
    }
    const char *why_not = why_not_reserved(round, node, choice.from);
    choice.way = WAY_RESERVATION;
    return why_not ? drain_because(strf(round->arena, "%s, and %s", choice.why, why_not)) : choice;
}

struct way_choice booking_way(const struct round *round, const char *node)
{
    struct arena *arena = round->arena;
    const struct decide_input *input = round->input;
    const struct live_node *live = state_live_node(round->observed, node);
    if (input->policy.rollout == ROLLOUT_DRAIN || !live ||
        live->flags & (NODE_DOWN | NODE_INVALID | NODE_POWERED_DOWN)) {
        return drain_because(NULL);
    }
    const struct horizon horizon = find_horizon(round, node);
    if (!horizon.running && !job_with_place_on(&round->bookings, node)) {
        return drain_because(NULL);
    }
    /* If passes are too far apart to catch the node empty, booking it again would never end. */
    if (!node_is_booked(&round->bookings, node) &&
        !round_failed_attempt(round, GOAL_PLACEHOLDER, node) &&
        map_get(&input->waits, wait_of_booking(arena, node))) {
        return (struct way_choice){
            .way = WAY_DRAIN,
            .why = "its booking was cancelled, or ran out between two passes",
            .lost = true,
        };
    }
    struct way_choice choice = { .from = horizon.time };
    int64_t deadline = input->now + seconds_to_deadline(round, node);
    /* No job may start that the deadline would then end. */
    if (input->policy.jobs != JOBS_WAIT && horizon.running &&
        (horizon.endless || horizon.time > deadline)) {
        choice.from = deadline;
        choice.why = "jobs run there beyond policy.drainDeadline";
        return reserve_or_drain(round, node, choice, horizon);
    }
    if (horizon.endless) {
        bool suspended = text_equal(horizon.endless->state, "SUSPENDED");
        return drain_because(suspended ? "a job there is suspended"
                                       : "a job there has no time limit");
    }
    const struct reservation *other =
        other_reservation_at(round, node, horizon.time, horizon.time + PLACEHOLDER_SECONDS);
    if (other) {
        return drain_because(strf(arena, "reservation %s has it then", other->name));
    }
    choice.why = why_failed(round, node, horizon);
    choice.failed = choice.why != NULL;
    choice.why = choice.why ? choice.why : why_ruled_out(round, node, &choice);
    return choice.why ? reserve_or_drain(round, node, choice, horizon) : choice;
}
