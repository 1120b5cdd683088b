#include "report/plan.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "plan/rows.h"
#include "report/forecast.h"
#include "slurm/hostlist.h"
#include "slurm/timelimit.h"
#include "source/unified_diff.h"

enum {
    NOTE_COLUMN = 70,
    STEP_INDENT = 2,
    HOLD_INDENT = 6,
    JOB_INDENT = 8,
    JOBS_SHOWN = 10,
};

static const struct {
    const char *label;
    const char *advice; /* what to do if `apply` ends with this hold */
} holds[] = {
    [HOLD_JOBS] = { "waits for jobs", "run this again when the jobs have ended" },
    [HOLD_WINDOW] = { "waits for a window", "run this again inside one of policy.windows" },
    [HOLD_APPROVAL] = { "needs approval", NULL },
    [HOLD_MANUAL] = { "needs a person", NULL },
    [HOLD_PAUSED] = { "paused", NULL },
    [HOLD_UNREACHABLE] = { "unreachable", "run this again when the hosts answer" },
    [HOLD_PROVIDER] = { "waits for the provider", "run this again, or give a longer --timeout" },
    [HOLD_SOAK] = { "waits for its canary", "run this again when policy.soak has passed" },
    [HOLD_AFTER] = { "waits for another cluster", "run this again later; `apply` does not wait" },
    [HOLD_BEHIND] = { "may have a newer change", "run this again with the branch's newest commit" },
};

static const char *money(struct arena *arena, double change, const char *currency)
{
    double cents = round(fabs(change) * 100);
    bool whole = cents >= 100 * 100 || fmod(cents, 100) < 1;
    return strf(arena, "%c%s%s%s", change < 0 ? '-' : '+',
                number_grouped(arena, fabs(change), whole ? 0 : 2), currency ? " " : "",
                text_or(currency, ""));
}

const char *report_cost_change(struct arena *arena, const struct cost *cost, bool monthly)
{
    double change = cost->after - cost->before;
    if (!cost->known || round(fabs(change) * 100) < 1) {
        return NULL;
    }
    const char *hour = money(arena, change, cost->currency);
    const char *month = money(arena, change * HOURS_PER_MONTH, cost->currency);
    return monthly ? strf(arena, "%s/h, %s/month", hour, month) : strf(arena, "%s/h", hour);
}

static void end_with_note(struct page *page, size_t width, enum ink ink, const char *note)
{
    if (note) {
        page_pad(page, width, NOTE_COLUMN);
        page_print(page, ink, "%s", note);
    }
    page_end_line(page);
}

static void print_title(struct page *page, const struct plan *plan, enum ink ink,
                        const char *verdict, bool monthly)
{
    size_t width = page_print(page, INK_BOLD, "%s", text_or(plan->name, "(unnamed)"));
    if (plan->provider) {
        width += page_print(page, INK_PLAIN, " (%s)", plan->provider);
    }
    width += page_print(page, INK_PLAIN, ": ");
    width += page_print(page, ink, "%s", verdict);
    const char *cost = report_cost_change(page->text.arena, &plan->cost, monthly);
    end_with_note(page, width, INK_PLAIN, cost ? strf(page->text.arena, "cost %s", cost) : NULL);
}

static void print_heading(struct page *page, const struct plan *plan, enum ink ink,
                          const char *verdict)
{
    print_title(page, plan, ink, verdict, false);
}

/* What follows "waits for 2 jobs": the work that is at stake, and their time limits. */
static const char *jobs_outlook(struct arena *arena, struct jobs jobs, int64_t now)
{
    double gpu_hours = 0;
    int64_t free_at = 0;
    bool endless = false;
    bool unknown = false;
    EACH (job, jobs) {
        if (!job->pending) {
            gpu_hours += (double)job->gpus * (double)job->elapsed_seconds / 3600;
            endless |= job->limit_seconds == TIMELIMIT_UNLIMITED;
        }
        unknown |= job->pending || !job->end_time;
        free_at = job->end_time > free_at ? job->end_time : free_at;
    }
    struct buf out = { .arena = arena };
    if (gpu_hours >= 1) {
        const char *hours = number_grouped(arena, gpu_hours, 0);
        buf_printf(&out, " (%s GPU-hour%s so far)", hours, text_equal(hours, "1") ? "" : "s");
    }
    if (endless) {
        buf_puts(&out, "; no time limit says when");
    } else if (!unknown) {
        buf_printf(&out, "; %s time limit ends at %s", jobs.len == 1 ? "its" : "the last",
                   report_clock_time(arena, free_at, now));
    }
    return buf_text(&out);
}

static void print_job_rows(struct page *page, struct jobs jobs)
{
    struct arena *arena = page->text.arena;
    struct table table = { 0 };
    for (size_t i = 0; i < jobs.len && i < JOBS_SHOWN; i++) {
        const struct job *job = &jobs.items[i];
        const char *progress =
            strf(arena, "%s of %s", timelimit_format(arena, job->elapsed_seconds),
                 timelimit_format(arena, job->limit_seconds));
        table_add(arena, &table,
                  ARGV(job->id, text_or(job->user, "-"), text_or(job->name, "-"),
                       job->pending ? "pending" : hostlist_fold(arena, job->nodes),
                       job->pending ? text_or(job->reason, NULL) : progress));
    }
    page_table(page, JOB_INDENT, table);
    if (jobs.len > JOBS_SHOWN) {
        page_paragraph(page, JOB_INDENT, INK_PLAIN, "and",
                       strf(arena, "%zu more; --format json lists all", jobs.len - JOBS_SHOWN));
    }
}

/* A NULL cause selects the jobs that the step waits for. */
static struct jobs jobs_with_cause(struct arena *arena, const struct step *step, const char *cause)
{
    struct jobs jobs = { 0 };
    EACH (job, step->jobs) {
        if (text_equal(job->cause, cause)) {
            PUSH(arena, &jobs, *job);
        }
    }
    return jobs;
}

static void print_harmed_jobs(struct page *page, const struct step *step)
{
    struct arena *arena = page->text.arena;
    struct strings told = { 0 };
    EACH (job, step->jobs) {
        if (job->cause && !strings_contain(told, job->cause)) {
            struct jobs jobs = jobs_with_cause(arena, step, job->cause);
            PUSH(arena, &told, job->cause);
            page_paragraph(page, HOLD_INDENT, INK_RED,
                           strf(arena, "%s %s:", text_count(arena, jobs.len, "job"),
                                job_effect_name(job->effect)),
                           job->cause);
            print_job_rows(page, jobs);
        }
    }
}

/* A detail such as "waits for the window that opens at..." already includes the reason. */
static void print_hold(struct page *page, const struct hold *hold)
{
    const char *label = holds[hold->reason].label;
    if (!hold->detail || text_after(hold->detail, "waits ") || text_after(hold->detail, label)) {
        page_paragraph(page, HOLD_INDENT, INK_YELLOW, text_or(hold->detail, label), NULL);
    } else {
        page_paragraph(page, HOLD_INDENT, INK_YELLOW, strf(page->text.arena, "%s:", label),
                       hold->detail);
    }
}

/* What a hold says beyond the count of its jobs, such as a reservation or a deadline; or NULL. */
static const char *beyond_jobs(struct arena *arena, const struct step *step, size_t count)
{
    const char *counted = strf(arena, "waits for %s", text_count(arena, count, "job"));
    const char *rest = text_after(step->hold.detail, counted);
    return rest ? text_or(rest + strspn(rest, "; "), NULL) : step->hold.detail;
}

void report_diff(struct page *page, int indent, const char *diff)
{
    const struct strings lines = strings_split(page->text.arena, strstr(diff, "\n@@"), "\n");
    EACH (line, lines) {
        enum ink ink = **line == '+' ? INK_GREEN : **line == '-' ? INK_RED : INK_DIM;
        page_print(page, INK_PLAIN, "%*s", indent, "");
        if (text_equal(*line, HIDDEN_CHANGE)) {
            page_print(page, INK_YELLOW, "!%s", *line + 1);
        } else {
            page_print(page, ink, "%s", *line);
        }
        page_end_line(page);
    }
}

static void print_step(struct page *page, const struct plan *plan, const struct step *step)
{
    static const char signs[] = { [VERB_ADD] = '+', [VERB_CHANGE] = '~', [VERB_REMOVE] = '-' };
    static const enum ink inks[] = {
        [VERB_ADD] = INK_GREEN, [VERB_CHANGE] = INK_YELLOW, [VERB_REMOVE] = INK_RED
    };
    const char *op = step->op == OP_IMAGE_UPDATE ? "image" : op_name(step->op);
    size_t width = page_print(page, inks[step->verb], "  %c %-11s", signs[step->verb], op);
    width += page_print(page, INK_PLAIN, " %s  %s", step->target, step->summary);
    bool destructive = step->method.impact == IMPACT_DESTRUCTIVE;
    const char *note = text_or(step->method.note, step->method.drains ? "drains first" : NULL);
    note = text_equal(note, step->hold.detail) ? NULL : note;
    end_with_note(page, width, destructive ? INK_RED : INK_DIM,
                  text_or(note, destructive ? "destructive" : NULL));

    struct arena *arena = page->text.arena;
    struct jobs awaited = jobs_with_cause(arena, step, NULL);
    bool for_jobs = step->hold.reason == HOLD_JOBS && step->jobs.len;
    if (step->grants_root) {
        page_paragraph(page, HOLD_INDENT, INK_RED, "grants root to", step->grants_root);
    }
    if (step->hold.reason != HOLD_NONE && !for_jobs) {
        print_hold(page, &step->hold);
    }
    if (awaited.len) {
        const char *label = step->op == OP_USER ? "the user still has" : "in its way:";
        page_paragraph(page, HOLD_INDENT, INK_YELLOW, for_jobs ? "waits for" : label,
                       strf(arena, "%s%s", text_count(arena, awaited.len, "job"),
                            jobs_outlook(arena, awaited, plan->time)));
        print_job_rows(page, awaited);
    }
    print_harmed_jobs(page, step);
    const char *more = for_jobs ? beyond_jobs(arena, step, awaited.len) : NULL;
    if (more) {
        page_paragraph(page, HOLD_INDENT, INK_YELLOW, more, NULL);
    }
}

void report_plan_steps(struct page *page, const struct plan *plan, bool with_diffs)
{
    const struct steps rows = plan_printed_rows(page->text.arena, plan);
    EACH (step, rows) {
        print_step(page, plan, step);
        if (with_diffs && step->diff) {
            report_diff(page, HOLD_INDENT, step->diff);
        }
    }
}

bool report_grants_root(const struct plan *plan)
{
    EACH (step, plan->steps) {
        if (step->grants_root) {
            return true;
        }
    }
    return false;
}

void report_plan_remarks(struct page *page, const struct plan *plan)
{
    report_forecast(page, plan);
    EACH (note, plan->notes) {
        page_paragraph(page, STEP_INDENT, INK_DIM, "note:", *note);
    }
    if (plan->stalled) {
        page_paragraph(page, STEP_INDENT, INK_YELLOW,
                       "stalled:", "jobs have held a change past policy.drainDeadline");
    }
    EACH (error, plan->errors) {
        page_paragraph(page, STEP_INDENT, INK_RED, "error:", *error);
    }
    if (plan->digest) {
        page_paragraph(page, STEP_INDENT, INK_BOLD, "to approve:",
                       strf(page->text.arena, "run `%s approve %s`, or apply with --approve %s",
                            page->program, plan->digest, plan->digest));
    }
}

static void print_body(struct page *page, const struct plan *plan)
{
    report_plan_steps(page, plan, true);
    report_plan_remarks(page, plan);
    EACH (diff, plan->diffs) {
        page_paragraph(page, STEP_INDENT, INK_DIM, "diff:", diff->name);
        report_diff(page, HOLD_INDENT, diff->text);
    }
}

static void print_plan(struct page *page, const struct plan *plan, bool compared)
{
    size_t changes = plan_printed_rows(page->text.arena, plan).len;
    if (changes) {
        struct arena *arena = page->text.arena;
        bool root = report_grants_root(plan);
        print_title(
            page, plan, root ? INK_RED : INK_PLAIN,
            strf(arena, "%s%s", text_count(arena, changes, "change"), root ? ", grants root" : ""),
            compared);
    } else if (plan->errors.len) {
        print_heading(page, plan, INK_RED, "cannot plan");
    } else if (compared && plan->notes.len) {
        print_title(page, plan, INK_YELLOW, "no steps, but see the notes", true);
    } else if (plan->unsettled) {
        print_heading(page, plan, INK_YELLOW, "no steps, but not settled");
    } else {
        print_heading(page, plan, INK_GREEN, "no changes");
    }
    print_body(page, plan);
}

void report_plan(struct page *page, const struct plan *plan)
{
    print_plan(page, plan, false);
}

void report_compared_plan(struct page *page, const struct plan *plan)
{
    print_plan(page, plan, true);
}

static const char *advice_for(const struct page *page, const struct plan *plan,
                              const struct hold *hold)
{
    if (hold->reason == HOLD_MANUAL) {
        return strf(page->text.arena,
                    "do what is asked above; run `%s resolve --cluster %s` if the step stays "
                    "after that",
                    page->program, plan->name);
    }
    if (hold->reason != HOLD_PAUSED) {
        return holds[hold->reason].advice;
    }
    if (plan->pause_source == PAUSED_BY_COMMAND) {
        return strf(page->text.arena, "run `%s unpause` once the pause may end, then this again",
                    page->program);
    }
    return plan->pause_source == PAUSED_BY_SELF_HEAL
               ? "run apply to undo the drift, or make the spec say the same"
               : "set policy.paused to false, then run this again";
}

static void print_advice(struct page *page, const struct plan *plan)
{
    struct strings given = { 0 };
    EACH (step, plan->steps) {
        const char *advice = advice_for(page, plan, &step->hold);
        if (advice && !strings_contain(given, advice)) {
            PUSH(page->text.arena, &given, advice);
            page_paragraph(page, STEP_INDENT, INK_BOLD, "next:", advice);
        }
    }
    if (!given.len && !plan->digest && !plan->errors.len) {
        page_paragraph(page, STEP_INDENT, INK_BOLD, "next:", holds[HOLD_PROVIDER].advice);
    }
}

void report_outcome(struct page *page, const struct plan *plan)
{
    struct arena *arena = page->text.arena;
    enum verdict verdict = plan_verdict(plan);
    if (verdict == VERDICT_CONVERGED) {
        print_heading(page, plan, INK_GREEN, "converged");
        print_body(page, plan);
        if (plan->access) {
            page_paragraph(page, STEP_INDENT, INK_DIM, "log in:", plan->access);
        }
        return;
    }
    size_t changes = plan_printed_rows(page->text.arena, plan).len;
    const char *left =
        changes ? strf(arena, ", %s left", text_count(arena, changes, "change")) : "";
    bool failed = verdict == VERDICT_FAILED;
    print_heading(page, plan, failed ? INK_RED : INK_YELLOW,
                  strf(arena, "%s%s", failed ? "failed" : "not converged", left));
    print_body(page, plan);
    print_advice(page, plan);
}
