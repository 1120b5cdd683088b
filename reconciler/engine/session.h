/* One command's work on one cluster: its lock, its connection, and what it has tried so far. */
#pragma once

#include "decide/node_request.h"
#include "engine/attempts.h"
#include "engine/converge.h"
#include "engine/spec_commits.h"
#include "plan/addon.h"
#include "store/cluster_record.h"
#include "store/progress.h"

/* What a session is for. With all of it zero, it converges the cluster to the spec. */
struct purpose {
    int64_t request; /* the id of the one request that it carries on, and nothing else */
    const struct strings *resolving; /* the targets of `resolve`, which starts no operation */
    bool destroying;                 /* `destroy`, which needs no further approval */
};

struct session {
    struct arena *arena; /* lasts as long as the session */
    const struct run *run;
    const struct spec *spec;
    const char *spec_digest;
    const struct provider *provider;
    struct used_addons addons;
    struct context context;
    struct signature signature; /* of a command; blame.c finds the commit behind a step */
    struct purpose purpose;

    struct store *store; /* NULL if we only read and there is no state folder */
    int lock_fd;
    bool leased;
    struct connection *connection;

    /* Set only on a shared database: see machines.h. */
    const char *machine;     /* ours */
    const char *saved_files; /* its copy of the provider's files */
    bool is_home;            /* it says that the cluster lives on our machine */

    bool released;          /* session_release has given up the provider's lock */
    const char *known_spec; /* the last pass's, as JSON, when we last looked; may be NULL */

    const struct node_request *acting; /* whose operations are being started; NULL: the spec's */

    /* The run's commit, or that of a checkout if it has this very spec; else NULL. */
    const char *revision;
    struct spec_lookup lookup;
    struct spec_commits *changes; /* NULL until blame.c needs them */
    struct cluster_progress progress;
    const char *judged_writer; /* the record that last_writer.c has looked at, */
    const char *behind;        /* and why our commit is too old for it; else NULL */
    bool claimed;              /* we have set out to record ourselves as the last writer */

    struct attempts attempts;
    bool resolved; /* `resolve` has been recorded */
    bool shown;    /* the plan callback has been called */
};

/* `out` can be closed even if this fails. A writer takes the cluster's lock and lease. */
MUST_CHECK int session_open(struct arena *arena, const struct run *run, const struct spec *spec,
                            bool writing, struct session *out, struct error *err);
/* Is it for the spec, and not for a command such as `destroy` or `restart`? */
bool session_converges(const struct session *session);
/*
 * Gives up the cluster's locks between two passes. The connection, and what was tried, are kept.
 * `awaited` is as for the provider's `unlock`.
 */
MUST_CHECK int session_release(struct session *session, struct strings awaited, struct error *err);
/*
 * Takes the lock and the lease again, if they were released. *respecified says whether another
 * run has recorded a pass with a different spec while we did not have it.
 */
MUST_CHECK int session_retake(struct session *session, bool *respecified, struct error *err);
/* Connects unless it is connected, and has the provider take its own lock again if need be. */
MUST_CHECK int session_connect(struct session *session, struct error *err);
void session_disconnect(struct session *session);
void session_close(struct session *session);

/*
 * Connects if need be, and reads the cluster. `record` must be zeroed; the states come back
 * indexed.
 */
MUST_CHECK int session_observe(struct session *session, struct arena *arena,
                               struct cluster_record *record, struct state *observed,
                               struct state *desired, struct error *err);

/* These need a connection. The first adds the add-ons' steps to the cluster's. */
void session_plan_addon(struct session *session, struct arena *arena, const struct state *observed,
                        struct plan *plan);
struct outcome session_start(struct session *session, struct arena *arena,
                             const struct operation *operation);
struct outcome session_poll(struct session *session, struct arena *arena,
                            const struct operation *operation);
