#include "selfhosted/users.h"

#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/shell.h"
#include "selfhosted/items.h"
#include "slurm/hostlist.h"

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
    const char *account =
        strf(arena, "uid %s, gid %s, home %s%s%s", uid, gid, home, groups.len ? ", in " : "", list);
    return (struct item){
        .subject = SUBJECT_USER,
        .id = name,
        .label = name,
        .value = json_to_text(arena, json),
        .shown = keys ? strf(arena, "%s, keys %s", account, keys->shown) : account,
        .account = account,
        .groups = groups,
    };
}

struct item user_item(struct arena *arena, const struct spec *spec, const struct user *user,
                      bool with_keys)
{
    const struct item keys = keys_item(arena, user->ssh_keys);
    return make_user(arena, user->name, strf(arena, "%" PRId64, user->uid),
                     strf(arena, "%" PRId64, user->gid < 0 ? user->uid : user->gid),
                     strf(arena, "%s/%s", text_or(spec->homes, "/home"), user->name),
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

const struct user *user_find(const struct spec *spec, const char *name)
{
    EACH (user, spec->users) {
        if (text_equal(user->name, name)) {
            return user;
        }
    }
    return NULL;
}

/* The lines that count as this user's keys on the host. */
static const char *keys_held(struct arena *arena, const struct reply *reply,
                             const struct user *wanted, const char *name, bool keeps_keys,
                             struct host *host)
{
    const struct section *file = reply_section(reply, strf(arena, "keys of %s", name));
    const char *lines = wanted ? keys_item(arena, wanted->ssh_keys).value : NULL;
    const char *text = file ? file->text : NULL;
    if (file && file->status) {
        /* For a user who is being removed this is no problem, since the account is locked. */
        if (wanted && !host->former && !host->unread) {
            host->unread =
                strf(arena, "%s: cannot read the keys of %s: %s", host->name, name, file->errors);
        }
        text = lines;
    }
    return keeps_keys ? text : key_lines_without(arena, text, lines);
}

bool user_items_read(struct arena *arena, const struct reply *reply, const struct spec *spec,
                     bool keeps_keys, struct host *host)
{
    if (reply_section(reply, "users") && !reply_text(reply, "passwd")) {
        host->unread = strf(arena, "%s: `getent passwd` does not answer", host->name);
        return false;
    }
    if (reply_text(reply, "keys-denied") && keeps_keys) {
        return false;
    }
    const struct map accounts = read_table(arena, reply_text(reply, "passwd"));
    const struct map groups = read_table(arena, reply_text(reply, "group"));
    struct strings expired = strings_split(arena, reply_text(reply, "expired"), "\n");
    struct strings records = strings_split(arena, reply_text(reply, "users"), "\n");
    EACH (record, records) {
        struct strings words = strings_split(arena, *record, " ,");
        const struct strings *account = words.len ? map_get(&accounts, words.items[0]) : NULL;
        if (!account || account->len < PASSWD_FIELDS) {
            continue;
        }
        const char *name = account->items[PASSWD_NAME];
        const struct user *wanted = user_find(spec, name);
        /* A locked account counts as missing if it is wanted. Else its removal is unfinished. */
        if (wanted && !host->former && strings_contain(expired, name)) {
            continue;
        }
        if (wanted && host->former && text_equal(name, reply_text(reply, "login-user"))) {
            continue;
        }
        struct items keys = { 0 };
        keys_item_read(arena, keys_held(arena, reply, wanted, name, keeps_keys, host), &keys);
        struct strings recorded = { words.items + 1, words.len - 1, 0 };
        PUSH(arena, &host->items,
             make_user(arena, name, account->items[PASSWD_UID], account->items[PASSWD_GID],
                       account->items[PASSWD_HOME], groups_held(arena, &groups, name, recorded),
                       keys.items));
    }
    return true;
}

const char *user_item_field(struct arena *arena, const struct item *item, const char *field)
{
    SCOPED(json_t) *json = json_loads(item->value, 0, NULL);
    return text_or(json_get_text(arena, json, field), "");
}

static const char *keys_lost(struct arena *arena, const struct item *old, const struct item *new)
{
    return key_lines_without(arena, old ? user_item_field(arena, old, "keys") : NULL,
                             new ? user_item_field(arena, new, "keys") : NULL);
}

void user_call_revoke(struct script *script, const struct spec *spec, const struct item *old,
                      const struct item *new)
{
    struct arena *arena = script->body.arena;
    const char *lost = keys_lost(arena, old, new);
    if (!new) {
        shell_call(&script->body,
                   ARGV("try", "user_remove", old->id, lost, user_find(spec, old->id) ? "1" : "0"));
        return;
    }
    shell_call(&script->body,
               ARGV("try", "leave_groups", new->id, user_item_field(arena, new, "groups")));
    if (*lost) {
        shell_call(&script->body, ARGV("try", "edit_user_keys", new->id, "keys_revoke", lost));
    }
    /* If the key that we log in with is replaced, the new one is needed for the test login. */
    const char *gained = keys_lost(arena, new, old);
    if (*lost && *gained) {
        shell_call(&script->body, ARGV("try", "edit_user_keys", new->id, "keys_plus", gained));
    }
}

const char *user_step_note(struct arena *arena, const struct spec *spec, const struct step *step)
{
    if (step->verb != VERB_REMOVE) {
        return *keys_lost(arena, step->old_item, step->new_item) ? "ends a removed key's sessions"
                                                                 : NULL;
    }
    const char *where = user_find(spec, step->target)
                            ? strf(arena, "only on %s: ", hostlist_fold(arena, step->nodes))
                            : "";
    return strf(arena, "%slocks the account; ends its sessions; keeps its home", where);
}

void user_call_set(struct script *script, const struct item *new)
{
    struct arena *arena = script->body.arena;
    shell_call(&script->body,
               ARGV("user_set", new->id, user_item_field(arena, new, "uid"),
                    user_item_field(arena, new, "gid"), user_item_field(arena, new, "home"),
                    user_item_field(arena, new, "groups"), user_item_field(arena, new, "keys")));
}

void user_call_undo(struct script *script, const struct item *old, const struct item *new)
{
    const char *lost = keys_lost(script->body.arena, old, new);
    if (*lost && new) {
        shell_call(&script->body, ARGV("restore_login_keys", new->id, lost));
    }
}
