/*
 * Reporting a drift that is not real would make every pass try to undo it. So a field is compared
 * only if we know what Slurm prints for the file's value, and a value that we cannot parse is
 * skipped.
 */
#include "slurm/drift.h"

#include <string.h>

#include "slurm/hostlist.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"

struct drift_scan {
    struct arena *arena;
    const struct conf *file;
    const struct live *live;
    int version;             /* 0 if unknown */
    struct map static_nodes; /* of the overlay */
    struct strings *drifted;
};

/*
 * The settings of one node or partition, or the globals: in the file, as Slurm reports them, and
 * merged.
 */
struct drift_subject {
    const struct drift_scan *scan;
    enum key_scope scope;
    struct settings file, reported, overlay;
    struct strings differences;
};

static const char *global_of(const struct drift_scan *scan, const char *key)
{
    return settings_get(scan->file->globals, key);
}

static void record(struct drift_subject *subject, const char *key, const char *reported)
{
    struct arena *arena = subject->scan->arena;
    /* The file has this very text already, so loading it again would change nothing. */
    if (text_equal(settings_get(subject->overlay, key), text_or(reported, NULL))) {
        return;
    }
    subject->overlay = settings_with(arena, subject->overlay, key, text_or(reported, NULL));
    PUSH(arena, &subject->differences,
         strf(arena, "%s is %s", key, text_printable(arena, text_or(reported, "unset"), false)));
}

static bool is_readable(struct arena *arena, const struct slurm_key *key, const char *value)
{
    return !value || !*value ||
           (!strchr(value, ' ') && !slurm_value_check(arena, key, 0, value).message);
}

static bool differs(const struct drift_subject *subject, const char *key, const char *expected,
                    const char *reported)
{
    if (!reported ||
        slurm_value_equal(subject->scope, key, text_or(expected, NULL), text_or(reported, NULL))) {
        return false;
    }
    SCOPED_ARENA(scratch);
    const struct slurm_key *known = slurm_key_find(subject->scope, key);
    return is_readable(scratch, known, expected) && is_readable(scratch, known, reported);
}

static void compare_with(struct drift_subject *subject, const char *key, const char *expected)
{
    const char *reported = settings_get(subject->reported, key);
    if (differs(subject, key, expected, reported)) {
        record(subject, key, reported);
    }
}

static void compare(struct drift_subject *subject, const char *key)
{
    compare_with(subject, key, settings_get(subject->file, key));
}

static void report(const struct drift_subject *subject, const char *what, const char *name)
{
    const struct drift_scan *scan = subject->scan;
    EACH (difference, subject->differences) {
        PUSH(scan->arena, scan->drifted,
             name ? strf(scan->arena, "%s %s: %s", what, name, *difference) : *difference);
    }
}

static struct drift_subject subject_of(const struct drift_scan *scan, enum key_scope scope,
                                       struct settings file, struct settings reported)
{
    return (struct drift_subject){
        .scan = scan, .scope = scope, .file = file, .reported = reported, .overlay = file
    };
}

static struct settings overlay_globals(const struct drift_scan *scan)
{
    struct drift_subject subject =
        subject_of(scan, KEY_GLOBAL, scan->file->globals, scan->live->config);
    compare(&subject, "SlurmctldDebug");
    /* Slurm 22.05 drops the flag Task as it reads it. Later releases drop or rename others too. */
    const char *flags = global_of(scan, "DebugFlags");
    if (scan->version == SLURM_OLDEST || !flags) {
        struct strings kept = { 0 };
        struct strings written = strings_split(scan->arena, flags, ",");
        EACH (flag, written) {
            if (!text_equal_nocase(*flag, "Task")) {
                PUSH(scan->arena, &kept, *flag);
            }
        }
        compare_with(&subject, "DebugFlags", strings_join(scan->arena, kept, ","));
    }
    report(&subject, NULL, NULL);
    return subject.overlay;
}

/* Slurm adds types and sockets that it detects, and drops what GresTypes does not name. */
static void compare_gres(struct drift_subject *subject, struct strings types)
{
    const char *file = settings_get(subject->file, "Gres");
    const char *reported = settings_get(subject->reported, "Gres");
    EACH (type, types) {
        if (reported && gres_count(file, *type) != gres_count(reported, *type)) {
            record(subject, "Gres", reported);
            return;
        }
    }
}

static struct settings overlay_node(const struct drift_scan *scan, const struct conf_node *node,
                                    const struct live_node *live, struct strings gres_types)
{
    struct drift_subject subject = subject_of(scan, KEY_NODE, node->settings, live->reported);
    const char *weight = settings_get(node->settings, "Weight");
    /* Slurm shows Weight=UNLIMITED as the largest weight less one, so that is not compared. */
    if (!weight || !slurm_value_equal(KEY_NODE, "Weight", weight, "UNLIMITED")) {
        compare_with(&subject, "Weight", text_or(weight, "1"));
    }
    if (!global_of(scan, "NodeFeaturesPlugins")) {
        compare(&subject, "Features");
    }
    /* A node shows its real Gres only once it has registered and Slurm has accepted it. */
    if (!(live->flags & (NODE_INVALID | NODE_UNKNOWN | NODE_FUTURE | NODE_POWERED_DOWN))) {
        compare_gres(&subject, gres_types);
    }
    report(&subject, "node", node->name);
    return subject.overlay;
}

static struct conf_node node_from_live(struct arena *arena, const struct live_node *live)
{
    static const char *const keys[] = { "CPUs", "RealMemory", "Features", "Gres", "Weight" };
    struct conf_node node = { .name = live->name,
                              .addr = settings_get(live->reported, "NodeAddr"),
                              .hostname = settings_get(live->reported, "NodeHostname"),
                              .port = settings_get(live->reported, "Port") };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = text_or(settings_get(live->reported, keys[i]), NULL);
        node.settings = settings_with(arena, node.settings, keys[i], value);
    }
    return node;
}

static void report_nodes(const struct drift_scan *scan, struct strings names, const char *what)
{
    if (names.len) {
        PUSH(scan->arena, scan->drifted,
             strf(scan->arena, "%s %s %s", names.len == 1 ? "node" : "nodes",
                  hostlist_fold(scan->arena, names), what));
    }
}

static struct conf_nodes overlay_nodes(const struct drift_scan *scan)
{
    struct arena *arena = scan->arena;
    struct strings gres_types = strings_split(arena, global_of(scan, "GresTypes"), ",");
    struct map in_file = conf_index_nodes(arena, scan->file);
    struct map in_slurm = { 0 };
    EACH (live, scan->live->nodes) {
        map_put(arena, &in_slurm, live->name, live);
    }
    struct conf_nodes nodes = { 0 };
    struct strings missing = { 0 };
    struct strings extra = { 0 };
    EACH (node, scan->file->nodes) {
        const struct live_node *live = map_get(&in_slurm, node->name);
        const char *state = settings_get(node->settings, "State");
        struct conf_node copy = *node;
        if (live) {
            copy.settings = overlay_node(scan, node, live, gres_types);
        } else if (!text_equal_nocase(state, "CLOUD") && !text_equal_nocase(state, "FUTURE")) {
            PUSH(arena, &missing, node->name);
        }
        PUSH(arena, &nodes, copy);
    }
    EACH (live, scan->live->nodes) {
        if (!map_get(&in_file, live->name) && !(live->flags & NODE_DYNAMIC)) {
            PUSH(arena, &extra, live->name);
            PUSH(arena, &nodes, node_from_live(arena, live));
        }
    }
    report_nodes(scan, missing, "missing from Slurm");
    report_nodes(scan, extra, "not in slurm.conf");
    return nodes;
}

/* Slurm shows the Allow list if there is one, and only otherwise the Deny list. */
static void compare_access(struct drift_subject *subject, const char *allow_key,
                           const char *deny_key)
{
    const char *allow = settings_get(subject->reported, allow_key);
    const char *deny = settings_get(subject->reported, deny_key);
    if (!allow && !deny) {
        return;
    }
    allow = text_or(allow, "ALL");
    if (differs(subject, allow_key, settings_get(subject->file, allow_key), allow)) {
        record(subject, allow_key, allow);
    }
    if (text_equal(allow, "ALL") &&
        differs(subject, deny_key, settings_get(subject->file, deny_key), text_or(deny, ""))) {
        record(subject, deny_key, deny);
    }
}

/* A limit that is given either per node or per CPU. */
struct memory_limit {
    const char *key;
    const char *value;
    uint64_t mib; /* 0 is no limit */
    bool readable;
};

static struct memory_limit memory_of(struct settings settings, const char *per_node,
                                     const char *per_cpu)
{
    struct memory_limit memory = { .key = settings_get(settings, per_node) ? per_node : per_cpu };
    memory.value = settings_get(settings, memory.key);
    memory.readable = !memory.value || slurm_number_parse(memory.value, &memory.mib);
    /* Slurm uses the top bit to mean "per CPU", so it prints UNLIMITED as 2^63 - 1. */
    memory.mib = memory.mib >= INT64_MAX ? 0 : memory.mib;
    return memory;
}

static bool memory_equal(struct memory_limit a, struct memory_limit b)
{
    return !a.readable || !b.readable || (a.mib == b.mib && (!a.mib || text_equal(a.key, b.key)));
}

static void compare_memory(struct drift_subject *subject, const char *per_node, const char *per_cpu)
{
    struct memory_limit file = memory_of(subject->file, per_node, per_cpu);
    struct memory_limit live = memory_of(subject->reported, per_node, per_cpu);
    struct memory_limit cluster = memory_of(subject->scan->file->globals, per_node, per_cpu);
    if (live.value && !memory_equal(file, live) && (file.mib || !memory_equal(cluster, live))) {
        subject->overlay = settings_with(subject->scan->arena, subject->overlay, file.key, NULL);
        record(subject, live.key, live.value);
    }
}

/* PreemptMode without GANG and the other flags, which releases inherit and print differently. */
static const char *preempt_action(struct arena *arena, const char *mode)
{
    static const char *const actions[] = { "CANCEL", "REQUEUE", "SUSPEND" };
    const char *meaning = slurm_value_meaning(arena, KEY_PARTITION, "PreemptMode", mode);
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (slurm_option_get(arena, meaning, actions[i])) {
            return actions[i];
        }
    }
    return "OFF";
}

static void compare_preemption(struct drift_subject *subject)
{
    struct arena *arena = subject->scan->arena;
    const char *reported = settings_get(subject->reported, "PreemptMode");
    const char *expected = text_or(settings_get(subject->file, "PreemptMode"),
                                   global_of(subject->scan, "PreemptMode"));
    if (differs(subject, "PreemptMode", expected, reported) &&
        !text_equal(preempt_action(arena, expected), preempt_action(arena, reported))) {
        record(subject, "PreemptMode", reported);
    }
}

static bool is_set_to(struct settings partition, const char *key, const char *value)
{
    return slurm_value_equal(KEY_PARTITION, key, settings_get(partition, key), value);
}

/* What Slurm 26.05 prints as Exclusive. That key overrules the three older ways to say it. */
static const char *shown_exclusive(struct settings file)
{
    bool topo = is_set_to(file, "ExclusiveTopo", "YES");
    bool whole_nodes =
        settings_get(file, "OverSubscribe") ? is_set_to(file, "OverSubscribe", "EXCLUSIVE") : topo;
    const char *written = settings_get(file, "Exclusive");
    if (written) {
        return whole_nodes && is_set_to(file, "Exclusive", "USER") ? "NODE" : written;
    }
    if (topo || whole_nodes) {
        return topo ? "TOPO" : "NODE";
    }
    return is_set_to(file, "ExclusiveUser", "YES") ? "USER" : "NO";
}

/* From 26.05 Slurm prints Exclusive, in place of ExclusiveUser, ExclusiveTopo and EXCLUSIVE. */
static void compare_sharing(struct drift_subject *subject)
{
    struct arena *arena = subject->scan->arena;
    const struct settings file = subject->file;
    const char *exclusive = settings_get(subject->reported, "Exclusive");
    const char *sharing = settings_get(subject->reported, "OverSubscribe");
    if (!exclusive) {
        compare(subject, "OverSubscribe");
        return;
    }
    bool whole_nodes = is_set_to(file, "OverSubscribe", "EXCLUSIVE") ||
                       is_set_to(file, "Exclusive", "NODE") || is_set_to(file, "Exclusive", "TOPO");
    const char *expected = whole_nodes ? NULL : settings_get(file, "OverSubscribe");
    bool other_sharing = differs(subject, "OverSubscribe", expected, sharing);
    bool other_exclusive = differs(subject, "Exclusive", shown_exclusive(file), exclusive);
    if (!other_sharing && !other_exclusive) {
        return;
    }
    /* These four keys affect each other, so all are replaced by the two that Slurm reports. */
    for (const char *const *key =
             ARGV("Exclusive", "ExclusiveTopo", "ExclusiveUser", "OverSubscribe");
         *key; key++) {
        subject->overlay = settings_with(arena, subject->overlay, *key, NULL);
    }
    if (other_exclusive) {
        record(subject, "Exclusive", exclusive);
    } else if (!text_equal(exclusive, "NO")) {
        subject->overlay = settings_with(arena, subject->overlay, "Exclusive", exclusive);
    }
    if (other_sharing) {
        record(subject, "OverSubscribe", sharing);
    } else {
        subject->overlay = settings_with(arena, subject->overlay, "OverSubscribe", expected);
    }
}

static bool is_default(const struct conf *file, const char *name)
{
    const struct conf_partition *partition = conf_default_partition(file);
    return partition && text_equal(partition->name, name);
}

static void compare_partition(struct drift_subject *subject, const char *name)
{
    static const char *const as_written[] = {
        "AllocNodes",     "AllowGroups",        "Alternate",    "DefCPUPerGPU", "DefMemPerGPU",
        "ExclusiveTopo",  "ExclusiveUser",      "GraceTime",    "Hidden",       "LLN",
        "MaxCPUsPerNode", "MaxCPUsPerSocket",   "MaxNodes",     "MaxTime",      "MinNodes",
        "OverTimeLimit",  "PriorityJobFactor",  "PriorityTier", "QOS",          "ReqResv",
        "RootOnly",       "TRESBillingWeights",
    };
    const struct drift_scan *scan = subject->scan;
    for (size_t i = 0; i < COUNT_OF(as_written); i++) {
        compare(subject, as_written[i]);
    }
    compare_sharing(subject);
    compare_with(subject, "Default", is_default(scan->file, name) ? "YES" : "NO");
    compare_with(subject, "DisableRootJobs",
                 text_or(settings_get(subject->file, "DisableRootJobs"),
                         text_or(global_of(scan, "DisableRootJobs"), "NO")));
    compare_access(subject, "AllowAccounts", "DenyAccounts");
    compare_access(subject, "AllowQos", "DenyQos");
    compare_memory(subject, "DefMemPerNode", "DefMemPerCPU");
    compare_memory(subject, "MaxMemPerNode", "MaxMemPerCPU");
    compare_preemption(subject);
    /* Slurm forgets a DefaultTime above MaxTime. */
    if (!timelimit_exceeds(settings_get(subject->file, "DefaultTime"),
                           settings_get(subject->file, "MaxTime"))) {
        compare(subject, "DefaultTime");
    }
}

/* Dynamic nodes join and leave partitions by themselves. */
static struct strings only_static(const struct drift_scan *scan, struct strings names)
{
    struct strings kept = { 0 };
    EACH (name, names) {
        if (map_get(&scan->static_nodes, *name)) {
            PUSH(scan->arena, &kept, *name);
        }
    }
    return kept;
}

static void compare_members(struct drift_subject *subject, struct conf_partition *partition,
                            const struct live_partition *live)
{
    const struct drift_scan *scan = subject->scan;
    /* A node features plugin changes features at run time, and so a NodeSet's members. */
    if (partition->nodes_text && global_of(scan, "NodeFeaturesPlugins")) {
        return;
    }
    struct strings members = only_static(scan, live->nodes);
    if (!strings_equal(members, only_static(scan, partition->nodes))) {
        partition->nodes = members;
        PUSH(scan->arena, &subject->differences,
             strf(scan->arena, "Nodes is %s",
                  text_or(hostlist_fold(scan->arena, members), "empty")));
    }
}

static struct conf_partition overlay_partition(const struct drift_scan *scan,
                                               const struct conf_partition *file,
                                               const struct live_partition *live)
{
    struct conf_partition partition = file ? *file : (struct conf_partition){ .name = live->name };
    struct drift_subject subject =
        subject_of(scan, KEY_PARTITION, partition.settings, live->reported);
    compare_partition(&subject, partition.name);
    compare_members(&subject, &partition, live);
    if (file) {
        report(&subject, "partition", partition.name);
    } else {
        compare(&subject, "State");
    }
    partition.settings = subject.overlay;
    return partition;
}

static struct conf_partitions overlay_partitions(const struct drift_scan *scan)
{
    struct arena *arena = scan->arena;
    struct map in_slurm = { 0 };
    EACH (live, scan->live->partitions) {
        map_put(arena, &in_slurm, live->name, live);
    }
    struct conf_partitions partitions = { 0 };
    EACH (file, scan->file->partitions) {
        const struct live_partition *live = map_get(&in_slurm, file->name);
        PUSH(arena, &partitions, live ? overlay_partition(scan, file, live) : *file);
        if (!live) {
            PUSH(arena, scan->drifted, strf(arena, "partition %s missing from Slurm", file->name));
        }
    }
    EACH (live, scan->live->partitions) {
        if (!conf_find_partition(scan->file, live->name)) {
            PUSH(arena, &partitions, overlay_partition(scan, NULL, live));
            PUSH(arena, scan->drifted,
                 strf(arena, "partition %s not in slurm.conf",
                      text_printable(arena, live->name, false)));
        }
    }
    return partitions;
}

struct conf drift_overlay(struct arena *arena, const struct conf *file, const struct live *live,
                          struct strings *drifted)
{
    struct drift_scan scan = { .arena = arena, .file = file, .live = live, .drifted = drifted };
    if (!slurm_version_parse(settings_get(live->config, "SLURM_VERSION"), &scan.version)) {
        scan.version = 0;
    }
    struct conf overlay = { .globals = overlay_globals(&scan) };
    overlay.nodes = overlay_nodes(&scan);
    scan.static_nodes = conf_index_nodes(arena, &overlay);
    overlay.partitions = overlay_partitions(&scan);
    return overlay;
}
