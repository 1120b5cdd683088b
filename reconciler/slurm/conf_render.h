/* Writing slurm.conf. Pure: the same meaning in the same order gives the same bytes. */
#pragma once

#include "slurm/conf.h"

/*
 * Like nodes share a line. conf_parse reads the result back to the same meaning. Text that fails
 * slurm_text_check still stays in its place, but is altered: Slurm has no way to write it.
 */
char *conf_render(struct arena *arena, const struct conf *conf);
/* The value of conf_node_list_keys[list] for a line of these nodes, which all have that key. */
const char *conf_fold_list(struct arena *arena, const struct conf_node *nodes, size_t count,
                           size_t list);
