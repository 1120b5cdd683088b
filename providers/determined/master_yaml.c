#include "determined/master_yaml.h"

#include <inttypes.h>
#include <string.h>

#include "determined/spec/secrets.h"
#include "yaml/document.h"
#include "yaml/edit.h"
#include "yaml/encoding.h"
#include "yaml/typed.h"

/* Reading */

struct master_file {
    const char *text; /* with LF line ends */
    const struct tree *tree;
    size_t tags;       /* how many YAML tags it has; the tree drops them */
    uint32_t tag_line; /* of the last */
};

static int refuse(const struct diag *diag, struct error *err)
{
    /* A password that starts with "*" reads as an alias, and the message would quote it. */
    const char *message =
        text_equal(diag->code, "alias") ? "an alias has no anchor" : diag->message;
    return fail(err, ERR_INVALID, "master.yaml:%" PRIu32 ": %s; fix the file by hand", diag->line,
                message);
}

static int read_file(struct arena *arena, const char *text, struct master_file *out,
                     struct error *err)
{
    struct text_file *file = NEW(arena, struct text_file);
    *file = (struct text_file){ "master.yaml", "master.yaml", .arena = arena };
    struct diags diags = { .arena = arena };
    if (!encoding_decode(file, text_dup(arena, text), strlen(text), &diags)) {
        return refuse(&diags.items[0], err);
    }
    *out = (struct master_file){ file->text,
                                 .tree = tree_new(arena, TREE_MAP, (struct position){ 0 }) };
    struct documents documents = documents_parse(arena, file, arena);
    EACH (document, documents) {
        EACH (diag, document->diags) {
            /*
             * These are errors in a spec, but Determined accepts them, and a password may have
             * them.
             */
            bool is_text =
                text_equal(diag->code, "curly-quote") || text_equal(diag->code, "hidden-character");
            if (text_equal(diag->code, "tag")) {
                out->tags++;
                out->tag_line = diag->line;
            } else if (!is_text || document->cut_short) {
                return refuse(diag, err);
            }
        }
        if (document->tree->kind == TREE_NULL) {
            continue;
        }
        if (document != documents.items) {
            return fail(err, ERR_INVALID,
                        "master.yaml:%" PRIu32 ": Determined reads only the first YAML document; "
                        "remove the \"---\" above this line",
                        document->tree->at.line);
        }
        if (document->tree->kind != TREE_MAP) {
            return fail(err, ERR_INVALID, "master.yaml is not a map of keys; fix the file by hand");
        }
        out->tree = document->tree;
    }
    return 0;
}

int master_yaml_parse(struct arena *arena, const char *text, const struct tree **out,
                      struct error *err)
{
    struct master_file file;
    if (read_file(arena, text, &file, err) < 0) {
        return -1;
    }
    *out = file.tree;
    return 0;
}

/* Trees. Determined ignores the letter case of keys. */

static const struct tree_entry *find_key(const struct tree *map, const char *key)
{
    const struct tree_entry *exact = tree_find(map, key);
    for (size_t i = 0; !exact && map && map->kind == TREE_MAP && i < map->len; i++) {
        if (text_equal_nocase(map->items[i].key, key)) {
            return &map->items[i];
        }
    }
    return exact;
}

/* NULL if it is absent or null. */
static const struct tree *value_at(const struct tree *tree, struct strings path)
{
    EACH (key, path) {
        const struct tree_entry *entry = find_key(tree, *key);
        tree = entry ? entry->value : NULL;
    }
    return tree && tree->kind != TREE_NULL ? tree : NULL;
}

/* A copy with this value at the path. NULL removes the key, and the maps that this empties. */
static const struct tree *with_value(struct arena *arena, const struct tree *map,
                                     struct strings path, const struct tree *value)
{
    const struct tree_entry *old = find_key(map, path.items[0]);
    if (path.len > 1) {
        struct strings rest = { .items = path.items + 1, .len = path.len - 1 };
        value = with_value(arena, old ? old->value : NULL, rest, value);
        value = value->len ? value : NULL;
    }
    /* PUSH rather than tree_add, which would build an index for a copy that is soon replaced. */
    struct tree *copy =
        map ? tree_map_like(arena, map) : tree_new(arena, TREE_MAP, (struct position){ 0 });
    for (size_t i = 0; map && map->kind == TREE_MAP && i < map->len; i++) {
        struct tree_entry entry = map->items[i];
        entry.value = &map->items[i] == old ? value : entry.value;
        if (entry.value) {
            PUSH(arena, copy, entry);
        }
    }
    if (!old && value) {
        PUSH(arena, copy, (struct tree_entry){ path.items[0], .value = value });
    }
    return copy;
}

/* Merging */

struct merger {
    struct arena *arena;
    const struct master_request *request;
    const struct tree *tree;
    struct master_merge *out;
};

/* The value with each reference replaced by its secret. `field` ends with the value's key. */
static int open_secrets(const struct merger *merger, const char *field, const struct tree **value,
                        struct error *err)
{
    struct arena *arena = merger->arena;
    const struct tree *tree = *value;
    if (master_key_is_secret(field) && master_is_reference(tree)) {
        struct secret_ref ref = { tree_text(tree, "env"), tree_text(tree, "sealed") };
        struct secret *secret = NULL;
        if (merger->request->open(merger->request->context, &ref, field, &secret, err) < 0) {
            return -1;
        }
        *value = tree_scalar(arena, text_dup(arena, secret_reveal(secret)), tree->at);
        secret_free(secret);
        return *text_trim(arena, (*value)->text) ? 0 : fail(err, ERR_INVALID, "%s is blank", field);
    }
    if (!tree->len) {
        return 0;
    }
    struct tree *copy = tree_new(arena, tree->kind, tree->at);
    for (size_t i = 0; i < tree->len; i++) {
        struct tree_entry entry = tree->items[i];
        const char *key = entry.key ? entry.key : strf(arena, "%zu", i);
        if (open_secrets(merger, strf(arena, "%s.%s", field, key), &entry.value, err) < 0) {
            return -1;
        }
        tree_add(arena, copy, entry);
    }
    *value = copy;
    return 0;
}

/* The file's variables and hooks may hold tokens that were never in a spec. */
static bool is_hidden(const char *key)
{
    return key && (master_key_is_secret(key) || strcasestr(key, "environment_variables") ||
                   strcasestr(key, "startup_hook") || text_ends_with(key, "registry_auth"));
}

static const char *shown(struct arena *arena, const char *name, const struct tree *value)
{
    if (!value) {
        return NULL;
    }
    return is_hidden(name) ? "********"
                           : text_printable(arena, yaml_flow(arena, value, is_hidden), false);
}

static void change(struct merger *merger, struct strings path, const struct tree *value)
{
    struct arena *arena = merger->arena;
    const struct tree *old = value_at(merger->tree, path);
    if (!yaml_same(arena, old, value)) {
        const char *name = strings_join(arena, path, ".");
        PUSH(arena, &merger->out->changes,
             { name, shown(arena, name, old), shown(arena, name, value), old, value });
        merger->tree = with_value(arena, merger->tree, path, value);
    }
}

static bool is_owned(const struct master_request *request, const char *name)
{
    EACH (owned, request->owned) {
        if (text_equal_nocase(*owned, name)) {
            return true;
        }
    }
    return false;
}

static bool is_wanted(const struct master_request *request, const char *name)
{
    EACH (key, request->wanted) {
        if (text_equal_nocase(key->name, name)) {
            return true;
        }
    }
    return false;
}

static void remove_unwanted(struct merger *merger, const struct tree *map, struct strings above)
{
    EACH (entry, *map) {
        struct strings path = strings_copy(merger->arena, above);
        PUSH(merger->arena, &path, entry->key);
        const char *name = strings_join(merger->arena, path, ".");
        if (entry->value->kind == TREE_MAP) {
            remove_unwanted(merger, entry->value, path);
        } else if (is_owned(merger->request, name) && !is_wanted(merger->request, name)) {
            change(merger, path, NULL);
        }
    }
}

static int set_key(struct merger *merger, const struct master_key *key, struct error *err)
{
    struct arena *arena = merger->arena;
    const struct tree *old = value_at(merger->tree, key->path);
    bool has_value = old && !text_equal(old->text, "");
    bool stays = has_value && (key->origin == MASTER_FALLBACK ||
                               (key->accepts && text_equal(old->text, key->accepts)));
    if ((stays || key->origin == MASTER_UNKNOWN) && !is_owned(merger->request, key->name)) {
        return 0;
    }
    PUSH(arena, &merger->out->owned, key->name);
    const struct tree *value = key->value;
    if (!value) {
        return 0;
    }
    if (open_secrets(merger, strf(arena, "determined.master.%s", key->name), &value, err) < 0) {
        return -1;
    }
    change(merger, key->path, value);
    return 0;
}

/* Writing */

static bool reads_as(struct arena *arena, const char *text, const struct tree *tree, size_t tags)
{
    struct master_file file;
    struct error err;
    return text && read_file(arena, text, &file, &err) == 0 && file.tags == tags &&
           yaml_same(arena, file.tree, tree);
}

static int write_file(const struct merger *merger, const struct master_file *file,
                      struct error *err)
{
    struct arena *arena = merger->arena;
    struct master_merge *out = merger->out;
    out->text = yaml_edit(arena, file->text, 0, YAML_FOR_OTHER, merger->tree);
    if (reads_as(arena, out->text, merger->tree, file->tags)) {
        return 0;
    }
    if (file->tags) {
        return fail(err, ERR_INVALID,
                    "master.yaml:%" PRIu32 ": rewriting the file would lose this YAML tag; write "
                    "the value without it",
                    file->tag_line);
    }
    out->rewritten = true;
    out->text = yaml_edit(arena, "", 0, YAML_FOR_OTHER, merger->tree);
    if (!reads_as(arena, out->text, merger->tree, 0)) {
        return fail(err, ERR_INVALID,
                    "master.yaml cannot hold a value of determined.master: a secret must be UTF-8");
    }
    return 0;
}

int determined_merge(struct arena *arena, const struct master_request *request,
                     struct master_merge *out, struct error *err)
{
    struct master_file file;
    if (read_file(arena, request->text, &file, err) < 0) {
        return -1;
    }
    *out = (struct master_merge){ .text = request->text };
    struct merger merger = { arena, request, file.tree, out };
    remove_unwanted(&merger, file.tree, (struct strings){ 0 });
    EACH (key, request->wanted) {
        if (set_key(&merger, key, err) < 0) {
            return -1;
        }
    }
    strings_sort_unique(&out->owned);
    return out->changes.len ? write_file(&merger, &file, err) : 0;
}

/* Does the change give this key another meaning? `unset` is Determined's default for it. */
static bool alters(const struct master_change *change, const char *name, const char *unset)
{
    return text_equal_nocase(change->name, name) &&
           !text_equal(change->old_value ? change->old_value->text : unset,
                       change->new_value ? change->new_value->text : unset);
}

bool master_change_moves_database(const struct master_change *change)
{
    return alters(change, "db.host", "") || alters(change, "db.port", "") ||
           alters(change, "db.name", "");
}

/* Running jobs keep the master's old address, and are recorded in the old database and folder. */
bool master_change_strands_jobs(const struct master_change *change)
{
    return master_change_moves_database(change) || alters(change, "port", "8080") ||
           alters(change, "security.tls.cert", "") || alters(change, "resource_manager.type", "") ||
           alters(change, "resource_manager.job_storage_root", "") ||
           alters(change, "resource_manager.user_name", "root");
}

static void gather_secrets(struct arena *arena, const struct tree *tree, const char *above,
                           struct strings *out)
{
    EACH (entry, *tree) {
        const char *name = strf(arena, "%s.%s", above, text_or(entry->key, ""));
        if (master_key_is_secret(name) && entry->value->kind == TREE_SCALAR &&
            *entry->value->text) {
            PUSH(arena, out, entry->value->text);
        }
        gather_secrets(arena, entry->value, name, out);
    }
}

void master_gather_secrets(struct arena *arena, const struct tree *file, struct strings *out)
{
    gather_secrets(arena, file, "", out);
}
