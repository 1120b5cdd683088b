/* The documents of status and history, read back from a service's answer. */
#include "plan/json.h"
#include "report/json.h"
#include "report/requests.h"
#include "spec/json.h"

static struct node_status read_node(struct arena *arena, const json_t *node)
{
    return (struct node_status){
        .name = text_or(json_get_text(arena, node, "name"), "?"),
        .state = json_get_text(arena, node, "state"),
        .reason = json_get_text(arena, node, "reason"),
        .image = json_get_text(arena, node, "image"),
    };
}

static struct cluster_status read_status(struct arena *arena, json_t *item)
{
    const json_t *pause = json_object_get(item, "paused");
    struct cluster_status status = {
        .plan = plan_from_json(arena, item),
        .exists = json_get_bool(item, "exists"),
        .labels = labels_from_json(arena, json_object_get(item, "labels")),
        .revision = json_get_text(arena, item, "revision"),
        .applied_revision = json_get_text(arena, item, "appliedRevision"),
        .drifted = json_get_bool(item, "drifted"),
        .pause = { json_get_text(arena, pause, "reason"), json_get_text(arena, pause, "by"),
                   report_time_from_json(pause, "since") },
        .problem = json_get_text(arena, item, "problem"),
        .spec_invalid = json_get_bool(item, "specInvalid"),
        .orphaned = json_get_bool(item, "specGone"),
        .spec_changed = json_get_bool(item, "specChanged"),
        .approved = json_get_bool(item, "approved"),
        .facts = status_facts_from_json(arena, item),
    };
    size_t i = 0;
    const json_t *value = NULL;
    json_array_foreach (json_object_get(item, "nodes"), i, value) {
        PUSH(arena, &status.nodes, read_node(arena, value));
    }
    json_array_foreach (json_object_get(item, "requests"), i, value) {
        struct node_request request;
        if (report_request_from_json(arena, value, &request)) {
            PUSH(arena, &status.requests, request);
        }
    }
    return status;
}

bool report_statuses_from_json(struct arena *arena, const json_t *document,
                               struct cluster_statuses *out)
{
    const json_t *list = json_object_get(document, "clusters");
    bool whole = json_is_array(list);
    size_t i = 0;
    json_t *item = NULL;
    *out = (struct cluster_statuses){ 0 };
    json_array_foreach (list, i, item) {
        const struct cluster_status status = read_status(arena, item);
        whole &= status.plan->name != NULL;
        PUSH(arena, out, status);
    }
    return whole;
}

bool report_history_from_json(struct arena *arena, const json_t *document, struct events *out)
{
    const json_t *list = json_object_get(document, "events");
    bool whole = json_is_array(list);
    size_t i = 0;
    const json_t *item = NULL;
    *out = (struct events){ 0 };
    json_array_foreach (list, i, item) {
        const json_t *changes = json_object_get(item, "changes");
        const struct event event = {
            .id = json_get_int(item, "id"),
            .cluster = json_get_text(arena, item, "cluster"),
            .started = report_time_from_json(item, "started"),
            .ended = report_time_from_json(item, "ended"),
            .actor = json_get_text(arena, item, "actor"),
            .revision = json_get_text(arena, item, "revision"),
            .author = json_get_text(arena, item, "author"),
            .ops = json_get_strings(arena, item, "ops"),
            .summary = json_get_text(arena, item, "summary"),
            .result = json_get_text(arena, item, "result"),
            .detail = json_get_text(arena, item, "detail"),
            .subject = json_get_text(arena, item, "subject"),
            .head = json_get_text(arena, item, "headRevision"),
            .nodes = json_get_text(arena, item, "hostlist"),
            .changes = json_array_size(changes) ? json_to_text(arena, changes) : NULL,
            .drift = json_get_bool(item, "drift"),
        };
        whole &= event.cluster && event.result;
        PUSH(arena, out, event);
    }
    return whole;
}
