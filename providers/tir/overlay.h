/* Corrects what we remember of a TIR cluster by what its login node shows. Pure. */
#pragma once

#include "plan/state.h"

/* `mounts` are the login node's mount points. `observed` has Slurm's answers already. */
void tir_overlay_live(struct arena *arena, const struct state *desired, struct strings mounts,
                      struct state *observed);
