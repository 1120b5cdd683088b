/*
 * A deploy reaches Slurm only when the controller next reads its bucket and restarts slurmctld.
 * Until then, no job may enter a node or partition that the deploy removes or changes.
 */
#pragma once

#include "gcp/cluster.h"

/* Closes the partitions that the operation removes, and takes the nodes that it removes out of all
 * partitions. Then starts the deploy, unless a job needs any of them, or Slurm has yet to load the
 * deploy that closed them in its files. */
struct outcome guarded_deploy_start(const struct gcp *gcp, struct arena *arena,
                                    const struct operation *operation);
/* Keeps the nodes out. If the deploy has failed, undoes all that for whatever it did not remove. */
struct outcome guarded_deploy_poll(const struct gcp *gcp, struct arena *arena,
                                   const struct operation *operation);
/* Is slurmctld, as just observed, still running with the files from before the last deploy? */
bool guarded_deploy_is_pending(const struct gcp *gcp, struct arena *arena,
                               const struct state *observed);
