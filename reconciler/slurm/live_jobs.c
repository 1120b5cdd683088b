/*
 * Parses squeue's rows. A user can put any text in a job's name, so fields end with a separator
 * that no user can guess.
 */
#include "slurm/live.h"

#include <stdlib.h>
#include <string.h>

#include "slurm/hostlist.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"

enum squeue_field {
    FIELD_ID,
    FIELD_TASKS,
    FIELD_USER,
    FIELD_STATE,
    FIELD_REASON,
    FIELD_PRIORITY,
    FIELD_REQUEUE,
    FIELD_BATCH,
    FIELD_PARTITION,
    FIELD_NODES,
    FIELD_REQUIRED_NODES,
    FIELD_EXCLUDED_NODES,
    FIELD_FEATURES,
    FIELD_NODE_COUNT,
    FIELD_TASK_COUNT,
    FIELD_TRES_PER_NODE,
    FIELD_TRES_PER_TASK,
    FIELD_TRES_PER_JOB,
    FIELD_TRES,
    FIELD_ELAPSED,
    FIELD_LIMIT,
    FIELD_END,
    FIELD_CPUS_PER_NODE,
    FIELD_MEMORY,
    FIELD_MIN_LIMIT,
    FIELD_CPUS,
    FIELD_TMP_DISK,
    FIELD_TRES_PER_SOCKET,
    FIELD_ACCOUNT,
    FIELD_QOS,
    FIELD_GROUP,
    FIELD_RESERVATION,
    FIELD_LICENSES,
    FIELD_SUBMIT_HOST,
    FIELD_ASSOCIATION,
    FIELD_PLANNED_NODES,
    FIELD_WORK_DIR,
    FIELD_COMMENT,
    FIELD_NAME,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
    [FIELD_ID] = "JobArrayID",
    [FIELD_TASKS] = "ArrayTaskID",
    [FIELD_USER] = "UserName",
    [FIELD_STATE] = "State",
    [FIELD_REASON] = "Reason",
    [FIELD_PRIORITY] = "PriorityLong",
    [FIELD_REQUEUE] = "Requeue",
    [FIELD_BATCH] = "BatchFlag",
    [FIELD_PARTITION] = "Partition",
    [FIELD_NODES] = "NodeList",
    [FIELD_REQUIRED_NODES] = "ReqNodes",
    [FIELD_EXCLUDED_NODES] = "ExcNodes",
    [FIELD_FEATURES] = "Feature",
    [FIELD_NODE_COUNT] = "NumNodes",
    [FIELD_TASK_COUNT] = "NumTasks",
    [FIELD_TRES_PER_NODE] = "tres-per-node",
    [FIELD_TRES_PER_TASK] = "tres-per-task",
    [FIELD_TRES_PER_JOB] = "tres-per-job",
    [FIELD_TRES] = "tres-alloc",
    [FIELD_ELAPSED] = "TimeUsed",
    [FIELD_LIMIT] = "TimeLimit",
    [FIELD_END] = "EndTime",
    [FIELD_CPUS_PER_NODE] = "MinCpus",
    [FIELD_MEMORY] = "MinMemory",
    [FIELD_MIN_LIMIT] = "MinTime",
    [FIELD_CPUS] = "NumCPUs",
    [FIELD_TMP_DISK] = "MinTmpDisk",
    [FIELD_TRES_PER_SOCKET] = "tres-per-socket",
    [FIELD_ACCOUNT] = "Account",
    [FIELD_QOS] = "QOS",
    [FIELD_GROUP] = "GroupName",
    [FIELD_RESERVATION] = "Reservation",
    [FIELD_LICENSES] = "Licenses",
    [FIELD_SUBMIT_HOST] = "AllocNodes",
    [FIELD_ASSOCIATION] = "AssocId",
    [FIELD_PLANNED_NODES] = "SchedNodes",
    [FIELD_WORK_DIR] = "WorkDir",
    [FIELD_COMMENT] = "Comment",
    [FIELD_NAME] = "Name",
};

/* The bar keeps squeue from reading a separator's first digits as the field's width. */
static const char *field_end(struct arena *arena, const char *separator)
{
    return strf(arena, "|%s;", separator);
}

char *live_job_format(struct arena *arena, const char *separator)
{
    struct buf format = { .arena = arena };
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        buf_printf(&format, "%s%s:%s", i ? "," : "", field_names[i], field_end(arena, separator));
    }
    return format.data;
}

/* squeue cuts a pending array's id at 31 bytes and its task list later, and adds "%LIMIT". */
static const char *read_id(struct arena *arena, const char *id, const char *tasks)
{
    const char *bracket = strchr(id, '[');
    if (!bracket) {
        return id;
    }
    size_t len = strcspn(tasks, ".%");
    if (tasks[len] == '.') {
        const char *comma = memrchr(tasks, ',', len);
        len = comma ? (size_t)(comma - tasks) : len;
    }
    return strf(arena, "%.*s[%.*s]", (int)(bracket - id), id, (int)len, tasks);
}

static const char *unless_unset(const char *value)
{
    return !*value || text_equal(value, "(null)") || text_equal(value, "N/A") ? NULL : value;
}

static int64_t number_or_zero(const char *text)
{
    int64_t number = 0;
    return text_to_int(text, &number) && number > 0 ? number : 0;
}

/* "500M", "1.50G". */
static int64_t mebibytes(const char *text)
{
    char *unit = NULL;
    double size = strtod(text, &unit);
    for (const char *scale = "MGTP"; *scale; scale++) {
        if (*unit == *scale) {
            return size > 0 && size < 1e15 ? (int64_t)size : 0;
        }
        size *= 1024;
    }
    return 0;
}

static int64_t time_or(const char *text, int64_t fallback)
{
    int64_t seconds = 0;
    return timelimit_parse(text, &seconds) ? seconds : fallback;
}

static int64_t gpus_times(const char *tres, int64_t count)
{
    int64_t total = 0;
    return __builtin_mul_overflow(gres_gpu_count(tres), count, &total) ? INT64_MAX : total;
}

/*
 * A job's TRES list GPUs only if accounting tracks them. Otherwise count those that it asked for.
 */
static int64_t count_gpus(const char *const *fields, int64_t node_count)
{
    const int64_t counts[] = {
        gres_gpu_count(fields[FIELD_TRES]),
        gres_gpu_count(fields[FIELD_TRES_PER_JOB]),
        gpus_times(fields[FIELD_TRES_PER_NODE], node_count),
        gpus_times(fields[FIELD_TRES_PER_TASK], number_or_zero(fields[FIELD_TASK_COUNT])),
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i]) {
            return counts[i];
        }
    }
    return 0;
}

/* Items are "gres:gpu:a100:2" on Slurm 22.05, and later "gres/gpu:a100:2" or "gres/gpu=2". */
static void add_gres(struct arena *arena, const char *tres, bool per_job, struct gres_requests *out)
{
    struct strings items = strings_split(arena, text_printable(arena, tres, false), ",");
    EACH (item, items) {
        const char *rest = text_or(text_after(*item, "gres/"), text_after(*item, "gres:"));
        if (!rest) {
            continue;
        }
        char *name = text_slice(arena, rest, strcspn(rest, "="));
        char *last = strrchr(name, ':');
        size_t digits = last ? strspn(last + 1, "0123456789") : 0;
        if (digits && strlen(last + 1 + digits) <= strspn(last + 1 + digits, "kKmMgGtTpP")) {
            *last = '\0';
        }
        int64_t count = gres_count(*item, name);
        PUSH(arena, out, { name, per_job ? count > 0 : count, count });
    }
}

/* MinMemory is for each CPU if the job asked so, and only its TRES then have the sum. */
static int64_t memory_per_node(struct arena *arena, const char *const *fields, int64_t node_count)
{
    int64_t least = mebibytes(fields[FIELD_MEMORY]);
    int64_t total = mebibytes(text_or(slurm_option_get(arena, fields[FIELD_TRES], "mem"), "0"));
    int64_t share = total / (node_count > 1 ? node_count : 1);
    return least && share > least ? share : least;
}

static const char *optional_text(struct arena *arena, const char *field)
{
    return unless_unset(text_printable(arena, field, false));
}

static bool waits_for_nodes(const char *state)
{
    static const char *const states[] = { "PENDING",      "REQUEUED",      "REQUEUE_FED",
                                          "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT",
                                          "EXPEDITING" };
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (text_equal(state, states[i])) {
            return true;
        }
    }
    return false;
}

static int read_job(struct arena *arena, const char *const *fields, struct job *job,
                    struct error *err)
{
    const char *id = read_id(arena, fields[FIELD_ID], fields[FIELD_TASKS]);
    const char *state = fields[FIELD_STATE];
    if (!strspn(id, "0123456789") || id[strspn(id, "0123456789_+[],-:%.")] || !*state) {
        return fail(err, ERR_PROVIDER, "cannot read Slurm's list of jobs at \"%s\"",
                    text_printable(arena, strf(arena, "%.80s", id), false));
    }
    *job = (struct job){
        .id = id,
        .user = text_printable(arena, fields[FIELD_USER], false),
        .name = text_printable(arena, fields[FIELD_NAME], false),
        .state = state,
        .reason = text_printable(arena, fields[FIELD_REASON], false),
        .pending = waits_for_nodes(state),
        .held = waits_for_nodes(state) && text_equal(fields[FIELD_PRIORITY], "0"),
        .requeueable = number_or_zero(fields[FIELD_REQUEUE]) && number_or_zero(fields[FIELD_BATCH]),
        .partitions = strings_split(arena, fields[FIELD_PARTITION], ","),
        .excluded_nodes = unless_unset(fields[FIELD_EXCLUDED_NODES]),
        .features = optional_text(arena, fields[FIELD_FEATURES]),
        .node_count = number_or_zero(fields[FIELD_NODE_COUNT]),
        .gpus_per_node = gres_gpu_count(fields[FIELD_TRES_PER_NODE]),
        .cpus_per_node = number_or_zero(fields[FIELD_CPUS_PER_NODE]),
        .cpus = number_or_zero(fields[FIELD_CPUS]),
        .tmp_disk_mib = mebibytes(fields[FIELD_TMP_DISK]),
        .account = optional_text(arena, fields[FIELD_ACCOUNT]),
        .qos = optional_text(arena, fields[FIELD_QOS]),
        .group = optional_text(arena, fields[FIELD_GROUP]),
        .reservation = optional_text(arena, fields[FIELD_RESERVATION]),
        .licenses = optional_text(arena, fields[FIELD_LICENSES]),
        .submit_host = optional_text(arena, fields[FIELD_SUBMIT_HOST]),
        .work_dir = optional_text(arena, fields[FIELD_WORK_DIR]),
        .comment = optional_text(arena, fields[FIELD_COMMENT]),
        .priority = number_or_zero(fields[FIELD_PRIORITY]),
        .interactive = !number_or_zero(fields[FIELD_BATCH]),
        .has_association = number_or_zero(fields[FIELD_ASSOCIATION]) > 0,
        .min_limit_seconds = time_or(fields[FIELD_MIN_LIMIT], 0),
        .elapsed_seconds = time_or(fields[FIELD_ELAPSED], 0),
        .limit_seconds = time_or(fields[FIELD_LIMIT], TIMELIMIT_UNLIMITED),
        /* A suspended job's clock stands still, so its end is not known. */
        .end_time = text_equal(state, "SUSPENDED") ? 0 : number_or_zero(fields[FIELD_END]),
    };
    job->memory_mib = memory_per_node(arena, fields, job->node_count);
    add_gres(arena, fields[FIELD_TRES_PER_NODE], false, &job->gres);
    add_gres(arena, fields[FIELD_TRES_PER_SOCKET], false, &job->gres);
    add_gres(arena, fields[FIELD_TRES_PER_TASK], false, &job->gres);
    add_gres(arena, fields[FIELD_TRES_PER_JOB], true, &job->gres);
    job->gpus = count_gpus(fields, job->node_count);
    if (hostlist_expand(arena, unless_unset(fields[FIELD_NODES]), &job->nodes, err) < 0 ||
        hostlist_expand(arena, unless_unset(fields[FIELD_PLANNED_NODES]), &job->planned_nodes,
                        err) < 0 ||
        hostlist_expand(arena, unless_unset(fields[FIELD_REQUIRED_NODES]), &job->required_nodes,
                        err) < 0) {
        err->kind = ERR_PROVIDER;
        return error_prefix(err, "job %s", job->id);
    }
    job->pending = job->pending && !job->nodes.len;
    job->held = job->held && job->pending;
    hostlist_sort(&job->nodes);
    hostlist_sort(&job->planned_nodes);
    hostlist_sort(&job->required_nodes);
    return 0;
}

/* Reads the fields of the row at *at, and moves past its newline. */
static bool read_row(struct arena *arena, const char **at, const char *limit, const char *end_mark,
                     const char **fields)
{
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        const char *end = memmem(*at, (size_t)(limit - *at), end_mark, strlen(end_mark));
        if (!end) {
            return false;
        }
        fields[i] = text_slice(arena, *at, (size_t)(end - *at));
        *at = end + strlen(end_mark);
    }
    return *(*at)++ == '\n';
}

int live_parse_jobs(struct arena *arena, const char *text, const char *separator, struct jobs *out,
                    struct error *err)
{
    const char *end_mark = field_end(arena, separator);
    const char *limit = text + strlen(text);
    struct jobs jobs = { 0 };
    for (const char *at = text; *at;) {
        const char *fields[FIELD_COUNT];
        struct job job;
        if (!read_row(arena, &at, limit, end_mark, fields)) {
            return fail(err, ERR_PROVIDER, "Slurm's list of jobs is cut off or unreadable after %s",
                        text_count(arena, jobs.len, "job"));
        }
        if (read_job(arena, fields, &job, err) < 0) {
            return -1;
        }
        PUSH(arena, &jobs, job);
    }
    *out = jobs;
    return 0;
}
