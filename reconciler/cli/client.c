#include "cli/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/http.h"
#include "base/log.h"
#include "base/shell.h"
#include "plan/json.h"
#include "report/json.h"
#include "report/requests.h"

enum {
    TIMEOUT_MS = 5 * 60 * 1000, /* longer than the service lets a request wait and run */
    MOST_ANSWER_MIB = 256,
    MOST_TOKEN_BYTES = 4096,
    MOST_NAMES_OFFERED = 10,
};

static const char *with_flag(struct arena *arena, const char *program, const char *flag,
                             const char *value)
{
    return value ? strf(arena, "%s %s %s", program, flag, shell_quote(arena, value)) : program;
}

int client_prepare(struct call *call, struct error *err)
{
    struct arena *arena = call->arena;
    const struct options *options = &call->options;
    if (!options->server) {
        return options->token_file || options->ca_file
                   ? fail(err, ERR_USAGE, "--token-file and --ca-file go with --server URL")
                   : 0;
    }
    if (http_check_base_url(options->server, err) < 0) {
        return fail(err, ERR_USAGE, "--server %s", text_dup(arena, err->message));
    }
    if (options->ca_file && access(options->ca_file, R_OK) < 0) {
        return fail_errno(err, "--ca-file: cannot read %s", options->ca_file);
    }
    call->program = with_flag(arena, "sconverge", "--server", options->server);
    call->program = with_flag(arena, call->program, "--token-file", options->token_file);
    call->program = with_flag(arena, call->program, "--ca-file", options->ca_file);
    return 0;
}

/* *out is NULL if we have no token. */
static int find_credential(const struct call *call, const char **out, struct error *err)
{
    const char *file = call->options.token_file;
    if (secret_check_path("--token-file", file, err) < 0) {
        return -1;
    }
    char *text = getenv("SCONVERGE_TOKEN");
    if (file && file_read_text(call->arena, file, MOST_TOKEN_BYTES, &text, err) < 0) {
        return error_prefix(err, "--token-file");
    }
    const struct strings words = strings_split(call->arena, text, " \t\r\n");
    if (words.len > 1 || (file && !words.len)) {
        return fail(err, ERR_INVALID, "%s must hold the token alone, without its name",
                    text_or(file, "$SCONVERGE_TOKEN"));
    }
    *out = words.len ? strf(call->arena, "Authorization: Bearer %s", words.items[0]) : NULL;
    return 0;
}

/*
 * Sends a GET to the service, or with a body a POST. The caller releases *answer, also after a
 * failure.
 */
static int ask(const struct call *call, const char *path, const json_t *body, json_t **answer,
               struct error *err)
{
    struct arena *arena = call->arena;
    const char *server = call->options.server;
    const char *credential = NULL;
    if (find_credential(call, &credential, err) < 0) {
        return -1;
    }
    const struct http_request request = {
        .method = body ? "POST" : "GET",
        .url = strf(arena, "%s%sapi/v1/%s", server, text_ends_with(server, "/") ? "" : "/", path),
        .headers = ARGV("Accept: application/json", credential),
        .json = body ? json_to_text(arena, body) : NULL,
        .timeout_ms = TIMEOUT_MS,
        .ca_file = call->options.ca_file,
        .most_mib = MOST_ANSWER_MIB,
    };
    SCOPED_HTTP *http = http_new();
    struct http_response response;
    if (http_send(http, arena, &request, &response, err) < 0) {
        return fail(err, ERR_UNREACHABLE, "%s; %s", text_dup(arena, err->message),
                    body && response.maybe_sent
                        ? "history shows whether the request took effect"
                        : "check --server, that the service runs, and for a private certificate "
                          "--ca-file");
    }
    *answer = json_loads(response.body, 0, NULL);
    if (json_get_int(*answer, "formatVersion") != REPORT_FORMAT_VERSION) {
        return fail(err, ERR_PROVIDER,
                    "%s answered %d, but not as a service of this release does: check --server",
                    server, response.status);
    }
    if (response.status / 100 != 2) {
        return fail(err, ERR_PROVIDER, "%s answered %d: %s", server, response.status,
                    text_or(json_get_text(arena, *answer, "error"), "no cause was given"));
    }
    return 0;
}

static int fail_malformed(const struct call *call, struct error *err)
{
    return fail(err, ERR_PROVIDER, "%s sent an incomplete answer: check --server",
                call->options.server);
}

static const char *selection_query(const struct call *call)
{
    struct buf query = { .arena = call->arena };
    EACH (name, call->options.clusters) {
        buf_printf(&query, "&cluster=%s", http_escape(call->arena, *name));
    }
    EACH (label, call->options.selectors) {
        buf_printf(&query, "&selector=%s", http_escape(call->arena, *label));
    }
    return buf_text(&query);
}

static void warn_of_service(struct arena *arena, const json_t *service)
{
    const char *problem = json_get_text(arena, service, "problem");
    const struct strings errors = json_get_strings(arena, service, "errors");
    if (problem) {
        log_event(LOG_WARNING, NULL, "the service does not follow git: %s", problem);
    }
    if (errors.len) {
        log_event(LOG_WARNING, NULL, "the newest commit has %s:\n%s",
                  text_count(arena, errors.len, "error"), strings_join(arena, errors, "\n"));
    }
}

int client_statuses(const struct call *call, struct cluster_statuses *out, struct error *err)
{
    SCOPED(json_t) *answer = NULL;
    const char *path = strf(call->arena, "status?brief=0%s", selection_query(call));
    if (ask(call, path, NULL, &answer, err) < 0) {
        return -1;
    }
    warn_of_service(call->arena, json_object_get(answer, "service"));
    return report_statuses_from_json(call->arena, answer, out) ? 0 : fail_malformed(call, err);
}

static int ask_for_events(const struct call *call, const char *path, const json_t *body,
                          struct events *out, struct error *err)
{
    SCOPED(json_t) *answer = NULL;
    if (ask(call, path, body, &answer, err) < 0) {
        return -1;
    }
    return report_history_from_json(call->arena, answer, out) ? 0 : fail_malformed(call, err);
}

static void add_parameter(struct buf *path, const char *name, const char *value)
{
    if (text_or(value, NULL)) {
        buf_printf(path, "&%s=%s", name, http_escape(path->arena, value));
    }
}

static int read_history_page(const void *context, struct arena *arena,
                             const struct history_query *query, struct events *out,
                             struct error *err)
{
    struct call call = *(const struct call *)context;
    struct buf path = { .arena = arena };
    call.arena = arena;
    buf_printf(&path, "history?limit=%" PRId64 "%s", query->limit, selection_query(&call));
    add_parameter(&path, "nodes", call.options.nodes);
    add_parameter(&path, "key", query->key);
    add_parameter(&path, "commit", query->commit);
    add_parameter(&path, "since", query->since ? time_format_utc(arena, query->since) : NULL);
    add_parameter(&path, "until", query->until ? time_format_utc(arena, query->until) : NULL);
    add_parameter(&path, "after", query->earliest ? store_from_int(arena, query->after) : NULL);
    add_parameter(&path, "before", query->before ? store_from_int(arena, query->before) : NULL);
    return ask_for_events(&call, buf_text(&path), NULL, out, err);
}

struct history_source client_history(const struct call *call)
{
    return (struct history_source){ read_history_page, call };
}

int client_control(const struct call *call, const char *name, json_t *body, struct events *out,
                   struct error *err)
{
    int status = ask_for_events(call, name, body, out, err);
    json_decref(body);
    return status;
}

int client_one_cluster(const struct call *call, const char **out, struct error *err)
{
    struct cluster_statuses statuses = { 0 };
    if (call->options.operands.len) {
        return fail(err, ERR_USAGE, "a service has its own specs: give --cluster NAME, not a path");
    }
    if (client_statuses(call, &statuses, err) < 0) {
        return -1;
    }
    if (statuses.len != 1) {
        struct strings names = { 0 };
        for (size_t i = 0; i < statuses.len && i < MOST_NAMES_OFFERED; i++) {
            PUSH(call->arena, &names, statuses.items[i].plan->name);
        }
        return fail(err, ERR_USAGE, "name one cluster with --cluster; the service has %s%s",
                    text_or(strings_join(call->arena, names, ", "), "none"),
                    names.len < statuses.len ? ", ..." : "");
    }
    *out = statuses.items[0].plan->name;
    return 0;
}

static int ask_for_request(const struct call *call, const char *path, const json_t *body,
                           struct node_request *out, struct error *err)
{
    SCOPED(json_t) *answer = NULL;
    if (ask(call, path, body, &answer, err) < 0) {
        return -1;
    }
    return report_request_from_json(call->arena, json_object_get(answer, "request"), out)
               ? 0
               : fail_malformed(call, err);
}

int client_submit(const struct call *call, struct node_request *request, struct error *err)
{
    SCOPED(json_t) *body = json_pack("{ss ss ss* ss* sb}", "cluster", request->cluster, "kind",
                                     request_kind_name(request->kind), "nodes", request->nodes,
                                     "reason", request->reason, "cancelJobs", request->cancel_jobs);
    return ask_for_request(call, "request", body, request, err);
}

int client_withdraw(const struct call *call, int64_t id, struct node_request *out,
                    struct error *err)
{
    SCOPED(json_t) *body = json_pack("{sI}", "id", (json_int_t)id);
    return ask_for_request(call, "withdraw", body, out, err);
}

int client_find_request(const struct call *call, int64_t id, struct node_request *out,
                        struct error *err)
{
    const char *path = strf(call->arena, "requests?id=%" PRId64, id);
    return ask_for_request(call, path, NULL, out, err);
}

int client_resolve(const struct call *call, const char *cluster, struct plan **out,
                   struct error *err)
{
    SCOPED(json_t) *answer = NULL;
    SCOPED(json_t) *body = json_pack("{so so}", "cluster", json_from_text(cluster), "steps",
                                     json_from_strings(call->options.steps));
    int status = ask(call, "resolve", body, &answer, err);
    *out = plan_from_json(call->arena, json_array_get(json_object_get(answer, "clusters"), 0));
    if ((*out)->name && (status == 0 || (*out)->errors.len)) {
        return 0;
    }
    return status < 0 ? -1 : fail_malformed(call, err);
}
