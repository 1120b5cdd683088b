#include "plan/job_effects.h"

#include "plan/job_rules.h"
#include "plan/nodes.h"
#include "plan/target.h"

static struct side side_of(struct arena *arena, const struct state *state)
{
    return (struct side){ .state = state,
                          .partitions = conf_index_partitions(arena, &state->conf),
                          .out_of_use = effect_nodes_out_of_use(arena, &state->conf) };
}

struct jobs job_effects_of_target(struct arena *arena, const struct state *observed,
                                  const struct state *target)
{
    SCOPED_ARENA(scratch);
    struct job_change change = {
        .arena = scratch,
        .observed = observed,
        .before = side_of(scratch, observed),
        .after = side_of(scratch, target),
    };
    struct jobs harmed = { 0 };
    job_find_preemptors(&change);
    EACH (each, observed->seen->live.jobs) {
        struct job job = *each;
        job.effect = job.pending ? EFFECT_STRANDED : EFFECT_ENDED;
        job.cause = text_dup(arena, (job.pending ? job_stranded_by : job_ended_by)(&change, each));
        if (job.cause) {
            PUSH(arena, &harmed, job);
        }
    }
    return harmed;
}

static bool is_judged(const struct step *step)
{
    bool removes = step->verb == VERB_REMOVE &&
                   (step->subject == SUBJECT_SIZE || step->subject == SUBJECT_PARTITION);
    return step_changes_files(step) && step->subject != SUBJECT_CONTROLLER && !removes &&
           !step->folded && step->method.how != HOW_UNSUPPORTED;
}

struct trial {
    const struct state *observed, *desired;
    struct step_refs steps;
};

/*
 * The jobs that are harmed if the steps from `first` up to `end` are made, leaving out step
 * `except`.
 */
static struct jobs harmed_by(struct arena *arena, const struct trial *trial, size_t first,
                             size_t end, size_t except)
{
    SCOPED_ARENA(scratch);
    struct advance advance = { 0 };
    for (size_t i = first; i < end; i++) {
        struct step *step = trial->steps.items[i];
        if (i != except && is_judged(step)) {
            PUSH(scratch, &advance.steps, step);
            strings_append(scratch, &advance.nodes, step->nodes);
        }
    }
    hostlist_sort(&advance.nodes);
    return job_effects_of_target(arena, trial->observed,
                                 target_make(scratch, trial->observed, trial->desired, &advance));
}

static struct map index_jobs(struct arena *arena, struct jobs jobs)
{
    struct map index = { 0 };
    EACH (job, jobs) {
        map_put(arena, &index, job->id, job);
    }
    return index;
}

/* A step that drains waits until the job has ended by itself. */
static bool waits_for(const struct step *step, const struct job *job)
{
    return job->pending ? step->method.loses_queue
                        : step_empties_cluster(step) ||
                              (step->method.drains && nodes_overlap(job->nodes, step->nodes));
}

struct jobs *job_effects_of_steps(struct arena *arena, const struct state *observed,
                                  const struct state *desired, struct step_refs steps)
{
    const struct trial trial = { observed, desired, steps };
    struct jobs *lists = NEW_ARRAY(arena, struct jobs, steps.len);
    bool any = false;
    EACH (step, steps) {
        any |= is_judged(*step);
    }
    if (!any || !observed->seen->live.jobs.len) {
        return lists;
    }
    struct jobs harmed = harmed_by(arena, &trial, 0, steps.len, SIZE_MAX);
    struct map blamed = { 0 };
    for (size_t i = 0; harmed.len && i < steps.len; i++) {
        if (!is_judged(steps.items[i])) {
            continue;
        }
        /* A step is a cause if it is enough alone, or if the others need it, as PreemptMode needs
         * PreemptType. */
        struct map alone = index_jobs(arena, harmed_by(arena, &trial, i, i + 1, SIZE_MAX));
        struct map without = index_jobs(arena, harmed_by(arena, &trial, 0, steps.len, i));
        EACH (job, harmed) {
            const struct job *own = map_get(&alone, job->id);
            if (own || !map_get(&without, job->id)) {
                map_put(arena, &blamed, job->id, job);
                if (!waits_for(steps.items[i], job)) {
                    PUSH(arena, &lists[i], own ? *own : *job);
                }
            }
        }
    }
    /* Where two groups of steps are each enough, the step that completes the first is the cause. */
    for (size_t i = 0; blamed.len < harmed.len && i < steps.len; i++) {
        struct map so_far = index_jobs(arena, harmed_by(arena, &trial, 0, i + 1, SIZE_MAX));
        EACH (job, harmed) {
            if (!map_get(&blamed, job->id) && map_get(&so_far, job->id)) {
                map_put(arena, &blamed, job->id, job);
                PUSH(arena, &lists[i], *job);
            }
        }
    }
    return lists;
}

static void add_by_own_test(struct arena *arena, const struct state *observed, struct step *step)
{
    if (!step->job_tests.harms || step->folded) {
        return;
    }
    EACH (each, observed->seen->live.jobs) {
        struct job job = *each;
        job.effect = job.pending ? EFFECT_STRANDED : EFFECT_ENDED;
        job.cause = step->job_tests.harms(arena, observed, step, each);
        if (job.cause) {
            PUSH(arena, &step->jobs, job);
        }
    }
}

void job_effects_add(struct arena *arena, const struct state *observed, struct plan *plan)
{
    struct step_refs steps = { 0 };
    EACH (step, plan->steps) {
        PUSH(arena, &steps, step);
        add_by_own_test(arena, observed, step);
        if (observed->seen->visibility == VISIBILITY_NEVER && !step->method.drains &&
            step->method.impact < IMPACT_JOBS &&
            job_effect_at_worst(arena, observed, plan->to, step) == EFFECT_ENDED) {
            step->method.asks = true;
            step->method.note = text_or(step->method.note, "may end jobs, and we cannot see them");
        }
    }
    const struct jobs *lists = job_effects_of_steps(arena, observed, plan->to, steps);
    for (size_t i = 0; i < steps.len; i++) {
        EACH (job, lists[i]) {
            PUSH(arena, &steps.items[i]->jobs, *job);
        }
    }
}

static bool harms_a_job(const struct step *step)
{
    EACH (job, step->jobs) {
        if (job->effect != EFFECT_WAITS) {
            return true;
        }
    }
    return false;
}

void job_effects_raise_impact(struct plan *plan)
{
    EACH (step, plan->steps) {
        if (harms_a_job(step) && step->method.impact < IMPACT_JOBS) {
            step->method.impact = IMPACT_JOBS;
            /*
             * The note of a step that loads slurm.conf says "jobs keep running", which is no longer
             * true.
             */
            step->method.note = step->method.staged ? NULL : step->method.note;
        }
    }
}
