#include "yaml/document.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#include "yaml/encoding.h"

struct anchor {
    const struct tree *tree;
    size_t weight, height;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct text_file *file;
    struct arena *arena;
    struct diags *diags;
    struct map anchors;
    size_t weight;  /* values so far, as if aliases were written out */
    size_t aliased; /* how many of them aliases stand for */
    size_t deepest;
    uint32_t pasted_line; /* of the last curly quote or false space in a value; 0 if none */
    bool stopped;
};

static const char *const curly_quotes[] = { "\u201C", "\u201D", "\u2018", "\u2019", "\u201E" };

static struct position position_at(const struct reader *reader, yaml_mark_t mark)
{
    return (struct position){ reader->file, (uint32_t)mark.line + 1, (uint32_t)mark.column + 1, 1 };
}

static struct position event_position(const struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    struct position at = position_at(reader, event->start_mark);
    if (event->end_mark.line == event->start_mark.line) {
        at.length = (uint32_t)(event->end_mark.column - event->start_mark.column);
    }
    return at;
}

/* Syntax errors */

/* The rest of the line from this position. */
static const char *line_from(struct arena *arena, struct position at)
{
    const char *text = text_or(position_line(at), "");
    for (uint32_t column = 1; column < at.column && *text && *text != '\n'; column++) {
        do {
            text++;
        } while ((*text & 0xC0) == 0x80);
    }
    return text_slice(arena, text, strcspn(text, "\n"));
}

/*
 * Reports curly quotes and no-break spaces, which come with text pasted from a web page. Without
 * `anywhere`, only those that stand where YAML expects a real quote or space are reported.
 */
static bool report_pasted(struct reader *reader, struct position at, const char *text,
                          bool anywhere)
{
    for (size_t i = 0; i < COUNT_OF(curly_quotes); i++) {
        if (anywhere ? strstr(text, curly_quotes[i]) : text_after(text, curly_quotes[i])) {
            diag_error(reader->diags, at, "curly-quote", "%s is a curly quote, not a YAML quote",
                       curly_quotes[i]);
            diag_hint(reader->diags, "retype the quotes as straight ones: \" or '");
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(encoding_false_spaces); i++) {
        const char *found = strstr(text, encoding_false_spaces[i]);
        if (found && (anywhere || found == text || found[-1] == ':' ||
                      text_equal(found, encoding_false_spaces[i]))) {
            diag_error(reader->diags, at, "hidden-character",
                       "there is a no-break or zero-width space here");
            diag_hint(reader->diags, "retype the spaces on this line");
            return true;
        }
    }
    return false;
}

/* libyaml may stop at any of a conflict's lines, or well after them, so search the whole file. */
static bool report_conflict(struct reader *reader)
{
    const char *line = reader->file->text;
    for (uint32_t number = 1; line; number++) {
        if (text_after(line, "<<<<<<<") || text_after(line, "=======") ||
            text_after(line, ">>>>>>>")) {
            diag_error(reader->diags, (struct position){ reader->file, number, 1, 7 }, "syntax",
                       "this line marks a merge conflict that was not resolved");
            diag_hint(
                reader->diags,
                "keep the right version, and delete git's <<<<<<<, ======= and >>>>>>> lines");
            return true;
        }
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return false;
}

static void report_syntax(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    struct diags *diags = reader->diags;
    const char *problem = text_or(parser->problem, "out of memory");
    const char *context = text_or(parser->context, "");
    struct position at = position_at(reader, parser->problem_mark);
    struct position opened = position_at(reader, parser->context_mark);
    const char *line = line_from(reader->arena, (struct position){ at.file, at.line, 1, 1 });
    char here = *line_from(reader->arena, at);
    bool in_flow = strstr(context, "flow") != NULL;

    if (reader->pasted_line && at.line <= reader->pasted_line + 1 && diags->errors) {
        return; /* its cause is reported already */
    }
    if (report_conflict(reader)) {
        return;
    }
    if (text_after(line, "```")) {
        diag_error(diags, at, "syntax", "this line is a Markdown code fence");
        diag_hint(diags, "delete it");
    } else if (here == '\t' || strstr(problem, "tab character")) {
        diag_error(diags, at, "tab", "YAML does not allow a tab here");
        diag_hint(diags, "indent with spaces");
    } else if (strstr(context, "quoted scalar") && !strstr(problem, "escape")) {
        diag_error(diags, opened, "syntax", "this quote is never closed");
        diag_hint(diags, "add the closing quote");
    } else if (report_pasted(reader, at, line, true)) {
        return;
    } else if (in_flow && here == '[') {
        diag_error(diags, at, "unquoted-hostlist", "a hostlist inside [ ] or { } needs quotes");
        diag_hint(diags, "quote it, as in [\"gpu[01-04]\"]");
    } else if (in_flow && !strstr(context, "node")) {
        diag_error(diags, opened, "syntax", "this bracket is never closed, or a comma is missing");
        diag_hint(diags, "reading stopped on line %" PRIu32, at.line);
    } else if (strstr(context, "simple key")) {
        diag_error(diags, opened, "syntax", "this line is not \"key: value\"");
        diag_hint(diags, "put a colon and a space after the key");
    } else {
        diag_error(diags, at, "syntax", "invalid YAML: %s", problem);
        diag_hint(diags, "check the indentation here and on the line above, and quote any value "
                         "that holds \": \" or starts with a symbol");
    }
}

/* Events */

static bool advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!reader->stopped && !yaml_parser_parse(&reader->parser, &reader->event)) {
        report_syntax(reader);
        reader->stopped = true;
    }
    return !reader->stopped;
}

static bool reach_depth(struct reader *reader, size_t depth)
{
    reader->deepest = depth > reader->deepest ? depth : reader->deepest;
    if (depth > MAX_DEPTH) {
        diag_error(reader->diags, event_position(reader), "limit",
                   "this is nested more than %d levels deep", MAX_DEPTH);
        reader->stopped = true;
    }
    return !reader->stopped;
}

static const struct tree *read_alias(struct reader *reader, size_t depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct anchor *anchor = map_get(&reader->anchors, name);
    struct position at = event_position(reader);
    if (!anchor) {
        diag_error(reader->diags, at, "alias", "*%s has no complete &%s before it", name, name);
        diag_hint(reader->diags, "an anchor reaches only to the end of its own document");
        reader->stopped = true;
        return NULL;
    }
    reader->weight += anchor->weight;
    reader->aliased += anchor->weight;
    if (reader->aliased > MAX_ALIASED_VALUES) {
        diag_error(reader->diags, at, "limit", "aliases expand to more than %d values",
                   MAX_ALIASED_VALUES);
        reader->stopped = true;
        return NULL;
    }
    return reach_depth(reader, depth + anchor->height) ? anchor->tree : NULL;
}

static bool is_null(const char *text)
{
    return !*text || text_equal(text, "~") || text_equal(text, "null") ||
           text_equal(text, "Null") || text_equal(text, "NULL");
}

static void read_scalar(struct reader *reader, struct tree *scalar)
{
    const yaml_event_t *event = &reader->event;
    const char *text = (const char *)event->data.scalar.value;
    size_t len = event->data.scalar.length;
    scalar->kind = TREE_SCALAR;
    scalar->plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !event->data.scalar.tag;
    scalar->literal = event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE;
    scalar->at = event_position(reader);
    scalar->text = text_slice(reader->arena, text, len);
    reader->weight += len / 64; /* an alias of a long text costs as much as many values */
    if (scalar->plain && is_null(text)) {
        scalar->kind = TREE_NULL;
    } else if (strlen(text) != len) {
        diag_error(reader->diags, scalar->at, "hidden-character", "text cannot hold a NUL");
    } else if (scalar->plain && *encoding_skip_ascii(text) &&
               report_pasted(reader, scalar->at, text, false)) {
        reader->pasted_line = scalar->at.line;
    }
}

static const struct tree *read_value(struct reader *reader, size_t depth, struct tree *room);

static const struct tree *read_list(struct reader *reader, size_t depth)
{
    struct tree *list = tree_new(reader->arena, TREE_LIST, event_position(reader));
    while (advance(reader) && reader->event.type != YAML_SEQUENCE_END_EVENT) {
        const struct tree *item = read_value(reader, depth + 1, NULL);
        if (item) {
            tree_add(reader->arena, list, (struct tree_entry){ .at = item->at, .value = item });
        }
    }
    return list;
}

/* A map's own keys beat merged ones, and an earlier merged map beats a later. */
static void merge_keys(struct reader *reader, struct tree *map, const struct tree *sources)
{
    for (size_t i = 0; i < tree_count(sources); i++) {
        const struct tree *source = tree_item(sources, i);
        if (source->kind != TREE_MAP) {
            diag_error(reader->diags, source->at, "syntax", "<< takes a map or a list of maps");
            continue;
        }
        EACH (entry, *source) {
            if (!tree_find(map, entry->key)) {
                tree_add(reader->arena, map,
                         (struct tree_entry){ entry->key, entry->at, entry->value, true });
            }
        }
    }
}

/* NULL if the reader has stopped. */
static const struct tree *read_key(struct reader *reader, size_t depth, struct tree *room)
{
    struct position at = event_position(reader);
    const struct tree *key = read_value(reader, depth, room);
    if (key && !key->text && !reader->stopped) {
        diag_error(reader->diags, at, "syntax", "a key must be text, not %s",
                   tree_describe(reader->arena, key));
        diag_hint(reader->diags, "if this is a {{ placeholder }}, fill it in");
    }
    return key;
}

static const struct tree *read_map(struct reader *reader, size_t depth)
{
    struct tree *map = tree_new(reader->arena, TREE_MAP, event_position(reader));
    struct tree_entry merged = { 0 };
    while (advance(reader) && reader->event.type != YAML_MAPPING_END_EVENT) {
        struct tree room = { 0 };
        const struct tree *key = read_key(reader, depth + 1, &room);
        const struct tree *value = advance(reader) ? read_value(reader, depth + 1, NULL) : NULL;
        if (!key || !key->text || !value) {
            continue;
        }
        struct tree_entry entry = { key->text, key->at, .value = value };
        bool merges = key->plain && text_equal(key->text, "<<");
        const struct tree_entry *first = merges && merged.key ? &merged : tree_find(map, key->text);
        if (first) {
            tree_report_duplicate(reader->diags, &entry, first);
        } else if (merges) {
            merged = entry;
        } else {
            tree_add(reader->arena, map, entry);
        }
    }
    merge_keys(reader, map, merged.value);
    return map;
}

/* Checks the tag of the value that starts here, and returns its anchor's name or NULL. */
static const char *read_properties(struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const yaml_char_t *anchor = event->data.mapping_start.anchor;
    const yaml_char_t *tag = event->data.mapping_start.tag;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    }
    if (tag && !text_equal((const char *)tag, YAML_STR_TAG)) {
        diag_error(reader->diags, event_position(reader), "tag", "YAML tags are not supported");
        diag_hint(reader->diags, "remove it, or quote the value if it starts with \"!\"");
    }
    return anchor ? text_dup(reader->arena, (const char *)anchor) : NULL;
}

/*
 * NULL only once the reader has stopped. `room` may be NULL. It saves memory for a key, of which
 * only the text is kept: a scalar that has no anchor is put there.
 */
static const struct tree *read_value(struct reader *reader, size_t depth, struct tree *room)
{
    if (reader->event.type == YAML_ALIAS_EVENT) {
        return read_alias(reader, depth);
    }
    size_t weight = reader->weight++;
    size_t deepest = reader->deepest;
    reader->deepest = 0;
    if (!reach_depth(reader, depth)) {
        return NULL;
    }
    const char *name = read_properties(reader);
    const struct tree *tree = NULL;
    if (reader->event.type == YAML_SCALAR_EVENT) {
        struct tree *scalar = room && !name ? room : NEW(reader->arena, struct tree);
        read_scalar(reader, scalar);
        tree = scalar;
    } else if (reader->event.type == YAML_SEQUENCE_START_EVENT) {
        tree = read_list(reader, depth);
    } else {
        tree = read_map(reader, depth);
    }
    if (name) {
        struct anchor *anchor = NEW(reader->arena, struct anchor);
        *anchor = (struct anchor){ tree, reader->weight - weight, reader->deepest - depth };
        map_put(reader->arena, &reader->anchors, name, anchor);
    }
    reader->deepest = deepest > reader->deepest ? deepest : reader->deepest;
    return tree;
}

/* False at the end of the file. */
static bool read_document(struct reader *reader, struct document *document)
{
    reader->diags = &document->diags;
    reader->anchors = (struct map){ 0 };
    while (advance(reader) && reader->event.type != YAML_DOCUMENT_START_EVENT) {
        if (reader->event.type == YAML_STREAM_END_EVENT) {
            return false;
        }
    }
    if (advance(reader)) {
        document->tree = read_value(reader, 1, NULL);
    }
    document->cut_short = !advance(reader);
    if (!document->tree) {
        document->tree =
            tree_new(reader->arena, TREE_MAP, (struct position){ .file = reader->file });
    }
    reader->diags = NULL;
    return true;
}

struct documents documents_parse(struct arena *arena, struct text_file *file,
                                 struct arena *diags_arena)
{
    struct reader reader = { .file = file, .arena = arena };
    if (!yaml_parser_initialize(&reader.parser)) {
        abort();
    }
    yaml_parser_set_encoding(&reader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)file->text,
                                 strlen(file->text));
    struct documents documents = { 0 };
    while (!reader.stopped) {
        struct document document = { .diags = { .arena = diags_arena } };
        if (!read_document(&reader, &document)) {
            break;
        }
        PUSH(arena, &documents, document);
    }
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return documents;
}
