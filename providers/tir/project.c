#include "tir/project.h"

#include <inttypes.h>

#include "plan/generic.h"

struct item tir_plan_item(struct arena *arena, const struct node_type *type)
{
    const char *name = type->name ? type->name : strf(arena, "id %" PRId64, type->id);
    const char *shown = strf(arena, "%s, %s", name, billing_name(type->billing));
    return (struct item){
        .subject = SUBJECT_NODE, .id = TIR_PLAN, .label = TIR_PLAN, .value = shown, .shown = shown
    };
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

struct item tir_network_item(struct arena *arena, const char *kind, const struct tir_ref *ref)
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

bool tir_mounts_at_creation(const struct volume *volume)
{
    return !text_equal(volume->type, "weka");
}

void tir_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    const struct tir_settings *settings = spec->settings;
    state_from_spec(arena, spec, out);
    /* The rest of slurm.conf is TIR's own. */
    out->conf.globals = spec->slurm_conf;
    generic_add_scripts(arena, spec, out);
    EACH (volume, spec->volumes) {
        struct item item = generic_volume_item(arena, volume);
        item.later = !tir_mounts_at_creation(volume);
        PUSH(arena, &out->items, item);
    }
    EACH (user, spec->users) {
        PUSH(arena, &out->items, generic_user_item(arena, user));
    }
    EACH (group, settings->security_groups) {
        struct item item = tir_network_item(arena, TIR_GROUP, group);
        item.later = group != settings->security_groups.items;
        PUSH(arena, &out->items, item);
    }
    EACH (ip, settings->reserved_ips) {
        PUSH(arena, &out->items, tir_network_item(arena, TIR_IP, ip));
    }
    if (spec->ssh_keys.len) {
        PUSH(arena, &out->items, tir_keys_item(arena, spec->ssh_keys));
    }
    EACH (set, spec->sets) {
        PUSH(arena, &out->items, tir_plan_item(arena, &set->type));
        const struct item image = tir_image_item(arena, &set->image);
        if (*image.value) {
            PUSH(arena, &out->items, image);
        }
    }
}
