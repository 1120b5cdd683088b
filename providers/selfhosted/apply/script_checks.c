#include "selfhosted/apply/script_checks.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/sharing.h"

#define SCRIPT_EXCUSE "script without a job"

enum {
    LONGEST_RUN_SECONDS = 60
};

static bool is_busy(const struct load *load, const char *node)
{
    const struct live_node *live = state_live_node(load->observed, node);
    return live && live->flags & NODE_BUSY;
}

/* A script that is run by itself gets no more time than Slurm would give it. */
static void set_time_limit(struct script *script, const struct conf *conf, const char *key)
{
    int64_t seconds = change_script_timeout(conf, key);
    /* To `timeout`, 0 means no limit. */
    seconds = seconds > 0 && seconds < LONGEST_RUN_SECONDS ? seconds : LONGEST_RUN_SECONDS;
    shell_assign(&script->body, "SCRIPT_SECONDS", strf(script->body.arena, "%" PRId64, seconds));
}

static void call_for_each_path(struct script *script, const struct conf *conf, const char *key,
                               const char *function)
{
    struct strings paths = settings_get_all(script->body.arena, conf->globals, key);
    EACH (path, paths) {
        set_time_limit(script, conf, key);
        shell_call(&script->body, ARGV(function, *path));
    }
}

void script_checks_note_sharing(const struct load *load, struct script *script)
{
    bool exclusive = sharing_is_exclusive(load->connection, load->observed, script->host);
    shell_assign(&script->body, "EXCLUSIVE", exclusive ? "1" : "0");
}

/* Runs the scripts that `conf` names, for each key whose script the change alters. */
static struct outcome run_scripts(const struct load *load, const struct conf *conf,
                                  struct strings nodes)
{
    struct scripts scripts = { 0 };
    EACH (node, nodes) {
        struct script script = script_new(load->arena, *node, TOPIC_SLURMD);
        if (change_alters_script(&load->change, "Prolog") &&
            !sharing_forbids_prolog(load->connection, load->observed, *node)) {
            script_checks_note_sharing(load, &script);
            call_for_each_path(&script, conf, "Prolog", "try_prolog");
        }
        if (change_alters_script(&load->change, "Epilog") && !is_busy(load, *node)) {
            call_for_each_path(&script, conf, "Epilog", "try_epilog");
        }
        if (script.body.len) {
            PUSH(load->arena, &scripts, script);
        }
    }
    return remote_change(load->connection, load->arena, scripts);
}

struct outcome script_checks_run(struct load *load, struct strings nodes)
{
    if (strings_contain(load->connection->checks->excused, SCRIPT_EXCUSE)) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct outcome outcome = run_scripts(load, &load->target->conf, nodes);
    load->failed_script = outcome.result == RESULT_FAILED ? outcome.nodes : (struct strings){ 0 };
    EACH (node, nodes) {
        if (outcome.result == RESULT_DONE && !is_busy(load, *node) &&
            change_brings_script(&load->change, "Epilog")) {
            nodes_add(load->arena, &load->epilog_ran_on, nodes_one(load->arena, *node));
        }
    }
    outcome.nodes = (struct strings){ 0 };
    return outcome;
}

bool script_checks_excuse(const struct load *load)
{
    struct outcome old = run_scripts(load, &load->observed->conf, load->failed_script);
    return old.result == RESULT_FAILED &&
           connection_excuse(load->connection, SCRIPT_EXCUSE, old.detail);
}

/* While a check fails with the old files too, nothing waits: the change may be its fix. */
static bool must_try(const struct load *load, const char *key)
{
    return change_brings_script(&load->change, key) && !check_script_any_excused(load->connection);
}

/* The first nodes on which the epilog has not run as root. */
static struct strings epilog_untried(const struct load *load)
{
    return nodes_without(load->arena, load->first, load->epilog_ran_on);
}

struct strings script_checks_hosts(const struct load *load, struct strings nodes)
{
    struct strings hosts = { 0 };
    EACH (node, nodes) {
        bool ours = change_reaches_worker(&load->change, state_host(load->observed, *node));
        PUSH(load->arena, &hosts, ours ? *node : connection_controller(load->connection));
    }
    strings_sort_unique(&hosts);
    return hosts;
}

static struct outcome run_unprivileged(const struct load *load, struct strings nodes,
                                       const char *key)
{
    struct arena *arena = load->arena;
    const struct strings hosts = script_checks_hosts(load, nodes);
    struct script script = script_new(arena, NULL, TOPIC_SLURMD);
    set_time_limit(&script, &load->target->conf, key);
    struct strings paths = settings_get_all(arena, load->target->conf.globals, key);
    EACH (path, paths) {
        const char *text = bundle_text_at(load->connection, load->change.bundle, *path);
        shell_call(&script.body, ARGV("try_unprivileged", text_lower(arena, key), *path, text));
    }
    struct outcome outcome =
        remote_change(load->connection, arena, scripts_for_hosts(arena, hosts, script));
    outcome.nodes = (struct strings){ 0 };
    return outcome;
}

/*
 * For the `full` nodes. A job tries the script on the `others`. If it needs root there too, its
 * failure without root shows nothing about the full ones.
 */
static struct outcome try_without_room(const struct load *load, struct strings full,
                                       struct strings others, const char *key)
{
    const struct outcome outcome = run_unprivileged(load, full, key);
    bool needs_root =
        outcome.result == RESULT_REFUSED && outcome.hold == HOLD_JOBS && others.len &&
        run_unprivileged(load, nodes_one(load->arena, others.items[0]), key).hold == HOLD_JOBS;
    return needs_root ? (struct outcome){ .result = RESULT_DONE } : outcome;
}

static struct outcome try_epilog_without_room(struct load *load, struct strings full,
                                              struct strings others)
{
    nodes_add(load->arena, &load->epilog_ran_unprivileged_on, full);
    return try_without_room(load, full, others, "Epilog");
}

struct outcome script_checks_before_trial(struct load *load)
{
    struct strings full = { 0 };
    struct strings exclusive = { 0 };
    struct strings others = { 0 };
    EACH (node, load->first) {
        bool can_run = !is_busy(load, *node) ||
                       (first_nodes_has_room(state_live_node(load->observed, *node)) &&
                        state_drain_owner(load->observed, *node) != CLOSED_BY_OTHERS);
        bool forbidden = settings_get(load->target->conf.globals, "Prolog") &&
                         sharing_forbids_prolog(load->connection, load->observed, *node);
        PUSH(load->arena, can_run && !forbidden ? &others : &full, *node);
        if (forbidden) {
            PUSH(load->arena, &exclusive, *node);
        }
    }
    struct outcome outcome = { .result = RESULT_DONE };
    if (must_try(load, "Prolog")) {
        outcome = try_without_room(load, exclusive, others, "Prolog");
    }
    return outcome.result == RESULT_DONE && must_try(load, "Epilog")
               ? try_epilog_without_room(load, full, others)
               : outcome;
}

static void learn_where_epilog_ran(struct load *load)
{
    struct arena *arena = load->arena;
    if (load->checked && epilog_untried(load).len) {
        nodes_add(arena, &load->epilog_ran_on, job_checks_ran_on(load->connection, arena).all);
    }
}

struct outcome script_checks_epilog_after_trial(struct load *load)
{
    struct arena *arena = load->arena;
    if (!change_brings_script(&load->change, "Epilog")) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    learn_where_epilog_ran(load);
    struct strings empty = { 0 };
    struct strings full = { 0 };
    const struct strings untried = must_try(load, "Epilog") ? epilog_untried(load) : empty;
    EACH (node, untried) {
        bool is_empty = !is_busy(load, *node);
        /* A node that joins, or whose line changes, runs its checks only after the load. */
        bool runs_later = is_empty && change_alters_node(&load->change, *node);
        if (is_empty && hostlist_has(load->tried, *node)) {
            PUSH(arena, &empty, *node);
        } else if (!runs_later && !hostlist_has(load->epilog_ran_unprivileged_on, *node)) {
            PUSH(arena, &full, *node);
        }
    }
    struct outcome outcome = script_checks_run(load, empty);
    return outcome.result == RESULT_DONE ? try_epilog_without_room(load, full, load->epilog_ran_on)
                                         : outcome;
}

void script_checks_record_epilog(struct load *load)
{
    struct arena *arena = load->arena;
    const struct conf *conf = &load->target->conf;
    bool has_epilog = settings_get(conf->globals, "Epilog") != NULL;
    if (!change_alters_script(&load->change, "Epilog") &&
        !(has_epilog && change_script_timeout(conf, "Epilog") !=
                            change_script_timeout(&load->observed->conf, "Epilog"))) {
        return;
    }
    if (has_epilog) {
        learn_where_epilog_ran(load);
    }
    const struct strings unprivileged =
        nodes_without(arena, load->epilog_ran_unprivileged_on, load->epilog_ran_on);
    if (unprivileged.len) {
        log_event(LOG_WARNING, load->connection->spec->name,
                  "there was no room for a job on %s, so there the epilog was tried only without a "
                  "job and without root",
                  hostlist_fold(arena, unprivileged));
    }
    struct strings all = { 0 };
    EACH (node, conf->nodes) {
        PUSH(arena, &all, node->name);
    }
    bool untried =
        has_epilog && (!load->first.len || epilog_untried(load).len || load->has_older_jobs);
    on_controller(load->connection, arena,
                  script_calling(arena, NULL, TOPIC_NODES,
                                 ARGV("after_new_epilog", hostlist_fold(arena, all),
                                      untried ? "untried" : "tried")));
}
