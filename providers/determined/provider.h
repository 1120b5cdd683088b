/* Determined's master and launcher on top of a cluster, on one host that we reach over SSH. */
#pragma once

#include "plan/addon.h"

extern const struct addon addon_determined;
