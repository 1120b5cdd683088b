#include "remote/prune.h"

#include "base/map.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz_0123456789"

enum {
    LONGEST_NAME = 63
};

/* A function, or a line outside any. */
struct piece {
    const char *start, *end;
    const char *name;         /* NULL unless it is a function */
    struct piece *overridden; /* an earlier function of that name */
    bool needed;
};

struct pieces {
    VEC(struct piece);
};

struct piece_refs {
    VEC(struct piece *);
};

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

static struct pieces split_library(struct arena *arena, const char *library)
{
    struct pieces pieces = { 0 };
    for (const char *line = library; *line;) {
        struct piece piece = { .start = line, .end = next_line(line) };
        size_t len = strspn(line, NAME_CHARACTERS);
        if (len && len <= LONGEST_NAME &&
            text_starts_with_any(line + len, ARGV("() {\n", "() (\n"))) {
            piece.name = text_slice(arena, line, len);
            while (*piece.end && *piece.end != '}' && *piece.end != ')') {
                piece.end = next_line(piece.end);
            }
            piece.end = next_line(piece.end);
        }
        if (*line != '#' && *line != '\n') {
            PUSH(arena, &pieces, piece);
        }
        line = piece.end;
    }
    return pieces;
}

/* Marks the functions that the piece names, and adds those that are new to `needed`. */
static void find_callees(struct arena *arena, const struct map *functions,
                         const struct piece *caller, struct piece_refs *needed)
{
    for (const char *at = caller->start; (at += strcspn(at, NAME_CHARACTERS)) < caller->end;) {
        char name[LONGEST_NAME + 1] = "";
        size_t len = strspn(at, NAME_CHARACTERS);
        memcpy(name, at, len <= LONGEST_NAME ? len : 0);
        for (struct piece *callee = map_get(functions, name); callee && !callee->needed;
             callee = callee->overridden) {
            callee->needed = true;
            PUSH(arena, needed, callee);
        }
        at += len;
    }
}

static void append_code(struct buf *script, const struct piece *piece)
{
    for (const char *line = piece->start; line < piece->end; line = next_line(line)) {
        if (!text_after(line + strspn(line, " "), "# ")) {
            buf_append(script, line, (size_t)(next_line(line) - line));
        }
    }
}

void prune_library(struct buf *script, const char *library, const char *calls)
{
    SCOPED_ARENA(arena);
    struct pieces pieces = split_library(arena, library);
    struct map functions = { 0 };
    struct piece_refs needed = { 0 };
    struct piece body = { .start = calls, .end = calls + strlen(calls) };
    PUSH(arena, &needed, &body);
    EACH (piece, pieces) {
        if (piece->name) {
            piece->overridden = map_get(&functions, piece->name);
            map_put(arena, &functions, piece->name, piece);
        } else {
            piece->needed = true;
            PUSH(arena, &needed, piece);
        }
    }
    for (size_t i = 0; i < needed.len; i++) {
        find_callees(arena, &functions, needed.items[i], &needed);
    }
    EACH (piece, pieces) {
        if (piece->needed) {
            append_code(script, piece);
        }
    }
}
