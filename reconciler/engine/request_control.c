#include "engine/request_control.h"

#include <inttypes.h>

#include "base/clock.h"
#include "engine/control.h"
#include "plan/nodes.h"
#include "spec/json.h"
#include "store/cluster_record.h"
#include "store/node_requests.h"

enum {
    LONGEST_REASON = 500,
    MOST_OPEN = 100, /* for one cluster: each costs every round a decision of its own */
};

static int prepare_reason(struct arena *arena, struct node_request *request, struct error *err)
{
    if (!request->reason) {
        return 0;
    }
    request->reason =
        text_or(text_trim(arena, text_printable(arena, request->reason, false)), NULL);
    if (request_restarts(request->kind)) {
        return fail(err, ERR_USAGE, "only a drain or a resume has a reason");
    }
    if (request->kind == REQUEST_RESUME && !request->reason) {
        return fail(err, ERR_USAGE, "the reason is empty: leave it out to resume all these nodes");
    }
    if (strlen(text_or(request->reason, "")) > LONGEST_REASON) {
        return fail(err, ERR_USAGE, "the reason is longer than %d bytes", LONGEST_REASON);
    }
    if (request->kind == REQUEST_DRAIN && text_after(request->reason, DRAIN_REASON_PREFIX)) {
        return fail(err, ERR_USAGE,
                    "the next pass would lift a drain whose reason starts with \"%s\": word it "
                    "otherwise",
                    DRAIN_REASON_PREFIX);
    }
    return 0;
}

int request_prepare(struct arena *arena, struct node_request *request, struct error *err)
{
    struct strings *nodes = &request->progress.nodes;
    if (prepare_reason(arena, request, err) < 0) {
        return -1;
    }
    if (!request_names_nodes(request->kind)) {
        *nodes = nodes_one(arena, ALL_NODES);
        return request->nodes
                   ? fail(err, ERR_USAGE, "%s takes no nodes", request_kind_name(request->kind))
                   : 0;
    }
    if (request->nodes && hostlist_expand(arena, request->nodes, nodes, err) < 0) {
        err->kind = ERR_USAGE;
        return error_prefix(err, "--nodes");
    }
    hostlist_sort(nodes);
    request->nodes = hostlist_fold(arena, *nodes);
    return nodes->len ? 0 : fail(err, ERR_USAGE, "name the nodes, as in --nodes 'gpu[01-04]'");
}

struct submission {
    struct arena *arena;
    struct store *store;
    const struct spec *spec;
    struct node_request *request;
};

static int note(struct store *store, struct arena *arena, const struct node_request *request,
                const char *actor, const char *op, struct error *err)
{
    const struct signature signature = { .cluster = request->cluster, .actor = actor };
    const char *what =
        strf(arena, "request %" PRId64 ": %s", request->id, request_title(arena, request));
    return journal_note(store, &signature, op,
                        text_equal(op, "request") ? what : strf(arena, "%s %s", op, what), err);
}

/* A second `resume` may be for a drain that was set after the first took over. */
static bool is_repeated_by(const struct node_request *open, const struct node_request *request)
{
    return open->kind == request->kind && open->kind != REQUEST_RESUME &&
           text_equal(open->nodes, request->nodes) && text_equal(open->reason, request->reason) &&
           open->cancel_jobs == request->cancel_jobs && !request_gives_back(open) &&
           (request_restarts(open->kind) || !open->progress.notes.len);
}

/* A drain that a later `resume` may yet overrule is not joined: the new one must be the last word.
 */
static const struct node_request *find_repeated(struct node_requests open,
                                                const struct node_request *request)
{
    const struct node_request *found = NULL;
    EACH (other, open) {
        if (other->kind == REQUEST_RESUME && request->kind == REQUEST_DRAIN) {
            found = NULL;
        } else if (!found && is_repeated_by(other, request)) {
            found = other;
        }
    }
    return found;
}

static int write_request(void *argument, struct error *err)
{
    struct submission *submission = argument;
    struct arena *arena = submission->arena;
    struct store *store = submission->store;
    struct node_request *request = submission->request;
    struct node_requests open;
    struct pause pause;
    if (node_requests_open(store, arena, request->cluster, &open, err) < 0 ||
        pauses_load(store, arena, request->cluster, &pause, err) < 0) {
        return -1;
    }
    const struct node_request *repeated = find_repeated(open, request);
    if (repeated) {
        const char *actor = request->actor;
        *request = *repeated;
        request->repeated = true;
        request->plan = NULL;
        return node_requests_ignore_pause(store, request->id, pause.since, err) < 0
                   ? -1
                   : note(store, arena, request, actor, "repeat", err);
    }
    if (open.len >= MOST_OPEN && request->kind != REQUEST_DRAIN) {
        return fail(err, ERR_INVALID,
                    "%s has %d open requests, which is the limit: withdraw some, or name many "
                    "nodes in one",
                    request->cluster, MOST_OPEN);
    }
    const char *recorded = NULL;
    if (cluster_record_load_spec(store, arena, request->cluster, &recorded, err) < 0 &&
        err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    request->since = clock_now();
    request->known_pause = pause.since;
    const char *spec = submission->spec && !recorded ? spec_to_text(arena, submission->spec) : NULL;
    return node_requests_add(store, request, spec, err) < 0
               ? -1
               : note(store, arena, request, request->actor, "request", err);
}

int request_submit(struct arena *arena, const char *state_dir, const struct spec *spec,
                   struct node_request *request, struct error *err)
{
    SCOPED_STORE *store = NULL;
    if (request->kind == REQUEST_DRAIN && !request->reason) {
        request->reason =
            text_printable(arena, strf(arena, "drained by %s", request->actor), false);
    }
    if (store_open(state_dir, true, &store, err) < 0) {
        return -1;
    }
    struct submission submission = { arena, store, spec, request };
    if (store_atomically(store, write_request, &submission, err) < 0) {
        return -1;
    }
    control_wakeup(state_dir, request->cluster);
    return 0;
}

struct withdrawal {
    struct arena *arena;
    struct store *store;
    const char *actor;
    int64_t id;
    struct node_request *out;
};

static int write_withdrawal(void *argument, struct error *err)
{
    const struct withdrawal *withdrawal = argument;
    struct arena *arena = withdrawal->arena;
    struct node_request *request = withdrawal->out;
    if (node_requests_find(withdrawal->store, arena, withdrawal->id, request, err) < 0) {
        return -1;
    }
    if (request->withdrawn_by) {
        return 0;
    }
    if (request->state != REQUEST_OPEN) {
        bool stays_drained = request->kind == REQUEST_DRAIN && request->state == REQUEST_DONE;
        return fail(err, ERR_INVALID, "request %" PRId64 ", to %s, has already ended: %s%s",
                    request->id, request_title(arena, request), request_state_name(request->state),
                    stays_drained ? "; `sconverge resume` lifts its drain" : "");
    }
    request->withdrawn_by = withdrawal->actor;
    request->plan = NULL;
    return node_requests_withdraw(withdrawal->store, request->id, withdrawal->actor, err) < 0
               ? -1
               : note(withdrawal->store, arena, request, withdrawal->actor, "withdraw", err);
}

static int open_store(const char *state_dir, struct store **out, struct error *err)
{
    if (store_open(state_dir, false, out, err) == 0) {
        return 0;
    }
    return err->kind != ERR_NOT_FOUND
               ? -1
               : fail(err, ERR_NOT_FOUND,
                      "no request is recorded in %s: name the right %s, or a service with --server",
                      store_place(state_dir), store_place_flag());
}

int request_withdraw(struct arena *arena, const char *state_dir, const char *actor, int64_t id,
                     struct node_request *out, struct error *err)
{
    SCOPED_STORE *store = NULL;
    if (open_store(state_dir, &store, err) < 0 ||
        store_atomically(store, write_withdrawal,
                         &(struct withdrawal){ arena, store, actor, id, out }, err) < 0) {
        return -1;
    }
    control_wakeup(state_dir, out->cluster);
    return 0;
}

int request_find(struct arena *arena, const char *state_dir, int64_t id, struct node_request *out,
                 struct error *err)
{
    SCOPED_STORE *store = NULL;
    return open_store(state_dir, &store, err) < 0 ? -1
                                                  : node_requests_find(store, arena, id, out, err);
}
