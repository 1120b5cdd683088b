/* The edits that make a spec say what a cluster has, and the functions that list them. Pure. */
#pragma once

#include "plan/provider.h"
#include "yaml/tree.h"

struct spec_edit {
    struct strings path;      /* keys as the merged spec spells them */
    const struct tree *value; /* NULL removes the key */
    bool is_text;             /* a file or script, which may be written as {file: PATH} */
    bool is_new;              /* do not look for the key under another spelling */
};

/* Edits that are made together or not at all. */
struct spec_change {
    const struct step *step; /* that they make needless */
    VEC(struct spec_edit);
    const char *problem; /* why they are not made; there may then be none */
};

struct spec_changes {
    VEC(struct spec_change *);
};

struct capture {
    struct arena *arena;
    const struct provider *provider;
    const struct spec *spec;            /* with the edits so far */
    const struct state *seen, *desired; /* the cluster, and that spec */
    /*
     * The spec that last converged, and the spec before any edit. Where they differ and the cluster
     * is still as the first says, nobody changed the cluster. `applied` is `written` if not known.
     */
    const struct state *applied, *written;
    struct spec_changes changes;
};

#define NOT_APPLIED                                                                                \
    "the cluster is as last applied, and this change of the spec has yet to be applied"

#define PATH(...) words_list(capture->arena, ARGV(__VA_ARGS__))
struct strings change_path_to(struct arena *arena, struct strings path, const char *key);
/* The merged spec's value, or NULL. */
const struct tree *change_find(const struct spec *spec, struct strings path);

struct spec_change *change_begin(struct capture *capture, const struct step *step);
void change_put(struct capture *capture, struct spec_change *change, struct strings path,
                const struct tree *value);
/* NULL removes the key. Where the spec has a list or a switch, the text is written as one. */
void change_put_text(struct capture *capture, struct spec_change *change, struct strings path,
                     const char *text);
/* One of Slurm's keys, under `map`. NULL is unset. */
void change_put_setting(struct capture *capture, struct spec_change *change, struct strings map,
                        enum key_scope scope, const char *key, const char *value);

struct tree *change_scalar(struct arena *arena, const char *text);
struct tree *change_list(struct arena *arena, struct strings items);
struct tree *change_map(struct arena *arena, struct settings settings);

/* Is the key as it was last applied, although the spec has changed it since? */
bool setting_is_unapplied(enum key_scope scope, const char *key, struct settings applied,
                          struct settings written, struct settings seen);
