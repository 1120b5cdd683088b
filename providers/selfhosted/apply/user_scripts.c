#include "selfhosted/apply/task_prolog.h"

#include <string.h>

#include "base/log.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"

/* Who runs it: "" for our own user, or NULL if the spec names none. */
static const char *chosen_user(const struct connection *connection)
{
    /* Where all hosts are this machine, jobs are our own user's. */
    return connection->layout.shared_files ? "" : job_checks_built_in(connection->spec).user;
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

/* The outcome's `nodes` are those where it failed. */
static struct outcome run_on(const struct load *load, struct strings nodes, const struct conf *conf,
                             struct named_texts files)
{
    struct connection *connection = load->connection;
    struct arena *arena = load->arena;
    const char *conf_dir = connection->layout.conf_dir;
    const char *path = settings_get(conf->globals, "TaskProlog");
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    const char *user = chosen_user(connection);
    const struct strings options =
        strings_split(arena, job_checks_built_in(connection->spec).options, " \t");
    struct scripts scripts = { 0 };
    EACH (node, nodes) {
        /* Programs can run from conf_dir, while /tmp and /var may be mounted noexec. */
        const char *folder = strf(arena, "%s/.sconverge-trial.%s", conf_dir, *node);
        struct script script = script_new(arena, *node, TOPIC_SLURMD | TOPIC_JOBS);
        shell_assign(&script.body, "STAGE", folder);
        shell_call(&script.body, ARGV("stage_begin"));
        bundle_call_stage(&script, moved_to(arena, files, conf_dir, folder));
        bool is_ours = bundle_text_at(connection, files, path) != NULL;
        script_call_with(&script,
                         ARGV("try_task_prolog", user ? user : "nobody",
                              is_ours ? strf(arena, "%s/%s", folder, name) : path),
                         options);
        PUSH(arena, &scripts, script);
    }
    return remote_change(connection, arena, scripts);
}

/*
 * A failure does not count on a node where the old one fails in the same way: it needs something
 * that only a real job has, and its fix must not be blocked.
 */
static struct outcome compare_with_old(const struct load *load, struct strings nodes)
{
    const struct conf *old = &load->observed->conf;
    struct outcome outcome = run_on(load, nodes, &load->target->conf, load->change.bundle);
    if (outcome.result != RESULT_FAILED || !settings_get(old->globals, "TaskProlog")) {
        return outcome;
    }
    const struct outcome before =
        run_on(load, outcome.nodes, old, load->connection->snapshot->on_disk);
    if (before.result != RESULT_FAILED || before.nodes.len < outcome.nodes.len) {
        return outcome;
    }
    if (change_alters_script(&load->change, "TaskProlog")) {
        log_event(LOG_WARNING, load->connection->spec->name,
                  "the old task prolog also fails when it is run by itself, so only the checks try "
                  "the new one: %s",
                  outcome.detail);
    }
    return (struct outcome){ .result = RESULT_DONE };
}

struct outcome task_prolog_try(const struct load *load)
{
    struct connection *connection = load->connection;
    struct arena *arena = load->arena;
    const char *user = chosen_user(connection);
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
    if (!nodes.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct outcome outcome = compare_with_old(load, nodes);
    outcome.nodes = (struct strings){ 0 };
    if (outcome.result == RESULT_FAILED) {
        outcome.detail =
            strf(arena,
                 "%s\nIf it needs a running job or a real user, %sapply the change "
                 "while a node of each kind is idle",
                 outcome.detail, user ? "" : "name an ordinary user in checks.job.user, and ");
    }
    return outcome;
}
