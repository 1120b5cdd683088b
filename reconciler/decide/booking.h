/*
 * How a node is got for its change, and given back. rollout.c says which nodes; this chooses among
 * three ways, and takes each node through that way's stages:
 *
 *   placeholder   our own exclusive job waits for the node, and Slurm fills the node until then
 *   reservation   the node is reserved from the end of its jobs, and filled until then
 *   drain         the node takes no more jobs
 *
 * A node with a placeholder or a reservation is "booked". Once its jobs have ended it is closed: by
 * a drain or, if that would cost a large pending job its place, by marking its placeholder as
 * changing. A booking lasts only while each round asks for it again.
 */
#pragma once

#include "decide/round.h"

enum booking_stage {
    BOOKING_NONE,    /* it is open, or drained */
    BOOKING_WAITING, /* it is booked, and may still take short jobs */
    BOOKING_CLOSED,  /* its placeholder runs and is marked, so it is as closed as by a drain */
};

enum booking_stage booking_stage(const struct round *round, const char *node);
/* Would the node go on taking jobs if it were asked for now? */
bool booking_would_fill(const struct round *round, const char *node);
/* Should it not be asked for yet, since one more placeholder would set a large job back? */
bool booking_must_wait(const struct round *round, const char *node);
/*
 * Asks for the node, in this round: books it, closes it, or keeps it so. With `needs_drain` the
 * change cannot be made under a placeholder.
 */
void booking_get(struct round *round, const char *node, const char *why, bool needs_drain);
/* After booking_get: is the node closed, and known to have no user's job? */
bool booking_is_ready(const struct round *round, const char *node);
/* After booking_get: has it no job, and is its placeholder still pending? */
bool booking_is_queued(const struct round *round, const char *node);
/* Has these sorted nodes empty when the next window opens. Call it at most once in a round. */
void booking_get_at_window(struct round *round, struct strings nodes);
/* Has these sorted nodes empty in so many seconds, counted anew in each round that asks. */
void booking_get_in(struct round *round, struct strings nodes, int64_t seconds);
/*
 * Releases the bookings that this round has not asked for, fills `round->booking_operations`, and
 * adds the plan's notes. `checked` are the nodes that are due for their health check, sorted.
 */
void booking_finish(struct round *round, struct strings checked);
/*
 * Once the round's operations are chosen: times how long placeholders have had no planned start.
 * A load drops backfill's plans, so that time starts afresh after it.
 */
void booking_time_unplanned(struct round *round);
