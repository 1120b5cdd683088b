/* Following `extends`. */
#pragma once

#include "spec/library.h"

/* The layers under one spec, each once, in the order in which they merge. */
struct stack {
    struct layers layers; /* the spec's own is the last */
    struct strings bases; /* the names of the files that are extended, broken ones too */
    bool incomplete;      /* a layer is left out, and an error says why */
};

/* `layers` is on this arena, and `bases` on the library's. */
struct stack extends_follow(struct library *library, struct arena *arena, struct layer *top);
