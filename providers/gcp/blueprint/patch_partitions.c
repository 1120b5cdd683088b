#include "gcp/blueprint/patch.h"
#include "slurm/value.h"
#include "yaml/write.h"

/* The words of the partition's `nodes`, as the spec writes them. */
static struct strings written_nodes(const struct patch *patch,
                                    const struct conf_partition *partition)
{
    const char *text = NULL;
    for (const char *const *name = ARGV("DEFAULT", partition->name); *name; name++) {
        EACH (written, patch->spec->partitions) {
            if (text_equal(written->name, *name)) {
                const char *nodes = settings_get(written->settings, "Nodes");
                text = nodes ? nodes : text;
            }
        }
    }
    return yaml_split_list(patch->arena, text_or(text, ""));
}

/* For each of the spec's sets, by its index: how many of its nodes the partition has. */
static size_t *count_members(const struct patch *patch, const struct conf_partition *partition)
{
    const struct node_sets sets = patch->spec->sets;
    size_t *counts = NEW_ARRAY(patch->arena, size_t, sets.len + 1);
    EACH (node, partition->nodes) {
        const struct node_set *set = map_get(&patch->spec->sets_by_node, *node);
        if (set) {
            counts[set - sets.items]++;
        }
    }
    return counts;
}

static void set_members(struct patch *patch, struct module *module,
                        const struct conf_partition *partition)
{
    struct position at = KEY_AT(patch->spec->tree, "partitions", partition->name, "Nodes");
    size_t errors = patch->diags->errors;
    const struct strings written = written_nodes(patch, partition);
    const size_t *counts = count_members(patch, partition);
    EACH (set, patch->spec->sets) {
        size_t inside = counts[set - patch->spec->sets.items];
        const struct module *nodeset = map_get(&patch->modules, set->name);
        if (inside && inside < set->nodes.len) {
            diag_error(patch->diags, at, "partial-set",
                       "partition \"%s\" has only %zu of the %zu nodes of \"%s\"", partition->name,
                       inside, set->nodes.len, set->name);
            diag_hint(patch->diags, "on gcp a partition holds whole sets: split the set in two");
        }
        /* A set with no workers has only its name to show that it is in a partition. */
        if (nodeset && (inside || text_equal(partition->nodes_text, "ALL") ||
                        strings_contain(written, set->name))) {
            patch_wire(patch, module, nodeset, "nodeset");
        } else if (nodeset) {
            module_use(patch->blueprint, module, nodeset, false);
        }
    }
    if (!errors && !tree_count(tree_get(module->tree, "use"))) {
        diag_error(patch->diags, at, "empty-partition", "on gcp, partition \"%s\" needs nodes",
                   partition->name);
        diag_hint(patch->diags, "name a node set, or remove the partition");
    }
}

static void set_default(struct patch *patch, struct module *module, bool is_default)
{
    struct blueprint *blueprint = patch->blueprint;
    if (module_is_default(blueprint, module) == is_default) {
        return;
    }
    patch_set_typed(patch, module, "is_default", is_default ? "true" : "false");
    if (module_is_default(blueprint, module) != is_default) {
        patch_set_conf(patch, module,
                       settings_with(patch->arena, (struct settings){ 0 }, "Default",
                                     is_default ? "YES" : "NO"));
    }
}

static void patch_partition(struct patch *patch, const struct conf_partition *partition)
{
    struct module *module = blueprint_partition(patch->blueprint, partition->name);
    if (!module) {
        module = patch_add_module(patch, strf(patch->arena, "%s_partition", partition->name),
                                  MODULE_PARTITION);
    }
    set_members(patch, module, partition);
    patch_set_text(patch, module, "partition_name", partition->name);
    patch_wire(patch, patch->blueprint->controller, module, "partitions");
    const char *text = settings_get(partition->settings, "Default");
    bool is_default = false;
    if (text && slurm_bool_parse(text, &is_default)) {
        EACH (other, patch->blueprint->modules) {
            if ((*other)->kind == MODULE_PARTITION && (*other == module || is_default)) {
                set_default(patch, *other, is_default && *other == module);
            }
        }
    }
    patch_set_conf(patch, module,
                   settings_with(patch->arena, partition->settings, "Default", NULL));
}

/* `exclusive`, on by default, deletes a node after each job. Toolkit refuses it with static nodes.
 */
static void keep_static_nodes(struct patch *patch)
{
    EACH (module, patch->blueprint->modules) {
        struct modules used = module_uses(patch->blueprint, *module);
        for (size_t i = 0; (*module)->kind == MODULE_PARTITION && i < used.len; i++) {
            if (used.items[i]->kind == MODULE_NODESET &&
                module_static_count(patch->blueprint, used.items[i]) > 0) {
                patch_set_typed(patch, *module, "exclusive", "false");
            }
        }
    }
}

/* Google's own blueprints give these machines longer to start and to stop. */
static bool has_a3_nodes(const struct blueprint *blueprint, const struct module *partition)
{
    struct modules used = module_uses(blueprint, partition);
    EACH (nodeset, used) {
        if (text_after(module_text(blueprint, *nodeset, "machine_type", NULL), "a3-")) {
            return true;
        }
    }
    return false;
}

/*
 * Toolkit gives every partition these two timeouts, and a partition's own beat the global keys of
 * slurm.conf. So a global value is copied to each partition that sets none.
 */
static void set_timeouts(struct patch *patch, struct module *partition)
{
    static const struct {
        const char *key, *input, *for_a3;
    } timeouts[] = {
        { "ResumeTimeout", "resume_timeout", "900" },
        { "SuspendTimeout", "suspend_timeout", "600" },
    };
    const struct blueprint *blueprint = patch->blueprint;
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        const char *value = settings_get(patch->spec->slurm_conf, timeouts[i].key);
        if (!value && !patch->settings->blueprint.tree && has_a3_nodes(blueprint, partition)) {
            value = timeouts[i].for_a3;
        }
        if (value && !module_input(blueprint, partition, timeouts[i].input) &&
            !settings_get(module_conf(blueprint, partition), timeouts[i].key)) {
            patch_set_conf(
                patch, partition,
                settings_with(patch->arena, (struct settings){ 0 }, timeouts[i].key, value));
        }
    }
}

void patch_partitions(struct patch *patch)
{
    const struct spec *spec = patch->spec;
    EACH (partition, spec->conf.partitions) {
        patch_partition(patch, partition);
    }
    /* Toolkit makes no node that is not in a partition. */
    if (!spec->conf.partitions.len && !patch->settings->blueprint.tree && spec->sets.len) {
        const struct conf_partition batch = {
            .name = "batch",
            .settings = settings_with(patch->arena, (struct settings){ 0 }, "Default", "YES"),
            .nodes_text = "ALL",
        };
        patch_partition(patch, &batch);
    }
    keep_static_nodes(patch);
    EACH (module, patch->blueprint->modules) {
        if ((*module)->kind == MODULE_PARTITION) {
            set_timeouts(patch, *module);
        }
    }
    size_t errors = patch->diags->errors;
    EACH (set, spec->sets) {
        const struct module *module = map_get(&patch->modules, set->name);
        if (!errors && module && !module_is_deployed(patch->blueprint, module)) {
            diag_error(patch->diags, KEY_AT(spec->tree, "nodeSets", set->name), "unused-set",
                       "node set \"%s\" is in no partition, so Toolkit would not create it",
                       set->name);
            diag_hint(patch->diags, "add it to the nodes of one");
        }
    }
}
