#include "selfhosted/apply/user_scripts.h"

#include "base/log.h"
#include "plan/nodes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/apply/script_copy.h"
#include "selfhosted/connection.h"
#include "selfhosted/sharing.h"

/*
 * A failure does not count if the old script fails too: it needs something that only a
 * real job or user has, and its fix must not be blocked. The result is then DONE, and its `nodes`
 * are those where nothing was shown.
 */
static struct outcome compare_with_old(const struct load *load, struct strings nodes,
                                       struct script_trial trial)
{
    struct arena *arena = load->arena;
    trial.user = script_copy_user(load->connection);
    struct outcome outcome =
        replies_outcome(arena, script_copy_run(load, nodes, NEW_FILES, &trial), nodes.len);
    if (outcome.result == RESULT_FAILED && settings_get(load->observed->conf.globals, trial.key)) {
        const struct outcome before = replies_outcome(
            arena, script_copy_run(load, outcome.nodes, OLD_FILES, &trial), outcome.nodes.len);
        if (before.result == RESULT_FAILED && before.nodes.len == outcome.nodes.len) {
            outcome.result = RESULT_DONE;
            return outcome;
        }
    }
    return (struct outcome){ .result = outcome.result, .detail = outcome.detail };
}

struct outcome user_scripts_try_task_prolog(struct load *load)
{
    struct arena *arena = load->arena;
    const char *user = script_copy_chosen_user(load->connection);
    bool changes = settings_get(load->target->conf.globals, "TaskProlog") &&
                   (load->change.files.len || strings_contain(load->change.keys, "TaskProlog"));
    struct strings nodes = { 0 };
    EACH (node, load->first) {
        const struct live_node *live = state_live_node(load->observed, *node);
        /* On an idle node it can harm nobody, and a real job of that user is the better test. */
        bool left_to_check = user && live && !(live->flags & NODE_BUSY) &&
                             state_drain_owner(load->observed, *node) != CLOSED_BY_OTHERS;
        if (changes && live && !left_to_check &&
            change_reaches_worker(&load->change, state_host(load->observed, *node))) {
            PUSH(arena, &nodes, *node);
        }
    }
    struct outcome outcome = compare_with_old(
        load, nodes, (struct script_trial){ .key = "TaskProlog", .function = "try_task_prolog" });
    if (outcome.result == RESULT_FAILED) {
        outcome.detail =
            strf(arena,
                 "%s\nIf it needs a running job or a real user, %sapply the change "
                 "while a node of each kind is idle",
                 outcome.detail, user ? "" : "name an ordinary user in checks.job.user, and ");
    }
    const struct strings undecided = outcome.nodes;
    outcome.nodes = (struct strings){ 0 };
    EACH (node, undecided) {
        if (outcome.result == RESULT_DONE && change_alters_script(&load->change, "TaskProlog") &&
            state_live_node(load->observed, *node)->flags & NODE_BUSY) {
            outcome = script_copy_run_task_prolog_in_job(load, *node);
        }
    }
    return outcome;
}

/* As root, an epilog is run only on an empty node. So is a prolog, unless jobs share the node. */
static bool may_run_as_root(const struct load *load, const char *node, const char *key)
{
    const struct live_node *live = state_live_node(load->observed, node);
    return text_equal(key, "Prolog")
               ? !sharing_forbids_prolog(load->connection, load->observed, node)
               : !live || !(live->flags & NODE_BUSY);
}

/* `changed` is the key whose script is the reason for the trial, and is the one that root runs. */
static struct outcome try_for_user(const struct load *load, struct strings untried,
                                   const char *changed, struct script_trial trial)
{
    const struct settings globals = load->target->conf.globals;
    struct strings nodes = { 0 };
    EACH (node, untried) {
        if (change_alters_script(&load->change, changed) && settings_get(globals, trial.key) &&
            may_run_as_root(load, *node, changed) &&
            change_reaches_worker(&load->change, state_host(load->observed, *node))) {
            PUSH(load->arena, &nodes, *node);
        }
    }
    struct outcome outcome = compare_with_old(load, nodes, trial);
    if (outcome.nodes.len) {
        log_event(
            LOG_WARNING, load->connection->spec->name,
            "the old script also fails when it is run so, so this does not block the change: %s",
            outcome.detail);
    }
    outcome.nodes = (struct strings){ 0 };
    return outcome;
}

struct outcome user_scripts_try_without_job(const struct load *load)
{
    struct connection *connection = load->connection;
    if (!change_brings_job_script(&load->change) || connection->layout.shared_files) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct strings ran_on = job_checks_ran_on(connection, load->arena).for_users;
    hostlist_sort(&ran_on);
    const struct strings untried = nodes_without(load->arena, load->first, ran_on);
    static const struct {
        const char *changed;
        struct script_trial trial;
    } trials[] = {
        { "Prolog", { .key = "Prolog", .function = "try_prolog_for_user" } },
        { "Prolog", { .key = "TaskProlog", .function = "try_task_prolog", .after_prolog = true } },
        { "Epilog", { .key = "Epilog", .function = "try_epilog_for_user" } },
    };
    struct outcome outcome = { .result = RESULT_DONE };
    for (size_t i = 0; outcome.result == RESULT_DONE && i < COUNT_OF(trials); i++) {
        outcome = try_for_user(load, untried, trials[i].changed, trials[i].trial);
    }
    return outcome;
}

void user_scripts_call_controller_prolog(const struct load *load, struct script *script)
{
    if (!change_alters_script(&load->change, "PrologSlurmctld")) {
        return;
    }
    const char *user = script_copy_user(load->connection);
    struct strings paths =
        settings_get_all(load->arena, load->target->conf.globals, "PrologSlurmctld");
    script->topics |= TOPIC_SLURMD;
    EACH (path, paths) {
        script_call_with(script, ARGV("or_exit", "try_controller_prolog", user, *path),
                         script_copy_job_options(load));
    }
}
