#include "slurm/accounting.h"

#include <ctype.h>
#include <stdio.h>

enum {
    LONGEST_ID = 1024 /* slurmdbd keeps at most 255 bytes of each name */
};

static void write_id(char id[LONGEST_ID], enum record_kind kind, const char *name,
                     const char *account, const char *partition)
{
    static const char *const kinds[] = { "qos", "account", "member", "user" };
    snprintf(id, LONGEST_ID, "%s %s%s%s%s%s", kinds[kind], text_or(account, ""), account ? " " : "",
             name, partition ? " " : "", text_or(partition, ""));
    for (char *at = id; *at; at++) {
        *at = (char)tolower((unsigned char)*at);
    }
}

struct record *record_new(struct arena *arena, enum record_kind kind, const char *name,
                          const char *account, const char *partition)
{
    char id[LONGEST_ID];
    write_id(id, kind, name, account, partition);
    struct record *record = NEW(arena, struct record);
    record->kind = kind;
    record->name = kind == RECORD_QOS || kind == RECORD_ACCOUNT ? text_lower(arena, name) : name;
    record->account = account ? text_lower(arena, account) : NULL;
    record->partition = partition;
    record->id = text_dup(arena, id);
    return record;
}

const char *record_default(const struct record *record, enum record_key key)
{
    static const char *const defaults[ACCT_KEY_COUNT] = {
        [ACCT_PARENT] = ROOT_ACCOUNT, [ACCT_FAIRSHARE] = "1",          [ACCT_GRACE_TIME] = "0",
        [ACCT_USAGE_FACTOR] = "1",    [ACCT_PREEMPT_MODE] = "cluster", [ACCT_ADMIN_LEVEL] = "none",
    };
    return record->kind == RECORD_QOS && key == ACCT_PRIORITY ? "0" : defaults[key];
}

void record_set(struct record *record, enum record_key key, const char *value)
{
    bool is_default = text_equal(value, record_default(record, key));
    record->values[key] = is_default ? NULL : text_or(value, NULL);
}

const char *record_parent(const struct record *record)
{
    if (record->kind == RECORD_ACCOUNT && !text_equal(record->name, ROOT_ACCOUNT)) {
        return text_or(record->values[ACCT_PARENT], ROOT_ACCOUNT);
    }
    return record->account;
}

const char *record_describe(struct arena *arena, const struct record *record)
{
    static const char *const kinds[] = { "QOS", "account", "user", "user" };
    return strf(arena, "%s %s%s%s%s%s", kinds[record->kind], record->name,
                record->account ? " in " : "", text_or(record->account, ""),
                record->partition ? " on partition " : "", text_or(record->partition, ""));
}

struct strings record_list(struct arena *arena, const struct record *record, enum record_key key)
{
    return strings_split(arena, record ? record->values[key] : NULL, ",");
}

struct strings record_named_qos(struct arena *arena, const struct record *record)
{
    struct strings names = record_list(arena, record, ACCT_QOS);
    EACH (name, names) {
        *name += **name == '+' || **name == '-';
    }
    strings_append(arena, &names, record_list(arena, record, ACCT_DEFAULT_QOS));
    strings_append(arena, &names, record_list(arena, record, ACCT_PREEMPT));
    strings_sort_unique(&names);
    return names;
}

static struct strings partition_names(struct arena *arena, const struct conf_partition *partition,
                                      const char *const *keys)
{
    struct strings names = { 0 };
    for (; partition && *keys; keys++) {
        const char *value = text_or(settings_get(partition->settings, *keys), "");
        strings_append(arena, &names, strings_split(arena, text_lower(arena, value), ", "));
    }
    return names;
}

struct strings partition_named_qos(struct arena *arena, const struct conf_partition *partition)
{
    return partition_names(arena, partition, ARGV("QOS", "AllowQos", "DenyQos"));
}

struct strings partition_named_accounts(struct arena *arena, const struct conf_partition *partition)
{
    return partition_names(arena, partition, ARGV("AllowAccounts", "DenyAccounts"));
}

static bool same_users(const char *one, const char *other)
{
    SCOPED_ARENA(scratch);
    struct strings a = strings_split(scratch, text_lower(scratch, one), ",");
    struct strings b = strings_split(scratch, text_lower(scratch, other), ",");
    strings_sort_unique(&a);
    strings_sort_unique(&b);
    return strings_equal(a, b);
}

bool record_differs(const struct record *found, const struct record *wanted, enum record_key key)
{
    const char *old = found->values[key];
    const char *new = wanted->values[key];
    if (text_equal(old, new)) {
        return false;
    }
    if (new) {
        return key != ACCT_COORDINATORS || !old || !same_users(old, new);
    }
    /* Slurm gives the root account its QOS, and the user root its admin level. */
    bool of_root = wanted->kind != RECORD_MEMBER && text_equal(wanted->name, "root");
    return record_keys[key].type != ACCT_TYPE_TEXT && key != ACCT_DEFAULT_ACCOUNT &&
           !(of_root && (key == ACCT_QOS || key == ACCT_ADMIN_LEVEL));
}

void accounting_add(struct arena *arena, struct accounting *accounting, struct record *record)
{
    PUSH(arena, &accounting->records, record);
    map_put(arena, &accounting->index, record->id, record);
}

struct accounting *accounting_with(struct arena *arena, const struct accounting *accounting,
                                   struct records records)
{
    struct accounting *copy = NEW(arena, struct accounting);
    copy->under = accounting;
    EACH (record, records) {
        accounting_add(arena, copy, *record);
    }
    return copy;
}

struct record *accounting_get(const struct accounting *accounting, const char *id)
{
    struct record *record = NULL;
    for (; accounting && !record; accounting = accounting->under) {
        record = map_get(&accounting->index, id);
    }
    return record;
}

struct record *accounting_find(const struct accounting *accounting, enum record_kind kind,
                               const char *name)
{
    char id[LONGEST_ID];
    write_id(id, kind, text_or(name, ""), NULL, NULL);
    return accounting_get(accounting, id);
}

struct record *accounting_find_member(const struct accounting *accounting, const char *user,
                                      const char *account, const char *partition)
{
    char id[LONGEST_ID];
    write_id(id, RECORD_MEMBER, text_or(user, ""), text_or(account, ""), partition);
    return accounting_get(accounting, id);
}

struct records accounting_lineage(struct arena *arena, const struct accounting *accounting,
                                  struct record *record)
{
    struct records lineage = { 0 };
    for (; record; record = accounting_find(accounting, RECORD_ACCOUNT, record_parent(record))) {
        EACH (below, lineage) {
            if (*below == record) {
                return lineage;
            }
        }
        PUSH(arena, &lineage, record);
    }
    return lineage;
}

const char *lineage_value(struct records lineage, enum record_key key)
{
    EACH (record, lineage) {
        if ((*record)->values[key]) {
            return (*record)->values[key];
        }
    }
    return NULL;
}

bool lineage_allowed_qos(struct arena *arena, struct records lineage, struct strings *out)
{
    struct strings denied = { 0 };
    bool whole = false;
    *out = (struct strings){ 0 };
    for (size_t i = 0; i < lineage.len && !whole; i++) {
        struct strings names = record_list(arena, lineage.items[i], ACCT_QOS);
        EACH (item, names) {
            const char *name = *item + (**item == '+' || **item == '-');
            whole |= name == *item;
            if (**item == '-') {
                PUSH(arena, &denied, name);
            } else if (!strings_contain(denied, name)) {
                PUSH(arena, out, name);
            }
        }
    }
    strings_sort_unique(out);
    return whole;
}

static bool coordinates_above(struct arena *arena, struct records lineage, const char *user)
{
    for (size_t i = 1; i < lineage.len; i++) {
        if (strings_contain_nocase(record_list(arena, lineage.items[i], ACCT_COORDINATORS), user)) {
            return true;
        }
    }
    return false;
}

void accounting_drop_inherited_coordinators(struct arena *arena, struct accounting *accounting)
{
    EACH (account, accounting->records) {
        if (!(*account)->values[ACCT_COORDINATORS]) {
            continue;
        }
        SCOPED_ARENA(scratch);
        struct records lineage = accounting_lineage(scratch, accounting, *account);
        struct strings listed = record_list(scratch, *account, ACCT_COORDINATORS);
        struct strings own = { 0 };
        EACH (user, listed) {
            if (!coordinates_above(scratch, lineage, *user)) {
                PUSH(scratch, &own, *user);
            }
        }
        record_set(*account, ACCT_COORDINATORS, strings_join(arena, own, ","));
    }
}
