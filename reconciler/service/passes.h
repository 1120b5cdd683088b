/* Runs each cluster's pass in a worker process. */
#pragma once

#include "service/service.h"

/* Collects the passes that have ended. True if a cluster's state has changed. */
bool passes_collect(struct service *service, int64_t *wake_ms);
/* Starts the passes that are due, up to --concurrency. */
void passes_start(struct service *service, int64_t *wake_ms);
/* Ends, with worker_stop or worker_cancel, the workers that wait for another pass. */
void passes_end_spares(struct service *service, void (*end)(struct worker *worker));
