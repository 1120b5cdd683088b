/*
 * Our own jobs and reservations, by which a node is booked for a change. Their names and comments
 * are all that is stored of a booking, so docs/reference/state.md describes them. Pure.
 */
#pragma once

#include "slurm/live.h"

enum {
    /*
     * A placeholder's time limit. Slurm plans other jobs after it, so it is short, and is raised
     * for as long as the change goes on.
     */
    PLACEHOLDER_SECONDS = 3 * 60,
};

/* A placeholder is named "sconverge:NODE". No name in a spec can have a colon. */
const char *placeholder_name(struct arena *arena, const char *node);
/* "changing", "waiting UNTIL" or "waiting UNTIL JOB", from the fields of those names. */
const char *placeholder_comment(struct arena *arena, const struct placeholder *placeholder);

/* What a reservation of ours is for. */
enum reserved_for {
    RESERVED_WAITING,  /* the node, from the end of its jobs */
    RESERVED_FALLBACK, /* the same, after a placeholder was refused or did not guard the node */
    RESERVED_CHANGING, /* it has begun, and keeps jobs off if the node's placeholder is killed */
};

/* "sconverge:NODE:waiting" or the like. */
const char *our_reservation_name(struct arena *arena, enum reserved_for purpose, const char *node);

/* Of many nodes from a window's opening. Unless `lapses` is 0, the name has that time. */
const char *window_reservation_name(struct arena *arena, int64_t lapses);
/* Of the nodes in an open window whose turn comes in so many seconds or more. */
const char *turn_reservation_name(struct arena *arena, int64_t seconds);
/* Is it one of those two? */
bool reservation_is_for_window(const char *name);

/*
 * Moves our bookings from `jobs` and `reservations` to `placeholders` and `our_reservations`, so
 * that no other code takes them for a user's. Any user can give a job our name, so it must also
 * belong to root or to the SlurmUser of `config`.
 */
void live_separate_bookings(struct arena *arena, struct live *live);
