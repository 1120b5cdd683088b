/*
 * The commits that have changed a cluster's spec since it last converged, and the steps that each
 * brought. As `git blame` does, it credits a merge only with what none of its parents had.
 */
#pragma once

#include "engine/run_commit.h"

struct spec_commit {
    struct revision commit;
    struct map steps; /* the keys of each step between its parent's spec and its own */
    bool drains;      /* one of those steps does */
    bool reshapes;    /* it adds, removes or redefines nodes, from which much else follows */
};

struct spec_commits {
    VEC(struct spec_commit); /* the newest first */
    bool whole;              /* they are all that lie between the base and the head */
};

/* How closely two steps are alike, from the most to the least. */
enum likeness {
    SAME_GOAL,
    SAME_TARGET,
    SAME_SUBJECT,
    LIKENESS_COUNT,
};

/*
 * `base` is the commit that last converged. If it is NULL, or the repository lacks it, only the
 * newest change is found. What git cannot tell is left out, and is no error.
 */
struct spec_commits spec_commits_find(struct arena *arena, struct spec_lookup lookup,
                                      const char *head, const char *base);
/* The newest change that has such a step, or NULL. */
const struct spec_commit *spec_commits_with(struct arena *arena, const struct spec_commits *changes,
                                            const struct step *step, enum likeness likeness);
