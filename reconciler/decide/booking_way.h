/*
 * Chooses the way by which an open node is got: the first of placeholder, reservation and drain
 * that Slurm's settings allow, and that has not failed on that node. It changes nothing.
 */
#pragma once

#include "decide/round.h"

enum {
    RESERVATION_SECONDS = 30 * 60,
};

enum way {
    WAY_PLACEHOLDER,
    WAY_RESERVATION,
    WAY_DRAIN,
};

struct way_choice {
    enum way way;
    const char *why; /* not an earlier way; NULL if nothing is lost by that */
    int64_t from;    /* when the node is to be free */
    bool failed;     /* a placeholder was tried */
    bool lost;       /* it was booked, and the booking is gone */
    const struct conf_partition *partition; /* of a placeholder */
};

struct way_choice booking_way(const struct round *round, const char *node);
/* Is the placeholder in a partition, and among nodes, that the spec keeps? Else it is in the way.
 */
bool placeholder_fits_spec(const struct round *round, const struct placeholder *placeholder);
/* May a placeholder let a large job go first, until policy.drainDeadline? */
bool placeholders_may_yield(const struct policy *policy);
/* How many may be pending ahead of a large job, in this release of Slurm. */
size_t placeholders_before_large_job(const struct state *observed);
/* The large job that a placeholder on this node is to let go first, or NULL. */
const struct job *placeholder_yields_to(const struct round *round, const char *node);
/* With so many more, would the pending placeholders cost a large job on this node its place? */
bool placeholders_crowd(const struct round *round, const char *node, size_t more);
/* Is it pending at the top of the queue, and yet backfill has no plan for it? */
bool placeholder_is_unplanned(const struct round *round, const struct placeholder *placeholder);
/* A reservation of Slurm's or the spec's that has the node between these times, or NULL. */
const struct reservation *other_reservation_at(const struct round *round, const char *node,
                                               int64_t from, int64_t to);

/* Names for `decision.waits`. The first says that the node has been booked. */
const char *wait_of_booking(struct arena *arena, const char *node);
const char *wait_of_plan(struct arena *arena, const char *node);
