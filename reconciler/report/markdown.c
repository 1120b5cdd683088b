#include "report/markdown.h"

#include <string.h>

#include "base/map.h"
#include "plan/rows.h"
#include "report/diagnostics.h"
#include "report/forecast.h"
#include "report/review.h"

enum {
    LONGEST_LINE = 400,
    LONGEST_SPAN = 120,
    MOST_ROWS = 40,
    MOST_CURRENCIES = 5,
    LEAST_SHARE = 2500, /* the fewest bytes that a cluster's block gets */
    LEAST_DIFF = 500,
    MOST_DIFF = 8000,
    NOTES_BYTES = 4000,
    DIAGNOSTICS_BYTES = 15000,
    BLOCK_FRAME = 2 * LONGEST_LINE + 400, /* the fences, a heading, and saying what was cut */
};

/* The counts for one plan, or for all of them. */
struct tally {
    const struct plan *plan;
    size_t changes, approvals, windows, notes, errors;
    enum impact impact;
    struct map jobs, users;
    struct map ended, stranded; /* subsets of `jobs` */
    bool jobs_unknown, grants_root;
};

struct tallies {
    VEC(struct tally);
};

static const char *shorten(struct arena *arena, const char *text, size_t most)
{
    return strlen(text) <= most ? text : strf(arena, "%s [cut]", text_head(arena, text, most));
}

/* As inline code that is safe in a table's cell too. */
static const char *span(struct arena *arena, const char *text)
{
    char *safe = text_printable(arena, shorten(arena, text, LONGEST_SPAN), false);
    for (char *at = safe; (at = strpbrk(at, "`|[<")); at++) {
        *at = '?';
    }
    return strf(arena, "`%s`", safe);
}

static void add_cut_notice(struct buf *out, size_t count, const char *noun)
{
    buf_printf(out, "\n**Cut to fit a comment: %s.** `--format text` has them all.\n",
               text_count(out->arena, count, noun));
}

void markdown_add_block(struct buf *out, const struct page *page, size_t room)
{
    struct arena *arena = out->arena;
    const struct strings lines = strings_split(arena, buf_text(&page->text), "\n");
    struct buf body = { .arena = arena };
    size_t shown = 0;
    for (; shown < lines.len; shown++) {
        /* Drop the indent: a forge colours a diff's line by the + or - in its first column. */
        const char *line = lines.items[shown];
        line = shorten(arena, text_or(text_after(line, "  "), line), LONGEST_LINE);
        if (body.len + strlen(line) >= room) {
            break;
        }
        buf_printf(&body, "%s\n", line);
    }
    struct buf fence = { .arena = arena };
    buf_puts(&fence, "```");
    while (strstr(buf_text(&body), buf_text(&fence))) {
        buf_puts(&fence, "`");
    }
    buf_printf(out, "\n%sdiff\n%s%s\n", buf_text(&fence), buf_text(&body), buf_text(&fence));
    if (shown < lines.len) {
        add_cut_notice(out, lines.len - shown, "more line");
    }
}

static void tally_add(struct arena *arena, struct tally *tally, const struct plan *plan)
{
    const struct steps rows = plan_printed_rows(arena, plan);
    tally->changes += rows.len;
    tally->grants_root |= report_grants_root(plan);
    tally->notes += plan->notes.len;
    tally->errors += plan->errors.len;
    EACH (step, rows) {
        tally->approvals += step->hold.reason == HOLD_APPROVAL;
        tally->windows += step->hold.reason == HOLD_WINDOW;
    }
    EACH (step, plan->steps) {
        tally->impact = step->method.impact > tally->impact ? step->method.impact : tally->impact;
        tally->jobs_unknown |= step->method.drains && !step->jobs_known;
        EACH (job, step->jobs) {
            const char *key = strf(arena, "%s %s", plan->name, job->id);
            map_put(arena, &tally->jobs, key, job);
            if (job->effect != EFFECT_WAITS) {
                map_put(arena, job->effect == EFFECT_ENDED ? &tally->ended : &tally->stranded, key,
                        job);
            }
            map_put(arena, &tally->users, text_or(job->user, "-"), job);
        }
    }
}

/* Errors first, then root and impact, so that the least important clusters are the ones cut. */
static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (!a->errors != !b->errors) {
        return a->errors ? -1 : 1;
    }
    if (a->grants_root != b->grants_root) {
        return a->grants_root ? -1 : 1;
    }
    if (a->impact != b->impact) {
        return a->impact > b->impact ? -1 : 1;
    }
    return strcmp(a->plan->name, b->plan->name);
}

static const char *jobs_text(struct arena *arena, const struct tally *tally)
{
    if (!tally->jobs.len) {
        return tally->jobs_unknown ? "unknown" : "none";
    }
    return strf(arena, "%s%s of %s", tally->jobs_unknown ? "at least " : "",
                text_count(arena, tally->jobs.len, "job"),
                text_count(arena, tally->users.len, "user"));
}

/* Granting root disturbs no job, but "impact none" would hide it from a reviewer. */
static const char *impact_text(struct arena *arena, const struct tally *tally, const char *label)
{
    const char *impact = strf(arena, "%s%s", label, impact_name(tally->impact));
    if (!tally->grants_root) {
        return impact;
    }
    return tally->impact == IMPACT_NONE ? "**grants root**"
                                        : strf(arena, "%s, **grants root**", impact);
}

static void add_verdict(struct buf *out, const struct review *review, const struct tally *all,
                        size_t clusters)
{
    struct arena *arena = out->arena;
    struct strings parts = { 0 };
    if (review->diags->errors) {
        PUSH(arena, &parts,
             strf(arena, "invalid, with %s", text_count(arena, review->diags->errors, "error")));
    } else if (all->errors) {
        PUSH(arena, &parts,
             strf(arena, "failed, with %s", text_count(arena, all->errors, "error")));
    }
    if (all->changes) {
        PUSH(arena, &parts,
             strf(arena, "%s in %s, %s", text_count(arena, all->changes, "change"),
                  text_count(arena, clusters, "cluster"), impact_text(arena, all, "impact ")));
    } else if (!parts.len) {
        PUSH(arena, &parts,
             review->base && all->notes ? "no steps, but see the notes" : "no changes");
    }
    if (all->approvals) {
        PUSH(arena, &parts,
             strf(arena, "%s to approve", text_count(arena, all->approvals, "step")));
    }
    if (all->windows) {
        PUSH(arena, &parts,
             strf(arena, "%s waiting for a window", text_count(arena, all->windows, "step")));
    }
    if (all->jobs.len) {
        PUSH(arena, &parts, strf(arena, "%s in the way", jobs_text(arena, all)));
    }
    if (all->ended.len) {
        PUSH(arena, &parts, strf(arena, "%zu would be ended", all->ended.len));
    }
    if (all->stranded.len) {
        PUSH(arena, &parts, strf(arena, "%zu would be stranded", all->stranded.len));
    }
    if (review->diags->warnings) {
        PUSH(arena, &parts, text_count(arena, review->diags->warnings, "warning"));
    }
    buf_printf(out, "### sconverge: %s\n\n", strings_join(arena, parts, "; "));
}

static void add_costs(struct buf *out, struct tallies tallies)
{
    struct arena *arena = out->arena;
    struct {
        VEC(struct cost);
    } totals = { 0 };
    size_t unpriced = 0;
    EACH (tally, tallies) {
        const struct cost *cost = &tally->plan->cost;
        size_t i = 0;
        while (i < totals.len && !text_equal(totals.items[i].currency, cost->currency)) {
            i++;
        }
        if (!cost->known || i == MOST_CURRENCIES) {
            unpriced++;
        } else if (i == totals.len) {
            PUSH(arena, &totals, *cost);
        } else {
            totals.items[i].before += cost->before;
            totals.items[i].after += cost->after;
        }
    }
    struct strings changes = { 0 };
    EACH (total, totals) {
        const char *change = report_cost_change(arena, total, true);
        if (change) {
            PUSH(arena, &changes, span(arena, change));
        }
    }
    if (changes.len) {
        buf_printf(out, "Cost: %s%s. ", strings_join(arena, changes, " and "),
                   unpriced
                       ? strf(arena, ", not counting %s", text_count(arena, unpriced, "cluster"))
                       : "");
    }
}

/* Each cluster's own forecast is in its block, with its cost. */
static void add_idle_time(struct buf *out, struct tallies tallies)
{
    struct forecast total = { 0 };
    bool complete = true;
    EACH (tally, tallies) {
        const struct forecast *forecast = &tally->plan->forecast;
        total.idle_gpu_hours += forecast->nodes ? forecast->idle_gpu_hours : 0;
        complete &= !forecast->nodes || forecast->idle_gpu_hours >= 0;
    }
    const char *idle = report_forecast_idle(out->arena, &total);
    if (idle && complete) {
        buf_printf(out, "Rolling it out %s. ", idle);
    }
}

static void add_table(struct buf *out, struct tallies tallies)
{
    struct arena *arena = out->arena;
    buf_puts(out, "\n| Cluster | Changes | Impact | To approve | Jobs in the way | Cost |\n"
                  "|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < tallies.len && i < MOST_ROWS; i++) {
        const struct tally *tally = &tallies.items[i];
        const struct plan *plan = tally->plan;
        const char *change = report_cost_change(arena, &plan->cost, true);
        const char *cost = plan->cost.known ? "same" : "unknown";
        buf_printf(out, "| %s | %zu%s | ", span(arena, plan->name), tally->changes,
                   tally->notes ? strf(arena, ", %s", text_count(arena, tally->notes, "note"))
                                : "");
        if (tally->changes) {
            buf_printf(out, "%s | %zu | %s", impact_text(arena, tally, ""), tally->approvals,
                       jobs_text(arena, tally));
        } else {
            buf_printf(out, "%s | - | -", tally->errors ? "**cannot plan**" : "-");
        }
        buf_printf(out, " | %s |\n", change ? span(arena, change) : cost);
    }
    if (tallies.len > MOST_ROWS) {
        buf_printf(out, "\n**Cut from the table: %s.**\n",
                   text_count(arena, tallies.len - MOST_ROWS, "more cluster"));
    }
}

static void add_diagnostics(struct buf *out, const struct diags *diags)
{
    struct diags ordered = { .arena = out->arena };
    for (int errors = 1; errors >= 0; errors--) {
        EACH (diag, *diags) {
            if ((diag->severity == SEVERITY_ERROR) == errors) {
                PUSH(out->arena, &ordered, *diag);
            }
        }
    }
    struct page page = { .text = { .arena = out->arena } };
    report_diagnostics(&page, &ordered);
    /*
     * markdown_add_block strips two spaces where a line has them, so indent all lines to keep
     * carets aligned.
     */
    struct page indented = { .text = { .arena = out->arena } };
    const struct strings lines = strings_split(out->arena, buf_text(&page.text), "\n");
    EACH (line, lines) {
        buf_printf(&indented.text, "  %s\n", *line);
    }
    markdown_add_block(out, &indented, DIAGNOSTICS_BYTES);
}

/*
 * A block for each file, so that the forge colours its lines. They share what is left before `end`,
 * and so a large diff displaces no step and no other file.
 */
static void add_diffs(struct buf *out, const struct plan *plan, size_t end)
{
    struct arena *arena = out->arena;
    struct named_texts diffs = { 0 };
    EACH (step, plan->steps) {
        if (step->diff) {
            PUSH(arena, &diffs, { step->target, step->diff });
        }
    }
    EACH (diff, plan->diffs) {
        PUSH(arena, &diffs, *diff);
    }
    for (size_t count = diffs.len; count > 0; count--) {
        const struct named_text *diff = &diffs.items[diffs.len - count];
        if (out->len + BLOCK_FRAME + LEAST_DIFF > end) {
            add_cut_notice(out, count, "diff");
            return;
        }
        size_t share = (end - out->len - BLOCK_FRAME) / count;
        struct page page = { .text = { .arena = arena } };
        report_diff(&page, 2, diff->text);
        buf_printf(out, "\n%s\n", span(arena, diff->name));
        markdown_add_block(out, &page,
                           share < LEAST_DIFF  ? LEAST_DIFF
                           : share > MOST_DIFF ? MOST_DIFF
                                               : share);
    }
}

/* The order in which steps are kept when not all fit. */
static int gravity(const struct step *step)
{
    return step->grants_root ? IMPACT_DESTRUCTIVE : (int)step->method.impact;
}

static void add_plan(struct buf *out, const struct plan *plan, size_t room)
{
    struct arena *arena = out->arena;
    struct page page = { .text = { .arena = arena }, .program = "sconverge" };
    report_plan_steps(&page, plan, false);
    report_plan_remarks(&page, plan);
    if (page.text.len >= room) {
        const struct steps rows = plan_printed_rows(arena, plan);
        struct plan gravest = *plan;
        gravest.steps = (struct steps){ 0 };
        for (int impact = IMPACT_DESTRUCTIVE; impact >= IMPACT_NONE; impact--) {
            EACH (step, rows) {
                if (gravity(step) == impact) {
                    PUSH(arena, &gravest.steps, *step);
                }
            }
        }
        page.text = (struct buf){ .arena = arena };
        report_plan_remarks(&page, plan);
        report_plan_steps(&page, &gravest, false);
    }
    size_t end = out->len + room;
    buf_printf(out, "\n#### %s (%s)\n", span(arena, plan->name),
               text_or(plan->provider, "invalid"));
    markdown_add_block(out, &page, room);
    add_diffs(out, plan, end);
}

static void add_plans(struct buf *out, struct tallies tallies)
{
    for (size_t i = 0; i < tallies.len; i++) {
        size_t left = MARKDOWN_BYTES - out->len;
        if (left < LEAST_SHARE + 2 * BLOCK_FRAME) {
            add_cut_notice(out, tallies.len - i, "more cluster");
            return;
        }
        size_t share = (left - 2 * (size_t)BLOCK_FRAME) / (tallies.len - i);
        /* An invalid cluster's errors are among the diagnostics. */
        if (tallies.items[i].plan->provider) {
            add_plan(out, tallies.items[i].plan, share > LEAST_SHARE ? share : LEAST_SHARE);
        }
    }
}

const char *report_review_markdown(struct arena *arena, const struct review *review)
{
    struct buf out = { .arena = arena };
    struct tally all = { 0 };
    struct tallies tallies = { 0 };
    size_t changing = 0;
    EACH (plan, review->plans) {
        struct tally tally = { .plan = *plan };
        tally_add(arena, &tally, *plan);
        tally_add(arena, &all, *plan);
        changing += tally.changes > 0;
        if ((*plan)->name && review_concerns(*plan)) {
            PUSH(arena, &tallies, tally);
        }
    }
    SORT(&tallies, compare_tallies);
    add_verdict(&out, review, &all, changing);
    add_costs(&out, tallies);
    add_idle_time(&out, tallies);
    buf_printf(
        &out, "Compared %s with %s.%s\n", text_count(arena, review->plans.len, "spec"),
        review->base ? span(arena, revision_short(arena, review->base)) : "the live clusters",
        review->base && all.jobs_unknown && !all.errors ? " `--live` would list the jobs." : "");
    if (review->notes.len) {
        struct page page = { .text = { .arena = arena } };
        report_review(&page, &(struct review){ .notes = review->notes });
        markdown_add_block(&out, &page, NOTES_BYTES);
    }
    if (tallies.len) {
        add_table(&out, tallies);
    }
    if (review->diags->len) {
        add_diagnostics(&out, review->diags);
    }
    add_plans(&out, tallies);
    return buf_text(&out);
}
