#include <string.h>

#include "base/json.h"
#include "base/shell.h"
#include "determined/steps.h"
#include "determined/view.h"

enum {
    STATUS_NOT_TEXT = 3 /* of read_file in observe.sh */
};

static struct step *add_stand_in(struct view *view, const char *summary)
{
    return steps_add_stand_in(view->arena, view->plan, view->connection->host, summary);
}

static bool give_up(struct view *view, const char *code, const char *problem, const char *next)
{
    view_refuse(view, add_stand_in(view, "cannot be managed"), code, text_dup(view->arena, problem),
                next);
    return false;
}

static void give_up_on_input(struct view *view, const struct error *err)
{
    give_up(view, "determined-invalid", err->message,
            "nothing is changed on that host until this is fixed");
}

static bool was_answered(struct view *view, const struct reply *reply)
{
    if (reply->kind == REPLY_LOST) {
        add_stand_in(view, "does not answer")->hold =
            (struct hold){ HOLD_UNREACHABLE, reply->problem };
        view_find(view, true, "unreachable",
                  strf(view->arena, "Determined's host cannot be reached: %s", reply->problem),
                  "check its power, network and sshd, and determined.host");
        return false;
    }
    return reply->kind == REPLY_OK ||
           give_up(view, "determined-access", reply->problem, "check provider.ssh");
}

/* A service that has its own restart command need not be installed from its package. */
static bool has_packages(struct view *view)
{
    const struct reply *host = &view->host;
    const struct named_texts commands = determined_of(view->spec)->commands;
    struct strings missing = { 0 };
    if (!reply_text(host, "master") && !named_text_find(commands, "restartMaster")) {
        PUSH(view->arena, &missing, "determined-master");
    }
    if (!reply_text(host, "launcher") && !named_text_find(commands, "restartLauncher")) {
        PUSH(view->arena, &missing, "hpe-hpc-launcher");
    }
    if (!reply_text(host, "curl")) {
        PUSH(view->arena, &missing, "curl");
    }
    if (missing.len) {
        return give_up(view, "determined-missing",
                       strf(view->arena, "these packages are not installed: %s",
                            strings_join(view->arena, missing, ", ")),
                       "sconverge installs none: install them there, or set determined.host");
    }
    if (reply_section(host, "file")->status == STATUS_NOT_TEXT) {
        return give_up(view, "determined-invalid", "master.yaml has NUL bytes, as UTF-16 does",
                       "save it as UTF-8");
    }
    view->text = reply_text(host, "file");
    return view->text || give_up(view, "determined-missing", reply_section(host, "file")->errors,
                                 "the determined-master package brings that file");
}

static bool records_are_ours(struct view *view)
{
    const char *record = reply_trimmed(view->arena, &view->host, "cluster");
    const char *owner = text_after(record, "1 ");
    if (*record && !owner) {
        return give_up(view, "determined-records",
                       "its records are in a format that this release does not know",
                       "upgrade sconverge");
    }
    return !owner || text_equal(owner, view->spec->name) ||
           give_up(view, "determined-records",
                   strf(view->arena, "the spec of cluster %s manages this master",
                        text_printable(view->arena, owner, false)),
                   "if that spec no longer does, delete " DETERMINED_RECORDS "/cluster there");
}

static bool inspect_host(struct view *view)
{
    struct script script = view_script(view);
    shell_call(&script.body, ARGV("inspect_host", DEPENDENCY_CHECK));
    view->host = remote_run(view->connection->shell, view->arena, script);
    if (!was_answered(view, &view->host)) {
        return false;
    }
    if (!reply_text(&view->host, "root")) {
        struct step *step =
            view->connection->context->writing ? add_stand_in(view, "cannot be managed") : NULL;
        view_refuse(view, step, "determined-access",
                    "only root can compare or change master.yaml and the users",
                    "log in as root, or set provider.ssh.sudo");
        return false;
    }
    if (reply_text(&view->host, "restarting")) {
        add_stand_in(view, "is restarting")->hold =
            (struct hold){ HOLD_PROVIDER, "waits until the master is healthy" };
        view_find(view, false, "determined-restarting", "Determined is restarting",
                  "run `sconverge doctor` again in a minute");
        return false;
    }
    return has_packages(view) && records_are_ours(view);
}

static int open_secret(const void *context, const struct secret_ref *ref, const char *field,
                       struct secret **out, struct error *err)
{
    return context_open_secret(context, ref, field, out, err);
}

static int open_login(struct view *view, struct error *err)
{
    const struct determined_user *admin = &determined_of(view->spec)->admin;
    if (determined_secret(view->connection, view->arena, &admin->password,
                          "determined.admin.password", &view->admin_password, err) < 0) {
        return -1;
    }
    if (view->admin_password) {
        SCOPED(json_t) *body = json_pack("{ss so}", "username", admin->name, "password",
                                         json_from_text(view->admin_password));
        view->login = json_to_text(view->arena, body);
    }
    return 0;
}

static int merge_once(struct view *view, struct error *err)
{
    struct arena *arena = view->arena;
    const struct master_request request = {
        .text = view->text,
        .wanted = determined_master(arena, view->spec, &view->facts),
        .owned = strings_split(arena,
                               strf(arena, "%s\n%s", text_or(reply_text(&view->host, "keys"), ""),
                                    text_or(reply_text(&view->host, "pending-keys"), "")),
                               "\n"),
        .open = open_secret,
        .context = view->connection->context,
    };
    if (determined_merge(arena, &request, &view->merge, err) < 0) {
        return -1;
    }
    return master_yaml_parse(arena, view->merge.text, &view->merged, err);
}

static int merge(struct view *view, const struct state *cluster, struct error *err)
{
    if (master_yaml_parse(view->arena, view->text, &view->file, err) < 0) {
        return -1;
    }
    view_learn_facts(view, cluster);
    /* master_port is derived from `port`, which is known only after a first merge. */
    if (merge_once(view, err) < 0) {
        return -1;
    }
    view->facts.master_port = determined_port(view->merged);
    return merge_once(view, err);
}

static bool inspect_master(struct view *view)
{
    struct script script = view_script(view);
    const char *storage = manager_text(view->merged, "job_storage_root");
    script_use_master(&script, view->spec, view->file);
    shell_call(&script.body, ARGV("inspect_master"));
    if (storage) {
        shell_call(&script.body, ARGV("inspect_storage", storage, launcher_user(view->merged)));
    }
    EACH (user, determined_of(view->spec)->users) {
        shell_call(&script.body, ARGV("section", strf(view->arena, "account %s", user->name),
                                      "unix_account", user->name));
    }
    view->master = remote_run(view->connection->shell, view->arena, script);
    return was_answered(view, &view->master);
}

/*
 * The master may create a database if it is down and we have never started it, or if it is to use
 * another one.
 */
static bool may_create_database(const struct view *view)
{
    EACH (change, view->merge.changes) {
        if (master_change_moves_database(change)) {
            return true;
        }
    }
    return !view_has_worked(view) && !reply_text(&view->master, "info");
}

static int merge_initial_password(struct view *view, struct error *err)
{
    view->new_database = may_create_database(view);
    view->facts.initial_password = view->new_database ? view->admin_password : NULL;
    return view->facts.initial_password ? merge_once(view, err) : 0;
}

void determined_observe(struct addon_connection *connection, struct arena *arena,
                        const struct state *cluster, struct plan *plan)
{
    struct view *view = connection->view = NEW(arena, struct view);
    *view = (struct view){ arena, connection, connection->spec, plan,
                           .early = addon_foundation(plan) != NULL };
    struct error err;
    if (!inspect_host(view)) {
        return;
    }
    if (open_login(view, &err) < 0 || merge(view, cluster, &err) < 0) {
        give_up_on_input(view, &err);
        return;
    }
    if (!inspect_master(view)) {
        return;
    }
    if (merge_initial_password(view, &err) < 0) {
        give_up_on_input(view, &err);
        return;
    }
    view_plan_master(view);
    view_plan_users(view);
}
