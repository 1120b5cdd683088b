#include "plan/edits.h"

#include <string.h>

#include "base/json.h"
#include "slurm/hostlist.h"
#include "slurm/value.h"
#include "source/unified_diff.h"
#include "spec/addon_spec.h"
#include "spec/json.h"
#include "spec/platform.h"

enum {
    LONGEST_VALUE = 120
};

#define BIT(subject) (1U << (subject))

/* The kinds of step that show a change under each key. The first row that matches counts. */
static const struct {
    const char *path;
    unsigned subjects;
} shown_by[] = {
    { "apiVersion", ~0U },
    { "workers", BIT(SUBJECT_SIZE) },
    { "plan.cpus", BIT(SUBJECT_NODE) },
    { "plan.memory", BIT(SUBJECT_NODE) },
    { "plan.gpus", BIT(SUBJECT_NODE) },
    { "plan.gpuType", BIT(SUBJECT_NODE) },
    { "nodeConf", BIT(SUBJECT_NODE) },
    { "image.probe", 0 },
    { "image.reboot", 0 },
    { "image", BIT(SUBJECT_IMAGE) },
    { "volumes", BIT(SUBJECT_VOLUME) },
    { "sshKeys", BIT(SUBJECT_KEYS) },
    { "users", BIT(SUBJECT_USER) },
    { "partitions", BIT(SUBJECT_PARTITION) },
    { "slurmConf", BIT(SUBJECT_SETTING) },
    { "slurmReservations", BIT(SUBJECT_RESERVATION) },
    { "accounting", BIT(SUBJECT_QOS) | BIT(SUBJECT_ACCOUNT) },
    { "scripts.lifecycle", 0 },
    { "scripts", BIT(SUBJECT_FILE) },
    { "files", BIT(SUBJECT_FILE) },
};

/*
 * A note never quotes the values under these keys. Like an add-on's block, they may hold secrets,
 * and plans are posted on pull requests. A diff may show them, because it hides secrets.
 */
static const char *const unquoted[] = { "hooks", "scripts", "files", NULL };

struct edits_walk {
    struct arena *arena;
    struct plan *plan;
    unsigned subjects; /* of its steps */
    const struct platform *before, *after;
};

static bool is_under(const char *path, const char *prefix)
{
    const char *rest = text_after(path, prefix);
    return rest && (!*rest || *rest == '.');
}

static const char *without_set(const char *path)
{
    const char *in_set = text_after(path, "nodeSets.");
    return in_set && strchr(in_set, '.') ? strchr(in_set, '.') + 1 : path;
}

/* Is it one of Slurm's keys, whose two values mean the same? */
static bool is_respelt(const char *path, json_t *before, json_t *after)
{
    static const char *const maps[] = {
        [KEY_GLOBAL] = "slurmConf.", [KEY_NODE] = "nodeConf.", [KEY_PARTITION] = "partitions."
    };
    for (enum key_scope scope = KEY_GLOBAL; scope < COUNT_OF(maps); scope++) {
        if (text_after(without_set(path), maps[scope])) {
            return json_is_string(before) && json_is_string(after) &&
                   slurm_value_equal(scope, strrchr(path, '.') + 1, json_string_value(before),
                                     json_string_value(after));
        }
    }
    return false;
}

static bool is_under_any(const char *path, const char *const *prefixes)
{
    for (; prefixes && *prefixes; prefixes++) {
        if (is_under(path, *prefixes)) {
            return true;
        }
    }
    return false;
}

/* The add-on in whose block the path lies, or NULL. */
static const struct addon_spec *addon_at(const struct edits_walk *walk, const char *path)
{
    EACH (addon, walk->after->addons) {
        if (is_under(path, (*addon)->key)) {
            return *addon;
        }
    }
    return NULL;
}

static bool has_step(const struct edits_walk *walk, const char *path)
{
    const struct addon_spec *addon = addon_at(walk, path);
    if (addon) {
        return is_under_any(path, addon->shown_by_steps) && walk->subjects & BIT(SUBJECT_ADDON);
    }
    path = without_set(path);
    for (size_t i = 0; i < COUNT_OF(shown_by); i++) {
        if (is_under(path, shown_by[i].path)) {
            return shown_by[i].subjects & walk->subjects;
        }
    }
    return false;
}

/* NULL if it is not to be quoted. */
static const char *quote(const struct edits_walk *walk, const char *path, json_t *value)
{
    struct arena *arena = walk->arena;
    if (is_under_any(path, unquoted) || addon_at(walk, path) ||
        is_under_any(path, walk->before->unquoted) || is_under_any(path, walk->after->unquoted)) {
        return NULL;
    }
    const char *text = "unset";
    if (json_is_string(value)) {
        text = text_dup(arena, json_string_value(value));
    } else if (json_is_number(value)) {
        text = strf(arena, "%.15g", json_number_value(value));
    } else if (json_is_boolean(value)) {
        text = json_is_true(value) ? "true" : "false";
    } else if (json_is_array(value) || json_is_object(value)) {
        text = json_to_text(arena, value);
    }
    bool fits = strlen(text) <= LONGEST_VALUE && !strchr(text, '\n');
    return fits && !text_ends_with(path, ".sealed") ? text : NULL;
}

static void note_value(struct edits_walk *walk, const char *path, json_t *before, json_t *after)
{
    struct arena *arena = walk->arena;
    const char *old = quote(walk, path, before);
    const char *new = quote(walk, path, after);
    const char *verb = after ? "changed" : "removed";
    PUSH(arena, &walk->plan->notes,
         old && new ? strf(arena, "%s: %s -> %s", path, old, new)
                    : strf(arena, "%s is %s", path, before ? verb : "added"));
    if (is_under(path, "hooks") || is_under(path, "scripts.lifecycle")) {
        const char *diff =
            unified_diff(arena, path, json_string_value(before), json_string_value(after));
        if (diff) {
            PUSH(arena, &walk->plan->diffs, { path, diff });
        }
    }
}

static void add_keys(struct arena *arena, json_t *object, struct strings *keys)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        PUSH(arena, keys, json_object_iter_key(at));
    }
}

/* Either side may be NULL. */
static void compare(struct edits_walk *walk, const char *path, json_t *before, json_t *after)
{
    struct arena *arena = walk->arena;
    if (json_equal(before, after) || is_respelt(path, before, after)) {
        return;
    }
    struct strings keys = { 0 };
    if ((!before || json_is_object(before)) && (!after || json_is_object(after))) {
        add_keys(arena, before, &keys);
        add_keys(arena, after, &keys);
        strings_sort_unique(&keys);
    }
    EACH (key, keys) {
        compare(walk, strf(arena, "%s%s%s", path, *path ? "." : "", *key),
                json_object_get(before, *key), json_object_get(after, *key));
    }
    /*
     * A set that no longer names an image keeps the one that it has, so no step accounts for this
     * edit, even if other sets have image steps.
     */
    bool drops_image = !after && strstr(path, "image.");
    if (!keys.len && (drops_image || !has_step(walk, path))) {
        note_value(walk, path, before, after);
    }
}

/* Regrouping */

/* The first of this spec's sets whose name the other lacks, or NULL. */
static const struct node_set *set_only_in(const struct spec *spec, const struct spec *other)
{
    EACH (set, spec->sets) {
        if (!spec_find_set(other, set->name)) {
            return set;
        }
    }
    return NULL;
}

static bool is_regrouped(const struct spec *before, const struct spec *after)
{
    EACH (set, after->sets) {
        EACH (node, set->nodes) {
            const struct node_set *old = map_get(&before->sets_by_node, *node);
            if (old && !text_equal(old->name, set->name)) {
                return true;
            }
        }
    }
    return set_only_in(before, after) && set_only_in(after, before);
}

static const char *describe_sets(struct arena *arena, const struct spec *spec)
{
    struct strings texts = { 0 };
    EACH (set, spec->sets) {
        const char *nodes = hostlist_fold(arena, set->hosts.len ? set->hosts : set->nodes);
        PUSH(arena, &texts, *nodes ? strf(arena, "%s (%s)", set->name, nodes) : set->name);
    }
    return strings_join(arena, texts, ", ");
}

/* The keys that a set takes from the top level unless it has its own. */
static const char *const inherited_keys[] = { "plan", "image", "reservation", "nodeConf" };

/* A new object: what the spec says of the set's nodes, wherever it says it. */
static json_t *set_settings(json_t *spec, const struct node_set *set)
{
    json_t *own = json_object_get(json_object_get(spec, "nodeSets"), set->name);
    json_t *settings = own ? json_copy(own) : json_object();
    for (size_t i = 0; i < COUNT_OF(inherited_keys); i++) {
        json_t *value = json_object_get(spec, inherited_keys[i]);
        if (value && !json_object_get(settings, inherited_keys[i])) {
            json_object_set(settings, inherited_keys[i], value);
        }
    }
    json_object_del(settings, "hosts");
    json_object_del(settings, "workers");
    /* Steps compare every node's keys, and a list such as NodeAddr differs by regrouping alone. */
    if (set->nodes.len) {
        json_object_del(settings, "nodeConf");
    }
    return settings;
}

/* The names of the sets that this one's nodes were in, or else of the set that it replaces. */
static struct strings former_sets(struct arena *arena, const struct spec *before,
                                  const struct spec *after, const struct node_set *set)
{
    struct strings names = { 0 };
    EACH (node, set->nodes) {
        const struct node_set *old = map_get(&before->sets_by_node, *node);
        if (old && !strings_contain(names, old->name)) {
            PUSH(arena, &names, old->name);
        }
    }
    if (!names.len) {
        const struct node_set *old = spec_find_set(before, set->name);
        old = old ? old : set_only_in(before, after);
        PUSH(arena, &names, old ? old->name : "");
    }
    return names;
}

static void drop_set_keys(json_t *spec)
{
    for (size_t i = 0; i < COUNT_OF(inherited_keys); i++) {
        json_object_del(spec, inherited_keys[i]);
    }
    for (const char *const *key = ARGV("nodeSets", "hosts", "workers"); *key; key++) {
        json_object_del(spec, *key);
    }
}

/*
 * One note says how the nodes are grouped now. Each set is then compared with the sets that its
 * nodes came from, so a key that only moved is no note, and a price that changed still is.
 */
static void note_regrouping(struct edits_walk *walk, const struct spec *before,
                            const struct spec *after, json_t *old, json_t *new)
{
    struct arena *arena = walk->arena;
    PUSH(arena, &walk->plan->notes,
         strf(arena, "node sets: %s -> %s", describe_sets(arena, before),
              describe_sets(arena, after)));
    EACH (set, after->sets) {
        const struct strings names = former_sets(arena, before, after, set);
        SCOPED(json_t) *settings = set_settings(new, set);
        EACH (name, names) {
            const struct node_set *former = spec_find_set(before, *name);
            SCOPED(json_t) *former_settings = former ? set_settings(old, former) : json_object();
            compare(walk, strf(arena, "nodeSets.%s", set->name), former_settings, settings);
        }
    }
    drop_set_keys(old);
    drop_set_keys(new);
}

void edits_note(struct arena *arena, const struct spec *before, const struct spec *after,
                struct plan *plan)
{
    SCOPED(json_t) *old = spec_to_json(before);
    SCOPED(json_t) *new = spec_to_json(after);
    struct edits_walk walk = { arena, plan, 0, before->platform, after->platform };
    EACH (step, plan->steps) {
        walk.subjects |= BIT(step->subject);
    }
    if (is_regrouped(before, after)) {
        note_regrouping(&walk, before, after, old, new);
    }
    compare(&walk, "", old, new);
}

bool edits_none(const struct spec *before, const struct spec *after)
{
    SCOPED(json_t) *old = spec_to_json(before);
    SCOPED(json_t) *new = spec_to_json(after);
    return json_equal(old, new);
}
