/*
 * The rules by which Slurm keeps a pending job out of a partition. A job is stranded if some
 * partition of its own would have taken it before the change, and none would afterwards.
 */
#include <inttypes.h>

#include "plan/job_fit.h"
#include "plan/job_rules.h"
#include "plan/nodes.h"
#include "slurm/timelimit.h"
#include "slurm/topology.h"
#include "slurm/value.h"

enum {
    FIRST_TO_MATCH_PARENT_ACCOUNTS = 2302
};

enum admission {
    ADMITTED,
    MAYBE_REFUSED, /* it depends on what squeue does not show */
    REFUSED,
};

/* One job, in one partition, on one side of the change. */
struct job_request {
    struct job_change *change;
    struct side *side;
    const struct job *job;
    const struct conf_partition *partition;
    const char *value; /* of the rule's key: the partition's, or else the cluster's */
};

static enum admission refused_if(bool condition)
{
    return condition ? REFUSED : ADMITTED;
}

static bool lists(const struct job_request *request, const char *name)
{
    return name && slurm_option_get(request->change->arena, request->value, name);
}

static bool allows_all(const char *list)
{
    return !text_or(list, NULL) || text_equal_nocase(list, "ALL");
}

static bool is_superuser(const struct job_request *request)
{
    return text_equal(request->job->user, "root") ||
           text_equal(request->job->user, side_global(request->side, "SlurmUser"));
}

static bool enforces(const struct job_request *request, const char *what)
{
    return side_enforces(request->change->arena, request->side, what);
}

static enum admission max_time(const struct job_request *request)
{
    int64_t limit = TIMELIMIT_UNLIMITED;
    int64_t wanted = job_least_seconds(request->job);
    return refused_if(request->value && timelimit_parse(request->value, &limit) &&
                      limit != TIMELIMIT_UNLIMITED && wanted > timelimit_round_up(limit));
}

static enum admission max_nodes(const struct job_request *request)
{
    return refused_if(request->job->node_count > job_limit(request->value, INT64_MAX));
}

static enum admission min_nodes(const struct job_request *request)
{
    return refused_if(request->job->node_count < job_limit(request->value, 0));
}

/* A partition's limit of either kind replaces the cluster's. 0 is no limit. */
static int64_t memory_limit(const struct job_request *request, const char *key)
{
    struct settings own = request->partition->settings;
    bool has_own = job_limit(settings_get(own, "MaxMemPerNode"), 0) ||
                   job_limit(settings_get(own, "MaxMemPerCPU"), 0);
    int64_t limit =
        job_limit(has_own ? settings_get(own, key) : side_global(request->side, key), 0);
    return limit ? limit : INT64_MAX;
}

static enum admission max_memory(const struct job_request *request)
{
    return refused_if(request->job->memory_mib > memory_limit(request, "MaxMemPerNode"));
}

static enum admission root_only(const struct job_request *request)
{
    return refused_if(slurm_is_yes(request->value) && !is_superuser(request));
}

static enum admission no_root(const struct job_request *request)
{
    return refused_if(slurm_is_yes(request->value) && text_equal(request->job->user, "root"));
}

static enum admission needs_reservation(const struct job_request *request)
{
    return refused_if(slurm_is_yes(request->value) && !request->job->reservation);
}

static enum admission submit_hosts(const struct job_request *request)
{
    struct strings hosts = { 0 };
    struct error unreadable;
    if (allows_all(request->value)) {
        return ADMITTED;
    }
    if (!request->job->submit_host ||
        hostlist_expand(request->change->arena, request->value, &hosts, &unreadable) < 0) {
        return MAYBE_REFUSED;
    }
    return refused_if(!strings_contain(hosts, request->job->submit_host));
}

/* squeue shows the job's own group, but not the user's others. */
static enum admission allowed_groups(const struct job_request *request)
{
    return allows_all(request->value) || is_superuser(request) ||
                   lists(request, request->job->group)
               ? ADMITTED
               : MAYBE_REFUSED;
}

/* The list may name a parent of the job's account. */
static bool matches_parents(const struct job_request *request)
{
    int version = request->change->observed->slurm_version;
    return !version || version >= FIRST_TO_MATCH_PARENT_ACCOUNTS;
}

static enum admission allowed_accounts(const struct job_request *request)
{
    if (allows_all(request->value) || lists(request, request->job->account)) {
        return ADMITTED;
    }
    if (!matches_parents(request)) {
        return REFUSED;
    }
    return enforces(request, "associations") ? MAYBE_REFUSED : ADMITTED;
}

static enum admission denied_accounts(const struct job_request *request)
{
    if (!request->value ||
        !allows_all(settings_get(request->partition->settings, "AllowAccounts")) ||
        (matches_parents(request) && !enforces(request, "associations"))) {
        return ADMITTED;
    }
    if (lists(request, request->job->account)) {
        return REFUSED;
    }
    return matches_parents(request) ? MAYBE_REFUSED : ADMITTED;
}

/* From Slurm 24.11 a pending job can ask for several QOS, such as "high,normal". */
static enum admission by_each_qos(const struct job_request *request, bool refuse_listed)
{
    struct strings asked =
        strings_split(request->change->arena, text_or(request->job->qos, ""), ",");
    size_t listed = 0;
    EACH (qos, asked) {
        listed += lists(request, *qos);
    }
    if (listed > 0 && listed < asked.len) {
        return MAYBE_REFUSED;
    }
    return refused_if((listed > 0) == refuse_listed);
}

static enum admission allowed_qos(const struct job_request *request)
{
    return allows_all(request->value) ? ADMITTED : by_each_qos(request, false);
}

static enum admission denied_qos(const struct job_request *request)
{
    bool applies = allows_all(settings_get(request->partition->settings, "AllowQos"));
    return applies ? by_each_qos(request, true) : ADMITTED;
}

/* The limits of a QOS are in the database. */
static enum admission partition_qos(const struct job_request *request)
{
    return request->value && enforces(request, "limits") ? MAYBE_REFUSED : ADMITTED;
}

static enum admission accounting(const struct job_request *request)
{
    bool in_doubt = enforces(request, "limits") || enforces(request, "qos") ||
                    (enforces(request, "associations") && !request->job->has_association);
    return in_doubt ? MAYBE_REFUSED : ADMITTED;
}

/* The count of an item such as "matlab:4" or "matlab*4", and its name. */
static int64_t split_license(struct arena *arena, const char *item, const char **name)
{
    size_t len = strcspn(item, ":*=");
    *name = text_slice(arena, item, len);
    return item[len] ? job_limit(item + len + 1, 1) : 1;
}

static bool has_license(const struct job_request *request, const char *wanted)
{
    struct arena *arena = request->change->arena;
    const char *name = NULL;
    int64_t missing = split_license(arena, wanted, &name);
    struct strings offered = strings_split(arena, request->value, ",;");
    struct strings before =
        strings_split(arena, side_global(&request->change->before, "Licenses"), ",;");
    const char *own = NULL;
    EACH (item, offered) {
        int64_t count = split_license(arena, *item, &own);
        missing -= missing > 0 && text_equal(own, name) ? count : 0;
    }
    /* A license that slurm.conf never had is defined in the database. */
    bool local = false;
    EACH (item, before) {
        split_license(arena, *item, &own);
        local |= text_equal(own, name);
    }
    return missing <= 0 || !local;
}

static enum admission licenses(const struct job_request *request)
{
    const char *text = request->job->licenses;
    struct strings wanted = strings_split(request->change->arena, text, ",;|");
    size_t found = 0;
    EACH (item, wanted) {
        found += has_license(request, *item);
    }
    return refused_if(wanted.len && (strchr(text, '|') ? !found : found < wanted.len));
}

static bool starts_no_job(const char *state)
{
    return text_equal(state, "DOWN") || text_equal(state, "INACTIVE");
}

/*
 * Only a change that closes the partition strands a job. One that is closed already may be opened
 * again, so the other rules judge it.
 */
static enum admission closed(const struct job_request *request)
{
    struct job_change *change = request->change;
    const char *name = request->partition->name;
    const struct conf_partition *old = map_get(&change->before.partitions, name);
    const struct live_partition *live = state_live_partition(change->observed, name);
    bool was_closed = !old || starts_no_job(partition_file_state(change->arena, old)) ||
                      (live && starts_no_job(live->state));
    return refused_if(!was_closed &&
                      starts_no_job(partition_file_state(change->arena, request->partition)));
}

static bool fits(const struct job_request *request)
{
    static const bool answers[] = { false, true };
    struct arena *arena = request->change->arena;
    struct side *side = request->side;
    /* Slurm gives a job more CPUs until its memory is within MaxMemPerCPU. */
    struct job job = *request->job;
    int64_t cpus =
        job.memory_mib ? (job.memory_mib - 1) / memory_limit(request, "MaxMemPerCPU") + 1 : 0;
    job.cpus_per_node = cpus > job.cpus_per_node ? cpus : job.cpus_per_node;
    const char *key = strf(arena, "%s %" PRId64 " %" PRId64 " %s %s\n%s", request->partition->name,
                           job.node_count, job.cpus, strings_join(arena, job.required_nodes, ","),
                           text_or(job.excluded_nodes, ""), job_fit_key(arena, &job));
    const bool *answer = map_get(&side->fits, key);
    if (!answer) {
        answer = &answers[job_fits_partition(&job, request->partition, side->state,
                                             request->change->observed, side->out_of_use)];
        map_put(arena, &side->fits, key, answer);
    }
    return *answer;
}

static enum admission nodes(const struct job_request *request)
{
    const struct state *observed = request->change->observed;
    if (fits(request)) {
        return ADMITTED;
    }
    /* Dynamic nodes, and those of a platform that names none, are not in our slurm.conf. */
    const struct live_partition *live = state_live_partition(observed, request->partition->name);
    bool has_others = !observed->conf.nodes.len ||
                      (live && nodes_overlap(observed->seen->other_nodes, live->nodes));
    return has_others && !fits(&(struct job_request){ request->change, &request->change->before,
                                                      request->job, request->partition, NULL })
               ? MAYBE_REFUSED
               : REFUSED;
}

/* With topology/tree, a job's nodes must all be under one switch. */
static enum admission switches(const struct job_request *request)
{
    struct arena *arena = request->change->arena;
    struct side *side = request->side;
    const struct item *file = items_find(side->state->items, SUBJECT_FILE, TOPOLOGY_CONF);
    if (request->job->node_count < 2 || !file ||
        !text_ends_with(text_or(request->value, ""), "tree") ||
        slurm_option_get(arena, side_global(side, "TopologyParam"), "TopoOptional")) {
        return ADMITTED;
    }
    size_t *most = map_get(&side->most_connected, request->partition->name);
    if (!most) {
        const struct topology_file parsed = topology_conf_parse(arena, file->value);
        most = NEW(arena, size_t);
        *most = parsed.complete && parsed.len
                    ? topology_most_connected(parsed.items, request->partition->nodes)
                    : SIZE_MAX;
        map_put(arena, &side->most_connected, request->partition->name, most);
    }
    return refused_if((size_t)request->job->node_count > *most);
}

/* Which change of a key can turn away a job that it may have admitted before. */
enum narrowing {
    NARROWS_NEVER,
    NARROWS_IF_CHANGED,
    NARROWS_IF_SHORTER, /* the list loses a name */
    NARROWS_IF_LONGER,
};

static const struct admission_rule {
    const char *key;
    enum admission (*admit)(const struct job_request *request);
    enum narrowing narrowing; /* used only if the rule gives MAYBE_REFUSED before and after */
    const char *cause;        /* follows the partition's name */
} rules[] = {
    { "State", closed, NARROWS_NEVER, "would start no job" },
    { "MaxTime", max_time, NARROWS_NEVER, "would have a MaxTime below its time limit" },
    { "MaxNodes", max_nodes, NARROWS_NEVER, "would have a MaxNodes below its size" },
    { "MinNodes", min_nodes, NARROWS_NEVER, "would have a MinNodes above its size" },
    { "MaxMemPerNode", max_memory, NARROWS_NEVER, "would have a MaxMemPerNode below its memory" },
    { "RootOnly", root_only, NARROWS_NEVER, "would be for root only" },
    { "DisableRootJobs", no_root, NARROWS_NEVER, "would run no job of root's" },
    { "ReqResv", needs_reservation, NARROWS_NEVER, "would require a reservation" },
    { "AllocNodes", submit_hosts, NARROWS_IF_CHANGED,
      "would not allow the host that submitted it" },
    { "AllowGroups", allowed_groups, NARROWS_IF_SHORTER, "may allow none of its user's groups" },
    { "AllowAccounts", allowed_accounts, NARROWS_IF_SHORTER, "may not allow its account" },
    { "DenyAccounts", denied_accounts, NARROWS_IF_LONGER, "may deny its account" },
    { "AllowQos", allowed_qos, NARROWS_NEVER, "would not allow its QOS" },
    { "DenyQos", denied_qos, NARROWS_NEVER, "would deny its QOS" },
    { "QOS", partition_qos, NARROWS_IF_CHANGED, "would have a QOS whose limits it may exceed" },
    { "Licenses", licenses, NARROWS_NEVER, "would lack the licenses that it asks for" },
    { "Nodes", nodes, NARROWS_NEVER,
      "would lack nodes with the names, features, GRES, CPUs or memory that it asks for" },
    { "TopologyPlugin", switches, NARROWS_NEVER, "would have too few nodes under one switch" },
    { "AccountingStorageEnforce", accounting, NARROWS_NEVER,
      "would enforce associations or limits that it may not meet" },
};

static bool has_word_beyond(struct arena *arena, const char *list, const char *other)
{
    struct strings words = strings_split(arena, list, ",");
    EACH (word, words) {
        if (!slurm_option_get(arena, other, *word)) {
            return true;
        }
    }
    return false;
}

static bool narrows(const struct admission_rule *rule, const struct job_request *old,
                    const struct job_request *new)
{
    struct arena *arena = old->change->arena;
    switch (rule->narrowing) {
    case NARROWS_IF_CHANGED:
        return !text_equal(old->value, new->value);
    case NARROWS_IF_SHORTER:
        return has_word_beyond(arena, old->value, new->value);
    case NARROWS_IF_LONGER:
        return has_word_beyond(arena, new->value, old->value);
    default:
        return rule->admit == accounting &&
               ((enforces(new, "limits") && !enforces(old, "limits")) ||
                (enforces(new, "qos") && !enforces(old, "qos")));
    }
}

static struct job_request request_of(struct job_change *change, struct side *side,
                                     const struct job *job, const char *partition)
{
    return (struct job_request){ change, side, job, map_get(&side->partitions, partition), NULL };
}

static enum admission ask(const struct admission_rule *rule, struct job_request *request)
{
    request->value = side_inherited(request->side, request->partition, rule->key);
    return rule->admit(request);
}

bool job_might_start(struct job_change *change, struct side *side, const struct job *job,
                     const char *partition)
{
    struct job_request request = request_of(change, side, job, partition);
    for (size_t i = 0; request.partition && i < COUNT_OF(rules); i++) {
        if (ask(&rules[i], &request) == REFUSED) {
            return false;
        }
    }
    return request.partition != NULL;
}

/* For a job that might start there today: the first rule that the change turns against it. */
static const struct admission_rule *find_new_refusal(struct job_change *change,
                                                     const struct job *job, const char *partition)
{
    struct job_request old = request_of(change, &change->before, job, partition);
    struct job_request new = request_of(change, &change->after, job, partition);
    for (size_t i = 0; i < COUNT_OF(rules) && new.partition; i++) {
        enum admission after = ask(&rules[i], &new);
        if (after != ADMITTED && (after > ask(&rules[i], &old) || narrows(&rules[i], &old, &new))) {
            return &rules[i];
        }
    }
    return NULL;
}

/* Slurm says itself that the job is stuck, for a cause that we cannot see. */
static bool is_stuck(const struct job *job)
{
    const char *const *anywhere = ARGV("DependencyNeverSatisfied", "InvalidAccount", "InvalidQOS");
    return job->reason &&
           (text_starts_with_any(job->reason, anywhere) ||
            (job->partitions.len == 1 && text_after(job->reason, "AccountNotAllowed")));
}

const char *job_stranded_by(struct job_change *change, const struct job *job)
{
    const char *cause = NULL;
    if (is_stuck(job)) {
        return NULL;
    }
    EACH (partition, job->partitions) {
        if (!job_might_start(change, &change->before, job, *partition)) {
            if (job_might_start(change, &change->after, job, *partition)) {
                return NULL;
            }
            continue;
        }
        const struct admission_rule *rule = find_new_refusal(change, job, *partition);
        if (!rule) {
            return NULL;
        }
        cause = cause ? cause : strf(change->arena, "partition %s %s", *partition, rule->cause);
    }
    return cause;
}
