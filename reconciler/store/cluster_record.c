#include "store/cluster_record.h"

#include "base/clock.h"
#include "base/digest.h"
#include "plan/json.h"
#include "plan/rows.h"
#include "spec/json.h"
#include "store/approvals.h"

static const char *policy_encode(struct arena *arena, const struct policy *policy)
{
    SCOPED(json_t) *json =
        json_pack("{ss ss sb}", "approval", impact_name(policy->approval), "jobs",
                  job_policy_name(policy->jobs), "replace", policy->replace);
    if (policy->after.cluster) {
        json_object_set_new(json, "after", json_string(policy->after.cluster));
        json_object_set_new(json, "afterSeconds", json_integer(policy->after.soak_seconds));
    }
    return json_to_text(arena, json);
}

/* A stored value that cannot be read counts as the strictest one. */
static struct policy policy_decode(struct arena *arena, const char *text)
{
    SCOPED(json_t) *json = json_loads(text, 0, NULL);
    struct policy policy = {
        .replace = json_get_bool(json, "replace"),
        .after = { json_get_text(arena, json, "after"), json_get_int(json, "afterSeconds") },
    };
    for (enum impact impact = IMPACT_NONE; impact <= IMPACT_NEVER; impact++) {
        if (text_equal(impact_name(impact), json_get_text(arena, json, "approval"))) {
            policy.approval = impact;
        }
    }
    for (enum job_policy jobs = JOBS_WAIT; jobs <= JOBS_CANCEL; jobs++) {
        if (text_equal(job_policy_name(jobs), json_get_text(arena, json, "jobs"))) {
            policy.jobs = jobs;
        }
    }
    return policy;
}

static struct failed_attempts failures_decode(struct arena *arena, const char *text)
{
    SCOPED(json_t) *json = json_loads(text_or(text, ""), 0, NULL);
    struct failed_attempts failures = { 0 };
    const char *work = NULL;
    const json_t *value = NULL;
    json_object_foreach (json, work, value) {
        const char *error = json_is_object(value) ? json_get_text(arena, value, "error")
                                                  : text_dup(arena, json_string_value(value));
        PUSH(arena, &failures,
             { .work = text_dup(arena, work),
               .hold.detail = text_or(error, "no cause was given"),
               .rejected = json_object_get(value, "goals") != NULL,
               .goals = json_get_strings(arena, value, "goals"),
               .cluster = json_get_text(arena, value, "cluster"),
               .unhealthy = json_get_strings(arena, value, "unhealthy") });
    }
    return failures;
}

static const char *failures_encode(struct arena *arena, struct failed_attempts failures)
{
    SCOPED(json_t) *json = json_object();
    EACH (failure, failures) {
        json_t *value = json_from_text(failure->hold.detail);
        if (failure->rejected) {
            value =
                json_pack("{so so so}", "error", value, "goals", json_from_strings(failure->goals),
                          "cluster", json_from_text(failure->cluster));
        } else if (failure->unhealthy.len) {
            value = json_pack("{so so}", "error", value, "unhealthy",
                              json_from_strings(failure->unhealthy));
        }
        json_object_set_new(json, failure->work, value);
    }
    return json_to_text(arena, json);
}

static int load_cluster(struct store *store, struct arena *arena, const char *cluster,
                        struct cluster_record *out, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT policy, remembered, settled, spec_digest, failures, applied_revision"
                    " FROM clusters WHERE name = ?",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        out->settled = row->items[2];
        out->tried = row->items[3];
        out->applied_revision = row->items[5];
        out->failures = failures_decode(arena, row->items[4]);
        if (row->items[0]) {
            out->has_policy = true;
            out->policy = policy_decode(arena, row->items[0]);
        }
        if (row->items[1]) {
            SCOPED(json_t) *json = NULL;
            struct state *remembered = NEW(arena, struct state);
            if (store_to_json(store, row->items[1], &json, err) < 0 ||
                state_from_json(arena, json, remembered, err) < 0) {
                return -1;
            }
            out->remembered = remembered->presence == ABSENT ? NULL : remembered;
        }
    }
    return 0;
}

#define CLOCK_ROW "clock "

/* If the clock has jumped since the waits were written, their start times are moved by as much. */
static void read_waits(struct arena *arena, struct rows rows, struct cluster_record *out)
{
    int64_t jump = 0;
    out->clock = clock_read(arena);
    EACH (row, rows) {
        struct strings words = strings_split(arena, text_after(row->items[0], CLOCK_ROW), " ");
        if (words.len == 2) {
            const struct clock_reading written = { words.items[0], store_to_int(words.items[1]),
                                                   store_to_int(row->items[1]) };
            jump = out->clock.wall - written.wall - clock_elapsed(written, out->clock);
        }
    }
    EACH (row, rows) {
        if (!text_after(row->items[0], CLOCK_ROW)) {
            int64_t *since = NEW(arena, int64_t);
            *since = store_to_int(row->items[1]) + jump;
            map_put(arena, &out->waits, row->items[0], since);
        }
    }
}

int cluster_record_load(struct store *store, struct arena *arena, const char *cluster,
                        struct cluster_record *out, struct error *err)
{
    *out = (struct cluster_record){ 0 };
    struct rows waits = { 0 };
    if (load_cluster(store, arena, cluster, out, err) < 0 ||
        pauses_load(store, arena, cluster, &out->pause, err) < 0 ||
        approvals_load_approved(store, arena, cluster, &out->approved, err) < 0 ||
        store_query(store, arena, "SELECT thing, since FROM waits WHERE cluster = ?", ARGV(cluster),
                    &waits, err) < 0) {
        return -1;
    }
    read_waits(arena, waits, out);
    return journal_open_entries(store, arena, cluster, &out->open, err);
}

int cluster_record_remember(struct store *store, const char *cluster, const struct state *state,
                            struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *json = state_to_json(state);
    return journal_remember(store, cluster, json_to_text(arena, json), err);
}

struct new_waits {
    struct store *store;
    const char *cluster;
    struct strings pairs; /* each thing, and then its time */
};

static int replace_waits(void *argument, struct error *err)
{
    const struct new_waits *waits = argument;
    int status =
        store_run(waits->store, "DELETE FROM waits WHERE cluster = ?", ARGV(waits->cluster), err);
    for (size_t i = 0; i < waits->pairs.len && status == 0; i += 2) {
        status =
            store_run(waits->store, "INSERT INTO waits VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                      ARGV(waits->cluster, waits->pairs.items[i], waits->pairs.items[i + 1]), err);
    }
    return status;
}

int cluster_record_save_waits(struct store *store, const char *cluster,
                              const struct cluster_record *known, struct strings waits,
                              struct error *err)
{
    SCOPED_ARENA(arena);
    if (!waits.len && !known->waits.len) {
        return 0;
    }
    const struct clock_reading *loaded = &known->clock;
    int64_t now = loaded->wall + clock_elapsed(*loaded, clock_read(arena));
    struct new_waits replacement = { store, cluster, { 0 } };
    EACH (thing, waits) {
        const int64_t *since = map_get(&known->waits, *thing);
        PUSH(arena, &replacement.pairs, *thing);
        PUSH(arena, &replacement.pairs, store_from_int(arena, since ? *since : now));
    }
    if (waits.len) {
        const char *uptime = store_from_int(arena, loaded->uptime);
        PUSH(arena, &replacement.pairs, strf(arena, CLOCK_ROW "%s %s", loaded->boot, uptime));
        PUSH(arena, &replacement.pairs, store_from_int(arena, loaded->wall));
    }
    return store_atomically(store, replace_waits, &replacement, err);
}

static json_t *nodes_to_json(struct arena *arena, const struct state *observed)
{
    json_t *nodes = json_array();
    const struct strings names = state_node_names(arena, observed);
    EACH (name, names) {
        const struct live_node *live = state_live_node(observed, *name);
        const struct host *host = state_host(observed, *name);
        const struct item *image = host_image(host);
        json_array_append_new(nodes,
                              json_pack("{so so so so}", "name", json_from_text(*name), "state",
                                        json_from_text(live ? live->state : "?"), "reason",
                                        json_from_text(live ? live->reason : NULL), "image",
                                        json_from_text(image ? image->shown : NULL)));
    }
    return nodes;
}

static const char *status_encode(struct arena *arena, const struct spec *spec,
                                 const struct state *observed, const struct plan *plan,
                                 const struct status_facts *facts)
{
    /* A file that was edited by hand may hold a secret that we cannot tell, so no diff is kept. */
    struct plan stored = *plan;
    stored.steps = plan_rows(arena, plan);
    EACH (step, stored.steps) {
        step->diff = NULL;
    }
    /* Steps that only say that a host or Slurm did not answer are no sign of drift. */
    bool only_unseen = true;
    EACH (step, plan->steps) {
        only_unseen &= step->subject == SUBJECT_UNSEEN;
    }
    SCOPED(json_t) *status =
        json_pack("{so so sb so}", "plan", plan_to_json(&stored), "labels",
                  labels_to_json(spec->labels), "exists", !observed || observed->presence != ABSENT,
                  "nodes", observed ? nodes_to_json(arena, observed) : json_array());
    json_object_set_new(status, "onlyUnseen", json_boolean(only_unseen));
    status_facts_to_json(facts, status);
    return json_to_text(arena, status);
}

int cluster_record_save_pass(struct store *store, const char *revision, const struct spec *spec,
                             const struct state *observed, const struct plan *plan,
                             const struct status_facts *facts, struct failed_attempts failures,
                             struct error *err)
{
    SCOPED_ARENA(arena);
    const char *json = spec_to_text(arena, spec);
    const char *policy =
        plan_verdict(plan) == VERDICT_CONVERGED ? policy_encode(arena, &spec->policy) : NULL;
    return store_run(
        store,
        "INSERT INTO clusters (name, spec, status, revision, applied_revision, policy,"
        " spec_digest, settled, failures)"
        " VALUES (?1, ?2, ?3, ?4, CASE WHEN ?5 <> '' THEN ?4 END, ?5, ?6,"
        "  CASE WHEN ?5 <> '' THEN ?6 END, ?7)"
        " ON CONFLICT (name) DO UPDATE SET spec = ?2, status = ?3, revision = ?4, spec_digest = ?6,"
        " applied_revision = CASE WHEN ?5 IS NULL THEN clusters.applied_revision ELSE ?4 END,"
        " settled = CASE WHEN ?5 IS NOT NULL OR clusters.settled = ?6 THEN ?6 END,"
        " failures = ?7, policy = coalesce(?5, clusters.policy)",
        ARGV(spec->name, json, status_encode(arena, spec, observed, plan, facts), revision, policy,
             digest_hex(arena, json), failures_encode(arena, failures)),
        err);
}

int cluster_record_save_failure(struct store *store, const char *revision, const struct spec *spec,
                                const struct plan *plan, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct status_facts facts = { .policy_paused = spec->policy.paused };
    return store_run(store,
                     "INSERT INTO clusters (name, status, revision, spec_digest)"
                     " VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE SET status = ?2,"
                     " revision = ?3, spec_digest = ?4,"
                     " failures = CASE WHEN clusters.spec_digest = ?4 THEN clusters.failures END",
                     ARGV(spec->name, status_encode(arena, spec, NULL, plan, &facts), revision,
                          digest_hex(arena, spec_to_text(arena, spec))),
                     err);
}

int cluster_record_save_invalid(struct store *store, const char *cluster, const char *problem,
                                struct error *err)
{
    SCOPED_ARENA(arena);
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT status FROM clusters WHERE name = ? AND status IS NOT NULL",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    SCOPED(json_t) *status = rows.len ? json_loads(rows.items[0].items[0], 0, NULL) : NULL;
    if (!status) {
        return 0;
    }
    json_object_set_new(status, "invalid", json_from_text(problem));
    /* If a pass has saved a status since it was read, that one stays. */
    return store_run(store, "UPDATE clusters SET status = ?2 WHERE name = ?1 AND status = ?3",
                     ARGV(cluster, json_to_text(arena, status), rows.items[0].items[0]), err);
}

int cluster_record_load_spec(struct store *store, struct arena *arena, const char *cluster,
                             const char **json, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT spec FROM clusters WHERE name = ? AND spec IS NOT NULL",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    if (!rows.len) {
        return fail(err, ERR_NOT_FOUND, "the state folder knows no cluster named %s", cluster);
    }
    *json = rows.items[0].items[0];
    return 0;
}
