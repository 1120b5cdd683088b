/* Which steps of accounting wait for which. sacctmgr_set.c has the order within one operation. */
#include "plan/accounting_step.h"
#include "plan/job_rules.h"
#include "plan/order.h"

#define ACCOUNTING_TRES "sets AccountingStorageTRES"

/* A name that the spec's accounting lacks is someone else's, and no step will add it. */
void accounting_order_naming(const struct diff_builder *builder, struct step *step,
                             enum record_kind kind, struct strings before, struct strings after)
{
    enum subject subject = kind == RECORD_QOS ? SUBJECT_QOS : SUBJECT_ACCOUNT;
    EACH (name, after) {
        if (!strings_contain(before, *name) &&
            accounting_find(builder->to->accounting, kind, *name)) {
            order_starts_naming(builder->arena, step, subject, *name);
        }
    }
    EACH (name, before) {
        if (!strings_contain(after, *name)) {
            order_stops_naming(builder->arena, step, subject, *name);
        }
    }
}

static void order_partition(const struct diff_builder *builder, struct step *step)
{
    struct arena *arena = builder->arena;
    const struct conf_partition *old = conf_find_partition(&builder->from->conf, step->target);
    const struct conf_partition *new = conf_find_partition(&builder->to->conf, step->target);
    accounting_order_naming(builder, step, RECORD_QOS, partition_named_qos(arena, old),
                            partition_named_qos(arena, new));
    accounting_order_naming(builder, step, RECORD_ACCOUNT, partition_named_accounts(arena, old),
                            partition_named_accounts(arena, new));
}

static bool enforces_more(const struct diff_builder *builder)
{
    const struct side before = { .state = builder->from };
    const struct side after = { .state = builder->to };
    for (const char *const *what = ARGV("associations", "limits", "qos"); *what; what++) {
        if (side_enforces(builder->arena, &after, *what) &&
            !side_enforces(builder->arena, &before, *what)) {
            return true;
        }
    }
    return false;
}

static void order_key(const struct diff_builder *builder, struct step *key)
{
    struct arena *arena = builder->arena;
    if (text_equal(key->target, "AccountingStorageTRES")) {
        order_join(arena, key, ACCOUNTING_TRES);
    }
    /* Once it is enforced, a user who has no association, or lacks a QOS, can submit no job. */
    if (text_equal(key->target, "AccountingStorageEnforce") && builder->to->accounting &&
        enforces_more(builder)) {
        key->order.needs_known |= 1U << SUBJECT_ACCOUNT;
        for (enum verb verb = VERB_ADD; verb <= VERB_CHANGE; verb++) {
            order_after_group(arena, key, order_group_of(arena, SUBJECT_ACCOUNT, verb),
                              WAIT_UNTIL_DONE);
        }
    }
}

static bool needs_new_tres(const struct diff_builder *builder, const struct record *record)
{
    struct arena *arena = builder->arena;
    const char *tracked = settings_get(builder->from->conf.globals, "AccountingStorageTRES");
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        bool is_tres = record_keys[key].type == ACCT_TYPE_TRES;
        struct tres_list list = tres_split(arena, is_tres ? record->values[key] : NULL);
        EACH (tres, list) {
            if (!tres_is_tracked(arena, tracked, tres->name)) {
                return true;
            }
        }
    }
    return false;
}

static const char *group_of(struct arena *arena, const char *what, const char *name)
{
    return strf(arena, "%s %s", what, text_lower(arena, name));
}

/*
 * A QOS that is only allowed may be closed at once, which lets its pending jobs run out. One that
 * is a default may not: jobs that ask for no QOS would be refused.
 */
static void order_dropped_qos(struct arena *arena, struct step *step, const struct record *old,
                              const struct record *new)
{
    struct strings before = record_named_qos(arena, old);
    struct strings after = record_named_qos(arena, new);
    EACH (name, before) {
        if (strings_contain(after, *name)) {
            continue;
        }
        if (text_equal(old->values[ACCT_DEFAULT_QOS], *name)) {
            order_stops_naming(arena, step, SUBJECT_QOS, *name);
        } else {
            order_join(arena, step, group_of(arena, "stops allowing", *name));
        }
    }
}

static void order_setting(const struct diff_builder *builder, struct step *step,
                          const struct record *record)
{
    struct arena *arena = builder->arena;
    const struct record *old = accounting_get(builder->from->accounting, record->id);
    accounting_order_naming(builder, step, RECORD_QOS, (struct strings){ 0 },
                            record_named_qos(arena, record));
    order_dropped_qos(arena, step, old, record);
    if (record == step->records->records.items[0]) {
        accounting_order_naming(builder, step, RECORD_ACCOUNT,
                                strings_split(arena, old ? record_parent(old) : NULL, ","),
                                strings_split(arena, record_parent(record), ","));
    }
    if (needs_new_tres(builder, record)) {
        order_after_group(arena, step, ACCOUNTING_TRES, WAIT_UNTIL_DONE);
    }
    struct strings users = record_list(arena, record, ACCT_COORDINATORS);
    if (record->kind == RECORD_USER) {
        PUSH(arena, &users, record->name);
        order_join(arena, step, group_of(arena, "changes user", record->name));
    }
    EACH (user, users) {
        order_after_group(arena, step, group_of(arena, "adds member", *user), WAIT_UNTIL_BATCHED);
    }
    if (record->kind == RECORD_MEMBER && !old) {
        order_join(arena, step, group_of(arena, "adds member", record->name));
    }
}

/* slurmctld refuses the jobs of a user whose association is older than their Unix account. */
static void order_after_unix_users(struct arena *arena, struct step *step, const struct map *added)
{
    EACH (record, step->records->records) {
        if ((*record)->kind == RECORD_MEMBER && map_get(added, (*record)->name)) {
            order_starts_naming(arena, step, SUBJECT_USER, (*record)->name);
        }
    }
}

static void order_removal(struct arena *arena, struct step *step, const struct record *record)
{
    if (record->kind == RECORD_QOS) {
        order_after_group(arena, step, group_of(arena, "stops allowing", record->name),
                          WAIT_UNTIL_DONE);
        return;
    }
    order_dropped_qos(arena, step, record, NULL);
    order_join(arena, step, group_of(arena, "empties", record_parent(record)));
    if (record->kind == RECORD_ACCOUNT) {
        order_after_group(arena, step, group_of(arena, "empties", record->name),
                          WAIT_UNTIL_BATCHED);
        return;
    }
    /* A user who moves has the new account, and the new default, before the old one closes. */
    order_after_group(arena, step, group_of(arena, "adds member", record->name),
                      WAIT_BEFORE_DRAINING);
    order_after_group(arena, step, group_of(arena, "changes user", record->name),
                      WAIT_BEFORE_DRAINING);
}

/* Closing an account closes its members, so it waits for all that they wait for. */
static void order_account_closing(struct arena *arena, const struct accounting *from,
                                  const struct map *removals, const struct step *member_step)
{
    struct records lineage =
        accounting_lineage(arena, from, member_step->records->records.items[0]);
    for (size_t i = 1; i < lineage.len; i++) {
        struct step *removal = map_get(removals, lineage.items[i]->id);
        EACH (edge, member_step->order.after) {
            if (removal && edge->wait == WAIT_BEFORE_DRAINING) {
                PUSH(arena, &removal->order.after, *edge);
            }
        }
    }
}

void accounting_order(struct diff_builder *builder, struct step_refs steps)
{
    struct arena *arena = builder->arena;
    struct map unix_users = { 0 };
    struct map removals = { 0 };
    EACH (each, builder->steps) {
        struct step *step = *each;
        if (step->subject == SUBJECT_PARTITION) {
            order_partition(builder, step);
        } else if (step->subject == SUBJECT_SETTING) {
            order_key(builder, step);
        } else if (step->subject == SUBJECT_USER && step->verb == VERB_ADD && step->target) {
            map_put(arena, &unix_users, step->target, step);
        }
    }
    EACH (each, steps) {
        struct step *step = *each;
        EACH (record, step->records->records) {
            if (step->verb == VERB_REMOVE) {
                order_removal(arena, step, *record);
                map_put(arena, &removals, (*record)->id, step);
            } else {
                order_setting(builder, step, *record);
            }
        }
        if (step->verb == VERB_ADD) {
            order_after_unix_users(arena, step, &unix_users);
        }
    }
    EACH (step, steps) {
        if ((*step)->verb == VERB_REMOVE && (*step)->records->records.items[0]->account) {
            order_account_closing(arena, builder->from->accounting, &removals, *step);
        }
    }
}
