#include "cli/results.h"

static void report_destruction(struct page *page, const struct plan *plan)
{
    if (plan_verdict(plan) == VERDICT_CONVERGED) {
        page_print(page, INK_BOLD, "%s", plan->name);
        page_paragraph(page, 0, INK_PLAIN, ":", "destroyed; its volumes are kept");
        return;
    }
    report_outcome(page, plan);
    EACH (step, plan->steps) {
        if (step->hold.reason == HOLD_JOBS) {
            page_paragraph(page, 2, INK_BOLD, "or:", "pass --cancel-jobs to end them now");
            return;
        }
    }
}

static int run_destroy(struct call *call, struct error *err)
{
    const struct spec *spec = NULL;
    if (!call->options.clusters.len) {
        return fail(err, ERR_USAGE, "name the cluster to destroy with --cluster NAME");
    }
    if (selection_one(call, &spec, err) < 0) {
        return -1;
    }
    const char *question = strf(call->arena, "Destroy the cluster %s%s?", spec->name,
                                call->options.cancel_jobs ? " and cancel its jobs" : "");
    int answer = call_confirm(call, question, err);
    if (answer <= 0) {
        return answer < 0 ? -1 : STATUS_NOT_CONVERGED;
    }
    struct plan *left = engine_destroy(call->arena, &call->run, spec);
    return (int)results_finish(call, &(struct selection){ 0 }, (struct plans){ &left, 1, 1 },
                               report_destruction);
}

const struct subcommand destroy_command = {
    .name = "destroy",
    .usage = "[PATH] --cluster NAME [--yes] [--cancel-jobs]",
    .summary = "Delete a cluster",
    .details = "Its volumes are kept. If it has jobs, it lists them, changes nothing and exits 3.\n"
               "Without a PATH it uses the spec of the cluster's last pass.",
    .example = "sconverge destroy --cluster research",
    .syntax = { FLAG_CLUSTER | FLAG_YES | FLAG_CANCEL_JOBS | FLAG_TIMEOUT, "text|json", 1, false },
    .run = run_destroy,
};
