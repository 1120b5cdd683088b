/* The spec's reference page, made from the field tables. Pure. */
#pragma once

#include "spec/platform.h"

/* Markdown: every key with its type, default and meaning, and what each platform has. */
const char *reference_of_spec(struct arena *arena, const struct platform *const *platforms);
