/* Hostlists: folding loses nothing, and names have one order. */
#include "slurm/hostlist.h"

#include "fuzz.h"

static void check_fold(struct arena *arena, struct strings names)
{
    const char *folded = hostlist_fold(arena, names);
    struct strings again = { 0 };
    struct error err;
    EXPECT(hostlist_expand(arena, folded, &again, &err) == 0, "%s", err.message);
    EXPECT(strings_equal(names, again), "%s", folded);
    EXPECT(!hostlist_has_suffix(folded), "%s", folded);
}

static int sign(int number)
{
    return (number > 0) - (number < 0);
}

static void check_order(struct arena *arena, struct strings names)
{
    struct strings sorted = strings_copy(arena, names);
    struct strings unique = strings_copy(arena, names);
    hostlist_sort(&sorted);
    strings_sort_unique(&unique);
    EXPECT(sorted.len == unique.len, "%zu of %zu names are left", sorted.len, unique.len);
    expect_sorted(sorted);
    EACH (name, names) {
        const char *first = sorted.items[0];
        EXPECT(hostlist_has(sorted, *name), "%s", *name);
        EXPECT(hostlist_compare(first, *name) <= 0, "%s, %s", first, *name);
        EXPECT(sign(hostlist_compare(first, *name)) == -sign(hostlist_compare(*name, first)),
               "%s, %s", first, *name);
    }
    check_fold(arena, sorted);
}

bool fuzz_hostlist(struct arena *arena, struct input input)
{
    struct strings names = { 0 };
    struct error err;
    if (input_is_costly(input)) {
        return false;
    }
    if (hostlist_expand(arena, input.text, &names, &err) < 0) {
        EXPECT(!names.len, "a refusal appended %zu names", names.len);
        expect_refusal(arena, &err, ERR_INVALID);
        return false;
    }
    check_fold(arena, names);
    check_order(arena, names);
    return true;
}
