/*
 * Slurm ends the jobs of a partition that leaves slurm.conf, and a pending job that names a node
 * that leaves it. So neither may accept a job before it goes. Closing them with scontrol is not
 * enough: the controller may reload at any time during a deploy, and that undoes it. So a removal
 * takes two deploys. The first keeps a partition with State=DRAIN in its file, and a node in no
 * partition. The second removes them.
 */
#pragma once

#include "gcp/cluster.h"

/*
 * Sets gcp->changes to Terraform's plan for the next deploy. A partition that this deploy only
 * closes is among `removed_partitions` too, and a node that it only withdraws counts as deleted.
 */
MUST_CHECK int closing_plan(struct gcp *gcp, struct arena *arena, struct error *err);
/* The same from the plan that Terraform is applying. False if that plan is for another spec. */
bool closing_recall(struct gcp *gcp, struct arena *arena);
/* Does the partition's deployed file say State=DRAIN? */
bool closing_is_deployed(const struct gcp *gcp, struct arena *arena, const char *partition);
