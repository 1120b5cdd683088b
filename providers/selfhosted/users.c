#include "selfhosted/users.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/shell.h"
#include "selfhosted/items.h"

enum {
    PASSWD_NAME,
    PASSWD_UID = 2,
    PASSWD_GID,
    PASSWD_HOME = 5,
    PASSWD_FIELDS = 7
};
enum {
    GROUP_MEMBERS = 3
};

const char *users_homes(const struct spec *spec)
{
    EACH (volume, spec->volumes) {
        if (volume->homes) {
            return volume->mount;
        }
    }
    return NULL;
}

static struct item make_user(struct arena *arena, const char *name, const char *uid,
                             const char *gid, const char *home, struct strings groups,
                             const struct item *keys)
{
    strings_sort_unique(&groups);
    const char *list = strings_join(arena, groups, ",");
    SCOPED(json_t) *json =
        json_pack("{so so so so so}", "uid", json_from_text(uid), "gid", json_from_text(gid),
                  "home", json_from_text(home), "groups", json_from_text(list), "keys",
                  json_from_text(keys ? keys->value : ""));
    return (struct item){
        .subject = SUBJECT_USER,
        .id = name,
        .label = name,
        .value = json_to_text(arena, json),
        .shown =
            strf(arena, "uid %s, gid %s, home %s%s%s%s%s", uid, gid, home,
                 groups.len ? ", in " : "", list, keys ? ", keys " : "", keys ? keys->shown : ""),
    };
}

struct item user_item(struct arena *arena, const struct spec *spec, const struct user *user,
                      bool with_keys)
{
    const struct item keys = keys_item(arena, user->ssh_keys);
    return make_user(arena, user->name, strf(arena, "%" PRId64, user->uid),
                     strf(arena, "%" PRId64, user->gid < 0 ? user->uid : user->gid),
                     strf(arena, "%s/%s", text_or(users_homes(spec), "/home"), user->name),
                     strings_copy(arena, user->groups),
                     with_keys && user->ssh_keys.len ? &keys : NULL);
}

/* The lines of passwd or group, by name, each as its fields. Empty fields count. */
static struct map read_table(struct arena *arena, const char *text)
{
    struct map table = { 0 };
    struct strings lines = strings_split(arena, text, "\n");
    EACH (line, lines) {
        struct strings *fields = NEW(arena, struct strings);
        char *rest = text_dup(arena, *line);
        while (rest) {
            PUSH(arena, fields, strsep(&rest, ":"));
        }
        map_put(arena, &table, fields->items[0], fields);
    }
    return table;
}

static struct strings groups_held(struct arena *arena, const struct map *groups, const char *user,
                                  struct strings recorded)
{
    struct strings held = { 0 };
    EACH (name, recorded) {
        const struct strings *group = map_get(groups, *name);
        if (group && group->len > GROUP_MEMBERS &&
            strings_contain(strings_split(arena, group->items[GROUP_MEMBERS], ","), user)) {
            PUSH(arena, &held, *name);
        }
    }
    return held;
}

bool user_items_read(struct arena *arena, const struct reply *reply, struct items *items)
{
    const struct map accounts = read_table(arena, reply_text(reply, "passwd"));
    const struct map groups = read_table(arena, reply_text(reply, "group"));
    struct strings expired = strings_split(arena, reply_text(reply, "expired"), "\n");
    struct strings records = strings_split(arena, reply_text(reply, "users"), "\n");
    EACH (record, records) {
        struct strings words = strings_split(arena, *record, " ,");
        const struct strings *account = words.len ? map_get(&accounts, words.items[0]) : NULL;
        if (!account || account->len < PASSWD_FIELDS || strings_contain(expired, words.items[0])) {
            continue;
        }
        const char *name = account->items[PASSWD_NAME];
        const struct section *file = reply_section(reply, strf(arena, "keys of %s", name));
        if (file && file->status) {
            return false;
        }
        struct items keys = { 0 };
        keys_item_read(arena, file ? file->text : NULL, &keys);
        struct strings recorded = { words.items + 1, words.len - 1, 0 };
        PUSH(arena, items,
             make_user(arena, name, account->items[PASSWD_UID], account->items[PASSWD_GID],
                       account->items[PASSWD_HOME], groups_held(arena, &groups, name, recorded),
                       keys.items));
    }
    return true;
}

void user_call_set(struct script *script, const struct item *item)
{
    struct arena *arena = script->body.arena;
    SCOPED(json_t) *json = json_loads(item->value, 0, NULL);
    shell_call(&script->body,
               ARGV("user_set", item->id, json_get_text(arena, json, "uid"),
                    json_get_text(arena, json, "gid"), json_get_text(arena, json, "home"),
                    json_get_text(arena, json, "groups"), json_get_text(arena, json, "keys")));
}
