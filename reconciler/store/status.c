#include "store/status.h"

#include "base/digest.h"
#include "plan/json.h"
#include "spec/json.h"
#include "store/desired_specs.h"
#include "store/node_requests.h"

static const char statuses_sql[] =
    "SELECT n.name, status, c.revision, applied_revision, spec_digest, settled,"
    " w.origin, w.labels, w.digest, w.problem, w.orphaned, o.problem, w.revision, r.digest,"
    " p.reason, p.actor, p.since"
    " FROM (SELECT name FROM clusters WHERE status IS NOT NULL UNION SELECT name FROM wanted) n"
    " LEFT JOIN clusters c USING (name)"
    " LEFT JOIN wanted w ON w.name = n.name AND w.origin = (SELECT x.origin FROM wanted x"
    "  LEFT JOIN clusters y USING (name) WHERE x.name = n.name ORDER BY x.origin = ?1 DESC,"
    "  coalesce(x.revision, '') = coalesce(y.revision, '') DESC, x.rowid DESC LIMIT 1)"
    " LEFT JOIN origins o ON o.key = w.origin"
    " LEFT JOIN requests r ON r.cluster = n.name AND r.approved = 1"
    " LEFT JOIN pauses p ON p.cluster = (SELECT max(cluster) FROM pauses"
    "  WHERE cluster IN (n.name, '*'))"
    " WHERE w.name IS NULL OR NOT " GONE_AND_NEVER_REACHED " ORDER BY n.name";

enum column {
    NAME,
    STATUS,
    REVISION,
    APPLIED_REVISION,
    SPEC_DIGEST,
    SETTLED,
    ORIGIN,
    DESIRED_LABELS,
    DESIRED_DIGEST,
    DESIRED_PROBLEM,
    ORPHANED,
    ORIGIN_PROBLEM,
    DESIRED_REVISION,
    APPROVED_DIGEST,
    PAUSE_REASON,
    PAUSE_ACTOR,
    PAUSE_SINCE,
};

static struct plan *plan_before_any_pass(struct arena *arena, const char *const *column)
{
    struct plan *plan = NEW(arena, struct plan);
    plan->name = column[NAME];
    if (column[DESIRED_DIGEST]) {
        plan->unsettled = true;
        PUSH(arena, &plan->notes, "its first pass is yet to come");
    } else {
        plan_add_error(arena, plan, "it has never had a valid spec");
    }
    return plan;
}

static struct cluster_status status_from_row(struct arena *arena, const char *const *column)
{
    SCOPED(json_t) *json = json_loads(text_or(column[STATUS], ""), 0, NULL);
    SCOPED(json_t) *labels = json_loads(text_or(column[DESIRED_LABELS], ""), 0, NULL);
    struct cluster_status status = {
        .plan = json ? plan_from_json(arena, json_object_get(json, "plan"))
                     : plan_before_any_pass(arena, column),
        .facts = status_facts_from_json(arena, json),
        .labels = labels_from_json(arena, labels ? labels : json_object_get(json, "labels")),
        .exists = json_get_bool(json, "exists"),
        .revision = column[REVISION],
        .applied_revision = column[APPLIED_REVISION],
        .spec_digest = column[SPEC_DIGEST],
        .pause = { column[PAUSE_REASON], column[PAUSE_ACTOR], store_to_int(column[PAUSE_SINCE]) },
        .problem = text_or(column[DESIRED_PROBLEM], json_get_text(arena, json, "invalid")),
        .orphaned = store_to_int(column[ORPHANED]),
        .origin = column[ORIGIN],
        .has_spec = column[DESIRED_DIGEST] != NULL,
    };
    status.drifted =
        column[SETTLED] && status.plan->steps.len && !json_get_bool(json, "onlyUnseen");
    status.spec_invalid = status.problem && !status.orphaned;
    status.spec_changed = column[DESIRED_DIGEST] && status.spec_digest &&
                          !text_equal(column[DESIRED_DIGEST], status.spec_digest);
    status.approved =
        status.plan->digest && text_equal(status.plan->digest, column[APPROVED_DIGEST]);
    if (!status.problem && column[ORIGIN_PROBLEM]) {
        status.problem = strf(arena, "%s; keeping to %s", column[ORIGIN_PROBLEM],
                              revision_short(arena, column[DESIRED_REVISION]));
    }
    const json_t *value = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(json, "nodes"), i, value) {
        PUSH(arena, &status.nodes,
             { json_get_text(arena, value, "name"), json_get_text(arena, value, "state"),
               json_get_text(arena, value, "reason"), json_get_text(arena, value, "image") });
    }
    return status;
}

static int compare_names(const void *left, const void *right)
{
    const struct cluster_status *a = left;
    const struct cluster_status *b = right;
    return strcmp(a->plan->name, b->plan->name);
}

/* A request may be all that the state folder knows of its cluster. */
static int add_requests(struct store *store, struct arena *arena, struct cluster_statuses *statuses,
                        struct error *err)
{
    struct node_requests requests;
    if (node_requests_shown(store, arena, &requests, err) < 0) {
        return -1;
    }
    EACH (request, requests) {
        size_t i = 0;
        while (i < statuses->len && !text_equal(statuses->items[i].plan->name, request->cluster)) {
            i++;
        }
        if (i < statuses->len) {
            PUSH(arena, &statuses->items[i].requests, *request);
        } else if (request->state == REQUEST_OPEN) {
            struct cluster_status status = { .plan = NEW(arena, struct plan), .exists = true };
            status.plan->name = request->cluster;
            PUSH(arena, &status.requests, *request);
            PUSH(arena, statuses, status);
            SORT(statuses, compare_names);
        }
    }
    return 0;
}

int status_list(struct arena *arena, const char *state_dir, const char *origin,
                struct cluster_statuses *out, struct error *err)
{
    SCOPED_STORE *store = NULL;
    struct rows rows = { 0 };
    *out = (struct cluster_statuses){ 0 };
    if (store_open(state_dir, false, &store, err) < 0) {
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    }
    if (store_query(store, arena, statuses_sql, ARGV(text_or(origin, "")), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        PUSH(arena, out, status_from_row(arena, row->items));
    }
    return add_requests(store, arena, out, err);
}

struct strings status_names(struct arena *arena, struct cluster_statuses statuses)
{
    struct strings names = { 0 };
    EACH (status, statuses) {
        PUSH(arena, &names, status->plan->name);
    }
    return names;
}
