#include "gcp/blueprint_model.h"

#include <string.h>

#include "spec/document.h"
#include "spec/types.h"

enum {
    MAX_GROUPS = 100,
    MAX_MODULES = 2000,
    MAX_LOOKUPS = 200, /* for one value, since variables may refer to each other in a ring */
    MAX_RESOLVED_BYTES = 64 * 1024,
};

static const char *const sources[] = {
    [MODULE_NODESET] = "community/modules/compute/schedmd-slurm-gcp-v6-nodeset",
    [MODULE_PARTITION] = "community/modules/compute/schedmd-slurm-gcp-v6-partition",
    [MODULE_CONTROLLER] = "community/modules/scheduler/schedmd-slurm-gcp-v6-controller",
    [MODULE_LOGIN] = "community/modules/scheduler/schedmd-slurm-gcp-v6-login",
    [MODULE_MOUNT] = "modules/file-system/pre-existing-network-storage",
};

const char *module_source(enum module_kind kind)
{
    return sources[kind];
}

/* By the last part of its source, so that a copy from git counts too. */
static enum module_kind kind_of(struct arena *arena, const struct tree *module)
{
    const char *source = text_or(tree_text(module, "source"), "");
    struct strings parts =
        strings_split(arena, text_slice(arena, source, strcspn(source, "?")), "/");
    for (size_t kind = MODULE_NODESET; parts.len && kind < COUNT_OF(sources); kind++) {
        if (text_equal(strrchr(sources[kind], '/') + 1, parts.items[parts.len - 1])) {
            return (enum module_kind)kind;
        }
    }
    return MODULE_OTHER;
}

/* Reading */

const struct tree *blueprint_parse(struct text_file *file, struct diags *diags)
{
    size_t errors = diags->errors;
    const struct tree *root = NULL;
    struct documents documents = documents_parse(file, diags->arena);
    EACH (document, documents) {
        diags_append(diags, &document->diags);
        if (root && document->tree->kind != TREE_NULL) {
            diag_error(diags, document->tree->at, "bad-blueprint",
                       "Toolkit would ignore this second YAML document");
            diag_hint(diags, "keep one");
        } else if (document->tree->kind != TREE_NULL) {
            root = document->tree;
        }
    }
    if (diags->errors == errors && (!root || root->kind != TREE_MAP)) {
        diag_error(diags, root ? root->at : (struct position){ .file = file }, "bad-blueprint",
                   "this is not a Cluster Toolkit file: it is not a YAML map");
        diag_hint(diags, "in a spec, name a file as {file: PATH}");
    }
    return diags->errors == errors ? root : NULL;
}

static bool has_kind(const struct tree *map, const char *key, enum tree_kind kind, bool required,
                     struct diags *diags)
{
    static const char *const words[] = {
        [TREE_SCALAR] = "text", [TREE_LIST] = "a list", [TREE_MAP] = "a map"
    };
    const struct tree *value = tree_get(map, key);
    if (value ? value->kind == kind : !required) {
        return true;
    }
    diag_error(diags, AT(map, key), "bad-blueprint", "Toolkit needs \"%s\" here, as %s", key,
               words[kind]);
    return false;
}

static void check_keys(struct arena *arena, const struct tree *map, const char *const *keys,
                       struct diags *diags)
{
    struct strings known = words_list(arena, keys);
    for (size_t i = 0; map && map->kind == TREE_MAP && i < map->len; i++) {
        const struct tree_entry *entry = &map->items[i];
        if (!strings_contain(known, entry->key)) {
            diag_error(diags, entry->at, "bad-blueprint", "Toolkit has no key \"%s\" here",
                       entry->key);
            diag_suggest(diags, known, entry->key);
        }
    }
}

static void read_module(struct blueprint *blueprint, size_t group, const struct tree *tree,
                        struct diags *diags)
{
    struct arena *arena = blueprint->arena;
    check_keys(arena, tree, ARGV("id", "source", "kind", "use", "settings", "outputs"), diags);
    if (!has_kind(tree, "id", TREE_SCALAR, true, diags)) {
        return;
    }
    has_kind(tree, "source", TREE_SCALAR, true, diags);
    has_kind(tree, "use", TREE_LIST, false, diags);
    has_kind(tree, "settings", TREE_MAP, false, diags);
    struct module *module = NEW(arena, struct module);
    *module =
        (struct module){ tree_text(tree, "id"), kind_of(arena, tree), group, tree, tree, NULL };
    if (map_get(&blueprint->by_id, module->id)) {
        diag_error(diags, AT(tree, "id"), "bad-blueprint", "two modules have the id \"%s\"",
                   module->id);
    } else if (module->kind == MODULE_CONTROLLER && blueprint->controller) {
        diag_error(diags, AT(tree, "id"), "bad-blueprint", "\"%s\" is a second Slurm controller",
                   module->id);
        diag_hint(diags, "a spec is one cluster: give each its own blueprint");
    } else if (module->kind == MODULE_CONTROLLER) {
        blueprint->controller = module;
    }
    map_put(arena, &blueprint->by_id, module->id, module);
    PUSH(arena, &blueprint->modules, module);
}

static void check_uses(const struct blueprint *blueprint, const struct module *module,
                       struct diags *diags)
{
    const struct tree *use = tree_get(module->tree, "use");
    for (size_t i = 0; i < tree_count(use); i++) {
        const struct tree *item = tree_item(use, i);
        if (!item->text || !map_get(&blueprint->by_id, item->text)) {
            diag_error(diags, item->at, "bad-blueprint", "\"%s\" uses %s, which is no module's id",
                       module->id, tree_describe(blueprint->arena, item));
        }
    }
}

static void read_groups(struct blueprint *blueprint, const struct tree *groups, struct diags *diags)
{
    for (size_t group = 0; group < groups->len; group++) {
        const struct tree *tree = tree_item(groups, group);
        if (!has_kind(tree, "group", TREE_SCALAR, true, diags) ||
            !has_kind(tree, "modules", TREE_LIST, true, diags)) {
            continue;
        }
        /* It names a folder. */
        static const struct type type_group = { WORD_TYPE("A-Za-z0-9_", "A-Za-z0-9_-", 255, "") };
        const char *name = NULL;
        if (!word_parse(blueprint->arena, &type_group, tree_text(tree, "group"), &name)) {
            diag_error(diags, AT(tree, "group"), "bad-blueprint",
                       "a group's name holds only letters, digits, _ and -");
        }
        const struct tree *modules = tree_get(tree, "modules");
        if (group >= MAX_GROUPS || blueprint->modules.len + modules->len > MAX_MODULES) {
            diag_error(diags, modules->at, "limit",
                       "a blueprint may have at most %d groups and %d modules", MAX_GROUPS,
                       MAX_MODULES);
            return;
        }
        EACH (entry, *modules) {
            read_module(blueprint, group, entry->value, diags);
        }
    }
}

/* A deployment file replaces each of its variables whole. */
static const struct tree *merge_vars(struct arena *arena, const struct tree *under,
                                     const struct tree *over)
{
    struct tree *vars = tree_new(arena, TREE_MAP, over->at);
    EACH (entry, *over) {
        tree_add(arena, vars, *entry);
    }
    for (size_t i = 0; under && under->kind == TREE_MAP && i < under->len; i++) {
        if (!tree_find(over, under->items[i].key)) {
            tree_add(arena, vars, under->items[i]);
        }
    }
    return vars;
}

bool blueprint_open(struct arena *arena, const struct tree *root, const struct tree *deployment,
                    struct blueprint *out, struct diags *diags)
{
    static const char backend[] = "terraform_backend_defaults";
    size_t errors = diags->errors;
    *out = (struct blueprint){ .arena = arena, .root = root, .vars = tree_get(root, "vars") };
    if (!has_kind(root, "deployment_groups", TREE_LIST, true, diags)) {
        diag_hint(diags, "a file with only vars is a deployment file, and not the blueprint");
        return false;
    }
    check_keys(arena, root,
               ARGV("blueprint_name", "vars", "deployment_groups", backend, "terraform_providers",
                    "validators", "validation_level", "toolkit_modules_url",
                    "toolkit_modules_version", "ghpc_version"),
               diags);
    check_keys(arena, deployment, ARGV("vars", backend), diags);
    has_kind(root, "blueprint_name", TREE_SCALAR, true, diags);
    has_kind(root, "vars", TREE_MAP, false, diags);
    has_kind(root, "validators", TREE_LIST, false, diags);
    if (has_kind(deployment, "vars", TREE_MAP, false, diags) && tree_get(deployment, "vars")) {
        out->vars = merge_vars(arena, out->vars, tree_get(deployment, "vars"));
    }
    if (tree_get(deployment, backend)) {
        out->root = yaml_with(arena, root, backend, tree_get(deployment, backend));
    }
    read_groups(out, tree_get(root, "deployment_groups"), diags);
    for (size_t i = 0; diags->errors == errors && i < out->modules.len; i++) {
        check_uses(out, out->modules.items[i], diags);
    }
    if (diags->errors == errors && !out->controller) {
        diag_error(diags, KEY_AT(root, "deployment_groups"), "bad-blueprint",
                   "the blueprint has no Slurm controller");
        diag_hint(diags, "it needs a module from %s", sources[MODULE_CONTROLLER]);
    }
    return diags->errors == errors;
}

const struct tree *blueprint_tree(const struct blueprint *blueprint)
{
    struct arena *arena = blueprint->arena;
    const struct tree *written = tree_get(blueprint->root, "deployment_groups");
    const struct tree *groups = NULL;
    for (size_t group = 0; group < written->len; group++) {
        struct tree *modules = tree_new(arena, TREE_LIST, written->at);
        EACH (module, blueprint->modules) {
            if ((*module)->group == group) {
                tree_add(arena, modules, (struct tree_entry){ .value = (*module)->tree });
            }
        }
        groups = yaml_appended(arena, groups,
                               yaml_with(arena, tree_item(written, group), "modules", modules));
    }
    const struct tree *root = yaml_with(arena, blueprint->root, "deployment_groups", NULL);
    return yaml_with(arena, yaml_with(arena, root, "vars", blueprint->vars), "deployment_groups",
                     groups);
}

/* Values */

static const struct tree *resolve(const struct blueprint *blueprint, const struct tree *value,
                                  int *lookups);

/* Reads `$(vars.A.B)`, and moves past it. */
static const struct tree *look_up(const struct blueprint *blueprint, const char **text,
                                  int *lookups)
{
    const char *path = text_after(*text, "$(vars.");
    const char *end = strchr(*text, ')');
    if (!path || !end || ++*lookups > MAX_LOOKUPS) {
        return NULL;
    }
    *text = end + 1;
    const struct tree *value = blueprint->vars;
    struct arena *arena = blueprint->arena;
    struct strings keys = strings_split(arena, text_slice(arena, path, (size_t)(end - path)), ".");
    EACH (key, keys) {
        const struct tree_entry *entry = tree_find(value, *key);
        value = entry ? resolve(blueprint, entry->value, lookups) : NULL;
    }
    return value;
}

static const struct tree *resolve(const struct blueprint *blueprint, const struct tree *value,
                                  int *lookups)
{
    if (!value || value->kind != TREE_SCALAR) {
        return value;
    }
    const char *text = value->text;
    if (*text == '\\' && yaml_is_hcl(text + 1)) {
        return tree_scalar(blueprint->arena, text + 1, value->at);
    }
    if (yaml_is_hcl(text) || !strstr(text, "$(")) {
        return yaml_is_hcl(text) ? NULL : value;
    }
    struct buf out = { .arena = blueprint->arena };
    for (const char *mark = NULL; (mark = strstr(text, "$("));) {
        size_t backslashes = 0;
        while (mark - backslashes > text && *(mark - backslashes - 1) == '\\') {
            backslashes++;
        }
        buf_append(&out, text, (size_t)(mark - text) - backslashes + backslashes / 2);
        text = mark;
        if (backslashes % 2) {
            buf_puts(&out, "$(");
            text += strlen("$(");
            continue;
        }
        const struct tree *found = look_up(blueprint, &text, lookups);
        if (mark == value->text && !*text) {
            return found;
        }
        if (!found || found->kind != TREE_SCALAR || out.len > MAX_RESOLVED_BYTES) {
            return NULL;
        }
        buf_puts(&out, found->text);
    }
    buf_puts(&out, text);
    return tree_scalar(blueprint->arena, buf_text(&out), value->at);
}

const struct tree *blueprint_resolve(const struct blueprint *blueprint, const struct tree *value)
{
    int lookups = 0;
    return resolve(blueprint, value, &lookups);
}

const char *blueprint_var(const struct blueprint *blueprint, const char *name)
{
    const struct tree *value = blueprint_resolve(blueprint, tree_get(blueprint->vars, name));
    return value && value->kind == TREE_SCALAR && *value->text ? value->text : NULL;
}

/* Files */

static void add_path(struct arena *arena, const char *path, size_t len, struct position at,
                     struct local_paths *paths)
{
    size_t skip = len > 2 && text_after(path, "./") ? 2 : 0;
    len -= len > skip + 1 && path[len - 1] == '/';
    PUSH(arena, paths, { text_slice(arena, path + skip, len - skip), at });
}

static void add_staged(struct arena *arena, const struct tree *tree, struct local_paths *paths)
{
    static const char call[] = "ghpc_stage(\"";
    EACH (entry, *tree) {
        add_staged(arena, entry->value, paths);
    }
    for (const char *at = text_or(tree->text, ""); tree->at.file && (at = strstr(at, call));) {
        at += strlen(call);
        add_path(arena, at, strcspn(at, "\""), tree->at, paths);
    }
}

struct local_paths blueprint_local_paths(const struct blueprint *blueprint)
{
    struct local_paths paths = { 0 };
    add_staged(blueprint->arena, blueprint_tree(blueprint), &paths);
    EACH (module, blueprint->modules) {
        const struct tree *source = tree_get((*module)->tree, "source");
        if (*source->text == '.' || *source->text == '/') {
            add_path(blueprint->arena, source->text, strlen(source->text), source->at, &paths);
        }
    }
    return paths;
}

/* Modules */

struct module *blueprint_add(struct blueprint *blueprint, const char *id, const struct tree *model)
{
    struct arena *arena = blueprint->arena;
    const char *free_id = id;
    for (int n = 2; map_get(&blueprint->by_id, free_id) || text_equal(free_id, "vars"); n++) {
        free_id = strf(arena, "%s_%d", id, n);
    }
    const struct tree *tree = yaml_with(arena, NULL, "id", yaml_expression(arena, free_id));
    EACH (entry, *model) {
        if (!text_equal(entry->key, "id")) {
            tree = yaml_with(arena, tree, entry->key, entry->value);
        }
    }
    struct module *module = NEW(arena, struct module);
    *module =
        (struct module){ free_id, kind_of(arena, tree), blueprint->controller->group, tree, NULL,
                         NULL };
    map_put(arena, &blueprint->by_id, free_id, module);
    struct modules *modules = &blueprint->modules;
    PUSH(arena, modules, module);
    size_t at = modules->len - 1;
    do {
        modules->items[at] = modules->items[at - 1];
    } while (modules->items[at--] != blueprint->controller);
    modules->items[at] = module;
    return module;
}

const struct tree *module_input(const struct blueprint *blueprint, const struct module *module,
                                const char *key)
{
    const struct tree *settings = tree_get(module->tree, "settings");
    const struct tree *input = tree_get(tree_find(settings, key) ? settings : blueprint->vars, key);
    const struct tree *value = blueprint_resolve(blueprint, input);
    return value && value->kind == TREE_NULL ? NULL : input;
}

const char *module_text(const struct blueprint *blueprint, const struct module *module,
                        const char *key, const char *fallback)
{
    const struct tree *input = module_input(blueprint, module, key);
    const struct tree *value = blueprint_resolve(blueprint, input);
    if (!input) {
        return fallback;
    }
    return value ? value->text : NULL;
}

bool module_switch(const struct blueprint *blueprint, const struct module *module, const char *key,
                   bool fallback)
{
    const char *text = module_text(blueprint, module, key, NULL);
    bool on = false;
    return text && switch_parse(text, &on) ? on : fallback;
}

void module_set(struct blueprint *blueprint, struct module *module, const char *key,
                const struct tree *value)
{
    struct arena *arena = blueprint->arena;
    const struct tree *settings = tree_get(module->tree, "settings");
    const struct tree *input = tree_get(tree_find(settings, key) ? settings : blueprint->vars, key);
    const struct tree *wanted = blueprint_resolve(blueprint, value);
    if (wanted && wanted->text &&
        text_equal(module_text(blueprint, module, key, NULL), wanted->text)) {
        return;
    }
    if (input && (!tree_find(settings, key) ||
                  strstr(yaml_document(arena, yaml_with(arena, NULL, key, input)), "vars."))) {
        blueprint->displaced = true;
    }
    module->tree =
        yaml_with(arena, module->tree, "settings", yaml_with(arena, settings, key, value));
}

struct modules module_uses(const struct blueprint *blueprint, const struct module *module)
{
    struct modules used = { 0 };
    const struct tree *use = tree_get(module->tree, "use");
    for (size_t i = 0; i < tree_count(use); i++) {
        PUSH(blueprint->arena, &used, map_get(&blueprint->by_id, tree_item(use, i)->text));
    }
    return used;
}

bool module_is_using(const struct module *module, const struct module *used)
{
    const struct tree *use = tree_get(module->tree, "use");
    for (size_t i = 0; i < tree_count(use); i++) {
        if (text_equal(tree_item(use, i)->text, used->id)) {
            return true;
        }
    }
    return false;
}

void module_use(struct blueprint *blueprint, struct module *module, const struct module *used,
                bool uses)
{
    if (module_is_using(module, used) == uses) {
        return;
    }
    struct arena *arena = blueprint->arena;
    if (!module->use) {
        const struct tree *old = tree_get(module->tree, "use");
        module->use = tree_new(arena, TREE_LIST, module->tree->at);
        for (size_t i = 0; i < tree_count(old); i++) {
            tree_add(arena, module->use, old->items[i]);
        }
        module->tree = yaml_with(arena, module->tree, "use", module->use);
    }
    struct tree *use = module->use;
    size_t kept = 0;
    EACH (entry, *use) {
        if (!text_equal(entry->value->text, used->id)) {
            use->items[kept++] = *entry;
        }
    }
    use->len = kept;
    if (uses) {
        tree_add(arena, use, (struct tree_entry){ .value = yaml_expression(arena, used->id) });
    }
}
