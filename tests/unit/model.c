#include "model.h"

#include <assert.h>

#include "decide/approval.h"
#include "engine/window.h"
#include "gcp/plan_impact.h"
#include "gcp/provider.h"
#include "local/provider.h"
#include "model_bookings.h"
#include "plan/diff.h"
#include "plan/job_effects.h"
#include "plan/node_files.h"
#include "plan/nodes.h"
#include "slurm/conf_parse.h"
#include "slurm/conf_render.h"
#include "slurm/gres_conf.h"
#include "slurm/plugin_files.h"
#include "slurm/topology.h"
#include "slurm/value.h"

static void require(bool holds, const char *rule, const char *name)
{
    assert_string_equal(holds ? "" : strf(sandbox.arena, "%s: %s", name, rule), "");
}

bool model_has_job_on(const struct model *model, const char *node)
{
    EACH (job, model->state.seen->live.jobs) {
        if (!job->pending && hostlist_has(job->nodes, node)) {
            return true;
        }
    }
    return false;
}

static void mark_busy_nodes(struct model *model)
{
    EACH (node, model->state.seen->live.nodes) {
        node->flags &= ~(unsigned)NODE_BUSY;
        bool busy =
            model_has_job_on(model, node->name) || bookings_running_on(&model->state, node->name);
        node->flags |= busy ? NODE_BUSY : 0;
    }
}

void model_add_job(struct model *model, struct job job)
{
    PUSH(model->arena, &model->state.seen->live.jobs, job);
    mark_busy_nodes(model);
}

void model_end_job(struct model *model, const char *id)
{
    struct jobs left = { 0 };
    EACH (job, model->state.seen->live.jobs) {
        if (!text_equal(job->id, id)) {
            PUSH(model->arena, &left, *job);
        }
    }
    model->state.seen->live.jobs = left;
    mark_busy_nodes(model);
}

void model_set_reason(struct model *model, const char *node, const char *reason)
{
    struct live_node *live = map_get(&model->state.seen->live_index, node);
    assert_non_null(live);
    live->reason = reason;
    live->flags = (live->flags & NODE_BUSY) | (reason ? NODE_DRAIN : 0);
}

/* As when Slurm loads its file: nodes keep their drains, and partitions get the file's state. */
static void start_slurm(struct model *model)
{
    struct state *state = &model->state;
    struct live_nodes nodes = { 0 };
    EACH (node, state->conf.nodes) {
        const struct live_node *known = state_live_node(state, node->name);
        PUSH(model->arena, &nodes, known ? *known : (struct live_node){ .name = node->name });
    }
    state->seen->live.nodes = nodes;
    state->seen->live.partitions = (struct live_partitions){ 0 };
    EACH (partition, state->conf.partitions) {
        PUSH(model->arena, &state->seen->live.partitions,
             { .name = partition->name, .state = partition_file_state(model->arena, partition) });
    }
    state->presence = PRESENT;
    state->seen->visibility =
        state->seen->visibility == VISIBILITY_NO_JOBS ? VISIBILITY_NO_JOBS : VISIBILITY_FULL;
    state->seen->controller_down = false;
    state->seen->unloaded = NULL;
    state_index(model->arena, state);
}

struct model *model_new(struct arena *arena, const struct spec *spec)
{
    struct model *model = NEW(arena, struct model);
    const struct provider *provider =
        text_equal(spec->platform->name, "gcp") ? &provider_gcp : &provider_local;
    *model = (struct model){ .arena = arena,
                             .provider = provider,
                             .state = *provider_project(arena, provider, spec) };
    model->state.seen = observation_new(arena, VISIBILITY_FULL);
    model->state.slurm_version = spec->slurm_version;
    EACH (host, model->state.hosts) {
        host->stage = STAGE_PREPARED;
    }
    start_slurm(model);
    return model;
}

static void count_pools(struct model *model, const struct state *desired)
{
    struct state *state = &model->state;
    EACH (wanted, desired->pools) {
        bool known = false;
        EACH (pool, state->pools) {
            known |= text_equal(pool->name, wanted->name);
        }
        if (!known) {
            PUSH(model->arena, &state->pools, *wanted);
        }
    }
    EACH (pool, state->pools) {
        pool->count = 0;
        EACH (host, state->hosts) {
            pool->count += text_equal(host->set, pool->name) && state_node(state, host->name);
        }
    }
}

struct turn model_decide(struct model *model, const struct spec *spec)
{
    struct arena *arena = model->arena;
    struct turn turn = { .spec = spec, .desired = provider_project(arena, model->provider, spec) };
    bookings_schedule(arena, &model->state, model->now);
    count_pools(model, turn.desired);
    turn.plan = plan_diff(arena, model->provider, &model->state, turn.desired);
    gcp_plan_impact(arena, &model->terraform, &model->state, turn.plan);
    job_effects_add(arena, &model->state, turn.plan);
    turn.plan->time = model->now;
    struct approval_request request = approval_request(
        arena, turn.plan, model->state.seen->visibility, &spec->policy, &spec->policy);
    model->asked = (struct approval_request){ 0 };
    size_t unapproved =
        approval_request_jobs(arena, turn.plan, model->approved_jobs, &model->asked);
    if ((request.claims.len && !model->approved) || unapproved) {
        turn.plan->digest = "DIGEST";
    }
    const struct opening window = windows_next_open(arena, spec->policy.windows, model->now);
    const struct decide_input input = {
        .observed = &model->state,
        .desired = turn.desired,
        .policy = spec->policy,
        .next_window = window,
        .later_windows = windows_after(arena, spec->policy.windows, window, turn.plan),
        .now = model->now,
        .approved = model->approved,
        .failed_attempts = model->failed_attempts,
        .failed_checks = model->failed_checks,
        .waits = model->waits,
        .waits_now = model->now,
        .usual_seconds = model->usual_seconds,
        .approved_claims = model->approved_jobs,
    };
    struct decision decision = decide(arena, &input, turn.plan);
    model->waits = (struct map){ 0 };
    EACH (thing, decision.waits) {
        const int64_t *known = map_get(&input.waits, *thing);
        int64_t *since = NEW(arena, int64_t);
        *since = known ? *known : model->now;
        map_put(arena, &model->waits, *thing, since);
    }
    turn.operations = decision.operations;
    turn.waits = decision.waits;
    return turn;
}

static void require_empty(const struct model *model, const char *node)
{
    require(!model_has_job_on(model, node), "changed under a job", node);
    require(state_node_is_closed(&model->state, node), "changed while open to jobs", node);
    require(!bookings_running_on(&model->state, node), "changed under a placeholder", node);
}

/* A hook or a mount leaves a placeholder running. */
static void require_empty_or_held(const struct model *model, const char *node)
{
    const struct placeholder *placeholder = bookings_running_on(&model->state, node);
    if (placeholder && placeholder->changing) {
        require(!model_has_job_on(model, node), "changed under a job", node);
    } else {
        require_empty(model, node);
    }
}

static void check_file(const struct state *next)
{
    size_t defaults = 0;
    require(next->conf.nodes.len && next->conf.partitions.len, "lacks nodes or partitions",
            "slurm.conf");
    EACH (partition, next->conf.partitions) {
        defaults += slurm_value_equal(KEY_PARTITION, "Default",
                                      settings_get(partition->settings, "Default"), "YES");
        EACH (node, partition->nodes) {
            require(state_node(next, *node), "in a partition, but not defined", *node);
        }
    }
    require(defaults <= 1, "has two default partitions", "slurm.conf");
}

static bool differs(struct settings old, struct settings new, const char *key)
{
    return !text_equal(settings_get(old, key), settings_get(new, key));
}

static void check_jobs_survive(const struct model *model, const struct state *next)
{
    const struct state *state = &model->state;
    EACH (old, state->conf.nodes) {
        const struct conf_node *new = state_node(next, old->name);
        if (!new || differs(old->settings, new->settings, "CPUs") ||
            differs(state->conf.globals, next->conf.globals, "SelectType")) {
            require_empty(model, old->name);
        }
    }
    EACH (job, state->seen->live.jobs) {
        EACH (name, job->partitions) {
            require(conf_find_partition(&next->conf, *name), "loses its partition", job->id);
        }
        EACH (node, job->required_nodes) {
            require(state_node(next, *node), "loses a node that it asked for", job->id);
        }
    }
    EACH (reservation, state->seen->live.reservations) {
        EACH (node, reservation->nodes) {
            require(state_node(next, *node), "loses a node", reservation->name);
        }
    }
}

static void check_gres_conf(const struct model *model, const struct state *target)
{
    struct arena *arena = model->arena;
    const struct item *before = items_find(model->state.items, SUBJECT_FILE, GRES_CONF);
    const struct item *after = items_find(target->items, SUBJECT_FILE, GRES_CONF);
    struct gres_conf old = gres_conf_parse(arena, before ? before->value : NULL);
    struct gres_conf new = gres_conf_parse(arena, after ? after->value : NULL);
    for (size_t i = 0; after && i < target->conf.nodes.len; i++) {
        const char *name = target->conf.nodes.items[i].name;
        const char *gres = settings_get(target->conf.nodes.items[i].settings, "Gres");
        require(!gres_conf_check_node(arena, &new, name, gres, "gpu").fatal,
                "has a Gres that gres.conf does not fit", name);
        if (before && state_node(&model->state, name) &&
            !text_equal(gres_view_devices(arena, gres_conf_view(arena, &old, name), gres),
                        gres_view_devices(arena, gres_conf_view(arena, &new, name), gres))) {
            require_empty(model, name);
        }
    }
}

static void check_plugin_files(struct arena *arena, const struct state *target)
{
    for (const struct plugin_file *row = plugin_files; row->key; row++) {
        require(!plugin_file_is_needed(row, target->conf.globals) ||
                    items_find(target->items, SUBJECT_FILE, row->file),
                "is gone while its plugin is set", row->file);
    }
    struct strings placed = topology_file_nodes(arena, target, TOPOLOGY_CONF);
    EACH (node, target->conf.nodes) {
        require(!placed.len || hostlist_has(placed, node->name), "is on no switch", node->name);
    }
}

static void load(struct model *model, const struct state *target)
{
    struct state next = { 0 };
    assert_succeeds(conf_parse(model->arena, "slurm.conf", conf_render(model->arena, &target->conf),
                               NULL, &next.conf, &sandbox.err));
    state_index(model->arena, &next);
    check_file(&next);
    check_gres_conf(model, target);
    check_plugin_files(model->arena, target);
    check_jobs_survive(model, &next);
    bookings_check_load(&model->state, &next);
    EACH (node, next.conf.nodes) {
        const struct host *host = state_host(&model->state, node->name);
        require(host && host->stage == STAGE_PREPARED, "joins unprepared", node->name);
    }
    EACH (host, model->state.hosts) {
        host->stale |= host->unreachable != NULL;
    }
    model->state.conf = next.conf;
    model->state.items = target->items;
    start_slurm(model);
}

static void set_item(struct model *model, struct host *host, const struct item *old,
                     const struct item *new)
{
    const struct item *changed = new ? new : old;
    assert(changed);
    struct items items = { 0 };
    EACH (item, host->items) {
        if (item->subject != changed->subject || !text_equal(item->id, changed->id)) {
            PUSH(model->arena, &items, *item);
        }
    }
    if (new) {
        PUSH(model->arena, &items, *new);
    }
    host->items = items;
}

static void retire(struct model *model, const char *name)
{
    struct hosts hosts = { 0 };
    require(!state_node(&model->state, name), "released while in Slurm", name);
    EACH (host, model->state.hosts) {
        if (!text_equal(host->name, name)) {
            PUSH(model->arena, &hosts, *host);
        }
    }
    model->state.hosts = hosts;
    state_index(model->arena, &model->state);
}

static void change_host(struct model *model, const struct step *step, struct host *host)
{
    require(!host->busy, "given work while it is busy", host->name);
    bool disrupts =
        step->subject == SUBJECT_IMAGE || (step->subject == SUBJECT_VOLUME && step->old_item);
    if (disrupts && state_node(&model->state, host->name)) {
        require_empty_or_held(model, host->name);
        host->needs_health_check = true;
    }
    if (step->subject == SUBJECT_IMAGE) {
        host->image_begun = true;
        host->swapped = false;
        host->staged_image = step->new_item->value;
        host->busy = model->slow;
        const struct item *held = items_find(host->items, SUBJECT_IMAGE, "image");
        struct item doubtful = held ? *held : *step->new_item;
        doubtful.value = "not proven";
        doubtful.shown = held ? held->shown : "unset";
        set_item(model, host, NULL, &doubtful);
    } else if (step->subject == SUBJECT_RETIRE) {
        retire(model, host->name);
    } else if (step->subject == SUBJECT_DAEMON) {
        model->state.seen->visibility =
            text_equal(host->stopped, "munged") ? VISIBILITY_FULL : model->state.seen->visibility;
        host->stopped = NULL;
    } else if (step->subject == SUBJECT_STALE) {
        host->stale = false;
    } else {
        set_item(model, host, step->old_item, step->new_item);
    }
}

static void change_cluster(struct model *model, const struct turn *turn, enum op op)
{
    struct state *state = &model->state;
    if (op == OP_ADOPT) {
        state->presence = PRESENT;
        return;
    }
    require(!state->seen->live.jobs.len && !state->seen->live.placeholders.len, "deleted with jobs",
            state->name);
    *state = (struct state){
        .name = state->name,
        .presence = op == OP_CREATE ? FORMING : ABSENT,
        .seen = observation_new(model->arena, VISIBILITY_LOST),
    };
    state->seen->controller_down = true;
    EACH (host, turn->desired->hosts) {
        if (op == OP_CREATE && host->roles != ROLE_WORKER) {
            PUSH(model->arena, &state->hosts, { .name = host->name, .roles = host->roles });
        }
    }
    state_index(model->arena, state);
}

/* The whole spec goes out, whichever steps the operation has. */
static void deploy(struct model *model, const struct spec *spec)
{
    const struct state *next = provider_project(model->arena, model->provider, spec);
    check_jobs_survive(model, next);
    model->state.conf = next->conf;
    model->state.items = next->items;
    model->state.hosts = next->hosts;
    model->terraform = (struct changes){ 0 };
    start_slurm(model);
}

static void apply(struct model *model, const struct turn *turn, const struct operation *operation)
{
    const struct step *first = operation->steps.items[0];
    if (first->method.together) {
        deploy(model, turn->spec);
    } else if (step_changes_files(first)) {
        load(model, operation->target);
    } else if (first->subject == SUBJECT_CLUSTER) {
        change_cluster(model, turn, first->op);
    } else {
        EACH (step, operation->steps) {
            assert_true(operation->steps.len == 1 || (*step)->subject == SUBJECT_VOLUME);
            EACH (name, operation->nodes) {
                if (hostlist_has((*step)->nodes, *name)) {
                    change_host(model, *step, state_host(&model->state, *name));
                }
            }
        }
    }
}

static void prepare(struct model *model, const struct turn *turn, const char *name)
{
    const struct host *wanted = state_host(turn->desired, name);
    struct host *host = state_host(&model->state, name);
    if (host) {
        host->items = wanted->items;
        host->stage = STAGE_PREPARED;
        return;
    }
    PUSH(model->arena, &model->state.hosts,
         { .name = name, .set = wanted->set, .roles = wanted->roles, .stage = STAGE_PROVISIONED });
    state_index(model->arena, &model->state);
}

static void check_and_resume(struct model *model, const struct turn *turn, const char *name)
{
    struct arena *arena = model->arena;
    struct host *host = state_host(&model->state, name);
    require(!host->busy, "checked while it is busy", name);
    if (strings_contain(model->broken, name)) {
        host->needs_health_check = true;
        host->staged_image = NULL;
        PUSH(arena, &model->failed_attempts,
             { .goals = nodes_one(arena, GOAL_RESUME),
               .nodes = nodes_one(arena, name),
               .hold.detail = strf(arena, "%s failed its health check", name) });
        return;
    }
    const struct host *wanted = state_host(turn->desired, name);
    const struct item *image = wanted ? items_find(wanted->items, SUBJECT_IMAGE, "image") : NULL;
    if (image && text_equal(image->value, host->staged_image)) {
        set_item(model, host, NULL, image);
    }
    host->image_begun = false;
    host->staged_image = host->stopped = NULL;
    host->needs_health_check = false;
    if (state_drain_owner(&model->state, name) == CLOSED_BY_US) {
        model_set_reason(model, name, NULL);
    }
}

static void requeue(struct model *model, const char *id)
{
    EACH (job, model->state.seen->live.jobs) {
        if (text_equal(job->id, id)) {
            job->pending = true;
            job->state = "PENDING";
            job->nodes = (struct strings){ 0 };
        }
    }
    mark_busy_nodes(model);
}

static void book(struct model *model, const struct operation *operation)
{
    if (model->refused & 1U << operation->action) {
        const char *goal = operation->action == ACTION_RESERVE ? GOAL_RESERVE : GOAL_PLACEHOLDER;
        PUSH(model->arena, &model->failed_attempts,
             { .goals = nodes_one(model->arena, goal),
               .nodes = operation->nodes,
               .hold = { HOLD_JOBS, "Access/permission denied" } });
    } else {
        bookings_operate(model->arena, &model->state, model->now, operation);
    }
}

void model_operate(struct model *model, const struct turn *turn, const struct operation *operation)
{
    if (operation->action == ACTION_APPLY) {
        apply(model, turn, operation);
        return;
    }
    if (operation->action == ACTION_PLACEHOLDER || operation->action == ACTION_RESERVE ||
        operation->action == ACTION_RELEASE) {
        book(model, operation);
        return;
    }
    EACH (id, operation->job_ids) {
        require(turn->spec->policy.jobs != JOBS_WAIT, "ended against policy.jobs", *id);
        (operation->action == ACTION_CANCEL ? model_end_job : requeue)(model, *id);
    }
    EACH (name, operation->nodes) {
        if (operation->action == ACTION_PREPARE) {
            prepare(model, turn, *name);
        } else if (operation->action == ACTION_RESUME) {
            check_and_resume(model, turn, *name);
        } else {
            require(!state_node_is_closed(&model->state, *name), "loses its reason", *name);
            model_set_reason(model, *name, operation->reason);
        }
    }
}
