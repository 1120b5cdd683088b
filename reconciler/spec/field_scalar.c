#include <string.h>
#include <strings.h>

/* The parts of field.h for values of one word, and the error for a value of the wrong type. */
#include "spec/field.h"

bool type_mismatch(struct decoder *decoder, const struct type *type, const struct tree *tree)
{
    struct arena *arena = decoder->arena;
    struct strings words = words_list(arena, type->words);
    const char *expected = type->expected
                               ? type->expected
                               : strf(arena, "one of %s", strings_join(arena, words, ", "));
    diag_error(decoder->diags, tree->text ? tree->at : decoder->at, "bad-value",
               "%s must be %s, not %s", decoder->key, expected, tree_describe(arena, tree));
    if (tree->text && strings_closest(words, tree->text)) {
        diag_suggest(decoder->diags, words, tree->text);
    }
    return false;
}

bool choice_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    unsigned index = 0;
    if (!enum_parse(arena, type, text, &index)) {
        return false;
    }
    *(const char **)out = type->words[index];
    return true;
}

/* As inside a regular expression's brackets. */
static bool in_set(const char *set, char c)
{
    for (; *set; set++) {
        char low = *set;
        if (set[1] == '-' && set[2]) {
            set += 2;
        }
        if (c >= low && c <= *set) {
            return true;
        }
    }
    return false;
}

bool word_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena;
    if (!in_set(type->first, *text)) {
        return false;
    }
    for (int64_t i = 1; text[i]; i++) {
        if (i >= type->max || !in_set(type->rest, text[i])) {
            return false;
        }
    }
    *(const char **)out = text;
    return true;
}

json_t *string_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    return json_string(*(const char *const *)value);
}

bool enum_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena;
    for (unsigned i = 0; type->words[i]; i++) {
        if (strcasecmp(type->words[i], text) == 0) {
            *(unsigned *)out = i;
            return true;
        }
    }
    return false;
}
