#include "cli/selection.h"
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
               text_count(arena, selection->valid, "valid cluster"));
    page_end_line(page);
}

static int run_validate(struct call *call, struct error *err)
{
    struct selection selection;
    if (selection_load(call, true, &selection, err) < 0) {
        return -1;
    }
    if (call_wants_json(call)) {
        fputs(report_diagnostics_json(call->arena, &selection.diags), stdout);
    } else {
        struct page page = call_page(call, stdout);
        report_diagnostics(&page, &selection.diags);
        print_verdict(&page, &selection);
        call_show(&page, stdout);
    }
    bool failed = selection.diags.errors || (call->options.strict && selection.diags.warnings);
    return failed ? STATUS_FAILED : STATUS_OK;
}

const struct subcommand validate_command = {
    .name = "validate",
    .usage = "[PATH...] [--strict]",
    .summary = "Check specs, offline",
    .details = "It shows every mistake in one run, and runs nothing from a spec.\n" PATH_HELP,
    .example = "sconverge validate specs/ --strict",
    .syntax = { FLAG_STRICT | FLAGS_SELECT, "text|json", SIZE_MAX, false },
    .run = run_validate,
};
