#include "engine/approval.h"

#include "base/digest.h"
#include "plan/nodes.h"

struct policy policy_stricter(const struct policy *wanted, const struct policy *applied)
{
    struct policy policy = *wanted;
    policy.approval = applied->approval < policy.approval ? applied->approval : policy.approval;
    policy.jobs = applied->jobs < policy.jobs ? applied->jobs : policy.jobs;
    policy.replace = policy.replace && applied->replace;
    return policy;
}

const char *policy_loosening(struct arena *arena, const struct policy *wanted,
                             const struct policy *applied)
{
    struct strings changes = { 0 };
    if (wanted->approval > applied->approval) {
        PUSH(arena, &changes,
             strf(arena, "approval %s -> %s", impact_name(applied->approval),
                  impact_name(wanted->approval)));
    }
    if (wanted->jobs > applied->jobs) {
        PUSH(arena, &changes,
             strf(arena, "jobs %s -> %s", job_policy_name(applied->jobs),
                  job_policy_name(wanted->jobs)));
    }
    if (wanted->replace && !applied->replace) {
        PUSH(arena, &changes, "replace false -> true");
    }
    return changes.len ? strings_join(arena, changes, ", ") : NULL;
}

bool step_needs_approval(const struct step *step, const struct policy *policy, enum sight sight)
{
    /* These only finish or repair what was begun under an earlier approval. */
    if (step->folded || step->subject == SUBJECT_RESUME || step->subject == SUBJECT_UNSEEN ||
        step->subject == SUBJECT_RETIRE || step->subject == SUBJECT_STALE) {
        return false;
    }
    /* We do not make these, approved or not. */
    if (step->method.how == HOW_MANUAL || step->method.how == HOW_UNSUPPORTED) {
        return false;
    }
    return step->method.asks || step->method.impact >= policy->approval ||
           (step->method.drains && sight == SIGHT_NEVER);
}

struct request approval_request(struct arena *arena, const struct plan *plan, enum sight sight,
                                const struct policy *wanted, const struct policy *applied)
{
    struct policy policy = policy_stricter(wanted, applied);
    struct request request = { 0 };
    bool drains = false;
    EACH (step, plan->steps) {
        drains |= step->method.drains;
        if (step_needs_approval(step, &policy, sight)) {
            PUSH(arena, &request.claims,
                 strf(arena, "%s %s %s", step->goal, impact_name(step->method.impact),
                      hostlist_fold(arena, step->nodes)));
            PUSH(arena, &request.titles, step_title(arena, step));
            /* Whoever approved a step that waits for jobs has not agreed to one that cannot. */
            if (step->method.drains && sight == SIGHT_NEVER) {
                PUSH(arena, &request.claims, strf(arena, "%s blind ", step->goal));
            }
        }
    }
    const char *loosening = policy_loosening(arena, wanted, applied);
    if (drains && (policy.jobs != wanted->jobs || policy.replace != wanted->replace)) {
        PUSH(arena, &request.claims, strf(arena, "%s policy ", digest_short(arena, loosening, 32)));
        PUSH(arena, &request.titles, strf(arena, "policy: %s", loosening));
    }
    strings_sort_unique(&request.claims);
    return request;
}

const char *approval_digest(struct arena *arena, const char *cluster, struct strings claims)
{
    return digest_short(arena, strf(arena, "%s\n%s", cluster, strings_join(arena, claims, "\n")),
                        16);
}

static bool claim_covers(struct arena *arena, const char *approved, const char *claim)
{
    struct strings words[] = { strings_split(arena, approved, " "),
                               strings_split(arena, claim, " ") };
    if (words[0].len < 2 || words[1].len < 2 || !text_equal(words[0].items[0], words[1].items[0]) ||
        !text_equal(words[0].items[1], words[1].items[1])) {
        return false;
    }
    struct strings nodes[2] = { 0 };
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        struct error malformed;
        if (words[i].len > 2 &&
            hostlist_expand(arena, words[i].items[2], &nodes[i], &malformed) < 0) {
            return false;
        }
        hostlist_sort(&nodes[i]);
    }
    return !nodes_without(arena, nodes[1], nodes[0]).len;
}

bool approval_covers(struct strings approved, struct strings claims)
{
    SCOPED_ARENA(arena);
    EACH (claim, claims) {
        bool covered = false;
        EACH (each, approved) {
            covered = covered || claim_covers(arena, *each, *claim);
        }
        if (!covered) {
            return false;
        }
    }
    return true;
}
