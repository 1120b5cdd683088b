#include "spec/after.h"

#include "base/clock.h"
#include "base/map.h"

const char *after_describe(struct arena *arena, const struct after *after)
{
    const char *soak = duration_format(arena, after->soak_seconds);
    return strf(arena, "%s has run this commit%s%s", after->cluster,
                after->soak_seconds ? " for " : "", after->soak_seconds ? soak : "");
}

bool after_is_looser(const struct after *wanted, const struct after *applied)
{
    return applied->cluster && (!text_equal(wanted->cluster, applied->cluster) ||
                                wanted->soak_seconds < applied->soak_seconds);
}

static void refuse(struct contender *found)
{
    found->cluster.valid = false;
    found->cluster.spec = NULL;
}

static void check_circle(const struct map *by_name, struct contender *found, struct diags *diags)
{
    SCOPED_ARENA(scratch);
    struct strings chain = { 0 };
    const struct contender *next = found;
    do {
        PUSH(scratch, &chain, next->cluster.name);
        next = next->after ? map_get(by_name, next->after) : NULL;
    } while (next && next != found && chain.len <= by_name->len);
    if (next != found) {
        return;
    }
    refuse(found);
    diag_error(diags, found->after_at, "after-circle", "policy.after goes in a circle: %s after %s",
               strings_join(scratch, chain, " after "), found->cluster.name);
    diag_hint(diags, "one cluster must go first; `after: null` removes it where it comes from a "
                     "template");
}

static void report_unknown(struct contender *found, struct strings names, bool sure,
                           struct diags *diags)
{
    if (!sure) {
        diag_warning(diags, found->after_at, "unknown-cluster",
                     "policy.after names \"%s\", which is not among the specs that were read",
                     found->after);
        diag_hint(diags, "`serve` and `sync` must read both specs, or they hold every change");
        return;
    }
    refuse(found);
    diag_error(diags, found->after_at, "unknown-cluster",
               "policy.after names \"%s\", and no cluster has that name", found->after);
    diag_suggest(diags, names, found->after);
}

void after_check_names(struct contenders clusters, bool all_specs, struct diags *diags)
{
    SCOPED_ARENA(scratch);
    struct map by_name = { 0 };
    struct strings names = { 0 };
    /* A file that cannot be parsed may be the one that has the name. */
    bool sure = all_specs && !diags->errors;
    EACH (found, clusters) {
        if (found->cluster.name) {
            map_put(scratch, &by_name, found->cluster.name, found);
            PUSH(scratch, &names, found->cluster.name);
        }
    }
    EACH (found, clusters) {
        const struct contender *first = found->after ? map_get(&by_name, found->after) : NULL;
        if (found->after && !first) {
            report_unknown(found, names, sure, diags);
        } else if (first && first->absent && !found->absent) {
            refuse(found);
            diag_error(diags, found->after_at, "conflict",
                       "policy.after names \"%s\", which has `state: absent` and so runs nothing",
                       found->after);
            diag_hint(diags, "remove policy.after, or name another cluster");
        } else if (first) {
            check_circle(&by_name, found, diags);
        }
    }
}
