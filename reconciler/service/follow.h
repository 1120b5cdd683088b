/* Following git: a worker fetches and records the specs, and the supervisor learns the fleet. */
#pragma once

#include "service/service.h"

/* All zeroes is due at once. */
struct follower {
    struct worker worker;
    int64_t due_ms, started_ms, tidy_ms;
    unsigned failures; /* in a row */
    bool crashed;      /* so the mirror is suspect */
    char revision[48]; /* the commit that the fleet is from; empty until the specs are read */
};

/* Starts a fetch when one is due, and takes in one that has ended. True if there is news. */
bool follower_run(struct follower *follower, struct service *service, int64_t *wake_ms);
/* For new settings: drops a fetch under way, and reads the specs afresh. */
void follower_reset(struct follower *follower);
