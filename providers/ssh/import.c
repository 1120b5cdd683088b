#include "ssh/import.h"

#include <string.h>

#include "import/companions.h"
#include "plan/nodes.h"
#include "selfhosted/configless.h"
#include "selfhosted/connection.h"
#include "selfhosted/observe/observe.h"
#include "slurm/accounting.h"
#include "ssh/platform.h"
#include "ssh/transport.h"

enum {
    TIMEOUT_SECONDS = 30
};

struct ssh_importer {
    struct arena *arena;
    struct connection *connection;
    struct import_request *request;
    const char *host;
};

static void note(const struct ssh_importer *importer, bool warning, const char *text)
{
    PUSH(importer->arena, &importer->request->notes, { warning, text });
}

/* From where /etc/localtime leads. NULL for UTC, or if that does not tell. */
static const char *zone_of(const char *link)
{
    const char *zone = text_after(strstr(link, "zoneinfo/"), "zoneinfo/");
    zone = text_or(text_after(zone, "posix/"), zone);
    return zone && !text_ends_with(zone, "UTC") ? zone : NULL;
}

static int meet_controller(const struct ssh_importer *importer, struct error *err)
{
    struct arena *arena = importer->arena;
    struct import_request *request = importer->request;
    const struct reply reply =
        remote_run(importer->connection, arena,
                   script_calling(arena, importer->host, TOPIC_IMPORT,
                                  ARGV("import_first", text_or(request->conf_dir, ""))));
    if (reply.kind != REPLY_OK) {
        return fail(err, ERR_UNREACHABLE, "cannot reach %s: %s", importer->host, reply.problem);
    }
    if (!reply_text(&reply, "controller")) {
        return fail(err, ERR_INVALID,
                    "slurmctld does not run on %s: name the cluster's controller, which `scontrol "
                    "ping` shows, or use --file",
                    importer->host);
    }
    const char *folder = reply_trimmed(arena, &reply, "conf-dir");
    importer->connection->layout.conf_dir = folder;
    request->conf_dir = text_equal(folder, "/etc/slurm") ? NULL : folder;
    request->time_zone = zone_of(reply_trimmed(arena, &reply, "zone"));
    bool root = text_equal(reply_trimmed(arena, &reply, "user"), "root");
    request->sudo = root && !text_equal(reply_trimmed(arena, &reply, "login"), "root");
    if (!root) {
        note(
            importer, true,
            "this login is not root and has no sudo: it can plan, but applying needs one of those");
    }
    if (!reply_text(&reply, "systemd")) {
        note(importer, true,
             strf(arena,
                  "%s does not run systemd: set provider.commands to what restarts its daemons",
                  importer->host));
    }
    return 0;
}

/*
 * Names the controllers as slurm.conf does. If there is only one, the name by which we reached it
 * is kept.
 */
static void name_controllers(const struct ssh_importer *importer, const struct state *observed)
{
    struct settings globals = observed->conf.globals;
    bool alone = settings_get_all(importer->arena, globals, "SlurmctldHost").len <= 1 &&
                 !settings_get(globals, "BackupController");
    if (alone) {
        importer->request->controllers = nodes_one(importer->arena, importer->host);
    }
}

static bool is_shared(const char *file_system)
{
    return text_starts_with_any(file_system,
                                ARGV("nfs", "lustre", "gpfs", "ceph", "fhgfs", "cifs", "smb"));
}

static struct strings files_on(struct arena *arena, const struct reply *reply)
{
    return strings_split(arena, reply_text(reply, "listing"), "\n");
}

/* Why the spec cannot have this file, or NULL. The first reply is the controller's. */
static const char *companion_problem(struct arena *arena, const char *name,
                                     const struct reply *replies, size_t count)
{
    const char *section = strf(arena, "file %s", name);
    const char *text = reply_text(&replies[0], section);
    if (!text && strings_contain(files_on(arena, &replies[0]), name)) {
        return strf(arena, "it cannot be read on %s", replies[0].host);
    }
    /* The spec gives every host the same file, so it is imported only if all have the same now. */
    for (size_t i = 1; i < count; i++) {
        const char *other = reply_text(&replies[i], section);
        if (replies[i].kind == REPLY_OK && !text_equal(other, text)) {
            const char *has = text ? "another" : "it, but the controller does not";
            return strf(arena, "%s has %s", replies[i].host, other ? has : "none");
        }
    }
    return NULL;
}

static void take_companions(const struct ssh_importer *importer, const struct reply *replies,
                            size_t count)
{
    struct arena *arena = importer->arena;
    for (const char *const *name = ARGV(COMPANIONS); *name; name++) {
        companion_add(arena, importer->request, *name,
                      reply_text(&replies[0], strf(arena, "file %s", *name)),
                      companion_problem(arena, *name, replies, count));
    }
    companions_note_others(arena, importer->request, files_on(arena, &replies[0]));
}

/*
 * Notes volumes, users and keys that an earlier sconverge left on the hosts. `destroy` does not
 * remove them, and we manage them again once the cluster is adopted.
 */
static void note_our_items(const struct ssh_importer *importer, const struct reply *replies,
                           size_t count)
{
    for (const char *const *key = ARGV("volumes", "users", "sshKeys"); *key; key++) {
        size_t i = 0;
        while (i < count && !reply_text(&replies[i], *key)) {
            i++;
        }
        if (i < count) {
            note(importer, true,
                 strf(importer->arena,
                      "%s has %s from an earlier spec: copy them from it, or this one's plan will "
                      "ask to remove them",
                      replies[i].host, *key));
        }
    }
}

static void import_hosts(const struct ssh_importer *importer, const struct state *observed)
{
    struct arena *arena = importer->arena;
    bool configless = conf_is_configless(&observed->conf);
    struct strings hosts = nodes_one(arena, importer->host);
    strings_append(arena, &hosts, configless ? (struct strings){ 0 } : importer->request->logins);
    EACH (node, observed->conf.nodes) {
        const struct host *host = state_host(observed, node->name);
        if (!configless && !(host && host->asleep) && !text_equal(node->name, importer->host)) {
            PUSH(arena, &hosts, node->name);
        }
    }
    struct scripts scripts = { 0 };
    EACH (host, hosts) {
        PUSH(arena, &scripts,
             script_calling(arena, *host, TOPIC_IMPORT, ARGV("import_host", COMPANIONS)));
        scripts.items[scripts.len - 1].timeout_seconds = TIMEOUT_SECONDS;
    }
    const struct reply *replies = remote_run_all(importer->connection, arena, scripts);
    struct strings silent = { 0 };
    const char *problem = NULL;
    const char *otherwise = configless ? "the cluster is configless" : NULL;
    for (size_t i = 1; i < hosts.len; i++) {
        if (replies[i].kind != REPLY_OK) {
            PUSH(arena, &silent, replies[i].host);
            problem = replies[i].problem;
        } else if (is_shared(reply_text(&replies[i], "file-system"))) {
            otherwise = "workers read slurm.conf from a shared folder";
        }
    }
    if (silent.len) {
        hostlist_sort(&silent);
        note(importer, true,
             strf(arena, "cannot reach %s: %s", hostlist_fold(arena, silent), problem));
    }
    if (otherwise) {
        importer->request->controller_only = true;
        note(importer, false,
             strf(arena, "%s, so the spec manages only the controller", otherwise));
    }
    note_our_items(importer, replies, hosts.len);
    take_companions(importer, replies, otherwise ? 1 : hosts.len);
}

static void take_records(const struct ssh_importer *importer, const struct state *observed)
{
    if (!(observed->unknown & 1U << SUBJECT_ACCOUNT)) {
        importer->request->accounting = observed->accounting;
    } else if (conf_uses_slurmdbd(&observed->conf)) {
        note(importer, true, "left out accounts and QOS, because `sacctmgr show assoc` fails here");
    }
    if (observed->seen->visibility != VISIBILITY_FULL) {
        note(importer, true,
             strf(importer->arena, "left out reservations: %s", observed->seen->visibility_detail));
        return;
    }
    importer->request->reservations = observed->seen->live.reservations;
}

static int read_cluster(const struct ssh_importer *importer, struct error *err)
{
    struct arena *arena = importer->arena;
    struct state *observed = NEW(arena, struct state);
    /* Records are read only for a spec that has `accounting`. */
    struct state nothing = { .accounting = NEW(arena, struct accounting) };
    if (meet_controller(importer, err) < 0 ||
        selfhosted_observe(importer->connection, arena, observed, &nothing, err) < 0) {
        return -1;
    }
    if (observed->presence == ABSENT) {
        return fail(err, ERR_NOT_FOUND, "%s has no %s/slurm.conf: name its folder with --conf-dir",
                    importer->host, importer->connection->layout.conf_dir);
    }
    if (observed->seen->unloaded) {
        note(importer, true,
             strf(arena, "slurm.conf %s; the first plan will load it", observed->seen->unloaded));
    } else if (importer->connection->snapshot->differs_from_disk) {
        note(importer, true,
             "the running Slurm was changed with scontrol: the spec has what runs, not what "
             "slurm.conf says");
    }
    importer->request->conf = &observed->conf;
    importer->request->lines = importer->connection->snapshot->site_lines;
    importer->request->slurm_version = observed->slurm_version;
    name_controllers(importer, observed);
    take_records(importer, observed);
    import_hosts(importer, observed);
    return 0;
}

int ssh_import(struct arena *arena, const struct context *context,
               const struct import_source *source, struct imported *out, struct error *err)
{
    const char *where = source->where;
    const char *at = strrchr(where, '@');
    struct import_request request = {
        .platforms = source->platforms,
        .name = source->name,
        .logins = source->logins,
        .conf_dir = source->conf_dir,
        .ssh_user = at ? text_slice(arena, where, (size_t)(at - where)) : NULL,
    };
    struct ssh_importer importer = { arena, NULL, &request, at ? at + 1 : where };
    const struct ssh_settings settings = {
        .controller = nodes_one(arena, importer.host),
        .conf_dir = text_or(request.conf_dir, "/etc/slurm"),
        .ssh = { .user = request.ssh_user, .sudo = true },
    };
    const struct spec spec = { .platform = &platform_ssh, .settings = &settings };
    if (ssh_transport_open(arena, context, &spec, &importer.connection, err) < 0) {
        return -1;
    }
    int status = read_cluster(&importer, err);
    ssh_transport_close(importer.connection);
    if (status == 0 && import_conf(arena, &request, out, err) < 0) {
        return error_prefix(err, "cannot import %s", where);
    }
    return status;
}
