#include "cli/base.h"

#include "decide/approval.h"
#include "engine/review.h"
#include "plan/edits.h"
#include "report/diagnostics.h"

enum {
    MOST_EARLIER_COMMITS = 20 /* that are searched for a valid spec, if the base's is invalid */
};

/* The specs of one revision, or of the files on disk. */
struct revision_side {
    struct source *source;
    struct loaded loaded; /* the specs under the PATH arguments */
    struct map by_name;
    struct map elsewhere; /* those under the default path, read when first needed */
    bool looked_elsewhere;
};

struct comparison {
    struct call *call;
    struct revision_side head;
    struct revision_side base;  /* what --base names: the only side that is trusted */
    struct revision_side fork;  /* the merge base, if the base has moved on */
    struct revision_side *from; /* what the head is compared with: `base` or `fork` */
    struct revision_side earlier[MOST_EARLIER_COMMITS]; /* first parents of `from`, nearest first */
    size_t earlier_read;
    bool history_ended;
    struct selection *selection;
    struct review *review;
};

static struct map index_clusters(struct arena *arena, struct loaded_clusters clusters)
{
    struct map by_name = { 0 };
    EACH (cluster, clusters) {
        if (cluster->name) {
            map_put(arena, &by_name, cluster->name, cluster);
        }
    }
    return by_name;
}

static int side_read(struct call *call, const char *revision, struct revision_side *side,
                     struct error *err)
{
    if (selection_open(call, revision, &side->source, err) < 0 ||
        selection_read_all(call, side->source, call->options.operands, false, &side->loaded, err) <
            0) {
        return -1;
    }
    if (source_is_damaged(side->source)) {
        return fail(err, ERR_SOURCE,
                    "some files of %s cannot be read: the repository is damaged, or is a partial "
                    "clone. Clone it without --filter",
                    revision);
    }
    side->by_name = index_clusters(call->arena, side->loaded.clusters);
    return 0;
}

/* A spec that moved into or out of the PATH arguments is neither new nor gone. */
static const struct loaded_cluster *side_find(struct call *call, struct revision_side *side,
                                              const char *name)
{
    const struct loaded_cluster *cluster = map_get(&side->by_name, name);
    if (!cluster && call->options.operands.len && !side->looked_elsewhere) {
        struct loaded all;
        struct error outside;
        side->looked_elsewhere = true;
        if (selection_read_all(call, side->source, (struct strings){ 0 }, false, &all, &outside) ==
            0) {
            side->elsewhere = index_clusters(call->arena, all.clusters);
        }
    }
    return cluster ? cluster : map_get(&side->elsewhere, name);
}

/* The first error inside this file, or NULL. */
static const struct diag *side_error(const struct revision_side *side, const char *file)
{
    const struct diag_range diags = diags_of_file(&side->loaded.diags, file);
    EACH (diag, diags) {
        if (diag->severity == SEVERITY_ERROR && diag->line) {
            return diag;
        }
    }
    return NULL;
}

static int read_sides(struct comparison *comparison, struct error *err)
{
    struct call *call = comparison->call;
    struct arena *arena = call->arena;
    struct review *review = comparison->review;
    const char *name = call->options.base;
    const char *fork = NULL;
    if (side_read(call, call->options.rev, &comparison->head, err) < 0 ||
        side_read(call, name, &comparison->base, err) < 0) {
        return -1;
    }
    comparison->from = &comparison->base;
    review->base = source_revision(comparison->base.source)->id;
    enum kinship kinship =
        source_kinship(comparison->base.source, text_or(call->options.rev, "HEAD"), &fork);
    if (kinship == KIN_FORKED) {
        PUSH(arena, &review->notes,
             strf(arena, "this branch is behind %s, so it is compared with %s, where it left that",
                  name, revision_short(arena, fork)));
        comparison->from = &comparison->fork;
        review->base = fork;
        return side_read(call, fork, &comparison->fork, err);
    }
    if (kinship != KIN_ANCESTOR) {
        PUSH(arena, &review->notes,
             strf(arena,
                  "the history at hand does not show that this branch has all of %s. If it is "
                  "behind, what was merged since looks undone here%s",
                  name, kinship == KIN_CUT_OFF ? ". To tell, run `git fetch --unshallow`" : ""));
    }
    return 0;
}

static struct plan *plan_of_note(struct arena *arena, const struct spec *spec, const char *note)
{
    struct plan *plan = NEW(arena, struct plan);
    plan->name = spec->name;
    plan->provider = spec->platform->name;
    PUSH(arena, &plan->notes, note);
    return plan;
}

static const struct spec *spec_of(const struct loaded_cluster *cluster)
{
    return cluster ? cluster->spec : NULL;
}

/* `now` is the spec that a service follows at the base, or NULL. Only that may be connected by. */
static void consult_base(struct comparison *comparison, const struct spec *before,
                         const struct spec *now, struct plan *plan)
{
    struct call *call = comparison->call;
    bool same = now == before || (now && before && edits_none(before, now));
    if (!same && review_concerns(plan)) {
        PUSH(call->arena, &plan->notes,
             strf(call->arena,
                  "%s has changed this cluster too: merge or rebase to see the two together",
                  call->options.base));
    }
    if (call->options.live) {
        review_add_jobs(call->arena, &call->run, now, plan);
    }
}

/* The commit that is `index` + 1 first parents before `from`. NULL if the clone lacks it. */
static struct revision_side *earlier_side(struct comparison *comparison, size_t index)
{
    if (index == comparison->earlier_read && !comparison->history_ended) {
        const struct revision_side *child =
            index ? &comparison->earlier[index - 1] : comparison->from;
        const struct strings parents = source_revision(child->source)->parents;
        struct error unread;
        comparison->history_ended =
            index == MOST_EARLIER_COMMITS || !parents.len ||
            side_read(comparison->call, parents.items[0], &comparison->earlier[index], &unread) < 0;
        comparison->earlier_read += !comparison->history_ended;
    }
    return index < comparison->earlier_read ? &comparison->earlier[index] : NULL;
}

/*
 * The spec that a service keeps to while the base's is invalid, and its commit. NULL if it was
 * never valid, or too long ago.
 */
static const struct spec *last_valid_spec(struct comparison *comparison, const char *name,
                                          const char *file, const char **revision)
{
    struct revision_side *side = NULL;
    for (size_t i = 0; (side = earlier_side(comparison, i)); i++) {
        const struct loaded_cluster *cluster = side_find(comparison->call, side, name);
        if (spec_of(cluster) || (!cluster && !side_error(side, file))) {
            *revision = source_revision(side->source)->id;
            return spec_of(cluster);
        }
        file = cluster ? cluster->file : file;
    }
    return NULL;
}

/* `file` is the base's invalid one, and `broken` the first error in it, or NULL. */
static struct plan *plan_over_invalid_base(struct comparison *comparison, const struct spec *after,
                                           const char *file, const struct diag *broken)
{
    struct call *call = comparison->call;
    struct arena *arena = call->arena;
    const char *why =
        broken ? strf(arena, " (%s: %s)", report_place(arena, broken), broken->message) : "";
    const char *revision = NULL;
    const struct spec *before = last_valid_spec(comparison, after->name, file, &revision);
    if (before) {
        struct plan *plan = review_plan(arena, call->run.providers, before, after);
        edits_warn(before, after, &comparison->selection->diags);
        /* If the base has moved on from where the branch left it, it may have mended the spec. */
        const struct spec *mended = spec_of(side_find(call, &comparison->base, after->name));
        consult_base(comparison, before, mended ? mended : before, plan);
        PUSH(arena, &plan->notes,
             strf(arena,
                  "its spec is invalid in the base%s, so it is compared with %s, where it was "
                  "last valid",
                  why, revision_short(arena, revision)));
        return plan;
    }
    if (after->state == SPEC_PRESENT) {
        return plan_of_note(arena, after,
                            strf(arena,
                                 "its spec is invalid in the base%s, so the steps are unknown; "
                                 "`plan` without --base shows them",
                                 why));
    }
    /* The old spec is invalid, so plan the deletion from a running copy of the new one. */
    struct spec *running = NEW(arena, struct spec);
    *running = *after;
    running->state = SPEC_PRESENT;
    running->policy = policy_stricter(&after->policy, policy_usual(arena));
    struct plan *plan = review_plan(arena, call->run.providers, running, after);
    PUSH(arena, &plan->notes, "its spec is invalid in the base, so its size may differ");
    return plan;
}

static struct plan *compare_cluster(struct comparison *comparison, const struct spec *after,
                                    const struct loaded_cluster *old)
{
    struct call *call = comparison->call;
    struct arena *arena = call->arena;
    const struct spec *before = spec_of(old);
    const char *file = old ? old->file : after->file;
    const struct diag *broken = side_error(comparison->from, file);
    if (!before && (old || broken)) {
        return plan_over_invalid_base(comparison, after, file, broken);
    }
    struct plan *plan = review_plan(arena, call->run.providers, before, after);
    if (before) {
        edits_warn(before, after, &comparison->selection->diags);
    }
    if (before && !text_equal(before->file, after->file)) {
        PUSH(arena, &comparison->review->notes,
             strf(arena, "%s moved from %s to %s, which in itself changes nothing", after->name,
                  before->file, after->file));
    }
    consult_base(comparison, before, spec_of(side_find(call, &comparison->base, after->name)),
                 plan);
    return plan;
}

static void report_vanished(struct comparison *comparison, const struct loaded_cluster *old)
{
    struct arena *arena = comparison->call->arena;
    struct diags *diags = &comparison->selection->diags;
    if (old->spec && old->spec->state == SPEC_ABSENT) {
        return;
    }
    struct text_file *file = NEW(arena, struct text_file);
    *file = (struct text_file){ .name = old->file, .text = "", .arena = arena };
    diag_warning(diags, (struct position){ .file = file }, "spec-vanished",
                 "the spec of \"%s\" is gone, which does not delete the cluster", old->name);
    diag_hint(diags,
              "to delete it, keep the spec and set `state: absent`; a new name is a new cluster");
    if (old->spec) {
        PUSH(arena, &comparison->review->plans,
             plan_of_note(arena, old->spec,
                          "its spec is gone: the cluster goes on running, and costing, unmanaged"));
    }
}

static void add_cluster(struct comparison *comparison, const struct loaded_cluster *old,
                        const struct loaded_cluster *new)
{
    struct arena *arena = comparison->call->arena;
    struct selection *selection = comparison->selection;
    if (new &&new->spec) {
        PUSH(arena, &selection->names, new->name);
        PUSH(arena, &selection->specs, new->spec);
        PUSH(arena, &selection->bases, spec_of(old));
        PUSH(arena, &comparison->review->plans, compare_cluster(comparison, new->spec, old));
    } else if (new || side_error(&comparison->head, old->file)) {
        struct plan *plan =
            selection_invalid_plan(arena, new ? new : old, &comparison->head.loaded.diags);
        PUSH(arena, &selection->invalid, plan);
        PUSH(arena, &comparison->review->plans, plan);
    } else {
        report_vanished(comparison, old);
    }
}

static int compare_sides(struct comparison *comparison, struct error *err)
{
    struct call *call = comparison->call;
    struct selection *selection = comparison->selection;
    const struct loaded *const both[] = { &comparison->head.loaded, &comparison->from->loaded };
    struct strings names = { 0 };
    struct strings chosen = { 0 };
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        EACH (cluster, both[i]->clusters) {
            if (cluster->name) {
                PUSH(call->arena, &names, cluster->name);
            }
            if (cluster->name && selection_includes(call, cluster->name, cluster->labels)) {
                PUSH(call->arena, &chosen, cluster->name);
            }
        }
    }
    strings_sort_unique(&names);
    strings_sort_unique(&chosen);
    selection->diags = selection_diags(call, &comparison->head.loaded);
    if (selection_check_found(call, names, chosen.len, err) < 0) {
        selection_show_diags(call, selection);
        return -1;
    }
    EACH (name, chosen) {
        add_cluster(comparison, side_find(call, comparison->from, *name),
                    side_find(call, &comparison->head, *name));
    }
    /* If only its old labels matched --selector, a cluster's errors were filtered out above. */
    if (selection->invalid.len) {
        diags_append(&selection->diags, &comparison->head.loaded.diags);
    }
    diags_finish(&selection->diags);
    return 0;
}

int base_compare(struct call *call, struct selection *selection, struct review *review,
                 struct error *err)
{
    *selection = (struct selection){ 0 };
    *review = (struct review){ .diags = &selection->diags };
    struct comparison comparison = { .call = call, .selection = selection, .review = review };
    int status = read_sides(&comparison, err) < 0 ? -1 : compare_sides(&comparison, err);
    source_close(comparison.head.source);
    source_close(comparison.base.source);
    source_close(comparison.fork.source);
    for (size_t i = 0; i < COUNT_OF(comparison.earlier); i++) {
        source_close(comparison.earlier[i].source);
    }
    return status;
}
