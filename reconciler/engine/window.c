#include "engine/window.h"

#include <stdlib.h>
#include <time.h>

enum {
    WEEK_MINUTES = 7 * 24 * 60
};

/* By the wall clock, so a window keeps its hours when daylight saving changes. */
static bool is_open(const struct window *window, int64_t time)
{
    struct tm local;
    localtime_r(&(time_t){ time }, &local);
    int64_t minute = local.tm_hour * 60L + local.tm_min;
    bool today = window->days & 1U << local.tm_wday;
    bool yesterday = window->days & 1U << (local.tm_wday + 6) % 7;
    if (window->from_minute < window->to_minute) {
        return today && minute >= window->from_minute && minute < window->to_minute;
    }
    return (today && minute >= window->from_minute) || (yesterday && minute < window->to_minute);
}

/* The C library converts only in the zone that TZ names. */
static void use_zone(const char *zone)
{
    if (zone) {
        setenv("TZ", zone, 1);
    } else {
        unsetenv("TZ");
    }
    tzset();
}

int64_t windows_next_open(struct windows windows, int64_t now)
{
    if (!windows.len) {
        return now;
    }
    SCOPED_ARENA(arena);
    const char *our_zone = text_dup(arena, getenv("TZ"));
    /* Two weeks, since a change of the clocks can swallow a weekly window. */
    int64_t first = now + (2L * WEEK_MINUTES + 60) * 60;
    EACH (window, windows) {
        use_zone(text_or(window->time_zone, "UTC0"));
        int64_t time = now;
        while (time < first && !is_open(window, time)) {
            time += 60 - time % 60;
        }
        first = time < first ? time : first;
    }
    use_zone(our_zone);
    return first;
}
