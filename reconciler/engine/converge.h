/* The engine as commands see it. Progress goes to the log; problems end up in a plan's errors. */
#pragma once

#include <signal.h>

#include "decide/node_request.h"
#include "engine/grants.h"
#include "engine/run_commit.h"
#include "plan/provider.h"
#include "store/pauses.h"

/* Called with each cluster's first plan, before any step of it is made. */
struct plan_callback {
    void (*show)(const void *context, struct plan *plan); /* may be NULL */
    const void *context;
};

/* Where a service's pass read its spec in the database. It is zero for other commands. */
struct run_desired {
    const char *origin, *digest;
    struct pause pause; /* the cluster's pause at that time, if any; it holds for the whole pass */
};

/* When a command gives up waiting. */
struct run_limits {
    int64_t timeout_seconds;           /* for jobs, windows and the provider */
    int64_t lock_wait_seconds;         /* for another process to release a cluster's lock */
    const volatile sig_atomic_t *stop; /* once it is set, no operation starts; may be NULL */
};

/* What one command asks of the engine. */
struct run {
    const struct provider *const *providers; /* NULL-terminated */
    const char *state_dir;
    const char *ssh_config;   /* may be NULL */
    struct strings seal_keys; /* files of private keys, for sealed secrets */
    struct grants grants;
    struct run_commit commit;
    struct run_desired desired;
    struct run_limits limits;

    /* Who asks, and what they have agreed to. */
    const char *actor;        /* the name for history; NULL: user@host */
    bool follows_repository;  /* the command is `serve` or `sync` */
    bool unattended;          /* it is `serve`, so policy.selfHeal applies */
    struct strings approvals; /* digests from --approve */
    bool cancel_jobs;         /* engine_destroy only */
    struct plan_callback plan_callback;
};

struct spec_refs {
    VEC(const struct spec *);
};

/* Reads the cluster and changes nothing. A digest that it shows can then be approved. */
struct plan *engine_plan(struct arena *arena, const struct run *run, const struct spec *spec);

/*
 * Repeats passes over the clusters until each has converged, has failed, or waits for a person, or
 * the time is up. Returns what is left to do, one plan per spec. A cluster's lock is held only
 * for each pass, and one that another run has meanwhile given a different spec is left to that run.
 * Call it even when engine_plan found nothing to do: it records status and policy.
 */
struct plan **engine_converge(struct arena *arena, const struct run *run, struct spec_refs specs);

/* The result of a pass. */
struct pass {
    struct plan *plan;        /* what is left, by the last snapshot of the cluster */
    bool running;             /* operations are running, or their result does not show yet */
    bool out_of_reach;        /* the plan's error is that the cluster did not answer */
    int64_t window_opens;     /* 0 unless a step waits for a window */
    int64_t node_due_seconds; /* as in struct decision */
    bool requests_wait;       /* a request is open that time can carry on */
    struct strings awaited;   /* the nodes that requests are emptying */
    bool locked_out;          /* another writer has the cluster, as the plan's error says */

    /* From engine_pass only. */
    bool acted;
    bool waiting; /* what is left waits for jobs, a host or the provider */
    bool refused; /* the provider said "not now" */
};

/* One pass, for a caller that keeps its own schedule. */
struct pass engine_pass(struct arena *arena, const struct run *run, const struct spec *spec);
/* Records that the cluster could have no pass, and why. */
MUST_CHECK int engine_record_failure(const struct run *run, const struct spec *spec,
                                     const char *message, struct error *err);

/*
 * Deletes the cluster; calling this is the approval. If jobs are in the way and run->cancel_jobs is
 * not set, it changes nothing and returns the held plan.
 */
struct plan *engine_destroy(struct arena *arena, const struct run *run, const struct spec *spec);

/*
 * Makes passes for one request, and for nothing else, until it has ended or the time is up. They
 * use `spec` until another run records a different one. With NULL, they begin with the recorded
 * one. Returns what the last pass had left of the request; the state folder says whether it has
 * ended.
 */
struct plan *engine_carry_on(struct arena *arena, const struct run *run, const struct spec *spec,
                             const struct node_request *request);

/* Records manual steps, or those with these targets, and unknown outcomes as dealt with. */
struct plan *engine_resolve(struct arena *arena, const struct run *run, const struct spec *spec,
                            struct strings targets);

/* Replaces this process with the command, run on the login node. Returns only if that fails. */
MUST_CHECK int engine_exec(struct arena *arena, const struct run *run, const struct spec *spec,
                           const char *const *argv, struct error *err);

/* The spec that the last pass used for this cluster. ERR_NOT_FOUND if there was none. */
MUST_CHECK int engine_recall(struct arena *arena, const struct run *run, const char *name,
                             const struct spec **out, struct error *err);
