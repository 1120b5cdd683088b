#include "remote/login_node.h"

#include "base/digest.h"
#include "base/embed.h"
#include "base/fs.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/drain.h"
#include "remote/observe_live.h"
#include "remote/reservations.h"
#include "remote/this_machine.h"

EMBED(plain_host_sh, "providers/remote/scripts/plain_host.sh");
EMBED(login_node_sh, "providers/remote/scripts/login_node.sh");

enum {
    OBSERVE_TIMEOUT_SECONDS = 90,
    MAX_RECORD_BYTES = 16 * 1024 * 1024,
};

struct login_node {
    struct connection *connection;
    struct ssh *ssh;
    bool sudo;
    const char *records; /* NULL if nothing of ours is kept there */
};

static const char *const functions[] = { plain_host_sh, login_node_sh, NULL };

static struct command reach_login(struct connection *connection, struct arena *arena,
                                  const char *host, bool fresh)
{
    const struct login_node *node = connection->own;
    return ssh_command(node->ssh, arena, host, fresh ? SSH_FRESH : SSH_SHARED,
                       transport_login_line(arena, node->sudo ? SUDO_ALWAYS : SUDO_NEVER));
}

static void login_variables(const struct connection *connection, const char *host,
                            struct buf *script)
{
    const struct login_node *node = connection->own;
    (void)host;
    shell_assign(script, "RECORDS_DIR", text_or(node->records, "/nonexistent"));
}

static const struct transport login_transport = {
    .functions = functions,
    .reach = reach_login,
    .lost = ssh_lost,
    .explain = ssh_explain,
    .variables = login_variables,
};

int login_node_open(struct arena *arena, const struct context *context, const struct spec *spec,
                    const struct ssh_access *access, const char *host, struct login_node **out,
                    struct error *err)
{
    struct login_node *node = NEW(arena, struct login_node);
    struct ssh_access login = *access;
    login.user = text_or(login.user, spec->platform->ssh_user);
    if (context_open_ssh(arena, context, &login, &node->ssh, err) < 0) {
        return -1;
    }
    const struct host_layout layout = { .controllers = nodes_one(arena, text_dup(arena, host)) };
    node->sudo = access->sudo;
    node->connection = connection_new(arena, &login_transport, context, spec, layout);
    node->connection->own = node;
    *out = node;
    return 0;
}

void login_node_close(struct login_node *node)
{
    if (node) {
        ssh_close(node->ssh);
    }
}

struct connection *login_node_connection(struct login_node *node, const char *records)
{
    node->records = records;
    return node->connection;
}

static const char *own_folder(struct arena *arena, const struct login_node *node)
{
    return cluster_folder(arena, node->connection->context, node->connection->spec);
}

static int read_reservation_records(const struct login_node *node, struct arena *arena,
                                    struct state *observed, struct error *err)
{
    const char *path = strf(arena, "%s/" RESERVATIONS_RECORD, own_folder(arena, node));
    char *text = NULL;
    if (file_read(arena, path, MAX_RECORD_BYTES, &text, NULL, err) < 0 &&
        err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    observed->seen->reservation_records = text;
    return 0;
}

int login_node_observe(struct login_node *node, struct arena *arena, struct state *observed,
                       struct strings *mounts, struct error *err)
{
    const char *host = connection_controller(node->connection);
    const char *separator = random_hex(arena, 20);
    node->connection->keeps_writer = "keep_writer_at_home";
    observed->seen->login_failed = true;
    if (read_reservation_records(node, arena, observed, err) < 0) {
        return -1;
    }
    struct script script = script_calling(arena, host, TOPIC_OBSERVE,
                                          ARGV("observe_login", live_job_format(arena, separator)));
    script.timeout_seconds = OBSERVE_TIMEOUT_SECONDS;
    const struct reply reply = remote_run(node->connection, arena, script);
    if (reply.kind != REPLY_OK) {
        return fail(err, ERR_UNREACHABLE, "%s: %s", host, reply.problem);
    }
    struct state found = { .seen = observation_new(arena, VISIBILITY_LOST) };
    observe_live(arena, &reply, separator, &found);
    if (found.seen->visibility == VISIBILITY_LOST) {
        return fail(err, ERR_UNREACHABLE, "%s: %s", host, found.seen->visibility_detail);
    }
    observed->seen->login_failed = false;
    observed->seen->live = found.seen->live;
    observed->seen->visibility = found.seen->visibility;
    observed->seen->visibility_detail = found.seen->visibility_detail;
    observed->slurm_version = found.slurm_version;
    *mounts = strings_split(arena, reply_text(&reply, "mounted"), "\n");
    return 0;
}

struct outcome login_node_operate(struct login_node *node, struct arena *arena,
                                  const struct operation *operation)
{
    if (operation_is_of_reservations(operation)) {
        struct connection *here =
            own_connection(arena, node->connection->spec, own_folder(arena, node));
        return reservations_operate(node->connection, here, arena, operation);
    }
    if (operation->action != ACTION_RESUME) {
        return drain_or_evict(node->connection, arena, operation);
    }
    const char *nodes = hostlist_fold(arena, operation->nodes);
    return on_controller(node->connection, arena,
                         script_calling(arena, NULL, TOPIC_NODES, ARGV("resume_nodes", nodes)));
}

struct strings login_node_command(struct login_node *node, struct arena *arena,
                                  const char *const *argv)
{
    struct strings words = { 0 };
    for (; *argv; argv++) {
        PUSH(arena, &words, *argv);
    }
    return ssh_hand_over(node->ssh, arena, connection_controller(node->connection),
                         shell_login_line(arena, words));
}
