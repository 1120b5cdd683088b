#include "capture/draft.h"

#include <ctype.h>

#include "capture/pasted.h"
#include "slurm/grammar.h"
#include "spec/files.h"
#include "yaml/document.h"
#include "yaml/edit.h"

enum {
    MOST_PAIRED = 16 /* refused changes that are tried again two at a time */
};

static const char *resolve(const struct draft *draft, const char *from, const char *name)
{
    const char *path = NULL;
    struct error outside;
    return name && source_resolve(draft->source, from, name, &path, &outside) == 0 ? path : NULL;
}

static struct text_file *read_text(const struct draft *draft, const char *path)
{
    struct files files = { .arena = draft->arena, .source = draft->source };
    return files_read(&files, path, NULL, &(struct diags){ .arena = draft->arena });
}

/* What is shared */

static void count_uses(struct draft *draft, const char *from, const struct tree *tree)
{
    const char *path = tree->len == 1 ? resolve(draft, from, tree_text(tree, "file")) : NULL;
    if (path) {
        ++*MAP_ENTRY(draft->arena, &draft->uses, path, size_t);
    }
    EACH (entry, *tree) {
        count_uses(draft, from, entry->value);
    }
}

static bool extends_path(const struct draft *draft, const char *from, const struct tree *document,
                         const char *path)
{
    const struct tree *bases = tree_get(document, "extends");
    for (size_t i = 0; i < tree_count(bases); i++) {
        if (text_equal(resolve(draft, from, tree_item(bases, i)->text), path)) {
            return true;
        }
    }
    return false;
}

/* Reads every spec of the repository, also those that the command was not given. */
static int find_sharing(struct draft *draft, const char *own, struct error *err)
{
    struct strings paths = { 0 };
    struct map seen = { 0 };
    PUSH(draft->arena, &paths, own);
    if (source_list_yaml(draft->source, "", &paths, err) < 0) {
        return -1;
    }
    EACH (listed, paths) {
        const char *path = resolve(draft, "", *listed);
        struct text_file *file = path && !map_get(&seen, path) ? read_text(draft, path) : NULL;
        if (!file || !strstr(file->text, "sconverge/")) {
            continue;
        }
        map_put(draft->arena, &seen, path, path);
        SCOPED_ARENA(scratch);
        const struct documents documents = documents_parse(scratch, file, scratch);
        EACH (document, documents) {
            if (extends_path(draft, path, document->tree, own)) {
                return fail(err, ERR_INVALID,
                            "%s extends %s, so an edit would change it too: move what they share "
                            "into a Template",
                            file->name, draft->spec->file);
            }
            count_uses(draft, path, document->tree);
        }
    }
    return 0;
}

int draft_open(struct arena *arena, struct source *source, const struct platform *const *platforms,
               const struct spec *spec, struct draft *out, struct error *err)
{
    const struct position top = spec->tree->at;
    *out = (struct draft){ .arena = arena, .source = source, .platforms = platforms, .spec = spec };
    PUSH(arena, &out->files, { top.file->path, top.file->name, top.file->text, top.file->text });
    const struct documents documents = documents_parse(arena, top.file, arena);
    for (size_t i = 0; i < documents.len; i++) {
        out->document = documents.items[i].tree->at.line == top.line ? i : out->document;
    }
    return find_sharing(out, text_or(resolve(out, "", top.file->path), top.file->path), err);
}

/* Editing */

static const struct tree *own_tree(const struct draft *draft)
{
    return yaml_document_tree(draft->arena, draft->files.items[0].after, draft->document);
}

/* Slurm's MaxTime as maxTime, if the map's other keys are written so. */
static const char *spelt_like(struct arena *arena, const struct tree *map, const char *key)
{
    if (!map || map->kind != TREE_MAP || !map->len || !islower((unsigned char)*map->items[0].key) ||
        !islower((unsigned char)key[1])) {
        return key;
    }
    return strf(arena, "%c%s", tolower((unsigned char)*key), key + 1);
}

/*
 * The path as the spec's own document spells it. A key has the same position there as in the merged
 * spec, whatever its letter case or alias.
 */
static struct strings spell(const struct draft *draft, const struct tree *own,
                            const struct spec_edit *edit)
{
    const struct tree *merged = draft->spec->tree;
    struct strings path = { 0 };
    bool ends_in_slurm_key =
        (edit->path.len == 3 && text_equal(edit->path.items[0], "partitions")) ||
        (edit->path.len == 2 && text_equal(edit->path.items[0], "slurmConf"));
    EACH (key, edit->path) {
        bool is_last = path.len + 1 == edit->path.len;
        const struct tree_entry *entry = is_last && edit->is_new ? NULL : tree_find(merged, *key);
        const char *spelt =
            is_last && ends_in_slurm_key ? spelt_like(draft->arena, own, *key) : *key;
        for (size_t i = 0; entry && own && own->kind == TREE_MAP && i < own->len; i++) {
            if (entry->at.file == draft->spec->tree->at.file &&
                entry->at.line == own->items[i].at.line &&
                entry->at.column == own->items[i].at.column) {
                spelt = own->items[i].key;
            }
        }
        PUSH(draft->arena, &path, spelt);
        merged = tree_get(merged, *key);
        own = tree_get(own, spelt);
    }
    return path;
}

/* Each of these returns why it cannot make the edit, or NULL. */

static const char *edit_yaml(struct draft *draft, struct strings path, const struct tree *value)
{
    struct draft_file *file = &draft->files.items[0];
    const char *text = yaml_edit_path(draft->arena, file->after, draft->document, path, value);
    if (!text) {
        return strf(draft->arena, "%s cannot be edited as it is written, as when an alias needs it",
                    strings_join(draft->arena, path, "."));
    }
    file->after = text;
    return NULL;
}

static const char *edit_pasted(struct draft *draft, const char *block, const struct spec_edit *edit)
{
    struct arena *arena = draft->arena;
    const char *key = edit->path.items[1];
    const struct slurm_key *known = slurm_key_find(KEY_GLOBAL, key);
    struct strings values = { 0 };
    for (size_t i = 0; i < tree_count(edit->value); i++) {
        const char *text = tree_item(edit->value, i)->text;
        bool is_switch = tree_item(edit->value, i)->plain;
        PUSH(arena, &values, is_switch ? (text_equal(text, "true") ? "YES" : "NO") : text);
    }
    if (values.len > 1 && known && !slurm_key_repeats(known, 0)) {
        values.items[0] = strings_join(arena, values, ",");
        values.len = 1;
    }
    /* A block has no null with which to remove a template's key. */
    if (!values.len && text_equal(pasted_set(arena, block, key, values), block)) {
        if (!known || !known->grammar->unset) {
            return "a template sets it, and a pasted slurmConf cannot unset it: write it as a map";
        }
        PUSH(arena, &values, known->grammar->unset);
    }
    return edit_yaml(draft, words_list(arena, ARGV("slurmConf")),
                     change_scalar(arena, pasted_set(arena, block, key, values)));
}

/* A script that was written without a #! line stays so. */
static const char *text_like(const struct spec_edit *edit, const char *old)
{
    const char *text = edit->value->text;
    bool is_bare = old && text_equal(edit->path.items[0], "scripts") && !text_after(old, "#!");
    return is_bare ? text_or(text_after(text, DEFAULT_SHEBANG), text) : text;
}

/* A file that a template or another entry names is left alone, and the spec gets the text. */
static const char *edit_text(struct draft *draft, const struct tree *old, struct strings path,
                             const struct spec_edit *edit)
{
    const char *named = resolve(draft, draft->files.items[0].path, tree_text(old, "file"));
    const size_t *uses = named ? map_get(&draft->uses, named) : NULL;
    const struct text_file *file = uses && *uses == 1 ? read_text(draft, named) : NULL;
    if (!file) {
        return edit_yaml(draft, path,
                         change_scalar(draft->arena, text_like(edit, old ? old->text : NULL)));
    }
    EACH (edited, draft->files) {
        if (text_equal(edited->path, named)) {
            edited->after = text_like(edit, file->text);
            return NULL;
        }
    }
    PUSH(draft->arena, &draft->files,
         { named, file->name, file->text, text_like(edit, file->text) });
    return NULL;
}

/* `start` is the spec's own document as it was when draft->spec was loaded. */
static const char *make_edit(struct draft *draft, const struct tree *start,
                             const struct spec_edit *edit)
{
    static const struct tree null = { .kind = TREE_NULL };
    const struct tree *own = own_tree(draft);
    const struct strings path = spell(draft, start, edit);
    const struct tree *old = tree_get_path(own, path);
    const char *block = tree_text(own, "slurmConf");
    if (block && path.len && text_equal(path.items[0], "slurmConf")) {
        return edit_pasted(draft, block, edit);
    }
    if (edit->is_text) {
        return edit_text(draft, old, path, edit);
    }
    /* A key that only a template has is removed by a null. */
    return edit_yaml(draft, path, edit->value || old ? edit->value : &null);
}

static const char *reload(struct draft *draft)
{
    struct arena *arena = draft->arena;
    struct load_request request = { .source = draft->source, .platforms = draft->platforms };
    PUSH(arena, &request.paths, draft->files.items[0].path);
    EACH (file, draft->files) {
        PUSH(arena, &request.edited, { file->path, file->after });
    }
    const struct loaded loaded = specs_load(arena, &request);
    EACH (cluster, loaded.clusters) {
        if (cluster->valid && text_equal(cluster->name, draft->spec->name)) {
            draft->spec = cluster->spec;
            return NULL;
        }
    }
    EACH (diag, loaded.diags) {
        if (diag->severity == SEVERITY_ERROR) {
            return strf(arena, "the spec would be invalid: %s", diag->message);
        }
    }
    return "the spec would be invalid";
}

/* Makes all of the changes, starting from `base`, or none. Returns why not, or NULL. */
static const char *try_changes(const struct draft *base, struct spec_changes changes,
                               struct draft *out)
{
    struct draft trial = *base;
    trial.files.cap = base->files.len;
    trial.files.items = NEW_ARRAY(base->arena, struct draft_file, base->files.len);
    memcpy(trial.files.items, base->files.items, base->files.len * sizeof(struct draft_file));
    const struct tree *start = own_tree(base);
    const char *problem = NULL;
    EACH (change, changes) {
        EACH (edit, **change) {
            problem = problem ? problem : make_edit(&trial, start, edit);
        }
    }
    problem = problem ? problem : reload(&trial);
    if (!problem) {
        *out = trial;
    }
    return problem;
}

/* Tries the refused changes two at a time, each pair on top of those that are `taken`. */
static void try_pairs(const struct draft *base, struct spec_changes due, struct spec_changes taken,
                      struct draft *out)
{
    for (size_t i = 0; i < due.len; i++) {
        struct spec_change *one = due.items[i];
        for (size_t j = i + 1; one->problem && j < due.len; j++) {
            struct spec_change *other = due.items[j];
            if (!other->problem) {
                continue;
            }
            PUSH(base->arena, &taken, one);
            PUSH(base->arena, &taken, other);
            if (try_changes(base, taken, out)) {
                taken.len -= 2;
            } else {
                one->problem = other->problem = NULL;
            }
        }
    }
}

/* Tries each change on top of those that were valid before it. */
static void try_each(const struct draft *base, struct spec_changes due, struct draft *out)
{
    struct spec_changes taken = { 0 };
    EACH (change, due) {
        PUSH(base->arena, &taken, *change);
        (*change)->problem = try_changes(base, taken, out);
        taken.len -= (*change)->problem != NULL;
    }
    if (due.len - taken.len <= MOST_PAIRED) {
        try_pairs(base, due, taken, out);
    }
}

bool draft_apply(struct draft *draft, struct spec_changes changes)
{
    const struct draft base = *draft;
    struct spec_changes due = { 0 };
    EACH (change, changes) {
        if ((*change)->len && !(*change)->problem) {
            PUSH(base.arena, &due, *change);
        }
    }
    /* Some keys are valid only together, so all are tried at once, then each, then in pairs. */
    if (due.len && try_changes(&base, due, draft)) {
        try_each(&base, due, draft);
    }
    bool changed = draft->files.len != base.files.len;
    for (size_t i = 0; i < base.files.len; i++) {
        changed |= !text_equal(draft->files.items[i].after, base.files.items[i].after);
    }
    return changed;
}
