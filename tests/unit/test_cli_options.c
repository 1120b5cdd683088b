#include "sandbox.h"

#include "cli/options.h"

static const struct syntax like_apply = { FLAG_YES | FLAG_TIMEOUT | FLAG_HISTORY | FLAGS_SELECT,
                                          "text|json", 2, false };
static const struct syntax like_exec = { FLAGS_SELECT, NULL, 1, true };
static struct options options;

static int parse(const struct syntax *syntax, const char *line)
{
    struct strings words = strings_split(sandbox.arena, line, " ");
    PUSH(sandbox.arena, &words, NULL);
    return options_parse(sandbox.arena, syntax, words.items, &options, &sandbox.err);
}

static void flags_take_either_form_in_any_order(void **state)
{
    (void)state;
    assert_succeeds(parse(&like_apply, "a --timeout 90s -y --selector=x=1,y= --selector z=a=b "
                                       "--format=json -- --b"));
    assert_string_equal(strings_join(sandbox.arena, options.operands, " "), "a --b");
    assert_string_equal(strings_join(sandbox.arena, options.selectors, " "), "x=1 y= z=a=b");
    assert_int_equal(options.timeout_seconds, 90);
    assert_string_equal(options.format, "json");
    assert_true(options.yes);
}

static void absent_flags_have_their_defaults(void **state)
{
    (void)state;
    assert_succeeds(parse(&like_apply, ""));
    assert_int_equal(options.timeout_seconds, 600);
    assert_string_equal(options.format, "text");
    assert_false(options.yes);
}

static void a_program_keeps_its_own_flags(void **state)
{
    (void)state;
    assert_succeeds(parse(&like_exec, "--cluster a -- srun --help --"));
    assert_false(options.help);
    assert_string_equal(options.program[1], "--help");
    assert_string_equal(options.program[2], "--");
    assert_fails(parse(&like_exec, "srun -N3"), ERR_USAGE, "put -- before");
    assert_fails(parse(&like_exec, "srun hostname"), ERR_USAGE, "put -- before");
}

static void a_mistake_names_its_fix(void **state)
{
    static const char *const cases[][2] = {
        { "--timout 1m", "did you mean \"--timeout\"" },
        { "--repo x", "does not take --repo" },
        { "--timeout 10", "with a unit" },
        { "--timeout", "needs a value" },
        { "--cluster --yes", "--cluster needs a value" },
        { "--cluster -y", "--cluster needs a value" },
        { "--cluster=", "--cluster needs a value" },
        { "--yes=no", "takes no value" },
        { "--selector prod", "KEY=VALUE" },
        { "--selector ,", "KEY=VALUE" },
        { "--limit -1", "whole number" },
        { "--format yaml", "choose from text, json" },
        { "a b c", "unexpected argument \"c\"" },
        { "a b postgres:///x?password=hunter2", "argument \"postgres:///x?password=***\"" },
        { "a b https://u:hun@ter2@host/r", "unexpected argument \"https://***@host/r\"" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(parse(&like_apply, cases[i][0]), ERR_USAGE, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(flags_take_either_form_in_any_order),
        SANDBOXED(absent_flags_have_their_defaults),
        SANDBOXED(a_program_keeps_its_own_flags),
        SANDBOXED(a_mistake_names_its_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
