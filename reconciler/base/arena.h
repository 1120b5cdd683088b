/*
 * Region allocation. Memory from an arena is zeroed and lives until arena_free. Allocation aborts
 * on exhaustion, so input sizes are capped where they enter.
 */
#pragma once

#include "base/macros.h"

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena);
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

#define NEW(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define NEW_ARRAY(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* `SCOPED_ARENA(scratch);` declares an arena that is freed when its scope ends. */
#define SCOPED_ARENA(name) __attribute__((cleanup(arena_release))) struct arena *name = arena_new()
void arena_release(struct arena **arena);

/*
 * Growable arrays: `struct jobs { VEC(struct job); };`. All zeroes is an empty one. PUSH may move
 * the items, so take pointers to them only once the array is complete. A copy of the struct shares
 * its items: read it, but do not PUSH to it.
 */
#define VEC(type)                                                                                  \
    type *items;                                                                                   \
    size_t len, cap

#define PUSH(arena, vec, ...)                                                                      \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                           \
        (vec)->items = arena_grow(arena, (vec)->items, (vec)->len, &(vec)->cap, sizeof(pushed_));  \
        (vec)->items[(vec)->len++] = pushed_;                                                      \
    } while (0)

/* `EACH (job, jobs) { ... }` points `job` at each item in turn. */
#define EACH(item, vec)                                                                            \
    for (__auto_type item = (vec).items; item && item < (vec).items + (vec).len; item++)

#define SORT(vec, compare) array_sort((vec)->items, (vec)->len, sizeof(*(vec)->items), compare)

/* Returns items with room for one more. */
void *arena_grow(struct arena *arena, void *items, size_t len, size_t *cap, size_t size)
    __attribute__((returns_nonnull));
void array_sort(void *items, size_t len, size_t size, int (*compare)(const void *, const void *));
