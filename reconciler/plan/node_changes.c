#include "plan/node_changes.h"

/* Slurm knows a machine by address and by host name. The port tells its several slurmd apart. */
static const char *machine_of(struct arena *arena, const struct conf_node *node, bool by_address)
{
    return strf(arena, "%s %s",
                by_address ? conf_node_address(node) : text_or(node->hostname, node->name),
                text_or(node->port, ""));
}

static struct map find_taken_addresses(struct arena *arena, const struct state *from,
                                       const struct state *to)
{
    struct map takers = { 0 };
    struct map taken = { 0 };
    EACH (node, to->conf.nodes) {
        const struct conf_node *old = state_node(from, node->name);
        if (old && !text_equal(conf_node_address(old), conf_node_address(node))) {
            map_put(arena, &takers, machine_of(arena, node, true), node->name);
        }
    }
    for (size_t i = 0; takers.len && i < from->conf.nodes.len; i++) {
        const struct conf_node *owner = &from->conf.nodes.items[i];
        const char *taker = map_get(&takers, machine_of(arena, owner, true));
        if (taker) {
            map_put(arena, &taken, taker, owner->name);
        }
    }
    return taken;
}

const struct node_changes *node_changes_between(struct arena *arena, const struct state *from,
                                                const struct state *to, struct strings leaving)
{
    struct node_changes *changes = NEW(arena, struct node_changes);
    changes->gres = gres_change_between(arena, from, to);
    changes->taken_addresses = find_taken_addresses(arena, from, to);
    EACH (name, leaving) {
        const struct conf_node *node = state_node(from, *name);
        map_put(arena, &changes->leaving_machines, machine_of(arena, node, true), *name);
        map_put(arena, &changes->leaving_machines, machine_of(arena, node, false), *name);
    }
    return changes;
}

const char *node_changes_old_name(const struct node_changes *changes,
                                  const struct conf_node *joining)
{
    SCOPED_ARENA(scratch);
    return text_or(map_get(&changes->leaving_machines, machine_of(scratch, joining, true)),
                   map_get(&changes->leaving_machines, machine_of(scratch, joining, false)));
}
