/* `policy`. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/zone.h"
#include "slurm/hostlist.h"
#include "spec/tables.h"
#include "spec/types.h"

enum {
    DAYS = 7,
    DAY_MINUTES = 24 * 60,
};

const struct type type_impact = { ENUM_TYPE("none", "service", "jobs", "destructive", "never") };
const struct type type_job_policy = { ENUM_TYPE("wait", "requeue", "cancel") };
static const struct type type_rollout = { ENUM_TYPE("backfill", "drain") };

static bool share_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)type;
    struct share share = { .percent = text_ends_with(text, "%") };
    const char *number = text_trim(arena, text_slice(arena, text, strlen(text) - share.percent));
    if (!text_to_int(number, &share.amount) || share.amount < 1 ||
        share.amount > (share.percent ? 100 : MAX_NODES)) {
        return false;
    }
    *(struct share *)out = share;
    return true;
}

static json_t *share_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    const struct share *share = value;
    return share->percent ? json_sprintf("%" PRId64 "%%", share->amount)
                          : json_integer(share->amount);
}

const struct type type_share = {
    .expected = "a count of at least 1, or a share from 1% to 100%",
    .parse = share_parse,
    .show = share_show,
    .schema = "{\"type\": [\"integer\", \"string\"], \"minimum\": 1}",
};

static bool canary_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    struct canary canary = { 0 };
    if (!text_to_int(text, &canary.count) || canary.count < 0 || canary.count > MAX_NODES) {
        return false;
    }
    *(struct canary *)out = canary;
    return true;
}

static bool canary_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                        void *out)
{
    if (tree->kind == TREE_MAP ||
        (tree->text && !tree->text[strspn(tree->text, "0123456789+-.% ")])) {
        return (tree->text && canary_parse(decoder->arena, type, tree->text, out)) ||
               type_mismatch(decoder, type, tree);
    }
    struct canary canary = { .count = 1 };
    if (!type_read(decoder, &type_hostlist, tree, &canary.nodes)) {
        return false;
    }
    hostlist_sort(&canary.nodes);
    *(struct canary *)out = canary;
    return true;
}

static json_t *canary_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type;
    const struct canary *canary = value;
    return canary->nodes.len ? type_hostlist.show(&type_hostlist, tree, &canary->nodes)
                             : json_integer(canary->count);
}

static const struct type type_canary = {
    .expected = "a count of nodes, or a hostlist",
    .parse = canary_parse,
    .read = canary_read,
    .show = canary_show,
    .schema = "{\"type\": [\"integer\", \"string\", \"array\"], \"minimum\": 0, \"items\": "
              "{\"type\": \"string\"}}",
};

static const char *const day_names[DAYS] = {
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday",
};

/* -1 unless the text is three or more of a day's first letters. */
static int day_number(const char *text, size_t len)
{
    for (int day = 0; len >= 3 && day < DAYS; day++) {
        if (strncasecmp(day_names[day], text, len) == 0) {
            return day;
        }
    }
    return -1;
}

static bool days_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)type;
    struct strings ranges = strings_split(arena, text, ", ");
    unsigned days = 0;
    EACH (range, ranges) {
        const char *dash = strchr(*range, '-');
        int day = day_number(*range, strcspn(*range, "-"));
        int last = dash ? day_number(dash + 1, strlen(dash + 1)) : day;
        if (day < 0 || last < 0) {
            return false;
        }
        for (days |= 1U << last; day != last; day = (day + 1) % DAYS) {
            days |= 1U << day;
        }
    }
    *(unsigned *)out = days;
    return days != 0;
}

static bool days_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                      void *out)
{
    unsigned all = 0;
    for (size_t i = 0; i < tree_count(tree); i++) {
        const struct tree *item = tree_item(tree, i);
        unsigned days = 0;
        if (!item->text || !days_parse(decoder->arena, type, item->text, &days)) {
            return type_mismatch(decoder, type, item);
        }
        all |= days;
    }
    if (!all) {
        diag_error(decoder->diags, decoder->at, "bad-value", "a window with no days never opens");
        diag_hint(decoder->diags, "leave days out for every day; to change nothing, set paused");
        return false;
    }
    *(unsigned *)out = all;
    return true;
}

static json_t *days_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    json_t *days = json_array();
    for (int day = 1; day <= DAYS; day++) {
        if (*(const unsigned *)value & 1U << day % DAYS) {
            json_array_append_new(days, json_stringn(day_names[day % DAYS], 3));
        }
    }
    return days;
}

static const struct type type_days = {
    .expected = "days of the week, such as [sat, sun] or mon-fri",
    .parse = days_parse,
    .read = days_read,
    .show = days_show,
    .schema = STRINGS_SCHEMA,
};

static bool minute_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    size_t colon = strspn(text, "0123456789");
    int64_t hours = 0;
    int64_t minutes = 0;
    if (colon > 2 || text[colon] != ':' || strspn(text + colon + 1, "0123456789") != 2 ||
        !text_to_int(text_slice(arena, text, colon), &hours) ||
        !text_to_int(text + colon + 1, &minutes) || minutes > 59 ||
        hours * 60 + minutes > type->max) {
        return false;
    }
    *(int64_t *)out = hours * 60 + minutes;
    return true;
}

static json_t *minute_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    int64_t minute = *(const int64_t *)value;
    return json_sprintf("%02" PRId64 ":%02" PRId64, minute / 60, minute % 60);
}

/* YAML 1.1 tools read an unquoted 22:00 as a number. */
#define MINUTE_TYPE(latest, shown)                                                                 \
    .expected = "a time of day from 00:00 to " shown, .parse = minute_parse, .show = minute_show,  \
    .max = (latest), .schema = "{\"type\": [\"string\", \"integer\"]}"

static const struct type type_from = { MINUTE_TYPE(DAY_MINUTES - 1, "23:59") };
static const struct type type_to = { MINUTE_TYPE(DAY_MINUTES, "24:00") };

/* The C library takes a zone that it does not have for UTC, which would move the window. */
static bool zone_exists(struct arena *arena, const char *name)
{
    const char *folder = text_or(getenv("TZDIR"), "/usr/share/zoneinfo");
    FILE *file = fopen(strf(arena, "%s/%s", folder, name), "rbe");
    char magic[5] = { 0 };
    bool exists = file && fread(magic, 4, 1, file) == 1 && text_equal(magic, "TZif");
    if (file) {
        fclose(file);
    }
    return exists;
}

static bool zone_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                      void *out)
{
    const char *name = NULL;
    if (!tree->text || !word_parse(decoder->arena, type, tree->text, &name)) {
        return type_mismatch(decoder, type, tree);
    }
    if (text_equal_nocase(name, "UTC")) {
        name = "UTC";
    } else if (text_equal(name, "localtime") || !zone_exists(decoder->arena, name)) {
        diag_error(decoder->diags, tree->at, "bad-time-zone", "unknown time zone \"%s\"", name);
        diag_hint(decoder->diags, "write a name such as Europe/Berlin, in that letter case; only "
                                  "UTC works without the tzdata package");
        return false;
    }
    *(const char **)out = name;
    return true;
}

const struct type type_zone = {
    WORD_TYPE("A-Za-z", "A-Za-z0-9/_+-", 64, "a time zone such as Europe/Berlin"),
    .read = zone_read,
};

static bool date_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    int64_t time = 0;
    if (strlen(text) != strlen("2027-01-11") || !time_parse(text, true, false, &time)) {
        return false;
    }
    const struct tm date = zone_split(NULL, time);
    *(int64_t *)out = (date.tm_year + 1900) * 10000L + (date.tm_mon + 1) * 100L + date.tm_mday;
    return true;
}

static json_t *date_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    int date = (int)*(const int64_t *)value;
    return json_sprintf("%04d-%02d-%02d", date / 10000, date / 100 % 100, date % 100);
}

static const struct type type_date = {
    .expected = "a date such as 2027-01-11",
    .parse = date_parse,
    .show = date_show,
    .schema = "{\"type\": \"string\"}",
};

static const struct field window_fields[] = {
    { "date", &type_date, offsetof(struct window, date),
      .doc = "The one day on which the window opens, in place of `days`." },
    { "days", &type_days, offsetof(struct window, days), .fallback = "sun-sat",
      .doc = "The days on which the window opens." },
    { "from", &type_from, offsetof(struct window, from_minute), .fallback = "00:00",
      .doc = "When it opens." },
    { "to", &type_to, offsetof(struct window, to_minute), .fallback = "24:00",
      .doc = "When it closes: on the next day, if this is not later than `from`." },
    { "timeZone", &type_zone, offsetof(struct window, time_zone),
      .doc = "The zone of these times; UTC by default." },
    { 0 },
};
static const struct type type_window = { RECORD_TYPE(window_fields) };
static const struct type type_windows = { LIST_TYPE(struct window, &type_window) };

static const struct field after_fields[] = {
    { "cluster", &type_cluster_name, offsetof(struct after, cluster), .required = true,
      .doc = "The cluster that takes each commit first." },
    { "soak", &type_duration, offsetof(struct after, soak_seconds), .fallback = "0s",
      .doc = "How long it must have run well with the commit." },
    { 0 },
};
static const struct type type_after = { RECORD_TYPE(after_fields) };

#define OF(member) offsetof(struct policy, member)
static const struct field policy_fields[] = {
    { "jobs", &type_job_policy, OF(jobs), .fallback = "wait",
      .doc = "Wait for jobs in a change's way, or requeue or cancel them at drainDeadline." },
    { "rollout", &type_rollout, OF(rollout), .fallback = "backfill",
      .doc = "With backfill, shorter jobs run on a node until it is changed. drain closes it at "
             "once." },
    { "drainDeadline", &type_duration, OF(drain_deadline_seconds), .fallback = "24h",
      .doc = "How long a drain may take before the cluster is stalled, or `jobs` is acted on." },
    { "hookTimeout", &type_duration, OF(hook_timeout_seconds), .fallback = "1h",
      .doc = "How long a hook may run." },
    { "maxUnavailable", &type_share, OF(max_unavailable), .fallback = "25%",
      .doc = "How many nodes may be changing, or failed by the change, at once." },
    { "canary", &type_canary, OF(canary), .fallback = "1",
      .doc = "How many nodes of each set are changed first, or which nodes. With 0, none is." },
    { "soak", &type_duration, OF(soak_seconds), .fallback = "0s",
      .doc = "How long those must then stay in service before the rest begin." },
    { "after", &type_after, OF(after),
      .doc = "`serve` and `sync` change this cluster only once another has run the commit." },
    { "windows", &type_windows, OF(windows),
      .doc = "When steps of impact service or above may begin; always, by default." },
    { "approval", &type_impact, OF(approval), .fallback = "destructive",
      .doc = "Steps of this impact or above wait for approval. With never, no step does." },
    { "replace", &type_bool, OF(replace), .fallback = "false",
      .doc = "May the cluster be deleted and created again, for what cannot change in place?" },
    { "selfHeal", &type_bool, OF(self_heal), .fallback = "true",
      .doc = "Does the service undo drift, or only report it?" },
    { "paused", &type_bool, OF(paused), .fallback = "false",
      .doc = "Observe and report, but change nothing." },
    { "maxHourlyCost", &type_amount, OF(max_hourly_cost),
      .doc = "A spec that costs more per hour, or has no price, is invalid." },
    { 0 },
};

const struct type type_policy = { RECORD_TYPE(policy_fields) };

const struct policy *policy_usual(struct arena *arena)
{
    struct policy *policy = NEW(arena, struct policy);
    record_unset(arena, &type_policy, policy);
    return policy;
}
