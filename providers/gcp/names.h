/* The names that Cluster Toolkit makes of the ones it is given. Pure. */
#pragma once

#include "base/text.h"

enum {
    GCP_MAX_CLUSTER_NAME = 20,
    GCP_MAX_NODESET_NAME = 14,
};

/* Slurm's cluster name where none is set. Empty if the deployment's name has no letter. */
const char *gcp_default_cluster_name(struct arena *arena, const char *deployment);
/* Slurm's name for the nodeset with this `name` input or module id. May be empty. */
const char *gcp_nodeset_name(struct arena *arena, const char *name);
/* What comes before the number in the names of its nodes. */
const char *gcp_node_prefix(struct arena *arena, const char *cluster, const char *nodeset);
const char *gcp_controller_name(struct arena *arena, const char *cluster);
/* Is it of a-z, 0-9 and -, starting with a letter, as clusters and partitions must be? */
bool gcp_is_plain_name(const char *text);
/* The parts of a reservation's path, the first being "projects"; none if it is malformed. */
struct strings gcp_reservation_path(struct arena *arena, const char *project, const char *text);
