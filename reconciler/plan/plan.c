#include "plan/plan.h"

enum verdict plan_verdict(const struct plan *plan)
{
    if (plan->errors.len) {
        return VERDICT_FAILED;
    }
    return plan->steps.len ? VERDICT_PENDING : VERDICT_CONVERGED;
}

size_t plan_change_count(const struct plan *plan)
{
    size_t count = 0;
    EACH (step, plan->steps) {
        count += !step->folded;
    }
    return count;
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

const char *op_name(enum op op)
{
    static const char *const names[] = {
        [OP_CREATE] = "create",         [OP_DELETE] = "delete",
        [OP_REPLACE] = "replace",       [OP_ADOPT] = "adopt",
        [OP_SCALE] = "scale",           [OP_MOUNT] = "mount",
        [OP_UNMOUNT] = "unmount",       [OP_RECONFIGURE] = "reconfigure",
        [OP_PARTITION] = "partition",   [OP_IMAGE_UPDATE] = "image-update",
        [OP_SSH_KEYS] = "ssh-keys",     [OP_USER] = "user",
        [OP_NETWORK] = "network",       [OP_RESTART] = "restart",
        [OP_DETERMINED] = "determined", [OP_DRAIN] = "drain",
    };
    return names[op];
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
    };
    return names[reason];
}

bool step_changes_files(const struct step *step)
{
    return step->subject > SUBJECT_CLUSTER && step->subject <= SUBJECT_FILE;
}

bool step_rolls(const struct step *step)
{
    return step->method.drains && step->method.scope == SCOPE_PER_NODE &&
           step->subject != SUBJECT_SIZE && step->subject != SUBJECT_PARTITION;
}

bool step_empties_cluster(const struct step *step)
{
    return step->method.drains && step->method.scope == SCOPE_WHOLE_CLUSTER;
}

const char *step_title(struct arena *arena, const struct step *step)
{
    return strf(arena, "%s %s: %s", op_name(step->op), step->target, step->summary);
}
