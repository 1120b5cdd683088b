#include "capture/nodes.h"

#include "plan/nodes.h"
#include "spec/platform.h"

/* The nodes of a set that have the same keys on the cluster. */
struct node_group {
    struct strings nodes;
    struct settings changed; /* against the spec; a NULL value is unset */
};

struct node_groups {
    VEC(struct node_group *);
};

static bool is_list_key(const char *key)
{
    for (size_t i = 0; i < CONF_NODE_LISTS; i++) {
        if (text_equal(key, conf_node_list_keys[i])) {
            return true;
        }
    }
    return false;
}

static bool names_its_hosts(const struct capture *capture, const struct node_set *set)
{
    return capture->spec->platform->features & FEATURE_HOSTS && set->hosts.len == set->nodes.len;
}

static struct strings set_path(struct capture *capture, const struct node_set *set)
{
    return set->tree == capture->spec->tree ? (struct strings){ 0 } : PATH("nodeSets", set->name);
}

/* The set's nodeConf, with NodeAddr and its kin as the cluster has them for these nodes. */
static struct settings node_conf_for(const struct capture *capture, const struct node_set *set,
                                     struct strings nodes)
{
    struct arena *arena = capture->arena;
    struct settings settings = set->node_conf;
    for (size_t list = 0; names_its_hosts(capture, set) && list < CONF_NODE_LISTS; list++) {
        struct strings values = { 0 };
        bool any = false;
        EACH (name, nodes) {
            const struct conf_node *node = state_node(capture->seen, *name);
            node = node ? node : state_node(capture->desired, *name);
            const char *value = conf_node_list_value(node, list);
            any |= value != NULL;
            PUSH(arena, &values, text_or(value, *name));
        }
        settings = settings_with(arena, settings, conf_node_list_keys[list],
                                 any ? hostlist_fold(arena, values) : NULL);
    }
    return settings;
}

static void put_node_conf(struct capture *capture, struct spec_change *change,
                          const struct node_set *set, struct strings path, struct settings wanted)
{
    struct arena *arena = capture->arena;
    const struct strings keys = settings_differences(arena, KEY_NODE, set->node_conf, wanted);
    path = change_path_to(arena, path, "nodeConf");
    /* A set's own nodeConf replaces the top-level one whole. */
    if (keys.len && !change_find(capture->spec, path)) {
        change_put(capture, change, path, change_map(arena, wanted));
        return;
    }
    EACH (key, keys) {
        change_put_setting(capture, change, path, KEY_NODE, *key, settings_get(wanted, *key));
    }
}

static void put_hosts(struct capture *capture, struct spec_change *change,
                      const struct node_set *set, struct strings path, struct strings nodes)
{
    struct arena *arena = capture->arena;
    change_put_text(capture, change, change_path_to(arena, path, "hosts"),
                    hostlist_fold(arena, nodes));
    change_put(capture, change, change_path_to(arena, path, "workers"), NULL);
    put_node_conf(capture, change, set, path, node_conf_for(capture, set, nodes));
}

/* Nodes that come and go */

/* The set whose nodes are like this new one, or else the first, which is then split. */
static const struct node_set *set_for(const struct capture *capture, const char *name)
{
    const struct node_sets sets = capture->spec->sets;
    const struct settings settings = state_node(capture->seen, name)->settings;
    EACH (set, sets) {
        const struct conf_node *model =
            set->nodes.len ? state_node(capture->desired, set->nodes.items[0]) : NULL;
        if (model &&
            !settings_differences(capture->arena, KEY_NODE, model->settings, settings).len) {
            return set;
        }
    }
    return sets.len ? &sets.items[0] : NULL;
}

static int64_t size_in(const struct state *state, const char *set)
{
    EACH (pool, state->pools) {
        if (text_equal(pool->name, set)) {
            return pool->count;
        }
    }
    return 0;
}

static bool size_is_unapplied(const struct capture *capture, const struct step *step)
{
    int64_t last = size_in(capture->applied, step->target);
    if (!step->nodes.len) {
        return last == size_in(capture->seen, step->target) &&
               last != size_in(capture->written, step->target);
    }
    EACH (name, step->nodes) {
        if (!state_node(capture->applied, *name) != !state_node(capture->written, *name)) {
            return true;
        }
    }
    return false;
}

/* Returns whether it has edits. */
static bool find_size(struct capture *capture, const struct step *step)
{
    struct arena *arena = capture->arena;
    struct spec_change *change = change_begin(capture, step);
    bool were_added = step->verb == VERB_REMOVE && step->nodes.len;
    const struct node_set *set = were_added ? set_for(capture, step->nodes.items[0])
                                            : spec_find_set(capture->spec, step->target);
    if (size_is_unapplied(capture, step)) {
        change->problem = NOT_APPLIED;
    }
    if (change->problem || !set) {
        return false;
    }
    const struct strings path = set_path(capture, set);
    struct strings nodes = nodes_without(arena, set->nodes, step->nodes);
    if (names_its_hosts(capture, set)) {
        strings_append(arena, &nodes, were_added ? step->nodes : (struct strings){ 0 });
        if (nodes.len) {
            put_hosts(capture, change, set, path, nodes);
        } else if (path.len) {
            change_put(capture, change, path, NULL);
        }
    } else if (!were_added &&
               strings_equal(nodes, (struct strings){ set->nodes.items, nodes.len, 0 })) {
        change_put_text(capture, change, change_path_to(arena, path, "workers"), step->before);
    } else {
        change->problem = "`workers` can only count a set's nodes from the first";
    }
    return change->len > 0;
}

/* Keys */

static struct settings changed_keys(const struct capture *capture, const char *name,
                                    bool *unapplied)
{
    struct arena *arena = capture->arena;
    const struct conf_node *seen = state_node(capture->seen, name);
    const struct conf_node *applied = state_node(capture->applied, name);
    const struct conf_node *written = state_node(capture->written, name);
    const struct settings has = seen ? conf_node_settings(arena, seen) : (struct settings){ 0 };
    const struct strings keys = settings_differences(
        arena, KEY_NODE, has, conf_node_settings(arena, state_node(capture->desired, name)));
    struct settings changed = { 0 };
    for (size_t i = 0; seen && i < keys.len; i++) {
        const char *key = keys.items[i];
        if (applied && written &&
            setting_is_unapplied(KEY_NODE, key, conf_node_settings(arena, applied),
                                 conf_node_settings(arena, written), has)) {
            *unapplied = true;
        } else if (!is_list_key(key)) {
            PUSH(arena, &changed, { key, settings_get(has, key) });
        }
    }
    return changed;
}

/* The first group is that of the unchanged nodes, if there are any. */
static struct node_groups group_nodes(const struct capture *capture, const struct node_set *set,
                                      bool *unapplied)
{
    struct arena *arena = capture->arena;
    struct node_groups groups = { 0 };
    EACH (name, set->nodes) {
        const struct settings changed = changed_keys(capture, *name, unapplied);
        size_t i = 0;
        while (i < groups.len && !settings_identical(groups.items[i]->changed, changed)) {
            i++;
        }
        if (i == groups.len) {
            struct node_group *group = NEW(arena, struct node_group);
            group->changed = changed;
            PUSH(arena, &groups, group);
            if (!changed.len) {
                groups.items[i] = groups.items[0];
                groups.items[i = 0] = group;
            }
        }
        PUSH(arena, &groups.items[i]->nodes, *name);
    }
    return groups;
}

static struct settings node_conf_of(const struct capture *capture, const struct node_set *set,
                                    const struct node_group *group)
{
    struct settings settings = node_conf_for(capture, set, group->nodes);
    EACH (setting, group->changed) {
        settings = settings_with(capture->arena, settings, setting->key, setting->value);
    }
    return settings;
}

static const struct tree *new_set(const struct capture *capture, const struct node_set *set,
                                  const struct node_group *group)
{
    struct arena *arena = capture->arena;
    struct settings hosts = { 0 };
    PUSH(arena, &hosts, { "hosts", hostlist_fold(arena, group->nodes) });
    struct tree *tree = change_map(arena, hosts);
    for (size_t i = 0; set->tree != capture->spec->tree && i < set->tree->len; i++) {
        if (!text_starts_with_any(set->tree->items[i].key, ARGV("hosts", "workers", "nodeConf"))) {
            tree_add(arena, tree, set->tree->items[i]);
        }
    }
    const struct settings settings = node_conf_of(capture, set, group);
    if (tree_get(set->tree, "nodeConf") != tree_get(capture->spec->tree, "nodeConf") ||
        settings_differences(arena, KEY_NODE, set->node_conf, settings).len) {
        tree_add(arena, tree,
                 (struct tree_entry){ "nodeConf", .value = change_map(arena, settings) });
    }
    return tree;
}

/* A set's nodes all have the same keys, so those that differ get a set of their own: gpu-2. */
static void split_set(struct capture *capture, struct spec_change *change,
                      const struct node_set *set, struct node_groups groups)
{
    struct arena *arena = capture->arena;
    if (set->tree == capture->spec->tree) {
        change_put(capture, change, PATH("hosts"), NULL);
        change_put(capture, change, PATH("workers"), NULL);
        change_put(capture, change, PATH("nodeSets", set->name),
                   new_set(capture, set, groups.items[0]));
    } else {
        put_hosts(capture, change, set, set_path(capture, set), groups.items[0]->nodes);
    }
    size_t number = 1;
    for (size_t i = 1; i < groups.len; i++) {
        const char *name = set->name;
        while (spec_find_set(capture->spec, name)) {
            name = strf(arena, "%s-%zu", set->name, ++number);
        }
        change_put(capture, change, PATH("nodeSets", name), new_set(capture, set, groups.items[i]));
    }
}

static void find_keys(struct capture *capture, const struct step *step, const struct node_set *set)
{
    bool unapplied = false;
    const struct node_groups groups = group_nodes(capture, set, &unapplied);
    struct spec_change *change = change_begin(capture, step);
    if (groups.len == 1) {
        put_node_conf(capture, change, set, set_path(capture, set),
                      unapplied && !groups.items[0]->changed.len
                          ? set->node_conf
                          : node_conf_of(capture, set, groups.items[0]));
    } else if (groups.len > 1 && names_its_hosts(capture, set)) {
        split_set(capture, change, set, groups);
    } else {
        change->problem = strf(capture->arena,
                               "the nodes of the set %s now differ, and only a set that names "
                               "just its own hosts can be split",
                               set->name);
    }
    if (unapplied) {
        change_begin(capture, step)->problem = NOT_APPLIED;
    }
}

void capture_find_nodes(struct capture *capture, const struct plan *plan)
{
    /* Two changes could edit the same `hosts`, so the others wait for the next round. */
    EACH (step, plan->steps) {
        if (step->subject == SUBJECT_SIZE && find_size(capture, step)) {
            return;
        }
    }
    struct map done = { 0 };
    EACH (step, plan->steps) {
        for (size_t i = 0; step->subject == SUBJECT_NODE && i < step->nodes.len; i++) {
            const struct node_set *set =
                map_get(&capture->spec->sets_by_node, step->nodes.items[i]);
            if (set && !map_get(&done, set->name)) {
                map_put(capture->arena, &done, set->name, set);
                find_keys(capture, step, set);
            }
        }
    }
}
