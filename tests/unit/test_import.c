#include <inttypes.h>
#include <string.h>

#include "import/import.h"
#include "slurm/conf_compare.h"
#include "slurm/conf_parse.h"
#include "slurm/conf_render.h"
#include "spec_fixture.h"
#include "ssh/platform.h"
#include "yaml/write.h"

#define HEAD "ClusterName=lab\nSlurmctldHost=ctl\n"
#define SMALL HEAD "NodeName=n[1-4]\n"

/* The spec, or the notes, have this part. */
struct import_case {
    const char *conf, *part;
};

static struct conf *parse(const char *text)
{
    struct conf *conf = NEW(sandbox.arena, struct conf);
    assert_succeeds(conf_parse(sandbox.arena, "slurm.conf", text, NULL, conf, &sandbox.err));
    return conf;
}

/* Slurm needs one, and most cases are about something else. */
static const char *with_a_partition(const char *text)
{
    return strstr(text, "PartitionName=") ? text : strf(sandbox.arena, "%sPartitionName=z\n", text);
}

static int try_import(const char *text, struct import_request request, struct imported *out)
{
    static const struct platform *const platforms[] = { &platform_ssh, NULL };
    struct conf conf;
    assert_succeeds(conf_parse(sandbox.arena, "slurm.conf", with_a_partition(text),
                               &(struct conf_reader){ .lines = &request.lines }, &conf,
                               &sandbox.err));
    request.conf = &conf;
    request.platforms = platforms;
    return import_conf(sandbox.arena, &request, out, &sandbox.err);
}

static struct imported import_with(const char *text, struct import_request request)
{
    struct imported imported = { 0 };
    assert_succeeds(try_import(text, request, &imported));
    return imported;
}

static struct imported import(const char *text)
{
    return import_with(text, (struct import_request){ 0 });
}

static const char *warnings(struct imported imported)
{
    struct buf out = { .arena = sandbox.arena };
    EACH (note, imported.notes) {
        if (note->warning) {
            buf_printf(&out, "%s\n", note->text);
        }
    }
    return buf_text(&out);
}

static void assert_specs_have(const struct import_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_contains(import(cases[i].conf).yaml, cases[i].part);
    }
}

static void a_site_becomes_a_tidy_spec(void **state)
{
    (void)state;
    struct imported imported =
        import("SlurmctldHost=ctl1\nSlurmctldHost=ctl2\nClusterName=lab\nGresTypes=gpu\nUsePAM=1\n"
               "NodeName=DEFAULT State=UNKNOWN CPUs=64\n"
               "NodeName=cn02 NodeAddr=10.0.0.2 RealMemory=256000\n"
               "NodeName=cn01 NodeAddr=10.0.0.1 RealMemory=256000\n"
               "NodeName=gpu[1-2] RealMemory=1000 Gres=gpu:h100:8 Feature=ib,nvlink\n"
               "PartitionName=DEFAULT MaxTime=1:00:00 State=UP\n"
               "PartitionName=main Nodes=cn[01-02],gpu[1-2] Default=YES\n"
               "PartitionName=mixed Nodes=gpu2,cn01,cn02 State=DOWN\n");
    assert_string_equal(imported.yaml, "apiVersion: sconverge/v1\nkind: Cluster\nname: lab\n"
                                       "\nprovider:\n  type: ssh\n  controller: [ctl1, ctl2]\n"
                                       "\nnodeSets:\n"
                                       "  cn:\n    hosts: cn[01-02]\n"
                                       "    plan:\n      cpus: 64\n      memory: 250G\n"
                                       "    nodeConf:\n      NodeAddr: 10.0.0.[1-2]\n"
                                       "  gpu:\n    hosts: gpu[1-2]\n"
                                       "    plan:\n      cpus: 64\n      memory: 1000M\n"
                                       "      gpus: 8\n      gpuType: h100\n"
                                       "    nodeConf:\n      Features: ib,nvlink\n"
                                       "\npartitions:\n"
                                       "  main:\n    nodes: ALL\n    MaxTime: \"1:00:00\"\n"
                                       "    Default: true\n"
                                       "  mixed:\n    nodes: [cn, gpu2]\n    MaxTime: \"1:00:00\"\n"
                                       "    State: DOWN\n"
                                       "\nslurmConf:\n  UsePAM: true\n");
    assert_string_equal(warnings(imported), "");
    assert_int_equal(imported.decisions, 0);
}

static void sets_are_named_for_what_tells_them_apart(void **state)
{
    (void)state;
    static const struct import_case cases[] = {
        { SMALL, "\n\nhosts: n[1-4]\n" },
        { HEAD "NodeName=zeus,hera,ares\n", "\n\nhosts: ares,hera,zeus\n" },
        { HEAD "NodeName=cn[1-2],login[1-2]\n", "  login:\n    hosts: login[1-2]\n" },
        { SMALL "NodeName=n[5-6] Gres=gpu:a100:1\n", "  a100:\n    hosts: n[5-6]\n" },
        { SMALL "NodeName=n[5-6] Features=fat\n", "  fat:\n    hosts: n[5-6]\n" },
        { SMALL "NodeName=n[5-6] Weight=2\nPartitionName=slow Nodes=n[5-6]\n",
          "  slow:\n    hosts: n[5-6]\n" },
        { SMALL "NodeName=r1n[5-6] Weight=2\n", "  r1n:\n    hosts: r1n[5-6]\n" },
        { HEAD "NodeName=cn[1-2] CPUs=8\nNodeName=cn[3-4] CPUs=16\n", "  cn-16c:\n" },
        { HEAD "NodeName=cn[1-2] RealMemory=2048\nNodeName=cn[3-4]\n", "  cn-2g:\n" },
        { HEAD "NodeName=cn[1-2] Weight=2\nNodeName=cn[3-4]\n", "  cn-set2:\n    hosts: cn[3-4]" },
        /* A name that a partition could take for something else is passed over. */
        { SMALL "NodeName=all[1-2] Weight=2\n", "  all-set1:\n" },
        { SMALL "NodeName=gpu,gpu1 Weight=2\n", "  gpu-set1:\n" },
        { SMALL "NodeName=gpu[1-2] Weight=2\nNodeSet=gpu Nodes=n1\n", "  gpu-set1:\n" },
        { HEAD "NodeName=workers,b\n", "nodeSets:\n  cpu:\n" },
    };
    assert_specs_have(cases, COUNT_OF(cases));
}

static void short_forms_are_used_only_where_exact(void **state)
{
    (void)state;
    static const struct import_case cases[] = {
        { HEAD "NodeName=n1 Gres=gpu:2\n", "nodeConf:\n  Gres: gpu:2\n" },
        { HEAD "GresTypes=gpu,mps\nNodeName=n1 Gres=gpu:2\n", "  gpus: 2\n" },
        { HEAD "GresTypes=gpu,mps\nNodeName=n1 Gres=gpu:2\n", "  GresTypes: gpu,mps\n" },
        { HEAD "GresTypes=gpu\nNodeName=n1 Gres=gpu:a:1,gpu:b:1\n", "  Gres: gpu:a:1,gpu:b:1\n" },
        { HEAD "GresTypes=gpu\nNodeName=n1 Gres=gpu:no_consume:1\n", "  Gres: gpu:no_consume:1\n" },
        { HEAD "NodeName=n1 CPUs=010 RealMemory=1k\n", "  CPUs: \"010\"\n  RealMemory: 1k\n" },
        { HEAD "NodeName=n[1-2] NodeHostname=h Port=[7001-7002]\n",
          "  NodeHostname: h\n  Port: \"[7001-7002]\"\n" },
        { HEAD "NodeName=n1 NodeAddr=::1\nNodeName=n2 NodeAddr=fd00::a\n", "\"::1,fd00::a\"\n" },
        { SMALL "MaxNodeCount=9\nPartitionName=p Nodes=n[1-4]\n", "    nodes: workers\n" },
        { SMALL "MaxNodeCount=9\nPartitionName=p Nodes=ALL\n", "    nodes: ALL\n" },
        { HEAD "MaxNodeCount=9\nPartitionName=p Nodes=ALL\n", "ctl\n\npartitions:\n" },
        { SMALL "NodeSet=s\tNodes=n[1-4]\nPartitionName=p Nodes=s\n",
          "    nodes: s\n\nslurmConf:\n  NodeSet: s Nodes=n[1-4]\n" },
        { SMALL "PartitionName=p\n", "    nodes: \"\"\n" },
        { SMALL "CryptoType=crypto/munge\n", "  CredType: cred/munge\n" },
    };
    assert_specs_have(cases, COUNT_OF(cases));
    assert_string_equal(
        settings_get(fixture_spec(SSH "slurmConf: {CryptoType: crypto/munge}\n")->conf.globals,
                     "CredType"),
        "cred/munge");
}

static void the_cluster_and_its_controllers_keep_their_names(void **state)
{
    (void)state;
    static const struct import_case cases[] = {
        { SMALL "ClusterName=My_Lab.\n", "name: my-lab\n" },
        { SMALL "ClusterName=My_Lab.\n", "  ClusterName: My_Lab.\n" },
        { SMALL "ClusterName=9\n", "name: cluster-9\n" },
        { SMALL "SlurmctldHost=b(10.0.0.2)\n", "  controller: [ctl, b]\n" },
        { SMALL "SlurmctldHost=b(10.0.0.2)\n", "  SlurmctldHost: [ctl, b(10.0.0.2)]\n" },
        { SMALL "ControlMachine=old\n", "  controller: ctl\n" },
        { "ControlMachine=a\nBackupController=b\nNodeName=n1\n", "  controller: [a, b]\n" },
    };
    assert_specs_have(cases, COUNT_OF(cases));
}

static void what_is_dropped_is_named_with_the_reason(void **state)
{
    (void)state;
    static const struct {
        const char *lines, *warning, *left;
    } cases[] = {
        { "CacheGroups=0\n", "dropped CacheGroups: no supported Slurm accepts it\n", "" },
        { "FastSchedule=3\n", "dropped FastSchedule=3: no supported Slurm accepts it; see", "" },
        { "FastSchedule=2\nSlurmdParameters=l3cache_as_socket\n", "replaced FastSchedule with",
          "SlurmdParameters=l3cache_as_socket,config_overrides\n" },
        { "AccountingStoreJobComment=YES\n", "replaced AccountingStoreJobComment",
          "AccountingStoreFlags=job_comment\n" },
        { "AccountingStoreJobComment=NO\n", "dropped AccountingStoreJobComment", "" },
        { "JobAcctGatherType=jobacct_gather/linux\nmemlimitenforce=yes\n",
          "replaced MemLimitEnforce",
          "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherParams=OverMemoryKill\n" },
        { "MaxMemPerTask=1\n", "replaced MaxMemPerTask", "MaxMemPerCPU=1\n" },
        { "GresTypes=gpu\nAccountingStorageTRES=gres/"
          "gpu\nDefaultStorageType=slurmdbd\nDefaultStorageHost=db\nDefaultStorageLoc=acct\n",
          "replaced DefaultStorageType with",
          "GresTypes=gpu\nAccountingStorageTRES=gres/gpu\nAccountingStorageType=accounting_storage/"
          "slurmdbd\nAccountingStorageHost=db\n" },
        { "AccountingStorageType=accounting_storage/"
          "slurmdbd\nAccountingStorageHost=a\nJobCompType=jobcomp/mysql\nDefaultStorageHost=b\n",
          "with JobCompHost=b",
          "AccountingStorageType=accounting_storage/"
          "slurmdbd\nAccountingStorageHost=a\nJobCompType=jobcomp/mysql\nJobCompHost=b\n" },
        { "FastSchedule=1\n", "kept as it is: Slurm 22.05 and later ignore", "FastSchedule=1\n" },
        { "KillWait=soon\n", "dropped KillWait: KillWait cannot be \"soon\"", "" },
        { "PreemptType=preempt/qos\nPreemptMode=SUSPEND,CANCEL,GANG\n",
          "dropped the option SUSPEND of PreemptMode: ",
          "PreemptType=preempt/qos\nPreemptMode=CANCEL,GANG\n" },
        { "TaskPluginParam=Sched,Verbose\n",
          "dropped the option Sched of TaskPluginParam: ", "TaskPluginParam=Verbose\n" },
        { "NodeName=m1 Weight=red\nNodeName=m2 Weight=red\n",
          "dropped Weight from nodes m[1-2]: ", "NodeName=m[1-2]\n" },
        { "PartitionName=p Nodes=n[4-6]\n", "dropped n[5-6] from partition p: no NodeName",
          "PartitionName=p Nodes=n4\n" },
        { "NodeSet=s Nodes=n[4-5]\nPartitionName=p Nodes=s,x\n",
          "dropped n5 from NodeSet s: ", "NodeSet=s Nodes=n4\nPartitionName=p Nodes=s\n" },
        { "PartitionName=p Default=YES\nPartitionName=q Default=YES\n",
          "dropped Default=YES from partition p: ",
          "PartitionName=p\nPartitionName=q Default=YES\n" },
        { "PartitionName=p MaxTime=5 DefaultTime=6\n",
          "dropped DefaultTime=6 from partition p: ", "PartitionName=p MaxTime=5\n" },
        { "PartitionName=p State=DOWN # sconverge: kept\n",
          "dropped State=DOWN from partition p: ", "PartitionName=p\n" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct imported imported = import(strf(sandbox.arena, SMALL "%s", cases[i].lines));
        assert_contains(warnings(imported), cases[i].warning);
        assert_string_equal(imported.yaml,
                            import(strf(sandbox.arena, SMALL "%s", cases[i].left)).yaml);
    }
}

static void the_keys_of_slurm_2605_are_known(void **state)
{
    (void)state;
    struct imported imported = import_with(
        SMALL "HealthCheckTimeout=30\nLicenseParameters=RemoteFuzzyMatch\nMetricsAuthUsers=a,b\n"
              "MetricsParameters=ignore_private_data\nSlurmctldHttpAuthParameters=jwks=/a\n"
              "SlurmdHttpAuthParameters=jwks=/a\nDebugFlags=Thread\nNodeName=m SuspendTime=none\n"
              "SelectTypeParameters=CR_Core,CR_NO_DIST_TOPO_BLOCK\n"
              "PowerAction=off Location=slurmd Program=\"/bin/off -f\"\n"
              "PowerAction=on Location=slurmctld Program=/bin/on\n"
              "PartitionName=p Nodes=ALL Exclusive=USER\n",
        (struct import_request){ .slurm_version = 2605 });
    assert_string_equal(warnings(imported), "");
    const char *rendered = conf_render(sandbox.arena, &fixture_spec(imported.yaml)->conf);
    assert_contains(rendered, "\nPowerAction=off Location=slurmd Program=\"/bin/off -f\"\n");
    assert_contains(rendered, "\nPartitionName=p Nodes=ALL Exclusive=USER\n");
}

static void what_a_newer_slurm_may_know_is_never_dropped(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "NewKey=\"a b\"\n",
        "NewLine=a Size=1\nNewLine=b Size=\"2 3\"\n",
        "DebugFlags=Gres,NewFlag\n",
        "SlurmdDebug=debug9\n",
        "NodeSet=s Nodes=n1 Colour=red\n",
        "NodeName=m1 Colour=red\nNodeName=m2 Colour=\"light blue\"\n",
        "PartitionName=p Nodes=n1 Colour=red,blue\n",
        "PartitionName=p Nodes=n1 Exclusive=RACK\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *text = strf(sandbox.arena, SMALL "%s", lines[i]);
        struct imported newer = import_with(text, (struct import_request){ .slurm_version = 2611 });
        assert_contains(warnings(newer), "`plan` lets the cluster's own Slurm judge it");
        fixture_write("a.yaml", newer.yaml);
        struct loaded loaded = fixture_load("a.yaml");
        assert_contains(fixture_report(&loaded), "unchecked-slurm-key?");
        assert_non_null(loaded.clusters.items[0].spec);
        assert_contains(conf_render(sandbox.arena, &loaded.clusters.items[0].spec->conf), lines[i]);

        /* It may also be misspelt, so without a newer slurmVersion the spec has it but is refused.
         */
        struct imported unsure = import(text);
        assert_contains(warnings(unsure), "`validate` refuses it until");
        assert_true(unsure.decisions && !newer.decisions);
        assert_null(strstr(warnings(unsure), "dropped"));
        fixture_write("a.yaml", unsure.yaml);
        assert_null(fixture_load("a.yaml").clusters.items[0].spec);
    }
}

static void a_secret_is_left_out_for_the_user_to_decide(void **state)
{
    (void)state;
    static const struct import_case cases[] = {
        { SMALL "JobCompPass=/hunter2\n", "JobCompPass holds a secret" },
        { SMALL "AccountingStoragePass=hunter2\n", "AccountingStoragePass holds a secret" },
        { SMALL "JobCompLoc=http://a:hunter2@es/x\n", "JobCompLoc holds a secret" },
        { SMALL "JobCompParams=a=1,password=hunter2\n", "JobCompParams holds a secret" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct imported imported = import(cases[i].conf);
        assert_contains(warnings(imported), cases[i].part);
        assert_null(strstr(warnings(imported), "hunter2"));
        assert_null(strstr(imported.yaml, "hunter2"));
        assert_int_equal(imported.decisions, 1);
    }
    assert_string_equal(warnings(import(SMALL "AccountingStoragePass=/run/munge/other\n")), "");
}

static void a_file_without_a_partition_gains_an_empty_one(void **state)
{
    (void)state;
    struct imported imported = import(SMALL "PartitionName=default State=UP\n");
    assert_contains(imported.yaml, "partitions:\n  main:\n    nodes: \"\"\n");
    assert_contains(warnings(imported), "added the partition main, with no nodes");
}

static void a_partition_that_would_take_later_workers_is_named(void **state)
{
    (void)state;
    const struct imported imported =
        import(SMALL "NodeName=m[1-2] Weight=2\nPartitionName=listed Nodes=n[1-4],m[1-2]\n"
                     "PartitionName=all Nodes=ALL\nPartitionName=part Nodes=n[1-2]\n"
                     "PartitionName=set Nodes=m[1-2]\n");
    assert_int_equal(imported.notes.len, 1);
    assert_contains(imported.notes.items[0].text, "partitions listed, set: the file lists");
}

static void what_needs_a_decision_is_marked_in_the_spec(void **state)
{
    (void)state;
    static const struct import_case cases[] = {
        { "NodeName=n1\n", "# DECIDE: the file names no controller" },
        { "SlurmctldHost=c[1-2]\nNodeName=n1\n", "# DECIDE: the controller \"c[1-2]\" is a range" },
        { HEAD, "# DECIDE: the file has no nodes" },
        { SMALL "PartitionName=a:b\n", "partitions:\n  # DECIDE: " },
        { SMALL "AccountingStorageTRES=gres/gpu\n", "slurmConf:\n  # DECIDE: " },
        { SMALL "FastSchedule=0\n", "# DECIDE: FastSchedule=0 is gone" },
        { SMALL "SallocDefaultCommand=\"srun --pty sh\"\n", "# DECIDE: SallocDefaultCommand" },
        { SMALL "TaskPlugin=task/cgroup\nMemLimitEnforce=yes\n", "# DECIDE: MemLimitEnforce" },
        { SMALL "DefaultStorageType=filetxt\n", "# DECIDE: DefaultStorageType=filetxt" },
        { SMALL "DefaultStorageType=slurmdbd\nDefaultStoragePass=hunter2\n",
          "# DECIDE: DefaultStoragePass is now AccountingStoragePass" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct imported imported = import(cases[i].conf);
        assert_contains(imported.yaml, cases[i].part);
        assert_true(imported.decisions);
        assert_null(
            strstr(strf(sandbox.arena, "%s%s", imported.yaml, warnings(imported)), "hunter2"));
    }
    struct named_text file = { "gres.conf", "# GPUs\n\nNodeName=m Name=gpu File=/dev/nvidia0\n" };
    const struct import_request request = { .files = { &file, 1, 1 } };
    const char *yaml = import_with(SMALL "GresTypes=gpu\nNodeName=m Gres=gpu:4\n", request).yaml;
    assert_contains(yaml, "files:\n  # DECIDE: ");
    assert_contains(yaml,
                    "  gres.conf: |\n    # GPUs\n\n    NodeName=m Name=gpu File=/dev/nvidia0\n");
}

static void comments_stay_with_their_lines(void **state)
{
    (void)state;
    struct imported imported =
        import("# Our cluster\n\n# the name\nClusterName=lab\nSlurmctldHost=ctl # in rack 1\n"
               "KillWait=60 # slow disks\n#WaitTime=0\n\n# for NIS\nCacheGroups=1\n"
               "# tests\nFastSchedule=2\n#JobCompPass=hunter2\n#JobCompPass=\n\n"
               "# all alike\nNodeName=DEFAULT CPUs=8\nNodeName=cn[1-2]\nNodeName=cn3 # new fan\n"
               "# bought in May\nNodeName=big[1-2] Weight=2 # last resort\n"
               "PartitionName=p \\ # one\n  Nodes=ALL # two\n\n# caf\xe9 \xe2\x80\xa8\n");
    assert_string_equal(
        imported.yaml,
        "# Our cluster\napiVersion: sconverge/v1\nkind: Cluster\n# the name\nname: lab\n"
        "\nprovider:\n  type: ssh\n  controller: ctl  # in rack 1\n"
        "\n# all alike\nnodeSets:\n  # At NodeName=cn3:\n  # new fan\n"
        "  cn:\n    hosts: cn[1-3]\n    plan:\n      cpus: 8\n"
        "  # bought in May\n  big:  # last resort\n    hosts: big[1-2]\n    plan:\n      cpus: 8\n"
        "    nodeConf:\n      Weight: 2\n"
        "\npartitions:\n  # one\n  # two\n  p:\n    nodes: ALL\n"
        "\nslurmConf:\n  KillWait: 60  # slow disks\n  #WaitTime=0\n"
        "  # At CacheGroups, which is not in this spec:\n  # for NIS\n"
        "  # tests\n  SlurmdParameters: config_overrides\n"
        "  #JobCompPass=(hidden)\n  #JobCompPass=\n# caf? \\u2028\n");
    assert_int_equal(imported.decisions, 0);
}

static void another_kind_of_file_and_a_bad_name_are_refused(void **state)
{
    (void)state;
    struct imported imported;
    assert_fails(try_import("DbdHost=a\nStoragePass=b\n", (struct import_request){ 0 }, &imported),
                 ERR_INVALID, "is it a slurm.conf?");
    assert_fails(try_import(SMALL, (struct import_request){ .name = "Lab" }, &imported), ERR_USAGE,
                 "cannot name a cluster");
}

static void what_was_found_on_the_site_goes_into_the_spec(void **state)
{
    (void)state;
    struct named_text files[] = {
        { "empty", "" },          { "indented", "  a\n\tb\n \n" },
        { "blank", "\n" },        { "spaced", "\na: #b\n\n\n" },
        { "crlf", "a\r\nb" },     { "acct_gather.conf", "ProfileInfluxDBPass=x\n" },
        { "latin1", "# \xe9\n" }, { "a b", "x\n" },
    };
    const size_t held = 5;
    struct imported imported =
        import_with(SMALL "PrologTimeout=5\n",
                    (struct import_request){
                        .name = "site",
                        .slurm_version = 2205,
                        .controllers = strings_split(sandbox.arena, "ctl.example", " "),
                        .logins = strings_split(sandbox.arena, "in1 in2", " "),
                        .conf_dir = "/opt/slurm",
                        .ssh_user = "deploy",
                        .sudo = true,
                        .files = { files, COUNT_OF(files), COUNT_OF(files) },
                    });
    assert_contains(imported.yaml, "  controller: ctl.example\n  login: in[1-2]\n"
                                   "  confDir: /opt/slurm\n  ssh:\n    user: deploy\n"
                                   "    sudo: true\n\nslurmVersion: \"22.05\"\n");
    assert_contains(imported.yaml, "slurmConf:\n  ClusterName: lab\n  SlurmctldHost: ctl\n\n");
    for (const char *const *part =
             ARGV("dropped PrologTimeout: Slurm 22.05 does not accept it",
                  "line of crlf ends in LF", "left out the file acct_gather.conf: ",
                  "left out the file latin1: ", "left out the file a b: ");
         *part; part++) {
        assert_contains(warnings(imported), *part);
    }
    const struct spec *spec = fixture_spec(imported.yaml);
    assert_int_equal(spec->files.len, held);
    for (size_t i = 0; i < held; i++) {
        assert_string_equal(named_text_find(spec->files, files[i].name),
                            text_equal(files[i].name, "crlf") ? "a\nb\n" : files[i].text);
    }
    assert_contains(warnings(import_with(SMALL, (struct import_request){ .slurm_version = 2108 })),
                    "left out slurmVersion: 21.08 is not");
}

static void a_topology_is_kept_and_judged_by_the_clusters_own_nodes(void **state)
{
    (void)state;
    struct named_text file = { "topology.yaml", "- topology: t\n  tree:\n    switches:\n"
                                                "      - {switch: s, nodes: n1}\n" };
    const struct import_request request = { .slurm_version = 2605, .files = { &file, 1, 1 } };
    for (const char *const *nodes = ARGV("n1", "n[1-2]"); *nodes; nodes++) {
        struct imported imported = import_with(
            strf(sandbox.arena,
                 "ClusterName=lab\nSlurmctldHost=ctl\nNodeName=%s\nPartitionName=p Nodes=ALL\n",
                 *nodes),
            request);
        assert_contains(imported.yaml, "{switch: s, nodes: n1}");
        assert_int_equal(strstr(warnings(imported), "no switch of t has n2") != NULL,
                         !text_equal(*nodes, "n1"));
    }
}

static void text_is_quoted_only_where_it_must_be(void **state)
{
    (void)state;
    for (const char *const *text = ARGV("0", "60", "a b", "n[1-2]", "/a/b", "gpu:2", "a#b", "1k",
                                        "INFINITE", "10.0.0.1", "CPU=1.0,Mem=2G");
         *text; text++) {
        assert_string_equal(yaml_scalar(sandbox.arena, *text), *text);
    }
    for (const char *const *text = ARGV("", "007", "24.10", "1:00:00", "2-00:00", "NO", "null", "~",
                                        "a: b", "a #b", "a:", "[1-2]", "*a", "-1", "0x10", "%n");
         *text; text++) {
        assert_string_equal(yaml_scalar(sandbox.arena, *text),
                            strf(sandbox.arena, "\"%s\"", *text));
    }
    assert_string_equal(yaml_scalar(sandbox.arena, "\"a\\"), "\"\\\"a\\\\\"");
    assert_string_equal(yaml_scalar(sandbox.arena, "a\t#b"), "\"a\\t#b\"");
}

static void a_difference_in_meaning_is_found(void **state)
{
    (void)state;
    static const struct import_case cases[] = {
        { "NodeName=b,a Weight=1\nKillWait=30\nPartitionName=p Nodes=a State=UP\n", "none" },
        { "NodeName=a,b\nKillWait=31\nPartitionName=p Nodes=a\n", "KillWait" },
        { "NodeName=a,c\nPartitionName=p Nodes=a\n", "node b" },
        { "NodeName=a,b,c\nPartitionName=p Nodes=a\n", "the number of nodes" },
        { "NodeName=a,b CPUs=2\nPartitionName=p Nodes=a\n", "CPUs of node a" },
        { "NodeName=a,b Port=1\nPartitionName=p Nodes=a\n", "Port of node a" },
        { "NodeName=a,b\n", "partition p" },
        { "NodeName=a,b\nPartitionName=p Nodes=b\n", "Nodes of partition p" },
        { "NodeName=a,b\nPartitionName=p Nodes=a MaxTime=1\n", "MaxTime of partition p" },
        { "NodeName=a,b\nPartitionName=p Nodes=a\nPartitionName=q\n", "the number of partitions" },
    };
    const struct conf *base = parse("NodeName=a,b\nPartitionName=p Nodes=a\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *found = conf_first_difference(sandbox.arena, base, parse(cases[i].conf));
        assert_string_equal(text_or(found, "none"), cases[i].part);
    }
}

/* Random sites */

static uint32_t listing(uint64_t *seed, uint32_t sides)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % sides;
}

/* One of the choices between the bars; "-" is nothing. */
static const char *pick(uint64_t *seed, const char *choices)
{
    struct strings all = strings_split(sandbox.arena, choices, "|");
    const char *choice = all.items[listing(seed, (uint32_t)all.len)];
    return text_equal(choice, "-") ? "" : choice;
}

static void put_picks(struct buf *out, uint64_t *seed, const char *const *choices, const char *end)
{
    for (; *choices; choices++) {
        buf_printf(out, "%s%s", pick(seed, *choices), end);
    }
}

static struct strings put_random_nodes(struct buf *out, uint64_t *seed)
{
    struct strings names = { 0 };
    for (uint32_t lines = 1 + listing(seed, 6); lines; lines--) {
        const char *stem = pick(seed, "n|cn|gpu|all|r1n|no|fat-|1");
        size_t first = names.len + 1;
        for (uint32_t count = 1 + listing(seed, 4); count; count--) {
            PUSH(sandbox.arena, &names, strf(sandbox.arena, "%s%02zu", stem, names.len + 1));
        }
        buf_printf(out, "NodeName=%s[%02zu-%02zu] ", stem, first, names.len);
        const char *list = pick(seed, "-|-|NodeAddr=10.0.0.|NodeHostname=h|NodeAddr=h Port=");
        if (*list) {
            buf_printf(out, "%s[%zu-%zu] ", list, first, names.len);
        }
        put_picks(out, seed,
                  ARGV("-|CPUs=8|Procs=64", "-|-|RealMemory=2048|RealMemory=999",
                       "-|-|-|Gres=gpu:2|Gres=gpu:no:4|Gres=gpu:a:1,gpu:b:1",
                       "-|-|-|Features=ib,gpu|Feature=null|Features=007,ib",
                       "-|-|-|State=UNKNOWN|State=DRAIN Reason=\"fan: \\#2, 'left'\""),
                  " ");
        buf_puts(out, "\n");
    }
    return names;
}

static const char *random_conf(uint64_t *seed)
{
    struct buf out = { .arena = sandbox.arena };
    put_picks(&out, seed,
              ARGV("ClusterName=lab|ClusterName=Big_Lab|ClusterName=no",
                   "SlurmctldHost=ctl|SlurmctldHost=b(::1)\nSlurmctldHost=a",
                   "-|GresTypes=gpu|GresTypes=gpu,mps|GresTypes=\"\"", "-|MaxNodeCount=99",
                   "-|UsePAM=yes|PreemptMode=off|JobRequeue=0|Prolog=/a\nProlog=/b",
                   "-|MailDomain=~|MailDomain=*a|MailDomain={a}|MailDomain=a\\\\b",
                   "NodeSet=gpu Feature=ib"),
              "\n");
    struct strings nodes = put_random_nodes(&out, seed);
    for (uint32_t i = listing(seed, 4); i; i--) {
        buf_printf(&out, "PartitionName=%s%" PRIu32 " Nodes=\"%s", pick(seed, "p|0|1."), i,
                   pick(seed, "-|-|-|gpu,"));
        uint32_t odds = 1 + listing(seed, 4);
        EACH (node, nodes) {
            buf_puts(&out, listing(seed, 4) < odds ? strf(sandbox.arena, "%s,", *node) : "");
        }
        buf_puts(&out, "\" ");
        put_picks(&out, seed,
                  ARGV("-|MaxTime=1:00:00|MaxTime=INFINITE", "-|State=UP|State=down",
                       "-|Shared=NO|OverSubscribe=FORCE:2|Priority=7|Hidden=1"),
                  " ");
        buf_puts(&out, "\n");
    }
    return out.data;
}

static void importing_a_render_gives_the_same_meaning(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        const char *original = with_a_partition(random_conf(&seed));
        const char *text = original;
        for (int pass = 0; pass < 2; pass++) {
            struct imported imported = import(text);
            /* Some of these files have a Gres that GresTypes lacks, which the spec keeps. */
            struct strings told = strings_split(sandbox.arena, warnings(imported), "\n");
            EACH (warning, told) {
                assert_contains(*warning, "not in GresTypes");
            }
            fixture_write("a.yaml", imported.yaml);
            const struct loaded loaded = fixture_load("a.yaml");
            EACH (diag, loaded.diags) {
                assert_string_equal(diag->code, "unknown-gres");
            }
            text = conf_render(sandbox.arena, &loaded.clusters.items[0].spec->conf);
            const char *found = conf_first_difference(sandbox.arena, parse(original), parse(text));
            if (found) {
                print_error("seed %" PRIu64 ": %s\n%s\n%s", round, found, original, imported.yaml);
            }
            assert_null(found);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_site_becomes_a_tidy_spec),
        SANDBOXED(sets_are_named_for_what_tells_them_apart),
        SANDBOXED(short_forms_are_used_only_where_exact),
        SANDBOXED(the_cluster_and_its_controllers_keep_their_names),
        SANDBOXED(what_is_dropped_is_named_with_the_reason),
        SANDBOXED(the_keys_of_slurm_2605_are_known),
        SANDBOXED(what_a_newer_slurm_may_know_is_never_dropped),
        SANDBOXED(a_secret_is_left_out_for_the_user_to_decide),
        SANDBOXED(a_file_without_a_partition_gains_an_empty_one),
        SANDBOXED(a_partition_that_would_take_later_workers_is_named),
        SANDBOXED(what_needs_a_decision_is_marked_in_the_spec),
        SANDBOXED(comments_stay_with_their_lines),
        SANDBOXED(another_kind_of_file_and_a_bad_name_are_refused),
        SANDBOXED(what_was_found_on_the_site_goes_into_the_spec),
        SANDBOXED(a_topology_is_kept_and_judged_by_the_clusters_own_nodes),
        SANDBOXED(text_is_quoted_only_where_it_must_be),
        SANDBOXED(a_difference_in_meaning_is_found),
        SANDBOXED(importing_a_render_gives_the_same_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
