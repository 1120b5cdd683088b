/* A spec as JSON. Pure. */
#pragma once

#include <jansson.h>

#include "spec/spec.h"

/*
 * The merged spec, with each value in its normal form and each {file: PATH} replaced by the text:
 * itself a spec that means the same. A secret shows only where it is kept. The caller owns it.
 */
json_t *spec_to_json(const struct spec *spec);
/* The same on one line, as the state folder keeps it. */
const char *spec_to_text(struct arena *arena, const struct spec *spec);
/* The caller owns it. */
json_t *labels_to_json(struct named_texts labels);
struct named_texts labels_from_json(struct arena *arena, json_t *json);
