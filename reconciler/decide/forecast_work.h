/* What is left of a rollout, as the two halves of the forecast see it. */
#pragma once

#include "decide/canary.h"

enum {
    /* For each wait or operation: until Slurm has acted on a limit, and a pass has seen that. */
    NOTICE_SECONDS = 5 * 60,
};

/* A node that has yet to be changed, or to pass its health check. */
struct node_work {
    const char *name;
    struct step_refs steps;
    struct job_refs jobs;
    size_t budget;                /* its index */
    enum drain_owner drain_owner; /* a placeholder that is marked as changing counts as our drain */
    bool booked;                  /* and so still takes jobs */
};

struct node_works {
    VEC(struct node_work);
};

struct rollout_work {
    struct arena *arena;
    const struct decide_input *input;
    const struct plan *plan;
    struct budgets budgets;
    struct booking_index bookings;
    struct canary_groups groups;
    struct node_works nodes;
};

static inline int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* forecast_bound.c: the most seconds that it can take. Sets *why instead if nothing bounds that. */
int64_t forecast_bound(const struct rollout_work *work, const char **why);
/* Why nobody can say when the rollout goes on, such as a hold for approval; or NULL. */
const char *forecast_why_held(const struct rollout_work *work);
