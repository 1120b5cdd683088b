/* The controller's part of a load: one detached script, with its guards and its rollback. */
#pragma once

#include "selfhosted/apply/load_plan.h"

/*
 * Appends the last checks before the load. They refuse it if a partition or node that it removes
 * has got a job or reservation since the snapshot.
 */
void controller_call_guards(const struct load *load, struct script *script);
/* Has slurmctld run with the target's files. After a closed load, this reopens the partitions. */
struct outcome controller_load(struct load *load);
/* The arguments are as for load_closed. */
struct outcome controller_load_closed(struct load *load, const struct script *acceptance,
                                      bool pushed);
