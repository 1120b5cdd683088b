"""What TIR's API changes or replaces, with no sight of the cluster's jobs."""

import json

from fakes.tir import H200, V3
from support.plans import hold_reasons, ops, step_of
from support.processes import said
from support.ssh_keys import new_key
from support.tir import mount_point


def test_the_login_node_is_followed_to_its_new_address(tenant):
    tenant.spec["provider"]["reservedIps"] = ["127.0.0.51"]
    tenant.create()
    tenant.spec["provider"]["reservedIps"] = ["127.0.0.52"]
    (plan,) = json.loads(tenant.apply("--format=json").stdout)["clusters"]
    assert "127.0.0.52" in plan["notes"][0]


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
    assert ops(plan) == ["image-update"] and hold_reasons(plan) == {"approval"}
    assert plan["steps"][0]["jobs"] is None
    assert tenant.api.writes() == ["scale_cluster"]
    tenant.apply("--approve", plan["digest"])
    assert record.image == 3
    tenant.assert_converged()

    assert tenant.run("restart", "--all", "--timeout=0", status=None).returncode != 0
    tenant.spec["state"] = "absent"
    assert hold_reasons(tenant.apply_held()) == {"approval"}
    assert tenant.api.writes() == ["scale_cluster", "update_image"]
    tenant.apply(*tenant.approved())
    assert tenant.tir.clusters == {}
    tenant.assert_converged()


def test_destroy_ends_no_job_that_it_cannot_see(tenant):
    tenant.apply()
    done = tenant.run("destroy", "--cluster", "llama", "--yes", "--timeout=0", status=3)
    assert "--cancel-jobs" in done.stdout and "delete" not in tenant.api.writes()


def test_what_cannot_change_in_place_is_never_replaced_unasked(tenant):
    tenant.spec["policy"] = {"approval": "never"}
    record = tenant.create()
    tenant.spec.update(plan={"name": H200}, volumes={})
    tenant.add_volume("homes", "sfs")
    plan = tenant.apply_held()
    assert ops(plan) == ["mount", "reconfigure", "unmount"] and hold_reasons(plan) == {"manual"}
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
    assert ops(plan) == ["mount", "unmount"] and hold_reasons(plan) == {"manual"}
