#include "engine/records.h"

#include "base/clock.h"
#include "base/process.h"
#include "engine/memory.h"
#include "plan/json.h"

/* A query of a state folder that need not exist. */
static int read_rows(struct arena *arena, const char *state_dir, const char *sql,
                     const char *const *values, struct rows *rows, struct error *err)
{
    SCOPED_STORE *store = NULL;
    if (store_open(state_dir, false, &store, err) < 0) {
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    }
    return store_query(store, arena, sql, values, rows, err);
}

static struct cluster_status status_from_row(struct arena *arena, struct strings row)
{
    SCOPED(json_t) *json = json_loads(row.items[0], 0, NULL);
    struct cluster_status status = {
        .plan = plan_from_json(arena, json_object_get(json, "plan")),
        .exists = json_get_bool(json, "exists"),
        .revision = row.items[1],
        .applied_revision = row.items[2],
    };
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (json_object_get(json, "labels"), name, value) {
        PUSH(arena, &status.labels,
             { text_dup(arena, name), text_dup(arena, json_string_value(value)) });
    }
    size_t i = 0;
    json_array_foreach (json_object_get(json, "nodes"), i, value) {
        PUSH(arena, &status.nodes,
             { json_get_text(arena, value, "name"), json_get_text(arena, value, "state"),
               json_get_text(arena, value, "reason"), json_get_text(arena, value, "image") });
    }
    return status;
}

int records_statuses(struct arena *arena, const char *state_dir, struct cluster_statuses *out,
                     struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct cluster_statuses){ 0 };
    if (read_rows(arena, state_dir,
                  "SELECT status, revision, applied_revision FROM clusters"
                  " WHERE status IS NOT NULL ORDER BY name",
                  NULL, &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        PUSH(arena, out, status_from_row(arena, *row));
    }
    return 0;
}

int records_history(struct arena *arena, const char *state_dir, struct strings clusters,
                    int64_t limit, struct events *out, struct error *err)
{
    SCOPED(json_t) *names = json_from_strings(clusters);
    struct rows rows = { 0 };
    *out = (struct events){ 0 };
    if (read_rows(arena, state_dir,
                  "SELECT * FROM (SELECT id, cluster, started, ended, actor, revision, author, ops,"
                  " summary, result, detail FROM events"
                  " WHERE ?1 = '[]' OR cluster IN (SELECT value FROM json_each(?1))"
                  " ORDER BY id DESC LIMIT ?2) ORDER BY id",
                  ARGV(json_to_text(arena, names), store_from_int(arena, limit ? limit : -1)),
                  &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const char **column = row->items;
        PUSH(arena, out,
             { store_to_int(column[0]), column[1], store_to_int(column[2]), store_to_int(column[3]),
               column[4], column[5], column[6], strings_split(arena, column[7], "\n"), column[8],
               column[9], column[10] });
    }
    return 0;
}

int records_approve(struct arena *arena, const char *state_dir, const char *digest,
                    struct event *out, struct error *err)
{
    SCOPED_STORE *store = NULL;
    struct signature signature = { .actor = process_actor(arena) };
    struct request request = { 0 };
    if (store_open(state_dir, false, &store, err) < 0 ||
        memory_find_request(store, arena, digest, &signature.cluster, &request, err) < 0) {
        if (err->kind != ERR_NOT_FOUND) {
            return -1;
        }
        return fail(err, ERR_INVALID,
                    "nothing in %s waits for approval under the digest %s: `sconverge plan` and "
                    "`sconverge status` show the current one",
                    state_dir, digest);
    }
    *out = (struct event){
        .cluster = signature.cluster,
        .started = clock_now(),
        .ended = clock_now(),
        .actor = signature.actor,
        .ops = strings_split(arena, "approve", " "),
        .summary = strings_join(arena, request.titles, "; "),
        .result = "done",
    };
    return memory_approve(store, &signature, digest, &request, err);
}
