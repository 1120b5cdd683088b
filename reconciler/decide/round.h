/* The working state of one call of `decide`, which the files of this folder share. */
#pragma once

#include "decide/booking_index.h"
#include "decide/decide.h"
#include "decide/queue.h"
#include "plan/budget.h"
#include "plan/graph.h"
#include "plan/nodes.h"
#include "plan/target.h"

/* A step, and how much of it may be worked on. */
struct step_work {
    struct step *step;
    bool open;           /* no gate holds it; it may still wait for jobs or for another step */
    bool finishing;      /* its window has closed: only what has begun goes on */
    bool ready;          /* it can be made now, */
    struct strings on;   /* on these of its nodes (sorted) */
    bool named_by_nodes; /* its target is the list of its nodes; only add_rolling sets this */
};

struct step_works {
    VEC(struct step_work);
};

struct step_work_refs {
    VEC(struct step_work *);
};

struct round {
    struct arena *arena;
    const struct decide_input *input;
    const struct state *observed;
    struct plan *plan;
    struct graph graph;
    struct queue queue;
    struct booking_index bookings;
    struct step_works tasks;
    struct map tasks_by_node; /* round_tasks_on fills it when it is first needed */
    bool tasks_indexed;
    struct budgets budgets;
    struct decision decision;

    struct map kept_drained; /* nodes whose drain, or booking, a step needs */
    struct advance staging;  /* partitions to close or take nodes out of; it has no steps */
    struct strings stopped_partitions; /* closed to new jobs until an approval covers all jobs */
    struct strings evicted;            /* ids of jobs that are past the deadline */
    struct operations drains;          /* one for each reason; not yet sorted or given a summary */
    struct operations closings; /* of ACTION_CLOSE, one for each batch; with no summary yet */
    struct operations booking_operations;
    const struct removals *removals; /* drain.c fills it when it first needs it */
};

/* The tasks whose steps have this node, in the plan's order. */
struct step_work_refs round_tasks_on(struct round *round, const char *node);
/* Of those, the steps that roll. */
struct step_refs round_rolling_steps_on(struct round *round, const char *node);
bool round_node_is_busy(const struct round *round, const char *node);
/*
 * The failed attempt at this goal that concerns this node. With a NULL node, only one that concerns
 * all nodes. NULL if there is none.
 */
const struct failed_attempt *round_failed_attempt(const struct round *round, const char *goal,
                                                  const char *node);
/* Those of `failed_checks` that have yet to pass, and that no admin has set aside. Sorted. */
struct strings nodes_being_retried(struct arena *arena, const struct decide_input *input);
/* Keeps the nodes drained, and drains those that are still open. */
void round_drain(struct round *round, struct strings nodes, const char *why);
/* The name under which the wait for this node's jobs is stored. */
const char *wait_name_of_node(struct arena *arena, const char *node);
int64_t round_waited_seconds(const struct round *round, const char *thing);
/* The detail of a hold, with what policy.jobs will do about it. */
const char *round_with_deadline(const struct round *round, const char *detail);
/*
 * Notes that we wait for these jobs to leave `thing`, such as "node w1". After
 * policy.drainDeadline, they are requeued or cancelled if policy.jobs says so.
 */
void round_wait(struct round *round, const char *thing, struct job_refs jobs, bool can_requeue);
/* Holds the step for these jobs and reservations, if there are any, unless it is held already. */
void round_hold_for(struct round *round, struct step *step, const struct needs *needs);
/* The jobs on the nodes, each once. */
struct job_refs round_jobs_on(const struct round *round, struct strings nodes);
/* Makes the task not ready, and gives it the hold reason of the step that it waits for. */
void round_hold_behind(struct round *round, struct step_work *task, const struct step *before);
/* The same, and clears `open` and `finishing`, so that nothing is drained for it either. */
void round_close_behind(struct round *round, struct step_work *task, const struct step *before);
void round_hold_while_jobs_unknown(struct round *round, struct step *step);
/* It does nothing to a step that is held already, or has failed. */
void round_hold(struct step *step, enum hold_reason reason, const char *detail);

/* gates.c: policy, failed attempts and what cannot be seen. Sets `open` and `finishing`. */
void gates_apply(struct round *round);
/* job_gate.c: steps that would end or strand jobs. Clears `open` and `finishing`. */
void job_gate_apply(struct round *round);
/* Holds the ready steps that are harmless only with others that are not. False if there are none.
 */
bool job_gate_hold_partial(struct round *round);
/* drain.c: steps that remove a partition or nodes, or need the whole cluster empty. */
void drain_prepare(struct round *round, struct step_work *task);
/* rollout.c: steps that change nodes a few at a time. */
void rollout_prepare(struct round *round);
/* The nodes that are due for their health check. */
struct strings rollout_finished_nodes(struct round *round);
/* window_nodes.c: has the nodes of the steps that wait for a window empty when it opens. */
void window_nodes_prepare(struct round *round);
/* order.c: clears `open` and `finishing` of each step for which not even a drain may begin yet. */
void order_close_waiting(struct round *round);
/* Holds each ready step that must wait for another. */
void order_hold_dependants(struct round *round);
/* A step that drains some nodes, and must be done before this one empties the cluster; or NULL. */
const struct step *order_before_emptying(const struct round *round, const struct step_work *task);
/* batch.c: the next operation that several steps share. False if there is none. */
bool batch_next(struct round *round, struct operation *out);
