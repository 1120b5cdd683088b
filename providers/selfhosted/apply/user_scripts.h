/*
 * A task prolog that fails ends running jobs at their next step. So it is run by itself on the
 * first nodes before any node has it, and as another user than root, since it runs as the job's
 * user.
 */
#pragma once

#include "selfhosted/apply/load_plan.h"

/* Does nothing unless the task prolog changes, or a file beside it that it may read. */
struct outcome task_prolog_try(const struct load *load);
