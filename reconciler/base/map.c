#include "base/map.h"

#include <string.h>

struct map_slot {
    const char *key;
    const void *value;
};

static struct map_slot *find_slot(const struct map *map, const char *key)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (const char *at = key; *at; at++) {
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3U;
    }
    for (size_t i = (size_t)(hash ^ hash >> 32);; i++) {
        struct map_slot *slot = &map->slots[i & (map->cap - 1)];
        if (!slot->key || strcmp(slot->key, key) == 0) {
            return slot;
        }
    }
}

void *map_get(const struct map *map, const char *key)
{
    return map->cap ? (void *)find_slot(map, key)->value : NULL;
}

static void grow(struct arena *arena, struct map *map)
{
    struct map larger = { .len = map->len, .cap = map->cap ? 2 * map->cap : 8 };
    larger.slots = NEW_ARRAY(arena, struct map_slot, larger.cap);
    for (size_t i = 0; i < map->cap; i++) {
        if (map->slots[i].key) {
            *find_slot(&larger, map->slots[i].key) = map->slots[i];
        }
    }
    *map = larger;
}

void map_put(struct arena *arena, struct map *map, const char *key, const void *value)
{
    if (2 * (map->len + 1) >= map->cap) {
        grow(arena, map);
    }
    struct map_slot *slot = find_slot(map, key);
    map->len += !slot->key;
    *slot = (struct map_slot){ key, value };
}

void *map_entry(struct arena *arena, struct map *map, const char *key, size_t size)
{
    void *value = map_get(map, key);
    if (!value) {
        value = arena_alloc(arena, 1, size);
        map_put(arena, map, key, value);
    }
    return value;
}

struct map map_of_names(struct arena *arena, struct strings names)
{
    struct map map = { 0 };
    EACH (name, names) {
        map_put(arena, &map, *name, *name);
    }
    return map;
}
