#include <stdlib.h>

#include "cli/base.h"
#include "report/ci.h"
#include "report/diagnostics.h"
#include "report/json.h"

static void print_verdict(struct page *page, const struct selection *selection)
{
    struct arena *arena = page->text.arena;
    const struct diags *diags = &selection->diags;
    if (diags->errors) {
        page_print(page, INK_RED, "%s, ", text_count(arena, diags->errors, "error"));
    }
    if (diags->warnings) {
        page_print(page, INK_YELLOW, "%s, ", text_count(arena, diags->warnings, "warning"));
    }
    page_print(page, diags->errors ? INK_PLAIN : INK_GREEN, "%s",
               text_count(arena, selection->names.len, "valid cluster"));
    page_end_line(page);
}

static int run_validate(struct call *call, struct error *err)
{
    struct selection selection;
    struct review review = { 0 };
    const struct options *options = &call->options;
    if ((options->base ? base_compare(call, &selection, &review, err)
                       : selection_load(call, true, &selection, err)) < 0) {
        return -1;
    }
    struct page notes = call_page(call, stderr);
    report_review(&notes, &(struct review){ .notes = review.notes });
    call_show(&notes, stderr);
    if (call_wants_json(call)) {
        fputs(report_diagnostics_json(call->arena, &selection.diags), stdout);
    } else if (text_equal(options->format, "junit")) {
        fputs(report_junit(call->arena, selection.names, &selection.diags, options->strict),
              stdout);
    } else {
        struct page page = call_page(call, stdout);
        if (text_equal(options->format, "github")) {
            const char *workspace = text_or(getenv("GITHUB_WORKSPACE"), NULL);
            buf_puts(&page.text, report_annotations(call->arena, &selection.diags, workspace));
        } else {
            report_diagnostics(&page, &selection.diags);
        }
        print_verdict(&page, &selection);
        call_show(&page, stdout);
    }
    bool failed = selection.diags.errors || (call->options.strict && selection.diags.warnings);
    return failed ? STATUS_FAILED : STATUS_OK;
}

const struct subcommand validate_command = {
    .name = "validate",
    .usage = "[PATH...] [--base REV] [--strict]",
    .summary = "Check specs, offline",
    .details = "It shows every mistake in one run, and runs nothing from a spec.\n" PATH_HELP,
    .example = "sconverge validate specs/ --strict",
    .syntax = { FLAG_BASE | FLAG_STRICT | FLAGS_SELECT, "text|json|github|junit", SIZE_MAX, false },
    .run = run_validate,
};
