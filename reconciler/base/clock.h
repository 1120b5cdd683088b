/* Clocks, and spans of time as people write them. */
#pragma once

#include <time.h>

#include "base/text.h"

/* Seconds since 1970. */
int64_t clock_now(void);
/* For deadlines: never goes back. */
int64_t clock_monotonic_ms(void);
void clock_sleep_ms(int64_t ms);

/*
 * A point in time by both the wall clock and the uptime, so that setting the clock cannot lengthen
 * the time since then.
 */
struct clock_reading {
    const char *boot; /* the kernel's id of this boot; "unknown" if it has none */
    int64_t uptime, wall;
};

struct clock_reading clock_read(struct arena *arena);
/* The seconds that have surely passed between two readings, whatever was done to the clock. */
int64_t clock_elapsed(struct clock_reading earlier, struct clock_reading later);

/* "90s", "10m", "1h30m", "2d" or "0". A bare number other than 0 is refused: it has no unit. */
MUST_CHECK bool duration_parse(const char *text, int64_t *seconds);
/* The shortest text that duration_parse reads back. */
char *duration_format(struct arena *arena, int64_t seconds);

/* strftime in this machine's time zone. */
char *time_format_local(struct arena *arena, int64_t time, const char *format);
/* RFC 3339, in UTC. */
char *time_format_utc(struct arena *arena, int64_t time);
/*
 * Reads "2027-01-11", or that with a time such as "T09:30" or " 09:30:15". Returns what follows the
 * time, or NULL if the text has neither form. A date alone leaves the time of day in *parts as it
 * was. It does not check that the month has the day.
 */
const char *time_read_parts(const char *text, struct tm *parts);
/*
 * Those forms, and after a time perhaps a zone such as "Z" or "+02:00". Without one it is in UTC or
 * in this machine's zone. A date alone is that day's first second, or with `end_of_day` its last.
 */
MUST_CHECK bool time_parse(const char *text, bool utc, bool end_of_day, int64_t *out);
