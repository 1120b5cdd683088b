#include "gcp/observe.h"

#include <unistd.h>

#include "gcp/closing.h"
#include "gcp/folder.h"
#include "gcp/guarded_deploy.h"
#include "gcp/items.h"
#include "gcp/layout.h"
#include "gcp/login_mounts.h"
#include "gcp/platform.h"
#include "gcp/project.h"
#include "gcp/vms.h"
#include "plan/nodes.h"
#include "slurm/hostlist.h"

#define APPLYING "Terraform is applying its plan"

static const char *identity_of(struct arena *arena, const struct gcp *gcp)
{
    const struct gcp_settings *settings = gcp->spec->settings;
    return strf(arena, "deployment %s in project %s, with its state in %s",
                gcp->deployment.toolkit.files.deployment_name,
                text_or(settings->project, "of the blueprint"),
                text_or(settings->state_bucket, "the blueprint's backend"));
}

int gcp_claim_creation(const struct gcp *gcp, struct error *err)
{
    SCOPED_ARENA(arena);
    return folder_put(gcp->deployment.folder, CLAIM_RECORD, identity_of(arena, gcp), err);
}

static bool is_claimed(struct arena *arena, const struct gcp *gcp)
{
    return text_equal(folder_get(arena, gcp->deployment.folder, CLAIM_RECORD),
                      identity_of(arena, gcp));
}

static const char *describe_lag(struct arena *arena, const struct lag *lag)
{
    struct strings parts = { 0 };
    if (lag->missing.len) {
        PUSH(arena, &parts, strf(arena, "lists %s", hostlist_fold(arena, lag->missing)));
    }
    if (lag->removed.len) {
        PUSH(arena, &parts, strf(arena, "drops %s", hostlist_fold(arena, lag->removed)));
    }
    EACH (name, lag->partitions) {
        PUSH(arena, &parts, strf(arena, "shows partition %s as it is deployed", *name));
    }
    return parts.len ? strf(arena, "waits until Slurm %s", strings_join(arena, parts, ", and "))
                     : NULL;
}

/* A reload amid the first deploy can let in a job that names such a node, which then cannot start.
 */
static void note_withdrawn_nodes(const struct gcp *gcp, struct arena *arena, struct state *observed)
{
    const struct strings withdrawn = layout_withdrawn_nodes(arena, &gcp->changes, observed);
    EACH (job, observed->seen->live.jobs) {
        if (job->pending && nodes_overlap(job->required_nodes, withdrawn)) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena,
                      "job %s names a node that has left its partitions, and so cannot start: run "
                      "`scontrol update JobId=%s ReqNodeList=`, or put the node back in the spec",
                      job->id, job->id));
        }
    }
}

/* Reads Slurm. Returns what it has yet to do to match the deployment, or NULL if it matches. */
static const char *observe_slurm(const struct gcp *gcp, struct arena *arena, struct state *observed)
{
    bool deleting = gcp->deployment.toolkit.deleting;
    struct strings mounts = { 0 };
    struct error unseen;
    if (login_node_observe(gcp->login, arena, observed, &mounts, &unseen) < 0) {
        observed->seen->visibility_detail = text_dup(arena, unseen.message);
        /* An interrupted deletion has removed the controller and the nodes, so no job is left. */
        if (deleting && !gcp->changes.has_controller && !gcp->changes.nodesets.len) {
            observed->seen->visibility = VISIBILITY_FULL;
        } else if (changes_any(&gcp->changes)) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena, "jobs are unknown: %s", unseen.message));
        }
        return strf(arena, "waits until Slurm answers: %s", unseen.message);
    }
    if (!deleting) {
        layout_add_partitions_made_by_hand(arena, &gcp->changes, observed);
    }
    state_index(arena, observed);
    const struct lag lag = layout_lag(arena, &gcp->changes, observed);
    observed->seen->other_nodes = lag.others;
    note_withdrawn_nodes(gcp, arena, observed);
    /* A node that Slurm does not list yet cannot be drained, and may join and take a job at any
     * moment, so jobs count as unknown. A deletion does not wait for such nodes, unless the login
     * node belongs to another cluster. */
    bool foreign = lag.others.len && lag.others.len == observed->seen->live.nodes.len &&
                   observed->conf.nodes.len;
    if ((foreign || (lag.missing.len && !deleting)) && changes_any(&gcp->changes) &&
        observed->seen->visibility == VISIBILITY_FULL) {
        observed->seen->visibility = VISIBILITY_NO_JOBS;
        observed->seen->visibility_detail =
            foreign ? "the Slurm of provider.ssh.host lists none of this cluster's nodes"
                    : strf(arena, "Slurm has yet to list %s", hostlist_fold(arena, lag.missing));
    }
    if (!changes_any(&gcp->changes)) {
        login_mounts_note(gcp, arena, mounts, observed);
    }
    return describe_lag(arena, &lag);
}

/* Fills in the deployed configuration: the spec's if Terraform has nothing to do, else the
 * remembered one. `planned` is false if there is no plan for this spec, because Terraform is
 * applying another. */
static void fill_deployed(const struct gcp *gcp, struct arena *arena,
                          const struct state *remembered, const struct state *desired, bool planned,
                          struct state *observed)
{
    bool differs = !planned || changes_any(&gcp->changes);
    const struct state *deployed = differs && remembered ? remembered : desired;
    observed->conf = deployed->conf;
    observed->pools = deployed->pools;
    observed->items = items_deployed(arena, remembered, differs, gcp->login != NULL, desired);
    if (differs && !gcp->deployment.toolkit.deleting) {
        layout_correct(arena, &gcp->changes, desired, observed);
    }
}

static void observe_absence(struct arena *arena, const struct state *remembered,
                            const struct state *desired, struct state *observed)
{
    observed->identity = remembered ? remembered->identity : NULL;
    if (observed->identity && desired->presence == ABSENT) {
        PUSH(arena, &observed->seen->notes,
             strf(arena,
                  "Terraform's state has nothing of the cluster that we had (%s): unless it was "
                  "deleted, the deployment or stateBucket is wrong",
                  observed->identity));
    }
}

int gcp_observe(struct gcp *gcp, struct arena *arena, const struct state *remembered,
                struct state *observed, struct state *desired, struct error *err)
{
    struct deployment *deployment = &gcp->deployment;
    deployment->toolkit.made_elsewhere = remembered && deployment->context->shared;
    gcp_project(arena, gcp->spec, desired);
    items_move_to_cluster(arena, gcp->login != NULL, desired);
    desired->identity = identity_of(arena, gcp);
    *observed = (struct state){ .name = gcp->spec->name,
                                .presence = ABSENT,
                                .seen = observation_new(arena, VISIBILITY_NEVER) };
    gcp->changes = (struct changes){ 0 };

    /* While Terraform applies a plan its state is changing, so use that plan and make no new one.
     */
    bool busy = deployment_is_busy(deployment);
    if (!busy && closing_plan(gcp, arena, err) < 0) {
        return -1;
    }
    bool planned = !busy || closing_recall(gcp, arena);
    bool known = remembered && text_equal(remembered->identity, desired->identity);
    observed->seen->busy = busy ? "waits while " APPLYING : NULL;
    bool exists = planned ? gcp->changes.existing > 0 : known;
    if (deployment->context->writing && !busy && (known || !exists)) {
        unlink(path_in(arena, deployment->folder, CLAIM_RECORD));
    }
    if (!exists) {
        observe_absence(arena, remembered, desired, observed);
        return 0;
    }
    observed->identity = desired->identity;
    observed->presence = known || is_claimed(arena, gcp) ? PRESENT : FOREIGN;
    /* We do not delete a cluster that is not ours, and an empty plan would suggest that it is gone.
     */
    if (observed->presence == FOREIGN && desired->presence == ABSENT) {
        return fail(err, ERR_INVALID,
                    "%s exists, but this state folder neither created nor adopted it: use the "
                    "state folder that did, or adopt it first with state: present",
                    observed->identity);
    }
    fill_deployed(gcp, arena, known ? remembered : NULL, desired, planned, observed);
    if (!gcp->login) {
        observed->seen->visibility_detail = "there is no login node to ask: set provider.ssh.host";
        PUSH(arena, &observed->seen->notes,
             "neither jobs nor whether Slurm is ready can be seen: set provider.ssh.host");
    } else if (busy) {
        observed->seen->visibility = VISIBILITY_NO_JOBS;
        observed->seen->visibility_detail = APPLYING;
    } else {
        const char *lag = observe_slurm(gcp, arena, observed);
        bool deployed = observed->presence == PRESENT && !changes_any(&gcp->changes);
        observed->seen->busy = deployed ? lag : NULL;
        /* Slurm is silent for a moment as it restarts. What is left needs it, approved or not. */
        if (deployed && observed->seen->login_failed) {
            observed->seen->visibility = VISIBILITY_NO_JOBS;
        }
        if (!observed->seen->busy && guarded_deploy_is_pending(gcp, arena, observed)) {
            observed->seen->busy = "waits until Slurm restarts with the last deploy";
        }
    }
    bool settled = !changes_any(&gcp->changes) && !observed->seen->busy;
    return gcp->login
               ? vms_observe(gcp, arena, known ? remembered : NULL, desired, settled, observed, err)
               : 0;
}
