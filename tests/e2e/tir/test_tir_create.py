"""Creating a `tir` cluster, and what is checked before billing starts."""

import json

import pytest

from fakes.tir import H100, SET_UP, V2
from fakes.tir_http import before
from support.plans import hold_reasons, holds, ops, step_of
from support.processes import said
from support.ssh_keys import new_key
from support.tir import mount_point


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
    assert hold_reasons(tenant.apply_held(*tenant.approved())) == {"provider"}
    tir.pfs_status[21] = "error"
    assert "broken" in said(tenant.apply(status=1)) and tenant.api.writes() == []

    tenant.spec["state"] = "absent"
    record.vpc_ip_attaching = True
    assert hold_reasons(tenant.apply_held(*tenant.approved())) == {"provider"}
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


def test_a_create_that_fails_is_not_tried_again(tenant):
    tenant.tir.stuck = True
    tenant.try_once()
    record = tenant.tir.only()
    record.status, record.coming = "Failed", []
    for _ in range(2):
        done = tenant.try_once()
        assert done.returncode != 0 and "Failed" in said(done)
    assert tenant.api.writes() == ["add_key", "create"]
