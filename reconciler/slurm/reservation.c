#include "slurm/reservation.h"

#include <inttypes.h>

#include "base/shell.h"
#include "base/zone.h"
#include "slurm/hostlist.h"
#include "slurm/timelimit.h"

enum {
    HOUR = 60 * 60,
    DAY = 24 * HOUR,
    WEEK = 7 * DAY,
    SUNDAY = 0,
    SATURDAY = 6,
};

const char *const reservation_flag_names[] = {
    "maint",     "overlap",      "ignore_jobs", "flex",         "magnetic",
    "hourly",    "daily",        "weekday",     "weekend",      "weekly",
    "any_nodes", "static_alloc", "replace",     "replace_down", "no_hold_jobs_after_end",
    NULL,
};

const struct reservation *reservations_find(struct reservations reservations, const char *name)
{
    EACH (reservation, reservations) {
        if (text_equal(reservation->name, name)) {
            return reservation;
        }
    }
    return NULL;
}

bool reservation_is_over(const struct reservation *reservation, int64_t now)
{
    return !(reservation->flags & RESERVE_RECURRING) && reservation->end_time <= now;
}

struct strings reservation_named_accounts(struct arena *arena,
                                          const struct reservation *reservation)
{
    struct strings names = { 0 };
    for (size_t i = 0; reservation && i < reservation->accounts.len; i++) {
        const char *name = reservation->accounts.items[i];
        PUSH(arena, &names, text_lower(arena, name + (*name == '-')));
    }
    return names;
}

/* Reading */

static struct strings sorted_list(struct arena *arena, struct settings fields, const char *key)
{
    struct strings names = strings_split(arena, settings_get(fields, key), ",");
    strings_sort_unique(&names);
    return names;
}

struct strings reservation_licenses(struct arena *arena, struct strings written)
{
    struct strings licenses = { 0 };
    EACH (license, written) {
        PUSH(arena, &licenses, strchr(*license, ':') ? *license : strf(arena, "%s:1", *license));
    }
    strings_sort_unique(&licenses);
    return licenses;
}

static unsigned flag_named(const char *printed)
{
    const char *name = text_equal(printed, "STATIC") ? "static_alloc" : printed;
    for (unsigned i = 0; reservation_flag_names[i]; i++) {
        if (text_equal_nocase(reservation_flag_names[i], name)) {
            return 1U << i;
        }
    }
    return 0;
}

static int64_t number_in(struct settings fields, const char *key)
{
    int64_t number = 0;
    return text_to_int(settings_get(fields, key), &number) && number > 0 && number <= UINT32_MAX
               ? number
               : 0;
}

void reservation_read_fields(struct arena *arena, struct settings fields, struct reservation *out)
{
    out->partition = text_or(settings_get(fields, "PartitionName"), NULL);
    out->features = text_or(settings_get(fields, "Features"), NULL);
    out->users = sorted_list(arena, fields, "Users");
    out->groups = sorted_list(arena, fields, "Groups");
    out->accounts = sorted_list(arena, fields, "Accounts");
    out->licenses = reservation_licenses(arena, sorted_list(arena, fields, "Licenses"));
    out->start_time = number_in(fields, "StartTime");
    out->end_time = number_in(fields, "EndTime");
    out->node_count = number_in(fields, "NodeCnt");
    const struct strings flags = sorted_list(arena, fields, "Flags");
    EACH (flag, flags) {
        out->flags |= flag_named(*flag);
        /* Slurm adds these three to say how the nodes were named. */
        if (text_starts_with_any(*flag, ARGV("SPEC_NODES", "ALL_NODES", "PART_NODES"))) {
            out->node_count = 0;
            out->all_nodes |= text_equal(*flag, "ALL_NODES");
        } else if (!flag_named(*flag)) {
            out->unsupported = strf(arena, "the flag %s", text_printable(arena, *flag, false));
        }
    }
    for (const char *const *key =
             ARGV("CoreIDs", "BurstBuffer", "MaxStartDelay", "QOS", "AllowedPartitions");
         *key; key++) {
        out->unsupported = text_or(settings_get(fields, *key), NULL) ? *key : out->unsupported;
    }
}

/* Writing */

struct strings reservation_flag_list(struct arena *arena, unsigned flags)
{
    struct strings names = { 0 };
    for (unsigned i = 0; reservation_flag_names[i]; i++) {
        if (flags & 1U << i) {
            PUSH(arena, &names, reservation_flag_names[i]);
        }
    }
    return names;
}

static const char *nodes_text(struct arena *arena, const struct reservation *reservation)
{
    if (reservation->node_count) {
        return "";
    }
    return reservation->all_nodes ? "ALL" : hostlist_fold(arena, reservation->nodes);
}

struct settings reservation_settings(struct arena *arena, const struct reservation *reservation)
{
    const int64_t count = reservation->node_count;
    const struct setting all[] = {
        { "Nodes", nodes_text(arena, reservation) },
        { "NodeCnt", count ? strf(arena, "%" PRId64, count) : "" },
        { "PartitionName", text_or(reservation->partition, "") },
        { "Features", text_or(reservation->features, "") },
        { "Licenses", strings_join(arena, reservation->licenses, ",") },
        { "Users", strings_join(arena, reservation->users, ",") },
        { "Groups", strings_join(arena, reservation->groups, ",") },
        { "Accounts", strings_join(arena, reservation->accounts, ",") },
        { "Flags", strings_join(arena, reservation_flag_list(arena, reservation->flags), ",") },
    };
    struct settings settings = { 0 };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        PUSH(arena, &settings, all[i]);
    }
    return settings;
}

static void put_list(struct buf *text, const char *label, struct strings list)
{
    if (list.len) {
        buf_printf(text, " %s %s", label, strings_join(text->arena, list, ","));
    }
}

const char *reservation_describe(struct arena *arena, const struct reservation *reservation)
{
    struct buf text = { .arena = arena };
    buf_puts(&text, reservation->node_count
                        ? text_count(arena, (size_t)reservation->node_count, "node")
                        : text_or(nodes_text(arena, reservation), "no nodes"));
    if (reservation->partition) {
        buf_printf(&text, " of %s", reservation->partition);
    }
    if (reservation->features) {
        buf_printf(&text, " with %s", reservation->features);
    }
    put_list(&text, "and licenses", reservation->licenses);
    put_list(&text, "for users", reservation->users);
    put_list(&text, "for groups", reservation->groups);
    put_list(&text,
             reservation->users.len || reservation->groups.len ? "in accounts" : "for accounts",
             reservation->accounts);
    buf_printf(&text, ", from %s %s for %s",
               zone_format(arena, reservation->time_zone, reservation->start_time),
               text_or(reservation->time_zone, "UTC"),
               timelimit_format(arena, reservation->end_time - reservation->start_time));
    const struct strings flags = reservation_flag_list(arena, reservation->flags);
    EACH (flag, flags) {
        buf_printf(&text, ", %s", *flag);
    }
    return text_printable(arena, buf_text(&text), false);
}

const char *reservation_render(struct arena *arena, const struct reservation *reservation)
{
    const char *zone = reservation->time_zone;
    struct buf line = { .arena = arena };
    buf_printf(
        &line, "TZ=%s scontrol create reservation ReservationName=%s StartTime=%s EndTime=%s",
        text_or(zone, "UTC"), reservation->name, zone_format(arena, zone, reservation->start_time),
        zone_format(arena, zone, reservation->end_time));
    const struct settings settings = reservation_settings(arena, reservation);
    EACH (setting, settings) {
        if (*setting->value) {
            buf_printf(&line, " %s=%s", setting->key, shell_quote(arena, setting->value));
        }
    }
    return buf_text(&line);
}

/* Recurring */

int64_t reservation_longest_period(unsigned flags)
{
    switch (flags & RESERVE_RECURRING) {
    case RESERVE_HOURLY:
        return HOUR;
    case RESERVE_DAILY:
        return DAY;
    case RESERVE_WEEKDAY:
        return 3L * DAY;
    case RESERVE_WEEKEND:
        return 6L * DAY;
    case RESERVE_WEEKLY:
        return WEEK;
    default:
        return 0;
    }
}

/* Every start is a whole number of these after the first, but for daylight saving. */
static int64_t unit_of(const struct reservation *reservation)
{
    if (reservation->flags & RESERVE_HOURLY) {
        return HOUR;
    }
    return reservation->flags & RESERVE_WEEKLY ? WEEK : DAY;
}

static int64_t days_later(const char *zone, int64_t time, int64_t days)
{
    struct tm parts = zone_split(zone, time);
    parts.tm_mday += (int)days;
    return zone_join(zone, parts);
}

/* As in Slurm, the start and the end both keep their time on the wall clock. */
static struct time_span moved_on(const struct reservation *reservation, int64_t units)
{
    const int64_t seconds = units * unit_of(reservation);
    if (!units || reservation->flags & RESERVE_HOURLY) {
        return (struct time_span){ reservation->start_time + seconds,
                                   reservation->end_time + seconds };
    }
    const char *zone = reservation->time_zone;
    return (struct time_span){ days_later(zone, reservation->start_time, seconds / DAY),
                               days_later(zone, reservation->end_time, seconds / DAY) };
}

static bool skips_day(const struct reservation *reservation, int64_t start)
{
    if (!(reservation->flags & (RESERVE_WEEKDAY | RESERVE_WEEKEND)) ||
        start == reservation->start_time) {
        return false;
    }
    const int day = zone_split(reservation->time_zone, start).tm_wday;
    return (day == SATURDAY || day == SUNDAY) == ((reservation->flags & RESERVE_WEEKDAY) != 0);
}

/* The first time that starts at `start` or later, and ends after `end`. */
static struct time_span first_after(const struct reservation *reservation, int64_t start,
                                    int64_t end)
{
    const int64_t to_start = start - reservation->start_time;
    const int64_t to_end = end - reservation->end_time;
    int64_t units = ((to_start > to_end ? to_start : to_end) - HOUR) / unit_of(reservation);
    for (units = units > 0 ? units : 0;; units++) {
        const struct time_span span = moved_on(reservation, units);
        if (span.start >= start && span.end > end && !skips_day(reservation, span.start)) {
            return span;
        }
    }
}

bool reservation_ending_after(const struct reservation *reservation, int64_t time,
                              struct time_span *out)
{
    *out = reservation->flags & RESERVE_RECURRING ? first_after(reservation, 0, time)
                                                  : moved_on(reservation, 0);
    return out->end > time;
}

struct time_span reservation_starting_from(const struct reservation *reservation, int64_t time)
{
    return first_after(reservation, time, 0);
}

/* Slurm picks weekdays by the controller's clock as a time ends, so any day is taken. */
bool reservation_recurs_at(const struct reservation *reservation, int64_t start,
                           struct time_span *out)
{
    const int64_t unit = unit_of(reservation);
    *out = moved_on(reservation, (start - reservation->start_time + unit / 2) / unit);
    return start >= reservation->start_time && out->start == start;
}

/* Overlaps */

/* All schedules repeat after a week. */
static bool times_overlap(const struct reservation *a, const struct reservation *b, int64_t time)
{
    time = a->start_time > time ? a->start_time : time;
    time = b->start_time > time ? b->start_time : time;
    struct time_span x;
    struct time_span y;
    for (const int64_t last = time + WEEK + DAY; time < last;
         time = x.end < y.end ? x.end : y.end) {
        if (!reservation_ending_after(a, time, &x) || !reservation_ending_after(b, time, &y)) {
            return false;
        }
        if (x.start < y.end && y.start < x.end) {
            return true;
        }
    }
    return false;
}

/* One that covers it in any time zone, and whose times are much cheaper to work out. */
static struct reservation widened(const struct reservation *reservation)
{
    const bool some_days = reservation->flags & (RESERVE_WEEKDAY | RESERVE_WEEKEND);
    return (struct reservation){ .start_time = reservation->start_time - HOUR,
                                 .end_time = reservation->end_time + HOUR,
                                 .flags = some_days ? RESERVE_DAILY : reservation->flags };
}

bool reservations_overlap(const struct reservation *a, const struct reservation *b, int64_t time)
{
    const struct reservation wide_a = widened(a);
    const struct reservation wide_b = widened(b);
    bool shares_node = (a->all_nodes && b->nodes.len) || (b->all_nodes && a->nodes.len);
    for (size_t i = 0; !shares_node && i < a->nodes.len; i++) {
        shares_node = hostlist_has(b->nodes, a->nodes.items[i]);
    }
    return shares_node && times_overlap(&wide_a, &wide_b, time) && times_overlap(a, b, time);
}

bool reservations_may_overlap(const struct reservation *a, const struct reservation *b)
{
    return (a->flags | b->flags) & (RESERVE_MAINT | RESERVE_OVERLAP);
}
