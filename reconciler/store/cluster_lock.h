/* The lock that makes a cluster's writer the only one on this state folder. See also lease.h. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* As file_lock. */
MUST_CHECK int cluster_lock(const char *state_dir, const char *cluster, const char *holder, int *fd,
                            struct error *err);
/* The clusters that have ever been locked here. */
struct strings cluster_lock_names(struct arena *arena, const char *state_dir);
