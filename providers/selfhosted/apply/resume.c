/* Checking the health of nodes that we have drained, and resuming those that pass. */
#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/image_checks.h"
#include "selfhosted/apply/node_tasks.h"
#include "selfhosted/apply/operate.h"
#include "selfhosted/apply/requirements.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/image_probe.h"

/* A poll has no `observed`, so the nodes' images are read from the records. */
static struct reply read_images(struct connection *connection, struct arena *arena)
{
    struct script script = script_new(arena, connection_controller(connection), 0);
    for (const char *const *key = ARGV("staged", "checked", "set"); *key; key++) {
        shell_call(&script.body, ARGV("or_exit", "section", *key, "records_get", *key));
    }
    return remote_run(connection, arena, script);
}

/* Records each node's health check on the controller, and resumes those that passed. */
static struct outcome record_health(struct connection *connection, struct arena *arena,
                                    const struct state *observed, const struct reply *images,
                                    struct strings passed, struct strings failed)
{
    const struct map staged = host_records_parse(arena, reply_text(images, "staged"));
    struct buf records = { .arena = arena };
    EACH (node, passed) {
        host_records_add_health(&records, *node, map_get(&staged, *node), true);
    }
    EACH (node, failed) {
        host_records_add_health(&records, *node, map_get(&staged, *node), false);
    }
    const char *names = strings_join(arena, passed, ",");
    struct script script = script_new(arena, NULL, TOPIC_NODES);
    if (passed.len) {
        /* This reads the key "slept", which the new records drop. */
        shell_call(&script.body, ARGV("claim_woken", names));
    }
    shell_call(&script.body, ARGV("records_set", buf_text(&records)));
    if (passed.len) {
        shell_call(&script.body, ARGV("resume_nodes", names));
    }
    EACH (node, passed) {
        if (observed && state_node_awaits_return(observed, *node)) {
            shell_call(&script.body, ARGV("return_nodes", *node));
        }
    }
    return on_controller(connection, arena, script);
}

struct outcome resume_conclude(struct connection *connection, struct arena *arena,
                               const struct operation *operation, struct tasks tasks,
                               const struct outcome *outcomes)
{
    struct outcome total = tasks_merge(arena, tasks, outcomes);
    if (total.result == RESULT_RUNNING) {
        total.handle = ON_NODES;
        return total;
    }
    struct strings passed = strings_copy(arena, operation->nodes);
    struct strings failed = { 0 };
    for (size_t i = 0; i < tasks.len; i++) {
        struct strings node = nodes_one(arena, tasks.items[i].key);
        if (outcomes[i].result != RESULT_DONE) {
            passed = nodes_without(arena, passed, node);
        }
        if (outcomes[i].result == RESULT_FAILED) {
            nodes_add(arena, &failed, node);
        }
    }
    struct outcome awaited = await_nodes(connection, arena, operation->observed, passed);
    if (awaited.result != RESULT_DONE && !awaited.nodes.len) {
        return awaited;
    }
    const struct reply images = read_images(connection, arena);
    if (images.kind != REPLY_OK) {
        return total.result == RESULT_DONE ? reply_outcome(arena, &images) : total;
    }
    passed = nodes_without(arena, passed, awaited.nodes);
    struct outcome tried = image_checks_run(connection, arena, operation->observed,
                                            image_checks_due(arena, &images, passed));
    if (tried.result != RESULT_DONE && !tried.nodes.len) {
        tried.handle = ON_NODES;
        return tried;
    }
    nodes_add(arena, &failed, awaited.nodes);
    nodes_add(arena, &failed, tried.nodes);
    if (failed.len) {
        total = total.result == RESULT_FAILED ? total : awaited.nodes.len ? awaited : tried;
        total.nodes = failed;
    }
    passed = nodes_without(arena, passed, failed);
    struct outcome recorded =
        record_health(connection, arena, operation->observed, &images, passed, failed);
    return total.result == RESULT_DONE ? recorded : total;
}

static struct tasks health_tasks(const struct connection *connection, struct arena *arena,
                                 const struct operation *operation)
{
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        const struct host *host = state_host(operation->observed, *node);
        if (!connection->layout.reaches_workers || !host || host->asleep) {
            continue;
        }
        struct task task = node_task_new(connection, arena, *node, ON_NODES);
        if (host->image_begun || host->stopped) {
            shell_call(&task.script.body, ARGV("worker_restart"));
        }
        image_probe_call_require(connection->spec, &task.script, host->staged_image);
        node_task_call_hook(connection, &task, "healthCheck",
                            host->image_begun ? host->staged_image : node_installed_image(host),
                            NULL);
        /* A new image or an unmount may have taken a prolog away. */
        requirements_call_all(connection, &task.script, operation->observed,
                              bundle_on_disk(connection, arena));
        shell_call(&task.script.body, ARGV("require_slurmd"));
        PUSH(arena, &tasks, task);
    }
    return tasks;
}

struct outcome operate_resume(struct connection *connection, struct arena *arena,
                              const struct operation *operation)
{
    struct tasks tasks = health_tasks(connection, arena, operation);
    return resume_conclude(
        connection, arena, operation, tasks,
        tasks_start(connection, arena, operation->id, tasks, NODE_TASK_PATIENCE));
}
