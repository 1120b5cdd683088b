/*
 * Loading new files: Slurm checks them, every other host gets them, and then one detached script on
 * the controller swaps and loads them. What a kill leaves undone shows in the next look as stale.
 */
#include <inttypes.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/bundle.h"
#include "selfhosted/check.h"
#include "selfhosted/operate.h"
#include "selfhosted/pause.h"
#include "slurm/conf_render.h"
#include "slurm/effect.h"

#define LOAD_PATIENCE "280"

enum {
    LOAD_PAUSE_SECONDS = 280
};

struct load {
    struct connection *connection;
    struct arena *arena;
    const struct operation *operation;
    const struct state *observed, *target;
    struct named_texts bundle;
    enum load_need need;
    struct strings joined;
    struct strings hosts; /* that get their own copy of the files */
};

static enum load_need greater(enum load_need a, enum load_need b)
{
    return a > b ? a : b;
}

static enum load_need need_of(const struct load *load)
{
    const struct state *observed = load->observed;
    int version = observed->slurm_version;
    enum load_need need = greater(effect_of_conf(version, &observed->conf, &load->target->conf),
                                  observed->unloaded_need);
    for (size_t i = 1; i < load->bundle.len; i++) {
        const struct named_text *file = &load->bundle.items[i];
        if (!text_equal(file->text, named_text_find(load->connection->on_disk, file->name))) {
            need = greater(need, effect_of_file(version, file->name));
        }
    }
    if (load->operation->steps.items[0]->subject == SUBJECT_RESTART) {
        return LOAD_RESTART_ALL;
    }
    return observed->controller_down ? greater(need, LOAD_RESTART_CONTROLLER) : need;
}

/* A node that someone added by hand is in no set, and its machine is not ours to touch. */
static bool is_our_worker(const struct load *load, const char *name)
{
    const struct host *host = state_host(load->observed, name);
    return load->connection->layout.reaches_workers && state_node(load->target, name) && host &&
           host->set;
}

static bool is_in_reach(const struct load *load, const struct host *host)
{
    bool asked = host->roles != ROLE_WORKER || is_our_worker(load, host->name);
    return asked && !host->unreachable && !host->asleep;
}

static struct outcome spread(struct connection *connection, struct arena *arena,
                             struct strings hosts, struct named_texts bundle, const char *then)
{
    struct scripts scripts = { 0 };
    struct buf common = { .arena = arena };
    buf_puts(&common, "slurm.conf");
    EACH (file, connection->on_disk) {
        buf_printf(&common, "\n%s", file->name);
    }
    EACH (host, hosts) {
        struct script script = script_calling(arena, *host, 0, ARGV("stage_begin"));
        bundle_call_stage(&script, bundle);
        /* The controller itself, listed as a node under another name, has its own turn. */
        buf_puts(&script.body, "is_primary || {\n");
        shell_call(&script.body, ARGV("stage_install", buf_text(&common)));
        buf_printf(&script.body, "%s\n}\n", then);
        PUSH(arena, &scripts, script);
    }
    return remote_change(connection, arena, scripts);
}

static struct named_texts files_on_disk(const struct connection *connection, struct arena *arena)
{
    struct named_texts bundle = { 0 };
    PUSH(arena, &bundle, { "slurm.conf", connection->conf_text });
    EACH (file, connection->on_disk) {
        PUSH(arena, &bundle, *file);
    }
    return bundle;
}

static const char *partition_states(const struct load *load)
{
    struct buf words = { .arena = load->arena };
    EACH (partition, load->target->conf.partitions) {
        const struct live_partition *live = state_live_partition(load->observed, partition->name);
        const struct conf_partition *old =
            conf_find_partition(&load->observed->conf, partition->name);
        buf_printf(&words, "%s=%s ", partition->name,
                   live ? live->state : partition_file_state(load->arena, old ? old : partition));
    }
    return buf_text(&words);
}

static const char *file_states(struct arena *arena, const struct conf *conf)
{
    struct buf words = { .arena = arena };
    EACH (partition, conf->partitions) {
        buf_printf(&words, "%s=%s ", partition->name, partition_file_state(arena, partition));
    }
    return buf_text(&words);
}

/* The last look, as close to the load as can be, at all that would end a job by going. */
static void call_guards(const struct load *load, struct script *script)
{
    struct arena *arena = load->arena;
    shell_assign(&script->body, "PARTITIONS", partition_states(load));
    if (load->observed->controller_down) {
        return;
    }
    script->topics |= TOPIC_NODES | TOPIC_LOAD;
    struct strings removed = { 0 };
    EACH (node, load->observed->conf.nodes) {
        if (!state_node(load->target, node->name)) {
            PUSH(arena, &removed, node->name);
        }
    }
    EACH (partition, load->observed->conf.partitions) {
        if (!conf_find_partition(&load->target->conf, partition->name)) {
            shell_call(&script->body, ARGV("drop_partition", partition->name));
        }
    }
    shell_call(&script->body, ARGV("require_partitions"));
    if (removed.len) {
        shell_call(&script->body, ARGV("require_unused", hostlist_fold(arena, removed)));
    }
}

/* Once a host has the files, only this mark tells that its slurmd has not read them. */
static struct script marking_restarts(struct arena *arena, struct strings nodes)
{
    struct buf marks = { .arena = arena };
    EACH (node, nodes) {
        add_mark(&marks, *node, "restart", "1");
    }
    return script_calling(arena, NULL, TOPIC_NODES, ARGV("marks_set", buf_text(&marks)));
}

/* A worker that misses the files must take no job until it has caught up. */
static struct outcome reach_other_hosts(struct load *load)
{
    struct arena *arena = load->arena;
    struct script guards = script_new(arena, NULL, 0);
    call_guards(load, &guards);
    struct outcome outcome = on_controller(load->connection, arena, guards);
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    if (load->observed->presence == FORMING) {
        /* A host that only misses the key is stale at the next look. */
        struct outcome taken = take_in(load->connection, arena, load->hosts);
        if (taken.result == RESULT_FAILED) {
            return taken;
        }
    }
    struct outcome spreading = spread(load->connection, arena, load->hosts, load->bundle, "");
    struct strings missed = { 0 };
    hostlist_sort(&spreading.nodes);
    load->hosts = nodes_without(arena, load->hosts, spreading.nodes);
    EACH (host, spreading.nodes) {
        if (state_live_node(load->observed, *host)) {
            PUSH(arena, &missed, *host);
        }
    }
    if (!missed.len) {
        return outcome;
    }
    /* They may yet arrive, after the load. */
    struct script script = marking_restarts(arena, missed);
    shell_call(&script.body, ARGV("drain_nodes", hostlist_fold(arena, missed),
                                  DRAIN_REASON_PREFIX " missed new files"));
    return on_controller(load->connection, arena, script);
}

static int64_t most_gpus(const struct conf *conf)
{
    int64_t most = 0;
    EACH (node, conf->nodes) {
        int64_t gpus = gres_gpu_count(settings_get(node->settings, "Gres"));
        most = gpus > most ? gpus : most;
    }
    return most;
}

static const char *way_to_load(const struct load *load)
{
    const struct state *observed = load->observed;
    /* A site's own command for starting slurmctld takes no flag from us. */
    if (observed->controller_down && observed->presence == PRESENT &&
        load->connection->site->starts_daemons) {
        return "recover";
    }
    return load->need == LOAD_RECONFIGURE ? "reconfigure" : "restart";
}

static struct outcome load_on_controller(const struct load *load)
{
    struct arena *arena = load->arena;
    struct connection *connection = load->connection;
    struct buf marks = { .arena = arena };
    EACH (node, load->target->conf.nodes) {
        bool due = load->need == LOAD_RESTART_ALL || hostlist_has(load->joined, node->name);
        if (due && is_our_worker(load, node->name)) {
            add_mark(&marks, node->name, "restart", "1");
        }
    }
    struct script script =
        script_calling(arena, connection_controller(connection), TOPIC_LOAD, ARGV("stage_begin"));
    bundle_call_stage(&script, load->bundle);
    shell_call(&script.body, ARGV("platform_before_load",
                                  strf(arena, "%" PRId64, most_gpus(&load->target->conf))));
    call_keep_down(&script, load->observed, (struct strings){ 0 });
    buf_puts(&script.body, "trap 'resume_scheduling 2>/dev/null' EXIT\n");
    call_pause(connection, &script, LOAD_PAUSE_SECONDS);
    call_guards(load, &script);
    shell_call(&script.body,
               ARGV("load_files", way_to_load(load),
                    connection->differs_from_disk ? conf_render(arena, &load->observed->conf) : "",
                    buf_text(&marks), file_states(arena, &load->target->conf)));
    struct tasks tasks = { &(struct task){ LOAD_TASK, script }, 1, 1 };
    struct outcome outcome =
        *tasks_start(connection, arena, load->operation->id, tasks, LOAD_PATIENCE);
    /* The next look sees that it still runs, and what it left to do. */
    outcome.result = outcome.result == RESULT_RUNNING ? RESULT_UNKNOWN : outcome.result;
    return outcome;
}

/* The one with the least to lose. */
static const char *first_to_restart(const struct state *observed, struct strings nodes)
{
    const char *idlest = NULL;
    EACH (node, nodes) {
        const struct live_node *live = state_live_node(observed, *node);
        const struct host *host = state_host(observed, *node);
        if (host && host->stopped) {
            return *node;
        }
        idlest = !idlest || !live || !(live->flags & NODE_BUSY) ? *node : idlest;
    }
    return idlest;
}

/*
 * While no slurmd has started with the current files, one that has stopped may have failed on them.
 * It is tried before any other is risked, unless an admin has set it aside.
 */
static void add_casualty(const struct connection *connection, struct arena *arena,
                         const struct state *observed, struct strings *restarting)
{
    const char *casualty = NULL;
    EACH (host, observed->hosts) {
        if (!state_node(observed, host->name) || !host->set || host->unknown || host->busy) {
            continue;
        }
        bool due = map_get(&connection->restart_due, host->name) != NULL;
        if (!due && !host->stopped) {
            return;
        }
        if (due && host->stopped && state_node_closer(observed, host->name) != CLOSED_BY_OTHERS) {
            casualty = host->name;
        }
    }
    if (casualty && restarting->len) {
        nodes_add(arena, restarting, nodes_one(arena, casualty));
    }
}

static struct outcome restart_workers(struct connection *connection, struct arena *arena,
                                      const struct state *observed, struct strings nodes)
{
    /* One goes first: files that stop slurmd should stop only one, and end no job of the others. */
    struct scripts first = { 0 };
    struct scripts rest = { 0 };
    const char *idlest = first_to_restart(observed, nodes);
    EACH (node, nodes) {
        PUSH(arena, *node == idlest ? &first : &rest,
             script_calling(arena, *node, 0, ARGV("worker_restart")));
    }
    struct outcome outcome = pause_for_nodes(connection, arena, observed, nodes);
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    outcome = remote_change(connection, arena, first);
    if (outcome.result == RESULT_FAILED) {
        resume_after_nodes(connection, arena, observed, nodes);
        outcome.nodes = (struct strings){ 0 };
        return outcome;
    }
    struct strings failed = outcome.nodes;
    outcome = remote_change(connection, arena, rest);
    resume_after_nodes(connection, arena, observed, nodes);
    hostlist_sort(&failed);
    nodes_add(arena, &failed, outcome.nodes);
    struct outcome awaited =
        await_nodes(connection, arena, observed, nodes_without(arena, nodes, failed));
    return outcome.result == RESULT_FAILED ? outcome : awaited;
}

static struct outcome finish(const struct load *load)
{
    struct arena *arena = load->arena;
    struct connection *connection = load->connection;
    struct scripts others = { 0 };
    struct strings restarting = { 0 };
    EACH (name, load->hosts) {
        const struct host *host = state_host(load->observed, *name);
        struct script script = script_new(arena, *name, TOPIC_FILES);
        /* A reconfigure reaches only the controller in charge. */
        if (host->roles & ROLE_CONTROLLER) {
            buf_puts(&script.body, "controller_restart || exit\n");
        }
        buf_puts(&script.body, "is_primary || stage_finish\n");
        PUSH(arena, &others, script);
    }
    EACH (host, load->observed->hosts) {
        bool has_files = connection->layout.shared_files || hostlist_has(load->hosts, host->name) ||
                         text_equal(host->name, connection_controller(connection));
        bool runs = !host->stopped && !host->busy && load->need == LOAD_RESTART_ALL;
        if (state_node(load->target, host->name) && is_in_reach(load, host) && has_files &&
            (runs || hostlist_has(load->joined, host->name))) {
            PUSH(arena, &restarting, host->name);
        }
    }
    struct outcome tidied = remote_change(connection, arena, others);
    struct outcome outcome = restart_workers(connection, arena, load->observed, restarting);
    struct script after = script_new(arena, NULL, 0);
    if (load->need == LOAD_RESTART_ALL && !connection->layout.reaches_workers) {
        /* The one way to make slurmds that we cannot reach read their files again. */
        buf_puts(&after.body, "scontrol reconfigure || exit\n");
    }
    call_keep_down(&after, load->observed, (struct strings){ 0 });
    if (after.body.len && outcome.result == RESULT_DONE) {
        outcome = on_controller(connection, arena, after);
    }
    return outcome.result == RESULT_DONE && tidied.result == RESULT_FAILED ? tidied : outcome;
}

struct outcome operate_load(struct connection *connection, struct arena *arena,
                            const struct operation *operation)
{
    struct load load = {
        .connection = connection,
        .arena = arena,
        .operation = operation,
        .observed = operation->observed,
        .target = operation->target,
        .bundle = bundle_of(connection, arena, operation->target),
    };
    bool thorough = false;
    struct outcome outcome = check_files(connection, arena, load.observed, load.target, &thorough);
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    load.need = greater(need_of(&load), thorough ? LOAD_RECONFIGURE : LOAD_RESTART_CONTROLLER);
    EACH (node, load.target->conf.nodes) {
        if (!state_node(load.observed, node->name)) {
            PUSH(arena, &load.joined, node->name);
        }
    }
    hostlist_sort(&load.joined);
    EACH (host, load.observed->hosts) {
        if (layout_copies_files(&connection->layout, host->roles) && is_in_reach(&load, host) &&
            !text_equal(host->name, connection_controller(connection))) {
            PUSH(arena, &load.hosts, host->name);
        }
    }
    if (load.hosts.len && (outcome = reach_other_hosts(&load)).result != RESULT_DONE) {
        return outcome;
    }
    outcome = load_on_controller(&load);
    if (outcome.result == RESULT_DONE) {
        return finish(&load);
    }
    if (outcome.result != RESULT_UNKNOWN && connection->conf_text) {
        /* Should this fail too, those hosts are stale at the next look. */
        spread(connection, arena, load.hosts, files_on_disk(connection, arena), "stage_finish");
    }
    return outcome;
}

struct outcome operate_catch_up(struct connection *connection, struct arena *arena,
                                const struct operation *operation)
{
    const struct state *observed = operation->observed;
    bool asked_for = operation->steps.items[0]->subject == SUBJECT_RESTART;
    struct strings restarting = { 0 };
    EACH (name, operation->nodes) {
        if (state_node(observed, *name) && (asked_for || !state_host(observed, *name)->stopped)) {
            PUSH(arena, &restarting, *name);
        }
    }
    struct outcome outcome = { .result = RESULT_DONE };
    if (!connection->layout.shared_files && restarting.len) {
        outcome = on_controller(connection, arena, marking_restarts(arena, restarting));
    }
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    struct strings others =
        nodes_without(arena, operation->nodes, nodes_one(arena, connection_controller(connection)));
    if (!connection->layout.shared_files) {
        outcome = share_key(connection, arena, others);
    }
    if (!connection->layout.shared_files && outcome.result == RESULT_DONE) {
        outcome = spread(connection, arena, others, files_on_disk(connection, arena),
                         "stage_finish\n! has_role controller || controller_restart || exit");
    }
    hostlist_sort(&outcome.nodes);
    restarting = nodes_without(arena, restarting, outcome.nodes);
    add_casualty(connection, arena, observed, &restarting);
    struct script before = script_new(arena, NULL, 0);
    call_keep_down(&before, observed, restarting);
    struct outcome restarted = { .result = RESULT_DONE };
    if (restarting.len && before.body.len) {
        restarted = on_controller(connection, arena, before);
    }
    if (restarted.result == RESULT_DONE) {
        restarted = restart_workers(connection, arena, observed, restarting);
    }
    return outcome.result == RESULT_DONE ? restarted : outcome;
}
