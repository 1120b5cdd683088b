/*
 * A copy's `accounting`. It is the spec's, with two additions: empty stand-ins for the QOS and
 * accounts that only the real database has, and associations for the user who runs every job.
 */
#include "rehearse/copier.h"
#include "rehearse/sandbox.h"
#include "slurm/accounting.h"

/* The accounts that the checks' options name. */
static struct strings accounts_of_checks(struct arena *arena, const struct spec *spec)
{
    struct strings names = { 0 };
    EACH (check, spec->checks) {
        const struct strings words = strings_split(arena, check->options, " \t=");
        for (size_t i = 0; i < words.len; i++) {
            bool apart =
                text_equal(words.items[i], "-A") || text_equal(words.items[i], "--account");
            const char *name =
                apart && i + 1 < words.len ? words.items[i + 1] : text_after(words.items[i], "-A");
            if (text_or(name, NULL)) {
                PUSH(arena, &names, text_lower(arena, name));
            }
        }
    }
    return names;
}

/* The QOS or accounts that the spec names, but neither declares nor gets from Slurm. Sorted. */
static struct strings undeclared(struct arena *arena, const struct spec *spec,
                                 enum record_kind kind)
{
    bool is_qos = kind == RECORD_QOS;
    struct strings named = is_qos ? (struct strings){ 0 } : accounts_of_checks(arena, spec);
    EACH (partition, spec->conf.partitions) {
        strings_append(arena, &named,
                       is_qos ? partition_named_qos(arena, partition)
                              : partition_named_accounts(arena, partition));
    }
    const struct records records =
        spec->accounting ? spec->accounting->records : (struct records){ 0 };
    EACH (record, records) {
        if (is_qos) {
            strings_append(arena, &named, record_named_qos(arena, *record));
        } else if (record_parent(*record)) {
            PUSH(arena, &named, record_parent(*record));
        }
    }
    for (size_t i = 0; !is_qos && i < spec->reservations.len; i++) {
        strings_append(arena, &named,
                       reservation_named_accounts(arena, &spec->reservations.items[i]));
    }
    struct strings names = { 0 };
    EACH (each, named) {
        const char *name = text_lower(arena, *each);
        bool built_in = text_equal(name, is_qos ? "normal" : ROOT_ACCOUNT) ||
                        text_equal(name, "all") || text_equal(name, "n/a");
        if (!built_in && !accounting_find(spec->accounting, kind, name)) {
            PUSH(arena, &names, name);
        }
    }
    strings_sort_unique(&names);
    return names;
}

/* The map under this key, made if it is missing. It is borrowed. */
static json_t *table(json_t *accounting, const char *key)
{
    if (!json_is_object(json_object_get(accounting, key))) {
        json_object_set_new(accounting, key, json_object());
    }
    return json_object_get(accounting, key);
}

/*
 * Portals add accounts at any time, so each gets a stand-in. But where a spec declares the QOS, one
 * that the change names and nothing declares is most likely misspelt, and is left for Slurm to
 * miss.
 */
static void add_stand_ins(const struct copier *copier, enum record_kind kind, json_t *records)
{
    struct arena *arena = copier->arena;
    const struct spec *base = copier->request->base;
    bool only_old = kind == RECORD_QOS && base && json_object_size(records);
    const struct strings names = undeclared(arena, copier->spec, kind);
    const struct strings old = only_old ? undeclared(arena, base, kind) : names;
    EACH (name, names) {
        if (strings_contain(old, *name)) {
            json_object_set_new(records, *name, json_object());
            copier_note(copier, TRIAL_STOOD_IN,
                        strf(arena, "%s %s", kind == RECORD_QOS ? "QOS" : "account", *name), *name,
                        "not in the spec, so an empty one was made");
        }
    }
}

/* The sandbox's user runs every check, so it gets the accounts of root and each check's user. */
static json_t *check_user(const struct copier *copier)
{
    struct arena *arena = copier->arena;
    const struct spec *spec = copier->spec;
    struct strings users = strings_split(arena, "root", " ");
    const char *built_in_user = "root";
    EACH (check, spec->checks) {
        PUSH(arena, &users, text_or(check->user, "root"));
        built_in_user =
            text_equal(check->name, BUILT_IN_CHECK) ? text_or(check->user, "root") : built_in_user;
    }
    struct strings accounts = accounts_of_checks(arena, spec);
    const struct record *own = accounting_find(spec->accounting, RECORD_USER, built_in_user);
    const char *usual = own ? own->values[ACCT_DEFAULT_ACCOUNT] : NULL;
    const struct records records =
        spec->accounting ? spec->accounting->records : (struct records){ 0 };
    EACH (each, records) {
        const struct record *record = *each;
        if (record->kind == RECORD_MEMBER && strings_contain(users, record->name)) {
            PUSH(arena, &accounts, record->account);
            bool is_first = !usual && text_equal(record->name, built_in_user) &&
                            !text_equal(built_in_user, "root");
            usual = is_first ? record->account : usual;
        }
    }
    usual = strings_contain(accounts, usual) ? usual : ROOT_ACCOUNT;
    PUSH(arena, &accounts, ROOT_ACCOUNT);
    strings_sort_unique(&accounts);
    return json_pack("{so ss}", "accounts", json_from_strings(accounts), "defaultAccount", usual);
}

json_t *copy_accounting(const struct copier *copier, const json_t *real)
{
    json_t *accounting = json_is_object(real) ? json_deep_copy(real) : json_object();
    add_stand_ins(copier, RECORD_QOS, table(accounting, "qos"));
    add_stand_ins(copier, RECORD_ACCOUNT, table(accounting, "accounts"));
    json_object_set_new(table(accounting, "users"), SANDBOX_USER, check_user(copier));
    return accounting;
}
