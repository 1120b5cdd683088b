#include "selfhosted/apply/check_script.h"

#include <inttypes.h>
#include <string.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/sharing.h"
#include "slurm/value.h"

#define PLAIN_CHECK "plain-job"
#define USER_CHECK SCRIPT_CHECK STAND_IN_USER
#define PAIR_CHECK SCRIPT_CHECK "two-jobs"

enum {
    BUILT_IN_TIMEOUT_SECONDS = 60,
    SPARE_SECONDS = 120,
};

struct job_check check_script_built_in(const struct spec *spec)
{
    EACH (check, spec->checks) {
        if (text_equal(check->name, BUILT_IN_CHECK)) {
            return *check;
        }
    }
    return (struct job_check){ .name = BUILT_IN_CHECK,
                               .timeout_seconds = BUILT_IN_TIMEOUT_SECONDS };
}

struct job_checks check_script_all(struct arena *arena, const struct spec *spec)
{
    struct job_checks checks = { 0 };
    PUSH(arena, &checks, check_script_built_in(spec));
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

bool check_script_suits(const struct check_request *request, const struct job_check *check,
                        const char *node)
{
    SCOPED_ARENA(arena);
    return suits_node(arena, request->conf, options_of(arena, request, check), node);
}

static bool has_value(const struct conf *conf, const char *key, const char *ending)
{
    return text_ends_with(text_or(settings_get(conf->globals, key), ""), ending);
}

/*
 * `srun --no-allocate` signs the launch itself, which cred/slurm does not allow. And slurmctld
 * sends no prolog for it, which these PrologFlags need.
 */
bool check_script_needs_no_room(const struct conf *conf)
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
    job &= (request->purpose == CHECK_IMAGE ||
            !sharing_has_owner(state_live_node(request->observed, node))) &&
           !endangers_own_jobs(request, check, node);
    bool prolog_may_harm =
        request->purpose != CHECK_IMAGE &&
        (settings_get(request->conf->globals, "Prolog") || brings(request, "Prolog"));
    job &= !(prolog_may_harm && sharing_forbids_prolog(connection, request->observed, node));
    bool is_plain = !check->run && !request->only_run && !text_after(check->name, SCRIPT_CHECK);
    /* A rehearsal's nodes are idle, so there a check that gets no allocation has shown nothing. */
    bool step = is_plain && check_script_needs_no_room(request->conf) &&
                request->purpose != CHECK_REHEARSAL &&
                !(prolog_may_harm && sharing_is_exclusive(connection, request->observed, node));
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

const char *check_script_excuse(struct arena *arena, const struct state *observed,
                                const char *check, const char *node)
{
    return node ? strf(arena, "the check %s in %s", check, state_host(observed, node)->set)
                : strf(arena, "submission of the check %s", check);
}

bool check_script_any_excused(const struct connection *connection)
{
    bool any = false;
    EACH (excuse, connection->checks->excused) {
        any |= !strstr(*excuse, SCRIPT_CHECK);
    }
    return any;
}

static bool is_left_out(const struct connection *connection, struct arena *arena,
                        const struct check_request *request, const struct job_check *check,
                        const char *node)
{
    return request->purpose == CHECK_CHANGE &&
           strings_contain(connection->checks->excused,
                           check_script_excuse(arena, request->observed, check->name, node));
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
        request->purpose != CHECK_IMAGE && !is_left_out(connection, arena, request, check, NULL)) {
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
        struct job_check here = *check;
        if (text_equal(check->name, PAIR_CHECK) && endangers_own_jobs(request, check, *node)) {
            here.user = STAND_IN_USER;
        }
        if (function && suits_node(arena, request->conf, options, *node) &&
            !is_left_out(connection, arena, request, check, *node)) {
            script_call_with(script,
                             ARGV(function, *node, check->name, text_or(here.user, ""), seconds,
                                  line, ways_of(connection, arena, request, &here, *node)),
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
    const struct job_check built_in = check_script_built_in(connection->spec);
    struct job_checks all = check_script_all(arena, connection->spec);
    all.len = request->only_run ? 1 : all.len;
    if (needs_plain_check(connection, arena, request, &built_in)) {
        PUSH(arena, &all, { .name = PLAIN_CHECK, .timeout_seconds = built_in.timeout_seconds });
    }
    /* Where all hosts are this machine, jobs are our own user's. */
    if (!request->change || request->is_last || connection->layout.shared_files) {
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

void check_script_write(const struct connection *connection, struct script *script,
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
            PUSH(arena, &users, text_equal(check->name, PAIR_CHECK) ? STAND_IN_USER : check->user);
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
    bool on_trial = request->purpose == CHECK_CHANGE || request->purpose == CHECK_IMAGE;
    const char *tier = preempts ? "0" : "65533";
    const char *nodes = hostlist_fold(arena, request->nodes);
    shell_assign(&script->body, "ON_TRIAL", on_trial ? "1" : "0");
    script_call_with(script,
                     ARGV("checks_begin", nodes, request->only_these_nodes ? nodes : "ALL", tier,
                          request->purpose == CHECK_DOCTOR ? "live" : "paused"),
                     users);
    buf_puts(&script->body, buf_text(&checks.body));
    shell_call(&script->body, ARGV("checks_end"));
    if (!on_trial) {
        shell_call(&script->body, ARGV("record_failures"));
    } else if (!connection->checks->excused.len && !request->only_run) {
        shell_call(&script->body, ARGV("clear_record_if_all_passed"));
    }
    if (request->purpose != CHECK_DOCTOR && !request->stays_paused) {
        shell_call(&script->body, ARGV("resume_scheduling"));
    }
}
