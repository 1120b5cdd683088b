/* Strings, lists of strings and a string builder, all on an arena. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/arena.h"

char *strf(struct arena *arena, const char *format, ...) PRINTF(2, 3);
char *vstrf(struct arena *arena, const char *format, va_list args) PRINTF(2, 0);
/* NULL stays NULL. */
char *text_dup(struct arena *arena, const char *text);
char *text_slice(struct arena *arena, const char *text, size_t len);
/* Its first `most` bytes or all of it, less a character that would be cut in two. */
char *text_head(struct arena *arena, const char *text, size_t most);
char *text_trim(struct arena *arena, const char *text);
char *text_lower(struct arena *arena, const char *text);

#define UTF8_BOM "\xef\xbb\xbf"
/*
 * A file's bytes, which have a NUL after them, as text without a byte order mark. UTF-16 becomes
 * UTF-8, and anything else is returned unchecked. Updates *len. NULL if the UTF-16 is malformed.
 */
char *text_decode(struct arena *arena, char *bytes, size_t *len);

/* NULL equals only NULL. Inline, because most comparisons in a search end at the first letter. */
static inline bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && *a == *b && strcmp(a, b) == 0);
}

static inline bool text_equal_nocase(const char *a, const char *b)
{
    return a == b || (a && b && (*a | 0x20) == (*b | 0x20) && strcasecmp(a, b) == 0);
}

/* What follows the prefix, or NULL if the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    while (text && *prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return *prefix ? NULL : text;
}

/* The prefixes end with NULL. */
bool text_starts_with_any(const char *text, const char *const *prefixes);
bool text_ends_with(const char *text, const char *suffix);
/* The text, or the fallback if it is NULL or empty. */
const char *text_or(const char *text, const char *fallback);
/* The whole text as a decimal integer. */
MUST_CHECK bool text_to_int(const char *text, int64_t *out);
/* "1 job", "2 jobs". */
char *text_count(struct arena *arena, size_t count, const char *noun);
/* The length of the UTF-8 character here, or 0 if it is malformed or NUL. */
size_t text_character(const char *text, uint32_t *code);
/* Is it valid UTF-8 with no control character? */
bool text_is_printable(const char *text);
/* A copy that is valid UTF-8 and safe for a terminal: bad bytes and controls become '?'. */
char *text_printable(struct arena *arena, const char *text, bool keep_newlines);
/* Edits a log line in place, so that a CI runner cannot take "::" or "##[" in it for a command. */
void text_defuse_commands(char *line);
/* The last lines of a program's output, trimmed and printable, for an error message. */
char *text_tail(struct arena *arena, const char *text, size_t lines);

struct strings {
    VEC(const char *);
};

/* The non-empty pieces between any of the separator characters. */
struct strings strings_split(struct arena *arena, const char *text, const char *separators);
char *strings_join(struct arena *arena, struct strings list, const char *separator);
/* "a, b and 3 more": at most so many, for a message. */
char *strings_name_some(struct arena *arena, struct strings list, size_t most);
struct strings strings_copy(struct arena *arena, struct strings list);
/* Copies each string too. */
struct strings strings_dup(struct arena *arena, struct strings list);
void strings_append(struct arena *arena, struct strings *list, struct strings more);
/* Those of `list` that `others` lacks. It takes time for each pair, so it is for short lists. */
struct strings strings_without(struct arena *arena, struct strings list, struct strings others);
bool strings_contain(struct strings list, const char *text);
bool strings_contain_nocase(struct strings list, const char *text);
bool strings_equal(struct strings a, struct strings b);
/* Sorts by bytes and drops duplicates. */
void strings_sort_unique(struct strings *list);
/* The candidate that the text is most likely a misspelling of, or NULL. */
const char *strings_closest(struct strings candidates, const char *text);

/* `words` ends with NULL, as ARGV's do. words_list takes NULL for no words. */
struct strings words_list(struct arena *arena, const char *const *words);
bool words_contain(const char *const *words, const char *text);

/* `struct buf out = { .arena = arena };` */
struct buf {
    struct arena *arena;
    char *data;
    size_t len, cap;
};

void buf_append(struct buf *buf, const char *bytes, size_t len);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);
/* Never NULL. */
const char *buf_text(const struct buf *buf);
