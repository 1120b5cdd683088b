#include "service/http/api_requests.h"

#include <inttypes.h>
#include <microhttpd.h>

#include "base/log.h"
#include "engine/request_control.h"
#include "report/json.h"
#include "service/fleet_status.h"

/* With `for_passes`, it also refuses a cluster whose requests no pass would carry on. */
static int check_cluster(struct arena *arena, const struct service *service, const char *name,
                         bool for_passes, struct error *err)
{
    struct fleet_status fleet_status;
    const struct selector selector = { .names = { &name, 1, 1 } };
    if (fleet_status_select(arena, service, &selector, &fleet_status, err) < 0) {
        return -1;
    }
    EACH (status, fleet_status.clusters) {
        if (for_passes && !status->has_spec) {
            return fail(err, ERR_INVALID,
                        "the service makes no pass over %s, as it has no valid spec of it: mend "
                        "that, or run the command without --server",
                        name);
        }
    }
    return 0;
}

static int read_request(struct arena *arena, const struct http_call *call, struct node_request *out,
                        struct error *err)
{
    SCOPED(json_t) *body = NULL;
    json_error_t fault;
    const char *kind = NULL;
    int cancel_jobs = 0;
    *out = (struct node_request){ .actor = call->actor };
    if (api_read_body(call, "cluster and kind", &body, err) < 0) {
        return -1;
    }
    if (json_unpack_ex(body, &fault, JSON_STRICT, "{ss ss s?s s?s s?b}", "cluster", &out->cluster,
                       "kind", &kind, "nodes", &out->nodes, "reason", &out->reason, "cancelJobs",
                       &cancel_jobs) < 0) {
        return fail(err, ERR_USAGE,
                    "the body needs the strings cluster and kind, and may have the strings nodes "
                    "and reason, and cancelJobs as true or false: %s",
                    fault.text);
    }
    out->cluster = text_dup(arena, out->cluster);
    out->nodes = text_dup(arena, out->nodes);
    out->reason = text_dup(arena, out->reason);
    out->cancel_jobs = cancel_jobs;
    if (!request_kind_from_name(kind, &out->kind)) {
        struct strings names = { 0 };
        for (enum request_kind each = 0; each < REQUEST_KIND_COUNT; each++) {
            PUSH(arena, &names, request_kind_name(each));
        }
        return fail(err, ERR_USAGE, "unknown kind \"%s\"; choose from %s", kind,
                    strings_join(arena, names, ", "));
    }
    return request_prepare(arena, out, err);
}

struct api_reply api_request(struct arena *arena, const struct service *service,
                             const struct http_call *call)
{
    struct node_request request;
    struct error err;
    if (read_request(arena, call, &request, &err) < 0 ||
        check_cluster(arena, service, request.cluster, true, &err) < 0 ||
        request_submit(arena, service->settings->run.state_dir, NULL, &request, &err) < 0) {
        return reply_failure(arena, &err);
    }
    log_event(LOG_PROGRESS, request.cluster, "request %" PRId64 " by %s: %s", request.id,
              call->actor, request_title(arena, &request));
    return (struct api_reply){ request.repeated ? MHD_HTTP_OK : MHD_HTTP_CREATED,
                               report_request_json(arena, &request, NULL) };
}

/* Another service may share the state folder, and its tokens are not ours. */
static int find_ours(struct arena *arena, const struct service *service, int64_t id,
                     struct node_request *out, struct error *err)
{
    return request_find(arena, service->settings->run.state_dir, id, out, err) < 0
               ? -1
               : check_cluster(arena, service, out->cluster, false, err);
}

struct api_reply api_withdraw(struct arena *arena, const struct service *service,
                              const struct http_call *call)
{
    SCOPED(json_t) *body = NULL;
    json_int_t id = 0;
    struct node_request request;
    struct error err;
    if (api_read_body(call, "id", &body, &err) < 0) {
        return reply_failure(arena, &err);
    }
    if (json_unpack(body, "{sI!}", "id", &id) < 0) {
        return reply_error(arena, MHD_HTTP_BAD_REQUEST,
                           "the body needs \"id\", the request's number, and nothing else");
    }
    if (find_ours(arena, service, id, &request, &err) < 0 ||
        request_withdraw(arena, service->settings->run.state_dir, call->actor, id, &request, &err) <
            0) {
        return reply_failure(arena, &err);
    }
    log_event(LOG_PROGRESS, request.cluster, "request %" PRId64 " withdrawn by %s", request.id,
              call->actor);
    return (struct api_reply){ MHD_HTTP_OK, report_request_json(arena, &request, NULL) };
}

struct api_reply api_requests(struct arena *arena, const struct service *service,
                              const struct http_call *call)
{
    int64_t id = 0;
    struct node_request request;
    struct error err;
    if (call->query.len != 1 ||
        !text_to_int(text_or(named_text_find(call->query, "id"), ""), &id)) {
        return reply_error(arena, MHD_HTTP_BAD_REQUEST,
                           "this takes one parameter, id, with the request's number; the status "
                           "lists the open ones");
    }
    return find_ours(arena, service, id, &request, &err) < 0
               ? reply_failure(arena, &err)
               : (struct api_reply){ MHD_HTTP_OK, report_request_json(arena, &request, NULL) };
}
