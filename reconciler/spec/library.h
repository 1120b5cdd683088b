/* The files of a source as layers: the documents in them that are specs. Each is read once. */
#pragma once

#include "spec/files.h"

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

/* Set the first three members. */
struct library {
    struct arena *arena;
    struct diags *diags;
    struct files files;
    struct map spec_files; /* by path */
    struct layers listed;
};

/* Adds to `listed` the layers of this file, or of the YAML files under this folder. */
void library_list(struct library *library, const char *path);
/* NULL if it cannot be read, which is reported as files_read does. */
struct spec_file *library_read(struct library *library, const char *path,
                               const struct position *named_at);
void library_report_no_spec(struct library *library, const char *path, const char *message);
