/*
 * The status of the clusters that this service selects. It reads the state folder, which can block,
 * so call it only in a worker.
 */
#pragma once

#include "service/service.h"
#include "store/desired_specs.h"
#include "store/status.h"

struct fleet_status {
    struct origin origin;
    struct cluster_statuses clusters; /* by name; also those that have had no pass yet */
};

MUST_CHECK int fleet_status_read(struct arena *arena, const struct service *service,
                                 struct fleet_status *out, struct error *err);
/* Only the selected ones. A name or label that matches no cluster is an error. */
MUST_CHECK int fleet_status_select(struct arena *arena, const struct service *service,
                                   const struct selector *selector, struct fleet_status *out,
                                   struct error *err);
