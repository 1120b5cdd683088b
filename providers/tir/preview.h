/* Fails the steps that TIR would refuse, or that would pay for the wrong nodes. Only reads. */
#pragma once

#include "tir/observe.h"

/* Every name is looked up before any node is drained for the step, or any cluster deleted. */
MUST_CHECK int tir_preview(struct tir *tir, struct arena *arena, const struct state *observed,
                           struct plan *plan, struct error *err);
/* Is it a creation, or a replacement that ends in one? */
bool tir_step_creates(const struct step *step);
