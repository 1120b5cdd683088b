/* What Cluster Toolkit's config.yaml has the controller write into slurm.conf. Pure. */
#pragma once

#include "slurm/conf.h"

struct slurm_config {
    struct settings globals;    /* of the template and `cloud_parameters` */
    struct strings other_lines; /* of the template: nodes, partitions, includes and the like */
    bool slurm_auth;            /* rather than MUNGE */
};

/* False if the text is NULL, or is no YAML map. */
MUST_CHECK bool slurm_config_read(struct arena *arena, const char *text, struct slurm_config *out);
