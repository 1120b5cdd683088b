/*
 * A second provider of a cluster: software that runs on top of its Slurm. Its steps have
 * SUBJECT_ADDON, come after the cluster's, and go through the same holds and the same journal. The
 * cluster's own provider never sees them, and nothing that is wrong with an add-on holds it up.
 */
#pragma once

#include "plan/provider.h"
#include "spec/addon_spec.h"

struct addon_connection;

/*
 * A file in STATE/PLATFORM/CLUSTER, with the users that an add-on manages. A provider whose hosts
 * can be replaced has it among its `record_files`.
 */
#define ADDON_USERS_RECORD "addon-users"

struct addon {
    const struct addon_spec *spec; /* its key is also the name of its steps' op */

    /* Pure. Both specs have the add-on's block; `before` is NULL if the block is new. */
    void (*review)(struct arena *arena, const struct spec *before, const struct spec *after,
                   struct plan *plan);

    /* As in struct provider, but it reaches no host yet. */
    int (*open)(struct arena *arena, const struct context *context, const struct spec *spec,
                struct addon_connection **out, struct error *err);
    void (*close)(struct addon_connection *connection);

    /*
     * Read-only. It adds its steps to the plan of a cluster that exists. What it cannot see or do
     * is a step that is held or has failed. `start` and `diagnose` may rely on the latest snapshot.
     */
    void (*observe)(struct addon_connection *connection, struct arena *arena,
                    const struct state *cluster, struct plan *plan);
    void (*diagnose)(struct addon_connection *connection, struct arena *arena,
                     struct findings *findings);

    /* As in struct provider. */
    struct outcome (*start)(struct addon_connection *connection, struct arena *arena,
                            const struct operation *operation);
    struct outcome (*poll)(struct addon_connection *connection, struct arena *arena,
                           const struct operation *operation);
};

/* A copy of the providers' table, in which each has the add-ons. All tables end with NULL. */
const struct provider *const *providers_with_addons(struct arena *arena,
                                                    const struct provider *const *providers,
                                                    const struct addon *const *addons);

struct used_addon {
    const struct addon *addon;
    struct addon_connection *connection; /* NULL while it is closed */
};

struct used_addons {
    VEC(struct used_addon);
};

/* The add-ons whose blocks the spec has, closed. A cluster that is not present has none. */
struct used_addons addons_used(struct arena *arena, const struct provider *provider,
                               const struct spec *spec);
/* The one with this key, or NULL. */
const struct used_addon *addons_find(struct used_addons addons, const char *key);
/* These call the function of that name of each. Close the add-ons even if opening them fails. */
MUST_CHECK int addons_open(struct arena *arena, const struct context *context,
                           const struct spec *spec, struct used_addons addons, struct error *err);
void addons_close(struct used_addons addons);
void addons_review(struct arena *arena, struct used_addons addons, const struct spec *before,
                   const struct spec *after, struct plan *plan);

/* `goal` tells its aim from any other's, and holds no secret. The next step added may move it. */
struct step *addon_add_step(struct arena *arena, struct plan *plan, struct step step,
                            const char *goal);
/* The same for a step that waits until those of addon_add_step with the same op are done. */
struct step *addon_add_last_step(struct arena *arena, struct plan *plan, struct step step,
                                 const char *goal);
/* The first step that makes the cluster, or something in it that an add-on may name; or NULL. */
const struct step *addon_foundation(const struct plan *plan);
