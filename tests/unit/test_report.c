#include "sandbox.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "report/diagnostics.h"
#include "report/json.h"
#include "report/status.h"
#include "slurm/timelimit.h"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    NOON = 10 * DAY + 12 * HOUR,
};

static struct page page;

static int enter(void **state)
{
    int result = sandbox_enter(state);
    page = (struct page){ .text = { .arena = sandbox.arena }, .program = "sconverge" };
    setenv("TZ", "UTC", 1);
    tzset();
    return result;
}

static struct job training_job(void)
{
    return (struct job){
        .id = "4121",
        .user = "mei",
        .name = "llama-pretrain",
        .nodes = strings_split(sandbox.arena, "gpu01 gpu02 gpu03", " "),
        .gpus = 24,
        .elapsed_seconds = 2 * DAY + 9 * HOUR + 12 * 60 + 40,
        .limit_seconds = 3L * DAY,
        .end_time = NOON + 2 * HOUR + 20 * 60,
    };
}

static struct plan *held_plan(void)
{
    struct plan *plan = NEW(sandbox.arena, struct plan);
    *plan = (struct plan){ .name = "research", .provider = "ssh", .time = NOON };
    struct step image = {
        .op = OP_IMAGE_UPDATE,
        .verb = VERB_CHANGE,
        .target = "gpu[01-04]",
        .summary = "v1 -> v2, 1 node at a time",
        .method = { .drains = true },
        .hold = { HOLD_JOBS, "waits for 1 job" },
    };
    PUSH(sandbox.arena, &image.jobs, training_job());
    PUSH(sandbox.arena, &plan->steps, image);
    return plan;
}

static const char *shown(void (*print)(struct page *, const struct plan *), const struct plan *plan)
{
    page.text = (struct buf){ .arena = sandbox.arena };
    print(&page, plan);
    return buf_text(&page.text);
}

static void a_plan_shows_steps_notes_cost_and_jobs(void **state)
{
    (void)state;
    struct plan *plan = held_plan();
    plan->cost = (struct cost){ true, 13936, 20904, "INR" };
    PUSH(sandbox.arena, &plan->steps,
         { .op = OP_SCALE,
           .target = "gpu",
           .summary = "4 -> 6 workers (gpu[05-06])",
           .method = { .note = "restarts slurmctld" } });
    PUSH(sandbox.arena, &plan->steps, { .op = OP_MOUNT, .folded = true });
    assert_string_equal(
        shown(report_plan, plan),
        "research (ssh): 2 changes                                             cost +6,968 INR/h\n"
        "  ~ image       gpu[01-04]  v1 -> v2, 1 node at a time                drains first\n"
        "      waits for 1 job (1,373 GPU-hours so far); its time limit ends at 14:20 UTC\n"
        "        4121  mei  llama-pretrain  gpu[01-03]  2-09:12:40 of 3-00:00:00\n"
        "  + scale       gpu  4 -> 6 workers (gpu[05-06])                      restarts "
        "slurmctld\n");
    plan->steps.items[0].hold.detail = "waits for 1 job and reservation demo";
    assert_contains(shown(report_plan, plan), "3-00:00:00\n      and reservation demo\n");
    plan->cost = (struct cost){ true, 3, 0.5, NULL };
    assert_contains(shown(report_plan, plan), "cost -2.50/h\n");
}

static void an_end_is_promised_only_if_every_job_has_one(void **state)
{
    (void)state;
    struct plan *plan = held_plan();
    struct jobs *jobs = &plan->steps.items[0].jobs;
    jobs->items[0].end_time += DAY;
    assert_contains(shown(report_plan, plan), "its time limit ends at 1970-01-12 14:20 UTC");
    PUSH(sandbox.arena, jobs, { .id = "7", .pending = true, .reason = "Resources" });
    assert_contains(shown(report_plan, plan), "2 jobs (1,373 GPU-hours so far)\n");
    assert_contains(shown(report_plan, plan), "pending     Resources\n");
    jobs->items[0].limit_seconds = TIMELIMIT_UNLIMITED;
    assert_contains(shown(report_plan, plan), "no time limit");
    for (int i = 0; i < 20; i++) {
        PUSH(sandbox.arena, jobs, training_job());
    }
    assert_contains(shown(report_plan, plan), "and 12 more");
}

static void an_outcome_says_what_to_do_next(void **state)
{
    (void)state;
    struct plan *plan = held_plan();
    assert_contains(shown(report_outcome, plan), "research (ssh): not converged, 1 change left\n");
    assert_contains(shown(report_outcome, plan), "next: run this again when the jobs have ended\n");
    plan->steps.items[0].hold.reason = HOLD_APPROVAL;
    plan->steps.items[0].hold.detail = "needs approval";
    plan->digest = "abc123";
    assert_contains(shown(report_outcome, plan), "\n      needs approval\n");
    assert_contains(shown(report_outcome, plan),
                    "run `sconverge approve abc123`, or apply with --approve abc123\n");
    plan->steps.len = 0;
    plan->digest = NULL;
    assert_string_equal(shown(report_outcome, plan), "research (ssh): converged\n");
    plan_add_error(sandbox.arena, plan, "slurmctld said:\nno");
    assert_string_equal(shown(report_outcome, plan),
                        "research (ssh): failed\n  error: slurmctld said:\n      no\n");
}

static void outside_text_cannot_drive_the_terminal(void **state)
{
    (void)state;
    struct plan *plan = held_plan();
    plan->steps.items[0].jobs.items[0].name = "a\033[2J\nb\xff";
    assert_contains(shown(report_plan, plan), "  a?[2J b?  ");
    assert_null(strchr(shown(report_plan, plan), '\033'));
    page.colour = true;
    assert_contains(shown(report_plan, plan), "\033[1mresearch\033[0m");
}

static void a_diagnostic_points_at_its_place(void **state)
{
    (void)state;
    struct diags diags = { .arena = sandbox.arena };
    PUSH(sandbox.arena, &diags,
         { "a.yaml", 14, 10, 40,
           "  n\xc3\xb6"
           "des: gpus",
           SEVERITY_ERROR, "code", "unknown set", "try gpu", "gpu" });
    PUSH(sandbox.arena, &diags,
         { "b.yaml", 0, 0, 0, NULL, SEVERITY_WARNING, "code", "empty", NULL, NULL });
    report_diagnostics(&page, &diags);
    assert_string_equal(buf_text(&page.text), "a.yaml:14:10: error: unknown set\n"
                                              "   14 |   n\xc3\xb6"
                                              "des: gpus\n"
                                              "      |          ^~~~\n"
                                              "  hint: try gpu\n"
                                              "b.yaml: warning: empty\n");
}

static void status_shows_holds_and_closed_nodes(void **state)
{
    (void)state;
    struct cluster_status status = {
        .plan = held_plan(), .exists = true, .revision = "bbbb", .applied_revision = "aaaa"
    };
    PUSH(sandbox.arena, &status.nodes, { "gpu01", "IDLE+DRAIN", "fan", NULL });
    PUSH(sandbox.arena, &status.nodes, { "gpu02", "IDLE+DRAIN", "fan", NULL });
    PUSH(sandbox.arena, &status.nodes, { "gpu03", "IDLE", NULL, NULL });
    status.spec_changed = true;
    report_statuses(&page, (struct cluster_statuses){ &status, 1, 1 });
    assert_contains(buf_text(&page.text), "research: the service has another spec for it");
    assert_contains(
        buf_text(&page.text),
        "research  ssh       held    3      bbbb (applied: aaaa)  1970-01-11 12:00:00\n");
    assert_contains(buf_text(&page.text), "waits for 1 job");
    assert_contains(buf_text(&page.text), "out of service:\n  gpu[01-02]  IDLE+DRAIN  fan\n");
}

static void a_cluster_whose_spec_is_gone_is_not_shown_as_converged(void **state)
{
    (void)state;
    struct cluster_status status = { .plan = &(struct plan){ .name = "lab", .provider = "ssh" },
                                     .exists = true,
                                     .orphaned = true };
    report_statuses(&page, (struct cluster_statuses){ &status, 1, 1 });
    assert_contains(buf_text(&page.text), "lab      ssh       no spec  -");
    assert_string_equal(report_status_word(&status), "converged");
}

static void a_spec_that_has_had_no_pass_is_not_converged(void **state)
{
    (void)state;
    struct cluster_status status = { .plan = &(struct plan){ 0 }, .exists = true };
    assert_string_equal(report_status_word(&status), "converged");
    status.spec_changed = true;
    assert_string_equal(report_status_word(&status), "pending");
}

static void history_is_valid_json_whatever_it_holds(void **state)
{
    (void)state;
    struct event event = {
        .cluster = "research", .started = NOON, .summary = "\xff", .result = "running"
    };
    json_t *json =
        json_loads(report_history_json(sandbox.arena, (struct events){ &event, 1, 1 }), 0, NULL);
    int version = 0;
    const char *started = NULL;
    const char *summary = NULL;
    assert_int_equal(json_unpack(json, "{s:i, s:[{s:s, s:n, s:s}]}", "formatVersion", &version,
                                 "events", "started", &started, "ended", "summary", &summary),
                     0);
    assert_int_equal(version, 1);
    assert_string_equal(started, "1970-01-11T12:00:00Z");
    assert_string_equal(summary, "?");
    json_decref(json);
}

#define ON_PAGE(test) cmocka_unit_test_setup_teardown(test, enter, sandbox_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PAGE(a_plan_shows_steps_notes_cost_and_jobs),
        ON_PAGE(an_end_is_promised_only_if_every_job_has_one),
        ON_PAGE(an_outcome_says_what_to_do_next),
        ON_PAGE(outside_text_cannot_drive_the_terminal),
        ON_PAGE(a_diagnostic_points_at_its_place),
        ON_PAGE(status_shows_holds_and_closed_nodes),
        ON_PAGE(a_cluster_whose_spec_is_gone_is_not_shown_as_converged),
        ON_PAGE(a_spec_that_has_had_no_pass_is_not_converged),
        ON_PAGE(history_is_valid_json_whatever_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
