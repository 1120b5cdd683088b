/*
 * What a reader is told about a step beyond its summary. None of it is part of a goal or a digest.
 */
#pragma once

#include "plan/plan.h"

/* Sets the step's `diff` and `grants_root`, and names the nodes in its note. It has its method. */
void explain_step(struct arena *arena, const struct plan *plan, struct step *step);
/*
 * For a live plan that others will read. The lines that its diffs remove are the cluster's, and may
 * hold a secret that was typed there and does not look like one, so all of them are hidden.
 */
void explain_hide_live_lines(struct arena *arena, struct plan *plan);
/*
 * The step's diff for the history, or NULL. Removed lines are hidden likewise, but for the settings
 * in those of Slurm's files that take no secret.
 */
const char *explain_diff_to_keep(struct arena *arena, const struct step *step);
/* Who would have root on a new cluster, in the words of `grants_root`; or NULL. */
const char *explain_root_holders(struct arena *arena, const struct spec *spec);
