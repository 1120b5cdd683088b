/* What a later process reads of an operation that is still open. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(an_open_entry_names_its_addon_also_if_0_1_0_wrote_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
