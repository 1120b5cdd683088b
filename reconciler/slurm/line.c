#include "slurm/line.h"

#include <ctype.h>
#include <string.h>

#define SPACES " \t\r\n\v\f"

/* Appends one line of the file, and says whether the next continues it. */
static bool append_piece(struct buf *out, const char *piece, size_t len, const char **comment)
{
    size_t end = 0;
    while (end < len && piece[end] != '#') {
        end += piece[end] == '\\' && end + 1 < len ? 2 : 1;
    }
    *comment = end < len ? text_slice(out->arena, piece + end + 1, len - end - 1) : NULL;
    while (end && isspace((unsigned char)piece[end - 1])) {
        end--;
    }
    for (size_t i = 0; i < end; i++) {
        if (piece[i] == '\\' && ++i == end) {
            return true;
        }
        buf_append(out, piece + i, 1);
    }
    return false;
}

size_t line_read(struct arena *arena, const char **at, struct line *line)
{
    struct buf text = { .arena = arena };
    size_t count = 0;
    line->comment = NULL;
    for (bool continued = true; continued && **at; count++) {
        size_t len = strcspn(*at, "\n");
        const char *comment = NULL;
        continued = append_piece(&text, *at, len, &comment);
        if (comment) {
            line->comment = line->comment ? strf(arena, "%s\n%s", line->comment, comment) : comment;
        }
        *at += len + ((*at)[len] == '\n');
    }
    line->text = buf_text(&text);
    return count;
}

/* As in Slurm, quotes count only round a whole value, and are otherwise part of it. */
static const char *read_value(struct arena *arena, const char **at)
{
    const char *start = *at;
    const char *close = *start == '"' ? strchr(start + 1, '"') : NULL;
    if (close && (!close[1] || isspace((unsigned char)close[1]))) {
        *at = close + 1;
        return text_slice(arena, start + 1, (size_t)(close - start - 1));
    }
    *at += strcspn(start, SPACES);
    return text_slice(arena, start, (size_t)(*at - start));
}

int line_split(struct arena *arena, const char *line, struct settings *pairs, struct error *err)
{
    for (const char *at = line; *(at += strspn(at, SPACES));) {
        const char *start = at;
        while (isalnum((unsigned char)*at) || *at == '_' || *at == '.') {
            at++;
        }
        const char *key = text_slice(arena, start, (size_t)(at - start));
        at += strspn(at, SPACES);
        /* Slurm's parser accepts +=, -=, *= and /=. In slurm.conf they all mean a plain =. */
        at += *at && strchr("-*+/", *at);
        if (!*key || *at++ != '=') {
            return fail(
                err, ERR_INVALID,
                "expected Key=value at \"%s\"; a value with spaces needs double quotes",
                text_printable(arena, strf(arena, "%.60s", text_trim(arena, start)), false));
        }
        at += strspn(at, SPACES);
        if (!*at) {
            return fail(err, ERR_INVALID, "%s has no value; give it one, or remove it", key);
        }
        PUSH(arena, pairs, (struct setting){ key, read_value(arena, &at) });
    }
    return 0;
}

int line_split_value(struct arena *arena, const char *key, const char *value,
                     struct settings *pairs, struct error *err)
{
    *pairs = (struct settings){ 0 };
    return line_split(arena, strf(arena, "%s=%s", key, value), pairs, err);
}

const char *line_get(struct settings pairs, const char *key)
{
    const char *value = NULL;
    EACH (pair, pairs) {
        value = text_equal_nocase(pair->key, key) ? pair->value : value;
    }
    return value;
}

const char *line_quote(struct arena *arena, const char *value)
{
    if (*value && *value != '"' && !strpbrk(value, SPACES)) {
        return value;
    }
    char *inside = text_dup(arena, value);
    /* Slurm has no way to write a double quote between quotes. */
    for (char *at = inside; (at = strchr(at, '"'));) {
        *at = '\'';
    }
    return strf(arena, "\"%s\"", inside);
}

bool line_is_include(const char *text)
{
    size_t len = strlen("include");
    return strncasecmp(text, "include", len) == 0 && isspace((unsigned char)text[len]) &&
           text[len + strspn(text + len, SPACES)];
}

const char *line_unknown_key(struct arena *arena, struct settings pairs, size_t first,
                             const char *keys, const char **hint)
{
    struct strings known = strings_split(arena, keys, " ");
    struct strings lower = strings_split(arena, text_lower(arena, keys), " ");
    for (size_t i = first; i < pairs.len; i++) {
        const char *key = pairs.items[i].key;
        if (!strings_contain(lower, text_lower(arena, key))) {
            const char *closest = strings_closest(known, key);
            *hint = closest ? strf(arena, "did you mean \"%s\"?", closest)
                            : strf(arena, "Slurm takes %s there",
                                   text_or(strings_join(arena, known, ", "), "nothing more"));
            return key;
        }
    }
    return NULL;
}
