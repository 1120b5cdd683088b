/*
 * policy.after: a cluster takes a commit only once another has run it well for the soak time. That
 * is judged by the spec which the commit gives the other cluster. So a commit that leaves that spec
 * as it was need not soak again, and one that the other cluster never ran has not soaked at all.
 */
#include "spec/after.h"
#include "base/clock.h"
#include "engine/snapshot.h"

/* Why a cluster that has converged does not count as running well; or NULL. */
static const char *find_trouble(struct arena *arena, const struct state *observed)
{
    if (observed->presence != PRESENT) {
        return "it does not exist";
    }
    if (observed->seen->check_failing) {
        return "one of its checks fails";
    }
    size_t closed = 0;
    EACH (node, observed->seen->live.nodes) {
        if (!(node->flags & (NODE_DRAIN | NODE_DOWN | NODE_FAIL | NODE_NOT_RESPONDING))) {
            continue;
        }
        closed++;
        if (text_starts_with_any(text_or(node->reason, ""), ARGV("Prolog error", "Epilog error"))) {
            return strf(arena, "Slurm has drained %s (%s)", node->name, node->reason);
        }
    }
    return closed && closed == observed->seen->live.nodes.len ? "no node is in service" : NULL;
}

/* Ends a stretch of running well at the last pass that saw it so. */
static int end_stretch(struct session *session, struct arena *arena,
                       struct cluster_progress *progress, struct error *err)
{
    struct last_pass last;
    if (progress_last_pass(session->store, arena, session->spec->name, &last, err) < 0) {
        return -1;
    }
    if (last.time - progress->well_since > progress->longest_well) {
        progress->longest_well = last.time - progress->well_since;
    }
    progress->well_since = 0;
    return 0;
}

int after_note_unseen(struct session *session, int64_t now, struct error *err)
{
    SCOPED_ARENA(arena);
    struct last_pass last;
    if (!session->progress.well_since) {
        return 0;
    }
    if (progress_last_pass(session->store, arena, session->spec->name, &last, err) < 0) {
        return -1;
    }
    session->progress.well_since += last.time && now > last.time ? now - last.time : 0;
    return progress_save(session->store, session->spec->name, &session->progress, err);
}

int after_note_health(struct session *session, struct arena *arena, const struct snapshot *snapshot,
                      struct error *err)
{
    const struct plan *plan = snapshot->plan;
    const struct cluster_progress was = session->progress;
    struct cluster_progress *progress = &session->progress;
    bool converged = plan_verdict(plan) == VERDICT_CONVERGED;
    const char *trouble = converged ? find_trouble(arena, &snapshot->observed) : NULL;
    bool unwell = trouble || plan->errors.len;
    EACH (step, plan->steps) {
        unwell |= step->subject != SUBJECT_RESTART;
    }
    if (!converged && !unwell) {
        return after_note_unseen(session, plan->time, err);
    }
    if (converged && !text_equal(progress->converged, session->spec_digest)) {
        progress->converged = session->spec_digest;
        progress->well_since = progress->longest_well = 0;
    }
    if (converged && !session->revision && snapshot->record.applied_revision) {
        progress->before_edits = text_dup(session->arena, snapshot->record.applied_revision);
    }
    if (unwell && progress->well_since && end_stretch(session, arena, progress, err) < 0) {
        return -1;
    }
    if (converged && !unwell && !progress->well_since) {
        progress->well_since = plan->time;
    }
    progress->trouble = text_dup(session->arena, trouble);
    bool same = text_equal(was.converged, progress->converged) &&
                text_equal(was.before_edits, progress->before_edits) &&
                text_equal(was.trouble, trouble) && was.well_since == progress->well_since;
    return same ? 0 : progress_save(session->store, session->spec->name, progress, err);
}

static const char *judge(struct arena *arena, const struct committed_cluster *wanted,
                         const struct cluster_progress *progress, const struct last_pass *last,
                         int64_t soak_seconds)
{
    if (!wanted->digest) {
        return wanted->path ? "its spec is invalid" : "it is not among the specs";
    }
    if (!last->time) {
        return "it has had no pass with this state folder";
    }
    if (last->failed) {
        return "its last pass failed";
    }
    if (!text_equal(wanted->digest, progress->converged)) {
        return "it has yet to converge";
    }
    if (!last->converged || !progress->well_since) {
        return text_or(progress->trouble, "it has drifted, or is being changed");
    }
    /* Time alone is not enough: a pass must have seen it well when the time was up. */
    int64_t due = progress->well_since + soak_seconds;
    if (last->time >= due || progress->longest_well >= soak_seconds) {
        return NULL;
    }
    return strf(arena, "if it stays well, that is at its first pass from %s on",
                time_format_utc(arena, due));
}

/*
 * A service stores each cluster's last good spec, so ours can be from an earlier commit than the
 * other cluster's. What has soaked there may then be a revert of the very change that we would
 * make.
 */
static int check_same_commit(const struct session *session, struct arena *arena, const char **state,
                             struct error *err)
{
    const struct run_commit *commit = &session->run->commit;
    struct committed_cluster ours;
    if (!commit->origin) {
        return 0;
    }
    if (run_commit_find(commit, session->store, arena, session->spec->name, &ours, err) < 0) {
        return -1;
    }
    if (!text_equal(ours.digest, session->spec_digest)) {
        *state = ours.digest ? "a newer commit has come"
                             : "it has gone on to a commit with no valid spec for this cluster";
    }
    return 0;
}

/* Leaves *why as it is if there is nothing to wait for. */
static int check_one(const struct session *session, struct arena *arena, const struct after *after,
                     const char **why, struct error *err)
{
    struct committed_cluster wanted;
    struct cluster_progress progress = { 0 };
    struct last_pass last = { 0 };
    if (!after->cluster) {
        return 0;
    }
    if (run_commit_find(&session->run->commit, session->store, arena, after->cluster, &wanted,
                        err) < 0 ||
        (session->store &&
         (progress_load(session->store, arena, after->cluster, &progress, err) < 0 ||
          progress_last_pass(session->store, arena, after->cluster, &last, err) < 0))) {
        return -1;
    }
    const char *state = judge(arena, &wanted, &progress, &last, after->soak_seconds);
    if (!state && check_same_commit(session, arena, &state, err) < 0) {
        return -1;
    }
    if (state) {
        *why = strf(arena, "waits until %s: %s", after_describe(arena, after), state);
    }
    return 0;
}

static bool is_ordered(const struct session *session, const struct snapshot *snapshot)
{
    return session->spec->policy.after.cluster || snapshot->record.policy.after.cluster;
}

bool after_applies(const struct session *session, const struct snapshot *snapshot)
{
    /* Undoing drift does not wait, nor does a revert of an unfinished change, nor finishing one. */
    return is_ordered(session, snapshot) &&
           !text_equal(snapshot->record.settled, session->spec_digest) &&
           !text_equal(session->progress.converged, session->spec_digest) &&
           !text_equal(session->progress.released, session->spec_digest);
}

int after_check(struct session *session, struct arena *arena, struct snapshot *snapshot,
                struct decide_input *input, struct error *err)
{
    const struct run_commit *commit = &session->run->commit;
    bool waits = false;
    EACH (step, snapshot->plan->steps) {
        waits |= step_awaits_other_cluster(step);
    }
    if (!waits || !session_converges(session) || (!commit->origin && !commit->clusters.len) ||
        !after_applies(session, snapshot)) {
        return 0;
    }
    const struct after *wanted = &session->spec->policy.after;
    const struct after *applied = &snapshot->record.policy.after;
    const char *why = NULL;
    if (after_is_looser(wanted, applied) && check_one(session, arena, applied, &why, err) < 0) {
        return -1;
    }
    if (why) {
        why = strf(arena, "%s. The spec loosens policy.after, which counts once this is done", why);
    } else if (check_one(session, arena, wanted, &why, err) < 0) {
        return -1;
    }
    if (why && session->run->follows_repository) {
        input->after = why;
    } else if (why) {
        PUSH(arena, &snapshot->plan->notes,
             strf(arena, "`apply` does not heed policy.after, but a service %s", why));
    }
    return 0;
}

int after_note_start(struct session *session, const struct snapshot *snapshot, struct error *err)
{
    bool begins = false;
    EACH (operation, snapshot->decision.operations) {
        EACH (step, operation->steps) {
            begins |= step_awaits_other_cluster(*step);
        }
    }
    if (!begins || !is_ordered(session, snapshot) ||
        text_equal(session->progress.released, session->spec_digest)) {
        return 0;
    }
    session->progress.released = session->spec_digest;
    return progress_save(session->store, session->spec->name, &session->progress, err);
}
