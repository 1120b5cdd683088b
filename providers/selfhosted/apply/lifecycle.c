/*
 * A node's life: provisioning and preparing it, updating its image, checking its health, and
 * releasing it. The work runs as detached tasks. Each task records the stage that it completes, so
 * any later pass can go on from there. An operation's handle says where its tasks run,
 * ON_CONTROLLER or ON_NODES, so that a poll can find them.
 */
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/bookings.h"
#include "selfhosted/access.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/image_checks.h"
#include "selfhosted/apply/operate.h"
#include "selfhosted/apply/requirements.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/image_probe.h"
#include "selfhosted/items.h"
#include "selfhosted/missed_changes.h"

#define ON_CONTROLLER "controller"
#define ON_NODES "nodes"
/* Most tasks end at once, and their outcome then comes back in the same round trip. */
#define PATIENCE "0.3"

static struct task task_new(const struct connection *connection, struct arena *arena,
                            const char *node, const char *where)
{
    bool on_node = text_equal(where, ON_NODES);
    return (struct task){ node, script_new(arena,
                                           on_node ? node : connection_controller(connection), 0) };
}

static void task_call_hook(const struct connection *connection, struct task *task, const char *name,
                           const char *image, const struct step *step)
{
    task_call_named_hook(connection, task, name, task->key,
                         image_version(task->script.body.arena, image), step);
}

static void call_set_record(struct task *task, const char *key, const char *value)
{
    struct buf mark = { .arena = task->script.body.arena };
    host_records_add(&mark, task->key, key, value);
    shell_call(&task->script.body, ARGV("records_set", buf_text(&mark)));
}

static struct outcome start_tasks(struct connection *connection, struct arena *arena,
                                  const struct operation *operation, struct tasks tasks,
                                  const char *where)
{
    struct outcome outcome =
        tasks_merge(arena, tasks, tasks_start(connection, arena, operation->id, tasks, PATIENCE));
    outcome.handle = where;
    return outcome;
}

static const char *wanted_image(const struct operation *operation, const char *node)
{
    const struct item *image = host_image(state_host(operation->desired, node));
    return image ? image->value : NULL;
}

/* The image on record for the node. NULL if there is none, or its image hook has run since. */
static const char *installed_image(const struct host *host)
{
    const struct item *image = host_image(host);
    return image && image->condition == ITEM_IN_ORDER ? image->value : NULL;
}

static struct outcome provision(struct connection *connection, struct arena *arena,
                                const struct operation *operation, struct strings nodes)
{
    bool has_hook = named_text_find(connection->spec->hooks, "provision") != NULL;
    bool takes_in = connection->transport->share_key && connection->layout.reaches_workers;
    struct buf begun = { .arena = arena };
    struct tasks tasks = { 0 };
    EACH (node, nodes) {
        /* Record the node before its hook runs, so that it is released even if the hook fails. */
        host_records_add(&begun, *node, "set", state_host(operation->desired, *node)->set);
        host_records_add(&begun, *node, "address", map_get(&connection->addresses, *node));
        host_records_add(&begun, *node, "image", wanted_image(operation, *node));
        host_records_add(&begun, *node, "untaken", takes_in ? "1" : NULL);
        host_records_add(&begun, *node, "provisioned", has_hook ? NULL : "1");
        struct task task = task_new(connection, arena, *node, ON_CONTROLLER);
        task_call_hook(connection, &task, "provision", wanted_image(operation, *node),
                       operation->steps.items[0]);
        call_set_record(&task, "provisioned", "1");
        PUSH(arena, &tasks, task);
    }
    struct script record = script_calling(arena, NULL, 0, ARGV("records_set", buf_text(&begun)));
    if (operation->observed->presence == FORMING) {
        missed_call_record_volumes(&record, operation->desired);
    }
    struct outcome outcome = on_controller(connection, arena, record);
    return has_hook && outcome.result == RESULT_DONE
               ? start_tasks(connection, arena, operation, tasks, ON_CONTROLLER)
               : outcome;
}

static void call_item_changes(const struct connection *connection, struct script *script,
                              const struct host *old, const struct host *new)
{
    EACH (item, old->items) {
        if (!items_find(new->items, item->subject, item->id)) {
            call_item_change(connection, script, item, NULL);
        }
    }
    EACH (item, new->items) {
        const struct item *held = items_find(old->items, item->subject, item->id);
        if (!item_matches(held, item)) {
            call_item_change(connection, script, held, item);
        }
    }
}

struct outcome operate_prepare(struct connection *connection, struct arena *arena,
                               const struct operation *operation)
{
    const struct named_texts bundle = bundle_of(connection, arena, operation->desired);
    struct strings unprovisioned = { 0 };
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        const struct host *host = state_host(operation->observed, *node);
        if (!host || host->stage == STAGE_NONE) {
            PUSH(arena, &unprovisioned, *node);
            continue;
        }
        struct task task = task_new(connection, arena, *node, ON_NODES);
        shell_call(&task.script.body, ARGV("platform_prepare"));
        call_item_changes(connection, &task.script, host, state_host(operation->desired, *node));
        shell_call(&task.script.body, ARGV("exit_if_ready"));
        task_call_hook(connection, &task, "lifecycle", wanted_image(operation, *node),
                       operation->steps.items[0]);
        requirements_call_all(connection, &task.script, operation->desired, bundle);
        shell_call(&task.script.body, ARGV("record_ready"));
        PUSH(arena, &tasks, task);
    }
    if (unprovisioned.len) {
        return provision(connection, arena, operation, unprovisioned);
    }
    struct outcome shared = enroll_hosts(connection, arena, operation->nodes);
    return shared.result == RESULT_DONE ? start_tasks(connection, arena, operation, tasks, ON_NODES)
                                        : shared;
}

/* For nodes whose probe shows that they run the spec's image already. */
static struct outcome record_image(struct connection *connection, struct arena *arena,
                                   struct strings nodes, const char *image)
{
    struct buf records = { .arena = arena };
    EACH (node, nodes) {
        host_records_add(&records, *node, "image", image);
    }
    return write_host_records(connection, arena, &records);
}

static bool image_reboots(const struct connection *connection, const char *node)
{
    const struct node_set *set = map_get(&connection->spec->sets_by_node, node);
    return set && set->image.reboot;
}

/*
 * Slurm reboots a node through its slurmd, which is stopped on a machine that was just swapped in,
 * or that a bad image has broken. Starts it there. The outcome names the nodes where that failed.
 */
static struct outcome start_slurmd_for_reboot(struct connection *connection, struct arena *arena,
                                              const struct operation *operation)
{
    struct strings stopped = { 0 };
    EACH (node, operation->nodes) {
        const struct host *host = state_host(operation->observed, *node);
        if (host && host->stopped && image_reboots(connection, *node)) {
            PUSH(arena, &stopped, *node);
        }
    }
    if (!stopped.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct script before = script_new(arena, NULL, 0);
    call_keep_down(&before, operation->observed, stopped);
    struct outcome kept = on_controller(connection, arena, before);
    if (kept.result != RESULT_DONE) {
        kept.nodes = (struct strings){ 0 };
        return kept;
    }
    const struct script start = script_calling(arena, NULL, 0, ARGV("worker_restart"));
    return remote_change(connection, arena, scripts_for_hosts(arena, stopped, start));
}

struct outcome operate_image(struct connection *connection, struct arena *arena,
                             const struct operation *operation)
{
    const struct step *step = operation->steps.items[0];
    if (step->old_item && step->old_item->condition == ITEM_UNRECORDED) {
        return record_image(connection, arena, operation->nodes, step->new_item->value);
    }
    const struct outcome started = start_slurmd_for_reboot(connection, arena, operation);
    if (started.result != RESULT_DONE && !started.nodes.len) {
        return started;
    }
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        struct task task = task_new(connection, arena, *node, ON_CONTROLLER);
        call_keep_down(&task.script, operation->observed, nodes_one(arena, *node));
        call_set_record(&task, "unproven", "1");
        call_set_record(&task, "staged", STAGED_IN_DOUBT);
        task_call_hook(connection, &task, "image", step->new_item->value, step);
        if (started.result != RESULT_DONE && strings_contain(started.nodes, *node)) {
            /* The hook has run all the same, since the new image may be what mends slurmd. */
            shell_call(&task.script.body,
                       ARGV("die", strf(arena,
                                        "the image is installed, but Slurm cannot reboot %s, whose "
                                        "slurmd does not start: reboot it yourself. %s",
                                        *node, started.detail)));
        } else if (image_reboots(connection, *node)) {
            call_reboot_by_slurm(&task.script, *node,
                                 connection->spec->policy.hook_timeout_seconds);
        }
        call_set_record(&task, "staged", step->new_item->value);
        PUSH(arena, &tasks, task);
    }
    return start_tasks(connection, arena, operation, tasks, ON_CONTROLLER);
}

/* For a node that is under a placeholder job, which a reboot of our own would end. */
static struct outcome reboot_by_slurm(struct connection *connection, struct arena *arena,
                                      const struct operation *operation)
{
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        struct task task = task_new(connection, arena, *node, ON_CONTROLLER);
        call_set_record(&task, "unproven", "1");
        call_reboot_by_slurm(&task.script, *node, connection->spec->policy.hook_timeout_seconds);
        PUSH(arena, &tasks, task);
    }
    return start_tasks(connection, arena, operation, tasks, ON_CONTROLLER);
}

struct outcome operate_reboot(struct connection *connection, struct arena *arena,
                              const struct operation *operation)
{
    if (operation->steps.items[0]->method.spares_placeholder &&
        !state_node_is_closed(operation->observed, operation->nodes.items[0])) {
        return reboot_by_slurm(connection, arena, operation);
    }
    struct script before = script_new(arena, NULL, 0);
    struct buf records = { .arena = arena };
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        host_records_add(&records, *node, "unproven", "1");
        struct task task = task_new(connection, arena, *node, ON_NODES);
        shell_call(&task.script.body, ARGV("machine_reboot"));
        PUSH(arena, &tasks, task);
    }
    call_keep_down(&before, operation->observed, operation->nodes);
    shell_call(&before.body, ARGV("records_set", buf_text(&records)));
    struct outcome marked = on_controller(connection, arena, before);
    return marked.result == RESULT_DONE ? start_tasks(connection, arena, operation, tasks, ON_NODES)
                                        : marked;
}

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

/* Once all health checks have ended: a node passes if its check did, it has registered, and jobs
 * run with its image. */
static struct outcome conclude_checks(struct connection *connection, struct arena *arena,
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
        struct task task = task_new(connection, arena, *node, ON_NODES);
        if (host->image_begun || host->stopped) {
            shell_call(&task.script.body, ARGV("worker_restart"));
        }
        image_probe_call_require(connection->spec, &task.script, host->staged_image);
        task_call_hook(connection, &task, "healthCheck",
                       host->image_begun ? host->staged_image : installed_image(host), NULL);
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
    return conclude_checks(connection, arena, operation, tasks,
                           tasks_start(connection, arena, operation->id, tasks, PATIENCE));
}

/* The addresses and host names of the spec's nodes. Empty if all hosts are one machine. */
static struct map machines_wanted(const struct connection *connection, struct arena *arena)
{
    struct map machines = { 0 };
    EACH (node, connection->spec->conf.nodes) {
        if (!connection->layout.shared_files) {
            map_put(arena, &machines, conf_node_address(node), node);
            map_put(arena, &machines, text_or(node->hostname, node->name), node);
        }
    }
    return machines;
}

/*
 * Stops and releases nodes that have left Slurm. If the machine is still in use, under another node
 * name or by another cluster, only our records of it are removed.
 */
struct outcome operate_retire(struct connection *connection, struct arena *arena,
                              const struct operation *operation)
{
    const struct map wanted = machines_wanted(connection, arena);
    struct map in_use = { 0 };
    struct scripts stops = { 0 };
    EACH (node, operation->nodes) {
        const struct host *host = state_host(operation->observed, *node);
        const char *standing = map_get(&connection->snapshot->untaken, *node) ? "untaken" : "taken";
        if (map_get(&wanted, connection_address(connection, *node)) ||
            access_host_is_alias(connection, operation->desired, *node)) {
            map_put(arena, &in_use, *node, *node);
        } else if (connection->layout.reaches_workers && host->stage && !host->unreachable) {
            PUSH(arena, &stops, script_calling(arena, *node, 0, ARGV("platform_retire", standing)));
        }
    }
    const struct reply *replies = remote_run_all(connection, arena, stops);
    struct outcome stopped = replies_outcome(arena, replies, stops.len);
    if (stopped.result != RESULT_DONE) {
        return stopped;
    }
    for (size_t i = 0; i < stops.len; i++) {
        if (reply_text(&replies[i], "theirs")) {
            map_put(arena, &in_use, replies[i].host, replies[i].host);
        }
    }
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        const struct host *host = state_host(operation->observed, *node);
        struct task task = task_new(connection, arena, *node, ON_CONTROLLER);
        bool was_given = connection->transport->share_key && connection->layout.reaches_workers &&
                         host->stage && !map_get(&connection->snapshot->untaken, *node);
        if (was_given && host->unreachable && !map_get(&in_use, *node)) {
            access_call_record_node(connection, &task.script, *node);
        } else if (host->former) {
            shell_call(&task.script.body, ARGV("record_host", *node));
        }
        if (!map_get(&in_use, *node) && !host->former) {
            task_call_hook(connection, &task, "release", installed_image(host),
                           operation->steps.items[0]);
        }
        call_set_record(&task, "*", NULL);
        PUSH(arena, &tasks, task);
    }
    return start_tasks(connection, arena, operation, tasks, ON_CONTROLLER);
}

struct outcome selfhosted_poll(struct connection *connection, struct arena *arena,
                               const struct operation *operation)
{
    if (!operation->handle) {
        return (struct outcome){
            .result = RESULT_UNKNOWN,
            .detail = "sconverge was stopped during this operation; the next pass does what is left"
        };
    }
    struct tasks tasks = { 0 };
    EACH (node, operation->nodes) {
        PUSH(arena, &tasks, task_new(connection, arena, *node, operation->handle));
    }
    const struct outcome *outcomes = tasks_poll(connection, arena, operation->id, tasks, "0");
    return operation->action == ACTION_RESUME
               ? conclude_checks(connection, arena, operation, tasks, outcomes)
               : tasks_merge(arena, tasks, outcomes);
}
