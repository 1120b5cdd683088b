/* What each change disrupts on gcp, as far as specs tell. Pure. */
#pragma once

#include "plan/plan.h"

/* Begins the id, which a set's name ends, of the item for what its running VMs were made from. */
#define GCP_VMS_ITEM "vms "

/* As in struct provider. */
struct method gcp_method(struct arena *arena, const struct state *from, const struct state *to,
                         const struct step *step);
/* Of a step that is a part of the one deploy. */
struct method method_deploying(enum impact impact, const char *note);
struct method method_keeping_jobs(void);
