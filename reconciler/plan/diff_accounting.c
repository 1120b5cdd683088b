/* The steps that bring QOS, accounts and users' associations to the spec. */
#include "plan/accounting_step.h"
#include "slurm/sacctmgr_write.h"

enum {
    MOST_NAMES_SHOWN = 3
};

struct record_diff {
    struct diff_builder *builder;
    struct arena *arena;
    const struct accounting *from, *to;
    bool live;        /* else `from` is a spec's, and all of it is ours */
    struct map owned; /* the entries of our list */
    struct step_refs steps;
    struct map groups;      /* members that change alike, to their step */
    struct map staying;     /* by id: why a record that the spec has dropped is not removed */
    struct map has_member;  /* by lower-case user name: they will have an association */
    struct map is_member;   /* by the id of a member without its partition: it will exist */
    struct map has_visitor; /* by account: it has a user whom no spec has named */
};

static bool has_entry(const struct record_diff *diff, const char *prefix, const char *rest)
{
    return map_get(&diff->owned, *prefix ? strf(diff->arena, "%s%s", prefix, rest) : rest) != NULL;
}

static bool is_owned(const struct record_diff *diff, const struct record *record)
{
    return !diff->live || has_entry(diff, "", record->id);
}

static bool listed_members(const struct record_diff *diff, const char *account)
{
    const struct record *record = accounting_find(diff->from, RECORD_ACCOUNT, account);
    return diff->live ? has_entry(diff, OWNS_MEMBERS, account) : record && record->lists_members;
}

static bool is_root(const struct record *record)
{
    return record->kind != RECORD_QOS && text_equal(record->name, "root") &&
           (!record->account || text_equal(record->account, ROOT_ACCOUNT));
}

/* Is it ours to remove, or to let go of, because the spec does not have it? */
static bool is_dropped(const struct record_diff *diff, const struct record *record)
{
    if (accounting_get(diff->to, record->id)) {
        return false;
    }
    const struct record *account = accounting_find(diff->to, RECORD_ACCOUNT, record->account);
    return is_owned(diff, record) || (account && account->lists_members && !is_root(record));
}

static bool is_removed(const struct record_diff *diff, const struct record *record)
{
    return is_dropped(diff, record) && !map_get(&diff->staying, record->id);
}

/* Steps */

/* "maxJobs=10 qos=normal,short": the keys that differ from `other`'s, or all if that is NULL. */
static const char *describe_values(struct arena *arena, const struct record *record,
                                   const struct record *other)
{
    struct strings items = { 0 };
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        if (record->values[key] &&
            !(other && text_equal(record->values[key], other->values[key]))) {
            PUSH(arena, &items, strf(arena, "%s=%s", record_keys[key].key, record->values[key]));
        }
    }
    return strings_join(arena, items, " ");
}

/*
 * Adds the record to a step like `model`. Members of one account share a step if `grouped` is set
 * and their steps read the same.
 */
static struct step *add_to_step(struct record_diff *diff, struct step model, struct record *record,
                                bool grouped)
{
    struct arena *arena = diff->arena;
    const char *key = grouped && record->account
                          ? strf(arena, "%d\n%s\n%s\n%s\n%d", (int)model.verb, record->account,
                                 text_or(record->partition, ""), model.summary, model.method.asks)
                          : NULL;
    struct step *step = key ? map_get(&diff->groups, key) : NULL;
    if (!step) {
        step = NEW(arena, struct step);
        *step = model;
        step->subject = record->kind == RECORD_QOS ? SUBJECT_QOS : SUBJECT_ACCOUNT;
        step->op = kind_op(step->subject, step->verb);
        step->method.scope = SCOPE_RESOURCE;
        /* A removal can be refused for a job at the last moment, which must not hold the rest. */
        step->method.batch = model.verb == VERB_REMOVE ? "accounting removals" : "accounting";
        step->records = NEW(arena, struct record_step);
        PUSH(arena, &diff->steps, step);
    }
    if (key) {
        map_put(arena, &diff->groups, key, step);
    }
    PUSH(arena, &step->records->records, record);
    return step;
}

/* "short", "astro", "astro/mei,ravi", "astro/500 users on gpu", "user mei" */
static const char *target_of(struct arena *arena, struct records records, struct strings names)
{
    const struct record *first = records.items[0];
    if (first->kind != RECORD_MEMBER) {
        return first->kind == RECORD_USER ? record_describe(arena, first) : first->name;
    }
    return strf(arena, "%s/%s%s%s", first->account,
                names.len > MOST_NAMES_SHOWN ? text_count(arena, names.len, "user")
                                             : strings_join(arena, names, ","),
                first->partition ? " on " : "", text_or(first->partition, ""));
}

static const char *with_users(struct arena *arena, const char *users, const char *values)
{
    return values ? strf(arena, "users=%s%s%s", users, *values ? " " : "", values) : NULL;
}

static void complete_step(struct record_diff *diff, struct step *step)
{
    struct arena *arena = diff->arena;
    const struct records records = step->records->records;
    struct strings names = { 0 };
    step->closed = step->verb == VERB_REMOVE && diff->live;
    EACH (record, records) {
        PUSH(arena, &names, (*record)->name);
        step->closed &= record_is_closed(*record);
    }
    strings_sort_unique(&names);
    const char *all = strings_join(arena, names, ",");
    step->target = target_of(arena, records, names);
    if (records.items[0]->kind == RECORD_MEMBER) {
        step->before = with_users(arena, all, step->before);
        step->after = with_users(arena, all, step->after);
    }
    if (step->closed) {
        step->brief = step->summary;
        step->summary = strf(arena, "%s; takes no new jobs", step->summary);
    }
    step->goal = step_goal(arena, step,
                           strf(arena, "%s\n%s\n%s", step->target, all, text_or(step->after, "")));
    PUSH(arena, &diff->builder->steps, step);
}

static void refuse(struct step *step, const char *why)
{
    step->method.how = HOW_UNSUPPORTED;
    step->method.note = why;
}

/* Records that the spec has */

static const char *plain_member_id(struct arena *arena, const char *user, const char *account)
{
    return record_new(arena, RECORD_MEMBER, user, account, NULL)->id;
}

static void index_members(struct record_diff *diff, const struct accounting *accounting)
{
    struct arena *arena = diff->arena;
    EACH (each, accounting->records) {
        const struct record *record = *each;
        if (record->kind == RECORD_MEMBER &&
            (accounting == diff->to || !is_removed(diff, record))) {
            map_put(arena, &diff->has_member, text_lower(arena, record->name), record);
            map_put(arena, &diff->is_member,
                    record->partition ? plain_member_id(arena, record->name, record->account)
                                      : record->id,
                    record);
        }
    }
}

static bool user_will_exist(const struct record_diff *diff, const char *name)
{
    return accounting_find(diff->from, RECORD_USER, name) ||
           map_get(&diff->has_member, text_lower(diff->arena, name));
}

/* What the record names that neither the spec nor the database has; or NULL. */
static const char *find_missing(const struct record_diff *diff, const struct record *record)
{
    struct arena *arena = diff->arena;
    struct strings qos = record_named_qos(arena, record);
    EACH (name, qos) {
        if (!accounting_find(diff->to, RECORD_QOS, *name) &&
            !accounting_find(diff->from, RECORD_QOS, *name)) {
            return strf(arena, "there is no QOS %s: add it to accounting.qos", *name);
        }
    }
    struct strings users = record_list(arena, record, ACCT_COORDINATORS);
    if (record->kind == RECORD_USER) {
        PUSH(arena, &users, record->name);
    }
    EACH (name, users) {
        if (!user_will_exist(diff, *name)) {
            return strf(arena, "Slurm has no user %s: put them in an account", *name);
        }
    }
    const char *account = record->values[ACCT_DEFAULT_ACCOUNT];
    if (account && !map_get(&diff->is_member, plain_member_id(arena, record->name, account))) {
        return strf(arena, "%s is not in account %s: add them, or choose another default",
                    record->name, account);
    }
    return NULL;
}

/* Returns NULL if nothing differs. */
static struct step *add_change(struct record_diff *diff, const struct record *found,
                               const struct record *wanted)
{
    struct arena *arena = diff->arena;
    struct record after = *found;
    struct strings changes = { 0 };
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        if (record_differs(found, wanted, key)) {
            const char *unset = key == ACCT_PARENT ? ROOT_ACCOUNT : NULL;
            after.values[key] = wanted->values[key];
            PUSH(arena, &changes,
                 strf(arena, "%s %s", record_keys[key].key,
                      diff_arrow(arena, text_or(found->values[key], unset),
                                 text_or(wanted->values[key], unset))));
        }
    }
    if (!changes.len) {
        return NULL;
    }
    struct record *record = NEW(arena, struct record);
    *record = after;
    const struct step model = { .verb = VERB_CHANGE,
                                .summary = strings_join(arena, changes, ", "),
                                .before = describe_values(arena, found, record),
                                .after = describe_values(arena, record, found) };
    return add_to_step(diff, model, record, true);
}

/* Returns whether it needs a step. */
static bool diff_wanted(struct record_diff *diff, struct record *wanted)
{
    struct arena *arena = diff->arena;
    const struct record *found = accounting_get(diff->from, wanted->id);
    struct step *step = NULL;
    /* A user comes with their first association. */
    if (!found && wanted->kind == RECORD_USER) {
        found = record_new(arena, RECORD_USER, wanted->name, NULL, NULL);
    }
    if (found) {
        step = add_change(diff, found, wanted);
    } else {
        const char *values = describe_values(arena, wanted, NULL);
        const struct step model = { .verb = VERB_ADD,
                                    .summary =
                                        *values ? strf(arena, "add, with %s", values) : "add",
                                    .after = values };
        step = add_to_step(diff, model, wanted, true);
    }
    if (!step) {
        return false;
    }
    PUSH(arena, &step->records->claimed, wanted->id);
    if (has_entry(diff, HAS_CLOSED, wanted->id)) {
        PUSH(arena, &step->records->released, strf(arena, HAS_CLOSED "%s", wanted->id));
    }
    const char *missing = diff->live ? find_missing(diff, wanted) : NULL;
    if (missing) {
        refuse(step, missing);
    }
    return true;
}

/* Records that the spec has dropped */

static void let_stay(struct record_diff *diff, const struct record *record, const char *why)
{
    if (record && is_removed(diff, record)) {
        map_put(diff->arena, &diff->staying, record->id, why);
    }
}

/* The record is someone else's, so what it names and what is above it must stay. */
static void keep_what_it_needs(struct record_diff *diff, struct record *record)
{
    struct arena *arena = diff->arena;
    const struct record *parent =
        accounting_find(diff->from, RECORD_ACCOUNT, record_parent(record));
    if (parent && is_removed(diff, parent)) {
        const char *why = strf(arena, "%s is beneath it", record_describe(arena, record));
        struct records lineage = accounting_lineage(arena, diff->from, record);
        for (size_t i = 1; i < lineage.len && is_removed(diff, lineage.items[i]); i++) {
            let_stay(diff, lineage.items[i], why);
            keep_what_it_needs(diff, lineage.items[i]);
        }
    }
    struct strings names = record_named_qos(arena, record);
    EACH (name, names) {
        let_stay(diff, accounting_find(diff->from, RECORD_QOS, *name),
                 strf(arena, "%s names it", record_describe(arena, record)));
    }
}

static const char *why_it_stays(const struct record_diff *diff, const struct record *record)
{
    const struct record *account = accounting_find(diff->to, RECORD_ACCOUNT, record->account);
    if (is_root(record) || (record->kind == RECORD_QOS && text_equal(record->name, "normal"))) {
        return "Slurm needs it";
    }
    if (account && !account->lists_members && listed_members(diff, account->name)) {
        return "the account no longer lists its users";
    }
    if (record->kind != RECORD_QOS) {
        return NULL;
    }
    /* We cannot see their jobs, and a partition without its QOS would stop their slurmctld. */
    if (diff->from->other_clusters.len) {
        return strf(diff->arena, "cluster %s shares it", diff->from->other_clusters.items[0]);
    }
    const struct state *from = diff->builder->from;
    EACH (live, state_seen(from)->live.partitions) {
        struct strings known =
            partition_named_qos(diff->arena, conf_find_partition(&from->conf, live->name));
        if (text_equal_nocase(settings_get(live->reported, "QOS"), record->name) &&
            !strings_contain(known, record->name)) {
            return strf(diff->arena, "partition %s has it", live->name);
        }
    }
    return NULL;
}

static void find_staying(struct record_diff *diff)
{
    EACH (record, diff->from->records) {
        const char *why = is_dropped(diff, *record) ? why_it_stays(diff, *record) : NULL;
        if (why) {
            let_stay(diff, *record, why);
        }
    }
    EACH (record, diff->from->records) {
        const struct record *wanted = accounting_get(diff->to, (*record)->id);
        bool keeps_qos = wanted && is_root(wanted) && !wanted->values[ACCT_QOS];
        if (keeps_qos || (!wanted && !is_removed(diff, *record))) {
            keep_what_it_needs(diff, *record);
        }
    }
}

/* What in the spec still names this QOS, or NULL. */
static const char *still_naming(const struct record_diff *diff, const char *qos)
{
    SCOPED_ARENA(scratch);
    EACH (partition, diff->builder->to->conf.partitions) {
        if (strings_contain(partition_named_qos(scratch, partition), qos)) {
            return strf(diff->arena, "partition %s", partition->name);
        }
    }
    EACH (record, diff->to->records) {
        if (strings_contain(record_named_qos(scratch, *record), qos)) {
            return record_describe(diff->arena, *record);
        }
    }
    return NULL;
}

static struct step *add_removal(struct record_diff *diff, struct record *record)
{
    struct arena *arena = diff->arena;
    struct step model = {
        .verb = VERB_REMOVE,
        .summary = "remove",
        .before = record->account ? "" : describe_values(arena, record, NULL),
        .method = { .impact = IMPACT_JOBS, .drains = true, .note = "closes it first" },
    };
    const struct record *account = accounting_find(diff->from, RECORD_ACCOUNT, record->account);
    bool with_account = account && is_dropped(diff, account);
    if (record->kind == RECORD_ACCOUNT || with_account) {
        model.method.impact = IMPACT_DESTRUCTIVE;
        model.method.note = "closes it first; its fair-share usage is lost";
    } else if (!is_owned(diff, record) && !listed_members(diff, record->account)) {
        model.method.asks = true;
        model.method.note = "was there before the spec listed the account's users: add them to the "
                            "list, or approve this";
        map_put(arena, &diff->has_visitor, record->account, record);
    }
    /* Each user waits only for their own jobs, unless the whole account goes. */
    struct step *step = add_to_step(diff, model, record, with_account);
    const char *naming = record->kind == RECORD_QOS ? still_naming(diff, record->name) : NULL;
    if (naming) {
        refuse(step, strf(arena, "%s still names it: remove it there too, or keep it", naming));
    }
    return step;
}

/* The record stays and is no longer ours. If we had closed it, it is opened again. */
static struct step *add_release(struct record_diff *diff, const struct record *record,
                                const char *why)
{
    struct record *opened = NEW(diff->arena, struct record);
    *opened = *record;
    if (has_entry(diff, HAS_CLOSED, record->id) && record_is_closed(record)) {
        opened->values[ACCT_GRP_SUBMIT_JOBS] = NULL;
    }
    const struct step model = {
        .verb = VERB_CHANGE,
        .summary = strf(diff->arena, "stop managing it; it stays, as %s", why),
    };
    return add_to_step(diff, model, opened, true);
}

/* Returns whether it needs a step. */
static bool diff_dropped(struct record_diff *diff, struct record *record)
{
    struct arena *arena = diff->arena;
    const char *why = map_get(&diff->staying, record->id);
    struct step *step = NULL;
    if (record->kind == RECORD_USER) {
        step = add_change(diff, record, record_new(arena, RECORD_USER, record->name, NULL, NULL));
    } else {
        step = why ? add_release(diff, record, why) : add_removal(diff, record);
    }
    if (step) {
        PUSH(arena, &step->records->released, record->id);
        PUSH(arena, &step->records->released, strf(arena, HAS_CLOSED "%s", record->id));
    }
    return step != NULL;
}

/* Our list */

static bool is_stale(const struct record_diff *diff, const char *entry, const struct map *stepped)
{
    const char *listed = text_after(entry, OWNS_MEMBERS);
    if (listed) {
        const struct record *account = accounting_find(diff->to, RECORD_ACCOUNT, listed);
        /* Without this entry, members that are yet to be released would be removed. */
        return !(account && account->lists_members) && !map_get(stepped, listed);
    }
    const char *closed = text_after(entry, HAS_CLOSED);
    const struct record *record = accounting_get(diff->from, closed ? closed : entry);
    if (closed) {
        return !record || !record_is_closed(record);
    }
    return !accounting_get(diff->to, entry) && !map_get(stepped, entry);
}

static struct step *add_own_step(struct record_diff *diff, const char *summary)
{
    const struct step step = {
        .op = OP_ACCOUNT,
        .verb = VERB_CHANGE,
        .subject = SUBJECT_ACCOUNT,
        .target = "records",
        .summary = summary,
        .method = { .scope = SCOPE_RESOURCE, .batch = "accounting" },
        .records = NEW(diff->arena, struct record_step),
    };
    return diff_add_step(diff->builder, &step, summary);
}

/*
 * Brings our list up to date where no other step does. `stepped` has the id of each record that has
 * a step, and the name of each account with a member that is being released.
 */
static void update_list(struct record_diff *diff, const struct map *stepped)
{
    struct arena *arena = diff->arena;
    struct record_step list = { 0 };
    size_t existing = 0;
    EACH (each, diff->to->records) {
        const struct record *record = *each;
        if (!is_owned(diff, record) && !map_get(stepped, record->id)) {
            PUSH(arena, &list.claimed, record->id);
            existing += accounting_get(diff->from, record->id) != NULL;
        }
        if (record->lists_members && !listed_members(diff, record->name) &&
            !map_get(&diff->has_visitor, record->name)) {
            PUSH(arena, &list.claimed, strf(arena, OWNS_MEMBERS "%s", record->name));
        }
    }
    EACH (entry, diff->from->owned) {
        if (is_stale(diff, *entry, stepped)) {
            PUSH(arena, &list.released, *entry);
        }
    }
    /* What changes no record's owner goes along with another step, if one is there to take it. */
    EACH (step, diff->steps) {
        if (!existing && (*step)->verb == VERB_ADD && (*step)->method.how != HOW_UNSUPPORTED) {
            strings_append(arena, &(*step)->records->claimed, list.claimed);
            strings_append(arena, &(*step)->records->released, list.released);
            return;
        }
    }
    if (list.claimed.len || list.released.len) {
        const char *summary = existing ? strf(arena, "start to manage %s that slurmdbd already has",
                                              text_count(arena, existing, "record"))
                                       : "update the list of those that are managed";
        *add_own_step(diff, summary)->records = list;
    }
}

static void diff_records(struct record_diff *diff)
{
    struct arena *arena = diff->arena;
    struct map stepped = { 0 };
    diff->owned = map_of_names(arena, diff->from->owned);
    find_staying(diff);
    index_members(diff, diff->from);
    index_members(diff, diff->to);
    EACH (record, diff->to->records) {
        if (diff_wanted(diff, *record)) {
            map_put(arena, &stepped, (*record)->id, *record);
        }
    }
    EACH (record, diff->from->records) {
        if (is_dropped(diff, *record) && diff_dropped(diff, *record)) {
            map_put(arena, &stepped, (*record)->id, *record);
            if ((*record)->account && !is_removed(diff, *record)) {
                map_put(arena, &stepped, (*record)->account, *record);
            }
        }
    }
    /* Until a cluster is adopted, a spec that matches it has no step but the adoption. */
    if (diff->live && diff->builder->from->presence == PRESENT) {
        update_list(diff, &stepped);
    }
    EACH (step, diff->steps) {
        complete_step(diff, *step);
    }
}

void diff_accounting(struct diff_builder *builder)
{
    static const struct accounting none = { 0 };
    const struct state *from = builder->from;
    struct record_diff diff = {
        .builder = builder,
        .arena = builder->arena,
        .from = from->accounting ? from->accounting : &none,
        .to = builder->to->accounting ? builder->to->accounting : &none,
        .live = from->accounting && from->accounting->cluster,
    };
    bool unknown = from->unknown & 1U << SUBJECT_ACCOUNT;
    /* slurmdbd knows a cluster only once its slurmctld has run. */
    if (from->presence == FORMING || (!from->accounting && !builder->to->accounting)) {
        return;
    }
    if (unknown) {
        /* With no step, the plan would say that the cluster is as the spec has it. */
        add_own_step(&diff, "cannot be compared with the spec")->order.needs_known =
            1U << SUBJECT_ACCOUNT;
    } else {
        diff_records(&diff);
        accounting_add_job_tests(builder, diff.steps);
    }
    accounting_order(builder, diff.steps);
}
