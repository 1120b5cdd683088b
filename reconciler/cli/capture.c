#include "engine/capture.h"
#include "capture/save.h"
#include "cli/selection.h"
#include "source/unified_diff.h"

static int select_spec(struct call *call, struct source *source, const struct spec **out,
                       struct error *err)
{
    struct loaded loaded;
    struct selection selection;
    if (selection_read_all(call, source, call->options.operands, false, &loaded, err) < 0 ||
        selection_make(call, &loaded, NULL, &selection, err) < 0) {
        return -1;
    }
    if (selection.invalid.len || !selection.specs.len) {
        selection_show_diags(call, &selection);
        return fail(err, ERR_INVALID, "capture needs a valid spec to edit");
    }
    *out = selection.specs.items[0];
    return selection.specs.len == 1 ? 0
                                    : fail(err, ERR_USAGE, "name one cluster with --cluster: %s",
                                           strings_join(call->arena, selection.names, ", "));
}

static bool misses_change(const struct capture_result *result)
{
    EACH (left, *result) {
        if (left->undoes_change) {
            return true;
        }
    }
    return false;
}

static void show(const struct call *call, const struct draft *draft,
                 const struct capture_result *result)
{
    struct page page = call_page(call, stdout);
    size_t edited = 0;
    EACH (file, draft->files) {
        const char *diff = unified_diff(call->arena, file->name, file->before, file->after);
        if (diff) {
            page_paragraph(&page, 0, INK_BOLD, file->name, NULL);
            report_diff(&page, 2, diff);
            edited++;
        }
    }
    page_print(&page, INK_BOLD, "%s: ", draft->spec->name);
    if (edited) {
        page_print(&page, INK_PLAIN, "edited %s", text_count(call->arena, edited, "file"));
    } else {
        page_print(&page, INK_PLAIN, "%s",
                   misses_change(result) ? "edited nothing" : "nothing to capture");
    }
    page_end_line(&page);
    EACH (left, *result) {
        page_paragraph(&page, 2, left->undoes_change ? INK_RED : INK_YELLOW,
                       left->undoes_change ? "not captured:" : "left for `apply`:", left->title);
        EACH (reason, left->reasons) {
            page_paragraph(&page, 6, INK_PLAIN, *reason, NULL);
        }
    }
    EACH (note, result->notes) {
        page_paragraph(&page, 2, INK_DIM, "note:", *note);
    }
    if (misses_change(result)) {
        page_paragraph(&page, 2, INK_BOLD,
                       "next:", "see to what is not captured, or `apply` undoes it");
    }
    call_show(&page, stdout);
}

static int run_capture(struct call *call, struct error *err)
{
    struct arena *arena = call->arena;
    SCOPED_SOURCE *source = NULL;
    const struct spec *spec = NULL;
    struct draft draft;
    struct capture_result result = { 0 };
    if (selection_open(call, NULL, &source, err) < 0 || select_spec(call, source, &spec, err) < 0 ||
        draft_open(arena, source, provider_platforms(arena, call->run.providers), spec, &draft,
                   err) < 0 ||
        engine_capture(arena, &call->run, &draft, &result, err) < 0 ||
        draft_save(arena, draft.files, err) < 0) {
        return -1;
    }
    show(call, &draft, &result);
    return misses_change(&result) ? STATUS_FAILED : STATUS_OK;
}

const struct subcommand capture_command = {
    .name = "capture",
    .usage = "[PATH] --cluster NAME",
    .summary = "Edit a spec to say what was changed by hand",
    .details = "It reads the cluster, edits only the lines concerned, and commits nothing.\n"
               "It names what it cannot bring back, and then exits 1.\n" PATH_HELP,
    .example = "sconverge capture --cluster campus && git diff",
    .syntax = { FLAGS_SELECT, NULL, 1, false },
    .run = run_capture,
};
