/* Values that are each well formed, but that slurmctld refuses or ignores in company. Pure. */
#pragma once

#include "slurm/conf.h"

struct conflict {
    enum key_scope scope;
    const char *owner; /* the partition, or the first of the like nodes; NULL for a global key */
    const char *key;   /* the one to point at */
    const char *message, *hint;
    bool fatal; /* else Slurm starts, and ignores the key */
};

struct conflicts {
    VEC(struct conflict);
};

/*
 * With version 0, only what holds in every supported release. Unless `whole` is set, a global key
 * that the conf lacks may have any value.
 */
struct conflicts conf_conflicts(struct arena *arena, const struct conf *conf, int version,
                                bool whole);
