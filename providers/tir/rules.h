/* What TIR would refuse or ignore, as its console and manual state it. Pure. */
#pragma once

#include "spec/platform.h"

/* The `validate` and `claim` of platform_tir. */
void tir_validate(struct arena *arena, const struct spec *spec, struct diags *diags);
void tir_claim(struct arena *arena, const struct spec *spec, struct claims *claims);
