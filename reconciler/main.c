/* The only file that knows the providers: it hands their table down. */
#include "cli/cli.h"
#include "external/platform.h"
#include "gcp/platform.h"
#include "gcp/project.h"
#include "selfhosted/provider.h"
#include "tir/provider.h"

/* Their specs can be validated and rendered; the engine refuses live commands. */
static const struct provider offline_gcp = { .platform = &platform_gcp, .project = gcp_project };
static const struct provider offline_external = { .platform = &platform_external };

static const struct provider *const providers[] = {
    &provider_local, &provider_ssh, &provider_tir, &offline_gcp, &offline_external, NULL,
};

int main(int argc, char **argv)
{
    return cli_main(providers, (const char *const *)argv + (argc > 0));
}
