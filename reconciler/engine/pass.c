#include "engine/pass.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/act.h"
#include "engine/resolve.h"
#include "plan/diff.h"
#include "plan/json.h"
#include "plan/nodes.h"

/* Detached work that ends this soon is followed up in the same pass. */
enum {
    LINGER_MS = 3000,
    FIRST_POLL_MS = 10,
    LAST_POLL_MS = 250
};

/* One look at the cluster, and what follows from it. */
struct look {
    struct memory memory;
    struct state observed, desired;
    struct plan *plan;
    struct decision decision;
    bool confirmed; /* an operation has ended by showing, so this look may be out of date */
    bool settling;  /* time may yet show what the provider has taken on */
};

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

static int judge_policy(struct session *session, struct arena *arena, struct look *look,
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

static int confirm_entries(struct session *session, struct arena *arena, struct look *look,
                           struct error *err)
{
    struct entries open = { 0 };
    EACH (entry, look->memory.open) {
        bool shown = false;
        if (act_confirm(session, arena, entry, &look->observed, &shown, err) < 0) {
            return -1;
        }
        look->confirmed |= shown && session->context.writing;
        if (!shown) {
            PUSH(arena, &open, *entry);
        }
    }
    look->memory.open = open;
    return 0;
}

/* With no step left to show it, work that has not ended would pass for convergence. */
static void note_unsettled(struct arena *arena, struct plan *plan, const char *why)
{
    if (!plan->steps.len) {
        plan->unsettled = true;
        PUSH(arena, &plan->notes, why);
    }
}

static struct hold await_entry(struct arena *arena, struct look *look, const struct entry *entry,
                               const struct situation *situation)
{
    const char *summary = entry->operation.summary;
    int64_t patience = situation->policy.hook_timeout_seconds;
    if (entry->unknown) {
        return (struct hold){ HOLD_MANUAL,
                              strf(arena,
                                   "the outcome of \"%s\" is unknown, so nothing like "
                                   "it is sent until the cluster shows it. If it never does, check "
                                   "what became of it, then run `sconverge resolve`",
                                   summary) };
    }
    if (situation->now - entry->accepted < patience) {
        look->settling = true;
        return (struct hold){ HOLD_PROVIDER,
                              strf(arena, "waits until the cluster shows \"%s\"", summary) };
    }
    plan_add_error(arena, look->plan,
                   strf(arena,
                        "%s: failed: it was accepted, but the cluster does not show it after %s",
                        summary, duration_format(arena, patience)));
    return (struct hold){
        HOLD_MANUAL, strf(arena, "nothing like \"%s\" is sent until the cluster shows it", summary)
    };
}

static void note_open_entries(const struct session *session, struct arena *arena, struct look *look,
                              struct situation *situation)
{
    /* Only a writer has polled them: for a reader, they may have ended long ago. */
    bool polled = session->context.writing;
    EACH (entry, look->memory.open) {
        const char *waits = strf(arena, "waits for %s", entry->operation.summary);
        if (entry->unknown || entry->accepted) {
            situation->unresolved = await_entry(arena, look, entry, situation);
            note_unsettled(arena, look->plan, situation->unresolved.detail);
        } else if (entry->exclusive && (polled || entry->operation.handle || entry->once)) {
            situation->busy = waits;
        } else if (polled) {
            nodes_add(arena, &situation->busy_nodes, entry->operation.nodes);
        }
        if (polled && !entry->unknown && !entry->accepted) {
            note_unsettled(arena, look->plan, waits);
        }
    }
    if (look->observed.busy && !look->plan->steps.len) {
        look->settling = true;
        note_unsettled(arena, look->plan, look->observed.busy);
    }
}

static int take_look(struct session *session, struct arena *arena, struct look *look,
                     struct error *err)
{
    const struct provider *provider = session->provider;
    if ((session->store &&
         memory_load(session->store, arena, session->spec->name, &look->memory, err) < 0) ||
        provider->observe(session->connection, arena, look->memory.remembered, &look->observed,
                          &look->desired, err) < 0) {
        return -1;
    }
    /* To destroy is to agree to wait for jobs, so having no login must not end them. */
    if (session->destroying && !session->run->cancel_jobs && look->observed.sight == SIGHT_NEVER) {
        look->observed.sight_detail =
            text_or(look->observed.sight_detail, "set provider.ssh.host, or pass --cancel-jobs");
        look->observed.sight = SIGHT_NO_JOBS;
    }
    state_index(arena, &look->observed);
    state_index(arena, &look->desired);
    if (confirm_entries(session, arena, look, err) < 0) {
        return -1;
    }
    if (look->confirmed) {
        return 0;
    }

    look->plan = plan_diff(arena, provider, &look->observed, &look->desired);
    look->plan->time = clock_now();
    if (provider->preview && !session->errand &&
        provider->preview(session->connection, arena, &look->observed, &look->desired, look->plan,
                          err) < 0) {
        return -1;
    }
    if (!session->errand) {
        session_plan_addon(session, arena, &look->observed, look->plan);
    }

    struct situation situation = {
        .observed = &look->observed,
        .desired = &look->desired,
        .now = look->plan->time,
        .force = session->run->cancel_jobs &&
                 (session->destroying || look->observed.sight == SIGHT_NEVER),
        .waits = look->memory.waits,
    };
    situation.policy = session->spec->policy;
    if (session->errand ? errand_check(session->arena, session->errand, &look->observed, err) < 0
                        : judge_policy(session, arena, look, &situation, err) < 0) {
        return -1;
    }
    note_open_entries(session, arena, look, &situation);
    EACH (setback, session->failures) {
        PUSH(arena, &situation.setbacks, *setback);
    }
    EACH (setback, session->refusals) {
        PUSH(arena, &situation.setbacks, *setback);
    }
    look->decision = session->errand
                         ? errand_decide(arena, provider, session->errand, &situation, look->plan)
                         : decide(arena, &situation, look->plan);
    return 0;
}

static bool must_stop(const struct session *session)
{
    return session->run->stop && *session->run->stop;
}

/* Gives running operations a moment to end. */
static int linger(struct session *session, struct progress *progress, struct error *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + LINGER_MS;
    int64_t pause_ms = FIRST_POLL_MS;
    progress->ended = 0;
    while (progress->running && !progress->ended && !must_stop(session) &&
           clock_monotonic_ms() < deadline_ms) {
        SCOPED_ARENA(arena);
        clock_sleep_ms(pause_ms);
        pause_ms = pause_ms * 2 < LAST_POLL_MS ? pause_ms * 2 : LAST_POLL_MS;
        if (act_poll(session, arena, progress, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static bool has_failed_again(const struct session *session, const char *work)
{
    EACH (failure, session->failures) {
        if (text_equal(failure->work, work)) {
            return true;
        }
    }
    return false;
}

/* Trying again mends nothing by itself: an earlier failure shows until that work succeeds. */
static int save_status(struct session *session, const struct look *look, bool working,
                       struct error *err)
{
    SCOPED_ARENA(arena);
    struct plan shown = *look->plan;
    struct setbacks failures = { 0 };
    shown.errors = strings_copy(arena, shown.errors);
    EACH (failure, session->failures) {
        PUSH(arena, &failures, *failure);
    }
    bool retrying = working && text_equal(look->memory.tried, session->spec_digest);
    EACH (earlier, look->memory.failures) {
        if (retrying && !act_has_done(session, earlier->work) &&
            !has_failed_again(session, earlier->work)) {
            PUSH(arena, &failures, *earlier);
            plan_add_error(arena, &shown, earlier->hold.detail);
        }
    }
    return memory_save_pass(session->store, &session->signature, session->spec, &look->observed,
                            &shown, failures, err);
}

static int record_look(struct session *session, const struct look *look, bool working,
                       struct error *err)
{
    /* One failed job query must not start policy.drainDeadline afresh. */
    bool blind = look->observed.presence == PRESENT && look->observed.sight != SIGHT_FULL;
    if (!blind && memory_save_waits(session->store, session->spec->name, &look->memory.waits,
                                    look->decision.waits, err) < 0) {
        return -1;
    }
    /* What a person changed shows now, but may be out of sight when it is to be undone. */
    if (session->provider->remembers && look->observed.presence == PRESENT &&
        !look->memory.open.len &&
        memory_remember(session->store, session->spec->name, &look->observed, err) < 0) {
        return -1;
    }
    return save_status(session, look, working, err);
}

/* The status comes first: it shows the work under way, and that this spec has been tried. */
static int start_operations(struct session *session, struct arena *arena, const struct look *look,
                            struct error *err)
{
    if (!session->errand && save_status(session, look, true, err) < 0) {
        return -1;
    }
    EACH (operation, look->decision.operations) {
        if (!must_stop(session) && act_start(session, arena, operation, err) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Returns 1 if something happened, so that the cluster must be looked at again. */
static int run_round(struct session *session, struct arena *result_arena, struct pass *pass,
                     struct error *err)
{
    SCOPED_ARENA(arena);
    bool writing = session->context.writing;
    struct progress progress = { 0 };
    struct look look = { 0 };
    if ((writing && act_poll(session, arena, &progress, err) < 0) ||
        take_look(session, arena, &look, err) < 0) {
        return -1;
    }
    if (look.confirmed) {
        return 1;
    }
    if (session->resolving && !session->resolved) {
        session->resolved = true;
        return resolve_record(session, arena, look.memory.open, &look.observed, &look.desired,
                              look.plan, *session->resolving, err) < 0
                   ? -1
                   : 1;
    }
    bool cut_short = must_stop(session) && look.decision.operations.len;
    if (session->resolving || cut_short) {
        look.decision.operations.len = 0;
    }
    if (writing) {
        if (look.decision.operations.len) {
            return start_operations(session, arena, &look, err) < 0 ? -1 : 1;
        }
        if (linger(session, &progress, err) < 0) {
            return -1;
        }
        if (progress.ended) {
            return 1;
        }
        /* An errand's plan is not the cluster's. */
        if (!session->errand &&
            record_look(session, &look, progress.running || look.settling || cut_short, err) < 0) {
            return -1;
        }
    }
    SCOPED(json_t) *json = plan_to_json(look.plan);
    *pass = (struct pass){
        .plan = plan_from_json(result_arena, json),
        .running = progress.running > 0 || look.settling,
        .window_opens = look.decision.window_opens,
    };
    return 0;
}

struct plan *pass_failed_plan(struct arena *arena, const struct spec *spec, const char *message)
{
    struct plan *plan = NEW(arena, struct plan);
    plan->name = spec->name;
    plan->provider = spec->platform->name;
    plan->time = clock_now();
    plan_add_error(arena, plan, message);
    return plan;
}

static void forget_old_refusals(struct session *session)
{
    size_t kept = 0;
    EACH (refusal, session->refusals) {
        if (refusal->until_ms > clock_monotonic_ms()) {
            session->refusals.items[kept++] = *refusal;
        }
    }
    session->refusals.len = kept;
}

struct pass pass_run(struct session *session, struct arena *arena)
{
    struct pass pass = { 0 };
    struct error err;
    forget_old_refusals(session);
    int status = session_connect(session, &err) < 0 ? -1 : 1;
    bool refused = status < 0 && err.kind == ERR_INVALID;
    while (status > 0) {
        status = run_round(session, arena, &pass, &err);
    }
    if (status == 0) {
        return pass;
    }
    session_disconnect(session);
    pass.plan = pass_failed_plan(arena, session->spec, err.message);
    pass.out_of_reach = err.kind == ERR_UNREACHABLE;
    EACH (failure, session->failures) {
        plan_add_error(arena, pass.plan, failure->hold.detail);
    }
    if (!session->context.writing || session->errand || session->resolving) {
        return pass;
    }
    const struct signature *signature = &session->signature;
    status = refused ? memory_save_failure(session->store, signature->revision, session->spec,
                                           pass.plan, &err)
                     : memory_save_pass(session->store, signature, session->spec, NULL, pass.plan,
                                        session->failures, &err);
    if (status < 0) {
        plan_add_error(arena, pass.plan, err.message);
    }
    return pass;
}
