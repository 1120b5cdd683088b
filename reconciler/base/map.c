#include "base/map.h"

#include <string.h>

struct map_slot {
    const char *key;
    const void *value;
};

/* Multiplies by 2^64 over the golden ratio, and folds the well-mixed upper half into the lower. */
static uint64_t mix(uint64_t bits)
{
    bits *= 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 32;
}

/* It takes eight bytes at a time, since a key can be a whole file. */
static uint64_t hash_of(const char *key)
{
    uint64_t hash = 0;
    uint64_t word = 0;
    for (size_t left = strlen(key); left >= sizeof word; left -= sizeof word, key += sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; *key; key++) {
        word = word << 8 | (unsigned char)*key;
    }
    return mix(mix(hash ^ word));
}

static struct map_slot *find_slot(const struct map *map, const char *key)
{
    for (size_t i = (size_t)hash_of(key);; i++) {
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
