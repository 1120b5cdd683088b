/*
 * The open requests' part in a round. A pass that converges the spec carries on all of them. The
 * pass of a command that waits for its own request carries on only that one, and none of the spec.
 */
#include <inttypes.h>

#include "decide/request_trim.h"
#include "engine/snapshot.h"
#include "plan/nodes.h"
#include "store/node_requests.h"

static bool carries_on(const struct session *session, const struct node_request *request)
{
    const struct purpose *purpose = &session->purpose;
    return session->context.writing && !purpose->resolving && !purpose->destroying &&
           (!purpose->request || purpose->request == request->id);
}

int requests_load(struct session *session, struct arena *arena, struct snapshot *snapshot,
                  struct error *err)
{
    struct round_requests *requests = &snapshot->requests;
    if (session->store &&
        node_requests_open(session->store, arena, session->spec->name, &requests->open, err) < 0) {
        return -1;
    }
    requests->turns = NEW_ARRAY(arena, struct request_turn, requests->open.len);
    session->context.ends_waits = session->purpose.resolving && !session->purpose.resolving->len;
    EACH (request, requests->open) {
        session->context.ends_waits |= request->kind == REQUEST_RESUME &&
                                       !request_gives_back(request) && carries_on(session, request);
    }
    return 0;
}

void requests_keep_plan(struct arena *arena, struct snapshot *snapshot)
{
    struct plan *kept = &snapshot->requests.spec_plan;
    *kept = *snapshot->plan;
    kept->steps = (struct steps){ 0 };
    for (size_t i = 0; snapshot->requests.open.len && i < snapshot->plan->steps.len; i++) {
        PUSH(arena, &kept->steps, snapshot->plan->steps.items[i]);
    }
}

static struct request_input shared_input(const struct session *session,
                                         const struct snapshot *snapshot,
                                         const struct decide_input *input)
{
    return (struct request_input){ session->provider, input, &snapshot->requests.spec_plan,
                                   snapshot->requests.open };
}

/* Its restart may run for another request of its kind. */
static void review_operations(struct arena *arena, const struct snapshot *snapshot,
                              struct node_request *request, struct request_standing *standing)
{
    struct strings under_way = { 0 };
    EACH (entry, snapshot->record.open) {
        const struct strings nodes = entry->operation.nodes;
        standing->running |= strings_contain(entry->goals, request_tag(arena, request));
        if (strings_contain(entry->goals, request_step_goal(request->kind))) {
            strings_append(arena, &under_way, nodes.len ? nodes : request->progress.sent);
        }
    }
    hostlist_sort(&under_way);
    if (!standing->blocked) {
        request_settle_doubts(arena, request, &snapshot->observed, under_way, snapshot->plan->time);
    }
}

void requests_review(const struct session *session, struct arena *arena, struct snapshot *snapshot,
                     struct decide_input *input)
{
    struct round_requests *requests = &snapshot->requests;
    const struct pause *pause = &snapshot->record.pause;
    for (size_t i = 0; i < requests->open.len; i++) {
        struct node_request *request = &requests->open.items[i];
        struct request_standing *standing = &requests->turns[i].standing;
        if (request->progress.checked || carries_on(session, request)) {
            standing->blocked = request_check(arena, request, &snapshot->observed);
            review_operations(arena, snapshot, request, standing);
        }
        if (pause->reason && pause->since > request->known_pause) {
            standing->why_paused = pause_describe(arena, pause);
        }
    }
    requests_drop_overruled(arena, requests->open);
    for (size_t i = 0; i < requests->open.len; i++) {
        if (!requests->open.items[i].progress.nodes.len && !requests->turns[i].standing.running) {
            request_end(&requests->open.items[i]);
        }
    }
    const struct request_input shared = shared_input(session, snapshot, input);
    requests->awaited = requests_needed_nodes(arena, &shared, NULL);
    input->others_nodes = requests->awaited;
    nodes_add(arena, &input->others_nodes, snapshot->observed.seen->awaited_elsewhere);
    requests_trim_plan(arena, &shared, text_equal(snapshot->record.settled, session->spec_digest),
                       snapshot->plan);
}

/*
 * Taking access away waits for nothing. And the spec may change a node before a restart resumes it,
 * so that the node is emptied only once.
 */
static bool spec_goes_first(struct operations of_spec, const struct node_request *request,
                            struct operations of_request)
{
    EACH (operation, of_spec) {
        if (operation->action == ACTION_APPLY && operation->steps.items[0]->method.revokes) {
            return request->kind != REQUEST_DRAIN;
        }
    }
    EACH (operation, of_request) {
        if (operation->action == ACTION_RESUME && request_restarts(request->kind)) {
            return of_spec.len > 0;
        }
    }
    return false;
}

/* A round starts the operations of only one: a drain, else the oldest request, else the spec. */
static void choose_operations(struct snapshot *snapshot)
{
    struct round_requests *requests = &snapshot->requests;
    const struct node_request *chosen = NULL;
    struct operations operations = { 0 };
    for (size_t i = 0; i < requests->open.len; i++) {
        const struct node_request *request = &requests->open.items[i];
        bool better = !chosen || (request->kind == REQUEST_DRAIN && chosen->kind != REQUEST_DRAIN);
        if (better && requests->turns[i].decision.operations.len) {
            chosen = request;
            operations = requests->turns[i].decision.operations;
        }
    }
    if (chosen && !spec_goes_first(snapshot->decision.operations, chosen, operations)) {
        requests->acting = chosen;
        snapshot->decision.operations = operations;
    }
}

void requests_decide(const struct session *session, struct arena *arena, struct snapshot *snapshot,
                     const struct decide_input *input)
{
    struct round_requests *requests = &snapshot->requests;
    const struct request_input shared = shared_input(session, snapshot, input);
    for (size_t i = 0; i < requests->open.len; i++) {
        struct node_request *request = &requests->open.items[i];
        struct request_turn *turn = &requests->turns[i];
        if (request->state != REQUEST_OPEN || !carries_on(session, request)) {
            continue;
        }
        if (!session->purpose.request) {
            request_drop_leaving(arena, request, snapshot->plan);
        }
        bool gave_back = request_gives_back(request);
        turn->decision = request_decide(arena, &shared, request, turn->standing);
        requests->newly_failed |= !gave_back && request_gives_back(request);
        if (request->state == REQUEST_OPEN) {
            requests->waiting |= !turn->standing.why_paused || !request_restarts(request->kind);
            requests->running |= turn->standing.running;
            snapshot->settling |= session->purpose.request
                                      ? turn->decision.looks_again
                                      : request->progress.doubt_since && !gave_back;
        }
        int64_t due = turn->decision.node_due_seconds;
        int64_t *nearest = &snapshot->decision.node_due_seconds;
        *nearest = due && (!*nearest || due < *nearest) ? due : *nearest;
        snapshot->plan = session->purpose.request ? turn->decision.plan : snapshot->plan;
    }
    choose_operations(snapshot);
}

int requests_save(const struct session *session, const struct snapshot *snapshot, struct error *err)
{
    const struct round_requests *requests = &snapshot->requests;
    bool last_round = !snapshot->decision.operations.len && !requests->newly_failed;
    for (size_t i = 0; i < requests->open.len; i++) {
        const struct node_request *request = &requests->open.items[i];
        const struct plan *plan = last_round ? requests->turns[i].decision.plan : NULL;
        if ((request->state == REQUEST_OPEN
                 ? node_requests_save(session->store, request, plan, err)
                 : node_requests_close(session->store, request, err)) < 0) {
            return -1;
        }
    }
    return 0;
}

void requests_add_notes(struct arena *arena, const struct snapshot *snapshot, struct plan *plan)
{
    EACH (request, snapshot->requests.open) {
        if (request->state == REQUEST_OPEN) {
            PUSH(arena, &plan->notes,
                 strf(arena, "request %" PRId64 " of %s is open: %s", request->id, request->actor,
                      request_title(arena, request)));
        }
    }
}

int requests_end_unseen(const struct session *session, const char *why, struct error *err)
{
    SCOPED_ARENA(arena);
    struct node_requests open;
    if (node_requests_open(session->store, arena, session->spec->name, &open, err) < 0) {
        return -1;
    }
    EACH (request, open) {
        struct request_progress *progress = &request->progress;
        bool has_nothing = request_gives_back(request) && !progress->drained.len;
        if (carries_on(session, request) && (!progress->checked || has_nothing)) {
            progress->error = text_or(progress->error, why);
            request_end(request);
            if (node_requests_close(session->store, request, err) < 0) {
                return -1;
            }
        }
    }
    return 0;
}
