#include "rehearse/sample.h"

#include <inttypes.h>

#include "slurm/gres_conf.h"
#include "slurm/hostlist.h"

enum {
    SMALL_SAMPLE_NODES = 6,
    HIDDEN_NODES = 2,
};

/* What a node is in one version of the spec. */
struct role {
    const char *set, *keys, *devices;
    struct buf partitions;
};

struct candidate {
    const char *name;
    struct role before, after; /* `set` is NULL in a version that lacks the node */
    struct buf reservations;   /* those that have it, in either version */
    bool taken;
};

struct chooser {
    struct arena *arena;
    struct map by_name;
    struct {
        VEC(struct candidate *);
    } candidates;
    struct sample sample;
};

const struct spec *sample_name_hidden_nodes(struct arena *arena, const struct spec *spec)
{
    if (!spec || spec->conf.nodes.len) {
        return spec;
    }
    struct spec *named = NEW(arena, struct spec);
    *named = *spec;
    named->sets = (struct node_sets){ 0 };
    named->conf = (struct conf){ .globals = spec->conf.globals };
    struct strings all = { 0 };
    EACH (each, spec->sets) {
        struct node_set set = *each;
        const struct setting sizes[] = {
            { "CPUs", set.type.cpus > 0 ? strf(arena, "%" PRId64, set.type.cpus) : "2" },
            { "RealMemory",
              set.type.memory_mib > 0 ? strf(arena, "%" PRId64, set.type.memory_mib) : NULL },
            { "Gres", set.type.gpus > 0 ? strf(arena, "gpu:%" PRId64, set.type.gpus) : NULL },
        };
        struct settings settings = { 0 };
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            settings = settings_with(arena, settings, sizes[i].key, sizes[i].value);
        }
        set.nodes = (struct strings){ 0 };
        for (int i = 0; i < HIDDEN_NODES && i < set.workers; i++) {
            const char *name = strf(arena, "%s-%d", set.name, i);
            PUSH(arena, &set.nodes, name);
            PUSH(arena, &named->conf.nodes, { .name = name, .settings = settings });
        }
        strings_append(arena, &all, set.nodes);
        PUSH(arena, &named->sets, set);
    }
    hostlist_sort(&all);
    EACH (each, spec->conf.partitions) {
        struct conf_partition partition = *each;
        partition.nodes = all;
        PUSH(arena, &named->conf.partitions, partition);
    }
    return named;
}

static const char *keys_text(struct arena *arena, struct settings settings)
{
    struct buf text = { .arena = arena };
    EACH (setting, settings) {
        buf_printf(&text, "%s=%s ", setting->key, setting->value);
    }
    return buf_text(&text);
}

static void add_version(struct chooser *chooser, const struct spec *spec, bool is_after,
                        const char *const *reserved)
{
    struct arena *arena = chooser->arena;
    const struct gres_conf gres = gres_conf_parse(arena, named_text_find(spec->files, GRES_CONF));
    const struct conf_node *first = spec->conf.nodes.items; /* of the set: they are in its order */
    EACH (set, spec->sets) {
        const char *keys = set->nodes.len ? keys_text(arena, first->settings) : NULL;
        first = set->nodes.len ? first + set->nodes.len : first;
        EACH (name, set->nodes) {
            struct candidate *node = map_get(&chooser->by_name, *name);
            if (!node) {
                node = NEW(arena, struct candidate);
                *node = (struct candidate){ *name, .before.partitions.arena = arena,
                                            .after.partitions.arena = arena,
                                            .reservations.arena = arena };
                map_put(arena, &chooser->by_name, *name, node);
                if (!words_contain(reserved, *name)) {
                    PUSH(arena, &chooser->candidates, node);
                }
            }
            struct role *role = is_after ? &node->after : &node->before;
            role->set = set->name;
            role->keys = keys;
            role->devices = gres_view_text(arena, gres_conf_view(arena, &gres, *name));
        }
    }
    EACH (partition, spec->conf.partitions) {
        EACH (name, partition->nodes) {
            struct candidate *node = map_get(&chooser->by_name, *name);
            if (node) {
                buf_printf(is_after ? &node->after.partitions : &node->before.partitions, "%s ",
                           partition->name);
            }
        }
    }
    EACH (reservation, spec->reservations) {
        EACH (name, reservation->nodes) {
            struct candidate *node = map_get(&chooser->by_name, *name);
            if (node) {
                buf_printf(&node->reservations, "%c%s", is_after ? '+' : ' ', reservation->name);
            }
        }
    }
}

/* Each of these gives the names of the groups that a node stands for. */
typedef struct strings groups_of(struct arena *arena, const struct candidate *node);

static struct strings one_group(struct arena *arena, const char *name)
{
    struct strings groups = { 0 };
    if (name) {
        PUSH(arena, &groups, name);
    }
    return groups;
}

/* Appends "+NAME" or "-NAME" for each partition of `role` that `other` lacks. */
static void add_moves(struct buf *text, char sign, const struct role *role,
                      const struct role *other)
{
    const struct strings own = strings_split(text->arena, buf_text(&role->partitions), " ");
    const struct strings others = strings_split(text->arena, buf_text(&other->partitions), " ");
    EACH (name, own) {
        if (!strings_contain(others, *name)) {
            buf_printf(text, " %c%s", sign, *name);
        }
    }
}

static struct strings changes_of(struct arena *arena, const struct candidate *node)
{
    const struct role *old = &node->before;
    const struct role *new = &node->after;
    struct buf change = { .arena = arena };
    if (!text_equal(old->keys, new->keys) || !text_equal(old->devices, new->devices)) {
        buf_printf(&change, "%s>%s %s", text_or(old->set, ""), text_or(new->set, ""),
                   text_or(new->devices, ""));
    } else if (!text_equal(buf_text(&old->partitions), buf_text(&new->partitions))) {
        add_moves(&change, '+', new, old);
        add_moves(&change, '-', old, new);
    }
    return one_group(arena, text_or(buf_text(&change), NULL));
}

/* A set needs a node that is there both before and after, for the job to run on. */
static struct strings lasting_set_of(struct arena *arena, const struct candidate *node)
{
    return one_group(arena, node->before.set ? node->after.set : NULL);
}

static struct strings set_of(struct arena *arena, const struct candidate *node)
{
    return one_group(arena, node->after.set);
}

static struct strings partitions_of(struct arena *arena, const struct candidate *node)
{
    return strings_split(arena, buf_text(&node->after.partitions), " ");
}

static struct strings old_partitions_of(struct arena *arena, const struct candidate *node)
{
    return strings_split(arena, buf_text(&node->before.partitions), " ");
}

static struct strings devices_of(struct arena *arena, const struct candidate *node)
{
    return one_group(arena, node->after.devices);
}

/* One group for each mix of reservations, so that those which share a node do so in the copy. */
static struct strings reservations_of(struct arena *arena, const struct candidate *node)
{
    return one_group(arena, text_or(buf_text(&node->reservations), NULL));
}

/* Counts the node in its groups. True if one of them had fewer than `wanted` nodes. */
static bool count_in(struct arena *arena, struct map *counts, struct strings groups, size_t wanted)
{
    bool needed = false;
    EACH (group, groups) {
        size_t *count = MAP_ENTRY(arena, counts, *group, size_t);
        needed |= (*count)++ < wanted;
    }
    return needed;
}

/* Takes nodes until each group has `wanted`. False if that would be more than `most` in all. */
static bool cover(struct chooser *chooser, groups_of *groups, size_t wanted, size_t most)
{
    SCOPED_ARENA(scratch);
    struct map counts = { 0 };
    EACH (name, chooser->sample.nodes) {
        count_in(scratch, &counts, groups(scratch, map_get(&chooser->by_name, *name)), wanted);
    }
    EACH (each, chooser->candidates) {
        struct candidate *node = *each;
        if (!node->taken && count_in(scratch, &counts, groups(scratch, node), wanted)) {
            if (chooser->sample.nodes.len >= most) {
                return false;
            }
            node->taken = true;
            PUSH(chooser->arena, &chooser->sample.nodes, node->name);
        }
    }
    return true;
}

struct sample sample_choose(struct arena *arena, const struct spec *before,
                            const struct spec *after, const char *const *reserved)
{
    struct chooser chooser = { .arena = arena };
    add_version(&chooser, after, true, reserved);
    add_version(&chooser, before ? before : after, false, reserved);
    /* Leave room for a node that stays. */
    chooser.sample.misses_changes = !cover(&chooser, changes_of, 1, SAMPLE_MAX_NODES - 1);
    groups_of *const others[] = { lasting_set_of,    set_of,     partitions_of,
                                  old_partitions_of, devices_of, reservations_of };
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        cover(&chooser, others[i], 1, SAMPLE_MAX_NODES);
    }
    cover(&chooser, lasting_set_of, 2, SMALL_SAMPLE_NODES);
    hostlist_sort(&chooser.sample.nodes);

    struct strings present = { 0 };
    EACH (name, chooser.sample.nodes) {
        PUSH(arena, &present,
             ((const struct candidate *)map_get(&chooser.by_name, *name))->after.set);
    }
    EACH (set, after->sets) {
        if (set->nodes.len && !strings_contain(present, set->name)) {
            PUSH(arena, &chooser.sample.sets_left_out, set->name);
        }
    }
    return chooser.sample;
}
