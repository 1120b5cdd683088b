/* One line of slurm.conf, or of a file in its syntax: Key=value Key="a value". Pure. */
#pragma once

#include "slurm/conf.h"

/* A line with its continuations joined, and without its comment and escapes. */
struct line {
    const char *file;
    size_t number;
    const char *text;
    const char *comment; /* after the '#', or NULL. Those of a continued line are joined by \n */
};

struct lines {
    VEC(struct line);
};

/* What is wrong with a file beside slurm.conf. */
struct line_problem {
    size_t line; /* from 1; 0 for the file as a whole */
    const char *message, *hint;
    bool fatal; /* a daemon does not start, or a node takes no job */
};

struct line_problems {
    VEC(struct line_problem);
};

/* Reads the text and comment at *at, and returns how many of the file's lines they took. */
size_t line_read(struct arena *arena, const char **at, struct line *line);
/* Is it the word Include, followed by a file? */
bool line_is_include(const char *text);
/* Appends the pairs as written, repeats included. */
MUST_CHECK int line_split(struct arena *arena, const char *line, struct settings *pairs,
                          struct error *err);
/* Sets *pairs from a KEY_TYPE_LINE value. The first is the key itself: NodeSet=NAME. */
MUST_CHECK int line_split_value(struct arena *arena, const char *key, const char *value,
                                struct settings *pairs, struct error *err);
/* The last value of the key, in any letter case, or NULL. */
const char *line_get(struct settings pairs, const char *key);
/* The value as one word that line_split reads back: in quotes if it needs them. */
const char *line_quote(struct arena *arena, const char *value);
/* The first key, from pair `first` on, that is not among `keys` (split by spaces); or NULL. */
const char *line_unknown_key(struct arena *arena, struct settings pairs, size_t first,
                             const char *keys, const char **hint);
