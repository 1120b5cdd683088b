/*
 * Older jobs are those that began under another prolog than the one that a load leaves in place.
 * They get a new task prolog at their next step, and a new epilog at their end, but they lack
 * whatever only the newer prolog prepares. A check's job has had that prolog, so it cannot show how
 * they will fare.
 */
#pragma once

#include "selfhosted/apply/load_plan.h"

/*
 * Runs a new task prolog and epilog with no prolog before them, on the nodes of the older jobs.
 * REFUSED, to wait for those jobs, if either seems to need the prolog. If there is no such job and
 * the prolog changes too, it pauses scheduling instead, and sets `paused_for_prolog`.
 */
struct outcome older_jobs_check(struct load *load);
/* Does the load change the prolog? The controller must then record the ids of the running jobs. */
bool older_jobs_arise(const struct load *load);
