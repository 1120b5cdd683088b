#include "store/journal.h"

#include "base/clock.h"
#include "base/json.h"
#include "slurm/hostlist.h"

const char *action_name(enum action action)
{
    static const char *const names[] = {
        [ACTION_APPLY] = "apply",     [ACTION_PREPARE] = "prepare",
        [ACTION_DRAIN] = "drain",     [ACTION_RESUME] = "resume",
        [ACTION_REQUEUE] = "requeue", [ACTION_CANCEL] = "cancel",
        [ACTION_CLOSE] = "close",     [ACTION_PLACEHOLDER] = "placeholder",
        [ACTION_RESERVE] = "reserve", [ACTION_RELEASE] = "release",
    };
    return names[action];
}

static const char *encode(struct arena *arena, const struct journal_entry *entry)
{
    const struct operation *operation = &entry->operation;
    SCOPED(json_t) *json = json_pack(
        "{ss ss so so so sb sb so so so so sI sI}", "action", action_name(operation->action), "id",
        operation->id, "nodes", json_from_strings(operation->nodes), "handle",
        json_from_text(operation->handle), "goals", json_from_strings(entry->goals), "once",
        entry->once, "exclusive", entry->exclusive, "addon", json_from_text(operation->addon),
        "target", json_from_text(entry->target), "awaited",
        json_from_strings(subjects_to_names(arena, entry->awaited)), "expected",
        json_from_text(entry->expected), "accepted", (json_int_t)entry->accepted, "takesSeconds",
        (json_int_t)entry->takes_seconds);
    return json_to_text(arena, json);
}

static struct journal_entry decode(struct arena *arena, const json_t *json)
{
    struct journal_entry entry = {
        .operation.id = text_or(json_get_text(arena, json, "id"), ""),
        .operation.nodes = json_get_strings(arena, json, "nodes"),
        .operation.handle = json_get_text(arena, json, "handle"),
        /* Release 0.1.0 had one add-on, and wrote `true` for it. */
        .operation.addon = json_get_bool(json, "addon") ? op_name(OP_DETERMINED)
                                                        : json_get_text(arena, json, "addon"),
        .goals = json_get_strings(arena, json, "goals"),
        .once = json_get_bool(json, "once"),
        .exclusive = json_get_bool(json, "exclusive"),
        .target = json_get_text(arena, json, "target"),
        .awaited = subjects_from_names(json_get_strings(arena, json, "awaited")),
        .expected = json_get_text(arena, json, "expected"),
        .accepted = json_get_int(json, "accepted"),
        .takes_seconds = json_get_int(json, "takesSeconds"),
    };
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        if (text_equal(action_name(action), json_get_text(arena, json, "action"))) {
            entry.operation.action = action;
        }
    }
    return entry;
}

static int insert(struct store *store, const struct signature *signature, const char *ops,
                  const char *summary, const char *nodes, const char *operation, int64_t *id,
                  struct error *err)
{
    SCOPED_ARENA(arena);
    const char *now = store_from_int(arena, clock_now());
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "INSERT INTO events (cluster, started, ended, actor, revision, author, ops,"
                    " summary, result, operation, subject, head, drift, nodes, changes)"
                    " VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) RETURNING id",
                    ARGV(signature->cluster, now, operation ? NULL : now, signature->actor,
                         signature->revision, signature->author, ops, summary,
                         operation ? "running" : "done", operation, signature->subject,
                         signature->head, signature->drift ? "1" : "0", nodes, signature->changes),
                    &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        *id = store_to_int(row->items[0]);
    }
    return 0;
}

int journal_begin(struct store *store, const struct signature *signature, struct strings ops,
                  struct journal_entry *entry, struct error *err)
{
    SCOPED_ARENA(arena);
    return insert(store, signature, strings_join(arena, ops, "\n"), entry->operation.summary,
                  text_or(hostlist_fold(arena, entry->operation.nodes), NULL), encode(arena, entry),
                  &entry->id, err);
}

int journal_note(struct store *store, const struct signature *signature, const char *op,
                 const char *summary, struct error *err)
{
    int64_t id = 0;
    return insert(store, signature, op, summary, NULL, NULL, &id, err);
}

int journal_last_note(struct store *store, const char *cluster, const char *op, int64_t *id,
                      struct error *err)
{
    SCOPED_ARENA(arena);
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT id FROM events WHERE cluster = ? AND ops = ? ORDER BY id DESC LIMIT 1",
                    ARGV(cluster, op), &rows, err) < 0) {
        return -1;
    }
    *id = rows.len ? store_to_int(rows.items[0].items[0]) : 0;
    return 0;
}

int journal_last_id(struct store *store, int64_t *id, struct error *err)
{
    SCOPED_ARENA(arena);
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT id FROM events ORDER BY id DESC LIMIT 1", NULL, &rows,
                    err) < 0) {
        return -1;
    }
    *id = rows.len ? store_to_int(rows.items[0].items[0]) : 0;
    return 0;
}

int journal_unpaused_after(struct store *store, const char *cluster, int64_t id, bool *unpaused,
                           struct error *err)
{
    SCOPED_ARENA(arena);
    struct rows rows = { 0 };
    if (store_query(
            store, arena,
            "SELECT id FROM events WHERE cluster IN (?, '*') AND id > ? AND ops = 'unpause'",
            ARGV(cluster, store_from_int(arena, id)), &rows, err) < 0) {
        return -1;
    }
    *unpaused = rows.len > 0;
    return 0;
}

int journal_set_machine(struct store *store, struct journal_entry *entry, const char *machine,
                        struct error *err)
{
    SCOPED_ARENA(arena);
    entry->machine = machine;
    return store_run(store, "UPDATE events SET machine = ? WHERE id = ?",
                     ARGV(machine, store_from_int(arena, entry->id)), err);
}

int journal_remember(struct store *store, const char *cluster, const char *state, struct error *err)
{
    return store_run(store,
                     "INSERT INTO clusters (name, remembered) VALUES (?1, ?2)"
                     " ON CONFLICT (name) DO UPDATE SET remembered = ?2",
                     ARGV(cluster, state), err);
}

/*
 * An operation that waits for a job is refused in every round, perhaps for days. Of the refusals
 * in a row that have one cause, only the first and the latest are kept.
 */
static int drop_repeated_refusal(struct store *store, const char *cluster,
                                 const struct journal_entry *entry, const char *detail,
                                 struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(
        store,
        "DELETE FROM events WHERE id = (SELECT CASE WHEN count(*) = 2 THEN max(id) END"
        " FROM (SELECT id, result, detail FROM events WHERE cluster = ? AND id < ?"
        " AND summary = ? ORDER BY id DESC LIMIT 2) AS earlier"
        " WHERE result = 'refused' AND detail = ?)",
        ARGV(cluster, store_from_int(arena, entry->id), entry->operation.summary, detail), err);
}

int journal_update(struct store *store, const char *cluster, struct journal_entry *entry,
                   const struct outcome *outcome, struct error *err)
{
    static const char *const results[] = {
        [RESULT_DONE] = "done",     [RESULT_RUNNING] = "running", [RESULT_REFUSED] = "refused",
        [RESULT_FAILED] = "failed", [RESULT_UNKNOWN] = "unknown",
    };
    SCOPED_ARENA(arena);
    entry->unknown = outcome->result == RESULT_UNKNOWN;
    if (outcome->handle) {
        entry->operation.handle = outcome->handle;
    }
    /*
     * The target is remembered before the entry is closed. If we are killed in between, the next
     * poll does both again.
     */
    bool deferred = entry->awaited & 1U << SUBJECT_CLUSTER; /* remembered only once it shows */
    if (outcome->result == RESULT_DONE && entry->target && !deferred &&
        journal_remember(store, cluster, entry->target, err) < 0) {
        return -1;
    }
    if (outcome->result == RESULT_REFUSED &&
        drop_repeated_refusal(store, cluster, entry, outcome->detail, err) < 0) {
        return -1;
    }
    enum result shown = outcome->result;
    if (shown == RESULT_DONE && entry->awaited) {
        shown = RESULT_RUNNING;
        entry->accepted = clock_now();
        entry->target = deferred ? entry->target : NULL;
    }
    bool open = shown == RESULT_RUNNING || (entry->unknown && entry->once);
    const char *result = entry->unknown && !open ? "interrupted" : results[shown];
    return store_run(store,
                     "UPDATE events SET result = ?, detail = ?, ended = ?, operation = ?"
                     " WHERE id = ?",
                     ARGV(result, outcome->detail, open ? NULL : store_from_int(arena, clock_now()),
                          open ? encode(arena, entry) : NULL, store_from_int(arena, entry->id)),
                     err);
}

int journal_open_entries(struct store *store, struct arena *arena, const char *cluster,
                         struct journal_entries *out, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT id, summary, result, operation, machine FROM events"
                    " WHERE cluster = ? AND operation IS NOT NULL ORDER BY id",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        SCOPED(json_t) *json = NULL;
        if (store_to_json(store, row->items[3], &json, err) < 0) {
            return -1;
        }
        struct journal_entry entry = decode(arena, json);
        entry.id = store_to_int(row->items[0]);
        entry.operation.summary = row->items[1];
        entry.unknown = text_equal(row->items[2], "unknown");
        entry.machine = row->items[4];
        PUSH(arena, out, entry);
    }
    return 0;
}

int journal_usual_seconds(struct store *store, struct arena *arena, const char *cluster,
                          const struct plan *plan, struct map *out, struct error *err)
{
    struct strings ops = { 0 };
    EACH (step, plan->steps) {
        if (step_rolls(step)) {
            PUSH(arena, &ops, op_name(step->op));
        }
    }
    if (ops.len) {
        PUSH(arena, &ops, action_name(ACTION_RESUME));
    }
    strings_sort_unique(&ops);
    EACH (op, ops) {
        struct rows rows = { 0 };
        if (store_query(store, arena,
                        "SELECT seconds FROM (SELECT ended - started AS seconds FROM events"
                        " WHERE cluster = ? AND ops = ? AND result = 'done' AND ended >= started"
                        " ORDER BY id DESC LIMIT 21) AS latest ORDER BY seconds",
                        ARGV(cluster, *op), &rows, err) < 0) {
            return -1;
        }
        /* The median, since an operation that ended while we were stopped seems far too long. */
        if (rows.len) {
            int64_t *seconds = NEW(arena, int64_t);
            *seconds = store_to_int(rows.items[(rows.len - 1) / 2].items[0]);
            map_put(arena, out, *op, seconds);
        }
    }
    return 0;
}
