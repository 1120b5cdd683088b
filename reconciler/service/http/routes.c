#include "service/http/routes.h"

#include <microhttpd.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/fs.h"
#include "base/http.h"
#include "base/log.h"
#include "base/url.h"
#include "service/http/api_control.h"
#include "service/http/api_requests.h"
#include "service/http/metrics.h"
#include "service/http/page_modules.h"
#include "service/http/tokens.h"

enum {
    MOST_BODY_BYTES = 256 * 1024,
    MOST_WEBHOOK_BYTES = 2 * 1024 * 1024,
    LINES_PER_WINDOW = 10,
    WINDOW_MS = 10 * 60 * 1000,
};

/* Limits how many refusals are logged, or else any client could fill the log. */
struct throttle {
    int64_t until_ms;
    unsigned lines;
};

struct routes {
    struct arena *arena;
    struct tokens tokens;
    struct secret *webhook_secret; /* may be NULL */
    const char *public_host;       /* may be NULL */
    struct throttle webhook_log, token_log;
};

static struct api_reply answer_ready(struct arena *arena, const struct service *service,
                                     const struct http_call *call)
{
    (void)call;
    if (service->cut_off) {
        return reply_error(arena, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "not ready: the service cannot use its database; its log says why");
    }
    return service->ready ? (struct api_reply){ MHD_HTTP_OK, "ready\n" }
                          : reply_error(arena, MHD_HTTP_SERVICE_UNAVAILABLE,
                                        "not ready: the service has read no commit yet, or is "
                                        "stopping; its log says which");
}

static struct api_reply answer_module(struct arena *arena, const struct service *service,
                                      const struct http_call *call)
{
    (void)arena, (void)service;
    return (struct api_reply){ MHD_HTTP_OK, page_module_find(call->path) };
}

EMBED(index_html, "reconciler/service/page/index.html");
EMBED(page_css, "reconciler/service/page/page.css");
EMBED(page_js, "reconciler/service/page/page.js");

#define TEXT(subtype) "text/" subtype "; charset=utf-8"

static const struct route table[] = {
    { "GET", "/", ACCESS_OPEN, .type = TEXT("html"), .text = index_html },
    { "GET", "/page.css", ACCESS_OPEN, .type = TEXT("css"), .text = page_css },
    { "GET", "/page.js", ACCESS_OPEN, .type = TEXT("javascript"), .text = page_js },
    { "GET", "/healthz", ACCESS_OPEN, .type = TEXT("plain"), .text = "ok\n" },
    { "GET", "/readyz", ACCESS_OPEN, .type = TEXT("plain"), .handler = answer_ready },
    { "GET", "/metrics", ACCESS_READ, LANE_READ, METRICS_CONTENT_TYPE, .handler = api_metrics },
    { "GET", "/api/v1/status", ACCESS_READ, LANE_READ, .handler = api_status },
    { "GET", "/api/v1/history", ACCESS_READ, LANE_READ, .handler = api_history },
    { "POST", "/api/v1/approve", ACCESS_WRITE, LANE_WRITE, .handler = api_approve },
    { "POST", "/api/v1/resolve", ACCESS_WRITE, LANE_CLUSTER, .handler = api_resolve },
    { "POST", "/api/v1/pause", ACCESS_WRITE, LANE_WRITE, .handler = api_pause },
    { "POST", "/api/v1/unpause", ACCESS_WRITE, LANE_WRITE, .handler = api_unpause },
    { "POST", "/api/v1/request", ACCESS_WRITE, LANE_WRITE, .handler = api_request },
    { "POST", "/api/v1/withdraw", ACCESS_WRITE, LANE_WRITE, .handler = api_withdraw },
    { "GET", "/api/v1/requests", ACCESS_READ, LANE_READ, .handler = api_requests },
    { "POST", "/webhook", ACCESS_WEBHOOK, .type = TEXT("plain"), .text = "accepted\n" },
};

static const struct route module_route = { "GET", "/js/", ACCESS_OPEN, .type = TEXT("javascript"),
                                           .handler = answer_module };

static int read_settings(struct routes *routes, const struct service_settings *settings,
                         struct error *err)
{
    const struct listening *listening = &settings->listening;
    if (secret_check_path("--tokens", listening->tokens_file, err) < 0) {
        return -1;
    }
    if (listening->tokens_file &&
        tokens_read(routes->arena, listening->tokens_file, &routes->tokens, err) < 0) {
        return error_prefix(err, "--tokens");
    }
    if (listening->webhook_secret_file &&
        secret_load("--webhook-secret-file", listening->webhook_secret_file,
                    &routes->webhook_secret, err) < 0) {
        return -1;
    }
    if (settings->public_url) {
        routes->public_host = url_parse(routes->arena, settings->public_url).host;
    }
    return 0;
}

int routes_open(const struct service_settings *settings, struct routes **out, struct error *err)
{
    struct arena *arena = arena_new();
    struct routes *routes = NEW(arena, struct routes);
    routes->arena = arena;
    if (read_settings(routes, settings, err) < 0) {
        routes_close(routes);
        return -1;
    }
    *out = routes;
    return 0;
}

void routes_close(struct routes *routes)
{
    if (routes) {
        secret_free(routes->webhook_secret);
        arena_free(routes->arena);
    }
}

bool routes_have_tokens(const struct routes *routes)
{
    return routes->tokens.len > 0;
}

static void log_refusal(struct throttle *throttle, const struct http_incoming *incoming,
                        const char *cause)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms >= throttle->until_ms) {
        *throttle = (struct throttle){ .until_ms = now_ms + WINDOW_MS };
    }
    if (throttle->lines < LINES_PER_WINDOW) {
        bool last = ++throttle->lines == LINES_PER_WINDOW;
        log_event(LOG_WARNING, NULL, "refused %s %s from %s: %s%s", incoming->route->method,
                  incoming->route->path, incoming->call.peer, cause,
                  last ? " (more such refusals are not logged for some minutes)" : "");
    }
}

static struct api_reply refuse(struct routes *routes, struct service *service,
                               const struct http_incoming *incoming, unsigned status,
                               const char *cause)
{
    if (incoming->route->access == ACCESS_WEBHOOK) {
        service->counters.refused_webhooks++;
        log_refusal(&routes->webhook_log, incoming, cause);
    } else if (incoming->route->access == ACCESS_WRITE ||
               named_text_find(incoming->call.headers, "authorization")) {
        log_refusal(&routes->token_log, incoming, cause);
    }
    return reply_error(incoming->arena, status, "%s", cause);
}

/*
 * NULL if the request has none. Another scheme, such as Basic, is meant for a proxy, and ignored.
 */
static const char *bearer_token(const struct http_call *call)
{
    static const char scheme[] = "Bearer ";
    const char *value = named_text_find(call->headers, "authorization");
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0) {
        return NULL;
    }
    value += strlen(scheme);
    return value + strspn(value, " ");
}

/*
 * Why this read needs a token, or NULL if it needs none. A loopback socket does not prove that the
 * client is on this machine: a web page can point its own name at 127.0.0.1 (DNS rebinding), and a
 * proxy can forward anyone.
 */
static const char *why_not_local(const struct routes *routes, const struct http_incoming *incoming)
{
    const struct named_texts headers = incoming->call.headers;
    const char *authority = text_or(named_text_find(headers, "host"), "");
    const char *host =
        url_parse(incoming->arena, strf(incoming->arena, "http://%s/", authority)).host;
    if (!incoming->on_loopback) {
        return "the service listens beyond loopback";
    }
    if (host && text_equal_nocase(host, routes->public_host)) {
        return NULL;
    }
    if (!http_host_is_loopback(host)) {
        return "its Host header is neither loopback nor that of --public-url";
    }
    bool proxied = named_text_find(headers, "forwarded") || named_text_find(headers, "x-real-ip") ||
                   named_text_find(headers, "x-forwarded-for");
    return proxied ? "it came through a proxy, and not for the host of --public-url" : NULL;
}

/*
 * A page of another site has no token to send, unless a proxy adds one for whoever has logged in
 * there. A browser says which site a request is from, though only to HTTPS and loopback. Elsewhere,
 * it lets no other site send JSON's Content-Type without CORS headers, and we send none.
 */
static bool is_cross_site(const struct http_call *call)
{
    static const char json[] = "application/json";
    const char *site = named_text_find(call->headers, "sec-fetch-site");
    const char *type = text_or(named_text_find(call->headers, "content-type"), "");
    if (site) {
        return !text_equal(site, "same-origin") && !text_equal(site, "none");
    }
    return named_text_find(call->headers, "origin") && strncasecmp(type, json, strlen(json)) != 0;
}

static struct api_reply admit_user(struct routes *routes, struct service *service,
                                   struct http_incoming *incoming)
{
    struct arena *arena = incoming->arena;
    bool writes = incoming->route->access == ACCESS_WRITE;
    const char *presented = bearer_token(&incoming->call);
    const char *no_tokens = routes->tokens.len ? NULL : "the service has none: give it --tokens";
    incoming->call.service_has_tokens = routes_have_tokens(routes);
    if (writes && is_cross_site(&incoming->call)) {
        return refuse(
            routes, service, incoming, MHD_HTTP_FORBIDDEN,
            "a browser sent this write for a page of another site; use the service's own page");
    }
    if (!presented) {
        const char *why = writes ? "it is a write" : why_not_local(routes, incoming);
        const char *fix = "send `Authorization: Bearer TOKEN`, or give the command --token-file or "
                          "$SCONVERGE_TOKEN";
        return why ? refuse(routes, service, incoming, MHD_HTTP_UNAUTHORIZED,
                            strf(arena, "this request needs a token, because %s; %s", why,
                                 text_or(no_tokens, fix)))
                   : (struct api_reply){ 0 };
    }
    const struct token *token = tokens_find(routes->tokens, presented);
    if (!token) {
        const char *fix = "use one from the service's --tokens file, which SIGHUP reads again";
        return refuse(routes, service, incoming, MHD_HTTP_UNAUTHORIZED,
                      strf(arena, "the token is unknown; %s", text_or(no_tokens, fix)));
    }
    if (writes && token->read_only) {
        return refuse(
            routes, service, incoming, MHD_HTTP_FORBIDDEN,
            strf(arena, "the token of %s is read-only; use one that may write", token->name));
    }
    incoming->call.actor = text_dup(arena, token->name);
    incoming->call.may_write = !token->read_only;
    return (struct api_reply){ 0 };
}

static struct api_reply admit_webhook(struct routes *routes, struct service *service,
                                      struct http_incoming *incoming)
{
    struct error err;
    if (!routes->webhook_secret) {
        return refuse(routes, service, incoming, MHD_HTTP_FORBIDDEN,
                      "this service takes no webhooks: give it --webhook-secret-file");
    }
    if (webhook_begin(incoming->arena, routes->webhook_secret, incoming->call.headers,
                      &incoming->webhook, &err) < 0) {
        return refuse(routes, service, incoming, MHD_HTTP_UNAUTHORIZED, err.message);
    }
    return (struct api_reply){ 0 };
}

static size_t body_limit(const struct http_incoming *incoming)
{
    return incoming->webhook ? MOST_WEBHOOK_BYTES : incoming->call.actor ? MOST_BODY_BYTES : 0;
}

static struct api_reply check_size(struct routes *routes, struct service *service,
                                   const struct http_incoming *incoming, size_t bytes)
{
    size_t limit = body_limit(incoming);
    if (bytes <= limit) {
        return (struct api_reply){ 0 };
    }
    return refuse(
        routes, service, incoming, MHD_HTTP_CONTENT_TOO_LARGE,
        limit ? strf(incoming->arena, "the body is larger than the limit of %zu KiB", limit / 1024)
              : "this request takes no body");
}

static struct api_reply find_route(struct http_incoming *incoming)
{
    const struct http_call *call = &incoming->call;
    struct strings paths = { 0 };
    incoming->route = page_module_find(call->path) ? &module_route : NULL;
    for (const struct route *route = table; route < table + COUNT_OF(table); route++) {
        incoming->route = text_equal(route->path, call->path) ? route : incoming->route;
        PUSH(incoming->arena, &paths, route->path);
    }
    if (!incoming->route) {
        return reply_error(incoming->arena, MHD_HTTP_NOT_FOUND, "no such path; there are %s",
                           strings_join(incoming->arena, paths, ", "));
    }
    if (!text_equal(text_equal(call->method, "HEAD") ? "GET" : call->method,
                    incoming->route->method)) {
        return reply_error(incoming->arena, MHD_HTTP_METHOD_NOT_ALLOWED, "use %s for %s",
                           incoming->route->method, incoming->route->path);
    }
    return (struct api_reply){ 0 };
}

struct api_reply routes_admit(struct routes *routes, struct service *service,
                              struct http_incoming *incoming)
{
    struct api_reply refusal = find_route(incoming);
    if (!refusal.status && incoming->route->access != ACCESS_OPEN) {
        refusal = incoming->route->access == ACCESS_WEBHOOK
                      ? admit_webhook(routes, service, incoming)
                      : admit_user(routes, service, incoming);
    }
    const char *length = named_text_find(incoming->call.headers, "content-length");
    int64_t declared = 0;
    if (refusal.status || !length || !text_to_int(length, &declared)) {
        return refusal;
    }
    return check_size(routes, service, incoming, (size_t)declared);
}

void routes_feed(struct http_incoming *incoming, const char *bytes, size_t len)
{
    /* A chunked body declares no size, and libmicrohttpd lets us answer only at its end. */
    incoming->body_bytes += len;
    if (incoming->body_bytes > body_limit(incoming)) {
        return;
    }
    if (incoming->webhook) {
        webhook_feed(incoming->webhook, bytes, len);
    } else {
        buf_append(&incoming->call.body, bytes, len);
    }
}

struct api_reply routes_answer(struct routes *routes, struct service *service,
                               struct http_incoming *incoming)
{
    const struct route *route = incoming->route;
    struct error err;
    struct api_reply refusal = check_size(routes, service, incoming, incoming->body_bytes);
    if (refusal.status || route->lane != LANE_NONE) {
        return refusal;
    }
    if (!incoming->webhook) {
        return route->handler ? route->handler(incoming->arena, service, &incoming->call)
                              : (struct api_reply){ MHD_HTTP_OK, route->text };
    }
    if (webhook_verify(incoming->webhook, &err) < 0) {
        return refuse(routes, service, incoming, MHD_HTTP_UNAUTHORIZED, err.message);
    }
    service->counters.webhooks++;
    service->woken = true;
    return (struct api_reply){ MHD_HTTP_ACCEPTED, route->text };
}
