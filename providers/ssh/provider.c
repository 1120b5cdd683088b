/* The `ssh` provider: a site's own machines, which need sshd, a shell and Slurm's packages. */
#include "ssh/provider.h"
#include "base/shell.h"
#include "plan/node_changes.h"
#include "selfhosted/access.h"
#include "selfhosted/apply/operate.h"
#include "selfhosted/auth.h"
#include "selfhosted/connection.h"
#include "selfhosted/image_probe.h"
#include "selfhosted/item_keys.h"
#include "selfhosted/observe/diagnose.h"
#include "selfhosted/observe/observe.h"
#include "selfhosted/observe/readings.h"
#include "selfhosted/project.h"
#include "selfhosted/users.h"
#include "ssh/import.h"
#include "ssh/platform.h"
#include "ssh/transport.h"

static void ssh_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    const struct host_layout layout = ssh_layout(spec);
    selfhosted_project(arena, spec, &layout, out);
}

/*
 * Finds a new node on the machine of an existing one, as after a rename. Adding it would stop that
 * machine's slurmd, and slurmctld does not start with one host as two nodes.
 */
static const char *find_renaming(struct arena *arena, const struct state *to,
                                 const struct step *step)
{
    if (step->subject != SUBJECT_SIZE || step->verb != VERB_ADD) {
        return NULL;
    }
    EACH (name, step->nodes) {
        const char *old = node_changes_old_name(step->node_changes, state_node(to, *name));
        if (old) {
            return strf(arena,
                        "%s is the machine that Slurm has as %s: remove that node in one commit, "
                        "and add this one in the next",
                        *name, old);
        }
    }
    return NULL;
}

/* Unless the machines have really changed their addresses, that node's jobs would run on another.
 */
static const char *find_taken_address(struct arena *arena, const struct step *step)
{
    for (size_t i = 0; step->subject == SUBJECT_NODE && i < step->nodes.len; i++) {
        const char *owner = map_get(&step->node_changes->taken_addresses, step->nodes.items[i]);
        if (owner) {
            return strf(arena, "%s gets the address that %s has now, so its jobs may go there",
                        step->nodes.items[i], owner);
        }
    }
    return NULL;
}

/* Between two specs we cannot tell that a probed version needs a hook: nodes may run it already. */
static struct method method_without_image_hook(const struct state *from, const struct state *to,
                                               const struct step *step)
{
    bool probed = !from->seen;
    EACH (node, step->nodes) {
        probed = probed && image_probe_of(to->spec, *node);
    }
    if (probed) {
        return (struct method){ .note = "no hooks.image: the nodes must run it already" };
    }
    return (struct method){
        .how = HOW_UNSUPPORTED,
        .impact = IMPACT_JOBS,
        .drains = true,
        .note = "only the site knows how to change a node's image: add hooks.image",
    };
}

static bool image_reboots(const struct spec *spec, const struct step *step)
{
    EACH (node, step->nodes) {
        const struct node_set *set = map_get(&spec->sets_by_node, *node);
        if (set && set->image.reboot) {
            return true;
        }
    }
    return false;
}

static struct method ssh_method(struct arena *arena, const struct state *from,
                                const struct state *to, const struct step *step)
{
    struct method method = selfhosted_method(arena, from, to, step);
    const char *renaming = find_renaming(arena, to, step);
    const char *taken = find_taken_address(arena, step);
    if (renaming) {
        method.how = HOW_UNSUPPORTED;
        method.note = renaming;
    } else if (taken) {
        method.asks = true;
        method.note = taken;
    } else if (step->op == OP_DELETE) {
        method.drains = method.loses_queue = false;
        method.note = "only stops managing it; Slurm keeps running";
    } else if (step->subject == SUBJECT_IMAGE && method.drains &&
               !named_text_find(to->spec->hooks, "image")) {
        method = method_without_image_hook(from, to, step);
    } else if (step->subject == SUBJECT_RESTART && step->nodes.len &&
               !ssh_layout(to->spec).reaches_workers) {
        method.how = HOW_UNSUPPORTED;
        method.note = "with \"manage: controller\" we never log in to workers";
    } else if (step->subject == SUBJECT_IMAGE && method.drains && image_reboots(to->spec, step)) {
        method.takes_seconds = to->spec->policy.hook_timeout_seconds;
        method.note = "drains first; reboots";
    } else if (step->subject == SUBJECT_RESTART && method.drains) {
        /* Only a reboot that Slurm makes itself needs no drain. */
        method.spares_placeholder = settings_get(from->conf.globals, "RebootProgram") != NULL;
    } else if (step->subject == SUBJECT_USER) {
        method.batch = method.revokes ? "revoked users" : "users";
        method.note = user_step_note(arena, to->spec, step);
    } else if (step->subject == SUBJECT_KEYS && step->old_item) {
        method.note = method.revokes
                          ? "undone unless a fresh login works; ends a removed key's sessions"
                          : "undone unless a fresh login works";
    } else if (step->subject == SUBJECT_RETIRE && ssh_layout(to->spec).reaches_workers) {
        method.note = "it loses our users and the cluster's key";
    }
    if (method.inherited) {
        method.note = INHERITED_NOTE;
    }
    return method;
}

static int ssh_observe(struct connection *connection, struct arena *arena,
                       const struct state *remembered, struct state *observed,
                       struct state *desired, struct error *err)
{
    (void)remembered;
    ssh_project(arena, connection->spec, desired);
    if (ssh_transport_check_lock(connection, err) < 0 ||
        selfhosted_observe(connection, arena, observed, desired, err) < 0 ||
        access_settle(connection, arena, observed, desired, err) < 0) {
        return -1;
    }
    ssh_transport_read_notices(connection, arena, observed->seen);
    int written = desired->slurm_version;
    if (written && observed->slurm_version && written != observed->slurm_version) {
        PUSH(arena, &observed->seen->notes,
             strf(arena, "the controller has Slurm %s, but slurmVersion says %s",
                  slurm_version_format(arena, observed->slurm_version),
                  slurm_version_format(arena, written)));
    }
    /* Deleting an `ssh` cluster only removes our records, so no stopped daemon is to be started. */
    if (desired->presence == ABSENT) {
        observed->seen->controller_down = false;
        observed->seen->visibility = observed->seen->visibility == VISIBILITY_LOST
                                         ? VISIBILITY_NO_JOBS
                                         : observed->seen->visibility;
        EACH (host, observed->hosts) {
            host->stopped = NULL;
        }
    }
    return 0;
}

/* A script that checks that provider.controller and confDir are where this cluster really is. */
static struct script place_checks(const struct connection *connection, struct arena *arena,
                                  const struct state *observed)
{
    struct script script = script_new(arena, NULL, 0);
    const char *loaded = settings_get(observed->seen->live.config, "SLURM_CONF");
    if (loaded && !text_equal(loaded, strf(arena, "%s/slurm.conf", connection->layout.conf_dir))) {
        shell_call(&script.body, ARGV("require_same_conf", loaded));
    }
    if (observed->seen->controller_down && observed->presence == FOREIGN) {
        shell_call(&script.body, ARGV("require_no_controller"));
    }
    if (observed->seen->controller_down) {
        const char *folder = settings_get(observed->conf.globals, "StateSaveLocation");
        shell_call(&script.body, ARGV("require_saved_state", text_or(folder, "/var/spool")));
    }
    return script;
}

static int ssh_preview(struct connection *connection, struct arena *arena,
                       const struct state *observed, const struct state *desired, struct plan *plan,
                       struct error *err)
{
    /* A host with a primary's records ignores the files that we copy, so it would stay stale. */
    if (observed->presence == FOREIGN && desired->presence != ABSENT &&
        connection->snapshot->claimed) {
        return fail(err, ERR_INVALID,
                    "%s has a primary controller's records: name it first in provider.controller, "
                    "and run `sconverge destroy` before another takes its place",
                    connection->snapshot->claimed);
    }
    if (desired->presence != ABSENT) {
        auth_refuse_unused_key(connection, arena, plan);
    }
    bool exists = observed->presence == PRESENT || observed->presence == FOREIGN;
    struct script script = place_checks(connection, arena, observed);
    struct outcome outcome = { .result = RESULT_DONE };
    if (exists && desired->presence != ABSENT && plan->steps.len && script.body.len) {
        outcome = on_controller(connection, arena, script);
    }
    if (outcome.result == RESULT_DONE) {
        return selfhosted_preview(connection, arena, observed, desired, plan, err);
    }
    return fail(err, outcome.result == RESULT_FAILED ? ERR_INVALID : ERR_UNREACHABLE, "%s",
                outcome.detail);
}

const struct provider provider_ssh = {
    .platform = &platform_ssh,
    .if_unreachable = "check that it is up, and that plain `ssh` to it works without a prompt",
    .project = ssh_project,
    .method = ssh_method,
    .item_keys = selfhosted_item_keys,
    .open = ssh_transport_open,
    .close = ssh_transport_close,
    .unlock = ssh_transport_unlock,
    .lock = ssh_transport_lock,
    .observe = ssh_observe,
    .preview = ssh_preview,
    .must_observe_again = readings_too_old,
    .start = selfhosted_start,
    .poll = selfhosted_poll,
    .diagnose = selfhosted_diagnose,
    .import = ssh_import,
    .login = ssh_transport_login,
};
