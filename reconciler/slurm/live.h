/*
 * Parsing the output of scontrol and squeue. Pure: the caller runs the commands, with LC_ALL=C,
 * SLURM_TIME_FORMAT=%s and no SQUEUE_*, SINFO_* or SCONTROL_* variable. Output that is cut off or
 * not understood is an error, never a shorter list. A cut between two records cannot be detected
 * here, so the caller must also check that the command exited 0. Among settings, "" is a value that
 * Slurm has unset.
 */
#pragma once

#include "slurm/conf.h"
#include "slurm/reservation.h"

enum node_flag {
    NODE_DRAIN = 1 << 0,
    NODE_DOWN = 1 << 1,
    NODE_NOT_RESPONDING = 1 << 2,
    NODE_INVALID = 1 << 3,      /* it registered with less than slurm.conf declares */
    NODE_UNKNOWN = 1 << 4,      /* not heard from since the controller started */
    NODE_PLANNED = 1 << 5,      /* idle, but kept for a pending job */
    NODE_POWERED_DOWN = 1 << 6, /* or on its way down or up */
    NODE_DYNAMIC = 1 << 7,
    NODE_FUTURE = 1 << 8,
    NODE_BUSY = 1 << 9,  /* allocated, mixed or completing */
    NODE_FAIL = 1 << 10, /* an admin's State=FAIL */
    /* Slurm appended its Reason to one that we left, so ReturnToService=1 does not recognize it. */
    NODE_REASON_APPENDED = 1 << 11,
};

struct live_node {
    const char *name;
    const char *state;        /* as Slurm prints it, such as "IDLE+DRAIN" */
    unsigned flags;           /* of enum node_flag */
    const char *reason;       /* without " [user@time]"; NULL if it has none, or is in service */
    struct settings reported; /* under slurm.conf's key names; others, such as Extra, as printed */
};

/* A number that Slurm reports, such as BootTime; else, and if `node` is NULL, the fallback. */
int64_t live_node_number(const struct live_node *node, const char *key, int64_t fallback);

struct live_partition {
    const char *name;
    const char *state;    /* UP, DOWN, DRAIN or INACTIVE */
    struct strings nodes; /* sorted */
    struct settings reported;
};

/* What a step of a plan does to a job. */
enum job_effect {
    EFFECT_WAITS,    /* nothing: the step waits for it */
    EFFECT_ENDED,    /* it runs, and would be preempted or be over a new limit */
    EFFECT_STRANDED, /* it is pending, and could no longer start */
};

struct gres_request {
    const char *name; /* with its type, if the job gave one: "gpu:a100" */
    int64_t per_node; /* the least that each of its nodes must have */
    int64_t total;
};

struct gres_requests {
    VEC(struct gres_request);
};

/* What `--priority=TOP` gives a job. */
#define PRIORITY_TOP INT64_C(4294967293)

struct job {
    /* As scancel takes it: "41", "41_3", "41_[4-9]", "41+1". Unless SLURM_BITSTR_LEN=0 is set,
     * squeue cuts a long list of pending tasks, and this names only the first of them. */
    const char *id;
    const char *user, *name;
    const char *state, *reason;
    bool pending; /* else it has nodes, whether running, suspended or completing */
    bool held;    /* pending, and will not start until someone releases it */
    bool requeueable;
    struct strings partitions;      /* a running job shows only the one that it runs in */
    struct strings nodes;           /* sorted: those that it has */
    struct strings required_nodes;  /* sorted: those that it asked for by name */
    struct strings planned_nodes;   /* sorted: where backfill plans a pending job to start */
    const char *comment, *work_dir; /* or NULL */
    int64_t priority;
    const char *excluded_nodes; /* its --exclude, as a hostlist, or NULL */
    const char *features;       /* its --constraint, or NULL */
    int64_t node_count, gpus_per_node, gpus;
    int64_t cpus_per_node, memory_mib;      /* the least that each of its nodes must have */
    int64_t elapsed_seconds, limit_seconds; /* the limit may be TIMELIMIT_UNLIMITED */
    int64_t end_time;                       /* at the latest; 0 if unknown */
    int64_t min_limit_seconds;              /* its --time-min, or 0 */
    int64_t cpus, tmp_disk_mib;
    struct gres_requests gres;
    const char *account, *qos, *group, *reservation, *licenses, *submit_host; /* each may be NULL */
    bool interactive;     /* of srun or salloc */
    bool has_association; /* in the accounting database */

    /* In a step's list only. */
    enum job_effect effect;
    const char *cause; /* why it would be ended or stranded */
};

struct live_nodes {
    VEC(struct live_node);
};

struct live_partitions {
    VEC(struct live_partition);
};

struct jobs {
    VEC(struct job);
};

/* A job of ours that books a node for a change. */
struct placeholder {
    struct job job;
    const char *node;
    bool changing;      /* the node's change may have begun */
    int64_t until;      /* when the node's jobs were to end, as it was last queued */
    const char *behind; /* the id of the large job that it lets, or has let, go first; or NULL */
};

struct placeholders {
    VEC(struct placeholder);
};

struct live {
    struct settings config; /* of `scontrol show config`, HASH_VAL and SLURM_VERSION included */
    struct live_nodes nodes;
    struct live_partitions partitions;
    struct jobs jobs;
    struct reservations reservations;
    int64_t time; /* by the host's clock, just after reservations were read; 0 if unknown */
    /* live_separate_bookings moves these out of the two lists above. */
    struct placeholders placeholders;
    struct reservations our_reservations;
};

/* `scontrol show config` */
MUST_CHECK int live_parse_config(struct arena *arena, const char *text, struct settings *out,
                                 struct error *err);
/* `scontrol -a --future show node` */
MUST_CHECK int live_parse_nodes(struct arena *arena, const char *text, struct live_nodes *out,
                                struct error *err);
/* `scontrol -a -o show partition` */
MUST_CHECK int live_parse_partitions(struct arena *arena, const char *text,
                                     struct live_partitions *out, struct error *err);
/* `scontrol -a -o show reservation` */
MUST_CHECK int live_parse_reservations(struct arena *arena, const char *text,
                                       struct reservations *out, struct error *err);

/*
 * The FORMAT for `squeue -a -h -O FORMAT`. The separator is letters and digits that no job can
 * guess. A job's name, reason and features come back printable, on one line.
 */
char *live_job_format(struct arena *arena, const char *separator);
MUST_CHECK int live_parse_jobs(struct arena *arena, const char *text, const char *separator,
                               struct jobs *out, struct error *err);
