#include "report/forecast.h"

#include "base/clock.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    FORECAST_INDENT = 2,
    DETAIL_INDENT = 6,
};

static int64_t round_up(int64_t seconds, int64_t unit)
{
    return (seconds + unit - 1) / unit * unit;
}

/* Rounded up, so that a bound stays one. */
static const char *rough_duration(struct arena *arena, int64_t seconds)
{
    return duration_format(arena, round_up(seconds, seconds > DAY      ? HOUR
                                                    : seconds > MINUTE ? MINUTE
                                                                       : 1));
}

const char *report_clock_time(struct arena *arena, int64_t time, int64_t now)
{
    bool today =
        text_equal(time_format_local(arena, time, "%F"), time_format_local(arena, now, "%F"));
    return time_format_local(arena, time, today ? "%H:%M %Z" : "%F %H:%M %Z");
}

static const char *amount(struct arena *arena, double value, int small_decimals)
{
    return number_grouped(arena, value, value < 10 ? small_decimals : 0);
}

const char *report_forecast_idle(struct arena *arena, const struct forecast *forecast)
{
    const char *cost = NULL;
    if (forecast->idle_cost >= 0.005) {
        cost = strf(arena, "%s%s%s", amount(arena, forecast->idle_cost, 2),
                    forecast->currency ? " " : "", text_or(forecast->currency, ""));
    }
    if (forecast->idle_gpu_hours < 0.05) {
        return cost ? strf(arena, "idles node time that costs about %s", cost) : NULL;
    }
    return strf(arena, "idles about %s GPU-hours%s", amount(arena, forecast->idle_gpu_hours, 1),
                cost ? strf(arena, " (%s)", cost) : "");
}

static const char *when(struct arena *arena, const struct plan *plan, int64_t time)
{
    return plan->forecast.not_merged ? rough_duration(arena, time - plan->time)
                                     : report_clock_time(arena, round_up(time, MINUTE), plan->time);
}

/* "ends about 14:20 CET, and by 18:00 CET at the latest"; NULL if neither is known. */
static const char *describe_end(struct arena *arena, const struct plan *plan)
{
    const struct forecast *forecast = &plan->forecast;
    struct strings parts = { 0 };
    if (forecast->expected_end) {
        PUSH(arena, &parts, strf(arena, "about %s", when(arena, plan, forecast->expected_end)));
    }
    if (forecast->done_by) {
        const char *time = when(arena, plan, forecast->done_by);
        PUSH(arena, &parts,
             forecast->not_merged ? strf(arena, "%s at most", time)
                                  : strf(arena, "by %s at the latest", time));
    }
    return parts.len ? strf(arena, "%s %s", forecast->not_merged ? "takes" : "ends",
                            strings_join(arena, parts, ", and "))
                     : NULL;
}

void report_forecast(struct page *page, const struct plan *plan)
{
    struct arena *arena = page->text.arena;
    const struct forecast *forecast = &plan->forecast;
    if (!forecast->nodes) {
        return;
    }
    const char *end = describe_end(arena, plan);
    const char *idle = report_forecast_idle(arena, forecast);
    const char *count = forecast->not_merged
                            ? text_count(arena, forecast->nodes - forecast->done, "node")
                            : strf(arena, "%zu of %s done", forecast->done,
                                   text_count(arena, forecast->nodes, "node"));
    page_paragraph(page, FORECAST_INDENT, INK_BOLD,
                   "rollout:", end ? strf(arena, "%s; %s", count, end) : count);
    if (idle || forecast->expected_end) {
        page_paragraph(page, DETAIL_INDENT, INK_DIM,
                       strf(arena, "%s%sa node's change %s %s", text_or(idle, ""), idle ? "; " : "",
                            forecast->learned ? "has been taking" : "is assumed to take",
                            rough_duration(arena, forecast->change_seconds)),
                       NULL);
    }
    if (forecast->why_unbounded) {
        page_paragraph(page, DETAIL_INDENT, INK_DIM, "no latest end:", forecast->why_unbounded);
    }
}
