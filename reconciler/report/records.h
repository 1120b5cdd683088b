/* Status and history, for a person. Times are in this machine's time zone. */
#pragma once

#include "engine/records.h"
#include "report/layout.h"

/* "converged", "absent", "pending", "held", "stalled" or "failed". */
const char *report_status_word(const struct cluster_status *status);
/* A row for each cluster, then the steps and the nodes that need attention. */
void report_statuses(struct page *page, struct cluster_statuses statuses);
void report_history(struct page *page, struct events events);
