/*
 * The worst that a change of each key can do to a job, for when the queue cannot be read. It lists
 * the keys that job_stranded.c and job_ended.c look at.
 */
#include "plan/job_effects.h"
#include "plan/job_rules.h"
#include "plan/nodes.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"

/* Which change of the key can harm a job. */
enum direction {
    IF_CHANGED,
    IF_SET,     /* to anything new; unsetting it is harmless */
    IF_LOWER,   /* unset is no limit */
    IF_SHORTER, /* a time; unset is no limit */
};

static const struct {
    const char *key; /* global, or of a partition or node */
    enum direction direction;
    enum job_effect effect;
} keys[] = {
    { "AccountingStorageEnforce", IF_SET, EFFECT_ENDED },
    { "InactiveLimit", IF_SET, EFFECT_ENDED },
    { "JobAcctGatherParams", IF_SET, EFFECT_ENDED },
    { "KillOnBadExit", IF_SET, EFFECT_ENDED },
    { "MaxStepCount", IF_LOWER, EFFECT_ENDED },
    { "MaxTasksPerNode", IF_LOWER, EFFECT_ENDED },
    { "OverTimeLimit", IF_CHANGED, EFFECT_ENDED },
    { "PreemptExemptTime", IF_CHANGED, EFFECT_ENDED },
    { "PreemptMode", IF_CHANGED, EFFECT_ENDED },
    { "PreemptType", IF_SET, EFFECT_ENDED },
    { "PriorityTier", IF_CHANGED, EFFECT_ENDED },
    { "QOS", IF_SET, EFFECT_ENDED },
    { "ResvOverRun", IF_CHANGED, EFFECT_ENDED },
    { "SlurmdTimeout", IF_LOWER, EFFECT_ENDED },
    { "TaskPlugin", IF_SET, EFFECT_ENDED },
    { "VSizeFactor", IF_SET, EFFECT_ENDED },
    { "WaitTime", IF_SET, EFFECT_ENDED },
    { "AllocNodes", IF_SET, EFFECT_STRANDED },
    { "AllowAccounts", IF_SET, EFFECT_STRANDED },
    { "AllowGroups", IF_SET, EFFECT_STRANDED },
    { "AllowQos", IF_SET, EFFECT_STRANDED },
    { "Boards", IF_CHANGED, EFFECT_STRANDED },
    { "CoreSpecCount", IF_SET, EFFECT_STRANDED },
    { "CoresPerSocket", IF_CHANGED, EFFECT_STRANDED },
    { "CPUs", IF_CHANGED, EFFECT_STRANDED },
    { "DenyAccounts", IF_SET, EFFECT_STRANDED },
    { "DenyQos", IF_SET, EFFECT_STRANDED },
    { "DisableRootJobs", IF_CHANGED, EFFECT_STRANDED },
    { "DownNodes", IF_SET, EFFECT_STRANDED },
    { "Features", IF_CHANGED, EFFECT_STRANDED },
    { "Gres", IF_CHANGED, EFFECT_STRANDED },
    { "Licenses", IF_CHANGED, EFFECT_STRANDED },
    { "MaxCPUsPerNode", IF_LOWER, EFFECT_STRANDED },
    { "MaxMemPerCPU", IF_CHANGED, EFFECT_STRANDED },
    { "MaxMemPerNode", IF_CHANGED, EFFECT_STRANDED },
    { "MaxNodes", IF_LOWER, EFFECT_STRANDED },
    { "MaxTime", IF_SHORTER, EFFECT_STRANDED },
    { "MemSpecLimit", IF_SET, EFFECT_STRANDED },
    { "MinNodes", IF_SET, EFFECT_STRANDED },
    { "RealMemory", IF_LOWER, EFFECT_STRANDED },
    { "ReqResv", IF_SET, EFFECT_STRANDED },
    { "RootOnly", IF_SET, EFFECT_STRANDED },
    { "Sockets", IF_CHANGED, EFFECT_STRANDED },
    { "SocketsPerBoard", IF_CHANGED, EFFECT_STRANDED },
    { "State", IF_SET, EFFECT_STRANDED },
    { "ThreadsPerCore", IF_CHANGED, EFFECT_STRANDED },
    { "TmpDisk", IF_CHANGED, EFFECT_STRANDED },
};

static bool goes_in(enum direction direction, const char *before, const char *after)
{
    switch (direction) {
    case IF_SET:
        return after != NULL;
    case IF_LOWER:
        return job_limit(after, INT64_MAX) < job_limit(before, INT64_MAX);
    case IF_SHORTER:
        return timelimit_exceeds(text_or(before, "UNLIMITED"), after);
    default:
        return true;
    }
}

/* `only` may be NULL. The table has the keys that end jobs first. */
static enum job_effect worst_of_keys(enum key_scope scope, struct settings old, struct settings new,
                                     const char *only, bool preempts)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *key = keys[i].key;
        const char *before = settings_get(old, key);
        const char *after = settings_get(new, key);
        bool of_preemption = text_after(key, "Preempt") || text_equal(key, "PriorityTier");
        if ((before || after) && (!only || text_equal(only, key)) && (preempts || !of_preemption) &&
            !slurm_value_equal(scope, key, before, after) &&
            goes_in(keys[i].direction, before, after)) {
            return keys[i].effect;
        }
    }
    return EFFECT_WAITS;
}

static enum job_effect worst_of_partition(struct arena *arena, const struct conf_partition *old,
                                          const struct conf_partition *new, bool preempts)
{
    if (!old || !new) {
        return EFFECT_WAITS;
    }
    if (preempts && nodes_without(arena, new->nodes, old->nodes).len) {
        return EFFECT_ENDED;
    }
    enum job_effect effect =
        worst_of_keys(KEY_PARTITION, old->settings, new->settings, NULL, preempts);
    bool shrinks = nodes_without(arena, old->nodes, new->nodes).len > 0;
    return effect == EFFECT_WAITS && shrinks ? EFFECT_STRANDED : effect;
}

enum job_effect job_effect_at_worst(struct arena *arena, const struct state *from,
                                    const struct state *to, const struct step *step)
{
    const char *type = text_or(settings_get(to->conf.globals, "PreemptType"), "none");
    bool preempts = !text_ends_with(type, "none");
    if (step->folded) {
        return EFFECT_WAITS;
    }
    switch (step->subject) {
    case SUBJECT_SETTING:
        return worst_of_keys(KEY_GLOBAL, from->conf.globals, to->conf.globals, step->target,
                             preempts);
    case SUBJECT_PARTITION:
        return worst_of_partition(arena, conf_find_partition(&from->conf, step->target),
                                  conf_find_partition(&to->conf, step->target), preempts);
    case SUBJECT_NODE: {
        const struct conf_node *old =
            step->nodes.len ? state_node(from, step->nodes.items[0]) : NULL;
        const struct conf_node *new = old ? state_node(to, old->name) : NULL;
        return new ? worst_of_keys(KEY_NODE, old->settings, new->settings, NULL, preempts)
                   : EFFECT_WAITS;
    }
    case SUBJECT_FILE:
        return job_depends_on_file(step->target) ? EFFECT_ENDED : EFFECT_WAITS;
    default:
        return step->job_tests.at_worst;
    }
}
