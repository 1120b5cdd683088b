/* Seeded choices, for tests of properties. */
#pragma once

#include "sandbox.h"

struct dice {
    uint64_t state;
};

/* for_each_seed sets it before each round. */
extern struct dice dice;

unsigned dice_below(struct dice *thrown, size_t limit);
unsigned below(size_t limit);
bool one_in(size_t chances);

#define DICE_PICK(thrown, ...)                                                                     \
    (ARGV(__VA_ARGS__)[dice_below(thrown, COUNT_OF(ARGV(__VA_ARGS__)) - 1)])
#define ONE_OF(...) DICE_PICK(&dice, __VA_ARGS__)

/* Runs the seeds from 1 to `usual`, or SEEDS=N or SEEDS=FIRST-LAST, each with a new sandbox.arena.
 */
void for_each_seed(int64_t usual, void (*round)(void));

/* Like SANDBOXED, and names the seed of a failure. */
#define SEEDED(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, dice_leave)
int dice_leave(void **state);
