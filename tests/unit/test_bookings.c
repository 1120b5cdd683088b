/* How a node is got for its change, where real Slurm would need a database, users or long waits. */
#include "model.h"
#include "model_bookings.h"
#include "plan/nodes.h"
#include "slurm/bookings.h"
#include "spec_fixture.h"

enum {
    NOW = 1772445600,
    HOUR = 3600,
};

static struct model *model;
static const struct spec *spec;

static const struct spec *spec_with(int workers, const char *image, const char *policy,
                                    const char *more)
{
    return fixture_spec(strf(sandbox.arena,
                             CLUSTER "provider: {type: local}\nworkers: %d\nimage: {version: %s}\n"
                                     "policy: {rollout: backfill, canary: 0, %s}\n%s\n",
                             workers, image, policy, more));
}

/* One node of `workers` has a job with an hour left, and all are to get a new image. */
static void begin(int workers, const char *policy, const char *more)
{
    struct arena *arena = sandbox.arena;
    model = model_new(arena, spec_with(workers, "v1", policy, more));
    spec = spec_with(workers, "v2", policy, more);
    model->now = NOW;
    model_add_job(model, (struct job){ .id = "1",
                                       .state = "RUNNING",
                                       .nodes = nodes_one(arena, "workers-0"),
                                       .partitions = nodes_one(arena, "main"),
                                       .limit_seconds = HOUR,
                                       .end_time = NOW + HOUR });
}

/* Returns what the pass did, and then its notes, one to a line. */
static const char *pass(void)
{
    struct strings lines = { 0 };
    model->failed_attempts.len = 0;
    struct turn turn = model_decide(model, spec);
    for (; turn.operations.len; turn = model_decide(model, spec)) {
        assert_true(lines.len < 100);
        EACH (operation, turn.operations) {
            PUSH(sandbox.arena, &lines, operation->summary);
            model_operate(model, &turn, operation);
        }
    }
    strings_append(sandbox.arena, &lines, turn.plan->notes);
    return strings_join(sandbox.arena, lines, "\n");
}

static void assert_has(const char *text, const char *part)
{
    assert_string_equal(strstr(text, part) ? part : text, part);
}

static struct job *placeholder_job(void)
{
    assert_int_equal(model->state.seen->live.placeholders.len, 1);
    return &model->state.seen->live.placeholders.items[0].job;
}

static void add_large_job(const char *id, int64_t nodes, int64_t priority)
{
    model_add_job(model, (struct job){ .id = id,
                                       .state = "PENDING",
                                       .pending = true,
                                       .partitions = nodes_one(sandbox.arena, "main"),
                                       .node_count = nodes,
                                       .priority = priority });
}

static void settings_that_rule_a_placeholder_out_give_a_reservation(void **state)
{
    (void)state;
#define DATABASE "AccountingStorageType: accounting_storage/slurmdbd, "
    static const struct {
        const char *spec, *why;
    } rows[] = {
        { "slurmConf: {" DATABASE "PreemptType: preempt/qos, PreemptMode: REQUEUE}",
          "preemption is on" },
        { "slurmConf: {" DATABASE "PreemptType: preempt/qos, PreemptMode: 'WITHIN,CANCEL'}",
          "preemption is on" },
        { "slurmConf: {PreemptMode: GANG}", "preemption is on" },
        { "slurmConf: {SchedulerParameters: bf_interval=-1}", "the backfill scheduler is off" },
        { "slurmConf: {DisableRootJobs: 'YES'}", "DisableRootJobs of partition main" },
        { "partitions: {main: {nodes: ALL, allowQos: high}}", "AllowQos of partition main" },
        { "partitions: {main: {nodes: ALL, reqResv: true}}", "ReqResv of partition main" },
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        begin(1, "", rows[i].spec);
        assert_has(pass(), strf(sandbox.arena, "reserve workers-0 from 2026-03-02T11:00:00Z: %s",
                                rows[i].why));
    }
    begin(1, "",
          "slurmConf: {" DATABASE "AccountingStorageEnforce: 'associations,limits,qos,safe'}");
    assert_has(pass(), "book workers-0 with a placeholder job");
}

static void a_count_of_backfill_limits_the_placeholders(void **state)
{
    (void)state;
    begin(2, "", "slurmConf: {SchedulerParameters: bf_job_part_count_reserve=1}");
    nodes_add(sandbox.arena, &model->state.seen->live.jobs.items[0].nodes,
              nodes_one(sandbox.arena, "workers-1"));
    assert_has(pass(), "workers-1: booked with a reservation, so shorter jobs still start there "
                       "(bf_job_part_count_reserve allows no more placeholder jobs)");
}

static void a_placeholder_that_pends_for_a_limit_gives_way_at_once(void **state)
{
    (void)state;
    for (const char *const *reason = ARGV("QOSMaxGRESPerUser", "QOSMaxJobsPerUserLimit",
                                          "AccountNotAllowed", "PartitionNodeLimit");
         *reason; reason++) {
        begin(1, "", "");
        pass();
        placeholder_job()->reason = *reason;
        assert_has(pass(), strf(sandbox.arena, "Z: the placeholder job waits for %s", *reason));
        assert_int_equal(model->state.seen->live.placeholders.len, 0);
    }
}

static void a_placeholder_without_a_plan_gets_two_backfill_cycles(void **state)
{
    (void)state;
    begin(1, "", "");
    pass();
    placeholder_job()->planned_nodes.len = 0;
    pass();
    model->now += 60;
    assert_has(pass(), "booked with a placeholder job");
    model->now += 20;
    assert_has(pass(), "Z: backfill has no plan for the placeholder job");
}

static void a_load_gives_backfill_two_new_cycles(void **state)
{
    (void)state;
    begin(1, "", "");
    pass();
    placeholder_job()->planned_nodes.len = 0;
    pass();
    model->now += 60;
    spec = spec_with(1, "v2", "", "slurmConf: {KillWait: 41}");
    assert_has(pass(), "KillWait");
    model->now += 20;
    assert_null(strstr(pass(), "has no plan"));
    model->now += 60;
    assert_has(pass(), "Z: backfill has no plan for the placeholder job");
}

static void refusals_fall_back_to_a_reservation_and_then_to_a_drain(void **state)
{
    (void)state;
    begin(2, "maxUnavailable: 2", "");
    add_large_job("2", 2, 7);
    model->refused = 1U << ACTION_PLACEHOLDER | 1U << ACTION_RESERVE;
    const char *done = pass();
    assert_has(done, "drain workers-0: image-update");
    assert_has(done, "workers-0: job 2, which waits for 2 nodes, may lose its place");
}

static void no_job_starts_that_the_deadline_would_end(void **state)
{
    (void)state;
    begin(1, "jobs: cancel, drainDeadline: 20m", "");
    assert_has(pass(), "reserve workers-0 from 2026-03-02T10:20:00Z");
    model->now += 19L * 60;
    assert_null(strstr(pass(), "cancel"));
    model->now += 60;
    assert_has(pass(), "drain workers-0: image-update\ndelete reservation "
                       "sconverge:workers-0:waiting\ncancel job 1: past policy.drainDeadline");
}

static void a_placeholder_follows_one_large_job_and_no_second(void **state)
{
    (void)state;
    begin(2, "", "");
    add_large_job("2", 2, 7);
    add_large_job("3", 2, 5);
    pass();
    assert_int_equal(placeholder_job()->priority, 7);
    model->state.seen->live.jobs.items[1].priority = 9;
    pass();
    assert_int_equal(placeholder_job()->priority, 9);
    model_end_job(model, "2");
    pass();
    assert_int_equal(placeholder_job()->priority, PRIORITY_TOP);
}

static void a_long_change_keeps_its_placeholder_until_we_are_gone(void **state)
{
    (void)state;
    begin(2, "", "");
    add_large_job("2", 2, 7);
    model->slow = true;
    for (int minute = 0; minute < 30; minute++, model->now += 60) {
        pass();
        assert_true(bookings_running_on(&model->state, "workers-1")->changing);
        assert_false(state_node_is_closed(&model->state, "workers-1"));
    }
    model->now += 5L * 60;
    assert_has(pass(), "booked with a placeholder job");
    assert_int_equal(state_drain_owner(&model->state, "workers-1"), CLOSED_BY_US);
}

static void a_node_that_would_wait_for_its_turn_is_booked_later(void **state)
{
    (void)state;
    begin(2, "", "");
    struct job job = model->state.seen->live.jobs.items[0];
    job.id = "2";
    job.nodes = nodes_one(sandbox.arena, "workers-1");
    job.end_time += 60;
    model_add_job(model, job);
    add_large_job("3", 1, 7);
    /* The node's turn is in 70 minutes. A job with this limit will probably end before then. */
    model->state.seen->live.jobs.items[2].limit_seconds = 72L * 60;
    assert_null(strstr(pass(), "book workers-1"));
    model->state.seen->live.jobs.items[2].limit_seconds = HOUR / 2;
    assert_null(strstr(pass(), "book workers-1"));
    model->state.seen->live.jobs.items[1].end_time += 10L * 60;
    /* That is after the other's change, but not by the margin for jobs that end early. */
    assert_null(strstr(pass(), "book workers-1"));
    model->state.seen->live.jobs.items[1].end_time += 4L * 60;
    assert_has(pass(), "book workers-1");
}

static const char *reserved_nodes(const char *name)
{
    EACH (reservation, model->state.seen->live.our_reservations) {
        if (text_equal(reservation->name, name)) {
            return hostlist_fold(sandbox.arena, reservation->nodes);
        }
    }
    return "";
}

static void a_weekly_window_empties_the_nodes_that_it_has_time_for(void **state)
{
    (void)state;
    begin(20, "maxUnavailable: 2, windows: [{days: mon, from: '12:00', to: '13:00'}]", "");
    assert_has(pass(), "reserve workers-[1-12] from 2026-03-02T12:00:00Z");
    /* 12 nodes in that window, and 8 in the next. */
    assert_int_equal(model_decide(model, spec).plan->forecast.expected_end,
                     NOW + 7 * 24 * HOUR + 2 * HOUR + 40 * 60);

    model->now += 2L * HOUR;
    model->slow = true;
    pass();
    assert_string_equal(reserved_nodes("sconverge:window"), "");
    assert_string_equal(reserved_nodes("sconverge:window:in-0m"), "workers-[3-4]");
    assert_string_equal(reserved_nodes("sconverge:window:in-10m"), "workers-[5-6]");
    assert_string_equal(reserved_nodes("sconverge:window:in-20m"), "workers-[7-10]");
    assert_string_equal(reserved_nodes("sconverge:window:in-40m"), "workers-[11-12]");
}

static void a_distant_window_has_a_reservation_that_lapses_unless_it_is_renewed(void **state)
{
    (void)state;
    begin(20, "windows: [{date: 2026-03-20, from: '12:00', to: '13:00'}]", "");
    assert_has(pass(), "that lapses unless sconverge runs at least once a day");
    assert_string_equal(reserved_nodes("sconverge:window:until-2026-03-04T00:00:00Z"),
                        "workers-[0-19]");
    model->now += 24L * HOUR;
    pass();
    assert_int_equal(model->state.seen->live.our_reservations.len, 1);
    assert_string_equal(reserved_nodes("sconverge:window:until-2026-03-05T00:00:00Z"),
                        "workers-[0-19]");
    model->now += 16L * 24 * HOUR;
    pass();
    assert_string_equal(reserved_nodes("sconverge:window"), "workers-[0-19]");
}

static void a_users_job_with_our_name_is_a_users_job(void **state)
{
    (void)state;
    struct live live = { 0 };
    PUSH(sandbox.arena, &live.config, { "SlurmUser", "slurm(64030)" });
    for (const char *const *user = ARGV("mei", "root", "slurm", "slur"); *user; user++) {
        PUSH(sandbox.arena, &live.jobs,
             { .user = *user,
               .name = "sconverge:w1",
               .required_nodes = nodes_one(sandbox.arena, "w1") });
    }
    PUSH(sandbox.arena, &live.jobs, { .user = "root", .name = "sconverge:sync" });
    live_separate_bookings(sandbox.arena, &live);
    assert_int_equal(live.placeholders.len, 2);
    assert_int_equal(live.jobs.len, 3);
    assert_string_equal(live.jobs.items[0].user, "mei");
    assert_string_equal(live.jobs.items[1].user, "slur");
    assert_string_equal(live.jobs.items[2].name, "sconverge:sync");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(settings_that_rule_a_placeholder_out_give_a_reservation),
        SANDBOXED(a_count_of_backfill_limits_the_placeholders),
        SANDBOXED(a_placeholder_that_pends_for_a_limit_gives_way_at_once),
        SANDBOXED(a_placeholder_without_a_plan_gets_two_backfill_cycles),
        SANDBOXED(a_load_gives_backfill_two_new_cycles),
        SANDBOXED(refusals_fall_back_to_a_reservation_and_then_to_a_drain),
        SANDBOXED(no_job_starts_that_the_deadline_would_end),
        SANDBOXED(a_placeholder_follows_one_large_job_and_no_second),
        SANDBOXED(a_long_change_keeps_its_placeholder_until_we_are_gone),
        SANDBOXED(a_node_that_would_wait_for_its_turn_is_booked_later),
        SANDBOXED(a_weekly_window_empties_the_nodes_that_it_has_time_for),
        SANDBOXED(a_distant_window_has_a_reservation_that_lapses_unless_it_is_renewed),
        SANDBOXED(a_users_job_with_our_name_is_a_users_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
