/*
 * Which jobs use a QOS, an account or an association, and which a change of limits would end or
 * strand. We do not read how much of a usage limit is used up, so any job under a lowered one
 * counts.
 */
#include <stdlib.h>
#include <strings.h>

#include "plan/accounting_step.h"
#include "plan/job_rules.h"
#include "slurm/timelimit.h"

struct limit_context {
    const struct state *observed;
    const struct accounting *before;
    const struct accounting *finally; /* once all steps of the plan are made */
    /* By AccountingStorageEnforce and PreemptType, either now or once the plan is made. */
    bool limits, ends_at_limits, checks_qos, preempts;
    struct strings pending_qos;
};

/* The records whose limits hold for one job. */
struct limits {
    struct arena *arena;
    const struct job *job;
    struct records records; /* in Slurm's order of precedence: its QOS, then `lineage` */
    struct records lineage; /* its association and the accounts above that */
    const struct record *qos;
};

static const char *partition_qos(const struct state *observed, const struct job *job)
{
    const struct live_partition *partition =
        job->partitions.len ? state_live_partition(observed, job->partitions.items[0]) : NULL;
    return partition ? settings_get(partition->reported, "QOS") : NULL;
}

static bool has_flag(struct arena *arena, const struct record *qos, const char *flag)
{
    return strings_contain(record_list(arena, qos, ACCT_FLAGS), flag);
}

static struct limits limits_of(struct arena *arena, const struct limit_context *context,
                               const struct accounting *accounting, const struct job *job)
{
    struct record *own = accounting_find(accounting, RECORD_QOS, job->qos);
    struct record *shared =
        accounting_find(accounting, RECORD_QOS, partition_qos(context->observed, job));
    struct limits limits = { .arena = arena, .job = job, .qos = own };
    bool own_first = has_flag(arena, own, "OverPartQOS");
    struct record *ordered[] = { own_first ? own : shared, own_first ? shared : own };
    for (size_t i = 0; i < COUNT_OF(ordered); i++) {
        if (ordered[i]) {
            PUSH(arena, &limits.records, ordered[i]);
        }
    }
    /* A job keeps the association that it was submitted with. */
    const char *partition = job->partitions.len ? job->partitions.items[0] : NULL;
    const struct record *member =
        accounting_find_member(context->before, job->user, job->account, partition);
    member =
        member ? member : accounting_find_member(context->before, job->user, job->account, NULL);
    limits.lineage =
        accounting_lineage(arena, accounting,
                           member ? accounting_get(accounting, member->id)
                                  : accounting_find(accounting, RECORD_ACCOUNT, job->account));
    EACH (record, limits.lineage) {
        PUSH(arena, &limits.records, *record);
    }
    return limits;
}

/* Amounts */

/* What the job asks for, or -1 if squeue does not show that. */
static int64_t demand(const struct job *job, const char *tres, bool per_node)
{
    int64_t nodes = per_node || job->node_count < 1 ? 1 : job->node_count;
    const char *gres = text_after(tres, "gres/");
    if (text_equal(tres, "cpu") || text_equal(tres, "billing")) {
        return per_node ? job->cpus_per_node : job->cpus;
    }
    if (text_equal(tres, "node") || text_equal(tres, "mem")) {
        return nodes * (text_equal(tres, "mem") ? job->memory_mib : 1);
    }
    if (!gres) {
        return -1;
    }
    int64_t total = 0;
    EACH (request, job->gres) {
        size_t len = strlen(gres);
        if (strncasecmp(request->name, gres, len) == 0 &&
            (!request->name[len] || request->name[len] == ':')) {
            total += per_node ? request->per_node : request->total;
        }
    }
    return total;
}

static double minutes_of(const struct job *job)
{
    return (double)(job->pending ? job_least_seconds(job) : job->limit_seconds) / 60;
}

/* A limit that is no list of TRES is given as one amount, with an empty name. Times are minutes. */
static struct tres_list amounts_of(struct arena *arena, const struct record *record,
                                   enum record_key key)
{
    const char *value = record->values[key];
    struct tres_list list = { 0 };
    int64_t number = 0;
    if (!value || record_keys[key].type == ACCT_TYPE_TRES) {
        return tres_split(arena, value);
    }
    if (record_keys[key].type == ACCT_TYPE_MINUTES && timelimit_parse(value, &number)) {
        PUSH(arena, &list, { "", number / 60 });
    } else if (text_to_int(value, &number)) {
        PUSH(arena, &list, { "", number });
    }
    return list;
}

struct limit {
    const struct record *record;
    struct tres amount;
};

struct limit_list {
    VEC(struct limit);
};

/*
 * The values of one key that hold for the job. The first record that sets an amount hides the later
 * ones, except that each association's Grp limits hold beside those of the accounts above it.
 */
static struct limit_list limits_in_force(const struct limits *limits, enum record_key key)
{
    bool of_group = text_after(record_keys[key].key, "grp") != NULL;
    struct limit_list list = { 0 };
    EACH (record, limits->records) {
        struct tres_list amounts = amounts_of(limits->arena, *record, key);
        EACH (amount, amounts) {
            bool hidden = false;
            EACH (earlier, list) {
                hidden |= text_equal(earlier->amount.name, amount->name) &&
                          (!of_group || earlier->record->kind == RECORD_QOS);
            }
            if (!hidden) {
                PUSH(limits->arena, &list, { *record, *amount });
            }
        }
    }
    return list;
}

static const char *describe_limit(struct arena *arena, const struct limit *limit,
                                  enum record_key key)
{
    return strf(arena, "%s=%s of %s", record_keys[key].key, limit->record->values[key],
                record_describe(arena, limit->record));
}

static bool breaks(const struct job *job, enum record_key key, struct tres limit)
{
    int64_t wanted = demand(job, limit.name, key == ACCT_MAX_TRES_PER_NODE);
    switch (key) {
    case ACCT_GRP_JOBS:
    case ACCT_MAX_JOBS:
    case ACCT_MAX_JOBS_PA:
    case ACCT_MAX_JOBS_PU:
        return limit.count == 0;
    case ACCT_MAX_WALL:
        return minutes_of(job) > (double)limit.count;
    case ACCT_MIN_TRES:
        return wanted >= 0 && wanted < limit.count;
    case ACCT_MAX_TRES_MINS:
    case ACCT_GRP_TRES_RUN_MINS:
    case ACCT_MAX_TRES_RUN_MINS_PA:
    case ACCT_MAX_TRES_RUN_MINS_PU:
        return (double)wanted * minutes_of(job) > (double)limit.count;
    default:
        return wanted > limit.count;
    }
}

/* Pending jobs */

static const enum record_key keys_that_strand[] = {
    ACCT_GRP_JOBS,
    ACCT_MAX_JOBS,
    ACCT_MAX_JOBS_PA,
    ACCT_MAX_JOBS_PU,
    ACCT_MAX_WALL,
    ACCT_MIN_TRES,
    ACCT_MAX_TRES,
    ACCT_MAX_TRES_PER_NODE,
    ACCT_GRP_TRES,
    ACCT_MAX_TRES_PA,
    ACCT_MAX_TRES_PU,
    ACCT_MAX_TRES_MINS,
    ACCT_GRP_TRES_RUN_MINS,
    ACCT_MAX_TRES_RUN_MINS_PA,
    ACCT_MAX_TRES_RUN_MINS_PU,
};

static const char *broken_limit(const struct limits *limits, enum record_key key)
{
    struct limit_list list = limits_in_force(limits, key);
    EACH (limit, list) {
        if (breaks(limits->job, key, limit->amount)) {
            return describe_limit(limits->arena, limit, key);
        }
    }
    return NULL;
}

/* Why the pending job could never start, even on an idle cluster; or NULL. */
static const char *why_stuck(const struct limit_context *context, const struct limits *limits)
{
    struct arena *arena = limits->arena;
    struct strings allowed;
    if (context->checks_qos && limits->qos &&
        lineage_allowed_qos(arena, limits->lineage, &allowed) &&
        !strings_contain(allowed, limits->qos->name)) {
        return strf(arena, "it could no longer use QOS %s", limits->qos->name);
    }
    if (limits->qos && has_flag(arena, limits->qos, "RequiresReservation") &&
        !limits->job->reservation) {
        return strf(arena, "QOS %s would need a reservation", limits->qos->name);
    }
    for (size_t i = 0; context->limits && i < COUNT_OF(keys_that_strand); i++) {
        const char *limit = broken_limit(limits, keys_that_strand[i]);
        if (limit) {
            return strf(arena, "it would not meet %s", limit);
        }
    }
    return NULL;
}

static const char *loses_exemption(const struct limits *before, const struct limits *after)
{
    const char *const *flags = ARGV("PartitionMaxNodes", "PartitionMinNodes", "PartitionTimeLimit");
    for (; *flags; flags++) {
        if (has_flag(after->arena, before->qos, *flags) &&
            !has_flag(after->arena, after->qos, *flags)) {
            return strf(after->arena, "it may need the flag %s of its QOS", *flags);
        }
    }
    return NULL;
}

/* Usage limits, which end running jobs and keep pending ones from starting */

static double usage_factor(const struct limits *limits)
{
    return strtod(text_or(limits->qos ? limits->qos->values[ACCT_USAGE_FACTOR] : NULL, "1"), NULL);
}

static const char *tighter_usage(const struct limits *before, const struct limits *after,
                                 enum record_key key)
{
    struct limit_list old = limits_in_force(before, key);
    struct limit_list new = limits_in_force(after, key);
    EACH (limit, new) {
        bool as_before = false;
        EACH (earlier, old) {
            as_before |= text_equal(earlier->record->id, limit->record->id) &&
                         text_equal(earlier->amount.name, limit->amount.name) &&
                         earlier->amount.count <= limit->amount.count &&
                         usage_factor(before) >= usage_factor(after);
        }
        if (!as_before && demand(after->job, limit->amount.name, false) != 0) {
            return strf(after->arena, "%s may be used up",
                        describe_limit(after->arena, limit, key));
        }
    }
    return NULL;
}

static const char *over_usage(const struct limits *before, const struct limits *after)
{
    return text_or(tighter_usage(before, after, ACCT_GRP_TRES_MINS),
                   tighter_usage(before, after, ACCT_GRP_WALL));
}

/* Running jobs */

static const char *over_own_minutes(const struct limits *before, const struct limits *after)
{
    struct limit_list old = limits_in_force(before, ACCT_MAX_TRES_MINS);
    struct limit_list new = limits_in_force(after, ACCT_MAX_TRES_MINS);
    EACH (limit, new) {
        bool as_before = false;
        EACH (earlier, old) {
            as_before |= text_equal(earlier->amount.name, limit->amount.name) &&
                         earlier->amount.count <= limit->amount.count;
        }
        if (!as_before && (demand(after->job, limit->amount.name, false) < 0 ||
                           breaks(after->job, ACCT_MAX_TRES_MINS, limit->amount))) {
            return strf(after->arena, "it would reach %s",
                        describe_limit(after->arena, limit, ACCT_MAX_TRES_MINS));
        }
    }
    return NULL;
}

static bool may_preempt(struct arena *arena, const struct accounting *accounting, const char *qos,
                        const struct record *victim)
{
    return strings_contain(
        record_list(arena, accounting_find(accounting, RECORD_QOS, qos), ACCT_PREEMPT),
        victim->name);
}

static const char *newly_preempted(const struct limit_context *context, const struct step *step,
                                   const struct limits *before, const struct limits *after)
{
    struct arena *arena = after->arena;
    if (!context->preempts || !before->qos) {
        return NULL;
    }
    bool terms_change = record_differs(before->qos, after->qos, ACCT_PREEMPT_MODE) ||
                        record_differs(before->qos, after->qos, ACCT_PREEMPT_EXEMPT_TIME);
    EACH (qos, context->pending_qos) {
        if (may_preempt(arena, step->records->after, *qos, before->qos) &&
            (terms_change || !may_preempt(arena, context->before, *qos, before->qos))) {
            return strf(arena, "a pending job of QOS %s could preempt it", *qos);
        }
    }
    return NULL;
}

/* The tests */

static const char *harm_between(const struct limit_context *context, const struct limits *before,
                                const struct limits *after)
{
    if (!after->job->pending) {
        return context->ends_at_limits
                   ? text_or(over_usage(before, after), over_own_minutes(before, after))
                   : NULL;
    }
    if (why_stuck(context, before)) {
        return NULL;
    }
    const char *cause = text_or(why_stuck(context, after), loses_exemption(before, after));
    return cause || !context->limits ? cause : over_usage(before, after);
}

static bool changes_one_of(const struct step *step, struct records records)
{
    EACH (record, records) {
        if (map_get(&step->records->after->index, (*record)->id)) {
            return true;
        }
    }
    return false;
}

/* The job has one QOS, or none. */
static const char *harm_to(struct arena *scratch, const struct step *step, const struct job *job)
{
    const struct limit_context *context = step->records->context;
    const struct limits before = limits_of(scratch, context, context->before, job);
    const struct limits after = limits_of(scratch, context, step->records->after, job);
    const char *cause = job->pending ? NULL : newly_preempted(context, step, &before, &after);
    const struct limits finally = limits_of(scratch, context, context->finally, job);
    if (!cause && changes_one_of(step, after.records)) {
        cause = harm_between(context, &before, &after);
    }
    /* Two steps can be harmless apart: one lowers an account's limit, one drops a user's own. */
    if (!cause && changes_one_of(step, finally.records)) {
        cause = harm_between(context, &before, &finally);
    }
    return cause;
}

/* From 24.11 a pending job can ask for several: `sbatch --qos=short,long`. */
static struct strings qos_of(struct arena *arena, const struct job *job)
{
    return strings_split(arena, job->qos, ",");
}

static const char *harms(struct arena *arena, const struct state *observed, const struct step *step,
                         const struct job *job)
{
    (void)observed;
    SCOPED_ARENA(scratch);
    const struct strings names = qos_of(scratch, job);
    const char *cause = names.len ? NULL : harm_to(scratch, step, job);
    for (size_t i = 0; !cause && i < names.len; i++) {
        struct job with_one = *job;
        with_one.qos = names.items[i];
        cause = harm_to(scratch, step, &with_one);
    }
    return text_dup(arena, cause);
}

static bool uses(const struct step *step, const struct job *job)
{
    EACH (each, step->records->records) {
        const struct record *record = *each;
        if (record->kind == RECORD_QOS) {
            SCOPED_ARENA(scratch);
            return strings_contain_nocase(qos_of(scratch, job), record->name);
        }
        if (record->kind != RECORD_MEMBER) {
            return text_equal_nocase(job->account, record->name);
        }
        if (text_equal_nocase(job->account, record->account) &&
            text_equal_nocase(job->user, record->name) &&
            (!record->partition || strings_contain_nocase(job->partitions, record->partition))) {
            return true;
        }
    }
    return false;
}

static enum job_effect worst_of_key(enum record_key key)
{
    static const enum record_key ending[] = {
        ACCT_PARENT,  ACCT_GRP_TRES_MINS, ACCT_GRP_WALL,     ACCT_MAX_TRES_MINS,
        ACCT_PREEMPT, ACCT_PREEMPT_MODE,  ACCT_USAGE_FACTOR, ACCT_PREEMPT_EXEMPT_TIME,
    };
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        if (key == ending[i]) {
            return EFFECT_ENDED;
        }
    }
    bool strands = key == ACCT_QOS || key == ACCT_FLAGS;
    for (size_t i = 0; i < COUNT_OF(keys_that_strand); i++) {
        strands |= key == keys_that_strand[i];
    }
    return strands ? EFFECT_STRANDED : EFFECT_WAITS;
}

/* The records of one step all change alike. */
static enum job_effect worst_of_change(const struct accounting *before, const struct step *step)
{
    const struct record *new = step->records->records.items[0];
    const struct record *old = accounting_get(before, new->id);
    enum job_effect worst = EFFECT_WAITS;
    for (enum record_key key = 0; old && key < ACCT_KEY_COUNT && worst != EFFECT_ENDED; key++) {
        if (record_differs(old, new, key) && worst_of_key(key) != EFFECT_WAITS) {
            worst = worst_of_key(key);
        }
    }
    return worst;
}

static void read_policy(struct arena *arena, struct settings globals, struct limit_context *context)
{
    const struct state state = { .conf.globals = globals };
    const struct side side = { .state = &state };
    bool limits = side_enforces(arena, &side, "limits");
    context->limits |= limits;
    context->ends_at_limits |= limits && !side_enforces(arena, &side, "safe");
    context->checks_qos |= side_enforces(arena, &side, "qos");
    context->preempts |= text_ends_with(text_or(settings_get(globals, "PreemptType"), ""), "qos");
}

void accounting_add_job_tests(struct diff_builder *builder, struct step_refs steps)
{
    struct arena *arena = builder->arena;
    const struct live *live = &state_seen(builder->from)->live;
    struct limit_context *context = NEW(arena, struct limit_context);
    context->observed = builder->from;
    context->before = builder->from->accounting;
    read_policy(arena, live->config, context);
    read_policy(arena, builder->to->conf.globals, context);
    EACH (job, live->jobs) {
        if (job->pending && !job->held) {
            strings_append(arena, &context->pending_qos, qos_of(arena, job));
        }
    }
    strings_sort_unique(&context->pending_qos);

    struct records all = { 0 };
    EACH (each, steps) {
        struct step *step = *each;
        step->records->context = context;
        if (step->verb == VERB_REMOVE) {
            step->job_tests.uses = uses;
            continue;
        }
        EACH (record, step->records->records) {
            PUSH(arena, &all, *record);
        }
        step->job_tests.at_worst = worst_of_change(context->before, step);
        if (step->job_tests.at_worst == EFFECT_WAITS) {
            continue;
        }
        step->records->after = accounting_with(arena, context->before, step->records->records);
        step->job_tests.harms = harms;
        if (step->subject == SUBJECT_QOS && context->before->other_clusters.len) {
            step->method.asks = true;
            step->method.note = text_or(step->method.note, "other clusters share this QOS, and we "
                                                           "cannot see their jobs");
        }
    }
    context->finally = accounting_with(arena, context->before, all);
}
