/* The `ssh` provider: a site's own machines, which need sshd, a shell and Slurm's packages. */
#include "selfhosted/examine.h"
#include "selfhosted/items.h"
#include "selfhosted/observe.h"
#include "selfhosted/operate.h"
#include "selfhosted/platform.h"
#include "selfhosted/project.h"
#include "selfhosted/provider.h"
#include "selfhosted/ssh_site.h"
#include "selfhosted/ssh_survey.h"

static void ssh_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    const struct layout layout = ssh_layout(spec);
    selfhosted_project(arena, spec, &layout, out);
}

static struct method ssh_method(struct arena *arena, const struct state *from,
                                const struct state *to, const struct step *step)
{
    struct method method = selfhosted_method(arena, from, to, step);
    if (step->op == OP_DELETE) {
        method.drains = method.loses_queue = false;
        method.note = "only stops managing it; Slurm keeps running";
    } else if (step->subject == SUBJECT_IMAGE && !named_text_find(to->spec->hooks, "image")) {
        method.how = HOW_UNSUPPORTED;
        method.note = "only the site knows how to change a node's image: add hooks.image";
    } else if (step->subject == SUBJECT_RESTART && step->nodes.len &&
               !ssh_layout(to->spec).reaches_workers) {
        method.how = HOW_UNSUPPORTED;
        method.note = "with \"manage: controller\" we never log in to workers";
    } else if (step->subject == SUBJECT_CONTROLLER && from->controller_down &&
               from->presence == PRESENT) {
        method.note = "a partition that only scontrol made is lost, with its jobs";
    } else if (step->subject == SUBJECT_USER) {
        method.batch = "users";
        method.note = step->verb == VERB_REMOVE ? "locks the account; keeps its home" : NULL;
    } else if (step->subject == SUBJECT_KEYS && step->old_item) {
        method.note = "undone unless a fresh login works";
    }
    return method;
}

static int ssh_observe(struct connection *connection, struct arena *arena,
                       const struct state *remembered, struct state *observed,
                       struct state *desired, struct error *err)
{
    (void)remembered;
    ssh_project(arena, connection->spec, desired);
    if (ssh_site_check_lock(connection, err) < 0 ||
        selfhosted_observe(connection, arena, observed, desired, err) < 0) {
        return -1;
    }
    int written = desired->slurm_version;
    if (written && observed->slurm_version && written != observed->slurm_version) {
        PUSH(arena, &observed->notes,
             strf(arena, "the controller has Slurm %s, but slurmVersion says %s",
                  slurm_version_format(arena, observed->slurm_version),
                  slurm_version_format(arena, written)));
    }
    /* Letting go of a cluster needs none of its daemons, and must not start them. */
    if (desired->presence == ABSENT) {
        observed->controller_down = false;
        observed->sight = observed->sight == SIGHT_LOST ? SIGHT_NO_JOBS : observed->sight;
        EACH (host, observed->hosts) {
            host->stopped = NULL;
        }
    }
    return 0;
}

const struct provider provider_ssh = {
    .platform = &platform_ssh,
    .if_unreachable = "check that it is up, and that plain `ssh` to it works without a prompt",
    .project = ssh_project,
    .method = ssh_method,
    .open = ssh_site_open,
    .close = ssh_site_close,
    .observe = ssh_observe,
    .preview = selfhosted_preview,
    .start = selfhosted_start,
    .poll = selfhosted_poll,
    .examine = selfhosted_examine,
    .survey = ssh_survey,
    .login = ssh_site_login,
};
