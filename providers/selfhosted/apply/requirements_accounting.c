#include "selfhosted/apply/requirements_accounting.h"

#include "base/shell.h"
#include "slurm/accounting.h"

/* "NAME KEY of partition P" for each name that these keys of the partitions have. */
static struct strings named_records(struct arena *arena, const struct conf *conf,
                                    const char *const *keys)
{
    struct strings lines = { 0 };
    EACH (partition, conf->partitions) {
        for (const char *const *key = keys; *key; key++) {
            struct strings names =
                strings_split(arena, settings_get(partition->settings, *key), ",");
            EACH (name, names) {
                if (!text_equal_nocase(*name, "ALL") && !text_equal(*name, "N/A")) {
                    PUSH(arena, &lines,
                         strf(arena, "%s %s of partition %s", *name, *key, partition->name));
                }
            }
        }
    }
    return lines;
}

/*
 * A preview looks at the whole spec, whose own QOS and accounts are added before the partitions
 * that name them. The target of an operation has no accounting, so then every name is checked.
 */
static struct strings not_planned(const struct change *change, enum record_kind kind,
                                  struct strings lines)
{
    struct strings others = { 0 };
    EACH (line, lines) {
        const char *name = text_slice(change->arena, *line, strcspn(*line, " "));
        if (!accounting_find(change->target->accounting, kind, name)) {
            PUSH(change->arena, &others, *line);
        }
    }
    return others;
}

void requirements_call_accounting(const struct change *change, struct buf *calls)
{
    struct arena *arena = change->arena;
    const struct conf *before = &change->observed->conf;
    const struct conf *after = &change->target->conf;
    if (!conf_uses_slurmdbd(after)) {
        return;
    }
    /* Our own slurmdbd may be yet to start. */
    const bool is_ours = change->connection->layout.own_database;
    const bool starts =
        is_ours && (!conf_uses_slurmdbd(before) || change->observed->seen->controller_down);
    if (starts) {
        shell_call(calls, ARGV("require_database_programs"));
        return;
    }
    bool moves = false;
    EACH (key, change->keys) {
        moves |= text_starts_with_any(*key, ARGV("AccountingStorageType", "AccountingStorageHost",
                                                 "AccountingStoragePort", "AccountingStoragePass"));
    }
    const char *const *qos_keys = ARGV("QOS", "AllowQos", "DenyQos");
    const char *const *account_keys = ARGV("AllowAccounts", "DenyAccounts");
    struct strings all_qos = named_records(arena, after, qos_keys);
    struct strings qos = strings_without(arena, all_qos, named_records(arena, before, qos_keys));
    struct strings accounts = strings_without(arena, named_records(arena, after, account_keys),
                                              named_records(arena, before, account_keys));
    qos = not_planned(change, RECORD_QOS, qos);
    accounts = not_planned(change, RECORD_ACCOUNT, accounts);
    bool must_answer = moves || qos.len || accounts.len;
    /* Check every partition's QOS, changed or not: a deleted one stops slurmctld at any load. */
    strings_append(arena, &qos,
                   not_planned(change, RECORD_QOS, named_records(arena, after, ARGV("QOS"))));
    if (qos.len || must_answer) {
        shell_call(calls, ARGV("require_records", "qos", strings_join(arena, qos, "\n"),
                               must_answer ? "must-answer" : "may-be-down"));
    }
    if (accounts.len) {
        shell_call(calls, ARGV("require_records", "account", strings_join(arena, accounts, "\n"),
                               "must-answer"));
    }
}
