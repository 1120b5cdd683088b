#include "rehearse/rehearse.h"

#include "base/log.h"
#include "cli/base.h"
#include "plan/edits.h"
#include "rehearse/sandbox.h"
#include "report/json.h"
#include "report/rehearsal.h"

static int select_specs(struct call *call, struct selection *selection, struct error *err)
{
    struct review review;
    return call->options.base ? base_compare(call, selection, &review, err)
                              : selection_load(call, false, selection, err);
}

static int rehearse_all(const struct call *call, const struct selection *selection,
                        struct rehearsals *done, struct error *err)
{
    struct rehearser rehearser = { call->run.providers, call->options.timeout_seconds, 0 };
    for (size_t i = 0; i < selection->specs.len; i++) {
        const struct spec *after = selection->specs.items[i];
        const struct spec *before = selection->bases.len ? selection->bases.items[i] : NULL;
        if (before && edits_none(before, after) && !call->options.clusters.len) {
            continue;
        }
        if (!rehearser.slurm_version && rehearser_prepare(call->arena, &rehearser, err) < 0) {
            return -1;
        }
        log_event(LOG_PROGRESS, after->name, "rehearsing");
        PUSH(call->arena, done, rehearse(call->arena, &rehearser, before, after));
    }
    const size_t tried = done->len;
    EACH (plan, selection->invalid) {
        struct rehearsal invalid = { .name = (*plan)->name };
        trials_add(call->arena, &invalid.trials, TRIAL_FAILED, "the spec",
                   text_or(strings_join(call->arena, (*plan)->errors, "\n"), "it is invalid"));
        if (invalid.name) {
            PUSH(call->arena, done, invalid);
        }
    }
    /* A file that names no cluster must show in the verdict too. JSON has the diagnostics. */
    if (selection->diags.errors && done->len == tried && !call_wants_json(call)) {
        struct rehearsal unread = { .name = "the specs" };
        trials_add(call->arena, &unread.trials, TRIAL_FAILED, "reading them",
                   strf(call->arena, "`validate` shows %s",
                        text_count(call->arena, selection->diags.errors, "error")));
        PUSH(call->arena, done, unread);
    }
    return 0;
}

static int run_rehearse(struct call *call, struct error *err)
{
    if (sandbox_is_inside()) {
        return rehearse_inside(call->arena, call->run.providers, err);
    }
    if (call->options.timeout_seconds <= 0) {
        return fail(err, ERR_USAGE, "a rehearsal takes time: give a --timeout such as 10m");
    }
    struct selection selection;
    struct rehearsals done = { 0 };
    if (select_specs(call, &selection, err) < 0) {
        return -1;
    }
    selection_show_diags(call, &selection);
    if (rehearse_all(call, &selection, &done, err) < 0) {
        return -1;
    }
    if (call_wants_json(call)) {
        fputs(report_rehearsals_json(call->arena, done, &selection.diags), stdout);
    } else if (text_equal(call->options.format, "markdown")) {
        fputs(report_rehearsals_markdown(call->arena, done), stdout);
    } else {
        struct page page = call_page(call, stdout);
        report_rehearsals(&page, done);
        call_show(&page, stdout);
    }
    enum rehearsal_verdict worst = selection.diags.errors ? REHEARSAL_FAILED : REHEARSAL_PASSED;
    EACH (rehearsal, done) {
        worst = rehearsal_verdict(rehearsal) < worst ? rehearsal_verdict(rehearsal) : worst;
    }
    static const int statuses[] = { [REHEARSAL_FAILED] = STATUS_FAILED,
                                    [REHEARSAL_INCOMPLETE] = STATUS_NOT_CONVERGED,
                                    [REHEARSAL_PASSED] = STATUS_OK };
    return statuses[worst];
}

const struct subcommand rehearse_command = {
    .name = "rehearse",
    .usage = "[PATH...] [--cluster NAME] [--rev REV] [--base REV]",
    .summary = "Try a change on a small copy of the cluster, in a sandbox",
    .details =
        "It starts real Slurm on this machine with the spec at --base, makes the change under a\n"
        "running job, and runs the checks. Without --base it starts the spec as it is.\n"
        "It connects to no host. With --base and no --cluster it takes the clusters that "
        "changed.\n"
        "It exits 1 if something failed, and 3 if a part of the change could not be "
        "tried.\n" PATH_HELP,
    .example = "sconverge rehearse --cluster campus --base origin/main",
    .syntax = { FLAG_REV | FLAG_BASE | FLAG_TIMEOUT | FLAGS_SELECT, "text|json|markdown", SIZE_MAX,
                false },
    .run = run_rehearse,
};
