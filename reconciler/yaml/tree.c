#include "yaml/tree.h"

#include <inttypes.h>
#include <string.h>

enum {
    INDEXED_FROM = 32
};

struct tree *tree_new(struct arena *arena, enum tree_kind kind, struct position at)
{
    struct tree *tree = NEW(arena, struct tree);
    tree->kind = kind;
    tree->at = at;
    return tree;
}

struct tree *tree_map_like(struct arena *arena, const struct tree *model)
{
    struct tree *map = tree_new(arena, TREE_MAP, model->at);
    map->items = NEW_ARRAY(arena, struct tree_entry, model->len);
    map->cap = model->len;
    return map;
}

struct tree *tree_scalar(struct arena *arena, const char *text, struct position at)
{
    struct tree *tree = tree_new(arena, TREE_SCALAR, at);
    tree->text = text;
    return tree;
}

void tree_add(struct arena *arena, struct tree *tree, struct tree_entry entry)
{
    const struct tree_entry *before = tree->items;
    PUSH(arena, tree, entry);
    if (tree->kind != TREE_MAP || tree->len < INDEXED_FROM) {
        return;
    }
    size_t first = tree->index && tree->items == before ? tree->len - 1 : 0;
    if (!tree->index) {
        tree->index = NEW(arena, struct map);
    }
    for (size_t i = first; i < tree->len; i++) {
        map_put(arena, tree->index, tree->items[i].key, &tree->items[i]);
    }
}

const struct tree_entry *tree_find(const struct tree *map, const char *key)
{
    if (!map || map->kind != TREE_MAP) {
        return NULL;
    }
    if (map->index) {
        return map_get(map->index, key);
    }
    EACH (entry, *map) {
        if (text_equal(entry->key, key)) {
            return entry;
        }
    }
    return NULL;
}

const struct tree *tree_get(const struct tree *map, const char *key)
{
    const struct tree_entry *entry = tree_find(map, key);
    return entry && entry->value->kind != TREE_NULL ? entry->value : NULL;
}

const char *tree_text(const struct tree *map, const char *key)
{
    const struct tree *value = tree_get(map, key);
    return value ? value->text : NULL;
}

const struct tree *tree_get_path(const struct tree *map, struct strings path)
{
    EACH (key, path) {
        map = tree_get(map, *key);
    }
    return map;
}

static struct position locate(const struct tree *tree, const char *const *path, bool of_value)
{
    struct position at = tree->at;
    for (; *path; path++) {
        const struct tree_entry *entry = tree_find(tree, *path);
        if (!entry) {
            return at;
        }
        at = entry->at;
        tree = entry->value;
    }
    return of_value && tree->kind == TREE_SCALAR ? tree->at : at;
}

struct position tree_at(const struct tree *tree, const char *const *path)
{
    return locate(tree, path, true);
}

struct position tree_key_at(const struct tree *tree, const char *const *path)
{
    return locate(tree, path, false);
}

struct position tree_line_at(const struct tree *block, uint32_t index)
{
    struct position at = { block->at.file, block->at.line + 1 + index, 1, 0 };
    const char *line = block->literal ? position_line(at) : NULL;
    if (!line) {
        return block->at;
    }
    at.column += (uint32_t)strspn(line, " \t");
    at.length = (uint32_t)strcspn(line + at.column - 1, " \t\n");
    return at;
}

size_t tree_count_values(const struct tree *tree)
{
    size_t count = 0;
    EACH (entry, *tree) {
        count += entry->value->kind != TREE_NULL;
    }
    return count;
}

size_t tree_count(const struct tree *list)
{
    if (!list) {
        return 0;
    }
    return list->kind == TREE_LIST ? list->len : 1;
}

const struct tree *tree_item(const struct tree *list, size_t index)
{
    return list->kind == TREE_LIST ? list->items[index].value : list;
}

const char *tree_describe(struct arena *arena, const struct tree *tree)
{
    switch (tree->kind) {
    case TREE_SCALAR:
        return strchr(tree->text, '\n') ? "text with a line break"
                                        : strf(arena, "\"%s\"", text_head(arena, tree->text, 100));
    case TREE_LIST:
        return "a list";
    case TREE_MAP:
        return "a map";
    default:
        return "null";
    }
}

void tree_report_duplicate(struct diags *diags, const struct tree_entry *entry,
                           const struct tree_entry *first)
{
    diag_error(diags, entry->at, "duplicate-key", "\"%s\" is set twice", entry->key);
    diag_hint(diags, "it is also on line %" PRIu32 "; keep one", first->at.line);
}

bool tree_misspells(const struct tree *map, const char *key, const struct diags *diags)
{
    EACH (diag, *diags) {
        if (!map || map->kind != TREE_MAP || !text_equal(diag->meant, key)) {
            continue;
        }
        EACH (entry, *map) {
            if (entry->at.line == diag->line && entry->at.column == diag->column &&
                text_equal(entry->at.file->name, diag->file)) {
                return true;
            }
        }
    }
    return false;
}
