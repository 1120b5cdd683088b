/* The nodes and partitions of a deployment. Pure. */
#pragma once

#include "gcp/changes.h"
#include "plan/state.h"

/* The state's nodes of this nodeset, from the one with this number on. Sorted. */
struct strings layout_nodes_of(struct arena *arena, const struct state *state, const char *nodeset,
                               int64_t first);
/* The nodes that a deploy has taken out of all partitions, and that the next deletes. Sorted. */
struct strings layout_withdrawn_nodes(struct arena *arena, const struct changes *changes,
                                      const struct state *observed);
/* Replaces the remembered nodes and partitions in `observed` by those in Terraform's state. */
void layout_correct(struct arena *arena, const struct changes *changes, const struct state *desired,
                    struct state *observed);
/*
 * Adds to `observed` the partitions that only `scontrol create` made, if the deploy restarts
 * slurmctld. That removes them, and would end their jobs.
 */
void layout_add_partitions_made_by_hand(struct arena *arena, const struct changes *changes,
                                        struct state *observed);

/* How a running Slurm differs from the deployment. All lists are sorted. */
struct lag {
    struct strings missing, removed; /* nodes that it has yet to list, or to drop */
    struct strings partitions;       /* that it lacks, or that lack nodes or their State */
    struct strings others; /* nodes that no spec can name, such as TPUs; they are not waited for */
};

struct lag layout_lag(struct arena *arena, const struct changes *changes,
                      const struct state *observed);
