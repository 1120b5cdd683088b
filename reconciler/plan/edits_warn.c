/* Changes that the platform refuses, or that do not do what they seem to. */
#include "plan/edits.h"

#include <inttypes.h>

#include "spec/platform.h"
#include "yaml/tree.h"

static bool same_plan(const struct node_type *a, const struct node_type *b)
{
    return text_equal(a->name, b->name) && a->billing == b->billing &&
           (a->id == b->id || a->id < 0 || b->id < 0);
}

static void warn_committed(const struct node_set *old, const struct spec *after,
                           struct diags *diags)
{
    const struct node_set *new = spec_find_set(after, old->name);
    int64_t workers = new ? new->workers : 0;
    if (workers != old->workers) {
        diag_warning(diags, new ? AT(new->tree, "workers") : KEY_AT(after->tree, "nodeSets"),
                     "committed-scale",
                     "\"%s\" is committed, so it cannot be scaled from %" PRId64 " to %" PRId64
                     " workers",
                     after->name, old->workers, workers);
        diag_hint(diags, "its size is fixed for the term; for more nodes, add a second cluster");
    }
    if (new && !same_plan(&old->type, &new->type)) {
        diag_warning(diags, KEY_AT(tree_get(new->tree, "plan") ? new->tree : after->tree, "plan"),
                     "committed-plan", "\"%s\" is committed, so its plan cannot be changed",
                     after->name);
        diag_hint(diags, "its plan and billing are fixed for the term, and nothing is refunded");
    }
}

static const char *place_of(struct arena *arena, const struct spec *spec)
{
    return spec->platform->place ? spec->platform->place(arena, spec) : "";
}

static bool moves(struct arena *arena, const struct spec *before, const struct spec *after)
{
    return !text_equal(place_of(arena, before), place_of(arena, after));
}

const char *edits_left_behind(struct arena *arena, const struct spec *before,
                              const struct spec *after)
{
    if (!text_equal(before->platform->name, after->platform->name)) {
        return before->platform->name;
    }
    /*
     * Where specs name hosts, a new address may be the same machine, so this is not taken for a
     * move.
     */
    if (moves(arena, before, after) && !(before->platform->features & FEATURE_HOSTS)) {
        return strf(arena, "%s (%s)", before->platform->name, place_of(arena, before));
    }
    return NULL;
}

static void warn_moved(const struct spec *before, const struct spec *after, struct diags *diags)
{
    struct arena *arena = diags->arena;
    diag_warning(diags, KEY_AT(after->tree, "provider"), "cluster-moved",
                 "\"%s\" goes from %s to %s, which does not move or delete the old cluster",
                 after->name, place_of(arena, before), place_of(arena, after));
    diag_hint(diags, "%s",
              after->platform->features & FEATURE_HOSTS
                  ? "unless both names are one machine, the new one has none of its jobs or records"
                  : "give the new cluster a name of its own, and the old one `state: absent`");
}

static void warn_uids(const struct spec *before, const struct spec *after, struct diags *diags)
{
    SCOPED_ARENA(scratch);
    struct map old_users = { 0 };
    EACH (old, before->users) {
        map_put(scratch, &old_users, old->name, old);
    }
    EACH (new, after->users) {
        const struct user *old = map_get(&old_users, new->name);
        if (old && old->uid >= 0 && new->uid >= 0 && old->uid != new->uid) {
            diag_warning(diags, AT(after->tree, "users", new->name, "uid"), "uid-changed",
                         "the uid of %s changes, which sconverge does not do", new->name);
            diag_hint(diags, "first change it, and its files' owner, by hand on every host");
        }
    }
}

static void warn_no_default(const struct spec *before, const struct spec *after,
                            struct diags *diags)
{
    const struct conf_partition *old = conf_default_partition(&before->conf);
    if (old && after->conf.partitions.len && !conf_default_partition(&after->conf)) {
        diag_warning(
            diags, KEY_AT(after->tree, "partitions"), "default-partition-dropped",
            "\"%s\" no longer has a default partition, so Slurm refuses each job that names none",
            after->name);
        diag_hint(diags, "it was %s; set `default: true` on one partition", old->name);
    }
}

void edits_warn(const struct spec *before, const struct spec *after, struct diags *diags)
{
    if (before->state != SPEC_PRESENT) {
        return;
    }
    if (!text_equal(before->platform->name, after->platform->name)) {
        diag_warning(diags, AT(after->tree, "provider", "type"), "provider-changed",
                     "\"%s\" goes from %s to %s, which does not move or delete the old cluster",
                     after->name, before->platform->name, after->platform->name);
        diag_hint(diags, "give the new cluster a name of its own, and the old one `state: absent`");
        return;
    }
    if (moves(diags->arena, before, after)) {
        warn_moved(before, after, diags);
    }
    if (after->state != SPEC_PRESENT || edits_left_behind(diags->arena, before, after)) {
        return;
    }
    warn_uids(before, after, diags);
    warn_no_default(before, after, diags);
    EACH (set, before->sets) {
        if (set->type.billing != BILLING_HOURLY) {
            warn_committed(set, after, diags);
        }
    }
    if (!text_equal(named_text_find(before->scripts, "lifecycle"),
                    named_text_find(after->scripts, "lifecycle"))) {
        diag_warning(diags, KEY_AT(after->tree, "scripts", "lifecycle"), "lifecycle-changed",
                     "the lifecycle script of \"%s\" changes, but its nodes have run theirs",
                     after->name);
        diag_hint(diags, "it runs once on each new node, and some platforms fix it at creation");
    }
}
