#include "plan/plan.h"

#include "base/digest.h"
#include "slurm/hostlist.h"

enum verdict plan_verdict(const struct plan *plan)
{
    if (plan->errors.len) {
        return VERDICT_FAILED;
    }
    return plan->steps.len || plan->unsettled ? VERDICT_PENDING : VERDICT_CONVERGED;
}

void plan_add_error(struct arena *arena, struct plan *plan, const char *message)
{
    if (!strings_contain(plan->errors, message)) {
        PUSH(arena, &plan->errors, text_dup(arena, message));
    }
}

void plan_fail_step(struct arena *arena, struct plan *plan, struct step *step, const char *message)
{
    step->failure = message;
    plan_add_error(arena, plan, message);
}

const char *job_effect_name(enum job_effect effect)
{
    static const char *const names[] = {
        [EFFECT_WAITS] = "waits",
        [EFFECT_ENDED] = "ended",
        [EFFECT_STRANDED] = "stranded",
    };
    return names[effect];
}

const char *hold_reason_name(enum hold_reason reason)
{
    static const char *const names[] = {
        [HOLD_NONE] = "none",
        [HOLD_JOBS] = "jobs",
        [HOLD_WINDOW] = "window",
        [HOLD_APPROVAL] = "approval",
        [HOLD_MANUAL] = "manual",
        [HOLD_PAUSED] = "paused",
        [HOLD_UNREACHABLE] = "unreachable",
        [HOLD_PROVIDER] = "provider",
        [HOLD_SOAK] = "soak",
        [HOLD_AFTER] = "after",
        [HOLD_BEHIND] = "behind",
    };
    return names[reason];
}

const char *step_goal(struct arena *arena, const struct step *step, const char *aim)
{
    /* Stored approvals and journal entries hash these numbers, so they never change. */
    static const int verb_numbers[VERB_COUNT] = {
        [VERB_ADD] = 0, [VERB_CHANGE] = 1, [VERB_REMOVE] = 2
    };
    return digest_short(
        arena, strf(arena, "%s\n%d\n%s", op_name(step->op), verb_numbers[step->verb], aim), 32);
}

bool step_changes_files(const struct step *step)
{
    return kind_has(step->subject, KIND_IN_FILES);
}

bool step_drains_resource(const struct step *step)
{
    return step->method.drains && step->method.scope == SCOPE_RESOURCE;
}

bool step_awaits_other_cluster(const struct step *step)
{
    bool mends = kind_has(step->subject, KIND_NEEDS_NO_APPROVAL) ||
                 step->subject == SUBJECT_DAEMON || step->subject == SUBJECT_CONTROLLER ||
                 step->subject == SUBJECT_RESTART;
    return step->folded || (!step->method.revokes && !mends);
}

bool step_needs_window(const struct step *step)
{
    return !step->method.revokes && step->method.impact >= IMPACT_SERVICE;
}

bool step_rolls(const struct step *step)
{
    return step->method.drains && !step_drains_resource(step) && !step_empties_cluster(step) &&
           step->subject != SUBJECT_SIZE && step->subject != SUBJECT_PARTITION &&
           !step->method.together;
}

bool step_empties_cluster(const struct step *step)
{
    bool nameless = !step->nodes.len && step->subject != SUBJECT_PARTITION;
    return step->method.drains && !step_drains_resource(step) &&
           (step->method.scope == SCOPE_WHOLE_CLUSTER || nameless);
}

bool step_goes_alone(const struct step *step)
{
    return step->method.staged && step->verb == VERB_REMOVE &&
           (step->subject == SUBJECT_PARTITION || step->subject == SUBJECT_SIZE);
}

const char *step_title(struct arena *arena, const struct step *step)
{
    return strf(arena, "%s %s: %s", op_name(step->op), step->target,
                text_or(step->brief, step->summary));
}

const char *step_title_on(struct arena *arena, const struct step *step, struct strings nodes)
{
    const char *names = hostlist_fold(arena, nodes);
    struct step part = *step;
    if (!nodes.len || step->subject == SUBJECT_CLUSTER) {
        return step_title(arena, step);
    }
    if (text_equal(step->target, hostlist_fold(arena, step->nodes))) {
        part.target = names;
    } else if (step->subject != SUBJECT_SIZE) {
        return strf(arena, "%s, on %s", step_title(arena, step), names);
    } else if (nodes.len < step->nodes.len) {
        part.brief = strf(arena, "%s %s", step->verb == VERB_ADD ? "add" : "remove", names);
    }
    return step_title(arena, &part);
}
