/* What one load of new files has to do on which hosts, and how far it has come. */
#pragma once

#include "selfhosted/apply/operate.h"
#include "selfhosted/change.h"
#include "slurm/update.h"

struct load {
    struct connection *connection;
    struct arena *arena;
    const struct operation *operation;
    const struct state *observed, *target;
    struct change change;
    enum load_need need;
    /* Each list is sorted. */
    struct strings joined;
    struct strings affected;  /* workers in reach whose slurmd runs, and will read something new */
    struct strings tried;     /* those of them that have had the files first */
    struct strings revived;   /* workers whose slurmd a failed load has stopped */
    struct strings hosts;     /* that get their own copy of the files */
    struct outcome spreading; /* of copying the files; its `nodes` did not get them */
    struct strings first;     /* one node of each kind, for the checks; the best first */
    struct strings failed_script; /* those where a prolog or epilog failed, run without a job */
    struct strings epilog_ran_on; /* those where the new epilog has passed as root */
    struct strings epilog_ran_unprivileged_on; /* and those where it was run as nobody */
    bool has_older_jobs;    /* some running jobs began under another prolog: see older_jobs.h */
    bool paused_for_prolog; /* scheduling stays paused until every node has the new prolog */
    bool undone;            /* it has failed, and every host has its old files again */
    bool checked;           /* the checks have been run, so a failure may be theirs */
    const char *states;     /* once `loaded`, each partition's NAME=STATE in the loaded file */
    bool by_scontrol;       /* `updates` make the change, and slurmctld loads nothing */
    struct scontrol_calls updates;
    bool loaded; /* slurmctld runs with the target's files */
};

struct load load_between(struct connection *connection, struct arena *arena,
                         const struct operation *operation, const struct state *observed,
                         const struct state *target);
/* A node that someone added by hand is in no set, and its machine is not ours to touch. */
bool load_owns_worker(const struct load *load, const char *name);
/* Is the host ours to change, and did it answer at the snapshot? */
bool load_reaches_host(const struct load *load, const struct host *host);
bool load_restarts_worker(const struct load *load, const char *node);
/* An admin has drained it and it has no job. It may well be broken, so its failure is not ours. */
bool load_sets_aside(const struct load *load, const char *node);
/* Does no node join, leave or get another line in slurm.conf? */
bool load_keeps_nodes(const struct load *load);
