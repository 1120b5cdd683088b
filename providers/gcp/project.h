/* A gcp spec as a state: the cluster that its blueprint deploys. Pure. */
#pragma once

#include "plan/state.h"

/* The item for those inputs of the user's blueprint from which slurm.conf is made. */
#define GCP_SLURM_CONF_ITEM "blueprint slurm.conf"

/*
 * `conf` has every node and partition under Toolkit's names, also those that only the user's
 * blueprint has. A node that is started for jobs has State=CLOUD; `pools` count only the others.
 *
 * Each node is a host with two items: SUBJECT_NODE (machine type and reservation) and
 * SUBJECT_IMAGE. The cluster's items are SUBJECT_VOLUME, and SUBJECT_FILE for "scripts.NAME" and
 * the rest of the blueprint. So specs whose blueprints differ in meaning have different states.
 */
void gcp_project(struct arena *arena, const struct spec *spec, struct state *out);
