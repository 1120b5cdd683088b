#include "gcp/method.h"

#include "gcp/project.h"
#include "slurm/hostlist.h"

/* The blueprint describes the whole spec, so one deploy makes all steps or none. */
struct method method_deploying(enum impact impact, const char *note)
{
    return (struct method){
        .impact = impact,
        .drains = impact >= IMPACT_JOBS,
        .together = true,
        .batch = "deploy",
        .note = note,
    };
}

struct method method_keeping_jobs(void)
{
    return method_deploying(IMPACT_SERVICE, "restarts Slurm's daemons; jobs keep running");
}

static struct method cluster_method(struct arena *arena, const struct state *from,
                                    const struct step *step)
{
    struct method method = { .scope = SCOPE_WHOLE_CLUSTER, .impact = IMPACT_DESTRUCTIVE };
    if (step->op == OP_CREATE && from->identity) {
        method.asks = true;
        method.note =
            strf(arena, "an earlier cluster of this name may still run: %s", from->identity);
    } else if (step->op == OP_CREATE) {
        method.impact = IMPACT_NONE;
    } else if (step->op == OP_DELETE) {
        method.drains = method.loses_queue = true;
        method.note = "once no job is left; the controller's disks go too";
    }
    return method;
}

static struct method setting_method(const struct state *from, const struct step *step)
{
    enum job_risk risk =
        effect_of_key(from->slurm_version, KEY_GLOBAL, step->target, step->before, step->after)
            .risk;
    if (risk == RISK_NONE) {
        return method_keeping_jobs();
    }
    struct method method = method_deploying(IMPACT_JOBS, "drains every node first");
    if (risk == RISK_LOSES_QUEUE) {
        method = method_deploying(IMPACT_DESTRUCTIVE, "loses the queue");
        method.loses_queue = true;
    }
    return method;
}

static struct method method_for_new_vms(void)
{
    return method_deploying(IMPACT_SERVICE, "for new VMs; jobs keep running");
}

/*
 * slurm.conf changes for a whole set at once, and Slurm ends the jobs of a node whose sockets or
 * cores change. So another machine type or other node keys need the set empty before the deploy.
 */
static struct method node_method(const struct step *step)
{
    if (step->old_item && step->new_item && gcp_same_machine(step->old_item, step->new_item)) {
        return method_for_new_vms();
    }
    bool stays_on = text_equal(step->before, "State=CLOUD") && text_equal(step->after, "");
    return stays_on ? method_keeping_jobs()
                    : method_deploying(IMPACT_JOBS, "drains them all first");
}

bool step_rebuilds_vms(const struct step *step)
{
    const struct item *item = step->new_item;
    return item && item->subject == SUBJECT_IMAGE && text_equal(item->id, GCP_VM_ITEM);
}

/* Without a login node, we can neither power a node down nor see it come back. */
static struct method manual_rebuild_method(struct arena *arena, const struct state *to,
                                           const char *set)
{
    struct strings nodes = { 0 };
    EACH (host, to->hosts) {
        if (text_equal(host->set, set)) {
            PUSH(arena, &nodes, host->name);
        }
    }
    return (struct method){
        .how = HOW_MANUAL,
        .note = strf(arena,
                     "Toolkit leaves running VMs as they are. After the deploy, have it create "
                     "them again with `scontrol update NodeName=%s State=POWER_DOWN_ASAP "
                     "Reason=rebuild`, and run `sconverge resolve --cluster %s`",
                     hostlist_fold(arena, nodes), to->name),
    };
}

struct method gcp_method(struct arena *arena, const struct state *from, const struct state *to,
                         const struct step *step)
{
    const char *outdated = step->new_item ? text_after(step->new_item->id, GCP_SET_VMS_ITEM) : NULL;
    if (outdated) {
        return manual_rebuild_method(arena, to, outdated);
    }
    if (step_rebuilds_vms(step)) {
        return (struct method){
            .impact = IMPACT_JOBS,
            .drains = true,
            .note = "each is drained, and gets a new VM with empty disks",
        };
    }
    bool removes = step->verb == VERB_REMOVE;
    switch (step->subject) {
    case SUBJECT_CLUSTER:
        return cluster_method(arena, from, step);
    case SUBJECT_SIZE:
        return removes ? method_deploying(IMPACT_JOBS, "drains first; their VMs are deleted")
                       : method_keeping_jobs();
    case SUBJECT_PARTITION:
        return removes ? method_deploying(IMPACT_JOBS, "once no job needs it")
                       : method_keeping_jobs();
    case SUBJECT_SETTING:
        return setting_method(from, step);
    case SUBJECT_NODE:
        return node_method(step);
    case SUBJECT_IMAGE:
        return method_for_new_vms();
    case SUBJECT_VOLUME:
        return method_deploying(IMPACT_SERVICE,
                                "for new VMs; change the login node and the controller by hand");
    case SUBJECT_FILE:
        return text_equal(step->target, GCP_SLURM_CONF_ITEM)
                   ? method_deploying(IMPACT_SERVICE,
                                      "only a live plan shows whether this ends jobs")
                   : method_keeping_jobs();
    case SUBJECT_RESTART:
        return (struct method){
            .how = HOW_UNSUPPORTED,
            .note = "Cluster Toolkit restarts nothing on request: `sconverge drain` the nodes, and "
                    "use Slurm's or Google's own commands",
        };
    default:
        return method_keeping_jobs();
    }
}
