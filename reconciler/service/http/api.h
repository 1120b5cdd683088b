/*
 * What the handlers of the API's routes share, and those that only read. docs/reference/api.md
 * describes the routes. Handlers block, so call them only in a worker.
 */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "service/fleet_status.h"

struct http_call {
    const char *method, *path;
    struct named_texts headers; /* their names are in lower case */
    struct named_texts query;   /* a name may repeat; no value is NULL */
    struct buf body;
    const char *peer;  /* its address, for the log */
    const char *actor; /* the name of its token; NULL without one */
    FILE *answer;      /* a handler may write its body here, and return a reply that has none */
    bool may_write;    /* its token is not read-only */
    bool service_has_tokens;
};

struct api_reply {
    unsigned status;
    const char *body;
};

/* An error as JSON. It does not block. */
struct api_reply reply_error(struct arena *arena, unsigned status, const char *format, ...)
    PRINTF(3, 4);

/* The same, with the status that fits the error's kind. */
struct api_reply reply_failure(struct arena *arena, const struct error *err);

/* The JSON object of a POST. `keys` is for the error. Release *out, also after a failure. */
MUST_CHECK int api_read_body(const struct http_call *call, const char *keys, json_t **out,
                             struct error *err);

/*
 * Refuses a name that is not among the words of `known`. Ignoring a misspelt "cluster" would select
 * every cluster.
 */
MUST_CHECK int api_check_known(struct arena *arena, const char *what, const char *name,
                               const char *known, struct error *err);

/* Is it a call for more history than should be held in memory? It does not block. */
bool api_answer_may_be_long(struct arena *arena, const struct http_call *call);

typedef struct api_reply api_handler(struct arena *arena, const struct service *service,
                                     const struct http_call *call);

api_handler api_status, api_history, api_metrics;
