/* A hash table from borrowed strings to pointers. All zeroes is an empty one. */
#pragma once

#include "base/text.h"

struct map {
    struct map_slot *slots;
    size_t len, cap;
};

/* NULL if the key is absent, so NULL cannot be stored. */
void *map_get(const struct map *map, const char *key);
void map_put(struct arena *arena, struct map *map, const char *key, const void *value);
/* The key's value. If the key is absent, it first gets a new `type`, all zeroes. */
#define MAP_ENTRY(arena, map, key, type) ((type *)map_entry(arena, map, key, sizeof(type)))
void *map_entry(struct arena *arena, struct map *map, const char *key, size_t size);
/* Each name, to itself. */
struct map map_of_names(struct arena *arena, struct strings names);
