#include "slurm/conf.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/hostlist.h"
#include "slurm/line.h"
#include "slurm/value.h"

const char *settings_get(struct settings settings, const char *key)
{
    EACH (setting, settings) {
        if (text_equal_nocase(setting->key, key)) {
            return setting->value;
        }
    }
    return NULL;
}

struct strings settings_get_all(struct arena *arena, struct settings settings, const char *key)
{
    struct strings values = { 0 };
    EACH (setting, settings) {
        if (text_equal_nocase(setting->key, key)) {
            PUSH(arena, &values, setting->value);
        }
    }
    return values;
}

struct settings settings_with(struct arena *arena, struct settings settings, const char *key,
                              const char *value)
{
    struct settings copy = { .cap = settings.len + 1 };
    copy.items = NEW_ARRAY(arena, struct setting, copy.cap);
    EACH (setting, settings) {
        if (!text_equal_nocase(setting->key, key)) {
            copy.items[copy.len++] = *setting;
        } else if (value) {
            copy.items[copy.len++] = (struct setting){ setting->key, value };
            value = NULL;
        }
    }
    if (value) {
        copy.items[copy.len++] = (struct setting){ key, value };
    }
    return copy;
}

const char *settings_get_lines(struct arena *arena, struct settings settings, const char *key)
{
    struct strings values = settings_get_all(arena, settings, key);
    return values.len ? strings_join(arena, values, "\n") : NULL;
}

bool settings_identical(struct settings a, struct settings b)
{
    for (size_t i = 0; a.len == b.len && a.items != b.items && i < a.len; i++) {
        if (!text_equal(a.items[i].key, b.items[i].key) ||
            !text_equal(a.items[i].value, b.items[i].value)) {
            return false;
        }
    }
    return a.len == b.len;
}

struct strings settings_differences(struct arena *arena, enum key_scope scope, struct settings a,
                                    struct settings b)
{
    struct strings different = { 0 };
    if (settings_identical(a, b)) {
        return different;
    }
    SCOPED_ARENA(scratch);
    struct map seen = { 0 };
    for (size_t i = 0; i < a.len + b.len; i++) {
        const char *key = i < a.len ? a.items[i].key : b.items[i - a.len].key;
        const char *lower = text_lower(scratch, key);
        if (!map_get(&seen, lower) &&
            !slurm_value_equal(scope, key, settings_get_lines(scratch, a, key),
                               settings_get_lines(scratch, b, key))) {
            PUSH(arena, &different, key);
        }
        map_put(scratch, &seen, lower, key);
    }
    strings_sort_unique(&different);
    return different;
}

const char *const conf_node_list_keys[CONF_NODE_LISTS] = { "NodeHostname", "NodeAddr", "BcastAddr",
                                                           "Port" };

const char *conf_node_list_value(const struct conf_node *node, size_t list)
{
    const char *const values[CONF_NODE_LISTS] = { node->hostname, node->addr, node->bcast_addr,
                                                  node->port };
    return values[list];
}

const char *conf_node_address(const struct conf_node *node)
{
    return text_or(node->addr, text_or(node->hostname, node->name));
}

struct settings conf_node_settings(struct arena *arena, const struct conf_node *node)
{
    /* The items are shared with other nodes. With cap equal to len, PUSH copies them first. */
    struct settings all = { node->settings.items, node->settings.len, node->settings.len };
    for (size_t i = 0; i < CONF_NODE_LISTS; i++) {
        const char *value = conf_node_list_value(node, i);
        if (value) {
            PUSH(arena, &all, (struct setting){ conf_node_list_keys[i], value });
        }
    }
    return all;
}

static int expand_list(struct arena *arena, const char *key, const char *text, size_t nodes,
                       struct strings *values, struct error *err)
{
    if ((text_equal(key, "Port") ? hostlist_expand_ports(arena, text, values, err)
                                 : hostlist_expand(arena, text, values, err)) < 0) {
        return error_prefix(err, "%s", key);
    }
    if (values->len > 1 && values->len < nodes) {
        return fail(err, ERR_INVALID, "%s has %zu values for %zu nodes; give one for each node",
                    key, values->len, nodes);
    }
    return 0;
}

static const char *value_for_node(struct strings values, size_t node)
{
    return values.len ? values.items[values.len == 1 ? 0 : node] : NULL;
}

int conf_add_nodes(struct arena *arena, struct conf *conf, struct strings names,
                   struct settings settings, struct error *err)
{
    struct strings lists[CONF_NODE_LISTS] = { 0 };
    for (size_t i = 0; i < CONF_NODE_LISTS; i++) {
        const char *key = conf_node_list_keys[i];
        const char *text = settings_get(settings, key);
        if (text && expand_list(arena, key, text, names.len, &lists[i], err) < 0) {
            return -1;
        }
        settings = text ? settings_with(arena, settings, key, NULL) : settings;
    }
    for (size_t i = 0; i < names.len; i++) {
        PUSH(arena, &conf->nodes,
             (struct conf_node){ .name = names.items[i],
                                 .settings = settings,
                                 .hostname = value_for_node(lists[0], i),
                                 .addr = value_for_node(lists[1], i),
                                 .bcast_addr = value_for_node(lists[2], i),
                                 .port = value_for_node(lists[3], i) });
    }
    return 0;
}

/* The count that ends an item such as "gpu:a100:4" or "bandwidth:4G". Without one it is 1. */
static int64_t gres_item_count(const char *item, size_t len)
{
    static const char units[] = "KMGTP";
    const char *end = item + len;
    const char *last = end;
    while (last > item && last[-1] != ':' && last[-1] != '=') {
        last--;
    }
    if (!isdigit((unsigned char)*last)) {
        return 1;
    }
    char *after = NULL;
    int64_t count = strtoll(last, &after, 10);
    const char *unit = after + 1 == end ? strchr(units, toupper((unsigned char)*after)) : NULL;
    if (!unit) {
        return after == end ? count : 1;
    }
    int64_t factor = INT64_C(1) << 10 * (unit - units + 1);
    return __builtin_mul_overflow(count, factor, &count) ? INT64_MAX : count;
}

int64_t gres_count(const char *gres, const char *name)
{
    int64_t total = 0;
    for (const char *at = gres; at && *at; at += *at == ',') {
        const char *end = at + strcspn(at, ",(");
        bool is_tres = text_after(at, "gres/") || text_after(at, "gres:");
        const char *rest = text_after(is_tres ? at + strlen("gres/") : at, name);
        if (rest && rest <= end && (rest == end || *rest == ':' || *rest == '=')) {
            int64_t count = gres_item_count(rest, (size_t)(end - rest));
            /* In "gres/gpu=4,gres/gpu:a100=4" the first item is already the total. */
            if (*rest == '=') {
                return count;
            }
            total = __builtin_add_overflow(total, count, &total) ? INT64_MAX : total;
        }
        /* The sockets in "gpu:4(S:0,2)" may hold commas. */
        at = *end == '(' ? end + strcspn(end, ")") : end;
        at += strcspn(at, ",");
    }
    return total;
}

int64_t gres_gpu_count(const char *gres)
{
    return gres_count(gres, "gpu");
}

const char *partition_mark_comment(enum partition_mark mark)
{
    static const char *const comments[] = {
        [MARK_CLOSING] = "sconverge: closing",
        [MARK_KEPT] = "sconverge: kept",
    };
    return comments[mark];
}

const struct conf_partition *conf_default_partition(const struct conf *conf)
{
    const struct conf_partition *last = NULL;
    EACH (partition, conf->partitions) {
        last = slurm_is_yes(settings_get(partition->settings, "Default")) ? partition : last;
    }
    return last;
}

struct conf_partition *conf_find_partition(const struct conf *conf, const char *name)
{
    EACH (partition, conf->partitions) {
        if (text_equal(partition->name, name)) {
            return partition;
        }
    }
    return NULL;
}

bool conf_takes_dynamic_nodes(const struct conf *conf)
{
    return settings_get(conf->globals, "MaxNodeCount") != NULL;
}

bool conf_uses_slurmdbd(const struct conf *conf)
{
    return text_ends_with(text_or(settings_get(conf->globals, "AccountingStorageType"), ""), "dbd");
}

struct map conf_index_nodes(struct arena *arena, const struct conf *conf)
{
    struct map index = { 0 };
    EACH (node, conf->nodes) {
        map_put(arena, &index, node->name, node);
    }
    return index;
}

struct map conf_index_partitions(struct arena *arena, const struct conf *conf)
{
    struct map index = { 0 };
    EACH (partition, conf->partitions) {
        map_put(arena, &index, partition->name, partition);
    }
    return index;
}

/*
 * The NodeSets that have one of these names, which are sorted: name to struct settings. A line that
 * does not parse defines no set.
 */
static struct map index_node_sets(struct arena *arena, const struct conf *conf,
                                  struct strings names)
{
    struct map sets = { 0 };
    struct strings lines = settings_get_all(arena, conf->globals, "NodeSet");
    EACH (line, lines) {
        const char *name = text_slice(arena, *line, strcspn(*line, " \t"));
        /* Only parsing tells the name of a line that quotes it or starts with a space. */
        if (*name && *name != '"' && !hostlist_has(names, name)) {
            continue;
        }
        struct settings *pairs = NEW(arena, struct settings);
        struct error ignored;
        if (line_split_value(arena, "NodeSet", *line, pairs, &ignored) == 0 &&
            !map_get(&sets, pairs->items[0].value)) {
            map_put(arena, &sets, pairs->items[0].value, pairs);
        }
    }
    return sets;
}

static bool has_feature(const struct conf_node *node, const char *feature)
{
    for (const char *at = settings_get(node->settings, "Features"); at && *at; at += *at == ',') {
        const char *rest = text_after(at, feature);
        if (rest && (!*rest || *rest == ',')) {
            return true;
        }
        at += strcspn(at, ",");
    }
    return false;
}

static int add_hostlist_or_all(struct arena *arena, const struct conf *conf, const char *text,
                               struct strings *nodes, struct error *err)
{
    if (text_equal_nocase(text, "ALL")) {
        EACH (node, conf->nodes) {
            PUSH(arena, nodes, node->name);
        }
        return 0;
    }
    size_t first = nodes->len;
    if (hostlist_expand(arena, text, nodes, err) < 0) {
        return -1;
    }
    for (size_t i = first; i < nodes->len; i++) {
        if (text_equal_nocase(nodes->items[i], "ALL")) {
            return fail(err, ERR_INVALID, "ALL cannot be part of a list: write Nodes=ALL alone");
        }
    }
    return 0;
}

static int add_node_set(struct arena *arena, const struct conf *conf, struct settings set,
                        struct strings *nodes, struct error *err)
{
    const char *feature = line_get(set, "Feature");
    EACH (node, conf->nodes) {
        if (feature && has_feature(node, feature)) {
            PUSH(arena, nodes, node->name);
        }
    }
    return add_hostlist_or_all(arena, conf, line_get(set, "Nodes"), nodes, err);
}

bool conf_nodes_text_follows(const struct conf *conf, const char *text)
{
    SCOPED_ARENA(scratch);
    struct strings names = { 0 };
    struct error ignored;
    if (settings_get(conf->globals, "NodeSet") &&
        hostlist_expand(scratch, text, &names, &ignored) == 0) {
        hostlist_sort(&names);
        struct map sets = index_node_sets(scratch, conf, names);
        EACH (name, names) {
            if (map_get(&sets, *name)) {
                return true;
            }
        }
    }
    return text_equal_nocase(text, "ALL");
}

struct strings conf_dynamic_selectors(struct arena *arena, const struct conf *conf,
                                      const struct conf_partition *partition)
{
    struct strings selectors = { 0 };
    struct strings names = { 0 };
    struct error ignored;
    if (!conf_takes_dynamic_nodes(conf) || !partition->nodes_text ||
        hostlist_expand(arena, partition->nodes_text, &names, &ignored) < 0) {
        return selectors;
    }
    hostlist_sort(&names);
    struct map sets = index_node_sets(arena, conf, names);
    EACH (name, names) {
        if (text_equal_nocase(*name, "ALL")) {
            PUSH(arena, &selectors, "ALL");
        } else if (map_get(&sets, *name)) {
            PUSH(arena, &selectors, *name);
        }
    }
    hostlist_sort(&selectors);
    return selectors;
}

int conf_expand_nodes(struct arena *arena, const struct conf *conf, const char *text,
                      struct strings *nodes, struct error *err)
{
    SCOPED_ARENA(scratch);
    struct strings names = { 0 };
    if (add_hostlist_or_all(arena, conf, text, &names, err) < 0) {
        return -1;
    }
    hostlist_sort(&names);
    struct map sets = index_node_sets(scratch, conf, names);
    if (!sets.len) {
        *nodes = names;
        return 0;
    }
    *nodes = (struct strings){ 0 };
    EACH (name, names) {
        const struct settings *set = map_get(&sets, *name);
        if (!set) {
            PUSH(arena, nodes, *name);
        } else if (add_node_set(arena, conf, *set, nodes, err) < 0) {
            return error_prefix(err, "NodeSet %s", *name);
        } else if (nodes->len > 4 * (size_t)HOSTLIST_MAX_NAMES) {
            return fail(err, ERR_INVALID, "the NodeSets together name too many nodes");
        }
    }
    hostlist_sort(nodes);
    return 0;
}

bool conf_text_means_nodes(const struct conf *conf, const char *text, struct strings nodes)
{
    SCOPED_ARENA(scratch);
    struct strings meant = { 0 };
    struct error ignored;
    return conf_expand_nodes(scratch, conf, text, &meant, &ignored) == 0 &&
           strings_equal(meant, nodes);
}
