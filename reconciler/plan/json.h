/* Plans and states as JSON. The caller owns each json_t that is returned. */
#pragma once

#include "base/json.h"
#include "plan/plan.h"

/* One element of `clusters` in the JSON output. The state folder keeps plans so too. */
json_t *plan_to_json(const struct plan *plan);
/* Reads back all that reports show of a plan. */
struct plan *plan_from_json(struct arena *arena, const json_t *json);
/* One element of a plan's `steps`, as hooks get it. */
json_t *step_to_json(const struct step *step);

/* What we remember of a cluster: its presence, conf, sizes, own items, and what is unknown. */
json_t *state_to_json(const struct state *state);
MUST_CHECK int state_from_json(struct arena *arena, const json_t *json, struct state *out,
                               struct error *err);
/* A step's `action`. */
const char *verb_name(enum verb verb);
