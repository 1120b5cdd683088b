#include "selfhosted/apply/first_nodes.h"

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/distribute.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/sharing.h"

#define TRIAL_PATIENCE "240"

enum {
    TRIAL_PAUSE_SECONDS = 240
};

/* From the best node to try files on to the worst. */
enum suitability {
    IDLE,
    DRAINED_FOR_THIS_CHANGE, /* or joining */
    HAS_ROOM,                /* for a small job beside those that it has */
    FULL,
    CONTROLLER_TOO,
    DRAINING,
    SILENT,               /* its slurmd has stopped or does not answer, and the trial starts it */
    SET_ASIDE,            /* by an admin, or by us until it has passed its health check */
    FULL_WITH_NEW_SCRIPT, /* which cannot run there */
    SUSPECT,              /* a check has failed there with the old files */
    UNSUITABLE,
};

/* The key in `excused` for a node whose slurmd starts with neither the new files nor the old. */
static const char *slurmd_excuse(struct arena *arena, const char *node)
{
    return strf(arena, "slurmd of %s", node);
}

bool first_nodes_has_room(const struct live_node *live)
{
    int64_t free_mib = live_node_number(live, "RealMemory", 0) -
                       live_node_number(live, "MemSpecLimit", 0) -
                       live_node_number(live, "AllocMem", 0);
    return live_node_number(live, "CPUAlloc", 0) < live_node_number(live, "CPUEfctv", 0) &&
           (!live_node_number(live, "AllocMem", 0) || free_mib >= BUILT_IN_CHECK_MIB) &&
           !sharing_has_owner(live) && !strstr(live->state, "RESERVED") &&
           !strstr(live->state, "MAINT");
}

struct outcome first_nodes_wait_for_room(struct arena *arena, const char *node, const char *what)
{
    return (struct outcome){
        .result = RESULT_REFUSED,
        .hold = HOLD_JOBS,
        .detail = strf(arena,
                       "waits for room for a job on %s or a node like it, since %s can only be "
                       "tried in one; setting its partitions DOWN for a while makes room",
                       node, what),
    };
}

static bool can_launch_on(const struct change *change, const char *node)
{
    const struct conf *conf = &change->target->conf;
    const struct live_node *live = state_live_node(change->observed, node);
    if (settings_get(conf->globals, "Prolog") &&
        sharing_forbids_prolog(change->connection, change->observed, node)) {
        return false;
    }
    return !live || !(live->flags & NODE_BUSY) || first_nodes_has_room(live) ||
           check_script_needs_no_room(conf);
}

struct outcome first_nodes_require_launch(const struct change *change, struct strings nodes)
{
    bool can_launch = !nodes.len || check_script_any_excused(change->connection);
    EACH (node, nodes) {
        can_launch |= can_launch_on(change, *node);
    }
    struct strings changed = strings_copy(change->arena, change->keys);
    strings_append(change->arena, &changed, change->files);
    EACH (name, changed) {
        if (!can_launch && readers_can_break_launch(*name)) {
            return first_nodes_wait_for_room(change->arena, nodes.items[0], *name);
        }
    }
    return (struct outcome){ .result = RESULT_DONE };
}

static enum suitability suitability_of(const struct change *change, const struct host *host)
{
    const struct live_node *live = state_live_node(change->observed, host->name);
    enum drain_owner drain_owner = state_drain_owner(change->observed, host->name);
    if (!live) {
        return DRAINED_FOR_THIS_CHANGE;
    }
    if (host->busy || live->flags & NODE_INVALID ||
        strings_contain(change->connection->checks->excused,
                        slurmd_excuse(change->arena, host->name))) {
        return UNSUITABLE;
    }
    bool idle = !(live->flags & NODE_BUSY);
    bool silent = host->stopped || live->flags & (NODE_DOWN | NODE_NOT_RESPONDING);
    /* We start no slurmd on a node that an admin has set aside. */
    if (silent &&
        (!change_reaches_worker(change, host) || (idle && drain_owner == CLOSED_BY_OTHERS))) {
        return UNSUITABLE;
    }
    if (strings_contain(change->connection->checks->suspects, host->name)) {
        return SUSPECT;
    }
    if (idle && (drain_owner == CLOSED_BY_OTHERS || host->needs_health_check)) {
        return SET_ASIDE;
    }
    if (silent) {
        return SILENT;
    }
    if (drain_owner != CLOSED_BY_NOBODY) {
        return idle ? DRAINED_FOR_THIS_CHANGE : DRAINING;
    }
    if ((!idle && !first_nodes_has_room(live) && change_brings_script(change, "Epilog")) ||
        (change_brings_script(change, "Prolog") &&
         sharing_forbids_prolog(change->connection, change->observed, host->name))) {
        return FULL_WITH_NEW_SCRIPT;
    }
    if (host->roles & ROLE_CONTROLLER) {
        return CONTROLLER_TOO;
    }
    return !first_nodes_has_room(live) ? FULL : idle ? IDLE : HAS_ROOM;
}

struct candidate {
    const char *name;
    enum suitability suitability;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = *(const struct candidate *const *)left;
    const struct candidate *b = *(const struct candidate *const *)right;
    if (a->suitability != b->suitability) {
        return a->suitability < b->suitability ? -1 : 1;
    }
    return hostlist_compare(a->name, b->name);
}

static const char *kind_of(const struct change *change, const struct host *host,
                           const struct conf_node *node)
{
    return strf(change->arena, "%s %s\n%s", host->set, readers_node_hardware(change->arena, node),
                change_gres_lines(change, node->name));
}

/*
 * The kinds of node that need no test, because one of that kind is in service and the change does
 * not affect it. That can be so if only the lines of some nodes change.
 */
static struct map proven_kinds(const struct change *change)
{
    struct map kinds = { 0 };
    EACH (host, change->observed->hosts) {
        const struct conf_node *node = state_node(change->observed, host->name);
        if (node && host->set && !change_affects_node(change, host->name) &&
            !state_node_is_closed(change->observed, host->name)) {
            map_put(change->arena, &kinds, kind_of(change, host, node), host);
        }
    }
    return kinds;
}

struct strings first_nodes_choose(const struct change *change)
{
    struct arena *arena = change->arena;
    const struct map proven = proven_kinds(change);
    struct map best_of_kind = { 0 };
    struct {
        VEC(struct candidate *);
    } chosen = { 0 };
    EACH (host, change->observed->hosts) {
        if (!host->set || host->unreachable || host->asleep ||
            !change_affects_node(change, host->name)) {
            continue;
        }
        struct candidate candidate = { host->name, suitability_of(change, host) };
        const char *kind = kind_of(change, host, state_node(change->target, host->name));
        bool joins = !state_node(change->observed, host->name);
        if (candidate.suitability == UNSUITABLE || (map_get(&proven, kind) && !joins)) {
            continue;
        }
        kind = strf(arena, "%d %s", change_alters_node(change, host->name), kind);
        struct candidate *best = map_get(&best_of_kind, kind);
        if (!best) {
            best = NEW(arena, struct candidate);
            *best = candidate;
            map_put(arena, &best_of_kind, kind, best);
            PUSH(arena, &chosen, best);
        } else if (candidate.suitability < best->suitability) {
            *best = candidate;
        }
    }
    SORT(&chosen, compare_candidates);
    struct strings names = { 0 };
    EACH (candidate, chosen) {
        PUSH(arena, &names, (*candidate)->name);
    }
    return names;
}

struct strings first_nodes_in_service(const struct connection *connection, struct arena *arena,
                                      const struct state *observed)
{
    const struct change everything = {
        .connection = connection,
        .arena = arena,
        .observed = observed,
        .target = observed,
        .bundle = connection->snapshot->on_disk,
        .readers = READ_BY_NODES,
        .new_gres =
            gres_conf_parse(arena, named_text_find(connection->snapshot->on_disk, GRES_CONF)),
    };
    struct strings chosen = first_nodes_choose(&everything);
    struct strings open = { 0 };
    EACH (node, chosen) {
        if (suitability_of(&everything, state_host(observed, *node)) < DRAINING &&
            !state_node_is_closed(observed, *node)) {
            PUSH(arena, &open, *node);
        }
    }
    return open;
}

/*
 * Can this node have the new files before the controller? Not if its own line changes: slurmctld
 * would find it invalid. Nor if it is a controller too: its slurmd and slurmctld read the same
 * files.
 */
static bool can_go_ahead(const struct change *change, const char *node)
{
    const struct host *host = state_host(change->observed, node);
    return change_reaches_worker(change, host) && !change_alters_node(change, node) &&
           !(host->roles & ROLE_CONTROLLER);
}

static struct outcome try_on(struct connection *connection, const struct change *change,
                             const struct operation *operation, struct strings nodes)
{
    struct arena *arena = change->arena;
    /*
     * With a new value of a key such as AuthType, slurmd cannot register until slurmctld has it
     * too. Such a step has emptied the cluster, and we only check that slurmd starts.
     */
    bool emptied = false;
    EACH (step, operation->steps) {
        emptied |= step_empties_cluster(*step) && change->readers == READ_AT_LAUNCH;
    }
    struct tasks tasks = { 0 };
    EACH (node, nodes) {
        struct script script = script_calling(arena, *node, TOPIC_SLURMD, ARGV("stage_begin"));
        bundle_call_stage(&script, change->bundle);
        shell_call(&script.body, ARGV(emptied ? "start_with_files" : "try_files",
                                      bundle_names(arena, bundle_on_disk(connection, arena)),
                                      bundle_kept_names(connection, arena, change->bundle)));
        PUSH(arena, &tasks, { *node, script });
    }
    struct outcome *outcomes = tasks_start(connection, arena, operation->id, tasks, TRIAL_PATIENCE);
    for (size_t i = 0; i < tasks.len; i++) {
        /* This slurmd was broken already, which says nothing of the new files. Try another node. */
        if (outcomes[i].old_fault && state_host(change->observed, nodes.items[i])->stopped) {
            connection_excuse(connection, slurmd_excuse(arena, nodes.items[i]), NULL);
            outcomes[i].result = RESULT_UNKNOWN;
        }
    }
    return tasks_merge(arena, tasks, outcomes);
}

struct outcome first_nodes_try(struct connection *connection, const struct change *change,
                               const struct operation *operation, struct strings nodes,
                               struct strings *tried)
{
    struct arena *arena = change->arena;
    struct strings ahead = { 0 };
    EACH (node, nodes) {
        if (can_go_ahead(change, *node)) {
            PUSH(arena, &ahead, *node);
        }
    }
    if (!ahead.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    nodes_add(arena, tried, ahead);
    /*
     * If we are killed, the drain keeps jobs away, and the record makes the next run restore them.
     */
    struct script script = record_restarts_script(arena, *tried);
    script.host = connection_controller(connection);
    /* Nodes that share the controller's files also share its machine, and so its power. */
    shell_call(&script.body,
               ARGV(connection->layout.shared_files ? "drain_nodes" : "drain_and_await_save",
                    hostlist_fold(arena, *tried), DRAIN_REASON_PREFIX " trying new files"));
    call_pause(connection, &script, TRIAL_PAUSE_SECONDS);
    struct outcome outcome = on_controller(connection, arena, script);
    if (outcome.result == RESULT_DONE) {
        outcome = try_on(connection, change, operation, nodes_one(arena, ahead.items[0]));
    }
    if (outcome.result == RESULT_DONE) {
        outcome = try_on(connection, change, operation,
                         (struct strings){ ahead.items + 1, ahead.len - 1, ahead.len - 1 });
    }
    /* The next snapshot sees whether it still runs. */
    outcome.result = outcome.result == RESULT_RUNNING ? RESULT_UNKNOWN : outcome.result;
    outcome.nodes = (struct strings){ 0 };
    return outcome;
}

bool first_nodes_undo(struct connection *connection, const struct change *change,
                      struct strings tried, bool tell_logs, struct outcome *failure)
{
    struct arena *arena = change->arena;
    struct script script = script_new(arena, NULL, TOPIC_SLURMD);
    shell_call(&script.body, ARGV("section", "log", "worker_errors"));
    shell_call(&script.body, ARGV("undo_trial"));
    const struct reply *replies =
        remote_run_all(connection, arena, scripts_for_hosts(arena, tried, script));
    struct buf records = { .arena = arena };
    bool undone = true;
    for (size_t i = 0; i < tried.len; i++) {
        const char *log = reply_trimmed(arena, &replies[i], "log");
        if (*log && tell_logs) {
            failure->detail = strf(arena, "%s\nslurmd's log on %s: %s", failure->detail,
                                   tried.items[i], text_printable(arena, log, true));
        }
        if (replies[i].kind == REPLY_OK) {
            host_records_add(&records, tried.items[i], "restart", NULL);
        } else {
            failure->detail =
                strf(arena, "%s\n%s: %s", failure->detail, tried.items[i], replies[i].problem);
            undone = false;
        }
    }
    if (records.len) {
        write_host_records(connection, arena, &records);
    }
    if (undone && tell_logs && tried.len) {
        failure->detail = strf(arena, "%s\nThe old files are back on %s", failure->detail,
                               hostlist_fold(arena, tried));
    }
    return undone;
}

void first_nodes_release(struct connection *connection, const struct change *change,
                         struct strings tried, bool passed, bool stays_paused)
{
    struct arena *arena = change->arena;
    struct script script = script_new(arena, NULL, TOPIC_NODES | TOPIC_PAUSE);
    struct strings were_open = { 0 };
    EACH (node, tried) {
        if (passed && !state_node_is_closed(change->observed, *node)) {
            PUSH(arena, &were_open, *node);
        }
    }
    if (were_open.len) {
        /* The pause must end even if this fails. */
        shell_call(&script.body, ARGV("try", "resume_nodes", hostlist_fold(arena, were_open)));
    }
    if (!stays_paused) {
        shell_call(&script.body, ARGV("resume_scheduling"));
    }
    on_controller(connection, arena, script);
}
