#include "report/diagnostics.h"

const char *report_place(struct arena *arena, const struct diag *diag)
{
    return diag->line ? strf(arena, "%s:%u:%u", diag->file, diag->line, diag->column) : diag->file;
}

static void print_source(struct page *page, const struct diag *diag, enum ink ink)
{
    size_t margin = page_print(page, INK_DIM, "%5u |", diag->line);
    size_t width = page_print(page, INK_PLAIN, " %s", diag->source_line);
    page_end_line(page);
    struct buf marks = { .arena = page->text.arena };
    buf_puts(&marks, "^");
    for (size_t i = 1; i < diag->length && diag->column + i < width; i++) {
        buf_puts(&marks, "~");
    }
    page_print(page, INK_DIM, "%*s", (int)margin, "|");
    page_print(page, ink, "%*s%s", (int)diag->column, "", buf_text(&marks));
    page_end_line(page);
}

void report_diagnostics(struct page *page, const struct diags *diags)
{
    EACH (diag, *diags) {
        enum ink ink = diag->severity == SEVERITY_ERROR ? INK_RED : INK_YELLOW;
        page_print(page, INK_BOLD, "%s: ", report_place(page->text.arena, diag));
        page_print(page, ink, "%s:", severity_name(diag->severity));
        page_print(page, INK_PLAIN, " %s", diag->message);
        page_end_line(page);
        if (diag->source_line) {
            print_source(page, diag, ink);
        }
        if (diag->hint) {
            page_paragraph(page, 2, INK_GREEN, "hint:", diag->hint);
        }
    }
}
