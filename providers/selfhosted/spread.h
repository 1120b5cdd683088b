/* Bringing the hosts other than the controller to its files: their copies, and their slurmds. */
#pragma once

#include "selfhosted/operate.h"

/*
 * Installs files that the controller has yet to load. None is removed until it has: `untidy` gets
 * the hosts that are left with others of ours, in the order of `hosts`.
 */
struct outcome spread_new_files(struct connection *connection, struct arena *arena,
                                struct strings hosts, struct named_texts bundle,
                                struct strings *untidy);
/* Leaves each host with just the controller's files. It then runs the shell lines `then`. */
struct outcome spread_current_files(struct connection *connection, struct arena *arena,
                                    struct strings hosts, const char *then);
/* Once a host has the files, only this mark tells that its slurmd has not read them. */
struct script marking_restarts(struct arena *arena, struct strings nodes);
/* Restarts their slurmds, and waits until they have registered. */
struct outcome restart_workers(struct connection *connection, struct arena *arena,
                               const struct state *observed, struct strings nodes);
