/* Holds each step that would end or strand a job, until that job is gone or is approved. */
#include "base/clock.h"
#include "decide/approval.h"
#include "decide/round.h"
#include "plan/job_effects.h"

static const char *describe_harm(struct arena *arena, struct job_refs jobs)
{
    size_t pending = 0;
    EACH (job, jobs) {
        pending += (*job)->pending;
    }
    struct strings parts = { 0 };
    if (jobs.len > pending) {
        PUSH(arena, &parts, strf(arena, "end %s", text_count(arena, jobs.len - pending, "job")));
    }
    if (pending) {
        PUSH(arena, &parts, strf(arena, "strand %s", text_count(arena, pending, "job")));
    }
    return strings_join(arena, parts, " and ");
}

/*
 * On a busy cluster, new jobs can arrive faster than a person approves them. If the last approval
 * had the "stop" claim, keep new jobs out for a while: drain the partitions of jobs that would be
 * ended, and close those of jobs that would be stranded. Returns whether it does so.
 */
static bool stop_new_jobs(struct round *round, struct job_refs unapproved)
{
    struct arena *arena = round->arena;
    const struct decide_input *input = round->input;
    const char *thing = approval_stop_of(input->approved_claims);
    if (!thing) {
        return false;
    }
    PUSH(arena, &round->decision.waits, thing);
    if (round_waited_seconds(round, thing) >= STOP_NEW_JOBS_SECONDS) {
        return false;
    }
    struct strings of_running = { 0 };
    EACH (job, unapproved) {
        strings_append(arena, (*job)->pending ? &round->stopped_partitions : &of_running,
                       (*job)->partitions);
    }
    strings_sort_unique(&round->stopped_partitions);
    EACH (partition, round->observed->conf.partitions) {
        if (strings_contain(of_running, partition->name)) {
            round_drain(round, partition->nodes, "no new jobs until a change is approved");
        }
    }
    return true;
}

static void hold_for_jobs(struct round *round, struct step_work *task, const struct map *approved)
{
    struct arena *arena = round->arena;
    const struct decide_input *input = round->input;
    struct step *step = task->step;
    struct job_refs unapproved = { 0 };
    EACH (job, step->jobs) {
        if (job->effect != EFFECT_WAITS &&
            !map_get(approved, approval_job_claim(arena, step, job))) {
            PUSH(arena, &unapproved, job);
        }
    }
    if (!unapproved.len) {
        return;
    }
    const char *detail = strf(arena, "would %s, so it waits for them or for approval",
                              describe_harm(arena, unapproved));
    if (task->open && stop_new_jobs(round, unapproved)) {
        detail = strf(arena, "%s; new jobs are stopped for up to %s", detail,
                      duration_format(arena, STOP_NEW_JOBS_SECONDS));
    }
    /* Under `approval: jobs`, no job is evicted for a step that nobody has approved. */
    if (task->open && step->method.impact < input->policy.approval) {
        round_wait(round, strf(arena, "step %s", step->goal), unapproved, true);
        detail = round_with_deadline(round, detail);
    }
    round_hold(step, HOLD_JOBS, detail);
    task->open = task->finishing = false;
}

/* Keeps the partitions closed that stop_new_jobs chose, and holds the steps that would open them.
 */
static void close_partitions(struct round *round)
{
    EACH (name, round->stopped_partitions) {
        const struct conf_partition *partition = conf_find_partition(&round->observed->conf, *name);
        if (partition && partition->mark == MARK_NONE &&
            text_equal(partition_file_state(round->arena, partition), "UP") &&
            !state_admin_closure(round->arena, round->observed, partition)) {
            PUSH(round->arena, &round->staging.closing, *name);
        }
    }
    EACH (task, round->tasks) {
        struct step *step = task->step;
        if (step->subject != SUBJECT_PARTITION || step->verb != VERB_CHANGE) {
            continue;
        }
        enum hold_reason hold = step->hold.reason;
        if (strings_contain(round->stopped_partitions, step->target)) {
            round_hold(step, HOLD_JOBS, "waits while new jobs are stopped for an approval");
            task->open = task->finishing = false;
        } else if (conf_find_partition(&round->observed->conf, step->target)->mark ==
                       MARK_CLOSING &&
                   round->observed->seen->visibility == VISIBILITY_FULL &&
                   (hold == HOLD_JOBS || hold == HOLD_WINDOW || hold == HOLD_APPROVAL)) {
            /*
             * We closed this partition. Open it again now, even though the rest of its step is
             * held.
             */
            PUSH(round->arena, &round->staging.opening, step->target);
        }
    }
}

/*
 * While jobs cannot be seen, hold each step that could harm one. If slurmctld is down, a step that
 * could only strand jobs goes ahead, since it may be what lets slurmctld start.
 */
static void hold_while_unknown(struct round *round, struct step_work *task)
{
    const struct state *observed = round->observed;
    enum job_effect worst =
        job_effect_at_worst(round->arena, observed, round->input->desired, task->step);
    if (worst == EFFECT_ENDED || (worst == EFFECT_STRANDED && !observed->seen->controller_down)) {
        round_hold_while_jobs_unknown(round, task->step);
        task->open = task->finishing = false;
    }
}

void job_gate_apply(struct round *round)
{
    const struct state *observed = round->observed;
    struct map approved = { 0 };
    EACH (claim, round->input->approved_claims) {
        map_put(round->arena, &approved, *claim, *claim);
    }
    bool unknown =
        observed->presence == PRESENT && (observed->seen->visibility == VISIBILITY_NO_JOBS ||
                                          observed->seen->visibility == VISIBILITY_LOST);
    EACH (task, round->tasks) {
        if (unknown) {
            hold_while_unknown(round, task);
        } else {
            hold_for_jobs(round, task, &approved);
        }
    }
    close_partitions(round);
}

/*
 * The ready steps alone may harm a job although the whole plan does not. For example, a feature
 * leaves old nodes, and the new nodes that get it have yet to join. Such steps wait for the rest.
 */
bool job_gate_hold_partial(struct round *round)
{
    struct step_refs ready = { 0 };
    const struct step_work *waiting = NULL;
    EACH (task, round->tasks) {
        if (task->ready) {
            PUSH(round->arena, &ready, task->step);
        } else if (!waiting && step_changes_files(task->step) && !step_goes_alone(task->step)) {
            waiting = task;
        }
    }
    if (!waiting || !ready.len) {
        return false;
    }
    const struct jobs *harmed =
        job_effects_of_steps(round->arena, round->observed, round->input->desired, ready);
    bool held = false;
    size_t next = 0;
    EACH (task, round->tasks) {
        size_t count = task->ready && next < ready.len ? harmed[next++].len : 0;
        /* A step that rolls passes through such states by design, one node at a time. */
        if (count > task->step->jobs.len && !task->step->method.drains) {
            round_hold_behind(round, task, waiting->step);
            held = true;
        }
    }
    return held;
}
