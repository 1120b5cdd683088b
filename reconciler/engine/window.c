#include "engine/window.h"

#include <time.h>

#include "base/clock.h"
#include "base/zone.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    NEVER_SECONDS = 20 * 365 * DAY_SECONDS,
};

/* Midnight in UTC of the window's date. */
static int64_t date_start(const struct window *window)
{
    int date = (int)window->date;
    return timegm(&(struct tm){
        .tm_year = date / 10000 - 1900, .tm_mon = date / 100 % 100 - 1, .tm_mday = date % 100 });
}

/* By the wall clock, so a window keeps its hours when daylight saving changes. */
static bool is_open(const struct window *window, int64_t time)
{
    struct tm local;
    localtime_r(&(time_t){ time }, &local);
    int64_t minute = local.tm_hour * 60L + local.tm_min;
    bool today = window->days & 1U << local.tm_wday;
    bool yesterday = window->days & 1U << (local.tm_wday + 6) % 7;
    if (window->date) {
        int64_t days = (time + local.tm_gmtoff) / DAY_SECONDS - date_start(window) / DAY_SECONDS;
        today = days == 0;
        yesterday = days == 1;
    }
    if (window->from_minute < window->to_minute) {
        return today && minute >= window->from_minute && minute < window->to_minute;
    }
    return (today && minute >= window->from_minute) || (yesterday && minute < window->to_minute);
}

/* The next full minute at which the window could open or close. */
static int64_t next_edge(const struct window *window, int64_t time)
{
    struct tm before;
    struct tm after;
    localtime_r(&(time_t){ time }, &before);
    int64_t minute = before.tm_hour * 60L + before.tm_min;
    int64_t edge = DAY_SECONDS / 60;
    edge = window->from_minute > minute && window->from_minute < edge ? window->from_minute : edge;
    edge = window->to_minute > minute && window->to_minute < edge ? window->to_minute : edge;
    int64_t next = time - time % 60 + (edge - minute) * 60;
    /* If the clocks change on the way, go minute by minute. */
    localtime_r(&(time_t){ next }, &after);
    return after.tm_gmtoff == before.tm_gmtoff ? next : time - time % 60 + 60;
}

/* When a window that is open at this time closes. For one that never does, a week later. */
static int64_t open_until(const struct window *window, int64_t time)
{
    int64_t end = time + 7L * DAY_SECONDS;
    while (time < end && is_open(window, time)) {
        time = next_edge(window, time);
    }
    return time;
}

struct opening windows_next_open(struct arena *arena, struct windows windows, int64_t now)
{
    if (!windows.len) {
        return (struct opening){ .time = now };
    }
    const char *our_zone = zone_swap(arena, "UTC0");
    struct opening first = { .time = now + NEVER_SECONDS };
    EACH (window, windows) {
        zone_swap(arena, text_or(window->time_zone, "UTC0"));
        /* No zone is a day off UTC. A change of the clocks can swallow a weekly window once. */
        int64_t earliest = window->date ? date_start(window) - DAY_SECONDS : now;
        int64_t end = earliest + (window->date ? 4L : 15L) * DAY_SECONDS;
        end = first.words && first.time < end ? first.time : end;
        int64_t time = earliest > now ? earliest : now;
        while (time < end && !is_open(window, time)) {
            time = next_edge(window, time);
        }
        if (time < end) {
            first = (struct opening){ time, time_format_local(arena, time, "%H:%M %Z on %a %F"),
                                      open_until(window, time), window->date != 0 };
        }
    }
    zone_swap(arena, our_zone);
    return first;
}

struct openings windows_after(struct arena *arena, struct windows windows, struct opening first,
                              const struct plan *plan)
{
    struct openings later = { 0 };
    bool rolls = false;
    EACH (step, plan->steps) {
        rolls |= step_rolls(step);
    }
    struct opening next = first;
    while (rolls && next.words && next.until < first.time + 365L * DAY_SECONDS) {
        next = windows_next_open(arena, windows, next.until);
        if (next.words) {
            PUSH(arena, &later, next);
        }
    }
    return later;
}

static const char *days_text(struct arena *arena, const struct window *window)
{
    static const char *const names[] = { "sun", "mon", "tue", "wed", "thu", "fri", "sat" };
    if (window->date) {
        int date = (int)window->date;
        return strf(arena, "%04d-%02d-%02d", date / 10000, date / 100 % 100, date % 100);
    }
    struct strings days = { 0 };
    for (size_t i = 1; i <= COUNT_OF(names); i++) {
        if (window->days & 1U << i % COUNT_OF(names)) {
            PUSH(arena, &days, names[i % COUNT_OF(names)]);
        }
    }
    return days.len == COUNT_OF(names) ? "daily" : strings_join(arena, days, ",");
}

const char *windows_describe(struct arena *arena, struct windows windows)
{
    struct strings texts = { 0 };
    EACH (window, windows) {
        int from = (int)window->from_minute;
        int to = (int)window->to_minute;
        PUSH(arena, &texts,
             strf(arena, "%s %02d:%02d-%02d:%02d %s", days_text(arena, window), from / 60,
                  from % 60, to / 60, to % 60, text_or(window->time_zone, "UTC")));
    }
    return text_or(strings_join(arena, texts, " or "), NULL);
}
