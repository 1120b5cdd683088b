#include "selfhosted/apply/load.h"

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/controller_load.h"
#include "selfhosted/apply/distribute.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/job_recheck.h"
#include "selfhosted/auth.h"
#include "selfhosted/connection.h"

/* Copies the files to the other hosts. A worker that does not get them is drained. */
static struct outcome reach_other_hosts(struct load *load)
{
    struct arena *arena = load->arena;
    struct script guards = script_new(arena, NULL, 0);
    struct outcome outcome = { .result = RESULT_DONE };
    if (!load->loaded) {
        controller_call_guards(load, &guards);
        outcome = on_controller(load->connection, arena, guards);
    }
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    if (load->observed->presence == FORMING) {
        /* A host that only misses the key is stale at the next snapshot. */
        struct outcome taken = enroll_hosts(load->connection, arena, load->hosts);
        if (taken.result == RESULT_FAILED) {
            return taken;
        }
    }
    load->spreading = distribute_new_files(load);
    struct strings missed = { 0 };
    hostlist_sort(&load->spreading.nodes);
    load->hosts = nodes_without(arena, load->hosts, load->spreading.nodes);
    load->affected = nodes_without(arena, load->affected, load->spreading.nodes);
    EACH (host, load->spreading.nodes) {
        if (load->loaded ? !!state_node(load->target, *host)
                         : !!state_live_node(load->observed, *host)) {
            PUSH(arena, &missed, *host);
        }
    }
    if (!missed.len) {
        return outcome;
    }
    /* The copy may yet complete on such a host, so record that its slurmd must restart. */
    struct script script = record_restarts_script(arena, missed);
    shell_call(&script.body, ARGV("drain_nodes", hostlist_fold(arena, missed),
                                  DRAIN_REASON_PREFIX " missed new files"));
    return on_controller(load->connection, arena, script);
}

/*
 * A slurmd that started with old files can reject a launch, which ends the job. So a node joins
 * only if it has the new files, and its slurmd is stopped first. It is started after the load.
 */
static struct outcome stop_joiners(const struct load *load)
{
    struct arena *arena = load->arena;
    struct outcome missed = load->spreading;
    missed.nodes = nodes_within(arena, missed.nodes, load->joined);
    if (missed.nodes.len) {
        return missed;
    }
    struct scripts scripts = { 0 };
    EACH (node, load->joined) {
        if (load_owns_worker(load, *node) &&
            load_reaches_host(load, state_host(load->observed, *node))) {
            PUSH(arena, &scripts, script_calling(arena, *node, 0, ARGV("worker_stop")));
        }
    }
    return remote_change(load->connection, arena, scripts);
}

struct outcome load_closed(struct load *load, const struct script *acceptance, bool pushed)
{
    struct outcome outcome = stop_joiners(load);
    if (outcome.result == RESULT_DONE) {
        outcome = recheck_jobs(load->connection, load->arena, load->operation);
    }
    return outcome.result == RESULT_DONE ? controller_load_closed(load, acceptance, pushed)
                                         : outcome;
}

/* After the controller's load: the backup controllers, and the slurmds that must restart. */
static struct outcome restart_daemons(struct load *load)
{
    struct arena *arena = load->arena;
    struct connection *connection = load->connection;
    struct strings backups = { 0 };
    struct strings set_aside = { 0 };
    struct strings restarting = { 0 };
    EACH (host, load->observed->hosts) {
        bool has_files = connection->layout.shared_files || hostlist_has(load->hosts, host->name) ||
                         text_equal(host->name, connection_controller(connection));
        bool may_start = (!host->stopped && !host->busy) ||
                         hostlist_has(load->joined, host->name) ||
                         hostlist_has(load->revived, host->name);
        if (state_node(load->target, host->name) && load_reaches_host(load, host) && has_files &&
            may_start && load_restarts_worker(load, host->name)) {
            struct strings *group = load_sets_aside(load, host->name) ? &set_aside : &restarting;
            PUSH(arena, group, host->name);
        }
        /* A reconfigure reaches only the controller in charge. */
        if (host->roles & ROLE_CONTROLLER && hostlist_has(load->hosts, host->name)) {
            PUSH(arena, &backups, host->name);
        }
    }
    const struct script restart =
        script_calling(arena, NULL, 0, ARGV("or_exit", "controller_restart"));
    struct outcome of_backups =
        remote_change(connection, arena, scripts_for_hosts(arena, backups, restart));
    hostlist_sort(&restarting);
    load->affected = nodes_without(arena, load->affected, restarting);
    /*
     * A job across a new node and one that has yet to learn of it would fail. The pause prevents
     * that, but it runs out if we are killed. So the new nodes start last.
     */
    struct outcome outcome = restart_workers(connection, arena, load->observed,
                                             nodes_without(arena, restarting, load->joined));
    if (outcome.result == RESULT_DONE) {
        outcome = restart_workers(connection, arena, load->observed,
                                  nodes_within(arena, restarting, load->joined));
    }
    if (outcome.result == RESULT_DONE) {
        hostlist_sort(&set_aside);
        restart_workers(connection, arena, load->observed, set_aside);
    }
    struct script after = script_new(arena, NULL, 0);
    call_keep_down(&after, load->observed, (struct strings){ 0 });
    if (after.body.len && outcome.result == RESULT_DONE) {
        outcome = on_controller(connection, arena, after);
    }
    return outcome.result == RESULT_DONE && of_backups.result == RESULT_FAILED ? of_backups
                                                                               : outcome;
}

/*
 * Records the start times of the slurmds on hosts that share the controller's files. Other hosts
 * record theirs as they get their copy.
 */
static struct outcome note_start_times(const struct load *load)
{
    struct arena *arena = load->arena;
    const struct script note =
        script_calling(arena, NULL, TOPIC_SLURMD, ARGV("before_reconfigure"));
    struct strings nodes = nodes_without(arena, load->affected, load->hosts);
    nodes.len = load->need == LOAD_RESTART_ALL ? 0 : nodes.len;
    return remote_change(load->connection, arena, scripts_for_hosts(arena, nodes, note));
}

struct outcome load_everywhere(struct load *load)
{
    bool closed = load->loaded;
    struct outcome outcome = { .result = RESULT_DONE };
    if (load->observed->presence != FORMING && !closed) {
        outcome = auth_prepare_change(load->connection, load->arena, &load->observed->conf,
                                      &load->target->conf, load->hosts);
    }
    if (outcome.result == RESULT_DONE && load->hosts.len) {
        outcome = reach_other_hosts(load);
    }
    bool has_distributed = outcome.result == RESULT_DONE;
    if (outcome.result == RESULT_DONE) {
        outcome = closed ? restart_daemons(load) : stop_joiners(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = note_start_times(load);
    }
    /* A rollback, whose target is not the operation's, does not wait for jobs. */
    if (outcome.result == RESULT_DONE && !closed && load->target == load->operation->target) {
        outcome = recheck_jobs(load->connection, load->arena, load->operation);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = controller_load(load);
    }
    if (outcome.result == RESULT_DONE && !closed) {
        outcome = restart_daemons(load);
    }
    if (outcome.result == RESULT_DONE) {
        auth_reload_logins(load->connection, load->arena, &load->target->conf, load->hosts);
        return confirm_workers(load->connection, load->arena, load->affected);
    }
    if (has_distributed && outcome.result != RESULT_UNKNOWN && !load->loaded &&
        load->connection->snapshot->conf_text) {
        /*
         * Should this fail too, those hosts are stale at the next snapshot. So are the first nodes,
         * whose slurmds run with the new files and so must keep them until they restart.
         */
        distribute_current_files(load->connection, load->arena,
                                 nodes_without(load->arena, load->hosts, load->tried));
    }
    return outcome;
}
