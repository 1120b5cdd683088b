/*
 * What a provider supplies: it reads the cluster, says how each change is made, and makes it. The
 * engine does the diff, the order, drains, rollouts, holds and the journal.
 */
#pragma once

#include "import/import.h"
#include "plan/context.h"
#include "plan/finding.h"
#include "plan/plan.h"

struct addon;
struct connection;

enum action {
    ACTION_APPLY,   /* make the steps' changes, on `nodes` if they are per node */
    ACTION_PREPARE, /* take nodes that are to join one stage further */
    ACTION_DRAIN,   /* drain nodes, unless someone else has closed them by now */
    ACTION_RESUME,  /* check nodes' health, record their image, and lift the drains that are ours */
    ACTION_REQUEUE,
    ACTION_CANCEL,
    ACTION_CLOSE, /* make the steps' targets take no new jobs; only for steps of SCOPE_RESOURCE */
    /* These have a `booking`. The first two are only for a step that rolls or awaits a window. */
    ACTION_PLACEHOLDER, /* submit or update the placeholder job of one node */
    ACTION_RESERVE,     /* make or move a reservation of ours */
    ACTION_RELEASE,     /* cancel a placeholder job, delete a reservation, or both */
    ACTION_COUNT,
};

/* The job or reservation that books nodes for a change: see decide/booking.h. */
struct booking {
    const char *job; /* its id; NULL to submit one */
    /* The reservation's name. With ACTION_PLACEHOLDER, it is made under the running job. */
    const char *reservation;
    const char *comment;
    const char *partition, *excluded; /* of a new job; the second is a hostlist */
    int64_t priority;
    int64_t time;       /* a pending job's deadline, or a reservation's start */
    int64_t seconds;    /* the job's whole time limit, or the reservation's length */
    int64_t lapses;     /* when a reservation is to be deleted if it is still there; or 0 */
    bool node_is_empty; /* so a new job should start at once */
    bool drains;        /* the node is half changed, so it is drained before it is released */
};

struct operation {
    enum action action;
    const char *id;       /* unique; in the journal before the operation starts */
    struct strings nodes; /* sorted */
    const char *handle;   /* what `start` returned; NULL if we were killed before it did */
    const char *addon;    /* the key of the add-on that it goes to; NULL for the provider */

    /* Only `start` gets the fields below, since `poll` may run in a later process. */
    const char *summary;
    struct step_refs steps;
    const struct state *observed, *desired;
    const struct state *target; /* ACTION_APPLY: `observed` once this operation is done */
    struct strings job_ids;
    struct booking booking;
    const char *reason; /* of a drain */
    bool force; /* the user has agreed to lose every job, or for a drain, whatever reason is set */
};

enum result {
    RESULT_DONE,
    RESULT_RUNNING,
    RESULT_REFUSED, /* nothing changed, and a later try may succeed */
    RESULT_FAILED,
    RESULT_UNKNOWN,
};

struct outcome {
    enum result result;
    const char *detail;
    const char *handle;    /* RUNNING: what `poll` needs */
    enum hold_reason hold; /* REFUSED: what it waits for */
    struct strings nodes;  /* REFUSED, FAILED: the nodes concerned, if not all */
    bool rejected;         /* FAILED: Slurm or a check refused the files, and would do so again */
    bool old_fault;        /* FAILED: the same fails without the change too */
    /* For outcome_merge: how many of `nodes` the detail leaves out, and the detail without that. */
    size_t unnamed;
    const char *named; /* NULL until a cause has been left out */
};

/* What the user told `import`. Only `where` and `platforms` are always set. */
struct import_source {
    const char *where; /* a controller to log in to, a cluster's name on its platform, or a file */
    const char *name;  /* for the spec, in place of the cluster's own name */
    const char *project, *region, *endpoint;
    const char *deployment_path; /* a file whose values override those in `where` */
    const char *conf_dir;
    struct strings logins;
    const struct platform *const *platforms; /* ends with NULL */
};

/* How a provider runs the small copies that `rehearse` makes. */
struct rehearsal_provider {
    /* Takes specs that name their hosts. Its `diagnose` only runs the checks: see finding.h. */
    const struct provider *provider;
    /* Where it keeps that cluster's slurm.conf. Pure. */
    const char *(*conf_dir)(struct arena *arena, const char *state_dir, const char *cluster);
    const char *const *reserved_names; /* that no node may have; ends with NULL */
};

struct provider {
    const struct platform *platform;
    /* It cannot read back all that it writes: the engine keeps each target that was reached. */
    bool remembers;
    const char *if_unreachable;        /* what `doctor` advises then; may be NULL */
    const struct addon *const *addons; /* set by providers_with_addons */
    /* Only the provider that runs Slurm on this machine has this. Pure. */
    struct rehearsal_provider (*for_rehearsals)(struct arena *arena);

    /* For when several machines share the database. Its folder is STATE/PLATFORM/CLUSTER. */
    bool lives_here; /* that folder has the cluster itself, which cannot move */
    /* That folder's files that go with the cluster; ends with NULL. Optional. */
    const char *const *record_files;
    /* Would the operation go on running on this machine after `start`? Optional. */
    bool (*runs_here)(const struct operation *operation);

    /* Pure, and all that offline commands call. */
    void (*project)(struct arena *arena, const struct spec *spec, struct state *out);
    struct method (*method)(struct arena *arena, const struct state *from, const struct state *to,
                            const struct step *step);
    /*
     * For `capture`: the keys of the spec's entry that would give this volume, user, image, plan or
     * set of SSH keys. A user's keys are "sshKeys.LABEL". None if it cannot tell. Optional.
     */
    struct settings (*item_keys)(struct arena *arena, const struct item *item);
    /* What in the spec would run on our own machine, or NULL. Optional. */
    const char *(*local_code)(struct arena *arena, const struct spec *spec);

    /* What in the spec would open our own machine or its files to others, or NULL. Optional. */
    const char *(*local_access)(struct arena *arena, const struct spec *spec);

    /*
     * Sets *text to what `render --format FORMAT` prints, or leaves it NULL. The format "slurm"
     * then prints the slurm.conf of `project`, and any other skips the cluster. Pure. Optional.
     */
    int (*render)(struct arena *arena, const struct spec *spec, const char *format,
                  const char **text, struct error *err);

    /* The connection lives on the arena, and borrows the context and the spec. */
    int (*open)(struct arena *arena, const struct context *context, const struct spec *spec,
                struct connection **out, struct error *err);
    void (*close)(struct connection *connection);
    /*
     * For a provider whose `open` takes a lock for a writer; else NULL. A command that waits gives
     * the lock up between its passes, and takes it again. `awaited` are the nodes that its requests
     * are emptying. Writers with another state folder know nothing of those requests, so for a
     * while `observe` gives them these nodes as `awaited_elsewhere`.
     */
    void (*unlock)(struct connection *connection, struct strings awaited);
    int (*lock)(struct connection *connection, struct error *err);

    /*
     * Read-only. `observe` gives what is, and the projection with what only the live platform can
     * add (ids, prices, ports). `remembered` is NULL until we have created or changed the cluster,
     * and after its deletion; what is `unknown` in it stays so. Being unable to look is an error.
     * A writer's `observe` may leave notes that spare later ones work.
     * `preview` is optional: it may raise a step's impact, set its failure, or add steps.
     */
    int (*observe)(struct connection *connection, struct arena *arena,
                   const struct state *remembered, struct state *observed, struct state *desired,
                   struct error *err);
    int (*preview)(struct connection *connection, struct arena *arena, const struct state *observed,
                   const struct state *desired, struct plan *plan, struct error *err);
    /*
     * For a provider whose `observe` reuses what it read earlier; else NULL. A writer asks this
     * before it shows the plan or starts these operations. If either rests on too old a reading,
     * the engine drops them and observes again.
     */
    bool (*must_observe_again)(struct connection *connection, const struct plan *plan,
                               const struct operation *operations, size_t count);

    /*
     * Both are bounded in time: long work is started detached, and is RUNNING. A `poll` that cannot
     * tell says UNKNOWN. After a `once` operation that is DONE or UNKNOWN, the engine sends no
     * other until `observe` shows its target, so a lost reply or a count that lags needs no more
     * care. That takes a target with no hosts: for items on hosts, `poll` alone must tell.
     */
    struct outcome (*start)(struct connection *connection, struct arena *arena,
                            const struct operation *operation);
    struct outcome (*poll)(struct connection *connection, struct arena *arena,
                           const struct operation *operation);

    /* Adds what only the provider can find wrong. Read-only, and optional. */
    void (*diagnose)(struct connection *connection, struct arena *arena,
                     const struct state *observed, const struct state *desired,
                     struct findings *findings);

    /* Writes a spec for a cluster that has none yet. Read-only, and optional. */
    int (*import)(struct arena *arena, const struct context *context,
                  const struct import_source *source, struct imported *out, struct error *err);

    /* The command line that runs argv on the login node. Optional. */
    int (*login)(struct connection *connection, struct arena *arena, const char *const *argv,
                 struct strings *out, struct error *err);
};

/* The platforms of a NULL-terminated table, ending with NULL too. */
const struct platform *const *provider_platforms(struct arena *arena,
                                                 const struct provider *const *providers);
/* The provider of this spec in a NULL-terminated table. */
const struct provider *provider_of(const struct provider *const *providers,
                                   const struct spec *spec);
/* The spec as a state, indexed. Its `conf` is what `render` prints. */
struct state *provider_project(struct arena *arena, const struct provider *provider,
                               const struct spec *spec);
