/*
 * Testing scripts for an ordinary user. A task prolog runs as the job's user, and many a prolog
 * skips root's jobs, so a check that is root's shows little about either.
 */
#pragma once

#include "selfhosted/apply/load_plan.h"

/*
 * A task prolog that fails ends running jobs at their next step, so this comes before any node has
 * it. It does nothing unless the task prolog changes, or a file beside it that it may read.
 */
struct outcome user_scripts_try_task_prolog(struct load *load);
/* After the checks: tries a new prolog and epilog on the first nodes where no ordinary user's job
 * has run. */
struct outcome user_scripts_try_without_job(const struct load *load);
/* Appends the test of a new controller's prolog to the checks, in a script for the controller. */
void user_scripts_call_controller_prolog(const struct load *load, struct script *script);
