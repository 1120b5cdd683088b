/*
 * What each worker last answered, so that a snapshot asks only those that may have changed.
 *
 * An old reading may delay the discovery of drift, and may do nothing else. So a worker is asked if
 *   - we have just worked on it, or it had any trouble, or Slurm says something new of it, such as
 *     a new slurmd or a drain, or the controller's files or key have changed;
 *   - an operation would concern it. All are asked before any operation but a step of a rollout;
 *   - the cluster would be called converged, unless a service only finds that it still is;
 *   - its turn has come. Turns go round at one worker a second, and within 10 minutes.
 *
 * Only a writer keeps readings. It begins with none, unless it is a service's pass: that takes
 * over those of the last pass, if the spec is the same.
 */
#pragma once

#include "selfhosted/observe/readings_file.h"

struct readings {
    struct reading_set last; /* of the latest snapshot */
    struct reading_set next; /* while one is being taken */
    const char *file_key;    /* see readings_file.h; NULL before the first snapshot */
    int64_t now;             /* this machine's uptime in seconds, as that snapshot began */
    size_t recalled;         /* how many of its readings were old */
    bool reusable;           /* it has dropped the hosts that operations were to change */
    bool repeated;           /* it was taken because the one before had too old a reading */
};

/* A snapshot calls these in this order: the first and last once, the others for each worker. */

void readings_begin(struct connection *connection, struct arena *arena);
/*
 * The host's last answer on `arena`, or NULL if it must be asked. `signature` is all else that we
 * know of it, and `place` its position among `count` hosts.
 */
const struct reply *readings_recall(struct connection *connection, struct arena *arena,
                                    const char *host, const char *signature, size_t place,
                                    size_t count);
/* Keeps what a host that has no trouble has just answered. */
void readings_keep(struct connection *connection, const struct reply *reply, const char *signature);
void readings_end(struct connection *connection);

/* As struct provider's `must_observe_again`. */
bool readings_too_old(struct connection *connection, const struct plan *plan,
                      const struct operation *operations, size_t count);

/* Frees them, and leaves them for the next pass if this is a service's. */
void readings_close(struct connection *connection);
