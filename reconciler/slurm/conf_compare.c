#include "slurm/conf_compare.h"

static const char *first_key(struct arena *arena, enum key_scope scope, struct settings a,
                             struct settings b)
{
    struct strings keys = settings_differences(arena, scope, a, b);
    return keys.len ? keys.items[0] : NULL;
}

static const char *node_difference(struct arena *arena, const struct conf *a, const struct conf *b)
{
    struct map index = conf_index_nodes(arena, b);
    EACH (node, a->nodes) {
        const struct conf_node *other = map_get(&index, node->name);
        if (!other) {
            return strf(arena, "node %s", node->name);
        }
        const char *key = first_key(arena, KEY_NODE, node->settings, other->settings);
        for (size_t i = 0; i < CONF_NODE_LISTS; i++) {
            if (!text_equal(conf_node_list_value(node, i), conf_node_list_value(other, i))) {
                key = conf_node_list_keys[i];
            }
        }
        if (key) {
            return strf(arena, "%s of node %s", key, node->name);
        }
    }
    return a->nodes.len == b->nodes.len ? NULL : "the number of nodes";
}

static const char *partition_difference(struct arena *arena, const struct conf *a,
                                        const struct conf *b)
{
    EACH (partition, a->partitions) {
        const struct conf_partition *other = conf_find_partition(b, partition->name);
        if (!other) {
            return strf(arena, "partition %s", partition->name);
        }
        const char *key =
            strings_equal(partition->nodes, other->nodes)
                ? first_key(arena, KEY_PARTITION, partition->settings, other->settings)
                : "Nodes";
        if (key) {
            return strf(arena, "%s of partition %s", key, partition->name);
        }
    }
    return a->partitions.len == b->partitions.len ? NULL : "the number of partitions";
}

const char *conf_first_difference(struct arena *arena, const struct conf *a, const struct conf *b)
{
    const char *found = first_key(arena, KEY_GLOBAL, a->globals, b->globals);
    found = found ? found : node_difference(arena, a, b);
    return found ? found : partition_difference(arena, a, b);
}
