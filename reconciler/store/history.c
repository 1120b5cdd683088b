#include "store/history.h"

#include "base/clock.h"
#include "slurm/hostlist.h"
#include "store/history_match.h"
#include "store/pauses.h"

static int parse_time(const struct history_words *words, const char *name, const char *text,
                      bool end_of_day, int64_t *out, struct error *err)
{
    int64_t ago = 0;
    if (!text) {
        return 0;
    }
    if (duration_parse(text, &ago)) {
        *out = clock_now() - ago;
    } else if (!time_parse(text, words->utc, end_of_day, out)) {
        return fail(err, ERR_USAGE,
                    "%s%s needs a date such as 2027-01-11, a time such as 2027-01-11T09:30, or an "
                    "age such as 7d, not \"%s\"",
                    words->prefix, name, text);
    }
    *out = *out < 1 ? 1 : *out;
    return 0;
}

int history_parse(struct arena *arena, const struct history_words *words,
                  struct history_query *query, struct error *err)
{
    const char *prefix = words->prefix;
    query->key = words->key;
    query->commit = words->commit ? text_lower(arena, words->commit) : NULL;
    if (query->commit && query->commit[strspn(query->commit, "0123456789abcdef")]) {
        return fail(err, ERR_USAGE, "%scommit needs a commit's id or its start, not \"%s\"", prefix,
                    words->commit);
    }
    if (words->nodes && hostlist_expand(arena, words->nodes, &query->nodes, err) < 0) {
        return fail(err, ERR_USAGE, "%snodes: %s", prefix, text_dup(arena, err->message));
    }
    hostlist_sort(&query->nodes);
    if (parse_time(words, "since", words->since, false, &query->since, err) < 0 ||
        parse_time(words, "until", words->until, true, &query->until, err) < 0) {
        return -1;
    }
    if (query->until && query->since > query->until) {
        return fail(err, ERR_USAGE, "%ssince is later than %suntil", prefix, prefix);
    }
    return 0;
}

/* The next rows that SQL can select, nearest to the query's `after` or `before` first. */
static int read_rows(struct store *store, struct arena *arena, const struct history_query *query,
                     int64_t count, struct rows *rows, struct error *err)
{
    const struct {
        const char *condition;
        int64_t value;
    } bounds[] = {
        { "id > ?", query->after },
        { "id < ?", query->before },
        { "started >= ?", query->since },
        { "started <= ?", query->until },
    };
    struct buf sql = { .arena = arena };
    struct strings values = { 0 };
    buf_puts(&sql, "SELECT id, cluster, started, ended, actor, revision, author, ops, summary,"
                   " result, detail, subject, head, drift, nodes, changes FROM events"
                   " WHERE TRUE");
    for (size_t i = 0; i < COUNT_OF(bounds); i++) {
        if (bounds[i].value) {
            buf_printf(&sql, " AND %s", bounds[i].condition);
            PUSH(arena, &values, store_from_int(arena, bounds[i].value));
        }
    }
    if (query->clusters.len) {
        buf_puts(&sql, " AND cluster IN ('" EVERY_CLUSTER "'");
        EACH (cluster, query->clusters) {
            buf_puts(&sql, ", ?");
            PUSH(arena, &values, *cluster);
        }
        buf_puts(&sql, ")");
    }
    buf_printf(&sql, " ORDER BY id %s LIMIT %s", query->earliest ? "ASC" : "DESC",
               store_from_int(arena, count));
    PUSH(arena, &values, NULL);
    return store_query(store, arena, buf_text(&sql), values.items, rows, err);
}

static struct event event_from_row(struct arena *arena, struct strings row)
{
    const char *const *column = row.items;
    return (struct event){
        .id = store_to_int(column[0]),
        .cluster = column[1],
        .started = store_to_int(column[2]),
        .ended = store_to_int(column[3]),
        .actor = column[4],
        .revision = column[5],
        .author = column[6],
        .ops = strings_split(arena, column[7], "\n"),
        .summary = column[8],
        .result = column[9],
        .detail = column[10],
        .subject = column[11],
        .head = column[12],
        .drift = store_to_int(column[13]) != 0,
        .nodes = column[14],
        .changes = column[15],
    };
}

static void reverse(struct events *events)
{
    for (size_t i = 0; i < events->len / 2; i++) {
        const struct event first = events->items[i];
        events->items[i] = events->items[events->len - 1 - i];
        events->items[events->len - 1 - i] = first;
    }
}

/* Each statement is short, so a slow reader never keeps a writer from the journal. */
static int read_stored_page(const void *context, struct arena *arena,
                            const struct history_query *query, struct events *out,
                            struct error *err)
{
    struct store *store = (struct store *)context;
    struct history_query rest = *query;
    int64_t count = query->nodes.len || query->key || query->commit ? HISTORY_PAGE : query->limit;
    for (bool more = store != NULL; more && (int64_t)out->len < query->limit;) {
        SCOPED_ARENA(scratch);
        struct rows rows = { 0 };
        if (read_rows(store, scratch, &rest, count, &rows, err) < 0) {
            return -1;
        }
        EACH (row, rows) {
            const struct event event = event_from_row(scratch, *row);
            if ((int64_t)out->len < query->limit && history_matches(scratch, query, &event)) {
                PUSH(arena, out, event_from_row(arena, strings_dup(arena, *row)));
            }
            *(query->earliest ? &rest.after : &rest.before) = event.id;
        }
        more = (int64_t)rows.len == count;
    }
    if (!query->earliest) {
        reverse(out);
    }
    return 0;
}

struct history_source history_in_store(struct store *store)
{
    return (struct history_source){ read_stored_page, store };
}

static int64_t page_size(int64_t left)
{
    return left < HISTORY_PAGE ? left : HISTORY_PAGE;
}

/* Turns a query for the latest events into one for the earliest after some id. */
static int find_start(struct history_source source, struct history_query *query, struct error *err)
{
    struct history_query back = *query;
    for (int64_t left = query->limit; left; left -= back.limit) {
        SCOPED_ARENA(arena);
        struct events page = { 0 };
        back.limit = page_size(left);
        if (source.read_page(source.context, arena, &back, &page, err) < 0) {
            return -1;
        }
        if ((int64_t)page.len < back.limit || !page.len) {
            return 0;
        }
        back.before = page.items[0].id;
    }
    query->after = back.before - 1;
    return 0;
}

int history_each_page(struct history_source source, const struct history_query *query,
                      history_printer *print, void *context, struct error *err)
{
    struct history_query rest = *query;
    if (!query->earliest && query->limit > HISTORY_PAGE && find_start(source, &rest, err) < 0) {
        return -1;
    }
    rest.earliest |= !query->limit || query->limit > HISTORY_PAGE;
    for (int64_t left = query->limit ? query->limit : INT64_MAX; left; left -= rest.limit) {
        SCOPED_ARENA(arena);
        struct events page = { 0 };
        rest.limit = page_size(left);
        if (source.read_page(source.context, arena, &rest, &page, err) < 0 ||
            (page.len && print(context, page, err) < 0)) {
            return -1;
        }
        if ((int64_t)page.len < rest.limit || !page.len) {
            break;
        }
        rest.after = page.items[page.len - 1].id;
    }
    return 0;
}

int history_find_unknown(struct store *store, struct arena *arena, struct strings clusters,
                         struct strings *out, struct error *err)
{
    EACH (cluster, clusters) {
        struct rows rows = { 0 };
        if (store && store_query(store, arena, "SELECT id FROM events WHERE cluster = ? LIMIT 1",
                                 ARGV(*cluster), &rows, err) < 0) {
            return -1;
        }
        if (!rows.len) {
            PUSH(arena, out, *cluster);
        }
    }
    return 0;
}

int history_prune(struct store *store, int64_t before, struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(store, "DELETE FROM events WHERE operation IS NULL AND ended < ?",
                     ARGV(store_from_int(arena, before)), err);
}
