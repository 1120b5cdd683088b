#include "service/http/api_control.h"

#include <microhttpd.h>

#include "base/log.h"
#include "engine/admin_actions.h"
#include "engine/control.h"
#include "plan/explain.h"
#include "report/json.h"

/* The keys that the JSON body of a POST may have. */
struct api_command {
    const char *digest, *cluster, *reason;
    struct strings clusters, steps;
};

static int check_member(struct arena *arena, const json_t *body, const char *key, struct error *err)
{
    const json_t *value = json_object_get(body, key);
    if (!text_equal(key, "clusters") && !text_equal(key, "steps")) {
        return json_is_string(value) ? 0 : fail(err, ERR_USAGE, "\"%s\" must be a string", key);
    }
    return json_is_array(value) && json_get_strings(arena, body, key).len == json_array_size(value)
               ? 0
               : fail(err, ERR_USAGE, "\"%s\" must be a list of strings", key);
}

static int read_command(struct arena *arena, const struct http_call *call, const char *known,
                        struct api_command *out, struct error *err)
{
    SCOPED(json_t) *body = NULL;
    const char *keys = strings_join(arena, strings_split(arena, known, " "), " and ");
    if (api_read_body(call, keys, &body, err) < 0) {
        return -1;
    }
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (body, key, value) {
        if (api_check_known(arena, "key", key, known, err) < 0 ||
            check_member(arena, body, key, err) < 0) {
            return -1;
        }
    }
    *out = (struct api_command){
        .digest = json_get_text(arena, body, "digest"),
        .cluster = json_get_text(arena, body, "cluster"),
        .reason = json_get_text(arena, body, "reason"),
        .clusters = json_get_strings(arena, body, "clusters"),
        .steps = json_get_strings(arena, body, "steps"),
    };
    strings_sort_unique(&out->clusters);
    return 0;
}

static int require(const char *value, const char *key, struct error *err)
{
    return text_or(value, NULL) ? 0 : fail(err, ERR_USAGE, "the body needs \"%s\"", key);
}

static int check_clusters(struct arena *arena, const struct service *service, struct strings names,
                          struct error *err)
{
    struct fleet_status fleet_status;
    return names.len ? fleet_status_select(arena, service, &(struct selector){ .names = names },
                                           &fleet_status, err)
                     : 0;
}

static struct api_reply reply_done(struct arena *arena, struct events events)
{
    EACH (event, events) {
        const char *op = event->ops.items[0];
        const char *detail =
            text_or(text_after(event->summary, strf(arena, "%s: ", op)), event->summary);
        log_event(LOG_PROGRESS, text_equal(event->cluster, EVERY_CLUSTER) ? NULL : event->cluster,
                  "%s by %s: %s", op, event->actor, detail);
    }
    return (struct api_reply){ MHD_HTTP_OK, report_history_json(arena, events) };
}

struct api_reply api_approve(struct arena *arena, const struct service *service,
                             const struct http_call *call)
{
    struct api_command command;
    struct event event;
    struct error err;
    if (read_command(arena, call, "digest", &command, &err) < 0 ||
        require(command.digest, "digest", &err) < 0 ||
        control_approve(arena, service->settings->run.state_dir, call->actor, command.digest,
                        &event, &err) < 0) {
        return reply_failure(arena, &err);
    }
    return reply_done(arena, (struct events){ &event, 1, 1 });
}

struct api_reply api_pause(struct arena *arena, const struct service *service,
                           const struct http_call *call)
{
    struct api_command command;
    struct events events;
    struct error err;
    if (read_command(arena, call, "clusters reason", &command, &err) < 0 ||
        admin_check_reason(command.reason, &err) < 0 ||
        check_clusters(arena, service, command.clusters, &err) < 0 ||
        control_pause(arena, service->settings->run.state_dir, call->actor, command.clusters,
                      command.reason, &events, &err) < 0) {
        return reply_failure(arena, &err);
    }
    return reply_done(arena, events);
}

struct api_reply api_unpause(struct arena *arena, const struct service *service,
                             const struct http_call *call)
{
    struct api_command command;
    struct events events;
    struct error err;
    if (read_command(arena, call, "clusters", &command, &err) < 0 ||
        (!control_names_only_all(command.clusters) &&
         check_clusters(arena, service, command.clusters, &err) < 0) ||
        control_unpause(arena, service->settings->run.state_dir, call->actor, command.clusters,
                        &events, &err) < 0) {
        return reply_failure(arena, &err);
    }
    return reply_done(arena, events);
}

struct api_reply api_resolve(struct arena *arena, const struct service *service,
                             const struct http_call *call)
{
    struct run run = service->settings->run;
    struct api_command command;
    const struct spec *spec = NULL;
    struct error err;
    if (read_command(arena, call, "cluster steps", &command, &err) < 0 ||
        require(command.cluster, "cluster", &err) < 0 ||
        check_clusters(arena, service, (struct strings){ &command.cluster, 1, 1 }, &err) < 0 ||
        engine_recall(arena, &run, command.cluster, &spec, &err) < 0) {
        return reply_failure(arena, &err);
    }
    run.actor = call->actor;
    struct plan *left = admin_resolve(arena, &run, spec, command.steps);
    explain_hide_live_lines(arena, left);
    if (left->errors.len) {
        const char *errors = strings_join(arena, left->errors, "\n");
        return (struct api_reply){ MHD_HTTP_CONFLICT, report_error_json(arena, errors, left) };
    }
    log_event(LOG_PROGRESS, spec->name, "resolve by %s", call->actor);
    return (struct api_reply){ MHD_HTTP_OK, report_plans_json(arena, (struct plans){ &left, 1, 1 },
                                                              &(struct diags){ 0 }) };
}
