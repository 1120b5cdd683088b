#include "yaml/edit.h"

#include <ctype.h>

#include "yaml/document.h"
#include "yaml/outline.h"
#include "yaml/typed.h"
#include "yaml/write.h"

enum {
    MOST_EDITS = 200 /* each has the whole text parsed again */
};

struct editor {
    struct arena *arena;
    enum yaml_reader reader;
    size_t document;
};

/* Trees */

static struct documents parse_text(struct arena *arena, const char *text)
{
    struct text_file *file = NEW(arena, struct text_file);
    *file = (struct text_file){ .name = "", .text = text, .arena = arena };
    return documents_parse(arena, file, arena);
}

const struct tree *yaml_document_tree(struct arena *arena, const char *text, size_t document)
{
    const struct documents all = parse_text(arena, text);
    return document < all.len && !all.items[document].diags.errors ? all.items[document].tree
                                                                   : NULL;
}

/* A document with nothing in it is an empty map. NULL if it has an error. */
static const struct tree *read_tree(const struct editor *editor, const char *text)
{
    const struct documents all = parse_text(editor->arena, text);
    const struct document *found = editor->document < all.len ? &all.items[editor->document] : NULL;
    /* Other programs take tags and characters that are mistakes in a spec. */
    if (found && (found->cut_short || (found->diags.errors && editor->reader == YAML_FOR_SPEC))) {
        return NULL;
    }
    return found && found->tree->kind != TREE_NULL
               ? found->tree
               : tree_new(editor->arena, TREE_MAP, (struct position){ 0 });
}

static struct strings path_rest(struct strings path)
{
    return (struct strings){ path.items + 1, path.len - 1, 0 };
}

static const struct tree *tree_with(struct arena *arena, const struct tree *tree,
                                    struct strings path, const struct tree *value)
{
    if (!path.len) {
        return value;
    }
    const struct tree *inner =
        tree_with(arena, tree_get(tree, path.items[0]), path_rest(path), value);
    struct tree *map = tree_new(arena, TREE_MAP, (struct position){ 0 });
    for (size_t i = 0; tree && tree->kind == TREE_MAP && i < tree->len; i++) {
        struct tree_entry entry = tree->items[i];
        entry.value = text_equal(entry.key, path.items[0]) ? inner : entry.value;
        if (entry.value) {
            tree_add(arena, map, entry);
        }
    }
    if (inner && !tree_find(map, path.items[0])) {
        tree_add(arena, map, (struct tree_entry){ path.items[0], .value = inner });
    }
    return map;
}

/* Appends the keys that lead to the first difference. A null counts as absent. */
static bool find_difference(const struct editor *editor, const struct tree *a, const struct tree *b,
                            struct strings *path)
{
    if (!a || !b || a->kind != b->kind) {
        return a != b;
    }
    if (a->kind != TREE_MAP && editor->reader == YAML_FOR_OTHER) {
        return !yaml_same(editor->arena, a, b);
    }
    if (a->kind != TREE_MAP) {
        bool differs =
            a->len != b->len || (a->kind == TREE_SCALAR && !text_equal(a->text, b->text));
        for (size_t i = 0; !differs && i < a->len; i++) {
            differs = find_difference(editor, a->items[i].value, b->items[i].value,
                                      &(struct strings){ 0 });
        }
        return differs;
    }
    for (size_t i = 0; i < a->len + b->len; i++) {
        const char *key = i < a->len ? a->items[i].key : b->items[i - a->len].key;
        if (i >= a->len && tree_find(a, key)) {
            continue;
        }
        PUSH(editor->arena, path, key);
        if (find_difference(editor, tree_get(a, key), tree_get(b, key), path)) {
            return true;
        }
        path->len--;
    }
    return false;
}

/* Writing values */

static const char *as_text(const struct editor *editor, const char *text, bool in_flow)
{
    if (editor->reader == YAML_FOR_OTHER) {
        return yaml_string(editor->arena, text);
    }
    return in_flow ? yaml_flow_scalar(editor->arena, text) : yaml_scalar(editor->arena, text);
}

static const char *on_one_line(const struct editor *editor, const struct tree *tree, bool in_flow)
{
    struct arena *arena = editor->arena;
    if (tree->kind == TREE_NULL) {
        return "null";
    }
    if (tree->kind == TREE_SCALAR) {
        bool is_word = tree->plain && !strpbrk(text_or(tree->text, " "), " \n,:?[]{}");
        return is_word ? tree->text : as_text(editor, tree->text, in_flow);
    }
    struct strings parts = { 0 };
    EACH (entry, *tree) {
        const char *value = on_one_line(editor, entry->value, true);
        PUSH(arena, &parts,
             entry->key ? strf(arena, "%s: %s", as_text(editor, entry->key, true), value) : value);
    }
    const char *joined = strings_join(arena, parts, ", ");
    return tree->kind == TREE_MAP ? strf(arena, "{%s}", joined) : strf(arena, "[%s]", joined);
}

/* A list of scalars reads best on one line. */
static bool suits_lines(const struct tree *tree)
{
    EACH (entry, *tree) {
        if (entry->key || entry->value->len) {
            return true;
        }
    }
    return false;
}

static bool suits_literal_block(const struct tree *tree)
{
    return tree->kind == TREE_SCALAR && strchr(tree->text, '\n') && yaml_is_printable(tree->text) &&
           !isspace((unsigned char)*tree->text) && !text_ends_with(tree->text, "\n\n");
}

static const char *literal_header(const char *text)
{
    return text_ends_with(text, "\n") ? "|" : "|-";
}

/* Each line has a line end before it, and none after. */
static const char *indented_lines(struct arena *arena, const char *text, int indent)
{
    struct buf out = { .arena = arena };
    while (*text) {
        size_t len = strcspn(text, "\n");
        buf_printf(&out, "\n%*s%.*s", len ? indent : 0, "", (int)len, text);
        text += len + (text[len] == '\n');
    }
    return buf_text(&out);
}

static const char *block_entries(const struct editor *editor, const struct tree *tree, int indent);

/* Likewise with a line end before it. With no key it is an item of a list. */
static const char *block_entry(const struct editor *editor, const char *key,
                               const struct tree *value, int indent, bool flow)
{
    struct arena *arena = editor->arena;
    struct buf out = { .arena = arena };
    buf_printf(&out, "\n%*s%s%c", indent, "", key ? as_text(editor, key, false) : "",
               key ? ':' : '-');
    if (suits_literal_block(value)) {
        buf_printf(&out, " %s%s", literal_header(value->text),
                   indented_lines(arena, value->text, indent + 2));
    } else if (suits_lines(value) && !flow) {
        /* An item's first line goes on after its dash. */
        buf_puts(&out, block_entries(editor, value, indent + 2) + (key ? 0 : indent + 2));
    } else {
        buf_printf(&out, " %s", on_one_line(editor, value, false));
    }
    return buf_text(&out);
}

static const char *block_entries(const struct editor *editor, const struct tree *tree, int indent)
{
    struct buf out = { .arena = editor->arena };
    EACH (entry, *tree) {
        buf_puts(&out, block_entry(editor, entry->key, entry->value, indent, false));
    }
    return buf_text(&out);
}

/* Editing text. Each function returns the new text. */

static const char *splice(struct arena *arena, const char *text, size_t start, size_t end,
                          const char *with)
{
    return strf(arena, "%.*s%s%s", (int)start, text, with, text + end);
}

static size_t line_start(const char *text, size_t at)
{
    while (at && text[at - 1] != '\n') {
        at--;
    }
    return at;
}

static size_t line_end(const char *text, size_t at)
{
    return at + strcspn(text + at, "\n");
}

static int column_of(const char *text, const struct outline *node)
{
    return (int)(node->start - line_start(text, node->start));
}

static const char *insert_entry(const struct editor *editor, const char *text,
                                const struct outline *map, const char *key,
                                const struct tree *value)
{
    struct arena *arena = editor->arena;
    const struct outline *last = map->len ? map->items[map->len - 1] : NULL;
    if (map->flow || !last) {
        size_t at = last ? last->end : map->start + 1;
        return splice(arena, text, at, at,
                      strf(arena, "%s%s: %s", last ? ", " : "", as_text(editor, key, true),
                           on_one_line(editor, value, true)));
    }
    int indent = column_of(text, map->items[0]);
    bool like_last = indent && last->flow && last->kind == OUTLINE_MAP;
    size_t at = line_end(text, last->end);
    return splice(arena, text, at, at, block_entry(editor, key, value, indent, like_last));
}

static const char *remove_lines(struct arena *arena, const char *text, size_t start, size_t end)
{
    end = line_end(text, end);
    return splice(arena, text, line_start(text, start), end + (text[end] == '\n'), "");
}

/* `index` is the key's. */
static const char *remove_entry(struct arena *arena, const char *text, const struct outline *map,
                                size_t index)
{
    size_t start = map->items[index]->start;
    size_t end = map->items[index + 1]->end;
    size_t next = end + strspn(text + end, " \t");
    bool has_comma = text[next] == ',';
    next += has_comma ? 1 + strspn(text + next + 1, " \t") : 0;
    size_t line = line_start(text, start);
    if (!map->flow || (line + strspn(text + line, " ") == start && strchr("#\n", text[next]))) {
        return remove_lines(arena, text, start, end);
    }
    if (has_comma) {
        return splice(arena, text, start, next, "");
    }
    bool follows = index && map->items[index - 1]->end >= line;
    return splice(arena, text, follows ? map->items[index - 1]->end : start, end, "");
}

/* Items that stay keep their lines, and so their comments. `now` is what `old` means. */
static const char *replace_items(const struct editor *editor, const char *text,
                                 const struct outline *old, const struct tree *now,
                                 const struct tree *list)
{
    size_t first = line_start(text, old->items[0]->start);
    int indent = (int)strspn(text + first, " ");
    struct buf out = { .arena = editor->arena };
    size_t done = first;
    size_t kept = 0;
    for (size_t i = 0; i < old->len; i++) {
        size_t start = line_start(text, old->items[i]->start);
        size_t end = line_end(text, old->items[i]->end);
        end += text[end] == '\n';
        bool stays = kept < list->len && now && i < now->len &&
                     !find_difference(editor, now->items[i].value, list->items[kept].value,
                                      &(struct strings){ 0 });
        buf_append(&out, text + done, (stays ? end : start) - done);
        kept += stays;
        done = end;
    }
    for (; kept < list->len; kept++) {
        buf_printf(&out, "%s\n",
                   block_entry(editor, NULL, list->items[kept].value, indent, false) + 1);
    }
    return splice(editor->arena, text, first, done, buf_text(&out));
}

static const char *in_quotes_of(const struct editor *editor, char quote, const struct tree *value,
                                bool in_flow)
{
    /* For another program, quotes would make text of a number. */
    bool may_quote =
        value->kind == TREE_SCALAR && !(value->plain && editor->reader == YAML_FOR_OTHER);
    const char *text = may_quote ? value->text : NULL;
    if (text && quote == '\'' && !strpbrk(text, "'\n") && yaml_is_printable(text)) {
        return strf(editor->arena, "'%s'", text);
    }
    return text && quote == '"' ? yaml_quoted(editor->arena, text)
                                : on_one_line(editor, value, in_flow);
}

/* `index` is the key's. A comment on the key's line stays. */
static const char *replace_value(const struct editor *editor, const char *text,
                                 const struct outline *map, size_t index, const struct tree *value)
{
    struct arena *arena = editor->arena;
    const struct outline *key = map->items[index];
    const struct outline *old = map->items[index + 1];
    int indent = column_of(text, key) + 2;
    size_t start = old->start;
    size_t end = old->end;
    /* The lines below the key's are taken out first, from `cut` to the old value's end. */
    size_t cut = 0;
    if (old->len && !old->flow) {
        start = end = key->end + strcspn(text + key->end, ":") + 1;
        cut = line_end(text, start);
    } else if (start < end && strchr("|>", text[start])) {
        end = start + strcspn(text + start, " \t\n");
        cut = line_end(text, start);
        size_t content = cut + strspn(text + cut, " \n");
        indent = content < old->end ? (int)(content - line_start(text, content)) : indent;
    }
    if (cut && cut < old->end) {
        text = splice(arena, text, cut, line_end(text, old->end), "");
    }
    size_t below = line_end(text, end);
    if (!map->flow && start == end && suits_lines(value)) {
        return splice(arena, text, below, below, block_entries(editor, value, indent));
    }
    const char *written = in_quotes_of(editor, text[start], value, map->flow);
    if (!map->flow && suits_literal_block(value)) {
        text = splice(arena, text, below, below, indented_lines(arena, value->text, indent));
        written = literal_header(value->text);
    }
    return splice(arena, text, start, end, start == end ? strf(arena, " %s", written) : written);
}

static size_t find_key(const struct outline *map, const char *key)
{
    size_t index = 0;
    while (index < map->len && !text_equal(map->items[index]->text, key)) {
        index += 2;
    }
    return index;
}

/*
 * One edit that brings `map`, which means `now`, closer to `goal` along the path. A key that `goal`
 * lacks is removed, or set to null if it comes through `<<`.
 */
static const char *edit_towards(const struct editor *editor, const char *text,
                                const struct outline *map, struct strings path,
                                const struct tree *now, const struct tree *goal)
{
    static const struct tree null = { .kind = TREE_NULL };
    struct arena *arena = editor->arena;
    const char *key = path.items[0];
    const struct tree_entry *wanted = tree_find(goal, key);
    size_t index = find_key(map, key);
    if (index >= map->len) {
        return insert_entry(editor, text, map, key, wanted ? wanted->value : &null);
    }
    if (!wanted) {
        return remove_entry(arena, text, map, index);
    }
    const struct outline *old = map->items[index + 1];
    const struct tree *value = wanted->value;
    bool descends = path.len > 1 && value->kind == TREE_MAP && value->len;
    if (descends && old->kind == OUTLINE_MAP) {
        return edit_towards(editor, text, old, path_rest(path), tree_get(now, key), value);
    }
    if (descends && old->kind == OUTLINE_ALIAS) {
        return splice(arena, text, old->start, old->end,
                      strf(arena, "{<<: %.*s}", (int)(old->end - old->start), text + old->start));
    }
    if (old->kind == OUTLINE_LIST && !old->flow && value->kind == TREE_LIST && value->len) {
        return replace_items(editor, text, old, tree_get(now, key), value);
    }
    return replace_value(editor, text, map, index, value);
}

/* The first edit is along `path`, if that is not empty, and the others mend what still differs. */
static const char *edit_until_equal(const struct editor *editor, const char *text,
                                    struct strings path, const struct tree *goal)
{
    for (size_t edits = 0; edits < MOST_EDITS; edits++, path = (struct strings){ 0 }) {
        SCOPED_ARENA(scratch);
        const struct editor turn = { scratch, editor->reader, editor->document };
        const struct tree *now = read_tree(&turn, text);
        if (!now || now->kind != TREE_MAP) {
            return NULL;
        }
        if (!path.len && !find_difference(&turn, now, goal, &path)) {
            return text;
        }
        const struct outline *top = outline_parse(scratch, text, editor->document);
        const char *edited = NULL;
        if (top && top->kind == OUTLINE_MAP && path.len) {
            edited = edit_towards(&turn, text, top, path, now, goal);
        } else if (goal->len) {
            edited = strf(scratch, "%s%s\n", text, block_entries(&turn, goal, 0) + 1);
        }
        if (!edited || (edits && text_equal(edited, text))) {
            return NULL;
        }
        text = text_dup(editor->arena, edited);
    }
    return NULL;
}

const char *yaml_edit(struct arena *arena, const char *text, size_t document,
                      enum yaml_reader reader, const struct tree *goal)
{
    SCOPED_ARENA(scratch);
    const struct editor editor = { scratch, reader, document };
    return text_dup(arena, edit_until_equal(&editor, text, (struct strings){ 0 }, goal));
}

const char *yaml_edit_path(struct arena *arena, const char *text, size_t document,
                           struct strings path, const struct tree *value)
{
    SCOPED_ARENA(scratch);
    const struct editor editor = { scratch, YAML_FOR_SPEC, document };
    const struct tree *now = path.len ? yaml_document_tree(scratch, text, document) : NULL;
    return now ? text_dup(arena, edit_until_equal(&editor, text, path,
                                                  tree_with(scratch, now, path, value)))
               : NULL;
}
