#include "sandbox.h"
#include "service/fleet.h"

#define MINUTE_MS (60 * 1000L)

static void follow(struct fleet *fleet, const char *digests, bool all_due, int64_t now_ms)
{
    json_t *json = json_loads(digests, 0, NULL);
    fleet_update(fleet, json, all_due, now_ms);
    json_decref(json);
}

/* Runs one pass of the member at time 0, and returns the pause until its next. */
static int64_t pause_after(struct fleet_member *member, struct pass_result pass_result)
{
    member_start(member);
    member_schedule(member, pass_result, MINUTE_MS, 0);
    return member->due_ms;
}

static void failures_back_off_until_a_pass_settles(void **state)
{
    (void)state;
    struct fleet_member member = { 0 };
    assert_in_range(pause_after(&member, (struct pass_result){ .failed = true }), 1800, 2000);
    /* The work that failed is started again, and fails in a later pass. */
    assert_in_range(pause_after(&member, (struct pass_result){ .waiting = true }), 225, 250);
    assert_in_range(pause_after(&member, (struct pass_result){ .failed = true }), 3600, 4000);
    member.failures = 1000;
    assert_in_range(pause_after(&member, (struct pass_result){ .refused = true }), 9 * MINUTE_MS,
                    10 * MINUTE_MS);
    assert_in_range(pause_after(&member, (struct pass_result){ .failed = true, .slow = true }),
                    54000, MINUTE_MS);
    assert_in_range(pause_after(&member, (struct pass_result){ 0 }), 54000, MINUTE_MS);
    assert_in_range(pause_after(&member, (struct pass_result){ .failed = true }), 1800, 2000);
    assert_int_equal(pause_after(&member, (struct pass_result){ .window_in_ms = 7000 }), 7000);
}

static void passes_come_more_often_as_a_node_is_about_to_empty(void **state)
{
    (void)state;
    static const struct {
        int64_t due_seconds, pause_ms;
    } rows[] = { { 0, 5 * MINUTE_MS }, { INT64_MAX, MINUTE_MS }, { 100, 5250 }, { 1, 300 } };
    const int64_t now_ms = 600 * MINUTE_MS;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct fleet_member member = { 0 };
        const struct pass_result result = { .waiting = true,
                                            .node_due_seconds = rows[i].due_seconds };
        member_start(&member);
        member_schedule(&member, result, 5 * MINUTE_MS, now_ms);
        assert_in_range(member.due_ms - now_ms, rows[i].pause_ms * 9 / 10, rows[i].pause_ms);
    }
}

static void a_nudge_during_a_pass_is_not_lost(void **state)
{
    (void)state;
    struct fleet_member member = { 0 };
    member_start(&member);
    member_hurry(&member, 5);
    member_schedule(&member, (struct pass_result){ 0 }, MINUTE_MS, 10);
    assert_int_equal(member.due_ms, 5);
}

static void a_changed_spec_goes_first_and_ends_its_back_off(void **state)
{
    (void)state;
    struct fleet fleet = { 0 };
    int64_t wake_ms = INT64_MAX;
    follow(&fleet, "{\"a\": \"1\", \"b\": \"1\", \"c\": \"1\"}", true, 0);
    EACH (member, fleet) {
        pause_after(member, (struct pass_result){ .failed = true });
    }
    assert_null(fleet_next(&fleet, 8, 100, &wake_ms));
    assert_in_range(wake_ms, 1800, 2000);
    follow(&fleet, "{\"a\": \"1\", \"b\": \"2\"}", true, 100);
    const struct fleet_member *next = fleet_next(&fleet, 8, 100, &wake_ms);
    assert_string_equal(next->name, "b");
    assert_int_equal(next->failures, 0);
    assert_int_equal(fleet_find(&fleet, "a")->due_ms, 100);
    assert_null(fleet_find(&fleet, "c"));
    fleet_free(&fleet);
}

static void clusters_that_do_not_answer_get_half_of_the_places(void **state)
{
    (void)state;
    struct fleet_member members[6] = { { .slow = true }, { .slow = true }, { .slow = true } };
    const struct fleet fleet = { .items = members, .len = COUNT_OF(members) };
    int64_t wake_ms = INT64_MAX;
    struct buf started = { .arena = sandbox.arena };
    for (struct fleet_member *next = NULL; (next = fleet_next(&fleet, 4, 0, &wake_ms));) {
        next->pass.pid = 1;
        buf_printf(&started, "%d", (int)(next - members));
    }
    assert_string_equal(buf_text(&started), "0134");
}

static void share(struct fleet *fleet, const char *self, const char *instances, int64_t now_ms)
{
    json_t *json = json_loads(
        strf(sandbox.arena, "{\"self\": \"%s\", \"instances\": [%s], \"pinned\": {\"c7\": \"b\"}}",
             self, instances),
        0, NULL);
    fleet_share(fleet, json, now_ms);
    json_decref(json);
}

static void instances_have_even_shares_and_only_a_lost_ones_move(void **state)
{
    (void)state;
    static const char *const names[] = { "a", "b", "c" };
    struct fleet fleets[3] = { 0 };
    struct strings pairs = { 0 };
    for (int i = 0; i < 1000; i++) {
        PUSH(sandbox.arena, &pairs, strf(sandbox.arena, "\"c%d\": \"x\"", i));
    }
    for (size_t i = 0; i < 3; i++) {
        follow(&fleets[i], strf(sandbox.arena, "{%s}", strings_join(sandbox.arena, pairs, ",")),
               false, 0);
        share(&fleets[i], names[i], "\"a\", \"b\", \"c\"", 0);
        assert_in_range(fleet_own(&fleets[i]), 290, 380);
    }
    assert_false(fleet_find(&fleets[1], "c7")->elsewhere);
    bool had[1000];
    for (size_t i = 0; i < 1000; i++) {
        struct fleet_member *member = &fleets[0].items[i];
        assert_int_equal(
            member->elsewhere + fleets[1].items[i].elsewhere + fleets[2].items[i].elsewhere, 2);
        had[i] = !member->elsewhere;
        member_start(member);
    }
    share(&fleets[0], "a", "\"a\", \"b\"", 5);
    for (size_t i = 0; i < 1000; i++) {
        const struct fleet_member *member = &fleets[0].items[i];
        bool gained = !had[i] && !member->elsewhere;
        assert_false(had[i] && member->elsewhere);
        assert_false(gained && fleets[2].items[i].elsewhere);
        assert_int_equal(member->due_ms == 5, gained);
    }
    int64_t wake_ms = INT64_MAX;
    fleet_share(&fleets[0], NULL, 6);
    assert_null(fleet_next(&fleets[0], 8, 6, &wake_ms));
    for (size_t i = 0; i < 3; i++) {
        fleet_free(&fleets[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(failures_back_off_until_a_pass_settles),
        SANDBOXED(passes_come_more_often_as_a_node_is_about_to_empty),
        SANDBOXED(a_nudge_during_a_pass_is_not_lost),
        SANDBOXED(a_changed_spec_goes_first_and_ends_its_back_off),
        SANDBOXED(clusters_that_do_not_answer_get_half_of_the_places),
        SANDBOXED(instances_have_even_shares_and_only_a_lost_ones_move),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
