#include "spec/load.h"

#include "spec/after.h"
#include "spec/decode.h"
#include "spec/extends.h"
#include "spec/merge.h"

struct loader {
    struct library library;
    const struct load_request *request;
    struct map listed;        /* paths */
    struct strings templates; /* those of them that hold one */
    struct contenders found;
};

static struct named_texts copy_labels(struct arena *arena, struct named_texts labels)
{
    struct named_texts copy = { 0 };
    EACH (label, labels) {
        PUSH(arena, &copy, { text_dup(arena, label->name), text_dup(arena, label->text) });
    }
    return copy;
}

/* Under check_only, the result points neither into the layer nor into the spec. */
static struct contender load_layer(struct loader *loader, struct layer *top)
{
    struct library *library = &loader->library;
    const struct load_request *request = loader->request;
    struct contender found = { .cluster.file = top->tree->at.file->name,
                               .cluster.path = top->tree->at.file->path };
    if (top->cut_short) {
        const char *name = tree_text(top->tree, "name");
        found.cluster.name = name && *name ? text_printable(library->arena, name, false) : NULL;
        found.name_at = AT(top->tree, "name");
        return found;
    }
    SCOPED_ARENA(scratch);
    struct arena *arena = request->check_only ? scratch : library->arena;
    size_t errors = library->diags->errors;
    const struct stack stack = extends_follow(library, arena, top);
    const struct tree *tree = NULL;
    bool sound = !stack.incomplete;
    EACH (layer, stack.layers) {
        tree = tree ? layer_merge(arena, tree, (*layer)->tree) : (*layer)->tree;
        sound &= !(*layer)->has_errors;
    }
    /* A list for this spec alone, because some rules search the errors reported so far. */
    struct diags diags = { .arena = library->arena };
    struct decoder decoder = {
        .arena = arena,
        .diags = &diags,
        .files = &library->files,
        .platforms = request->platforms,
        /* Without all its layers, whatever seems to be missing may be in one of them. */
        .partial = top->is_template || stack.incomplete,
    };
    const struct spec *spec = spec_decode(&decoder, tree);
    diags_append(library->diags, &diags);

    found.cluster.name = text_dup(library->arena, spec->name);
    found.cluster.bases = stack.bases;
    found.cluster.labels = copy_labels(library->arena, spec->labels);
    found.cluster.valid = sound && library->diags->errors == errors;
    found.cluster.spec = found.cluster.valid && !request->check_only ? spec : NULL;
    if (found.cluster.valid && !decoder.partial) {
        found.claims = collisions_claims(library->arena, spec);
        found.after = text_dup(library->arena, spec->policy.after.cluster);
        found.after_at = found.after ? AT(tree, "policy", "after") : found.after_at;
        found.absent = spec->state == SPEC_ABSENT;
    }
    found.name_at = AT(top->tree, tree_get(top->tree, "name") ? "name" : "kind");
    return found;
}

static struct position whole_file(const struct loader *loader, const char *path)
{
    struct text_file *file = NEW(loader->library.arena, struct text_file);
    file->name = text_or(source_name(loader->request->source, path), ".");
    return (struct position){ .file = file };
}

static void report_no_spec(const struct loader *loader, const char *path, const char *message)
{
    struct diags *diags = loader->library.diags;
    diag_error(diags, whole_file(loader, path), "no-spec", "%s", message);
    diag_hint(diags, "a spec is a .yaml file that starts with \"apiVersion: sconverge/v1\"; "
                     "`sconverge init` writes one");
}

static void load_file(struct loader *loader, const char *path, bool by_name)
{
    SCOPED_ARENA(scratch);
    struct arena *arena = loader->library.arena;
    const struct spec_file *file =
        library_parse(&loader->library, loader->request->check_only ? scratch : arena, path, NULL);
    if (!file) {
        return;
    }
    if (by_name && file->foreign.errors) {
        diags_append(loader->library.diags, &file->foreign);
    } else if (by_name && !file->layers.len && !file->broken) {
        report_no_spec(loader, path, "this file holds no spec");
    }
    if (map_get(&loader->listed, path)) {
        return;
    }
    map_put(arena, &loader->listed, path, path);
    bool has_template = false;
    EACH (layer, file->layers) {
        has_template |= (*layer)->is_template;
        if (!(*layer)->is_template) {
            PUSH(arena, &loader->found, load_layer(loader, *layer));
        }
    }
    if (has_template) {
        PUSH(arena, &loader->templates, path);
    }
}

static void load_path(struct loader *loader, const char *path)
{
    struct source *source = loader->request->source;
    struct diags *diags = loader->library.diags;
    enum source_kind kind = SOURCE_ABSENT;
    struct strings paths = { 0 };
    struct error err;
    if (source_stat(source, path, &kind, &err) < 0 ||
        (kind == SOURCE_FOLDER && source_list_yaml(source, path, &paths, &err) < 0)) {
        diag_error(diags, whole_file(loader, path), "unreadable-file", "%s", err.message);
    } else if (kind == SOURCE_ABSENT) {
        diag_error(diags, whole_file(loader, path), "missing-file", "no such file or folder");
    } else if (kind == SOURCE_FILE) {
        load_file(loader, path, true);
    }
    EACH (found, paths) {
        load_file(loader, *found, false);
    }
}

/* A template that a cluster extends has been checked as part of it. */
static void check_unused_templates(struct loader *loader)
{
    EACH (path, loader->templates) {
        const struct spec_file *file = library_keep(&loader->library, *path, NULL);
        EACH (layer, file->layers) {
            if ((*layer)->is_template && !(*layer)->in_use) {
                load_layer(loader, *layer);
            }
        }
    }
}

static bool has_all_specs(const struct load_request *request)
{
    EACH (path, request->paths) {
        if (!**path || text_equal(*path, "specs")) {
            return true;
        }
    }
    return false;
}

struct loaded specs_load(struct arena *arena, const struct load_request *request)
{
    struct loaded loaded = { .diags.arena = arena,
                             .repository = source_repository(request->source),
                             .paths = request->paths };
    struct loader loader = {
        .library = { arena, &loaded.diags, .files = { arena, .source = request->source } },
        .request = request,
    };
    EACH (edited, request->edited) {
        struct text_file *file = NEW(arena, struct text_file);
        *file = (struct text_file){ source_name(request->source, edited->name), edited->name,
                                    edited->text, .arena = arena };
        map_put(arena, &loader.library.files.texts, edited->name, file);
    }
    EACH (path, request->paths) {
        load_path(&loader, *path);
    }
    check_unused_templates(&loader);
    collisions_check(&loader.found, &loaded.diags);
    after_check_names(loader.found, has_all_specs(request), &loaded.diags);
    EACH (found, loader.found) {
        PUSH(arena, &loaded.clusters, found->cluster);
    }
    if (!loaded.diags.errors && !loaded.clusters.len &&
        !(request->check_only && loader.templates.len)) {
        report_no_spec(&loader, request->paths.len ? request->paths.items[0] : "",
                       loader.templates.len ? "there are only templates here, and no Cluster"
                                            : "there is no spec here");
    }
    diags_finish(&loaded.diags);
    return loaded;
}

int specs_locate(struct arena *arena, struct source *source, struct strings arguments,
                 struct strings *paths, struct error *err)
{
    const char *path = NULL;
    EACH (argument, arguments) {
        if (source_locate(source, *argument, &path, err) < 0) {
            return -1;
        }
        PUSH(arena, paths, path);
    }
    if (arguments.len) {
        return 0;
    }
    enum source_kind kind = SOURCE_ABSENT;
    if (source_locate(source, "specs", &path, err) < 0 ||
        source_stat(source, path, &kind, err) < 0 ||
        (kind != SOURCE_FOLDER && source_locate(source, ".", &path, err) < 0)) {
        return -1;
    }
    PUSH(arena, paths, path);
    return 0;
}
