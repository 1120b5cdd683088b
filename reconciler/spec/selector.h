/* Which clusters are meant: --cluster and --selector. All zeroes means every one. Pure. */
#pragma once

#include "spec/spec.h"

struct selector {
    struct strings names;  /* any of these */
    struct strings labels; /* all of these, each KEY=VALUE */
};

bool selector_matches(const struct selector *selector, const char *name, struct named_texts labels);
