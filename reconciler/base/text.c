#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *vstrf(struct arena *arena, const char *format, va_list args)
{
    /* Most texts fit in here, and are formatted only once. The arena's zeroes end the copy. */
    char first_try[256];
    va_list again;
    va_copy(again, args);
    int len = vsnprintf(first_try, sizeof first_try, format, args);
    assert(len >= 0);
    char *text = arena_alloc(arena, (size_t)len + 1, 1);
    if ((size_t)len < sizeof first_try) {
        memcpy(text, first_try, (size_t)len);
    } else {
        vsnprintf(text, (size_t)len + 1, format, again);
    }
    va_end(again);
    return text;
}

char *strf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = vstrf(arena, format, args);
    va_end(args);
    return text;
}

char *text_slice(struct arena *arena, const char *text, size_t len)
{
    return memcpy(arena_alloc(arena, len + 1, 1), text, len);
}

char *text_head(struct arena *arena, const char *text, size_t most)
{
    size_t len = strnlen(text, most);
    while (len && ((unsigned char)text[len] & 0xC0) == 0x80) {
        len--;
    }
    return text_slice(arena, text, len);
}

char *text_dup(struct arena *arena, const char *text)
{
    return text ? text_slice(arena, text, strlen(text)) : NULL;
}

char *text_trim(struct arena *arena, const char *text)
{
    while (isspace((unsigned char)*text)) {
        text++;
    }
    size_t len = strlen(text);
    while (len && isspace((unsigned char)text[len - 1])) {
        len--;
    }
    return text_slice(arena, text, len);
}

char *text_lower(struct arena *arena, const char *text)
{
    char *lower = text_slice(arena, text, strlen(text));
    for (char *at = lower; *at; at++) {
        *at = (char)tolower((unsigned char)*at);
    }
    return lower;
}

/* ASCII in UTF-16 has a zero byte in each character, so the byte order mark may be missing. */
static const char *utf16_name(const char *bytes, size_t len)
{
    if (len < 2) {
        return NULL;
    }
    if (text_after(bytes, "\xff\xfe") || (bytes[0] && !bytes[1])) {
        return "UTF-16LE";
    }
    return text_after(bytes, "\xfe\xff") || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

char *text_decode(struct arena *arena, char *bytes, size_t *len)
{
    char *text = bytes;
    const char *encoding = utf16_name(bytes, *len);
    if (encoding) {
        iconv_t converter = iconv_open("UTF-8", encoding);
        if ((intptr_t)converter == -1) {
            return NULL;
        }
        size_t room = 2 * *len;
        char *end = text = arena_alloc(arena, room + 1, 1);
        const size_t converted = iconv(converter, &bytes, len, &end, &room);
        iconv_close(converter);
        if (converted == SIZE_MAX) {
            return NULL;
        }
        *len = (size_t)(end - text);
    }
    const size_t mark = text_after(text, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    *len -= mark;
    return text + mark;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_after(text, *prefixes)) {
        prefixes++;
    }
    return *prefixes != NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    size_t suffix_len = strlen(suffix);
    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

const char *text_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

bool text_to_int(const char *text, int64_t *out)
{
    if (!text || !isdigit((unsigned char)text[*text == '-'])) {
        return false;
    }
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno || *end) {
        return false;
    }
    *out = value;
    return true;
}

char *text_count(struct arena *arena, size_t count, const char *noun)
{
    return strf(arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

size_t text_character(const char *text, uint32_t *code)
{
    static const uint32_t least[] = { 0, 1, 0x80, 0x800, 0x10000 };
    const unsigned char *at = (const unsigned char *)text;
    size_t len = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
    *code = len == 1 ? *at : *at & (0xffU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[len] || *code > 0x10ffff || surrogate ? 0 : len;
}

/* The length of the character here, or 0 if it is malformed or a control character. */
static size_t printable_length(const char *text)
{
    if ((unsigned char)*text < 0x80) {
        return *text >= ' ' && *text != 0x7f;
    }
    uint32_t code = 0;
    size_t len = text_character(text, &code);
    return code < 0xa0 ? 0 : len;
}

bool text_is_printable(const char *text)
{
    for (size_t len; (len = printable_length(text));) {
        text += len;
    }
    return !*text;
}

char *text_printable(struct arena *arena, const char *text, bool keep_newlines)
{
    char *copy = text_slice(arena, text, strlen(text));
    for (char *at = copy; *at;) {
        size_t len = printable_length(at);
        if (!len && !(keep_newlines && *at == '\n')) {
            *at = isspace((unsigned char)*at) ? ' ' : '?';
        }
        at += len ? len : 1;
    }
    return copy;
}

char *text_tail(struct arena *arena, const char *text, size_t lines)
{
    struct strings all = strings_split(arena, text, "\r\n");
    if (all.len > lines) {
        all.items += all.len - lines;
        all.len = lines;
    }
    return text_printable(arena, text_trim(arena, strings_join(arena, all, "\n")), true);
}

struct strings strings_split(struct arena *arena, const char *text, const char *separators)
{
    struct strings pieces = { 0 };
    while (text && *(text += strspn(text, separators))) {
        size_t len = strcspn(text, separators);
        PUSH(arena, &pieces, text_slice(arena, text, len));
        text += len;
    }
    return pieces;
}

char *strings_join(struct arena *arena, struct strings list, const char *separator)
{
    struct buf out = { .arena = arena };
    buf_puts(&out, "");
    for (size_t i = 0; i < list.len; i++) {
        buf_puts(&out, i ? separator : "");
        buf_puts(&out, list.items[i]);
    }
    return out.data;
}

char *strings_name_some(struct arena *arena, struct strings list, size_t most)
{
    size_t more = list.len > most ? list.len - most : 0;
    list.len -= more;
    char *named = strings_join(arena, list, ", ");
    return more ? strf(arena, "%s and %zu more", named, more) : named;
}

struct strings strings_copy(struct arena *arena, struct strings list)
{
    struct strings copy = { NEW_ARRAY(arena, const char *, list.len), list.len, list.len };
    if (list.len) {
        memcpy(copy.items, list.items, list.len * sizeof(*list.items));
    }
    return copy;
}

struct strings strings_dup(struct arena *arena, struct strings list)
{
    struct strings copy = strings_copy(arena, list);
    EACH (text, copy) {
        *text = text_dup(arena, *text);
    }
    return copy;
}

void strings_append(struct arena *arena, struct strings *list, struct strings more)
{
    EACH (text, more) {
        PUSH(arena, list, *text);
    }
}

bool strings_contain(struct strings list, const char *text)
{
    EACH (item, list) {
        if (text_equal(*item, text)) {
            return true;
        }
    }
    return false;
}

struct strings strings_without(struct arena *arena, struct strings list, struct strings others)
{
    struct strings left = { 0 };
    EACH (text, list) {
        if (!strings_contain(others, *text)) {
            PUSH(arena, &left, *text);
        }
    }
    return left;
}

bool strings_contain_nocase(struct strings list, const char *text)
{
    EACH (item, list) {
        if (text_equal_nocase(*item, text)) {
            return true;
        }
    }
    return false;
}

bool strings_equal(struct strings a, struct strings b)
{
    for (size_t i = 0; a.len == b.len && i < a.len; i++) {
        if (!text_equal(a.items[i], b.items[i])) {
            return false;
        }
    }
    return a.len == b.len;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort_unique(struct strings *list)
{
    SORT(list, compare_strings);
    size_t kept = 0;
    for (size_t i = 0; i < list->len; i++) {
        if (!kept || strcmp(list->items[kept - 1], list->items[i]) != 0) {
            list->items[kept++] = list->items[i];
        }
    }
    list->len = kept;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Edits between two words, where swapping neighbours is one edit and letter case is none. */
static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 64
    };
    size_t a_len = strlen(a);
    size_t b_len = strlen(b);
    if (a_len >= LONGEST || b_len >= LONGEST) {
        return SIZE_MAX;
    }
    size_t cost[LONGEST][LONGEST];
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + (strncasecmp(&a[i - 1], &b[j - 1], 1) != 0);
            best = smaller(best, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                best = smaller(best, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = best;
        }
    }
    return cost[a_len][b_len];
}

const char *strings_closest(struct strings candidates, const char *text)
{
    const char *closest = NULL;
    size_t limit = smaller(strlen(text) / 4 + 2, 5);
    EACH (candidate, candidates) {
        size_t distance = edit_distance(*candidate, text);
        if (distance < limit) {
            limit = distance;
            closest = *candidate;
        }
    }
    return closest;
}

struct strings words_list(struct arena *arena, const char *const *words)
{
    struct strings list = { 0 };
    for (; words && *words; words++) {
        PUSH(arena, &list, *words);
    }
    return list;
}

bool words_contain(const char *const *words, const char *text)
{
    while (*words && !text_equal(*words, text)) {
        words++;
    }
    return *words != NULL;
}

void buf_append(struct buf *buf, const char *bytes, size_t len)
{
    if (!buf->data || buf->len + len >= buf->cap) {
        buf->cap = 2 * buf->len + len + 32;
        buf->data = memcpy(arena_alloc(buf->arena, buf->cap, 1), buf_text(buf), buf->len);
    }
    memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_append(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_puts(buf, vstrf(buf->arena, format, args));
    va_end(args);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

/* In a log, GitHub's runner obeys "##[" anywhere, and "::" after any kind of space. */
void text_defuse_commands(char *line)
{
    char *start = line;
    while (*start == ' ' || (unsigned char)*start >= 0x80) {
        start++;
    }
    if (text_after(start, "::")) {
        *start = '?';
    }
    for (char *at = line; (at = strstr(at, "##[")); at++) {
        at[2] = '?';
    }
}
