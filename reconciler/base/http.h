/*
 * HTTP requests, by libcurl. Each has a deadline and a size cap, and follows no redirect. A URL may
 * hold a secret, so no message from here has more of one than its host.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct http;

/* It keeps connections open between requests. libcurl starts on first use. */
struct http *http_new(void);
void http_free(struct http *http);
#define SCOPED_HTTP __attribute__((cleanup(http_release))) struct http
void http_release(struct http **http);

struct http_request {
    const char *method, *url;
    const char *const *headers; /* "Name: value"; ends with NULL; may be NULL */
    const char *json;           /* the body; may be NULL */
    int64_t timeout_ms;
    /* The certificate authorities to trust. NULL is $SSL_CERT_FILE, or else the system's. */
    const char *ca_file;
    size_t most_mib; /* the largest body to accept; 0 means 16 */
};

struct http_response {
    int status;
    const char *body;
    int64_t retry_after_seconds; /* 0 if the server named none */
    bool maybe_sent;             /* also after a failure: the server may have acted on it */
};

/* Returns 0 for any HTTP status. It fails, with ERR_UNREACHABLE, if no complete response comes. */
MUST_CHECK int http_send(struct http *http, struct arena *arena, const struct http_request *request,
                         struct http_response *out, struct error *err);

/* A header of the last response, or NULL. It is valid until the next call on `http`. */
const char *http_response_header(struct http *http, const char *name);

/* Takes only an https URL, or an http one to this machine, with no login and no fragment. */
MUST_CHECK int http_check_url(const char *url, struct error *err);
/* The same for a URL that paths are appended to, which may have no query either. */
MUST_CHECK int http_check_base_url(const char *url, struct error *err);
/* Is it "localhost" or a loopback address? It takes NULL, and asks no resolver. */
bool http_host_is_loopback(const char *host);
/* Percent-encodes a query's value or one segment of a path. */
char *http_escape(struct arena *arena, const char *text);
