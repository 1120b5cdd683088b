#include "tir/project.h"

#include <inttypes.h>

#include "base/digest.h"
#include "plan/generic.h"

struct item tir_plan_item(struct arena *arena, const struct node_type *type)
{
    const char *name = type->name ? type->name : strf(arena, "id %" PRId64, type->id);
    const char *shown = strf(arena, "%s, %s", name, billing_name(type->billing));
    return (struct item){
        .subject = SUBJECT_NODE, .id = TIR_PLAN, .label = TIR_PLAN, .value = shown, .shown = shown
    };
}

struct item tir_reservation_item(struct arena *arena, const char *name)
{
    return (struct item){ .subject = SUBJECT_NODE,
                          .id = TIR_RESERVATION,
                          .label = TIR_RESERVATION,
                          .value = name,
                          .shown = strf(arena, "Private Cluster %s", name) };
}

struct item tir_image_item(struct arena *arena, const struct image *image)
{
    const char *shown = text_trim(
        arena, strf(arena, "%s %s", text_or(image->name, ""), text_or(image->version, "")));
    if (image->id) {
        shown = strf(arena, "id %s", image->id);
    }
    return (struct item){ .subject = SUBJECT_IMAGE,
                          .id = TIR_IMAGE,
                          .label = "workers",
                          .value = shown,
                          .shown = shown };
}

struct item tir_keys_item(struct arena *arena, struct ssh_keys keys)
{
    struct item item = generic_keys_item(arena, keys);
    item.id = TIR_KEYS;
    return item;
}

/* A reference by id is written "#ID". The state folder and approval digests hold that text. */
static struct item network_item(struct arena *arena, const char *kind, const struct tir_ref *ref)
{
    const char *label = ref->name ? ref->name : strf(arena, "#%" PRId64, ref->id);
    return (struct item){
        .subject = SUBJECT_NETWORK,
        .id = strf(arena, "%s%s", kind, label),
        .label = label,
        .value = label,
        .shown = text_trim(arena, kind),
        .later = true,
    };
}

struct tir_ref tir_network_ref(const struct item *item)
{
    struct tir_ref ref = { .id = -1 };
    ref.name = text_to_int(text_after(item->value, "#"), &ref.id) ? NULL : item->value;
    return ref;
}

const char *tir_user_without_ids(const struct item *item)
{
    const char *value = item->value;
    while (text_starts_with_any(value, ARGV("uid ", "gid ")) && strstr(value, ", ")) {
        value = strstr(value, ", ") + strlen(", ");
    }
    return value;
}

/* The state folder remembers a volume only as the text of generic_volume_item. */
bool tir_volume_has_homes(const struct item *item)
{
    return text_ends_with(item->value, ", homes");
}

/* The item's value has the keys, and what it shows is "LABEL (DIGEST), ...". */
static struct settings labelled_keys(struct arena *arena, const struct item *item)
{
    struct settings settings = { 0 };
    const struct strings keys = strings_split(arena, item->value, "\n");
    const struct strings labels = strings_split(arena, item->shown, ",");
    EACH (key, keys) {
        const char *ending = strf(arena, " (%s)", digest_short(arena, *key, 8));
        EACH (label, labels) {
            if (text_ends_with(*label, ending)) {
                const char *name = text_slice(arena, *label, strlen(*label) - strlen(ending));
                PUSH(arena, &settings, { text_trim(arena, name), *key });
            }
        }
    }
    return settings;
}

struct settings tir_item_keys(struct arena *arena, const struct item *item)
{
    struct settings settings = { 0 };
    bool is_plan = item->subject == SUBJECT_NODE && text_equal(item->id, TIR_PLAN);
    /* An image is "NAME VERSION", and a plan "NAME, BILLING". */
    const char *last = strrchr(item->value, is_plan ? ',' : ' ');
    if (item->subject == SUBJECT_KEYS) {
        return labelled_keys(arena, item);
    }
    if (item->subject == SUBJECT_VOLUME) {
        PUSH(arena, &settings, { "mount", item->id });
    } else if (item->subject == SUBJECT_IMAGE && text_after(item->value, "id ")) {
        PUSH(arena, &settings, { "id", text_after(item->value, "id ") });
    } else if (item->subject == SUBJECT_IMAGE && !last) {
        PUSH(arena, &settings, { "name", item->value });
    } else if (item->subject == SUBJECT_IMAGE || (is_plan && !text_after(item->value, "id "))) {
        PUSH(arena, &settings,
             { "name", text_slice(arena, item->value, (size_t)(last - item->value)) });
        PUSH(arena, &settings, { is_plan ? "billing" : "version", text_trim(arena, last + 1) });
    }
    return settings;
}

const char *tir_former_cluster(const struct state *observed)
{
    return text_or(observed->identity, "just created");
}

void tir_add_note(struct arena *arena, struct method *method, const char *note)
{
    method->note = method->note ? strf(arena, "%s; %s", method->note, note) : note;
}

void tir_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    const struct tir_settings *settings = spec->settings;
    state_from_spec(arena, spec, out);
    /* Only the lines of slurmConf are ours: TIR writes the keys that other providers derive. */
    out->conf.globals = spec->slurm_conf;
    generic_add_scripts(arena, spec, out);
    EACH (volume, spec->volumes) {
        struct item item = generic_volume_item(arena, volume);
        item.later = !tir_mounts_at_creation(volume);
        PUSH(arena, &out->items, item);
    }
    EACH (user, spec->users) {
        struct user without_ids = *user;
        without_ids.uid = without_ids.gid = -1;
        struct item item = generic_user_item(arena, user);
        item.shown = generic_user_item(arena, &without_ids).shown;
        PUSH(arena, &out->items, item);
    }
    EACH (group, settings->security_groups) {
        struct item item = network_item(arena, TIR_GROUP, group);
        item.later = group != settings->security_groups.items;
        PUSH(arena, &out->items, item);
    }
    EACH (ip, settings->reserved_ips) {
        PUSH(arena, &out->items, network_item(arena, TIR_IP, ip));
    }
    if (spec->ssh_keys.len) {
        PUSH(arena, &out->items, tir_keys_item(arena, spec->ssh_keys));
    }
    if (spec->top.reservation) {
        PUSH(arena, &out->items, tir_reservation_item(arena, spec->top.reservation));
        /* A Private Cluster is paid for as a whole, and its nodes cost nothing more. */
        EACH (pool, out->pools) {
            pool->type.price = 0;
        }
    }
    EACH (set, spec->sets) {
        PUSH(arena, &out->items, tir_plan_item(arena, &set->type));
        const struct item image = tir_image_item(arena, &set->image);
        if (*image.value) {
            PUSH(arena, &out->items, image);
        }
    }
}
