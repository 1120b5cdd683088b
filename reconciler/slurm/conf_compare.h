/* Whether two configurations mean the same. Pure. */
#pragma once

#include "slurm/conf.h"

/*
 * A few words for where they first differ, such as "Weight of node w1"; NULL if nowhere. The order
 * of keys, nodes and partitions does not count.
 */
const char *conf_first_difference(struct arena *arena, const struct conf *a, const struct conf *b);
