/* What the store promises on either database. `make unit-postgres` runs it on the second. */
#include <stdlib.h>

#include "base/fs.h"
#include "sandbox.h"
#include "store/journal.h"
#include "store/lease.h"
#include "store/postgres_sql.h"
#include "store/postgres_url.h"

static struct store *open_store(void)
{
    struct store *store = NULL;
    assert_succeeds(store_open("state", true, &store, &sandbox.err));
    return store;
}

/* The first column of each row. */
static const char *column_of(struct store *store, const char *sql)
{
    struct rows rows = { 0 };
    struct strings values = { 0 };
    assert_succeeds(store_query(store, sandbox.arena, sql, NULL, &rows, &sandbox.err));
    EACH (row, rows) {
        PUSH(sandbox.arena, &values, row->items[0]);
    }
    return strings_join(sandbox.arena, values, " ");
}

static int note(struct store *store, const char *summary)
{
    return journal_note(store, &(struct signature){ .cluster = "a", .actor = "me" }, "pause",
                        summary, &sandbox.err);
}

static void values_read_the_same_on_both(void **state)
{
    (void)state;
    SCOPED_STORE *store = open_store();
    for (const char *const *text = ARGV("ab", "a-c", "B", "*", "é"); *text; text++) {
        assert_succeeds(note(store, *text));
    }
    assert_string_equal(column_of(store, "SELECT summary FROM events ORDER BY summary"),
                        "* B a-c ab é");
    assert_succeeds(
        store_run(store, "UPDATE events SET ended = ?", ARGV("4102444800"), &sandbox.err));
    assert_string_equal(column_of(store, "SELECT ended > 4102444799 FROM events WHERE id = 1"),
                        "1");
    /* A hook's output in Latin-1 must not keep its outcome out of the journal. */
    assert_succeeds(note(store, "caf\xe9"));
    assert_string_equal(column_of(store, "SELECT substr(summary, 1, 3) FROM events WHERE id = 6"),
                        "caf");
}

static int note_then_fail(void *store, struct error *err)
{
    assert_succeeds(note(store, "undone"));
    return store_run(store, "INSERT INTO pauses (cluster) VALUES (NULL)", NULL, err);
}

static void a_failed_transaction_leaves_nothing(void **state)
{
    (void)state;
    SCOPED_STORE *store = open_store();
    assert_fails(store_atomically(store, note_then_fail, store, &sandbox.err), ERR_SYSTEM,
                 "cannot use");
    assert_succeeds(note(store, "kept"));
    assert_string_equal(column_of(store, "SELECT summary FROM events"), "kept");
}

static int stop_at_second(void *argument, struct strings row, struct error *err)
{
    *(int64_t *)argument = store_to_int(row.items[0]);
    error_set(err, ERR_INVALID, false, "enough");
    return *(int64_t *)argument == 2 ? -1 : 0;
}

/* On PostgreSQL, the second run prepares it. */
static void a_statement_can_be_repeated_after_any_failure(void **state)
{
    (void)state;
    SCOPED_STORE *store = open_store();
    for (int i = 0; i < 3; i++) {
        assert_fails(store_run(store, "SELECT * FROM later", NULL, &sandbox.err), ERR_SYSTEM,
                     "later");
        assert_fails(store_atomically(store, note_then_fail, store, &sandbox.err), ERR_SYSTEM,
                     "pauses");
        assert_succeeds(note(store, "kept"));
    }
    assert_succeeds(store_run(store, "CREATE TABLE later (x TEXT)", NULL, &sandbox.err));
    assert_succeeds(store_run(store, "SELECT * FROM later", NULL, &sandbox.err));
    assert_string_equal(column_of(store, "SELECT summary FROM events"), "kept kept kept");
}

static void a_reader_can_stop_its_statement(void **state)
{
    (void)state;
    SCOPED_STORE *store = open_store();
    int64_t last = 0;
    for (int i = 0; i < 3; i++) {
        assert_succeeds(note(store, "x"));
    }
    assert_fails(store_each(store, "SELECT id FROM events ORDER BY id", NULL, stop_at_second, &last,
                            &sandbox.err),
                 ERR_INVALID, "enough");
    assert_int_equal(last, 2);
    assert_string_equal(column_of(store, "SELECT count(*) FROM events"), "3");
}

static void a_writer_that_has_lost_its_lease_writes_nothing(void **state)
{
    (void)state;
    SCOPED_STORE *first = open_store();
    SCOPED_STORE *second = open_store();
    assert_succeeds(lease_take(first, "a", "the first", -1, &sandbox.err));
    assert_succeeds(note(first, "leased"));
    assert_fails(lease_take(second, "a", "the second", -1, &sandbox.err), ERR_LOCKED, "the first");

    assert_succeeds(store_run(second, "UPDATE leases SET expires = 1", NULL, &sandbox.err));
    assert_fails(note(first, "run out"), ERR_LOCKED, "our lease on a has ended");
    assert_succeeds(store_run(second,
                              "UPDATE leases SET token = 'other', expires = 9000000000000000", NULL,
                              &sandbox.err));
    assert_fails(note(first, "taken"), ERR_LOCKED, "our lease on a has ended");
    lease_release(first, "a");
    assert_string_equal(column_of(second, "SELECT summary FROM events"), "leased");
    assert_string_equal(column_of(second, "SELECT expires FROM leases"), "9000000000000000");
}

/* Both stores have one file open, as a dead holder had it before the next one. */
static void only_the_same_file_lock_takes_a_lease_early(void **state)
{
    (void)state;
    SCOPED_STORE *first = open_store();
    SCOPED_STORE *second = open_store();
    SCOPED_FD ours = -1;
    SCOPED_FD other = -1;
    assert_succeeds(file_lock("ours", "", &ours, &sandbox.err));
    assert_succeeds(file_lock("other", "", &other, &sandbox.err));
    assert_succeeds(lease_take(first, "a", "the first", ours, &sandbox.err));
    assert_fails(lease_take(second, "a", "the second", other, &sandbox.err), ERR_LOCKED, "first");
    assert_succeeds(lease_take(second, "a", "the second", ours, &sandbox.err));
    lease_release(first, "a");
    lease_release(second, "a");
}

static void sql_is_rewritten_only_outside_quotes_and_comments(void **state)
{
    (void)state;
    int count = 0;
    assert_string_equal(
        postgres_sql(sandbox.arena,
                     "?, ?3, ?, ?1, 'it''s ? TEXT', CAST(x AS TEXT), CONTEXT -- it's ?\n"
                     "(n INTEGER, t TEXT) STRICT",
                     &count),
        "$1, $3, $4, $1, 'it''s ? TEXT', CAST(x AS TEXT), CONTEXT -- it's ?\n"
        "(n BIGINT, t TEXT COLLATE \"C\") ");
    assert_int_equal(count, 4);
}

static void no_url_shows_its_password(void **state)
{
    (void)state;
    static const char *const shown[][2] = {
        { "postgresql://me:hush@db:5432/x", "postgresql://me@db:5432/x" },
        { "postgres://:hush%40@[::1],b/x?port=1", "postgres://@[::1],b/x?port=1" },
        { "postgresql:///x?password=hush&host=/run&sslp%61ssword=hush",
          "postgresql:///x?host=/run" },
        { "postgresql://db:5432?password=hush", "postgresql://db:5432" },
    };
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        assert_succeeds(postgres_url_check(shown[i][0], &sandbox.err));
        assert_string_equal(postgres_url_shown(sandbox.arena, shown[i][0]), shown[i][1]);
    }
    for (const char *const *url =
             ARGV("host=db password=hush", "mysql://me:hush@db", "postgresql://me:a@hush@db/x",
                  "postgresql://me:hush/a@db/x", "postgresql://me:hush%zz@db/x",
                  "postgresql://db/x?pasword=hush", "postgresql://me:hush@[::1/x");
         *url; url++) {
        assert_fails(postgres_url_check(*url, &sandbox.err), ERR_USAGE, "URL");
        assert_null(strstr(sandbox.err.message, "hush"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(values_read_the_same_on_both),
        SANDBOXED(a_failed_transaction_leaves_nothing),
        SANDBOXED(a_statement_can_be_repeated_after_any_failure),
        SANDBOXED(a_reader_can_stop_its_statement),
        SANDBOXED(sql_is_rewritten_only_outside_quotes_and_comments),
        SANDBOXED(no_url_shows_its_password),
    };
    const struct CMUnitTest on_postgres[] = {
        SANDBOXED(a_writer_that_has_lost_its_lease_writes_nothing),
        SANDBOXED(only_the_same_file_lock_takes_a_lease_early),
    };
    return (getenv("TEST_POSTGRES") ? cmocka_run_group_tests(on_postgres, NULL, NULL) : 0) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
