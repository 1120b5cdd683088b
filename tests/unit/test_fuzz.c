/* The fuzz targets, without libFuzzer: on their seeds, and on every input that once broke one. */
#include "sandbox.h"

#include <glob.h>

#include "../fuzz/fuzz.h"
#include "base/fs.h"

enum {
    MAX_INPUT_BYTES = 1024 * 1024
};

static const char *seeds_script;

static size_t replay(const struct target *target)
{
    glob_t paths;
    size_t accepted = 0;
    assert_int_equal(glob(strf(sandbox.arena, "%s/*", target->name), 0, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        SCOPED_ARENA(arena);
        char *text = NULL;
        size_t len = 0;
        assert_succeeds(
            file_read(arena, paths.gl_pathv[i], MAX_INPUT_BYTES, &text, &len, &sandbox.err));
        /* A target aborts, so the last name printed is the one that failed. */
        print_error("%s\n", paths.gl_pathv[i]);
        accepted += target->run(arena, (struct input){ text, len });
    }
    globfree(&paths);
    return accepted;
}

static void no_seed_or_earlier_find_breaks_a_parser(void **state)
{
    (void)state;
    sandbox_sh(strf(sandbox.arena, "'%s' .", seeds_script));
    for (const struct target *target = fuzz_targets; target->name; target++) {
        /* Seeds that are refused would leave most of a target unreached. */
        assert_in_range(replay(target), 10, SIZE_MAX);
    }
}

int main(void)
{
    SCOPED_ARENA(arena);
    seeds_script = path_absolute(arena, "tests/fuzz/seeds.sh");
    const struct CMUnitTest tests[] = { SANDBOXED(no_seed_or_earlier_find_breaks_a_parser) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
