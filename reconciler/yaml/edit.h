/*
 * Changing a YAML document in place, in whatever style it is written. Only the values that differ
 * are touched: where an alias would pass an edit on, it gets the old value as its own. Pure.
 */
#pragma once

#include "yaml/tree.h"

/* Who reads the text, which decides when two scalars are the same and which need quotes. */
enum yaml_reader {
    YAML_FOR_SPEC,  /* sconverge, to which every scalar is text */
    YAML_FOR_OTHER, /* another program: see typed.h */
};

/* The tree of the text's document with this index. NULL if it has an error. */
const struct tree *yaml_document_tree(struct arena *arena, const char *text, size_t document);
/*
 * The text in which that document is the map `goal`. A null counts as absent. An empty text becomes
 * the whole map in block style. Returns NULL if the layout does not allow the edit.
 */
const char *yaml_edit(struct arena *arena, const char *text, size_t document,
                      enum yaml_reader reader, const struct tree *goal);
/*
 * The same for a spec that is to have `value` at this path of keys, or with NULL nothing. Maps on
 * the way are made, and a null is written even where the key is absent.
 */
const char *yaml_edit_path(struct arena *arena, const char *text, size_t document,
                           struct strings path, const struct tree *value);
