/* A spec for a TIR cluster that exists. */
#pragma once

#include "plan/provider.h"

/* As `describe` in struct provider. */
MUST_CHECK int tir_describe(struct arena *arena, const struct context *context,
                            const struct whereabouts *where, struct imported *out,
                            struct error *err);
