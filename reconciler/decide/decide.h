/*
 * Given a plan and the observed cluster, decides which steps are held and which operations can
 * start now. It is pure, and remembers nothing: each round starts from a new snapshot of the
 * cluster. So a node is changed only after it has been seen drained and empty, and a killed pass or
 * a new commit needs no special care.
 */
#pragma once

#include "plan/provider.h"

/* Operations that have no step note their failed attempts under these goals. */
#define GOAL_DRAIN "drain"
#define GOAL_RESUME "resume"
#define GOAL_EVICT "evict"
#define GOAL_PLACEHOLDER "placeholder"
#define GOAL_RESERVE "reserve"
#define GOAL_RELEASE "release"

/* An operation that was refused or failed, and is not to be tried again just yet. */
struct failed_attempt {
    struct strings goals;
    struct strings nodes;     /* sorted; empty if it concerns the whole of its steps */
    struct hold hold;         /* HOLD_NONE: it failed, and the detail is the error */
    int64_t until_ms;         /* monotonic; later passes keep a refusal until then */
    const char *work;         /* equal for operations that do the same thing */
    bool rejected;            /* Slurm or a check refused it, so a service does not retry it */
    const char *cluster;      /* if rejected: a digest of the cluster just after; may be NULL */
    struct strings unhealthy; /* the nodes whose health check failed */
};

struct failed_attempts {
    VEC(struct failed_attempt);
};

/* When the next maintenance window opens. A time that is not after `now` means that one is open. */
struct opening {
    int64_t time;
    /* "22:00 CET on Sat 2026-03-07", in the window's time zone. NULL if none will open again. */
    const char *words;
    int64_t until; /* that window stays open at least so long */
    bool on_date;  /* it is not weekly */
};

struct openings {
    VEC(struct opening);
};

struct decide_input {
    const struct state *observed, *desired;
    struct policy policy;   /* the one in force */
    const char *why_paused; /* set if the pause does not come from the spec */
    const char *behind;     /* why our commit is too old; policy.paused is then set too */
    const char *after;      /* what policy.after waits for; NULL if nothing */
    int64_t now;
    struct opening next_window;
    struct openings later_windows;  /* for the forecast: those of the year after that one */
    bool approved;                  /* an approval covers all the steps that need one */
    struct strings approved_claims; /* among them, the jobs that may be ended or stranded */
    bool force;                     /* the user has agreed to lose every job */
    struct failed_attempts failed_attempts;
    /* Sorted: their health check failed in an earlier pass with this spec. They are tried again. */
    struct strings failed_checks;
    struct map waits;         /* a name such as "node w1" to the int64_t time when its wait began */
    int64_t waits_now;        /* the time by the clock of `waits`, which never jumps */
    struct map usual_seconds; /* an op's name, or GOAL_RESUME, to the int64_t time that it takes */
    struct strings busy_nodes;          /* sorted: operations are running on them */
    const struct strings *resumes_only; /* sorted; NULL: any node whose drain is no longer needed */
    struct strings others_nodes;        /* sorted: the spec, or another request, needs them empty */
    const char *busy;                   /* an operation that excludes all others is running */
    bool busy_is_unknown;               /* or it may be, on a machine that was lost */
    struct hold unresolved; /* holds `once` steps until the cluster shows the last one */
};

struct operations {
    VEC(struct operation);
};

struct decision {
    struct operations operations; /* none depends on another */
    struct strings waits;         /* what we wait for jobs to leave, such as "node w1" */
    bool waits_first;             /* store them before an operation starts, which would hide why */
    int64_t window_opens;         /* 0 unless a step waits for a window */
    /* How far from now, either way, the last limit on a rollout's node ends; or 0. */
    int64_t node_due_seconds;
};

/* Takes a plan that has been through job_effects_add. Also sets the jobs that each step waits for,
 * its hold and its failure, and adds to the plan's errors. */
struct decision decide(struct arena *arena, const struct decide_input *input, struct plan *plan);
