/* The spec's `checks`: small Slurm jobs that show that jobs run. scripts/jobs.sh runs them. */
#pragma once

#include "remote/remote.h"
#include "selfhosted/change.h"

/* Stands in for an ordinary user if checks.job.user names none. */
#define STAND_IN_USER "nobody"

enum {
    BUILT_IN_CHECK_MIB = 100
};

enum check_purpose {
    CHECK_CHANGE,    /* new files are on trial: a node that Slurm drains over them stays drained */
    CHECK_BASELINE,  /* the files are those in service: failures are recorded for `plan` */
    CHECK_DOCTOR,    /* as CHECK_BASELINE, but scheduling goes on, and no node is undrained */
    CHECK_REHEARSAL, /* as CHECK_BASELINE, but only a job with an allocation counts */
};

struct check_request {
    enum check_purpose purpose;
    const struct state *observed;
    const struct conf *conf;   /* the one that slurmctld runs with by then */
    struct strings nodes;      /* each check runs on each of these that it suits */
    bool only_these_nodes;     /* the others have older files, so no job may spread to them */
    struct named_texts staged; /* if any, the files for the clients, which are not installed yet */
    bool stays_paused;         /* the caller ends the pause */
    bool without_batch_job;    /* a batch job has just passed with these files */
    bool explains_failure;     /* a change has just failed, and was undone */
    const struct change *change; /* if set, its scripts get checks of their own */
    const char *only_run;        /* if set, the built-in checks run this line, and no others run */
};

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

/* The check "job", with what the spec says of it. */
struct job_check job_checks_built_in(const struct spec *spec);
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
/* Can the built-in check run on a full node, with no allocation? */
bool job_checks_need_no_room(const struct conf *conf);
/* Adds a note for each line of the controller's record of failing checks, which may be NULL. */
void job_checks_note_failing(struct arena *arena, const char *record, struct state *observed);
/* For `doctor`. */
void job_checks_diagnose(struct connection *connection, struct arena *arena,
                         const struct state *observed, struct findings *findings);
/* For `rehearse`, as a provider's `diagnose`: runs the checks, and reports those that pass too. */
void job_checks_rehearse(struct connection *connection, struct arena *arena,
                         const struct state *observed, const struct state *desired,
                         struct findings *findings);
