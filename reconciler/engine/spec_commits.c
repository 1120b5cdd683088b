#include "engine/spec_commits.h"

#include "plan/diff.h"

enum {
    MOST_COMMITS_READ = 500
};

/* A spec_version without its spec, which would take too much memory for a long walk. */
struct visit {
    struct revision commit;
    const char *path, *digest;
    bool exists, done;
};

struct visit_refs {
    VEC(struct visit *);
};

struct walk {
    struct arena *arena;
    struct spec_lookup lookup;
    const struct source *repository;
    const char *base;
    struct map visits; /* by commit */
    struct visit_refs queue;
    struct spec_commits found;
};

static const char *step_key(struct arena *arena, const struct step *step, enum likeness likeness)
{
    const char *target = likeness == SAME_TARGET ? text_or(step->target, "") : "";
    return likeness == SAME_GOAL ? text_dup(arena, step->goal)
                                 : strf(arena, "%d %d %s", likeness, step->subject, target);
}

const struct spec_commit *spec_commits_with(struct arena *arena, const struct spec_commits *changes,
                                            const struct step *step, enum likeness likeness)
{
    const char *key = step_key(arena, step, likeness);
    EACH (change, *changes) {
        if (key && map_get(&change->steps, key)) {
            return change;
        }
    }
    return NULL;
}

/* NULL if the commit cannot be read. */
static struct visit *visit_commit(struct walk *walk, const char *id, const char *path)
{
    SCOPED_ARENA(scratch);
    struct arena *arena = walk->arena;
    struct visit *visit = map_get(&walk->visits, id);
    struct spec_lookup lookup = walk->lookup;
    struct spec_version version;
    lookup.path = path;
    if (visit || walk->visits.len >= MOST_COMMITS_READ ||
        !spec_version_read(scratch, &lookup, id, &version)) {
        return visit;
    }
    const struct revision *commit = &version.commit;
    visit = NEW(arena, struct visit);
    *visit = (struct visit){
        .commit = { text_dup(arena, commit->id), text_dup(arena, commit->author),
                    text_dup(arena, commit->subject), strings_dup(arena, commit->parents),
                    commit->cut_off },
        .path = text_dup(arena, lookup.path),
        .digest = text_dup(arena, version.digest),
        .exists = version.exists,
    };
    map_put(arena, &walk->visits, visit->commit.id, visit);
    return visit;
}

static bool is_in_base(const struct walk *walk, const char *id)
{
    return walk->base &&
           (text_equal(id, walk->base) || source_descends(walk->repository, walk->base, id));
}

/* An invalid spec was never applied, so the commit that mends it brings all that it had changed. */
static struct visit *valid_ancestor(struct walk *walk, const char *id, const char *path)
{
    struct visit *visit = visit_commit(walk, id, path);
    while (visit && !visit->digest && (visit->exists || walk->base) && visit->commit.parents.len &&
           !is_in_base(walk, visit->commit.id)) {
        visit = visit_commit(walk, visit->commit.parents.items[0], visit->path);
    }
    return visit;
}

/* NULL if the commit has no valid spec. */
static const struct state *project(const struct walk *walk, struct arena *arena,
                                   const struct visit *visit)
{
    struct spec_lookup lookup = walk->lookup;
    struct spec_version version;
    lookup.path = visit->path;
    if (!visit->digest || !spec_version_read(arena, &lookup, visit->commit.id, &version) ||
        !version.spec) {
        return NULL;
    }
    return provider_project(arena, provider_of(lookup.providers, version.spec), version.spec);
}

static void add_change(struct walk *walk, const struct visit *visit, struct visit_refs parents)
{
    SCOPED_ARENA(scratch);
    struct spec_commit change = { .commit = visit->commit, .reshapes = true };
    const struct state *after = NULL;
    EACH (parent, parents) {
        const struct state *before = project(walk, scratch, *parent);
        after = before && !after ? project(walk, scratch, visit) : after;
        if (!before || !after || before->spec->platform != after->spec->platform) {
            continue;
        }
        const struct plan *plan =
            plan_diff(scratch, provider_of(walk->lookup.providers, after->spec), before, after);
        struct spec_commit common = { .commit = visit->commit };
        EACH (step, plan->steps) {
            if (parent != parents.items &&
                !map_get(&change.steps, step_key(scratch, step, SAME_GOAL))) {
                continue;
            }
            for (enum likeness likeness = 0; likeness < LIKENESS_COUNT; likeness++) {
                const char *key = step_key(walk->arena, step, likeness);
                map_put(walk->arena, &common.steps, key, key);
            }
            common.drains |= step->method.drains;
            common.reshapes |= step->subject == SUBJECT_CLUSTER || step->subject == SUBJECT_SIZE ||
                               step->subject == SUBJECT_NODE;
        }
        change = common;
    }
    if (parents.len < 2 || change.steps.len || change.reshapes) {
        PUSH(walk->arena, &walk->found, change);
    }
}

/* False if git cannot tell what the commit changed. */
static bool examine(struct walk *walk, const struct visit *visit)
{
    struct visit_refs parents = { 0 };
    EACH (id, visit->commit.parents) {
        struct visit *parent = valid_ancestor(walk, *id, visit->path);
        if (!parent) {
            return false;
        }
        if (text_equal(parent->digest, visit->digest)) {
            PUSH(walk->arena, &walk->queue, parent);
            return true;
        }
        PUSH(walk->arena, &parents, parent);
    }
    if (visit->commit.cut_off) {
        return false;
    }
    add_change(walk, visit, parents);
    EACH (parent, parents) {
        PUSH(walk->arena, &walk->queue, *parent);
    }
    return true;
}

struct spec_commits spec_commits_find(struct arena *arena, struct spec_lookup lookup,
                                      const char *head, const char *base)
{
    SCOPED_SOURCE *repository = NULL;
    struct error unreadable;
    if (!lookup.commit->repository ||
        source_open_mirror(arena, lookup.commit->repository, head, &repository, &unreadable) < 0) {
        return (struct spec_commits){ 0 };
    }
    struct walk walk = { arena, lookup, repository,
                         .base = base && source_has_commit(repository, base) ? base : NULL };
    /* A cluster that has never converged is most likely new, and so in no other file. */
    walk.lookup.may_move = base != NULL;
    struct visit *first = visit_commit(&walk, head, lookup.path);
    if (!first) {
        return walk.found;
    }
    walk.found.whole =
        walk.base && (text_equal(head, base) || source_descends(repository, head, base));
    PUSH(arena, &walk.queue, first);
    for (size_t i = 0; i < walk.queue.len && (walk.base || !walk.found.len); i++) {
        struct visit *visit = walk.queue.items[i];
        if (!visit->done && visit->digest && !is_in_base(&walk, visit->commit.id)) {
            visit->done = true;
            walk.found.whole &= examine(&walk, visit);
        }
    }
    return walk.found;
}
