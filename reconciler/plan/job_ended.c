/*
 * Finds the changes that Slurm accepts while a job runs, and that then end the job. Changes that
 * end every running job are in slurm/effect.c, and their steps drain first.
 */
#include "plan/job_rules.h"
#include "plan/nodes.h"
#include "plan/prolog_folders.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"

enum {
    DEFAULT_MAX_STEP_COUNT = 40000,
    DEFAULT_MAX_TASKS_PER_NODE = 512,
    DEFAULT_SLURMD_TIMEOUT = 300,
};

/* From the least harm to the most. */
enum preemption {
    PREEMPT_OFF,
    PREEMPT_SUSPEND,
    PREEMPT_REQUEUE,
    PREEMPT_CANCEL,
};

static const struct conf_partition *partition_of(const struct side *side, const struct job *job)
{
    return job->partitions.len ? map_get(&side->partitions, job->partitions.items[0]) : NULL;
}

static bool preempts_by(const struct side *side, const char *plugin)
{
    return text_ends_with(text_or(side_global(side, "PreemptType"), ""), plugin);
}

void job_find_preemptors(struct job_change *change)
{
    struct map seen = { 0 };
    if (!preempts_by(&change->after, "partition_prio") && !preempts_by(&change->after, "qos")) {
        return;
    }
    EACH (job, change->observed->seen->live.jobs) {
        for (size_t i = 0; job->pending && !job->held && i < job->partitions.len; i++) {
            const char *name = job->partitions.items[i];
            bool could_start = job_might_start(change, &change->before, job, name);
            const char *key =
                strf(change->arena, "%s %s %d", name, text_or(job->qos, ""), could_start);
            if (!map_get(&seen, key) && job_might_start(change, &change->after, job, name)) {
                map_put(change->arena, &seen, key, job);
                PUSH(change->arena, &change->preemptors, { job, name, could_start });
            }
        }
    }
}

static int64_t tier_of(const struct conf_partition *partition)
{
    return job_limit(settings_get(partition->settings, "PriorityTier"), 1);
}

static enum preemption preemption_of_mode(struct arena *arena, const char *mode)
{
    if (slurm_option_get(arena, mode, "CANCEL")) {
        return PREEMPT_CANCEL;
    }
    if (slurm_option_get(arena, mode, "REQUEUE")) {
        return PREEMPT_REQUEUE;
    }
    return slurm_option_get(arena, mode, "SUSPEND") || slurm_option_get(arena, mode, "ON")
               ? PREEMPT_SUSPEND
               : PREEMPT_OFF;
}

/* What the pending job could do to the running one. */
static enum preemption preemption_by(struct arena *arena, const struct side *side,
                                     const struct preemptor *preemptor, const struct job *job)
{
    const struct conf_partition *own = partition_of(side, job);
    const struct conf_partition *other = map_get(&side->partitions, preemptor->partition);
    if (!own || !other ||
        (side->state->conf.nodes.len && !nodes_overlap(job->nodes, other->nodes))) {
        return PREEMPT_OFF;
    }
    if (preempts_by(side, "partition_prio") && tier_of(other) > tier_of(own)) {
        return preemption_of_mode(arena, side_inherited(side, own, "PreemptMode"));
    }
    /*
     * The database says which QOS may preempt which. We do not read it, so assume that any other
     * QOS may.
     */
    const char *mode = side_global(side, "PreemptMode");
    bool may =
        !text_equal(job->qos, preemptor->job->qos) || slurm_option_get(arena, mode, "WITHIN");
    return preempts_by(side, "qos") && may ? preemption_of_mode(arena, mode) : PREEMPT_OFF;
}

static int64_t exempt_seconds(const struct side *side)
{
    int64_t seconds = 0;
    return timelimit_parse(text_or(side_global(side, "PreemptExemptTime"), "0"), &seconds) &&
                   seconds != TIMELIMIT_UNLIMITED
               ? seconds
               : 0;
}

static const char *preempted(struct job_change *change, const struct job *job)
{
    struct arena *arena = change->arena;
    int64_t exempt = exempt_seconds(&change->after);
    int64_t was_exempt = exempt_seconds(&change->before);
    bool sooner = exempt < was_exempt && job->elapsed_seconds < was_exempt;
    bool same_rules = preempts_by(&change->before, "qos") == preempts_by(&change->after, "qos");
    EACH (preemptor, change->preemptors) {
        enum preemption after = preemption_by(arena, &change->after, preemptor, job);
        enum preemption before = preemptor->could_start && same_rules && !sooner
                                     ? preemption_by(arena, &change->before, preemptor, job)
                                     : PREEMPT_OFF;
        if (after > before && (after == PREEMPT_SUSPEND || job->limit_seconds > exempt)) {
            return strf(arena, "a pending job in partition %s could preempt it",
                        preemptor->partition);
        }
    }
    return NULL;
}

/* Is the limit lower afterwards? 0 turns most limits off. */
static bool tightens(const struct job_change *change, const char *key, int64_t unset)
{
    int64_t before = job_limit(side_global(&change->before, key), unset);
    int64_t after = job_limit(side_global(&change->after, key), unset);
    return after && (!before || after < before);
}

static int64_t overtime_minutes(const struct side *side, const struct job *job)
{
    return job_limit(side_inherited(side, partition_of(side, job), "OverTimeLimit"), 0);
}

static const char *over_time(struct job_change *change, const struct job *job)
{
    return job->elapsed_seconds >= job->limit_seconds &&
                   overtime_minutes(&change->after, job) < overtime_minutes(&change->before, job)
               ? "it is past its time limit, and OverTimeLimit would be lower"
               : NULL;
}

static const char *inactive(struct job_change *change, const struct job *job)
{
    return job->interactive && tightens(change, "InactiveLimit", 0)
               ? "InactiveLimit would end it if its srun or salloc does not answer"
               : NULL;
}

static const char *past_reservation(struct job_change *change, const struct job *job)
{
    int64_t minutes = job_limit(side_global(&change->after, "ResvOverRun"), 0);
    if (!job->reservation || minutes >= job_limit(side_global(&change->before, "ResvOverRun"), 0)) {
        return NULL;
    }
    EACH (reservation, change->observed->seen->live.reservations) {
        if (text_equal(reservation->name, job->reservation) && job->end_time &&
            (job->end_time - reservation->end_time + 59) / 60 <= minutes) {
            return NULL;
        }
    }
    return "it would outlast its reservation by more than ResvOverRun";
}

static bool kills_over_memory(struct arena *arena, const struct side *side)
{
    return slurm_option_get(arena, side_global(side, "JobAcctGatherParams"), "OverMemoryKill");
}

static const char *over_memory(struct job_change *change, const struct job *job)
{
    (void)job;
    bool kills = kills_over_memory(change->arena, &change->after) &&
                 !kills_over_memory(change->arena, &change->before);
    return kills || tightens(change, "VSizeFactor", 0)
               ? "it would be killed if it uses more memory than it asked for"
               : NULL;
}

static bool times_out_at_limits(struct arena *arena, const struct side *side)
{
    return side_enforces(arena, side, "limits") && !side_enforces(arena, side, "safe");
}

/* Usage and limits such as GrpTRESMins are in the database. */
static const char *over_usage(struct job_change *change, const struct job *job)
{
    const char *qos = side_inherited(&change->after, partition_of(&change->after, job), "QOS");
    const char *old = side_inherited(&change->before, partition_of(&change->before, job), "QOS");
    bool is_new = !times_out_at_limits(change->arena, &change->before) ||
                  (qos && !text_equal_nocase(qos, old));
    return is_new && times_out_at_limits(change->arena, &change->after)
               ? "without AccountingStorageEnforce=safe, it would end if it is over a usage limit"
               : NULL;
}

static const char *on_silent_node(struct job_change *change, const struct job *job)
{
    for (size_t i = 0; i < job->nodes.len; i++) {
        const struct live_node *live = state_live_node(change->observed, job->nodes.items[i]);
        if (live && live->flags & NODE_NOT_RESPONDING &&
            tightens(change, "SlurmdTimeout", DEFAULT_SLURMD_TIMEOUT)) {
            return "one of its nodes does not answer, and SlurmdTimeout would be lower";
        }
    }
    return NULL;
}

static const char *steps_refused(struct job_change *change, const struct job *job)
{
    if (tightens(change, "MaxStepCount", DEFAULT_MAX_STEP_COUNT)) {
        return "its next step may be over MaxStepCount";
    }
    int64_t tasks = job_limit(side_global(&change->after, "MaxTasksPerNode"), INT64_MAX);
    return tightens(change, "MaxTasksPerNode", DEFAULT_MAX_TASKS_PER_NODE) &&
                   job->cpus / (job->node_count > 1 ? job->node_count : 1) > tasks
               ? "its next step may be over MaxTasksPerNode"
               : NULL;
}

/* srun reads these keys anew for each step. */
static const char *steps_killed(struct job_change *change, const struct job *job)
{
    (void)job;
    if (tightens(change, "WaitTime", 0)) {
        return "WaitTime would kill its next step if one task ends well before the others";
    }
    return job_limit(side_global(&change->after, "KillOnBadExit"), 0) &&
                   !job_limit(side_global(&change->before, "KillOnBadExit"), 0)
               ? "KillOnBadExit would kill its next step if one task fails"
               : NULL;
}

/* A target state may list a changed file twice, and the last one is the new text. */
static const char *file_text(const struct side *side, const char *name)
{
    const char *text = NULL;
    EACH (item, side->state->items) {
        text = item->subject == SUBJECT_FILE && text_equal(item->id, name) ? item->value : text;
    }
    return text;
}

/* The file's KEY=VALUE words, without comments, as a list for slurm_option_get. */
static const char *file_options(struct arena *arena, const struct side *side, const char *name)
{
    struct strings words = { 0 };
    struct strings lines = strings_split(arena, file_text(side, name), "\n");
    EACH (line, lines) {
        const char *code = text_slice(arena, *line, strcspn(*line, "#"));
        strings_append(arena, &words, strings_split(arena, code, " \t\r"));
    }
    return strings_join(arena, words, ",");
}

static const char *const namespace_files[] = { "job_container.conf", "namespace.yaml" };

bool job_depends_on_file(const char *name)
{
    return text_equal(name, "cgroup.conf") || text_equal(name, namespace_files[0]) ||
           text_equal(name, namespace_files[1]);
}

/* In percent of the job's memory; INT64_MAX if it is not constrained. */
static int64_t cgroup_share(struct arena *arena, const char *options, const char *constrain,
                            const char *allowed, int64_t unset)
{
    const char *share = slurm_option_get(arena, options, allowed);
    if (!slurm_is_yes(slurm_option_get(arena, options, constrain))) {
        return INT64_MAX;
    }
    return job_limit(share ? text_slice(arena, share, strcspn(share, ".")) : NULL, unset);
}

static bool uses_plugin(const struct side *side, const char *key, const char *plugin)
{
    return strstr(text_or(side_global(side, key), ""), plugin) != NULL;
}

/*
 * A new limit in cgroup.conf applies to the whole of a running job as soon as it starts another job
 * step.
 */
static const char *cgroup_limited(struct job_change *change, const struct job *job)
{
    static const struct {
        const char *constrain, *allowed;
        int64_t unset;
    } limits[] = {
        { "ConstrainRAMSpace", "AllowedRAMSpace", 100 },
        { "ConstrainSwapSpace", "AllowedSwapSpace", 0 },
    };
    (void)job;
    struct arena *arena = change->arena;
    if (!uses_plugin(&change->after, "TaskPlugin", "cgroup")) {
        return NULL;
    }
    const char *after = file_options(arena, &change->after, "cgroup.conf");
    const char *before = uses_plugin(&change->before, "TaskPlugin", "cgroup")
                             ? file_options(arena, &change->before, "cgroup.conf")
                             : "";
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (cgroup_share(arena, after, limits[i].constrain, limits[i].allowed, limits[i].unset) <
            cgroup_share(arena, before, limits[i].constrain, limits[i].allowed, limits[i].unset)) {
            return "from its next step, cgroup.conf would kill it for using too much memory";
        }
    }
    return NULL;
}

static bool has_namespaces(const struct side *side)
{
    const char *plugin =
        text_or(side_global(side, "NamespaceType"), side_global(side, "JobContainerType"));
    return plugin && !text_ends_with(plugin, "none");
}

static const char *namespace_moved(struct job_change *change, const struct job *job)
{
    (void)job;
    for (size_t i = 0; has_namespaces(&change->before) && i < COUNT_OF(namespace_files); i++) {
        const char *name = namespace_files[i];
        if (!text_equal(file_options(change->arena, &change->before, name),
                        file_options(change->arena, &change->after, name))) {
            return strf(change->arena, "with another %s, its next step may not find its namespace",
                        name);
        }
    }
    return NULL;
}

static const char *lacks_new_folder(struct job_change *change, const struct job *job)
{
    (void)job;
    const char *path = prolog_new_folder(change->arena, change->before.state, change->after.state);
    return path
               ? strf(change->arena,
                      "from its next step, the task prolog would use %s, which only the new prolog "
                      "prepares",
                      path)
               : NULL;
}

static const char *lacks_new_prolog(struct job_change *change, const struct job *job)
{
    const struct script_wait *wait = &change->observed->seen->script_wait;
    bool applies = wait->digests.len && (wait->all_jobs || map_get(&wait->job_ids, job->id));
    EACH (file, wait->digests) {
        applies = applies && script_wait_matches(file, file_text(&change->after, file->name)) &&
                  !script_wait_matches(file, file_text(&change->before, file->name));
    }
    return applies ? wait->cause : NULL;
}

const char *job_ended_by(struct job_change *change, const struct job *job)
{
    static const char *(*const rules[])(struct job_change *, const struct job *) = {
        preempted,      over_time,        inactive,         past_reservation, over_memory,
        on_silent_node, steps_refused,    steps_killed,     cgroup_limited,   namespace_moved,
        over_usage,     lacks_new_folder, lacks_new_prolog,
    };
    const char *cause = NULL;
    for (size_t i = 0; !cause && !text_equal(job->state, "COMPLETING") && i < COUNT_OF(rules);
         i++) {
        cause = rules[i](change, job);
    }
    return cause;
}
