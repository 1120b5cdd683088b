/* Slurm's own keys in a spec: slurmConf, nodeConf and a partition's. */
#pragma once

#include "spec/field.h"

/* Each reads a normalized tree into a struct settings. */
extern const struct type type_slurm_conf, type_node_conf, type_partition_conf;

/* The map with each key in the manual's spelling and aliases resolved. Anything else is kept. */
const struct tree *slurm_keys_normalize(struct arena *arena, enum key_scope scope,
                                        const struct tree *map, struct diags *diags);
/* Lines pasted from slurm.conf, as a normalized map. */
const struct tree *slurm_block_parse(struct arena *arena, const struct tree *block,
                                     struct diags *diags);

/* Warns that Slurm reads a partition's Priority, written at that place, instead of this key. */
void slurm_warn_priority_wins(struct diags *diags, const struct tree_entry *loser,
                              struct position priority);
