#include "plan/nodes.h"

static struct strings filter(struct arena *arena, struct strings names, struct strings sorted,
                             bool within)
{
    struct strings kept = { 0 };
    EACH (name, names) {
        if (hostlist_has(sorted, *name) == within) {
            PUSH(arena, &kept, *name);
        }
    }
    return kept;
}

struct strings nodes_within(struct arena *arena, struct strings names, struct strings sorted)
{
    return filter(arena, names, sorted, true);
}

struct strings nodes_without(struct arena *arena, struct strings names, struct strings sorted)
{
    return sorted.len ? filter(arena, names, sorted, false) : names;
}

void nodes_add(struct arena *arena, struct strings *sorted, struct strings names)
{
    if (!names.len) {
        return;
    }
    *sorted = strings_copy(arena, *sorted);
    strings_append(arena, sorted, names);
    hostlist_sort(sorted);
}

struct strings nodes_one(struct arena *arena, const char *name)
{
    struct strings one = { 0 };
    PUSH(arena, &one, name);
    return one;
}

bool nodes_overlap(struct strings names, struct strings sorted)
{
    EACH (name, names) {
        if (hostlist_has(sorted, *name)) {
            return true;
        }
    }
    return false;
}
