#include "selfhosted/item_keys.h"

#include "base/json.h"
#include "selfhosted/items.h"
#include "selfhosted/users.h"

static struct settings user_keys(struct arena *arena, const struct item *item)
{
    const char *uid = user_item_field(arena, item, "uid");
    const char *gid = user_item_field(arena, item, "gid");
    const char *groups = user_item_field(arena, item, "groups");
    const struct ssh_keys keys = key_lines_parse(arena, user_item_field(arena, item, "keys"));
    struct settings settings = { 0 };
    PUSH(arena, &settings, { "uid", uid });
    settings = settings_with(arena, settings, "gid", text_equal(uid, gid) ? NULL : gid);
    settings = settings_with(arena, settings, "groups", text_or(groups, NULL));
    EACH (key, keys) {
        PUSH(arena, &settings, { strf(arena, "sshKeys.%s", key->label), key->key });
    }
    return settings;
}

static struct settings volume_keys(struct arena *arena, const struct item *item)
{
    const struct volume volume = volume_item_parse(arena, item);
    struct settings settings = { 0 };
    settings = settings_with(arena, settings, "type", volume.type);
    settings = settings_with(arena, settings, "source", volume.source);
    settings = settings_with(arena, settings, "mount", volume.mount);
    settings = settings_with(arena, settings, "options", volume.options);
    return settings_with(arena, settings, "readOnly", volume.read_only ? "true" : NULL);
}

struct settings selfhosted_item_keys(struct arena *arena, const struct item *item)
{
    struct settings settings = { 0 };
    if (item->subject == SUBJECT_USER) {
        return user_keys(arena, item);
    }
    if (item->subject == SUBJECT_VOLUME) {
        return volume_keys(arena, item);
    }
    if (item->subject == SUBJECT_KEYS) {
        const struct ssh_keys keys = key_lines_parse(arena, item->value);
        EACH (key, keys) {
            PUSH(arena, &settings, { key->label, key->key });
        }
    } else if (item->subject == SUBJECT_IMAGE) {
        SCOPED(json_t) *json = json_loads(item->value, 0, NULL);
        for (const char *const *key = ARGV("name", "version", "id"); *key; key++) {
            settings = settings_with(arena, settings, *key, json_get_text(arena, json, *key));
        }
    }
    return settings;
}
