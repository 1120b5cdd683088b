#include "base/clock.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"

static const struct {
    char letter;
    int64_t seconds;
} units[] = { { 'w', 604800 }, { 'd', 86400 }, { 'h', 3600 }, { 'm', 60 }, { 's', 1 } };

int64_t clock_now(void)
{
    return time(NULL);
}

int64_t clock_monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct clock_reading clock_read(struct arena *arena)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    char *id = NULL;
    struct error ignored;
    bool known = file_read(arena, "/proc/sys/kernel/random/boot_id", 64, &id, NULL, &ignored) == 0;
    return (struct clock_reading){ text_or(known ? text_trim(arena, id) : NULL, "unknown"),
                                   uptime.tv_sec, clock_now() };
}

int64_t clock_elapsed(struct clock_reading earlier, struct clock_reading later)
{
    if (text_equal(earlier.boot, later.boot) && later.uptime >= earlier.uptime) {
        return later.uptime - earlier.uptime;
    }
    /*
     * Time that the machine spent off is not counted: only the wall clock shows it, and that may
     * have been set.
     */
    int64_t by_clock = later.wall > earlier.wall ? later.wall - earlier.wall : 0;
    return by_clock < later.uptime ? by_clock : later.uptime;
}

void clock_sleep_ms(int64_t ms)
{
    if (ms > 0) {
        nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
    }
}

bool duration_parse(const char *text, int64_t *seconds)
{
    int64_t total = 0;
    size_t unit = 0;
    if (!*text) {
        return false;
    }
    for (const char *at = text_equal(text, "0") ? "" : text; *at; unit++) {
        char *end = NULL;
        long long count = strtoll(at, &end, 10);
        if (!isdigit((unsigned char)*at) || count > INT32_MAX) {
            return false;
        }
        end += strspn(end, " ");
        while (unit < COUNT_OF(units) && units[unit].letter != tolower((unsigned char)*end)) {
            unit++;
        }
        if (unit == COUNT_OF(units)) {
            return false;
        }
        total += count * units[unit].seconds;
        at = end + 1 + strspn(end + 1, " ");
    }
    if (total > INT32_MAX) {
        return false;
    }
    *seconds = total;
    return true;
}

char *duration_format(struct arena *arena, int64_t seconds)
{
    struct buf out = { .arena = arena };
    for (size_t i = 1; i < COUNT_OF(units); i++) {
        if (seconds >= units[i].seconds) {
            buf_printf(&out, "%" PRId64 "%c", seconds / units[i].seconds, units[i].letter);
            seconds %= units[i].seconds;
        }
    }
    return text_dup(arena, text_or(out.data, "0s"));
}

char *time_format_local(struct arena *arena, int64_t time, const char *format)
{
    char text[128] = "";
    struct tm parts;
    if (localtime_r(&(time_t){ time }, &parts)) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        strftime(text, sizeof(text), format, &parts);
#pragma GCC diagnostic pop
    }
    return text_dup(arena, text);
}

char *time_format_utc(struct arena *arena, int64_t time)
{
    char text[64] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){ time }, &parts)) {
        strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    }
    return text_dup(arena, text);
}

const char *time_read_parts(const char *text, struct tm *parts)
{
    const char *rest = strptime(text, "%Y-%m-%d", parts);
    if (!rest || !*rest) {
        return rest;
    }
    parts->tm_sec = 0;
    rest = *rest == 'T' || *rest == ' ' ? strptime(rest + 1, "%H:%M", parts) : NULL;
    return rest && *rest == ':' ? strptime(rest + 1, "%S", parts) : rest;
}

bool time_parse(const char *text, bool utc, bool end_of_day, int64_t *out)
{
    struct tm parts = { .tm_isdst = -1 };
    if (end_of_day) {
        parts.tm_hour = 23;
        parts.tm_min = parts.tm_sec = 59;
    }
    const char *rest = time_read_parts(text, &parts);
    if (rest && *rest) {
        rest = strptime(rest, "%z", &parts);
        utc = true;
    }
    /* These functions turn 02-30 into a day in March. */
    const struct tm written = parts;
    *out = utc ? timegm(&parts) - written.tm_gmtoff : mktime(&parts);
    return rest && !*rest && parts.tm_mday == written.tm_mday && written.tm_year >= 70;
}
