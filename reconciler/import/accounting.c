#include "import/accounting.h"

#include "import/importer.h"
#include "spec/accounting.h"
#include "yaml/write.h"

struct accounting_writer {
    struct arena *arena;
    const struct accounting *accounting;
    struct import_notes *notes;
    struct buf out;
    struct map members;  /* by account: a struct records, sorted by user */
    struct map accounts; /* by lower-case user: the struct strings of their imported accounts */
    bool lists_users;
};

static int compare_records(const void *left, const void *right)
{
    return strcmp((*(struct record *const *)left)->id, (*(struct record *const *)right)->id);
}

/* What a spec can hold */

static bool name_fits(struct arena *arena, const char *section, const char *name)
{
    const struct type *type = import_field_type(&type_accounting, section)->name;
    return type->parse(arena, type, name, &(const char *){ NULL });
}

static bool value_fits(struct arena *arena, enum record_key key, const char *value)
{
    return !strchr(value, '|') &&
           text_equal(record_value_parse(arena, record_keys[key].type, value), value);
}

/* The first thing about the record that no spec can say, or NULL. Free text is just left out. */
static const char *misfit(struct arena *arena, const struct record *record)
{
    const bool is_user = record->kind == RECORD_MEMBER || record->kind == RECORD_USER;
    if (!name_fits(arena, is_user ? "users" : "accounts", record->name)) {
        return "name";
    }
    if (record->partition && (!name_fits(arena, "accounts", record->partition) ||
                              text_equal_nocase(record->partition, EVERY_PARTITION))) {
        return "partition";
    }
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        if (record->values[key] && record_keys[key].type != ACCT_TYPE_TEXT &&
            !value_fits(arena, key, record->values[key])) {
            return record_keys[key].key;
        }
    }
    return NULL;
}

/* Warns if it does not. `with` is what else is then left out. */
static bool fits(struct accounting_writer *writer, const struct record *record, const char *with)
{
    const char *what = misfit(writer->arena, record);
    if (what) {
        PUSH(writer->arena, writer->notes,
             { true, strf(writer->arena, "left out %s%s: no spec can have its %s",
                          record_describe(writer->arena, record), with, what) });
    }
    return !what;
}

static bool lineage_fits(const struct accounting_writer *writer, struct record *account)
{
    SCOPED_ARENA(scratch);
    const struct records lineage = accounting_lineage(scratch, writer->accounting, account);
    EACH (above, lineage) {
        if (misfit(scratch, *above) && !text_equal((*above)->name, ROOT_ACCOUNT)) {
            return false;
        }
    }
    return text_equal(lineage.items[lineage.len - 1]->name, ROOT_ACCOUNT);
}

/* Writing */

/* Slurm fills in a description and an organization, which say nothing. */
static bool is_worth_writing(const struct accounting_writer *writer, const struct record *record,
                             enum record_key key)
{
    const char *value = record->values[key];
    if (!value || record_keys[key].type != ACCT_TYPE_TEXT) {
        return value != NULL;
    }
    const char *parent = record->values[ACCT_PARENT];
    return value_fits(writer->arena, key, value) && !text_equal(record->name, ROOT_ACCOUNT) &&
           !text_equal(value, key == ACCT_ORGANIZATION && parent ? parent : record->name);
}

static void put_value(struct accounting_writer *writer, int depth, enum record_key key,
                      const char *value)
{
    struct arena *arena = writer->arena;
    const struct record_key_row *row = &record_keys[key];
    const struct strings items = strings_split(arena, value, ",");
    if (row->type == ACCT_TYPE_TEXT) {
        yaml_put_text(&writer->out, depth, row->key, value);
    } else if (row->type == ACCT_TYPE_TRES) {
        yaml_put_key(&writer->out, depth, row->key);
        EACH (item, items) {
            const char *amount = strchr(*item, '=');
            yaml_put_text(&writer->out, depth + 1,
                          text_slice(arena, *item, (size_t)(amount - *item)), amount + 1);
        }
    } else {
        yaml_put_list(&writer->out, depth, row->key, items);
    }
}

/* Writes "NAME:" and the record's values. `has_more` if the caller adds keys below it. */
static void put_record(struct accounting_writer *writer, int depth, const char *name,
                       const struct record *record, bool has_more)
{
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        has_more |= is_worth_writing(writer, record, key);
    }
    if (has_more) {
        yaml_put_key(&writer->out, depth, name);
    } else {
        yaml_put_raw(&writer->out, depth, name, "{}");
    }
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        if (is_worth_writing(writer, record, key)) {
            put_value(writer, depth + 1, key, record->values[key]);
        }
    }
}

static bool is_plain(const struct record *member)
{
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        if (member->values[key]) {
            return false;
        }
    }
    return !member->partition;
}

static void put_members(struct accounting_writer *writer, struct records members)
{
    struct strings names = { 0 };
    EACH (member, members) {
        if (is_plain(*member)) {
            PUSH(writer->arena, &names, (*member)->name);
        }
    }
    if (names.len == members.len) {
        yaml_put_list(&writer->out, 3, "users", names);
        return;
    }
    yaml_put_key(&writer->out, 3, "users");
    for (size_t first = 0, end = 0; first < members.len; first = end) {
        const struct record *member = members.items[first];
        while (end < members.len && text_equal_nocase(members.items[end]->name, member->name)) {
            end++;
        }
        if (end == first + 1 && !member->partition) {
            put_record(writer, 4, member->name, member, false);
            continue;
        }
        yaml_put_key(&writer->out, 4, member->name);
        yaml_put_key(&writer->out, 5, "partitions");
        for (size_t i = first; i < end; i++) {
            put_record(writer, 6, text_or(members.items[i]->partition, EVERY_PARTITION),
                       members.items[i], false);
        }
    }
}

/* An account's `users` is its whole list, so it has all of them or none. */
static struct records members_of(struct accounting_writer *writer, const struct record *account)
{
    struct arena *arena = writer->arena;
    const struct records *members =
        MAP_ENTRY(arena, &writer->members, account->name, struct records);
    EACH (member, *members) {
        if (!fits(writer, *member, " and the account's other users")) {
            return (struct records){ 0 };
        }
    }
    EACH (member, *members) {
        struct strings *accounts =
            MAP_ENTRY(arena, &writer->accounts, text_lower(arena, (*member)->name), struct strings);
        if (!accounts->len || accounts->items[accounts->len - 1] != account->name) {
            PUSH(arena, accounts, account->name);
        }
    }
    return *members;
}

static void put_account(struct accounting_writer *writer, struct record *account)
{
    const bool is_root = text_equal(account->name, ROOT_ACCOUNT);
    if (!fits(writer, account, is_root ? "" : " and all beneath it") ||
        !lineage_fits(writer, account)) {
        return;
    }
    const struct records members = members_of(writer, account);
    put_record(writer, 2, account->name, account, members.len > 0);
    if (members.len) {
        writer->lists_users = true;
        put_members(writer, members);
    }
}

/* A user in one account has it as their default, so only an admin level needs an entry then. */
static void put_user(struct accounting_writer *writer, const struct record *user)
{
    const struct strings *accounts =
        map_get(&writer->accounts, text_lower(writer->arena, user->name));
    struct record shown = *user;
    if (!accounts || text_equal(user->name, "root") || !fits(writer, user, "")) {
        return;
    }
    if (accounts->len == 1 || !strings_contain(*accounts, user->values[ACCT_DEFAULT_ACCOUNT])) {
        shown.values[ACCT_DEFAULT_ACCOUNT] = NULL;
    }
    if (!is_plain(&shown)) {
        put_record(writer, 2, user->name, &shown, false);
    }
}

/* Leaves out the heading if no record follows it. */
static void put_section(struct accounting_writer *writer, const char *heading,
                        enum record_kind kind, struct records sorted)
{
    const size_t before = writer->out.len;
    yaml_put_key(&writer->out, 1, heading);
    const size_t empty = writer->out.len;
    EACH (record, sorted) {
        if ((*record)->kind != kind) {
            continue;
        }
        if (kind == RECORD_ACCOUNT) {
            put_account(writer, *record);
        } else if (kind == RECORD_USER) {
            put_user(writer, *record);
        } else if (fits(writer, *record, "")) {
            put_record(writer, 2, (*record)->name, *record, false);
        }
    }
    if (writer->out.len == empty) {
        writer->out.len = before;
        writer->out.data[before] = '\0';
    }
}

const char *import_write_accounting(struct arena *arena, const struct accounting *accounting,
                                    struct import_notes *notes)
{
    struct accounting_writer writer = { arena, accounting, notes, .out.arena = arena };
    struct records sorted = { 0 };
    EACH (record, accounting->records) {
        PUSH(arena, &sorted, *record);
    }
    SORT(&sorted, compare_records);
    EACH (each, sorted) {
        const struct record *record = *each;
        /* Slurm makes this one itself. */
        const bool is_roots = text_equal(record->name, "root") &&
                              text_equal(record->account, ROOT_ACCOUNT) && is_plain(record);
        if (record->kind == RECORD_MEMBER && !is_roots) {
            struct records *members =
                MAP_ENTRY(arena, &writer.members, record->account, struct records);
            PUSH(arena, members, *each);
        }
    }
    buf_puts(&writer.out, "\naccounting:\n");
    put_section(&writer, "qos", RECORD_QOS, sorted);
    put_section(&writer, "accounts", RECORD_ACCOUNT, sorted);
    put_section(&writer, "users", RECORD_USER, sorted);
    if (writer.lists_users) {
        PUSH(arena, notes,
             { false, "an account's `users` is its whole list: remove it from those whose users a "
                      "portal or script adds, or sconverge will remove the new ones" });
    }
    return text_equal(buf_text(&writer.out), "\naccounting:\n") ? "" : buf_text(&writer.out);
}
