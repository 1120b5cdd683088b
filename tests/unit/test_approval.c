#include "cloud.h"
#include "decide/approval.h"
#include "engine/control.h"

#define TWO "workers: 2\n"
#define KEY "slurmConf: {KillWait: 60}\n"
#define IMAGE(version) "image: {name: Ubuntu Slurm, version: " version "}\n"

static void approve(const struct plan *plan)
{
    struct event event;
    assert_non_null(plan->digest);
    assert_succeeds(
        control_approve(sandbox.arena, "state", "admin", plan->digest, &event, &sandbox.err));
    assert_true(event.id > 0);
}

static void a_claim_covers_its_goal_on_the_same_nodes_or_fewer(void **state)
{
    (void)state;
    static const struct {
        const char *approved, *claims;
        bool covers;
    } cases[] = {
        { "a jobs n[1-3]", "a jobs n[1,3]", true },
        { "a jobs n[1-3]", "a jobs n[1-4]", false },
        { "a jobs n1", "a destructive n1", false },
        { "a jobs n1", "b jobs n1", false },
        { "a jobs n1;b destructive ", "b destructive ", true },
        { "a jobs n1", "a jobs n1;b destructive ", false },
        { "a jobs ", "a jobs n1", false },
        { "a jobs n[", "a jobs n1", false },
        { "", "a jobs ", false },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(approval_covers(strings_split(sandbox.arena, cases[i].approved, ";"),
                                         strings_split(sandbox.arena, cases[i].claims, ";")),
                         cases[i].covers);
    }
}

static void unseen_jobs_need_approval_whatever_the_policy(void **state)
{
    (void)state;
    assert_converged(cloud_apply(TWO "policy: {approval: never}"));
    const struct plan *plan = cloud_apply(TWO IMAGE("v2") "policy: {approval: never}");
    assert_held(plan, HOLD_APPROVAL, "may end jobs");
    assert_false(plan->steps.items[0].jobs_known);
    assert_string_equal(cloud->image, "");
}

static void an_approval_is_used_up(void **state)
{
    (void)state;
    assert_converged(cloud_apply(TWO IMAGE("v1")));
    approve(cloud_plan(TWO IMAGE("v2")));
    assert_converged(cloud_apply(TWO IMAGE("v2")));
    cloud->image[1] = '1';
    assert_held(cloud_apply(TWO IMAGE("v2")), HOLD_APPROVAL, "needs approval");
}

static void an_approval_lasts_for_fewer_steps_and_safe_ones(void **state)
{
    (void)state;
    assert_converged(cloud_apply(TWO));
    approve(cloud_plan("workers: 1\n" IMAGE("v2")));
    assert_converged(cloud_apply(TWO IMAGE("v2") KEY));
}

static void an_approval_lapses_when_the_steps_change(void **state)
{
    (void)state;
    assert_converged(cloud_apply(TWO));
    approve(cloud_plan(TWO IMAGE("v2")));
    assert_held(cloud_apply(TWO IMAGE("v3")), HOLD_APPROVAL, "needs approval");
    assert_held(cloud_apply(TWO IMAGE("v2")), HOLD_APPROVAL, "needs approval");
}

static void an_approval_is_for_what_was_to_be_bought(void **state)
{
    (void)state;
    approve(cloud_plan(TWO "plan: {name: small, billing: 1-month}"));
    assert_non_null(cloud_plan(TWO "plan: {name: small, billing: 6-month}")->digest);
    assert_non_null(cloud_plan(TWO "plan: {name: large, billing: 1-month}")->digest);
    assert_converged(cloud_apply(TWO "plan: {name: small, billing: 1-month}"));
    approve(cloud_plan("workers: 3\nplan: {name: small, billing: 1-month}"));
    assert_non_null(cloud_plan("workers: 3\nplan: {name: small, billing: 6-month}")->digest);
}

static void a_preview_can_raise_an_impact(void **state)
{
    (void)state;
    assert_converged(cloud_apply(TWO));
    cloud->keys_lose_data = true;
    const struct plan *plan = cloud_apply(TWO KEY);
    assert_held(plan, HOLD_APPROVAL, "needs approval");
    assert_int_equal(cloud->loads, 0);
    approve(plan);
    assert_converged(cloud_apply(TWO KEY));
}

static void a_commit_cannot_waive_its_own_approval(void **state)
{
    (void)state;
    const char *deletion = TWO "state: absent\npolicy: {approval: never}";
    assert_converged(cloud_apply(TWO));
    for (int i = 0; i < 2; i++) {
        assert_held(cloud_apply(deletion), HOLD_APPROVAL, "needs approval");
    }
    assert_converged(cloud_apply(TWO "policy: {approval: never}"));
    assert_converged(cloud_apply(deletion));
    assert_false(cloud->exists);
}

static void a_commit_cancels_jobs_only_once_its_policy_is_approved(void **state)
{
    (void)state;
    const char *ruthless = TWO IMAGE("v2") "policy: {jobs: cancel, drainDeadline: 0}";
    assert_converged(cloud_apply(TWO));
    cloud->login = cloud->job = true;
    const struct plan *plan = cloud_apply(ruthless);
    assert_held(plan, HOLD_JOBS, "waits for 1 job");
    assert_true(cloud->job);
    approve(plan);
    assert_converged(cloud_apply(ruthless));
    assert_string_equal(cloud_history("cancel"), "done");
}

static void the_flag_is_noted_once_and_only_by_a_pass(void **state)
{
    (void)state;
    const char *change = "workers: 1\n" IMAGE("v2");
    assert_converged(cloud_apply(TWO));
    PUSH(sandbox.arena, &cloud_run.approvals, "0123456789abcdef");
    assert_held(cloud_apply(change), HOLD_APPROVAL, "needs approval");
    PUSH(sandbox.arena, &cloud_run.approvals, cloud_plan(change)->digest);
    assert_null(cloud_plan(change)->digest);
    assert_string_equal(cloud_history("approve"), "");

    cloud->mishap = MISHAP_REFUSED;
    assert_held(cloud_apply(change), HOLD_PROVIDER, "no inventory");
    cloud->mishap = MISHAP_NONE;
    assert_converged(cloud_apply(change));
    assert_converged(cloud_apply(change));
    assert_string_equal(cloud_history("approve"), "done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CLOUD(a_claim_covers_its_goal_on_the_same_nodes_or_fewer),
        WITH_CLOUD(unseen_jobs_need_approval_whatever_the_policy),
        WITH_CLOUD(an_approval_is_used_up),
        WITH_CLOUD(an_approval_lasts_for_fewer_steps_and_safe_ones),
        WITH_CLOUD(an_approval_lapses_when_the_steps_change),
        WITH_CLOUD(an_approval_is_for_what_was_to_be_bought),
        WITH_CLOUD(a_preview_can_raise_an_impact),
        WITH_CLOUD(a_commit_cannot_waive_its_own_approval),
        WITH_CLOUD(a_commit_cancels_jobs_only_once_its_policy_is_approved),
        WITH_CLOUD(the_flag_is_noted_once_and_only_by_a_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
