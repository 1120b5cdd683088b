#include "fuzz.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/hostlist.h"

enum {
    FEW_NAMES = 200,
    REFUSED_RANGE = 65536 /* a longer one is refused at once */
};

const struct target fuzz_targets[] = {
    { "spec", fuzz_spec },         { "hostlist", fuzz_hostlist },
    { "times", fuzz_times },       { "conf", fuzz_conf },
    { "output", fuzz_output },     { "gres", fuzz_gres_conf },
    { "topology", fuzz_topology }, { "sacctmgr", fuzz_sacctmgr },
    { "dump", fuzz_dump },         { 0 },
};

void fuzz_fail(const char *condition, const char *format, ...)
{
    SCOPED_ARENA(scratch);
    va_list args;
    va_start(args, format);
    fprintf(stderr, "expected %s: %s\n", condition, vstrf(scratch, format, args));
    va_end(args);
    abort();
}

void expect_same(const char *what, const char *a, const char *b)
{
    EXPECT(text_equal(a, b), "%s\n%s\nbecame\n%s", what, text_or(a, ""), text_or(b, ""));
}

void expect_printable(struct arena *arena, const char *text)
{
    expect_same("text for a terminal", text, text_printable(arena, text, false));
}

void expect_refusal(struct arena *arena, const struct error *err, enum error_kind kind)
{
    EXPECT(err->kind == kind && *err->message, "%s", err->message);
    expect_printable(arena, err->message);
}

void expect_sorted(struct strings names)
{
    for (size_t i = 1; i < names.len; i++) {
        EXPECT(hostlist_compare(names.items[i - 1], names.items[i]) < 0, "%s, %s",
               names.items[i - 1], names.items[i]);
    }
}

/* How many more names than one the number or range at *at stands for. Moves past it. */
static double read_range(const char **at)
{
    char *end = NULL;
    uint64_t low = strtoull(*at, &end, 10);
    uint64_t high = *end == '-' && isdigit((unsigned char)end[1]) ? strtoull(end + 1, &end, 10) : 0;
    *at = end;
    return high > low && high - low < REFUSED_RANGE ? (double)(high - low) : 0;
}

bool input_is_costly(struct input input)
{
    double earlier = 1; /* the names of this word's earlier brackets */
    double current = 1;
    for (const char *at = input.text; at < input.text + input.len;) {
        if (isdigit((unsigned char)*at)) {
            current += read_range(&at);
        } else if (*at == ',' && isdigit((unsigned char)at[1])) {
            current++;
            at++;
        } else if (strchr("],|= \n", *at)) {
            /* A path may have "=" between its brackets. */
            earlier = *at == ']' ? earlier * current : *at == '=' ? earlier : 1;
            current = 1;
            at++;
        } else {
            at++;
        }
        if (earlier * current > FEW_NAMES) {
            return true;
        }
    }
    return false;
}

struct input_files input_split(struct arena *arena, struct input input, const char *first_name)
{
    struct input_files files = { 0 };
    const char *limit = input.text + input.len;
    const char *name = first_name;
    for (const char *at = input.text;;) {
        const char *end = memchr(at, '\f', (size_t)(limit - at));
        size_t len = (size_t)((end ? end : limit) - at);
        if (!input_find(files, name)) {
            char *copy = memcpy(arena_alloc(arena, len + 1, 1), at, len);
            PUSH(arena, &files, { name, { copy, len } });
        }
        if (!end) {
            return files;
        }
        name = text_slice(arena, end + 1, strspn(end + 1, "abcdefghijklmnopqrstuvwxyz."));
        at = end + 1 + strlen(name);
        at += *at == '\n';
    }
}

const struct input *input_find(struct input_files files, const char *name)
{
    EACH (file, files) {
        if (text_equal(file->name, name)) {
            return &file->content;
        }
    }
    return NULL;
}
