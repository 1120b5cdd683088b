#include "report/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "plan/json.h"
#include "report/requests.h"
#include "report/status.h"
#include "spec/json.h"

static json_t *diags_json(const struct diags *diags)
{
    json_t *list = json_array();
    EACH (diag, *diags) {
        json_t *item = json_object();
        json_object_set_new(item, "file", json_from_text(diag->file));
        json_object_set_new(item, "line", json_integer(diag->line));
        json_object_set_new(item, "column", json_integer(diag->column));
        json_object_set_new(item, "severity", json_string(severity_name(diag->severity)));
        json_object_set_new(item, "code", json_string(diag->code));
        json_object_set_new(item, "message", json_from_text(diag->message));
        json_object_set_new(item, "hint", json_from_text(diag->hint));
        json_array_append_new(list, item);
    }
    return list;
}

/* It takes over the reference to the value. diags may be NULL. */
static const char *finish(struct arena *arena, json_t *whole, const struct diags *diags)
{
    if (diags) {
        json_object_set_new(whole, "diagnostics", diags_json(diags));
    }
    /* At the default of 17 digits, 0.1 prints as 0.10000000000000001. */
    char *dumped = json_dumps(whole, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    if (!dumped) {
        abort();
    }
    /* GitHub's runner takes "##[" anywhere in a log for a command. */
    struct buf text = { .arena = arena };
    const char *rest = dumped;
    for (const char *at; (at = strstr(rest, "##[")); rest = at + 3) {
        buf_append(&text, rest, (size_t)(at - rest));
        buf_puts(&text, "##\\u005B");
    }
    buf_printf(&text, "%s\n", rest);
    free(dumped);
    json_decref(whole);
    return buf_text(&text);
}

static const char *document(struct arena *arena, const char *key, json_t *list,
                            const struct diags *diags)
{
    return finish(arena, json_pack("{s:i, s:o}", "formatVersion", REPORT_FORMAT_VERSION, key, list),
                  diags);
}

const char *report_diagnostics_json(struct arena *arena, const struct diags *diags)
{
    return document(arena, "diagnostics", diags_json(diags), NULL);
}

const char *report_specs_json(struct arena *arena, struct spec_refs specs,
                              const struct diags *diags)
{
    json_t *list = json_array();
    EACH (spec, specs) {
        json_array_append_new(list, spec_to_json(*spec));
    }
    return document(arena, "clusters", list, diags);
}

static json_t *plans_json(struct plans plans)
{
    json_t *list = json_array();
    EACH (plan, plans) {
        json_array_append_new(list, plan_to_json(*plan));
    }
    return list;
}

const char *report_plans_json(struct arena *arena, struct plans plans, const struct diags *diags)
{
    return document(arena, "clusters", plans_json(plans), diags);
}

const char *report_review_json(struct arena *arena, const struct review *review)
{
    json_t *whole =
        json_pack("{si ss so so}", "formatVersion", REPORT_FORMAT_VERSION, "base", review->base,
                  "notes", json_from_strings(review->notes), "clusters", plans_json(review->plans));
    return finish(arena, whole, review->diags);
}

const char *report_findings_json(struct arena *arena, struct examined_clusters clusters,
                                 const struct diags *diags)
{
    json_t *list = json_array();
    EACH (cluster, clusters) {
        json_t *findings = json_array();
        EACH (finding, cluster->findings) {
            json_array_append_new(findings, json_pack("{ss ss so so so}", "severity",
                                                      finding->serious ? "problem" : "note", "code",
                                                      finding->code, "hosts",
                                                      json_from_strings(finding->hosts), "message",
                                                      json_from_text(finding->problem), "next",
                                                      json_from_text(finding->next)));
        }
        json_array_append_new(list, json_pack("{ss ss so}", "name", cluster->name, "provider",
                                              cluster->provider, "findings", findings));
    }
    return document(arena, "clusters", list, diags);
}

const char *report_rehearsals_json(struct arena *arena, struct rehearsals rehearsals,
                                   const struct diags *diags)
{
    json_t *list = json_array();
    EACH (each, rehearsals) {
        const char *version =
            each->slurm_version ? slurm_version_format(arena, each->slurm_version) : NULL;
        json_array_append_new(
            list,
            json_pack("{ss ss? ss ss? so sI so}", "name", each->name, "provider", each->provider,
                      "verdict", rehearsal_verdict_name(rehearsal_verdict(each)), "slurmVersion",
                      version, "nodes", json_from_strings(each->nodes), "realNodes",
                      (json_int_t)each->real_nodes, "trials", trials_to_json(each->trials)));
    }
    return document(arena, "clusters", list, diags);
}

static json_t *nodes_json(struct node_statuses nodes)
{
    json_t *list = json_array();
    EACH (node, nodes) {
        json_t *item = json_object();
        json_object_set_new(item, "name", json_from_text(node->name));
        json_object_set_new(item, "state", json_from_text(node->state));
        json_object_set_new(item, "reason", json_from_text(node->reason));
        json_object_set_new(item, "image", json_from_text(node->image));
        json_array_append_new(list, item);
    }
    return list;
}

json_t *report_pause_json(struct arena *arena, struct pause pause)
{
    if (!pause.reason) {
        return json_null();
    }
    return json_pack("{so so so}", "reason", json_from_text(pause.reason), "by",
                     json_from_text(pause.actor), "since", report_time_json(arena, pause.since));
}

static json_t *statuses_json(struct arena *arena, struct cluster_statuses statuses, bool brief)
{
    json_t *list = json_array();
    EACH (status, statuses) {
        json_t *item = plan_to_json(status->plan);
        json_object_set_new(item, "status", json_string(report_status_word(status)));
        json_object_set_new(item, "exists", json_boolean(status->exists));
        json_object_set_new(item, "labels", labels_to_json(status->labels));
        json_object_set_new(item, "revision", json_from_text(status->revision));
        json_object_set_new(item, "appliedRevision", json_from_text(status->applied_revision));
        json_object_set_new(item, "drifted", json_boolean(status->drifted));
        json_object_set_new(item, "paused", report_pause_json(arena, status->pause));
        json_object_set_new(item, "problem", json_from_text(status->problem));
        json_t *requests = json_array();
        EACH (request, status->requests) {
            json_array_append_new(requests, report_request_to_json(arena, request));
        }
        json_object_set_new(item, "requests", requests);
        json_object_set_new(item, "specInvalid", json_boolean(status->spec_invalid));
        json_object_set_new(item, "specGone", json_boolean(status->orphaned));
        json_object_set_new(item, "specChanged", json_boolean(status->spec_changed));
        json_object_set_new(item, "approved", json_boolean(status->approved));
        status_facts_to_json(&status->facts, item);
        json_object_set_new(item, "nodeCount", json_integer((json_int_t)status->nodes.len));
        if (!brief) {
            json_object_set_new(item, "nodes", nodes_json(status->nodes));
        }
        json_array_append_new(list, item);
    }
    return list;
}

const char *report_statuses_json(struct arena *arena, struct cluster_statuses statuses)
{
    return document(arena, "clusters", statuses_json(arena, statuses, false), NULL);
}

const char *report_service_json(struct arena *arena, json_t *service,
                                struct cluster_statuses statuses, bool brief)
{
    json_t *whole = json_pack("{si so so}", "formatVersion", REPORT_FORMAT_VERSION, "service",
                              service, "clusters", statuses_json(arena, statuses, brief));
    return finish(arena, whole, NULL);
}

const char *report_request_json(struct arena *arena, const struct node_request *request,
                                const struct plan *left)
{
    json_t *whole = json_pack("{si so* so}", "formatVersion", REPORT_FORMAT_VERSION, "clusters",
                              left ? json_pack("[o]", plan_to_json(left)) : NULL, "request",
                              report_request_to_json(arena, request));
    return finish(arena, whole, left ? &(struct diags){ 0 } : NULL);
}

const char *report_error_json(struct arena *arena, const char *message, const struct plan *left)
{
    json_t *whole = json_pack("{si so so*}", "formatVersion", REPORT_FORMAT_VERSION, "error",
                              json_from_text(message), "clusters",
                              left ? json_pack("[o]", plan_to_json(left)) : NULL);
    return finish(arena, whole, NULL);
}

static json_t *event_json(struct arena *arena, const struct event *event)
{
    json_t *item = json_object();
    json_t *changes = event->changes ? json_loads(event->changes, 0, NULL) : NULL;
    json_object_set_new(item, "id", json_integer(event->id));
    json_object_set_new(item, "cluster", json_from_text(event->cluster));
    json_object_set_new(item, "started", report_time_json(arena, event->started));
    json_object_set_new(item, "ended", report_time_json(arena, event->ended));
    json_object_set_new(item, "actor", json_from_text(event->actor));
    json_object_set_new(item, "revision", json_from_text(event->revision));
    json_object_set_new(item, "author", json_from_text(event->author));
    json_object_set_new(item, "subject", json_from_text(event->subject));
    json_object_set_new(item, "headRevision", json_from_text(event->head));
    json_object_set_new(item, "drift", json_boolean(event->drift));
    json_object_set_new(item, "ops", json_from_strings(event->ops));
    json_object_set_new(item, "hostlist", json_from_text(event->nodes));
    json_object_set_new(item, "summary", json_from_text(event->summary));
    json_object_set_new(item, "result", json_from_text(event->result));
    json_object_set_new(item, "detail", json_from_text(event->detail));
    json_object_set_new(item, "changes", changes ? changes : json_array());
    return item;
}

const char *report_history_json_page(struct arena *arena, struct events events, bool first)
{
    struct buf text = { .arena = arena };
    if (first) {
        buf_printf(&text, "{\n  \"formatVersion\": %d,\n  \"events\": [", REPORT_FORMAT_VERSION);
    }
    EACH (event, events) {
        const char *item = finish(arena, event_json(arena, event), NULL);
        buf_puts(&text, first && event == events.items ? "" : ",");
        for (const char *end; (end = strchr(item, '\n')); item = end + 1) {
            buf_puts(&text, "\n    ");
            buf_append(&text, item, (size_t)(end - item));
        }
    }
    return buf_text(&text);
}

const char *report_history_json_end(struct arena *arena, bool empty)
{
    return empty ? document(arena, "events", json_array(), NULL) : "\n  ]\n}\n";
}

const char *report_history_json(struct arena *arena, struct events events)
{
    return strf(arena, "%s%s", report_history_json_page(arena, events, events.len > 0),
                report_history_json_end(arena, !events.len));
}
