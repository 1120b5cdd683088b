#include "base/zone.h"

#include <stdlib.h>

#include "base/clock.h"

const char *zone_swap(struct arena *arena, const char *zone)
{
    const char *old = text_dup(arena, getenv("TZ"));
    if (zone) {
        setenv("TZ", zone, 1);
    } else {
        unsetenv("TZ");
    }
    tzset();
    return old;
}

struct tm zone_split(const char *zone, int64_t time)
{
    struct tm parts = { 0 };
    if (!zone) {
        gmtime_r(&(time_t){ time }, &parts);
        return parts;
    }
    SCOPED_ARENA(scratch);
    const char *ours = zone_swap(scratch, zone);
    localtime_r(&(time_t){ time }, &parts);
    zone_swap(scratch, ours);
    return parts;
}

int64_t zone_join(const char *zone, struct tm parts)
{
    if (!zone) {
        return timegm(&parts);
    }
    SCOPED_ARENA(scratch);
    const char *ours = zone_swap(scratch, zone);
    parts.tm_isdst = -1;
    const int64_t time = mktime(&parts);
    zone_swap(scratch, ours);
    return time;
}

char *zone_format(struct arena *arena, const char *zone, int64_t time)
{
    const struct tm at = zone_split(zone, time);
    return strf(arena, "%04d-%02d-%02dT%02d:%02d%s", at.tm_year + 1900, at.tm_mon + 1, at.tm_mday,
                at.tm_hour, at.tm_min, at.tm_sec ? strf(arena, ":%02d", at.tm_sec) : "");
}

bool zone_parse(const char *zone, const char *text, int64_t *time)
{
    struct tm parts = { 0 };
    const char *rest = time_read_parts(text, &parts);
    if (!rest || *rest || parts.tm_year < 100 ||
        zone_split(NULL, zone_join(NULL, parts)).tm_mday != parts.tm_mday) {
        return false;
    }
    *time = zone_join(zone, parts);
    return true;
}
