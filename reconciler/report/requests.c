#include "report/requests.h"

#include <inttypes.h>

#include "base/clock.h"
#include "plan/json.h"
#include "report/json_time.h"
#include "report/plan.h"
#include "slurm/hostlist.h"

/* For the kinds that name no nodes, the lists only stand for the whole. */
static json_t *nodes_to_json(const struct node_request *request, struct strings nodes)
{
    return request_names_nodes(request->kind) ? json_from_strings(nodes) : json_array();
}

json_t *report_request_to_json(struct arena *arena, const struct node_request *request)
{
    const struct request_progress *progress = &request->progress;
    bool open = request->state == REQUEST_OPEN;
    json_t *json = json_object();
    json_object_set_new(json, "id", json_integer(request->id));
    json_object_set_new(json, "cluster", json_from_text(request->cluster));
    json_object_set_new(json, "kind", json_string(request_kind_name(request->kind)));
    json_object_set_new(json, "summary", json_from_text(request_title(arena, request)));
    json_object_set_new(json, "asked", json_from_text(request->nodes));
    json_object_set_new(json, "reason", json_from_text(request->reason));
    json_object_set_new(json, "by", json_from_text(request->actor));
    json_object_set_new(json, "since", report_time_json(arena, request->since));
    json_object_set_new(json, "state", json_string(request_state_name(request->state)));
    json_object_set_new(json, "withdrawnBy", json_from_text(request->withdrawn_by));
    json_object_set_new(json, "ended", report_time_json(arena, request->ended));
    if (request->repeated) {
        json_object_set_new(json, "repeated", json_true());
    }
    json_object_set_new(json, "error", json_from_text(progress->error));
    json_object_set_new(json, "nodes", nodes_to_json(request, progress->nodes));
    json_object_set_new(json, "restarted", nodes_to_json(request, progress->done));
    json_object_set_new(json, "notes", json_from_strings(progress->notes));
    json_object_set_new(json, "plan",
                        open && request->plan ? plan_to_json(request->plan) : json_null());
    return json;
}

bool report_request_from_json(struct arena *arena, const json_t *json, struct node_request *out)
{
    const json_t *plan = json_object_get(json, "plan");
    *out = (struct node_request){
        .id = json_get_int(json, "id"),
        .cluster = json_get_text(arena, json, "cluster"),
        .nodes = json_get_text(arena, json, "asked"),
        .reason = json_get_text(arena, json, "reason"),
        .actor = json_get_text(arena, json, "by"),
        .since = report_time_from_json(json, "since"),
        .state = request_state_from_name(json_get_text(arena, json, "state")),
        .withdrawn_by = json_get_text(arena, json, "withdrawnBy"),
        .ended = report_time_from_json(json, "ended"),
        .repeated = json_get_bool(json, "repeated"),
        .progress.error = json_get_text(arena, json, "error"),
        .progress.nodes = json_get_strings(arena, json, "nodes"),
        .progress.done = json_get_strings(arena, json, "restarted"),
        .progress.notes = json_get_strings(arena, json, "notes"),
        .plan = json_is_object(plan) ? plan_from_json(arena, plan) : NULL,
    };
    return request_kind_from_name(json_get_text(arena, json, "kind"), &out->kind) && out->cluster &&
           out->actor;
}

static void print_progress(struct page *page, const struct node_request *request)
{
    const struct request_progress *progress = &request->progress;
    if (progress->done.len && request_names_nodes(request->kind)) {
        page_paragraph(page, 2, INK_GREEN,
                       request->kind == REQUEST_REBOOT ? "rebooted:" : "restarted:",
                       hostlist_fold(page->text.arena, progress->done));
    }
}

static void print_left(struct page *page, const struct plan *left)
{
    report_plan_steps(page, left, false);
    report_plan_remarks(page, left);
}

void report_request(struct page *page, const struct node_request *request)
{
    struct arena *arena = page->text.arena;
    bool open = request->state == REQUEST_OPEN;
    page_print(page, INK_BOLD, "%s ", request->cluster);
    page_paragraph(
        page, 0, open ? INK_YELLOW : INK_RED,
        strf(arena, open ? "has request %" PRId64 ":" : "had request %" PRId64 ", which failed:",
             request->id),
        request_title(arena, request));
    page_paragraph(
        page, 2, INK_DIM, "asked by",
        strf(arena, "%s at %s", request->actor, time_format_local(arena, request->since, "%F %T")));
    print_progress(page, request);
    print_left(page, report_request_outcome(arena, request, request->plan, false));
    if (open && !request_gives_back(request)) {
        page_paragraph(page, 2, INK_BOLD, "to withdraw:",
                       strf(arena, "run `%s withdraw %" PRId64 "`", page->program, request->id));
    }
}

static struct plan *open_outcome(struct arena *arena, const struct node_request *request,
                                 struct plan *plan)
{
    if (request_gives_back(request)) {
        PUSH(arena, &plan->notes,
             request->withdrawn_by
                 ? strf(arena, "%s has withdrawn it, and it has yet to give its nodes back",
                        request->withdrawn_by)
                 : "it has failed, and has yet to give its nodes back");
    } else if (!plan->time && !plan->errors.len) {
        PUSH(arena, &plan->notes, "no pass has got to it yet");
    }
    plan->unsettled = !plan->steps.len;
    return plan;
}

struct plan *report_request_outcome(struct arena *arena, const struct node_request *request,
                                    const struct plan *last, bool withdrawing)
{
    struct plan *plan = NEW(arena, struct plan);
    if (last && request->state == REQUEST_OPEN) {
        *plan = *last;
        plan->notes = strings_copy(arena, last->notes);
        plan->errors = strings_copy(arena, last->errors);
    }
    plan->name = request->cluster;
    plan->provider = last ? last->provider : NULL;
    plan->time = last ? last->time : 0;
    strings_append(arena, &plan->notes, request->progress.notes);
    if (request->progress.error && !request->withdrawn_by) {
        plan_add_error(arena, plan, request->progress.error);
    }
    if (request->state == REQUEST_OPEN) {
        return open_outcome(arena, request, plan);
    }
    if (request->state == REQUEST_WITHDRAWN && !withdrawing) {
        plan_add_error(arena, plan,
                       request->withdrawn_by
                           ? strf(arena, "%s has withdrawn request %" PRId64, request->withdrawn_by,
                                  request->id)
                           : strf(arena, "request %" PRId64 " has no node left", request->id));
    }
    return plan;
}

const char *report_request_stays(struct arena *arena, const char *program,
                                 const struct node_request *request)
{
    const char *stays = strf(arena,
                             "request %" PRId64 " stays open, and the service or the next apply or "
                             "sync carries it on",
                             request->id);
    return request_gives_back(request)
               ? stays
               : strf(arena, "%s. To withdraw it, run `%s withdraw %" PRId64 "`", stays, program,
                      request->id);
}

static const char *words_of_success(struct arena *arena, const struct node_request *request)
{
    static const char *const words[REQUEST_KIND_COUNT] = {
        [REQUEST_DRAIN] = "drained and empty",
        [REQUEST_RESUME] = "in service",
        [REQUEST_REBOOT] = "rebooted",
    };
    const char *done = text_or(words[request->kind], "restarted");
    if (request->state == REQUEST_WITHDRAWN) {
        return strf(arena, "request %" PRId64 ", to %s, is withdrawn", request->id,
                    request_title(arena, request));
    }
    return request_names_nodes(request->kind)
               ? strf(arena, "%s %s", hostlist_fold(arena, request->progress.nodes), done)
               : done;
}

void report_request_end(struct page *page, const struct node_request *request,
                        const struct plan *left)
{
    struct arena *arena = page->text.arena;
    enum verdict verdict = plan_verdict(left);
    page_print(page, INK_BOLD, "%s", request->cluster);
    if (verdict == VERDICT_CONVERGED) {
        page_paragraph(page, 0, INK_PLAIN, ":", words_of_success(arena, request));
    } else {
        page_print(page, INK_PLAIN, ": ");
        page_paragraph(
            page, 0, verdict == VERDICT_FAILED ? INK_RED : INK_YELLOW,
            verdict == VERDICT_FAILED ? "failed:" : "not done yet:", request_title(arena, request));
    }
    if (request->state != REQUEST_DONE) {
        print_progress(page, request);
    }
    print_left(page, left);
    if (request->state == REQUEST_OPEN) {
        page_paragraph(page, 2, INK_BOLD,
                       "next:", report_request_stays(arena, page->program, request));
    }
}
