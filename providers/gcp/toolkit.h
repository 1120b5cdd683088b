/* Runs gcluster and Terraform, up to a saved plan. Nothing here changes the cloud. */
#pragma once

#include "base/process.h"
#include "gcp/blueprint/blueprint.h"

#define SAVED_PLAN "saved.tfplan"

enum {
    TOOL_ERROR_LINES = 14 /* how many of a failed tool's last lines are shown */
};

struct toolkit {
    struct gcp_files files;
    bool deleting;
    bool made_elsewhere;      /* another machine may have made the cluster */
    const char *plugin_cache; /* a folder, or NULL for what the environment says */
};

struct command toolkit_command(const struct toolkit *toolkit, struct arena *arena,
                               const char *const *argv);
/* Leaves SAVED_PLAN in the folder, and gives Terraform's root below it and the plan as JSON. */
MUST_CHECK int toolkit_plan(const struct toolkit *toolkit, struct arena *arena, const char *folder,
                            const char **group, const char **json, struct error *err);
