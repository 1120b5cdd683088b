"""Changes that TIR has no API for: manual steps, and the hooks that make them."""

import json

import yaml
from fakes.tir import GROUPS, H200, V3
from support.plans import hold_reasons, holds, ops
from support.processes import said
from support.ssh_keys import new_key
from support.tir import mount_point
from support.wait import wait_until


def test_a_group_that_was_renamed_in_the_console_is_left_to_a_person(tenant, monkeypatch):
    record = tenant.create()
    monkeypatch.setitem(GROUPS, 13, "campus")
    tenant.spec["provider"]["securityGroups"] = ["campus"]
    assert holds(tenant.apply_held()) == {"network office": "manual"}
    tenant.resolve()
    tenant.assert_converged()
    assert record.groups == [13]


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


def test_what_only_the_console_can_do_is_spelt_out_and_resolved(tenant):
    record = tenant.create()
    tenant.add_volume("homes", "sfs")
    tenant.spec.update(
        slurmConf={"KillWait": 61}, scripts={"prolog": "echo from the prolog"},
        partitions={"short": {"nodes": "ALL", "maxTime": "1:00:00"}},
        users={"trainer": {"sshKeys": {"laptop": tenant.key}}})
    plan = tenant.apply_held()
    assert set(ops(plan)) == {"mount", "reconfigure", "partition", "user"}
    assert hold_reasons(plan) == {"manual"}
    text = tenant.apply(status=3).stdout
    for pasted in ("KillWait=61", "echo from the prolog", mount_point("homes"), "1:00:00",
                   "trainer", "sconverge resolve"):
        assert pasted in text
    tenant.resolve()
    tenant.assert_converged()

    tenant.spec["workers"] = 1
    assert hold_reasons(tenant.apply_held()) == {"manual"}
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
    assert hold_reasons(tenant.apply_held(*tenant.approved())) == {"manual"}
    tenant.tir.terminate()
    tenant.assert_converged()
    assert tenant.api.writes() == []
