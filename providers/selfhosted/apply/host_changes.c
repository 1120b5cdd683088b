#include "selfhosted/apply/host_changes.h"

#include <string.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/items.h"
#include "selfhosted/secret_files.h"
#include "selfhosted/users.h"

struct outcome write_host_records(struct connection *connection, struct arena *arena,
                                  const struct buf *records)
{
    return on_controller(connection, arena,
                         script_calling(arena, NULL, 0, ARGV("records_set", buf_text(records))));
}

struct outcome share_key(struct connection *connection, struct arena *arena, struct strings hosts)
{
    const struct transport *transport = connection->transport;
    return transport->share_key ? transport->share_key(connection, arena, hosts)
                                : (struct outcome){ .result = RESULT_DONE };
}

struct outcome enroll_hosts(struct connection *connection, struct arena *arena,
                            struct strings hosts)
{
    struct scripts scripts = { 0 };
    struct buf records = { .arena = arena };
    for (size_t i = 0; connection->transport->share_key && i < hosts.len; i++) {
        struct script script = script_calling(arena, hosts.items[i], 0, ARGV("require_free"));
        /* The host may be marked ready from an earlier time in this or another cluster. */
        if (map_get(&connection->snapshot->untaken, script.host)) {
            shell_call(&script.body, ARGV("forget_ready"));
            host_records_add(&records, script.host, "untaken", NULL);
        }
        PUSH(arena, &scripts, script);
    }
    struct outcome outcome = remote_change(connection, arena, scripts);
    if (outcome.result == RESULT_DONE && records.len) {
        outcome = write_host_records(connection, arena, &records);
    }
    return outcome.result == RESULT_DONE ? share_key(connection, arena, hosts) : outcome;
}

void call_item_change(const struct connection *connection, struct script *script,
                      const struct item *old, const struct item *new)
{
    struct arena *arena = script->body.arena;
    const struct item *item = new ? new : old;
    if (item->subject == SUBJECT_VOLUME) {
        shell_call(&script->body, ARGV("volume_set", item->id, new ? volume_line(arena, new) : ""));
    } else if (item->subject == SUBJECT_SECRET) {
        secret_file_call_change(connection, script, old, new);
    } else if (item->subject == SUBJECT_KEYS) {
        const char *lines = new ? new->value : "";
        shell_call(&script->body, ARGV("keys_set", lines,
                                       key_lines_without(arena, old ? old->value : NULL, lines)));
    } else if (item->subject == SUBJECT_USER && new) {
        user_call_set(script, new);
    } else if (item->subject == SUBJECT_USER) {
        user_call_revoke(script, connection->spec, old, NULL);
        shell_call(&script->body, ARGV("end_tries"));
    }
}

void call_keep_down(struct script *script, const struct state *observed, struct strings nodes)
{
    if (!observed ||
        !text_equal(settings_get(observed->seen->live.config, "ReturnToService"), "2")) {
        return;
    }
    EACH (node, observed->seen->live.nodes) {
        if ((node->flags & (NODE_DOWN | NODE_DRAIN)) == NODE_DOWN && node->reason &&
            state_drain_owner(observed, node->name) == CLOSED_BY_OTHERS &&
            (!nodes.len || hostlist_has(nodes, node->name))) {
            script->topics |= TOPIC_NODES;
            shell_call(&script->body, ARGV("keep_down", node->name, node->reason));
        }
    }
}

/* A failure for each line of "NODE<tab>PROBLEM", with the prefix before the problem. */
static struct outcome node_problems(struct arena *arena, const char *text, const char *prefix)
{
    struct outcome total = { .result = RESULT_DONE };
    struct strings lines = strings_split(arena, text, "\n");
    EACH (line, lines) {
        struct strings words = strings_split(arena, *line, "\t");
        if (words.len == 2) {
            outcome_merge(
                arena, &total, words.items[0],
                (struct outcome){ .result = RESULT_FAILED,
                                  .detail = strf(arena, "%s%s", prefix, words.items[1]) });
        }
    }
    return total;
}

struct outcome take_over_faults(struct connection *connection, struct arena *arena,
                                struct strings nodes, const char *which, const char *prefix)
{
    const struct reply reply =
        remote_run(connection, arena,
                   script_calling(arena, connection_controller(connection), TOPIC_NODES,
                                  ARGV("section", "faults", "take_over_faults",
                                       hostlist_fold(arena, nodes), which)));
    return node_problems(arena, reply_text(&reply, "faults"), prefix);
}

struct outcome await_nodes(struct connection *connection, struct arena *arena,
                           const struct state *observed, struct strings nodes)
{
    if (!nodes.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    const char *list = hostlist_fold(arena, nodes);
    struct script script = script_new(arena, connection_controller(connection), TOPIC_NODES);
    struct buf records = { .arena = arena };
    EACH (node, nodes) {
        host_records_add(&records, *node, "restart", NULL);
    }
    shell_call(&script.body, ARGV("section", "unfit", "await_nodes", list,
                                  connection->transport->starts_daemons ? "revive" : "leave"));
    call_keep_down(&script, observed, nodes);
    shell_call(&script.body, ARGV("records_set", buf_text(&records)));
    const struct reply reply = remote_run(connection, arena, script);
    const struct section *unfit = reply_section(&reply, "unfit");
    if (!unfit || reply.kind != REPLY_OK) {
        return reply_outcome(arena, &reply);
    }
    if (unfit->status) {
        return (struct outcome){ .result = RESULT_FAILED, .detail = unfit->errors };
    }
    return node_problems(arena, unfit->text, "");
}

bool backup_is_in_charge(const struct connection *connection, const struct state *observed)
{
    const struct host *primary = state_host(observed, connection_controller(connection));
    return primary && text_equal(primary->stopped, "slurmctld") &&
           !observed->seen->controller_down && observed->presence == PRESENT;
}
