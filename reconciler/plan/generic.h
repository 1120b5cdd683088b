/* The items of a projection, for a provider that needs no encoding of its own. Pure. */
#pragma once

#include "plan/state.h"

struct item generic_keys_item(struct arena *arena, struct ssh_keys keys);
struct item generic_volume_item(struct arena *arena, const struct volume *volume);
struct item generic_user_item(struct arena *arena, const struct user *user);
void generic_add_scripts(struct arena *arena, const struct spec *spec, struct state *out);
