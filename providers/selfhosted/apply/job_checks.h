/* The spec's `checks`: small Slurm jobs that show that jobs run. Running them, and their results.
 */
#pragma once

#include "selfhosted/apply/check_script.h"

struct check_failure {
    const char *name;
    const char *node; /* NULL if the job was not accepted */
    const char *sentence;
};

struct check_failures {
    VEC(struct check_failure);
};

struct check_results {
    struct outcome outcome;                  /* FAILED, with the reasons, if any check failed */
    struct check_failures failures, untried; /* `untried` found no room, and have no sentence */
};

/* Nodes where a check has run as a job, and so has run the prologs and epilogs. */
struct check_places {
    struct strings all;
    struct strings for_users; /* as a job of someone other than root */
};

/* Runs the checks. A CHECK_CHANGE leaves out those that job_checks_excuse has excused. */
struct check_results job_checks_run(struct connection *connection, struct arena *arena,
                                    const struct check_request *request);
/* Appends the checks to a script for the controller. The last call fails if any check did. */
void job_checks_call(const struct connection *connection, struct script *script,
                     const struct check_request *request);
/* For the last checks of a change, as the controller has recorded it. */
struct check_places job_checks_ran_on(struct connection *connection, struct arena *arena);
/*
 * After a change has failed and been undone: runs the checks with the old files. A check that fails
 * with those too is "excused": it no longer blocks a change, so that a fix can always be applied.
 * One failure may be the fault of that node, so a check must fail on two nodes of a set, and is
 * excused only in that set. True if the change is worth another try.
 */
bool job_checks_excuse(struct connection *connection, const struct change *change,
                       struct strings nodes);
/* Adds a note for each line of the controller's record of failing checks, which may be NULL. */
void job_checks_note_failing(struct arena *arena, const char *record, struct state *observed);
/* For `doctor`. */
void job_checks_diagnose(struct connection *connection, struct arena *arena,
                         const struct state *observed, struct findings *findings);
/* For `rehearse`, as a provider's `diagnose`: runs the checks, and reports those that pass too. */
void job_checks_rehearse(struct connection *connection, struct arena *arena,
                         const struct state *observed, const struct state *desired,
                         struct findings *findings);
