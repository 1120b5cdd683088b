#include "selfhosted/access.h"

#include "base/json.h"
#include "base/shell.h"
#include "remote/remote.h"
#include "selfhosted/connection.h"
#include "selfhosted/items.h"
#include "selfhosted/removed_keys.h"
#include "selfhosted/users.h"
#include "slurm/hostlist.h"

#define RECORD_LOGIN "login"
#define RECORD_NODE "node"

/*
 * Release 0.1.0 kept no records of hosts. For its clusters, take the controllers and login nodes
 * from the last applied spec, which the state folder may have.
 */
static struct strings records_from_last_spec(const struct connection *connection,
                                             struct arena *arena)
{
    SCOPED(json_t) *spec = json_loads(text_or(connection->context->last_spec, ""), 0, NULL);
    const json_t *provider = json_object_get(spec, "provider");
    struct strings hosts[2] = { 0 };
    struct strings lines = { 0 };
    const char *const keys[] = { "controller", "login" };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *list = json_get_text(arena, provider, keys[i]);
        struct error malformed;
        if (list && hostlist_expand(arena, list, &hosts[i], &malformed) < 0) {
            return (struct strings){ 0 };
        }
        EACH (host, hosts[i]) {
            PUSH(arena, &lines, strf(arena, "%s " RECORD_LOGIN, *host));
        }
    }
    return strings_contain(hosts[0], connection_controller(connection)) ? lines
                                                                        : (struct strings){ 0 };
}

void access_read_records(struct connection *connection, struct arena *arena,
                         const struct reply *reply, struct state *observed)
{
    connection->snapshot->access_records = connection->snapshot->identities = (struct map){ 0 };
    connection->snapshot->recorded = (struct strings){ 0 };
    struct strings lines = strings_split(arena, reply_text(reply, "host-records"), "\n");
    bool unwritten =
        !lines.len && observed->presence == PRESENT && reply_text(reply, "host-records");
    lines = unwritten ? records_from_last_spec(connection, arena) : lines;
    EACH (line, lines) {
        struct strings words = strings_split(arena, *line, " ");
        if (words.len >= 2) {
            struct access_record *record = NEW(arena, struct access_record);
            record->is_node = text_equal(words.items[1], RECORD_NODE);
            record->unwritten = unwritten;
            record->address = words.len > 2 ? words.items[2] : NULL;
            map_put(arena, &connection->snapshot->access_records, words.items[0], record);
            PUSH(arena, &connection->snapshot->recorded, words.items[0]);
            if (!record->is_node && !map_get(&connection->snapshot->had_keys, words.items[0])) {
                const char *name = text_dup(connection->arena, words.items[0]);
                map_put(connection->arena, &connection->snapshot->had_keys, name, name);
            }
        }
    }
    observed->seen->inherited = strings_split(arena, reply_text(reply, "inherited"), "\n");
    removed_keys_read(connection, arena, reply);
}

bool access_host_is_alias(const struct connection *connection, const struct state *desired,
                          const char *host)
{
    const char *identity = map_get(&connection->snapshot->identities, host);
    for (size_t i = 0; identity && i < desired->hosts.len; i++) {
        if (text_equal(identity,
                       map_get(&connection->snapshot->identities, desired->hosts.items[i].name))) {
            return true;
        }
    }
    return false;
}

static void call_record(const struct connection *connection, struct script *script,
                        const char *host, const char *kind)
{
    const char *address = text_or(map_get(&connection->addresses, host), "");
    shell_call(&script->body,
               ARGV("record_host", host, strf(script->body.arena, "%s %s", kind, address)));
}

void access_call_record_node(const struct connection *connection, struct script *script,
                             const char *node)
{
    call_record(connection, script, node, RECORD_NODE);
}

void access_call_record_inherited(struct script *script, struct strings inherited)
{
    shell_call(&script->body,
               ARGV("record_list", "inherited", strings_join(script->body.arena, inherited, "\n")));
}

/*
 * Lists the access that an item grants, such as "volume /data", "user mei", "key of mei AAAA...".
 */
static struct strings item_grants(struct arena *arena, const struct item *item)
{
    struct strings grants = { 0 };
    if (!item) {
        return grants;
    }
    const char *keys = item->subject == SUBJECT_KEYS ? item->value : NULL;
    if (item->subject == SUBJECT_VOLUME && item->condition != ITEM_PLAIN_FOLDER) {
        PUSH(arena, &grants, strf(arena, "volume %s", item->id));
    } else if (item->subject == SUBJECT_USER) {
        PUSH(arena, &grants, strf(arena, "user %s", item->id));
        struct strings groups = strings_split(arena, user_item_field(arena, item, "groups"), ",");
        EACH (group, groups) {
            PUSH(arena, &grants, strf(arena, "group of %s %s", item->id, *group));
        }
        keys = user_item_field(arena, item, "keys");
    }
    struct strings lines = strings_split(arena, keys, "\n");
    EACH (line, lines) {
        PUSH(arena, &grants,
             strf(arena, "key of %s %s", item->subject == SUBJECT_KEYS ? "root" : item->id,
                  key_line_base64(arena, *line)));
    }
    return grants;
}

static struct strings state_grants(struct arena *arena, const struct state *state)
{
    struct strings grants = { 0 };
    struct map seen = { 0 };
    EACH (host, state->hosts) {
        EACH (item, host->items) {
            const char *key = strf(arena, "%s\n%s", item->id, item->value);
            if (!map_get(&seen, key)) {
                map_put(arena, &seen, key, key);
                strings_append(arena, &grants, item_grants(arena, item));
            }
        }
    }
    strings_sort_unique(&grants);
    return grants;
}

static bool has_access_items(const struct host *host)
{
    EACH (item, host->items) {
        if (item->subject != SUBJECT_VOLUME && item->subject != SUBJECT_IMAGE) {
            return true;
        }
    }
    return false;
}

/*
 * Drops the former hosts that have no key or user of ours, from the state and from the records.
 * Also records each login node and controller that is not on record yet.
 */
static void forget_clean_hosts(const struct connection *connection, struct arena *arena,
                               struct state *observed, const struct state *desired,
                               struct script *script)
{
    struct hosts kept = { 0 };
    EACH (host, observed->hosts) {
        const struct access_record *record =
            map_get(&connection->snapshot->access_records, host->name);
        bool clean = host->former && !host->stage && !host->unreachable && !host->unread &&
                     !(host->unknown & (1U << SUBJECT_KEYS | 1U << SUBJECT_USER)) &&
                     !has_access_items(host) && !host->revoked_sessions;
        bool is_back = record && record->is_node && !host->former && host->stage == STAGE_PREPARED;
        if (clean || (host->former && access_host_is_alias(connection, desired, host->name))) {
            shell_call(&script->body, ARGV("record_host", host->name));
            continue;
        }
        if ((record && record->unwritten) ||
            (host->roles != ROLE_WORKER && (!record || record->is_node))) {
            call_record(connection, script, host->name, RECORD_LOGIN);
        } else if (is_back && state_host(desired, host->name)) {
            shell_call(&script->body, ARGV("record_host", host->name));
        }
        PUSH(arena, &kept, *host);
    }
    observed->hosts = kept;
    state_index(arena, observed);
}

int access_settle(struct connection *connection, struct arena *arena, struct state *observed,
                  const struct state *desired, struct error *err)
{
    struct script script = script_new(arena, NULL, 0);
    removed_keys_settle(connection, arena, observed, desired, &script);
    forget_clean_hosts(connection, arena, observed, desired, &script);
    struct strings found =
        observed->presence == FOREIGN ? state_grants(arena, observed) : observed->seen->inherited;
    if (found.len) {
        observed->seen->inherited = strings_without(arena, found, state_grants(arena, desired));
    }
    if (observed->seen->inherited.len != found.len) {
        access_call_record_inherited(&script, observed->seen->inherited);
    }
    /* Write now, so that a host is on record before any operation gives it a key or user. */
    bool is_ours = observed->presence == PRESENT || observed->presence == FORMING;
    if (!script.body.len || !connection->context->writing || !is_ours ||
        desired->presence == ABSENT) {
        return 0;
    }
    const struct outcome outcome = on_controller(connection, arena, script);
    return outcome.result == RESULT_DONE
               ? 0
               : fail(err, outcome.result == RESULT_FAILED ? ERR_PROVIDER : ERR_UNREACHABLE,
                      "cannot write our records of hosts: %s", outcome.detail);
}

void access_mark_method(struct arena *arena, const struct state *from, const struct step *step,
                        struct method *method)
{
    struct strings lost = strings_without(arena, item_grants(arena, step->old_item),
                                          item_grants(arena, step->new_item));
    method->revokes |=
        (lost.len && step->subject != SUBJECT_VOLUME) || step->subject == SUBJECT_SESSIONS;
    method->inherited = strings_without(arena, lost, state_seen(from)->inherited).len < lost.len;
}
