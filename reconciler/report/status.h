/* Status, for a person. Times are in this machine's time zone. */
#pragma once

#include "report/page.h"
#include "store/history.h"
#include "store/status.h"

/* "converged", "absent", "pending", "drifted", "held", "stalled", "paused" or "failed". */
const char *report_status_word(const struct cluster_status *status);
/* A row for each cluster, then the steps and the nodes that need attention. */
void report_statuses(struct page *page, struct cluster_statuses statuses);
/* The result of `pause`, or of `unpause` if the reason is NULL. */
void report_pausing(struct page *page, struct events events, const char *reason);
