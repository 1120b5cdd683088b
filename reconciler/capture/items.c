/*
 * A spec gives each volume, user and set of SSH keys to all hosts alike, and an image to all nodes
 * of a set. So a change is captured only if every host that it concerns has it.
 */
#include "capture/items.h"

#include "slurm/hostlist.h"

#define USER_KEY "sshKeys."

/* One item on one host, or of the cluster as a whole, as keys of a spec. */
struct copy {
    const char *host; /* NULL for the cluster */
    bool takes_keys;  /* it is to have the SSH keys of users */
    struct settings seen, desired, applied, written;
};

struct copies {
    VEC(struct copy);
};

struct subject_item {
    const struct item *item;
    const struct node_set *set; /* for an image or a plan */
};

static struct items items_on(const struct state *state, const char *name)
{
    const struct host *host = name ? state_host(state, name) : NULL;
    return host ? host->items : name ? (struct items){ 0 } : state->items;
}

static struct settings keys_on(const struct capture *capture, const struct state *state,
                               const char *host, const struct item *like)
{
    const struct item *item = items_find(items_on(state, host), like->subject, like->id);
    return item && *item->value ? capture->provider->item_keys(capture->arena, item)
                                : (struct settings){ 0 };
}

/* A cloud has its own labels for SSH keys, so the spec's stay unless nothing else differs. */
static struct settings with_labels_of(struct arena *arena, struct settings spec,
                                      struct settings seen)
{
    struct settings keys = { 0 };
    size_t known = 0;
    EACH (key, seen) {
        const char *label = NULL;
        EACH (written, spec) {
            label = text_equal(written->value, key->value) ? written->key : label;
        }
        known += label != NULL;
        PUSH(arena, &keys, { text_or(label, key->key), key->value });
    }
    return known == seen.len && known == spec.len ? seen : keys;
}

static void add_copy(const struct capture *capture, const struct item *item, const char *host,
                     unsigned roles, struct copies *copies)
{
    struct copy copy = {
        .host = host,
        .takes_keys = roles & ROLE_LOGIN,
        .seen = keys_on(capture, capture->seen, host, item),
        .desired = keys_on(capture, capture->desired, host, item),
        .applied = keys_on(capture, capture->applied, host, item),
        .written = keys_on(capture, capture->written, host, item),
    };
    if (item->subject == SUBJECT_KEYS) {
        copy.seen = with_labels_of(capture->arena, copy.desired, copy.seen);
    }
    EACH (setting, copy.desired) {
        copy.takes_keys |= text_after(setting->key, USER_KEY) != NULL;
    }
    if (copy.seen.len || copy.desired.len) {
        PUSH(capture->arena, copies, copy);
    }
}

/* Returns why the item cannot be captured, or NULL. */
static const char *list_copies(const struct capture *capture, struct subject_item subject,
                               struct copies *copies)
{
    const struct item *item = subject.item;
    add_copy(capture, item, NULL, ROLE_LOGIN, copies);
    EACH (wanted, capture->desired->hosts) {
        const struct host *host = state_host(capture->seen, wanted->name);
        if (!host || !state_host_in_service(capture->seen, host) ||
            (subject.set && !text_equal(wanted->set, subject.set->name))) {
            continue;
        }
        const struct item *found = items_find(host->items, item->subject, item->id);
        if (host->unreachable || host->asleep || host->unread ||
            host->unknown & 1U << item->subject) {
            return strf(capture->arena, "%s cannot be read, and a spec says the same of all hosts",
                        host->name);
        }
        if (found && found->condition != ITEM_IN_ORDER && found->condition != ITEM_UNRECORDED) {
            return strf(capture->arena, "no spec can say how %s has it: %s", host->name,
                        found->shown);
        }
        add_copy(capture, item, host->name, host->roles, copies);
    }
    return copies->len ? NULL : "this provider does not show enough of it: edit the spec";
}

/* Sets the value that all copies have. Returns why there is none to capture, or NULL. */
static const char *find_value(struct arena *arena, struct copies copies, const char *key,
                              const char **value)
{
    struct strings alike = { 0 };
    struct strings others = { 0 };
    EACH (copy, copies) {
        const char *seen = settings_get(copy->seen, key);
        const char *last = settings_get(copy->applied, key);
        if (text_after(key, USER_KEY) && !copy->takes_keys && !seen) {
            continue;
        }
        if (text_equal(seen, last) && !text_equal(last, settings_get(copy->written, key))) {
            return NOT_APPLIED;
        }
        *value = alike.len ? *value : seen;
        struct strings *list = text_equal(seen, *value) ? &alike : &others;
        PUSH(arena, list, text_or(copy->host, ""));
    }
    hostlist_sort(&alike);
    hostlist_sort(&others);
    return others.len ? strf(arena,
                             "it differs between %s and %s, and a spec says the same of all: make "
                             "them alike, and capture again",
                             hostlist_fold(arena, alike), hostlist_fold(arena, others))
                      : NULL;
}

/* Where the spec has the item. A set that shares its image with others first gets its own. */
static struct strings path_of(struct capture *capture, struct spec_change *change,
                              struct subject_item subject)
{
    const struct item *item = subject.item;
    if (!subject.set) {
        return item->subject == SUBJECT_KEYS
                   ? PATH("sshKeys")
                   : PATH(item->subject == SUBJECT_USER ? "users" : "volumes", item->label);
    }
    const char *key = item->subject == SUBJECT_IMAGE ? "image" : "plan";
    const struct strings own = PATH("nodeSets", subject.set->name, key);
    const struct tree *shared = change_find(capture->spec, PATH(key));
    const struct tree *tree = change_find(capture->spec, own);
    if (tree && tree != shared) {
        return own;
    }
    if (capture->spec->sets.len == 1) {
        return PATH(key);
    }
    change_put(capture, change, own, shared);
    return own;
}

static void put_key(struct capture *capture, struct spec_change *change, struct strings path,
                    const struct item *item, struct setting setting)
{
    struct arena *arena = capture->arena;
    bool of_user = item->subject == SUBJECT_USER;
    const char *label = of_user ? text_after(setting.key, USER_KEY) : NULL;
    path = label ? change_path_to(arena, path, "sshKeys") : path;
    struct tree *value = setting.value ? change_scalar(arena, setting.value) : NULL;
    if (value && of_user && text_equal(setting.key, "groups")) {
        value = change_list(arena, strings_split(arena, setting.value, ","));
    } else if (value) {
        value->plain = text_equal(setting.value, "true") && text_equal(setting.key, "readOnly");
    }
    change_put(capture, change, change_path_to(arena, path, label ? label : setting.key), value);
}

static void add_differing(struct arena *arena, struct settings one, struct settings other,
                          struct strings *keys)
{
    EACH (setting, one) {
        if (!text_equal(setting->value, settings_get(other, setting->key)) &&
            !strings_contain(*keys, setting->key)) {
            PUSH(arena, keys, setting->key);
        }
    }
}

static void find_item(struct capture *capture, struct spec_change *change,
                      struct subject_item subject)
{
    struct arena *arena = capture->arena;
    struct copies copies = { 0 };
    struct strings keys = { 0 };
    bool is_anywhere = false;
    change->problem = list_copies(capture, subject, &copies);
    EACH (copy, copies) {
        add_differing(arena, copy->seen, copy->desired, &keys);
        add_differing(arena, copy->desired, copy->seen, &keys);
        is_anywhere |= copy->seen.len > 0;
    }
    struct settings changed = { 0 };
    for (size_t i = 0; !change->problem && i < keys.len; i++) {
        const char *value = NULL;
        change->problem = find_value(arena, copies, keys.items[i], &value);
        PUSH(arena, &changed, { keys.items[i], value });
    }
    if (change->problem || !changed.len) {
        return;
    }
    const struct strings path = path_of(capture, change, subject);
    if (!is_anywhere && subject.set) {
        change->problem = NOT_APPLIED;
    } else if (!is_anywhere) {
        change_put(capture, change, path, NULL);
    }
    for (size_t i = 0; is_anywhere && i < changed.len; i++) {
        put_key(capture, change, path, subject.item, changed.items[i]);
    }
}

/* Steps that concern one item share what was found for the first of them. */
static void find_once(struct capture *capture, const struct step *step, struct subject_item subject,
                      struct map *found)
{
    const char *key = strf(capture->arena, "%d %s %s", (int)step->subject, subject.item->id,
                           subject.set ? subject.set->name : "");
    const struct spec_change *first = map_get(found, key);
    if (first && first->step == step) {
        return;
    }
    struct spec_change *change = change_begin(capture, step);
    if (first) {
        change->problem = first->problem;
    } else {
        find_item(capture, change, subject);
    }
    map_put(capture->arena, found, key, change);
}

void capture_find_items(struct capture *capture, const struct plan *plan)
{
    const struct spec *spec = capture->spec;
    struct map found = { 0 };
    EACH (step, plan->steps) {
        const struct item *item = step->new_item ? step->new_item : step->old_item;
        if (!item || !capture->provider->item_keys) {
            continue;
        }
        bool of_set = step->subject == SUBJECT_IMAGE || step->subject == SUBJECT_NODE;
        if (step->subject == SUBJECT_VOLUME || step->subject == SUBJECT_USER ||
            step->subject == SUBJECT_KEYS) {
            find_once(capture, step, (struct subject_item){ item, NULL }, &found);
        } else if (of_set && !step->nodes.len && spec->sets.len == 1) {
            find_once(capture, step, (struct subject_item){ item, spec->sets.items }, &found);
        }
        for (size_t i = 0; of_set && i < step->nodes.len; i++) {
            const struct node_set *set = map_get(&spec->sets_by_node, step->nodes.items[i]);
            if (set) {
                find_once(capture, step, (struct subject_item){ item, set }, &found);
            }
        }
    }
}
