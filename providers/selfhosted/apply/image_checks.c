#include "selfhosted/apply/image_checks.h"

#include <string.h>

#include "plan/nodes.h"
#include "remote/bookings.h"
#include "selfhosted/apply/first_nodes.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/observe/observe.h"
#include "selfhosted/project.h"

struct strings image_checks_due(struct arena *arena, const struct reply *records,
                                struct strings nodes)
{
    const struct map staged = host_records_parse(arena, reply_text(records, "staged"));
    const struct map sets = host_records_parse(arena, reply_text(records, "set"));
    const struct strings images = strings_split(arena, reply_text(records, "checked"), "\n");
    struct map checked = { 0 };
    EACH (line, images) {
        size_t len = strcspn(*line, " ");
        const char *set = text_or(map_get(&sets, text_slice(arena, *line, len)), "");
        map_put(arena, &checked, strf(arena, "%s%s", set, *line + len), *line);
    }
    struct strings due = { 0 };
    EACH (node, nodes) {
        const char *image = map_get(&staged, *node);
        const char *set = text_or(map_get(&sets, *node), "");
        if (image && !text_equal(image, STAGED_IN_DOUBT) &&
            !map_get(&checked, strf(arena, "%s %s", set, image))) {
            PUSH(arena, &due, *node);
        }
    }
    return due;
}

/* Under a placeholder job only the built-in check can run, and only with no allocation. */
static bool needs_real_job(const struct connection *connection, const struct state *observed)
{
    SCOPED_ARENA(arena);
    return check_script_all(arena, connection->spec).len > 1 ||
           !check_script_needs_no_room(&observed->conf);
}

/* Drains the nodes that need it, in place of their placeholders. */
static struct outcome make_room(struct connection *connection, struct arena *arena,
                                const struct state *observed, struct strings nodes)
{
    struct script script = script_new(arena, NULL, 0);
    EACH (placeholder, observed->seen->live.placeholders) {
        if (hostlist_has(nodes, placeholder->node) && !placeholder->job.pending &&
            needs_real_job(connection, observed)) {
            call_drain_for_placeholder(&script, placeholder);
        }
    }
    return script.body.len ? on_controller(connection, arena, script)
                           : (struct outcome){ .result = RESULT_DONE };
}

/* Does the check fail as well on a node of that set that has the old image? */
static bool failed_before(struct connection *connection, struct arena *arena,
                          const struct state *observed, const struct check_failure *failure)
{
    struct check_request request = { .purpose = CHECK_DOCTOR,
                                     .observed = observed,
                                     .conf = &observed->conf };
    const struct strings in_service = first_nodes_in_service(connection, arena, observed);
    EACH (node, in_service) {
        const struct host *host = state_host(observed, *node);
        if (!host->image_begun && text_equal(host->set, state_host(observed, failure->node)->set)) {
            PUSH(arena, &request.nodes, *node);
        }
    }
    if (!request.nodes.len) {
        return observed->seen->check_failing;
    }
    const struct check_results old = job_checks_run(connection, arena, &request);
    bool fails = false;
    EACH (each, old.failures) {
        fails |= text_equal(each->name, failure->name);
    }
    return fails;
}

static struct outcome run_checks(struct connection *connection, struct arena *arena,
                                 const struct state *observed, struct strings nodes)
{
    struct outcome total = make_room(connection, arena, observed, nodes);
    if (total.result != RESULT_DONE) {
        return total;
    }
    const struct check_request request = { .purpose = CHECK_IMAGE,
                                           .observed = observed,
                                           .conf = &observed->conf,
                                           .nodes = nodes,
                                           .only_these_nodes = true };
    const struct check_results results = job_checks_run(connection, arena, &request);
    if (!results.failures.len) {
        return results.outcome;
    }
    EACH (failure, results.failures) {
        if (failure->node && !strings_contain(total.nodes, failure->node) &&
            !failed_before(connection, arena, observed, failure)) {
            outcome_merge(arena, &total, failure->node, outcome_failed(arena, failure->sentence));
        }
    }
    return total;
}

struct outcome image_checks_run(struct connection *connection, struct arena *arena,
                                const struct state *observed, struct strings nodes)
{
    if (!nodes.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    if (observed) {
        return run_checks(connection, arena, observed, nodes);
    }
    /* A poll's arena is soon freed, so the connection must not keep this snapshot. */
    struct hosts_snapshot *kept = connection->snapshot;
    connection->snapshot = NEW(arena, struct hosts_snapshot);
    struct state now;
    struct state desired;
    struct error err;
    struct outcome outcome = { .result = RESULT_RUNNING };
    selfhosted_project(arena, connection->spec, &connection->layout, &desired);
    if (selfhosted_observe(connection, arena, &now, &desired, &err) < 0) {
        outcome = (struct outcome){ RESULT_UNKNOWN, .detail = text_dup(arena, err.message) };
    } else if (!now.seen->busy) {
        outcome = run_checks(connection, arena, &now, nodes);
    }
    connection->snapshot = kept;
    return outcome;
}
