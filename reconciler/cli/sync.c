#include "base/log.h"
#include "cli/results.h"
#include "source/mirror.h"

static int fetch_specs(struct call *call, const struct fetch *fetch, struct selection *out,
                       bool *damaged, struct error *err)
{
    struct arena *arena = call->arena;
    struct fetched fetched;
    SCOPED_SOURCE *source = NULL;
    if (mirror_fetch(arena, fetch, &fetched, &source, err) < 0) {
        return -1;
    }
    const struct revision *revision = source_revision(source);
    if (fetched.rebuilt) {
        log_event(LOG_WARNING, NULL, "the mirror of %s was unusable and has been rebuilt",
                  fetched.repository);
    }
    if (fetched.rewritten) {
        log_event(LOG_WARNING, NULL, "%s was force-pushed and no longer holds %s; following it",
                  fetched.branch, revision_short(arena, fetched.rewritten));
    }
    log_event(LOG_PROGRESS, NULL, "%s is at %s: %s", fetched.branch,
              revision_short(arena, revision->id), revision->subject);
    int result = selection_read(call, source, call->options.paths, false, out, err);
    *damaged = source_is_damaged(source);
    return result;
}

static int run_sync(struct call *call, struct error *err)
{
    const struct options *options = &call->options;
    if (!options->repo) {
        return fail(err, ERR_USAGE, "name the repository with --repo URL");
    }
    if (!options->fetch_timeout_seconds) {
        return fail(err, ERR_USAGE, "--fetch-timeout must be at least 1s");
    }
    struct fetch fetch = {
        .url = options->repo,
        .branch = options->branch,
        .state_dir = call->run.state_dir,
        .timeout_seconds = options->fetch_timeout_seconds,
        .allowed_signers = options->allowed_signers,
        .gpg_keys = options->gpg_keys,
    };
    struct selection selection;
    bool damaged = false;
    int result = fetch_specs(call, &fetch, &selection, &damaged, err);
    if (damaged) {
        fetch.rebuild = true;
        result = fetch_specs(call, &fetch, &selection, &damaged, err);
    }
    if (result < 0) {
        return -1;
    }
    selection_show_diags(call, &selection);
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
