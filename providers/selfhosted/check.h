/* Slurm's own verdict on a configuration, before any daemon that matters sees it. */
#pragma once

#include "selfhosted/remote.h"

/*
 * DONE if the state's files are fit to load. `*thorough` is false if part of what changes could not
 * be tried; a restart is then the way to load them, since a reconfigure that fails can lose jobs.
 */
struct outcome check_files(struct connection *connection, struct arena *arena,
                           const struct state *observed, const struct state *state, bool *thorough);
