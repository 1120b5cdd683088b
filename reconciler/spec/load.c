#include "spec/load.h"

#include "spec/decode.h"
#include "spec/extends.h"
#include "spec/merge.h"
#include "spec/rivals.h"

static struct named_texts copy_labels(struct arena *arena, struct named_texts labels)
{
    struct named_texts copy = { 0 };
    EACH (label, labels) {
        PUSH(arena, &copy, (struct named_text){ label->name, text_dup(arena, label->text) });
    }
    return copy;
}

static struct contender load_layer(struct library *library, const struct load_request *request,
                                   struct layer *top)
{
    struct contender found = { .cluster.file = top->tree->at.file->name };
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
    /* Its own list, because rules search what has been reported. */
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

    found.cluster.name = spec->name;
    found.cluster.bases = stack.bases;
    found.cluster.labels = copy_labels(library->arena, spec->labels);
    found.cluster.valid = sound && library->diags->errors == errors;
    found.cluster.spec = found.cluster.valid && !request->check_only ? spec : NULL;
    if (found.cluster.valid && !decoder.partial) {
        found.claims = rivals_claims(library->arena, spec);
    }
    found.name_at = AT(top->tree, tree_get(top->tree, "name") ? "name" : "kind");
    return found;
}

static struct loaded_clusters load_clusters(struct library *library,
                                            const struct load_request *request)
{
    struct contenders found = { 0 };
    EACH (layer, library->listed) {
        if (!(*layer)->is_template) {
            PUSH(library->arena, &found, load_layer(library, request, *layer));
        }
    }
    rivals_check(&found, library->diags);
    struct loaded_clusters clusters = { 0 };
    EACH (one, found) {
        PUSH(library->arena, &clusters, one->cluster);
    }
    return clusters;
}

struct loaded specs_load(struct arena *arena, const struct load_request *request)
{
    struct loaded loaded = { .diags.arena = arena };
    struct library library = {
        .arena = arena,
        .diags = &loaded.diags,
        .files = { .arena = arena, .source = request->source },
    };
    EACH (path, request->paths) {
        library_list(&library, *path);
    }
    loaded.clusters = load_clusters(&library, request);

    /* A template that a cluster extends has been checked as part of it. */
    EACH (layer, library.listed) {
        if ((*layer)->is_template && !(*layer)->in_use) {
            load_layer(&library, request, *layer);
        }
    }
    if (!loaded.diags.errors && !loaded.clusters.len &&
        !(request->check_only && library.listed.len)) {
        library_report_no_spec(&library, request->paths.len ? request->paths.items[0] : "",
                               library.listed.len ? "there are only templates here, and no Cluster"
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
