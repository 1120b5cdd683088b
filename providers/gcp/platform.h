/* What specs may say for the `gcp` provider. Pure. */
#pragma once

#include "spec/platform.h"
#include "spec/ssh_access.h"

/* spec->settings of platform_gcp. */
struct gcp_settings {
    const char *project, *region, *zone, *state_bucket;
    const char *blueprint; /* its text */
    const char *deployment, *node_set_module;
    struct ssh_access ssh;
};

extern const struct platform platform_gcp;
