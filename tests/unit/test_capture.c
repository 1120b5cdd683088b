/* capture against a cluster that is the projection of a second spec. */
#include "capture/draft.h"
#include "capture/find.h"
#include "plan/diff.h"
#include "slurm/accounting.h"
#include "spec_fixture.h"
#include "ssh/provider.h"

#define HEAD CLUSTER "provider: {type: ssh, controller: ctl}\n"
#define WITH_SLURMDBD                                                                              \
    SSH "slurmConf: {AccountingStorageType: accounting_storage/slurmdbd}\naccounting:\n"

static struct state *cluster_like(const struct provider *provider, const struct spec *spec,
                                  const struct state *applied)
{
    struct arena *arena = sandbox.arena;
    struct state *seen = provider_project(arena, provider, spec);
    seen->seen = observation_new(arena, VISIBILITY_OFFLINE);
    if (seen->accounting) {
        struct accounting *database = NEW(arena, struct accounting);
        *database = *seen->accounting;
        EACH (record, applied->accounting->records) {
            PUSH(arena, &database->owned, (*record)->id);
        }
        seen->accounting = database;
    }
    return seen;
}

/* The cluster is as `expected` says, and capturing it into `written` must give that very text. */
static void assert_captures(const char *written, const char *expected)
{
    struct arena *arena = sandbox.arena;
    const struct spec *real = fixture_spec(expected);
    const struct spec *spec = fixture_spec(written);
    const struct provider *provider = &provider_ssh;
    const struct state *applied = provider_project(arena, provider, spec);
    const struct state *seen = cluster_like(provider, real, applied);
    const struct platform *const platforms[] = { spec->platform, NULL };
    SCOPED_SOURCE *source = NULL;
    struct draft draft;
    struct error err;
    assert_int_equal(source_open_folder(arena, strings_split(arena, ".", " "), &source, &err), 0);
    assert_int_equal(draft_open(arena, source, platforms, spec, &draft, &err), 0);
    for (size_t round = 0; round < 5; round++) {
        const struct state *desired = provider_project(arena, provider, draft.spec);
        struct capture capture = { arena,   provider, draft.spec, seen,
                                   desired, applied,  applied,    { 0 } };
        capture_find_changes(&capture, plan_diff(arena, provider, seen, desired));
        draft_apply(&draft, capture.changes);
    }
    assert_string_equal(draft.files.items[0].after, expected);
}

static void a_changed_node_leaves_its_set_and_keeps_its_partition(void **state)
{
    (void)state;
    assert_captures(HEAD "nodeSets:\n"
                         "  gpu:\n"
                         "    hosts: g[1-3]  # rack 4\n"
                         "    plan: {cpus: 8}\n"
                         "    nodeConf: {NodeAddr: \"a[1-3]\"}\n"
                         "partitions: {train: {nodes: gpu}}\n",
                    HEAD "nodeSets:\n"
                         "  gpu:\n"
                         "    hosts: g[1-2]  # rack 4\n"
                         "    plan: {cpus: 8}\n"
                         "    nodeConf: {NodeAddr: \"a[1-2]\"}\n"
                         "  gpu-2:\n"
                         "    hosts: g3\n"
                         "    plan:\n"
                         "      cpus: 8\n"
                         "    nodeConf:\n"
                         "      NodeAddr: a3\n"
                         "      Weight: 9\n"
                         "partitions: {train: {nodes: \"gpu,gpu-2\"}}\n");
}

static void nodes_come_and_go(void **state)
{
    (void)state;
    assert_captures(CLUSTER SSH_PROVIDER "hosts: n[1-4]\n", CLUSTER SSH_PROVIDER "hosts: n[2-5]\n");
}

static void keys_that_are_valid_only_together_are_captured_together(void **state)
{
    (void)state;
    assert_captures(SSH "slurmConf:\n  KillWait: 9\n",
                    SSH "slurmConf:\n  KillWait: 9\n  PreemptMode: CANCEL\n"
                        "  PreemptType: preempt/partition_prio\n");
}

static void accounting_keeps_its_spelling_and_its_lists(void **state)
{
    (void)state;
    assert_captures(
        WITH_SLURMDBD "  qos:\n"
                      "    Short: {priority: 10, MaxTRESPU: {cpu: 8, mem: 1G}}  # for tests\n"
                      "    spare: {}\n"
                      "  accounts:\n"
                      "    physics: {shares: 40, users: [mei, ravi]}\n"
                      "    astro:\n"
                      "      users:\n"
                      "        mei: {maxJobs: 10}  # her thesis\n"
                      "        ravi: {}\n"
                      "    bio: {users: [mei]}\n"
                      "    gone: {users: [mei]}\n"
                      "  users:\n"
                      "    mei: {defaultAccount: physics}\n",
        WITH_SLURMDBD
        "  qos:\n"
        "    Short: {MaxTRESPU: {cpu: 16, mem: 1G}, maxWall: \"2:00:00\"}  # for tests\n"
        "  accounts:\n"
        "    physics: {shares: 50, users: [mei, ravi, guest]}\n"
        "    astro:\n"
        "      users:\n"
        "        mei: {maxJobs: 20}  # her thesis\n"
        "    bio: {users: {mei: {maxJobs: 1}}}\n"
        "  users:\n"
        "    mei: {defaultAccount: astro}\n");
}

#define KEY_A "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBLAPLSoOiBkRsHB2x7Ftw5lV3zzxqYx5Q5sBet8XXIK"
#define KEY_B "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPgbeTMUpPNCudkBswSXnsPwUWhXc8z3wUmVMQu/n3cr"

static void what_all_hosts_have_is_captured(void **state)
{
    (void)state;
    assert_captures(SSH "volumes:\n"
                        "  data: {type: nfs, source: \"nas:/data\", mount: /data}  # shared\n"
                        "  old: {type: tmpfs, mount: /old}\n"
                        "sshKeys: {ops: " KEY_A ", spare: " KEY_B "}\n"
                        "users:\n"
                        "  mei: {uid: 2001, groups: [sudo, video], sshKeys: {a: " KEY_A
                        ", b: " KEY_B "}}\n"
                        "  ravi: {uid: 2002}\n",
                    SSH "volumes:\n"
                        "  data: {type: nfs, source: \"nas2:/data\", mount: /data, options: "
                        "noatime, readOnly: true}  # shared\n"
                        "sshKeys: {spare: " KEY_B ", new: " KEY_A "}\n"
                        "users:\n"
                        "  mei: {uid: 2001, groups: [video], sshKeys: {b: " KEY_B "}}\n");
}

static void a_set_that_runs_another_image_gets_its_own(void **state)
{
    (void)state;
#define SETS                                                                                       \
    HEAD "partitions: {a: {nodes: ALL}}\nimage: {version: v1, probe: cat /etc/v}\nnodeSets:\n  "   \
         "a: {hosts: a1}\n  b:\n    hosts: "                                                       \
         "b[1-2]\n"
    assert_captures(SETS, SETS "    image:\n      version: v2\n      probe: cat /etc/v\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_changed_node_leaves_its_set_and_keeps_its_partition),
        SANDBOXED(nodes_come_and_go),
        SANDBOXED(what_all_hosts_have_is_captured),
        SANDBOXED(a_set_that_runs_another_image_gets_its_own),
        SANDBOXED(keys_that_are_valid_only_together_are_captured_together),
        SANDBOXED(accounting_keeps_its_spelling_and_its_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
