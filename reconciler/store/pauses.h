/* The table of pauses, which `pause` and `unpause` change. */
#pragma once

#include "store/store.h"

/* In place of a cluster's name: a pause, or its event in the history, that is for all clusters. */
#define EVERY_CLUSTER "*"

struct pause {
    const char *reason; /* NULL: it is not paused */
    const char *actor;
    int64_t since;
};

/* "paused by mei: storage outage" */
const char *pause_describe(struct arena *arena, const struct pause *pause);

/* The newer of this cluster's own pause and that of all. */
MUST_CHECK int pauses_load(struct store *store, struct arena *arena, const char *cluster,
                           struct pause *out, struct error *err);
/* It replaces the cluster's own pause. */
MUST_CHECK int pauses_save(struct store *store, const char *cluster, const struct pause *pause,
                           struct error *err);
/* These append a row for each pause that they end: its cluster, and then its reason. */
MUST_CHECK int pauses_end_of_cluster(struct store *store, struct arena *arena, const char *cluster,
                                     struct rows *ended, struct error *err);
MUST_CHECK int pauses_end_of_actor(struct store *store, struct arena *arena, const char *actor,
                                   struct rows *ended, struct error *err);
