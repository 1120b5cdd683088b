#include "selfhosted/apply/user_scripts.h"

#include <string.h>

#include "base/log.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/apply/script_checks.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/sharing.h"

/* A set of files, and which of its scripts is tested. */
struct candidate {
    const char *key;
    const char *function; /* of script_checks.sh */
    const struct conf *conf;
    struct named_texts files;
};

/* Whose job a script is run for: "" for our own user, or NULL if the spec names none. */
static const char *chosen_user(const struct connection *connection)
{
    /* Where all hosts are this machine, jobs are our own user's. */
    return connection->layout.shared_files ? "" : check_script_built_in(connection->spec).user;
}

static const char *user_or_stand_in(const struct connection *connection)
{
    const char *user = chosen_user(connection);
    return user ? user : STAND_IN_USER;
}

static struct strings job_options(const struct load *load)
{
    return strings_split(load->arena, check_script_built_in(load->connection->spec).options, " \t");
}

/* Programs can run from conf_dir, while /tmp and /var may be mounted noexec. */
static const char *copy_folder(const struct load *load, const char *node)
{
    return strf(load->arena, "%s/.sconverge-trial.%s", load->connection->layout.conf_dir, node);
}

/* Where the script is on that node: in the copy, unless it is the site's own. */
static const char *path_in_copy(const struct load *load, const char *node, struct named_texts files,
                                const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return bundle_text_at(load->connection, files, path)
               ? strf(load->arena, "%s/%s", copy_folder(load, node), name)
               : path;
}

/* The files as they would read if they were installed in `folder`, where they find each other. */
static struct named_texts moved_to(struct arena *arena, struct named_texts files,
                                   const char *conf_dir, const char *folder)
{
    const char *prefix = strf(arena, "%s/", conf_dir);
    struct named_texts moved = { 0 };
    EACH (file, files) {
        struct buf text = { .arena = arena };
        const char *rest = file->text;
        for (const char *at = NULL; (at = strstr(rest, prefix)); rest = at + strlen(prefix)) {
            buf_printf(&text, "%.*s%s/", (int)(at - rest), rest, folder);
        }
        buf_puts(&text, rest);
        PUSH(arena, &moved, *file);
        moved.items[moved.len - 1].text = buf_text(&text);
    }
    return moved;
}

static struct script script_in_copy(const struct load *load, const char *node)
{
    struct script script = script_new(load->arena, node, TOPIC_SLURMD | TOPIC_JOBS);
    shell_assign(&script.body, "STAGE", copy_folder(load, node));
    return script;
}

static struct script script_making_copy(const struct load *load, const char *node,
                                        struct named_texts files)
{
    struct script script = script_in_copy(load, node);
    shell_call(&script.body, ARGV("stage_begin"));
    bundle_call_stage(&script, moved_to(load->arena, files, load->connection->layout.conf_dir,
                                        copy_folder(load, node)));
    shell_call(&script.body, ARGV("link_site_files", copy_folder(load, node)));
    return script;
}

/* Runs the script with no job. The outcome's `nodes` are those where it failed. */
static struct outcome run_alone(const struct load *load, struct strings nodes,
                                const struct candidate *candidate)
{
    struct arena *arena = load->arena;
    const char *user = user_or_stand_in(load->connection);
    const struct strings paths = settings_get_all(arena, candidate->conf->globals, candidate->key);
    struct scripts scripts = { 0 };
    EACH (node, nodes) {
        struct script script = script_making_copy(load, *node, candidate->files);
        script_checks_note_sharing(load, &script);
        script_call_with(&script, ARGV("hold_job_for_copy"), job_options(load));
        EACH (path, paths) {
            shell_call(&script.body, ARGV(candidate->function, user,
                                          path_in_copy(load, *node, candidate->files, *path)));
        }
        PUSH(arena, &scripts, script);
    }
    return remote_change(load->connection, arena, scripts);
}

/*
 * A failure does not count if the old script fails too: it needs something that only a
 * real job or user has, and its fix must not be blocked. The result is then DONE, and its `nodes`
 * are those where nothing was shown.
 */
static struct outcome compare_with_old(const struct load *load, struct strings nodes,
                                       const char *key, const char *function)
{
    const struct candidate new = { key, function, &load->target->conf, load->change.bundle };
    const struct candidate old = { key, function, &load->observed->conf,
                                   load->connection->snapshot->on_disk };
    struct outcome outcome = run_alone(load, nodes, &new);
    if (outcome.result == RESULT_FAILED && settings_get(old.conf->globals, key)) {
        const struct outcome before = run_alone(load, outcome.nodes, &old);
        if (before.result == RESULT_FAILED && before.nodes.len == outcome.nodes.len) {
            outcome.result = RESULT_DONE;
            return outcome;
        }
    }
    return (struct outcome){ .result = outcome.result, .detail = outcome.detail };
}

/* Runs the new task prolog as a check's command, on a busy node that still has the old one. */
static struct outcome run_in_job(struct load *load, const char *node)
{
    struct connection *connection = load->connection;
    struct arena *arena = load->arena;
    if (!first_nodes_has_room(state_live_node(load->observed, node))) {
        return first_nodes_wait_for_room(arena, node, "the task prolog");
    }
    struct script script = script_making_copy(load, node, load->change.bundle);
    struct outcome outcome = remote_change(connection, arena, (struct scripts){ &script, 1, 1 });
    if (outcome.result != RESULT_DONE) {
        return (struct outcome){ .result = outcome.result, .detail = outcome.detail };
    }
    const char *path = path_in_copy(load, node, load->change.bundle,
                                    settings_get(load->target->conf.globals, "TaskProlog"));
    const struct check_request request = {
        .observed = load->observed,
        .conf = &load->observed->conf,
        .nodes = nodes_one(arena, node),
        .only_these_nodes = true,
        .change = &load->change,
        .only_run = strf(arena, "SLURM_SCRIPT_CONTEXT=prolog_task %s", shell_quote(arena, path)),
    };
    load->checked = true;
    const struct check_results results = job_checks_run(connection, arena, &request);
    script = script_in_copy(load, node);
    shell_call(&script.body, ARGV("stage_remove"));
    remote_run(connection, arena, script);
    outcome = results.outcome;
    if (outcome.result == RESULT_FAILED) {
        outcome.detail = strf(arena, "the new task prolog was run in a job: %s", outcome.detail);
    }
    return outcome.result == RESULT_DONE && results.untried.len
               ? first_nodes_wait_for_room(arena, node, "the task prolog")
               : outcome;
}

struct outcome user_scripts_try_task_prolog(struct load *load)
{
    struct arena *arena = load->arena;
    const char *user = chosen_user(load->connection);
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
    struct outcome outcome = compare_with_old(load, nodes, "TaskProlog", "try_task_prolog");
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
            outcome = run_in_job(load, *node);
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

static struct outcome try_for_user(const struct load *load, struct strings untried, const char *key,
                                   const char *function)
{
    struct strings nodes = { 0 };
    EACH (node, untried) {
        if (change_brings_script(&load->change, key) && may_run_as_root(load, *node, key) &&
            change_reaches_worker(&load->change, state_host(load->observed, *node))) {
            PUSH(load->arena, &nodes, *node);
        }
    }
    struct outcome outcome = compare_with_old(load, nodes, key, function);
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
    const struct outcome outcome = try_for_user(load, untried, "Prolog", "try_prolog_for_user");
    return outcome.result == RESULT_DONE
               ? try_for_user(load, untried, "Epilog", "try_epilog_for_user")
               : outcome;
}

void user_scripts_call_controller_prolog(const struct load *load, struct script *script)
{
    if (!change_alters_script(&load->change, "PrologSlurmctld")) {
        return;
    }
    const char *user = user_or_stand_in(load->connection);
    struct strings paths =
        settings_get_all(load->arena, load->target->conf.globals, "PrologSlurmctld");
    script->topics |= TOPIC_SLURMD;
    EACH (path, paths) {
        script_call_with(script, ARGV("or_exit", "try_controller_prolog", user, *path),
                         job_options(load));
    }
}
