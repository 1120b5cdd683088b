/*
 * A node's life: provisioning and preparing it, updating its image, rebooting and releasing it.
 * The work runs as detached tasks. Each task records the stage that it completes, so any later pass
 * can go on from there.
 */
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/bookings.h"
#include "selfhosted/access.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/node_tasks.h"
#include "selfhosted/apply/operate.h"
#include "selfhosted/apply/requirements.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/items.h"
#include "selfhosted/missed_changes.h"
#include "selfhosted/removed_keys.h"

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
    struct outcome outcome = tasks_merge(
        arena, tasks, tasks_start(connection, arena, operation->id, tasks, NODE_TASK_PATIENCE));
    outcome.handle = where;
    return outcome;
}

static const char *wanted_image(const struct operation *operation, const char *node)
{
    const struct item *image = host_image(state_host(operation->desired, node));
    return image ? image->value : NULL;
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
        struct task task = node_task_new(connection, arena, *node, ON_CONTROLLER);
        node_task_call_hook(connection, &task, "provision", wanted_image(operation, *node),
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
        struct task task = node_task_new(connection, arena, *node, ON_NODES);
        shell_call(&task.script.body, ARGV("platform_prepare"));
        call_item_changes(connection, &task.script, host, state_host(operation->desired, *node));
        shell_call(&task.script.body, ARGV("exit_if_ready"));
        node_task_call_hook(connection, &task, "lifecycle", wanted_image(operation, *node),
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
        struct task task = node_task_new(connection, arena, *node, ON_CONTROLLER);
        call_keep_down(&task.script, operation->observed, nodes_one(arena, *node));
        call_set_record(&task, "unproven", "1");
        call_set_record(&task, "staged", STAGED_IN_DOUBT);
        node_task_call_hook(connection, &task, "image", step->new_item->value, step);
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
        struct task task = node_task_new(connection, arena, *node, ON_CONTROLLER);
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
        struct task task = node_task_new(connection, arena, *node, ON_NODES);
        shell_call(&task.script.body, ARGV("machine_reboot"));
        PUSH(arena, &tasks, task);
    }
    call_keep_down(&before, operation->observed, operation->nodes);
    shell_call(&before.body, ARGV("records_set", buf_text(&records)));
    struct outcome marked = on_controller(connection, arena, before);
    return marked.result == RESULT_DONE ? start_tasks(connection, arena, operation, tasks, ON_NODES)
                                        : marked;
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
            struct script stop = script_new(arena, *node, 0);
            if (host->revoked_sessions) {
                removed_keys_call_end(connection, &stop);
            }
            shell_call(&stop.body, ARGV("platform_retire", standing));
            PUSH(arena, &stops, stop);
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
        struct task task = node_task_new(connection, arena, *node, ON_CONTROLLER);
        bool was_given = connection->transport->share_key && connection->layout.reaches_workers &&
                         host->stage && !map_get(&connection->snapshot->untaken, *node);
        if (was_given && host->unreachable && !map_get(&in_use, *node)) {
            access_call_record_node(connection, &task.script, *node);
        } else if (host->former) {
            shell_call(&task.script.body, ARGV("record_host", *node));
        }
        if (!map_get(&in_use, *node) && !host->former) {
            node_task_call_hook(connection, &task, "release", node_installed_image(host),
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
        PUSH(arena, &tasks, node_task_new(connection, arena, *node, operation->handle));
    }
    const struct outcome *outcomes = tasks_poll(connection, arena, operation->id, tasks, "0");
    return operation->action == ACTION_RESUME
               ? resume_conclude(connection, arena, operation, tasks, outcomes)
               : tasks_merge(arena, tasks, outcomes);
}
