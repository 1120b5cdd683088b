/* From files to checked specs. Reads only the source and this machine's list of time zones. */
#pragma once

#include "source/source.h"
#include "spec/platform.h"
#include "yaml/diag.h"

struct load_request {
    struct source *source;
    struct strings paths;                    /* files and folders, from source_locate */
    const struct platform *const *platforms; /* ends with NULL */
    /* Keep no spec, which saves most of the memory, and accept finding only templates. */
    bool check_only;
    struct named_texts edited; /* by path: texts to read in place of the source's */
};

/* Appends the paths that these arguments mean; with none, specs/ if it exists, else all. */
MUST_CHECK int specs_locate(struct arena *arena, struct source *source, struct strings arguments,
                            struct strings *paths, struct error *err);

struct loaded_cluster {
    const char *name;          /* NULL if the spec is too broken to tell */
    const char *file, *path;   /* as messages name it, and as the source does */
    struct strings bases;      /* the files that it extends, however indirectly */
    struct named_texts labels; /* of an invalid cluster, those that could be read */
    bool valid;
    const struct spec *spec; /* NULL if it is invalid, and under check_only */
};

struct loaded_clusters {
    VEC(struct loaded_cluster);
};

struct loaded {
    struct loaded_clusters clusters; /* by name, the nameless last */
    struct diags diags;              /* sorted, without repeats */
    const char *repository;          /* as source_repository gives it */
    struct strings paths;            /* the request's */
};

/*
 * Every problem is a diagnostic, a missing path and finding no spec among them. One cluster's bad
 * spec leaves the others valid, and so does a file that cannot be parsed: there can be errors
 * though every listed cluster is valid. Specs that share a name, a controller or a
 * reservation are all invalid, and so are those whose policy.after goes in a circle.
 */
struct loaded specs_load(struct arena *arena, const struct load_request *request);
