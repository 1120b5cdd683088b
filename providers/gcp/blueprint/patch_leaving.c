/* What the first of two deploys keeps, though the spec no longer has it: see gcp/closing.h. */
#include <inttypes.h>

#include "gcp/blueprint/patch.h"
#include "gcp/names.h"

bool patch_closed_partition(struct patch *patch, const char *name, const struct tree *file)
{
    struct arena *arena = patch->arena;
    struct blueprint *blueprint = patch->blueprint;
    const struct gcp_nodesets nodesets = blueprint_nodesets(blueprint);
    struct module *module = blueprint_partition(blueprint, name);
    if (!nodesets.len || (module && module_is_using(blueprint->controller, module))) {
        return false;
    }
    module = patch_add_module(patch, strf(arena, "%s_closed", name), MODULE_PARTITION);
    const struct tree *members = tree_get(file, "partition_nodeset");
    EACH (nodeset, nodesets) {
        for (size_t i = 0; i < tree_count(members); i++) {
            if (text_equal(tree_item(members, i)->text, nodeset->name)) {
                module_use(blueprint, module, nodeset->module, true);
            }
        }
    }
    /* Its own sets may all go in this deploy, and Toolkit refuses a partition with none. */
    if (!module->use) {
        module_use(blueprint, module, nodesets.items[0].module, true);
    }
    const struct tree *old = tree_get(file, "partition_conf");
    const struct tree *conf = NULL;
    for (size_t i = 0; old && old->kind == TREE_MAP && i < old->len; i++) {
        const struct tree_entry *entry = &old->items[i];
        if (entry->value->kind == TREE_SCALAR && !text_equal_nocase(entry->key, "Default") &&
            !text_equal_nocase(entry->key, "State")) {
            conf = yaml_with(arena, conf, entry->key, yaml_literal(arena, entry->value->text));
        }
    }
    patch_set_text(patch, module, "partition_name", name);
    patch_set_typed(patch, module, "exclusive", "false");
    module_set(blueprint, module, "partition_conf",
               yaml_with(arena, conf, "State", yaml_literal(arena, "DRAIN")));
    module_use(blueprint, blueprint->controller, module, true);
    return true;
}

/*
 * Toolkit's conf.py writes a nodeset's counts to its NodeSet line, which is what partitions name.
 * They also go to its NodeName line, but there `node_conf` wins. Both lines come from one file, so
 * no reload sees only half of this change.
 */
static void keep_node_names(struct patch *patch, const struct gcp_nodeset *nodeset, int64_t total)
{
    struct arena *arena = patch->arena;
    const char *prefix =
        gcp_node_prefix(arena, blueprint_cluster_name(patch->blueprint), nodeset->name);
    struct module *module = map_get(&patch->blueprint->by_id, nodeset->module->id);
    const struct tree *names =
        yaml_literal(arena, strf(arena, "%s[0-%" PRId64 "]", prefix, total - 1));
    const struct tree *conf = patch_collection(patch, module, "node_conf", TREE_MAP);
    module_set(patch->blueprint, module, "node_conf", yaml_with(arena, conf, "NodeName", names));
}

/*
 * The set's own module went with the old spec, so another stands in for it. Its nodes are dynamic
 * and in no partition, so no VM is made from it.
 */
static void keep_nodeset(struct patch *patch, const struct module *model,
                         const struct deployed_nodeset *deployed)
{
    struct arena *arena = patch->arena;
    struct blueprint *blueprint = patch->blueprint;
    const struct tree *copy = yaml_with(arena, model->tree, "outputs", NULL);
    struct module *module =
        blueprint_add(blueprint, strf(arena, "%s_leaving", deployed->name), copy);
    patch_set_text(patch, module, "name", deployed->name);
    patch_set_typed(patch, module, "node_count_static", "0");
    patch_set_typed(patch, module, "node_count_dynamic_max",
                    strf(arena, "%" PRId64, deployed->total));
    module_use(blueprint, blueprint->controller, module, true);
}

static const struct gcp_nodeset *find_nodeset(struct gcp_nodesets nodesets, const char *name)
{
    EACH (nodeset, nodesets) {
        if (text_equal(nodeset->name, name)) {
            return nodeset;
        }
    }
    return NULL;
}

static bool has_nodeset_module(const struct blueprint *blueprint, const char *name)
{
    EACH (module, blueprint->modules) {
        if ((*module)->kind == MODULE_NODESET && module_is_using(blueprint->controller, *module) &&
            text_equal(module_nodeset_name(blueprint, *module), name)) {
            return true;
        }
    }
    return false;
}

struct strings patch_leaving_nodes(struct patch *patch, struct deployed_nodesets deployed)
{
    const struct gcp_nodesets nodesets = blueprint_nodesets(patch->blueprint);
    struct strings kept = { 0 };
    /* These are copied first, as a copy must not have another set's NodeName. */
    EACH (old, deployed) {
        if (nodesets.len && !find_nodeset(nodesets, old->name) &&
            !has_nodeset_module(patch->blueprint, old->name)) {
            keep_nodeset(patch, nodesets.items[0].module, old);
            PUSH(patch->arena, &kept, old->name);
        }
    }
    EACH (old, deployed) {
        const struct gcp_nodeset *nodeset = find_nodeset(nodesets, old->name);
        if (nodeset && (int64_t)nodeset->nodes.len < old->in_partitions) {
            keep_node_names(patch, nodeset, old->total);
        }
    }
    return kept;
}
