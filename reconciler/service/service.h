/*
 * The supervisor's state. The supervisor never opens the database or a network connection: whatever
 * can block, crash or use much memory runs in a forked worker, which gets a copy of this.
 */
#pragma once

#include "service/fleet.h"
#include "service/settings.h"

enum {
    MOST_SPARES = 32
};

/* Since the service started. */
struct counters {
    uint64_t fetches, failed_fetches, force_pushes;
    uint64_t webhooks, refused_webhooks;
    uint64_t passes, failed_passes, killed_passes; /* killed: crashed, or past the deadline */
    uint64_t pass_ms;
};

struct service {
    const struct service_settings *settings;
    struct fleet fleet;
    struct counters counters;
    int64_t started;
    int64_t fetched;           /* when git last answered with a commit that we trust; 0: never */
    char fetched_revision[65]; /* the stored commit, as of our last fetch */
    int64_t
        event_before_fetch; /* the history's newest id as that fetch began; INT64_MAX: unknown */
    bool fetch_failing;
    char fetch_problem[512]; /* why; else empty */
    bool ready; /* the clusters are known, from git or the state folder, and we are not stopping */
    bool woken; /* a webhook or an unpause sets it: fetch as soon as possible */
    struct worker spares[MOST_SPARES]; /* workers between two passes: see passes.c */

    /* On PostgreSQL: see peers.h. */
    size_t instances;  /* that share the fleet; 0 while we are not among them */
    bool cut_off;      /* the database does not answer */
    bool others_fetch; /* another instance's last fetch worked */
};
