/* Where TIR's key and token are found: the spec, the environment, or e2ectl's profile. */
#pragma once

#include "plan/provider.h"

/* names: the spec's default variable, the one of E2E's SDK, the profile's key, and our field. */
MUST_CHECK int tir_open_credential(const struct context *context, const struct secret_ref *ref,
                                   const char *const *names, struct secret **out,
                                   struct error *err);
/* What e2ectl's current profile has under this path of keys, or NULL. */
const char *tir_profile_value(struct arena *arena, const char *const *keys);
