/*
 * Random specs, commits and jobs against the model, which refuses whatever would end a job or break
 * slurm.conf.
 */
#include <assert.h>
#include <stdio.h>

#include "dice.h"
#include "engine/window.h"
#include "model.h"
#include "model_bookings.h"
#include "plan/nodes.h"
#include "slurm/conf_render.h"
#include "slurm/timelimit.h"
#include "spec_fixture.h"
#include "ssh/platform.h"

enum {
    USUAL_SEEDS = 300,
    ENTANGLED_SEEDS = 60,
    TIMED_SEEDS = 100,
    HOOK_SECONDS = 30 * 60,
    MOST_TIMED_ROUNDS = 3000,
    LIVELY_ROUNDS = 40, /* after these, no job is submitted */
    MOST_ROUNDS = 400,
};

static const struct spec *random_spec(void)
{
    struct buf text = { .arena = sandbox.arena };
    struct strings members = nodes_one(sandbox.arena, "ALL");
    buf_puts(&text, CLUSTER "provider: {type: local}\nnodeSets:\n");
    unsigned sets = 1 + below(7);
    for (unsigned i = 0; i < 3; i++) {
        if (sets & 1U << i) {
            buf_printf(&text, "  s%u:\n    workers: %u\n", i, 1 + below(4));
            buf_printf(&text, "    plan: {cpus: %s}\n", ONE_OF("2", "2", "4"));
            buf_printf(&text, "    nodeConf: {Weight: %u}\n", 1 + below(2));
            buf_puts(&text, ONE_OF("", "", "    maxUnavailable: 1\n", "    maxUnavailable: 75%\n"));
            PUSH(sandbox.arena, &members, strf(sandbox.arena, "s%u", i));
            PUSH(sandbox.arena, &members, strf(sandbox.arena, "s%u-0", i));
        }
    }
    buf_puts(&text, "partitions:\n");
    unsigned partitions = 1 + below(7);
    unsigned preferred = below(3);
    for (unsigned i = 0; i < 3; i++) {
        if (partitions & 1U << i) {
            buf_printf(&text, "  p%u: {nodes: %s, default: %s", i,
                       members.items[below(members.len)], i == preferred ? "true" : "false");
            buf_printf(&text, ", maxTime: %s}\n", ONE_OF("30", "60"));
        }
    }
    buf_printf(&text, "image: {version: v%u}\n", below(3));
    buf_puts(&text, ONE_OF("", "volumes: {d: {type: bind, source: /a, mount: /d}}\n",
                           "volumes: {d: {type: bind, source: /b, mount: /d}}\n",
                           "volumes: {t: {type: tmpfs, mount: /t}}\n"));
    buf_printf(&text, "slurmConf:\n  KillWait: %s\n", ONE_OF("30", "60"));
    buf_puts(&text, one_in(6) ? "  SelectType: select/linear\n  SelectTypeParameters: CR_Memory\n"
                              : "  SelectTypeParameters: CR_CPU_Memory\n");
    buf_puts(&text, ONE_OF("", "", "", "  SchedulerParameters: bf_window=20\n",
                           "  PreemptType: preempt/partition_prio\n  PreemptMode: REQUEUE\n"));
    buf_puts(&text, ONE_OF("", "scripts: {prolog: \"#!/bin/sh\\n\"}\n"));
    buf_printf(&text, "policy:\n  maxUnavailable: %s\n", ONE_OF("1", "2", "25%", "50%"));
    const char *canary = ONE_OF("0", "1", "1", "2", members.items[members.len - 1]);
    buf_printf(&text, "  canary: %s\n", canary);
    buf_puts(&text, *canary != '0' && one_in(3) ? "  soak: 1m\n" : "");
    buf_printf(&text, "  rollout: %s\n", ONE_OF("backfill", "backfill", "backfill", "drain"));
    return fixture_spec(buf_text(&text));
}

static void put_entangled_keys(struct buf *text, struct strings nodes, size_t count)
{
    buf_puts(text, "slurmConf:\n  KillWait: 30\n");
    if (one_in(4)) {
        buf_puts(text, "  SelectType: select/linear\n");
    } else {
        buf_puts(text, ONE_OF("", "  GresTypes: gpu,mps\n"));
        buf_puts(text, one_in(2) ? strf(text->arena, "  MaxNodeCount: %zu\n", count) : "");
    }
    buf_puts(text, ONE_OF("", "  PreemptType: preempt/partition_prio\n  PreemptMode: REQUEUE\n"));
    buf_puts(text, ONE_OF("", "  FirstJobId: 5000\n  MaxJobId: 900000\n",
                          "  FirstJobId: 1000000\n  MaxJobId: 2000000\n"));
    for (const char *const *key = ARGV("SuspendExcNodes: ", "NodeSet: few Nodes=", "DownNodes: ");
         *key; key++) {
        if (one_in(3)) {
            buf_printf(text, "  %s%s\n", *key, nodes.items[below(nodes.len)]);
        }
    }
}

/* Its keys are valid only in the company of certain others, or of certain nodes and partitions. */
static const struct spec *entangled_spec(void)
{
    struct buf text = { .arena = sandbox.arena };
    struct strings last_nodes = { 0 };
    size_t count = 0;
    buf_puts(&text, CLUSTER "provider: {type: local}\nnodeSets:\n");
    for (unsigned i = 0, sets = 1 + below(3); i < 2; i++) {
        unsigned workers = 1 + below(3);
        if (sets & 1U << i) {
            buf_printf(&text, "  s%u: {workers: %u, plan: {cpus: 2, gpus: %u}}\n", i, workers,
                       below(2));
            PUSH(sandbox.arena, &last_nodes, strf(sandbox.arena, "s%u-%u", i, workers - 1));
            count += workers;
        }
    }
    assert(last_nodes.items);
    buf_puts(&text, "partitions:\n");
    const char *alternate = "";
    for (unsigned i = 0, partitions = 1 + below(7); i < 3; i++) {
        if (partitions & 1U << i) {
            buf_printf(&text, "  p%u: {nodes: %s%s}\n", i,
                       ONE_OF("ALL", last_nodes.items[last_nodes.len - 1]), ONE_OF("", alternate));
            alternate = strf(sandbox.arena, ", alternate: p%u", i);
        }
    }
    put_entangled_keys(&text, last_nodes, count);
    return fixture_spec(buf_text(&text));
}

/* `import` drops or refuses whatever `validate` would, and real Slurm is the judge of that. */
static void assert_valid(const struct conf *conf)
{
    static const struct platform *const platforms[] = { &platform_ssh, NULL };
    struct arena *arena = sandbox.arena;
    struct imported imported = { 0 };
    const char *problem = "";
    if (import_conf(arena, &(struct import_request){ conf, .platforms = platforms }, &imported,
                    &sandbox.err) < 0) {
        problem = sandbox.err.message;
    }
    EACH (note, imported.notes) {
        problem = note->warning ? note->text : problem;
    }
    if (*problem) {
        fputs(conf_render(arena, conf), stderr);
    }
    assert_string_equal(problem, "");
}

/* As Slurm would take it: into an open partition, and onto open nodes of that. */
static void submit_job(struct model *model, int number)
{
    struct arena *arena = sandbox.arena;
    const struct state *state = &model->state;
    const struct conf_partition *partition =
        &state->conf.partitions.items[below(state->conf.partitions.len)];
    if (!text_equal(state_live_partition(state, partition->name)->state, "UP")) {
        return;
    }
    struct job job = {
        .id = strf(arena, "%d", number),
        .partitions = nodes_one(arena, partition->name),
        .pending = one_in(3),
        .priority = 1 + below(3),
    };
    job.limit_seconds = 60 * (1 + (int64_t)below(30));
    job.end_time = job.pending || one_in(8) ? 0 : model->now + job.limit_seconds;
    struct strings chosen = { 0 };
    EACH (node, partition->nodes) {
        /* A pending placeholder is no bar here, as when it does not guard its node. */
        bool open = !state_node_is_closed(state, *node) &&
                    bookings_admit(state, *node, job.end_time ? job.end_time : INT64_MAX);
        assert_false(open && state_host(state, *node)->needs_health_check);
        if (one_in(job.pending ? 2 : 3) && (job.pending || open)) {
            PUSH(arena, &chosen, *node);
        }
    }
    job.node_count = (int64_t)chosen.len;
    job.nodes = job.pending ? job.nodes : chosen;
    job.required_nodes = one_in(2) ? chosen : job.required_nodes;
    if (chosen.len) {
        model_add_job(model, job);
    }
}

/* Returns whether anything is still going on, so that waiting could help. */
static bool let_time_pass(struct model *model)
{
    const struct jobs jobs = model->state.seen->live.jobs;
    bool lively = jobs.len || model->state.seen->live.placeholders.len;
    /* Now and then we are away for long, or someone cancels a placeholder. */
    model->now += one_in(30) ? 3600 : 20;
    if (one_in(10)) {
        const struct conf_nodes nodes = model->state.conf.nodes;
        bookings_cancel(&model->state, nodes.items[below(nodes.len)].name);
    }
    bookings_schedule(model->arena, &model->state, model->now);
    EACH (job, jobs) {
        if (one_in(8)) {
            model_end_job(model, job->id);
        }
    }
    EACH (host, model->state.hosts) {
        lively |= host->busy;
        host->busy = host->busy && !one_in(3);
    }
    return lively;
}

/* The set with a maxUnavailable of its own that has the node; NULL for all other nodes. */
static const struct node_set *budget_holder(const struct spec *spec, const char *node)
{
    const struct node_set *set = map_get(&spec->sets_by_node, node);
    return set && set->max_unavailable.amount ? set : NULL;
}

static size_t count_changing(const struct model *model, const struct spec *spec,
                             const struct node_set *holder)
{
    size_t count = 0;
    EACH (host, model->state.hosts) {
        count += host->needs_health_check && budget_holder(spec, host->name) == holder &&
                 state_drain_owner(&model->state, host->name) != CLOSED_BY_OTHERS &&
                 state_node(&model->state, host->name);
    }
    return count;
}

static size_t budget_for(const struct spec *spec, const struct node_set *holder)
{
    struct share share = holder ? holder->max_unavailable : spec->policy.max_unavailable;
    size_t nodes = 0;
    EACH (node, spec->conf.nodes) {
        nodes += budget_holder(spec, node->name) == holder;
    }
    size_t budget = share.percent ? nodes * (size_t)share.amount / 100 : (size_t)share.amount;
    return budget ? budget : 1;
}

/* Makes the operation, and checks each budget. A commit may lower one below what is changing. */
static void operate_within_budgets(struct model *model, const struct turn *turn,
                                   const struct operation *operation)
{
    const struct spec *spec = turn->spec;
    size_t *most = NEW_ARRAY(sandbox.arena, size_t, spec->sets.len + 1);
    for (size_t i = 0; i <= spec->sets.len; i++) {
        const struct node_set *holder = i < spec->sets.len ? &spec->sets.items[i] : NULL;
        size_t changing = count_changing(model, spec, holder);
        size_t budget = budget_for(spec, holder);
        most[i] = budget > changing ? budget : changing;
    }
    model_operate(model, turn, operation);
    for (size_t i = 0; i <= spec->sets.len; i++) {
        const struct node_set *holder = i < spec->sets.len ? &spec->sets.items[i] : NULL;
        assert_in_range(count_changing(model, spec, holder), 0, most[i]);
    }
}

static bool is_soaking(const struct turn *turn)
{
    bool soaking = false;
    EACH (thing, turn->waits) {
        soaking |= text_after(*thing, "soak ") != NULL;
    }
    return soaking;
}

static void assert_equals_spec(const struct model *model, const struct turn *turn,
                               const char *aside)
{
    const struct state *state = &model->state;
    assert_int_equal(state->seen->live.placeholders.len + state->seen->live.our_reservations.len,
                     0);
    assert_int_equal(state->hosts.len, turn->desired->hosts.len);
    assert_int_equal(state->conf.nodes.len, turn->desired->conf.nodes.len);
    assert_int_equal(state->conf.partitions.len, turn->desired->conf.partitions.len);
    EACH (wanted, turn->desired->conf.partitions) {
        assert_true(
            strings_equal(conf_find_partition(&state->conf, wanted->name)->nodes, wanted->nodes));
    }
    EACH (node, state->seen->live.nodes) {
        assert_string_equal(text_or(node->reason, ""),
                            text_equal(node->name, aside) ? "bad disk" : "");
        assert_false(state_host(state, node->name)->needs_health_check);
    }
}

static void fail_as_stuck(const struct plan *plan)
{
    EACH (step, plan->steps) {
        print_error("%s: %s\n", step_title(sandbox.arena, step), text_or(step->hold.detail, ""));
    }
    assert_int_equal(plan->steps.len, 0);
}

/*
 * A leaving node stays in a partition that dynamic nodes join, so a job can still name it after the
 * snapshot. The provider then refuses the load, in require_unused of load.sh. In any other
 * partition, `decide` alone must keep such a job safe.
 */
static bool is_refused_for_late_job(const struct model *model, size_t jobs_at_snapshot,
                                    const struct operation *operation)
{
    const struct state *state = &model->state;
    const struct jobs jobs = state->seen->live.jobs;
    if (operation->action != ACTION_APPLY || !step_changes_files(operation->steps.items[0])) {
        return false;
    }
    for (size_t i = jobs_at_snapshot; i < jobs.len; i++) {
        const struct conf_partition *partition =
            state_partition(state, jobs.items[i].partitions.items[0]);
        EACH (node, jobs.items[i].required_nodes) {
            if (!state_node(operation->target, *node) &&
                conf_dynamic_selectors(sandbox.arena, &state->conf, partition).len) {
                return true;
            }
        }
    }
    return false;
}

static void converge(const struct spec *(*next_spec)(void),
                     void (*check_loaded)(const struct conf *))
{
    struct model *model = model_new(sandbox.arena, next_spec());
    model->approved = true;
    model->slow = one_in(2);
    model->refused = one_in(6) ? 1U << ACTION_PLACEHOLDER : 0;
    model->refused |= one_in(6) ? 1U << ACTION_RESERVE : 0;
    const char *aside = one_in(4) ? model->state.conf.nodes.items[0].name : NULL;
    if (aside) {
        model_set_reason(model, aside, "bad disk");
    }
    for (int i = 0; i < 4; i++) {
        submit_job(model, MOST_ROUNDS + i);
    }
    const struct spec *spec = next_spec();
    int next_commit = one_in(2) ? (int)below(15) : -1;
    for (int round = 0;; round++) {
        assert_true(round < MOST_ROUNDS);
        spec = round == next_commit ? next_spec() : spec;
        struct turn turn = model_decide(model, spec);
        assert_int_equal(turn.plan->errors.len, 0);
        if (!turn.plan->steps.len && !turn.operations.len) {
            assert_equals_spec(model, &turn, aside);
            return;
        }
        size_t jobs_at_snapshot = model->state.seen->live.jobs.len;
        /* Between the snapshot and the act, as on a real cluster. */
        if (round < LIVELY_ROUNDS && one_in(2)) {
            submit_job(model, round);
        }
        EACH (operation, turn.operations) {
            if (is_refused_for_late_job(model, jobs_at_snapshot, operation)) {
                continue;
            }
            const struct conf_node *loaded = model->state.conf.nodes.items;
            operate_within_budgets(model, &turn, operation);
            if (check_loaded && model->state.conf.nodes.items != loaded) {
                check_loaded(&model->state.conf);
            }
        }
        aside = aside && state_node(&model->state, aside) ? aside : NULL;
        if (!let_time_pass(model) && !turn.operations.len && !is_soaking(&turn)) {
            fail_as_stuck(turn.plan);
        }
    }
}

static void converge_any(void)
{
    converge(random_spec, NULL);
}

static void apply_harms_no_job_and_then_the_plan_is_empty(void **state)
{
    (void)state;
    for_each_seed(USUAL_SEEDS, converge_any);
}

static void converge_entangled(void)
{
    converge(entangled_spec, assert_valid);
}

static void every_intermediate_slurm_conf_is_valid(void **state)
{
    (void)state;
    for_each_seed(ENTANGLED_SEEDS, converge_entangled);
}

/* A rollout on a clock, under jobs and hooks that often take all the time that they may. */
struct timed_run {
    struct model *model;
    const struct spec *spec;
    struct map begun;      /* the nodes that an operation has changed */
    struct map back_since; /* node to the int64_t time when it was resumed after that */
    struct map hook_ends;  /* node to an int64_t time */
    bool leaky;            /* a pending placeholder keeps no job off its node */
    int jobs;
};

static const char *timed_cluster(void)
{
    struct buf text = { .arena = sandbox.arena };
    buf_puts(&text, CLUSTER "provider: {type: local}\nnodeSets:\n");
    unsigned sets = 1 + below(3);
    for (unsigned i = 0; i < sets; i++) {
        buf_printf(&text, "  s%u: {workers: %u%s}\n", i, 1 + below(5),
                   ONE_OF("", "", ", maxUnavailable: 1", ", maxUnavailable: 100%"));
    }
    buf_printf(&text, "partitions:\n  all: {nodes: ALL, maxTime: %s}\n", ONE_OF("240", "600"));
    buf_puts(&text, ONE_OF("", "  long: {nodes: s0, maxTime: 1440}\n"));
    const char *canary = ONE_OF("0", "1", "1", "2", "s0-0", sets > 1 ? "s[0-1]-0" : "1");
    buf_printf(&text, "policy:\n  hookTimeout: %ds\n  canary: \"%s\"\n", HOOK_SECONDS, canary);
    buf_printf(&text, "  soak: %s\n", *canary == '0' ? "0s" : ONE_OF("0s", "1h", "2d"));
    buf_printf(&text, "  maxUnavailable: %s\n", ONE_OF("1", "2", "3", "100%"));
    buf_printf(&text, "  rollout: %s\n", ONE_OF("backfill", "drain"));
    buf_printf(&text, "  jobs: %s\n  drainDeadline: 3h\n", ONE_OF("wait", "requeue", "cancel"));
    buf_puts(&text,
             ONE_OF("", "", "", "  windows: [{from: '22:00', to: '10:00'}]\n",
                    "  windows: [{days: fri-sun}, {days: tue, from: '08:00', to: '09:00'}]\n"));
    return buf_text(&text);
}

static void note_time(struct map *times, const char *node, int64_t time)
{
    int64_t *noted = NEW(sandbox.arena, int64_t);
    *noted = time;
    map_put(sandbox.arena, times, node, noted);
}

static bool admits(const struct timed_run *run, const char *node, int64_t end_time)
{
    const struct state *state = &run->model->state;
    EACH (placeholder, state->seen->live.placeholders) {
        if (text_equal(placeholder->node, node) && placeholder->job.priority == PRIORITY_TOP &&
            end_time > placeholder->until && !run->leaky) {
            return false;
        }
    }
    return !state_node_is_closed(state, node) && bookings_admit(state, node, end_time);
}

static void start_jobs(struct timed_run *run)
{
    struct model *model = run->model;
    EACH (partition, model->state.conf.partitions) {
        int64_t limit = 0;
        assert_true(timelimit_parse(settings_get(partition->settings, "MaxTime"), &limit));
        struct job job = { .partitions = nodes_one(sandbox.arena, partition->name) };
        EACH (node, partition->nodes) {
            if (!job.nodes.len) {
                job.limit_seconds = one_in(4) ? 60 + below((size_t)limit - 60) : limit;
                job.end_time = model->now + job.limit_seconds;
            }
            if (admits(run, *node, job.end_time) &&
                (!model_has_job_on(model, *node) || one_in(20))) {
                PUSH(sandbox.arena, &job.nodes, *node);
            }
            bool last = node == &partition->nodes.items[partition->nodes.len - 1];
            if (job.nodes.len && (last || !one_in(4))) {
                job.id = strf(sandbox.arena, "%d", ++run->jobs);
                job.requeueable = one_in(2);
                model_add_job(model, job);
                job.nodes = (struct strings){ 0 };
            }
        }
    }
}

static size_t count_soaked(const struct timed_run *run, struct strings nodes)
{
    size_t soaked = 0;
    EACH (node, nodes) {
        const int64_t *since = map_get(&run->back_since, *node);
        soaked += since && run->model->now - *since >= run->spec->policy.soak_seconds;
    }
    return soaked;
}

static void assert_may_begin(const struct timed_run *run, const char *node)
{
    const struct canary *canary = &run->spec->policy.canary;
    const struct node_set *set = map_get(&run->spec->sets_by_node, node);
    size_t begun = 0;
    EACH (other, set->nodes) {
        begun += map_get(&run->begun, *other) != NULL;
    }
    if (canary->nodes.len) {
        assert_true(hostlist_has(canary->nodes, node) ||
                    count_soaked(run, canary->nodes) == canary->nodes.len);
    } else {
        assert_true(begun < (size_t)canary->count ||
                    count_soaked(run, set->nodes) >= (size_t)canary->count);
    }
}

static void operate_on_clock(struct timed_run *run, const struct turn *turn,
                             const struct operation *operation)
{
    operate_within_budgets(run->model, turn, operation);
    EACH (node, operation->nodes) {
        if (operation->action == ACTION_APPLY && !map_get(&run->begun, *node)) {
            assert_may_begin(run, *node);
            map_put(sandbox.arena, &run->begun, *node, *node);
        }
        if (operation->action == ACTION_APPLY && state_host(&run->model->state, *node)->busy) {
            note_time(&run->hook_ends, *node,
                      run->model->now + (one_in(2) ? HOOK_SECONDS : below(HOOK_SECONDS)));
        }
        if (operation->action == ACTION_RESUME && map_get(&run->begun, *node)) {
            note_time(&run->back_since, *node, run->model->now);
        }
    }
}

static int64_t sooner(int64_t next, int64_t time, int64_t now)
{
    return time > now && time < next ? time : next;
}

/* Goes to the first pass after a job, hook, soak or deadline has ended. */
static void skip_to_next_event(struct timed_run *run, const struct turn *turn)
{
    struct model *model = run->model;
    const struct jobs jobs = model->state.seen->live.jobs;
    int64_t next = INT64_MAX;
    EACH (job, jobs) {
        next = sooner(next, job->end_time, model->now);
    }
    EACH (host, model->state.hosts) {
        const int64_t *end = map_get(&run->hook_ends, host->name);
        next = host->busy ? sooner(next, *end + 1, model->now) : next;
    }
    EACH (thing, turn->waits) {
        int64_t since = *(const int64_t *)map_get(&model->waits, *thing);
        next = sooner(next, since + run->spec->policy.soak_seconds, model->now);
        next = sooner(next, since + run->spec->policy.drain_deadline_seconds, model->now);
    }
    EACH (reservation, model->state.seen->live.our_reservations) {
        next = sooner(next, reservation->start_time, model->now);
    }
    EACH (placeholder, model->state.seen->live.placeholders) {
        next = placeholder->job.pending ? next : sooner(next, model->now + 30, model->now);
    }
    next =
        sooner(next, windows_next_open(sandbox.arena, run->spec->policy.windows, model->now).time,
               model->now);
    if (next == INT64_MAX) {
        fail_as_stuck(turn->plan);
    }
    model->now = next + below(60);
    EACH (job, jobs) {
        if (job->end_time && (job->pending || job->end_time <= model->now)) {
            model_end_job(model, job->id);
        }
    }
    EACH (host, model->state.hosts) {
        host->busy =
            host->busy && *(const int64_t *)map_get(&run->hook_ends, host->name) > model->now;
    }
}

static void roll_on_a_clock(void)
{
    const char *cluster = timed_cluster();
    const char *before = strf(sandbox.arena, "%splan: {cpus: 4}\nimage: {version: v1}\n", cluster);
    const char *after = strf(sandbox.arena, "%splan: {cpus: %s}\nimage: {version: v2}\n", cluster,
                             ONE_OF("2", "4", "4"));
    struct timed_run run = {
        .model = model_new(sandbox.arena, fixture_spec(before)),
        .spec = fixture_spec(after),
    };
    run.model->slow = true;
    run.model->now = 1000L * 1000;
    if (!run.spec->policy.canary.nodes.len && !run.spec->policy.canary.count && one_in(2)) {
        model_set_reason(run.model, "s0-0", "bad disk");
    }
    run.leaky = one_in(2);
    run.model->state.slurm_version = one_in(2) ? 2205 : 2411;
    if (one_in(2)) {
        model_add_job(run.model, (struct job){
                                     .id = "large",
                                     .pending = true,
                                     .priority = 5,
                                     .partitions = nodes_one(sandbox.arena, "all"),
                                     .node_count = (int64_t)run.spec->conf.nodes.len,
                                 });
    }
    int64_t promised = INT64_MAX;
    size_t left = SIZE_MAX;
    for (int round = 0;; round++) {
        assert_true(round < MOST_TIMED_ROUNDS);
        struct turn turn = model_decide(run.model, run.spec);
        const struct forecast *forecast = &turn.plan->forecast;
        assert_int_equal(turn.plan->errors.len, 0);
        assert_in_range(run.model->now, 0, promised);
        if (!turn.plan->steps.len && !turn.operations.len) {
            assert_true(promised < INT64_MAX);
            return;
        }
        if (forecast->nodes) {
            assert_string_equal(text_or(forecast->why_unbounded, ""), "");
            assert_in_range(forecast->expected_end, run.model->now, forecast->done_by);
            assert_in_range(forecast->nodes - forecast->done, 1, left);
            left = forecast->nodes - forecast->done;
            promised = forecast->done_by < promised ? forecast->done_by : promised;
        }
        start_jobs(&run);
        EACH (operation, turn.operations) {
            operate_on_clock(&run, &turn, operation);
        }
        if (!turn.operations.len) {
            skip_to_next_event(&run, &turn);
            start_jobs(&run);
        }
    }
}

static void canaries_go_first_and_no_latest_end_is_overrun(void **state)
{
    (void)state;
    for_each_seed(TIMED_SEEDS, roll_on_a_clock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDED(apply_harms_no_job_and_then_the_plan_is_empty),
        SEEDED(every_intermediate_slurm_conf_is_valid),
        SEEDED(canaries_go_first_and_no_latest_end_is_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
