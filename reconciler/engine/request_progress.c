#include "engine/request_progress.h"

#include "plan/nodes.h"
#include "store/node_requests.h"

/* One restart of a node counts for every request that still wants it. */
static bool restarts_for(const struct journal_entry *entry, const struct node_request *request)
{
    return strings_contain(entry->goals, request_step_goal(request->kind));
}

static bool takes_nodes(enum action action)
{
    return action == ACTION_DRAIN || action == ACTION_PLACEHOLDER || action == ACTION_RESERVE;
}

int request_progress_start(struct session *session, const struct journal_entry *entry, bool *wanted,
                           struct error *err)
{
    SCOPED_ARENA(arena);
    const struct operation *operation = &entry->operation;
    const struct node_request *acting = session->acting;
    struct node_requests open;
    if (node_requests_open(session->store, arena, session->spec->name, &open, err) < 0) {
        return -1;
    }
    *wanted = false;
    EACH (request, open) {
        *wanted |=
            request->id == acting->id && text_equal(request->withdrawn_by, acting->withdrawn_by);
    }
    for (size_t i = 0; *wanted && i < open.len; i++) {
        struct node_request *request = &open.items[i];
        if (restarts_for(entry, request)) {
            request_note_sent(arena, request, operation->nodes, operation->observed);
        } else if (request->id == acting->id && takes_nodes(operation->action)) {
            nodes_add(arena, &request->progress.drained, operation->nodes);
        } else {
            continue;
        }
        if (node_requests_save(session->store, request, NULL, err) < 0) {
            return -1;
        }
    }
    return 0;
}

/* What this leaves in `sent`, request_settle_doubts decides by what the cluster shows. */
static void note_restart(struct arena *arena, struct node_request *request,
                         const struct journal_entry *entry, const struct outcome *outcome)
{
    const struct strings nodes = entry->operation.nodes;
    if (outcome->result == RESULT_DONE || (outcome->result == RESULT_UNKNOWN && entry->once)) {
        request_note_outcome(arena, request, nodes, true);
    } else if (outcome->result != RESULT_UNKNOWN) {
        bool partly = nodes.len && outcome->nodes.len;
        request_note_outcome(arena, request, partly ? outcome->nodes : nodes, false);
    }
}

int request_progress_settle(struct session *session, const struct journal_entry *entry,
                            const struct outcome *outcome, struct error *err)
{
    SCOPED_ARENA(arena);
    struct node_requests open;
    if (outcome->result == RESULT_RUNNING || !request_tag_among(entry->goals)) {
        return 0;
    }
    if (node_requests_open(session->store, arena, session->spec->name, &open, err) < 0) {
        return -1;
    }
    EACH (request, open) {
        struct request_progress *progress = &request->progress;
        bool own = strings_contain(entry->goals, request_tag(arena, request));
        if (restarts_for(entry, request)) {
            note_restart(arena, request, entry, outcome);
        }
        if (own && outcome->result == RESULT_FAILED && !request_gives_back(request)) {
            progress->error =
                strf(arena, "%s: failed: %s", entry->operation.summary, outcome_cause(outcome));
        }
        progress->taken_over |=
            own && outcome->result == RESULT_DONE && entry->operation.action == ACTION_DRAIN;
        if (node_requests_save(session->store, request, NULL, err) < 0) {
            return -1;
        }
    }
    return 0;
}
