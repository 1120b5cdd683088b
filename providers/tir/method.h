/* How each change is made on TIR: by its API, by a hook, by replacing the cluster, or by a person.
 * Pure. */
#pragma once

#include "tir/project.h"

/* As in struct provider. */
struct method tir_method(struct arena *arena, const struct state *from, const struct state *to,
                         const struct step *step);
