#include "spec/library.h"

#include "spec/decode.h"
#include "spec/document.h"
#include "spec/encoding.h"
#include "spec/merge.h"
#include "spec/recognize.h"

static struct layer *read_layer(struct library *library, const struct document *document)
{
    struct diags diags = { .arena = library->arena };
    struct layer *layer = NEW(library->arena, struct layer);
    diags_append(&diags, &document->diags);
    layer->tree = document->tree;
    layer->cut_short = document->cut_short;
    const char *kind = tree_text(document->tree, "kind");
    if (!document->cut_short) {
        struct decoder decoder = { .arena = library->arena, .diags = &diags };
        kind = spec_check_header(&decoder, document->tree);
        layer->extends = tree_get(document->tree, "extends");
        layer->tree = layer_normalize(library->arena, document->tree, &diags);
    }
    layer->is_template = text_equal(kind, "Template");
    layer->has_errors = diags.errors > 0;
    diags_append(library->diags, &diags);
    return layer;
}

/* It may be the rest of the spec above it, which would lose those keys if it stayed valid. */
static void refuse_fragment(struct library *library, struct layer *above,
                            const struct document *fragment)
{
    above->has_errors = true;
    diags_append(library->diags, &fragment->diags);
    if (!fragment->cut_short) {
        diag_error(library->diags, fragment->tree->at, "missing-key",
                   "this document needs \"apiVersion\" and \"kind\"");
        diag_hint(library->diags, "if it is part of the spec above, remove the --- between them");
    }
}

static void read_documents(struct library *library, struct text_file *text, struct spec_file *file)
{
    struct diags failure = { .arena = library->arena };
    struct documents documents = { 0 };
    if (encoding_check_visible(text, &failure)) {
        documents = documents_parse(text, library->arena);
    }
    struct layer *previous = NULL;
    EACH (document, documents) {
        const struct tree *tree = document->tree;
        if (previous && tree->kind != TREE_NULL && !tree_find(tree, "apiVersion") &&
            !tree_find(tree, "kind")) {
            refuse_fragment(library, previous, document);
        } else if (document_looks_like_spec(tree)) {
            previous = read_layer(library, document);
            PUSH(library->arena, &file->layers, previous);
        } else if (document->cut_short) {
            failure = document->diags;
        }
    }
    if (failure.errors && text_looks_foreign(text->text)) {
        file->foreign = failure;
    } else if (failure.errors) {
        diags_append(library->diags, &failure);
        file->broken = true;
    }
}

struct spec_file *library_read(struct library *library, const char *path,
                               const struct position *named_at)
{
    struct spec_file *file = map_get(&library->spec_files, path);
    struct text_file *text =
        file ? NULL : files_read(&library->files, path, named_at, library->diags);
    if (text) {
        file = NEW(library->arena, struct spec_file);
        map_put(library->arena, &library->spec_files, path, file);
        read_documents(library, text, file);
    }
    return file;
}

static struct position whole_file(struct library *library, const char *path)
{
    struct text_file *file = NEW(library->arena, struct text_file);
    file->name = text_or(source_name(library->files.source, path), ".");
    return (struct position){ .file = file };
}

void library_report_no_spec(struct library *library, const char *path, const char *message)
{
    diag_error(library->diags, whole_file(library, path), "no-spec", "%s", message);
    diag_hint(library->diags,
              "a spec is a .yaml file that starts with \"apiVersion: sconverge/v1\"; "
              "`sconverge init` writes one");
}

static void list_file(struct library *library, const char *path, bool by_name)
{
    struct spec_file *file = library_read(library, path, NULL);
    if (!file) {
        return;
    }
    if (by_name && file->foreign.errors) {
        diags_append(library->diags, &file->foreign);
    } else if (by_name && !file->layers.len && !file->broken) {
        library_report_no_spec(library, path, "this file holds no spec");
    }
    for (size_t i = 0; !file->listed && i < file->layers.len; i++) {
        PUSH(library->arena, &library->listed, file->layers.items[i]);
    }
    file->listed = true;
}

void library_list(struct library *library, const char *path)
{
    struct source *source = library->files.source;
    enum source_kind kind = SOURCE_ABSENT;
    struct strings paths = { 0 };
    struct error err;
    if (source_stat(source, path, &kind, &err) < 0 ||
        (kind == SOURCE_FOLDER && source_list_yaml(source, path, &paths, &err) < 0)) {
        diag_error(library->diags, whole_file(library, path), "unreadable-file", "%s", err.message);
    } else if (kind == SOURCE_ABSENT) {
        diag_error(library->diags, whole_file(library, path), "missing-file",
                   "no such file or folder");
    } else if (kind == SOURCE_FILE) {
        list_file(library, path, true);
    }
    EACH (found, paths) {
        list_file(library, *found, false);
    }
}
