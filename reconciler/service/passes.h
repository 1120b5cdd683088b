/* The fleet's passes, each in a worker. */
#pragma once

#include "service/service.h"

/* Takes in the passes that have ended. True if a cluster's state has changed. */
bool passes_collect(struct service *service, int64_t *wake_ms);
/* Starts those that are due, as far as there is room. */
void passes_start(struct service *service, int64_t *wake_ms);
