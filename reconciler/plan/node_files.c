#include "plan/node_files.h"

#include "plan/nodes.h"
#include "slurm/gres_conf.h"
#include "slurm/value.h"
#include "spec/topology_yaml.h"

/* NULL text removes the file. */
static void set_file(struct arena *arena, const struct state *to, const char *name,
                     const char *text, struct state *target)
{
    const struct item *last = items_find(to->items, SUBJECT_FILE, name);
    const struct item on_the_way = {
        .subject = SUBJECT_FILE, .id = name, .label = name, .value = text, .shown = "partly changed"
    };
    struct items items = { 0 };
    EACH (item, target->items) {
        if (item->subject != SUBJECT_FILE || !text_equal(item->id, name)) {
            PUSH(arena, &items, *item);
        }
    }
    if (text) {
        PUSH(arena, &items, last && text_equal(last->value, text) ? *last : on_the_way);
    }
    target->items = items;
}

/* gres.conf */

struct gres_files {
    struct arena *arena;
    const struct state *from, *to;
    struct gres_conf old, new;
};

static const char *gres_of(const struct conf_node *node)
{
    return settings_get(node->settings, "Gres");
}

static bool same_gres(const struct conf_node *a, const struct conf_node *b)
{
    return text_equal(gres_of(a), gres_of(b)) ||
           slurm_value_equal(KEY_NODE, "Gres", gres_of(a), gres_of(b));
}

/*
 * If a node has a Gres and the state has no gres.conf, the node reads a file of its own that we do
 * not know.
 */
static bool lines_are_known(const struct state *state, const struct gres_conf *conf)
{
    bool has_gres = false;
    EACH (node, state->conf.nodes) {
        has_gres |= gres_of(node) != NULL;
    }
    return conf->readable && (state_file_text(state, GRES_CONF) || !has_gres);
}

static bool lines_differ(const struct gres_files *files, const char *node)
{
    SCOPED_ARENA(scratch);
    return !text_equal(gres_view_text(scratch, gres_conf_view(scratch, &files->old, node)),
                       gres_view_text(scratch, gres_conf_view(scratch, &files->new, node)));
}

/* A node that we have drained may have got the file from a load that was killed half way. */
static bool runs_with_new_file(const struct gres_files *files, const char *node)
{
    return state_drain_owner(files->from, node) != CLOSED_BY_US &&
           stale_host_has_file(state_host(files->from, node), GRES_CONF,
                               state_file_text(files->to, GRES_CONF));
}

/*
 * Would the new lines change the devices that the node's jobs have? Not if it has them already, or
 * the old ones cannot have worked. So an edit by hand on the controller is undone with no drain.
 */
static bool devices_differ(const struct gres_files *files, const struct conf_node *node)
{
    SCOPED_ARENA(scratch);
    const char *types = settings_get(files->from->conf.globals, "GresTypes");
    struct gres_view old = gres_conf_view(scratch, &files->old, node->name);
    struct gres_view new = gres_conf_view(scratch, &files->new, node->name);
    return !text_equal(gres_view_devices(scratch, old, gres_of(node)),
                       gres_view_devices(scratch, new, gres_of(node))) &&
           !runs_with_new_file(files, node->name) &&
           !gres_conf_check_node(scratch, &files->old, node->name, gres_of(node), types).fatal;
}

static struct gres_files read_gres_files(struct arena *arena, const struct state *from,
                                         const struct state *to)
{
    return (struct gres_files){ arena, from, to,
                                gres_conf_parse(arena, state_file_text(from, GRES_CONF)),
                                gres_conf_parse(arena, state_file_text(to, GRES_CONF)) };
}

static struct gres_change compare_gres_files(const struct gres_files *files)
{
    struct arena *arena = files->arena;
    struct gres_change change = {
        .by_node = lines_are_known(files->from, &files->old) &&
                   lines_are_known(files->to, &files->new) &&
                   strings_equal(files->old.includes, files->new.includes),
    };
    EACH (old, files->from->conf.nodes) {
        const struct conf_node *new = state_node(files->to, old->name);
        if (change.by_node && !lines_differ(files, old->name)) {
            continue;
        }
        if (new && !same_gres(old, new)) {
            PUSH(arena, &change.with_gres, old->name);
        } else if (change.by_node && devices_differ(files, old)) {
            PUSH(arena, new ? &change.rolling : &change.leaving, old->name);
        }
    }
    hostlist_sort(&change.rolling);
    hostlist_sort(&change.with_gres);
    hostlist_sort(&change.leaving);
    return change;
}

static bool gres_conf_changes(const struct state *from, const struct state *to)
{
    return !(from->unknown & 1U << SUBJECT_FILE) &&
           !text_equal(state_file_text(from, GRES_CONF), state_file_text(to, GRES_CONF));
}

struct gres_change gres_change_between(struct arena *arena, const struct state *from,
                                       const struct state *to)
{
    if (!gres_conf_changes(from, to)) {
        return (struct gres_change){ .by_node = true };
    }
    const struct gres_files files = read_gres_files(arena, from, to);
    return compare_gres_files(&files);
}

static void fit_gres_conf(struct arena *arena, const struct state *from, const struct state *to,
                          struct strings rolled, struct state *target)
{
    const struct gres_files files = read_gres_files(arena, from, to);
    const struct gres_change change = compare_gres_files(&files);
    bool step_is_made =
        text_equal(state_file_text(target, GRES_CONF), state_file_text(to, GRES_CONF));
    bool due = step_is_made;
    bool some_wait = false;
    struct strings old_nodes = strings_copy(arena, state_seen(from)->other_nodes);
    struct strings new_nodes = { 0 };
    EACH (node, target->conf.nodes) {
        const char *name = node->name;
        bool is_new = step_is_made;
        if (!state_node(from, name)) {
            is_new = true;
            due |= change.by_node && lines_differ(&files, name);
        } else if (hostlist_has(change.with_gres, name)) {
            is_new = same_gres(node, state_node(to, name));
            due |= is_new;
        } else if (hostlist_has(change.rolling, name)) {
            is_new = step_is_made && hostlist_has(rolled, name);
        } else if (hostlist_has(change.leaving, name)) {
            is_new = false;
        }
        some_wait |= !is_new && lines_differ(&files, name);
        PUSH(arena, is_new ? &new_nodes : &old_nodes, name);
    }
    if (due) {
        set_file(arena, to, GRES_CONF,
                 change.by_node && some_wait
                     ? gres_conf_mix(arena, &files.old, old_nodes, &files.new, new_nodes)
                     : state_file_text(to, GRES_CONF),
                 target);
    }
}

/* Topology */

bool file_is_topology(const char *name)
{
    return text_equal(name, TOPOLOGY_CONF) || text_equal(name, TOPOLOGY_YAML);
}

struct strings topology_file_nodes(struct arena *arena, const struct state *state, const char *name)
{
    struct topology_file file = topology_file_parse(arena, name, state_file_text(state, name));
    struct strings nodes = { 0 };
    EACH (topology, file) {
        nodes_add(arena, &nodes, topology_nodes(arena, topology));
    }
    return nodes;
}

static void fit_topology(struct arena *arena, const struct state *from, const struct state *to,
                         const char *name, struct state *target)
{
    const char *old_text = state_file_text(from, name);
    const char *new_text = state_file_text(to, name);
    if (!new_text || text_equal(old_text, new_text)) {
        return;
    }
    bool nodes_change = target->conf.nodes.len != from->conf.nodes.len;
    struct strings leaving = { 0 };
    EACH (node, target->conf.nodes) {
        nodes_change |= !state_node(from, node->name);
        if (!state_node(to, node->name)) {
            PUSH(arena, &leaving, node->name);
        }
    }
    /* Each TopologyPlugin has its own syntax, so the file must not change before that key does. */
    bool same_plugin = slurm_value_equal(KEY_GLOBAL, "TopologyPlugin",
                                         settings_get(target->conf.globals, "TopologyPlugin"),
                                         settings_get(to->conf.globals, "TopologyPlugin"));
    if (text_equal(state_file_text(target, name), new_text) ||
        (old_text && nodes_change && same_plugin)) {
        struct topology_file old = topology_file_parse(arena, name, old_text);
        struct topology_file new = topology_file_parse(arena, name, new_text);
        hostlist_sort(&leaving);
        set_file(arena, to, name, topology_keep_places(arena, new_text, &new, &old, leaving),
                 target);
    }
}

void node_files_fit(struct arena *arena, const struct state *from, const struct state *to,
                    struct strings rolled, struct state *target)
{
    if (gres_conf_changes(from, to)) {
        fit_gres_conf(arena, from, to, rolled, target);
    }
    fit_topology(arena, from, to, TOPOLOGY_CONF, target);
    fit_topology(arena, from, to, TOPOLOGY_YAML, target);
}
