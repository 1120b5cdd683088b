#include "capture/pasted.h"
#include "spec_fixture.h"
#include "yaml/edit.h"

struct edit_case {
    const char *text, *path, *value, *expected; /* `value` is YAML; NULL removes the key */
};

static void assert_edits(const struct edit_case *cases, size_t count, size_t document)
{
    struct arena *arena = sandbox.arena;
    for (const struct edit_case *each = cases; each < cases + count; each++) {
        const struct tree *value = each->value ? yaml_document_tree(arena, each->value, 0) : NULL;
        const char *text = yaml_edit_path(arena, each->text, document,
                                          strings_split(arena, each->path, "."), value);
        assert_string_equal(text_or(text, "refused"), each->expected);
    }
}

static void only_the_value_changes_in_any_style(void **state)
{
    (void)state;
    static const struct edit_case cases[] = {
        { "é: 1   # why\nb: 2\n", "é", "3", "é: 3   # why\nb: 2\n" },
        { "a: 'x'\n", "a", "y z", "a: 'y z'\n" },
        { "a:\nb: 1\n", "a", "2", "a: 2\nb: 1\n" },
        { "a: {b: 1, c: 2} # why\n", "a.c", "'n[1-2]'", "a: {b: 1, c: \"n[1-2]\"} # why\n" },
        { "a: {b: 1}\n", "a.c", "2", "a: {b: 1, c: 2}\n" },
        { "a: {}\n", "a.c", "2", "a: {c: 2}\n" },
        { "a: {b: 1, c: 2}\n", "a.b", NULL, "a: {c: 2}\n" },
        { "a: {b: 1, c: 2}\n", "a.c", NULL, "a: {b: 1}\n" },
        { "a: {\n  b: 1, # b\n  c: 2, # c\n}\n", "a.b", NULL, "a: {\n  c: 2, # c\n}\n" },
        { "{\"a\": {\"b\": 1}}\n", "a.b", "2", "{\"a\": {\"b\": 2}}\n" },
        { "a:\n    b: 1 # b\n\n# d\nd: 1\n", "a.c", "2",
          "a:\n    b: 1 # b\n    c: 2\n\n# d\nd: 1\n" },
        { "a:\n  b: {x: 1}\n", "a.c.x", "2", "a:\n  b: {x: 1}\n  c: {x: 2}\n" },
        { "a: 1\n", "b.c", "null", "a: 1\nb:\n  c: null\n" },
        { "a: # why\n  b: 1\nc: 2\n", "a.b", NULL, "a: {} # why\nc: 2\n" },
        { "a:\n- x # 1\n# 2\n- y\n- z # 3\n", "a", "[x, z, w]",
          "a:\n- x # 1\n# 2\n- z # 3\n- w\n" },
        { "a: | # why\n    x\n    y\n\nb: 1\n", "a", "\"x\\nz\\n\"",
          "a: | # why\n    x\n    z\n\nb: 1\n" },
        { "a: {file: x} # why\n", "a", "\"x\\n\"", "a: | # why\n  x\n" },
        { "a: {b: x}\n", "a.b", "\"x\\ny\\n\"", "a: {b: \"x\\ny\\n\"}\n" },
    };
    assert_edits(cases, COUNT_OF(cases), 0);
    assert_edits(&(struct edit_case){ "a: 1\n---\na: 1\n---\na: 1\n", "a", "2",
                                      "a: 1\n---\na: 2\n---\na: 1\n" },
                 1, 1);
}

static void an_edit_does_not_reach_through_an_anchor(void **state)
{
    (void)state;
    static const struct edit_case cases[] = {
        { "a: &a {x: 1}\nb: *a\n", "b.x", "2", "a: &a {x: 1}\nb: {<<: *a, x: 2}\n" },
        { "a: &a {x: 1}\nb: *a\n", "a.x", "2", "a: &a {x: 2}\nb: {<<: *a, x: 1}\n" },
        { "a: &a\n  x: 1\nb:\n  <<: *a\n", "a.y", "2",
          "a: &a\n  x: 1\n  y: 2\nb:\n  <<: *a\n  y: null\n" },
        { "a: &a {x: 1, y: 1}\nb: {<<: *a, x: 2}\n", "b.x", NULL,
          "a: &a {x: 1, y: 1}\nb: {<<: *a, x: null}\n" },
        { "a: &a 1\nb: *a\n", "a", "2", "a: &a 2\nb: 1\n" },
        { "a: &a {x: 1}\nb: *a\n", "a", NULL, "refused" },
    };
    assert_edits(cases, COUNT_OF(cases), 0);
}

static void a_pasted_block_keeps_its_comments_and_spelling(void **state)
{
    (void)state;
    static const struct edit_case cases[] = {
        { "#KillWait=1\nkillwait = 30  # why\n", "KillWait", "9",
          "#KillWait=1\nkillwait = 9  # why\n" },
        { "KillWait=30 MinJobAge=5\n", "KillWait", NULL, "MinJobAge=5\n" },
        { "# a\nKillWait=30 # why\nMinJobAge=5\n", "KillWait", NULL, "# a\nMinJobAge=5\n" },
        { "MinJobAge=5", "MailProg", "/a b#c", "MinJobAge=5\nMailProg=\"/a b\\#c\"\n" },
        { "DebugFlags=Gres,\\\nSteps\nKillWait=1\n", "DebugFlags", "Power",
          "DebugFlags=Power\nKillWait=1\n" },
        { "NodeSet=a Nodes=n1 # a\nNodeSet=b Nodes=n2\n", "NodeSet", "a Nodes=n3",
          "NodeSet=a Nodes=n3 # a\n" },
    };
    for (const struct edit_case *each = cases; each < cases + COUNT_OF(cases); each++) {
        assert_string_equal(pasted_set(sandbox.arena, each->text, each->path,
                                       strings_split(sandbox.arena, each->value, "\n")),
                            each->expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(only_the_value_changes_in_any_style),
        SANDBOXED(an_edit_does_not_reach_through_an_anchor),
        SANDBOXED(a_pasted_block_keeps_its_comments_and_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
