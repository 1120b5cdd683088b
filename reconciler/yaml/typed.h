/*
 * Values of other programs' YAML 1.1 files. There, unlike in a spec, quotes decide a scalar's type:
 * 1 is a number and "1" is text. Pure.
 */
#pragma once

#include "yaml/tree.h"

/* Do they mean the same? The order of a map's keys does not count. */
bool yaml_same(struct arena *arena, const struct tree *a, const struct tree *b);
/* The text as a scalar that every reader takes for a string, also inside [ ] and { }. */
const char *yaml_string(struct arena *arena, const char *text);
/* For people to read: on one line, with the values of the keys that `hides` accepts masked. */
const char *yaml_flow(struct arena *arena, const struct tree *tree, bool (*hides)(const char *key));
