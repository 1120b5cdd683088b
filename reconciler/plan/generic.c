#include "plan/generic.h"

#include <inttypes.h>

#include "base/digest.h"

static void add_texts(struct arena *arena, struct named_texts texts, const char *prefix,
                      struct state *out)
{
    EACH (text, texts) {
        /* It runs on new nodes only, so changing it is no step. */
        if (!text_equal(prefix, "scripts.") || script_slurm_key(text->name)) {
            const char *name = strf(arena, "%s%s", prefix, text->name);
            PUSH(arena, &out->items,
                 { SUBJECT_FILE, name, name, text->text, digest_short(arena, text->text, 8),
                   false });
        }
    }
}

struct item generic_keys_item(struct arena *arena, struct ssh_keys keys)
{
    struct strings values = { 0 };
    struct strings shown = { 0 };
    EACH (key, keys) {
        PUSH(arena, &values, key->key);
        PUSH(arena, &shown, strf(arena, "%s (%s)", key->label, digest_short(arena, key->key, 8)));
    }
    strings_sort_unique(&values);
    return (struct item){ SUBJECT_KEYS,
                          "root",
                          "root",
                          strings_join(arena, values, "\n"),
                          strings_join(arena, shown, ", "),
                          false };
}

struct item generic_volume_item(struct arena *arena, const struct volume *volume)
{
    const char *shown = strf(arena, "%s %s%s%s at %s%s%s%s%s", text_or(volume->type, "volume"),
                             text_or(volume->source, volume->name), volume->id ? " id " : "",
                             text_or(volume->id, ""), volume->mount,
                             volume->read_only ? ", read-only" : "", volume->homes ? ", homes" : "",
                             volume->options ? ", " : "", text_or(volume->options, ""));
    return (struct item){ SUBJECT_VOLUME, volume->mount, volume->name, shown, shown, false };
}

struct item generic_user_item(struct arena *arena, const struct user *user)
{
    struct buf shown = { .arena = arena };
    if (user->uid >= 0) {
        buf_printf(&shown, "uid %" PRId64 ", ", user->uid);
    }
    if (user->gid >= 0) {
        buf_printf(&shown, "gid %" PRId64 ", ", user->gid);
    }
    if (user->groups.len) {
        buf_printf(&shown, "groups %s, ", strings_join(arena, user->groups, ","));
    }
    const struct item keys = generic_keys_item(arena, user->ssh_keys);
    const char *value = strf(arena, "%s%s", buf_text(&shown), keys.value);
    buf_printf(&shown, "keys: %s", text_or(keys.shown, "none"));
    return (struct item){ SUBJECT_USER, user->name, user->name, value, buf_text(&shown), false };
}

static void add_image(struct arena *arena, const struct node_set *set, struct state *out)
{
    const char *const parts[] = { set->image.project, set->image.name, set->image.version,
                                  set->image.id };
    struct strings given = { 0 };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]) {
            PUSH(arena, &given, parts[i]);
        }
    }
    if (given.len) {
        const char *shown = strings_join(arena, given, " ");
        PUSH(arena, &out->items, { SUBJECT_IMAGE, set->name, set->name, shown, shown, false });
    }
}

/* What the platform is asked for: another machine, reservation or term means other nodes. */
static void add_purchase(struct arena *arena, const struct node_set *set, struct state *out)
{
    const char *shown = strf(
        arena, "%s, %s%s%s", text_or(set->type.name, "any plan"), billing_name(set->type.billing),
        set->reservation ? ", reservation " : "", text_or(set->reservation, ""));
    PUSH(arena, &out->items, { SUBJECT_NODE, set->name, set->name, shown, shown, false });
}

void generic_add_scripts(struct arena *arena, const struct spec *spec, struct state *out)
{
    add_texts(arena, spec->scripts, "scripts.", out);
}

static void generic_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    state_from_spec(arena, spec, out);
    add_texts(arena, spec->files, "", out);
    generic_add_scripts(arena, spec, out);
    EACH (volume, spec->volumes) {
        PUSH(arena, &out->items, generic_volume_item(arena, volume));
    }
    EACH (user, spec->users) {
        PUSH(arena, &out->items, generic_user_item(arena, user));
    }
    if (spec->ssh_keys.len) {
        PUSH(arena, &out->items, generic_keys_item(arena, spec->ssh_keys));
    }
    EACH (set, spec->sets) {
        add_image(arena, set, out);
        add_purchase(arena, set, out);
        EACH (node, set->nodes) {
            PUSH(arena, &out->hosts, { .name = *node, .set = set->name, .roles = ROLE_WORKER });
        }
    }
}

static bool prepays(const struct state *to, const struct step *step)
{
    EACH (pool, to->pools) {
        if (pool->type.billing != BILLING_HOURLY &&
            (step->op == OP_CREATE || text_equal(pool->name, step->target))) {
            return true;
        }
    }
    return false;
}

static struct method generic_method(struct arena *arena, const struct state *from,
                                    const struct state *to, const struct step *step)
{
    (void)arena;
    (void)from;
    struct method method = { .scope = SCOPE_WHOLE_CLUSTER };
    bool rebuys = step->subject == SUBJECT_NODE && step->new_item;
    bool buys =
        step->op == OP_CREATE || ((step->op == OP_SCALE || rebuys) && step->verb == VERB_ADD);
    if (step->op == OP_DELETE) {
        method.impact = IMPACT_DESTRUCTIVE;
        method.drains = method.loses_queue = true;
        method.note = "once no job is left";
    } else if ((buys || rebuys) && prepays(to, step)) {
        method.impact = IMPACT_DESTRUCTIVE;
        method.drains = !buys;
        method.note = "paid in advance";
    } else if (step->op == OP_CREATE) {
        method.impact = IMPACT_NONE;
    } else if (buys || step->subject == SUBJECT_KEYS || step->subject == SUBJECT_USER) {
        method.impact = IMPACT_SERVICE;
        method.note = "assumed to restart services";
    } else {
        method.impact = IMPACT_JOBS;
        method.drains = true;
        method.note = "assumed to drain every node";
    }
    return method;
}

const struct provider *provider_or_generic(struct arena *arena, const struct provider *provider)
{
    if (provider->method) {
        return provider;
    }
    struct provider *generic = NEW(arena, struct provider);
    *generic = *provider;
    generic->project = provider->project ? provider->project : generic_project;
    generic->method = generic_method;
    return generic;
}
