#include "slurm/bookings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "slurm/hostlist.h"

#define NAME_PREFIX OWN_RESERVATION_PREFIX ":"
#define WINDOW_NAME NAME_PREFIX "window"

const char *placeholder_name(struct arena *arena, const char *node)
{
    return strf(arena, NAME_PREFIX "%s", node);
}

const char *placeholder_comment(struct arena *arena, const struct placeholder *placeholder)
{
    if (placeholder->changing) {
        return "changing";
    }
    return strf(arena, "waiting %" PRId64 "%s%s", placeholder->until,
                placeholder->behind ? " " : "", text_or(placeholder->behind, ""));
}

const char *our_reservation_name(struct arena *arena, enum reserved_for purpose, const char *node)
{
    static const char *const words[] = {
        [RESERVED_WAITING] = "waiting",
        [RESERVED_FALLBACK] = "fallback",
        [RESERVED_CHANGING] = "changing",
    };
    return strf(arena, NAME_PREFIX "%s:%s", node, words[purpose]);
}

const char *window_reservation_name(struct arena *arena, int64_t lapses)
{
    return lapses ? strf(arena, WINDOW_NAME ":until-%s", time_format_utc(arena, lapses))
                  : WINDOW_NAME;
}

const char *turn_reservation_name(struct arena *arena, int64_t seconds)
{
    return strf(arena, WINDOW_NAME ":in-%" PRId64 "m", seconds / 60);
}

bool reservation_is_for_window(const char *name)
{
    return text_equal(name, WINDOW_NAME) ||
           text_starts_with_any(name, ARGV(WINDOW_NAME ":until-", WINDOW_NAME ":in-"));
}

/* The name alone is not enough: an admin may call a job of root's "sconverge:sync". */
static bool is_placeholder(struct arena *arena, struct settings config, const struct job *job)
{
    const char *node = text_after(job->name, NAME_PREFIX);
    return node && hostlist_has(job->required_nodes, node) &&
           (text_equal(job->user, "root") ||
            text_after(settings_get(config, "SlurmUser"), strf(arena, "%s(", job->user)));
}

static struct placeholder read_placeholder(struct arena *arena, const struct job *job)
{
    struct placeholder placeholder = {
        .job = *job,
        .node = text_after(job->name, NAME_PREFIX),
        .changing = text_equal(job->comment, "changing"),
    };
    struct strings words = strings_split(arena, text_after(job->comment, "waiting "), " ");
    if (words.len && text_to_int(words.items[0], &placeholder.until)) {
        placeholder.behind = words.len > 1 ? words.items[1] : NULL;
    }
    return placeholder;
}

void live_separate_bookings(struct arena *arena, struct live *live)
{
    size_t kept = 0;
    EACH (job, live->jobs) {
        if (is_placeholder(arena, live->config, job)) {
            PUSH(arena, &live->placeholders, read_placeholder(arena, job));
        } else {
            live->jobs.items[kept++] = *job;
        }
    }
    live->jobs.len = kept;

    kept = 0;
    EACH (reservation, live->reservations) {
        if (text_after(reservation->name, NAME_PREFIX)) {
            PUSH(arena, &live->our_reservations, *reservation);
        } else {
            live->reservations.items[kept++] = *reservation;
        }
    }
    live->reservations.len = kept;
}
