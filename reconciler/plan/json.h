/* A plan as one element of `clusters` in the JSON output. The state folder keeps it so too. */
#pragma once

#include <jansson.h>

#include "plan/plan.h"

/* The caller owns the result. Text that is not valid UTF-8 is mended. */
json_t *plan_to_json(const struct plan *plan);
/* Reads back all that reports show of a plan. */
struct plan *plan_from_json(struct arena *arena, const json_t *json);
