/*
 * The stages of a change of Slurm's files. It stops at the first that fails.
 *
 * 1. `validate` has judged the spec alone.
 * 2. Slurm's own programs read the staged files on the hosts, and no daemon is touched (check.c).
 * 3. One node of each kind gets the files, and runs the checks (first_nodes.c, job_checks.c).
 * 4. Every host gets them (load.c), and the checks run once more.
 *
 * After a failure, every host that got the new files has the old ones again.
 */
#include "base/log.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "plan/target.h"
#include "selfhosted/apply/check.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/apply/health_program.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/apply/load.h"
#include "selfhosted/apply/older_jobs.h"
#include "selfhosted/apply/script_checks.h"
#include "selfhosted/apply/user_scripts.h"
#include "selfhosted/auth.h"
#include "selfhosted/configless.h"
#include "selfhosted/connection.h"
#include "selfhosted/items.h"
#include "selfhosted/observe/observe.h"

/*
 * Rolls back by loading the old files, from a fresh snapshot and with the usual guards. A job may
 * have entered a partition that the failed load added, and that partition must then stay.
 */
static struct outcome go_back(struct load *failed, struct outcome failure)
{
    struct arena *arena = failed->arena;
    const struct state *old =
        target_make(arena, failed->observed, failed->observed, &(struct advance){ 0 });
    struct state *now = NEW(arena, struct state);
    struct state desired = *failed->operation->desired;
    struct error err;
    struct outcome outcome = { .result = RESULT_FAILED, .detail = err.message };
    if (selfhosted_observe(failed->connection, arena, now, &desired, &err) == 0) {
        struct load load = load_between(failed->connection, arena, failed->operation, now, old);
        EACH (host, now->hosts) {
            const struct host *before = state_host(failed->observed, host->name);
            if (state_node(old, host->name) && host->stopped && before && !before->stopped) {
                PUSH(arena, &load.revived, host->name);
            }
        }
        hostlist_sort(&load.revived);
        outcome = load_everywhere(&load);
    }
    failed->undone = outcome.result == RESULT_DONE;
    failure.nodes = (struct strings){ 0 };
    failure.detail = outcome.result == RESULT_DONE
                         ? strf(arena, "%s\nEvery host has its old files again", failure.detail)
                         : strf(arena, "%s\nGoing back to the old files failed too: %s",
                                failure.detail, text_or(outcome.detail, "it is still under way"));
    return failure;
}

static bool can_try_first(const struct load *load)
{
    return load->observed->seen->visibility != VISIBILITY_LOST &&
           load->observed->presence == PRESENT && load->change.readers > READ_BY_CONTROLLER;
}

/*
 * New files cannot be tested while slurmctld is down, so it is first started with its old ones.
 * False if that is not needed, or did not work.
 */
static bool starts_with_old_files(const struct load *load)
{
    const struct state *observed = load->observed;
    if (!observed->seen->controller_down || observed->presence != PRESENT ||
        load->change.readers == READ_BY_CONTROLLER) {
        return false;
    }
    struct load old =
        load_between(load->connection, load->arena, load->operation, observed,
                     target_make(load->arena, observed, observed, &(struct advance){ 0 }));
    return load_everywhere(&old).result != RESULT_FAILED || old.loaded;
}

/* Do the workers get their files from the controller's load itself, and so all at once? */
static bool load_reaches_all_workers(const struct load *load)
{
    return !load->connection->layout.reaches_workers || conf_is_configless(&load->observed->conf);
}

/* The script that loads the files also runs the checks, and goes back if they fail. */
static struct outcome load_closed_and_check(struct load *load)
{
    struct arena *arena = load->arena;
    const struct connection *connection = load->connection;
    bool pushed = load_reaches_all_workers(load);
    const struct check_request request = {
        .observed = load->observed,
        .conf = &load->target->conf,
        .nodes = pushed && !load->tried.len ? nodes_without(arena, load->first, load->joined)
                                            : load->tried,
        .only_these_nodes = !pushed,
        .change = &load->change,
        .stays_paused = true,
    };
    const char *nodes = hostlist_fold(arena, request.nodes);
    bool awaits_slurmds =
        pushed && request.nodes.len && effect_reconfigure_restarts(load->observed->slurm_version);
    struct script acceptance = script_new(arena, connection_controller(connection), 0);
    struct script checks = script_new(arena, acceptance.host, 0);
    if (awaits_slurmds) {
        shell_call(&acceptance.body, ARGV("note_start_times", nodes));
        shell_call(&checks.body, ARGV("or_exit", "require_restarted", nodes));
    }
    job_checks_call(connection, &checks, &request);
    user_scripts_call_controller_prolog(load, &checks);
    acceptance.topics |= checks.topics;
    shell_define(&acceptance.body, "accept_load", &checks.body);
    load->checked = true;
    return load_closed(load, &acceptance, pushed);
}

static bool is_closed_by_others(const struct load *load, const char *node)
{
    return state_drain_owner(load->observed, node) == CLOSED_BY_OTHERS;
}

static struct outcome check_with_controller(struct load *load)
{
    struct strings closed = { 0 };
    EACH (node, load->tried) {
        if (is_closed_by_others(load, *node) ||
            (!first_nodes_has_room(state_live_node(load->observed, *node)) &&
             !check_script_needs_no_room(&load->target->conf))) {
            PUSH(load->arena, &closed, *node);
        }
    }
    struct outcome outcome = script_checks_run(load, closed);
    return outcome.result == RESULT_DONE ? load_closed_and_check(load) : outcome;
}

static struct outcome check_first_nodes(struct load *load)
{
    const struct check_request request = {
        .observed = load->observed,
        .conf = &load->observed->conf,
        .nodes = load->tried,
        .only_these_nodes = true,
        .staged = load->change.bundle,
        .change = &load->change,
        .stays_paused = true,
    };
    load->checked = true;
    const struct check_results results = job_checks_run(load->connection, load->arena, &request);
    struct strings full = { 0 };
    EACH (check, results.untried) {
        log_event(LOG_WARNING, load->connection->spec->name,
                  "the check \"%s\" was not run on %s, which has no room for it", check->name,
                  check->node);
        if (text_equal(check->name, BUILT_IN_CHECK)) {
            PUSH(load->arena, &full, check->node);
        }
    }
    EACH (node, load->tried) {
        if (is_closed_by_others(load, *node) && !strings_contain(full, *node)) {
            PUSH(load->arena, &full, *node);
        }
    }
    return results.outcome.result == RESULT_DONE ? script_checks_run(load, full) : results.outcome;
}

/* One node of each kind gets the files and runs the checks, while no user's job can start. */
static struct outcome try_first(struct load *load)
{
    struct connection *connection = load->connection;
    const struct change *change = &load->change;
    struct outcome outcome = first_nodes_require_launch(change, load->first);
    if (outcome.result == RESULT_DONE) {
        outcome = script_checks_before_trial(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = user_scripts_try_task_prolog(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = older_jobs_check(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = auth_prepare_change(connection, load->arena, &load->observed->conf,
                                      &load->target->conf, load->hosts);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = first_nodes_try(connection, change, load->operation, load->first, &load->tried);
    }
    bool needs_controller =
        change->readers == READ_AT_LAUNCH || !load->tried.len || load_reaches_all_workers(load);
    if (outcome.result == RESULT_DONE) {
        outcome = needs_controller ? check_with_controller(load) : check_first_nodes(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = user_scripts_try_without_job(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = script_checks_epilog_after_trial(load);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = health_program_try(load);
    }
    if (outcome.result == RESULT_FAILED || outcome.result == RESULT_REFUSED) {
        load->undone = first_nodes_undo(connection, change, load->tried, load->checked, &outcome);
    }
    /* Work whose outcome is unknown may still run, and the pause then ends by itself. */
    if (outcome.result != RESULT_UNKNOWN && (load->tried.len || load->paused_for_prolog)) {
        bool passed = outcome.result == RESULT_DONE;
        first_nodes_release(connection, change, load->tried, passed || load->undone,
                            passed && load->paused_for_prolog);
    }
    return outcome;
}

/* The checks once more, now that every host has the files. */
static struct outcome check_finally(struct load *load)
{
    bool is_new = load->observed->presence == FORMING;
    const struct check_request request = {
        .observed = load->observed,
        .purpose = is_new ? CHECK_BASELINE : CHECK_CHANGE,
        .conf = &load->target->conf,
        .nodes = load->first,
        .change = &load->change,
        .is_last = true,
        .without_batch_job = load->checked && !load->joined.len,
    };
    load->checked = true;
    return job_checks_run(load->connection, load->arena, &request).outcome;
}

/*
 * Does the load change a prolog, epilog or other script? If not, a node that Slurm drains over one
 * just now is not our fault: the site's prolog may be a health check.
 */
static bool changes_scripts(const struct load *load)
{
    bool changes = false;
    EACH (key, load->change.keys) {
        changes |= strstr(*key, "Prolog") || strstr(*key, "Epilog");
    }
    EACH (name, load->change.files) {
        changes |= file_is_script(*name);
    }
    return changes;
}

/*
 * If Slurm has drained a node since it got the new files, the load has failed. The node gets a
 * Reason of ours, so that we resume it later.
 */
static struct outcome add_faults(const struct load *load, struct outcome outcome)
{
    struct arena *arena = load->arena;
    struct strings were_open = { 0 };
    EACH (node, load->target->conf.nodes) {
        if (change_affects_node(&load->change, node->name) &&
            !state_node_is_closed(load->observed, node->name)) {
            PUSH(arena, &were_open, node->name);
        }
    }
    if (!were_open.len) {
        return outcome;
    }
    struct outcome faults =
        take_over_faults(load->connection, arena, were_open,
                         changes_scripts(load) ? "launches" : "", "Slurm drained it: ");
    return outcome.result == RESULT_DONE ? faults : outcome;
}

/* Does something fail with the old files too, so that the change is worth another try? */
static bool was_failing_before(const struct load *load)
{
    struct connection *connection = load->connection;
    if (load->failed_script.len) {
        return script_checks_excuse(load);
    }
    return load->checked && job_checks_excuse(connection, &load->change, load->first);
}

struct outcome operate_load(struct connection *connection, struct arena *arena,
                            const struct operation *operation)
{
    /* Only the primary's files are swapped, and a reconfigure would go to the backup. */
    if (backup_is_in_charge(connection, operation->observed) &&
        operation->steps.items[0]->subject != SUBJECT_RESTART) {
        return (struct outcome){ .result = RESULT_REFUSED,
                                 .detail = "waits for slurmctld on the primary controller" };
    }
    struct load load =
        load_between(connection, arena, operation, operation->observed, operation->target);
    if (starts_with_old_files(&load)) {
        return (struct outcome){ .result = RESULT_UNKNOWN,
                                 .detail = "slurmctld was started first, with its old files" };
    }
    load.first = first_nodes_choose(&load.change);
    struct outcome outcome = check_files(connection, &load.change);
    if (outcome.result == RESULT_DONE && can_try_first(&load)) {
        outcome = try_first(&load);
        if (outcome.result == RESULT_REFUSED && load.loaded) {
            return go_back(&load, outcome);
        }
    }
    if (outcome.result == RESULT_DONE) {
        outcome = load_everywhere(&load);
    }
    if (outcome.result == RESULT_DONE && load.first.len) {
        outcome = check_finally(&load);
    }
    if (load.loaded) {
        outcome = add_faults(&load, outcome);
    }
    if (outcome.result == RESULT_DONE && load.observed->presence == PRESENT) {
        script_checks_record_epilog(&load);
    }
    if (outcome.result != RESULT_FAILED || load.observed->presence != PRESENT ||
        load.observed->seen->visibility == VISIBILITY_LOST) {
        return outcome;
    }
    if (load.loaded && (load.first.len || load.change.readers > READ_BY_CONTROLLER)) {
        outcome = go_back(&load, outcome);
    }
    if (load.undone && was_failing_before(&load)) {
        return (struct outcome){
            .result = RESULT_UNKNOWN,
            .detail = "a check fails with the old files too, so the change will be tried again"
        };
    }
    return outcome;
}
