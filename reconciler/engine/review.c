#include "engine/review.h"

#include "base/clock.h"
#include "decide/approval.h"
#include "decide/forecast.h"
#include "decide/queue.h"
#include "engine/session.h"
#include "engine/window.h"
#include "plan/diff.h"
#include "plan/edits.h"
#include "plan/explain.h"
#include "plan/graph.h"
#include "plan/job_effects.h"
#include "spec/after.h"

static void hold_steps(struct arena *arena, struct plan *plan, const struct policy *policy)
{
    const char *windows = windows_describe(arena, policy->windows);
    EACH (step, plan->steps) {
        bool waits = windows && step_needs_window(step);
        if (step_needs_approval(step, policy, VISIBILITY_OFFLINE)) {
            step->hold = (struct hold){
                HOLD_APPROVAL,
                waits ? strf(arena, "needs approval once merged, and a window: %s", windows)
                      : "needs approval once merged",
            };
        } else if (step->method.how == HOW_MANUAL) {
            step->hold = (struct hold){ HOLD_MANUAL, step->method.note };
        } else if (waits && !step->failure) {
            step->hold =
                (struct hold){ HOLD_WINDOW,
                               strf(arena, "waits for a window once merged: %s", windows) };
        }
    }
}

static void judge_policy(struct arena *arena, const struct policy *applied,
                         const struct policy *wanted, struct plan *plan)
{
    const struct policy policy = policy_stricter(wanted, applied);
    const char *loosening = policy_loosening(arena, wanted, applied);
    hold_steps(arena, plan, &policy);
    if (loosening) {
        PUSH(arena, &plan->notes,
             strf(arena, "loosens its policy (%s); this change is still judged by the stricter one",
                  loosening));
    }
    bool waits = false;
    EACH (step, plan->steps) {
        waits |= step_awaits_other_cluster(step);
    }
    bool looser = after_is_looser(&wanted->after, &applied->after);
    const struct after *after = looser ? &applied->after : &wanted->after;
    if (looser) {
        PUSH(arena, &plan->notes,
             "loosens policy.after; this change still waits as the old one says");
    }
    if (waits && after->cluster) {
        PUSH(arena, &plan->notes,
             strf(arena, "once merged, it waits until %s", after_describe(arena, after)));
    }
    if (plan->steps.len && wanted->paused) {
        PUSH(arena, &plan->notes, "nothing is done while policy.paused is set");
    }
}

/*
 * The live plan asks for approval of a step that would end or strand a job. Under `approval: jobs`
 * it also does for a reservation that has a job in its way. Neither shows between two specs.
 */
static void note_possible_approvals(struct arena *arena, struct plan *plan)
{
    struct strings names = { 0 };
    EACH (step, plan->steps) {
        bool is_ours = step->method.how != HOW_MANUAL && step->method.how != HOW_UNSUPPORTED;
        if (is_ours && step->hold.reason != HOLD_APPROVAL && plan->to &&
            job_effect_at_worst(arena, plan->from, plan->to, step) != EFFECT_WAITS) {
            PUSH(arena, &names, strf(arena, "%s %s", op_name(step->op), step->target));
        }
    }
    strings_sort_unique(&names);
    if (names.len) {
        PUSH(arena, &plan->notes,
             strf(arena, "may need approval once merged, depending on the jobs at that time: %s",
                  strings_join(arena, names, ", ")));
    }
}

static void note_list(struct arena *arena, const char *key, struct strings names, struct plan *plan)
{
    if (names.len) {
        PUSH(arena, &plan->notes, strf(arena, "%s: %s", key, strings_join(arena, names, ", ")));
    }
}

/*
 * Notes a new cluster's policy, keys, users and volumes. They may come from a template, and so be
 * missing from the pull request's diff.
 */
static void note_access(struct arena *arena, const struct spec *spec, struct plan *plan)
{
    const char *loosening = policy_loosening(arena, &spec->policy, policy_usual(arena));
    struct strings keys = { 0 };
    struct strings users = { 0 };
    struct strings volumes = { 0 };
    if (loosening) {
        PUSH(arena, &plan->notes, strf(arena, "its policy is looser than usual (%s)", loosening));
    }
    EACH (key, spec->ssh_keys) {
        PUSH(arena, &keys, key->label);
    }
    EACH (user, spec->users) {
        PUSH(arena, &users, user->name);
    }
    EACH (volume, spec->volumes) {
        PUSH(arena, &volumes, strf(arena, "%s at %s", volume->name, volume->mount));
    }
    note_list(arena, "sshKeys", keys, plan);
    note_list(arena, "users", users, plan);
    note_list(arena, "volumes", volumes, plan);
}

static void note_new(struct arena *arena, const struct spec *spec, struct plan *plan)
{
    if (spec->state != SPEC_PRESENT) {
        PUSH(arena, &plan->notes,
             "the spec is new and asks that the cluster not exist: one of this name would go");
        return;
    }
    if (spec->platform->features & FEATURE_HOSTS) {
        PUSH(arena, &plan->notes,
             "if Slurm runs on these hosts already, it is adopted instead, which is destructive");
    }
    note_access(arena, spec, plan);
    EACH (step, plan->steps) {
        if (step->op == OP_CREATE) {
            step->grants_root = explain_root_holders(arena, spec);
        }
    }
    EACH (hook, spec->hooks) {
        PUSH(arena, &plan->notes, strf(arena, "hooks.%s is added", hook->name));
    }
    EACH (script, spec->scripts) {
        PUSH(arena, &plan->notes, strf(arena, "scripts.%s is added", script->name));
    }
}

struct plan *review_plan(struct arena *arena, const struct provider *const *providers,
                         const struct spec *before, const struct spec *after)
{
    const struct provider *provider = provider_of(providers, after);
    const char *left = before ? edits_left_behind(arena, before, after) : NULL;
    bool continues = before && !left;
    struct state *nothing = NEW(arena, struct state);
    *nothing = (struct state){ .name = after->name, .presence = ABSENT };
    state_index(arena, nothing);
    struct plan *plan =
        plan_diff(arena, provider, continues ? provider_project(arena, provider, before) : nothing,
                  provider_project(arena, provider, after));
    addons_review(arena, addons_used(arena, provider, after), continues ? before : NULL, after,
                  plan);
    graph_of_plan(arena, plan); /* for its errors: a cycle should show before the merge */
    judge_policy(arena, before ? &before->policy : &after->policy, &after->policy, plan);
    if (continues) {
        edits_note(arena, before, after, plan);
        note_possible_approvals(arena, plan);
        return plan;
    }
    if (before && before->state != SPEC_ABSENT) {
        PUSH(arena, &plan->notes,
             strf(arena,
                  "the cluster on %s is not deleted: it goes on running, and costing, unmanaged",
                  left));
    }
    note_new(arena, after, plan);
    return plan;
}

static struct job_refs jobs_in_the_way(struct arena *arena, const struct queue *queue,
                                       const struct step *step)
{
    const struct state *observed = queue->state;
    struct job_refs jobs = { 0 };
    if (step_empties_cluster(step)) {
        EACH (job, observed->seen->live.jobs) {
            if (!job->pending || step->method.loses_queue) {
                PUSH(arena, &jobs, job);
            }
        }
        return jobs;
    }
    if (step_drains_resource(step)) {
        return queue_needing_resource(arena, observed, step).jobs;
    }
    if (step->subject == SUBJECT_PARTITION) {
        return queue_needing_partition(arena, observed, step->target).jobs;
    }
    if (step->subject == SUBJECT_SIZE) {
        jobs = queue_needing_nodes(arena, observed, step->nodes).jobs;
    }
    EACH (node, step->nodes) {
        const struct job_refs there = queue_jobs_on(queue, *node);
        EACH (job, there) {
            PUSH(arena, &jobs, *job);
        }
    }
    return jobs;
}

static void add_jobs(struct arena *arena, const struct state *observed, struct plan *plan)
{
    const struct queue queue = queue_index(arena, observed);
    job_effects_add(arena, observed, plan);
    job_effects_raise_impact(plan);
    EACH (step, plan->steps) {
        step->jobs_known = true;
        if (step->jobs.len && step->hold.reason == HOLD_NONE) {
            step->hold =
                (struct hold){ HOLD_JOBS, "once merged, it waits for them or for approval" };
        } else if (step->jobs.len && step->hold.reason == HOLD_WINDOW) {
            step->hold.detail =
                strf(arena, "%s; and for the jobs below, or for approval", step->hold.detail);
        }
        if (!step->method.drains) {
            continue;
        }
        const struct job_refs jobs = jobs_in_the_way(arena, &queue, step);
        struct map seen = { 0 };
        EACH (job, jobs) {
            if (!map_get(&seen, (*job)->id)) {
                map_put(arena, &seen, (*job)->id, *job);
                PUSH(arena, &step->jobs, **job);
            }
        }
    }
}

/* As if the change were merged and approved now. */
static void add_forecast(struct session *session, const struct state *observed, struct plan *plan)
{
    struct arena *arena = session->arena;
    struct decide_input input = {
        .observed = observed,
        .desired = plan->to,
        .policy = plan->to->spec->policy,
        .now = plan->time,
    };
    const struct windows windows = input.policy.windows;
    input.next_window = windows_next_open(arena, windows, plan->time);
    input.later_windows = windows_after(arena, windows, input.next_window, plan);
    struct error err;
    if (session->store && journal_usual_seconds(session->store, arena, plan->name, plan,
                                                &input.usual_seconds, &err) < 0) {
        plan_add_error(arena, plan, err.message);
    }
    struct plan approved = *plan;
    approved.steps = (struct steps){ 0 };
    EACH (step, plan->steps) {
        struct step copy = *step;
        copy.hold = step->hold.reason == HOLD_APPROVAL ? (struct hold){ 0 } : step->hold;
        copy.hold.reason = input.policy.paused ? HOLD_PAUSED : copy.hold.reason;
        PUSH(arena, &approved.steps, copy);
    }
    plan->forecast = forecast_make(arena, &input, &approved);
    plan->forecast.not_merged = true;
    if (windows.len && plan->forecast.done_by) {
        plan->forecast.done_by = 0;
        plan->forecast.why_unbounded = "with policy.windows, that depends on when it is merged";
    }
}

static int observe(struct session *session, struct state *observed, struct error *err)
{
    struct arena *arena = session->arena;
    struct cluster_record record = { 0 };
    struct state *desired = NEW(arena, struct state);
    if (session_observe(session, arena, &record, observed, desired, err) < 0) {
        return -1;
    }
    if (observed->presence == ABSENT) {
        return fail(err, ERR_NOT_FOUND, "the cluster was not found where the base revision says");
    }
    if (observed->seen->visibility != VISIBILITY_FULL) {
        return fail(err, ERR_PROVIDER, "%s",
                    text_or(observed->seen->visibility_detail, "Slurm is out of sight"));
    }
    return 0;
}

void review_add_jobs(struct arena *arena, const struct run *run, const struct spec *trusted,
                     struct plan *plan)
{
    bool drains = false;
    bool may_harm = false;
    EACH (step, plan->steps) {
        bool harms =
            plan->to && job_effect_at_worst(arena, plan->from, plan->to, step) != EFFECT_WAITS;
        step->jobs_known = !step->method.drains && !harms;
        drains |= step->method.drains;
        may_harm |= harms;
    }
    if (!drains && !may_harm) {
        return;
    }
    if (!trusted) {
        plan_add_error(arena, plan, "jobs are unknown: the base has no valid spec to connect by");
        return;
    }
    struct session session;
    struct state observed = { 0 };
    struct error err;
    if (session_open(arena, run, trusted, false, &session, &err) < 0 ||
        observe(&session, &observed, &err) < 0) {
        const char *problem = strf(arena, "jobs are unknown: %s", err.message);
        /* If this provider never shows jobs, a change of limits gets a note instead of an error. */
        if (!drains && state_seen(&observed)->visibility == VISIBILITY_NEVER) {
            PUSH(arena, &plan->notes, problem);
        } else {
            plan_add_error(arena, plan, problem);
        }
    } else {
        plan->time = clock_now();
        add_jobs(arena, &observed, plan);
        add_forecast(&session, &observed, plan);
    }
    session_close(&session);
}
