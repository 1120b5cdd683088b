#include "sandbox.h"

#include "base/embed.h"
#include "slurm/timelimit.h"

EMBED(vectors, "tests/unit/data/slurm-time-vectors.tsv");

static void agrees_with_slurm_on_every_vector(void **state)
{
    (void)state;
    struct strings rows = strings_split(sandbox.arena, vectors, "\n");
    assert_int_equal(rows.len - 1, 52);
    for (size_t i = 1; i < rows.len; i++) {
        struct strings cells = strings_split(sandbox.arena, rows.items[i], "\t");
        int64_t seconds = 0;
        int64_t shown = 0;
        bool valid = timelimit_parse(cells.items[0], &seconds);
        assert_string_equal(valid ? "ok" : "error", cells.items[1]);
        if (valid) {
            assert_true(timelimit_parse(cells.items[2], &shown));
            assert_int_equal(timelimit_round_up(seconds), shown);
            assert_string_equal(timelimit_format(sandbox.arena, shown),
                                shown == TIMELIMIT_UNLIMITED ? "UNLIMITED" : cells.items[3]);
        }
    }
}

static void keeps_seconds(void **state)
{
    (void)state;
    int64_t seconds = 0;
    assert_true(timelimit_parse("2-09:12:40", &seconds));
    assert_int_equal(seconds, 205960);
    assert_string_equal(timelimit_format(sandbox.arena, seconds), "2-09:12:40");
}

static void refuses_what_would_overflow_or_is_incomplete(void **state)
{
    (void)state;
    const char *const texts[] = {
        NULL, "", "-", "1-:2", "1-2:", "25000-0", "99999999999999999999"
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        int64_t seconds = 0;
        assert_false(timelimit_parse(texts[i], &seconds));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(agrees_with_slurm_on_every_vector),
        SANDBOXED(keeps_seconds),
        SANDBOXED(refuses_what_would_overflow_or_is_incomplete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
