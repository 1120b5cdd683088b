/* What job_effects.c shares with the rules for pending and for running jobs. */
#pragma once

#include "plan/plan.h"

/* The cluster before or after a change. */
struct side {
    const struct state *state;
    struct map partitions;     /* those of its slurm.conf, by name */
    struct strings out_of_use; /* sorted: the nodes that its slurm.conf takes out of service */
    struct map fits;           /* a partition and a kind of job, to whether it fits there */
    struct map most_connected; /* a partition, to the most of its nodes that one switch joins */
};

/* A pending job that may preempt others. */
struct preemptor {
    const struct job *job;
    const char *partition;
    bool could_start; /* before the change */
};

struct preemptors {
    VEC(struct preemptor);
};

struct job_change {
    struct arena *arena;
    const struct state *observed; /* has the jobs */
    struct side before, after;
    struct preemptors preemptors; /* one for each partition and QOS */
};

const char *side_global(const struct side *side, const char *key);
/* The partition's value of the key, or else the cluster's. `partition` may be NULL. */
const char *side_inherited(const struct side *side, const struct conf_partition *partition,
                           const char *key);
/* A limit as a number: INT64_MAX for UNLIMITED, and `unset` for NULL. */
int64_t job_limit(const char *value, int64_t unset);
/* The shortest time limit with which a pending job would start: its --time-min, or else --time. */
int64_t job_least_seconds(const struct job *job);
/* Does AccountingStorageEnforce have this word, or one that implies it? */
bool side_enforces(struct arena *arena, const struct side *side, const char *what);

/* job_stranded.c: why the pending job could start before the change and not after it; or NULL. */
const char *job_stranded_by(struct job_change *change, const struct job *job);
/* Might the pending job start in this partition, some day? */
bool job_might_start(struct job_change *change, struct side *side, const struct job *job,
                     const char *partition);

/* job_ended.c: fills `preemptors`. */
void job_find_preemptors(struct job_change *change);
/* Why the change ends the running job, or may; or NULL. */
const char *job_ended_by(struct job_change *change, const struct job *job);
/* Is this a file beside slurm.conf that running jobs depend on? */
bool job_depends_on_file(const char *name);
