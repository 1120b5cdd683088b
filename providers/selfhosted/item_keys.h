/* From an item back to the keys of a spec. Pure. */
#pragma once

#include "plan/state.h"

/* See `item_keys` in plan/provider.h. */
struct settings selfhosted_item_keys(struct arena *arena, const struct item *item);
