/* The text of an imported spec. */
#include <inttypes.h>
#include <string.h>

#include "import/accounting.h"
#include "import/importer.h"
#include "slurm/conf_render.h"
#include "slurm/hostlist.h"
#include "slurm/value.h"
#include "spec/tables.h"
#include "yaml/write.h"

struct writer {
    const struct importer *importer;
    struct arena *arena;
    struct buf out;
    bool plans_gpus;
};

/* Comments */

/* A key that is being written, with the comments that go around it. */
struct entry {
    const struct import_comments *comments;
    int depth;
    size_t start; /* of its first line, in the output */
};

static void put_comments(struct writer *writer, int depth, struct strings comments)
{
    EACH (comment, comments) {
        yaml_put_lines(&writer->out, depth, *comment);
    }
}

static struct entry begin_entry(struct writer *writer, int depth, enum comment_place place,
                                const char *name)
{
    const struct import_comments *comments = import_comments_at(writer->importer, place, name);
    put_comments(writer, depth, comments->above);
    return (struct entry){ comments, depth, writer->out.len };
}

static void end_entry(struct writer *writer, struct entry entry)
{
    struct buf *out = &writer->out;
    if (entry.comments->beside) {
        const char *line_end = strchr(out->data + entry.start, '\n');
        const char *rest = text_dup(writer->arena, line_end);
        out->len = (size_t)(line_end - out->data);
        buf_printf(out, "  %s%s", entry.comments->beside, rest);
    }
    put_comments(writer, entry.depth, entry.comments->below);
}

/* For a place that has no line of its own in the spec, as NodeName=DEFAULT has none. */
static void put_section_comments(struct writer *writer, const char *section)
{
    const struct import_comments *comments =
        import_comments_at(writer->importer, AT_SECTION, section);
    put_comments(writer, 0, comments->above);
    yaml_put_lines(&writer->out, 0, text_or(comments->beside, ""));
    put_comments(writer, 0, comments->below);
}

static bool has_comments(const struct writer *writer, const char *key)
{
    const struct import_comments *comments = import_comments_at(writer->importer, AT_KEY, key);
    return comments->above.len || comments->beside || comments->below.len;
}

/* Settings */

static void put_settings(struct writer *writer, int depth, enum key_scope scope,
                         struct settings settings)
{
    struct strings done = { 0 };
    EACH (setting, settings) {
        const struct slurm_key *key = slurm_key_find(scope, setting->key);
        key = key ? key : slurm_key_unknown(writer->arena, scope, setting->key);
        bool on = false;
        if (strings_contain(done, text_lower(writer->arena, key->name))) {
            continue;
        }
        PUSH(writer->arena, &done, text_lower(writer->arena, key->name));
        /* The comments of these two keys are at `name` and `controller`. */
        const bool commented = scope == KEY_GLOBAL && !text_equal(key->name, "ClusterName") &&
                               !text_equal(key->name, "SlurmctldHost");
        const struct entry entry = begin_entry(writer, depth, AT_KEY, commented ? key->name : "");
        if (slurm_key_repeats(key, 0)) {
            yaml_put_list(&writer->out, depth, key->name,
                          settings_get_all(writer->arena, settings, key->name));
        } else if (key->type == KEY_TYPE_BOOLEAN && slurm_bool_parse(setting->value, &on)) {
            yaml_put_raw(&writer->out, depth, key->name, on ? "true" : "false");
        } else {
            yaml_put_joined(&writer->out, depth, key->name, setting->value);
        }
        end_entry(writer, entry);
    }
}

static void put_hosts(struct writer *writer, int depth, const char *key, struct strings names)
{
    yaml_put_joined(&writer->out, depth, key, hostlist_fold(writer->arena, names));
}

static void put_provider(struct writer *writer)
{
    const struct import_request *request = writer->importer->request;
    struct buf *out = &writer->out;
    buf_puts(out, "\nprovider:\n  type: ssh\n");
    const struct entry controller = begin_entry(writer, 1, AT_KEY, "SlurmctldHost");
    yaml_put_list(out, 1, "controller", writer->importer->controllers);
    end_entry(writer, controller);
    if (request->logins.len) {
        put_hosts(writer, 1, "login", request->logins);
    }
    if (request->controller_only) {
        yaml_put_raw(out, 1, "manage", "controller");
    }
    if (request->conf_dir) {
        yaml_put_text(out, 1, "confDir", request->conf_dir);
    }
    if (request->ssh_user || request->sudo) {
        yaml_put_key(out, 1, "ssh");
    }
    if (request->ssh_user) {
        yaml_put_text(out, 2, "user", request->ssh_user);
    }
    if (request->sudo) {
        yaml_put_raw(out, 2, "sudo", "true");
    }
}

/* Nodes */

/* The number, if this key of `plan` accepts the text and would render it unchanged; else 0. */
static int64_t plan_number(struct arena *arena, const char *key, const char *text)
{
    const struct type *type = import_field_type(import_field_type(&type_spec, "plan"), key);
    int64_t number = 0;
    bool exact = text && type->parse(arena, type, text, &number) &&
                 text_equal(strf(arena, "%" PRId64, number), text);
    return exact ? number : 0;
}

static bool plan_gpus(struct writer *writer, const char *gres, struct settings *plan)
{
    struct arena *arena = writer->arena;
    struct strings parts = strings_split(arena, text_after(gres, "gpu:"), ":");
    /* `plan.gpus` would add GresTypes. */
    if (!settings_get(writer->importer->conf.globals, "GresTypes") || !parts.len || parts.len > 2 ||
        !text_equal(strings_join(arena, parts, ":"), text_after(gres, "gpu:")) ||
        !plan_number(arena, "gpus", parts.items[parts.len - 1])) {
        return false;
    }
    const struct type *type = import_field_type(import_field_type(&type_spec, "plan"), "gpuType");
    const char *gpu_type = NULL;
    if (parts.len == 2 && (text_equal(parts.items[0], "no_consume") ||
                           !type->parse(arena, type, parts.items[0], &gpu_type))) {
        return false;
    }
    PUSH(arena, plan, (struct setting){ "gpus", parts.items[parts.len - 1] });
    if (gpu_type) {
        PUSH(arena, plan, (struct setting){ "gpuType", gpu_type });
    }
    writer->plans_gpus = true;
    return true;
}

/* Moves CPUs, RealMemory and Gres from the settings to `plan`, if that keeps their meaning. */
static struct settings take_plan(struct writer *writer, struct settings *settings)
{
    struct arena *arena = writer->arena;
    struct settings plan = { 0 };
    const char *cpus = settings_get(*settings, "CPUs");
    if (plan_number(arena, "cpus", cpus)) {
        PUSH(arena, &plan, (struct setting){ "cpus", cpus });
        *settings = settings_with(arena, *settings, "CPUs", NULL);
    }
    int64_t mib = plan_number(arena, "memory", settings_get(*settings, "RealMemory"));
    if (mib) {
        const char *size = mib % MIB_PER_GIB ? strf(arena, "%" PRId64 "M", mib)
                                             : strf(arena, "%" PRId64 "G", mib / MIB_PER_GIB);
        PUSH(arena, &plan, (struct setting){ "memory", size });
        *settings = settings_with(arena, *settings, "RealMemory", NULL);
    }
    if (plan_gpus(writer, settings_get(*settings, "Gres"), &plan)) {
        *settings = settings_with(arena, *settings, "Gres", NULL);
    }
    return plan;
}

/* NodeAddr, NodeHostname, BcastAddr and Port, each as a list with one value for each node. */
static struct settings address_lists(struct arena *arena, struct conf_nodes nodes)
{
    struct settings lists = { 0 };
    for (size_t i = 0; i < CONF_NODE_LISTS; i++) {
        if (conf_node_list_value(nodes.items, i)) {
            PUSH(arena, &lists,
                 (struct setting){ conf_node_list_keys[i],
                                   conf_fold_list(arena, nodes.items, nodes.len, i) });
        }
    }
    return lists;
}

static void put_set(struct writer *writer, int depth, const struct import_set *set)
{
    struct arena *arena = writer->arena;
    struct strings names = { 0 };
    EACH (node, set->nodes) {
        PUSH(arena, &names, node->name);
    }
    put_hosts(writer, depth, "hosts", names);
    struct settings rest = set->settings;
    struct settings plan = take_plan(writer, &rest);
    if (plan.len) {
        yaml_put_key(&writer->out, depth, "plan");
    }
    EACH (entry, plan) {
        yaml_put_text(&writer->out, depth + 1, entry->key, entry->value);
    }
    struct settings lists = address_lists(arena, set->nodes);
    if (lists.len || rest.len) {
        yaml_put_key(&writer->out, depth, "nodeConf");
    }
    put_settings(writer, depth + 1, KEY_NODE, lists);
    put_settings(writer, depth + 1, KEY_NODE, rest);
}

static void put_sets(struct writer *writer)
{
    const struct importer *importer = writer->importer;
    buf_puts(&writer->out, importer->sets.len ? "\n" : "");
    put_section_comments(writer, "nodeSets");
    if (importer->sets.len == 1 && text_equal(importer->sets.items[0]->name, "workers")) {
        const struct entry entry = begin_entry(writer, 0, AT_NODE_SET, "workers");
        put_set(writer, 0, importer->sets.items[0]);
        end_entry(writer, entry);
        return;
    }
    buf_puts(&writer->out, importer->sets.len ? "nodeSets:\n" : "");
    EACH (set, importer->sets) {
        const struct entry entry = begin_entry(writer, 1, AT_NODE_SET, (*set)->name);
        yaml_put_key(&writer->out, 1, (*set)->name);
        put_set(writer, 2, *set);
        end_entry(writer, entry);
    }
}

/* Partitions */

static struct strings members(const struct writer *writer, const struct conf_partition *partition)
{
    struct arena *arena = writer->arena;
    const struct conf *conf = &writer->importer->conf;
    if (text_equal_nocase(partition->nodes_text, "ALL") ||
        /* Dynamic nodes would join ALL too. */
        (!partition->nodes_text && partition->nodes.len == conf->nodes.len &&
         !conf_takes_dynamic_nodes(conf))) {
        return strings_split(arena, "ALL", "");
    }
    if (partition->nodes_text) {
        return yaml_split_list(arena, partition->nodes_text);
    }
    struct import_cover cover = import_cover(writer->importer, partition->nodes);
    struct strings words = { 0 };
    EACH (set, cover) {
        PUSH(arena, &words, (*set)->name);
    }
    strings_append(arena, &words, yaml_split_list(arena, hostlist_fold(arena, cover.rest)));
    if (!words.len) {
        PUSH(arena, &words, "");
    }
    return words;
}

/* ALL and the name of a set take in later nodes, which the file's list of nodes would not. */
static void tell_of_growing_partitions(struct importer *importer)
{
    struct strings names = { 0 };
    EACH (partition, importer->conf.partitions) {
        if (!partition->nodes_text && import_cover(importer, partition->nodes).len) {
            PUSH(importer->arena, &names, partition->name);
        }
    }
    if (names.len) {
        import_tell(importer,
                    "%s %s: the file lists the nodes, and the spec says ALL or a node set, so a "
                    "worker that you add there later joins too. To prevent that, write a hostlist "
                    "in `nodes`",
                    names.len > 1 ? "partitions" : "partition",
                    strings_join(importer->arena, names, ", "));
    }
}

static void put_partitions(struct writer *writer)
{
    struct conf_partitions partitions = writer->importer->conf.partitions;
    buf_puts(&writer->out, "\n");
    put_section_comments(writer, "partitions");
    yaml_put_key(&writer->out, 0, "partitions");
    EACH (partition, partitions) {
        const struct entry entry = begin_entry(writer, 1, AT_PARTITION, partition->name);
        yaml_put_key(&writer->out, 1, partition->name);
        yaml_put_list(&writer->out, 2, "nodes", members(writer, partition));
        put_settings(writer, 2, KEY_PARTITION, partition->settings);
        end_entry(writer, entry);
    }
}

/* The rest */

/* Writes slurmConf in the file's order, without the keys that the rest of the spec implies. */
static void put_globals(struct writer *writer)
{
    struct arena *arena = writer->arena;
    const struct importer *importer = writer->importer;
    struct settings globals = importer->conf.globals;
    if (text_equal(settings_get(globals, "ClusterName"), importer->name)) {
        globals = settings_with(arena, globals, "ClusterName", NULL);
    }
    if (strings_equal(settings_get_all(arena, globals, "SlurmctldHost"), importer->controllers) &&
        !settings_get(globals, "ControlMachine")) {
        globals = settings_with(arena, globals, "SlurmctldHost", NULL);
    }
    if (writer->plans_gpus && !has_comments(writer, "GresTypes") &&
        text_equal(settings_get(globals, "GresTypes"), "gpu")) {
        globals = settings_with(arena, globals, "GresTypes", NULL);
    }
    buf_puts(&writer->out, globals.len ? "\nslurmConf:\n" : "");
    put_settings(writer, 1, KEY_GLOBAL, globals);
}

char *import_write_files(struct arena *arena, struct named_texts files)
{
    struct buf out = { .arena = arena };
    buf_puts(&out, files.len ? "\nfiles:\n" : "");
    EACH (file, files) {
        yaml_put_block(&out, 1, file->name, file->text);
    }
    return out.data;
}

char *import_write(struct importer *importer)
{
    struct arena *arena = importer->arena;
    struct writer writer = { .importer = importer, .arena = arena, .out = { .arena = arena } };
    put_section_comments(&writer, "start");
    buf_puts(&writer.out, "apiVersion: " SPEC_API_VERSION "\nkind: Cluster\n");
    const struct entry name = begin_entry(&writer, 0, AT_KEY, "ClusterName");
    yaml_put_text(&writer.out, 0, "name", importer->name);
    end_entry(&writer, name);
    put_provider(&writer);
    if (importer->slurm_version) {
        buf_puts(&writer.out, "\n");
        yaml_put_text(&writer.out, 0, "slurmVersion",
                      slurm_version_format(arena, importer->slurm_version));
    }
    put_sets(&writer);
    put_partitions(&writer);
    tell_of_growing_partitions(importer);
    put_globals(&writer);
    put_section_comments(&writer, "end");
    if (importer->request->accounting) {
        buf_puts(&writer.out,
                 import_write_accounting(arena, importer->request->accounting, &importer->notes));
    }
    buf_puts(&writer.out, import_write_reservations(importer));
    buf_puts(&writer.out, import_write_files(arena, importer->files));
    return writer.out.data;
}
