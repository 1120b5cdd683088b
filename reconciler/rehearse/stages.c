#include "rehearse/stages.h"

#include "base/clock.h"
#include "base/process.h"
#include "engine/doctor.h"
#include "plan/rows.h"
#include "slurm/hostlist.h"

#define STARTS "Slurm starts, its nodes join, and a job runs"
#define THE_JOB "the running job"

enum {
    CLIENT_TIMEOUT_MS = 60 * 1000,
    JOB_START_MS = 20 * 1000,
    POLL_MS = 100,
    MOST_PARTITIONS_TRIED = 4,
    /* Slurm does not free a node at once, and the whole rehearsal has a deadline of its own. */
    CONVERGE_SECONDS = 5 * 60,
};

struct stages {
    struct arena *arena;
    const struct stages_input *input;
    struct run run;
    struct trials trials;
    const char *job;          /* the id of the job that the change must not end; or NULL */
    struct findings baseline; /* the checks before the change */
};

static void note(struct stages *stages, enum trial_result result, const char *subject,
                 const char *detail)
{
    trials_add(stages->arena, &stages->trials, result, subject, detail);
}

/* The job */

static struct command_result client(const struct stages *stages, const char *const *argv)
{
    const struct command command = {
        .argv = argv,
        .env = ARGV(strf(stages->arena, "SLURM_CONF=%s/slurm.conf", stages->input->conf_dir)),
        .timeout_ms = CLIENT_TIMEOUT_MS,
    };
    return command_run(stages->arena, &command);
}

static const char *job_field(const struct stages *stages, const char *format)
{
    return text_trim(
        stages->arena,
        client(stages, ARGV("squeue", "-ah", "-t", "all", "-j", stages->job, "-o", format)).out);
}

static void job_cancel(struct stages *stages)
{
    client(stages, ARGV("scancel", "-f", "-s", "KILL", stages->job));
    client(stages, ARGV("scancel", stages->job));
    for (int64_t end = clock_monotonic_ms() + JOB_START_MS; clock_monotonic_ms() < end;
         clock_sleep_ms(POLL_MS)) {
        if (!text_starts_with_any(job_field(stages, "%T"), ARGV("RUNNING", "COMPLETING"))) {
            break;
        }
    }
    stages->job = NULL;
}

/* Returns why it did not start, or NULL. It has the options that the site's filter asks for. */
static const char *job_start_in(struct stages *stages, const char *partition)
{
    struct arena *arena = stages->arena;
    struct strings argv = strings_split(
        arena, "sbatch --parsable --no-requeue -J rehearsal -D / -o /dev/null -t 10", " ");
    if (partition) {
        PUSH(arena, &argv, strf(arena, "--partition=%s", partition));
    }
    EACH (check, stages->input->before->checks) {
        if (text_equal(check->name, BUILT_IN_CHECK)) {
            strings_append(arena, &argv, strings_split(arena, check->options, " \t"));
        }
    }
    PUSH(arena, &argv, "--wrap=exec sleep infinity");
    PUSH(arena, &argv, NULL);
    const struct command_result result = client(stages, argv.items);
    if (result.status) {
        return command_failure(arena, &result);
    }
    stages->job = text_slice(arena, result.out, strspn(result.out, "0123456789"));
    const char *state = "";
    for (int64_t end = clock_monotonic_ms() + JOB_START_MS; clock_monotonic_ms() < end;
         clock_sleep_ms(POLL_MS)) {
        state = job_field(stages, "%T %r");
        if (text_equal(state, "RUNNING None")) {
            return NULL;
        }
        if (!text_starts_with_any(state, ARGV("PENDING None", "CONFIGURING", "RUNNING"))) {
            break;
        }
    }
    job_cancel(stages);
    return strf(arena, "it was %s", state);
}

static void job_start(struct stages *stages)
{
    const struct conf_partitions partitions = stages->input->before->conf.partitions;
    const char *problem = job_start_in(stages, NULL);
    for (size_t i = 0; !stages->job && i < partitions.len && i < MOST_PARTITIONS_TRIED; i++) {
        job_start_in(stages, partitions.items[i].name);
    }
    if (!stages->job) {
        trials_add_gap(stages->arena, &stages->trials, THE_JOB,
                       strf(stages->arena, "none could be started before the change: %s", problem));
    }
}

/* The job must still run, and be able to start a step. It is then ended, to free its node. */
static void job_judge(struct stages *stages, const char *if_well)
{
    struct arena *arena = stages->arena;
    const char *state = job_field(stages, "%T");
    const char *node = job_field(stages, "%B");
    if (!text_equal(state, "RUNNING")) {
        note(stages, TRIAL_FAILED, THE_JOB,
             strf(arena, "the change left it %s", text_or(state, "lost")));
    } else {
        const struct command_result step =
            client(stages, ARGV("srun", "-D", "/", "--overlap", "--jobid", stages->job, "true"));
        note(stages, step.status ? TRIAL_FAILED : TRIAL_PASSED, THE_JOB,
             step.status ? strf(arena, "it can start no step: %s", command_failure(arena, &step))
                         : strf(arena, "it ran on %s, and %s", node, if_well));
    }
    job_cancel(stages);
}

/* Converging */

static const char *steps_text(struct arena *arena, const struct plan *plan)
{
    struct strings titles = { 0 };
    EACH (step, plan->steps) {
        if (!step->folded) {
            PUSH(arena, &titles,
                 strf(arena, "%s %s%s%s", op_name(step->op), step->target,
                      step->hold.detail ? ": " : "", text_or(step->hold.detail, "")));
        }
    }
    return strings_join(arena, titles, "; ");
}

static bool waits_for_jobs(const struct plan *plan)
{
    EACH (step, plan->steps) {
        if (step->jobs.len) {
            return true;
        }
    }
    return false;
}

/* Nothing else happens in the copy, so a reservation that Slurm refuses now it always will. */
static bool only_refused_reservations(const struct plan *plan)
{
    EACH (step, plan->steps) {
        if (step->subject != SUBJECT_RESERVATION || step->hold.reason != HOLD_PROVIDER) {
            return false;
        }
    }
    return plan->steps.len > 0;
}

/* Returns why the copy did not reach the spec, or NULL. It plays the admin who approves. */
static const char *converge(struct stages *stages, const struct spec *spec)
{
    struct arena *arena = stages->arena;
    for (int64_t end = clock_monotonic_ms() + CONVERGE_SECONDS * 1000LL;;
         clock_sleep_ms(2LL * POLL_MS)) {
        const struct pass pass = engine_pass(arena, &stages->run, spec);
        const struct plan *plan = pass.plan;
        if (plan->errors.len && !pass.running) {
            return strings_join(arena, plan->errors, "\n");
        }
        if (plan_verdict(plan) == VERDICT_CONVERGED) {
            return NULL;
        }
        if (stages->job && waits_for_jobs(plan) && !pass.running) {
            job_judge(stages, "the change waited for it to end");
        } else if (plan->digest && !strings_contain(stages->run.approvals, plan->digest)) {
            PUSH(arena, &stages->run.approvals, plan->digest);
        } else if (!pass.waiting || (!pass.running && only_refused_reservations(plan)) ||
                   clock_monotonic_ms() > end) {
            return strf(arena, "steps are left: %s", steps_text(arena, plan));
        }
    }
}

/* The checks */

static const struct finding *find_check(struct findings findings, const char *code,
                                        const char *check, const char *node)
{
    EACH (finding, findings) {
        if (text_equal(finding->code, code) && text_equal(finding->next, check) &&
            (!node || strings_contain(finding->hosts, node))) {
            return finding;
        }
    }
    return NULL;
}

/* Does the sandbox, rather than the change, explain this failure? Returns how, or NULL. */
static const char *excuse(const struct stages *stages, const struct finding *failure)
{
    const char *check = failure->next;
    const char *node = failure->hosts.len ? failure->hosts.items[0] : NULL;
    bool passed_somewhere = find_check(stages->baseline, CHECK_PASSED, check, NULL);
    EACH (old, stages->baseline) {
        bool same_place =
            node ? strings_contain(old->hosts, node) || !passed_somewhere : !old->hosts.len;
        if (text_equal(old->code, CHECK_FAILED) && text_equal(old->next, check) && same_place) {
            return "it fails here without the change too";
        }
    }
    bool lacks_program =
        !text_equal(check, BUILT_IN_CHECK) && strstr(failure->problem, "exit code 127");
    return lacks_program && !passed_somewhere ? "this machine lacks a program that it runs" : NULL;
}

/* What a check runs, as text. NULL if the spec has no such check. */
static const char *check_text(struct arena *arena, const struct spec *spec, const char *name)
{
    EACH (check, spec->checks) {
        if (text_equal(check->name, name)) {
            return strf(arena, "%s\n%s", text_or(check->options, ""), text_or(check->run, ""));
        }
    }
    return NULL;
}

static void judge_check(struct stages *stages, struct findings findings, const char *check)
{
    struct arena *arena = stages->arena;
    const char *subject = strf(arena, "check %s", check);
    const struct finding *passed = find_check(findings, CHECK_PASSED, check, NULL);
    const struct finding *not_run = find_check(findings, CHECK_NOT_RUN, check, NULL);
    const struct finding *failed = NULL;
    const char *excused = NULL;
    EACH (finding, findings) {
        if (text_equal(finding->code, CHECK_FAILED) && text_equal(finding->next, check) &&
            (!failed || excused)) {
            failed = finding;
            excused = excuse(stages, finding);
        }
    }
    /* Without the built-in check, nothing shows that jobs run. */
    bool is_gap = text_equal(check, BUILT_IN_CHECK) && (excused || !passed);
    const struct stages_input *input = stages->input;
    is_gap |= input->before && (excused || !passed) &&
              !text_equal(check_text(arena, input->before, check),
                          check_text(arena, input->after, check));
    if (failed && !excused) {
        note(stages, TRIAL_FAILED, subject, failed->problem);
        return;
    }
    if (passed) {
        note(stages, TRIAL_PASSED, subject,
             strf(arena, "on %s", hostlist_fold(arena, passed->hosts)));
    }
    const char *why = NULL;
    if (failed) {
        why = strf(arena, "%s: %s", excused, failed->problem);
    } else if (not_run) {
        why = strf(arena, "Slurm would not start it on %s", hostlist_fold(arena, not_run->hosts));
    } else if (!passed) {
        why = "no node of the copy suits its options";
    }
    if (why) {
        PUSH(arena, &stages->trials, { TRIAL_NOT_TRIED, subject, why, .changed = is_gap });
    }
}

static void judge_checks(struct stages *stages)
{
    const struct spec *spec = stages->input->after;
    const struct findings findings = engine_diagnose(stages->arena, &stages->run, spec);
    EACH (finding, findings) {
        if (finding->serious && !text_equal(finding->code, CHECK_FAILED)) {
            note(stages, TRIAL_FAILED,
                 text_or(hostlist_fold(stages->arena, finding->hosts), "the cluster"),
                 finding->problem);
        }
    }
    judge_check(stages, findings, BUILT_IN_CHECK);
    EACH (check, spec->checks) {
        if (!text_equal(check->name, BUILT_IN_CHECK)) {
            judge_check(stages, findings, check->name);
        }
    }
}

/*
 * A check that needs the real machines, such as nvidia-smi, would fail every creation, and have
 * each change made and undone twice. So the engine gets only the built-in check and those that have
 * passed.
 */
static const struct spec *with_proven_checks(const struct stages *stages, const struct spec *spec)
{
    struct spec *copy = NEW(stages->arena, struct spec);
    *copy = *spec;
    copy->checks = (struct job_checks){ 0 };
    EACH (check, spec->checks) {
        bool proven = find_check(stages->baseline, CHECK_PASSED, check->name, NULL) &&
                      !find_check(stages->baseline, CHECK_FAILED, check->name, NULL);
        if (proven || text_equal(check->name, BUILT_IN_CHECK)) {
            PUSH(stages->arena, &copy->checks, *check);
        }
    }
    return copy;
}

/* The stages */

/* Runs the new checks on the old copy. Its creation has just run the old built-in one. */
static void run_baseline(struct stages *stages)
{
    struct spec *spec = NEW(stages->arena, struct spec);
    *spec = *stages->input->before;
    spec->checks = stages->input->after->checks;
    if (spec->checks.len) {
        stages->baseline = engine_diagnose(stages->arena, &stages->run, spec);
    }
}

static bool make_change(struct stages *stages)
{
    struct arena *arena = stages->arena;
    const struct spec *after = with_proven_checks(stages, stages->input->after);
    job_start(stages);
    const struct plan *plan = engine_plan(arena, &stages->run, after);
    const char *problem =
        plan->errors.len ? strings_join(arena, plan->errors, "\n") : converge(stages, after);
    if (problem) {
        note(stages, TRIAL_FAILED, "the change", problem);
    } else if (plan->steps.len) {
        note(stages, TRIAL_PASSED, "the change",
             text_count(arena, plan_change_count(plan), "step"));
    } else {
        note(stages, TRIAL_NOT_TRIED, "the change", "it alters nothing that the copy has");
    }
    if (stages->job) {
        job_judge(stages, problem ? "outlived the failure" : "outlived the change");
    }
    return !problem;
}

/* Job ids, ports and times differ from run to run. */
static bool equal_but_for_numbers(struct arena *arena, const char *a, const char *b)
{
    return strings_equal(strings_split(arena, a, "0123456789"),
                         strings_split(arena, b, "0123456789"));
}

/* `old_problem` is why the base did not start, or NULL if there is no base. */
static bool start_anew(struct stages *stages, const char *old_problem)
{
    struct arena *arena = stages->arena;
    const char *problem = converge(stages, with_proven_checks(stages, stages->input->after));
    if (problem && old_problem && equal_but_for_numbers(arena, problem, old_problem)) {
        trials_add_gap(arena, &stages->trials, "the spec",
                       "it does not start here, for the same reason as the base");
    } else {
        note(stages, problem ? TRIAL_FAILED : TRIAL_PASSED, "the spec", text_or(problem, STARTS));
    }
    return !problem;
}

/* True if the new copy runs. */
static bool reach_new_spec(struct stages *stages)
{
    struct arena *arena = stages->arena;
    const struct spec *before = stages->input->before;
    if (!before) {
        return start_anew(stages, NULL);
    }
    const char *problem = converge(stages, with_proven_checks(stages, before));
    if (!problem) {
        note(stages, TRIAL_PASSED, STAGE_BASE, STARTS);
        run_baseline(stages);
        return make_change(stages);
    }
    trials_add_gap(arena, &stages->trials, STAGE_BASE,
                   strf(arena, "it does not start here: %s", problem));
    if (stages->input->needs_base) {
        return false;
    }
    /* The change may be the fix, so start it from nothing. */
    struct run forcing = stages->run;
    forcing.cancel_jobs = true;
    engine_destroy(arena, &forcing, before);
    return start_anew(stages, problem);
}

struct trials stages_run(struct arena *arena, const struct stages_input *input)
{
    const struct provider *const providers[] = { input->provider, NULL };
    struct stages stages = {
        .arena = arena,
        .input = input,
        .run = {
            .providers = providers,
            .state_dir = input->state_dir,
            .grants = { .allow_local_hooks = true, .min_approval = IMPACT_NEVER },
            .limits.timeout_seconds = CONVERGE_SECONDS,
        },
    };
    if (reach_new_spec(&stages)) {
        judge_checks(&stages);
    }
    return stages.trials;
}
