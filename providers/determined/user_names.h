/*
 * The names of the Determined users that we manage. The master's host has them too, but a platform
 * can replace that host, and a user that then left the spec would stay active.
 */
#pragma once

#include "determined/host.h"

/* Adds them to `names`, which it leaves sorted and unique. */
MUST_CHECK int user_names_load(const struct addon_connection *connection, struct arena *arena,
                               struct strings *names, struct error *err);
MUST_CHECK int user_names_save(const struct addon_connection *connection, struct strings names,
                               struct error *err);
