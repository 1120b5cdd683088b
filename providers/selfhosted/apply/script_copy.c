#include "selfhosted/apply/script_copy.h"

#include <string.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/apply/script_checks.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"

const char *script_copy_chosen_user(const struct connection *connection)
{
    /* Where all hosts are this machine, jobs are our own user's. */
    return connection->layout.shared_files ? "" : check_script_built_in(connection->spec).user;
}

const char *script_copy_user(const struct connection *connection)
{
    const char *user = script_copy_chosen_user(connection);
    return user ? user : STAND_IN_USER;
}

struct strings script_copy_job_options(const struct load *load)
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

const struct reply *script_copy_run(const struct load *load, struct strings hosts,
                                    enum copied_files which, const struct script_trial *trial)
{
    struct arena *arena = load->arena;
    const struct state *state = which == NEW_FILES ? load->target : load->observed;
    const struct named_texts files =
        which == NEW_FILES ? load->change.bundle : load->connection->snapshot->on_disk;
    const struct strings prologs = trial->after_prolog
                                       ? settings_get_all(arena, state->conf.globals, "Prolog")
                                       : (struct strings){ 0 };
    const struct strings paths = settings_get_all(arena, state->conf.globals, trial->key);
    struct scripts scripts = { 0 };
    EACH (host, hosts) {
        struct script script = script_making_copy(load, *host, files);
        script_checks_note_sharing(load, &script);
        script_call_with(&script, ARGV("hold_job_for_copy"), script_copy_job_options(load));
        EACH (path, prologs) {
            shell_call(&script.body, ARGV("try_prolog_for_user", trial->user,
                                          path_in_copy(load, *host, files, *path)));
        }
        EACH (path, paths) {
            shell_call(&script.body,
                       ARGV(trial->function, trial->user, path_in_copy(load, *host, files, *path)));
        }
        PUSH(arena, &scripts, script);
    }
    return remote_run_all(load->connection, arena, scripts);
}

struct outcome script_copy_run_task_prolog_in_job(struct load *load, const char *node)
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
