#include "dice.h"

#include <inttypes.h>
#include <stdlib.h>

struct dice dice;

/* Set while a round runs, and so after one that failed. */
static struct arena *outer_arena;
static int64_t seed;

unsigned dice_below(struct dice *thrown, size_t limit)
{
    thrown->state = thrown->state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((thrown->state >> 33) % limit);
}

unsigned below(size_t limit)
{
    return dice_below(&dice, limit);
}

bool one_in(size_t chances)
{
    return !below(chances);
}

static void end_round(void)
{
    arena_free(sandbox.arena);
    sandbox.arena = outer_arena;
    outer_arena = NULL;
}

void for_each_seed(int64_t usual, void (*round)(void))
{
    struct strings asked = strings_split(sandbox.arena, getenv("SEEDS"), "-");
    int64_t first = 1;
    int64_t last = usual;
    assert_true(asked.len < 2 || text_to_int(asked.items[0], &first));
    assert_true(!asked.len || text_to_int(asked.items[asked.len - 1], &last));
    assert_true(first <= last);
    for (seed = first; seed <= last; seed++) {
        dice.state = (uint64_t)seed;
        outer_arena = sandbox.arena;
        sandbox.arena = arena_new();
        round();
        end_round();
    }
}

int dice_leave(void **state)
{
    if (outer_arena) {
        print_error("SEEDS=%" PRId64 "-%" PRId64 " repeats the failure.\n", seed, seed);
        end_round();
    }
    return sandbox_leave(state);
}
