"""Which TIR cluster is ours, adopting and importing it, and the statuses that it can have."""

import json

import pytest
import yaml

from fakes.tir import H200, PROJECT, V3
from fakes.tir_http import OTHER_PROJECT, before
from support.plans import hold_reasons, holds, ops, step_of
from support.processes import said
from support.ssh_keys import new_key
from support.tir import mount_point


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


@pytest.mark.parametrize("status", ["Failed", "Terminated"])
def test_a_dead_cluster_is_made_again_only_when_approved(tenant, status):
    tenant.create().status = status
    done = tenant.try_once()
    assert done.returncode != 0 and status in said(done)
    assert tenant.api.writes() == []
    tenant.apply(*tenant.approved())
    assert [each.status for each in tenant.tir.created] == [status, "Running"]
    tenant.assert_converged()


@pytest.mark.parametrize("status", ["Creating", "Health Check Running", "Some New Status"])
def test_a_cluster_that_is_not_running_is_waited_for(tenant, status):
    record = tenant.create()
    record.status = status
    assert status in said(tenant.apply(status=3, timeout="0"))
    tenant.spec["workers"] = 3
    assert hold_reasons(tenant.apply_held()) == {"provider"}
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
