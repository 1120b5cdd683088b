#include "plan/json.h"

#include <math.h>

#include "plan/rows.h"
#include "slurm/conf_parse.h"
#include "slurm/conf_render.h"
#include "slurm/timelimit.h"

static const char *const verb_names[] = {
    [VERB_ADD] = "add",
    [VERB_CHANGE] = "change",
    [VERB_REMOVE] = "remove",
};

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_from_text(text));
}

static void set_int(json_t *object, const char *key, int64_t value, bool known)
{
    json_object_set_new(object, key, known ? json_integer(value) : json_null());
}

static json_t *job_to_json(const struct job *job)
{
    json_t *json = json_object();
    set_text(json, "id", job->id);
    set_text(json, "user", job->user);
    set_text(json, "name", job->name);
    set_text(json, "state", job->state);
    set_text(json, "reason", job->reason);
    json_object_set_new(json, "nodes", json_from_strings(job->nodes));
    set_int(json, "gpus", job->gpus, true);
    set_int(json, "elapsedSeconds", job->elapsed_seconds, true);
    set_int(json, "limitSeconds", job->limit_seconds, job->limit_seconds != TIMELIMIT_UNLIMITED);
    set_int(json, "endTime", job->end_time, job->end_time != 0);
    set_text(json, "effect", job_effect_name(job->effect));
    set_text(json, "cause", job->cause);
    return json;
}

static struct job job_from_json(struct arena *arena, const json_t *json)
{
    const char *state = json_get_text(arena, json, "state");
    bool limited = json_is_integer(json_object_get(json, "limitSeconds"));
    return (struct job){
        .id = json_get_text(arena, json, "id"),
        .user = json_get_text(arena, json, "user"),
        .name = json_get_text(arena, json, "name"),
        .state = state,
        .reason = json_get_text(arena, json, "reason"),
        .pending = text_equal(state, "PENDING"),
        .nodes = json_get_strings(arena, json, "nodes"),
        .gpus = json_get_int(json, "gpus"),
        .elapsed_seconds = json_get_int(json, "elapsedSeconds"),
        .limit_seconds = limited ? json_get_int(json, "limitSeconds") : TIMELIMIT_UNLIMITED,
        .end_time = json_get_int(json, "endTime"),
        .cause = json_get_text(arena, json, "cause"),
    };
}

json_t *step_to_json(const struct step *step)
{
    json_t *json = json_object();
    set_text(json, "op", op_name(step->op));
    set_text(json, "change", verb_names[step->verb]);
    set_text(json, "action", verb_names[step->verb]);
    set_text(json, "target", step->target);
    set_text(json, "summary", step->summary);
    set_text(json, "before", step->before);
    set_text(json, "after", step->after);
    set_text(json, "diff", step->diff);
    set_text(json, "grantsRoot", step->grants_root);
    set_text(json, "impact", impact_name(step->method.impact));
    json_object_set_new(json, "drains", json_boolean(step->method.drains));
    set_text(json, "note", step->method.note);
    json_object_set_new(json, "nodes", json_from_strings(step->nodes));

    json_t *jobs = step->jobs_known ? json_array() : json_null();
    EACH (job, step->jobs) {
        json_array_append_new(jobs, job_to_json(job));
    }
    json_object_set_new(json, "jobs", jobs);

    json_t *hold = json_null();
    if (step->hold.reason != HOLD_NONE) {
        hold = json_pack("{ss so}", "reason", hold_reason_name(step->hold.reason), "detail",
                         json_from_text(step->hold.detail));
    }
    json_object_set_new(json, "hold", hold);
    set_text(json, "failure", step->failure);
    return json;
}

/* Sets `into` to the value up to `last` that has this name. It stays as it was if none has. */
#define FIND_NAMED(into, last, name_of, name)                                                      \
    do {                                                                                           \
        for (unsigned value_ = 0; value_ <= (last); value_++) {                                    \
            if (text_equal(name_of(value_), name)) {                                               \
                (into) = value_;                                                                   \
            }                                                                                      \
        }                                                                                          \
    } while (0)

const char *verb_name(enum verb verb)
{
    return verb_names[verb];
}

static const char *item_kind(enum subject subject)
{
    return kind_row(subject)->item_name;
}

static struct step step_from_json(struct arena *arena, const json_t *json)
{
    const json_t *hold = json_object_get(json, "hold");
    const json_t *jobs = json_object_get(json, "jobs");
    struct step step = {
        .target = json_get_text(arena, json, "target"),
        .summary = json_get_text(arena, json, "summary"),
        .before = json_get_text(arena, json, "before"),
        .after = json_get_text(arena, json, "after"),
        .diff = json_get_text(arena, json, "diff"),
        .grants_root = json_get_text(arena, json, "grantsRoot"),
        .nodes = json_get_strings(arena, json, "nodes"),
        .method.drains = json_get_bool(json, "drains"),
        .method.note = json_get_text(arena, json, "note"),
        .jobs_known = json_is_array(jobs),
        .hold.detail = json_get_text(arena, hold, "detail"),
        .failure = json_get_text(arena, json, "failure"),
    };
    FIND_NAMED(step.op, OP_COUNT - 1, op_name, json_get_text(arena, json, "op"));
    FIND_NAMED(step.verb, VERB_COUNT - 1, verb_name, json_get_text(arena, json, "change"));
    FIND_NAMED(step.method.impact, IMPACT_DESTRUCTIVE, impact_name,
               json_get_text(arena, json, "impact"));
    FIND_NAMED(step.hold.reason, HOLD_COUNT - 1, hold_reason_name,
               json_get_text(arena, hold, "reason"));
    size_t i = 0;
    const json_t *job = NULL;
    json_array_foreach (jobs, i, job) {
        struct job read = job_from_json(arena, job);
        FIND_NAMED(read.effect, EFFECT_STRANDED, job_effect_name,
                   json_get_text(arena, job, "effect"));
        PUSH(arena, &step.jobs, read);
    }
    return step;
}

static const char *pause_source_name(enum pause_source pause_source)
{
    static const char *const names[] = {
        [PAUSED_BY_COMMAND] = "pause",
        [PAUSED_BY_SELF_HEAL] = "policy.selfHeal",
        [PAUSED_BY_POLICY] = "policy.paused",
    };
    return names[pause_source];
}

static void set_amount(json_t *object, const char *key, double amount)
{
    json_object_set_new(object, key,
                        amount < 0 ? json_null() : json_real(round(amount * 100) / 100));
}

static double get_amount(const json_t *object, const char *key)
{
    const json_t *amount = json_object_get(object, key);
    return json_is_number(amount) ? json_number_value(amount) : -1;
}

static json_t *forecast_to_json(const struct forecast *forecast)
{
    if (!forecast->nodes) {
        return json_null();
    }
    json_t *json = json_object();
    set_int(json, "nodes", (int64_t)forecast->nodes, true);
    set_int(json, "nodesDone", (int64_t)forecast->done, true);
    set_int(json, "doneBy", forecast->done_by, forecast->done_by != 0);
    set_text(json, "whyUnbounded", forecast->why_unbounded);
    set_int(json, "expectedEnd", forecast->expected_end, forecast->expected_end != 0);
    set_int(json, "changeSeconds", forecast->change_seconds, true);
    json_object_set_new(json, "learned", json_boolean(forecast->learned));
    set_amount(json, "idleGpuHours", forecast->idle_gpu_hours);
    set_amount(json, "idleCost", forecast->idle_cost);
    set_text(json, "currency", forecast->currency);
    return json;
}

static struct forecast forecast_from_json(struct arena *arena, const json_t *json)
{
    return (struct forecast){
        .nodes = (size_t)json_get_int(json, "nodes"),
        .done = (size_t)json_get_int(json, "nodesDone"),
        .done_by = json_get_int(json, "doneBy"),
        .why_unbounded = json_get_text(arena, json, "whyUnbounded"),
        .expected_end = json_get_int(json, "expectedEnd"),
        .change_seconds = json_get_int(json, "changeSeconds"),
        .learned = json_get_bool(json, "learned"),
        .idle_gpu_hours = get_amount(json, "idleGpuHours"),
        .idle_cost = get_amount(json, "idleCost"),
        .currency = json_get_text(arena, json, "currency"),
    };
}

json_t *plan_to_json(const struct plan *plan)
{
    json_t *json = json_object();
    set_text(json, "name", plan->name);
    set_text(json, "provider", plan->provider);
    json_t *steps = json_array();
    SCOPED_ARENA(arena);
    const struct steps rows = plan_rows(arena, plan);
    EACH (step, rows) {
        json_array_append_new(steps, step_to_json(step));
    }
    json_object_set_new(json, "steps", steps);
    json_object_set_new(json, "errors", json_from_strings(plan->errors));
    json_object_set_new(json, "notes", json_from_strings(plan->notes));
    if (plan->diffs.len) {
        json_t *diffs = json_array();
        EACH (diff, plan->diffs) {
            json_array_append_new(diffs, json_pack("{so so}", "target", json_from_text(diff->name),
                                                   "diff", json_from_text(diff->text)));
        }
        json_object_set_new(json, "diffs", diffs);
    }
    set_text(json, "digest", plan->digest);
    json_t *cost = json_null();
    if (plan->cost.known) {
        cost = json_pack("{sf sf so}", "before", plan->cost.before, "after", plan->cost.after,
                         "currency", json_from_text(plan->cost.currency));
    }
    json_object_set_new(json, "cost", cost);
    json_object_set_new(json, "forecast", forecast_to_json(&plan->forecast));
    json_object_set_new(json, "stalled", json_boolean(plan->stalled));
    json_object_set_new(json, "unsettled", json_boolean(plan->unsettled));
    set_text(json, "pausedBy", pause_source_name(plan->pause_source));
    set_text(json, "access", plan->access);
    set_int(json, "time", plan->time, plan->time != 0);
    return json;
}

struct plan *plan_from_json(struct arena *arena, const json_t *json)
{
    const json_t *cost = json_object_get(json, "cost");
    struct plan *plan = NEW(arena, struct plan);
    *plan = (struct plan){
        .name = json_get_text(arena, json, "name"),
        .provider = json_get_text(arena, json, "provider"),
        .errors = json_get_strings(arena, json, "errors"),
        .notes = json_get_strings(arena, json, "notes"),
        .cost.known = json_is_object(cost),
        .cost.before = json_number_value(json_object_get(cost, "before")),
        .cost.after = json_number_value(json_object_get(cost, "after")),
        .cost.currency = json_get_text(arena, cost, "currency"),
        .forecast = forecast_from_json(arena, json_object_get(json, "forecast")),
        .time = json_get_int(json, "time"),
        .digest = json_get_text(arena, json, "digest"),
        .access = json_get_text(arena, json, "access"),
        .stalled = json_get_bool(json, "stalled"),
        .unsettled = json_get_bool(json, "unsettled"),
    };
    FIND_NAMED(plan->pause_source, PAUSED_BY_POLICY, pause_source_name,
               json_get_text(arena, json, "pausedBy"));
    size_t i = 0;
    const json_t *step = NULL;
    json_array_foreach (json_object_get(json, "steps"), i, step) {
        PUSH(arena, &plan->steps, step_from_json(arena, step));
    }
    return plan;
}

json_t *state_to_json(const struct state *state)
{
    SCOPED_ARENA(arena);
    json_t *items = json_array();
    EACH (item, state->items) {
        json_t *json = json_object();
        set_text(json, "kind", item_kind(item->subject));
        set_text(json, "id", item->id);
        set_text(json, "label", item->label);
        set_text(json, "value", item->value);
        set_text(json, "shown", item->shown);
        json_array_append_new(items, json);
    }
    json_t *sizes = json_object();
    EACH (pool, state->pools) {
        set_int(sizes, pool->name, pool->count, true);
    }
    return json_pack("{so so so so so sb}", "identity", json_from_text(state->identity), "conf",
                     json_from_text(conf_render(arena, &state->conf)), "sizes", sizes, "items",
                     items, "unknown", json_from_strings(subjects_to_names(arena, state->unknown)),
                     "absent", state->presence == ABSENT);
}

int state_from_json(struct arena *arena, const json_t *json, struct state *out, struct error *err)
{
    *out = (struct state){
        .presence = json_get_bool(json, "absent") ? ABSENT : PRESENT,
        .identity = json_get_text(arena, json, "identity"),
        .unknown = subjects_from_names(json_get_strings(arena, json, "unknown")),
    };
    size_t i = 0;
    const json_t *value = NULL;
    json_array_foreach (json_object_get(json, "items"), i, value) {
        struct item item = {
            .id = json_get_text(arena, value, "id"),
            .label = json_get_text(arena, value, "label"),
            .value = json_get_text(arena, value, "value"),
            .shown = json_get_text(arena, value, "shown"),
        };
        FIND_NAMED(item.subject, SUBJECT_COUNT - 1, item_kind, json_get_text(arena, value, "kind"));
        PUSH(arena, &out->items, item);
    }
    const char *set = NULL;
    json_object_foreach (json_object_get(json, "sizes"), set, value) {
        PUSH(arena, &out->pools,
             { text_dup(arena, set), json_integer_value(value), { .price = -1 } });
    }
    const char *conf = text_or(json_get_text(arena, json, "conf"), "");
    return conf_parse(arena, "the remembered slurm.conf", conf, NULL, &out->conf, err);
}
