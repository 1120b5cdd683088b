"""The `tir` provider through TIR's API alone, with no sight of the cluster's jobs."""

import json

import pytest
import yaml

from fakes.tir import API_KEY, GROUPS, H100, H200, PROJECT, SET_UP, TOKEN, V2, V3
from fakes.tir_http import OTHER_PROJECT, before
from support.plans import holds, ops, step_of
from support.processes import run, said
from support.ssh_keys import new_key
from support.tir import mount_point
from support.wait import wait_until


def reasons(plan):
    return set(holds(plan).values())


def test_create_sends_all_that_the_spec_names_and_waits_through_the_set_up(tenant):
    tir = tenant.tir
    for name in "abc":
        tir.add_cluster(f"llama-{name}", 1, [])
    known = tir.add_key("another label", tenant.key.rpartition(" ")[0] + " another comment")
    tenant.add_volume("homes", "sfs")
    tenant.add_volume("corpus", "dataset")
    tenant.spec["sshKeys"]["backup"] = new_key(tenant.folder, "backup")
    tenant.spec["scripts"] = {"lifecycle": "#!/bin/sh\necho \"hello\"\n"}
    tenant.spec["provider"].update(securityGroups=["office", "vpn"], reservedIps=["127.0.0.53"],
                                   account=77)
    tir.set_up = list(SET_UP)

    plan = tenant.plan()
    assert "create" in ops(plan) and plan["digest"] is None
    assert plan["cost"] == {"before": 0, "after": 2 * 1995.2, "currency": "INR"}
    assert tenant.api.writes() == []

    assert "Health Check Running" in said(tenant.apply())
    record = tir.only()
    assert (record.status, record.nodes, record.price, record.image) == ("Running", 2, 3416, 2)
    assert record.mounts == {mount_point("pfs"): ("pfs", 23), mount_point("homes"): ("sfs", 31),
                             mount_point("corpus"): ("dataset", 41)}
    assert known in record.keys and tenant.has_its_keys()
    assert (sorted(record.groups), record.ips) == ([13, 14], [53])
    assert record.script == tenant.spec["scripts"]["lifecycle"]
    assert sorted(tenant.api.writes()) == ["add_key", "add_security_group", "attach_ip", "create"]
    assert {each.query["active_iam"] for each in tenant.api.requests} == {"77"}
    tenant.assert_converged()


def test_ids_need_no_catalogue(tenant):
    for name in "plans", "images", "groups", "pfs":
        tenant.api.inject(name, before(404), times=None)
    assert "id" in said(tenant.apply(status=1))
    assert "create" not in tenant.api.writes()

    tenant.spec.update(plan={"id": 310, "priceId": 3426}, image={"id": 3})
    tenant.spec["provider"]["securityGroups"] = [{"id": 14}]
    tenant.spec["volumes"]["checkpoints"]["id"] = 22
    tenant.apply(*tenant.approved())
    record = tenant.tir.only()
    assert (record.price, record.image, record.groups) == (3426, 3, [14])
    assert record.mounts == {mount_point("pfs"): ("pfs", 22)}
    tenant.assert_converged()
    tenant.spec["workers"] = 3
    assert tenant.plan()["cost"] == {"before": 2 * 3484, "after": 3 * 3484, "currency": "INR"}


@pytest.mark.parametrize("change, wrong, right", [
    ({"plan": {"name": H100[:-1]}}, H100[:-1], H100),
    ({"image": {"name": "Ubuntu Slurm", "version": "v9"}}, "v9", V2),
    ({"volumes": {"checkpoint": {"type": "pfs", "mount": "/pfs"}}}, "checkpoint", "checkpoints"),
])
def test_a_wrong_name_is_found_by_plan_with_the_names_that_exist(tenant, change, wrong, right):
    tenant.spec.update(change)
    (error,) = tenant.plan(status=1)["errors"]
    assert wrong in error and right in error
    tenant.apply(status=1)
    assert tenant.api.writes() == []


def test_prepaying_needs_approval_and_fixes_the_size(tenant):
    tenant.spec["plan"]["billing"] = "1-month"
    plan = tenant.apply_held()
    assert step_of(plan, "create")["impact"] == "destructive" and reasons(plan) == {"approval"}
    assert tenant.api.writes() == []
    tenant.apply("--approve", plan["digest"])
    assert tenant.tir.only().price == 3417
    tenant.assert_converged()

    tenant.spec["workers"] = 3
    done = tenant.try_once()
    assert done.returncode != 0 and "committed" in said(done)
    assert tenant.api.writes() == ["add_key", "create"]


def test_a_committed_price_id_is_not_bought_as_hourly(tenant):
    tenant.spec["plan"] = {"id": 309, "priceId": 3417}
    assert tenant.try_once().returncode != 0
    assert tenant.tir.created == []


def test_the_cost_limit_goes_by_tirs_price(tenant):
    tenant.spec["plan"].update(price=10, currency="INR")
    tenant.spec["policy"] = {"maxHourlyCost": 100}
    assert "maxHourlyCost" in said(tenant.apply(status=1))
    assert tenant.tir.created == []


def test_the_cost_limit_also_stops_a_hook(tenant):
    tenant.create()
    tenant.add_hook("reconfigure", lambda: None)
    tenant.spec["plan"] = {"name": H200, "price": 10, "currency": "INR"}
    tenant.spec["policy"] = {"maxHourlyCost": 5000}
    (error,) = tenant.plan(status=1)["errors"]
    assert "maxHourlyCost" in error


def test_a_plan_is_told_by_its_id(tenant):
    tenant.create()
    tenant.spec["policy"] = {"replace": True}
    tenant.spec["plan"] = {"id": 309, "billing": "1-month"}
    (step,) = tenant.plan()["steps"]
    assert (step["op"], step["drains"]) == ("reconfigure", False), "only the billing changes"

    tenant.spec["plan"] = {"name": H100, "id": 310}
    plan = tenant.plan(status=1)
    assert ops(plan) == ["replace"] and "plan.id" in plan["errors"][0]

    tenant.spec["plan"] = {"name": H200, "id": 309}
    plan = tenant.plan()
    assert plan["steps"] == [] and H100 in plan["notes"][0]


def test_a_group_that_was_renamed_in_the_console_is_left_to_a_person(tenant, monkeypatch):
    record = tenant.create()
    monkeypatch.setitem(GROUPS, 13, "campus")
    tenant.spec["provider"]["securityGroups"] = ["campus"]
    assert holds(tenant.apply_held()) == {"network office": "manual"}
    tenant.resolve()
    tenant.assert_converged()
    assert record.groups == [13]


def test_the_login_node_is_followed_to_its_new_address(tenant):
    tenant.spec["provider"]["reservedIps"] = ["127.0.0.51"]
    tenant.create()
    tenant.spec["provider"]["reservedIps"] = ["127.0.0.52"]
    (plan,) = json.loads(tenant.apply("--format=json").stdout)["clusters"]
    assert "127.0.0.52" in plan["notes"][0]


def test_a_step_for_the_console_shows_no_password(tenant):
    tenant.create()
    tenant.spec["slurmConf"] = {"JobCompPass": "hunter2"}
    text = tenant.run("plan").stdout
    assert "JobCompPass=" in text and "hunter2" not in text


def test_a_hook_gets_the_password_that_plans_hide(tenant):
    tenant.create()
    tenant.add_hook("reconfigure", lambda: None)
    for password in "hunter2", "hunter3":
        tenant.spec["slurmConf"] = {"JobCompPass": password}
        assert password not in tenant.apply().stdout
    assert [(step["before"], step["after"]) for step in tenant.console.steps] == [
        (None, "hunter2"), ("hunter2", "hunter3")]
    assert "hunter" not in json.dumps(tenant.history())


def test_a_create_plan_shows_the_work_that_follows_it(tenant):
    tenant.add_volume("homes", "sfs")
    tenant.add_hook("user", lambda: None)
    tenant.spec["provider"]["securityGroups"].append("vpn")
    tenant.spec.update(
        slurmConf={"KillWait": 61}, scripts={"prolog": "echo from the prolog"},
        partitions={"short": {"nodes": "ALL"}}, users={"trainer": {"uid": 1007}})
    plan = tenant.plan()
    manual = {"partition short", "reconfigure KillWait", "reconfigure scripts.prolog"}
    assert ops(plan) == ["create", "network", "partition", "reconfigure", "reconfigure", "user"]
    assert {step for step, reason in holds(plan).items() if reason == "manual"} == manual
    assert "1007" not in json.dumps(plan), "TIR assigns uids"

    tenant.tir.free_nodes = 0
    tenant.try_once()
    assert tenant.console.steps == [] and tenant.api.writes() == ["add_key", "create"]
    tenant.tir.free_nodes = 2
    assert set(holds(tenant.apply_held())) == manual
    tenant.resolve()
    del tenant.spec["users"]["trainer"]["uid"]
    tenant.assert_converged()


def test_an_image_update_gets_time_for_each_node(tenant):
    tenant.spec.update(workers=16, policy={"hookTimeout": "1s"})
    tenant.create()
    tenant.spec["image"]["version"] = V3
    assert "takes about 48m to 2h8m" in step_of(tenant.plan(), "image-update")["note"]
    tenant.tir.lagging = True
    tenant.apply(*tenant.approved(), status=3, timeout="3s")
    assert "under way" in said(tenant.run("resolve", "--cluster", "llama", status=1))
    tenant.tir.catch_up()
    tenant.apply()
    assert tenant.api.writes() == ["update_image"]


def test_a_pfs_that_is_being_made_and_a_vpc_ip_that_is_attaching_are_waited_for(tenant):
    tir = tenant.tir
    tir.pfs_status[23] = "initializing"
    assert "initializing" in step_of(tenant.apply_held(), "create")["hold"]["detail"]
    assert tenant.api.writes() == []
    tir.pfs_status.clear()
    record = tenant.create()

    tenant.spec["policy"] = {"replace": True}
    tenant.spec["volumes"]["more"] = {"type": "pfs", "id": 21, "mount": "/more"}
    tir.pfs_status[21] = "Pending"
    assert reasons(tenant.apply_held(*tenant.approved())) == {"provider"}
    tir.pfs_status[21] = "error"
    assert "broken" in said(tenant.apply(status=1)) and tenant.api.writes() == []

    tenant.spec["state"] = "absent"
    record.vpc_ip_attaching = True
    assert reasons(tenant.apply_held(*tenant.approved())) == {"provider"}
    record.vpc_ip_attaching = False
    tenant.apply()
    assert tir.clusters == {}


def test_some_security_group_must_let_ssh_in(tenant):
    provider = tenant.spec["provider"]
    provider["securityGroups"] = ["closed"]
    assert "port 22" in said(tenant.apply(status=1)) and tenant.api.writes() == []
    tenant.tir.shows_rules = False
    assert "port 22" in tenant.plan()["notes"][0]

    tenant.tir.shows_rules = True
    provider["securityGroups"] = ["closed", "office"]
    record = tenant.create()
    provider["securityGroups"] = [{"id": 12}]
    assert "port 22" in said(tenant.apply(status=1)) and 13 in record.groups


def test_unmounting_the_homes_says_to_turn_user_management_off(tenant):
    tenant.add_volume("homes", "sfs")
    tenant.add_volume("scratch", "sfs")
    tenant.spec["volumes"]["homes"]["homes"] = True
    record = tenant.create()
    record.homes = mount_point("homes")
    del tenant.spec["volumes"]["homes"], tenant.spec["volumes"]["scratch"]
    assert {step["target"]: "first turn off Login User Management" in step["hold"]["detail"]
            for step in tenant.plan()["steps"]} == {"homes": True, "scratch": False}

    def unmount():
        step = tenant.console.steps[-1]
        if "Login User Management" in step["note"]:
            record.homes = None
        tenant.tir.unmount(mount_point(step["target"]))

    tenant.add_hook("unmount", unmount)
    tenant.apply(*tenant.approved())
    assert list(record.mounts) == [mount_point("pfs")]


def test_a_node_command_needs_to_see_its_nodes(tenant):
    record = tenant.create()
    for command in "drain --nodes ALL", "restart --nodes slinky-0", "restart --all":
        assert "provider.ssh.host" in said(tenant.run(*command.split(), status=1))

    tenant.spec["provider"]["ssh"] = {"host": "127.0.0.51"}
    text = said(tenant.run("restart", "--all", status=1))
    assert "127.0.0.51" in text and "provider.ssh.host" not in text

    record.status = "Updating"
    for command in "drain", "resume":
        assert "Updating" in said(tenant.run(command, "--nodes=ALL", "--timeout=0", status=1))
    tenant.run("restart", "--nodes=ALL", "--timeout=0", status=3)
    assert tenant.api.writes() == []


def test_doctor_says_what_is_wrong(tenant):
    def findings(status):
        done = tenant.run("doctor", "--format=json", status=status)
        return {x["code"]: x["next"] for x in json.loads(done.stdout)["clusters"][0]["findings"]}

    record = tenant.create()
    tenant.add_volume("homes", "sfs")
    assert set(findings(0)) == {"jobs-unknown", "not-converged"}
    tenant.spec["state"] = "absent"
    assert "not-converged" in findings(0)
    del tenant.spec["state"]
    tenant.spec["provider"]["ssh"] = {"host": "127.0.0.51"}
    assert "unreachable" in findings(1)
    record.status = "Updating"
    assert "sudo" not in findings(0)["jobs-unknown"]
    record.status = "Failed"
    assert set(findings(1)) == {"cluster-broken"}
    tenant.api.inject("list", before(429, Retry_After=3600))
    assert "ssh" not in findings(1)["unreachable"]


def test_scale_keys_and_network_change_in_place(tenant):
    provider = tenant.spec["provider"]
    provider["reservedIps"] = ["127.0.0.51"]
    record = tenant.create()
    tenant.spec["workers"] = 5
    tenant.spec["sshKeys"]["new"] = new_key(tenant.folder, "new")
    provider.update(securityGroups=["vpn"], reservedIps=[{"id": 52}])
    assert tenant.plan()["cost"] == {"before": 2 * 1995.2, "after": 5 * 1995.2, "currency": "INR"}
    tenant.apply()

    assert (record.nodes, record.groups, record.ips) == (5, [14], [52])
    assert tenant.has_its_keys()
    assert tenant.api.bodies("scale_cluster") == [
        {"action": "scale_cluster", "additional_nodes": 3}]
    writes = tenant.api.writes()
    assert len(writes) == len(set(writes)) == 7
    assert writes.index("add_security_group") < writes.index("remove_security_group")
    assert writes.index("attach_ip") < writes.index("detach_ip")
    tenant.assert_converged()


def test_without_sight_what_could_end_a_job_needs_approval(tenant):
    record = tenant.create()
    tenant.spec["image"]["version"] = V3
    tenant.spec["workers"] = 3
    plan = tenant.apply_held()
    assert ops(plan) == ["image-update"] and reasons(plan) == {"approval"}
    assert plan["steps"][0]["jobs"] is None
    assert tenant.api.writes() == ["scale_cluster"]
    tenant.apply("--approve", plan["digest"])
    assert record.image == 3
    tenant.assert_converged()

    assert tenant.run("restart", "--all", "--timeout=0", status=None).returncode != 0
    tenant.spec["state"] = "absent"
    assert reasons(tenant.apply_held()) == {"approval"}
    assert tenant.api.writes() == ["scale_cluster", "update_image"]
    tenant.apply(*tenant.approved())
    assert tenant.tir.clusters == {}
    tenant.assert_converged()


def test_destroy_ends_no_job_that_it_cannot_see(tenant):
    tenant.apply()
    done = tenant.run("destroy", "--cluster", "llama", "--yes", "--timeout=0", status=3)
    assert "--cancel-jobs" in done.stdout and "delete" not in tenant.api.writes()


def test_a_cluster_from_the_console_is_only_watched_until_it_is_adopted(tenant):
    record = tenant.exists_already()
    assert "adopt" in said(tenant.run("destroy", "--cluster", "llama", "--yes", status=1))
    tenant.spec["workers"] = 3
    plan = tenant.apply_held()
    assert step_of(plan, "adopt")["hold"]["reason"] == "approval"
    assert tenant.api.writes() == []
    tenant.apply("--approve", plan["digest"])
    assert record.nodes == 3 and tenant.tir.created == []
    tenant.assert_converged()

    del tenant.tir.clusters[record.id]
    namesake = tenant.exists_already()
    assert "adopt" in ops(tenant.apply_held())
    assert namesake.nodes == 2


def test_approving_an_adoption_removes_no_key(tenant):
    record = tenant.exists_already()
    theirs = tenant.tir.add_key("theirs", new_key(tenant.folder, "theirs"))
    record.keys.append(theirs)
    plan = tenant.apply_held("--approve", tenant.plan()["digest"])
    assert list(holds(plan).values()) == ["approval"] and theirs in record.keys
    tenant.apply("--approve", plan["digest"])
    assert tenant.has_its_keys()


def test_import_prints_a_spec_whose_only_step_is_adopt(tenant):
    tenant.exists_already(price=3426, image=3, ips=[52])
    tenant.env.update(E2E_TIR_PROJECT_ID=str(PROJECT), E2E_TIR_LOCATION="Delhi")
    command = ["import", "--endpoint", tenant.api.endpoint, "--tir"]
    assert "alpaca" in tenant.run(*command, "alpaca", status=1).stderr
    done = tenant.run(*command, "llama", status=None)
    tenant.spec = spec = yaml.safe_load(done.stdout)
    assert spec["provider"]["endpoint"] == tenant.api.endpoint
    assert (spec["workers"], spec["plan"]["name"], spec["image"]["version"]) == (2, H200, V3)
    assert "volumes" in done.stderr
    spec["volumes"] = {"checkpoints": {"type": "pfs", "mount": mount_point("pfs")}}
    spec["provider"]["securityGroups"] = ["office"]
    assert ops(tenant.plan()) == ["adopt"]
    tenant.apply(*tenant.approved())
    assert tenant.api.writes() == []
    tenant.assert_converged()


def test_what_only_the_console_can_do_is_spelt_out_and_resolved(tenant):
    record = tenant.create()
    tenant.add_volume("homes", "sfs")
    tenant.spec.update(
        slurmConf={"KillWait": 61}, scripts={"prolog": "echo from the prolog"},
        partitions={"short": {"nodes": "ALL", "maxTime": "1:00:00"}},
        users={"trainer": {"sshKeys": {"laptop": tenant.key}}})
    plan = tenant.apply_held()
    assert set(ops(plan)) == {"mount", "reconfigure", "partition", "user"}
    assert reasons(plan) == {"manual"}
    text = tenant.apply(status=3).stdout
    for pasted in ("KillWait=61", "echo from the prolog", mount_point("homes"), "1:00:00",
                   "trainer", "sconverge resolve"):
        assert pasted in text
    tenant.resolve()
    tenant.assert_converged()

    tenant.spec["workers"] = 1
    assert reasons(tenant.apply_held()) == {"manual"}
    tenant.run("resolve", "--cluster", "llama", status=None)
    assert ops(tenant.plan()) == ["scale"], "nobody's word beats what TIR shows"
    tenant.tir.scale_down(1)
    tenant.assert_converged()
    assert tenant.api.writes() == [] and record.nodes == 1


def test_what_was_changed_in_the_console_is_captured(tenant):
    record = tenant.create()
    theirs = new_key(tenant.folder, "theirs")
    record.keys.append(tenant.tir.add_key("theirs", theirs))
    record.nodes, record.image, record.price = 3, 3, 3426
    tenant.run("capture", write=False)
    tenant.spec = spec = yaml.safe_load((tenant.repo / "specs/llama.yaml").read_text())
    assert (spec["workers"], spec["image"]["version"], spec["plan"]["name"]) == (3, V3, H200)
    assert spec["sshKeys"] == {"ops": tenant.key, "theirs": " ".join(theirs.split()[:2])}
    tenant.assert_converged()
    assert tenant.api.writes() == []


def test_hooks_stand_in_for_the_console(tenant):
    tir = tenant.tir
    record = tenant.create()
    tenant.add_hook("reconfigure", lambda: tir.configure(KillWait=61))
    tenant.add_hook("partition", lambda: tir.set_partitions(short={"nodes": "ALL"}))
    tenant.add_hook("user", lambda: None)
    tenant.add_hook("mount", lambda: tir.mount(mount_point("homes"), "sfs", 31))
    tenant.add_hook("unmount", lambda: tir.unmount(mount_point("pfs")))
    tenant.add_hook("scale", lambda: tir.scale_down(1))
    tenant.add_hook("delete", tir.terminate)
    tenant.spec.update(slurmConf={"KillWait": 61}, partitions={"short": {"nodes": "ALL"}},
                       users={"trainer": {"sshKeys": {"laptop": tenant.key}}})
    tenant.spec.update(volumes={}, workers=1)
    tenant.add_volume("homes", "sfs")
    tenant.try_once()
    assert record.nodes == 2 and list(record.mounts) == [mount_point("pfs")]
    tenant.apply(*tenant.approved())
    assert sorted(step["op"] for step in tenant.console.steps) == [
        "mount", "partition", "reconfigure", "scale", "unmount", "user"]
    assert record.nodes == 1 and list(record.mounts) == [mount_point("homes")]
    tenant.assert_converged()

    tenant.spec["state"] = "terminated"
    tenant.apply(*tenant.approved())
    assert tir.only().status == "Terminated" and tenant.api.writes() == []
    tenant.assert_converged()


def test_a_hook_that_fails_or_does_nothing_is_not_believed(tenant):
    tenant.create()
    tenant.spec.update(slurmConf={"KillWait": 61},
                       hooks={"reconfigure": "env; echo no browser >&2; exit 7"})
    assert "no browser" in said(tenant.apply(status=1))
    assert ops(tenant.plan()) == ["reconfigure"]

    del tenant.spec["slurmConf"]
    tenant.spec["workers"] = 1
    tenant.add_hook("scale", lambda: None)
    assert tenant.apply(*tenant.approved(), status=None, timeout="3s").returncode != 0
    wait_until(lambda: tenant.console.steps, "the hook has run")
    assert len(tenant.console.steps) == 1


def test_terminated_without_a_hook_is_never_a_delete(tenant):
    tenant.create()
    tenant.spec["state"] = "terminated"
    assert reasons(tenant.apply_held(*tenant.approved())) == {"manual"}
    tenant.tir.terminate()
    tenant.assert_converged()
    assert tenant.api.writes() == []


def test_what_cannot_change_in_place_is_never_replaced_unasked(tenant):
    tenant.spec["policy"] = {"approval": "never"}
    record = tenant.create()
    tenant.spec.update(plan={"name": H200}, volumes={})
    tenant.add_volume("homes", "sfs")
    plan = tenant.apply_held()
    assert ops(plan) == ["mount", "reconfigure", "unmount"] and reasons(plan) == {"manual"}
    assert tenant.api.writes() == [] and tenant.tir.only() is record


def test_replace_checks_all_that_it_can_before_it_deletes(tenant):
    tenant.spec["policy"] = {"replace": True}
    tenant.create()
    tenant.spec["plan"] = {"name": H200}
    tenant.add_volume("missing", "sfs")
    assert "missing" in said(tenant.apply(*tenant.approved(), status=1))

    del tenant.spec["volumes"]["missing"]
    tenant.spec["provider"]["securityGroups"].append("missing")
    assert "missing" in said(tenant.apply(*tenant.approved(), status=1))

    tenant.spec["provider"]["securityGroups"].pop()
    tenant.tir.free_nodes = 0
    assert tenant.try_once(*tenant.approved()).returncode != 0
    assert tenant.api.writes() == []

    tenant.tir.free_nodes = 8
    tenant.spec["workers"] = 1
    plan = tenant.plan()
    assert ops(plan) == ["replace"] and "capacity" in json.dumps(plan)
    tenant.apply(*tenant.approved())
    record = tenant.tir.only()
    assert (record.price, record.nodes) == (3426, 1)
    assert record.mounts == {mount_point("pfs"): ("pfs", 23)}
    assert tenant.api.writes() == ["delete", "create"]
    tenant.assert_converged()


def test_a_cluster_that_the_api_could_not_create_again_is_not_replaced(tenant):
    tenant.spec["policy"] = {"replace": True}
    tenant.create()
    tenant.spec["volumes"] = {"fast": {"type": "weka", "mount": "/fast"}}
    plan = tenant.apply_held()
    assert ops(plan) == ["mount", "unmount"] and reasons(plan) == {"manual"}


def test_a_private_cluster_or_weka_is_never_created_as_something_else(tenant):
    tenant.spec["reservation"] = "ours"
    hold = step_of(tenant.apply_held(), "create")["hold"]
    assert hold["reason"] == "manual"
    for entered in "Private Cluster ours", H100, V2, mount_point("pfs"), "office", "ops":
        assert entered in hold["detail"]
    del tenant.spec["reservation"]
    tenant.spec["volumes"] = {"fast": {"type": "weka", "mount": "/fast"}}
    assert step_of(tenant.apply_held(), "create")["hold"]["reason"] == "manual"
    assert tenant.api.writes() == []


@pytest.mark.parametrize("status", ["Failed", "Terminated"])
def test_a_dead_cluster_is_made_again_only_when_approved(tenant, status):
    tenant.create().status = status
    done = tenant.try_once()
    assert done.returncode != 0 and status in said(done)
    assert tenant.api.writes() == []
    tenant.apply(*tenant.approved())
    assert [each.status for each in tenant.tir.created] == [status, "Running"]
    tenant.assert_converged()


def test_a_create_that_fails_is_not_tried_again(tenant):
    tenant.tir.stuck = True
    tenant.try_once()
    record = tenant.tir.only()
    record.status, record.coming = "Failed", []
    for _ in range(2):
        done = tenant.try_once()
        assert done.returncode != 0 and "Failed" in said(done)
    assert tenant.api.writes() == ["add_key", "create"]


@pytest.mark.parametrize("status", ["Creating", "Health Check Running", "Some New Status"])
def test_a_cluster_that_is_not_running_is_waited_for(tenant, status):
    record = tenant.create()
    record.status = status
    assert status in said(tenant.apply(status=3, timeout="0"))
    tenant.spec["workers"] = 3
    assert reasons(tenant.apply_held()) == {"provider"}
    assert tenant.api.writes() == []
    record.status = "Running"
    tenant.apply()
    assert record.nodes == 3


def test_a_stuck_creation_is_reported_and_can_be_destroyed(tenant):
    record = tenant.create()
    record.status, record.created = "Creating", record.created - 2 * 3600
    tenant.spec["provider"]["ssh"] = {"host": "127.0.0.51"}
    assert "Reconfigure" in said(tenant.apply(status=1))
    done = tenant.run("destroy", "--cluster", "llama", "--yes", "--timeout=0", status=3)
    assert "--cancel-jobs" in done.stdout and tenant.api.writes() == []
    tenant.run("destroy", "--cluster", "llama", "--yes", "--cancel-jobs")
    assert tenant.api.writes() == ["delete"]


def test_two_live_clusters_with_one_name_are_an_error(tenant):
    first = tenant.create()
    second = tenant.exists_already()
    tenant.spec["state"] = "absent"
    text = said(tenant.apply(status=1))
    assert str(first.id) in text and str(second.id) in text
    tenant.run("destroy", "--cluster", "llama", "--yes", "--cancel-jobs", status=1)
    assert tenant.api.writes() == []
    second.status = "Terminated"
    del tenant.spec["state"]
    tenant.assert_converged()


def test_the_wrong_project_does_not_buy_a_second_cluster(tenant):
    tenant.create()
    tenant.spec["provider"]["project"] = OTHER_PROJECT
    done = tenant.try_once()
    assert done.returncode != 0 and "project" in said(done)
    assert tenant.api.writes() == []
    tenant.spec["provider"]["project"] = PROJECT
    tenant.assert_converged()


def test_no_inventory_is_waited_for_and_no_credit_is_an_error(tenant):
    record = tenant.create()
    tenant.spec["workers"] = 4
    tenant.tir.has_credit = False
    assert "credit" in said(tenant.apply(status=1))
    assert tenant.api.writes() == ["scale_cluster"]

    tenant.tir.has_credit, tenant.tir.free_nodes = True, 1
    assert reasons(tenant.apply_held()) == {"provider"}
    tenant.api.requests.clear()
    tenant.apply(status=3, timeout="2s")
    assert len(tenant.api.writes()) <= 2 and record.nodes == 2
    tenant.tir.free_nodes = 2
    tenant.apply()
    assert record.nodes == 4


def test_credentials_come_from_e2es_own_names_and_profile(tenant):
    del tenant.env["E2E_API_KEY"], tenant.env["E2E_AUTH_TOKEN"]
    assert "E2E_API_KEY" in said(tenant.run("plan", status=1))
    assert tenant.api.requests == []

    tenant.run("plan", env={**tenant.env, "E2E_TIR_API_KEY": API_KEY,
                            "E2E_TIR_ACCESS_TOKEN": TOKEN})
    (tenant.folder / ".e2e").mkdir()
    (tenant.folder / ".e2e" / "config.json").write_text(json.dumps({
        "default": "work",
        "profiles": {"home": {"api_key": "other", "auth_token": "other"},
                     "work": {"api_key": API_KEY, "auth_token": TOKEN}}}))
    tenant.run("plan")

    tenant.spec["provider"]["apiKey"] = {"env": "OUR_KEY"}
    assert "OUR_KEY" in said(tenant.run("plan", status=1)), "a named secret has no fallback"
    tenant.run("plan", env={**tenant.env, "OUR_KEY": API_KEY})


def commit_for_sync(tenant):
    tenant.write()
    for words in "init -q", "add .", "-c user.name=ops -c user.email=ops@example.com commit -qm x":
        run("git", "-C", tenant.repo, *words.split())
    return ["sync", "--repo", tenant.repo]


def test_sync_reads_only_the_variables_that_are_allowed(tenant):
    tenant.spec["provider"]["apiKey"] = {"env": "OUR_KEY"}
    tenant.env["OUR_KEY"] = API_KEY
    sync = commit_for_sync(tenant) + ["--allow-endpoint", tenant.api.endpoint]
    assert "--allow-env" in said(tenant.run(*sync, status=1)) and tenant.api.requests == []
    tenant.run(*sync, "--allow-env", "OUR_KEY")
    assert tenant.tir.only().nodes == 2


def test_sync_sends_the_key_only_to_an_endpoint_that_is_allowed(tenant):
    sync = commit_for_sync(tenant)
    assert "--allow-endpoint" in said(tenant.run(*sync, status=1))
    assert tenant.api.requests == []
    tenant.run(*sync, "--allow-endpoint", tenant.api.endpoint)
    assert tenant.tir.only().nodes == 2


def test_plain_http_goes_only_to_loopback(tenant):
    for host in "tir.invalid", "127.0.0.1.invalid", "127.0.0.1@tir.invalid":
        tenant.spec["provider"]["endpoint"] = f"http://{host}/api"
        assert "error: endpoint" in said(tenant.run("validate", status=1))
