/* The filters of the history that SQL cannot apply. Pure. */
#pragma once

#include "store/history.h"

/* Does the event have the query's nodes, key and commit? */
bool history_matches(struct arena *arena, const struct history_query *query,
                     const struct event *event);
