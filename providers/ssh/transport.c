#include "ssh/transport.h"

#include <inttypes.h>
#include <libgen.h>
#include <string.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/heartbeat_process.h"
#include "base/shell.h"
#include "base/ssh.h"
#include "selfhosted/access.h"
#include "selfhosted/auth.h"
#include "selfhosted/connection.h"
#include "selfhosted/items.h"
#include "selfhosted/observe/readings.h"
#include "selfhosted/topics.h"
#include "selfhosted/users.h"
#include "slurm/hostlist.h"
#include "ssh/platform.h"

EMBED(ssh_sh, "providers/ssh/scripts/ssh.sh");
EMBED(auth_sh, "providers/ssh/scripts/auth.sh");
EMBED(mounts_sh, "providers/ssh/scripts/mounts.sh");
EMBED(accounts_sh, "providers/ssh/scripts/accounts.sh");
EMBED(processes_sh, "providers/ssh/scripts/processes.sh");
EMBED(logins_sh, "providers/ssh/scripts/logins.sh");
EMBED(access_sh, "providers/ssh/scripts/access.sh");
EMBED(machine_sh, "providers/ssh/scripts/machine.sh");
EMBED(enter_without_sudo_sh, "providers/ssh/scripts/enter_without_sudo.sh");
EMBED(lock_sh, "providers/ssh/scripts/lock.sh");

#define RECORDS_FOLDER "/var/spool/sconverge"

enum {
    MOST_WORKERS_KEPT_CONNECTED = 128,
    LOCK_TIMEOUT_MS = 60 * 1000,
    LOCK_MARGIN_SECONDS = 4,
    STATUS_LOCKED = 75,
    STATUS_SUPERSEDED = 76
};

struct link {
    const struct ssh_settings *settings;
    struct ssh *ssh;
    struct map shells; /* by host, to struct kept_child; open only while we hold the lock */
    struct strings shell_hosts;
    struct heartbeat_process lock;
    struct arena *lock_arena; /* anew each time, as a command may take the lock for days */
    const char *lock_said;    /* on that arena */
};

struct host_layout ssh_layout(const struct spec *spec)
{
    const struct ssh_settings *settings = spec->settings;
    return (struct host_layout){
        .controllers = settings->controller,
        .logins = settings->login,
        .conf_dir = settings->conf_dir,
        .reaches_workers = settings->manage == MANAGE_ALL,
    };
}

/*
 * An open connection is a process on this machine for some minutes, also after we exit. So every
 * run keeps the same few open. A host with keys of ours needs one, to undo a change that locks us
 * out.
 */
static bool stays_connected(const struct connection *connection, const char *host)
{
    const struct conf_node *node = map_get(&connection->nodes, host);
    return connection_host_had_keys(connection, host) ||
           (node && node - connection->spec->conf.nodes.items < MOST_WORKERS_KEPT_CONNECTED);
}

static struct kept_child *shell_of(struct connection *connection, const char *host)
{
    struct link *link = connection->own;
    struct kept_child *shell = map_get(&link->shells, host);
    if (!shell) {
        shell = NEW(connection->arena, struct kept_child);
        host = text_dup(connection->arena, host);
        map_put(connection->arena, &link->shells, host, shell);
        PUSH(connection->arena, &link->shell_hosts, host);
    }
    return shell;
}

static struct command reach(struct connection *connection, struct arena *arena, const char *host,
                            bool fresh)
{
    struct link *link = connection->own;
    bool shared = !fresh && stays_connected(connection, host);
    enum sudo_use sudo = connection->context->writing ? SUDO_ALWAYS : SUDO_IF_ALLOWED;
    const char *line = link->settings->ssh.sudo ? transport_login_line(arena, sudo)
                                                : shell_as_one_line(arena, enter_without_sudo_sh);
    /* A leaving node may still have our connection. If idle, it would look like a stranger's. */
    enum ssh_mode mode = fresh ? SSH_FRESH : shared ? SSH_SHARED : SSH_SHARED_IF_OPEN;
    struct command command =
        ssh_command(link->ssh, arena, connection_address(connection, host), mode, line);
    if (shared && connection->context->writing) {
        command.kept = shell_of(connection, host);
    }
    return command;
}

/* The folders that these keys name, or that hold the files that they name, one to a line. */
static const char *folders_of(struct arena *arena, const struct spec *spec, const char *const *keys)
{
    struct buf folders = { .arena = arena };
    for (; *keys; keys++) {
        char *path = text_dup(arena, settings_get(spec->conf.globals, *keys));
        if (path) {
            buf_printf(&folders, "%s\n", text_ends_with(*keys, "File") ? dirname(path) : path);
        }
    }
    return buf_text(&folders);
}

static void variables(const struct connection *connection, const char *host, struct buf *script)
{
    const struct spec *spec = connection->spec;
    const struct service_commands *commands = &((struct link *)connection->own)->settings->commands;
    struct arena *arena = script->arena;
    bool locked =
        connection->context->writing && text_equal(host, connection_controller(connection));
    shell_assign(script, "LOCK_HOLDER", locked ? connection->context->holder : "");
    shell_assign(script, "WRITING", connection->context->writing ? "1" : "0");
    shell_assign(script, "RECORDS_DIR", RECORDS_FOLDER);
    shell_assign(script, "RESTART_CONTROLLER", commands->restart_controller);
    shell_assign(script, "RESTART_WORKER", commands->restart_worker);
    shell_assign(script, "RESTART_SACKD", commands->restart_sackd);
    shell_assign(script, "REBOOT", commands->reboot);
    shell_assign(script, "STOP_WORKER", commands->stop_worker);
    shell_assign(script, "CLUSTER_NAME", settings_get(spec->conf.globals, "ClusterName"));
    shell_assign(script, "STATE_FOLDER", settings_get(spec->conf.globals, "StateSaveLocation"));
    shell_assign(script, "CONTROLLER_FOLDERS",
                 folders_of(arena, spec, ARGV("SlurmctldLogFile", "SlurmctldPidFile")));
    shell_assign(script, "WORKER_FOLDERS",
                 folders_of(arena, spec, ARGV("SlurmdSpoolDir", "SlurmdLogFile", "SlurmdPidFile")));
    shell_assign(
        script, "CONTROLLER_PID_FILE",
        text_or(settings_get(spec->conf.globals, "SlurmctldPidFile"), "/var/run/slurmctld.pid"));
    shell_assign(script, "WORKER_PID_FILE",
                 text_or(settings_get(spec->conf.globals, "SlurmdPidFile"), "/var/run/slurmd.pid"));
    shell_assign(script, "SLURM_USER",
                 text_or(settings_get(spec->conf.globals, "SlurmUser"), "root"));
    shell_assign(script, "AUTH", auth_kind(&spec->conf));
    shell_assign(script, "KEEPS_KEYS", layout_keeps_keys(&connection->layout, host) ? "1" : "0");
    shell_assign(script, "HAD_KEYS", connection_host_had_keys(connection, host) ? "1" : "0");
    shell_assign(script, "HOMES", spec->homes);
    struct strings mounts = { 0 };
    struct strings read_only = { 0 };
    EACH (volume, spec->volumes) {
        const struct item item = volume_item(arena, volume);
        PUSH(arena, &mounts, item.id);
        if (item.read_only) {
            PUSH(arena, &read_only, item.id);
        }
    }
    shell_assign(script, "READ_ONLY_MOUNTS", strings_join(arena, read_only, "\n"));
    shell_assign(script, "MOUNTS", strings_join(arena, mounts, "\n"));
}

int ssh_transport_check_lock(struct connection *connection, struct error *err)
{
    struct link *link = connection->own;
    if (connection->context->writing && !heartbeat_process_runs(&link->lock)) {
        return fail(err, ERR_UNREACHABLE, "the connection to %s was lost, and our lock with it",
                    connection_controller(connection));
    }
    return 0;
}

static const char *const functions[] = { ssh_sh,      auth_sh,      mounts_sh,
                                         accounts_sh, processes_sh, logins_sh,
                                         access_sh,   machine_sh,   NULL };

static const struct transport ssh_transport = {
    .functions = functions,
    .add_topics = selfhosted_add_topics,
    .programs = "findmnt setpriv base64",
    .reach = reach,
    .lost = ssh_lost,
    .explain = ssh_explain,
    .variables = variables,
    .guard = "require_our_lock",
    .before_change = ssh_transport_check_lock,
    .share_key = auth_share_key,
};

/* On the controller, one for each state folder. It has one line: "HOSTLIST HOLDER". */
static const char *notice_path(struct arena *arena, const struct context *context)
{
    const char *folder = strf(arena, "%s %s", process_actor(arena), context->state_dir);
    return strf(arena, "/run/sconverge.lock.awaited.%s", digest_short(arena, folder, 16));
}

int ssh_transport_lock(struct connection *connection, struct error *err)
{
    struct link *link = connection->own;
    arena_free(link->lock_arena);
    link->lock_arena = arena_new();
    link->lock_said = NULL;
    struct arena *arena = link->lock_arena;
    const char *controller = connection_controller(connection);
    const char *address = connection_address(connection, controller);
    /* The lock outlasts ssh's time-out, so we learn of its loss before another can take it. */
    enum ssh_mode mode = SSH_SHARED;
    int64_t lock_seconds =
        ssh_silence_limit(link->ssh, arena, address, &mode) + LOCK_MARGIN_SECONDS;
    const char *line =
        strf(arena, "%s%s %s %" PRId64 " '%s' %d %s", link->settings->ssh.sudo ? "sudo -n " : "",
             shell_login_script(arena, lock_sh), shell_quote(arena, connection->context->holder),
             lock_seconds, text_or(connection->context->converges, ""),
             connection->context->has_waited, notice_path(arena, connection->context));
    struct command command = ssh_command(link->ssh, arena, address, mode, line);
    command.timeout_ms = LOCK_TIMEOUT_MS;
    struct command_result result;
    if (heartbeat_process_start(arena, &command, "sconverge holds the lock", &link->lock,
                                &result)) {
        link->lock_said = result.out;
        return 0;
    }
    if (result.status == STATUS_SUPERSEDED) {
        return fail(err, ERR_INVALID, SUPERSEDED_MESSAGE);
    }
    if (result.status == STATUS_LOCKED) {
        return fail(err, ERR_LOCKED,
                    "%s is locked by %s: wait for it to finish, or end it; the lock ends with it",
                    controller, text_tail(arena, result.err, 1));
    }
    return fail(err, ssh_lost(&result) ? ERR_UNREACHABLE : ERR_PROVIDER, "cannot lock %s: %s",
                controller, ssh_explain(arena, &result));
}

void ssh_transport_read_notices(const struct connection *connection, struct arena *arena,
                                struct observation *seen)
{
    const struct link *link = connection->own;
    const struct strings lines = strings_split(arena, text_or(link->lock_said, ""), "\n");
    EACH (line, lines) {
        const char *notice = text_after(*line, "awaited: ");
        const char *space = notice ? strchr(notice, ' ') : NULL;
        const char *nodes = space ? strf(arena, "%.*s", (int)(space - notice), notice) : NULL;
        struct error damaged;
        if (nodes && hostlist_expand(arena, nodes, &seen->awaited_elsewhere, &damaged) == 0) {
            PUSH(arena, &seen->notes,
                 strf(arena, "%s waits to restart %s, by a request in another state folder",
                      text_printable(arena, space + 1, false), nodes));
        }
    }
    hostlist_sort(&seen->awaited_elsewhere);
}

/* If this fails, another writer may lift a drain of ours, which our next pass sets again. */
static void leave_notice(struct connection *connection, struct strings awaited)
{
    SCOPED_ARENA(arena);
    const struct context *context = connection->context;
    const struct link *link = connection->own;
    const char *line =
        strf(arena, "%s%s %s", link->settings->ssh.sudo ? "sudo -n " : "",
             shell_login_script(arena, "umask 077; cat >\"$1\""), notice_path(arena, context));
    struct command command = ssh_command(
        link->ssh, arena, connection_address(connection, connection_controller(connection)),
        SSH_SHARED, line);
    command.input = strf(arena, "%s %s\n", hostlist_fold(arena, awaited), context->holder);
    command.timeout_ms = LOCK_TIMEOUT_MS;
    (void)command_run(arena, &command);
}

/* Also closes the connections that a removed key made, one of which the lock may have used. */
static void release_lock(struct connection *connection)
{
    struct link *link = connection->own;
    EACH (host, link->shell_hosts) {
        kept_child_end(shell_of(connection, *host));
    }
    heartbeat_process_end(&link->lock);
    if (!connection->logs_in_anew) {
        return;
    }
    SCOPED_ARENA(arena);
    struct strings hosts = strings_copy(arena, connection->layout.controllers);
    strings_append(arena, &hosts, connection->layout.logins);
    EACH (node, connection->spec->conf.nodes) {
        if (stays_connected(connection, node->name)) {
            PUSH(arena, &hosts, node->name);
        }
    }
    EACH (host, hosts) {
        *host = connection_address(connection, *host);
    }
    ssh_disconnect(link->ssh, arena, hosts);
    connection->logs_in_anew = false;
}

void ssh_transport_unlock(struct connection *connection, struct strings awaited)
{
    struct link *link = connection->own;
    if (awaited.len && heartbeat_process_runs(&link->lock)) {
        leave_notice(connection, awaited);
    }
    release_lock(connection);
}

int ssh_transport_open(struct arena *arena, const struct context *context, const struct spec *spec,
                       struct connection **out, struct error *err)
{
    struct link *link = NEW(arena, struct link);
    link->settings = spec->settings;
    if (context_open_ssh(arena, context, &link->settings->ssh, &link->ssh, err) < 0) {
        return -1;
    }
    struct connection *connection =
        selfhosted_connection_new(arena, &ssh_transport, context, spec, ssh_layout(spec));
    connection->own = link;
    if (context->writing && ssh_transport_lock(connection, err) < 0) {
        ssh_transport_close(connection);
        return -1;
    }
    *out = connection;
    return 0;
}

void ssh_transport_close(struct connection *connection)
{
    struct link *link = connection->own;
    readings_close(connection);
    release_lock(connection);
    arena_free(link->lock_arena);
    ssh_close(link->ssh);
}

int ssh_transport_login(struct connection *connection, struct arena *arena, const char *const *argv,
                        struct strings *out, struct error *err)
{
    (void)err;
    const struct host_layout *layout = &connection->layout;
    struct strings words = { 0 };
    if (layout->reaches_workers && !text_equal(layout->conf_dir, "/etc/slurm")) {
        PUSH(arena, &words, "env");
        PUSH(arena, &words, strf(arena, "SLURM_CONF=%s/slurm.conf", layout->conf_dir));
    }
    for (; *argv; argv++) {
        PUSH(arena, &words, *argv);
    }
    const char *host = layout->logins.len ? layout->logins.items[0] : layout->controllers.items[0];
    *out = ssh_hand_over(((struct link *)connection->own)->ssh, arena,
                         connection_address(connection, host), shell_login_line(arena, words));
    return 0;
}
