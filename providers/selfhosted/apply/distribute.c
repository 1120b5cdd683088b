#include "selfhosted/apply/distribute.h"

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/missed_changes.h"

/*
 * A script that installs the bundle with one of the install_* functions of slurmd.sh. Only the
 * files in `sent` are staged, so the host must have the bundle's others already.
 */
static struct script installing_some(const struct connection *connection, struct arena *arena,
                                     struct named_texts bundle, struct named_texts sent,
                                     const char *function)
{
    struct script staging = script_calling(arena, NULL, 0, ARGV("stage_begin"));
    bundle_call_stage(&staging, sent);
    struct script script = script_new(arena, NULL, TOPIC_SLURMD | staging.topics);
    shell_define(&script.body, "stage_bundle", &staging.body);
    shell_call(&script.body, ARGV("unless_primary", function,
                                  bundle_names(arena, bundle_on_disk(connection, arena)),
                                  bundle_kept_names(connection, arena, bundle)));
    return script;
}

static struct script installing(const struct connection *connection, struct arena *arena,
                                struct named_texts bundle, const char *function)
{
    return installing_some(connection, arena, bundle, bundle, function);
}

/* slurm.conf, and the bundle's other files that the controller does not have yet. */
static struct named_texts changed_files(const struct change *change)
{
    struct named_texts changed = { 0 };
    EACH (file, change->bundle) {
        if (text_equal(file->name, "slurm.conf") || strings_contain(change->files, file->name)) {
            PUSH(change->arena, &changed, *file);
        }
    }
    return changed;
}

/* For a host that has the controller's files, and whose slurmd will read nothing new. */
static struct script updating(const struct load *load)
{
    const struct connection *connection = load->connection;
    struct arena *arena = load->arena;
    const struct named_texts bundle = load->change.bundle;
    bool old_file_works = load->change.readers == READ_BY_CONTROLLER &&
                          load->need == LOAD_RECONFIGURE && load_keeps_nodes(load);
    const struct named_texts changed = changed_files(&load->change);
    const char *conf = named_text_find(bundle, "slurm.conf");
    if (changed.len > 1 || text_equal(conf, connection->snapshot->conf_text)) {
        return installing_some(connection, arena, bundle, changed, "install_unaffected");
    }
    return script_calling(arena, NULL, TOPIC_SLURMD | TOPIC_FILES,
                          ARGV("unless_primary", "replace_unaffected_conf",
                               bundle_names(arena, bundle_on_disk(connection, arena)),
                               bundle_kept_names(connection, arena, bundle), conf,
                               old_file_works ? "1" : "0"));
}

struct outcome distribute_new_files(const struct load *load)
{
    struct connection *connection = load->connection;
    struct arena *arena = load->arena;
    const struct named_texts bundle = load->change.bundle;
    bool reconfigures = load->need != LOAD_RESTART_ALL;
    const struct script plain = installing(connection, arena, bundle, "install_unaffected");
    const struct script brief = updating(load);
    const struct script keeping =
        installing(connection, arena, bundle,
                   reconfigures ? "install_before_reconfigure" : "install_before_restart");
    struct scripts scripts = { 0 };
    EACH (host, load->hosts) {
        const struct script *unaffected =
            map_get(&connection->snapshot->up_to_date, *host) ? &brief : &plain;
        PUSH(arena, &scripts, hostlist_has(load->affected, *host) ? keeping : *unaffected);
        scripts.items[scripts.len - 1].host = *host;
        scripts.items[scripts.len - 1].keeps_shell = true;
    }
    return remote_change(connection, arena, scripts);
}

struct outcome distribute_current_files(struct connection *connection, struct arena *arena,
                                        struct strings hosts)
{
    const struct script script = installing(connection, arena, bundle_on_disk(connection, arena),
                                            "install_after_failed_load");
    return remote_change(connection, arena, scripts_for_hosts(arena, hosts, script));
}

struct script record_restarts_script(struct arena *arena, struct strings nodes)
{
    struct buf records = { .arena = arena };
    EACH (node, nodes) {
        host_records_add(&records, *node, "restart", RESTART_DUE);
    }
    return script_calling(arena, NULL, TOPIC_NODES, ARGV("records_set", buf_text(&records)));
}

/* Prefers a node whose slurmd has stopped, and then one with no job. */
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
 * If no slurmd has started with the current files yet, and one has stopped, the files may be what
 * stopped it. It is added to `restarting`, so that it is tried before a running slurmd is put at
 * risk. A new node, and one that an admin has drained, are left out.
 */
static void add_casualty(const struct connection *connection, struct arena *arena,
                         const struct state *observed, struct strings *restarting)
{
    const char *casualty = NULL;
    EACH (host, observed->hosts) {
        if (!state_node(observed, host->name) || !host->set || host->unknown || host->busy ||
            host->unknown_to_others) {
            continue;
        }
        bool due = map_get(&connection->snapshot->restart_due, host->name) != NULL;
        if (!due && !host->stopped) {
            return;
        }
        if (due && host->stopped && state_drain_owner(observed, host->name) != CLOSED_BY_OTHERS) {
            casualty = host->name;
        }
    }
    if (casualty && restarting->len) {
        nodes_add(arena, restarting, nodes_one(arena, casualty));
    }
}

/* Drains the nodes that went back to their old files, since those differ from the controller's. */
static void drain_failed(struct connection *connection, struct arena *arena,
                         const struct outcome *outcome)
{
    if (outcome->result == RESULT_FAILED) {
        on_controller(connection, arena,
                      script_calling(arena, NULL, TOPIC_NODES,
                                     ARGV("drain_nodes", hostlist_fold(arena, outcome->nodes),
                                          DRAIN_REASON_PREFIX " slurmd did not take new files")));
    }
}

struct outcome restart_workers(struct connection *connection, struct arena *arena,
                               const struct state *observed, struct strings nodes)
{
    if (!nodes.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    /* One slurmd restarts first, so that files that stop slurmd affect only one node. */
    const struct strings first = nodes_one(arena, first_to_restart(observed, nodes));
    const struct script restart =
        script_calling(arena, NULL, TOPIC_SLURMD, ARGV("restart_or_go_back"));
    struct outcome outcome = pause_for_nodes(connection, arena, observed, nodes);
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    outcome = remote_change(connection, arena, scripts_for_hosts(arena, first, restart));
    if (outcome.result == RESULT_FAILED) {
        drain_failed(connection, arena, &outcome);
        resume_after_nodes(connection, arena, observed, nodes);
        outcome.nodes = (struct strings){ 0 };
        return outcome;
    }
    struct strings failed = outcome.nodes;
    outcome = remote_change(connection, arena,
                            scripts_for_hosts(arena, nodes_without(arena, nodes, first), restart));
    drain_failed(connection, arena, &outcome);
    resume_after_nodes(connection, arena, observed, nodes);
    nodes_add(arena, &failed, outcome.nodes);
    struct outcome awaited =
        await_nodes(connection, arena, observed, nodes_without(arena, nodes, failed));
    return outcome.result == RESULT_FAILED ? outcome : awaited;
}

struct outcome confirm_workers(struct connection *connection, struct arena *arena,
                               struct strings nodes)
{
    const struct script confirm =
        script_calling(arena, NULL, TOPIC_SLURMD, ARGV("after_reconfigure"));
    struct outcome outcome =
        remote_change(connection, arena, scripts_for_hosts(arena, nodes, confirm));
    drain_failed(connection, arena, &outcome);
    /* A host that was lost shows as unreachable, or as stopped, at the next snapshot. */
    return outcome.result == RESULT_FAILED ? outcome : (struct outcome){ .result = RESULT_DONE };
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
    if (!connection->layout.shared_files && (restarting.len || connection->snapshot->key_is_new)) {
        struct script marking = record_restarts_script(arena, restarting);
        if (connection->snapshot->key_is_new) {
            missed_call_mark_sleepers(connection, &marking, observed, NULL);
        }
        outcome = on_controller(connection, arena, marking);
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
        const struct script script =
            installing(connection, arena, bundle_on_disk(connection, arena), "install_to_catch_up");
        outcome = remote_change(connection, arena, scripts_for_hosts(arena, others, script));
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
