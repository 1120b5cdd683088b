#include "tir/provider.h"

#include <inttypes.h>

#include "base/fs.h"
#include "tir/actions.h"
#include "tir/catalogue.h"
#include "tir/import.h"
#include "tir/method.h"
#include "tir/observe.h"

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
    tir->folder = strf(arena, "%s/tir/%s", context->state_dir, spec->name);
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

static int observe(struct connection *connection, struct arena *arena,
                   const struct state *remembered, struct state *observed, struct state *desired,
                   struct error *err)
{
    return tir_observe(tir_of(connection), arena, remembered, observed, desired, err);
}

static bool creates(const struct step *step)
{
    return step->op == OP_CREATE || step->op == OP_REPLACE;
}

/* Deleting frees nodes of the cluster's own plan only. */
static int check_capacity(struct tir *tir, struct arena *arena, const struct state *observed,
                          struct error *err)
{
    struct node_type type = tir->spec->sets.items[0].type;
    bool sold_out = false;
    if (tir_find_plan(tir->client, arena, &type, &sold_out, err) < 0) {
        return -1;
    }
    return sold_out && !observed->broken && type.id != observed->pools.items[0].type.id
               ? fail(err, ERR_PROVIDER,
                      "TIR has no free nodes of the new plan, so the cluster is kept: try later")
               : 0;
}

/* Either order would pay for the wrong nodes: more of the old plan, or a term for the old size. */
static void refuse_mixed_purchase(struct arena *arena, const struct spec *spec, struct plan *plan)
{
    struct step *size = NULL;
    struct step *type = NULL;
    EACH (step, plan->steps) {
        size = !step->folded && step->subject == SUBJECT_SIZE ? step : size;
        type = !step->folded && step->subject == SUBJECT_NODE ? step : type;
    }
    if (!size || !type) {
        return;
    }
    struct step *const paying[] = {
        size->verb == VERB_ADD ? size : NULL,
        spec->sets.items[0].type.billing != BILLING_HOURLY ? type : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(paying); i++) {
        if (paying[i] && paying[i]->method.how != HOW_UNSUPPORTED) {
            plan_fail_step(arena, plan, paying[i],
                           strf(arena,
                                "%s: that could pay for the wrong nodes while the plan and the "
                                "size both differ: finish one change first",
                                step_title(arena, paying[i])));
        }
    }
}

/* Every name is looked up before any node is drained for the step, or any cluster deleted. */
static int preview(struct connection *connection, struct arena *arena, const struct state *observed,
                   const struct state *desired, struct plan *plan, struct error *err)
{
    (void)desired;
    struct tir *tir = tir_of(connection);
    double limit = tir->spec->policy.max_hourly_cost;
    refuse_mixed_purchase(arena, tir->spec, plan);
    EACH (step, plan->steps) {
        SCOPED(json_t) *body = NULL;
        bool buys = creates(step) || (step->subject == SUBJECT_SIZE && step->verb == VERB_ADD);
        bool names = step->subject == SUBJECT_IMAGE || step->subject == SUBJECT_NETWORK;
        int status = 0;
        if (step->method.how != HOW_NATIVE || observed->busy) {
            continue;
        }
        if (buys && limit >= 0 && plan->cost.known && plan->cost.after > limit) {
            status = fail(err, ERR_INVALID,
                          "at TIR's price that is %.2f an hour, above policy.maxHourlyCost",
                          plan->cost.after);
        } else if (step->op == OP_REPLACE && check_capacity(tir, arena, observed, err) < 0) {
            status = -1;
        } else if (creates(step)) {
            status = tir_creation_body(tir->client, tir->spec, false, &body, err);
        } else if (names) {
            status = tir_action_body(tir->client, tir->spec, step, &body, err);
        }
        if (status < 0 && err->kind == ERR_UNREACHABLE) {
            return -1;
        }
        if (status < 0) {
            plan_fail_step(arena, plan, step,
                           strf(arena, "%s: %s", step_title(arena, step), err->message));
        }
    }
    return 0;
}

/* Nothing has been sent that changes the cluster. */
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
    bool respelt = false;
    if (tir_removes_what_stays(tir->client, tir->spec, step, &respelt, &err) < 0) {
        return unsent(arena, &err);
    }
    if (step->op == OP_ADOPT || respelt) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    if (step->subject != SUBJECT_CLUSTER) {
        return tir_action_body(tir->client, tir->spec, step, &body, &err) < 0
                   ? unsent(arena, &err)
                   : tir_write(tir->client, arena, "PUT", path, body);
    }
    if (creates(step) && tir_creation_body(tir->client, tir->spec, true, &body, &err) < 0) {
        return unsent(arena, &err);
    }
    if (step->op == OP_CREATE) {
        return tir_write(tir->client, arena, "POST", TIR_CLUSTERS, body);
    }
    /* A replacement only deletes. Once that shows, the next plan is the creation. */
    json_decref(body);
    return tir_write(tir->client, arena, "DELETE", path, NULL);
}

static struct outcome start(struct connection *connection, struct arena *arena,
                            const struct operation *operation)
{
    struct tir *tir = tir_of(connection);
    struct error err;
    if (folder_make(tir->folder, 0700, &err) < 0 ||
        (operation->action == ACTION_DRAIN &&
         file_replace(tir_drained_path(tir, arena), "", 0600, &err) < 0)) {
        return unsent(arena, &err);
    }
    if (operation->action != ACTION_APPLY) {
        return login_node_operate(tir->login, arena, operation);
    }
    if (operation->steps.items[0]->method.how != HOW_HOOK) {
        return send_step(tir, arena, operation->steps.items[0]);
    }
    struct outcome outcome = own_hook_start(arena, tir->spec, tir->folder, operation);
    outcome.handle = HOOK_HANDLE;
    return outcome;
}

/* A request leaves nothing to ask after, and its operation has no task by that id. */
static struct outcome poll_hook(struct connection *connection, struct arena *arena,
                                const struct operation *operation)
{
    struct tir *tir = tir_of(connection);
    return own_hook_poll(arena, tir->spec, tir->folder, operation);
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
        return fail(err, ERR_INVALID,
                    "TIR does not show the login node's address: set provider.ssh.host, or attach "
                    "a reserved IP");
    }
    *out = login_node_command(tir->login, arena, argv);
    return 0;
}

const struct provider provider_tir = {
    .platform = &platform_tir,
    .remembers = true,
    .project = tir_project,
    .method = tir_method,
    .local_code = local_code,
    .open = open_tir,
    .close = close_tir,
    .observe = observe,
    .preview = preview,
    .start = start,
    .poll = poll_hook,
    .describe = tir_describe,
    .login = login,
};
