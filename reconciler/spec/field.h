/*
 * Field tables. A key is described once: decoding, defaults, error messages and JSON all read its
 * row, and a row holds all that a JSON Schema needs.
 */
#pragma once

#include <jansson.h>

#include "spec/platform.h"
#include "yaml/tree.h"

struct files;

struct decoder {
    struct arena *arena;
    struct diags *diags;
    struct files *files;
    const struct platform *const *platforms;
    const struct platform *platform; /* NULL if unknown; then every field is allowed */
    int slurm_version;
    size_t names;       /* how many names the hostlists and node sets have expanded to */
    bool partial;       /* a template on its own: nothing is required */
    bool imported;      /* unknown Slurm keys are only warnings, whatever slurm_version is */
    bool has_sealed;    /* a sealed secret has been read */
    const char *key;    /* what messages call the value being read */
    struct position at; /* of that key */
};

/* A table ends with a row that has no key. */
struct field {
    const char *key;
    const struct type *type;
    size_t offset;
    const char *doc;
    bool required;
    const char *fallback; /* the default, as it would be written */
    unsigned feature;     /* of enum feature: what the platform must have */
    /* If not 0, the member points to a value of this size, and is NULL while the key is absent. */
    size_t pointee_size;
};

/*
 * A scalar has `parse`; any other type has `read`. The members after `schema` are the parameters
 * of the macros below.
 */
struct type {
    const char *expected; /* completes "KEY must be ..." */
    bool (*parse)(struct arena *arena, const struct type *type, const char *text, void *out);
    /* Reports its own errors. False if `out` got nothing of use. */
    bool (*read)(struct decoder *decoder, const struct type *type, const struct tree *tree,
                 void *out);
    /* Marks the value as unset, where zeroes do not. May be NULL. */
    void (*unset)(struct arena *arena, const struct type *type, void *out);
    /* The normal form of a value that was read from this tree without an error. */
    json_t *(*show)(const struct type *type, const struct tree *tree, const void *value);
    const char *schema; /* the JSON Schema of a type that no macro made */

    const struct field *fields;
    const char *short_for; /* the key that a scalar in this record's place stands for */
    const struct type *name, *item;
    size_t size, offset;
    bool keeps_order;
    bool or_names; /* a list of names may stand for this map */
    /* If set, the record's keys take any letter case. Pairs of another spelling and a key. */
    const char *const *aliases;
    const char *const *words;
    const char *first, *rest;
    int64_t min, max;
    bool slurm_keys; /* it is a map of Slurm's keys, of this scope */
    enum key_scope scope;
};

/* A struct. */
#define RECORD_TYPE(table)                                                                         \
    .expected = "a map", .read = record_read, .unset = record_unset, .show = record_show,          \
    .fields = (table)
/*
 * A VEC of structs that start with their name, sorted by it unless `keeps_order` is set. Each
 * value goes to `offset` in its struct.
 */
#define MAP_TYPE(element, name_type, item_type)                                                    \
    .expected = "a map", .read = map_type_read, .show = map_type_show, .size = sizeof(element),    \
    .name = (name_type), .item = (item_type)
#define LIST_TYPE(element, item_type)                                                              \
    .read = list_read, .show = list_show, .size = sizeof(element), .item = (item_type)
/* An int64_t; -1 if unset. */
#define INTEGER_TYPE(least, most)                                                                  \
    .expected = "a whole number from " #least " to " #most, .parse = integer_parse,                \
    .unset = integer_unset, .show = integer_show, .min = (least), .max = (most)
/* An enum whose values count from 0 like these words, which match in any letter case. */
#define ENUM_TYPE(...) .parse = enum_parse, .show = enum_show, .words = ARGV(__VA_ARGS__)
/* The text of one of these words, which match in any letter case. */
#define CHOICE_TYPE(...) .parse = choice_parse, .show = string_show, .words = ARGV(__VA_ARGS__)
/* Text that matches ^[first][rest]*$, where brackets in a class stand for themselves. */
#define WORD_TYPE(first_class, rest_class, longest, what)                                          \
    .expected = (what), .parse = word_parse, .show = string_show, .first = (first_class),          \
    .rest = (rest_class), .max = (longest)

/* Reads a value of any type. */
bool type_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
               void *out);
/* Reports that the tree is not what the type expects. Returns false. */
bool type_mismatch(struct decoder *decoder, const struct type *type, const struct tree *tree);
/* Is there a value to read? Warns of a key with nothing after it. */
bool entry_has_value(struct decoder *decoder, const struct tree_entry *entry);

/* The functions that the macros above use. */

bool record_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                 void *out);
void record_unset(struct arena *arena, const struct type *type, void *out);
json_t *record_show(const struct type *type, const struct tree *tree, const void *value);
bool map_type_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                   void *out);
json_t *map_type_show(const struct type *type, const struct tree *tree, const void *value);
bool list_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
               void *out);
json_t *list_show(const struct type *type, const struct tree *tree, const void *value);
bool integer_parse(struct arena *arena, const struct type *type, const char *text, void *out);
void integer_unset(struct arena *arena, const struct type *type, void *out);
json_t *integer_show(const struct type *type, const struct tree *tree, const void *value);
bool enum_parse(struct arena *arena, const struct type *type, const char *text, void *out);
json_t *enum_show(const struct type *type, const struct tree *tree, const void *value);
bool choice_parse(struct arena *arena, const struct type *type, const char *text, void *out);
bool word_parse(struct arena *arena, const struct type *type, const char *text, void *out);
json_t *string_show(const struct type *type, const struct tree *tree, const void *value);
