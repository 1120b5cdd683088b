#include "engine/look.h"

/* A digest from the command line counts if the request that it was shown for covers today's. */
static int approve_from_command_line(struct session *session, struct arena *arena,
                                     struct look *look, const struct request *request,
                                     struct error *err)
{
    EACH (digest, session->run->approvals) {
        const char *cluster = NULL;
        struct request shown = { 0 };
        if (memory_find_request(session->store, arena, *digest, &cluster, &shown, err) < 0) {
            if (err->kind != ERR_NOT_FOUND) {
                return -1;
            }
        } else if (text_equal(cluster, session->spec->name) &&
                   approval_covers(shown.claims, request->claims)) {
            look->memory.approved = shown.claims;
            return session->context.writing
                       ? memory_approve(session->store, &session->signature, *digest, &shown, err)
                       : 0;
        }
    }
    return 0;
}

/* An approval is used up when nothing needs one, and lapses when something that it lacks does. */
static int check_approval(struct session *session, struct arena *arena, struct look *look,
                          const struct request *request, bool *approved, struct error *err)
{
    const char *name = session->spec->name;
    *approved = session->destroying || approval_covers(look->memory.approved, request->claims);
    if (!*approved) {
        look->plan->digest = approval_digest(arena, name, request->claims);
        if ((!session->store &&
             store_open(session->context.state_dir, true, &session->store, err) < 0) ||
            memory_save_request(session->store, name, look->plan->digest, request, err) < 0 ||
            approve_from_command_line(session, arena, look, request, err) < 0) {
            return -1;
        }
        *approved = approval_covers(look->memory.approved, request->claims);
    }
    if (*approved) {
        look->plan->digest = NULL;
    }
    if (!session->context.writing || (*approved && request->claims.len)) {
        return 0;
    }
    return memory_forget_requests(session->store, name, look->plan->digest, err);
}

static struct policy above_floor(const struct run *run, struct policy policy)
{
    policy.approval = run->min_approval < policy.approval ? run->min_approval : policy.approval;
    return policy;
}

static enum pauser find_pauser(const struct session *session, const struct memory *memory)
{
    const struct policy *policy = &session->spec->policy;
    if (session->destroying) {
        return PAUSED_BY_NOTHING;
    }
    if (memory->pause.reason) {
        return PAUSED_BY_COMMAND;
    }
    bool only_drift = text_equal(memory->settled, session->spec_digest);
    if (only_drift && session->run->unattended && !policy->self_heal) {
        return PAUSED_BY_SELF_HEAL;
    }
    return policy->paused ? PAUSED_BY_POLICY : PAUSED_BY_NOTHING;
}

static const char *why_paused(struct arena *arena, enum pauser pauser, const struct pause *pause)
{
    if (pauser == PAUSED_BY_COMMAND) {
        return strf(arena, "paused by %s: %s", pause->actor, pause->reason);
    }
    return pauser == PAUSED_BY_SELF_HEAL ? "this is drift, and policy.selfHeal is false" : NULL;
}

int consent_judge(struct session *session, struct arena *arena, struct look *look,
                  struct situation *situation, struct error *err)
{
    const struct policy floored = above_floor(session->run, session->spec->policy);
    const struct policy *wanted = &floored;
    const struct policy *applied = look->memory.has_policy ? &look->memory.policy : wanted;
    struct request request =
        approval_request(arena, look->plan, look->observed.sight, wanted, applied);
    if (check_approval(session, arena, look, &request, &situation->approved, err) < 0) {
        return -1;
    }
    const char *loosening = policy_loosening(arena, wanted, applied);
    situation->policy = situation->approved ? *wanted : policy_stricter(wanted, applied);
    look->plan->pauser = find_pauser(session, &look->memory);
    situation->why_paused = why_paused(arena, look->plan->pauser, &look->memory.pause);
    situation->policy.paused = look->plan->pauser != PAUSED_BY_NOTHING;
    if (loosening && !situation->approved) {
        PUSH(arena, &look->plan->notes,
             strf(arena,
                  "the spec loosens its policy (%s); the stricter one holds until this plan is "
                  "approved or done",
                  loosening));
    }
    return 0;
}
