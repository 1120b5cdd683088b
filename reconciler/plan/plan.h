/* The steps from one state to another, and why each may have to wait. */
#pragma once

#include "plan/state.h"

enum restart {
    RESTART_WORKERS,
    RESTART_MACHINES,
    RESTART_LOGIN,
    RESTART_ALL,
};

enum how {
    HOW_NATIVE,
    HOW_HOOK,
    HOW_REPLACE,     /* only by deleting the cluster and creating it again */
    HOW_MANUAL,      /* a person must do it; the note says how */
    HOW_UNSUPPORTED, /* the note says why, and what to do instead */
};

enum scope {
    SCOPE_PER_NODE,      /* the step's nodes can be changed apart from each other */
    SCOPE_WHOLE_CLUSTER, /* one operation; if it drains, every node must be empty */
    /*
     * It concerns no node, only the jobs that use its target, such as an account. If it drains, the
     * target is first closed to new jobs (ACTION_CLOSE), and the step waits for those that it has.
     */
    SCOPE_RESOURCE,
};

/* A step waits for all steps of the plan that are in the group with this name. See order.h. */
struct edge {
    const char *group;
    enum wait wait;
};

struct edges {
    VEC(struct edge);
};

/* How a provider makes one change. */
struct method {
    enum how how;
    enum scope scope;
    enum impact impact;
    bool drains;      /* it would end the jobs in its scope */
    bool loses_queue; /* it would lose the pending jobs too */
    bool once;        /* never sent again after an unknown outcome, as when it costs money */
    bool asks;        /* it needs approval whatever the policy says */
    bool revokes;     /* it takes access away, so it goes first and waits for no other step */
    bool inherited;   /* it removes what was there at the adoption, so needs its own approval */
    bool staged;      /* we write slurm.conf, so what joins or leaves does so in stages */
    bool spares_placeholder; /* it rolls, and can be made on a node under a placeholder job */
    bool together;           /* its batch is made whole or not at all, so its nodes drain at once */
    unsigned omits;          /* of a creation: 1 << subject for each kind that later steps add */
    int64_t takes_seconds;   /* how long the platform may need, beyond policy.hookTimeout */
    const char *batch;       /* steps with equal keys share one operation */
    const char *node_batch;  /* the same for steps that roll, but with an operation for each node */
    struct edge after;       /* an order that only this platform needs; its group may be NULL */
    const char *note;        /* what it disrupts, in a few words; may be NULL */
};

#define INHERITED_NOTE                                                                             \
    "it was there before the adoption: add it to the spec, or approve this afterwards"

enum hold_reason {
    HOLD_NONE,
    HOLD_JOBS,
    HOLD_WINDOW,
    HOLD_APPROVAL,
    HOLD_MANUAL,
    HOLD_PAUSED,
    HOLD_UNREACHABLE,
    HOLD_PROVIDER,
    HOLD_SOAK,
    HOLD_AFTER,
    HOLD_BEHIND, /* the cluster was last changed with a commit that ours does not include */
    HOLD_COUNT,
};

struct hold {
    enum hold_reason reason;
    const char *detail;
};

/* Why steps have HOLD_PAUSED. */
enum pause_source {
    PAUSED_BY_NOTHING,
    PAUSED_BY_COMMAND,
    PAUSED_BY_SELF_HEAL, /* the steps are drift, and policy.selfHeal is false */
    PAUSED_BY_POLICY,
};

struct step_order {
    struct edges after;
    struct strings groups; /* those that the step is in */
    unsigned needs_known;  /* 1 << subject for each kind that must not be `unknown` for it */
};

struct record_step;
struct step;

/* How a step that changes none of Slurm's files affects jobs. The diff sets it; all is optional. */
struct job_tests {
    /* With SCOPE_RESOURCE: does the job, running or pending, use the step's target? */
    bool (*uses)(const struct step *step, const struct job *job);
    /* Why the step would end this running job, or strand this pending one; or NULL. */
    const char *(*harms)(struct arena *arena, const struct state *observed, const struct step *step,
                         const struct job *job);
    enum job_effect at_worst; /* what `harms` could find, for when the queue cannot be read */
};

struct step {
    enum op op;
    enum verb verb;
    enum subject subject;
    const char *target;         /* the node set, partition, key, volume or hosts */
    const char *summary;        /* what follows the target: "4 -> 6 workers (gpu[05-06])" */
    const char *brief;          /* the summary without "2 nodes at a time" or the like; or NULL */
    const char *before, *after; /* NULL: absent */
    const char *diff;           /* of a file or script, unified and without secrets; or NULL */
    const char *grants_root;    /* to whom: "mei, by the group sudo"; or NULL */
    struct strings nodes;       /* sorted; the hosts that it has yet to change */
    const struct item *old_item, *new_item;
    enum restart restart;                         /* of SUBJECT_RESTART */
    const struct reservation_change *reservation; /* of SUBJECT_RESERVATION */
    struct record_step *records; /* of SUBJECT_QOS and SUBJECT_ACCOUNT: see accounting_step.h */
    const char *goal; /* a hash of what it is to reach; it stays the same as the step progresses */
    /* Only while plan_diff calls the provider's `method` for a step of a cluster that stays. */
    const struct node_changes *node_changes;
    struct method method;
    struct step_order order;
    struct job_tests job_tests;
    bool closed; /* with SCOPE_RESOURCE: its target is seen to take no new jobs */
    bool folded; /* part of another step, such as `create`: reports leave it out */

    /* Live plans only. */
    bool jobs_known;
    struct jobs jobs; /* those that it waits for, ends or strands */
    struct hold hold;
    const char *failure; /* why it is not tried again; the plan's errors have it too */
};

struct steps {
    VEC(struct step);
};

struct step_refs {
    VEC(struct step *);
};

/* Per hour. */
struct cost {
    bool known;
    double before, after;
    const char *currency; /* may be NULL */
};

/* How the steps that roll through nodes will go. See decide/forecast.h. */
struct forecast {
    size_t nodes; /* of the node sets that they concern; 0: there is no rollout */
    size_t done;
    int64_t change_seconds; /* for which a node is out of service, once it is empty */
    bool learned;           /* from history; otherwise it is assumed */
    int64_t expected_end;   /* an estimate; 0: none */
    int64_t done_by;        /* a bound; 0: none, and `why_unbounded` says why */
    const char *why_unbounded;
    double idle_gpu_hours, idle_cost; /* estimates; negative: unknown */
    const char *currency;             /* may be NULL */
    bool not_merged;                  /* of a pull request: its times are as if it began now */
};

struct plan {
    const char *name, *provider;
    const struct state *from, *to; /* what was compared; NULL in a plan that was read from JSON */
    struct steps steps;
    struct strings errors;
    struct strings notes;
    struct named_texts diffs; /* with --base: of hooks and scripts.lifecycle, which are no steps */
    struct cost cost;
    struct forecast forecast;
    int64_t time;       /* when the cluster was read; 0 for an offline plan */
    const char *digest; /* what to approve; NULL if nothing waits for approval */
    const char *access; /* how a person logs in; may be NULL */
    bool stalled;       /* jobs have held a step past policy.drainDeadline */
    bool unsettled;     /* work is under way, or its outcome unknown; a note says which */
    enum pause_source pause_source;
};

enum verdict {
    VERDICT_CONVERGED,
    VERDICT_PENDING, /* steps remain, or it is unsettled */
    VERDICT_FAILED,  /* there are errors */
};

enum verdict plan_verdict(const struct plan *plan);
/* Adds the error unless the plan has it already. */
void plan_add_error(struct arena *arena, struct plan *plan, const char *message);
/* Marks the step as one not to try, and adds the error. */
void plan_fail_step(struct arena *arena, struct plan *plan, struct step *step, const char *message);

const char *job_effect_name(enum job_effect effect);
const char *hold_reason_name(enum hold_reason reason);

/*
 * Computes a step's `goal`. `aim` is text that tells the step from any other with the same op and
 * verb.
 */
const char *step_goal(struct arena *arena, const struct step *step, const char *aim);
/* Does it change or load slurm.conf, or a file beside it? */
bool step_changes_files(const struct step *step);
/* Does it close its target to new jobs, and wait for those that use it? See SCOPE_RESOURCE. */
bool step_drains_resource(const struct step *step);
/* Does policy.after hold it? Removing access does not wait, nor does mending a host or daemon. */
bool step_awaits_other_cluster(const struct step *step);
/* May it begin only inside one of policy.windows? */
bool step_needs_window(const struct step *step);
/* Does it take nodes out of service one by one, and bring them back? */
bool step_rolls(const struct step *step);
/*
 * Must every node be drained and empty for it? That includes a step that drains and names no nodes.
 */
bool step_empties_cluster(const struct step *step);
/*
 * Does it remove a partition or nodes from slurm.conf? A new job can make the host refuse that at
 * the last moment, so no other step shares its operation.
 */
bool step_goes_alone(const struct step *step);
/* "scale gpu: 4 -> 6 workers (gpu[05-06])", for progress and history. */
const char *step_title(struct arena *arena, const struct step *step);
/* The same for an operation that makes the step on these of its nodes (sorted). */
const char *step_title_on(struct arena *arena, const struct step *step, struct strings nodes);
