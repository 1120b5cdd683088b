/* Slurm on Google Cloud, through Cluster Toolkit and Terraform. */
#pragma once

#include "plan/provider.h"

extern const struct provider provider_gcp;
