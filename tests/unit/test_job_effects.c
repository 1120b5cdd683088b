/* What a change of slurm.conf does to one job. */
#include "plan/job_effects.h"
#include "sandbox.h"
#include "slurm/conf_parse.h"
#include "slurm/hostlist.h"

/* Keys of the cluster, of both its nodes, and of the partition that the job is in. */
struct keys {
    const char *global, *node, *partition;
    const char *cgroup, *topology; /* the text of cgroup.conf, and of topology.conf */
};

struct example {
    struct keys before, after;
    struct job job;
    const char *cause; /* a part of it; NULL if the change is harmless */
};

static struct state *state_of(struct keys keys)
{
    struct arena *arena = sandbox.arena;
    struct state *state = NEW(arena, struct state);
    const char *text = strf(arena,
                            "%s\nNodeName=DEFAULT CPUs=8 RealMemory=8000\nNodeName=w[1-2] %s\n"
                            "PartitionName=DEFAULT Nodes=w[1-2]\nPartitionName=main %s\n"
                            "PartitionName=urgent Nodes=w1 PriorityTier=5\n",
                            strings_join(arena, strings_split(arena, keys.global, " "), "\n"),
                            text_or(keys.node, ""), text_or(keys.partition, ""));
    assert_succeeds(conf_parse(arena, "slurm.conf", text, NULL, &state->conf, &sandbox.err));
    if (keys.cgroup) {
        PUSH(arena, &state->items, { SUBJECT_FILE, "cgroup.conf", .value = keys.cgroup });
    }
    if (keys.topology) {
        PUSH(arena, &state->items, { SUBJECT_FILE, "topology.conf", .value = keys.topology });
    }
    state->slurm_version = 2411;
    state_index(arena, state);
    return state;
}

static struct strings words(const char *text)
{
    return strings_split(sandbox.arena, text, ",");
}

static void check(const struct example *examples, size_t count, bool pending)
{
    struct arena *arena = sandbox.arena;
    int wrong = 0;
    for (const struct example *example = examples; example < examples + count; example++) {
        struct state *before = state_of(example->before);
        before->seen = observation_new(arena, VISIBILITY_FULL);
        struct job job = example->job;
        job.id = "1";
        job.pending = pending;
        job.user = text_or(job.user, "mei");
        job.partitions = job.partitions.len ? job.partitions : words("main");
        job.nodes = pending || job.nodes.len ? job.nodes : words("w1");
        job.node_count = job.node_count ? job.node_count : 1;
        job.limit_seconds = 7200;
        PUSH(arena, &before->seen->live.jobs, job);
        if (!pending) {
            PUSH(arena, &before->seen->live.jobs,
                 { .id = "2",
                   .user = "root",
                   .pending = true,
                   .qos = "high",
                   .partitions = words("urgent") });
        }
        const char *cause = NULL;
        struct jobs harmed = job_effects_of_target(arena, before, state_of(example->after));
        EACH (each, harmed) {
            cause = text_equal(each->id, "1") ? each->cause : cause;
        }
        if (!cause != !example->cause || (cause && !strstr(cause, example->cause))) {
            print_error("example %td: %s\n", example - examples, text_or(cause, "harmless"));
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

#define ENFORCE(words)                                                                             \
    {                                                                                              \
        .global = "AccountingStorageEnforce=" words                                                \
    }
#define MAIN(keys)                                                                                 \
    {                                                                                              \
        .partition = keys                                                                          \
    }
#define NODES(keys)                                                                                \
    {                                                                                              \
        .node = keys                                                                               \
    }
#define GLOBAL(keys)                                                                               \
    {                                                                                              \
        .global = keys                                                                             \
    }
#define TREE(keys, more)                                                                           \
    {                                                                                              \
        "TopologyPlugin=topology/tree " keys,                                                      \
            .topology = "SwitchName=a Nodes=w1\nSwitchName=b Nodes=w2\n" more                      \
    }
#define ACCOUNTS(keys)                                                                             \
    {                                                                                              \
        "AccountingStorageEnforce=associations", .partition = keys                                 \
    }

static void pending_jobs_are_stranded_only_by_what_they_need(void **state)
{
    (void)state;
    struct gres_request a100 = { "gpu:a100", 2, 2 };
    struct gres_request six = { "gpu", 1, 6 };
    const struct example examples[] = {
        { .after = MAIN("MaxTime=60"), .cause = "MaxTime" },
        { .after = MAIN("MaxTime=120") },
        { .after = MAIN("MaxTime=60"), .job.min_limit_seconds = 600 },
        { .after = MAIN("MaxTime=60"), .job.partitions = words("main,urgent") },
        { .after = MAIN("MaxTime=60"), .job.reason = "DependencyNeverSatisfied" },
        { .before = MAIN("MaxTime=90"), .after = MAIN("MaxTime=60") },
        { .after = MAIN("MaxNodes=1"), .job.node_count = 2, .cause = "MaxNodes" },
        { .after = MAIN("MinNodes=2"), .cause = "MinNodes" },
        { .after = MAIN("MaxCPUsPerNode=2"), .job.cpus_per_node = 4, .cause = "lack nodes" },
        { .after = GLOBAL("MaxMemPerNode=1000"), .job.memory_mib = 2000, .cause = "MaxMemPerNode" },
        { .after = GLOBAL("MaxMemPerCPU=1000"), .job.memory_mib = 2000 },
        { .after = GLOBAL("MaxMemPerCPU=100"), .job.memory_mib = 2000, .cause = "lack nodes" },
        { .after = MAIN("State=DOWN"), .cause = "start no job" },
        { .after = MAIN("State=DRAIN") },
        { .after = MAIN("Nodes=w1"), .job.node_count = 2, .cause = "lack nodes" },
        { .after = MAIN("Nodes=w1"), .job.required_nodes = words("w2"), .cause = "lack nodes" },
        { .after = MAIN("Nodes=w1"), .job.excluded_nodes = "w1", .cause = "lack nodes" },
        { .after = MAIN("Nodes=w1") },
        { .after = GLOBAL("DownNodes=w2"), .job.node_count = 2, .cause = "lack nodes" },
        { .after = TREE("", ""), .job.node_count = 2, .cause = "under one switch" },
        { .after = TREE("", "") },
        { .after = TREE("", "SwitchName=top Switches=a,b\n"), .job.node_count = 2 },
        { .after = TREE("TopologyParam=TopoOptional", ""), .job.node_count = 2 },
        { .after = MAIN("RootOnly=YES"), .cause = "root only" },
        { .after = MAIN("RootOnly=YES"), .job.user = "root" },
        { .after = GLOBAL("DisableRootJobs=YES"), .job.user = "root", .cause = "root's" },
        { .after = MAIN("ReqResv=YES"), .cause = "reservation" },
        { .after = MAIN("AllocNodes=login[1-2]"), .job.submit_host = "ctl", .cause = "host" },
        { .after = MAIN("AllocNodes=login[1-2]"), .job.submit_host = "login2" },
        { .after = MAIN("AllowGroups=a"), .job.group = "b", .cause = "groups" },
        { .after = MAIN("AllowGroups=a,b"), .job.group = "b" },
        { MAIN("AllowGroups=a"), MAIN("AllowGroups=a,c"), .job.group = "b" },
        { MAIN("AllowGroups=a,c"), MAIN("AllowGroups=a"), .job.group = "b", .cause = "groups" },
        { ACCOUNTS(""), ACCOUNTS("AllowAccounts=a"), .job.account = "b", .cause = "account" },
        { ACCOUNTS(""), ACCOUNTS("AllowAccounts=a,b"), .job.account = "b" },
        { ACCOUNTS(""), ACCOUNTS("DenyAccounts=b"), .job.account = "b", .cause = "account" },
        { .after = MAIN("AllowQos=high"), .job.qos = "normal", .cause = "QOS" },
        { .after = MAIN("DenyQos=high"), .job.qos = "normal" },
        { .after = MAIN("AllowQos=high,low"), .job.qos = "low,high" },
        { .after = MAIN("DenyQos=high,low"), .job.qos = "low,high", .cause = "QOS" },
        { .after = ENFORCE("associations"), .cause = "associations" },
        { .after = ENFORCE("associations"), .job.has_association = true },
        { ENFORCE("associations"), ENFORCE("safe"), .cause = "limits" },
        { .before = ENFORCE("limits"), .after = ENFORCE("safe") },
        { GLOBAL("Licenses=fem:4"), GLOBAL("Licenses=fem:2"), .job.licenses = "fem:3",
          .cause = "licenses" },
        { GLOBAL("Licenses=fem:4"), GLOBAL("Licenses=fem:3"), .job.licenses = "fem:3" },
        { .before = GLOBAL("Licenses=fem:4"), .job.licenses = "fem", .cause = "licenses" },
        { .before = GLOBAL("Licenses=fem:4"), .job.licenses = "cad@server" },
        { NODES("Features=a,b"), NODES("Features=b"), .job.features = "a", .cause = "features" },
        { NODES("Features=a,b"), NODES("Features=b"), .job.features = "a|b" },
        { NODES("Features=a,b"), NODES("Features=b"), .job.features = "(a&b)|c",
          .cause = "features" },
        { NODES("Features=a,b"), NODES("Features=b"), .job.features = "[a*1&b*1]",
          .cause = "features" },
        { NODES("Features=a,b"), NODES("Features=b"), .job.features = "c" },
        { NODES("Gres=gpu:a100:4"), NODES("Gres=gpu:h100:4"), .job.gres = { &a100, 1, 1 },
          .cause = "GRES" },
        { NODES("Gres=gpu:a100:4"), NODES("Gres=gpu:h100:4"), .job.gres = { &six, 1, 1 } },
        { NODES("Gres=gpu:4"), NODES("Gres=gpu:2"), .job.gres = { &six, 1, 1 }, .cause = "GRES" },
        { .after = NODES("CPUs=4"), .job.cpus = 12, .cause = "CPUs" },
        { .after = NODES("MemSpecLimit=4000"), .job.memory_mib = 6000, .cause = "memory" },
        { .after = GLOBAL("MaxJobCount=1") },
    };
    check(examples, COUNT_OF(examples), true);
}

#define BY_TIER(mode) "PreemptType=preempt/partition_prio PreemptMode=" mode
#define CGROUP(text)                                                                               \
    {                                                                                              \
        "TaskPlugin=task/cgroup", .cgroup = text                                                   \
    }

static void running_jobs_are_ended_only_by_new_rules(void **state)
{
    (void)state;
    const struct example examples[] = {
        { .after = GLOBAL(BY_TIER("CANCEL")), .cause = "preempt" },
        { .after = GLOBAL(BY_TIER("CANCEL")), .job.nodes = words("w2") },
        { .after = { BY_TIER("CANCEL"), .partition = "PriorityTier=5" } },
        { .after = { BY_TIER("CANCEL"), .partition = "PreemptMode=OFF" } },
        { .after = GLOBAL(BY_TIER("CANCEL") " PreemptExemptTime=3:00:00") },
        { GLOBAL(BY_TIER("CANCEL") " PreemptExemptTime=60"), GLOBAL(BY_TIER("CANCEL")),
          .cause = "preempt" },
        { { BY_TIER("CANCEL"), .partition = "PriorityTier=5" },
          GLOBAL(BY_TIER("CANCEL")),
          .cause = "preempt" },
        { GLOBAL(BY_TIER("SUSPEND,GANG")), GLOBAL(BY_TIER("REQUEUE")), .cause = "preempt" },
        { GLOBAL(BY_TIER("CANCEL")), GLOBAL(BY_TIER("REQUEUE")), .job.qos = "low" },
        { .after = GLOBAL("PreemptMode=GANG") },
        { .after = GLOBAL("PreemptType=preempt/qos PreemptMode=CANCEL"),
          .job.qos = "low",
          .cause = "preempt" },
        { .after = GLOBAL("PreemptType=preempt/qos PreemptMode=CANCEL"), .job.qos = "high" },
        { .after = MAIN("MaxTime=1 Nodes=w2") },
        { .before = GLOBAL("OverTimeLimit=60"),
          .job.elapsed_seconds = 7300,
          .cause = "OverTimeLimit" },
        { .before = GLOBAL("OverTimeLimit=60"), .job.elapsed_seconds = 60 },
        { .after = GLOBAL("InactiveLimit=60"), .job.interactive = true, .cause = "InactiveLimit" },
        { .after = GLOBAL("InactiveLimit=60") },
        { .before = GLOBAL("ResvOverRun=UNLIMITED"),
          .job.reservation = "gone",
          .cause = "ResvOverRun" },
        { .after = GLOBAL("JobAcctGatherParams=OverMemoryKill"), .cause = "memory" },
        { .after = GLOBAL("VSizeFactor=110"), .cause = "memory" },
        { .after = GLOBAL("MaxStepCount=10"), .cause = "MaxStepCount" },
        { .after = GLOBAL("WaitTime=2"), .cause = "WaitTime" },
        { GLOBAL("WaitTime=2"), GLOBAL("WaitTime=0"), .job.qos = "low" },
        { .after = GLOBAL("KillOnBadExit=1"), .cause = "KillOnBadExit" },
        { .before = GLOBAL("KillOnBadExit=1") },
        { .after = GLOBAL("SlurmdTimeout=60") },
        { CGROUP("#ConstrainRAMSpace=yes"), CGROUP("ConstrainRAMSpace=yes\n"),
          .cause = "cgroup.conf" },
        { CGROUP("ConstrainRAMSpace=yes"), CGROUP("ConstrainRAMSpace=yes\nAllowedRAMSpace=150"),
          .job.qos = "low" },
        { ENFORCE("safe"), ENFORCE("limits"), .cause = "usage limit" },
        { .after = ENFORCE("safe") },
    };
    check(examples, COUNT_OF(examples), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(pending_jobs_are_stranded_only_by_what_they_need,
                                        sandbox_enter, sandbox_leave),
        cmocka_unit_test_setup_teardown(running_jobs_are_ended_only_by_new_rules, sandbox_enter,
                                        sandbox_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
