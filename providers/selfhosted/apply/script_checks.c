#include "selfhosted/apply/script_checks.h"

#include "base/log.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"

#define SCRIPT_EXCUSE "script without a job"

static bool is_busy(const struct load *load, const char *node)
{
    const struct live_node *live = state_live_node(load->observed, node);
    return live && live->flags & NODE_BUSY;
}

static void call_for_each_path(struct script *script, const struct conf *conf, const char *key,
                               const char *function)
{
    struct strings paths = settings_get_all(script->body.arena, conf->globals, key);
    EACH (path, paths) {
        shell_call(&script->body, ARGV(function, *path));
    }
}

/* Runs the scripts that `conf` names, for each key whose script the change alters. */
static struct outcome run_scripts(const struct load *load, const struct conf *conf,
                                  struct strings nodes)
{
    struct scripts scripts = { 0 };
    EACH (node, nodes) {
        struct script script = script_new(load->arena, *node, TOPIC_SLURMD);
        if (change_alters_script(&load->change, "Prolog")) {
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
        load->epilog_ran |= outcome.result == RESULT_DONE && !is_busy(load, *node);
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
static bool must_try_epilog(const struct load *load)
{
    return change_brings_epilog(&load->change) && load->first.len && !load->epilog_ran &&
           !load->connection->checks->excused.len;
}

static struct outcome run_epilog_unprivileged(struct load *load)
{
    struct arena *arena = load->arena;
    const struct host *first = state_host(load->observed, load->first.items[0]);
    const char *host = change_reaches_worker(&load->change, first)
                           ? first->name
                           : connection_controller(load->connection);
    struct script script = script_new(arena, host, TOPIC_SLURMD);
    struct strings paths = settings_get_all(arena, load->target->conf.globals, "Epilog");
    EACH (path, paths) {
        const char *text = bundle_text_at(load->connection, load->change.bundle, *path);
        shell_call(&script.body, ARGV("try_epilog_unprivileged", *path, text));
    }
    const struct reply reply = remote_run(load->connection, arena, script);
    struct outcome outcome = reply_outcome(arena, &reply);
    load->epilog_ran_unprivileged = outcome.result == RESULT_DONE;
    return outcome;
}

struct outcome script_checks_epilog_before_trial(struct load *load)
{
    bool can_run = false;
    EACH (node, load->first) {
        can_run |= !is_busy(load, *node) ||
                   (first_nodes_has_room(state_live_node(load->observed, *node)) &&
                    state_drain_owner(load->observed, *node) != CLOSED_BY_OTHERS);
    }
    return must_try_epilog(load) && !can_run ? run_epilog_unprivileged(load)
                                             : (struct outcome){ .result = RESULT_DONE };
}

/* A check that ran as a job has run the epilog. The controller records that for the last checks. */
static void learn_if_epilog_ran(struct load *load)
{
    if (load->checked && change_brings_epilog(&load->change) && !load->epilog_ran) {
        const struct script ask =
            script_calling(load->arena, NULL, TOPIC_JOBS, ARGV("or_exit", "check_job_ran"));
        load->epilog_ran = on_controller(load->connection, load->arena, ask).result == RESULT_DONE;
    }
}

struct outcome script_checks_epilog_after_trial(struct load *load)
{
    learn_if_epilog_ran(load);
    struct strings empty = { 0 };
    EACH (node, load->tried) {
        if (!is_busy(load, *node)) {
            PUSH(load->arena, &empty, *node);
        }
    }
    if (must_try_epilog(load) && empty.len) {
        return script_checks_run(load, empty);
    }
    /* A node that joins, or whose line changes, runs its checks only after the load. */
    bool runs_later = false;
    EACH (node, load->first) {
        runs_later |= change_alters_node(&load->change, *node) && !is_busy(load, *node);
    }
    return must_try_epilog(load) && !runs_later && !load->epilog_ran_unprivileged
               ? run_epilog_unprivileged(load)
               : (struct outcome){ .result = RESULT_DONE };
}

void script_checks_record_epilog(struct load *load)
{
    struct arena *arena = load->arena;
    learn_if_epilog_ran(load);
    if (load->epilog_ran_unprivileged && !load->epilog_ran) {
        log_event(LOG_WARNING, load->connection->spec->name,
                  "no node had room for a job, so the new epilog was tried only without a job and "
                  "without root");
    }
    struct strings all = { 0 };
    EACH (node, load->target->conf.nodes) {
        PUSH(arena, &all, node->name);
    }
    bool untried = change_brings_epilog(&load->change) && !load->epilog_ran;
    on_controller(load->connection, arena,
                  script_calling(arena, NULL, TOPIC_NODES,
                                 ARGV("after_new_epilog", hostlist_fold(arena, all),
                                      untried ? "untried" : "tried")));
}
