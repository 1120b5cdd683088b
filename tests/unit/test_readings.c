/* When an old answer of a host may be used, and which functions a script carries. */
#include "spec_fixture.h"

#include <unistd.h>

#include "remote/prune.h"
#include "selfhosted/connection.h"
#include "selfhosted/observe/readings.h"

enum {
    HOSTS = 1200 /* so that two have their turn in each second */
};

static struct context context;
static const struct plan converged = { 0 };
static const struct plan pending = { .unsettled = true };

static void no_variables(const struct connection *connection, const char *host, struct buf *script)
{
    (void)connection, (void)host, (void)script;
}

static struct connection *connect_with(const char *spec, bool unattended)
{
    static const char *const functions[] = { NULL };
    static const struct transport transport = { .functions = functions, .variables = no_variables };
    context =
        (struct context){ .state_dir = sandbox.path, .writing = true, .unattended = unattended };
    const struct host_layout layout = { .controllers = strings_split(sandbox.arena, "ctl", " ") };
    return selfhosted_connection_new(sandbox.arena, &transport, &context, fixture_spec(spec),
                                     layout);
}

/* Takes a snapshot at that time, and returns the hosts that it had to ask. */
static struct strings snapshot(struct connection *connection, int64_t now, const char *rebooted)
{
    struct arena *arena = sandbox.arena;
    struct strings asked = { 0 };
    readings_begin(connection, arena);
    connection->readings->now = now;
    for (size_t i = 0; i < HOSTS; i++) {
        const char *host = strf(arena, "n%zu", i);
        const char *signature = text_equal(host, rebooted) ? "second boot" : "first boot";
        const struct reply *old = readings_recall(connection, arena, host, signature, i, HOSTS);
        struct reply fresh = { .host = host };
        if (old) {
            assert_string_equal(reply_text(old, "identity"), host);
            assert_null(reply_text(old, "keys"));
            assert_string_equal(reply_section(old, "keys")->errors, "denied");
            continue;
        }
        PUSH(arena, &fresh.sections, { "identity", host, 0, "" });
        PUSH(arena, &fresh.sections, { "keys", "", 1, "denied" });
        readings_keep(connection, &fresh, signature);
        PUSH(arena, &asked, host);
    }
    readings_end(connection);
    return asked;
}

static void assert_asked(struct strings asked, const char *expected)
{
    assert_string_equal(strings_join(sandbox.arena, asked, " "), expected);
}

/* Is the last snapshot too old for this? With ACTION_APPLY, it is a step of that subject. */
static bool too_old_for(struct connection *connection, enum action action, enum subject subject,
                        const char *node)
{
    const struct state observed = { 0 };
    struct operation operation = { .action = action, .observed = &observed };
    PUSH(sandbox.arena, &operation.nodes, node);
    struct step step = { .subject = subject, .nodes = operation.nodes, .method.drains = true };
    PUSH(sandbox.arena, &operation.steps, &step);
    return readings_too_old(connection, &pending, &operation, 1);
}

static void no_operation_rests_on_an_old_reading(void **state)
{
    (void)state;
    struct connection *connection = connect_with(SSH, false);
    assert_int_equal(snapshot(connection, 0, NULL).len, HOSTS);
    assert_false(too_old_for(connection, ACTION_APPLY, SUBJECT_IMAGE, "n1"));
    assert_asked(snapshot(connection, 0, NULL), "n1");
    const enum action actions[] = { ACTION_DRAIN, ACTION_APPLY, ACTION_RESUME };
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        const char *node = strf(sandbox.arena, "n%zu", 2 + i);
        assert_true(too_old_for(connection, actions[i], SUBJECT_IMAGE, node));
        assert_asked(snapshot(connection, 0, NULL), node);
        assert_false(too_old_for(connection, actions[i], SUBJECT_IMAGE, node));
        assert_asked(snapshot(connection, 0, NULL), node);
    }
    /* A load needs every host, before and after. */
    assert_true(too_old_for(connection, ACTION_APPLY, SUBJECT_NODE, "n4"));
    assert_int_equal(snapshot(connection, 0, NULL).len, HOSTS);
    assert_false(too_old_for(connection, ACTION_APPLY, SUBJECT_NODE, "n4"));
    assert_int_equal(snapshot(connection, 0, NULL).len, HOSTS);
    /* So does a snapshot after one that the engine never saw, as when a load goes back. */
    assert_int_equal(snapshot(connection, 0, NULL).len, HOSTS);
    assert_false(readings_too_old(connection, &pending, NULL, 0));
    assert_asked(snapshot(connection, 0, "n7"), "n7");
    assert_true(readings_too_old(connection, &converged, NULL, 0));
    assert_int_equal(snapshot(connection, 0, NULL).len, HOSTS);
    assert_false(readings_too_old(connection, &converged, NULL, 0));
    readings_close(connection);
    assert_int_equal(access("readings/a", F_OK), -1);
}

static void the_next_node_of_a_rollout_is_read_with_the_last(void **state)
{
    (void)state;
    struct arena *arena = sandbox.arena;
    struct connection *connection = connect_with(SSH, false);
    struct plan plan = { 0 };
    PUSH(arena, &plan.steps,
         { .subject = SUBJECT_IMAGE,
           .nodes = strings_split(arena, "n1 n2 n3", " "),
           .method.drains = true });
    const struct operation resume = { .action = ACTION_RESUME,
                                      .nodes = strings_split(arena, "n1", " ") };
    snapshot(connection, 0, NULL);
    assert_false(readings_too_old(connection, &plan, &resume, 1));
    assert_asked(snapshot(connection, 0, NULL), "n1 n2");
    assert_false(too_old_for(connection, ACTION_DRAIN, SUBJECT_IMAGE, "n2"));
    readings_close(connection);
}

/* One pass of a service that finds nothing to do. */
static struct strings idle_pass(const char *spec, int64_t now, const struct plan *plan)
{
    struct connection *connection = connect_with(spec, true);
    struct strings asked = snapshot(connection, now, NULL);
    while (readings_too_old(connection, plan, NULL, 0)) {
        asked = snapshot(connection, now, NULL);
    }
    readings_close(connection);
    return asked;
}

static void a_service_reads_each_host_in_turn(void **state)
{
    (void)state;
    assert_int_equal(idle_pass(SSH, 0, &converged).len, HOSTS);
    struct strings all = { 0 };
    for (int64_t minute = 1; minute <= 10; minute++) {
        const struct strings asked = idle_pass(SSH, minute * 60, &converged);
        assert_int_equal(asked.len, HOSTS / 10);
        strings_append(sandbox.arena, &all, asked);
    }
    strings_sort_unique(&all);
    assert_int_equal(all.len, HOSTS);

    assert_int_equal(idle_pass(SSH, 600, &pending).len, 0);
    assert_int_equal(idle_pass(SSH, 600, &converged).len, HOSTS);
    assert_int_equal(idle_pass(SSH "labels: {a: b}\n", 600, &converged).len, HOSTS);
}

static void a_service_reads_all_after_a_kill_or_another_writer(void **state)
{
    (void)state;
    for (int unattended = 0; unattended <= 1; unattended++) {
        idle_pass(SSH, 0, &converged);
        struct connection *other = connect_with(SSH, unattended);
        assert_int_equal(snapshot(other, 0, NULL).len, unattended ? 0 : HOSTS);
        assert_int_equal(idle_pass(SSH, 0, &converged).len, HOSTS);
        readings_close(other);
    }
    sandbox_sh("truncate -s 5000 readings/a");
    assert_int_equal(idle_pass(SSH, 0, &converged).len, HOSTS);
}

static void a_script_has_only_the_functions_that_it_can_call(void **state)
{
    (void)state;
    struct buf script = { .arena = sandbox.arena };
    prune_library(&script,
                  "# unused is named here\nA=$(at_start)\n"
                  "at_start() {\n    true\n}\n"
                  "unused() {\n    also_unused\n}\n"
                  "also_unused() {\n    true\n}\n"
                  "helper() (\n    called\n)\n"
                  "called() {\n    trap 'helper' EXIT\n}\n",
                  "section called_not called\n");
    assert_string_equal(buf_text(&script), "A=$(at_start)\nat_start() {\n    true\n}\n"
                                           "helper() (\n    called\n)\n"
                                           "called() {\n    trap 'helper' EXIT\n}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(no_operation_rests_on_an_old_reading),
        SANDBOXED(the_next_node_of_a_rollout_is_read_with_the_last),
        SANDBOXED(a_service_reads_each_host_in_turn),
        SANDBOXED(a_service_reads_all_after_a_kill_or_another_writer),
        SANDBOXED(a_script_has_only_the_functions_that_it_can_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
