/* What specs may say for `ssh`. */
#include <inttypes.h>
#include <string.h>

#include "selfhosted/configless.h"
#include "selfhosted/rules.h"
#include "spec/default_memory.h"
#include "spec/slurm_files.h"
#include "ssh/platform.h"

enum {
    SSH_PORT = 22
};

#define OF(member) offsetof(struct service_commands, member)
static const struct field command_fields[] = {
    { "restartController", &type_line, OF(restart_controller),
      .fallback = "systemctl restart slurmctld", .doc = "Restarts slurmctld on a controller." },
    { "restartWorker", &type_line, OF(restart_worker), .fallback = "systemctl restart slurmd",
      .doc = "Starts or restarts slurmd on a worker." },
    { "stopWorker", &type_line, OF(stop_worker), .fallback = "systemctl stop slurmd",
      .doc = "Stops slurmd on a worker." },
    { "restartSackd", &type_line, OF(restart_sackd), .fallback = "systemctl restart sackd",
      .doc = "Starts or restarts sackd on a login node, with auth/slurm." },
    { "reboot", &type_line, OF(reboot), .fallback = "systemctl reboot",
      .doc = "Reboots a worker, for `sconverge restart --reboot`." },
    { 0 },
};
#undef OF
static const struct type type_commands = { RECORD_TYPE(command_fields) };
static const struct type type_manage = { ENUM_TYPE("all", "controller") };

#define OF(member) offsetof(struct ssh_settings, member)
static const struct field ssh_fields[] = {
    { "controller", &type_hostlist, OF(controller), .required = true,
      .doc = "The machines that run slurmctld, the primary first." },
    { "login", &type_hostlist, OF(login), .doc = "The login nodes." },
    { "manage", &type_manage, OF(manage), .fallback = "all",
      .doc = "With controller, workers must get their files in some other way." },
    { "confDir", &type_absolute_path, OF(conf_dir), .fallback = "/etc/slurm",
      .doc = "The folder that holds slurm.conf." },
    { "commands", &type_commands, OF(commands),
      .doc = "Shell lines that control Slurm's daemons." },
    { "ssh", &type_ssh_access, OF(ssh), .doc = "How to log in to the machines." },
    { 0 },
};

static void ssh_derive(struct arena *arena, const struct spec *spec, struct settings *globals)
{
    const struct ssh_settings *settings = spec->settings;
    if (settings_get(spec->slurm_conf, "SlurmctldHost") ||
        settings_get(spec->slurm_conf, "ControlMachine")) {
        return;
    }
    EACH (host, settings->controller) {
        PUSH(arena, globals, (struct setting){ "SlurmctldHost", *host });
    }
}

static void check_ssh_users(const struct spec *spec, struct diags *diags)
{
    EACH (user, spec->users) {
        if (!tree_get(tree_get(tree_get(spec->tree, "users"), user->name), "uid")) {
            diag_error(diags, KEY_AT(spec->tree, "users", user->name), "missing-key",
                       "%s needs \"uid\"", user->name);
            diag_hint(diags, "Slurm and shared volumes need the same uid on every machine");
        }
    }
}

static const struct conf_node *find_node(const struct spec *spec, const char *name)
{
    EACH (node, spec->conf.nodes) {
        if (text_equal(node->name, name)) {
            return node;
        }
    }
    return NULL;
}

static void check_ssh_homes(const struct spec *spec, const struct volume *homes,
                            struct diags *diags)
{
    const struct ssh_settings *settings = spec->settings;
    if (homes->mount && strchr(homes->mount, ':')) {
        diag_error(diags, AT(spec->tree, "volumes", homes->name, "mount"), "bad-value",
                   "the path of the homes cannot hold a colon");
        diag_hint(diags, "/etc/passwd has no way to write one; mount the volume elsewhere");
    }
    if (!settings || !settings->controller.len ||
        tree_get(tree_get(spec->tree, "provider"), "login") ||
        find_node(spec, settings->controller.items[0])) {
        return;
    }
    EACH (user, spec->users) {
        if (user->ssh_keys.len) {
            diag_error(diags, KEY_AT(spec->tree, "users", user->name, "sshKeys"), "missing-key",
                       "%s's keys need a login node, as the controller does not mount \"%s\"",
                       user->name, homes->name);
            diag_hint(diags, "add login to provider; it may be the controller, as in login: %s",
                      settings->controller.items[0]);
            return;
        }
    }
}

static void check_ssh_source(const struct spec *spec, const struct volume *volume,
                             struct diags *diags)
{
    const struct tree *written = tree_get(tree_get(spec->tree, "volumes"), volume->name);
    const char *source = tree_text(written, "source");
    bool remote = text_equal(volume->type, "nfs") || text_equal(volume->type, "nfs4") ||
                  text_equal(volume->type, "lustre");
    bool lacks_server = source ? text_equal(volume->source, source) && !strchr(source, ':')
                               : !tree_misspells(written, "source", diags);
    if (remote && lacks_server) {
        diag_error(diags, AT(spec->tree, "volumes", volume->name, "source"),
                   source ? "bad-value" : "missing-key",
                   "%s volume \"%s\" needs a server and a path as its source", volume->type,
                   volume->name);
        diag_hint(diags, "as in source: storage:/export/%s", volume->name);
    }
}

static void refuse_on_workers(const struct tree *map, const char *key, struct diags *diags)
{
    const struct tree *value = tree_get(map, key);
    if (value && (value->kind == TREE_SCALAR || tree_count(value))) {
        diag_error(diags, KEY_AT(map, key), "conflict",
                   "%s must reach the workers, which \"manage: controller\" never logs in to", key);
        diag_hint(diags, "remove it, or set provider.manage to all");
    }
}

static void check_unmanaged_workers(struct arena *arena, const struct spec *spec,
                                    struct diags *diags)
{
    const struct tree *scripts = tree_get(spec->tree, "scripts");
    refuse_on_workers(spec->tree, "volumes", diags);
    refuse_on_workers(spec->tree, "users", diags);
    refuse_on_workers(tree_get(spec->tree, "hooks"), "healthCheck", diags);
    refuse_on_workers(scripts, "lifecycle", diags);
    refuse_on_workers(tree_get(spec->tree, "image"), "probe", diags);
    EACH (set, spec->sets) {
        if (set->tree != spec->tree) {
            refuse_on_workers(tree_get(set->tree, "image"), "probe", diags);
        }
    }
    /* A script that a worker lacks fails every job there. */
    for (const char *const *name = ARGV("prolog", "epilog", "taskProlog", "taskEpilog"); *name;
         name++) {
        if (conf_is_configless(&spec->conf) && tree_get(scripts, *name) &&
            !script_is_pushed(spec, *name)) {
            diag_error(diags, KEY_AT(scripts, *name), "conflict",
                       "%s must reach the workers, which \"manage: controller\" never logs in to",
                       *name);
            diag_hint(diags,
                      "Slurm %s and later send it to them: set slurmVersion if yours is one; "
                      "else remove it, or set provider.manage to all",
                      slurm_version_format(arena, script_pushed_since(*name)));
        }
    }
}

static void refuse_key_files(const struct spec *spec, struct diags *diags)
{
    for (const char *const *name = ARGV("slurm.key", "slurm.jwks"); *name; name++) {
        if (named_text_find(spec->files, *name)) {
            diag_error(diags, KEY_AT(spec->tree, "files", *name), "bad-value",
                       "%s is a secret, and files are readable by every user", *name);
            diag_hint(diags, "remove it: sconverge gives the controller's key to the other hosts");
        }
    }
}

/* An image that no hook installs and no probe reads could only be claimed, never made true. */
static void check_image_hooks(const struct spec *spec, struct diags *diags)
{
    const struct tree *hooks = tree_get(spec->tree, "hooks");
    if (spec->state != SPEC_PRESENT || tree_get(hooks, "image") || tree_get(hooks, "provision")) {
        return;
    }
    EACH (set, spec->sets) {
        const struct tree *holder = node_set_holder(spec, set, "image");
        bool named = set->image.name || set->image.version || set->image.id;
        if (named && !tree_get(tree_get(holder, "image"), "probe")) {
            diag_error(diags, KEY_AT(holder, "image"), "missing-hook",
                       "no hook can give the nodes this image");
            diag_hint(diags, "add hooks.image, which installs it; or image.probe, to declare the "
                             "version that they already run");
            return;
        }
    }
}

static void check_image_reboots(const struct spec *spec, struct diags *diags)
{
    EACH (set, spec->sets) {
        if (set->image.reboot && !settings_get(spec->conf.globals, "RebootProgram")) {
            diag_error(diags, KEY_AT(node_set_holder(spec, set, "image"), "image", "reboot"),
                       "missing-key", "image.reboot needs slurmConf.RebootProgram");
            diag_hint(diags, "add RebootProgram: /sbin/reboot, and a ResumeTimeout that is longer "
                             "than a boot takes");
            return;
        }
    }
}

static void ssh_validate(struct arena *arena, const struct spec *spec, struct diags *diags)
{
    check_volume_types(spec, diags, "the file system, as in fstab, such as nfs or lustre");
    check_ssh_users(spec, diags);
    check_job_checks(arena, spec, diags);
    check_image_probes(spec, diags);
    check_image_hooks(spec, diags);
    check_image_reboots(spec, diags);
    refuse_key_files(spec, diags);
    EACH (volume, spec->volumes) {
        check_mount(spec, volume, false, diags);
        check_ssh_source(spec, volume, diags);
        if (volume->homes && spec->state == SPEC_PRESENT) {
            check_ssh_homes(spec, volume, diags);
        }
    }
    const struct ssh_settings *settings = spec->settings;
    bool unmanaged = settings && settings->manage == MANAGE_CONTROLLER;
    if (unmanaged) {
        check_unmanaged_workers(arena, spec, diags);
    }
    spec_check_default_memory(arena, spec, diags);
    spec_check_slurm_files(arena, spec,
                           unmanaged && !conf_is_configless(&spec->conf) ? OTHER_FILES_ON_WORKERS
                                                                         : OTHER_FILES_BESIDE,
                           diags);
}

/*
 * Lists the machines that the spec uses, so that two specs cannot use the same one. The same host
 * name behind another jump host or port is another machine.
 */
static void ssh_claim(struct arena *arena, const struct spec *spec, struct claims *claims)
{
    const struct ssh_settings *settings = spec->settings;
    const char *route = strf(arena, "%s %" PRId64, text_or(settings->ssh.jump_host, ""),
                             settings->ssh.port < 0 ? SSH_PORT : settings->ssh.port);
    EACH (host, settings->controller) {
        PUSH(arena, claims,
             { .what = strf(arena, "controller %s", text_lower(arena, *host)),
               .scope = route,
               .at = AT(spec->tree, "provider", "controller") });
    }
    /* One node of each set is enough to find a copied spec, and is quick for large clusters. */
    size_t first = 0; /* conf.nodes has the sets' nodes in order */
    EACH (set, spec->sets) {
        const struct conf_node *node = set->nodes.len ? &spec->conf.nodes.items[first] : NULL;
        first += set->nodes.len;
        if (node && settings->manage != MANAGE_CONTROLLER) {
            PUSH(arena, claims,
                 { .what = strf(arena, "worker %s", text_lower(arena, conf_node_address(node))),
                   .scope = route,
                   .at = AT(set->tree, "hosts"),
                   .fix = "if they are two machines, give each its NodeAddr or jumpHost",
                   .doubtful = true });
        }
    }
}

static const char *ssh_place(struct arena *arena, const struct spec *spec)
{
    const struct ssh_settings *settings = spec->settings;
    return strf(arena, "controller %s", text_lower(arena, settings->controller.items[0]));
}

const struct platform platform_ssh = {
    .name = "ssh",
    .settings = ssh_fields,
    .settings_size = sizeof(struct ssh_settings),
    .features = SELFHOSTED_FEATURES | FEATURE_HOSTS | FEATURE_USERS | FEATURE_ACCOUNTING |
                FEATURE_ADDONS | FEATURE_VOLUME_OPTIONS | FEATURE_VOLUME_HOMES |
                FEATURE_IMAGE_REBOOT,
    .hooks = selfhosted_hooks,
    .unquoted = ARGV("provider.commands"),
    .derive = ssh_derive,
    .validate = ssh_validate,
    .place = ssh_place,
    .claim = ssh_claim,
};
