#include "plan/addon.h"

const struct provider *const *providers_with_addon(struct arena *arena,
                                                   const struct provider *const *providers,
                                                   const struct addon *addon)
{
    struct {
        VEC(const struct provider *);
    } table = { 0 };
    for (; *providers; providers++) {
        struct provider *provider = NEW(arena, struct provider);
        *provider = **providers;
        provider->addon = addon;
        PUSH(arena, &table, provider);
    }
    PUSH(arena, &table, NULL);
    return table.items;
}

const struct addon *addon_of(const struct provider *provider, const struct spec *spec)
{
    const struct addon *addon = provider->addon;
    return addon && spec->state == SPEC_PRESENT && addon->is_used(spec) ? addon : NULL;
}

struct step *addon_add_step(struct arena *arena, struct plan *plan, struct step step,
                            const char *goal)
{
    step.subject = SUBJECT_ADDON;
    step.goal = step_goal(arena, &step, goal);
    PUSH(arena, &plan->steps, step);
    return &plan->steps.items[plan->steps.len - 1];
}

const struct step *addon_foundation(const struct plan *plan)
{
    EACH (step, plan->steps) {
        bool nameable = step->subject == SUBJECT_PARTITION || step->subject == SUBJECT_VOLUME ||
                        step->subject == SUBJECT_USER;
        if (step->subject <= SUBJECT_CONTROLLER || (nameable && step->verb == VERB_ADD)) {
            return step;
        }
    }
    return NULL;
}

const struct step *addon_step_awaits(const struct plan *plan, const struct step *step)
{
    EACH (other, plan->steps) {
        if (step->method.follows && other->subject == SUBJECT_ADDON && !other->method.follows) {
            return other;
        }
    }
    return step->verb == VERB_REMOVE ? NULL : addon_foundation(plan);
}
