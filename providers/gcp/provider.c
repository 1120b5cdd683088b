#include "gcp/provider.h"

#include "accounting/database.h"
#include "gcp/folder.h"
#include "gcp/guarded_deploy.h"
#include "gcp/import.h"
#include "gcp/login_mounts.h"
#include "gcp/method.h"
#include "gcp/observe.h"
#include "gcp/plan_impact.h"
#include "gcp/platform.h"
#include "gcp/project.h"
#include "gcp/rebuild.h"
#include "gcp/vms.h"
#include "plan/addon.h"
#include "remote/reservations.h"
#include "remote/this_machine.h"

static struct gcp *gcp_of(struct connection *connection)
{
    return (struct gcp *)connection;
}

/* Toolkit's files can name any Terraform module or function, and Terraform runs it here. */
static const char *local_code(struct arena *arena, const struct spec *spec)
{
    (void)arena;
    const struct gcp_settings *settings = spec->settings;
    if (settings->blueprint.text) {
        return "provider.blueprint";
    }
    if (settings->deployment_file.text) {
        return "provider.deploymentFile";
    }
    return settings->files.len ? "provider.files" : NULL;
}

/* The bucket must be trusted: Terraform downloads and runs the plugins that its state file names.
 */
static int check_bucket(struct arena *arena, const struct context *context, const char *bucket,
                        struct error *err)
{
    const char *url = strf(arena, "gs://%s", text_or(bucket, ""));
    if (bucket && context_check_endpoint(context, url, err) < 0) {
        return fail(err, ERR_INVALID,
                    "whoever can write to provider.stateBucket can run code on this machine: pass "
                    "--allow-endpoint %s if you trust it",
                    url);
    }
    return 0;
}

static int open_gcp(struct arena *arena, const struct context *context, const struct spec *spec,
                    struct connection **out, struct error *err)
{
    const struct gcp_settings *settings = spec->settings;
    struct gcp *gcp = NEW(arena, struct gcp);
    gcp->spec = spec;
    const char *folder = cluster_folder(arena, context, spec);
    gcp->deployment = (struct deployment){
        .context = context,
        .toolkit.deleting = spec->state != SPEC_PRESENT,
        .toolkit.plugin_cache = context->writing ? strf(arena, "%s/plugins", folder) : NULL,
        .folder = folder,
    };
    if (check_bucket(arena, context, settings->state_bucket, err) < 0 ||
        gcp_render(arena, spec, (struct gcp_open){ 0 }, &gcp->deployment.toolkit.files, err) < 0 ||
        (settings->ssh.host && login_node_open(arena, context, spec, &settings->ssh,
                                               settings->ssh.host, &gcp->login, err) < 0)) {
        return -1;
    }
    *out = (struct connection *)gcp;
    return 0;
}

static void close_gcp(struct connection *connection)
{
    login_node_close(gcp_of(connection)->login);
}

static struct accounting_site accounting_of(const struct gcp *gcp)
{
    return (struct accounting_site){ gcp->login ? login_node_connection(gcp->login, NULL) : NULL,
                                     gcp->deployment.folder };
}

static int observe(struct connection *connection, struct arena *arena,
                   const struct state *remembered, struct state *observed, struct state *desired,
                   struct error *err)
{
    if (gcp_observe(gcp_of(connection), arena, remembered, observed, desired, err) < 0) {
        return -1;
    }
    accounting_observe(accounting_of(gcp_of(connection)), arena, observed, desired);
    return 0;
}

static int preview(struct connection *connection, struct arena *arena, const struct state *observed,
                   const struct state *desired, struct plan *plan, struct error *err)
{
    (void)desired, (void)err;
    gcp_plan_impact(arena, &gcp_of(connection)->changes, observed, plan);
    return 0;
}

static struct outcome start(struct connection *connection, struct arena *arena,
                            const struct operation *operation)
{
    struct gcp *gcp = gcp_of(connection);
    if (operation->action == ACTION_RESUME) {
        return rebuild_resume(gcp, arena, operation);
    }
    if (accounting_has_operation(operation)) {
        return accounting_operate(accounting_of(gcp), arena, operation);
    }
    if (operation->action != ACTION_APPLY || operation_is_of_reservations(operation)) {
        return login_node_operate(gcp->login, arena, operation);
    }
    if (step_rolls(operation->steps.items[0])) {
        return rebuild_start(gcp, arena, operation);
    }
    enum op op = operation->steps.items[0]->op;
    struct error err;
    if (op == OP_ADOPT) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    if ((op == OP_CREATE && gcp_claim_creation(gcp, &err) < 0) ||
        (gcp->login && (vms_record_deploy(gcp, arena, operation, &err) < 0 ||
                        login_mounts_record(gcp, arena, operation, &err) < 0))) {
        return outcome_failed(arena, err.message);
    }
    const struct outcome reserved = reserve_drained_nodes(gcp, arena, operation->observed);
    return reserved.result == RESULT_DONE ? guarded_deploy_start(gcp, arena, operation) : reserved;
}

/* Only Terraform does. */
static bool runs_here(const struct operation *operation)
{
    return operation->action == ACTION_APPLY && !accounting_has_operation(operation) &&
           !operation_is_of_reservations(operation) && !step_rolls(operation->steps.items[0]) &&
           operation->steps.items[0]->op != OP_ADOPT;
}

static struct outcome poll_apply(struct connection *connection, struct arena *arena,
                                 const struct operation *operation)
{
    const struct gcp *gcp = gcp_of(connection);
    return text_equal(operation->handle, REBUILD_HANDLE)
               ? rebuild_poll(gcp, arena, operation)
               : guarded_deploy_poll(gcp, arena, operation);
}

static void diagnose(struct connection *connection, struct arena *arena,
                     const struct state *observed, const struct state *desired,
                     struct findings *findings)
{
    const struct gcp *gcp = gcp_of(connection);
    if (observed->presence == ABSENT || desired->presence == ABSENT) {
        return;
    }
    EACH (loss, gcp->changes.losses) {
        findings_add(arena, findings, false, "deploy-destroys", NULL,
                     strf(arena, "the next deploy would destroy %s", loss->address),
                     "`sconverge plan` shows what goes with it");
    }
    if (!gcp->login) {
        findings_add(arena, findings, false, "jobs-unknown", NULL,
                     "neither jobs nor Slurm's nodes can be seen", "set provider.ssh.host");
    } else if (!deployment_is_busy(&gcp->deployment) &&
               (observed->seen->busy || observed->seen->visibility == VISIBILITY_NEVER)) {
        findings_add(arena, findings, true, "slurm-not-ready", NULL,
                     text_or(observed->seen->busy, observed->seen->visibility_detail),
                     "after a deploy that takes some minutes; else check that plain `ssh` to the "
                     "login node works, and read the controller's logs in /var/log/slurm");
    }
}

static int login(struct connection *connection, struct arena *arena, const char *const *argv,
                 struct strings *out, struct error *err)
{
    struct gcp *gcp = gcp_of(connection);
    if (!gcp->login) {
        return fail(err, ERR_INVALID, "there is no login node to reach: set provider.ssh.host");
    }
    *out = login_node_command(gcp->login, arena, argv);
    return 0;
}

static int render(struct arena *arena, const struct spec *spec, const char *format,
                  const char **text, struct error *err)
{
    return text_equal(format, "blueprint") ? gcp_blueprint_text(arena, spec, text, err) : 0;
}

static const char *const record_files[] = {
    CLAIM_RECORD,      VMS_RECORD,          OLD_MOUNTS_RECORD,  OPEN_RECORD,
    CLOSED_RECORD,     LEAVING_RECORD,      MEMBERS_RECORD,     STARTED_RECORD,
    ACCOUNTING_RECORD, RESERVATIONS_RECORD, ADDON_USERS_RECORD, NULL,
};

const struct provider provider_gcp = {
    .platform = &platform_gcp,
    .remembers = true,
    .record_files = record_files,
    .runs_here = runs_here,
    .project = gcp_project,
    .method = gcp_method,
    .local_code = local_code,
    .render = render,
    .import = gcp_import,
    .open = open_gcp,
    .close = close_gcp,
    .observe = observe,
    .preview = preview,
    .start = start,
    .poll = poll_apply,
    .diagnose = diagnose,
    .login = login,
};
