/* When a restart of TIR's workers counts as finished, for the ways in which Slinky shows one. */
#include "spec_fixture.h"
#include "tir/restart_watch.h"

/* `nodes` is "NAME=START_TIME ...". A "d" before a time is our drain, and an "x" means DOWN. */
static struct state *cluster_with(int64_t workers, const char *nodes)
{
    struct arena *arena = sandbox.arena;
    struct state *state = NEW(arena, struct state);
    state->seen = observation_new(arena, VISIBILITY_FULL);
    PUSH(arena, &state->pools, { .name = "workers", .count = workers });
    const struct strings words = strings_split(arena, nodes, " =");
    for (size_t i = 0; i < words.len; i += 2) {
        struct live_node node = { .name = words.items[i] };
        const char *drained = text_after(words.items[i + 1], "d");
        const char *down = text_after(words.items[i + 1], "x");
        node.flags = down ? NODE_DOWN : 0;
        node.reason = drained ? DRAIN_REASON_PREFIX " image" : NULL;
        node.reported = settings_with(arena, node.reported, "SlurmdStartTime",
                                      text_or(drained, text_or(down, words.items[i + 1])));
        PUSH(arena, &state->seen->live.nodes, node);
    }
    return state;
}

static bool waits(const char *before, int64_t workers, const char *after, int64_t cluster_id)
{
    struct step step = { .subject = SUBJECT_IMAGE, .method.drains = true };
    struct operation operation = { .id = "1",
                                   .summary = "image",
                                   .observed = cluster_with(2, before) };
    PUSH(sandbox.arena, &operation.steps, &step);
    const struct spec spec = { .policy.hook_timeout_seconds = 3600 };
    assert_succeeds(tir_restart_watch_begin(".", 7, &spec, &operation, &sandbox.err));
    struct tir_restart_wait wait;
    assert_succeeds(tir_restart_watch_check(sandbox.arena, &(struct context){ 0 }, ".", cluster_id,
                                            cluster_with(workers, after), true, &wait,
                                            &sandbox.err));
    return wait.reason != NULL;
}

static void every_worker_must_show_a_new_start_time(void **state)
{
    (void)state;
    const char *before = "slinky-0=10 slinky-1=20";
    assert_true(waits(before, 2, before, 7));
    assert_true(waits(before, 2, "slinky-0=30 slinky-1=20", 7));
    assert_true(waits(before, 2, "slinky-0=None slinky-1=None", 7));
    assert_false(waits(before, 2, "slinky-0=30 slinky-1=31", 7));
    /* That was only a reconfigure. */
    assert_true(waits(before, 2, "slinky-0=d30 slinky-1=d31", 7));
    assert_true(waits(before, 2, "slinky-0=x30 slinky-1=x31", 7));
}

static void a_node_that_slinky_has_deleted_is_waited_for(void **state)
{
    (void)state;
    assert_true(waits("slinky-0=10 slinky-1=20", 2, "", 7));
    assert_true(waits("slinky-0=10 slinky-1=20", 2, "slinky-1=30", 7));
}

static void removed_nodes_dead_nodes_and_other_clusters_are_not(void **state)
{
    (void)state;
    assert_false(waits("slinky-0=10 slinky-1=20", 1, "slinky-0=30 slinky-1=20", 7));
    assert_false(waits("slinky-0=10 slinky-1=None", 2, "slinky-0=30 slinky-1=None", 7));
    assert_true(waits("slinky-0=10 slinky-1=None", 2, "slinky-0=10 slinky-1=30", 7));
    assert_false(waits("slinky-0=10", 1, "slinky-0=10", 8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(every_worker_must_show_a_new_start_time),
        SANDBOXED(a_node_that_slinky_has_deleted_is_waited_for),
        SANDBOXED(removed_nodes_dead_nodes_and_other_clusters_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
