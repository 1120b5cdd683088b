#include "cli/base.h"
#include "cli/results.h"
#include "report/json.h"

static int plan_against_base(struct call *call, struct error *err)
{
    struct selection selection;
    struct review review;
    if (base_compare(call, &selection, &review, err) < 0) {
        return -1;
    }
    selection_show_diags(call, &selection);
    if (call_wants_json(call)) {
        fputs(report_review_json(call->arena, &review), stdout);
    } else if (text_equal(call->options.format, "markdown")) {
        fputs(report_review_markdown(call->arena, &review), stdout);
    } else {
        struct page page = call_page(call, stdout);
        report_review(&page, &review);
        call_show(&page, stdout);
    }
    bool failed = selection.diags.errors;
    bool changes = false;
    EACH (plan, review.plans) {
        failed |= plan_verdict(*plan) == VERDICT_FAILED;
        changes |= review_concerns(*plan);
    }
    if (failed) {
        return STATUS_FAILED;
    }
    return changes && call->options.check ? STATUS_NOT_CONVERGED : STATUS_OK;
}

static int run_plan(struct call *call, struct error *err)
{
    if (call->options.base) {
        return plan_against_base(call, err);
    }
    if (call->options.live) {
        return fail(err, ERR_USAGE, "--live goes with --base; without that, every plan is live");
    }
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
    .usage = "[PATH...] [--rev REV] [--base REV [--live]] [--check]",
    .summary = "Show what apply would change, and the jobs in the way",
    .details = "It reads the live clusters and changes nothing in them.\n"
               "With --base it compares with that revision instead: offline, for pull "
               "requests.\n" PATH_HELP,
    .example = "sconverge plan --rev origin/main --check",
    .syntax = { FLAG_REV | FLAG_BASE | FLAG_LIVE | FLAG_CHECK | FLAGS_SELECT, "text|json|markdown",
                SIZE_MAX, false },
    .run = run_plan,
};
