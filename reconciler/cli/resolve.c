#include "cli/client.h"
#include "cli/results.h"
#include "engine/admin_actions.h"

static int resolve_here(struct call *call, struct plan **left, struct error *err)
{
    const struct spec *spec = NULL;
    if (selection_one(call, &spec, err) < 0) {
        return -1;
    }
    *left = admin_resolve(call->arena, &call->run, spec, call->options.steps);
    return 0;
}

static int resolve_there(struct call *call, struct plan **left, struct error *err)
{
    const char *cluster = NULL;
    return client_one_cluster(call, &cluster, err) < 0 ? -1
                                                       : client_resolve(call, cluster, left, err);
}

static int run_resolve(struct call *call, struct error *err)
{
    struct plan *left = NULL;
    if (client_prepare(call, err) < 0 ||
        (call->options.server ? resolve_there : resolve_here)(call, &left, err) < 0) {
        return -1;
    }
    enum status status =
        results_finish(call, &(struct selection){ 0 }, (struct plans){ &left, 1, 1 }, report_plan);
    return status == STATUS_NOT_CONVERGED ? STATUS_OK : (int)status;
}

const struct subcommand resolve_command = {
    .name = "resolve",
    .usage = "[PATH] [--cluster NAME] [--step TARGET] [--server URL]",
    .summary = "Record manual steps and unknown outcomes as dealt with",
    .details =
        "Run it once you have made a step by hand, or have checked what became of a request\n"
        "that got no reply. It also lets the service try a refused change again.\n"
        "It changes nothing on the cluster, and shows what is left.",
    .example = "sconverge resolve --cluster llama-pretrain --step KillWait",
    .syntax = { FLAGS_SELECT | FLAG_STEP | FLAG_SERVER, "text|json", 1, false },
    .run = run_resolve,
};
