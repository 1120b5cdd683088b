/* Which of Slurm's keys a copy keeps. A key is kept unless a rule here gives a reason not to. */
#include "rehearse/copier.h"
#include "slurm/plugin_files.h"
#include "slurm/value.h"

#define HAS_ITS_OWN "the copy has its own addresses, folders, logs, user and keys"
#define NO_POWER_SAVING "the copy's nodes are always on"
#define NOT_IN_SPEC "names a program or plugin that is not in the spec"

/* Keys that are left out whatever their value, by their first letters. The first match counts. */
static const struct omission {
    enum key_scope scope;
    enum trial_result result;
    const char *why, *prefixes;
    bool only_without_database;
} omissions[] = {
    { KEY_GLOBAL, TRIAL_STOOD_IN, HAS_ITS_OWN,
      "AccountingStorageBackup AccountingStorageHost AccountingStorageLoc AccountingStorageParam "
      "AccountingStoragePass AccountingStoragePort AccountingStorageUser Auth Backup Cert "
      "CommunicationParameters Control Cred Crypto DebugFlags JobCredential PluginDir "
      "SlurmctldAddr SlurmctldDebug SlurmctldHost SlurmctldHttp SlurmctldLogFile SlurmctldPidFile "
      "SlurmctldPort SlurmctldSyslog SlurmdDebug SlurmdHttp SlurmdLogFile SlurmdPidFile "
      "SlurmdPort SlurmdSpoolDir SlurmdSyslog SlurmdUser SlurmSchedLog SlurmUser "
      "StateSaveLocation TLS TmpFS",
      false },
    /* ProctrackType is never kept: proctrack/pgid can signal processes that are not the job's. */
    { KEY_GLOBAL, TRIAL_NOT_TRIED, NEEDS_ROOT,
      "AcctGather CoreSpecPlugin CpuFreq ExtSensors GpuFreq JobAcctGather JobContainerType "
      "MpiDefault NamespaceType NodeFeaturesPlugins PowerParameters PowerPlugin ProctrackType "
      "Switch TaskPlugin UsePAM",
      false },
    { KEY_GLOBAL, TRIAL_NOT_TRIED, NEEDS_NETWORK,
      "AccountingStorageExternal BurstBuffer Federation FrontendName JobComp MailProg Metrics",
      false },
    { KEY_GLOBAL, TRIAL_NOT_TRIED, NO_POWER_SAVING,
      "DownNodes PowerAction RebootProgram Resume Suspend", false },
    { KEY_GLOBAL, TRIAL_STOOD_IN, "the copy's partitions list their nodes by name", "NodeSet",
      false },
    { KEY_GLOBAL, TRIAL_NOT_TRIED, NOT_IN_SPEC,
      "CliFilterParameters PlugStackConfig PrioritySiteFactor SlurmctldPlugstack", false },
    { KEY_GLOBAL, TRIAL_NOT_TRIED, NO_DATABASE, "AccountingSto PriorityWeightTRES TrackWCKey",
      true },
    { KEY_NODE, TRIAL_NOT_TRIED, NEEDS_ROOT,
      "CoreSpecCount CPUSpecList GresConf MemSpecLimit RestrictedCoresPerGPU", false },
    { KEY_NODE, TRIAL_NOT_TRIED, NO_POWER_SAVING, "Reason State Suspend", false },
    { KEY_NODE, TRIAL_NOT_TRIED, "needs every node", "Topology", false },
    { KEY_PARTITION, TRIAL_NOT_TRIED, NO_POWER_SAVING, "PowerDownOnIdle Resume Suspend", false },
    { KEY_PARTITION, TRIAL_NOT_TRIED, "needs every node", "Topology", false },
    { KEY_PARTITION, TRIAL_NOT_TRIED, "needs the real login nodes and groups",
      "AllocNodes AllowGroups", false },
    { KEY_PARTITION, TRIAL_NOT_TRIED, NO_DATABASE,
      "AllowAccounts AllowQos DenyAccounts DenyQos QOS TRESBillingWeights", true },
};

/* The plugins that come with Slurm, for the keys in which a site may list its own too. */
static const struct named_text shipped_plugins[] = {
    { "CliFilterPlugins", "lua none syslog user_defaults" },
    { "JobSubmitPlugins",
      "all_partitions defaults logging lua partition pbs require_timelimit throttle" },
    { "PrEpPlugins", "script" },
};

enum {
    FIRST_WITHOUT_CONS_RES = 2311
};

/* One value of a key, as the copy has it. */
struct copied {
    const char *value; /* NULL: left out */
    const char *why;   /* NULL: it is the spec's */
};

static const struct omission *find_omission(const struct copier *copier, enum key_scope scope,
                                            const char *key)
{
    SCOPED_ARENA(scratch);
    for (const struct omission *row = omissions; row < omissions + COUNT_OF(omissions); row++) {
        struct strings prefixes = strings_split(scratch, row->prefixes, " ");
        PUSH(scratch, &prefixes, NULL);
        if (row->scope == scope && !(row->only_without_database && copier->has_database) &&
            text_starts_with_any(key, prefixes.items)) {
            return row;
        }
    }
    return NULL;
}

static bool is_known_here(const struct copier *copier, enum key_scope scope, struct setting setting)
{
    int version = copier->request->slurm_version;
    const struct slurm_key *key = slurm_key_find(scope, setting.key);
    return key && slurm_key_status(key, version, setting.value) <= KEY_IGNORED &&
           !slurm_value_check(copier->arena, key, version, setting.value).message;
}

/* A file that the change removes counts too, so that a key which still needs it fails. */
static bool has_file(const struct copier *copier, const char *name)
{
    const struct spec *base = copier->request->base;
    return name && (named_text_find(copier->spec->files, name) ||
                    (base && named_text_find(base->files, name) &&
                     !named_text_find(copier->spec->sealed_files, name)));
}

static bool lacks_its_file(const struct copier *copier, const char *key, const char *plugin)
{
    for (const struct plugin_file *row = plugin_files; row->key; row++) {
        if (text_equal(row->key, key) && text_equal(row->plugin, plugin)) {
            return !has_file(copier, row->file);
        }
    }
    return false;
}

/* "lua" of "job_submit/lua". */
static const char *plugin_name(const char *plugin)
{
    return strchr(plugin, '/') ? strchr(plugin, '/') + 1 : plugin;
}

static struct copied copy_plugins(const struct copier *copier, struct setting setting,
                                  const char *shipped)
{
    struct arena *arena = copier->arena;
    const struct strings known = strings_split(arena, shipped, " ");
    const struct strings plugins = strings_split(arena, setting.value, ", ");
    struct strings kept = { 0 };
    struct strings lost = { 0 };
    EACH (plugin, plugins) {
        const char *name = plugin_name(*plugin);
        struct strings *list =
            strings_contain(known, name) && !lacks_its_file(copier, setting.key, name) ? &kept
                                                                                       : &lost;
        PUSH(arena, list, *plugin);
    }
    return (struct copied){
        text_or(strings_join(arena, kept, ","), NULL),
        lost.len
            ? strf(arena, "the spec does not have the code of %s", strings_join(arena, lost, ", "))
            : NULL,
    };
}

static struct copied copy_program(const struct copier *copier, const char *path)
{
    const char *name =
        *path == '/' ? text_after(text_after(path, copier->real_conf_dir), "/") : path;
    if (!has_file(copier, name)) {
        return (struct copied){ NULL, NOT_IN_SPEC };
    }
    const struct spec *skipped = copier->request->skips_scripts_of;
    if (skipped && named_text_find(skipped->files, name)) {
        copier_note(copier, TRIAL_NOT_TRIED, strf(copier->arena, "files.%s", name),
                    named_text_find(copier->spec->files, name), FAILS_IN_SANDBOX);
        return (struct copied){ NULL, FAILS_IN_SANDBOX };
    }
    copier->copy->runs_scripts = true;
    return (struct copied){ strf(copier->arena, "%s/%s", copier->request->conf_dir, name), NULL };
}

/* The prefixes are in lower case. */
static struct copied without_options(const struct copier *copier, const char *value,
                                     const char *const *prefixes, const char *why)
{
    const struct strings options = strings_split(copier->arena, value, ",");
    struct strings kept = { 0 };
    EACH (option, options) {
        if (!text_starts_with_any(text_lower(copier->arena, *option), prefixes)) {
            PUSH(copier->arena, &kept, *option);
        }
    }
    return (struct copied){ text_or(strings_join(copier->arena, kept, ","), NULL),
                            kept.len < options.len ? why : NULL };
}

static struct copied copy_global(const struct copier *copier, struct setting setting)
{
    const char *plugin = plugin_name(setting.value);
    for (size_t i = 0; i < COUNT_OF(shipped_plugins); i++) {
        if (text_equal(setting.key, shipped_plugins[i].name)) {
            return copy_plugins(copier, setting, shipped_plugins[i].text);
        }
    }
    if (text_equal(setting.key, "SlurmctldParameters")) {
        return without_options(copier, setting.value, ARGV("cloud_", "enable_configless"),
                               "the copy is not configless, and has no cloud nodes");
    }
    if (text_equal(setting.key, "PrologFlags")) {
        return without_options(copier, setting.value, ARGV("x11"),
                               "Slurm takes X11 only with cgroups");
    }
    if (text_equal(setting.key, "TopologyPlugin") &&
        (!text_equal(plugin, "tree") || lacks_its_file(copier, setting.key, plugin))) {
        return (struct copied){
            NULL, "only a tree from the spec's topology.conf works with so few nodes"
        };
    }
    if (text_equal(setting.key, "RoutePlugin")) {
        return (struct copied){ NULL, NEEDS_NETWORK };
    }
    if (text_equal(setting.key, "SelectType") && text_equal(plugin, "cons_res") &&
        copier->request->slurm_version >= FIRST_WITHOUT_CONS_RES) {
        return (struct copied){ "select/cons_tres", "this machine's Slurm has only cons_tres" };
    }
    if (slurm_key_runs_code(setting.key) && !text_equal(setting.key, "InteractiveStepOptions")) {
        return copy_program(copier, setting.value);
    }
    return (struct copied){ setting.value, NULL };
}

static struct copied copy_value(const struct copier *copier, enum key_scope scope,
                                struct setting setting)
{
    if (!is_known_here(copier, scope, setting)) {
        return (struct copied){ NULL, "this machine's release of Slurm does not take it" };
    }
    return scope == KEY_GLOBAL ? copy_global(copier, setting)
                               : (struct copied){ setting.value, NULL };
}

json_t *copy_keys(const struct copier *copier, enum key_scope scope, const char *place,
                  struct settings settings)
{
    struct arena *arena = copier->arena;
    json_t *map = json_object();
    struct map seen = { 0 };
    EACH (setting, settings) {
        const char *key = setting->key;
        if (map_get(&seen, key)) {
            continue;
        }
        map_put(arena, &seen, key, key);
        const struct omission *omission = find_omission(copier, scope, key);
        const struct strings values = settings_get_all(arena, settings, key);
        const char *why = omission ? omission->why : NULL;
        struct strings kept = { 0 };
        for (size_t i = 0; !omission && i < values.len; i++) {
            const struct copied copied =
                copy_value(copier, scope, (struct setting){ key, values.items[i] });
            why = text_or(copied.why, why);
            if (copied.value) {
                PUSH(arena, &kept, copied.value);
            }
        }
        if (kept.len) {
            json_object_set_new(
                map, key, kept.len > 1 ? json_from_strings(kept) : json_from_text(kept.items[0]));
        }
        /* A key that only states Slurm's default, such as SwitchType=switch/none, is no loss. */
        bool is_default = values.len == 1 && slurm_value_equal(scope, key, setting->value, NULL) &&
                          !text_equal(key, "ProctrackType");
        if (why && !is_default) {
            copier_note(copier, omission ? omission->result : TRIAL_NOT_TRIED,
                        strf(arena, "%s%s", place, key), strings_join(arena, values, "\n"), why);
        }
    }
    return map;
}
