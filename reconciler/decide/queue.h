/* Which jobs and reservations stand in a change's way. Pure. */
#pragma once

#include "plan/plan.h"

struct job_refs {
    VEC(const struct job *);
};

/* The observed queue, by node. */
struct queue {
    const struct state *state;
    struct map by_node; /* to struct job_refs */
};

struct queue queue_index(struct arena *arena, const struct state *state);
/* Running, suspended or completing there. */
struct job_refs queue_jobs_on(const struct queue *queue, const char *node);
/* When the last time limit of those ends: 0 if there are none, and INT64_MAX if it is unknown. */
int64_t queue_last_end_on(const struct queue *queue, const char *node);
/* Closed to new jobs, and known to have none. */
bool queue_node_is_empty(const struct queue *queue, const char *node);

/* The jobs and reservations that need what a step removes. */
struct needs {
    struct job_refs jobs;
    struct strings reservations;
    struct strings nodes; /* sorted: the leaving nodes that they need */
};

/* The pending jobs that need or exclude one of these sorted nodes, and reservations on them. */
struct needs queue_needing_nodes(struct arena *arena, const struct state *state,
                                 struct strings leaving);
/*
 * The jobs and reservations in this partition. For a running job, Slurm shows only the partition
 * that it runs in.
 */
struct needs queue_needing_partition(struct arena *arena, const struct state *state,
                                     const char *partition);
/* The jobs that use the target of a step with SCOPE_RESOURCE, by the step's own test. */
struct needs queue_needing_resource(struct arena *arena, const struct state *state,
                                    const struct step *step);
