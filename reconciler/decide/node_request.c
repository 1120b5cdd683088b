#include "decide/node_request.h"

#include <inttypes.h>

#include "plan/nodes.h"

#define REQUEST_TAG_PREFIX "request "

enum {
    /* A script outlives the process that sent it, and a new slurmd takes a moment to register. */
    DOUBT_SECONDS = 15
};

static const struct {
    const char *name, *goal, *title;
} kinds[REQUEST_KIND_COUNT] = {
    [REQUEST_DRAIN] = { "drain", "requested drain", "drain" },
    [REQUEST_RESUME] = { "resume", "requested resume", "resume" },
    [REQUEST_RESTART] = { "restart", "requested restart", "restart slurmd on" },
    [REQUEST_REBOOT] = { "reboot", "requested reboot", "reboot" },
    [REQUEST_RESTART_LOGIN] = { "restart-login", "requested restart-login",
                                "restart sshd on the login nodes" },
    [REQUEST_RESTART_ALL] = { "restart-all", "requested restart-all",
                              "restart slurmctld and every slurmd" },
};

const char *request_kind_name(enum request_kind kind)
{
    return kinds[kind].name;
}

bool request_kind_from_name(const char *name, enum request_kind *out)
{
    for (enum request_kind kind = 0; kind < REQUEST_KIND_COUNT; kind++) {
        if (text_equal(kinds[kind].name, name)) {
            *out = kind;
            return true;
        }
    }
    return false;
}

const char *request_state_name(enum request_state state)
{
    static const char *const names[REQUEST_STATE_COUNT] = {
        [REQUEST_OPEN] = "open",
        [REQUEST_DONE] = "done",
        [REQUEST_FAILED] = "failed",
        [REQUEST_WITHDRAWN] = "withdrawn",
    };
    return names[state];
}

enum request_state request_state_from_name(const char *name)
{
    for (enum request_state state = 0; state < REQUEST_STATE_COUNT; state++) {
        if (text_equal(request_state_name(state), name)) {
            return state;
        }
    }
    return REQUEST_FAILED;
}

bool request_names_nodes(enum request_kind kind)
{
    return kind != REQUEST_RESTART_LOGIN && kind != REQUEST_RESTART_ALL;
}

bool request_restarts(enum request_kind kind)
{
    return kind != REQUEST_DRAIN && kind != REQUEST_RESUME;
}

const char *request_title(struct arena *arena, const struct node_request *request)
{
    const char *title = kinds[request->kind].title;
    title = request->nodes ? strf(arena, "%s %s", title, request->nodes) : title;
    return request->reason ? strf(arena, "%s (%s)", title, request->reason) : title;
}

const char *request_step_goal(enum request_kind kind)
{
    return kinds[kind].goal;
}

const char *request_tag(struct arena *arena, const struct node_request *request)
{
    return strf(arena, REQUEST_TAG_PREFIX "%" PRId64, request->id);
}

bool request_tag_among(struct strings goals)
{
    EACH (goal, goals) {
        if (text_after(*goal, REQUEST_TAG_PREFIX)) {
            return true;
        }
    }
    return false;
}

bool request_gives_back(const struct node_request *request)
{
    return request->withdrawn_by || request->progress.error;
}

struct strings request_nodes_left(struct arena *arena, const struct node_request *request)
{
    const struct request_progress *progress = &request->progress;
    return nodes_without(arena, nodes_without(arena, progress->nodes, progress->done),
                         progress->sent);
}

void request_end(struct node_request *request)
{
    if (request->withdrawn_by || !request->progress.nodes.len) {
        request->state = REQUEST_WITHDRAWN;
    } else {
        request->state = request->progress.error ? REQUEST_FAILED : REQUEST_DONE;
    }
}

static void drop_nodes(struct arena *arena, struct node_request *request, struct strings nodes,
                       const char *why)
{
    struct request_progress *progress = &request->progress;
    nodes = nodes_within(arena, progress->nodes, nodes);
    if (nodes.len) {
        progress->nodes = nodes_without(arena, progress->nodes, nodes);
        progress->drained = nodes_without(arena, progress->drained, nodes);
        progress->sent = nodes_without(arena, progress->sent, nodes);
        PUSH(arena, &progress->notes,
             strf(arena, "%s: left out, %s", hostlist_fold(arena, nodes), why));
    }
}

static int check_nodes(struct arena *arena, struct node_request *request,
                       const struct state *observed, struct error *err)
{
    struct request_progress *progress = &request->progress;
    const struct observation *seen = observed->seen;
    const struct strings known = state_node_names(arena, observed);
    bool all = hostlist_has(progress->nodes, ALL_NODES) && progress->nodes.len == 1;
    /*
     * A platform may hide its nodes, always or while it is busy. ALL must not then expand to an
     * empty list.
     */
    bool hidden =
        seen->visibility == VISIBILITY_NEVER || (seen->busy && seen->visibility != VISIBILITY_FULL);
    if (hidden && (!known.len || request->kind == REQUEST_RESUME)) {
        return all && request_restarts(request->kind)
                   ? 0
                   : fail(err, ERR_PROVIDER, "its nodes cannot be seen: %s",
                          seen->visibility_detail);
    }
    if (all) {
        progress->nodes = progress->sent.len || progress->done.len ? progress->nodes : known;
        return 0;
    }
    const struct strings strangers = nodes_without(arena, progress->nodes, known);
    if (strangers.len && !progress->checked) {
        return fail(err, ERR_INVALID, "the cluster has no node %s; its nodes are %s",
                    hostlist_fold(arena, strangers), text_or(hostlist_fold(arena, known), "none"));
    }
    /* While a platform restarts its nodes, Slurm may list only some of them. */
    if (!seen->busy) {
        drop_nodes(arena, request, nodes_without(arena, strangers, progress->done),
                   "as it is no longer in the cluster");
    }
    return 0;
}

/* Done once, before the resume gives the nodes a reason of its own. */
static int keep_nodes_with_reason(struct arena *arena, struct node_request *request,
                                  const struct state *observed, struct error *err)
{
    struct strings matching = { 0 };
    EACH (node, request->progress.nodes) {
        const struct live_node *live = state_live_node(observed, *node);
        if (live && text_equal(live->reason, request->reason)) {
            PUSH(arena, &matching, *node);
        }
    }
    if (!matching.len) {
        return fail(err, ERR_INVALID,
                    "no node of %s has the reason \"%s\": `sinfo -R` lists the reasons",
                    request->nodes, request->reason);
    }
    request->progress.nodes = matching;
    return 0;
}

static int check_cluster(struct arena *arena, struct node_request *request,
                         const struct state *observed, struct error *err)
{
    const struct observation *seen = observed->seen;
    if (observed->presence != PRESENT) {
        return fail(err, ERR_INVALID, "%s: `sconverge apply` %s it",
                    observed->presence == FOREIGN ? "the cluster is not ours yet"
                                                  : "the cluster does not exist",
                    observed->presence == FOREIGN ? "adopts" : "creates");
    }
    if (seen->visibility == VISIBILITY_LOST) {
        return fail(err, ERR_UNREACHABLE,
                    "%s: `sconverge doctor` says more, and `sconverge apply` starts dead daemons",
                    seen->visibility_detail);
    }
    if (request_gives_back(request)) {
        return 0;
    }
    if (seen->visibility == VISIBILITY_NEVER && !request_restarts(request->kind)) {
        return fail(err, ERR_INVALID, "that needs Slurm's own commands: %s",
                    seen->visibility_detail);
    }
    if (request_names_nodes(request->kind) && check_nodes(arena, request, observed, err) < 0) {
        return -1;
    }
    if (request->kind == REQUEST_RESUME && request->reason && !request->progress.checked) {
        return keep_nodes_with_reason(arena, request, observed, err);
    }
    if (request_restarts(request->kind) && request->kind != REQUEST_RESTART_LOGIN &&
        seen->unloaded && request_nodes_left(arena, request).len) {
        return fail(
            err, ERR_INVALID,
            "slurm.conf %s, and a restart would load it unchecked: run `sconverge apply` first",
            seen->unloaded);
    }
    return 0;
}

const char *request_check(struct arena *arena, struct node_request *request,
                          const struct state *observed)
{
    struct request_progress *progress = &request->progress;
    struct error err;
    if (check_cluster(arena, request, observed, &err) == 0) {
        progress->checked = true;
        return NULL;
    }
    const char *why = text_dup(arena, err.message);
    if (!progress->checked || observed->presence != PRESENT) {
        progress->error = text_or(progress->error, why);
        request_end(request);
    }
    return why;
}

void request_drop_leaving(struct arena *arena, struct node_request *request,
                          const struct plan *plan)
{
    EACH (step, plan->steps) {
        bool under_way =
            !step->failure && (step->hold.reason == HOLD_NONE || step->hold.reason == HOLD_JOBS);
        if (step->subject == SUBJECT_SIZE && step->verb == VERB_REMOVE && under_way &&
            request_restarts(request->kind)) {
            drop_nodes(arena, request,
                       nodes_within(arena, request_nodes_left(arena, request), step->nodes),
                       "as the spec no longer has it");
        }
    }
}

static bool sets_drains(const struct node_request *request)
{
    return request->state == REQUEST_OPEN && !request_restarts(request->kind) &&
           request->progress.checked;
}

void requests_drop_overruled(struct arena *arena, struct node_requests requests)
{
    EACH (later, requests) {
        if (!sets_drains(later) || request_gives_back(later)) {
            continue;
        }
        for (struct node_request *earlier = requests.items; earlier < later; earlier++) {
            if (sets_drains(earlier) && earlier->kind != later->kind) {
                drop_nodes(arena, earlier, later->progress.nodes,
                           strf(arena, "as %s has since asked to %s it", later->actor,
                                request_kind_name(later->kind)));
            }
        }
    }
}

/* NULL while Slurm has not heard from the node's slurmd. */
static const char *start_time_of(const struct state *observed, const char *node)
{
    const struct live_node *live = state_live_node(observed, node);
    const char *key = "SlurmdStartTime";
    return live_node_number(live, key, 0) > 0 ? settings_get(live->reported, key) : NULL;
}

static struct strings nodes_meant(struct arena *arena, const struct state *observed,
                                  const char *node)
{
    return text_equal(node, ALL_NODES) ? state_node_names(arena, observed) : nodes_one(arena, node);
}

void request_note_sent(struct arena *arena, struct node_request *request, struct strings nodes,
                       const struct state *observed)
{
    struct request_progress *progress = &request->progress;
    const struct strings left = request_nodes_left(arena, request);
    const struct strings sent = nodes.len ? nodes_within(arena, left, nodes) : left;
    nodes_add(arena, &progress->sent, sent);
    /* If a node is sent again, its later entry counts. */
    EACH (each, sent) {
        const struct strings meant = nodes_meant(arena, observed, *each);
        EACH (node, meant) {
            PUSH(arena, &progress->start_times,
                 { .name = *node, .text = text_or(start_time_of(observed, *node), "unknown") });
        }
    }
}

void request_note_outcome(struct arena *arena, struct node_request *request, struct strings nodes,
                          bool restarted)
{
    struct request_progress *progress = &request->progress;
    nodes = nodes.len ? nodes_within(arena, nodes, progress->sent) : progress->sent;
    hostlist_sort(&nodes);
    progress->sent = nodes_without(arena, progress->sent, nodes);
    if (restarted) {
        nodes_add(arena, &progress->done, nodes);
    }
    if (!progress->sent.len) {
        progress->start_times = (struct named_texts){ 0 };
        progress->doubt_since = 0;
    }
}

/* With ALL, one node is enough: a load that was cut short is finished by the next pass. */
static bool shows_restart(struct arena *arena, const struct node_request *request,
                          const struct state *observed, const struct map *start_times,
                          const char *name)
{
    const struct host *host = state_host(observed, name);
    /* A node is marked for a health check before it is told to reboot, and may lack slurmd after.
     */
    if (request->kind == REQUEST_REBOOT && host && (!host->needs_health_check || host->stopped)) {
        return host->needs_health_check;
    }
    const struct strings meant = nodes_meant(arena, observed, name);
    EACH (node, meant) {
        const char *now = start_time_of(observed, *node);
        if (now && !text_equal(now, map_get(start_times, *node))) {
            return request->kind != REQUEST_RESTART_LOGIN;
        }
    }
    return false;
}

void request_settle_doubts(struct arena *arena, struct node_request *request,
                           const struct state *observed, struct strings under_way, int64_t now)
{
    struct request_progress *progress = &request->progress;
    const struct strings in_doubt = nodes_without(arena, progress->sent, under_way);
    struct strings restarted = { 0 };
    struct strings unchanged = { 0 };
    struct map start_times = { 0 };
    EACH (each, progress->start_times) {
        map_put(arena, &start_times, each->name, each->text);
    }
    EACH (node, in_doubt) {
        const struct host *host = state_host(observed, *node);
        if (!observed->seen->busy && !(host && (host->busy || host->unreachable))) {
            bool shown = shows_restart(arena, request, observed, &start_times, *node);
            PUSH(arena, shown ? &restarted : &unchanged, *node);
        }
    }
    if (restarted.len) {
        request_note_outcome(arena, request, restarted, true);
    }
    if (!unchanged.len) {
        progress->doubt_since = 0;
    } else if (!progress->doubt_since || progress->doubt_since > now) {
        progress->doubt_since = now;
    } else if (now - progress->doubt_since >= DOUBT_SECONDS) {
        request_note_outcome(arena, request, unchanged, false);
        progress->doubt_since = 0;
    }
}
