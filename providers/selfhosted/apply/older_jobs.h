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
 * REFUSED, to wait for those jobs, if either needs something that the script before it did not.
 */
struct outcome older_jobs_check(struct load *load);
/* If the load changes the prolog, has the controller's script record the jobs that run now. */
void older_jobs_call_record(const struct load *load, struct script *script);
