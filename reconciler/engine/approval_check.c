#include "base/clock.h"
#include "base/digest.h"
#include "engine/snapshot.h"
#include "store/approvals.h"

/* All that a plan waits to have approved. */
struct approval_query {
    struct approval_request steps; /* what the policy asks for: approved all together, or not */
    struct approval_request whole; /* `steps`, and the jobs that would be ended or stranded */
    size_t unapproved_jobs;
};

static void ask_for_jobs(struct arena *arena, const struct snapshot *snapshot,
                         struct approval_query *query)
{
    query->whole.claims = strings_copy(arena, query->steps.claims);
    query->whole.titles = strings_copy(arena, query->steps.titles);
    query->unapproved_jobs =
        approval_request_jobs(arena, snapshot->plan, snapshot->record.approved, &query->whole);
}

/* Would the request that was shown approve today's steps, and more than is approved already? */
static bool adds_approval(struct arena *arena, const struct snapshot *snapshot,
                          const struct approval_query *query, const struct approval_request *shown)
{
    struct approval_request unused = { 0 };
    return approval_covers(shown->claims, query->steps.claims) &&
           (!approval_covers(snapshot->record.approved, query->steps.claims) ||
            approval_request_jobs(arena, snapshot->plan, shown->claims, &unused) <
                query->unapproved_jobs ||
            text_equal(approval_stop_of(shown->claims),
                       text_or(approval_stop_of(query->whole.claims), "")));
}

/* A person's `plan` of another checkout does not replace the commit that a writer has found. */
static int sign_request(struct session *session, struct arena *arena,
                        const struct snapshot *snapshot, const char *digest,
                        const struct approval_request *request, struct error *err)
{
    const char *head = NULL;
    if (approvals_signed_head(session->store, arena, digest, &head, err) < 0) {
        return -1;
    }
    if (text_equal(head, session->revision) || (head && !session->context.writing)) {
        return 0;
    }
    const struct signature signature = blame_request(session, arena, snapshot, request);
    return approvals_sign(session->store, digest, &signature, err);
}

/* A digest from the command line counts if the request that it was shown for covers today's. */
static int approve_from_command_line(struct session *session, struct arena *arena,
                                     struct snapshot *snapshot, const struct approval_query *query,
                                     struct error *err)
{
    EACH (digest, session->run->approvals) {
        const char *cluster = NULL;
        struct approval_request shown = { 0 };
        if (approvals_find(session->store, arena, *digest, &cluster, &shown, err) < 0) {
            if (err->kind != ERR_NOT_FOUND) {
                return -1;
            }
        } else if (text_equal(cluster, session->spec->name) &&
                   adds_approval(arena, snapshot, query, &shown)) {
            snapshot->record.approved = shown.claims;
            if (sign_request(session, arena, snapshot, *digest, &shown, err) < 0) {
                return -1;
            }
            struct signature signature = session->signature;
            return session->context.writing
                       ? approvals_approve(session->store, arena, &signature, *digest, &shown, err)
                       : 0;
        }
    }
    return 0;
}

/*
 * If something is left to approve, gives the plan a digest, and stores the request that `approve`
 * finds by it.
 */
static int offer_digest(struct session *session, struct arena *arena, struct snapshot *snapshot,
                        struct approval_query *query, bool *approved, struct error *err)
{
    const char *name = session->spec->name;
    ask_for_jobs(arena, snapshot, query);
    *approved = session->purpose.destroying ||
                approval_covers(snapshot->record.approved, query->steps.claims);
    if (*approved && !query->unapproved_jobs) {
        snapshot->plan->digest = NULL;
        snapshot->covered = (struct strings){ 0 };
        return 0;
    }
    snapshot->plan->digest = approval_digest(arena, name, query->whole.claims);
    snapshot->covered = query->whole.titles;
    if (!session->store && store_open(session->context.state_dir, true, &session->store, err) < 0) {
        return -1;
    }
    const char *digest = snapshot->plan->digest;
    return approvals_save(session->store, name, digest, &query->whole, err) < 0
               ? -1
               : sign_request(session, arena, snapshot, digest, &query->whole, err);
}

/*
 * Sets `approved`. A stored approval is deleted once no step needs it, or when a step needs
 * approval that it does not cover.
 */
static int check_approval(struct session *session, struct arena *arena, struct snapshot *snapshot,
                          const struct approval_request *request, bool *approved, struct error *err)
{
    const char *name = session->spec->name;
    struct approval_query query = { .steps = *request };
    if (offer_digest(session, arena, snapshot, &query, approved, err) < 0) {
        return -1;
    }
    if (snapshot->plan->digest && session->run->approvals.len &&
        (approve_from_command_line(session, arena, snapshot, &query, err) < 0 ||
         offer_digest(session, arena, snapshot, &query, approved, err) < 0)) {
        return -1;
    }
    if (approval_stop_of(query.whole.claims)) {
        PUSH(arena, &snapshot->plan->notes,
             strf(arena,
                  "new jobs have come since the last approval. If more come after the next, their "
                  "partitions take no new jobs for up to %s, so that a third can cover them all",
                  duration_format(arena, STOP_NEW_JOBS_SECONDS)));
    }
    if (!session->context.writing) {
        return 0;
    }
    /*
     * The digest changes whenever a job comes or goes. Keep recent requests, so that a digest that
     * a person has just read can still be approved.
     */
    bool harms_jobs = query.whole.claims.len > request->claims.len;
    if (harms_jobs && (*approved || !snapshot->record.approved.len)) {
        return approvals_trim(session->store, name, err);
    }
    if (*approved && request->claims.len) {
        return 0;
    }
    snapshot->record.approved = (struct strings){ 0 };
    return approvals_forget(session->store, name, snapshot->plan->digest, err);
}

static struct policy above_floor(const struct run *run, struct policy policy)
{
    policy.approval =
        run->grants.min_approval < policy.approval ? run->grants.min_approval : policy.approval;
    return policy;
}

static enum pause_source find_pause_source(const struct session *session,
                                           const struct cluster_record *record)
{
    const struct policy *policy = &session->spec->policy;
    if (session->purpose.destroying) {
        return PAUSED_BY_NOTHING;
    }
    if (record->pause.reason) {
        return PAUSED_BY_COMMAND;
    }
    bool only_drift = text_equal(record->settled, session->spec_digest);
    if (only_drift && session->run->unattended && !policy->self_heal) {
        return PAUSED_BY_SELF_HEAL;
    }
    return policy->paused ? PAUSED_BY_POLICY : PAUSED_BY_NOTHING;
}

static const char *why_paused(struct arena *arena, enum pause_source pause_source,
                              const struct pause *pause)
{
    if (pause_source == PAUSED_BY_COMMAND) {
        return pause_describe(arena, pause);
    }
    return pause_source == PAUSED_BY_SELF_HEAL ? "this is drift, and policy.selfHeal is false"
                                               : NULL;
}

/*
 * Does the step remove a volume, a user or an SSH key? The keys are one item, with a key on each
 * line.
 */
static bool takes_something_away(struct arena *arena, const struct step *step)
{
    if (step->subject == SUBJECT_VOLUME || step->subject == SUBJECT_USER) {
        return step->verb == VERB_REMOVE;
    }
    if (step->subject != SUBJECT_KEYS || !step->old_item) {
        return false;
    }
    struct strings old = strings_split(arena, step->old_item->value, "\n");
    struct strings new = strings_split(arena, step->new_item ? step->new_item->value : NULL, "\n");
    EACH (key, old) {
        if (!strings_contain(new, *key)) {
            return true;
        }
    }
    return false;
}

/* The state folder holds these keys, so the text that is hashed must not change. */
static const char *inherited_key(struct arena *arena, const struct item *item)
{
    static const char *const prefixes[] = {
        [ITEM_IN_ORDER] = "",     [ITEM_NOT_MOUNTED] = "#",  [ITEM_PLAIN_FOLDER] = "#files",
        [ITEM_UNPROVEN] = "was ", [ITEM_EDITED] = "changed", [ITEM_EXPOSED] = "exposed",
    };
    const char *text = strf(arena, "%s\n%s%s", item->id, prefixes[item->condition], item->value);
    return strf(arena, "inherited %s", digest_short(arena, text, 32));
}

struct strings approval_mark_inherited(struct arena *arena, struct snapshot *snapshot)
{
    struct strings waits = { 0 };
    EACH (step, snapshot->plan->steps) {
        if (!step->old_item || !takes_something_away(arena, step)) {
            continue;
        }
        const char *thing = inherited_key(arena, step->old_item);
        if (snapshot->observed.presence == FOREIGN || map_get(&snapshot->record.waits, thing)) {
            step->method.inherited = true;
            step->method.note = INHERITED_NOTE;
            PUSH(arena, &waits, thing);
        }
    }
    return waits;
}

struct policy approval_policy_unapproved(const struct session *session,
                                         const struct cluster_record *record)
{
    struct policy policy = above_floor(session->run, session->spec->policy);
    policy = record->has_policy ? policy_stricter(&policy, &record->policy) : policy;
    policy.paused = find_pause_source(session, record) != PAUSED_BY_NOTHING;
    return policy;
}

int approval_check(struct session *session, struct arena *arena, struct snapshot *snapshot,
                   struct decide_input *input, struct error *err)
{
    const struct policy floored = above_floor(session->run, session->spec->policy);
    const struct policy *wanted = &floored;
    const struct policy *applied = snapshot->record.has_policy ? &snapshot->record.policy : wanted;
    struct approval_request request = approval_request(
        arena, snapshot->plan, snapshot->observed.seen->visibility, wanted, applied);
    if (check_approval(session, arena, snapshot, &request, &input->approved, err) < 0) {
        return -1;
    }
    input->approved_claims = snapshot->record.approved;
    const char *loosening = policy_loosening(arena, wanted, applied);
    input->policy = input->approved ? *wanted : policy_stricter(wanted, applied);
    snapshot->plan->pause_source = find_pause_source(session, &snapshot->record);
    input->why_paused = why_paused(arena, snapshot->plan->pause_source, &snapshot->record.pause);
    input->policy.paused = snapshot->plan->pause_source != PAUSED_BY_NOTHING;
    if (loosening && !input->approved) {
        PUSH(arena, &snapshot->plan->notes,
             strf(arena,
                  "the spec loosens its policy (%s); the stricter one holds until this plan is "
                  "approved or done",
                  loosening));
    }
    return 0;
}
