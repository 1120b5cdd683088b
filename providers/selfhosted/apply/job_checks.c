#include "selfhosted/apply/job_checks.h"

#include <inttypes.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/sharing.h"
#include "slurm/value.h"

#define SUBMIT "submit"
#define PLAIN_CHECK "plain-job"
/* The checks of new scripts. No spec can give a check such a name. */
#define SCRIPT_CHECK BUILT_IN_CHECK "/"
#define USER_CHECK SCRIPT_CHECK STAND_IN_USER
#define PAIR_CHECK SCRIPT_CHECK "two-jobs"

enum {
    BUILT_IN_TIMEOUT_SECONDS = 60,
    SPARE_SECONDS = 120,
};

struct job_check job_checks_built_in(const struct spec *spec)
{
    EACH (check, spec->checks) {
        if (text_equal(check->name, BUILT_IN_CHECK)) {
            return *check;
        }
    }
    return (struct job_check){ .name = BUILT_IN_CHECK,
                               .timeout_seconds = BUILT_IN_TIMEOUT_SECONDS };
}

static struct job_checks all_checks(struct arena *arena, const struct spec *spec)
{
    struct job_checks checks = { 0 };
    PUSH(arena, &checks, job_checks_built_in(spec));
    EACH (check, spec->checks) {
        if (!text_equal(check->name, BUILT_IN_CHECK)) {
            PUSH(arena, &checks, *check);
        }
    }
    return checks;
}

/* The partitions that the options name, with commas; NULL if they name none. */
static const char *partition_option(struct strings words)
{
    const char *found = NULL;
    for (size_t i = 0; i < words.len; i++) {
        const char *word = words.items[i];
        bool apart = text_equal(word, "-p") || text_equal(word, "--partition");
        const char *joined = text_or(text_after(word, "--partition="), text_after(word, "-p"));
        found = text_or(apart && i + 1 < words.len ? words.items[i + 1] : joined, found);
    }
    return found;
}

/* Does a check with these options belong on the node? */
static bool suits_node(struct arena *arena, const struct conf *conf, struct strings options,
                       const char *node)
{
    struct strings names = strings_split(arena, partition_option(options), ",");
    EACH (name, names) {
        const struct conf_partition *partition = conf_find_partition(conf, *name);
        if (partition && hostlist_has(partition->nodes, node)) {
            return true;
        }
    }
    return !names.len;
}

/* "" if the default partition takes jobs, else the first that does; NULL if none does. */
static const char *open_partition(struct arena *arena, const struct conf *conf)
{
    const struct conf_partition *usual = conf_default_partition(conf);
    const char *found = NULL;
    EACH (partition, conf->partitions) {
        bool open =
            text_equal(partition_file_state(arena, partition), "UP") && partition->nodes.len;
        if (open && partition == usual) {
            return "";
        }
        found = open && !found ? partition->name : found;
    }
    return found;
}

/* Can the built-in check ask for its memory on every node? One without RealMemory has 1 MiB. */
static bool nodes_have_memory(const struct check_request *request)
{
    EACH (node, request->conf->nodes) {
        uint64_t mib = 0;
        if (!slurm_number_parse(settings_get(node->settings, "RealMemory"), &mib) ||
            mib < BUILT_IN_CHECK_MIB) {
            return false;
        }
    }
    return true;
}

static struct strings options_of(struct arena *arena, const struct check_request *request,
                                 const struct job_check *check)
{
    struct strings words = { 0 };
    PUSH(arena, &words, strf(arena, "--time=%" PRId64, (check->timeout_seconds + 59) / 60));
    /* Without --mem, a job may ask for all of a node's memory, and so fit on no busy node. */
    if (!check->run && !strstr(text_or(check->options, ""), "--mem") &&
        nodes_have_memory(request)) {
        PUSH(arena, &words, strf(arena, "--mem=%dM", BUILT_IN_CHECK_MIB));
    }
    strings_append(arena, &words, strings_split(arena, check->options, " \t"));
    return words;
}

static bool has_value(const struct conf *conf, const char *key, const char *ending)
{
    return text_ends_with(text_or(settings_get(conf->globals, key), ""), ending);
}

/*
 * `srun --no-allocate` signs the launch itself, which cred/slurm does not allow. And slurmctld
 * sends no prolog for it, which these PrologFlags need.
 */
bool job_checks_need_no_room(const struct conf *conf)
{
    SCOPED_ARENA(arena);
    const char *flags = settings_get(conf->globals, "PrologFlags");
    for (const char *const *flag = ARGV("Alloc", "Contain", "NoHold", "RunInJob", "X11"); *flag;
         flag++) {
        if (slurm_option_get(arena, flags, *flag)) {
            return false;
        }
    }
    return !has_value(conf, "CredType", "slurm");
}

static bool brings(const struct check_request *request, const char *key)
{
    return request->change && change_brings_script(request->change, key);
}

/* A wrong epilog may end the other jobs of a check's user. Root's cannot be avoided. */
static bool endangers_own_jobs(const struct check_request *request, const struct job_check *check,
                               const char *node)
{
    bool endangers = false;
    EACH (job, request->observed->seen->live.jobs) {
        endangers |= text_equal(job->user, check->user) && hostlist_has(job->nodes, node);
    }
    return endangers && !text_equal(check->user, "root") && brings(request, "Epilog");
}

/* How a check may be run on the node: see check_on_node in jobs.sh. */
static const char *ways_of(const struct connection *connection, struct arena *arena,
                           const struct check_request *request, const struct job_check *check,
                           const char *node)
{
    /*
     * `doctor` does not pause scheduling, so a user's job may start first, and the check's QOS
     * could then preempt it.
     */
    bool job = request->purpose != CHECK_DOCTOR || !has_value(request->conf, "PreemptType", "qos");
    job &= !sharing_has_owner(state_live_node(request->observed, node)) &&
           !endangers_own_jobs(request, check, node);
    bool is_plain = !check->run && !request->only_run && !text_after(check->name, SCRIPT_CHECK);
    bool has_prolog = settings_get(request->conf->globals, "Prolog") || brings(request, "Prolog");
    /* A rehearsal's nodes are idle, so there a check that gets no allocation has shown nothing. */
    bool step = is_plain && job_checks_need_no_room(request->conf) &&
                request->purpose != CHECK_REHEARSAL &&
                !(has_prolog && sharing_is_exclusive(connection, request->observed, node));
    bool batch = is_plain && !request->without_batch_job;
    return strf(arena, "%s %s %s", job ? "job" : "", step ? "step" : "", batch ? "batch" : "");
}

/* The function of jobs.sh that runs the check on the node, or NULL if it is not for that node. */
static const char *function_of(const struct connection *connection,
                               const struct check_request *request, const struct job_check *check,
                               const char *node)
{
    if (text_equal(check->name, PAIR_CHECK)) {
        return sharing_is_exclusive(connection, request->observed, node) ? NULL : "check_two_jobs";
    }
    return text_equal(check->name, USER_CHECK) ? "check_as_stand_in" : "check_on_node";
}

static const char *set_of(const struct state *observed, const char *node)
{
    return state_host(observed, node)->set;
}

/* The key in `excused` for this check in the node's set or, with no node, for submitting it. */
static const char *excuse_of(struct arena *arena, const struct state *observed, const char *check,
                             const char *node)
{
    return node ? strf(arena, "the check %s in %s", check, set_of(observed, node))
                : strf(arena, "submission of the check %s", check);
}

static bool is_left_out(const struct connection *connection, struct arena *arena,
                        const struct check_request *request, const struct job_check *check,
                        const char *node)
{
    return request->purpose == CHECK_CHANGE &&
           strings_contain(connection->checks->excused,
                           excuse_of(arena, request->observed, check->name, node));
}

static bool has_submit_filter(const struct conf *conf)
{
    return settings_get(conf->globals, "JobSubmitPlugins") ||
           settings_get(conf->globals, "CliFilterPlugins");
}

/* Returns how long it may take. */
static int64_t call_check(const struct connection *connection, struct script *script,
                          const struct check_request *request, const struct job_check *check)
{
    struct arena *arena = script->body.arena;
    const struct strings options = options_of(arena, request, check);
    const char *user = text_or(check->user, "");
    const char *seconds = strf(arena, "%" PRId64, check->timeout_seconds);
    const char *partition =
        text_or(partition_option(options), open_partition(arena, request->conf));
    int64_t total = 2 * check->timeout_seconds;
    const char *line = text_or(request->only_run, text_or(check->run, "true"));
    /* A site may well refuse the stand-in's jobs. Its checks are then just not run. */
    if (partition && !text_after(check->name, SCRIPT_CHECK) && !request->only_run &&
        !is_left_out(connection, arena, request, check, NULL)) {
        /* With no -p, as most users submit. */
        script_call_with(script,
                         ARGV("check_submission", check->name, user, seconds,
                              *partition ? "-p" : NULL, partition),
                         options);
        if (!check->run && has_submit_filter(request->conf)) {
            script_call_with(script,
                             ARGV("check_default_time", check->name, user, seconds,
                                  *partition ? "-p" : NULL, partition),
                             strings_split(arena, check->options, " \t"));
            total += check->timeout_seconds;
        }
    }
    EACH (node, request->nodes) {
        const char *function = function_of(connection, request, check, *node);
        if (function && suits_node(arena, request->conf, options, *node) &&
            !is_left_out(connection, arena, request, check, *node)) {
            script_call_with(script,
                             ARGV(function, *node, check->name, user, seconds, line,
                                  ways_of(connection, arena, request, check, *node)),
                             options);
            /* Its epilog and its batch job may each take as long again. */
            total += 3 * check->timeout_seconds;
        }
    }
    return total;
}

/*
 * If the spec gives the built-in check wrong options or a wrong user, it is excused, and changes
 * would go unchecked. So a plain check without them runs in its place. After a failure, both run
 * with the old files.
 */
static bool needs_plain_check(const struct connection *connection, struct arena *arena,
                              const struct check_request *request, const struct job_check *built_in)
{
    bool needed =
        request->explains_failure || is_left_out(connection, arena, request, built_in, NULL);
    EACH (node, request->nodes) {
        needed |= is_left_out(connection, arena, request, built_in, *node);
    }
    return needed && (built_in->options || built_in->user);
}

static struct job_checks checks_to_run(const struct connection *connection, struct arena *arena,
                                       const struct check_request *request)
{
    const struct job_check built_in = job_checks_built_in(connection->spec);
    struct job_checks all = all_checks(arena, connection->spec);
    all.len = request->only_run ? 1 : all.len;
    if (needs_plain_check(connection, arena, request, &built_in)) {
        PUSH(arena, &all, { .name = PLAIN_CHECK, .timeout_seconds = built_in.timeout_seconds });
    }
    /* Where all hosts are this machine, jobs are our own user's. */
    if (!request->change || connection->layout.shared_files) {
        return all;
    }
    struct job_check of_user = built_in;
    of_user.user = text_or(built_in.user, STAND_IN_USER);
    if (!built_in.user && change_brings_job_script(request->change)) {
        of_user.name = USER_CHECK;
        PUSH(arena, &all, of_user);
    }
    if (brings(request, "Epilog") && !request->only_run) {
        of_user.name = PAIR_CHECK;
        PUSH(arena, &all, of_user);
    }
    return all;
}

static void call_checks(const struct connection *connection, struct script *script,
                        const struct check_request *request)
{
    struct arena *arena = script->body.arena;
    struct script checks = script_new(arena, script->host, 0);
    const struct job_checks all = checks_to_run(connection, arena, request);
    struct strings users = { 0 };
    int64_t seconds = SPARE_SECONDS;
    EACH (check, all) {
        seconds += call_check(connection, &checks, request, check);
        if (check->user) {
            PUSH(arena, &users, check->user);
        }
    }
    script->topics |= TOPIC_JOBS;
    script->timeout_seconds += seconds;
    if (request->purpose != CHECK_DOCTOR) {
        call_pause(connection, script, (size_t)seconds);
    }
    if (request->staged.len) {
        shell_call(&script->body, ARGV("stage_begin"));
        bundle_call_stage(script, request->staged);
        shell_call(&script->body, ARGV("use_staged_files"));
    }
    /*
     * The highest PriorityTier starts a check ahead of the queue. But with preemption on, it would
     * also preempt users' jobs, so the lowest is used there.
     */
    const char *mode = text_or(settings_get(request->conf->globals, "PreemptMode"), "OFF");
    bool preempts =
        !text_equal_nocase(mode, "OFF") || has_value(request->conf, "PreemptType", "prio");
    const char *tier = preempts ? "0" : "65533";
    const char *nodes = hostlist_fold(arena, request->nodes);
    shell_assign(&script->body, "ON_TRIAL", request->purpose == CHECK_CHANGE ? "1" : "0");
    script_call_with(script,
                     ARGV("checks_begin", nodes, request->only_these_nodes ? nodes : "ALL", tier,
                          request->purpose == CHECK_DOCTOR ? "live" : "paused"),
                     users);
    buf_puts(&script->body, buf_text(&checks.body));
    shell_call(&script->body, ARGV("checks_end"));
    if (request->purpose != CHECK_CHANGE) {
        shell_call(&script->body, ARGV("record_failures"));
    } else if (!connection->checks->excused.len) {
        shell_call(&script->body, ARGV("clear_record_if_all_passed"));
    }
    if (request->purpose != CHECK_DOCTOR && !request->stays_paused) {
        shell_call(&script->body, ARGV("resume_scheduling"));
    }
}

void job_checks_call(const struct connection *connection, struct script *script,
                     const struct check_request *request)
{
    call_checks(connection, script, request);
    shell_call(&script->body, ARGV("require_checks_passed"));
}

/* From a line of "NAME PLACE SENTENCE". */
static struct check_failure read_failure(struct arena *arena, const char *line)
{
    char *rest = text_printable(arena, line, false);
    const char *name = strsep(&rest, " ");
    const char *place = strsep(&rest, " ");
    return (struct check_failure){ name, text_equal(place, SUBMIT) ? NULL : place,
                                   text_or(rest, "") };
}

struct check_results job_checks_run(struct connection *connection, struct arena *arena,
                                    const struct check_request *request)
{
    struct script script = script_new(arena, connection_controller(connection), 0);
    call_checks(connection, &script, request);
    shell_call(&script.body, ARGV("report_checks"));
    const struct reply reply = remote_run(connection, arena, script);
    struct check_results results = { .outcome = reply_outcome(arena, &reply) };
    struct strings failed = strings_split(arena, reply_text(&reply, "failures"), "\n");
    struct strings untried = strings_split(arena, reply_text(&reply, "untried"), "\n");
    struct strings reasons = { 0 };
    EACH (line, failed) {
        const struct check_failure failure = read_failure(arena, *line);
        PUSH(arena, &results.failures, failure);
        PUSH(arena, &reasons, failure.sentence);
    }
    EACH (line, untried) {
        PUSH(arena, &results.untried, read_failure(arena, *line));
    }
    if (reasons.len) {
        results.outcome = (struct outcome){ .result = RESULT_FAILED,
                                            .detail = strings_join(arena, reasons, "\n") };
    }
    return results;
}

struct check_places job_checks_ran_on(struct connection *connection, struct arena *arena)
{
    const struct reply reply = remote_run(connection, arena,
                                          script_calling(arena, connection_controller(connection),
                                                         TOPIC_JOBS, ARGV("report_check_jobs")));
    return (struct check_places){
        .all = strings_split(arena, reply_text(&reply, "ran-on"), "\n"),
        .for_users = strings_split(arena, reply_text(&reply, "ran-for-users-on"), "\n"),
    };
}

static bool set_has_suspect(const struct state *observed, struct strings suspects, const char *node)
{
    EACH (suspect, suspects) {
        if (state_host(observed, *suspect) &&
            text_equal(set_of(observed, *suspect), set_of(observed, node))) {
            return true;
        }
    }
    return false;
}

static size_t count_failed_nodes(const struct check_results *results, const char *check)
{
    size_t count = 0;
    EACH (failure, results->failures) {
        count += failure->node && text_equal(failure->name, check);
    }
    return count;
}

bool job_checks_excuse(struct connection *connection, const struct change *change,
                       struct strings nodes)
{
    struct arena *arena = change->arena;
    const struct state *observed = change->observed;
    struct check_request request = { .purpose = CHECK_BASELINE,
                                     .change = change,
                                     .explains_failure = true,
                                     .observed = observed,
                                     .conf = &observed->conf };
    struct strings joining = { 0 };
    EACH (node, nodes) {
        struct strings *list = state_live_node(observed, *node) ? &request.nodes : &joining;
        PUSH(arena, list, *node);
    }
    /*
     * A node that was to join cannot run with the old files, so nodes in service are used instead.
     */
    if (joining.len) {
        nodes_add(arena, &request.nodes, first_nodes_in_service(connection, arena, observed));
    }
    const struct check_results results = job_checks_run(connection, arena, &request);
    const struct strings earlier = connection->checks->suspects;
    bool again = false;
    EACH (failure, results.failures) {
        if (failure->node && !set_has_suspect(observed, earlier, failure->node)) {
            PUSH(connection->arena, &connection->checks->suspects,
                 text_dup(connection->arena, failure->node));
            again = true;
            continue;
        }
        again |=
            connection_excuse(connection, excuse_of(arena, observed, failure->name, failure->node),
                              failure->sentence);
        EACH (node, joining) {
            if (failure->node && count_failed_nodes(&results, failure->name) == request.nodes.len) {
                again |= connection_excuse(connection,
                                           excuse_of(arena, observed, failure->name, *node), NULL);
            }
        }
    }
    return again;
}

void job_checks_note_failing(struct arena *arena, const char *record, struct state *observed)
{
    struct strings lines = strings_split(arena, record, "\n");
    EACH (line, lines) {
        const struct check_failure failure = read_failure(arena, *line);
        if (text_after(failure.name, SCRIPT_CHECK)) {
            continue; /* These run only with a change of scripts, which has warned of it. */
        }
        observed->seen->check_failing = true;
        PUSH(arena, &observed->seen->notes,
             strf(arena, "%s; it blocks no change, and `sconverge doctor` runs it again",
                  failure.sentence));
    }
}

void job_checks_diagnose(struct connection *connection, struct arena *arena,
                         const struct state *observed, struct findings *findings)
{
    const struct check_request request = {
        .purpose = CHECK_DOCTOR,
        .observed = observed,
        .conf = &observed->conf,
        .nodes = first_nodes_in_service(connection, arena, observed),
    };
    const struct check_results results = job_checks_run(connection, arena, &request);
    EACH (failure, results.failures) {
        findings_add(arena, findings, true, CHECK_FAILED, failure->node, failure->sentence,
                     failure->node ? "slurmd's log there says more" : "slurmctld's log says more");
    }
    EACH (check, results.untried) {
        if (!text_equal(check->name, BUILT_IN_CHECK)) {
            findings_add(arena, findings, false, CHECK_NOT_RUN, check->node,
                         strf(arena, "the check \"%s\" was not run", check->name),
                         "it needs root, and a node with free resources that suit its options");
        }
    }
}

static bool is_among(struct check_failures failures, const char *check, const char *node)
{
    EACH (failure, failures) {
        if (text_equal(failure->name, check) && text_equal(failure->node, node)) {
            return true;
        }
    }
    return false;
}

void job_checks_rehearse(struct connection *connection, struct arena *arena,
                         const struct state *observed, const struct state *desired,
                         struct findings *findings)
{
    (void)desired;
    const struct check_request request = {
        .purpose = CHECK_REHEARSAL,
        .observed = observed,
        .conf = &observed->conf,
        .nodes = first_nodes_in_service(connection, arena, observed),
    };
    const struct check_results results = job_checks_run(connection, arena, &request);
    if (results.outcome.result != RESULT_DONE && !results.failures.len) {
        findings_add(arena, findings, true, CHECK_FAILED, NULL, results.outcome.detail,
                     BUILT_IN_CHECK);
        return;
    }
    EACH (failure, results.failures) {
        findings_add(arena, findings, true, CHECK_FAILED, failure->node, failure->sentence,
                     failure->name);
    }
    const struct job_checks checks = all_checks(arena, connection->spec);
    EACH (check, checks) {
        const struct strings options = options_of(arena, &request, check);
        EACH (node, request.nodes) {
            if (suits_node(arena, request.conf, options, *node) &&
                !is_among(results.failures, check->name, *node)) {
                bool ran = !is_among(results.untried, check->name, *node);
                findings_add(arena, findings, false, ran ? CHECK_PASSED : CHECK_NOT_RUN, *node,
                             check->name, check->name);
            }
        }
    }
}
