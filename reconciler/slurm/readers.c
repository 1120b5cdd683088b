#include "slurm/readers.h"

#include "slurm/secrets.h"
#include "slurm/value.h"

/* Each entry matches the keys that start with it. This list is searched first. */
static const char *const launch_keys[] = {
    "AccountingStorageEnforce",
    "Auth",
    "Backup",
    "Cert",
    "CommunicationParameters",
    "Control",
    "CredType",
    "EpilogSlurmctld",
    "GresTypes",
    "HashPlugin",
    "JobAcctGatherType",
    "JobContainerType",
    "JobSubmitPlugins",
    "LaunchParameters",
    "MpiDefault",
    "MpiParams",
    "NamespaceType",
    "NodeFeaturesPlugins",
    "PluginDir",
    "PrEp",
    "PrologFlags",
    "PrologSlurmctld",
    "SelectType",
    "SlurmctldAddr",
    "SlurmctldHost",
    "SlurmctldParameters",
    "SlurmctldPort",
    "SlurmdPort",
    "SlurmdUser",
    "SlurmUser",
    "Switch",
    "TLS",
    "Topology",
    NULL,
};

static const char *const controller_keys[] = {
    "AccountingStor",
    "BatchStartTimeout",
    "BurstBufferType",
    "CompleteWait",
    "DefCPUPerGPU",
    "DefMemPer",
    "DependencyParameters",
    "DisableRootJobs",
    "DownNodes",
    "EnforcePartLimits",
    "FairShare",
    "Federation",
    "FirstJobId",
    "GroupUpdate",
    "HealthCheckNodeState",
    "InactiveLimit",
    "JobComp",
    "JobRequeue",
    "License",
    "Mail",
    "MaxArraySize",
    "MaxBatchRequeue",
    "MaxDBDMsgs",
    "MaxJob",
    "MaxMemPer",
    "MaxStepCount",
    "MCS",
    "MinJobAge",
    "NodeSet",
    "OverTimeLimit",
    "PowerAction",
    "Preempt",
    "Priority",
    "PrivateData",
    "ReconfigFlags",
    "Requeue",
    "Resume",
    "Resv",
    "ReturnToService",
    "Scheduler",
    "ScronParameters",
    "Slurmctld",
    "SlurmdTimeout",
    "SlurmSched",
    "StateSaveLocation",
    "Suspend",
    "TrackWCKey",
    NULL,
};

enum readers readers_max(enum readers a, enum readers b)
{
    return a > b ? a : b;
}

enum readers readers_of_key(const char *key)
{
    if (!slurm_key_find(KEY_GLOBAL, key) || text_starts_with_any(key, launch_keys)) {
        return READ_AT_LAUNCH;
    }
    return text_starts_with_any(key, controller_keys) ? READ_BY_CONTROLLER : READ_BY_NODES;
}

enum readers readers_of_file(const char *name)
{
    if (text_equal(name, SLURMDBD_CONF)) {
        return READ_BY_CONTROLLER;
    }
    return text_starts_with_any(name, ARGV("job_submit.", "burst_buffer.", "topology.", "mpi.conf",
                                           "helpers.conf", "resources.yaml"))
               ? READ_AT_LAUNCH
               : READ_BY_NODES;
}

bool readers_can_break_launch(const char *name)
{
    static const char *const names[] = {
        "JobAcctGatherType", "LaunchParameters", "MpiDefault",      "PlugStackConfig",
        "SrunProlog",        "TaskPlugin",       "TaskPluginParam", "UsePAM",
        "cgroup.conf",       "mpi.conf",         "plugstack.conf",
    };
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        found |= text_equal(name, names[i]);
    }
    return found;
}

const char *readers_node_hardware(struct arena *arena, const struct conf_node *node)
{
    const char *const *unread = ARGV("Comment", "CpuBind", "Feature", "Reason", "State", "Suspend",
                                     "TRESWeights", "Weight");
    struct strings pairs = { 0 };
    EACH (setting, node->settings) {
        if (!text_starts_with_any(setting->key, unread)) {
            PUSH(arena, &pairs,
                 strf(arena, "%s=%s", setting->key,
                      slurm_value_meaning(arena, KEY_NODE, setting->key, setting->value)));
        }
    }
    strings_sort_unique(&pairs);
    return strings_join(arena, pairs, " ");
}
