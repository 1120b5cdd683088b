#include "spec/load.h"

#include <string.h>

#include "spec/decode.h"
#include "spec/document.h"
#include "spec/encoding.h"
#include "spec/files.h"
#include "spec/merge.h"
#include "spec/recognize.h"

enum {
    MAX_LAYERS = 100
};

/* One document that is a spec. */
struct layer {
    const struct tree *tree; /* normalized */
    const struct tree *extends;
    bool is_template;
    bool has_errors, cut_short;
    bool in_use; /* some spec extends it */
};

struct layers {
    VEC(struct layer *);
};

struct spec_file {
    struct layers layers;
    bool broken; /* it has an error that belongs to none of its layers */
    bool listed;
    struct diags foreign; /* why it cannot be parsed, if it seems to be another tool's */
};

struct found_cluster {
    struct loaded_cluster cluster;
    struct position name_at;
    struct claims claims; /* each scope is the whole key: platform, scope and thing */
};

struct found_clusters {
    VEC(struct found_cluster);
};

struct loader {
    struct arena *arena;
    const struct load_request *request;
    struct files files;
    struct map spec_files; /* by path */
    struct layers listed;
    struct diags diags;
};

/* The layers under one spec, each once, in the order in which they merge. */
struct stack {
    struct layers layers;
    struct layers path;   /* from the spec to the layer being read */
    struct strings bases; /* the names of the files that are extended, broken ones too */
    bool incomplete;
};

static struct decoder decoder_for(struct loader *loader, struct arena *arena)
{
    return (struct decoder){
        .arena = arena,
        .diags = &loader->diags,
        .files = &loader->files,
        .platforms = loader->request->platforms,
    };
}

/* Files */

static struct layer *read_layer(struct loader *loader, const struct document *document)
{
    size_t errors = loader->diags.errors;
    struct layer *layer = NEW(loader->arena, struct layer);
    diags_append(&loader->diags, &document->diags);
    layer->tree = document->tree;
    layer->cut_short = document->cut_short;
    const char *kind = tree_text(document->tree, "kind");
    if (!document->cut_short) {
        struct decoder decoder = decoder_for(loader, loader->arena);
        kind = spec_check_header(&decoder, document->tree);
        layer->extends = tree_get(document->tree, "extends");
        layer->tree = layer_normalize(loader->arena, document->tree, &loader->diags);
    }
    layer->is_template = text_equal(kind, "Template");
    layer->has_errors = loader->diags.errors > errors;
    return layer;
}

/* It may be the rest of the spec above it, which would lose those keys if it stayed valid. */
static void refuse_fragment(struct loader *loader, struct layer *above,
                            const struct document *fragment)
{
    above->has_errors = true;
    diags_append(&loader->diags, &fragment->diags);
    if (!fragment->cut_short) {
        diag_error(&loader->diags, fragment->tree->at, "missing-key",
                   "this document needs \"apiVersion\" and \"kind\"");
        diag_hint(&loader->diags, "if it is part of the spec above, remove the --- between them");
    }
}

static void read_documents(struct loader *loader, struct text_file *text, struct spec_file *file)
{
    struct diags failure = { .arena = loader->arena };
    struct documents documents = { 0 };
    if (encoding_check_visible(text, &failure)) {
        documents = documents_parse(text, loader->arena);
    }
    struct layer *previous = NULL;
    EACH (document, documents) {
        const struct tree *tree = document->tree;
        if (previous && tree->kind != TREE_NULL && !tree_find(tree, "apiVersion") &&
            !tree_find(tree, "kind")) {
            refuse_fragment(loader, previous, document);
        } else if (document_looks_like_spec(tree)) {
            previous = read_layer(loader, document);
            PUSH(loader->arena, &file->layers, previous);
        } else if (document->cut_short) {
            failure = document->diags;
        }
    }
    if (failure.errors && text_looks_foreign(text->text)) {
        file->foreign = failure;
    } else if (failure.errors) {
        diags_append(&loader->diags, &failure);
        file->broken = true;
    }
}

/* NULL, once reported, if it cannot be read. */
static struct spec_file *read_file(struct loader *loader, const char *path,
                                   const struct position *named_at)
{
    struct spec_file *file = map_get(&loader->spec_files, path);
    struct text_file *text =
        file ? NULL : files_read(&loader->files, path, named_at, &loader->diags);
    if (text) {
        file = NEW(loader->arena, struct spec_file);
        map_put(loader->arena, &loader->spec_files, path, file);
        read_documents(loader, text, file);
    }
    return file;
}

static struct position whole_file(struct loader *loader, const char *path)
{
    struct text_file *file = NEW(loader->arena, struct text_file);
    file->name = text_or(source_name(loader->request->source, path), ".");
    return (struct position){ .file = file };
}

static void report_no_spec(struct loader *loader, struct position at, const char *what)
{
    diag_error(&loader->diags, at, "no-spec", "%s", what);
    diag_hint(&loader->diags,
              "a spec is a .yaml file that starts with \"apiVersion: sconverge/v1\"; "
              "`sconverge init` writes one");
}

static void list_file(struct loader *loader, const char *path, bool by_name)
{
    struct spec_file *file = read_file(loader, path, NULL);
    if (!file) {
        return;
    }
    if (by_name && file->foreign.errors) {
        diags_append(&loader->diags, &file->foreign);
    } else if (by_name && !file->layers.len && !file->broken) {
        report_no_spec(loader, whole_file(loader, path), "this file holds no spec");
    }
    for (size_t i = 0; !file->listed && i < file->layers.len; i++) {
        PUSH(loader->arena, &loader->listed, file->layers.items[i]);
    }
    file->listed = true;
}

static void list_path(struct loader *loader, const char *path)
{
    struct source *source = loader->request->source;
    enum source_kind kind = SOURCE_ABSENT;
    struct strings paths = { 0 };
    struct error err;
    if (source_stat(source, path, &kind, &err) < 0 ||
        (kind == SOURCE_FOLDER && source_list_yaml(source, path, &paths, &err) < 0)) {
        diag_error(&loader->diags, whole_file(loader, path), "unreadable-file", "%s", err.message);
    } else if (kind == SOURCE_ABSENT) {
        diag_error(&loader->diags, whole_file(loader, path), "missing-file",
                   "no such file or folder");
    } else if (kind == SOURCE_FILE) {
        list_file(loader, path, true);
    }
    EACH (found, paths) {
        list_file(loader, *found, false);
    }
}

/* extends */

static bool contains(struct layers layers, const struct layer *layer)
{
    EACH (other, layers) {
        if (*other == layer) {
            return true;
        }
    }
    return false;
}

/* NULL once reported. */
static struct layer *find_base(struct loader *loader, struct stack *stack, const struct tree *name)
{
    if (name->kind != TREE_SCALAR || !*name->text) {
        return NULL;
    }
    const char *path = files_resolve(&loader->files, name, &loader->diags);
    const struct spec_file *file = path ? read_file(loader, path, &name->at) : NULL;
    if (file) {
        PUSH(loader->arena, &stack->bases, source_name(loader->request->source, path));
    }
    if (!file || file->broken) {
        return NULL;
    }
    if (file->foreign.errors) {
        diags_append(&loader->diags, &file->foreign);
        return NULL;
    }
    if (file->layers.len != 1) {
        diag_error(&loader->diags, name->at, "bad-extends", "%s holds %s, so it cannot be extended",
                   name->text, file->layers.len ? "several specs" : "no spec");
        diag_hint(&loader->diags, "a template is one document, with \"apiVersion: sconverge/v1\" "
                                  "and \"kind: Template\"");
        return NULL;
    }
    return file->layers.items[0];
}

static void report_cycle(struct loader *loader, struct layers path, const struct layer *base,
                         struct position at)
{
    struct buf circle = { .arena = loader->arena };
    EACH (layer, path) {
        if (circle.len || *layer == base) {
            buf_printf(&circle, "%s -> ", (*layer)->tree->at.file->name);
        }
    }
    diag_error(&loader->diags, at, "extends-cycle", "extends goes in a circle: %s%s",
               buf_text(&circle), base->tree->at.file->name);
    diag_hint(&loader->diags, "move what these files share into a Template that extends none");
}

static void stack_up(struct loader *loader, struct arena *arena, struct stack *stack,
                     struct layer *layer)
{
    PUSH(arena, &stack->path, layer);
    for (size_t i = 0; i < tree_count(layer->extends); i++) {
        const struct tree *name = tree_item(layer->extends, i);
        struct layer *base = find_base(loader, stack, name);
        if (!base || base->cut_short) {
            stack->incomplete = true;
        } else if (contains(stack->path, base)) {
            report_cycle(loader, stack->path, base, name->at);
            stack->incomplete = true;
        } else if (contains(stack->layers, base)) {
            continue;
        } else if (stack->layers.len + stack->path.len > MAX_LAYERS) {
            diag_error(&loader->diags, name->at, "limit", "a spec may extend at most %d files",
                       MAX_LAYERS);
            stack->incomplete = true;
        } else {
            base->in_use = true;
            stack_up(loader, arena, stack, base);
        }
    }
    stack->path.len--;
    PUSH(arena, &stack->layers, layer);
}

/* Clusters */

static struct named_texts copy_labels(struct arena *arena, struct named_texts labels)
{
    struct named_texts copy = { 0 };
    EACH (label, labels) {
        PUSH(arena, &copy, (struct named_text){ label->name, text_dup(arena, label->text) });
    }
    return copy;
}

static struct claims claims_of(struct arena *arena, const struct spec *spec)
{
    SCOPED_ARENA(scratch);
    struct claims claims = { 0 };
    struct claims kept = { 0 };
    if (spec->state == SPEC_PRESENT && spec->platform->claim) {
        spec->platform->claim(scratch, spec, &claims);
    }
    EACH (claim, claims) {
        PUSH(arena, &kept,
             { text_dup(arena, claim->what),
               strf(arena, "%s\n%s\n%s", spec->platform->name, claim->scope, claim->what),
               claim->at, claim->fix, claim->doubtful });
    }
    return kept;
}

static struct found_cluster load_layer(struct loader *loader, struct layer *top)
{
    struct found_cluster found = { .cluster.file = top->tree->at.file->name };
    if (top->cut_short) {
        const char *name = tree_text(top->tree, "name");
        found.cluster.name = name && *name ? text_printable(loader->arena, name, false) : NULL;
        found.name_at = AT(top->tree, "name");
        return found;
    }
    SCOPED_ARENA(scratch);
    struct arena *arena = loader->request->check_only ? scratch : loader->arena;
    size_t errors = loader->diags.errors;
    struct stack stack = { 0 };
    stack_up(loader, arena, &stack, top);
    const struct tree *tree = NULL;
    bool sound = !stack.incomplete;
    EACH (layer, stack.layers) {
        tree = tree ? layer_merge(arena, tree, (*layer)->tree) : (*layer)->tree;
        sound &= !(*layer)->has_errors;
    }

    struct decoder decoder = decoder_for(loader, arena);
    /* Without all its layers, whatever seems to be missing may be in one of them. */
    decoder.partial = top->is_template || stack.incomplete;
    const struct spec *spec = spec_decode(&decoder, tree);
    found.cluster.name = spec->name;
    found.cluster.bases = stack.bases;
    found.cluster.labels = copy_labels(loader->arena, spec->labels);
    found.cluster.valid = sound && loader->diags.errors == errors;
    found.cluster.spec = found.cluster.valid && !loader->request->check_only ? spec : NULL;
    if (found.cluster.valid && !decoder.partial) {
        found.claims = claims_of(loader->arena, spec);
    }
    found.name_at = AT(top->tree, tree_get(top->tree, "name") ? "name" : "kind");
    return found;
}

static int compare_found(const void *left, const void *right)
{
    const struct found_cluster *a = left;
    const struct found_cluster *b = right;
    if (!a->cluster.name != !b->cluster.name) {
        return a->cluster.name ? -1 : 1;
    }
    int order = a->cluster.name ? strcmp(a->cluster.name, b->cluster.name) : 0;
    order = order ? order : strcmp(a->cluster.file, b->cluster.file);
    return order ? order
                 : (a->name_at.line > b->name_at.line) - (a->name_at.line < b->name_at.line);
}

static void refuse_twin(struct loader *loader, struct found_cluster *found,
                        const struct found_cluster *twin)
{
    found->cluster.valid = false;
    found->cluster.spec = NULL;
    diag_error(&loader->diags, found->name_at, "duplicate-name",
               "more than one cluster is named \"%s\"", found->cluster.name);
    diag_hint(&loader->diags, "another is at %s; give each its own name",
              position_text(loader->arena, twin->name_at));
}

struct claimant {
    struct found_cluster *found;
    const struct claim *claim;
    bool refused;
};

static void refuse_claim(struct loader *loader, struct claimant *one, const struct claimant *rival)
{
    if (one->refused) {
        return;
    }
    one->refused = true;
    const char *message =
        strf(loader->arena, "clusters \"%s\" and \"%s\" both claim %s", one->found->cluster.name,
             rival->found->cluster.name, one->claim->what);
    if (one->claim->doubtful) {
        diag_warning(&loader->diags, one->claim->at, "shared-worker", "%s", message);
    } else {
        one->found->cluster.valid = false;
        one->found->cluster.spec = NULL;
        diag_error(&loader->diags, one->claim->at, "duplicate-claim", "%s", message);
    }
    diag_hint(&loader->diags, "\"%s\" is at %s; %s", rival->found->cluster.name,
              position_text(loader->arena, rival->found->name_at),
              text_or(one->claim->fix, "give each its own"));
}

static void check_claims(struct loader *loader, struct found_clusters clusters)
{
    SCOPED_ARENA(scratch);
    struct map claimants = { 0 };
    EACH (found, clusters) {
        EACH (claim, found->claims) {
            struct claimant *first = map_get(&claimants, claim->scope);
            struct claimant *this = NEW(scratch, struct claimant);
            *this = (struct claimant){ .found = found, .claim = claim };
            if (!first) {
                map_put(scratch, &claimants, claim->scope, this);
            } else if (!text_equal(first->found->cluster.name, found->cluster.name)) {
                refuse_claim(loader, first, this);
                refuse_claim(loader, this, first);
            }
        }
    }
}

static struct loaded_clusters load_clusters(struct loader *loader)
{
    struct found_clusters found = { 0 };
    EACH (layer, loader->listed) {
        if (!(*layer)->is_template) {
            PUSH(loader->arena, &found, load_layer(loader, *layer));
        }
    }
    SORT(&found, compare_found);
    for (size_t i = 1; i < found.len; i++) {
        struct found_cluster *pair = &found.items[i - 1];
        if (pair[0].cluster.name && text_equal(pair[0].cluster.name, pair[1].cluster.name)) {
            refuse_twin(loader, &pair[0], &pair[1]);
            refuse_twin(loader, &pair[1], &pair[0]);
        }
    }
    check_claims(loader, found);
    struct loaded_clusters clusters = { 0 };
    EACH (one, found) {
        PUSH(loader->arena, &clusters, one->cluster);
    }
    return clusters;
}

struct loaded specs_load(struct arena *arena, const struct load_request *request)
{
    struct loader loader = {
        .arena = arena,
        .request = request,
        .files = { .arena = arena, .source = request->source },
        .diags = { .arena = arena },
    };
    EACH (path, request->paths) {
        list_path(&loader, *path);
    }
    struct loaded loaded = { .clusters = load_clusters(&loader) };
    /* A template that a cluster extends has been checked as part of it. */
    EACH (layer, loader.listed) {
        if ((*layer)->is_template && !(*layer)->in_use) {
            load_layer(&loader, *layer);
        }
    }
    if (!loader.diags.errors && !loaded.clusters.len &&
        !(request->check_only && loader.listed.len)) {
        report_no_spec(&loader,
                       whole_file(&loader, request->paths.len ? request->paths.items[0] : ""),
                       loader.listed.len ? "there are only templates here, and no Cluster"
                                         : "there is no spec here");
    }
    diags_finish(&loader.diags);
    loaded.diags = loader.diags;
    return loaded;
}

int spec_from_json(struct arena *arena, const char *json, const struct platform *const *platforms,
                   const struct spec **out, struct error *err)
{
    struct text_file *file = NEW(arena, struct text_file);
    *file = (struct text_file){ .name = "the last pass's spec", .text = json, .arena = arena };
    struct diags diags = { .arena = arena };
    struct documents documents = documents_parse(file, arena);
    struct decoder decoder = { .arena = arena, .diags = &diags, .platforms = platforms };
    const struct spec *spec = NULL;
    if (documents.len == 1 && !documents.items[0].cut_short) {
        spec = spec_decode(&decoder, layer_normalize(arena, documents.items[0].tree, &diags));
    }
    if (!spec || !spec->name || !spec->platform) {
        return fail(err, ERR_INVALID, "the last pass's spec cannot be read: name the spec's path");
    }
    *out = spec;
    return 0;
}

const struct spec *spec_from_text(struct arena *arena, const char *name, const char *text,
                                  const struct platform *const *platforms, struct diags *diags)
{
    size_t errors = diags->errors;
    struct text_file *file = NEW(arena, struct text_file);
    *file = (struct text_file){ .name = name, .arena = arena };
    if (strlen(text) > MAX_FILE_BYTES) {
        diag_error(diags, (struct position){ .file = file }, "limit",
                   "a spec may have at most %d KiB", MAX_FILE_BYTES / 1024);
        return NULL;
    }
    if (!encoding_decode(file, text_dup(arena, text), strlen(text), diags) ||
        !encoding_check_visible(file, diags)) {
        return NULL;
    }
    struct documents documents = documents_parse(file, arena);
    if (documents.len != 1) {
        diag_error(diags, (struct position){ .file = file }, "no-spec", "this is not one document");
        return NULL;
    }
    diags_append(diags, &documents.items[0].diags);
    if (diags->errors > errors) {
        return NULL;
    }
    struct decoder decoder = { .arena = arena, .diags = diags, .platforms = platforms };
    const struct spec *spec =
        spec_decode(&decoder, layer_normalize(arena, documents.items[0].tree, diags));
    return diags->errors > errors ? NULL : spec;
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
