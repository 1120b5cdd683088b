#include "selfhosted/apply/operate.h"

#include "accounting/database.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/drain.h"
#include "remote/reservations.h"
#include "selfhosted/access.h"
#include "selfhosted/apply/host_changes.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/missed_changes.h"
#include "selfhosted/removed_keys.h"
#include "selfhosted/secret_files.h"
#include "selfhosted/users.h"
#include "slurm/conf_render.h"

static struct script adoption(const struct connection *connection, struct arena *arena,
                              const struct operation *operation)
{
    struct buf records = { .arena = arena };
    EACH (node, operation->observed->conf.nodes) {
        const struct host *host = state_host(operation->desired, node->name);
        const struct host *found = state_host(operation->observed, node->name);
        /* Without a probe, we take the spec's word for the image that a node has. */
        const struct item *image = host_image(found);
        image = image ? image : host_image(host);
        host_records_add(&records, node->name, "set", host ? host->set : "workers");
        host_records_add(&records, node->name, "address",
                         map_get(&connection->addresses, node->name));
        host_records_add(&records, node->name, "provisioned", "1");
        host_records_add(&records, node->name, "image", image ? image->value : NULL);
    }
    struct script script = script_new(arena, NULL, TOPIC_CLUSTER);
    if (operation->observed->seen->inherited.len) {
        access_call_record_inherited(&script, operation->observed->seen->inherited);
    }
    reservations_call_record(&script, operation->desired);
    shell_call(&script.body,
               ARGV("adopt_cluster", conf_render(arena, &operation->observed->conf),
                    bundle_names(arena, connection->snapshot->on_disk), buf_text(&records)));
    return script;
}

static struct outcome operate_cluster(struct connection *connection, struct arena *arena,
                                      const struct operation *operation)
{
    enum op op = operation->steps.items[0]->op;
    if (op == OP_ADOPT) {
        return on_controller(connection, arena, adoption(connection, arena, operation));
    }
    const char *const *call = op == OP_CREATE
                                  ? ARGV("create_cluster")
                                  : ARGV("platform_delete", operation->force ? "1" : "0");
    return on_controller(connection, arena,
                         script_calling(arena, NULL, TOPIC_CLUSTER | TOPIC_NODES, call));
}

/*
 * After keys were removed, logs in again to each host, since an open connection would not show that
 * we have locked ourselves out. If that fails, the old keys are restored.
 */
static struct outcome prove_login(struct connection *connection, struct arena *arena,
                                  const struct operation *operation, struct strings hosts)
{
    struct scripts proofs = { 0 };
    struct scripts undoings = { 0 };
    EACH (host, hosts) {
        struct script proof = script_new(arena, *host, 0);
        struct script undoing = script_new(arena, *host, 0);
        EACH (each, operation->steps) {
            const struct step *step = *each;
            if (!step->old_item || !hostlist_has(step->nodes, *host)) {
                continue;
            }
            if (step->subject == SUBJECT_KEYS) {
                shell_call(&proof.body, ARGV("keys_keep"));
                shell_call(&undoing.body, ARGV("keys_undo"));
            } else if (step->subject == SUBJECT_USER) {
                user_call_undo(&undoing, step->old_item, step->new_item);
            }
        }
        proof.fresh = true;
        if (undoing.body.len) {
            PUSH(arena, &proofs, proof);
            PUSH(arena, &undoings, undoing);
        }
    }
    const struct reply *replies = remote_run_all(connection, arena, proofs);
    struct outcome total = { .result = RESULT_DONE };
    for (size_t i = 0; i < proofs.len; i++) {
        if (replies[i].kind != REPLY_OK) {
            bool undone = remote_run(connection, arena, undoings.items[i]).kind == REPLY_OK;
            const char *detail =
                strf(arena,
                     "with the new keys we cannot log in, so %s. Add a key of ours to the "
                     "spec, or use one that it has (%s)",
                     undone ? "the old ones are back" : "we tried to put the old ones back",
                     replies[i].problem);
            outcome_merge(arena, &total, replies[i].host,
                          (struct outcome){ .result = RESULT_FAILED, .detail = detail });
        }
    }
    return total;
}

static void call_start(const struct connection *connection, struct script *script,
                       const struct state *observed)
{
    if (text_equal(script->host, connection_controller(connection)) &&
        backup_is_in_charge(connection, observed)) {
        script->topics |= TOPIC_LOAD;
        call_pause_for_controller(connection, script);
        shell_call(&script->body, ARGV("take_over"));
    } else {
        shell_call(&script->body, ARGV("start_stopped"));
    }
}

/* Changes volumes, keys and users, and starts stopped daemons, with one script for each host. */
static struct outcome operate_hosts(struct connection *connection, struct arena *arena,
                                    const struct operation *operation)
{
    const struct state *observed = operation->observed;
    struct script before = script_new(arena, NULL, 0);
    struct buf records = { .arena = arena };
    struct scripts scripts = { 0 };
    struct strings restarted = { 0 };
    EACH (name, operation->nodes) {
        struct script script = script_new(arena, *name, 0);
        bool is_node = state_node(observed, *name) != NULL;
        bool restarts = false;
        bool changes_users = false;
        EACH (each, operation->steps) {
            const struct step *step = *each;
            if (!hostlist_has(step->nodes, *name)) {
                continue;
            }
            if (step->subject == SUBJECT_USER && step->method.revokes) {
                /* Any other change to the user is left to the next round. */
                user_call_revoke(&script, connection->spec, step->old_item, step->new_item);
            } else if (step->subject == SUBJECT_DAEMON) {
                call_start(connection, &script, observed);
            } else {
                /* A volume that cannot be mounted must not keep the others of its batch away. */
                buf_puts(&script.body, step->subject == SUBJECT_VOLUME ? "try " : "");
                call_item_change(connection, &script, step->old_item, step->new_item);
            }
            if (is_node && step->method.drains) {
                host_records_add(&records, *name, "unproven", "1");
            }
            changes_users |= step->subject == SUBJECT_USER;
            restarts |= step->subject == SUBJECT_DAEMON ||
                        (step->subject == SUBJECT_VOLUME && connection->transport->starts_daemons &&
                         !state_host(observed, *name)->stopped);
        }
        if (changes_users) {
            shell_call(&script.body, ARGV("refresh_allowed_groups"));
        }
        shell_call(&script.body, ARGV("end_tries"));
        if (is_node && restarts && observed->seen->visibility != VISIBILITY_LOST) {
            PUSH(arena, &restarted, *name);
        }
        PUSH(arena, &scripts, script);
    }
    missed_call_mark_for_items(connection, &before, operation);
    const struct step *first = operation->steps.items[0];
    if (secret_file_needs_trial(first)) {
        struct script trial = script_new(arena, NULL, 0);
        secret_file_call_trial(connection, &trial, operation->desired, first->new_item);
        const struct outcome tried = on_controller(connection, arena, trial);
        if (tried.result != RESULT_DONE) {
            return tried;
        }
    }
    if (restarted.len) {
        call_keep_down(&before, observed, restarted);
    }
    if (records.len) {
        shell_call(&before.body, ARGV("records_set", buf_text(&records)));
    }
    struct outcome outcome = { .result = RESULT_DONE };
    if (before.body.len) {
        outcome = on_controller(connection, arena, before);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = pause_for_nodes(connection, arena, observed, restarted);
    }
    if (outcome.result != RESULT_DONE && !first->method.revokes) {
        return outcome;
    }
    outcome = remote_change(connection, arena, scripts);
    resume_after_nodes(connection, arena, observed, restarted);
    if (connection->transport->lost) {
        struct outcome proven = prove_login(connection, arena, operation, operation->nodes);
        outcome = outcome.result == RESULT_DONE ? proven : outcome;
    }
    struct outcome awaited =
        await_nodes(connection, arena, observed, nodes_without(arena, restarted, outcome.nodes));
    return outcome.result == RESULT_DONE ? awaited : outcome;
}

static struct outcome operate_steps(struct connection *connection, struct arena *arena,
                                    const struct operation *operation)
{
    const struct step *step = operation->steps.items[0];
    if (step_changes_files(step)) {
        struct outcome outcome = operate_load(connection, arena, operation);
        /*
         * Mark a failure as rejected files, which are not tried again. An unreachable host gives
         * REFUSED and not FAILED, and a failed start of slurmctld may work the next time.
         */
        const struct step *last = operation->steps.items[operation->steps.len - 1];
        outcome.rejected = outcome.result == RESULT_FAILED &&
                           operation->observed->presence == PRESENT && last->op != OP_RESTART;
        return outcome;
    }
    switch (step->subject) {
    case SUBJECT_CLUSTER:
        return operate_cluster(connection, arena, operation);
    case SUBJECT_IMAGE:
        return operate_image(connection, arena, operation);
    case SUBJECT_RESTART:
        return operate_restart(connection, arena, operation);
    case SUBJECT_STALE:
        return state_host(operation->observed, operation->nodes.items[0])->asleep
                   ? missed_wake(connection, arena, operation)
                   : operate_catch_up(connection, arena, operation);
    case SUBJECT_SESSIONS:
        return removed_keys_operate(connection, arena, operation);
    case SUBJECT_RETIRE:
        return operate_retire(connection, arena, operation);
    default:
        return operate_hosts(connection, arena, operation);
    }
}

struct outcome selfhosted_start(struct connection *connection, struct arena *arena,
                                const struct operation *operation)
{
    struct error err;
    if (connection->transport->before_change &&
        connection->transport->before_change(connection, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    if (operation_is_of_reservations(operation)) {
        return reservations_operate(connection, connection, arena, operation);
    }
    if (accounting_has_operation(operation)) {
        return accounting_operate((struct accounting_site){ connection, NULL }, arena, operation);
    }
    switch (operation->action) {
    case ACTION_APPLY:
        return operate_steps(connection, arena, operation);
    case ACTION_PREPARE:
        return operate_prepare(connection, arena, operation);
    case ACTION_RESUME:
        return operate_resume(connection, arena, operation);
    default:
        return drain_or_evict(connection, arena, operation);
    }
}
