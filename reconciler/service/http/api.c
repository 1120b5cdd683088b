#include "service/http/api.h"

#include <microhttpd.h>
#include <string.h>

#include "base/clock.h"
#include "base/process.h"
#include "engine/control.h"
#include "report/history.h"
#include "report/json.h"
#include "report/status.h"
#include "service/fleet_status.h"
#include "service/http/metrics.h"

enum {
    DEFAULT_EVENTS = 100
};

struct api_reply reply_error(struct arena *arena, unsigned status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = vstrf(arena, format, args);
    va_end(args);
    return (struct api_reply){ status, report_error_json(arena, message, NULL) };
}

struct api_reply reply_failure(struct arena *arena, const struct error *err)
{
    unsigned status = err->kind == ERR_USAGE       ? MHD_HTTP_BAD_REQUEST
                      : err->kind == ERR_NOT_FOUND ? MHD_HTTP_NOT_FOUND
                      : err->kind == ERR_INVALID   ? MHD_HTTP_CONFLICT
                                                   : MHD_HTTP_INTERNAL_SERVER_ERROR;
    return reply_error(arena, status, "%s", err->message);
}

int api_read_body(const struct http_call *call, const char *keys, json_t **out, struct error *err)
{
    json_error_t fault;
    *out = json_loadb(buf_text(&call->body), call->body.len, JSON_REJECT_DUPLICATES, &fault);
    if (call->query.len || !json_is_object(*out)) {
        return fail(err, ERR_USAGE, "send no query, and as the body a JSON object with %s%s%s",
                    keys, *out ? "" : ": ", *out ? "" : fault.text);
    }
    return 0;
}

int api_check_known(struct arena *arena, const char *what, const char *name, const char *known,
                    struct error *err)
{
    const struct strings names = strings_split(arena, known, " ");
    if (strings_contain(names, name)) {
        return 0;
    }
    return fail(err, ERR_USAGE, "unknown %s \"%s\"; this request takes %s", what, name,
                text_or(strings_join(arena, names, ", "), "none"));
}

struct query {
    struct selector selector;
    bool brief;
    struct history_words words;
    struct history_query history;
};

/* Where the value of a filter of the history goes, or NULL if it has no filter of that name. */
static const char **filter_named(struct history_words *words, const char *name)
{
    const struct {
        const char *name;
        const char **value;
    } filters[] = {
        { "nodes", &words->nodes }, { "key", &words->key },     { "commit", &words->commit },
        { "since", &words->since }, { "until", &words->until },
    };
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        if (text_equal(filters[i].name, name)) {
            return filters[i].value;
        }
    }
    return NULL;
}

static int read_history_parameter(const char *name, const char *value, struct query *query,
                                  struct error *err)
{
    const char **filter = filter_named(&query->words, name);
    if (filter) {
        *filter = value;
        return 0;
    }
    struct history_query *history = &query->history;
    int64_t *number = text_equal(name, "after")    ? &history->after
                      : text_equal(name, "before") ? &history->before
                                                   : &history->limit;
    history->earliest |= number == &history->after;
    return text_to_int(value, number) && *number >= 0
               ? 0
               : fail(err, ERR_USAGE, "%s must be a whole number, not \"%s\"", name, value);
}

static int read_parameter(struct arena *arena, const char *name, const char *value,
                          struct query *query, struct error *err)
{
    if (text_equal(name, "cluster")) {
        PUSH(arena, &query->selector.names, value);
    } else if (text_equal(name, "selector")) {
        if (*value == '=' || !strchr(value, '=')) {
            return fail(err, ERR_USAGE, "selector must be KEY=VALUE, not \"%s\"", value);
        }
        PUSH(arena, &query->selector.labels, value);
    } else if (text_equal(name, "brief")) {
        query->brief = text_equal(value, "1");
        if (!query->brief && !text_equal(value, "0")) {
            return fail(err, ERR_USAGE, "brief must be 1 or 0, not \"%s\"", value);
        }
    } else {
        return read_history_parameter(name, value, query, err);
    }
    return 0;
}

static int read_query(struct arena *arena, const struct http_call *call, const char *known,
                      struct query *out, struct error *err)
{
    *out =
        (struct query){ .words = { .prefix = "", .utc = true }, .history.limit = DEFAULT_EVENTS };
    EACH (pair, call->query) {
        if (api_check_known(arena, "parameter", pair->name, known, err) < 0 ||
            (*pair->text && read_parameter(arena, pair->name, pair->text, out, err) < 0)) {
            return -1;
        }
    }
    return 0;
}

static int read_fleet_pause(struct arena *arena, const struct service *service, struct pause *out,
                            struct error *err)
{
    SCOPED_STORE *store = NULL;
    return store_open(service->settings->run.state_dir, false, &store, err) < 0
               ? -1
               : pauses_load(store, arena, EVERY_CLUSTER, out, err);
}

/* What the page needs to offer an action, and to print a command that does the same. */
static json_t *access_json(struct arena *arena, const struct service *service,
                           const struct http_call *call)
{
    const char *state_dir = service->settings->run.state_dir;
    return json_pack("{sb so sb so so so}", "hasTokens", call->service_has_tokens, "tokenName",
                     json_from_text(call->actor), "mayWrite", call->may_write, "runsAs",
                     json_from_text(process_actor(arena)), "stateDir", json_from_text(state_dir),
                     "database", json_from_text(store_is_shared() ? store_place(state_dir) : NULL));
}

static json_t *service_json(struct arena *arena, const struct service *service,
                            const struct origin *origin, struct pause pause)
{
    const struct service_settings *settings = service->settings;
    json_t *json = json_object();
    json_object_set_new(json, "version", json_from_text(settings->version));
    json_object_set_new(json, "repository", json_from_text(origin->repository));
    json_object_set_new(json, "branch", json_from_text(origin->branch));
    json_object_set_new(json, "revision", json_from_text(origin->revision));
    json_object_set_new(json, "subject", json_from_text(origin->subject));
    json_object_set_new(json, "author", json_from_text(origin->author));
    json_object_set_new(json, "fetched", report_time_json(arena, origin->fetched));
    json_object_set_new(json, "fetchingSince", report_time_json(arena, origin->fetching_since));
    json_object_set_new(json, "time", report_time_json(arena, clock_now()));
    json_object_set_new(json, "problem", json_from_text(origin->problem));
    json_object_set_new(json, "errors",
                        json_from_strings(strings_split(arena, origin->errors, "\n")));
    json_object_set_new(json, "intervalSeconds", json_integer(settings->interval_seconds));
    json_object_set_new(json, "selector", json_from_strings(settings->selector.labels));
    json_object_set_new(json, "paused", report_pause_json(arena, pause));
    return json;
}

struct api_reply api_status(struct arena *arena, const struct service *service,
                            const struct http_call *call)
{
    struct query query;
    struct fleet_status fleet_status;
    struct pause pause = { 0 };
    struct error err;
    if (read_query(arena, call, "cluster selector brief", &query, &err) < 0 ||
        fleet_status_select(arena, service, &query.selector, &fleet_status, &err) < 0 ||
        read_fleet_pause(arena, service, &pause, &err) < 0) {
        return reply_failure(arena, &err);
    }
    json_t *about = service_json(arena, service, &fleet_status.origin, pause);
    json_object_set_new(about, "access", access_json(arena, service, call));
    return (struct api_reply){ MHD_HTTP_OK, report_service_json(arena, about, fleet_status.clusters,
                                                                query.brief) };
}

/* A deleted cluster still has history, so a name is unknown only if it has no events either. */
static int choose_clusters(struct arena *arena, const struct service *service, struct store *store,
                           struct query *query, struct error *err)
{
    struct fleet_status fleet_status;
    struct selector unknown = { 0 };
    if (query->selector.labels.len) {
        if (fleet_status_select(arena, service, &query->selector, &fleet_status, err) < 0) {
            return -1;
        }
        query->history.clusters = status_names(arena, fleet_status.clusters);
        return 0;
    }
    query->history.clusters = query->selector.names;
    if (history_find_unknown(store, arena, query->selector.names, &unknown.names, err) < 0) {
        return -1;
    }
    return unknown.names.len ? fleet_status_select(arena, service, &unknown, &fleet_status, err)
                             : 0;
}

#define HISTORY_PARAMETERS "cluster selector limit nodes key commit since until after before"

bool api_answer_may_be_long(struct arena *arena, const struct http_call *call)
{
    struct query query;
    struct error refused_by_the_handler;
    return read_query(arena, call, HISTORY_PARAMETERS, &query, &refused_by_the_handler) == 0 &&
           (!query.history.limit || query.history.limit > HISTORY_PAGE);
}

struct api_reply api_history(struct arena *arena, const struct service *service,
                             const struct http_call *call)
{
    SCOPED_STORE *store = NULL;
    struct query query;
    struct error err;
    if (read_query(arena, call, HISTORY_PARAMETERS, &query, &err) < 0 ||
        history_parse(arena, &query.words, &query.history, &err) < 0 ||
        (store_open(service->settings->run.state_dir, false, &store, &err) < 0 &&
         err.kind != ERR_NOT_FOUND) ||
        choose_clusters(arena, service, store, &query, &err) < 0) {
        return reply_failure(arena, &err);
    }
    struct history_report report = { .stream = call->answer, .json = true };
    if (report_history(&report, history_in_store(store), &query.history, &err) < 0) {
        return reply_error(arena, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", err.message);
    }
    return (struct api_reply){ .status = MHD_HTTP_OK };
}

struct api_reply api_metrics(struct arena *arena, const struct service *service,
                             const struct http_call *call)
{
    (void)call;
    struct fleet_status fleet_status;
    struct error err;
    bool readable = fleet_status_read(arena, service, &fleet_status, &err) == 0;
    return (struct api_reply){ MHD_HTTP_OK,
                               metrics_render(arena, service, readable ? &fleet_status : NULL) };
}
