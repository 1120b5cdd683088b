#include "report/history.h"

#include "base/clock.h"
#include "report/json.h"
#include "report/page.h"

enum {
    DETAIL_INDENT = 4
};

/* "3f2a9c1d0b7e Mei Chen", or "drift". */
static const char *cause_of(struct arena *arena, const char *revision, const char *author,
                            bool drift)
{
    if (drift && !revision) {
        return "drift";
    }
    const char *name = author ? text_slice(arena, author, strcspn(author, "<")) : "";
    return text_trim(arena, strf(arena, "%s %s", revision_short(arena, revision), name));
}

/* One operation can make the changes of several commits, and undo drift too. */
static void print_changes(struct page *page, const struct event *event)
{
    struct arena *arena = page->text.arena;
    SCOPED(json_t) *changes = event->changes ? json_loads(event->changes, 0, NULL) : NULL;
    size_t i = 0;
    const json_t *change = NULL;
    json_array_foreach (changes, i, change) {
        const char *revision = json_get_text(arena, change, "revision");
        bool drift = json_get_bool(change, "drift");
        if (!text_equal(revision, event->revision)) {
            const char *subject = json_get_text(arena, change, "subject");
            page_print(page, INK_PLAIN, "%*s%s %s is from %s%s%s", DETAIL_INDENT, "",
                       text_or(json_get_text(arena, change, "op"), "-"),
                       text_or(json_get_text(arena, change, "target"), "-"),
                       cause_of(arena, revision, json_get_text(arena, change, "author"), drift),
                       subject ? ": " : "", text_or(subject, ""));
            page_end_line(page);
        }
        const struct strings diff =
            strings_split(arena, drift ? json_get_text(arena, change, "diff") : NULL, "\n");
        EACH (line, diff) {
            page_print(page, INK_PLAIN, "%*s%s", DETAIL_INDENT, "", *line);
            page_end_line(page);
        }
    }
}

static const char *text_of_page(struct arena *arena, struct events events, bool first)
{
    struct table table = { 0 };
    table_add(arena, &table, ARGV("TIME", "CLUSTER", "BY", "REVISION", "RESULT", "CHANGE"));
    EACH (event, events) {
        const char *change = text_or(event->summary, "-");
        if (text_or(event->detail, NULL)) {
            change = strf(arena, "%s (%s)", change, event->detail);
        }
        table_add(arena, &table,
                  ARGV(event->started ? time_format_local(arena, event->started, "%F %T") : "-",
                       event->cluster, text_or(event->actor, "-"),
                       cause_of(arena, event->revision, event->author, event->drift), event->result,
                       change));
    }
    struct page aligned = { .text.arena = arena };
    page_table(&aligned, 0, table);
    const struct strings rows = strings_split(arena, buf_text(&aligned.text), "\n");

    struct page page = { .text.arena = arena };
    buf_printf(&page.text, "%s%s", first ? rows.items[0] : "", first ? "\n" : "");
    for (size_t i = 0; i < events.len; i++) {
        const struct event *event = &events.items[i];
        buf_printf(&page.text, "%s\n", rows.items[i + 1]);
        if (event->subject && !(i && text_equal(event[-1].revision, event->revision))) {
            page_paragraph(&page, DETAIL_INDENT, INK_PLAIN, "commit:", event->subject);
        }
        if (event->revision && event->head && !event->author) {
            page_paragraph(&page, DETAIL_INDENT, INK_PLAIN, "commit:",
                           "unknown, as after a force-push; this is the one that was converged");
        }
        print_changes(&page, event);
    }
    return buf_text(&page.text);
}

static int put(const struct history_report *report, const char *text, struct error *err)
{
    return fputs(text, report->stream) < 0 || fflush(report->stream) != 0
               ? fail_errno(err, "cannot write the history")
               : 0;
}

static int print_page(void *context, struct events events, struct error *err)
{
    SCOPED_ARENA(arena);
    struct history_report *report = context;
    bool first = !report->count;
    report->count += events.len;
    return put(report,
               (report->json ? report_history_json_page : text_of_page)(arena, events, first), err);
}

int report_history(struct history_report *report, struct history_source source,
                   const struct history_query *query, struct error *err)
{
    SCOPED_ARENA(arena);
    if (history_each_page(source, query, print_page, report, err) < 0) {
        return -1;
    }
    return report->json ? put(report, report_history_json_end(arena, !report->count), err) : 0;
}
