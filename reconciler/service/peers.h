/*
 * The other instances on a PostgreSQL database. A worker renews this instance's place among them
 * each second, and reports who is alive; fleet_share then tells which clusters are ours. That only
 * divides the work. If two instances disagree for a moment, the cluster's lease admits one of them.
 */
#pragma once

#include "service/service.h"

/* Zeroed, it has not joined yet. */
struct peers {
    struct worker worker;
    json_t *shares;    /* as fleet_share takes them; NULL while we are not among the instances */
    int64_t valid_ms;  /* until when the others count on us */
    int64_t retry_ms;  /* when the next worker may start */
    char revision[48]; /* the newest commit that any instance has stored */
};

/*
 * Does nothing on SQLite. `fetched` is the commit that our fleet is from, and `name` tells this
 * instance from others on its state folder. A service that is not ready leaves the others.
 */
void peers_run(struct peers *peers, struct service *service, const char *name, const char *fetched,
               int64_t *wake_ms);
void peers_free(struct peers *peers);
