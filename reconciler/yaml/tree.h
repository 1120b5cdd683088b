/* A YAML document in which every key and value knows where it was written. Subtrees are shared. */
#pragma once

#include "base/map.h"
#include "yaml/diag.h"

enum tree_kind {
    TREE_NULL, /* null, ~ or nothing, unquoted */
    TREE_SCALAR,
    TREE_LIST,
    TREE_MAP,
};

struct tree_entry {
    const char *key;    /* NULL in a list */
    struct position at; /* of the key */
    const struct tree *value;
    bool merged; /* it came through `<<` */
};

struct tree {
    enum tree_kind kind;
    bool plain;    /* a scalar without quotes */
    bool literal;  /* a scalar whose lines are those below its "|" */
    bool was_list; /* a map made from a list of names; like a list, it replaces a template's */
    struct position at;
    const char *text;       /* of a scalar or null, as written; else NULL */
    VEC(struct tree_entry); /* of a list or map, in the order written */
    struct map *index;      /* of a large map */
};

struct tree *tree_new(struct arena *arena, enum tree_kind kind, struct position at);
/* An empty map at the place of `model`, with room for as many entries. */
struct tree *tree_map_like(struct arena *arena, const struct tree *model);
struct tree *tree_scalar(struct arena *arena, const char *text, struct position at);
/* A map must not have the key yet. */
void tree_add(struct arena *arena, struct tree *tree, struct tree_entry entry);

/* These accept NULL, and anything but a map, as an empty map. */

const struct tree_entry *tree_find(const struct tree *map, const char *key);
/* NULL if the key is absent or null. */
const struct tree *tree_get(const struct tree *map, const char *key);
/* NULL unless the value is a scalar. */
const char *tree_text(const struct tree *map, const char *key);
/* tree_get with each of these keys in turn. */
const struct tree *tree_get_path(const struct tree *map, struct strings path);

/* The place of the value at this path of keys, or of the last key on the way that exists. */
struct position tree_at(const struct tree *tree, const char *const *path);
/* Likewise, but always of the key. */
struct position tree_key_at(const struct tree *tree, const char *const *path);
/* The place of the text on the block's line `index`, if the block's lines are the file's. */
struct position tree_line_at(const struct tree *block, uint32_t index);
#define AT(tree, ...) tree_at(tree, ARGV(__VA_ARGS__))
#define KEY_AT(tree, ...) tree_key_at(tree, ARGV(__VA_ARGS__))

/* The entries of a map or list that are not null. */
size_t tree_count_values(const struct tree *tree);

/* Where a list may stand, a single value is a list of one. */
size_t tree_count(const struct tree *list);
const struct tree *tree_item(const struct tree *list, size_t index);

/* For a message: the scalar in quotes, "a list", "a map" or "null". */
const char *tree_describe(struct arena *arena, const struct tree *tree);
/* Reports that `entry` repeats the key of `first`. */
void tree_report_duplicate(struct diags *diags, const struct tree_entry *entry,
                           const struct tree_entry *first);
/*
 * Was one of the map's keys reported as a misspelling of `key`? The caller then need not report
 * `key` as missing.
 */
bool tree_misspells(const struct tree *map, const char *key, const struct diags *diags);
