/* What a later process reads of the operations in the journal. */
#include "spec_fixture.h"
#include "store/journal.h"

static const char *addon_of_open_entry(struct store *store)
{
    struct journal_entries entries = { 0 };
    assert_succeeds(journal_open_entries(store, sandbox.arena, "a", &entries, &sandbox.err));
    assert_int_equal(entries.len, 1);
    return entries.items[0].operation.addon;
}

static void an_open_entry_names_its_addon_also_if_0_1_0_wrote_it(void **state)
{
    (void)state;
    static const char set[] =
        "UPDATE events SET operation = replace(operation, '\"addon\":' || ?, '\"addon\":' || ?)";
    SCOPED_STORE *store = NULL;
    assert_succeeds(store_open("state", true, &store, &sandbox.err));
    struct journal_entry entry = { .operation = { .id = "1", .summary = "x", .addon = "other" } };
    assert_succeeds(journal_begin(store, &(struct signature){ .cluster = "a", .actor = "me" },
                                  (struct strings){ 0 }, &entry, &sandbox.err));
    assert_string_equal(addon_of_open_entry(store), "other");
    assert_succeeds(store_run(store, set, ARGV("\"other\"", "true"), &sandbox.err));
    assert_string_equal(addon_of_open_entry(store), "determined");
    assert_succeeds(store_run(store, set, ARGV("true", "false"), &sandbox.err));
    assert_null(addon_of_open_entry(store));
}

static void record(struct store *store, const char *cluster, const char *summary,
                   enum result result, const char *detail)
{
    struct journal_entry entry = { .operation = { .id = "1", .summary = summary } };
    const struct signature signature = { .cluster = cluster, .actor = "me" };
    const struct outcome outcome = { .result = result, .detail = detail };
    assert_succeeds(journal_begin(store, &signature, (struct strings){ 0 }, &entry, &sandbox.err));
    assert_succeeds(journal_update(store, cluster, &entry, &outcome, &sandbox.err));
}

static void a_refusal_that_repeats_keeps_its_first_and_its_latest_row(void **state)
{
    (void)state;
    SCOPED_STORE *store = NULL;
    assert_succeeds(store_open("state", true, &store, &sandbox.err));
    for (int round = 0; round < 4; round++) {
        record(store, "a", "x", RESULT_REFUSED, "job 1");
        record(store, "a", "y", RESULT_REFUSED, "job 1");
        record(store, "b", "x", RESULT_REFUSED, "job 1");
    }
    record(store, "a", "x", RESULT_REFUSED, "job 2");
    record(store, "a", "y", RESULT_DONE, "job 1");
    record(store, "a", "y", RESULT_REFUSED, "job 1");
    record(store, "a", "y", RESULT_REFUSED, "job 1");
    struct rows rows = { 0 };
    assert_succeeds(store_query(store, sandbox.arena, "SELECT id FROM events ORDER BY id", NULL,
                                &rows, &sandbox.err));
    struct strings ids = { 0 };
    EACH (row, rows) {
        PUSH(sandbox.arena, &ids, row->items[0]);
    }
    assert_string_equal(strings_join(sandbox.arena, ids, " "), "1 2 3 10 11 12 13 14 15 16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(an_open_entry_names_its_addon_also_if_0_1_0_wrote_it),
        SANDBOXED(a_refusal_that_repeats_keeps_its_first_and_its_latest_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
