#include "base/log.h"
#include "cli/fetch_options.h"
#include "cli/results.h"
#include "service/spec_fetch.h"
#include "store/cluster_record.h"
#include "store/desired_specs.h"

/* Nobody may be watching a `sync`, so `status` must not go on saying that these have converged. */
static void record_invalid(const struct call *call, struct plans invalid)
{
    EACH (plan, invalid) {
        SCOPED_STORE *store = NULL;
        struct error err;
        const char *problem =
            desired_spec_problem(call->arena, call->run.commit.revision, (*plan)->errors.items[0]);
        if ((*plan)->name &&
            (store_open(call->run.state_dir, true, &store, &err) < 0 ||
             cluster_record_save_invalid(store, (*plan)->name, problem, &err) < 0)) {
            log_event(LOG_WARNING, (*plan)->name, "cannot record its status: %s", err.message);
        }
    }
}

static int run_sync(struct call *call, struct error *err)
{
    struct spec_fetch spec_fetch = {
        .paths = call->options.paths,
        .platforms = provider_platforms(call->arena, call->run.providers),
    };
    struct fetched_specs taken;
    struct selection selection;
    if (fetch_options_prepare(call, &spec_fetch.fetch, err) < 0 ||
        spec_fetch_run(call->arena, &spec_fetch, &taken, err) < 0 ||
        selection_make(call, &taken.loaded, &taken.revision, &selection, err) < 0) {
        return -1;
    }
    call->run.commit.fetch = mirror_pin_branch(spec_fetch.fetch, taken.fetched.branch);
    selection_show_diags(call, &selection);
    record_invalid(call, selection.invalid);
    struct plans left = { 0 };
    results_converge(call, selection.specs, &left);
    return (int)results_finish(call, &selection, left, report_outcome);
}

const struct subcommand sync_command = {
    .name = "sync",
    .usage = "--repo URL [--branch NAME] [--path PATH] [--timeout 10m]",
    .summary = "Fetch a branch and converge without asking",
    .details = "For cron and pipelines. A failed fetch or an invalid spec changes nothing and\n"
               "exits 1; steps that are still held exit 3.",
    .example = "sconverge sync --repo git@example.org:hpc/clusters.git --branch main",
    .syntax = { FLAGS_FOLLOW | FLAG_TIMEOUT | FLAGS_SELECT, "text|json", 0, false },
    .run = run_sync,
};
