/* What `pause` and `resolve` do alike on the command line and through the API. */
#pragma once

#include "engine/converge.h"

/* Refuses, as ERR_USAGE, a reason that is NULL, blank or too long to show. */
MUST_CHECK int admin_check_reason(const char *reason, struct error *err);

/* engine_resolve. It then tells any service. */
struct plan *admin_resolve(struct arena *arena, const struct run *run, const struct spec *spec,
                           struct strings targets);
