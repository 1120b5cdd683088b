/* Times in JSON documents, as "2026-03-07T22:00:00Z". The time 0 is null. */
#pragma once

#include "base/json.h"

/* A new reference. */
json_t *report_time_json(struct arena *arena, int64_t time);
int64_t report_time_from_json(const json_t *object, const char *key);
