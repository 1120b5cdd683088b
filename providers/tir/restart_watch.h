/*
 * TIR accepts a request that restarts the workers at once, restarts them later, and does not say
 * when it has finished. If we resumed the nodes in between, a queued job would start and then be
 * ended. So we save each slurmd's start time in a file before we send such a request, and report
 * the cluster as busy until Slurm shows new start times.
 */
#pragma once

#include "plan/provider.h"

#define TIR_RESTART_RECORD "restart.json"

bool tir_step_restarts_workers(const struct step *step);

/* Below, `folder` is the cluster's own in the state folder. */

/* Saves the start times. Does nothing unless the operation restarts workers that we can see. */
MUST_CHECK int tir_restart_watch_begin(const char *folder, int64_t cluster_id,
                                       const struct spec *spec, const struct operation *operation,
                                       struct error *err);
/* Takes the result of the request or hook. After a refusal or a failure, no restart is awaited. */
void tir_restart_watch_update(const char *folder, const struct operation *operation,
                              enum result result);

struct tir_restart_wait {
    const char *reason; /* NULL if no restart is awaited */
    bool overdue;       /* it has taken too long, and `reason` says what to do */
};

/* `observed` has the number of workers, and Slurm's nodes if `nodes_known`. */
MUST_CHECK int tir_restart_watch_check(struct arena *arena, const struct context *context,
                                       const char *folder, int64_t cluster_id,
                                       const struct state *observed, bool nodes_known,
                                       struct tir_restart_wait *out, struct error *err);
