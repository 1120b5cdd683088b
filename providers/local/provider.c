/* The `local` provider: every host is this machine, in namespaces of its own. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/fs.h"
#include "base/shell.h"
#include "local/conf.h"
#include "local/platform.h"
#include "local/ports.h"
#include "local/provider.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/apply/operate.h"
#include "selfhosted/connection.h"
#include "selfhosted/item_keys.h"
#include "selfhosted/observe/diagnose.h"
#include "selfhosted/observe/observe.h"
#include "selfhosted/observe/readings.h"
#include "selfhosted/project.h"
#include "selfhosted/topics.h"
#include "slurm/value.h"

EMBED(local_sh, "providers/local/scripts/local.sh");
EMBED(namespace_sh, "providers/local/scripts/namespace.sh");
EMBED(database_sh, "providers/local/scripts/database.sh");
EMBED(logins_sh, "providers/local/scripts/logins.sh");
EMBED(enter_sh, "providers/local/scripts/enter.sh");
EMBED(exec_sh, "providers/local/scripts/exec.sh");

#define CONTROLLER "controller"
#define LOGIN "login"
#define SLURMDBD "slurmdbd" /* among the ports */

struct local {
    const char *folder; /* the cluster's own */
    const char *shm;
    struct local_paths paths;
    struct ports ports;
};

static struct host_layout layout_in(struct arena *arena, const char *conf_dir)
{
    return (struct host_layout){
        .controllers = strings_split(arena, CONTROLLER, " "),
        .logins = strings_split(arena, LOGIN, " "),
        .conf_dir = conf_dir,
        .shared_files = true,
        .reaches_workers = true,
    };
}

static void local_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    const struct host_layout layout = layout_in(arena, "/etc/slurm");
    selfhosted_project(arena, spec, &layout, out);
    local_add_defaults(arena, &out->conf);
}

static struct method local_method(struct arena *arena, const struct state *from,
                                  const struct state *to, const struct step *step)
{
    struct method method = selfhosted_method(arena, from, to, step);
    if (step->subject == SUBJECT_VOLUME && !method.drains) {
        method.impact = IMPACT_SERVICE;
        method.note = "restarts slurmd; jobs keep running";
    }
    return method;
}

static const char *local_code(struct arena *arena, const struct spec *spec)
{
    if (spec->hooks.len) {
        return strf(arena, "hooks.%s", spec->hooks.items[0].name);
    }
    EACH (set, spec->sets) {
        if (set->image.probe) {
            return "image.probe";
        }
    }
    EACH (check, spec->checks) {
        if (check->run || check->options) {
            return strf(arena, "checks.%s", check->name);
        }
    }
    if (spec->scripts.len) {
        return strf(arena, "scripts.%s", spec->scripts.items[0].name);
    }
    EACH (setting, spec->conf.globals) {
        if (slurm_key_runs_code(setting->key)) {
            return strf(arena, "slurmConf.%s", setting->key);
        }
    }
    /* A sealed file could hold anything, and another file can Include it, so it counts as code. */
    if (spec->sealed_files.len) {
        return strf(arena, "files.%s", spec->sealed_files.items[0].name);
    }
    EACH (file, spec->files) {
        bool loaded_as_code =
            text_ends_with(file->name, ".lua") || text_equal(file->name, "plugstack.conf") ||
            text_equal(file->name, "oci.conf") || text_equal(file->name, "job_container.conf") ||
            text_equal(file->name, "helpers.conf") || text_equal(file->name, "namespace.yaml");
        if (loaded_as_code) {
            return strf(arena, "files.%s", file->name);
        }
    }
    return NULL;
}

static const char *local_access(struct arena *arena, const struct spec *spec)
{
    if (spec->ssh_keys.len) {
        return "sshKeys would log in to this machine as our account";
    }
    EACH (volume, spec->volumes) {
        if (text_equal(volume->type, "bind")) {
            return strf(arena, "volumes.%s would give the cluster a folder of this machine",
                        volume->name);
        }
    }
    return NULL;
}

/* The transport */

static void local_variables(const struct connection *connection, const char *host,
                            struct buf *script)
{
    const struct local *local = connection->own;
    shell_assign(script, "BASE", local->paths.base);
    shell_assign(script, "SHORT", local->paths.linked);
    shell_assign(script, "SHM", local->shm);
    shell_assign(script, "GRAVE", strf(script->arena, "%s.deleted", local->folder));
    shell_assign(script, "RECORDS_DIR",
                 strf(script->arena, "%s/hosts/%s", local->paths.base, host));
}

static int add_database_keys(struct local *local, struct arena *arena, struct conf *conf,
                             struct error *err)
{
    const char *port = NULL;
    if (ports_get(&local->ports, SLURMDBD, &port, err) < 0) {
        return -1;
    }
    conf->globals = settings_with(arena, conf->globals, "AccountingStoragePort", port);
    /* With munge, this key is the socket for talking to slurmdbd, and no password. */
    conf->globals = settings_with(arena, conf->globals, "AccountingStoragePass",
                                  strf(arena, "%s/munge/socket", local->paths.linked));
    return 0;
}

static int local_complete(struct connection *connection, struct arena *arena,
                          struct state *observed, struct state *desired, struct error *err)
{
    struct local *local = connection->own;
    const char *user = process_user(arena);
    const char *port = NULL;
    const char *login_port = NULL;
    if (ports_get(&local->ports, CONTROLLER, &port, err) < 0 ||
        ports_get(&local->ports, LOGIN, &login_port, err) < 0) {
        return -1;
    }
    local_add_paths(arena, &local->paths, user, &desired->conf);
    desired->conf.globals = settings_with(arena, desired->conf.globals, "SlurmctldPort", port);
    if (connection->layout.own_database &&
        add_database_keys(local, arena, &desired->conf, err) < 0) {
        return -1;
    }
    struct conf_nodes nodes = { 0 };
    EACH (each, desired->conf.nodes) {
        struct conf_node node = *each;
        node.addr = "127.0.0.1";
        if (ports_get(&local->ports, node.name, &node.port, err) < 0) {
            return -1;
        }
        PUSH(arena, &nodes, node);
    }
    desired->conf.nodes = nodes;

    const struct host *login = state_host(observed, LOGIN);
    if (login && items_find(login->items, SUBJECT_KEYS, "keys")) {
        observed->seen->access =
            strf(arena, "ssh -p %s -o UserKnownHostsFile=%s/known_hosts %s@127.0.0.1", login_port,
                 local->paths.base, user);
    }
    return 0;
}

static struct named_texts local_derive(const struct connection *connection, struct arena *arena,
                                       const struct conf *conf)
{
    return local_files(arena, &((const struct local *)connection->own)->paths, conf,
                       connection->snapshot->slurm_version);
}

/* /tmp is shared, and may have been emptied since the cluster was made. */
static int make_link(struct arena *arena, const struct local *local, struct error *err)
{
    const char *link = local->paths.linked;
    const char *folder = NULL;
    if (folder_for_sockets(arena, &folder, err) < 0) {
        return -1;
    }
    if (symlink(local->folder, link) < 0 && errno != EEXIST) {
        return fail_errno(err, "cannot make the link %s", link);
    }
    return 0;
}

static int local_before_change(struct connection *connection, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct local *local = connection->own;
    bool deleting = connection->spec->state != SPEC_PRESENT;
    if ((!deleting && ports_check_machine(err) < 0) || folder_make(local->folder, 0755, err) < 0 ||
        make_link(arena, local, err) < 0) {
        return -1;
    }
    return ports_save(&local->ports, err);
}

static const char *const local_functions[] = { local_sh,  database_sh, namespace_sh,
                                               logins_sh, enter_sh,    NULL };

static const struct transport local_transport = {
    .functions = local_functions,
    .add_topics = selfhosted_add_topics,
    .programs = "munged bwrap",
    .reach = transport_reach_this_machine,
    .explain = command_failure,
    .variables = local_variables,
    .complete = local_complete,
    .derive_files = local_derive,
    .before_change = local_before_change,
    .starts_daemons = true,
};

/* The provider */

static int local_open(struct arena *arena, const struct context *context, const struct spec *spec,
                      struct connection **out, struct error *err)
{
    struct local *local = NEW(arena, struct local);
    const char *folders = strf(arena, "%s/local", context->state_dir);
    const char *links = NULL;
    struct error untrusted; /* make_link reports it, where it matters */
    bool links_are_ours = folder_for_sockets(arena, &links, &untrusted) == 0;
    local->folder = strf(arena, "%s/%s", folders, spec->name);
    const char *id = digest_short(arena, local->folder, 10);
    local->shm = strf(arena, "/dev/shm/sconverge-%u-%s", geteuid(), id);
    local->paths.linked = strf(arena, "%s/%s", links, id);
    /* Slurm gives a meaning to spaces, %, #, brackets and more in its paths. */
    bool plain = text_equal(shell_quote(arena, local->folder), local->folder) &&
                 !strpbrk(local->folder, ",:");
    local->paths.base = plain ? local->folder : local->paths.linked;
    /* The links lead to the clusters of other state folders too, but a reboot removes them. */
    struct strings neighbourhoods = { 0 };
    PUSH(arena, &neighbourhoods, folders);
    if (links_are_ours) {
        PUSH(arena, &neighbourhoods, links);
    }
    if ((access(local->folder, F_OK) == 0 && make_link(arena, local, err) < 0) ||
        ports_load(arena, local->folder, neighbourhoods, context->writing, &local->ports, err) <
            0) {
        return -1;
    }
    *out = selfhosted_connection_new(arena, &local_transport, context, spec,
                                     layout_in(arena, strf(arena, "%s/etc", local->paths.base)));
    (*out)->own = local;
    (*out)->layout.own_database = local_has_own_database(spec);
    return 0;
}

static void local_close(struct connection *connection)
{
    readings_close(connection);
    ports_release(&((struct local *)connection->own)->ports);
}

static int local_observe(struct connection *connection, struct arena *arena,
                         const struct state *remembered, struct state *observed,
                         struct state *desired, struct error *err)
{
    (void)remembered;
    selfhosted_project(arena, connection->spec, &connection->layout, desired);
    local_add_defaults(arena, &desired->conf);
    return selfhosted_observe(connection, arena, observed, desired, err);
}

static int local_login(struct connection *connection, struct arena *arena, const char *const *argv,
                       struct strings *out, struct error *err)
{
    if (access(strf(arena, "%s/slurm.conf", connection->layout.conf_dir), F_OK) < 0) {
        return fail(err, ERR_NOT_FOUND, "%s does not exist in %s: `sconverge apply` creates it",
                    connection->spec->name, connection->context->state_dir);
    }
    struct script script = script_calling(arena, LOGIN, 0, ARGV("host_arguments"));
    struct buf text = { .arena = arena };
    shell_assign(&text, "SLURM_CONF", strf(arena, "%s/slurm.conf", connection->layout.conf_dir));
    shell_assign(&text, "prepare", script_text(connection, &script));
    buf_puts(&text, enter_sh);
    buf_puts(&text, exec_sh);
    PUSH(arena, out, "sh");
    PUSH(arena, out, "-c");
    PUSH(arena, out, buf_text(&text));
    PUSH(arena, out, "sconverge");
    for (; *argv; argv++) {
        PUSH(arena, out, *argv);
    }
    return 0;
}

/* Rehearsals */

static const char *local_conf_dir(struct arena *arena, const char *state_dir, const char *cluster)
{
    return strf(arena, "%s/local/%s/etc", state_dir, cluster);
}

static struct rehearsal_provider local_for_rehearsals(struct arena *arena)
{
    struct platform *platform = NEW(arena, struct platform);
    *platform = platform_local;
    platform->features |= FEATURE_HOSTS;
    platform->node_prefix = NULL;
    platform->validate = NULL; /* the real spec has passed the rules of its own provider */
    struct provider *provider = NEW(arena, struct provider);
    *provider = provider_local;
    provider->platform = platform;
    provider->diagnose = job_checks_rehearse;
    static const char *const reserved[] = { CONTROLLER, LOGIN, SLURMDBD, NULL };
    return (struct rehearsal_provider){ provider, local_conf_dir, reserved };
}

const struct provider provider_local = {
    .platform = &platform_local,
    .for_rehearsals = local_for_rehearsals,
    .lives_here = true,
    .project = local_project,
    .method = local_method,
    .item_keys = selfhosted_item_keys,
    .local_code = local_code,
    .local_access = local_access,
    .open = local_open,
    .close = local_close,
    .observe = local_observe,
    .preview = selfhosted_preview,
    .must_observe_again = readings_too_old,
    .start = selfhosted_start,
    .poll = selfhosted_poll,
    .diagnose = selfhosted_diagnose,
    .login = local_login,
};
