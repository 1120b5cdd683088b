#include "spec/tables.h"

#include <string.h>

#include "spec/accounting.h"
#include "spec/addon_spec.h"
#include "spec/json.h"
#include "spec/reservations.h"
#include "spec/slurm_settings.h"
#include "spec/types.h"

#define NAMED_TEXTS_TYPE(name_type, text_type)                                                     \
    MAP_TYPE(struct named_text, name_type, text_type), .offset = offsetof(struct named_text, text)

/* provider */

const struct platform *platform_of(const struct platform *const *platforms, const struct tree *spec)
{
    const char *name = tree_text(tree_get(spec, "provider"), "type");
    while (*platforms && !text_equal_nocase((*platforms)->name, name)) {
        platforms++;
    }
    return *platforms;
}

static struct type settings_type(const struct platform *platform)
{
    static const struct field none[] = { { 0 } };
    return (struct type){ RECORD_TYPE(platform->settings ? platform->settings : none) };
}

static void report_platform(struct decoder *decoder, const struct tree *type)
{
    struct strings names = { 0 };
    for (const struct platform *const *platform = decoder->platforms; *platform; platform++) {
        PUSH(decoder->arena, &names, (*platform)->name);
    }
    if (type) {
        diag_error(decoder->diags, type->at, "unknown-provider", "unknown provider type %s",
                   tree_describe(decoder->arena, type));
    } else {
        diag_error(decoder->diags, decoder->at, "missing-key", "provider needs \"type\"");
    }
    diag_suggest(decoder->diags, names, type ? text_or(type->text, "") : "");
}

/* `out` is the spec. The platform is found first, because other keys depend on it. */
static bool provider_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                          void *out)
{
    if (tree->kind != TREE_MAP) {
        return type_mismatch(decoder, type, tree);
    }
    const struct platform *platform = decoder->platform;
    if (!platform) {
        if (tree_get(tree, "type") || !decoder->partial) {
            report_platform(decoder, tree_get(tree, "type"));
        }
        return false;
    }
    struct tree *others = tree_new(decoder->arena, TREE_MAP, tree->at);
    EACH (entry, *tree) {
        if (!text_equal(entry->key, "type")) {
            tree_add(decoder->arena, others, *entry);
        }
    }
    const struct type record = settings_type(platform);
    void *settings = arena_alloc(decoder->arena, 1, platform->settings_size);
    record_unset(decoder->arena, &record, settings);
    ((struct spec *)out)->settings = settings;
    decoder->key = strf(decoder->arena, "provider %s", platform->name);
    return record_read(decoder, &record, others, settings);
}

static json_t *provider_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type;
    const struct spec *spec = value;
    const struct type record = settings_type(spec->platform);
    json_t *object = json_pack("{ss}", "type", spec->platform->name);
    json_object_update_new(object, record_show(&record, tree, spec->settings));
    return object;
}

static const struct type type_provider = {
    .expected = "a map such as {type: local}",
    .read = provider_read,
    .show = provider_show,
    .schema = "{\"type\": \"object\"}",
};

/* Node sets */

static const struct type type_workers = { INTEGER_TYPE(0, 1000000) };
static const struct type type_cpus = { INTEGER_TYPE(1, 65533) };
static const struct type type_gpus = { INTEGER_TYPE(0, 1024) };
static const struct type type_billing = { ENUM_TYPE("hourly", "1-month", "3-month", "6-month") };

const char *billing_name(enum billing billing)
{
    return type_billing.words[billing];
}

static const struct type type_gpu_type = {
    WORD_TYPE("A-Za-z0-9", "A-Za-z0-9_.-", 64, "a name of letters, digits and _ . -"),
};

static bool currency_parse(struct arena *arena, const struct type *type, const char *text,
                           void *out)
{
    if (strlen(text) != 3 || !word_parse(arena, type, text, out)) {
        return false;
    }
    *(const char **)out = strf(arena, "%c%c%c", text[0] & ~0x20, text[1] & ~0x20, text[2] & ~0x20);
    return true;
}

static const struct type type_currency = {
    .expected = "a three-letter code such as INR or USD",
    .parse = currency_parse,
    .show = string_show,
    .first = "A-Za-z",
    .rest = "A-Za-z",
    .max = 3,
};

#define OF(member) offsetof(struct node_type, member)
static const struct field plan_fields[] = {
    { "name", &type_line, OF(name), .doc = "A TIR SKU or a Google machine type." },
    { "id", &type_id, OF(id), .feature = FEATURE_PLAN_IDS, .doc = "The SKU's id." },
    { "priceId", &type_id, OF(price_id), .feature = FEATURE_PLAN_IDS,
      .doc = "The id of the SKU's price." },
    { "cpus", &type_cpus, OF(cpus), .doc = "CPUs per node, as Slurm counts them." },
    { "memory", &type_memory, OF(memory_mib), .doc = "Memory per node that jobs may use." },
    { "gpus", &type_gpus, OF(gpus), .doc = "GPUs per node." },
    { "gpuType", &type_gpu_type, OF(gpu_type), .doc = "The GPUs' type in Gres, such as h100." },
    { "billing", &type_billing, OF(billing), .fallback = "hourly",
      .doc = "Pay by the hour, or commit for months. A commitment is never renewed." },
    { "price", &type_amount, OF(price), .doc = "The price of one node for one hour." },
    { "currency", &type_currency, OF(currency), .doc = "The price's currency." },
    { 0 },
};
#undef OF
static const struct type type_plan = { RECORD_TYPE(plan_fields), .short_for = "name" };

#define OF(member) offsetof(struct image, member)
static const struct field image_fields[] = {
    { "name", &type_line, OF(name), .doc = "The image's name or family." },
    { "version", &type_line, OF(version), .doc = "Changing this updates the nodes." },
    { "id", &type_line, OF(id), .doc = "The image's id on the platform." },
    { "project", &type_name, OF(project), .feature = FEATURE_IMAGE_PROJECT,
      .doc = "The Google project that holds it; the cluster's by default." },
    { "probe", &type_line, OF(probe), .feature = FEATURE_IMAGE_PROBE,
      .doc = "A shell line that prints the version which a node really runs." },
    { "reboot", &type_bool, OF(reboot), .feature = FEATURE_IMAGE_REBOOT,
      .doc = "After `hooks.image`, Slurm reboots the node with its `RebootProgram`." },
    { 0 },
};
#undef OF
static const struct type type_image = { RECORD_TYPE(image_fields) };

/* The keys that stand both in a node set and, for the set at `base`, at the top level. */
#define IN_SET(base, member) ((base) + offsetof(struct node_set, member))
/* clang-format off */
#define NODE_SET_FIELDS(base)                                                                      \
    { "workers", &type_workers, IN_SET(base, workers), .feature = FEATURE_SLURM,                   \
      .doc = "How many nodes there are." },                                                        \
    { "hosts", &type_hostlist, IN_SET(base, hosts), .feature = FEATURE_HOSTS,                      \
      .doc = "Slurm's names for the nodes. The first `workers` of them are in Slurm." },           \
    { "plan", &type_plan, IN_SET(base, type), .feature = FEATURE_SLURM,                            \
      .doc = "The node type: its name, or a map." },                                               \
    { "image", &type_image, IN_SET(base, image), .feature = FEATURE_SLURM,                         \
      .doc = "The software that the nodes run." },                                                 \
    { "reservation", &type_line, IN_SET(base, reservation), .feature = FEATURE_RESERVATION,        \
      .doc = "Reserved capacity: a Google reservation or a TIR Private Cluster." },                \
    { "nodeConf", &type_node_conf, IN_SET(base, node_conf), .feature = FEATURE_NODE_CONF,          \
      .doc = "Slurm's NodeName keys, such as Weight and Features." }
/* clang-format on */

static const struct field node_set_fields[] = {
    NODE_SET_FIELDS(0),
    { "maxUnavailable", &type_share, IN_SET(0, max_unavailable),
      .doc = "A limit for this set alone. Sets without one share policy.maxUnavailable." },
    { 0 },
};
static const struct type type_node_set = { RECORD_TYPE(node_set_fields) };
static const struct type type_node_sets = { MAP_TYPE(struct node_set, &type_slurm_name,
                                                     &type_node_set) };
static const struct type type_partitions = {
    MAP_TYPE(struct conf_partition, &type_slurm_name, &type_partition_conf),
    .offset = offsetof(struct conf_partition, settings),
    .keeps_order = true,
};

/* Volumes */

static bool volume_type_read(struct decoder *decoder, const struct type *type,
                             const struct tree *tree, void *out)
{
    const char *const *words = decoder->platform ? decoder->platform->volume_types : NULL;
    const struct type choice = { .parse = choice_parse, .words = words };
    if (words) {
        return type_read(decoder, &choice, tree, out);
    }
    const char *lower = tree->text ? text_lower(decoder->arena, tree->text) : "";
    return word_parse(decoder->arena, type, lower, out) || type_mismatch(decoder, type, tree);
}

static const struct type type_volume_type = {
    WORD_TYPE("A-Za-z0-9", "A-Za-z0-9_.-", 32, "a file system type such as nfs"),
    .read = volume_type_read,
};
/* Printable ASCII, but for the space, quotes, '#' and the backslash. */
#define FSTAB_CLASS "!$%&(-[^-~]"
static const struct type type_plain_source = {
    WORD_TYPE("A-Za-z0-9/_:[", FSTAB_CLASS, 1024,
              "a device, share or path with no space, quote, # or backslash"),
};

/* With a dash first, a mount helper would take it for an option. */
static bool any_source_parse(struct arena *arena, const struct type *type, const char *text,
                             void *out)
{
    const char *source = text_trim(arena, text);
    return *source != '-' && text_is_printable(source) && type_line.parse(arena, type, source, out);
}

static const struct type type_any_source = {
    .expected = "a device, share or path, with no control character and no dash first",
    .parse = any_source_parse,
};

static bool takes_any_path(const struct decoder *decoder)
{
    return !decoder->platform || decoder->platform->features & FEATURE_VOLUME_ANY_PATH;
}

static bool volume_source_read(struct decoder *decoder, const struct type *type,
                               const struct tree *tree, void *out)
{
    (void)type;
    return type_read(decoder, takes_any_path(decoder) ? &type_any_source : &type_plain_source, tree,
                     out);
}

static bool mount_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                       void *out)
{
    (void)type;
    return type_read(decoder, takes_any_path(decoder) ? &type_any_path : &type_absolute_path, tree,
                     out);
}

static const struct type type_mount = {
    .expected = "an absolute path",
    .read = mount_read,
    .show = string_show,
    .schema = "{\"type\": \"string\", \"pattern\": \"^/.+$\"}",
};
static const struct type type_volume_source = {
    .expected = "a device, share or path",
    .read = volume_source_read,
    .show = string_show,
    .schema = "{\"type\": \"string\"}",
};
static const struct type type_mount_options = {
    WORD_TYPE("A-Za-z0-9_", FSTAB_CLASS, 1024,
              "options joined by commas, with no space, quote, # or backslash"),
};

#define OF(member) offsetof(struct volume, member)
static const struct field volume_fields[] = {
    { "type", &type_volume_type, OF(type), .doc = "The kind of storage or file system." },
    { "source", &type_volume_source, OF(source),
      .doc = "What to mount; the volume's name by default." },
    { "id", &type_name, OF(id), .feature = FEATURE_VOLUME_ID,
      .doc = "The volume's id on the platform." },
    { "mount", &type_mount, OF(mount), .required = true,
      .doc = "Where workers and login nodes see the volume." },
    { "options", &type_mount_options, OF(options), .feature = FEATURE_VOLUME_OPTIONS,
      .doc = "Mount options, as in fstab." },
    { "readOnly", &type_bool, OF(read_only), .doc = "Refuse writes." },
    { "homes", &type_bool, OF(homes), .feature = FEATURE_VOLUME_HOMES,
      .doc = "Keep the users' home folders here." },
    { 0 },
};
#undef OF
static const struct type type_volume = { RECORD_TYPE(volume_fields) };
static const struct type type_volumes = { MAP_TYPE(struct volume, &type_name, &type_volume) };

/* Keys and users */

static const struct type type_ssh_keys = {
    MAP_TYPE(struct ssh_key, &type_name, &type_public_key),
    .offset = offsetof(struct ssh_key, key),
};
static const struct type type_unix_id = { INTEGER_TYPE(1, 4294967294) };
static const struct type type_groups = { LIST_TYPE(const char *, &type_login) };

#define OF(member) offsetof(struct user, member)
static const struct field user_fields[] = {
    { "uid", &type_unix_id, OF(uid), .doc = "The user's id, the same on every node." },
    { "gid", &type_unix_id, OF(gid), .doc = "The id of the user's own group." },
    { "groups", &type_groups, OF(groups), .doc = "Other groups that the user is in." },
    { "sshKeys", &type_ssh_keys, OF(ssh_keys), .doc = "The user's public keys, by label." },
    { 0 },
};
#undef OF
static const struct type type_user = { RECORD_TYPE(user_fields) };
static const struct type type_users = { MAP_TYPE(struct user, &type_login, &type_user) };

/* Scripts, files and hooks */

static const struct type type_script_name = {
    CHOICE_TYPE("lifecycle", "prolog", "epilog", "taskProlog", "taskEpilog", "controllerProlog",
                "controllerEpilog"),
};
static const struct type type_scripts = { NAMED_TEXTS_TYPE(&type_script_name, &type_script) };

static const struct type type_file_name = {
    WORD_TYPE("A-Za-z0-9_", "A-Za-z0-9_.+-", 128,
              "a file name with no slash, space or leading dot"),
};
static const struct type type_files = { NAMED_TEXTS_TYPE(&type_file_name, &type_file_text) };

static bool hook_name_read(struct decoder *decoder, const struct type *type,
                           const struct tree *tree, void *out)
{
    (void)type;
    const char *const *words = decoder->platform ? decoder->platform->hooks : NULL;
    const struct type choice = { .parse = choice_parse, .words = words };
    return type_read(decoder, words ? &choice : &type_name, tree, out);
}

static const struct type type_hook_name = { .read = hook_name_read,
                                            .schema = "{\"type\": \"string\"}" };
static const struct type type_hooks = { NAMED_TEXTS_TYPE(&type_hook_name, &type_script) };

#define OF(member) offsetof(struct job_check, member)
static const struct field check_fields[] = {
    { "run", &type_line, OF(run),
      .doc = "A shell line that must exit 0 on a node. Only the built-in check, job, needs none." },
    { "options", &type_line, OF(options), .doc = "Options for srun, such as --gpus=1 -p train." },
    { "user", &type_login, OF(user), .doc = "Whose job it is. By default, root's." },
    { "timeout", &type_duration, OF(timeout_seconds), .fallback = "1m",
      .doc = "A job that has not ended by then has failed." },
    { 0 },
};
#undef OF
static const struct type type_check = { RECORD_TYPE(check_fields) };
static const struct type type_checks = { MAP_TYPE(struct job_check, &type_name, &type_check) };

/* The top level */

static bool version_parse(struct arena *arena, const struct type *type, const char *text, void *out)
{
    (void)arena, (void)type;
    int version = 0;
    if (!slurm_version_parse(text, &version) || version < SLURM_OLDEST) {
        return false;
    }
    *(int *)out = version;
    return true;
}

static json_t *version_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)type, (void)tree;
    SCOPED_ARENA(scratch);
    return json_string(slurm_version_format(scratch, *(const int *)value));
}

const struct type type_slurm_version = {
    .expected = "a Slurm release, 22.05 or later",
    .parse = version_parse,
    .show = version_show,
    .schema = "{\"type\": [\"string\", \"number\"]}",
};

static const struct type type_label = {
    WORD_TYPE("A-Za-z0-9_", "A-Za-z0-9_./-", 253,
              "letters, digits and _ . / -, with no symbol first"),
};
static const struct type type_labels = { NAMED_TEXTS_TYPE(&type_label, &type_line) };
static const struct type type_api_version = { CHOICE_TYPE(SPEC_API_VERSION),
                                              .expected = SPEC_API_VERSION };
static const struct type type_kind = { CHOICE_TYPE("Cluster", "Template") };
static const struct type type_paths = { LIST_TYPE(const char *, &type_line) };
static const struct type type_state = { ENUM_TYPE("present", "absent", "terminated") };

#define OF(member) offsetof(struct spec, member)
/* clang-format off */
#define HEADER_FIELDS                                                                              \
    { "apiVersion", &type_api_version, OF(header.api_version), .required = true,                   \
      .doc = "Always " SPEC_API_VERSION "." },                                                     \
    { "kind", &type_kind, OF(header.kind), .required = true,                                       \
      .doc = "Cluster, or Template for a partial spec that is only extended." },                   \
    { "extends", &type_paths, OF(header.extends),                                                  \
      .doc = "Specs to merge, in order, under this one." }
/* clang-format on */

static const struct field header_fields[] = { HEADER_FIELDS, { 0 } };

static const struct field spec_fields[] = {
    HEADER_FIELDS,
    { "name", &type_cluster_name, OF(name), .required = true,
      .doc = "The cluster's identity, unique in the repository." },
    { "labels", &type_labels, OF(labels), .doc = "Texts that --selector picks clusters by." },
    { "state", &type_state, OF(state), .fallback = "present",
      .doc = "Only absent deletes a cluster. On TIR, terminated stops it." },
    { "provider", &type_provider, 0, .required = true,
      .doc = "Where the cluster runs, such as {type: local}." },
    { "slurmVersion", &type_slurm_version, OF(slurm_version), .feature = FEATURE_SLURM,
      .doc = "The release that Slurm's keys are checked against. After 26.05, keys that sconverge "
             "does not know are left to Slurm." },
    NODE_SET_FIELDS(OF(top)),
    { "nodeSets", &type_node_sets, OF(sets), .feature = FEATURE_NODE_SETS,
      .doc = "Groups of like nodes, by name." },
    { "volumes", &type_volumes, OF(volumes), .feature = FEATURE_SLURM,
      .doc = "Storage to mount on workers and login nodes, by name." },
    { "sshKeys", &type_ssh_keys, OF(ssh_keys), .feature = FEATURE_SLURM,
      .doc = "Root's public keys on the login nodes, by label." },
    { "users", &type_users, OF(users), .feature = FEATURE_USERS,
      .doc = "Accounts, by login name. Removing one locks it and keeps its home." },
    { "partitions", &type_partitions, OF(partitions), .feature = FEATURE_SLURM,
      .doc = "Slurm's partition keys, by partition. DEFAULT gives defaults for all." },
    { "slurmConf", &type_slurm_conf, OF(slurm_conf), .feature = FEATURE_SLURM,
      .doc = "Slurm's global keys: a map, or lines as in slurm.conf." },
    { "slurmReservations", &type_reservations, OF(written_reservations), .feature = FEATURE_SLURM,
      .doc = "Slurm's reservations, by name. Those that others make are left alone." },
    { "accounting", &type_accounting, OF(written_accounting), .feature = FEATURE_ACCOUNTING,
      .pointee_size = sizeof(struct written_accounting),
      .doc =
          "QOS, accounts and their users, in slurmdbd. Keys are sacctmgr's, in any letter case." },
    { "scripts", &type_scripts, OF(scripts), .feature = FEATURE_SLURM,
      .doc = "Prologs, epilogs, and the lifecycle script that runs once on each new node." },
    { "files", &type_files, OF(files), .feature = FEATURE_FILES,
      .doc = "Files beside slurm.conf, by name. One that holds a secret must be sealed." },
    { "hooks", &type_hooks, OF(hooks), .feature = FEATURE_HOOKS,
      .doc = "Scripts for what only the site knows how to do." },
    { "checks", &type_checks, OF(checks), .feature = FEATURE_CHECKS,
      .doc = "Small jobs that must still run after a change, by name." },
    { "policy", &type_policy, OF(policy), .doc = "How and when changes are made." },
    { 0 },
};

const struct type type_spec_header = { RECORD_TYPE(header_fields) };
const struct type type_spec = { RECORD_TYPE(spec_fields) };

static struct field addon_field(const struct addon_spec *addon, size_t index)
{
    return (struct field){ addon->key,
                           addon->type,
                           OF(addons) + index * sizeof(void *),
                           .doc = addon->doc,
                           .feature = FEATURE_ADDONS,
                           .pointee_size = addon->size };
}

const struct type *spec_type_with_addons(struct arena *arena, const struct platform *platform)
{
    const struct addon_specs addons = platform->addons;
    struct field *fields = arena_alloc(arena, COUNT_OF(spec_fields) + addons.len, sizeof(*fields));
    size_t count = 0;
    for (const struct field *field = spec_fields; field->key; field++) {
        /* Add-ons come just before `policy`. The order of keys is part of a spec's digest. */
        for (size_t i = 0; field->type == &type_policy && i < addons.len; i++) {
            fields[count++] = addon_field(addons.items[i], i);
        }
        fields[count++] = *field;
    }
    struct type *type = NEW(arena, struct type);
    *type = (struct type){ RECORD_TYPE(fields) };
    return type;
}

json_t *spec_to_json(const struct spec *spec)
{
    SCOPED_ARENA(scratch);
    json_t *json = record_show(spec_type_with_addons(scratch, spec->platform), spec->tree, spec);
    EACH (file, spec->sealed_files) {
        json_object_set_new(json_object_get(json, "files"), file->name,
                            json_pack("{ss}", "sealed", file->text));
    }
    return json;
}
