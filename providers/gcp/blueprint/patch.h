/*
 * Changing a blueprint to what a spec says. What the spec does not name is kept, and so is the
 * spelling of an input that already has the right value. `validate` runs this too, on specs with
 * errors, so a spec's key for which Toolkit has no input is reported here and nowhere else.
 */
#pragma once

#include "gcp/blueprint/slurm.h"
#include "gcp/platform.h"

struct patch {
    struct arena *arena;
    const struct spec *spec;
    const struct gcp_settings *settings;
    struct blueprint *blueprint;
    struct diags *diags;
    struct map modules; /* by the name of their set */
};

void patch_set_text(struct patch *patch, struct module *module, const char *key, const char *text);
void patch_set_typed(struct patch *patch, struct module *module, const char *key, const char *text);
struct module *patch_add_module(struct patch *patch, const char *id, enum module_kind kind);
/* An input's map or list, to add entries to. NULL if it is unset, or after reporting that it is an
 * expression. */
const struct tree *patch_collection(struct patch *patch, const struct module *module,
                                    const char *key, enum tree_kind kind);
/* Has the module use another, whose output is to fill this input. */
void patch_wire(struct patch *patch, struct module *module, const struct module *used,
                const char *input);
/* Adds to a nodeset's `node_conf`, or a partition's `partition_conf`. */
void patch_set_conf(struct patch *patch, struct module *module, struct settings settings);

/* The stages, in order; each has a file of its name. */
void patch_nodesets(struct patch *patch);
void patch_partitions(struct patch *patch);
void patch_controller(struct patch *patch);

/* After those, in this order, from patch_leaving.c: */

/* Adds a partition with State=DRAIN from its deployed file. False if it is not added. */
bool patch_closed_partition(struct patch *patch, const char *name, const struct tree *file);
/* Keeps the nodes that the spec lacks, in no partition. Returns the sets that it adds for that. */
struct strings patch_leaving_nodes(struct patch *patch, struct deployed_nodesets deployed);
