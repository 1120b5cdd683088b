#include "decide/booking.h"

#include <inttypes.h>

#include "base/clock.h"
#include "decide/booking_way.h"
#include "slurm/placeholder_rules.h"

enum {
    /* A pending placeholder ends by itself this long after the node should have been free. */
    LINGER_SECONDS = 60 * 60,
    /* A reservation is moved only if it is off by more than this. */
    TOLERANCE_SECONDS = 30,
    /* A window's reservation is renewed so often, and lapses after so many missed renewals. */
    RENEWAL_SECONDS = 12 * 60 * 60,
    RENEWALS_TO_LAPSE = 4,
};

enum booking_stage booking_stage(const struct round *round, const char *node)
{
    const struct booking_index *bookings = &round->bookings;
    if (state_node_is_closed(round->observed, node)) {
        return BOOKING_NONE;
    }
    if (booked_as_changing(bookings, node)) {
        return BOOKING_CLOSED;
    }
    return node_is_booked(bookings, node) ? BOOKING_WAITING : BOOKING_NONE;
}

bool booking_would_fill(const struct round *round, const char *node)
{
    enum way way = booking_way(round, node).way;
    return way != WAY_DRAIN && queue_jobs_on(&round->queue, node).len;
}

bool booking_must_wait(const struct round *round, const char *node)
{
    return placeholders_crowd(round, node, 1) && booking_would_fill(round, node) &&
           booking_way(round, node).way == WAY_PLACEHOLDER;
}

static void keep(struct round *round, const char *id)
{
    map_put(round->arena, &round->bookings.kept, id, id);
}

static bool is_kept(const struct round *round, const char *id)
{
    return map_get(&round->bookings.kept, id) != NULL;
}

/* Nodes with the same text share one note of the plan. */
static void note(struct round *round, const char *node, const char *text)
{
    struct booking_index *bookings = &round->bookings;
    struct strings *nodes = map_get(&bookings->nodes_by_note, text);
    if (!nodes) {
        nodes = NEW(round->arena, struct strings);
        map_put(round->arena, &bookings->nodes_by_note, text, nodes);
        PUSH(round->arena, &bookings->notes, text);
    }
    PUSH(round->arena, nodes, node);
}

static void note_lost_place(struct round *round, const char *node, const char *when)
{
    const struct job *job = job_with_place_on(&round->bookings, node);
    if (job) {
        note(round, node,
             strf(round->arena, "job %s, which waits for %" PRId64 " nodes, may lose its place %s",
                  job->id, job->node_count, when));
    }
}

static void add(struct round *round, enum action action, struct strings nodes,
                struct booking booking, const char *summary)
{
    PUSH(round->arena, &round->booking_operations,
         { .action = action, .nodes = nodes, .booking = booking, .summary = summary });
}

static struct booking pending_placeholder(struct round *round, const char *node,
                                          const struct way_choice *choice)
{
    const struct placeholder *old = booked_placeholder(&round->bookings, node);
    const struct job *large = placeholder_yields_to(round, node);
    const char *behind = large ? large->id : old ? old->behind : NULL;
    return (struct booking){
        .comment = placeholder_comment(
            round->arena, &(struct placeholder){ .until = choice->from, .behind = behind }),
        /* Among equals the older job goes first. One less could be 0, which would hold the job. */
        .priority = large ? large->priority : PRIORITY_TOP,
        .seconds = PLACEHOLDER_SECONDS,
        .time = choice->from + LINGER_SECONDS,
    };
}

/* Without --exclude of the other nodes, backfill rounds its start up, and longer jobs get in. */
static void submit_placeholder(struct round *round, const char *node, const char *why,
                               const struct way_choice *choice)
{
    struct arena *arena = round->arena;
    struct booking booking = pending_placeholder(round, node, choice);
    struct strings others = { 0 };
    EACH (other, choice->partition->nodes) {
        if (!text_equal(*other, node) && state_node(round->input->desired, *other)) {
            PUSH(arena, &others, *other);
        }
    }
    booking.partition = choice->partition->name;
    booking.excluded = hostlist_fold(arena, others);
    booking.node_is_empty = !queue_jobs_on(&round->queue, node).len;
    round->bookings.pending++;
    add(round, ACTION_PLACEHOLDER, nodes_one(arena, node), booking,
        strf(arena, "book %s with a placeholder job: %s", node, why));
}

/* Follows the priority of the large job that it yields to, and goes on top once that has started.
 */
static void follow_queue(struct round *round, const struct placeholder *placeholder,
                         const struct way_choice *choice)
{
    struct arena *arena = round->arena;
    const char *node = placeholder->node;
    const struct job *large = placeholder_yields_to(round, node);
    struct booking booking = pending_placeholder(round, node, choice);
    if (placeholder_is_unplanned(round, placeholder)) {
        PUSH(arena, &round->bookings.unplanned, node);
    }
    if (booking.priority == placeholder->job.priority &&
        choice->from < placeholder->until + LINGER_SECONDS / 2) {
        return;
    }
    booking.job = placeholder->job.id;
    const char *place =
        large ? strf(arena, "behind job %s, at priority %" PRId64, large->id, large->priority)
              : "first";
    add(round, ACTION_PLACEHOLDER, nodes_one(arena, node), booking,
        strf(arena, "queue placeholder job %s %s, to have %s by %s", booking.job, place, node,
             time_format_utc(arena, choice->from)));
}

/* Marks a running placeholder as changing, and raises its limit before it runs out. */
static void close_under_placeholder(struct round *round, const struct placeholder *placeholder)
{
    struct arena *arena = round->arena;
    const char *node = placeholder->node;
    const struct job *job = &placeholder->job;
    const struct booking booking = {
        .job = job->id,
        .comment = placeholder_comment(arena, &(struct placeholder){ .changing = true }),
        .reservation = our_reservation_name(arena, RESERVED_CHANGING, node),
        .seconds = (job->elapsed_seconds + PLACEHOLDER_SECONDS + 59) / 60 * 60,
    };
    keep(round, job->id);
    keep(round, booking.reservation);
    if (!placeholder->changing || !booked_reservation(&round->bookings, RESERVED_CHANGING, node) ||
        job->limit_seconds - job->elapsed_seconds < PLACEHOLDER_SECONDS * 2 / 3) {
        add(round, ACTION_PLACEHOLDER, nodes_one(arena, node), booking,
            strf(arena, "keep %s closed under placeholder job %s, for %s in all", node, job->id,
                 duration_format(arena, booking.seconds)));
    }
}

/* Does the node's running placeholder still do all that a drain would? */
static bool can_stay_under_placeholder(const struct round *round, const char *node)
{
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    const struct live_node *live = state_live_node(round->observed, node);
    const struct settings wanted = round->input->desired->conf.globals;
    /* A hook that has asked Slurm for a reboot would wait for ever for the node to be idle. */
    return booking_stage(round, node) == BOOKING_CLOSED && live &&
           !(live->flags & (NODE_DOWN | NODE_INVALID)) &&
           !strstr(text_or(live->state, ""), "REBOOT") && !queue_jobs_on(&round->queue, node).len &&
           placeholder_fits_spec(round, placeholder) &&
           !placeholder_ruled_out(round->arena, wanted, 0, 0) &&
           !round_failed_attempt(round, GOAL_PLACEHOLDER, node);
}

static void drain(struct round *round, const char *node, const char *why)
{
    round_drain(round, nodes_one(round->arena, node), why);
    note_lost_place(round, node, "during the drain");
}

static void use_placeholder(struct round *round, const char *node, const char *why,
                            const struct way_choice *choice, bool needs_drain)
{
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    bool has_jobs = queue_jobs_on(&round->queue, node).len > 0;
    if (needs_drain && !has_jobs && (!placeholder || !placeholder->job.pending)) {
        drain(round, node, why);
        return;
    }
    if (!placeholder || !placeholder_fits_spec(round, placeholder)) {
        submit_placeholder(round, node, why, choice);
    } else if (placeholder->job.pending) {
        keep(round, placeholder->job.id);
        follow_queue(round, placeholder, choice);
    } else if (text_equal(placeholder->job.state, "RUNNING") && !has_jobs) {
        close_under_placeholder(round, placeholder);
    } else {
        keep(round, placeholder->job.id);
    }
    const struct job *large = placeholder_yields_to(round, node);
    note(round, node,
         large ? strf(round->arena, "booked with a placeholder job, behind job %s", large->id)
               : "booked with a placeholder job, so shorter jobs still start there");
    if (needs_drain) {
        note_lost_place(round, node, "during the change itself, which needs a drain");
    } else if (placeholders_crowd(round, node, 0)) {
        note_lost_place(round, node, "behind more than two placeholder jobs, before Slurm 24.11");
    }
}

/* Makes the reservation, or moves it if its start is off by more than `slack` seconds. */
static void reserve(struct round *round, struct booking booking, struct strings nodes,
                    int64_t slack, const char *why)
{
    const struct reservation *old = map_get(&round->bookings.reservations, booking.reservation);
    keep(round, booking.reservation);
    if (old && strings_equal(old->nodes, nodes) &&
        imaxabs(old->start_time - booking.time) <= slack) {
        return;
    }
    booking.seconds = RESERVATION_SECONDS;
    add(round, ACTION_RESERVE, nodes, booking,
        strf(round->arena, "reserve %s from %s: %s", hostlist_fold(round->arena, nodes),
             time_format_utc(round->arena, booking.time), why));
}

static void use_reservation(struct round *round, const char *node, const struct way_choice *choice)
{
    struct arena *arena = round->arena;
    enum reserved_for purpose = choice->failed ? RESERVED_FALLBACK : RESERVED_WAITING;
    const struct booking booking = { .reservation = our_reservation_name(arena, purpose, node),
                                     .time = choice->from };
    reserve(round, booking, nodes_one(arena, node), TOLERANCE_SECONDS, choice->why);
    note(round, node,
         strf(arena, "booked with a reservation, so shorter jobs still start there (%s)",
              choice->why));
    note_lost_place(round, node, "to the reservation");
}

static bool is_half_changed(const struct round *round, const char *node)
{
    const struct host *host = state_host(round->observed, node);
    return round_node_is_busy(round, node) || (host && host->needs_health_check);
}

/* Then its bookings are left to the task that has Slurm reboot it: see remote/scripts/reboot.sh. */
static bool is_rebooting(const struct round *round, const char *node)
{
    return map_get(&round->bookings.rebooting, node) && round_node_is_busy(round, node);
}

/* A request books by another policy, so the spec leaves the booking of a shared node to it. */
static bool is_booked_for_request(const struct round *round, const char *node)
{
    return !round->input->resumes_only && hostlist_has(round->input->others_nodes, node) &&
           booking_stage(round, node) != BOOKING_NONE;
}

/*
 * A node that has the wait of a booking and no booking counts as having lost it. So a drained node
 * keeps that wait if it has, and else the wait must be gone before we release its booking.
 */
static void remember_if_lost(struct round *round, const char *node, const struct way_choice *choice)
{
    const char *wait = wait_of_booking(round->arena, node);
    if (choice->lost) {
        PUSH(round->arena, &round->decision.waits, wait);
    } else if (map_get(&round->input->waits, wait)) {
        round->decision.waits_first = true;
    }
}

void booking_get(struct round *round, const char *node, const char *why, bool needs_drain)
{
    struct arena *arena = round->arena;
    if (map_get(&round->kept_drained, node)) {
        return;
    }
    if (is_rebooting(round, node)) {
        map_put(arena, &round->kept_drained, node, node);
        return;
    }
    if (!needs_drain && can_stay_under_placeholder(round, node)) {
        close_under_placeholder(round, booked_placeholder(&round->bookings, node));
        map_put(arena, &round->kept_drained, node, node);
        return;
    }
    if (is_half_changed(round, node) || booking_stage(round, node) == BOOKING_CLOSED) {
        drain(round, node, why);
        return;
    }
    const struct way_choice choice = booking_way(round, node);
    bool closed = state_node_is_closed(round->observed, node);
    if (closed || choice.way == WAY_DRAIN) {
        if (round->input->policy.rollout == ROLLOUT_BACKFILL && choice.why &&
            choice.way == WAY_DRAIN && queue_jobs_on(&round->queue, node).len) {
            note(round, node, strf(arena, "drained, and not backfilled (%s)", choice.why));
        }
        remember_if_lost(round, node, &choice);
        drain(round, node, why);
        return;
    }
    if (is_booked_for_request(round, node)) {
        map_put(arena, &round->kept_drained, node, node);
        return;
    }
    if (choice.way == WAY_PLACEHOLDER) {
        use_placeholder(round, node, why, &choice, needs_drain);
    } else {
        use_reservation(round, node, &choice);
    }
    if (booking_stage(round, node) != BOOKING_NONE) {
        PUSH(arena, &round->decision.waits, wait_of_booking(arena, node));
    }
    map_put(arena, &round->kept_drained, node, node);
}

bool booking_is_ready(const struct round *round, const char *node)
{
    if (booking_stage(round, node) != BOOKING_CLOSED) {
        return queue_node_is_empty(&round->queue, node);
    }
    /* It is kept only if the queue shows no other job there. */
    return is_kept(round, booked_placeholder(&round->bookings, node)->job.id) &&
           booked_reservation(&round->bookings, RESERVED_CHANGING, node) &&
           !strstr(text_or(state_live_node(round->observed, node)->state, ""), "COMPLETING");
}

bool booking_is_queued(const struct round *round, const char *node)
{
    const struct placeholder *placeholder = booked_placeholder(&round->bookings, node);
    return placeholder && placeholder->job.pending && is_kept(round, placeholder->job.id) &&
           !queue_jobs_on(&round->queue, node).len;
}

/* Those of the nodes that can be reserved from that time. The plan has a note for each node. */
static struct strings reservable(struct round *round, struct strings nodes, int64_t from,
                                 const char *text)
{
    struct arena *arena = round->arena;
    struct strings free = { 0 };
    EACH (node, nodes) {
        const struct reservation *other =
            other_reservation_at(round, *node, from, from + RESERVATION_SECONDS);
        const struct failed_attempt *refusal = round_failed_attempt(round, GOAL_RESERVE, *node);
        if (other || refusal) {
            note(round, *node,
                 strf(arena, "cannot be reserved for the window (%s)",
                      other ? strf(arena, "reservation %s has it then", other->name)
                            : refusal->hold.detail));
        } else if (state_live_node(round->observed, *node) &&
                   !map_get(&round->kept_drained, *node)) {
            PUSH(arena, &free, *node);
            note(round, *node, text);
            note_lost_place(round, *node, "to the reservation");
        }
    }
    return free;
}

void booking_get_at_window(struct round *round, struct strings nodes)
{
    struct booking booking = { .time = round->input->next_window.time };
    int64_t lapses = (round->input->now / RENEWAL_SECONDS + RENEWALS_TO_LAPSE) * RENEWAL_SECONDS;
    booking.lapses = lapses < booking.time ? lapses : 0;
    booking.reservation = window_reservation_name(round->arena, booking.lapses);
    const char *text =
        strf(round->arena, "reserved from the window's opening, so only shorter jobs start%s",
             booking.lapses ? "; that lapses unless sconverge runs at least once a day" : "");
    nodes = reservable(round, nodes, booking.time, text);
    if (nodes.len) {
        reserve(round, booking, nodes, TOLERANCE_SECONDS, "the window opens then");
    }
}

void booking_get_in(struct round *round, struct strings nodes, int64_t seconds)
{
    const struct booking booking = { .reservation = turn_reservation_name(round->arena, seconds),
                                     .time = round->input->now + seconds };
    nodes = reservable(round, nodes, booking.time,
                       "reserved for this window, so only jobs that end before their turn start");
    if (nodes.len) {
        reserve(round, booking, nodes, (seconds ? seconds : RESERVATION_SECONDS) / 2,
                "their turn in the window is yet to come");
    }
}

/* A request and the spec leave each other's bookings alone, unless those have lost their use. */
static bool may_release(const struct round *round, const char *node, bool changing)
{
    const struct strings *own = round->input->resumes_only;
    bool of_others = hostlist_has(round->input->others_nodes, node);
    bool ours = own ? map_get(&round->kept_drained, node) ||
                          (hostlist_has(*own, node) && (changing || !of_others))
                    : !of_others;
    return !round_failed_attempt(round, GOAL_RELEASE, node) && !is_rebooting(round, node) &&
           (ours || state_node_is_closed(round->observed, node));
}

static void release(struct round *round, struct strings nodes, struct booking booking)
{
    struct arena *arena = round->arena;
    add(round, ACTION_RELEASE, nodes, booking,
        booking.job ? strf(arena, "cancel placeholder job %s of %s", booking.job, nodes.items[0])
                    : strf(arena, "delete reservation %s", booking.reservation));
}

static void release_placeholder(struct round *round, const struct placeholder *placeholder,
                                struct strings checked)
{
    const char *node = placeholder->node;
    bool half_changed = is_half_changed(round, node);
    if (is_kept(round, placeholder->job.id) || text_equal(placeholder->job.state, "COMPLETING") ||
        !may_release(round, node, placeholder->changing)) {
        return;
    }
    /* No step asks for a node whose last hook runs, or that has only its health check to come. */
    bool under_way = round_node_is_busy(round, node) || hostlist_has(checked, node);
    if (half_changed && under_way && !map_get(&round->kept_drained, node) &&
        placeholder == booked_placeholder(&round->bookings, node) &&
        can_stay_under_placeholder(round, node)) {
        close_under_placeholder(round, placeholder);
        return;
    }
    struct booking booking = { .job = placeholder->job.id, .drains = half_changed };
    const struct reservation *guard = booked_reservation(&round->bookings, RESERVED_CHANGING, node);
    if (guard && !is_kept(round, guard->name)) {
        booking.reservation = guard->name;
        keep(round, guard->name);
    }
    release(round, nodes_one(round->arena, node), booking);
}

static void release_reservation(struct round *round, const struct reservation *reservation)
{
    const char *node = reservation->nodes.len ? reservation->nodes.items[0] : NULL;
    bool changing =
        node && reservation == booked_reservation(&round->bookings, RESERVED_CHANGING, node);
    bool for_window = reservation_is_for_window(reservation->name);
    if (!node || is_kept(round, reservation->name) || !may_release(round, node, changing) ||
        (for_window && round->input->resumes_only)) {
        return;
    }
    release(round, reservation->nodes,
            (struct booking){ .reservation = reservation->name,
                              .drains = changing && is_half_changed(round, node) });
}

void booking_finish(struct round *round, struct strings checked)
{
    struct arena *arena = round->arena;
    const struct decide_input *input = round->input;
    const struct observation *seen = round->observed->seen;
    /*
     * Releases come last, so that a node's new booking is made before its old one goes. A pause or
     * a busy provider holds every step, so no booking was asked for, yet all are still needed.
     */
    if (!input->policy.paused && !input->busy && !seen->busy) {
        EACH (placeholder, seen->live.placeholders) {
            release_placeholder(round, placeholder, checked);
        }
        EACH (reservation, seen->live.our_reservations) {
            release_reservation(round, reservation);
        }
    }
    EACH (text, round->bookings.notes) {
        struct strings *nodes = map_get(&round->bookings.nodes_by_note, *text);
        hostlist_sort(nodes);
        PUSH(arena, &round->plan->notes,
             strf(arena, "%s: %s", hostlist_fold(arena, *nodes), *text));
    }
}

static bool loads_files(struct operations operations)
{
    EACH (operation, operations) {
        EACH (step, operation->steps) {
            if (step_changes_files(*step)) {
                return true;
            }
        }
    }
    return false;
}

void booking_time_unplanned(struct round *round)
{
    struct arena *arena = round->arena;
    struct strings timed = round->bookings.unplanned;
    timed.len = loads_files(round->decision.operations) ? 0 : timed.len;
    hostlist_sort(&timed);
    EACH (node, timed) {
        PUSH(arena, &round->decision.waits, wait_of_plan(arena, *node));
    }
    EACH (placeholder, round->observed->seen->live.placeholders) {
        round->decision.waits_first |=
            !hostlist_has(timed, placeholder->node) &&
            map_get(&round->input->waits, wait_of_plan(arena, placeholder->node));
    }
}
