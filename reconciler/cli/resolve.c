#include "cli/results.h"

static int run_resolve(struct call *call, struct error *err)
{
    const struct spec *spec = NULL;
    if (selection_one(call, &spec, err) < 0) {
        return -1;
    }
    struct plan *left = engine_resolve(call->arena, &call->run, spec, call->options.steps);
    enum status status =
        results_finish(call, &(struct selection){ 0 }, (struct plans){ &left, 1, 1 }, report_plan);
    return status == STATUS_NOT_CONVERGED ? STATUS_OK : (int)status;
}

const struct subcommand resolve_command = {
    .name = "resolve",
    .usage = "[PATH] [--cluster NAME] [--step TARGET]",
    .summary = "Record manual steps and unknown outcomes as dealt with",
    .details =
        "Run it once you have made a step by hand, or have checked what became of a request\n"
        "that got no reply. It changes nothing on the cluster, and shows what is left.",
    .example = "sconverge resolve --cluster llama-pretrain --step KillWait",
    .syntax = { FLAGS_SELECT | FLAG_STEP, "text|json", 1, false },
    .run = run_resolve,
};
