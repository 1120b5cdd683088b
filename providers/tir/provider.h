/* E2E Networks TIR Slurm Clusters. */
#pragma once

#include "plan/provider.h"

extern const struct provider provider_tir;
