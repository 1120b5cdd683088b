/* Which checks run on which nodes, and how: the calls of scripts/jobs.sh for the controller. */
#pragma once

#include "remote/remote.h"
#include "selfhosted/change.h"

/* How the names of the checks of new scripts begin. No spec can give a check such a name. */
#define SCRIPT_CHECK BUILT_IN_CHECK "/"
/* Stands in for an ordinary user if checks.job.user names none. */
#define STAND_IN_USER "nobody"

enum {
    BUILT_IN_CHECK_MIB = 100
};

enum check_purpose {
    CHECK_CHANGE,    /* new files are on trial: a node that Slurm drains over them stays drained */
    CHECK_IMAGE,     /* the same for the new image of nodes that have no user's job */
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
    bool is_last;                /* the checks of scripts have passed already */
    const char *only_run;        /* if set, the built-in checks run this line, and no others run */
};

/* The check "job", with what the spec says of it. */
struct job_check check_script_built_in(const struct spec *spec);
/* That one, and then the spec's others. */
struct job_checks check_script_all(struct arena *arena, const struct spec *spec);
/* Do the check's options let it run on the node? */
bool check_script_suits(const struct check_request *request, const struct job_check *check,
                        const char *node);
/* Can the built-in check run on a full node, with no allocation? */
bool check_script_needs_no_room(const struct conf *conf);
/* The key in `excused` for this check in the node's set or, with no node, for submitting it. */
const char *check_script_excuse(struct arena *arena, const struct state *observed,
                                const char *check, const char *node);
/* Is anything excused that shows the cluster to be broken? The checks of scripts do not. */
bool check_script_any_excused(const struct connection *connection);
void check_script_write(const struct connection *connection, struct script *script,
                        const struct check_request *request);
