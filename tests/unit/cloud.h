/*
 * A provider in memory that is as awkward as a cloud's API: it sizes by count, scales by a
 * difference, acts on the whole cluster, and cannot read slurm.conf's keys back. It takes tir
 * specs.
 */
#pragma once

#include "engine/converge.h"
#include "spec_fixture.h"
#include "store/history.h"

enum mishap {
    MISHAP_NONE,
    MISHAP_REPLY_LOST,
    MISHAP_KILLED_BEFORE, /* the process that calls `start` is, before the request arrives */
    MISHAP_KILLED_AFTER,
    MISHAP_KILLED_POLLING,
    MISHAP_IGNORED, /* it answers DONE, and does nothing */
    MISHAP_REFUSED,
    MISHAP_FAILED_ON_A_NODE,
    MISHAP_REJECTED,     /* as Slurm does a bad file */
    MISHAP_FAILED_LATER, /* as `poll` finds */
};

/* Shared with child processes, so it outlives one that is killed. */
extern struct cloud {
    bool exists;
    int64_t workers;
    char image[16];
    int sent, loads; /* changes that arrived; and of those, the ones to slurm.conf's keys */

    /* How it behaves. */
    enum mishap mishap;
    int polls;           /* an operation runs for this many more */
    int64_t lagging;     /* if not 0, the count of workers that it reports */
    enum how keys_how;   /* of changing slurm.conf's keys */
    bool keys_lose_data; /* what the preview finds of such a change */

    /* With a login node, Slurm can be seen. It has one node, which is in no spec. */
    bool login, job, drained;
    int more_jobs; /* so many follow that job, each on a node that has been opened for it */
    int observations_while_drained;
} * cloud;

#define WITH_CLOUD(test) cmocka_unit_test_setup_teardown(test, cloud_enter, cloud_leave)
int cloud_enter(void **state);
int cloud_leave(void **state);

/* No waiting, and the state folder "state". */
extern struct run cloud_run;

/* Each takes the lines of a spec that follow its provider. */
struct plan *cloud_plan(const char *lines);
struct plan *cloud_apply(const char *lines);
struct plan *cloud_destroy(const char *lines);
/* In a process of its own, which the mishap must kill. */
void cloud_apply_and_die(const char *lines, enum mishap mishap);

struct events cloud_events(void);
/* The results of the history's lines for this op, as in "refused done". */
const char *cloud_history(const char *op);
void assert_converged(const struct plan *plan);
/* It has no error, and its first step is held so. */
void assert_held(const struct plan *plan, enum hold_reason reason, const char *part);
void assert_failed(const struct plan *plan, const char *part);
