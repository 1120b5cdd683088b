/* What the controller keeps on record about each node: see records_set in common.sh. */
#pragma once

#include "base/map.h"
#include "base/text.h"

/* The value of the key "staged" while the node's image hook runs, or after a failed health check.
 */
#define STAGED_IN_DOUBT "?"
/* The values of the key "restart". The second is for a node that joins with the load. */
#define RESTART_DUE "1"
#define FIRST_START_DUE "new"

/* Appends a line for records_set. A NULL value drops the key. */
void host_records_add(struct buf *records, const char *node, const char *key, const char *value);
/* From what records_get in common.sh printed: each node's value, by the node's name. */
struct map host_records_parse(struct arena *arena, const char *text);
/*
 * Appends the lines that record a node's health check. `staged` is its value of that key, or NULL.
 * A new image counts only once the node has passed. After a failure its hook must run again.
 */
void host_records_add_health(struct buf *records, const char *node, const char *staged,
                             bool passed);
