/*
 * What a kind of resource gets from `decide` by its steps alone. Steps of SUBJECT_NETWORK, which
 * the local provider never makes, stand in for a kind that partitions name and jobs use, such as a
 * QOS.
 */
#include "model.h"
#include "plan/diff.h"
#include "plan/job_effects.h"
#include "plan/order.h"
#include "spec_fixture.h"

#define PARTITION(keys) LOCAL "partitions: {main: {nodes: ALL" keys "}}\n"

static struct model *model;
static struct plan *plan;
static struct failed_attempts failed_attempts;

static void plan_for(const char *spec)
{
    struct arena *arena = sandbox.arena;
    const struct state *desired = provider_project(arena, model->provider, fixture_spec(spec));
    plan = plan_diff(arena, model->provider, &model->state, desired);
}

static void begin(const char *spec)
{
    model = model_new(sandbox.arena, fixture_spec(PARTITION("")));
    failed_attempts = (struct failed_attempts){ 0 };
    plan_for(spec);
}

static bool has_qos(const struct step *step, const struct job *job)
{
    return text_equal(job->qos, step->target);
}

static struct step *add_step(enum verb verb, const char *name)
{
    struct step step = {
        .op = kind_op(SUBJECT_NETWORK, verb),
        .verb = verb,
        .subject = SUBJECT_NETWORK,
        .target = name,
        .summary = "x",
        .method = { .scope = SCOPE_RESOURCE, .drains = verb == VERB_REMOVE, .batch = "database" },
        .job_tests.uses = has_qos,
    };
    step.goal = step_goal(sandbox.arena, &step, name);
    PUSH(sandbox.arena, &plan->steps, step);
    return &plan->steps.items[plan->steps.len - 1];
}

static void add_job(const char *id, const char *qos)
{
    model_add_job(model, (struct job){ .id = id, .user = "mei", .qos = qos, .pending = true });
}

static struct operations decide_now(void)
{
    const struct decide_input input = {
        .observed = plan->from,
        .desired = plan->to,
        .policy = plan->to->spec->policy,
        .approved = true,
        .failed_attempts = failed_attempts,
    };
    job_effects_add(sandbox.arena, plan->from, plan);
    return decide(sandbox.arena, &input, plan).operations;
}

static void assert_starts(enum action action, const char *summary)
{
    struct operations operations = decide_now();
    assert_int_equal(operations.len, 1);
    assert_int_equal(operations.items[0].action, action);
    assert_string_equal(operations.items[0].summary, summary);
}

static void assert_held(size_t step, enum hold_reason reason, const char *detail)
{
    assert_string_equal(text_or(plan->steps.items[step].hold.detail, "not held"), detail);
    assert_int_equal(plan->steps.items[step].hold.reason, reason);
}

static void what_a_partition_names_is_added_first_and_in_one_batch(void **state)
{
    (void)state;
    begin(PARTITION(", PriorityJobFactor: 2"));
    order_starts_naming(sandbox.arena, &plan->steps.items[0], SUBJECT_NETWORK, "short");
    add_step(VERB_ADD, "parent");
    order_starts_naming(sandbox.arena, add_step(VERB_ADD, "short"), SUBJECT_NETWORK, "parent");
    assert_starts(ACTION_APPLY, "network parent: x; network short: x");
    assert_held(0, HOLD_NONE, "waits for network short: x");
}

static void a_hold_is_passed_on_to_the_steps_that_wait(void **state)
{
    (void)state;
    begin(PARTITION(", PriorityJobFactor: 2"));
    order_starts_naming(sandbox.arena, &plan->steps.items[0], SUBJECT_NETWORK, "short");
    order_starts_naming(sandbox.arena, add_step(VERB_ADD, "short"), SUBJECT_NETWORK, "parent");
    add_step(VERB_ADD, "parent")->hold = (struct hold){ HOLD_PROVIDER, "busy" };
    add_step(VERB_ADD, "other");
    assert_starts(ACTION_APPLY, "network other: x");
    assert_held(0, HOLD_PROVIDER, "waits for network short: x");
    assert_held(1, HOLD_PROVIDER, "waits for network parent: x");
}

static void what_a_partition_named_is_not_even_closed_before_it_changes(void **state)
{
    (void)state;
    begin(PARTITION(", PriorityJobFactor: 2"));
    order_stops_naming(sandbox.arena, &plan->steps.items[0], SUBJECT_NETWORK, "short");
    add_step(VERB_REMOVE, "short");
    const char *partition = step_title(sandbox.arena, &plan->steps.items[0]);
    assert_starts(ACTION_APPLY, partition);
    assert_held(1, HOLD_NONE, strf(sandbox.arena, "waits for %s", partition));
}

static void a_removal_closes_then_waits_for_its_jobs_then_deletes(void **state)
{
    (void)state;
    begin(PARTITION(""));
    add_job("7", "short");
    add_job("8", "normal");
    add_step(VERB_REMOVE, "short");
    add_step(VERB_REMOVE, "unused");
    assert_starts(ACTION_CLOSE, "close network short, network unused to new jobs");

    plan_for(PARTITION(""));
    add_step(VERB_REMOVE, "short")->closed = true;
    add_step(VERB_REMOVE, "unused")->closed = true;
    assert_starts(ACTION_APPLY, "network unused: x");
    assert_held(0, HOLD_JOBS, "waits for 1 job");
    assert_string_equal(plan->steps.items[0].jobs.items[0].id, "7");

    model_end_job(model, "7");
    plan_for(PARTITION(""));
    add_step(VERB_REMOVE, "short")->closed = true;
    assert_starts(ACTION_APPLY, "network short: x");
}

static void a_closing_that_was_refused_is_not_sent_again_at_once(void **state)
{
    (void)state;
    begin(PARTITION(""));
    struct failed_attempt refusal = { .hold = { HOLD_PROVIDER, "busy" } };
    PUSH(sandbox.arena, &refusal.goals, add_step(VERB_REMOVE, "short")->goal);
    PUSH(sandbox.arena, &failed_attempts, refusal);
    assert_int_equal(decide_now().len, 0);
    assert_held(0, HOLD_PROVIDER, "busy");
}

static const char *over_the_limit(struct arena *arena, const struct state *observed,
                                  const struct step *step, const struct job *job)
{
    (void)observed;
    return has_qos(step, job) ? strf(arena, "over MaxWall of %s", step->target) : NULL;
}

static void add_lower_limit(const char *name)
{
    add_step(VERB_CHANGE, name)->job_tests =
        (struct job_tests){ .harms = over_the_limit, .at_worst = EFFECT_STRANDED };
}

static void a_change_that_strands_a_job_names_it_and_waits(void **state)
{
    (void)state;
    begin(PARTITION(""));
    add_job("7", "short");
    add_lower_limit("short");
    add_lower_limit("unused");
    assert_starts(ACTION_APPLY, "network unused: x");
    assert_held(0, HOLD_JOBS, "would strand 1 job, so it waits for them or for approval");
    assert_string_equal(plan->steps.items[0].jobs.items[0].cause, "over MaxWall of short");

    model->state.seen->visibility = VISIBILITY_NO_JOBS;
    model->state.seen->visibility_detail = "squeue failed";
    plan_for(PARTITION(""));
    add_lower_limit("unused");
    add_step(VERB_REMOVE, "old")->closed = true;
    assert_int_equal(decide_now().len, 0);
    assert_held(0, HOLD_JOBS, "waits while jobs are unknown: squeue failed");
    assert_held(1, HOLD_JOBS, "waits while jobs are unknown: squeue failed");
}

static void an_unknown_kind_holds_only_the_steps_that_name_it(void **state)
{
    (void)state;
    begin(PARTITION(", PriorityJobFactor: 2") "slurmConf: {KillWait: 31}\n");
    model->state.unknown = 1U << SUBJECT_NETWORK;
    order_starts_naming(sandbox.arena, &plan->steps.items[0], SUBJECT_NETWORK, "short");
    assert_starts(ACTION_APPLY, step_title(sandbox.arena, &plan->steps.items[1]));
    assert_held(0, HOLD_UNREACHABLE, "waits until network can be read");
}

static void add_pair(enum wait wait)
{
    add_step(VERB_CHANGE, "a");
    add_step(VERB_CHANGE, "b");
    add_step(VERB_CHANGE, "behind");
    add_step(VERB_CHANGE, "free");
    struct step *steps = plan->steps.items;
    order_after_step(sandbox.arena, &steps[0], &steps[1], WAIT_UNTIL_BATCHED);
    order_after_step(sandbox.arena, &steps[1], &steps[0], wait);
    order_after_step(sandbox.arena, &steps[2], &steps[0], WAIT_UNTIL_DONE);
}

static void a_cycle_names_its_members_unless_one_operation_makes_them(void **state)
{
    (void)state;
    begin(PARTITION(""));
    add_pair(WAIT_UNTIL_DONE);
    assert_starts(ACTION_APPLY, "network free: x");
    assert_string_equal(strings_join(sandbox.arena, plan->errors, "\n"),
                        "these steps wait for each other, so make them in separate commits: "
                        "network a: x; network b: x");

    plan_for(PARTITION(""));
    add_pair(WAIT_UNTIL_BATCHED);
    assert_starts(ACTION_APPLY, "network a: x; network b: x; network free: x");
    assert_int_equal(plan->errors.len, 0);
}

/* Each waits for the next, which is the worst order for a loop over all pairs. */
static void a_hold_reaches_the_end_of_a_long_chain(void **state)
{
    (void)state;
    enum {
        LENGTH = 20000
    };
    begin(PARTITION(""));
    for (int i = 0; i < LENGTH; i++) {
        order_starts_naming(sandbox.arena, add_step(VERB_ADD, strf(sandbox.arena, "%d", i)),
                            SUBJECT_NETWORK, strf(sandbox.arena, "%d", i + 1));
    }
    plan->steps.items[LENGTH - 1].hold = (struct hold){ HOLD_PROVIDER, "busy" };
    assert_int_equal(decide_now().len, 0);
    assert_held(0, HOLD_PROVIDER, "waits for network 1: x");
}

/* State folders of earlier releases hold these. A new kind adds to the lists, and alters nothing.
 */
static void stored_names_and_numbers_stay_as_released(void **state)
{
    (void)state;
    static const struct {
        const char *name, *item_name;
        enum subject subject;
        int goal_number;
    } released[] = {
        { "cluster", NULL, SUBJECT_CLUSTER, 0 },      { "workers", NULL, SUBJECT_SIZE, 0 },
        { "partitions", NULL, SUBJECT_PARTITION, 0 }, { "slurmConf", NULL, SUBJECT_SETTING, 0 },
        { "nodeConf", "plan", SUBJECT_NODE, 0 },      { "files", "file", SUBJECT_FILE, 0 },
        { "volumes", "volume", SUBJECT_VOLUME, 0 },   { "users", "user", SUBJECT_USER, 0 },
        { "sshKeys", "keys", SUBJECT_KEYS, 0 },       { "network", "network", SUBJECT_NETWORK, 0 },
        { "image", "image", SUBJECT_IMAGE, 0 },       { NULL, NULL, SUBJECT_STALE, 13 },
        { NULL, NULL, SUBJECT_DAEMON, 14 },           { NULL, NULL, SUBJECT_RETIRE, 15 },
        { NULL, NULL, SUBJECT_RESUME, 16 },           { NULL, NULL, SUBJECT_UNSEEN, 17 },
        { NULL, NULL, SUBJECT_SESSIONS, 18 },
    };
    for (size_t i = 0; i < COUNT_OF(released); i++) {
        const struct kind *kind = kind_row(released[i].subject);
        assert_true(text_equal(kind->name, released[i].name));
        assert_true(text_equal(kind->item_name, released[i].item_name));
        assert_int_equal(kind->goal_number, released[i].goal_number);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, sandbox_enter, sandbox_leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_a_partition_names_is_added_first_and_in_one_batch),
        TEST(a_hold_is_passed_on_to_the_steps_that_wait),
        TEST(what_a_partition_named_is_not_even_closed_before_it_changes),
        TEST(a_removal_closes_then_waits_for_its_jobs_then_deletes),
        TEST(a_closing_that_was_refused_is_not_sent_again_at_once),
        TEST(a_change_that_strands_a_job_names_it_and_waits),
        TEST(an_unknown_kind_holds_only_the_steps_that_name_it),
        TEST(a_cycle_names_its_members_unless_one_operation_makes_them),
        TEST(a_hold_reaches_the_end_of_a_long_chain),
        TEST(stored_names_and_numbers_stay_as_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
