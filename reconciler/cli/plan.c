#include "cli/results.h"

static int run_plan(struct call *call, struct error *err)
{
    struct selection selection;
    if (selection_load(call, false, &selection, err) < 0) {
        return -1;
    }
    selection_show_diags(call, &selection);
    const struct plans plans = results_plan(call, &selection);
    enum status status = results_finish(call, &selection, plans, report_plan);
    return status == STATUS_NOT_CONVERGED && !call->options.check ? STATUS_OK : (int)status;
}

const struct subcommand plan_command = {
    .name = "plan",
    .usage = "[PATH...] [--rev REV] [--check]",
    .summary = "Show what apply would change, and the jobs in the way",
    .details = "It reads the live clusters and changes nothing in them.\n" PATH_HELP,
    .example = "sconverge plan --rev origin/main --check",
    .syntax = { FLAG_REV | FLAG_CHECK | FLAGS_SELECT, "text|json", SIZE_MAX, false },
    .run = run_plan,
};
