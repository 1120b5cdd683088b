#include "gcp/rebuild.h"

#include <string.h>

#include "base/clock.h"
#include "gcp/login_call.h"
#include "gcp/vm_records.h"
#include "gcp/vms.h"

enum {
    /* Slurm works out BootTime from a node's uptime, so one boot's can vary by this much. */
    BOOT_TIME_JITTER_SECONDS = 1
};

static struct outcome change(const struct gcp *gcp, struct arena *arena, const char *const *words)
{
    return login_change(gcp, arena, words, (struct strings){ 0 });
}

/* 0 if the node has not registered since slurmctld started. */
static int64_t boot_time_of(const struct live_node *node)
{
    return live_node_number(node, "BootTime", 0);
}

struct outcome rebuild_start(const struct gcp *gcp, struct arena *arena,
                             const struct operation *operation)
{
    const char *name = operation->nodes.items[0];
    const struct live_node *node = state_live_node(operation->observed, name);
    struct vm_records records;
    struct error err;
    if (vm_records_load(arena, gcp->deployment.folder, &records, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    /* From here on the old VM may be gone, so even a reverted commit has to rebuild the node. */
    struct vm_record *record = vm_record_of(&records, name);
    record->made_from = record->rebuilt_from = NULL;
    record->began = clock_now();
    record->stays_down =
        settings_get(state_node(operation->desired, name)->settings, "State") != NULL;
    record->old_boot_time = boot_time_of(node);
    if (node && (node->flags & (NODE_DRAIN | NODE_INVALID)) == NODE_DRAIN &&
        state_drain_owner(operation->observed, name) == CLOSED_BY_OTHERS) {
        record->admin_reason = node->reason;
    }
    if (vm_records_save(&records, &err) < 0 ||
        context_save_files(gcp->deployment.context, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    const struct outcome outcome =
        change(gcp, arena, ARGV("power_down", name, vm_reservation_name(arena, name)));
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    record->rebuilt_from = operation->steps.items[0]->new_item->value;
    return vm_records_save(&records, &err) < 0
               ? outcome_failed(arena, err.message)
               : (struct outcome){ .result = RESULT_RUNNING, .handle = REBUILD_HANDLE };
}

/* RUNNING for as long as the node is on its way down or up. */
static struct outcome judge(struct arena *arena, const struct vm_record *record,
                            const struct live_node *node)
{
    const struct outcome running = { .result = RESULT_RUNNING };
    const struct outcome done = { .result = RESULT_DONE };
    const struct strings state = strings_split(arena, node->state, "+");
    if (strings_contain(state, "POWER_DOWN") || strings_contain(state, "POWERING_DOWN")) {
        return running;
    }
    bool drained_by_slurm = node->flags & NODE_DRAIN &&
                            !text_after(node->reason, DRAIN_REASON_PREFIX) &&
                            !text_equal(node->reason, record->admin_reason);
    if (node->flags & (NODE_DOWN | NODE_INVALID) || drained_by_slurm) {
        return outcome_failed(arena,
                              strf(arena, "the new VM of %s is %s: %s", node->name, node->state,
                                   text_or(node->reason, "Slurm gives no reason")));
    }
    if (record->stays_down && strings_contain(state, "POWERED_DOWN")) {
        return done;
    }
    bool silent = node->flags & (NODE_POWERED_DOWN | NODE_NOT_RESPONDING | NODE_UNKNOWN);
    return silent || boot_time_of(node) <= record->old_boot_time + BOOT_TIME_JITTER_SECONDS
               ? running
               : done;
}

static struct outcome with_advice(struct arena *arena, struct outcome outcome)
{
    if (outcome.result == RESULT_FAILED) {
        outcome.detail = strf(arena,
                              "%s. No job can use it, and the rollout stops. Read resume.log in "
                              "the controller's /var/log/slurm, then mend the spec or run again",
                              outcome.detail);
    }
    return outcome;
}

static struct outcome check_new_vm(const struct gcp *gcp, struct arena *arena,
                                   const struct vm_record *record)
{
    const struct reply reply = login_call(gcp, arena, ARGV("show_node", record->node));
    const char *text = reply_text(&reply, "node");
    struct live_nodes nodes = { 0 };
    struct error ignored;
    struct outcome outcome = { .result = RESULT_RUNNING };
    const char *state = "not shown by Slurm";
    if (text && live_parse_nodes(arena, text, &nodes, &ignored) == 0 && nodes.len == 1) {
        outcome = judge(arena, record, nodes.items);
        state = nodes.items[0].state;
    }
    if (outcome.result == RESULT_RUNNING &&
        clock_now() - record->began > gcp->spec->policy.hook_timeout_seconds) {
        outcome = outcome_failed(arena,
                                 strf(arena, "%s has no new VM after policy.hookTimeout, and is %s",
                                      record->node, state));
    }
    return with_advice(arena, outcome);
}

static struct outcome run_test_job(const struct gcp *gcp, struct arena *arena, const char *node)
{
    struct strings mounts = { 0 };
    EACH (volume, gcp->spec->volumes) {
        if (volume->mount) {
            PUSH(arena, &mounts, volume->mount);
        }
    }
    const char *reservation = vm_reservation_name(arena, node);
    return with_advice(arena,
                       login_change(gcp, arena, ARGV("run_test_job", node, reservation), mounts));
}

struct outcome rebuild_poll(const struct gcp *gcp, struct arena *arena,
                            const struct operation *operation)
{
    struct vm_records records;
    struct error err;
    if (vm_records_load(arena, gcp->deployment.folder, &records, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    const struct vm_record *record = vm_record_of(&records, operation->nodes.items[0]);
    if (!gcp->login || !record->rebuilt_from) {
        return (struct outcome){ .result = RESULT_UNKNOWN, .detail = "it was cut short" };
    }
    return check_new_vm(gcp, arena, record);
}

static struct outcome release(const struct gcp *gcp, struct arena *arena,
                              struct vm_records *records, const char *name)
{
    struct vm_record *record = vm_record_of(records, name);
    struct error err;
    if (record->rebuilt_from) {
        struct outcome checked = check_new_vm(gcp, arena, record);
        if (checked.result == RESULT_RUNNING) {
            return (struct outcome){ .result = RESULT_REFUSED,
                                     .detail = strf(arena, "waits for the new VM of %s", name) };
        }
        if (checked.result == RESULT_DONE && !record->stays_down) {
            checked = run_test_job(gcp, arena, name);
        }
        if (checked.result != RESULT_DONE) {
            return checked;
        }
        record->made_from = record->rebuilt_from;
        record->rebuilt_from = NULL;
        if (vm_records_save(records, &err) < 0) {
            return outcome_failed(arena, err.message);
        }
    }
    const struct outcome outcome =
        change(gcp, arena,
               ARGV("release_node", name, vm_reservation_name(arena, name),
                    text_or(record->admin_reason, "")));
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    record->admin_reason = NULL;
    return vm_records_save(records, &err) < 0 ? outcome_failed(arena, err.message) : outcome;
}

struct outcome rebuild_resume(const struct gcp *gcp, struct arena *arena,
                              const struct operation *operation)
{
    struct vm_records records;
    struct error err;
    if (vm_records_load(arena, gcp->deployment.folder, &records, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    struct outcome total = { .result = RESULT_DONE };
    struct operation passed = *operation;
    passed.nodes = (struct strings){ 0 };
    EACH (name, operation->nodes) {
        const struct host *host = state_host(operation->observed, *name);
        struct outcome outcome = { .result = RESULT_DONE };
        if (host && host->needs_health_check) {
            outcome = release(gcp, arena, &records, *name);
        }
        if (outcome.result == RESULT_DONE) {
            PUSH(arena, &passed.nodes, *name);
        }
        outcome_merge(arena, &total, *name, outcome);
    }
    const struct outcome resumed =
        passed.nodes.len ? login_node_operate(gcp->login, arena, &passed) : total;
    return total.result == RESULT_DONE ? resumed : total;
}

struct outcome reserve_drained_nodes(const struct gcp *gcp, struct arena *arena,
                                     const struct state *observed)
{
    struct outcome outcome = { .result = RESULT_DONE };
    EACH (node, observed->conf.nodes) {
        if (outcome.result == RESULT_DONE && settings_get(node->settings, "State") &&
            state_drain_owner(observed, node->name) == CLOSED_BY_US &&
            !strstr(state_live_node(observed, node->name)->state, "POWERED_DOWN")) {
            outcome =
                change(gcp, arena,
                       ARGV("reserve_node", node->name, vm_reservation_name(arena, node->name)));
        }
    }
    return outcome;
}
