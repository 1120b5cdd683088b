/* The step that changes master.yaml or restarts a stopped master: see scripts/restart.sh. */
#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/json.h"
#include "base/shell.h"
#include "determined/steps.h"
#include "determined/view.h"
#include "remote/task.h"

EMBED(restart_sh, "providers/determined/scripts/restart.sh");

#define RESTART_TASK "restart" /* observe.sh has this name too */
#define APPLY_RESTARTS "`sconverge apply` restarts it, and shows the cause if it stays down"

enum {
    MOST_PATIENCE_SECONDS = 300
};

static bool changes_file(const struct step *step)
{
    return text_equal(step->target, FILE_TARGET);
}

/* The name of the host's record that keeps the last failure of this kind of step. */
static const char *rejection_record(const struct step *step)
{
    return changes_file(step) ? "rejected" : "unrevived";
}

static const char *command(const struct view *view, const char *name)
{
    return text_or(named_text_find(determined_of(view->spec)->commands, name), "");
}

/*
 * A digest of all that decides how an attempt ends. It covers secrets, but is stored only on the
 * host, which has them in master.yaml anyway.
 */
static const char *attempt(const struct view *view, struct arena *arena, const struct step *step)
{
    return digest_hex(arena, strf(arena, "%s\n%s\n%s\n%s", command(view, "restartLauncher"),
                                  command(view, "restartMaster"),
                                  text_or(determined_of(view->spec)->url, ""),
                                  changes_file(step) ? view->merge.text : view->text));
}

/*
 * Refuses an attempt that has failed before, unless a person runs `apply`: each attempt takes the
 * master down for a while.
 */
static void recall_rejection(struct view *view, struct step *step)
{
    struct arena *arena = view->arena;
    const char *cause =
        text_after(reply_text(&view->host, rejection_record(step)), attempt(view, arena, step));
    if (!cause) {
        return;
    }
    const char *problem =
        strf(arena, "this was tried and failed: %s",
             strings_join(arena, strings_split(arena, text_tail(arena, cause, 8), "\n"), "; "));
    const char *next = "fix the spec, or fix the host and run `sconverge apply`";
    if (view->connection->context->by_hand) {
        view_find(view, true, "determined-rejected", problem, next);
    } else {
        view_refuse(view, step, "determined-rejected", problem, next);
    }
}

/* What is wrong with a running or stopped master that a restart may mend, or NULL. */
static const char *judge_health(struct view *view)
{
    struct arena *arena = view->arena;
    const struct section *info = reply_section(&view->master, "info");
    if (info->status) {
        const char *silence =
            strf(arena, "does not answer at %s", determined_url(arena, view->spec, view->file));
        view_find(view, true, "determined-down",
                  strf(arena, "Determined's master %s: %s", silence, request_failure(arena, info)),
                  APPLY_RESTARTS);
        return silence;
    }
    const struct section *section = reply_section(&view->master, "health");
    SCOPED(json_t) *health = json_loads(section ? section->text : "", 0, NULL);
    if (text_equal(json_get_text(arena, health, "status"), "down")) {
        if (text_equal(json_get_text(arena, health, "database"), "down")) {
            view_refuse(view, NULL, "determined-down", "the master has lost its database",
                        "check PostgreSQL");
            return NULL;
        }
        view_find(view, true, "determined-down", "Determined's master has lost its launcher",
                  APPLY_RESTARTS);
        return "has lost its launcher";
    }
    SCOPED(json_t) *json = json_loads(info->text, 0, NULL);
    const char *version = text_or(json_get_text(arena, json, "version"), "");
    const struct determined *wanted = determined_of(view->spec);
    view_find(view, false, "determined-smoke-test",
              strf(arena, "Determined %s %s, but only a job shows that it can run one",
                   text_printable(arena, version, false),
                   section && !section->status ? "is healthy" : "answers"),
              strf(arena,
                   "there, `det -m %s -u %s command run hostname` should print a compute node's "
                   "name",
                   determined_url(arena, view->spec, view->file),
                   wanted->users.len ? wanted->users.items[0].name : "USER"));
    return NULL;
}

static void refuse_blank_password(struct view *view, struct step *step)
{
    if (view->new_database && !determined_initial_password(view->merged)) {
        view_refuse(view, step, "determined-login",
                    "on a new database, the master would give its user admin a blank password",
                    "set determined.admin.password, or determined.master." INITIAL_PASSWORD_KEY);
    }
}

/* A restart also loads what someone else has written, which may be a new port or database. */
static void weigh_unloaded_edit(const struct view *view, struct step *step)
{
    if (step->method.impact != IMPACT_DESTRUCTIVE && reply_text(&view->host, "edited") &&
        !reply_text(&view->host, "pending")) {
        step->method.impact = IMPACT_DESTRUCTIVE;
        step->method.note = "restarts launcher and master; master.yaml was edited after the master "
                            "started, and loading that edit can end Determined's jobs";
    }
}

void view_plan_master(struct view *view)
{
    struct arena *arena = view->arena;
    const char *sickness = judge_health(view);
    bool has_worked = view_has_worked(view);
    struct step *step = NULL;
    if (view->merge.changes.len) {
        step = steps_add_file(arena, view->plan, view->merge.changes,
                              has_worked || reply_text(&view->master, "info"));
    } else if (reply_text(&view->host, "pending")) {
        step = steps_add_restart(arena, view->plan, FILE_TARGET, "its last change was cut short");
    }
    if (view->merge.rewritten) {
        PUSH(arena, &view->plan->notes,
             "master.yaml cannot be edited in place, so only its backup keeps its comments");
    }
    view_check_fit(view, view->merge.changes.len ? step : NULL);
    if (step) {
        weigh_unloaded_edit(view, step);
        refuse_blank_password(view, step);
        recall_rejection(view, step);
    }
    /*
     * If the new file is refused, still restart a stopped master with the file that worked before.
     */
    if (sickness && (!step || (step->failure && has_worked))) {
        step = steps_add_restart(arena, view->plan, "master", sickness);
        weigh_unloaded_edit(view, step);
        if (!has_worked) {
            refuse_blank_password(view, step);
        }
        recall_rejection(view, step);
    }
    view->restarts = step != NULL;
}

static int compare_longer_first(const void *left, const void *right)
{
    size_t a = strlen(*(const char *const *)left);
    size_t b = strlen(*(const char *const *)right);
    return (a < b) - (a > b);
}

/* The secrets to mask in logs, longest first, because one may contain another. */
static const char *all_secrets(const struct view *view, struct arena *arena)
{
    struct strings secrets = { 0 };
    master_gather_secrets(arena, view->file, &secrets);
    master_gather_secrets(arena, view->merged, &secrets);
    PUSH(arena, &secrets, text_or(view->admin_password, ""));
    SORT(&secrets, compare_longer_first);
    return strings_join(arena, secrets, "\n");
}

/* HOST:PORT of the launcher, if this is the file. */
static const char *launcher_address(struct arena *arena, const struct tree *file)
{
    return strf(arena, "%s:%s", text_or(manager_text(file, "host"), "localhost"),
                text_or(manager_text(file, "port"), "8181"));
}

struct outcome master_start(const struct view *view, struct arena *arena,
                            const struct operation *operation)
{
    struct task task = { RESTART_TASK,
                         determined_script(view->connection, arena, restart_sh, view->login) };
    const struct step *step = operation->steps.items[0];
    struct buf *body = &task.script.body;
    int64_t patience = view->spec->policy.hook_timeout_seconds;
    patience = patience < MOST_PATIENCE_SECONDS ? patience : MOST_PATIENCE_SECONDS;
    shell_assign(body, "RESTART_LAUNCHER", command(view, "restartLauncher"));
    shell_assign(body, "RESTART_MASTER", command(view, "restartMaster"));
    shell_assign(body, "DEPENDENCY_CHECK", DEPENDENCY_CHECK);
    shell_assign(body, "PATIENCE", strf(arena, "%" PRId64, patience));
    shell_assign(body, "SECRETS", all_secrets(view, arena));
    shell_assign(body, "ATTEMPT", attempt(view, arena, step));
    shell_assign(body, "REJECTION", rejection_record(step));
    shell_assign(body, "OLD_URL", determined_url(arena, view->spec, view->file));
    shell_assign(body, "NEW_URL", determined_url(arena, view->spec, view->merged));
    shell_assign(body, "OLD_LAUNCHER", launcher_address(arena, view->file));
    shell_assign(body, "NEW_LAUNCHER", launcher_address(arena, view->merged));
    shell_call(body, ARGV("claim_records"));
    if (changes_file(step)) {
        shell_call(body,
                   ARGV("make_storage", text_or(manager_text(view->merged, "job_storage_root"), ""),
                        launcher_user(view->merged),
                        text_or(manager_text(view->merged, "group_name"), "")));
        shell_call(body, ARGV("change_file", digest_hex(arena, view->text), view->merge.text,
                              strings_join(arena, view->merge.owned, "\n")));
    } else {
        shell_call(body, ARGV("restart_only"));
    }
    return *tasks_start(view->connection->shell, arena, operation->id,
                        (struct tasks){ &task, 1, 1 }, "2");
}

struct outcome master_poll(struct addon_connection *connection, struct arena *arena,
                           const struct operation *operation)
{
    struct task task = { RESTART_TASK, script_new(arena, connection->host, 0) };
    return *tasks_poll(connection->shell, arena, operation->id, (struct tasks){ &task, 1, 1 }, "0");
}
