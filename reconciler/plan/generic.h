/* Offline plans for a provider that does not say how it projects a spec or makes a change. Pure. */
#pragma once

#include "plan/provider.h"

/* The provider itself if it has methods; else a copy that assumes the worst of every change. */
const struct provider *provider_or_generic(struct arena *arena, const struct provider *provider);
