/* Unified diffs of two texts, by libgit2. */
#pragma once

#include "base/text.h"

/* The line that follows added lines whose hidden text the old file does not have. */
#define HIDDEN_CHANGE "\\ The hidden text above is new: read it in the file itself"

/*
 * The diff of the file `name`, with its secrets hidden: see slurm/redact.h. An absent side is NULL.
 * Returns NULL if the texts are equal, or cannot be compared.
 */
const char *unified_diff(struct arena *arena, const char *name, const char *before,
                         const char *after);
