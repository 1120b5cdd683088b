#include "selfhosted/apply/job_checks.h"

#include <string.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/connection.h"

#define SUBMIT "submit"

void job_checks_call(const struct connection *connection, struct script *script,
                     const struct check_request *request)
{
    check_script_write(connection, script, request);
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
    check_script_write(connection, &script, request);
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
            text_equal(state_host(observed, *suspect)->set, state_host(observed, node)->set)) {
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
        again |= connection_excuse(
            connection, check_script_excuse(arena, observed, failure->name, failure->node),
            failure->sentence);
        EACH (node, joining) {
            if (failure->node && count_failed_nodes(&results, failure->name) == request.nodes.len) {
                again |= connection_excuse(
                    connection, check_script_excuse(arena, observed, failure->name, *node), NULL);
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
    const struct job_checks checks = check_script_all(arena, connection->spec);
    EACH (check, checks) {
        EACH (node, request.nodes) {
            if (check_script_suits(&request, check, *node) &&
                !is_among(results.failures, check->name, *node)) {
                bool ran = !is_among(results.untried, check->name, *node);
                findings_add(arena, findings, false, ran ? CHECK_PASSED : CHECK_NOT_RUN, *node,
                             check->name, check->name);
            }
        }
    }
}
