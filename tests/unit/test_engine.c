#include "cloud.h"
#include "engine/control.h"
#include "engine/request_control.h"

#define TWO "workers: 2\n"
#define FOUR "workers: 4\n"
#define KEYS "slurmConf: {KillWait: 60, MaxArraySize: 5}\n"
#define IMAGE "image: {name: Ubuntu Slurm, version: v2}\n"

static void create(void)
{
    assert_converged(cloud_apply(TWO));
    cloud->sent = 0;
}

static void a_whole_life_sends_each_change_once(void **state)
{
    (void)state;
    assert_string_equal(cloud_plan(TWO KEYS)->steps.items[0].summary, "2 workers");
    assert_converged(cloud_apply(TWO KEYS));
    /* The creation left the keys out, and they then went in one batch. */
    assert_int_equal(cloud->loads, 1);
    assert_converged(cloud_apply(FOUR KEYS));
    assert_converged(cloud_apply(FOUR KEYS));
    assert_int_equal(cloud->workers, 4);
    assert_int_equal(cloud->sent, 3);
    assert_converged(cloud_destroy(FOUR KEYS));
    assert_false(cloud->exists);
    assert_converged(cloud_destroy(FOUR KEYS));
    assert_string_equal(cloud_history("delete"), "done");

    /* Someone else's cluster of the same name is not the one that we remember. */
    cloud->exists = true;
    assert_int_equal(cloud_plan(TWO)->steps.items[0].op, OP_ADOPT);
}

static void slow_work_is_followed_by_later_processes(void **state)
{
    (void)state;
    create();
    cloud->polls = 5;
    cloud_apply_and_die(TWO KEYS, MISHAP_KILLED_POLLING);
    assert_held(cloud_plan(TWO KEYS), HOLD_PROVIDER, "waits for reconfigure KillWait");
    /* A newer commit waits its turn. */
    cloud_apply_and_die(FOUR KEYS, MISHAP_KILLED_POLLING);
    assert_int_equal(cloud->sent, 1);
    cloud_run.limits.timeout_seconds = 60;
    assert_converged(cloud_apply(FOUR KEYS));
    assert_int_equal(cloud->sent, 2);
    assert_string_equal(cloud_history("reconfigure"), "done");
}

static void running_work_is_not_convergence(void **state)
{
    (void)state;
    create();
    cloud->polls = 1000;
    const struct plan *plan = cloud_apply(FOUR);
    assert_int_equal(plan->steps.len, 0);
    assert_int_equal(plan_verdict(plan), VERDICT_PENDING);
    cloud->polls = 0;
    assert_converged(cloud_apply(FOUR));
    assert_int_equal(cloud->sent, 1);
}

static void assert_scaled_once_while_the_count_lags(enum hold_reason reason, const char *part)
{
    cloud->mishap = MISHAP_NONE;
    assert_held(cloud_apply(FOUR), reason, part);
    assert_held(cloud_plan(FOUR), reason, part);
    /* Neither another size nor going back is a way round it, but other changes go on. */
    assert_held(cloud_apply("workers: 5\n" KEYS), reason, part);
    assert_int_equal(plan_verdict(cloud_apply(TWO KEYS)), VERDICT_PENDING);
    assert_int_equal(cloud->workers, 4);

    cloud->lagging = 0;
    assert_converged(cloud_plan(FOUR KEYS));
    assert_converged(cloud_apply("workers: 5\n" KEYS));
    assert_int_equal(cloud->workers, 5);
    assert_int_equal(cloud->loads, 1);
    assert_string_equal(cloud_history("scale"), "done done");
}

static void an_accepted_purchase_is_awaited(void **state)
{
    (void)state;
    create();
    cloud->lagging = 2;
    assert_scaled_once_while_the_count_lags(HOLD_PROVIDER, "waits until the cluster shows");
}

static void a_lost_reply_is_held_until_it_shows(void **state)
{
    (void)state;
    create();
    cloud->lagging = 2;
    cloud->mishap = MISHAP_REPLY_LOST;
    assert_held(cloud_apply(FOUR), HOLD_MANUAL, "is unknown");
    assert_scaled_once_while_the_count_lags(HOLD_MANUAL, "is unknown");
}

static void a_kill_after_the_call_is_held_until_it_shows(void **state)
{
    (void)state;
    create();
    cloud->lagging = 2;
    cloud_apply_and_die(FOUR, MISHAP_KILLED_AFTER);
    assert_scaled_once_while_the_count_lags(HOLD_MANUAL, "is unknown");
}

static void a_kill_before_the_call_repeats_only_what_is_repeatable(void **state)
{
    (void)state;
    create();
    cloud_apply_and_die(TWO KEYS, MISHAP_KILLED_BEFORE);
    assert_converged(cloud_apply(TWO KEYS));
    assert_string_equal(cloud_history("reconfigure"), "interrupted done");
    cloud_apply_and_die(FOUR KEYS, MISHAP_KILLED_BEFORE);
    assert_held(cloud_apply(FOUR KEYS), HOLD_MANUAL, "is unknown");
    assert_int_equal(cloud->workers, 2);
}

static void a_creation_without_a_reply_is_ours_once_it_shows(void **state)
{
    (void)state;
    cloud_apply_and_die(TWO, MISHAP_KILLED_AFTER);
    cloud->exists = false;
    assert_held(cloud_apply(TWO), HOLD_MANUAL, "is unknown");
    cloud->exists = true;
    assert_converged(cloud_apply(TWO));
    assert_int_equal(cloud->sent, 1);
}

static void a_refusal_is_tried_again_by_the_next_pass(void **state)
{
    (void)state;
    create();
    cloud->mishap = MISHAP_REFUSED;
    assert_held(cloud_apply(FOUR), HOLD_PROVIDER, "no inventory");
    cloud->mishap = MISHAP_NONE;
    assert_converged(cloud_apply(FOUR));
    assert_string_equal(cloud_history("scale"), "refused done");
}

static void a_failure_on_one_node_is_not_tried_again(void **state)
{
    (void)state;
    create();
    cloud->mishap = MISHAP_FAILED_ON_A_NODE;
    assert_failed(cloud_apply(TWO KEYS), "failed: it broke");
    assert_int_equal(cloud->sent, 1);
}

static void a_destroy_fails_only_by_its_own_work(void **state)
{
    (void)state;
    create();
    cloud->polls = 2;
    cloud_apply_and_die(TWO KEYS, MISHAP_KILLED_POLLING);
    cloud->mishap = MISHAP_FAILED_LATER;
    assert_converged(cloud_destroy(TWO KEYS));
    assert_false(cloud->exists);
    assert_string_equal(cloud_history("reconfigure"), "failed");

    create();
    cloud->polls = 1;
    assert_failed(cloud_destroy(TWO), "failed: it broke");
}

static void an_ignored_change_is_a_failure(void **state)
{
    (void)state;
    create();
    cloud->mishap = MISHAP_IGNORED;
    cloud->login = true;
    assert_failed(cloud_apply(TWO IMAGE), "accepted, but the cluster does not show it");
    assert_false(cloud->drained);

    cloud->sent = 0;
    cloud_run.limits.timeout_seconds = 60;
    for (int i = 0; i < 2; i++) {
        assert_failed(cloud_apply(FOUR "policy: {hookTimeout: 1s}"), "does not show it after 1s");
    }
    assert_int_equal(cloud->sent, 1);
}

static void what_was_never_read_stays_unknown(void **state)
{
    (void)state;
    *cloud = (struct cloud){ .exists = true, .workers = 2 };
    PUSH(sandbox.arena, &cloud_run.approvals, cloud_plan(TWO KEYS)->digest);
    assert_converged(cloud_apply(TWO KEYS));
    const struct plan *plan = cloud_apply(FOUR KEYS);
    assert_converged(plan);
    assert_contains(strings_join(sandbox.arena, plan->notes, "\n"),
                    "not compared with the spec: slurmConf");
    assert_int_equal(cloud->loads, 0);
}

static void nameless_nodes_are_all_drained_and_resumed(void **state)
{
    (void)state;
    create();
    cloud->login = cloud->job = true;
    assert_held(cloud_apply("workers: 1"), HOLD_JOBS, "waits for 1 job");
    assert_true(cloud->drained);
    assert_int_equal(cloud->workers, 2);
    cloud->job = false;
    assert_converged(cloud_apply("workers: 1"));
    assert_false(cloud->drained);
    assert_int_equal(cloud->workers, 1);
}

static void manual_and_unsupported_steps_hold_up_no_other(void **state)
{
    (void)state;
    create();
    cloud->keys_how = HOW_MANUAL;
    cloud_run.limits.timeout_seconds = 3600;
    assert_held(cloud_apply(FOUR KEYS), HOLD_MANUAL, "use the console");
    assert_int_equal(cloud->workers, 4);
    assert_null(cloud_plan(FOUR KEYS "policy: {approval: none}")->digest);

    cloud->keys_how = HOW_UNSUPPORTED;
    assert_failed(cloud_apply("workers: 5\n" KEYS), "KillWait: unset -> 60: use the console");
    assert_int_equal(cloud->workers, 5);
    assert_int_equal(cloud->loads, 0);
}

static void edit_state(const char *sql)
{
    SCOPED_STORE *store = NULL;
    const struct strings statements = strings_split(sandbox.arena, sql, ";");
    assert_succeeds(store_open("state", false, &store, &sandbox.err));
    EACH (statement, statements) {
        assert_succeeds(store_run(store, *statement, NULL, &sandbox.err));
    }
}

static void new_jobs_may_force_any_number_of_drains(void **state)
{
    (void)state;
    create();
    cloud->login = cloud->job = true;
    cloud->more_jobs = 5;
    cloud_run.limits.timeout_seconds = 60;
    assert_converged(cloud_apply("workers: 1"));
    assert_string_equal(cloud_history("drain"), "done done done done done done");
}

static void a_service_does_not_repeat_what_slurm_refused(void **state)
{
    (void)state;
    create();
    cloud_run.unattended = true;
    cloud->mishap = MISHAP_REJECTED;
    for (int i = 0; i < 3; i++) {
        const struct plan *plan = cloud_apply(TWO KEYS);
        assert_failed(plan, "failed: bad key");
        assert_contains(strings_join(sandbox.arena, plan->notes, "\n"),
                        "`sconverge resolve --cluster ");
    }
    assert_int_equal(cloud->sent, 1);

    /* A person asks, and the service then respects that verdict too. */
    cloud_run.unattended = false;
    assert_failed(cloud_apply(TWO KEYS), "failed: bad key");
    cloud_run.unattended = true;
    assert_failed(cloud_apply(TWO KEYS), "failed: bad key");
    assert_int_equal(cloud->sent, 2);

    /* Other steps go on, and their own failures are tried again. */
    cloud->workers = 1;
    cloud->mishap = MISHAP_REFUSED;
    assert_failed(cloud_apply(TWO KEYS), "failed: bad key");
    cloud->mishap = MISHAP_NONE;
    assert_failed(cloud_apply(TWO KEYS), "failed: bad key");
    assert_string_equal(cloud_history("scale"), "refused done");
    assert_int_equal(cloud->loads, 0);

    assert_converged(cloud_apply(TWO "slurmConf: {KillWait: 61}\n"));
}

#define CANCELLING "workers: 1\npolicy: {jobs: cancel, drainDeadline: 365d}\n"
#define TWO_YEARS "63072000"

static void only_time_that_has_passed_counts_towards_the_deadline(void **state)
{
    (void)state;
    assert_converged(cloud_apply(TWO "policy: {jobs: cancel}"));
    cloud->login = cloud->job = true;
    assert_held(cloud_apply(CANCELLING), HOLD_JOBS, "waits for 1 job");

    /* What was written before a jump forward looks old, along with the reading of the clock. */
    edit_state("UPDATE waits SET since = since - " TWO_YEARS);
    assert_held(cloud_apply(CANCELLING), HOLD_JOBS, "waits for 1 job");
    edit_state("UPDATE waits SET since = since - " TWO_YEARS ";"
               "UPDATE waits SET thing = 'clock an-earlier-boot 5' WHERE thing LIKE 'clock %'");
    assert_held(cloud_apply(CANCELLING), HOLD_JOBS, "waits for 1 job");

    edit_state("UPDATE waits SET since = since - " TWO_YEARS " WHERE thing = 'cluster'");
    assert_converged(cloud_apply(CANCELLING));
    assert_string_equal(cloud_history("cancel"), "done");
}

static void a_damaged_record_is_not_taken_for_an_empty_one(void **state)
{
    (void)state;
    create();
    edit_state("UPDATE events SET operation = '{\"once\": tr'");
    assert_failed(cloud_apply(FOUR), "has a damaged record");
    edit_state("UPDATE events SET operation = NULL; UPDATE clusters SET remembered = '{'");
    assert_failed(cloud_apply(FOUR), "has a damaged record");
    assert_int_equal(cloud->sent, 0);
}

static void a_newer_state_format_is_refused_and_left_alone(void **state)
{
    (void)state;
    create();
    edit_state(store_is_shared() ? "UPDATE sconverge_format SET version = 99"
                                 : "PRAGMA user_version = 99");
    const char *checksums = "find state -type f | sort | xargs sha256sum";
    const char *before = sandbox_sh(checksums);

    struct event event;
    assert_failed(cloud_plan(FOUR), "has format 99");
    assert_failed(cloud_apply(FOUR), "upgrade sconverge");
    assert_failed(cloud_destroy(TWO), "has format 99");
    assert_fails(control_approve(sandbox.arena, "state", "admin", "0", &event, &sandbox.err),
                 ERR_INVALID, "has format 99");
    assert_string_equal(sandbox_sh(checksums), before);
    assert_int_equal(cloud->sent, 0);
}

/* Written in the spec, this would draw a warning, since no spec is named staging. */
static struct plan *apply_after_staging(const char *lines)
{
    struct spec *spec = NEW(sandbox.arena, struct spec);
    *spec = *fixture_spec(strf(sandbox.arena, CLUSTER TIR_BASE "%s", lines));
    spec->policy.after.cluster = "staging";
    const struct spec *only = spec;
    return *engine_converge(sandbox.arena, &cloud_run, (struct spec_refs){ &only, 1, 1 });
}

/* As a service finds it once staging has soaked, and the newest commit has no valid spec for us. */
static void follow_a_soaked_staging(void)
{
    edit_state("INSERT INTO wanted (name, origin, file, labels, digest)"
               " VALUES ('staging', 'git', 'staging.yaml', '{}', 'soaked');"
               "INSERT INTO progress (cluster, converged, well_since, longest_well)"
               " VALUES ('staging', 'soaked', 1, 0);"
               "INSERT INTO clusters (name, status) SELECT 'staging', status FROM clusters;"
               "INSERT INTO wanted (name, origin, file, labels, problem)"
               " VALUES ('a', 'git', 'a.yaml', '{}', 'invalid')");
    cloud_run.follows_repository = true;
    cloud_run.commit.origin = "git";
}

static void a_soak_counts_only_for_our_spec_of_the_same_commit(void **state)
{
    (void)state;
    create();
    follow_a_soaked_staging();
    assert_held(apply_after_staging(FOUR), HOLD_AFTER, "no valid spec for this cluster");
    edit_state("UPDATE wanted SET problem = NULL, digest = 'newer' WHERE name = 'a'");
    assert_held(apply_after_staging(FOUR), HOLD_AFTER, "a newer commit has come");
    edit_state("UPDATE wanted SET digest = (SELECT spec_digest FROM clusters WHERE name = 'a')"
               " WHERE name = 'a'");
    assert_converged(apply_after_staging(FOUR));
}

static void resolve_keeps_the_holds_of_the_last_pass(void **state)
{
    (void)state;
    create();
    follow_a_soaked_staging();
    cloud->keys_how = HOW_MANUAL;
    apply_after_staging(FOUR KEYS);
    const struct spec *spec = NULL;
    cloud_run.commit.origin = NULL;
    assert_succeeds(engine_recall(sandbox.arena, &cloud_run, "a", &spec, &sandbox.err));
    assert_held(engine_resolve(sandbox.arena, &cloud_run, spec, (struct strings){ 0 }), HOLD_AFTER,
                "waits until staging");
}

static struct node_request ask(enum request_kind kind, const char *nodes)
{
    struct node_request request = { .cluster = "a", .actor = "me", .kind = kind, .nodes = nodes };
    assert_succeeds(request_prepare(sandbox.arena, &request, &sandbox.err));
    assert_succeeds(request_submit(sandbox.arena, "state", NULL, &request, &sandbox.err));
    return request;
}

static void a_later_pause_of_all_holds_a_restart_that_ignores_its_own(void **state)
{
    (void)state;
    create();
    cloud->login = true;
    edit_state("INSERT INTO pauses (cluster, reason, actor, since) VALUES ('a', 'own', 'me', 1)");
    const struct node_request request = ask(REQUEST_RESTART_ALL, NULL);
    edit_state("INSERT INTO pauses (cluster, reason, actor, since) VALUES ('*', 'fire', 'ops', 2)");
    assert_held(engine_carry_on(sandbox.arena, &cloud_run, NULL, &request), HOLD_PAUSED, "fire");
    assert_int_equal(cloud->sent, 0);
}

static void a_drain_joins_none_that_a_resume_overrules(void **state)
{
    (void)state;
    create();
    int64_t first = ask(REQUEST_DRAIN, "n1").id;
    assert_int_equal(ask(REQUEST_DRAIN, "n1").id, first);
    int64_t resume = ask(REQUEST_RESUME, "n1").id;
    int64_t second = ask(REQUEST_DRAIN, "n1").id;
    assert_true(second > resume);
    assert_int_equal(ask(REQUEST_DRAIN, "n1").id, second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CLOUD(a_whole_life_sends_each_change_once),
        WITH_CLOUD(slow_work_is_followed_by_later_processes),
        WITH_CLOUD(running_work_is_not_convergence),
        WITH_CLOUD(an_accepted_purchase_is_awaited),
        WITH_CLOUD(a_lost_reply_is_held_until_it_shows),
        WITH_CLOUD(a_kill_after_the_call_is_held_until_it_shows),
        WITH_CLOUD(a_kill_before_the_call_repeats_only_what_is_repeatable),
        WITH_CLOUD(a_creation_without_a_reply_is_ours_once_it_shows),
        WITH_CLOUD(a_refusal_is_tried_again_by_the_next_pass),
        WITH_CLOUD(a_failure_on_one_node_is_not_tried_again),
        WITH_CLOUD(a_destroy_fails_only_by_its_own_work),
        WITH_CLOUD(an_ignored_change_is_a_failure),
        WITH_CLOUD(what_was_never_read_stays_unknown),
        WITH_CLOUD(nameless_nodes_are_all_drained_and_resumed),
        WITH_CLOUD(manual_and_unsupported_steps_hold_up_no_other),
        WITH_CLOUD(new_jobs_may_force_any_number_of_drains),
        WITH_CLOUD(a_service_does_not_repeat_what_slurm_refused),
        WITH_CLOUD(only_time_that_has_passed_counts_towards_the_deadline),
        WITH_CLOUD(a_damaged_record_is_not_taken_for_an_empty_one),
        WITH_CLOUD(a_newer_state_format_is_refused_and_left_alone),
        WITH_CLOUD(a_soak_counts_only_for_our_spec_of_the_same_commit),
        WITH_CLOUD(resolve_keeps_the_holds_of_the_last_pass),
        WITH_CLOUD(a_later_pause_of_all_holds_a_restart_that_ignores_its_own),
        WITH_CLOUD(a_drain_joins_none_that_a_resume_overrules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
