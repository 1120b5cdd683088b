#include "gcp/layout.h"

#include <inttypes.h>
#include <string.h>

#include "gcp/names.h"
#include "gcp/slurm_config.h"
#include "plan/nodes.h"

static const char *prefix_of(struct arena *arena, const struct state *state, const char *nodeset)
{
    const char *cluster = settings_get(state->conf.globals, "ClusterName");
    return gcp_node_prefix(arena, text_or(cluster, ""), nodeset);
}

struct strings layout_nodes_of(struct arena *arena, const struct state *state, const char *nodeset,
                               int64_t first)
{
    const char *prefix = prefix_of(arena, state, nodeset);
    struct strings all = state_node_names(arena, state);
    struct strings names = { 0 };
    EACH (name, all) {
        int64_t number = 0;
        if (text_to_int(text_after(*name, prefix), &number) && number >= first) {
            PUSH(arena, &names, *name);
        }
    }
    return names;
}

struct strings layout_withdrawn_nodes(struct arena *arena, const struct changes *changes,
                                      const struct state *observed)
{
    struct strings names = { 0 };
    EACH (set, changes->nodesets) {
        if (set->in_partitions < set->total) {
            strings_append(arena, &names,
                           layout_nodes_of(arena, observed, set->name, set->in_partitions));
        }
    }
    hostlist_sort(&names);
    return names;
}

static const char *set_of(struct arena *arena, const struct state *believed,
                          const struct state *desired, const char *nodeset)
{
    const char *first = strf(arena, "%s0", prefix_of(arena, desired, nodeset));
    const struct host *host = state_host(desired, first);
    EACH (pool, believed->pools) {
        if (!host && text_equal(gcp_nodeset_name(arena, pool->name), nodeset)) {
            return pool->name;
        }
    }
    return host ? host->set : nodeset;
}

static bool is_dynamic(const struct conf_node *node)
{
    return text_equal(settings_get(node->settings, "State"), "CLOUD");
}

static void add_nodeset(struct arena *arena, const struct nodeset *set,
                        const struct state *believed, const struct state *desired,
                        struct state *observed)
{
    struct pool pool = { set_of(arena, believed, desired, set->name), 0, { .price = -1 } };
    struct strings names = { 0 };
    if (set->total < 0) {
        names = layout_nodes_of(arena, believed, set->name, 0);
    }
    const char *prefix = prefix_of(arena, believed, set->name);
    for (int64_t i = 0; i < set->total; i++) {
        PUSH(arena, &names, strf(arena, "%s%" PRId64, prefix, i));
    }
    for (size_t i = 0; i < names.len; i++) {
        const char *name = names.items[i];
        const struct conf_node *known = state_node(believed, name);
        known = known ? known : state_node(desired, name);
        struct conf_node node = known ? *known : (struct conf_node){ .name = name };
        /* A withdrawn node counts as a worker, so that the plan shows its removal as it did before.
         */
        bool dynamic = set->total < 0
                           ? is_dynamic(&node)
                           : (int64_t)i >= set->static_count && (int64_t)i < set->in_partitions;
        if (dynamic != is_dynamic(&node)) {
            node.settings = settings_with(arena, node.settings, "State", dynamic ? "CLOUD" : NULL);
        }
        pool.count += !dynamic;
        PUSH(arena, &observed->conf.nodes, node);
        PUSH(arena, &observed->hosts, { .name = name, .set = pool.name, .roles = ROLE_WORKER });
    }
    EACH (wanted, desired->pools) {
        pool.type = text_equal(wanted->name, pool.name) ? wanted->type : pool.type;
    }
    PUSH(arena, &observed->pools, pool);
}

static void add_partition(struct arena *arena, const struct conf_partition *partition,
                          const struct state *believed, struct state *observed)
{
    const struct conf_partition *known = conf_find_partition(&believed->conf, partition->name);
    struct conf_partition added = known ? *known : *partition;
    added.nodes_text = NULL;
    PUSH(arena, &observed->conf.partitions, added);
}

void layout_correct(struct arena *arena, const struct changes *changes, const struct state *desired,
                    struct state *observed)
{
    /* If another version of Toolkit names its resources differently, keep the remembered nodes. */
    if (!changes->nodesets.len) {
        return;
    }
    struct state believed = *observed;
    state_index(arena, &believed);
    observed->pools = (struct pools){ 0 };
    observed->hosts = (struct hosts){ 0 };
    observed->conf = (struct conf){ .globals = believed.conf.globals };
    EACH (set, changes->nodesets) {
        if (set->exists) {
            add_nodeset(arena, set, &believed, desired, observed);
        }
    }
    EACH (partition, desired->conf.partitions) {
        if (!strings_contain(changes->new_partitions, partition->name)) {
            add_partition(arena, partition, &believed, observed);
        }
    }
    EACH (name, changes->removed_partitions) {
        add_partition(arena, &(struct conf_partition){ .name = *name }, &believed, observed);
    }
}

/* Could the template of slurm.conf define this partition, itself or in a file that it includes? */
static bool template_may_have(struct arena *arena, const struct slurm_config *config,
                              const char *name)
{
    EACH (line, config->other_lines) {
        const struct strings words = strings_split(arena, text_lower(arena, *line), " \t=\"");
        bool includes = words.len && text_equal(words.items[0], "include");
        if (includes ? !strstr(*line, "cloud.conf")
                     : strings_contain(words, text_lower(arena, name))) {
            return true;
        }
    }
    return false;
}

void layout_add_partitions_made_by_hand(struct arena *arena, const struct changes *changes,
                                        struct state *observed)
{
    struct slurm_config config;
    if (!changes->reloads || !changes->partition_files.len ||
        !slurm_config_read(arena, changes->deployed_config, &config)) {
        return;
    }
    struct conf_partitions partitions = { 0 };
    EACH (partition, observed->conf.partitions) {
        PUSH(arena, &partitions, *partition);
    }
    EACH (live, observed->seen->live.partitions) {
        if (!conf_find_partition(&observed->conf, live->name) &&
            !strings_contain(changes->new_partitions, live->name) &&
            !named_text_find(changes->partition_files, live->name) &&
            !template_may_have(arena, &config, live->name)) {
            PUSH(arena, &partitions, { .name = live->name, .nodes = live->nodes });
        }
    }
    observed->conf.partitions = partitions;
}

/* Has a deploy removed this node? If its nodeset is gone too, only our drain on it shows that. */
static bool is_removed(struct arena *arena, const struct changes *changes,
                       const struct state *observed, const char *name)
{
    EACH (set, changes->nodesets) {
        int64_t number = 0;
        if (set->total >= 0 &&
            text_to_int(text_after(name, prefix_of(arena, observed, set->name)), &number)) {
            return number >= set->total;
        }
    }
    EACH (set, changes->other_nodesets) {
        if (text_after(name, prefix_of(arena, observed, *set))) {
            return false;
        }
    }
    return state_drain_owner(observed, name) == CLOSED_BY_US;
}

struct lag layout_lag(struct arena *arena, const struct changes *changes,
                      const struct state *observed)
{
    struct lag lag = { 0 };
    EACH (node, observed->conf.nodes) {
        /* Slurm may hide a node that is powered down. */
        if (!state_live_node(observed, node->name) && !is_dynamic(node)) {
            PUSH(arena, &lag.missing, node->name);
        }
    }
    EACH (node, observed->seen->live.nodes) {
        if (!state_node(observed, node->name)) {
            bool removed = is_removed(arena, changes, observed, node->name);
            PUSH(arena, removed ? &lag.removed : &lag.others, node->name);
        }
    }
    EACH (partition, observed->conf.partitions) {
        const struct live_partition *live = state_live_partition(observed, partition->name);
        if (!live || nodes_without(arena, partition->nodes, live->nodes).len ||
            (settings_get(partition->settings, "State") &&
             !text_equal(live->state, partition_file_state(arena, partition)))) {
            PUSH(arena, &lag.partitions, partition->name);
        }
    }
    hostlist_sort(&lag.missing);
    lag.missing =
        nodes_without(arena, lag.missing, layout_withdrawn_nodes(arena, changes, observed));
    hostlist_sort(&lag.removed);
    hostlist_sort(&lag.others);
    hostlist_sort(&lag.partitions);
    return lag;
}
