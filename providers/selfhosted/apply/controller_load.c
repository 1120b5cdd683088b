#include "selfhosted/apply/controller_load.h"

#include <inttypes.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/older_jobs.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/auth.h"
#include "selfhosted/bundle.h"
#include "selfhosted/configless.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/missed_changes.h"
#include "slurm/conf_render.h"
#include "slurm/effect.h"

#define LOAD_PATIENCE "280"

enum {
    MOST_WAITS = 6, /* of LOAD_PATIENCE each */
};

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

void controller_call_guards(const struct load *load, struct script *script)
{
    struct arena *arena = load->arena;
    shell_assign(&script->body, "PARTITIONS", partition_states(load));
    if (load->observed->seen->controller_down) {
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
        shell_call(&script->body, ARGV("remember_closed", hostlist_fold(arena, removed)));
    }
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
    if (observed->seen->controller_down && observed->presence == PRESENT) {
        return "recover";
    }
    return load->need == LOAD_RECONFIGURE ? "reconfigure" : "restart";
}

/* Tells load_new in load.sh whether this way of loading starts slurmctld anew. */
static void note_start(const struct load *load, struct script *script, const char *way)
{
    bool anew = !text_equal(way, "reconfigure") ||
                effect_reconfigure_restarts(load->observed->slurm_version);
    shell_assign(&script->body, "STARTS_ANEW", anew ? "1" : "0");
}

/* We restart neither dynamic nodes nor a configless sackd: only a reconfigure reaches them. */
static bool has_other_daemons(const struct load *load)
{
    const struct conf *conf = &load->observed->conf;
    return load->observed->seen->other_nodes.len ||
           (conf_is_configless(conf) && text_equal(auth_kind(conf), "slurm"));
}

/* A script for the controller that stages the target's files, with this slurm.conf. */
static struct script staging(const struct load *load, const struct conf *conf)
{
    struct arena *arena = load->arena;
    struct state state = *load->target;
    state.conf = *conf;
    struct script script = script_calling(arena, connection_controller(load->connection),
                                          TOPIC_LOAD, ARGV("stage_begin"));
    bundle_call_stage(&script, bundle_of(load->connection, arena, &state));
    return script;
}

/*
 * From 23.11 a reconfigure starts every daemon anew, and an srun that comes just then can wait for
 * minutes. So a change of partitions alone is made with scontrol, beside the new slurm.conf.
 */
static bool find_updates(const struct load *load, struct scontrol_calls *calls)
{
    return effect_reconfigure_restarts(load->observed->slurm_version) &&
           load->need == LOAD_RECONFIGURE && !load->connection->snapshot->differs_from_disk &&
           !load->change.keys.len && !load->change.files.len && load_keeps_nodes(load) &&
           update_partitions(load->arena, &load->observed->conf, &load->target->conf, calls);
}

/* Appends the scontrol updates. If they all work, the script ends there, without a load. */
static void call_updates(const struct load *load, struct script *script)
{
    struct arena *arena = load->arena;
    controller_call_guards(load, script);
    EACH (call, load->updates) {
        script_call_with(script, ARGV("try_update"), *call);
    }
    shell_call(&script->body, ARGV("exit_if_updated", file_states(arena, &load->target->conf)));
}

static struct outcome run_load_task(const struct load *load, struct script script)
{
    struct tasks tasks = { &(struct task){ LOAD_TASK, script }, 1, 1 };
    struct outcome outcome =
        *tasks_start(load->connection, load->arena, load->operation->id, tasks, LOAD_PATIENCE);
    /* The slurmds and the checks come after it, however large the cluster. */
    for (int waits = 1; outcome.result == RESULT_RUNNING && waits < MOST_WAITS; waits++) {
        outcome =
            *tasks_poll(load->connection, load->arena, load->operation->id, tasks, LOAD_PATIENCE);
    }
    /* The next snapshot sees that it still runs, and what it left to do. */
    outcome.result = outcome.result == RESULT_RUNNING ? RESULT_UNKNOWN : outcome.result;
    return outcome;
}

/* Could a job fail, or run without something new, on a node that has missed this load? */
static bool must_not_miss(const struct load *load, const char *node)
{
    const struct change *change = &load->change;
    return !load->connection->layout.shared_files && state_node(load->target, node) &&
           (change_affects_node(change, node) || load->joined.len ||
            load->target->conf.nodes.len != load->observed->conf.nodes.len ||
            (load->need == LOAD_RESTART_ALL && change->keys.len));
}

/*
 * Must we record that this node's slurmd has yet to restart? That includes an unreachable node that
 * must not miss the load: if it is powered down next, the record gets it woken.
 */
static bool is_due(const struct load *load, const char *node)
{
    const struct host *host = state_host(load->observed, node);
    return !host->asleep &&
           (load_restarts_worker(load, node) || (host->unreachable && must_not_miss(load, node)));
}

static const char *restart_record(const struct load *load, const char *node)
{
    bool is_new =
        hostlist_has(load->joined, node) || state_host(load->observed, node)->unknown_to_others;
    return is_new ? FIRST_START_DUE : RESTART_DUE;
}

/*
 * Appends the calls that drain the powered-down nodes that would miss this load, and the joining
 * nodes that an admin had drained when they were last removed.
 */
static void call_closures(const struct load *load, struct script *script)
{
    struct arena *arena = load->arena;
    struct strings concerned = { 0 };
    EACH (host, load->observed->hosts) {
        if (host->asleep && must_not_miss(load, host->name)) {
            PUSH(arena, &concerned, host->name);
        }
    }
    hostlist_sort(&concerned);
    missed_call_mark_sleepers(load->connection, script, load->observed, &concerned);
    EACH (node, load->joined) {
        const struct host *host = state_host(load->observed, *node);
        if (host && host->swapped) {
            shell_call(&script->body, ARGV("join_drained", *node,
                                           DRAIN_REASON_PREFIX " " DRAIN_FOR_SWAPPED_IMAGE));
        }
    }
    if (load->joined.len) {
        shell_call(&script->body, ARGV("recall_closed", strings_join(arena, load->joined, ",")));
    }
}

/*
 * Does slurmctld get its first slurmdbd, or the one that the platform starts? A move between two of
 * the admin's does not count: there Slurm's check of the cluster id catches a wrong database.
 */
static bool gets_new_database(const struct load *load, const struct conf *after)
{
    const struct conf *before = &load->observed->conf;
    bool moves_to_ours = load->connection->layout.own_database &&
                         !text_equal(settings_get(before->globals, "AccountingStoragePort"),
                                     settings_get(after->globals, "AccountingStoragePort"));
    return conf_uses_slurmdbd(after) && (!conf_uses_slurmdbd(before) || moves_to_ours);
}

/* Loads the target's files, with this slurm.conf. The shell lines `acceptance` may reject them. */
static struct outcome load_on_controller(struct load *load, const struct conf *conf,
                                         const struct script *acceptance)
{
    struct arena *arena = load->arena;
    struct connection *connection = load->connection;
    struct buf records = { .arena = arena };
    EACH (node, load->target->conf.nodes) {
        bool due = load_owns_worker(load, node->name) && is_due(load, node->name);
        if (due || hostlist_has(load->tried, node->name)) {
            host_records_add(&records, node->name, "restart",
                             due ? restart_record(load, node->name) : NULL);
        }
    }
    struct script script = staging(load, conf);
    if (load->by_scontrol) {
        call_updates(load, &script);
    }
    call_pause_for_controller(connection, &script);
    note_start(load, &script, way_to_load(load));
    script.topics |= acceptance ? acceptance->topics : 0U;
    buf_puts(&script.body, acceptance ? buf_text(&acceptance->body) : "");
    shell_call(&script.body, ARGV("platform_before_load",
                                  strf(arena, "%" PRId64, most_gpus(&load->target->conf))));
    call_keep_down(&script, load->observed, (struct strings){ 0 });
    controller_call_guards(load, &script);
    call_closures(load, &script);
    shell_assign(&script.body, "NEW_PROLOG", older_jobs_arise(load) ? "1" : "0");
    if (gets_new_database(load, conf)) {
        shell_call(&script.body, ARGV("forget_cluster_id"));
    }
    bool starts_all = connection->layout.reaches_workers && !has_other_daemons(load) &&
                      (load->need == LOAD_RESTART_ALL || load->observed->presence == FORMING);
    shell_assign(&script.body, "REREAD", starts_all ? "0" : "1");
    shell_call(&script.body, ARGV("load_files", way_to_load(load),
                                  connection->snapshot->differs_from_disk
                                      ? conf_render(arena, &load->observed->conf)
                                      : "",
                                  buf_text(&records), file_states(arena, conf)));
    struct outcome outcome = run_load_task(load, script);
    load->loaded = outcome.result == RESULT_DONE;
    load->states = file_states(arena, conf);
    return outcome;
}

/* Loads a slurm.conf that differs from the last only in partitions' states and ReconfigFlags. */
static struct outcome load_again(struct load *load, const struct conf *conf)
{
    struct script script = staging(load, conf);
    call_pause_for_controller(load->connection, &script);
    note_start(load, &script, "reconfigure");
    shell_assign(&script.body, "PARTITIONS", load->states);
    shell_assign(&script.body, "NEW_PROLOG", "0");
    load->states = file_states(load->arena, conf);
    shell_call(&script.body, ARGV("require_partitions"));
    shell_call(&script.body, ARGV("load_files", "reconfigure", "", "", load->states));
    return run_load_task(load, script);
}

static bool changes_partition(const struct operation *operation)
{
    EACH (step, operation->steps) {
        if ((*step)->subject == SUBJECT_PARTITION) {
            return true;
        }
    }
    return false;
}

static struct conf without_keep_flags(const struct load *load)
{
    struct conf conf = load->target->conf;
    conf.globals = effect_without_keep_flags(load->arena, conf.globals);
    return conf;
}

/*
 * With ReconfigFlags=KeepPartInfo, a load changes no partition. So the files are then loaded twice,
 * first without that flag.
 */
struct outcome controller_load(struct load *load)
{
    const struct conf *conf = &load->target->conf;
    load->by_scontrol = !load->loaded && find_updates(load, &load->updates);
    if (load->by_scontrol) {
        return load_on_controller(load, conf, NULL);
    }
    const struct conf plain = without_keep_flags(load);
    bool twice = effect_keeps_old_partitions(&load->observed->conf, conf) ||
                 (effect_keeps_partition_states(conf) &&
                  (load->loaded || changes_partition(load->operation)));
    const struct conf *first = twice ? &plain : conf;
    struct outcome outcome =
        load->loaded ? load_again(load, first) : load_on_controller(load, first, NULL);
    return twice && outcome.result == RESULT_DONE ? load_again(load, conf) : outcome;
}

/*
 * The configuration with partitions that start no job, but accept the same submissions as before. A
 * new partition accepts none, since going back would lose its jobs. One that is being removed loses
 * its "closing" mark, so that if we are killed, the next run closes it again.
 */
static struct conf with_partitions_closed(const struct load *load, const struct conf *conf)
{
    struct arena *arena = load->arena;
    struct conf closed = { .globals = effect_without_keep_flags(arena, conf->globals),
                           .nodes = conf->nodes };
    EACH (each, conf->partitions) {
        struct conf_partition partition = *each;
        const char *state = partition_file_state(arena, each);
        if (!conf_find_partition(&load->observed->conf, each->name) || text_equal(state, "DRAIN")) {
            state = "INACTIVE";
        }
        partition.settings =
            settings_with(arena, each->settings, "State", text_equal(state, "UP") ? "DOWN" : state);
        partition.mark = each->mark == MARK_CLOSING ? MARK_NONE : each->mark;
        PUSH(arena, &closed.partitions, partition);
    }
    return closed;
}

struct outcome controller_load_closed(struct load *load, const struct script *acceptance,
                                      bool pushed)
{
    struct arena *arena = load->arena;
    const struct conf closed = with_partitions_closed(load, &load->target->conf);
    const struct conf old_closed = with_partitions_closed(load, &load->observed->conf);
    struct script lines = script_new(arena, NULL, acceptance->topics);
    shell_assign(&lines.body, "OLD_CLOSED", pushed ? conf_render(arena, &old_closed) : "");
    buf_puts(&lines.body, buf_text(&acceptance->body));
    return load_on_controller(load, &closed, &lines);
}
