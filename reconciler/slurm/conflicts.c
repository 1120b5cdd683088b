#include "slurm/conflicts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/timelimit.h"
#include "slurm/value.h"

enum {
    FIRST_WITH_CONS_TRES_BY_DEFAULT = 2311,
    LAST_TO_REFUSE_CPUS_AS_SOCKETS = 2205,
    FIRST_TO_LIMIT_NODE_COUNT = 2411,
    FIRST_TO_REFUSE_MISSING_QOS = 2511,
    LARGEST_NODE_COUNT = 65536,
    LARGEST_JOB_ID = 0x03FFFFFF,
    DEFAULT_MAX_JOB_ID = 0x03FF0000,
};

struct conflict_scan {
    struct arena *arena;
    const struct conf *conf;
    int version;
    bool whole;
    enum key_scope scope; /* of the line that is being checked */
    const char *owner;
    struct conflicts found;
};

static void refuse(struct conflict_scan *scan, const char *key, const char *why, const char *hint)
{
    PUSH(scan->arena, &scan->found,
         { scan->scope, scan->owner, key, strf(scan->arena, "slurmctld does not start: %s", why),
           hint, true });
}

static const char *written(const struct conflict_scan *scan, const char *key)
{
    return settings_get(scan->conf->globals, key);
}

/* "" if the key is unset, and NULL if we cannot tell. */
static const char *known(const struct conflict_scan *scan, const char *key)
{
    const char *value = written(scan, key);
    return value || !scan->whole ? value : "";
}

static bool has(const struct conflict_scan *scan, const char *key, const char *option)
{
    return slurm_option_get(scan->arena, written(scan, key), option) != NULL;
}

static bool has_any(const struct conflict_scan *scan, const char *key, const char *const *options)
{
    while (*options && !has(scan, key, *options)) {
        options++;
    }
    return *options != NULL;
}

static uint64_t number_or(struct settings settings, const char *key, uint64_t fallback)
{
    const char *text = settings_get(settings, key);
    uint64_t number = 0;
    return text && slurm_number_parse(text, &number) ? number : fallback;
}

/* Plugins */

/* A site may have its own plugins, so only a name that is close to one of Slurm's is reported. */
static void check_plugin(struct conflict_scan *scan, const char *key, const char *kind,
                         const char *names)
{
    const char *value = written(scan, key);
    if (!value) {
        return;
    }
    struct strings usual = strings_split(scan->arena, names, " ");
    const char *name = text_after(value, kind);
    if (strings_contain(usual, name)) {
        return;
    }
    const char *last = strrchr(value, '/');
    const char *closest = strings_closest(usual, last ? last + 1 : value);
    if (name ? closest != NULL : *value != '\0') {
        refuse(scan, key, strf(scan->arena, "%s has no plugin \"%s\"", key, value),
               closest ? strf(scan->arena, "did you mean \"%s%s\"?", kind, closest)
                       : strf(scan->arena, "write %s and one of %s", kind,
                              strings_join(scan->arena, usual, ", ")));
    }
}

static void check_plugins(struct conflict_scan *scan)
{
    check_plugin(scan, "PreemptType", "preempt/", "none partition_prio qos");
    check_plugin(scan, "PriorityType", "priority/", "basic multifactor");
    check_plugin(scan, "ProctrackType", "proctrack/", "cgroup linuxproc pgid cray_aries");
    check_plugin(scan, "SchedulerType", "sched/", "backfill builtin");
    check_plugin(scan, "SelectType", "select/", "cons_tres cons_res linear cray_aries");
}

static void check_preemption(struct conflict_scan *scan)
{
    const char *type = known(scan, "PreemptType");
    const char *mode = known(scan, "PreemptMode");
    if (!type || !mode) {
        return;
    }
    bool acts = has_any(scan, "PreemptMode", ARGV("CANCEL", "REQUEUE", "SUSPEND", "ON"));
    if (!*type || text_equal(type, "preempt/none")) {
        if (acts || has_any(scan, "PreemptMode", ARGV("WITHIN", "PRIORITY"))) {
            refuse(scan, "PreemptMode",
                   strf(scan->arena, "PreemptMode=%s needs a PreemptType", mode),
                   "set PreemptType to preempt/partition_prio or preempt/qos");
        }
    } else if (!acts &&
               (text_equal(type, "preempt/qos") || text_equal(type, "preempt/partition_prio"))) {
        refuse(scan, "PreemptType",
               strf(scan->arena, "PreemptType=%s needs a PreemptMode that preempts", type),
               "set PreemptMode in slurmConf to CANCEL, REQUEUE or SUSPEND,GANG");
    }
}

/* NULL if we cannot tell. */
static const char *select_type(const struct conflict_scan *scan)
{
    const char *type = known(scan, "SelectType");
    if (!type || *type) {
        return type;
    }
    if (!scan->version) {
        return NULL;
    }
    return scan->version < FIRST_WITH_CONS_TRES_BY_DEFAULT ? "select/linear" : "select/cons_tres";
}

static void need_cons_tres(struct conflict_scan *scan, const char *key, const char *what)
{
    const char *type = select_type(scan);
    if (text_equal(type, "select/linear") || text_equal(type, "select/cons_res")) {
        refuse(scan, key, strf(scan->arena, "%s does not work with %s", what, type),
               "set SelectType to select/cons_tres");
    }
}

static void check_selection(struct conflict_scan *scan)
{
    const char *type = select_type(scan);
    const char *parameters = written(scan, "SelectTypeParameters");
    bool splits_nodes = has_any(scan, "SelectTypeParameters",
                                ARGV("CR_CPU", "CR_CPU_Memory", "CR_Core", "CR_Core_Memory",
                                     "CR_Socket", "CR_Socket_Memory"));
    if (splits_nodes && text_equal(type, "select/linear")) {
        refuse(scan, "SelectTypeParameters",
               strf(scan->arena, "SelectTypeParameters=%s does not work with %s", parameters, type),
               "set SelectType to select/cons_tres");
    } else if (parameters && *parameters && !splits_nodes && text_after(type, "select/cons_")) {
        refuse(scan, "SelectTypeParameters",
               strf(scan->arena, "%s needs a unit to allocate in SelectTypeParameters", type),
               "name one of CR_CPU, CR_Core and CR_Socket, or its _Memory form");
    }
    if (scan->version >= 2311 && text_equal(written(scan, "SelectType"), "select/cons_res")) {
        refuse(scan, "SelectType", "Slurm 23.11 removed select/cons_res",
               "set SelectType to select/cons_tres");
    }
    if (written(scan, "MaxNodeCount")) {
        need_cons_tres(scan, "MaxNodeCount", "MaxNodeCount");
    }
    if (has_any(scan, "GresTypes", ARGV("mps", "shard"))) {
        need_cons_tres(scan, "GresTypes", "sharing GPUs by mps or shard");
        if (!has(scan, "GresTypes", "gpu")) {
            refuse(scan, "GresTypes", "mps and shard need gpu beside them", "add gpu to GresTypes");
        }
    }
}

static void check_steps(struct conflict_scan *scan)
{
    if (text_ends_with(text_or(written(scan, "JobContainerType"), ""), "/tmpfs") &&
        known(scan, "PrologFlags") &&
        !has_any(scan, "PrologFlags", ARGV("Contain", "X11", "RunInJob"))) {
        refuse(scan, "JobContainerType", "job_container/tmpfs needs PrologFlags=Contain",
               "add Contain to PrologFlags");
    }
    if (has(scan, "PrologFlags", "X11") &&
        text_equal(written(scan, "ProctrackType"), "proctrack/linuxproc")) {
        refuse(scan, "PrologFlags", "X11 does not work with proctrack/linuxproc",
               "remove X11, or set ProctrackType to proctrack/cgroup");
    }
    if (has_any(scan, "TaskPluginParam", ARGV("OOMKillStep", "SlurmdSpecOverride")) &&
        known(scan, "TaskPlugin") && !strstr(known(scan, "TaskPlugin"), "cgroup")) {
        refuse(scan, "TaskPluginParam", "OOMKillStep and SlurmdSpecOverride need task/cgroup",
               "add task/cgroup to TaskPlugin");
    }
}

/* Pairs of keys and options */

static void check_exclusive_options(struct conflict_scan *scan)
{
    static const char *const pairs[][3] = {
        { "JobAcctGatherParams", "UsePss", "NoShared" },
        { "LaunchParameters", "enable_nss_slurm", "disable_send_gids" },
        { "TaskPluginParam", "SlurmdOffSpec", "SlurmdSpecOverride" },
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *const *pair = pairs[i];
        if (has(scan, pair[0], pair[1]) && has(scan, pair[0], pair[2])) {
            refuse(scan, pair[0], strf(scan->arena, "%s excludes %s", pair[1], pair[2]),
                   "keep one of them");
        }
    }
}

static void need_key(struct conflict_scan *scan, const char *key, const char *other)
{
    if (text_equal(known(scan, other), "")) {
        refuse(scan, key, strf(scan->arena, "%s=%s needs %s", key, written(scan, key), other),
               strf(scan->arena, "set %s, or remove %s", other, key));
    }
}

static void check_companions(struct conflict_scan *scan)
{
    if (number_or(scan->conf->globals, "SlurmSchedLogLevel", 0)) {
        need_key(scan, "SlurmSchedLogLevel", "SlurmSchedLogFile");
    }
    if (written(scan, "MCSParameters")) {
        need_key(scan, "MCSParameters", "MCSPlugin");
    }
    if (text_equal(written(scan, "MCSPlugin"), "mcs/group")) {
        need_key(scan, "MCSPlugin", "MCSParameters");
    }
    const char *half_life = written(scan, "PriorityDecayHalfLife");
    int64_t seconds = 0;
    if (half_life && timelimit_parse(half_life, &seconds) && !seconds) {
        need_key(scan, "PriorityDecayHalfLife", "PriorityUsageResetPeriod");
    }
}

static void check_counts(struct conflict_scan *scan)
{
    struct settings globals = scan->conf->globals;
    uint64_t first = number_or(globals, "FirstJobId", 1);
    uint64_t last =
        number_or(globals, "MaxJobId", scan->whole ? DEFAULT_MAX_JOB_ID : LARGEST_JOB_ID);
    last = last < LARGEST_JOB_ID ? last : LARGEST_JOB_ID;
    if (first > last) {
        refuse(scan, written(scan, "FirstJobId") ? "FirstJobId" : "MaxJobId",
               strf(scan->arena, "FirstJobId is above MaxJobId, which is %" PRIu64, last),
               strf(scan->arena, "keep FirstJobId from 1 to MaxJobId, which is at most %d",
                    LARGEST_JOB_ID));
    }
    if (number_or(globals, "MaxNodeCount", UINT64_MAX) < scan->conf->nodes.len) {
        refuse(scan, "MaxNodeCount",
               strf(scan->arena, "MaxNodeCount is below the cluster's %s",
                    text_count(scan->arena, scan->conf->nodes.len, "node")),
               "raise it, or remove it");
    }
    if (scan->version >= FIRST_TO_LIMIT_NODE_COUNT &&
        number_or(globals, "MaxNodeCount", 0) > LARGEST_NODE_COUNT) {
        refuse(scan, "MaxNodeCount",
               strf(scan->arena, "MaxNodeCount is above %d", LARGEST_NODE_COUNT), "lower it");
    }
}

static void check_memory(struct conflict_scan *scan, struct settings settings)
{
    static const char *const pairs[][2] = {
        { "DefMemPerCPU", "DefMemPerNode" },
        { "MaxMemPerCPU", "MaxMemPerNode" },
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (settings_get(settings, pairs[i][0]) && settings_get(settings, pairs[i][1])) {
            PUSH(scan->arena, &scan->found,
                 { scan->scope, scan->owner, pairs[i][0],
                   strf(scan->arena, "Slurm ignores %s where %s is set", pairs[i][0], pairs[i][1]),
                   "keep one of them", false });
        }
    }
}

/* Resources */

static void check_licenses(struct conflict_scan *scan)
{
    struct strings licenses =
        strings_split(scan->arena, text_or(written(scan, "Licenses"), ""), ",;");
    EACH (license, licenses) {
        const char *count = strchr(*license, ':');
        if (strchr(*license, ' ') || (count && count[1 + strspn(count + 1, "0123456789")])) {
            refuse(scan, "Licenses", strf(scan->arena, "\"%s\" is not a license", *license),
                   "write NAME or NAME:COUNT, joined by commas with no space");
        }
    }
}

static void check_excluded_folders(struct conflict_scan *scan)
{
    const char *value = text_or(written(scan, "BcastExclude"), "");
    struct strings folders = strings_split(scan->arena, value, ",");
    EACH (folder, folders) {
        if (**folder != '/' && !text_equal_nocase(value, "none")) {
            refuse(scan, "BcastExclude",
                   strf(scan->arena, "\"%s\" in BcastExclude is not an absolute path", *folder),
                   "write folders such as /lib,/usr/lib, or none");
        }
    }
}

static bool tres_is_built_in(const struct conflict_scan *scan, const char *name)
{
    return slurm_option_get(scan->arena, "cpu,mem,energy,node,billing,fs/disk,vmem,pages", name);
}

/* Reports a TRES name that Slurm would refuse. */
static bool check_tres(struct conflict_scan *scan, const char *key, const char *name)
{
    if (tres_is_built_in(scan, name)) {
        return true;
    }
    size_t kind = strcspn(name, "/");
    const char *storage = known(scan, "AccountingStorageType");
    if (!name[kind] || !name[kind + 1] ||
        !slurm_option_get(scan->arena, "bb,fs,gres,ic,license",
                          text_slice(scan->arena, name, kind))) {
        refuse(scan, key, strf(scan->arena, "%s names the unknown resource \"%s\"", key, name),
               "Slurm has CPU, Mem, Node, Energy, Billing, VMem and Pages, and names after GRES/, "
               "License/, FS/, IC/ or BB/");
        return false;
    }
    if (storage && !text_ends_with(storage, "slurmdbd")) {
        refuse(scan, key, strf(scan->arena, "%s in %s needs slurmdbd", name, key),
               strf(scan->arena,
                    "remove %s, or set AccountingStorageType to accounting_storage/slurmdbd",
                    name));
        return false;
    }
    return true;
}

static void check_tracked(struct conflict_scan *scan)
{
    struct strings names =
        strings_split(scan->arena, text_or(written(scan, "AccountingStorageTRES"), ""), ", ");
    for (size_t i = 0; i < names.len; i++) {
        if (!check_tres(scan, "AccountingStorageTRES", names.items[i])) {
            return;
        }
    }
}

static void check_weights(struct conflict_scan *scan, struct settings settings, const char *key)
{
    struct strings items =
        strings_split(scan->arena, text_or(settings_get(settings, key), ""), ",");
    EACH (item, items) {
        const char *equals = strchr(*item, '=');
        char *unit = NULL;
        if (equals) {
            (void)strtod(equals + 1, &unit);
        }
        if (!equals || unit == equals + 1 || (*unit && !strchr("KMGTPkmgtp", *unit))) {
            refuse(scan, key, strf(scan->arena, "\"%s\" in %s is not a weight", *item, key),
                   "write RESOURCE=NUMBER, as in CPU=1.0,Mem=0.25G");
            return;
        }
        if (!check_tres(scan, key, text_slice(scan->arena, *item, (size_t)(equals - *item)))) {
            return;
        }
    }
}

static void check_qos(struct conflict_scan *scan, struct settings partition)
{
    const char *storage = known(scan, "AccountingStorageType");
    if (scan->version < FIRST_TO_REFUSE_MISSING_QOS || !storage ||
        text_ends_with(storage, "slurmdbd")) {
        return;
    }
    for (const char *const *key = ARGV("QOS", "AllowQos", "DenyQos"); *key; key++) {
        const char *value = text_or(settings_get(partition, *key), NULL);
        if (value && (text_equal(*key, "QOS") || !text_equal_nocase(value, "ALL"))) {
            refuse(scan, *key, strf(scan->arena, "%s=%s needs slurmdbd", *key, value),
                   strf(scan->arena,
                        "remove %s, or set AccountingStorageType to accounting_storage/slurmdbd",
                        *key));
        }
    }
}

/*
 * Older releases refuse CPUs that equals the number of sockets. Slurm corrects any other value that
 * does not fit the node's layout.
 */
static void check_layout(struct conflict_scan *scan, struct settings node)
{
    uint64_t cpus = number_or(node, "CPUs", 0);
    uint64_t per_board = number_or(node, "SocketsPerBoard", 0);
    uint64_t sockets =
        per_board ? per_board * number_or(node, "Boards", 1) : number_or(node, "Sockets", 1);
    if (number_or(node, "CoresPerSocket", 1) > 1 && cpus == (sockets ? sockets : 1) &&
        scan->version && scan->version <= LAST_TO_REFUSE_CPUS_AS_SOCKETS &&
        text_after(select_type(scan), "select/cons_")) {
        refuse(scan, "CoresPerSocket",
               strf(scan->arena, "CPUs=%" PRIu64 " counts neither the cores nor the threads", cpus),
               "make it sockets times CoresPerSocket, or that times ThreadsPerCore");
    }
}

struct conflicts conf_conflicts(struct arena *arena, const struct conf *conf, int version,
                                bool whole)
{
    struct conflict_scan scan = { arena, conf, version, whole, .scope = KEY_GLOBAL };
    check_plugins(&scan);
    check_preemption(&scan);
    check_selection(&scan);
    check_steps(&scan);
    check_exclusive_options(&scan);
    check_companions(&scan);
    check_counts(&scan);
    check_memory(&scan, conf->globals);
    check_licenses(&scan);
    check_excluded_folders(&scan);
    check_tracked(&scan);
    check_weights(&scan, conf->globals, "PriorityWeightTRES");

    scan.scope = KEY_NODE;
    const struct setting *seen = NULL;
    EACH (node, conf->nodes) {
        if (node->settings.items != seen) {
            seen = node->settings.items;
            scan.owner = node->name;
            check_layout(&scan, node->settings);
        }
    }
    scan.scope = KEY_PARTITION;
    EACH (partition, conf->partitions) {
        scan.owner = partition->name;
        check_memory(&scan, partition->settings);
        check_weights(&scan, partition->settings, "TRESBillingWeights");
        check_qos(&scan, partition->settings);
    }
    return scan.found;
}
