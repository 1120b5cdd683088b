#include "sandbox.h"

#include "engine/health.h"

static const struct live_node idle = { .state = "IDLE" };
static const struct live_node broken = { .flags = NODE_DOWN, .reason = "fan" };
static const struct live_node ours = { .flags = NODE_DRAIN, .reason = "sconverge: image" };
static const struct live_node asleep = { .flags = NODE_POWERED_DOWN | NODE_NOT_RESPONDING };
static const struct live_node future = { .flags = NODE_FUTURE };
static const struct live_node silent = { .state = "IDLE*", .flags = NODE_NOT_RESPONDING };

static struct state two_nodes(struct live_node first, struct live_node second)
{
    struct state observed = { .seen = observation_new(sandbox.arena, VISIBILITY_FULL) };
    first.name = "w1";
    second.name = "w2";
    PUSH(sandbox.arena, &observed.seen->live.nodes, first);
    PUSH(sandbox.arena, &observed.seen->live.nodes, second);
    return observed;
}

static struct status_facts assess(struct state observed)
{
    struct status_facts facts = { 0 };
    state_index(sandbox.arena, &observed);
    health_assess(sandbox.arena, &observed, &facts);
    return facts;
}

static void only_nodes_that_others_closed_count_as_down(void **state)
{
    (void)state;
    const struct {
        struct live_node first, second;
        enum health health;
        int64_t down;
    } cases[] = {
        { idle, idle, HEALTH_OK, 0 },           { ours, ours, HEALTH_OK, 0 },
        { asleep, asleep, HEALTH_OK, 0 },       { broken, idle, HEALTH_DEGRADED, 1 },
        { broken, asleep, HEALTH_DEGRADED, 1 }, { broken, ours, HEALTH_DOWN, 1 },
        { broken, future, HEALTH_DOWN, 1 },     { silent, broken, HEALTH_DOWN, 2 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct status_facts facts = assess(two_nodes(cases[i].first, cases[i].second));
        assert_int_equal(facts.health, cases[i].health);
        assert_int_equal(facts.nodes_down, cases[i].down);
    }
    assert_string_equal(assess(two_nodes(idle, broken)).health_detail,
                        "1 of 2 nodes down or drained (w2: fan)");
    assert_string_equal(assess(two_nodes(ours, broken)).health_detail,
                        "2 of 2 nodes down or drained, 1 of them for a change (w2: fan)");
}

static void a_node_that_our_hook_reboots_is_not_down(void **state)
{
    (void)state;
    struct state observed = two_nodes(silent, idle);
    PUSH(sandbox.arena, &observed.hosts, { .name = "w1", .busy = true });
    assert_int_equal(assess(observed).health, HEALTH_OK);
}

static void a_silent_login_node_is_unreachable_unless_the_platform_is_at_work(void **state)
{
    (void)state;
    struct state observed = { .seen = observation_new(sandbox.arena, VISIBILITY_NEVER) };
    assert_int_equal(assess(observed).health, HEALTH_UNKNOWN);
    observed.seen->login_failed = true;
    assert_int_equal(assess(observed).health, HEALTH_UNREACHABLE);
    observed.seen->busy = "waits until Slurm answers again";
    assert_int_equal(assess(observed).health, HEALTH_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(only_nodes_that_others_closed_count_as_down),
        SANDBOXED(a_node_that_our_hook_reboots_is_not_down),
        SANDBOXED(a_silent_login_node_is_unreachable_unless_the_platform_is_at_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
