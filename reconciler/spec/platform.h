/* What a provider adds to the spec's language. Pure. */
#pragma once

#include "spec/spec.h"

struct diags;
struct field;

struct platform {
    const char *name;             /* provider.type */
    const struct field *settings; /* the other keys under `provider` */
    size_t settings_size;
    /* Reports what this platform lacks or would refuse. */
    void (*validate)(struct arena *arena, const struct spec *spec, struct diags *diags);
};
