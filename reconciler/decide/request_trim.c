#include "decide/request_trim.h"

#include "plan/nodes.h"

void requests_spare_nodes(struct arena *arena, struct plan *plan, enum subject subject,
                          struct strings nodes)
{
    struct steps kept = { 0 };
    EACH (each, plan->steps) {
        struct step step = *each;
        if (step.subject == subject && nodes_overlap(step.nodes, nodes)) {
            step.nodes = nodes_without(arena, step.nodes, nodes);
            step.target = hostlist_fold(arena, step.nodes);
        }
        if (step.nodes.len || !each->nodes.len) {
            PUSH(arena, &kept, step);
        }
    }
    plan->steps = kept;
}

void requests_trim_plan(struct arena *arena, const struct request_input *shared, bool settled,
                        struct plan *plan)
{
    struct strings taken = shared->input->others_nodes;
    struct strings rebooting = { 0 };
    EACH (request, shared->requests) {
        const struct request_progress *progress = &request->progress;
        if (request->state != REQUEST_OPEN) {
            continue;
        }
        nodes_add(arena, &taken, progress->drained);
        if (request->kind == REQUEST_REBOOT) {
            nodes_add(arena, &rebooting, progress->sent);
        }
        for (size_t i = 0; request->kind == REQUEST_REBOOT && i < progress->done.len; i++) {
            const struct host *host = state_host(shared->input->observed, progress->done.items[i]);
            if (host && host->needs_health_check) {
                nodes_add(arena, &rebooting, nodes_one(arena, host->name));
            }
        }
    }
    if (taken.len) {
        requests_spare_nodes(arena, plan, SUBJECT_RESUME, taken);
    }
    if (settled && rebooting.len) {
        requests_spare_nodes(arena, plan, SUBJECT_UNSEEN, rebooting);
    }
}

/*
 * Is it a request's drain or restart? Its health check does not count: after that fails, the node
 * stays drained by us, and the spec's passes try it again.
 */
static bool is_requests_own(const struct failed_attempt *attempt)
{
    bool own = strings_contain(attempt->goals, GOAL_DRAIN);
    for (enum request_kind kind = 0; kind < REQUEST_KIND_COUNT; kind++) {
        own |= strings_contain(attempt->goals, request_step_goal(kind));
    }
    return own && request_tag_among(attempt->goals);
}

struct failed_attempts requests_drop_own_failures(struct arena *arena, struct failed_attempts all)
{
    struct failed_attempts others = { 0 };
    EACH (attempt, all) {
        if (!is_requests_own(attempt)) {
            PUSH(arena, &others, *attempt);
        }
    }
    return others;
}
