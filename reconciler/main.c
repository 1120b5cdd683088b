/* The only file that knows the providers: it hands their table down. */
#include "cli/cli.h"
#include "determined/provider.h"
#include "external/provider.h"
#include "gcp/blueprint.h"
#include "gcp/import.h"
#include "gcp/platform.h"
#include "gcp/project.h"
#include "selfhosted/provider.h"
#include "tir/provider.h"

/* Their specs can be validated and rendered; the engine refuses live commands. */
static const struct provider offline_gcp = {
    .platform = &platform_gcp,
    .project = gcp_project,
    .blueprint = gcp_blueprint_text,
    .import_blueprint = gcp_import,
};

static const struct provider *const providers[] = {
    &provider_local, &provider_ssh, &provider_tir, &offline_gcp, &provider_external, NULL,
};

int main(int argc, char **argv)
{
    SCOPED_ARENA(arena);
    return cli_main(providers_with_addon(arena, providers, &addon_determined),
                    (const char *const *)argv + (argc > 0));
}
