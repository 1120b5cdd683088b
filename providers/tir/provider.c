#include "tir/provider.h"

#include <inttypes.h>

#include "accounting/database.h"
#include "base/fs.h"
#include "plan/addon.h"
#include "remote/reservations.h"
#include "remote/this_machine.h"
#include "tir/actions.h"
#include "tir/import.h"
#include "tir/method.h"
#include "tir/preview.h"

#define HOOK_HANDLE "hook"

static struct tir *tir_of(struct connection *connection)
{
    return (struct tir *)connection;
}

static const char *local_code(struct arena *arena, const struct spec *spec)
{
    return spec->hooks.len ? strf(arena, "hooks.%s", spec->hooks.items[0].name) : NULL;
}

static int open_tir(struct arena *arena, const struct context *context, const struct spec *spec,
                    struct connection **out, struct error *err)
{
    struct tir *tir = NEW(arena, struct tir);
    *tir = (struct tir){ .arena = arena, .context = context, .spec = spec };
    tir->folder = cluster_folder(arena, context, spec);
    if (tir_client_open(arena, context, spec->settings, &tir->client, err) < 0) {
        return -1;
    }
    *out = (struct connection *)tir;
    return 0;
}

static void close_tir(struct connection *connection)
{
    login_node_close(tir_of(connection)->login);
    tir_client_close(tir_of(connection)->client);
}

static struct accounting_site accounting_of(const struct tir *tir)
{
    return (struct accounting_site){ tir->login ? login_node_connection(tir->login, NULL) : NULL,
                                     tir->folder };
}

static int observe(struct connection *connection, struct arena *arena,
                   const struct state *remembered, struct state *observed, struct state *desired,
                   struct error *err)
{
    if (tir_observe(tir_of(connection), arena, remembered, observed, desired, err) < 0) {
        return -1;
    }
    accounting_observe(accounting_of(tir_of(connection)), arena, observed, desired);
    return 0;
}

static int preview(struct connection *connection, struct arena *arena, const struct state *observed,
                   const struct state *desired, struct plan *plan, struct error *err)
{
    (void)desired;
    return tir_preview(tir_of(connection), arena, observed, plan, err);
}

/* The outcome for an error that came before any request that changes the cluster. */
static struct outcome unsent(struct arena *arena, const struct error *err)
{
    return (struct outcome){
        .result = err->kind == ERR_UNREACHABLE ? RESULT_REFUSED : RESULT_FAILED,
        .hold = HOLD_UNREACHABLE,
        .detail = text_dup(arena, err->message),
    };
}

static struct outcome send_step(struct tir *tir, struct arena *arena, const struct step *step)
{
    const char *path = strf(arena, TIR_CLUSTERS "%" PRId64 "/", tir->id);
    json_t *body = NULL;
    struct error err;
    bool only_renamed = false;
    if (tir_removes_what_stays(tir->client, tir->spec, step, &only_renamed, &err) < 0) {
        return unsent(arena, &err);
    }
    if (step->op == OP_ADOPT || only_renamed) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    if (step->subject != SUBJECT_CLUSTER) {
        return tir_action_body(tir->client, tir->spec, step, &body, &err) < 0
                   ? unsent(arena, &err)
                   : tir_write(tir->client, arena, "PUT", path, body);
    }
    if (tir_step_creates(step) &&
        tir_creation_body(tir->client, tir->spec, true, &body, &err) < 0) {
        return unsent(arena, &err);
    }
    if (step->op == OP_CREATE) {
        return tir_write(tir->client, arena, "POST", TIR_CLUSTERS, body);
    }
    /* A replacement only deletes. Once TIR stops listing the cluster, the next plan creates it. */
    json_decref(body);
    return tir_write(tir->client, arena, "DELETE", path, NULL);
}

static const char *setting_of(struct arena *arena, const struct state *state, const char *key)
{
    return text_or(strings_join(arena, settings_get_all(arena, state->conf.globals, key), "; "),
                   NULL);
}

static struct outcome start_hook(struct tir *tir, struct arena *arena,
                                 const struct operation *operation)
{
    struct step step = *operation->steps.items[0];
    /* A plan hides the value of a setting that holds a password, but the hook has to set it. */
    if (step.subject == SUBJECT_SETTING) {
        step.before = setting_of(arena, operation->observed, step.target);
        step.after = setting_of(arena, operation->desired, step.target);
    }
    struct operation revealed = *operation;
    revealed.steps = (struct step_refs){ 0 };
    PUSH(arena, &revealed.steps, &step);
    struct outcome outcome = own_hook_start(arena, tir->spec, tir->folder, &revealed);
    outcome.handle = HOOK_HANDLE;
    return outcome;
}

static struct outcome start(struct connection *connection, struct arena *arena,
                            const struct operation *operation)
{
    struct tir *tir = tir_of(connection);
    struct error err;
    if (folder_make(tir->folder, 0700, &err) < 0 ||
        (operation->action == ACTION_DRAIN &&
         file_replace(tir_drained_path(tir, arena), "", 0600, &err) < 0) ||
        context_save_files(tir->context, &err) < 0) {
        return unsent(arena, &err);
    }
    if (accounting_has_operation(operation)) {
        return accounting_operate(accounting_of(tir), arena, operation);
    }
    if (operation->action != ACTION_APPLY || operation_is_of_reservations(operation)) {
        return login_node_operate(tir->login, arena, operation);
    }
    if (tir_restart_watch_begin(tir->folder, tir->id, tir->spec, operation, &err) < 0 ||
        context_save_files(tir->context, &err) < 0) {
        return unsent(arena, &err);
    }
    const struct step *step = operation->steps.items[0];
    const struct outcome outcome = step->method.how == HOW_HOOK ? start_hook(tir, arena, operation)
                                                                : send_step(tir, arena, step);
    tir_restart_watch_update(tir->folder, operation, outcome.result);
    return outcome;
}

static bool runs_here(const struct operation *operation)
{
    return operation->action == ACTION_APPLY && operation->steps.items[0]->method.how == HOW_HOOK;
}

/* Only hooks can be polled. An API request has no task under its id, so its result is UNKNOWN. */
static struct outcome poll_hook(struct connection *connection, struct arena *arena,
                                const struct operation *operation)
{
    struct tir *tir = tir_of(connection);
    const struct outcome outcome = own_hook_poll(arena, tir->spec, tir->folder, operation);
    tir_restart_watch_update(tir->folder, operation, outcome.result);
    return outcome;
}

static void diagnose(struct connection *connection, struct arena *arena,
                     const struct state *observed, const struct state *desired,
                     struct findings *findings)
{
    (void)desired;
    if (observed->presence == ABSENT || observed->seen->broken ||
        observed->seen->visibility != VISIBILITY_NEVER) {
        return;
    }
    if (tir_of(connection)->login) {
        findings_add(arena, findings, true, "unreachable", NULL, observed->seen->visibility_detail,
                     "check that plain `ssh` to the login node works without a prompt, and that a "
                     "security group lets port 22 in");
    } else {
        findings_add(arena, findings, false, "jobs-unknown", NULL,
                     "neither jobs nor Slurm's nodes can be seen",
                     observed->seen->visibility_detail);
    }
}

static int login(struct connection *connection, struct arena *arena, const char *const *argv,
                 struct strings *out, struct error *err)
{
    struct tir *tir = tir_of(connection);
    struct tir_record record = { 0 };
    const struct tir_settings *settings = tir->spec->settings;
    if ((!settings->ssh.host &&
         (tir_record_read(tir->client, arena, tir->spec->name, &record, err) < 0 ||
          (record.id &&
           tir_record_read_addresses(tir->client, arena, tir->spec->name, &record, err) < 0))) ||
        tir_find_login(tir, &record, err) < 0) {
        return -1;
    }
    if (!tir->login) {
        return fail(err, ERR_INVALID, TIR_NO_LOGIN);
    }
    *out = login_node_command(tir->login, arena, argv);
    return 0;
}

static const char *const record_files[] = { TIR_DRAINED_RECORD, TIR_RESTART_RECORD,
                                            ACCOUNTING_RECORD,  RESERVATIONS_RECORD,
                                            ADDON_USERS_RECORD, NULL };

const struct provider provider_tir = {
    .platform = &platform_tir,
    .remembers = true,
    .if_unreachable = "check that this machine can reach TIR's API, or try again later",
    .record_files = record_files,
    .runs_here = runs_here,
    .project = tir_project,
    .method = tir_method,
    .item_keys = tir_item_keys,
    .local_code = local_code,
    .open = open_tir,
    .close = close_tir,
    .observe = observe,
    .preview = preview,
    .start = start,
    .poll = poll_hook,
    .diagnose = diagnose,
    .import = tir_import,
    .login = login,
};
