/* What no two clusters may share: a name, or a thing that their platform claims. Pure. */
#pragma once

#include "spec/load.h"

struct contender {
    struct loaded_cluster cluster;
    struct position name_at;
    struct claims claims; /* from collisions_claims */
    const char *after;    /* the cluster of its policy.after; may be NULL */
    struct position after_at;
    bool absent;
};

struct contenders {
    VEC(struct contender);
};

/*
 * The claims are copied, so they outlive the spec. Each one's `scope` becomes a unique key, made of
 * the platform, the scope and the thing claimed.
 */
struct claims collisions_claims(struct arena *arena, const struct spec *spec);
/* Sorts the clusters by name, those without one last, and marks as invalid those that collide. */
void collisions_check(struct contenders *all, struct diags *diags);
