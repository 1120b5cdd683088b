/* Copying the controller's files to the other hosts, and having their slurmds read them. */
#pragma once

#include "selfhosted/apply/load_plan.h"

/*
 * Installs the load's files on its `hosts`. The `affected` workers keep a copy of their old files
 * to go back to.
 */
struct outcome distribute_new_files(const struct load *load);
/* After a load has failed or was refused: gives the hosts the controller's current files again. */
struct outcome distribute_current_files(struct connection *connection, struct arena *arena,
                                        struct strings hosts);
/*
 * A script for the controller that records that these slurmds must restart. Once a host has the new
 * files, nothing else shows that its slurmd has not read them.
 */
struct script record_restarts_script(struct arena *arena, struct strings nodes);
/*
 * Restarts their slurmds, and waits until they have registered. A node whose slurmd does not start
 * gets back the files that it had, and is drained.
 */
struct outcome restart_workers(struct connection *connection, struct arena *arena,
                               const struct state *observed, struct strings nodes);
/*
 * After a reconfigure: a node whose slurmd did not take the files gets its old ones, and a drain.
 */
struct outcome confirm_workers(struct connection *connection, struct arena *arena,
                               struct strings nodes);
