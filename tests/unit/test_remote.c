/* What a script's exit status means, with a real shell on this machine. */
#include "spec_fixture.h"

#include "base/shell.h"
#include "remote/task.h"
#include "selfhosted/host_records.h"

static void variables(const struct connection *connection, const char *host, struct buf *script)
{
    (void)connection, (void)host;
    shell_assign(script, "RECORDS_DIR", sandbox.path);
}

static struct connection *connect_here(void)
{
    static const char *const no_functions[] = { NULL };
    static const struct transport transport = {
        .functions = no_functions,
        .reach = transport_reach_this_machine,
        .explain = command_failure,
        .variables = variables,
    };
    const struct host_layout layout = { .controllers = strings_split(sandbox.arena, "here", " ") };
    return connection_new(sandbox.arena, &transport, NULL, fixture_spec(LOCAL), layout);
}

static void the_status_decides_the_outcome_whatever_the_message_says(void **state)
{
    (void)state;
    static const struct {
        const char *function, *message;
        struct outcome expected;
    } cases[] = {
        { "refuse_for_jobs", "a job came", { RESULT_REFUSED, .hold = HOLD_JOBS } },
        { "refuse", "waits for a mount", { RESULT_REFUSED, .hold = HOLD_PROVIDER } },
        { "die", "not with the old ones either", { .result = RESULT_FAILED } },
        { "die_of_old_fault", "broken", { RESULT_FAILED, .old_fault = true } },
    };
    struct connection *connection = connect_here();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct task task = { "n1", script_calling(sandbox.arena, "here", 0,
                                                  ARGV(cases[i].function, cases[i].message)) };
        const struct outcome outcomes[] = {
            on_controller(connection, sandbox.arena, task.script),
            *tasks_start(connection, sandbox.arena, "id", (struct tasks){ &task, 1, 1 }, "60"),
        };
        for (size_t way = 0; way < COUNT_OF(outcomes); way++) {
            assert_int_equal(outcomes[way].result, cases[i].expected.result);
            assert_int_equal(outcomes[way].hold, cases[i].expected.hold);
            assert_int_equal(outcomes[way].old_fault, cases[i].expected.old_fault);
            assert_contains(outcomes[way].detail, cases[i].message);
        }
    }
}

static void a_task_that_release_0_1_0_left_is_read(void **state)
{
    (void)state;
    static const struct {
        const char *status;
        enum result result;
        enum hold_reason hold;
    } cases[] = {
        { "0\n", RESULT_DONE, HOLD_NONE },
        { "1\n", RESULT_FAILED, HOLD_NONE },
        { "75\n", RESULT_REFUSED, HOLD_PROVIDER },
        { "76\n", RESULT_FAILED, HOLD_NONE },
    };
    struct connection *connection = connect_here();
    sandbox_sh("mkdir tasks && echo id >tasks/n1.id && echo '/a does not answer' >tasks/n1.log");
    struct task task = { "n1", script_new(sandbox.arena, "here", 0) };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_write("tasks/n1.status", cases[i].status);
        const struct outcome *outcome =
            tasks_poll(connection, sandbox.arena, "id", (struct tasks){ &task, 1, 1 }, "60");
        assert_int_equal(outcome->result, cases[i].result);
        assert_int_equal(outcome->hold, cases[i].hold);
    }
}

static void a_staged_image_counts_only_after_a_passed_health_check(void **state)
{
    (void)state;
    struct arena *arena = sandbox.arena;
    struct connection *connection = connect_here();
    fixture_write("nodes", "a image old\na staged {\"name\": \"x staged y\"}\na unproven 1\n"
                           "b image old\nb staged ?\nb slept 1\n"
                           "c image old\nc staged new\n"
                           "d image old\n");
    const struct reply reply = remote_run(
        connection, arena,
        script_calling(arena, "here", 0, ARGV("section", "staged", "records_get", "staged")));
    const struct map staged = host_records_parse(arena, reply_text(&reply, "staged"));
    struct buf records = { .arena = arena };
    for (const char *const *node = ARGV("a", "b", "c", "d"); *node; node++) {
        host_records_add_health(&records, *node, map_get(&staged, *node), **node < 'c');
    }
    on_controller(connection, arena,
                  script_calling(arena, NULL, 0, ARGV("records_set", buf_text(&records))));
    assert_string_equal(sandbox_sh("LC_ALL=C sort nodes"), "a checked {\"name\": \"x staged y\"}\n"
                                                           "a image {\"name\": \"x staged y\"}\n"
                                                           "b image old\n"
                                                           "c image old\nc staged ?\nc unproven 1\n"
                                                           "d image old\nd unproven 1");
}

static void hosts_that_an_error_leaves_out_are_counted(void **state)
{
    (void)state;
    struct outcome total = { .result = RESULT_DONE };
    for (const char *const *host = ARGV("a", "b", "c", "d", "e"); *host; host++) {
        const struct outcome outcome = { .result = RESULT_FAILED,
                                         .detail = strf(sandbox.arena, "no %s", *host) };
        outcome_merge(sandbox.arena, &total, *host, outcome);
    }
    assert_string_equal(total.detail, "a: no a\nb: no b\nc: no c\nand 2 more");
    assert_int_equal(total.nodes.len, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_status_decides_the_outcome_whatever_the_message_says),
        SANDBOXED(hosts_that_an_error_leaves_out_are_counted),
        SANDBOXED(a_task_that_release_0_1_0_left_is_read),
        SANDBOXED(a_staged_image_counts_only_after_a_passed_health_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
