/* Bringing the hosts other than the controller to its files: their copies, and their slurmds. */
#pragma once

#include "selfhosted/operate.h"

/* Installs the bundle on each host, which then runs the shell lines `then`. */
struct outcome spread_files(struct connection *connection, struct arena *arena,
                            struct strings hosts, struct named_texts bundle, const char *then);
/* The controller's files, as the last look saw them. */
struct named_texts files_on_disk(const struct connection *connection, struct arena *arena);
/* Once a host has the files, only this mark tells that its slurmd has not read them. */
struct script marking_restarts(struct arena *arena, struct strings nodes);
/* Restarts their slurmds, and waits until they have registered. */
struct outcome restart_workers(struct connection *connection, struct arena *arena,
                               const struct state *observed, struct strings nodes);
