#include "engine/doctor.h"

#include "engine/health.h"
#include "engine/session.h"
#include "plan/diff.h"
#include "plan/nodes.h"

#define APPLY "`sconverge apply` "

struct diagnosis {
    struct arena *arena;
    const struct state *observed;
    struct closed_nodes closed;
    struct findings findings;
};

static void find(struct diagnosis *diagnosis, bool serious, const char *code, const char *host,
                 const char *problem, const char *next)
{
    findings_add(diagnosis->arena, &diagnosis->findings, serious, code, host, problem, next);
}

static void diagnose_controller(struct diagnosis *diagnosis)
{
    const struct state *observed = diagnosis->observed;
    if (observed->presence == FOREIGN) {
        find(diagnosis, false, "not-adopted", NULL,
             "the cluster is only observed, since we did not create it",
             "`sconverge plan` shows the adoption, and how to approve it");
    }
    if (observed->seen->broken) {
        find(diagnosis, true, "cluster-broken", NULL, observed->seen->broken,
             "`sconverge plan` shows its replacement, and how to approve it");
    }
    if (observed->seen->controller_down) {
        find(diagnosis, true, "controller-down", NULL, "slurmctld is not running",
             APPLY "checks its files and starts it");
    } else if (observed->seen->visibility == VISIBILITY_LOST) {
        find(diagnosis, true, "controller-silent", NULL,
             strf(diagnosis->arena, "slurmctld does not answer: %s",
                  observed->seen->visibility_detail),
             "mend what else is found here; failing that, read slurmctld's log");
    } else if (observed->seen->visibility == VISIBILITY_NO_JOBS) {
        find(diagnosis, false, "jobs-unknown", NULL,
             strf(diagnosis->arena, "jobs cannot be seen: %s", observed->seen->visibility_detail),
             observed->seen->busy
                 ? "none: they show again once that is over"
                 : "log in as root or SlurmUser, or through sudo; no step that needs a "
                   "drain runs until then");
    }
    if (observed->seen->unloaded) {
        find(diagnosis, true, "stale-configuration", NULL,
             strf(diagnosis->arena, "slurm.conf %s", observed->seen->unloaded),
             APPLY "loads what the spec says; put an edit that should stay into the spec first");
    }
}

static void diagnose_hosts(struct diagnosis *diagnosis)
{
    EACH (host, diagnosis->observed->hosts) {
        /* A hook of ours may well reboot it, or stop its slurmd. */
        if (host->busy && host->roles == ROLE_WORKER) {
            continue;
        }
        if (host->unreachable) {
            const char *cause =
                text_after(host->unreachable, strf(diagnosis->arena, "%s: ", host->name));
            find(diagnosis, true, "unreachable", host->name,
                 strf(diagnosis->arena, "cannot be reached: %s", text_or(cause, host->unreachable)),
                 "check its power, network and sshd; to take it out for repair, `sconverge drain` "
                 "it");
        }
        if (host->stopped && state_host_in_service(diagnosis->observed, host)) {
            find(diagnosis, true, "daemon-stopped", host->name,
                 strf(diagnosis->arena, "%s is not running", host->stopped),
                 APPLY "starts it; if it stops again, its log says why");
        }
        if (host->stale) {
            find(diagnosis, true, "stale-configuration", host->name,
                 "has other files, or another key, than the controller",
                 APPLY "brings it up to date");
        }
    }
}

/* What an admin should do about a closed node, by the start of the Reason that Slurm gave it. */
static const char *next_for_node(const struct live_node *node)
{
    static const struct setting advice[] = {
        { "Not responding", "check that the machine is up, and that slurmd runs there" },
        { "Prolog error", "read slurmd's log there, mend the prolog, then `sconverge resume` it" },
        { "Epilog error", "read slurmd's log there, mend the epilog, then `sconverge resume` it" },
        { "Kill task failed",
          "a job's process is stuck: `sconverge restart --nodes NODE --reboot`, "
          "then `sconverge resume` it" },
        { "Node unexpectedly rebooted", "if it is healthy, `sconverge resume` it" },
    };
    if (node->flags & NODE_INVALID) {
        return "make its plan or nodeConf agree with `slurmd -C` there, apply, then `sconverge "
               "resume` it";
    }
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (text_after(node->reason, advice[i].key)) {
            return advice[i].value;
        }
    }
    return NULL;
}

static void diagnose_nodes(struct diagnosis *diagnosis)
{
    EACH (node, diagnosis->observed->seen->live.nodes) {
        const struct host *host = state_host(diagnosis->observed, node->name);
        const char *state = node->flags & NODE_DOWN ? "down" : "drained";
        const char *problem =
            strf(diagnosis->arena, "%s: %s", state, text_or(node->reason, "no reason"));
        const char *next = next_for_node(node);
        if (node->flags & (NODE_POWERED_DOWN | NODE_FUTURE)) {
            continue;
        }
        if (host && host->busy) {
            find(diagnosis, false, "node-changing", node->name, "a change of it is under way",
                 "none: leave it as it is. " APPLY "or the service finishes the change");
        } else if (state_drain_owner(diagnosis->observed, node->name) == CLOSED_BY_US && !next) {
            bool failed = host && host->needs_health_check && !host->busy;
            find(diagnosis, failed, failed ? "node-unproven" : "node-changing", node->name,
                 failed ? strf(diagnosis->arena, "%s; it has not passed its health check", problem)
                        : problem,
                 failed ? "`sconverge history` shows what failed; mend the spec, then apply"
                        : APPLY "finishes the change, and resumes it");
        } else if (node->flags & (NODE_DRAIN | NODE_DOWN | NODE_FAIL | NODE_INVALID)) {
            find(diagnosis, next || node->flags & NODE_DOWN, "node-out-of-service", node->name,
                 problem, text_or(next, "once that is dealt with, `sconverge resume` it"));
        } else if (node->flags & NODE_NOT_RESPONDING) {
            find(diagnosis, true, "node-not-responding", node->name, "does not answer slurmctld",
                 "check that slurmd runs there, and that the controller can reach its port");
        }
    }
}

static bool is_being_removed(const struct plan *plan, const char *partition)
{
    EACH (step, plan->steps) {
        if (step->subject == SUBJECT_PARTITION && step->verb == VERB_REMOVE &&
            text_equal(step->target, partition)) {
            return true;
        }
    }
    return false;
}

static void diagnose_partitions(struct diagnosis *diagnosis, const struct plan *plan)
{
    EACH (partition, diagnosis->observed->seen->live.partitions) {
        if (!text_equal(partition->state, "UP")) {
            find(diagnosis, false, "partition-closed", NULL,
                 strf(diagnosis->arena, "partition %s is %s", partition->name, partition->state),
                 is_being_removed(plan, partition->name)
                     ? "none: it is closed until its jobs have ended, and then removed"
                     : strf(diagnosis->arena,
                            "unless the spec closes it: scontrol update PartitionName=%s "
                            "State=UP",
                            partition->name));
        }
    }
}

/* Resuming a node that we have drained would only start its wait afresh. */
static const char *next_for_closed_nodes(const struct diagnosis *diagnosis)
{
    struct arena *arena = diagnosis->arena;
    const struct closed_nodes *closed = &diagnosis->closed;
    if (!closed->changing.len) {
        return "nodes that it needs are down, drained or reserved: bring them back";
    }
    const char *ours = strf(arena, "sconverge is changing %s, and then returns them to service",
                            hostlist_fold(arena, closed->changing));
    return closed->down.len ? strf(arena, "bring back %s, if it needs them; %s",
                                   hostlist_fold(arena, closed->down), ours)
                            : strf(arena, "none: %s", ours);
}

/*
 * What an admin should do about a pending job, by the start of its reason. NULL if it only waits
 * its turn.
 */
static const char *next_for_job(const struct diagnosis *diagnosis, const char *reason)
{
    static const struct setting advice[] = {
        { "Resources", NULL },
        { "Priority", NULL },
        { "None", NULL },
        { "BeginTime", NULL },
        { "JobArrayTaskLimit", NULL },
        { "DependencyNever", "what it depends on has failed: scancel it" },
        { "Dependency", NULL },
        { "JobHeld", "`scontrol release JOB` lets it run" },
        { "launch failed", "read slurmd's log on its node, then `scontrol release JOB`" },
        { "job requeued in held", "`scontrol release JOB` lets it run" },
        { "PartitionTimeLimit",
          "it asks for more time than MaxTime: lower its TimeLimit, or raise that" },
        { "PartitionNodeLimit",
          "it asks for more nodes than its partition allows: scale up, or resubmit it smaller" },
        { "PartitionConfig", "its partition does not allow its user's groups, or has no nodes as "
                             "large or as many as it asks for" },
        { "Partition", "its partition is closed: open it, or move the job with `scontrol update`" },
        { "BadConstraints", "no node has the features that it asks for" },
        { "Reservation", "it waits for its reservation: see `scontrol show reservation`" },
        { "Assoc", "an account's limit holds it: see `sacctmgr show assoc`" },
        { "QOS", "a QOS limit holds it: see `sacctmgr show qos`" },
    };
    if (text_after(reason, "ReqNodeNotAvail") || text_after(reason, "Nodes required")) {
        return next_for_closed_nodes(diagnosis);
    }
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (text_after(reason, advice[i].key)) {
            return advice[i].value;
        }
    }
    return "`scontrol show job JOB` says more";
}

static void diagnose_queue(struct diagnosis *diagnosis)
{
    enum {
        IDS_SHOWN = 5
    };
    struct arena *arena = diagnosis->arena;
    struct map by_reason = { 0 };
    struct strings reasons = { 0 };
    EACH (job, diagnosis->observed->seen->live.jobs) {
        struct strings *ids = map_get(&by_reason, job->reason);
        if (job->pending && !ids) {
            ids = NEW(arena, struct strings);
            map_put(arena, &by_reason, job->reason, ids);
            PUSH(arena, &reasons, job->reason);
        }
        if (job->pending) {
            PUSH(arena, ids, job->id);
        }
    }
    strings_sort_unique(&reasons);
    EACH (reason, reasons) {
        struct strings ids = *(struct strings *)map_get(&by_reason, *reason);
        const char *count = text_count(arena, ids.len, "job");
        const char *more = ids.len > IDS_SHOWN ? ", ..." : "";
        ids.len = ids.len > IDS_SHOWN ? IDS_SHOWN : ids.len;
        find(diagnosis, false, "jobs-pending", NULL,
             strf(arena, "%s pending (%s%s): %s", count, strings_join(arena, ids, ", "), more,
                  *reason),
             text_or(next_for_job(diagnosis, *reason),
                     "none: that is an ordinary wait, and `squeue --start` estimates it"));
    }
}

static void diagnose_plan(struct diagnosis *diagnosis, const struct plan *plan)
{
    size_t changes = 0;
    EACH (step, plan->steps) {
        bool missing =
            step->op == OP_MOUNT && step->nodes.len && diagnosis->observed->presence == PRESENT;
        for (size_t i = 0; missing && i < step->nodes.len; i++) {
            find(diagnosis, true, "mount-missing", step->nodes.items[i],
                 strf(diagnosis->arena, "volume %s is not mounted as the spec says: %s",
                      step->target, step->after),
                 APPLY "mounts it");
        }
        bool declared = kind_row(step->subject)->name && step->subject != SUBJECT_CLUSTER;
        changes += declared && !missing;
        changes +=
            step->op == OP_DELETE || (step->op == OP_REPLACE && !diagnosis->observed->seen->broken);
        changes += step->subject == SUBJECT_ADDON && (step->before || step->after);
    }
    if (changes) {
        find(diagnosis, false, "not-converged", NULL,
             strf(diagnosis->arena, "the cluster differs from the spec by %s",
                  text_count(diagnosis->arena, changes, "change")),
             "`sconverge plan` shows them");
    }
}

static int diagnose(struct diagnosis *diagnosis, struct session *session, struct error *err)
{
    struct arena *arena = diagnosis->arena;
    const struct provider *provider = session->provider;
    struct cluster_record record = { 0 };
    struct state *observed = NEW(arena, struct state);
    struct state *desired = NEW(arena, struct state);
    if (session_observe(session, arena, &record, observed, desired, err) < 0) {
        return -1;
    }
    diagnosis->observed = observed;
    if (provider->diagnose) {
        provider->diagnose(session->connection, arena, observed, desired, &diagnosis->findings);
    }
    if (observed->presence == ABSENT || observed->presence == FORMING) {
        if (desired->presence == PRESENT) {
            find(diagnosis, false, "not-created", NULL, "the cluster does not exist yet",
                 APPLY "creates it");
        }
        return 0;
    }
    diagnosis->closed = health_closed_nodes(arena, observed);
    diagnose_controller(diagnosis);
    diagnose_hosts(diagnosis);
    diagnose_nodes(diagnosis);
    struct plan *plan = plan_diff(arena, provider, observed, desired);
    diagnose_partitions(diagnosis, plan);
    EACH (used, session->addons) {
        used->addon->observe(used->connection, arena, observed, plan);
        used->addon->diagnose(used->connection, arena, &diagnosis->findings);
    }
    diagnose_plan(diagnosis, plan);
    diagnose_queue(diagnosis);
    return 0;
}

struct findings engine_diagnose(struct arena *arena, const struct run *run, const struct spec *spec)
{
    struct diagnosis diagnosis = { .arena = arena };
    struct session session;
    struct error err;
    if (session_open(arena, run, spec, false, &session, &err) < 0 ||
        diagnose(&diagnosis, &session, &err) < 0) {
        bool unreachable = err.kind == ERR_UNREACHABLE;
        find(&diagnosis, true, unreachable ? "unreachable" : "cannot-look", NULL,
             text_dup(arena, err.message),
             text_or(unreachable ? session.provider->if_unreachable : NULL,
                     "mend that, then run `sconverge doctor` again"));
    }
    session_close(&session);
    struct findings ordered = { 0 };
    for (int serious = 1; serious >= 0; serious--) {
        EACH (finding, diagnosis.findings) {
            if (finding->serious == serious) {
                hostlist_sort(&finding->hosts);
                PUSH(arena, &ordered, *finding);
            }
        }
    }
    return ordered;
}
