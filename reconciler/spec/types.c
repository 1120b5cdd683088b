#include "spec/types.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/url.h"
#include "slurm/hostlist.h"
#include "yaml/boolean.h"

#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const struct type type_id = { INTEGER_TYPE(0, 9007199254740991) };
const struct type type_name = {
    WORD_TYPE("A-Za-z0-9_", "A-Za-z0-9_.@+-", 128,
              "letters, digits and _ . @ + -, with no symbol first"),
};
const struct type type_slurm_name = {
    WORD_TYPE("A-Za-z0-9_", "A-Za-z0-9_.+-", 64,
              "up to 64 letters, digits and _ . + -, with no symbol first"),
};

const struct type type_login = {
    WORD_TYPE("A-Za-z_", "A-Za-z0-9_.-", 32,
              "up to 32 letters, digits and _ . -, starting with a letter"),
};
const struct type type_host = {
    WORD_TYPE("A-Za-z0-9_:", "A-Za-z0-9_.:-", 253, "a host name or address"),
};

/* Switches and numbers */

static bool bool_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    return switch_parse(text, out);
}

static json_t *bool_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    return json_boolean(*(const bool *)value);
}

const struct type type_bool = {
    .expected = "true or false",
    .parse = bool_parse,
    .show = bool_show,
};

/* What follows a leading "12" or "12.5", or NULL. strtod alone would also take "nan" and "0x1". */
static const char *decimal_parse(const char *text, double *number)
{
    size_t whole = strspn(text, DIGITS);
    const char *rest = text + whole;
    if (*rest == '.' && strspn(rest + 1, DIGITS)) {
        rest += 1 + strspn(rest + 1, DIGITS);
    }
    *number = strtod(text, NULL);
    return whole && *number < 1e12 ? rest : NULL;
}

static bool amount_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    double amount = 0;
    const char *rest = decimal_parse(text, &amount);
    /* A stored spec is JSON, which writes 0.00001 as 1e-5. */
    const char *exponent = text_after(rest, "e-");
    if (exponent && strspn(exponent, DIGITS)) {
        rest = exponent + strspn(exponent, DIGITS);
    }
    if (!text_equal(rest, "")) {
        return false;
    }
    *(double *)out = amount;
    return true;
}

static void amount_unset(struct arena *arena, const struct type *type, void *out)
{
    (void)arena, (void)type;
    *(double *)out = -1;
}

static json_t *amount_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    double amount = *(const double *)value;
    return amount == floor(amount) ? json_integer((json_int_t)amount) : json_real(amount);
}

const struct type type_amount = {
    .expected = "a number such as 1995.20, with no commas or currency sign",
    .parse = amount_parse,
    .unset = amount_unset,
    .show = amount_show,
    .schema = "{\"type\": [\"number\", \"string\"], \"minimum\": 0}",
};

static const char memory_units[] = "MGT";

static bool memory_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    double mib = 0;
    const char *unit = decimal_parse(text, &mib);
    if (!unit) {
        return false;
    }
    unit += strspn(unit, " ");
    if (*unit) {
        const char *letter = strchr(memory_units, *unit & ~0x20);
        const char *rest = unit + 1 + (unit[1] == 'i' || unit[1] == 'I');
        if (!letter || !*letter || (*rest && !text_equal_nocase(rest, "B"))) {
            return false;
        }
        mib = ldexp(mib, 10 * (int)(letter - memory_units));
    } else if (mib != floor(mib)) {
        return false;
    }
    if (mib < 1 || mib > 1e12) {
        return false;
    }
    *(int64_t *)out = (int64_t)mib;
    return true;
}

static json_t *memory_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    int64_t amount = *(const int64_t *)value;
    const char *unit = memory_units;
    for (; unit[1] && amount % 1024 == 0; unit++) {
        amount /= 1024;
    }
    return json_sprintf("%" PRId64 "%c", amount, *unit);
}

const struct type type_memory = {
    .expected = "a size such as 4000M, 512G or 1.5T",
    .parse = memory_parse,
    .unset = integer_unset,
    .show = memory_show,
    .schema = "{\"type\": [\"integer\", \"string\"]}",
};

static bool span_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    return duration_parse(text, out);
}

static json_t *span_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    SCOPED_ARENA(scratch);
    return json_string(duration_format(scratch, *(const int64_t *)value));
}

const struct type type_duration = {
    .expected = "a time with its unit, such as 90s, 10m, 1h30m or 2d",
    .parse = span_parse,
    .show = span_show,
    .schema = "{\"anyOf\": [{\"type\": \"string\"}, {\"const\": 0}]}",
};

/* Lines, paths and addresses */

static bool line_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)type;
    text = text_trim(arena, text);
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7F) {
            return false;
        }
    }
    if (*text) {
        *(const char **)out = text;
    }
    return *text;
}

const struct type type_line = {
    .expected = "one line of text",
    .parse = line_parse,
    .show = string_show,
    .schema = "{\"type\": [\"string\", \"number\", \"boolean\"]}",
};

static bool any_path_parse(struct arena *arena, const struct type *type, const char *text,
                           void *out)
{
    (void)type;
    size_t len = strlen(text);
    if (*text != '/' || len > 1024 || !text_is_printable(text) || strstr(text, "//") ||
        strstr(text, "/./") || strstr(text, "/../") || text_ends_with(text, "/.") ||
        text_ends_with(text, "/..") || len == 1) {
        return false;
    }
    *(const char **)out = text[len - 1] == '/' ? text_slice(arena, text, len - 1) : text;
    return true;
}

const struct type type_any_path = {
    .expected = "an absolute path below /, without //, .. or control characters",
    .parse = any_path_parse,
    .show = string_show,
    .schema = "{\"type\": \"string\", \"pattern\": \"^/.+$\"}",
};

static bool path_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    return !text[strspn(text, ALPHANUMERIC "/_.+@=-")] && any_path_parse(arena, type, text, out);
}

const struct type type_absolute_path = {
    .expected = "an absolute path below /, of letters, digits and _ . + @ = -, without // or ..",
    .parse = path_parse,
    .show = string_show,
    .schema = "{\"type\": \"string\", \"pattern\": \"^/[A-Za-z0-9/_.+@=-]+$\"}",
};

static bool url_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                     void *out)
{
    const char *text = text_or(tree->text, "");
    if (strpbrk(text, "@?")) {
        diag_error(decoder->diags, tree->at, "plain-secret",
                   "%s may not hold a login or a query, where secrets would show", decoder->key);
        diag_hint(decoder->diags, "give only the scheme, host, port and path");
        return false;
    }
    if (!url_is_http(text) || text[strspn(text, ALPHANUMERIC "/_.:~%[]-")]) {
        return type_mismatch(decoder, type, tree);
    }
    *(const char **)out = text;
    return true;
}

const struct type type_url = {
    .expected = "an http:// or https:// address",
    .read = url_read,
    .show = string_show,
    .schema = "{\"type\": \"string\", \"pattern\": \"^https?://\"}",
};

/* Hostlists */

bool names_allow(struct decoder *decoder, struct position at, size_t count)
{
    bool was_within = decoder->names <= MAX_EXPANDED_NAMES;
    decoder->names += count;
    if (was_within && decoder->names > MAX_EXPANDED_NAMES) {
        diag_error(decoder->diags, at, "limit",
                   "this spec's hostlists and partitions expand to more than %d names",
                   MAX_EXPANDED_NAMES);
    }
    return decoder->names <= MAX_EXPANDED_NAMES;
}

bool names_expand(struct decoder *decoder, struct position at, const char *hostlist,
                  struct strings *names)
{
    size_t before = names->len;
    struct error err;
    if (!names_allow(decoder, at, 0)) {
        return false;
    }
    if (hostlist_expand(decoder->arena, hostlist, names, &err) < 0) {
        diag_error(decoder->diags, at, "bad-hostlist", "%s", err.message);
        names->len = before;
        return false;
    }
    return names_allow(decoder, at, names->len - before);
}

static bool is_host_name(const char *name)
{
    return *name != '-' && *name != '.' && !text_equal_nocase(name, "ALL") &&
           !text_equal_nocase(name, "DEFAULT");
}

static const char *first_repeat(struct arena *arena, struct strings names)
{
    size_t rising = 1;
    while (rising < names.len && strcmp(names.items[rising - 1], names.items[rising]) < 0) {
        rising++;
    }
    struct map seen = { 0 };
    for (size_t i = 0; rising < names.len && i < names.len; i++) {
        map_put(arena, &seen, names.items[i], names.items[i]);
        if (seen.len == i) {
            return names.items[i];
        }
    }
    return NULL;
}

static bool hostlist_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                          void *out)
{
    struct strings names = { 0 };
    for (size_t i = 0; i < tree_count(tree); i++) {
        const struct tree *item = tree_item(tree, i);
        if (item->kind != TREE_SCALAR || item->text[strspn(item->text, ALPHANUMERIC "_.,[] \n-")]) {
            return type_mismatch(decoder, type, item);
        }
        size_t first = names.len;
        if (!names_expand(decoder, item->at, item->text, &names)) {
            return false;
        }
        for (size_t j = first; j < names.len; j++) {
            if (!is_host_name(names.items[j])) {
                diag_error(decoder->diags, item->at, "bad-hostlist", "\"%s\" cannot name a host",
                           names.items[j]);
                return false;
            }
        }
    }
    struct position at = tree->text ? tree->at : decoder->at;
    const char *repeat = first_repeat(decoder->arena, names);
    if (repeat) {
        diag_error(decoder->diags, at, "duplicate-node", "%s names %s twice", decoder->key, repeat);
    } else if (!names.len) {
        diag_error(decoder->diags, at, "bad-hostlist", "%s names no host", decoder->key);
    } else {
        *(struct strings *)out = names;
    }
    return !repeat && names.len;
}

static json_t *hostlist_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    SCOPED_ARENA(scratch);
    return json_string(hostlist_fold(scratch, *(const struct strings *)value));
}

const struct type type_hostlist = {
    .expected = "a hostlist such as gpu[01-04,07]",
    .read = hostlist_read,
    .show = hostlist_show,
    .schema = STRINGS_SCHEMA,
};

static bool cluster_name_parse(struct arena *arena, const struct type *type, const char *text,
                               void *out)
{
    (void)arena, (void)type;
    size_t len = strlen(text);
    if (*text < 'a' || *text > 'z' || len > 50 || text[len - 1] == '-' ||
        strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-") != len) {
        return false;
    }
    *(const char **)out = text;
    return true;
}

const struct type type_cluster_name = {
    .expected = "up to 50 of a-z, 0-9 and -, starting with a letter and not ending in -",
    .parse = cluster_name_parse,
    .show = string_show,
    .schema = "{\"type\": \"string\", \"pattern\": \"^[a-z]([a-z0-9-]{0,48}[a-z0-9])?$\"}",
};
