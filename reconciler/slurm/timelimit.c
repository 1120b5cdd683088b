#include "slurm/timelimit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR
};

static bool read_field(const char **at, int64_t *field)
{
    size_t digits = strspn(*at, "0123456789");
    *field = strtoll(*at, NULL, 10);
    *at += digits;
    return digits && *field <= INT32_MAX;
}

bool timelimit_parse(const char *text, int64_t *seconds)
{
    if (text_equal_nocase(text, "INFINITE") || text_equal_nocase(text, "UNLIMITED") ||
        text_equal(text, "-1")) {
        *seconds = TIMELIMIT_UNLIMITED;
        return true;
    }
    if (!text) {
        return false;
    }
    int64_t days = 0;
    bool has_days = strchr(text, '-') != NULL;
    if (has_days && (!read_field(&text, &days) || *text++ != '-')) {
        return false;
    }
    int64_t fields[3] = { 0 };
    size_t count = 0;
    for (; *text; count++) {
        if (count == 3 || (count && *text++ != ':') || !read_field(&text, &fields[count])) {
            return false;
        }
    }
    /* After days the first field is hours. Without them it is minutes, unless there are three. */
    int64_t total = has_days || count == 3
                        ? days * DAY + fields[0] * HOUR + fields[1] * MINUTE + fields[2]
                        : fields[0] * MINUTE + fields[1];
    /* Slurm adds these up in an int. */
    if ((!has_days && !count) || total > INT32_MAX - MINUTE) {
        return false;
    }
    *seconds = total;
    return true;
}

int64_t timelimit_round_up(int64_t seconds)
{
    return seconds == TIMELIMIT_UNLIMITED ? seconds : (seconds + MINUTE - 1) / MINUTE * MINUTE;
}

bool timelimit_exceeds(const char *text, const char *limit)
{
    int64_t seconds = 0;
    int64_t most = 0;
    return timelimit_parse(text, &seconds) && timelimit_parse(limit, &most) &&
           timelimit_round_up(seconds) > timelimit_round_up(most);
}

char *timelimit_format(struct arena *arena, int64_t seconds)
{
    if (seconds == TIMELIMIT_UNLIMITED) {
        return text_dup(arena, "UNLIMITED");
    }
    int hours = (int)(seconds % DAY / HOUR);
    int minutes = (int)(seconds % HOUR / MINUTE);
    int rest = (int)(seconds % MINUTE);
    if (seconds >= DAY) {
        return strf(arena, "%" PRId64 "-%02d:%02d:%02d", seconds / DAY, hours, minutes, rest);
    }
    return hours ? strf(arena, "%d:%02d:%02d", hours, minutes, rest)
                 : strf(arena, "%d:%02d", minutes, rest);
}
