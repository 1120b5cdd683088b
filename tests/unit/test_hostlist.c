#include "sandbox.h"

#include <string.h>

#include "base/embed.h"
#include "slurm/hostlist.h"

EMBED(vectors, "tests/unit/data/slurm-hostlist-vectors.tsv");

static struct strings expand(const char *text)
{
    struct strings names = { 0 };
    assert_succeeds(hostlist_expand(sandbox.arena, text, &names, &sandbox.err));
    return names;
}

static const char *joined(struct strings names)
{
    return strings_join(sandbox.arena, names, ",");
}

static void assert_refused(const char *text, const char *why)
{
    struct strings names = { 0 };
    assert_fails(hostlist_expand(sandbox.arena, text, &names, &sandbox.err), ERR_INVALID, why);
    assert_int_equal(names.len, 0);
}

static void check_vector(char *row)
{
    const char *text = strsep(&row, "\t");
    const char *status = strsep(&row, "\t");
    const char *count = strsep(&row, "\t");
    const char *expected = strsep(&row, "\t");
    const char *folded_by_slurm = strsep(&row, "\t");
    if (text_equal(status, "error") || text_equal(status, "quirk")) {
        assert_refused(text, "bad hostlist");
        return;
    }
    struct strings names = expand(text);
    const char *folded = hostlist_fold(sandbox.arena, names);
    assert_true(strings_equal(expand(folded), names));
    assert_false(hostlist_has_suffix(folded));
    assert_int_equal(hostlist_has_suffix(text), text_equal(status, "error-suffix"));
    if (text_equal(status, "ok")) {
        assert_string_equal(strf(sandbox.arena, "%zu", names.len), count);
        assert_true(strings_equal(expand(folded_by_slurm), names));
        assert_true(strstr(expected, "...") || text_equal(joined(names), expected));
        assert_true(strlen(folded) <= strlen(folded_by_slurm) + 1);
    }
}

static void agrees_with_slurm_on_every_vector(void **state)
{
    (void)state;
    struct strings rows = strings_split(sandbox.arena, vectors, "\n");
    assert_int_equal(rows.len - 1, 81);
    for (size_t i = 1; i < rows.len; i++) {
        check_vector(text_dup(sandbox.arena, rows.items[i]));
    }
}

static void reads_suffixes_but_never_writes_them(void **state)
{
    (void)state;
    assert_string_equal(hostlist_fold(sandbox.arena, expand("w[1-2]-ib")), "w1-ib,w2-ib");
    assert_string_equal(hostlist_fold(sandbox.arena, expand("r[1-2]n1")), "r1n1,r2n1");
}

static void folding_keeps_every_width(void **state)
{
    (void)state;
    const char *names = "w8,w9,w10,w08,w09,w010,w011,w99,w100,w0,w00,w01,x,x1";
    const char *folded = hostlist_fold(sandbox.arena, expand(names));
    assert_string_equal(folded, "w[8-10,08-09,010-011,99-100,0,00-01],x,x1");
    assert_string_equal(joined(expand(folded)), names);
}

static void folding_splits_a_range_that_slurm_would_refuse(void **state)
{
    (void)state;
    assert_string_equal(hostlist_fold(sandbox.arena, expand("w[1-50000],w[50001-100000]")),
                        "w[1-65536,65537-100000]");
}

static void refusals_name_the_cause(void **state)
{
    (void)state;
    assert_refused("ok,a[1-65536]b[1-65536]c[1-65536]d[1-65536]e[1-65536]", "more than 1000000");
    assert_refused(strf(sandbox.arena, "%0250dx[100000-100001]", 0), "longer than 255");
    assert_refused("w[1-2", "not closed");
    assert_refused("w[3-1]", "backwards");
    assert_refused("w1;reboot", "letters, digits");
    assert_refused("-oProxyCommand", "starts with a dash");
}

static void sorts_as_people_do(void **state)
{
    (void)state;
    struct strings names = expand("w10,w2,w02,w,a10b1,a2b10,a2b9,w2,w1-ib,W3");
    hostlist_sort(&names);
    assert_string_equal(joined(names), "W3,a2b9,a2b10,a10b1,w,w1-ib,w02,w2,w10");
    EACH (name, names) {
        assert_true(hostlist_has(names, *name));
    }
    assert_false(hostlist_has(names, "w002"));
    assert_false(hostlist_has((struct strings){ 0 }, "w"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(agrees_with_slurm_on_every_vector),
        SANDBOXED(reads_suffixes_but_never_writes_them),
        SANDBOXED(folding_keeps_every_width),
        SANDBOXED(folding_splits_a_range_that_slurm_would_refuse),
        SANDBOXED(refusals_name_the_cause),
        SANDBOXED(sorts_as_people_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
