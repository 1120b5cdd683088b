/* What each change disrupts on gcp: as far as specs tell, and then as Terraform's plan does. Pure.
 */
#pragma once

#include "gcp/changes.h"
#include "plan/plan.h"

/* As in struct provider. */
struct method gcp_method(struct arena *arena, const struct state *from, const struct state *to,
                         const struct step *step);
/* Adds a step for each harm in Terraform's plan that no step tells of. */
void gcp_weigh(struct arena *arena, const struct changes *changes, const struct state *observed,
               struct plan *plan);
