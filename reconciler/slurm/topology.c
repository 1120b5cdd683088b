#include "slurm/topology.h"

#include "slurm/hostlist.h"

enum {
    MAX_TOPOLOGY_NAMES = 2 * HOSTLIST_MAX_NAMES
};

static const struct line_kind {
    const char *key, *kind, *other_keys;
} line_kinds[] = {
    { "SwitchName", "tree", "Nodes Switches LinkSpeed" },
    { "BlockName", "block", "Nodes" },
    { "RingName", "ring", "Nodes" },
    { "BlockSizes", "block", "" },
};

static void refuse(struct arena *arena, struct topology_file *file, size_t line,
                   const char *message, const char *hint)
{
    PUSH(arena, &file->problems, { line, message, hint, true });
    file->complete = false;
}

void topology_expand(struct arena *arena, struct topology_file *file, size_t line, const char *list,
                     struct strings *names)
{
    struct error err;
    size_t before = names->len;
    if (file->names > MAX_TOPOLOGY_NAMES) {
        return;
    }
    /* Only a warning, because Slurm accepts some lists that we find malformed. */
    if (list && hostlist_expand(arena, list, names, &err) < 0) {
        PUSH(arena, &file->problems,
             { line, text_dup(arena, err.message), "write a range as in gpu[01-04,07]", false });
        file->complete = false;
    }
    file->names += names->len - before;
    if (file->names > MAX_TOPOLOGY_NAMES) {
        refuse(arena, file, line,
               strf(arena, "the file's hostlists expand to more than %d names", MAX_TOPOLOGY_NAMES),
               "list each node only on its own switch");
    }
}

static void check_units(struct arena *arena, struct topology_file *file,
                        const struct topology *topology)
{
    struct map by_name = { 0 };
    bool complete = file->complete;
    EACH (unit, topology->units) {
        const struct topology_unit *first = map_get(&by_name, unit->name);
        if (first) {
            refuse(arena, file, unit->line,
                   strf(arena, "line %zu defines \"%s\" already", first->line, unit->name),
                   "list all its nodes in one place");
        }
        map_put(arena, &by_name, unit->name, unit);
    }
    EACH (unit, topology->units) {
        for (size_t i = 0; complete && !unit->nodes.len && i < unit->children.len; i++) {
            if (!map_get(&by_name, unit->children.items[i])) {
                refuse(arena, file, unit->line,
                       strf(arena, "switch \"%s\" has the child \"%s\", which is not defined",
                            unit->name, unit->children.items[i]),
                       "define that switch, or take it out of the list");
                break;
            }
        }
    }
}

void topology_check_units(struct arena *arena, struct topology_file *file)
{
    EACH (topology, *file) {
        check_units(arena, file, topology);
    }
}

/* Reads one line's pairs. `unit` comes with its line number and byte range filled in. */
static void read_pairs(struct arena *arena, struct topology_file *file, struct settings pairs,
                       struct topology_unit unit)
{
    struct topology *topology = file->items;
    const struct setting first = pairs.items[0];
    const char *hint = NULL;
    const char *key = line_unknown_key(arena, (struct settings){ pairs.items, 1, 1 }, 0,
                                       "SwitchName BlockName RingName BlockSizes", &hint);
    if (key) {
        refuse(arena, file, unit.line, strf(arena, "a line cannot start with \"%s\"", key), hint);
        return;
    }
    const struct line_kind *kind = line_kinds;
    while (!text_equal_nocase(kind->key, first.key)) {
        kind++;
    }
    topology->kind = text_or(topology->kind, kind->kind);
    key = line_unknown_key(arena, pairs, 1, kind->other_keys, &hint);
    if (key) {
        refuse(arena, file, unit.line, strf(arena, "\"%s\" is not a key after %s", key, first.key),
               hint);
    } else if (!text_equal(topology->kind, kind->kind)) {
        refuse(
            arena, file, unit.line,
            strf(arena, "%s does not belong in a file for topology/%s", kind->key, topology->kind),
            "keep only the lines of the plugin that TopologyPlugin names");
    } else if (*kind->other_keys) {
        unit.name = first.value;
        if (!strpbrk(unit.name, "#\\\"")) {
            unit.prefix = strf(arena, "%s=%s Nodes=", kind->key, line_quote(arena, unit.name));
            unit.suffix = "\n";
        }
        topology_expand(arena, file, unit.line, line_get(pairs, "Nodes"), &unit.nodes);
        topology_expand(arena, file, unit.line, line_get(pairs, "Switches"), &unit.children);
        PUSH(arena, &topology->units, unit);
    }
}

struct topology_file topology_conf_parse(struct arena *arena, const char *text)
{
    struct topology_file file = { .complete = true };
    PUSH(arena, &file, { .is_default = true });
    size_t number = 1;
    for (const char *at = text; *at;) {
        struct topology_unit unit = { .line = number, .start = (size_t)(at - text) };
        struct line line = { 0 };
        struct settings pairs = { 0 };
        struct error err;
        number += line_read(arena, &at, &line);
        unit.end = (size_t)(at - text);
        if (line_is_include(line.text)) {
            file.complete = false;
        } else if (line_split(arena, line.text, &pairs, &err) < 0) {
            refuse(arena, &file, unit.line, text_dup(arena, err.message),
                   "a line looks like SwitchName=leaf1 Nodes=gpu[01-16]");
        } else if (pairs.len) {
            read_pairs(arena, &file, pairs, unit);
        }
    }
    topology_check_units(arena, &file);
    return file;
}

struct strings topology_nodes(struct arena *arena, const struct topology *topology)
{
    struct strings nodes = { 0 };
    EACH (unit, topology->units) {
        strings_append(arena, &nodes, unit->nodes);
    }
    hostlist_sort(&nodes);
    return nodes;
}

static size_t count_below(const struct map *switches, const struct topology_unit *top,
                          struct strings nodes)
{
    SCOPED_ARENA(arena);
    struct map seen = { 0 };
    struct map found = { 0 };
    struct strings todo = { 0 };
    PUSH(arena, &todo, top->name);
    for (size_t i = 0; i < todo.len; i++) {
        const struct topology_unit *unit = map_get(switches, todo.items[i]);
        if (unit && !map_get(&seen, unit->name)) {
            map_put(arena, &seen, unit->name, unit);
            strings_append(arena, &todo, unit->children);
            EACH (node, unit->nodes) {
                if (hostlist_has(nodes, *node)) {
                    map_put(arena, &found, *node, *node);
                }
            }
        }
    }
    return found.len;
}

size_t topology_most_connected(const struct topology *topology, struct strings nodes)
{
    SCOPED_ARENA(arena);
    struct map switches = { 0 };
    struct map children = { 0 };
    EACH (unit, topology->units) {
        map_put(arena, &switches, unit->name, unit);
        EACH (child, unit->children) {
            map_put(arena, &children, *child, unit);
        }
    }
    size_t most = 0;
    EACH (unit, topology->units) {
        if (most < nodes.len && !map_get(&children, unit->name)) {
            size_t count = count_below(&switches, unit, nodes);
            most = count > most ? count : most;
        }
    }
    return most;
}

const struct topology *topology_find(const struct topology_file *file, const char *name)
{
    EACH (topology, *file) {
        if (name ? text_equal(topology->name, name) : topology->is_default) {
            return topology;
        }
    }
    return name ? NULL : file->items;
}

/* Maps each node's name to the name of its switch, block or ring. */
static struct map index_units(struct arena *arena, const struct topology *topology)
{
    struct map units = { 0 };
    for (size_t i = 0; topology && i < topology->units.len; i++) {
        EACH (node, topology->units.items[i].nodes) {
            map_put(arena, &units, *node, topology->units.items[i].name);
        }
    }
    return units;
}

static const struct topology_unit *place_for(const struct topology *topology, const char *name)
{
    const struct topology_unit *first = NULL;
    EACH (unit, topology->units) {
        if (unit->prefix && unit->nodes.len && text_equal(unit->name, name)) {
            return unit;
        }
        first = !first && unit->prefix && unit->nodes.len ? unit : first;
    }
    /* Jobs do run on a node that is in no block, but not on one that is on no switch. */
    return text_equal(topology->kind, "tree") ? first : NULL;
}

const char *topology_keep_places(struct arena *arena, const char *text,
                                 const struct topology_file *new, const struct topology_file *old,
                                 struct strings nodes)
{
    struct buf out = { .arena = arena };
    size_t copied = 0;
    EACH (topology, *new) {
        struct map placed = index_units(arena, topology);
        struct map were_in = index_units(arena, topology_find(old, topology->name));
        struct strings *added = NEW_ARRAY(arena, struct strings, topology->units.len + 1);
        EACH (node, nodes) {
            const struct topology_unit *unit =
                map_get(&placed, *node) ? NULL : place_for(topology, map_get(&were_in, *node));
            if (unit) {
                PUSH(arena, &added[unit - topology->units.items], *node);
            }
        }
        EACH (unit, topology->units) {
            struct strings more = added[unit - topology->units.items];
            /* A YAML alias points back to text that has been copied already. */
            if (more.len && unit->start >= copied) {
                struct strings all = strings_copy(arena, unit->nodes);
                strings_append(arena, &all, more);
                buf_append(&out, text + copied, unit->start - copied);
                buf_printf(&out, "%s%s%s", unit->prefix, hostlist_fold(arena, all), unit->suffix);
                copied = unit->end;
            }
        }
    }
    buf_puts(&out, text + copied);
    return buf_text(&out);
}
