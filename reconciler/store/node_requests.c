#include "store/node_requests.h"

#include <inttypes.h>

#include "base/clock.h"
#include "plan/json.h"
#include "store/journal.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    KEPT_SECONDS = 7 * DAY_SECONDS,
};

#define SELECT_REQUESTS                                                                            \
    "SELECT id, cluster, kind, nodes, reason, cancel_jobs, actor, since, known_pause,"             \
    " withdrawn_by, state, ended, progress, plan FROM node_requests"

enum column {
    ID,
    CLUSTER,
    KIND,
    NODES,
    REASON,
    CANCEL_JOBS,
    ACTOR,
    SINCE,
    KNOWN_PAUSE,
    WITHDRAWN_BY,
    STATE,
    ENDED,
    PROGRESS,
    PLAN,
};

static const char *progress_encode(struct arena *arena, const struct request_progress *progress)
{
    json_t *start_times = json_object();
    EACH (each, progress->start_times) {
        json_object_set_new(start_times, each->name, json_from_text(each->text));
    }
    json_t *waits = json_object();
    EACH (wait, progress->waits) {
        json_object_set_new(waits, wait->thing, json_integer(wait->since));
    }
    SCOPED(json_t) *json =
        json_pack("{sb sb so so so so so sI so so so}", "checked", progress->checked, "takenOver",
                  progress->taken_over, "nodes", json_from_strings(progress->nodes), "drained",
                  json_from_strings(progress->drained), "sent", json_from_strings(progress->sent),
                  "done", json_from_strings(progress->done), "startTimes", start_times,
                  "doubtSince", (json_int_t)progress->doubt_since, "waits", waits, "notes",
                  json_from_strings(progress->notes), "error", json_from_text(progress->error));
    return json_to_text(arena, json);
}

static struct request_progress progress_decode(struct arena *arena, const json_t *json)
{
    struct request_progress progress = {
        .checked = json_get_bool(json, "checked"),
        .taken_over = json_get_bool(json, "takenOver"),
        .nodes = json_get_strings(arena, json, "nodes"),
        .drained = json_get_strings(arena, json, "drained"),
        .sent = json_get_strings(arena, json, "sent"),
        .done = json_get_strings(arena, json, "done"),
        .doubt_since = json_get_int(json, "doubtSince"),
        .notes = json_get_strings(arena, json, "notes"),
        .error = json_get_text(arena, json, "error"),
    };
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (json_object_get(json, "startTimes"), key, value) {
        PUSH(arena, &progress.start_times,
             { .name = text_dup(arena, key), .text = text_dup(arena, json_string_value(value)) });
    }
    json_object_foreach (json_object_get(json, "waits"), key, value) {
        PUSH(arena, &progress.waits, { text_dup(arena, key), json_integer_value(value) });
    }
    return progress;
}

static int read_request(struct store *store, struct arena *arena, const char *const *column,
                        struct node_request *out, struct error *err)
{
    SCOPED(json_t) *progress = NULL;
    SCOPED(json_t) *plan = json_loads(text_or(column[PLAN], ""), 0, NULL);
    if (store_to_json(store, column[PROGRESS], &progress, err) < 0) {
        return -1;
    }
    *out = (struct node_request){
        .id = store_to_int(column[ID]),
        .cluster = column[CLUSTER],
        .nodes = column[NODES],
        .reason = column[REASON],
        .cancel_jobs = store_to_int(column[CANCEL_JOBS]),
        .actor = column[ACTOR],
        .since = store_to_int(column[SINCE]),
        .known_pause = store_to_int(column[KNOWN_PAUSE]),
        .withdrawn_by = column[WITHDRAWN_BY],
        .state = request_state_from_name(column[STATE]),
        .ended = store_to_int(column[ENDED]),
        .progress = progress_decode(arena, progress),
        .plan = plan ? plan_from_json(arena, plan) : NULL,
    };
    return request_kind_from_name(column[KIND], &out->kind)
               ? 0
               : fail(err, ERR_SYSTEM,
                      "request %s is of an unknown kind, \"%s\": upgrade sconverge", column[ID],
                      column[KIND]);
}

static int read_requests(struct store *store, struct arena *arena, const char *sql,
                         const char *value, struct node_requests *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct node_requests){ 0 };
    if (store_query(store, arena, sql, ARGV(value), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        struct node_request request;
        if (read_request(store, arena, row->items, &request, err) < 0) {
            return -1;
        }
        PUSH(arena, out, request);
    }
    return 0;
}

int node_requests_add(struct store *store, struct node_request *request, const char *spec,
                      struct error *err)
{
    SCOPED_ARENA(arena);
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "INSERT INTO node_requests (cluster, kind, nodes, reason, cancel_jobs, actor,"
                    " since, known_pause, state, progress, spec)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'open', ?, ?) RETURNING id",
                    ARGV(request->cluster, request_kind_name(request->kind), request->nodes,
                         request->reason, request->cancel_jobs ? "1" : "0", request->actor,
                         store_from_int(arena, request->since),
                         store_from_int(arena, request->known_pause),
                         progress_encode(arena, &request->progress), spec),
                    &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        request->id = store_to_int(row->items[0]);
    }
    /* Only now, so that the newest row always stays, and SQLite never gives an id twice. */
    return store_run(store, "DELETE FROM node_requests WHERE ended < ?",
                     ARGV(store_from_int(arena, request->since - KEPT_SECONDS)), err);
}

int node_requests_open(struct store *store, struct arena *arena, const char *cluster,
                       struct node_requests *out, struct error *err)
{
    return read_requests(store, arena,
                         SELECT_REQUESTS " WHERE cluster = ? AND ended IS NULL ORDER BY id",
                         cluster, out, err);
}

int node_requests_shown(struct store *store, struct arena *arena, struct node_requests *out,
                        struct error *err)
{
    return read_requests(store, arena,
                         SELECT_REQUESTS
                         " WHERE ended IS NULL OR (state = 'failed' AND ended > ?) ORDER BY id",
                         store_from_int(arena, clock_now() - DAY_SECONDS), out, err);
}

int node_requests_find(struct store *store, struct arena *arena, int64_t id,
                       struct node_request *out, struct error *err)
{
    struct node_requests found;
    if (read_requests(store, arena, SELECT_REQUESTS " WHERE id = ?", store_from_int(arena, id),
                      &found, err) < 0) {
        return -1;
    }
    if (!found.len) {
        return fail(err, ERR_NOT_FOUND,
                    "there is no request %" PRId64 ": `sconverge status` shows the open ones", id);
    }
    *out = found.items[0];
    return 0;
}

int node_requests_spec(struct store *store, struct arena *arena, int64_t id, const char **json,
                       struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT spec FROM node_requests WHERE id = ?",
                    ARGV(store_from_int(arena, id)), &rows, err) < 0) {
        return -1;
    }
    *json = rows.len ? rows.items[0].items[0] : NULL;
    return 0;
}

int node_requests_save(struct store *store, const struct node_request *request,
                       const struct plan *plan, struct error *err)
{
    SCOPED_ARENA(arena);
    const char *id = store_from_int(arena, request->id);
    const char *progress = progress_encode(arena, &request->progress);
    if (!plan) {
        return store_run(store,
                         "UPDATE node_requests SET progress = ?2 WHERE id = ?1 AND progress <> ?2",
                         ARGV(id, progress), err);
    }
    SCOPED(json_t) *json = plan_to_json(plan);
    return store_run(store, "UPDATE node_requests SET progress = ?2, plan = ?3 WHERE id = ?1",
                     ARGV(id, progress, json_to_text(arena, json)), err);
}

struct closing {
    struct store *store;
    const struct node_request *request;
};

static int write_end(void *argument, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct closing *closing = argument;
    const struct node_request *request = closing->request;
    const char *state = request_state_name(request->state);
    struct rows closed = { 0 };
    if (node_requests_save(closing->store, request, NULL, err) < 0 ||
        store_query(closing->store, arena,
                    "UPDATE node_requests SET state = ?, ended = ?, spec = NULL WHERE id = ?"
                    " AND ended IS NULL AND coalesce(withdrawn_by, '') = ? RETURNING id",
                    ARGV(state, store_from_int(arena, clock_now()),
                         store_from_int(arena, request->id), text_or(request->withdrawn_by, "")),
                    &closed, err) < 0) {
        return -1;
    }
    const char *error = request->state == REQUEST_FAILED ? request->progress.error : NULL;
    const struct signature signature = { .cluster = request->cluster,
                                         .actor = text_or(request->withdrawn_by, request->actor) };
    return closed.len ? journal_note(closing->store, &signature, "request",
                                     strf(arena, "request %" PRId64 " has ended: %s: %s%s%s",
                                          request->id, request_title(arena, request), state,
                                          error ? ": " : "", text_or(error, "")),
                                     err)
                      : 0;
}

int node_requests_close(struct store *store, const struct node_request *request, struct error *err)
{
    return store_atomically(store, write_end, &(struct closing){ store, request }, err);
}

int node_requests_withdraw(struct store *store, int64_t id, const char *actor, struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(store,
                     "UPDATE node_requests SET withdrawn_by = ?, plan = NULL"
                     " WHERE id = ? AND ended IS NULL AND withdrawn_by IS NULL",
                     ARGV(actor, store_from_int(arena, id)), err);
}

int node_requests_ignore_pause(struct store *store, int64_t id, int64_t pause_since,
                               struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(store,
                     "UPDATE node_requests SET known_pause = ?, plan = NULL"
                     " WHERE id = ? AND ended IS NULL",
                     ARGV(store_from_int(arena, pause_since), store_from_int(arena, id)), err);
}
