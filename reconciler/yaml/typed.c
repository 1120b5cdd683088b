#include "yaml/typed.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "yaml/write.h"

/* Meaning */

/*
 * The boolean or number that an unquoted scalar means, in one spelling, so that `yes` equals
 * `true`. NULL for other text.
 */
static const char *typed_value(struct arena *arena, const char *text)
{
    if (words_contain(ARGV("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"),
                      text)) {
        return "true";
    }
    if (words_contain(
            ARGV("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"),
            text)) {
        return "false";
    }
    if (!*text || !strchr("0123456789+-.", *text)) {
        return NULL;
    }
    const char *digits = strings_join(arena, strings_split(arena, text, "_"), "");
    char *end = NULL;
    errno = 0;
    long long integer = strtoll(digits, &end, 0);
    if (!*end && !errno) {
        return strf(arena, "%lld", integer);
    }
    double real = strtod(digits, &end);
    bool is_decimal = !digits[strspn(digits, "0123456789+-.eE")];
    return !*end && is_decimal ? strf(arena, "%.17g", real) : NULL;
}

bool yaml_same(struct arena *arena, const struct tree *a, const struct tree *b)
{
    if (a == b) {
        return true;
    }
    if (!a || !b || a->kind != b->kind || a->len != b->len) {
        return false;
    }
    if (a->kind == TREE_SCALAR) {
        const char *typed_a = a->plain ? typed_value(arena, a->text) : NULL;
        const char *typed_b = b->plain ? typed_value(arena, b->text) : NULL;
        return typed_a || typed_b ? text_equal(typed_a, typed_b) : text_equal(a->text, b->text);
    }
    for (size_t i = 0; i < a->len; i++) {
        const struct tree_entry *other =
            a->kind == TREE_MAP ? tree_find(b, a->items[i].key) : &b->items[i];
        if (!other || !yaml_same(arena, a->items[i].value, other->value)) {
            return false;
        }
    }
    return true;
}

/* Writing */

/* Can the text be written without quotes, and still be a string to every YAML reader? */
static bool is_bare_word(struct arena *arena, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("_./-=@+", *at)) {
            return false;
        }
    }
    return (isalpha((unsigned char)*text) || *text == '/' || *text == '_') &&
           !typed_value(arena, text) && !text_equal_nocase(text, "null");
}

const char *yaml_string(struct arena *arena, const char *text)
{
    return is_bare_word(arena, text) ? text : yaml_quoted(arena, text);
}

/* A scalar or an empty collection. */
static const char *leaf_text(struct arena *arena, const struct tree *tree)
{
    switch (tree->kind) {
    case TREE_SCALAR:
        return tree->plain && !strchr(tree->text, '\n') ? tree->text
                                                        : yaml_string(arena, tree->text);
    case TREE_LIST:
        return "[]";
    case TREE_MAP:
        return "{}";
    default:
        return "null";
    }
}

const char *yaml_flow(struct arena *arena, const struct tree *tree, bool (*hides)(const char *key))
{
    if (!tree->len) {
        return leaf_text(arena, tree);
    }
    struct strings parts = { 0 };
    EACH (entry, *tree) {
        const char *value = hides(entry->key) ? "********" : yaml_flow(arena, entry->value, hides);
        PUSH(arena, &parts, entry->key ? strf(arena, "%s: %s", entry->key, value) : value);
    }
    const char *joined = strings_join(arena, parts, ", ");
    return tree->kind == TREE_MAP ? strf(arena, "{%s}", joined) : strf(arena, "[%s]", joined);
}
