/*
 * The name by which a shared database knows a state folder, and so the machine that has it. It is
 * kept in the folder, so it outlasts a change of the host's name, and no two hosts have the same.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* "HOST:FOLDER#RANDOM". The first call makes the folder, and the name. */
MUST_CHECK int machine_name(struct arena *arena, const char *state_dir, const char **out,
                            struct error *err);
bool machine_has_name(const char *state_dir);
