/* Offline plans for a provider that does not say how it projects a spec or makes a change. Pure. */
#pragma once

#include "plan/provider.h"

/* The provider itself if it has methods; else a copy that assumes the worst of every change. */
const struct provider *provider_or_generic(struct arena *arena, const struct provider *provider);

/* The items of that projection, for a provider that needs no encoding of its own. */
struct item generic_keys_item(struct arena *arena, struct ssh_keys keys);
struct item generic_volume_item(struct arena *arena, const struct volume *volume);
struct item generic_user_item(struct arena *arena, const struct user *user);
void generic_add_scripts(struct arena *arena, const struct spec *spec, struct state *out);
