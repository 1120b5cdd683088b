/*
 * How one of Slurm's reservations gets from what it is to what a spec says, and what that does to
 * jobs. Pure.
 */
#pragma once

#include "plan/plan.h"

enum reservation_action {
    RESERVATION_KEEP, /* Slurm has what the spec says */
    RESERVATION_CREATE,
    RESERVATION_UPDATE,
    RESERVATION_REPLACE, /* scontrol cannot change it in place */
    RESERVATION_DELETE,
};

struct reservation_change {
    enum reservation_action action;
    const struct reservation *old;    /* NULL if there is none */
    const struct reservation *wanted; /* the spec's; NULL if it is to go */
    struct reservation made;          /* `wanted`, with the times that Slurm is to have now */
    struct strings differences;       /* "Users: mei -> mei,ravi" */
    int64_t now;                      /* 0 if two specs are compared */
};

/*
 * `old` or `wanted` may be NULL. `first_start` is the spec's startTime when we last changed it, or
 * 0: it tells a start that was moved in the spec from one that Slurm or an admin has moved on.
 */
struct reservation_change reservation_change_find(struct arena *arena,
                                                  const struct reservation *old,
                                                  const struct reservation *wanted,
                                                  int64_t first_start, int64_t now);
/* Its `old`, without what Slurm has filled in where the spec leaves it the choice. */
struct reservation reservation_change_comparable(const struct reservation_change *change);
/* The words after `scontrol create reservation` or `scontrol update`, with these flags added. */
struct strings reservation_change_words(struct arena *arena,
                                        const struct reservation_change *change,
                                        unsigned more_flags);

/* Is it another's job, which may still run on the reserved nodes when they are to be free? */
bool reservation_change_overlaps(const struct reservation_change *change, const struct job *job);
/* Is it a job of the reservation, for which Slurm would refuse the change or shut the job out? */
bool reservation_change_displaces(const struct reservation_change *change, const struct job *job);
/* After this time Slurm would end jobs that it would not have ended before; or INT64_MAX. */
int64_t reservation_change_deadline(const struct reservation_change *change,
                                    const struct state *observed);
/* Why the change would end this running job, or strand this pending one; or NULL. */
const char *reservation_change_harms(struct arena *arena, const struct reservation_change *change,
                                     const struct state *observed, const struct job *job);
