/* Wall-clock time in a named time zone, such as Europe/Berlin. NULL is UTC. */
#pragma once

#include <time.h>

#include "base/text.h"

/*
 * The C library converts only in the zone that TZ names. This sets TZ, or with NULL unsets it, and
 * returns its old value, which the caller must put back in the same way.
 */
const char *zone_swap(struct arena *arena, const char *zone);

struct tm zone_split(const char *zone, int64_t time);
/* Fields that are out of range carry over, as for mktime. Daylight saving follows from the date. */
int64_t zone_join(const char *zone, struct tm parts);
/* "2027-01-11T09:00", with seconds only if there are any. */
char *zone_format(struct arena *arena, const char *zone, int64_t time);
/* Reads that form, a space in place of the T, or a date alone. Refuses a day that no month has. */
MUST_CHECK bool zone_parse(const char *zone, const char *text, int64_t *time);
