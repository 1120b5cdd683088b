/*
 * Trying files that Slurm has refused can crash slurmctld, or take a node out of service. So a
 * service keeps such a failure until the spec or the cluster changes, or a person asks again.
 */
#include "base/digest.h"
#include "engine/snapshot.h"
#include "slurm/conf_render.h"

int rejections_recall(struct session *session, struct error *err)
{
    struct cluster_record record = { 0 };
    if (!session->run->unattended || !session->context.writing || session->purpose.request ||
        session->purpose.resolving || session->attempts.failures.len) {
        return 0;
    }
    if (cluster_record_load(session->store, session->arena, session->spec->name, &record, err) <
        0) {
        return -1;
    }
    EACH (failure, record.failures) {
        if (failure->rejected && text_equal(record.tried, session->spec_digest)) {
            PUSH(session->arena, &session->attempts.failures, *failure);
        }
    }
    return 0;
}

/*
 * A digest of all that decides whether Slurm accepts new files. Jobs, drains and the reachability
 * of hosts are left out.
 */
static const char *cluster_digest(struct arena *arena, const struct state *observed)
{
    struct strings parts = { 0 };
    PUSH(arena, &parts, conf_render(arena, &observed->conf));
    PUSH(arena, &parts, text_or(settings_get(observed->seen->live.config, "SLURM_VERSION"), ""));
    EACH (item, observed->items) {
        PUSH(arena, &parts, strf(arena, "%s %s", item->id, text_or(item->value, "")));
    }
    return digest_short(arena, strings_join(arena, parts, "\n"), 32);
}

static bool is_still_planned(const struct plan *plan, const struct failed_attempt *failure)
{
    EACH (step, plan->steps) {
        if (strings_contain(failure->goals, step->goal)) {
            return true;
        }
    }
    return false;
}

/*
 * Takes the start of slurmctld out of the failure's goals, so that a stopped slurmctld is started
 * even though a load with that step was refused.
 */
static void spare_controller(struct arena *arena, const struct plan *plan,
                             struct failed_attempt *failure)
{
    struct strings goals = { 0 };
    EACH (goal, failure->goals) {
        bool of_controller = false;
        EACH (step, plan->steps) {
            of_controller |= step->subject == SUBJECT_CONTROLLER && step->op == OP_RESTART &&
                             text_equal(step->goal, *goal);
        }
        if (!of_controller) {
            PUSH(arena, &goals, *goal);
        }
    }
    failure->goals = goals;
}

void rejections_review(struct session *session, struct arena *arena, struct snapshot *snapshot)
{
    const char *cluster = NULL;
    size_t kept = 0;
    bool any = false;
    EACH (failure, session->attempts.failures) {
        if (failure->rejected && snapshot->observed.seen->visibility != VISIBILITY_LOST) {
            cluster = cluster ? cluster : cluster_digest(arena, &snapshot->observed);
            bool changed = (failure->cluster && !text_equal(failure->cluster, cluster)) ||
                           !is_still_planned(snapshot->plan, failure);
            if (changed && session->run->unattended && !attempts_any(&session->attempts)) {
                continue;
            }
            /* What we have changed ourselves since then is no reason to try again. */
            failure->cluster = text_dup(session->arena, cluster);
        }
        if (failure->rejected && !attempts_any(&session->attempts)) {
            spare_controller(session->arena, snapshot->plan, failure);
        }
        any |= failure->rejected;
        session->attempts.failures.items[kept++] = *failure;
    }
    session->attempts.failures.len = kept;
    if (any && session->run->unattended) {
        PUSH(arena, &snapshot->plan->notes,
             strf(arena,
                  "the service does not try the refused change again until the spec or the cluster "
                  "changes: to try it now, run `sconverge resolve --cluster %s`, `apply` or `sync`",
                  session->spec->name));
    }
}
