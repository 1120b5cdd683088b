/* Telling which lines of Slurm's files must not be shown. Pure. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* Does KEY=VALUE hold a secret: as the key, as one of its options, or as the login in a URL? */
bool slurm_line_holds_secret(struct arena *arena, const char *line);
