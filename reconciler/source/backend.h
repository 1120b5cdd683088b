/*
 * The interface of a kind of source: a folder or a git revision. It is private to source/. source.c
 * follows symbolic links and keeps paths inside the repository, so a backend is only given paths
 * whose parents are real folders.
 */
#pragma once

#include "base/map.h"
#include "source/signature.h"
#include "source/source.h"

enum entry_kind {
    ENTRY_ABSENT,
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_LINK,
    ENTRY_SUBMODULE,
    ENTRY_SPECIAL, /* a device, pipe or socket */
};

struct entry {
    const char *name;
    enum entry_kind kind;
};

struct entries {
    VEC(struct entry);
};

struct backend {
    /* Does not follow a link. */
    int (*stat_path)(struct source *source, const char *path, enum entry_kind *kind,
                     struct error *err);
    /* A file's text, or a link's target. */
    int (*read)(struct arena *arena, struct source *source, const char *path, enum entry_kind kind,
                size_t max_bytes, char **text, size_t *len, struct error *err);
    int (*list)(struct arena *arena, struct source *source, const char *folder,
                struct entries *entries, struct error *err);
    void (*close)(struct source *source); /* may be NULL */
};

struct source {
    struct arena *arena;
    const struct backend *backend;
    void *handle;                    /* the backend's private data */
    const char *top;                 /* the root folder on disk; NULL for a mirror */
    const char *repository;          /* NULL outside git */
    const char *cwd;                 /* the working directory; NULL for a mirror */
    const struct revision *revision; /* NULL for a folder */
    int lock;                        /* released by source_close; -1: none */
    struct map kinds;                /* a cache from path to enum entry_kind */
    bool damaged;
};

struct source *source_new(struct arena *arena, const struct backend *backend, const char *top);

/* It takes only a source that is a revision. */
MUST_CHECK int revision_signature(struct source *source, struct signed_commit *out,
                                  struct error *err);

/* A command-line argument's place on disk. */
struct place {
    const char *path;      /* absolute, with only the links outside a work tree resolved */
    const char *folder;    /* the longest start of `path` that is a real folder */
    const char *work_tree; /* the top of the git work tree around `folder`, or NULL */
};

struct place place_of(struct arena *arena, const char *argument);
/* Joins with one slash. An empty part adds nothing. */
const char *path_join(struct arena *arena, const char *folder, const char *name);
/* Without its last component: "" for "a", "/" for "/a". */
const char *path_parent(struct arena *arena, const char *path);
