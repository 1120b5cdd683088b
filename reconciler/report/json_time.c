#include "report/json_time.h"

#include <time.h>

#include "base/clock.h"

json_t *report_time_json(struct arena *arena, int64_t time)
{
    return json_from_text(time ? time_format_utc(arena, time) : NULL);
}

int64_t report_time_from_json(const json_t *object, const char *key)
{
    struct tm parts = { 0 };
    const char *text = json_string_value(json_object_get(object, key));
    return text && strptime(text, "%Y-%m-%dT%H:%M:%SZ", &parts) ? timegm(&parts) : 0;
}
