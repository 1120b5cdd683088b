#include "tir/preview.h"

#include "tir/actions.h"
#include "tir/catalogue.h"

bool tir_step_creates(const struct step *step)
{
    return step->op == OP_CREATE || step->op == OP_REPLACE;
}

/* Deleting frees nodes of the cluster's own plan only. */
static int check_capacity(struct tir *tir, struct arena *arena, const struct state *observed,
                          struct error *err)
{
    struct node_type type = tir->spec->sets.items[0].type;
    bool sold_out = false;
    if (tir_find_plan(tir->client, arena, &type, &sold_out, err) < 0) {
        return -1;
    }
    return sold_out && !observed->broken && type.id != observed->pools.items[0].type.id
               ? fail(err, ERR_PROVIDER,
                      "TIR has no free nodes of the new plan, so the cluster is kept: try later")
               : 0;
}

/* Either order would pay for the wrong nodes: more of the old plan, or a term for the old size. */
static void refuse_mixed_purchase(struct arena *arena, const struct spec *spec, struct plan *plan)
{
    struct step *size = NULL;
    struct step *type = NULL;
    EACH (step, plan->steps) {
        size = !step->folded && step->subject == SUBJECT_SIZE ? step : size;
        type = !step->folded && step->subject == SUBJECT_NODE ? step : type;
    }
    if (!size || !type) {
        return;
    }
    struct step *const paying[] = {
        size->verb == VERB_ADD ? size : NULL,
        spec->sets.items[0].type.billing != BILLING_HOURLY ? type : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(paying); i++) {
        if (paying[i] && paying[i]->method.how != HOW_UNSUPPORTED) {
            plan_fail_step(arena, plan, paying[i],
                           strf(arena,
                                "%s: that could pay for the wrong nodes while the plan and the "
                                "size both differ: finish one change first",
                                step_title(arena, paying[i])));
        }
    }
}

int tir_preview(struct tir *tir, struct arena *arena, const struct state *observed,
                struct plan *plan, struct error *err)
{
    double limit = tir->spec->policy.max_hourly_cost;
    refuse_mixed_purchase(arena, tir->spec, plan);
    EACH (step, plan->steps) {
        SCOPED(json_t) *body = NULL;
        bool buys =
            tir_step_creates(step) || (step->subject == SUBJECT_SIZE && step->verb == VERB_ADD);
        bool names = step->subject == SUBJECT_IMAGE || step->subject == SUBJECT_NETWORK;
        int status = 0;
        if (step->method.how != HOW_NATIVE || observed->busy) {
            continue;
        }
        if (buys && limit >= 0 && plan->cost.known && plan->cost.after > limit) {
            status = fail(err, ERR_INVALID,
                          "at TIR's price that is %.2f an hour, above policy.maxHourlyCost",
                          plan->cost.after);
        } else if (step->op == OP_REPLACE && check_capacity(tir, arena, observed, err) < 0) {
            status = -1;
        } else if (tir_step_creates(step)) {
            status = tir_creation_body(tir->client, tir->spec, false, &body, err);
        } else if (names) {
            status = tir_action_body(tir->client, tir->spec, step, &body, err);
        }
        if (status < 0 && err->kind == ERR_UNREACHABLE) {
            return -1;
        }
        if (status < 0) {
            plan_fail_step(arena, plan, step,
                           strf(arena, "%s: %s", step_title(arena, step), err->message));
        }
    }
    return 0;
}
