#include "selfhosted/removed_keys.h"

#include "base/digest.h"
#include "base/shell.h"
#include "selfhosted/connection.h"
#include "selfhosted/items.h"
#include "selfhosted/users.h"
#include "slurm/hostlist.h"

struct user_key {
    const char *name; /* "USER FINGERPRINT" */
    const char *user;
    bool given;           /* a host has had it, and the spec has yet to drop it from its user */
    struct strings hosts; /* those that may have sessions of it that must end; sorted */
    const char *removal;  /* a random word; hosts keep their records of this removal under it */

    /* Not on record. */
    bool wanted;
    bool awaits_removal; /* a host that is to lose it still has it, so it can open new sessions */
};

struct key_list {
    struct strings names;
    struct map by_name; /* to struct user_key */
    const char *record; /* as the controller has it; NULL if it could not be read */
};

static struct user_key *find_or_add(struct arena *arena, struct key_list *list, const char *user,
                                    const char *fingerprint)
{
    const char *name = strf(arena, "%s %s", user, fingerprint);
    struct user_key *key = MAP_ENTRY(arena, &list->by_name, name, struct user_key);
    if (!key->name) {
        *key = (struct user_key){ .name = name, .user = user };
        PUSH(arena, &list->names, name);
    }
    return key;
}

void removed_keys_read(struct connection *connection, struct arena *arena,
                       const struct reply *reply)
{
    const struct section *file = reply_section(reply, "given-keys");
    struct key_list *list = connection->snapshot->keys = NEW(arena, struct key_list);
    list->record = !file ? "" : file->status ? NULL : file->text;
    const struct strings lines = strings_split(arena, list->record, "\n");
    EACH (line, lines) {
        const struct strings words = strings_split(arena, *line, " ");
        struct error damaged;
        if (words.len >= 2) {
            struct user_key *key = find_or_add(arena, list, words.items[0], words.items[1]);
            key->given |=
                words.len == 2 || hostlist_expand(arena, words.items[2], &key->hosts, &damaged) < 0;
            key->removal = words.len > 3 ? words.items[3] : key->removal;
        }
    }
}

static void call_record(struct key_list *list, struct script *script)
{
    struct arena *arena = script->body.arena;
    struct buf record = { .arena = arena };
    strings_sort_unique(&list->names);
    EACH (name, list->names) {
        const struct user_key *key = map_get(&list->by_name, *name);
        if (key->given) {
            buf_printf(&record, "%s\n", *name);
        }
        if (key->hosts.len) {
            buf_printf(&record, "%s %s %s\n", *name, hostlist_fold(arena, key->hosts),
                       key->removal);
        }
    }
    if (!text_equal(buf_text(&record), list->record)) {
        shell_call(&script->body, ARGV("record_list", "given-keys", buf_text(&record)));
    }
}

struct key_refs {
    VEC(struct user_key *);
};

/* The keys in the host's items. A plain worker has no user's keys, as they are not read there. */
static struct key_refs keys_on(const struct connection *connection, struct arena *arena,
                               const struct host *host)
{
    struct key_refs keys = { 0 };
    EACH (item, host->items) {
        bool of_user =
            item->subject == SUBJECT_USER && connection_host_had_keys(connection, host->name);
        if (!of_user && item->subject != SUBJECT_KEYS) {
            continue;
        }
        const struct strings lines = strings_split(
            arena, of_user ? user_item_field(arena, item, "keys") : item->value, "\n");
        EACH (line, lines) {
            const char *fingerprint = ssh_key_fingerprint(arena, key_line_base64(arena, *line));
            if (fingerprint) {
                PUSH(arena, &keys,
                     find_or_add(arena, connection->snapshot->keys, of_user ? item->id : "root",
                                 fingerprint));
            }
        }
    }
    return keys;
}

static void compare_with_spec(const struct connection *connection, struct arena *arena,
                              const struct state *observed, const struct state *desired)
{
    EACH (host, desired->hosts) {
        if (host->roles != ROLE_WORKER) {
            const struct key_refs keys = keys_on(connection, arena, host);
            EACH (key, keys) {
                (*key)->wanted = true;
            }
        }
    }
    EACH (host, observed->hosts) {
        const struct key_refs keys = keys_on(connection, arena, host);
        EACH (each, keys) {
            struct user_key *key = *each;
            key->given = true;
            if (!key->wanted || host->former) {
                key->awaits_removal = true;
                PUSH(arena, &key->hosts, host->name);
            }
        }
    }
}

/* Of all hosts, if the spec has dropped the key. Else only a former host has lost it. */
static void update_hosts(const struct connection *connection, struct arena *arena,
                         const struct state *observed, const struct state *desired,
                         struct user_key *key)
{
    struct strings listed = key->hosts;
    bool is_dropped_now = key->given && !key->wanted;
    hostlist_sort(&listed);
    /* A removed user loses all their processes anyway, unless they return before that is done. */
    bool user_is_removed =
        !text_equal(key->user, "root") && !user_find(connection->spec, key->user);
    key->given = (key->wanted || user_is_removed) && (key->given || listed.len);
    key->hosts = (struct strings){ 0 };
    if ((!is_dropped_now && !listed.len) || user_is_removed) {
        return;
    }
    EACH (host, observed->hosts) {
        bool is_ours = host->former || host->stage || state_host(desired, host->name);
        bool is_reached = host->roles != ROLE_WORKER || connection->layout.reaches_workers;
        if (is_ours && is_reached && !host->asleep && (host->former || !key->wanted) &&
            (is_dropped_now || hostlist_has(listed, host->name))) {
            PUSH(arena, &key->hosts, host->name);
        }
    }
    hostlist_sort(&key->hosts);
}

void removed_keys_settle(struct connection *connection, struct arena *arena, struct state *observed,
                         const struct state *desired, struct script *script)
{
    struct key_list *list = connection->snapshot->keys;
    if (!list || !list->record || observed->presence != PRESENT || desired->presence == ABSENT) {
        return;
    }
    compare_with_spec(connection, arena, observed, desired);
    EACH (name, list->names) {
        struct user_key *key = map_get(&list->by_name, *name);
        update_hosts(connection, arena, observed, desired, key);
        if (key->hosts.len && (key->awaits_removal || !key->removal)) {
            key->removal = strf(arena, "key-%s", random_hex(arena, 12));
        }
        for (size_t i = 0; !key->awaits_removal && i < key->hosts.len; i++) {
            struct host *host = state_host(observed, key->hosts.items[i]);
            host->revoked_sessions = !host->unreachable;
        }
    }
    call_record(list, script);
}

void removed_keys_call_end(const struct connection *connection, struct script *script)
{
    const struct key_list *list = connection->snapshot->keys;
    struct buf due = { .arena = script->body.arena };
    EACH (name, list->names) {
        const struct user_key *key = map_get(&list->by_name, *name);
        if (!key->awaits_removal && hostlist_has(key->hosts, script->host)) {
            buf_printf(&due, "%s %s\n", *name, key->removal);
        }
    }
    shell_call(&script->body, ARGV("try", "end_sessions", buf_text(&due)));
}

struct outcome removed_keys_operate(struct connection *connection, struct arena *arena,
                                    const struct operation *operation)
{
    struct scripts scripts = { 0 };
    EACH (host, operation->nodes) {
        struct script script = script_new(arena, *host, 0);
        removed_keys_call_end(connection, &script);
        shell_call(&script.body, ARGV("end_tries"));
        PUSH(arena, &scripts, script);
    }
    const struct reply *replies = remote_run_all(connection, arena, scripts);
    struct map cleared = { 0 };
    for (const struct reply *reply = replies; reply < replies + scripts.len; reply++) {
        connection->logs_in_anew |= reply_text(reply, "own-key") != NULL;
        if (reply->kind == REPLY_OK) {
            map_put(arena, &cleared, reply->host, reply);
        }
    }
    struct key_list *list = connection->snapshot->keys;
    EACH (name, list->names) {
        struct user_key *key = map_get(&list->by_name, *name);
        size_t left = 0;
        EACH (host, key->hosts) {
            if (key->awaits_removal || !map_get(&cleared, *host)) {
                key->hosts.items[left++] = *host;
            }
        }
        key->hosts.len = left;
    }
    struct script record = script_new(arena, NULL, 0);
    call_record(list, &record);
    const struct outcome recorded = record.body.len ? on_controller(connection, arena, record)
                                                    : (struct outcome){ .result = RESULT_DONE };
    return recorded.result == RESULT_DONE ? replies_outcome(arena, replies, scripts.len) : recorded;
}
