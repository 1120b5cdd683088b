#include "service/http/http_server.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "service/http/address.h"

enum {
    REQUEST_MS = 30 * 1000, /* in total; libmicrohttpd's time-out restarts with every byte */
    QUEUE_MS = 30 * 1000,
    STATUS_DIGITS = 3, /* a worker's answer is the status, then the body */
};

static const struct {
    size_t workers;
    int64_t timeout_seconds;
} lanes[] = {
    [LANE_READ] = { 4, 60 },
    [LANE_WRITE] = { 2, 60 },
    [LANE_CLUSTER] = { 2, 180 },
};

static const struct named_text constant_headers[] = {
    { "Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
      "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
    { "X-Content-Type-Options", "nosniff" },
    { "Referrer-Policy", "no-referrer" },
    { "Cache-Control", "no-store" },
};

enum stage {
    STAGE_READING, /* or idle between requests */
    STAGE_QUEUED,  /* in this stage and the next, the connection is suspended */
    STAGE_WORKING,
    STAGE_ANSWERING,
};

struct exchange {
    TAILQ_ENTRY(exchange) link;
    struct http_server *http_server;
    struct MHD_Connection *connection;
    enum stage stage;
    int64_t deadline_ms;           /* of reading, or of the queue */
    struct http_incoming incoming; /* has no arena between requests */
    struct worker worker;
    struct api_reply reply; /* if its body is NULL, the body is in answer_fd */
    int answer_fd;
    size_t answer_len;
};

static void await_request(struct exchange *exchange)
{
    if (exchange->incoming.arena) {
        exchange->http_server->requests--;
        arena_free(exchange->incoming.arena);
    }
    fd_close(&exchange->answer_fd);
    exchange->incoming = (struct http_incoming){ 0 };
    exchange->stage = STAGE_READING;
    exchange->deadline_ms = clock_monotonic_ms() + REQUEST_MS;
}

void exchange_on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
                            enum MHD_ConnectionNotificationCode code)
{
    struct http_server *http_server = context;
    struct exchange *exchange = *socket_context;
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        await_request(exchange);
        TAILQ_REMOVE(&http_server->exchanges->list, exchange, link);
        free(exchange);
        http_server->must_run_again = true;
        return;
    }
    exchange = *socket_context = malloc(sizeof(*exchange));
    if (!exchange) {
        abort();
    }
    *exchange =
        (struct exchange){ .http_server = http_server, .connection = connection, .answer_fd = -1 };
    await_request(exchange);
    TAILQ_INSERT_TAIL(&http_server->exchanges->list, exchange, link);
}

void exchange_on_completion(void *context, struct MHD_Connection *connection,
                            void **request_context, enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    if (*request_context) {
        await_request(*request_context);
    }
}

static enum MHD_Result note_value(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    struct http_incoming *incoming = context;
    struct arena *arena = incoming->arena;
    value = text_trim(arena, text_or(value, ""));
    if (kind == MHD_HEADER_KIND) {
        PUSH(arena, &incoming->call.headers, { text_lower(arena, name), value });
    } else {
        PUSH(arena, &incoming->call.query, { text_dup(arena, name), value });
    }
    return MHD_YES;
}

static void begin_visit(struct exchange *exchange, const char *method, const char *path)
{
    struct arena *arena = arena_new();
    const union MHD_ConnectionInfo *peer =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    exchange->incoming = (struct http_incoming){
        .arena = arena,
        .call.method = text_dup(arena, method),
        .call.path = text_dup(arena, path),
        .call.body.arena = arena,
        .call.peer = address_host(arena, peer ? peer->client_addr : NULL),
        .on_loopback = exchange->http_server->on_loopback,
    };
    exchange->http_server->requests++;
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, note_value,
                              &exchange->incoming);
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, note_value,
                              &exchange->incoming);
}

static void add_headers(struct MHD_Response *response, const struct route *route, unsigned status)
{
    const char *type = status < MHD_HTTP_BAD_REQUEST ? route->type : NULL;
    MHD_add_response_header(response, "Content-Type", text_or(type, "application/json"));
    for (size_t i = 0; i < COUNT_OF(constant_headers); i++) {
        MHD_add_response_header(response, constant_headers[i].name, constant_headers[i].text);
    }
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED) {
        MHD_add_response_header(response, "Allow", route->method);
    } else if (status == MHD_HTTP_UNAUTHORIZED && route->access != ACCESS_WEBHOOK) {
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer realm=\"sconverge\"");
    }
}

static enum MHD_Result send_reply(struct exchange *exchange, struct api_reply reply)
{
    struct MHD_Response *response =
        reply.body ? MHD_create_response_from_buffer(strlen(reply.body), (void *)reply.body,
                                                     MHD_RESPMEM_MUST_COPY)
                   : MHD_create_response_from_fd_at_offset64(exchange->answer_len - STATUS_DIGITS,
                                                             exchange->answer_fd, STATUS_DIGITS);
    if (!response) {
        return MHD_NO;
    }
    exchange->answer_fd = -1; /* the response closes it */
    exchange->stage = STAGE_ANSWERING;
    add_headers(response, exchange->incoming.route, reply.status);
    enum MHD_Result result = MHD_queue_response(exchange->connection, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

static void join_queue(struct exchanges *exchanges, struct exchange *exchange)
{
    exchange->stage = STAGE_QUEUED;
    exchange->deadline_ms = clock_monotonic_ms() + QUEUE_MS;
    TAILQ_REMOVE(&exchanges->list, exchange, link);
    TAILQ_INSERT_TAIL(&exchanges->list, exchange, link);
    MHD_suspend_connection(exchange->connection);
}

/* Called for the headers, for each piece of the body, at its end, and again after a resume. */
enum MHD_Result exchange_on_request(void *context, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *bytes, size_t *len, void **request_context)
{
    (void)version;
    struct exchanges *all = ((struct http_server *)context)->exchanges;
    struct exchange *exchange = *request_context;
    if (!exchange) {
        exchange = *request_context =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        begin_visit(exchange, method, path);
        struct api_reply refusal = routes_admit(all->routes, all->service, &exchange->incoming);
        return refusal.status ? send_reply(exchange, refusal) : MHD_YES;
    }
    if (*len) {
        routes_feed(&exchange->incoming, bytes, *len);
        *len = 0;
        return MHD_YES;
    }
    if (exchange->stage == STAGE_READING) {
        exchange->reply = routes_answer(all->routes, all->service, &exchange->incoming);
    }
    if (exchange->reply.status) {
        return send_reply(exchange, exchange->reply);
    }
    join_queue(all, exchange);
    return MHD_YES;
}

static void resume(struct exchange *exchange, struct api_reply reply)
{
    exchange->reply = reply;
    exchange->stage = STAGE_ANSWERING;
    exchange->http_server->must_run_again = true;
    MHD_resume_connection(exchange->connection);
}

static const char *run_handler(struct arena *arena, void *argument)
{
    struct exchange *exchange = argument;
    struct http_incoming *incoming = &exchange->incoming;
    FILE *answer = incoming->call.answer = fdopen(WORKER_ANSWER_FD, "w");
    if (!answer || fseek(answer, STATUS_DIGITS, SEEK_SET) < 0) {
        return "";
    }
    struct api_reply reply =
        incoming->route->handler(arena, exchange->http_server->exchanges->service, &incoming->call);
    /* What the worker returns is written at the start. A body replaces all that was written. */
    if ((reply.body && ftruncate(WORKER_ANSWER_FD, 0) < 0) ||
        lseek(WORKER_ANSWER_FD, 0, SEEK_SET) < 0) {
        return "";
    }
    return strf(arena, "%u%s", reply.status, text_or(reply.body, ""));
}

static int start_handler(const struct exchanges *all, struct exchange *exchange, struct error *err)
{
    const struct http_incoming *incoming = &exchange->incoming;
    bool on_disk = api_answer_may_be_long(incoming->arena, &incoming->call);
    return worker_start_in(&exchange->worker,
                           on_disk ? all->service->settings->run.state_dir : NULL, run_handler,
                           exchange, lanes[incoming->route->lane].timeout_seconds * 1000, err);
}

static void start_worker(struct exchanges *all, struct exchange *exchange)
{
    struct arena *arena = exchange->incoming.arena;
    enum lane lane = exchange->incoming.route->lane;
    struct error err;
    if (clock_monotonic_ms() >= exchange->deadline_ms) {
        resume(exchange, reply_error(arena, MHD_HTTP_SERVICE_UNAVAILABLE,
                                     "the service is busy with other requests, and has not begun "
                                     "this one: try again"));
    } else if (all->working[lane] >= lanes[lane].workers) {
        return;
    } else if (start_handler(all, exchange, &err) < 0) {
        resume(exchange, reply_error(arena, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err.message));
    } else {
        all->working[lane]++;
        exchange->stage = STAGE_WORKING;
    }
}

static void reap_worker(struct exchanges *all, struct exchange *exchange, int64_t *wake_ms)
{
    struct arena *arena = exchange->incoming.arena;
    const struct route *route = exchange->incoming.route;
    struct worker_end end;
    if (!worker_poll(&exchange->worker, arena, wake_ms, &end)) {
        return;
    }
    all->working[route->lane]--;
    char digits[STATUS_DIGITS + 1] = "";
    int64_t status = 0;
    if (!end.failure && read(end.answer_fd, digits, STATUS_DIGITS) == STATUS_DIGITS &&
        text_to_int(digits, &status)) {
        exchange->answer_fd = end.answer_fd;
        exchange->answer_len = end.answer_len;
        resume(exchange, (struct api_reply){ .status = (unsigned)status });
        return;
    }
    fd_close(&end.answer_fd);
    const char *message = strf(arena, "the process for %s %s %s", route->method, route->path,
                               text_or(end.failure, "gave no answer"));
    log_event(LOG_ERROR, NULL, "%s", message);
    resume(
        exchange,
        reply_error(arena, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s%s", message,
                    route->access == ACCESS_WRITE ? ": history shows whether it took effect" : ""));
}

/* libmicrohttpd then sees the end of the stream, and closes the connection. */
static void hang_up(struct exchange *exchange)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    shutdown(info->connect_fd, SHUT_RDWR);
    exchange->deadline_ms = INT64_MAX;
}

void exchanges_tend(struct exchanges *exchanges, int64_t *wake_ms)
{
    struct exchange *exchange = NULL;
    TAILQ_FOREACH(exchange, &exchanges->list, link)
    {
        if (exchange->stage == STAGE_WORKING) {
            reap_worker(exchanges, exchange, wake_ms);
        }
    }
    TAILQ_FOREACH(exchange, &exchanges->list, link)
    {
        if (exchange->stage == STAGE_QUEUED) {
            start_worker(exchanges, exchange);
        } else if (exchange->stage == STAGE_READING &&
                   clock_monotonic_ms() >= exchange->deadline_ms) {
            hang_up(exchange);
        }
        if (exchange->stage != STAGE_ANSWERING) {
            wake_by(wake_ms, exchange->stage == STAGE_WORKING ? worker_wake_ms(&exchange->worker)
                                                              : exchange->deadline_ms);
        }
    }
}

void exchanges_abandon(struct exchanges *exchanges)
{
    struct exchange *exchange = NULL;
    TAILQ_FOREACH(exchange, &exchanges->list, link)
    {
        if (exchange->stage == STAGE_QUEUED || exchange->stage == STAGE_WORKING) {
            worker_cancel(&exchange->worker);
            resume(exchange, reply_error(exchange->incoming.arena, MHD_HTTP_SERVICE_UNAVAILABLE,
                                         "the service is stopping"));
        }
    }
}
