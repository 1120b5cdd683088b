/* One line of slurm.conf, once its comment and escapes are gone: Key=value Key="a value". Pure. */
#pragma once

#include "slurm/conf.h"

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
