#include "report/rehearsal.h"

#include "base/map.h"
#include "report/markdown.h"
#include "slurm/hostlist.h"
#include "slurm/keys.h"

enum {
    LINE_WIDTH = 96, /* a forge shows about this much of a code block */
    LABEL_WIDTH = 14,
    MOST_SUBJECTS = 8,
    MARKDOWN_FRAME = 1300, /* the heading, the fences and saying what was cut */
};

/* The groups of a cluster's lines, the gravest first. A forge colours a line by its sign. */
static const struct group {
    enum trial_result result;
    bool changed;
    enum ink ink;
    const char *label;
} groups[] = {
    { TRIAL_FAILED, false, INK_RED, "- failed" },
    { TRIAL_NOT_TRIED, true, INK_YELLOW, "! not tried" },
    { TRIAL_STOOD_IN, true, INK_YELLOW, "! stood in" },
    { TRIAL_PASSED, false, INK_GREEN, "+ passed" },
    { TRIAL_NOT_TRIED, false, INK_DIM, "  not tried" },
    { TRIAL_STOOD_IN, false, INK_DIM, "  stood in" },
};

/* Lines after the first repeat the label's sign, and keep its colour. */
static void print_wrapped(struct page *page, const struct group *group, const char *text)
{
    struct arena *arena = page->text.arena;
    const struct strings lines = strings_split(arena, text, "\n");
    const char *label = group->label;
    EACH (line, lines) {
        const struct strings words = strings_split(arena, *line, " \t");
        for (size_t i = 0; i < words.len;) {
            size_t width = page_print(page, group->ink, "  %-*s", LABEL_WIDTH - 2, label);
            do {
                width += page_print(page, INK_PLAIN, " %s", words.items[i++]);
            } while (i < words.len && width + strlen(words.items[i]) < LINE_WIDTH);
            page_end_line(page);
            label = text_slice(arena, label, 1);
        }
    }
}

static bool is_in(const struct group *group, const struct trial *trial)
{
    return trial->result == group->result &&
           (trial->changed == group->changed || trial->result == TRIAL_FAILED);
}

/* Trials with the same detail share a line. */
static void print_group(struct page *page, const struct group *group, struct trials trials,
                        size_t most_subjects)
{
    struct arena *arena = page->text.arena;
    struct map by_detail = { 0 };
    struct strings details = { 0 };
    EACH (trial, trials) {
        if (!is_in(group, trial)) {
            continue;
        }
        struct strings *subjects = map_get(&by_detail, trial->detail);
        if (!subjects) {
            subjects = NEW(arena, struct strings);
            map_put(arena, &by_detail, trial->detail, subjects);
            PUSH(arena, &details, trial->detail);
        }
        PUSH(arena, subjects, trial->subject);
    }
    EACH (detail, details) {
        struct strings subjects = *(struct strings *)map_get(&by_detail, *detail);
        print_wrapped(
            page, group,
            strf(arena, "%s: %s", strings_name_some(arena, subjects, most_subjects), *detail));
    }
}

static const char *verdict_words(enum rehearsal_verdict verdict)
{
    return verdict == REHEARSAL_INCOMPLETE
               ? "incomplete: nothing failed, but what is marked ! was not tried"
               : rehearsal_verdict_name(verdict);
}

static void print_rehearsal(struct page *page, const struct rehearsal *rehearsal,
                            size_t most_subjects)
{
    struct arena *arena = page->text.arena;
    page_print(page, INK_BOLD, "%s", rehearsal->name);
    page_print(page, INK_PLAIN, " (%s): %s", text_or(rehearsal->provider, "invalid"),
               verdict_words(rehearsal_verdict(rehearsal)));
    page_end_line(page);
    if (rehearsal->nodes.len) {
        print_wrapped(page, &(struct group){ .label = "  copy" },
                      strf(arena, "Slurm %s with %s for the cluster's %zu: %s",
                           slurm_version_format(arena, rehearsal->slurm_version),
                           text_count(arena, rehearsal->nodes.len, "node"), rehearsal->real_nodes,
                           hostlist_fold(arena, rehearsal->nodes)));
    }
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        print_group(page, &groups[i], rehearsal->trials, most_subjects);
    }
}

void report_rehearsals(struct page *page, struct rehearsals rehearsals)
{
    EACH (rehearsal, rehearsals) {
        print_rehearsal(page, rehearsal, SIZE_MAX);
    }
    if (!rehearsals.len) {
        page_print(page, INK_PLAIN, "No cluster to rehearse.");
        page_end_line(page);
    }
}

const char *report_rehearsals_markdown(struct arena *arena, struct rehearsals rehearsals)
{
    struct buf out = { .arena = arena };
    struct page page = { .text = { .arena = arena } };
    struct strings counts = { 0 };
    for (enum rehearsal_verdict verdict = REHEARSAL_FAILED; verdict <= REHEARSAL_PASSED;
         verdict++) {
        size_t count = 0;
        EACH (rehearsal, rehearsals) {
            if (rehearsal_verdict(rehearsal) == verdict) {
                count++;
                print_rehearsal(&page, rehearsal, MOST_SUBJECTS);
            }
        }
        if (count) {
            PUSH(arena, &counts,
                 strf(arena, "%s for %s", rehearsal_verdict_name(verdict),
                      text_count(arena, count, "cluster")));
        }
    }
    buf_printf(&out, "### Rehearsal on real Slurm: %s\n",
               text_or(strings_join(arena, counts, "; "), "no cluster to rehearse"));
    if (rehearsals.len) {
        markdown_add_block(&out, &page, REHEARSAL_MARKDOWN_BYTES - MARKDOWN_FRAME);
    }
    buf_puts(&out, "\n");
    return buf_text(&out);
}
