/* The clusters that a service converges, and when each one's next pass is due. Pure. */
#pragma once

#include "base/json.h"
#include "service/worker.h"

struct fleet_member {
    const char *name;
    const char *digest; /* of its last good spec */
    struct worker pass;
    int64_t due_ms;
    int64_t quiet_since_ms; /* when it was last changed or hurried */
    unsigned failures;      /* in a row */
    bool slow;              /* its last pass could not reach it, or was killed */
    bool urgent;            /* its next pass goes before those that are merely due */
    bool asked;             /* a commit or a command asked for its next pass */
    bool awaited;           /* `asked` when its last pass started: notify when that ends */
    bool gone;              /* it has left the fleet, and its pass is ending */
    bool outdated;          /* its spec has changed since its last pass started */
    bool elsewhere;         /* it is another instance's share */
    bool recording;         /* its worker runs no pass, but records that the last one died */
    uint64_t said;          /* a hash of the last state that was logged */
    char unrecorded[240];   /* its last pass's error, in case the disk was too full to record it */
};

struct fleet {
    struct arena *arena;
    VEC(struct fleet_member); /* by name */
    bool is_shared_out;       /* fleet_share has seen these members */
};

/* How a pass went. */
struct pass_result {
    bool failed;
    bool slow;
    bool acted;
    bool waiting;             /* the steps that are left only need time, as for jobs to end */
    bool refused;             /* the provider said "not now" */
    int64_t window_in_ms;     /* 0 unless a step waits for a window */
    int64_t node_due_seconds; /* as in struct decision */
};

/*
 * Replaces the fleet's clusters with those of `digests`, a JSON object from name to spec digest. A
 * new or changed cluster is due at once, and its running pass is asked to stop. With `all_due` the
 * others are due too, after those.
 */
void fleet_update(struct fleet *fleet, const json_t *digests, bool all_due, int64_t now_ms);
/*
 * Keeps only this instance's share of the clusters; those that it gains are due at once. `shares`
 * has our name as "self", all "instances", and as "pinned" the instance that some clusters must
 * have. With NULL, no cluster is ours. When an instance comes or goes, only its own clusters move.
 */
void fleet_share(struct fleet *fleet, const json_t *shares, int64_t now_ms);
/* Makes that cluster due now. NULL or "*" is all of them. */
void fleet_hurry(struct fleet *fleet, const char *cluster, int64_t now_ms);
void fleet_free(struct fleet *fleet);
struct fleet_member *fleet_find(const struct fleet *fleet, const char *name);
size_t fleet_running(const struct fleet *fleet);
/* How many clusters are this instance's share. */
size_t fleet_own(const struct fleet *fleet);

/*
 * The member whose pass should start now, or NULL. Slow ones get at most half of `concurrency`.
 * Lowers *wake_ms to the time when another will be due.
 */
struct fleet_member *fleet_next(const struct fleet *fleet, size_t concurrency, int64_t now_ms,
                                int64_t *wake_ms);
void member_hurry(struct fleet_member *member, int64_t now_ms);
void member_start(struct fleet_member *member);
/* Sets the next pass after one has ended, unless the member was hurried meanwhile. */
void member_schedule(struct fleet_member *member, struct pass_result pass_result,
                     int64_t interval_ms, int64_t now_ms);

/* The pause after this many failures in a row: it doubles from 2 s, with jitter. */
int64_t backoff_ms(unsigned failures, int64_t longest_ms);
/* Shortens the time by up to a tenth, at random, so that clusters are not all due together. */
int64_t jitter_ms(int64_t ms);
