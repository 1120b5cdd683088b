#include "gcp/weigh.h"

#include "gcp/layout.h"
#include "gcp/method.h"
#include "plan/diff.h"
#include "plan/nodes.h"

static struct step own_step(const char *target, const char *summary, struct method method)
{
    return (struct step){
        .op = OP_RECONFIGURE,
        .verb = VERB_CHANGE,
        .subject = SUBJECT_SETTING,
        .target = target,
        .summary = summary,
        .method = method,
    };
}

/* Each has a goal of its own, so an approval covers these losses and no other. */
static void add_loss(struct arena *arena, const struct loss *loss, struct plan *plan)
{
    static const struct setting words[] = {
        [LOSS_CONTROLLER] = { "controller", "its boot disk is lost, and /home if that is on it" },
        [LOSS_QUEUE] = { "controller disk", "the queue and accounting are lost" },
        [LOSS_STORAGE] = { "storage", "its data is lost" },
        [LOSS_MACHINE] = { "infrastructure", "jobs may depend on it" },
        [LOSS_LOGIN] = { "login node", "its sessions end, and its disk is lost" },
    };
    bool grave = loss->kind != LOSS_LOGIN;
    struct method method =
        method_deploying(grave ? IMPACT_DESTRUCTIVE : IMPACT_SERVICE, words[loss->kind].value);
    method.asks = grave;
    method.loses_queue = loss->kind == LOSS_QUEUE;
    const char *summary =
        strf(arena, "Terraform would %s %s", loss->replaced ? "replace" : "delete", loss->address);
    plan_add_step(arena, plan, own_step(words[loss->kind].key, summary, method));
}

/* A set's machine and image are observed as the cluster's, but concern only that set's jobs. */
static void narrow_to_sets(struct arena *arena, const struct state *observed, struct plan *plan)
{
    EACH (step, plan->steps) {
        if (step->new_item && (step->subject == SUBJECT_NODE || step->subject == SUBJECT_IMAGE)) {
            EACH (host, observed->hosts) {
                if (text_equal(host->set, step->new_item->label)) {
                    PUSH(arena, &step->nodes, host->name);
                }
            }
        }
    }
}

static void add_upset(struct arena *arena, const struct nodeset *set, const struct state *observed,
                      struct plan *plan)
{
    struct step added =
        own_step(set->name, "Terraform changes the nodeset",
                 method_deploying(IMPACT_JOBS, "drains first; its VMs may be deleted"));
    added.nodes = layout_nodes_of(arena, observed, set->name);
    bool named = added.nodes.len > 0;
    EACH (step, plan->steps) {
        if (step->method.drains) {
            added.nodes = nodes_without(arena, added.nodes, step->nodes);
        }
    }
    if (added.nodes.len || !named) {
        plan_add_step(arena, plan, added);
    }
}

static void keep_storage(struct arena *arena, const struct changes *changes, struct plan *plan)
{
    EACH (loss, changes->losses) {
        if (loss->kind == LOSS_STORAGE) {
            plan_fail_step(arena, plan, &plan->steps.items[0],
                           strf(arena,
                                "deleting the cluster would delete %s and its data: take it out "
                                "of the deployment with `terraform state rm`, or use `gcluster "
                                "destroy`",
                                loss->address));
        }
    }
}

void gcp_weigh(struct arena *arena, const struct changes *changes, const struct state *observed,
               struct plan *plan)
{
    if (!changes_any(changes)) {
        return;
    }
    const char *counts = strf(arena, "%zu to add, %zu to change, %zu to destroy", changes->added,
                              changes->changed, changes->destroyed);
    PUSH(arena, &plan->notes, strf(arena, "Terraform's plan has %s", counts));
    if (plan->steps.len && plan->steps.items[0].op == OP_DELETE) {
        keep_storage(arena, changes, plan);
        return;
    }
    if (observed->presence == ABSENT) {
        return;
    }
    narrow_to_sets(arena, observed, plan);
    EACH (loss, changes->losses) {
        add_loss(arena, loss, plan);
    }
    EACH (set, changes->nodesets) {
        if (set->upset) {
            add_upset(arena, set, observed, plan);
        }
    }
    EACH (step, plan->steps) {
        if (step->method.together) {
            return;
        }
    }
    plan_add_step(arena, plan,
                  own_step("deployment", "differs from the spec", method_keeping_jobs()));
}
