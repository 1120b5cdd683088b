#include "decide/node_request.h"
#include "plan/nodes.h"
#include "sandbox.h"

/* A cluster of w1 and w2, whose slurmds both began at the time 100. */
static struct state *cluster(void)
{
    struct arena *arena = sandbox.arena;
    struct state *state = NEW(arena, struct state);
    state->seen = observation_new(arena, VISIBILITY_FULL);
    for (int i = 1; i <= 2; i++) {
        struct live_node live = { .name = strf(arena, "w%d", i), .state = "IDLE" };
        PUSH(arena, &live.reported, { .key = "SlurmdStartTime", .value = "100" });
        PUSH(arena, &state->seen->live.nodes, live);
        PUSH(arena, &state->conf.nodes, { .name = live.name });
        PUSH(arena, &state->hosts, { .name = live.name });
    }
    state_index(arena, state);
    return state;
}

static void set_start_time(struct state *state, size_t node, const char *time)
{
    state->seen->live.nodes.items[node].reported.items[0].value = time;
}

static struct node_request request_for(enum request_kind kind, const char *nodes)
{
    return (struct node_request){ .kind = kind,
                                  .actor = "mei",
                                  .progress.nodes = strings_split(sandbox.arena, nodes, " ") };
}

static void assert_nodes(struct strings nodes, const char *expected)
{
    assert_string_equal(strings_join(sandbox.arena, nodes, " "), expected);
}

static void settle(struct node_request *request, const struct state *state, int64_t now)
{
    request_settle_doubts(sandbox.arena, request, state, (struct strings){ 0 }, now);
}

static void an_interrupted_restart_is_sent_again_only_where_it_never_shows(void **unused)
{
    (void)unused;
    struct state *state = cluster();
    struct node_request request = request_for(REQUEST_RESTART, "w1 w2");
    request_note_sent(sandbox.arena, &request, request.progress.nodes, state);
    set_start_time(state, 0, "None");
    settle(&request, state, 1000);
    assert_nodes(request.progress.sent, "w1 w2");

    set_start_time(state, 0, "1001");
    settle(&request, state, 1014);
    assert_nodes(request.progress.done, "w1");
    assert_nodes(request_nodes_left(sandbox.arena, &request), "");
    settle(&request, state, 1015);
    assert_nodes(request_nodes_left(sandbox.arena, &request), "w2");
}

static void a_node_that_may_be_rebooting_is_awaited_however_long_it_takes(void **unused)
{
    (void)unused;
    struct state *state = cluster();
    struct host *host = state_host(state, "w1");
    struct node_request request = request_for(REQUEST_REBOOT, "w1");
    request_note_sent(sandbox.arena, &request, request.progress.nodes, state);
    host->needs_health_check = true;
    host->unreachable = "no route";
    settle(&request, state, 1000);
    settle(&request, state, 9000);
    assert_nodes(request.progress.sent, "w1");

    /* Nobody has enabled its slurmd, so Slurm still has the old start time. */
    host->unreachable = NULL;
    host->stopped = "slurmd";
    settle(&request, state, 9001);
    assert_nodes(request.progress.done, "w1");
}

static void a_new_slurmd_is_no_reboot_of_a_node_that_was_never_told(void **unused)
{
    (void)unused;
    struct state *state = cluster();
    struct node_request request = request_for(REQUEST_REBOOT, "w1");
    request_note_sent(sandbox.arena, &request, request.progress.nodes, state);
    set_start_time(state, 0, "999");
    settle(&request, state, 1000);
    settle(&request, state, 2000);
    assert_nodes(request_nodes_left(sandbox.arena, &request), "w1");
}

static void only_a_request_that_has_begun_outlasts_a_fault_or_a_node(void **unused)
{
    (void)unused;
    struct state *state = cluster();
    struct node_request begun = request_for(REQUEST_REBOOT, ALL_NODES);
    struct node_request new = begun;
    assert_null(request_check(sandbox.arena, &begun, state));
    assert_nodes(begun.progress.nodes, "w1 w2");

    state->seen->visibility = VISIBILITY_LOST;
    state->seen->visibility_detail = "slurmctld does not answer";
    assert_non_null(request_check(sandbox.arena, &begun, state));
    assert_non_null(request_check(sandbox.arena, &new, state));
    assert_int_equal(begun.state, REQUEST_OPEN);
    assert_int_equal(new.state, REQUEST_FAILED);

    state->seen->visibility = VISIBILITY_FULL;
    state->conf.nodes.len = 1;
    assert_null(request_check(sandbox.arena, &begun, state));
    assert_nodes(begun.progress.nodes, "w1");
    assert_string_equal(begun.progress.notes.items[0],
                        "w2: left out, as it is no longer in the cluster");

    state->presence = ABSENT;
    assert_non_null(request_check(sandbox.arena, &begun, state));
    assert_int_equal(begun.state, REQUEST_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(an_interrupted_restart_is_sent_again_only_where_it_never_shows),
        SANDBOXED(a_node_that_may_be_rebooting_is_awaited_however_long_it_takes),
        SANDBOXED(a_new_slurmd_is_no_reboot_of_a_node_that_was_never_told),
        SANDBOXED(only_a_request_that_has_begun_outlasts_a_fault_or_a_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
