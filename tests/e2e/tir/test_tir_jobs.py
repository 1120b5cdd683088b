"""The `tir` provider with sight over SSH of a real Slurm, whose jobs the stand-in ends."""

import pytest

from fakes.tir import V2, V3
from fakes.tir_http import dropped, lost
from support.plans import holds, in_the_way, ops, step_of
from support.processes import said
from support.requests import requests
from support.reservations import assert_made_and_removed_through_login, at, reservations
from support.ssh_keys import new_key
from support.tir import mount_point


def assert_waits_for(tenant, job, op, *flags):
    """The step is held for the job, with every node drained and nothing sent."""
    writes, clicks = tenant.api.writes(), len(tenant.console.steps)
    step = step_of(tenant.apply_held(*flags), op)
    assert step["hold"]["reason"] == "jobs" and in_the_way(step) == [job.id]
    assert tenant.slurm.drained() == sorted(tenant.slurm.nodes())
    assert (tenant.api.writes(), len(tenant.console.steps)) == (writes, clicks)


def assert_done(tenant):
    tenant.assert_converged()
    assert tenant.slurm.drained() == []


def assert_lost_sight_is_not_an_empty_queue(tenant):
    """A deletion has been approved, and waits for a job."""
    writes = tenant.api.writes()
    tenant.tir.only().status = "Updating"
    assert step_of(tenant.apply_held(), "delete")["hold"]["reason"] != "approval"
    tenant.tir.only().status = "Running"

    access = tenant.spec["provider"]["ssh"]
    tenant.spec["provider"]["ssh"] = {**access, "user": "nobody"}
    done = tenant.try_once()
    assert done.returncode == 3 and "jobs are unknown" in said(done)
    assert tenant.api.writes() == writes
    tenant.spec["provider"]["ssh"] = access


@pytest.mark.long
def test_a_life_of_native_operations_loses_no_job(tenant):
    slurm = tenant.with_sight().slurm
    record = tenant.create()
    tenant.assert_converged()
    writes = tenant.api.writes()
    assert_made_and_removed_through_login(tenant, slurm)
    assert tenant.api.writes() == writes
    job = slurm.submit().wait_running()

    tenant.spec["workers"] = 3
    tenant.spec["sshKeys"]["new"] = new_key(tenant.folder, "new")
    tenant.spec["provider"].update(securityGroups=["vpn"], reservedIps=["127.0.0.51"])
    tenant.apply()
    assert (record.groups, record.ips) == ([14], [51]) and tenant.has_its_keys()
    assert tenant.exec("sinfo", "-h", "-p", "all", "-o", "%D") == "3"
    assert_done(tenant)

    tenant.spec["image"]["version"] = V3
    policy = tenant.spec.setdefault("policy", {})
    policy["windows"] = [{"date": at(10 * 86400)[:10]}]
    assert list(holds(tenant.apply_held()).values()) == ["window"]
    assert [each["NodeCnt"] for each in reservations(slurm).values()] == ["3"]
    del policy["windows"]
    assert_waits_for(tenant, job, "image-update")
    assert reservations(slurm) == {}
    job.finish()
    tenant.apply()
    assert record.image == 3
    assert_done(tenant)

    job = slurm.submit().wait_running()
    tenant.spec["state"] = "absent"
    assert job.id in tenant.run("destroy", "--cluster", "llama", "--yes", status=3).stdout
    assert_waits_for(tenant, job, "delete", *tenant.approved())
    assert_lost_sight_is_not_an_empty_queue(tenant)
    del tenant.spec["state"]
    tenant.apply()
    assert slurm.drained() == []

    job.finish()
    tenant.spec["state"] = "absent"
    tenant.apply(*tenant.approved())
    assert tenant.tir.clusters == {}
    tenant.assert_converged()


def test_a_restart_waits_for_the_jobs_that_a_reserved_ip_shows(tenant):
    slurm = tenant.with_sight().slurm
    route = "Host 127.0.0.52\n HostName 127.0.0.1\n ProxyCommand none\n"
    tenant.ssh_config.write_text(route + tenant.ssh_config.read_text())
    del tenant.spec["provider"]["ssh"]["host"]
    tenant.spec["provider"]["reservedIps"] = ["127.0.0.52"]
    tenant.create()
    job = slurm.submit().wait_running()
    tenant.run("restart", "--all", "--timeout=0", status=3)
    assert tenant.api.writes() == []
    job.finish()
    tenant.run("restart", "--all")
    tenant.run("restart", "--nodes", "ALL")
    assert tenant.api.writes() == ["restart_cluster", "restart_workers"]
    assert_done(tenant)


@pytest.mark.slurm
@pytest.mark.long
def test_no_queued_job_starts_on_a_worker_that_has_yet_to_restart(tenant):
    slurm, tir = tenant.with_sight().slurm, tenant.tir
    tenant.create()
    tir.slow_restarts = True
    tenant.api.inject("update_image", lost)

    def assert_waits(progress, drained):
        assert f"{progress} of 2 so far" in tenant.apply(status=3, timeout="0").stdout
        assert slurm.drained() == drained

    def restart_one_by_one():
        """TIR shows Running and the new image, but has restarted nothing."""
        first, second = [slurm.submit("--exclusive", "-t5", "--no-requeue") for _ in range(2)]
        assert_waits(0, ["slinky-0", "slinky-1"])
        tir.slurm.stop_workers("slinky-0")
        assert ("slinky-0" not in slurm.nodes()) == tir.slurm.deletes_nodes
        assert_waits(0, sorted(slurm.nodes()))
        tir.slurm.start_workers("slinky-0")
        assert first.wait_running().starts() == ["slinky-0"]
        assert_waits(1, ["slinky-1"])
        assert second.state() == "PENDING"

        tir.slurm.stop_workers("slinky-1")
        tir.slurm.start_workers("slinky-1")
        second.wait_running()
        tenant.apply()
        first.finish()
        second.finish()

    # With time limits, the default `rollout: backfill` could let more jobs in.
    job = slurm.submit("--exclusive", "-N2", "-t30").wait_running()
    tenant.spec["image"]["version"] = V3
    assert in_the_way(step_of(tenant.apply_held(), "image-update")) == [job.id]
    slurm.scontrol("update NodeName=slinky-1 State=DRAIN", "Reason=bad GPU")
    assert "erases the drain of slinky-1" in step_of(tenant.plan(), "image-update")["note"]
    job.finish()
    assert_waits(0, ["slinky-0", "slinky-1"])
    restart_one_by_one()

    tir.slurm.deletes_nodes = False
    tenant.spec["image"]["version"] = V2
    slurm.wait_left()
    assert_waits(0, ["slinky-0", "slinky-1"])
    # From Slurm 23.11 this gives each slurmd a new start time too.
    slurm.scontrol("reconfigure")
    restart_one_by_one()
    assert tenant.api.writes() == ["update_image"] * 2
    assert_done(tenant)


@pytest.mark.long
def test_a_restart_that_never_comes_has_a_way_out(tenant):
    slurm, tir = tenant.with_sight().slurm, tenant.tir
    record = tenant.create()
    tir.slow_restarts = True
    tenant.api.inject("restart_workers", dropped)
    tenant.run("restart", "--nodes=ALL", "--timeout=0", status=3)
    tenant.try_once()
    assert slurm.drained() == ["slinky-0", "slinky-1"]
    tenant.resolve()
    tenant.apply()
    assert_done(tenant)

    tenant.spec["policy"] = {"hookTimeout": "1s"}
    tenant.run("restart", "--nodes=ALL", "--timeout=0", status=3)
    assert "sconverge resume --nodes 'slinky-[0-1]'" in said(tenant.apply(status=1))
    assert slurm.drained() == ["slinky-0", "slinky-1"]
    tenant.run("resume", "--nodes", "slinky-[0-1]")
    tenant.apply()
    assert requests(tenant) == []
    assert_done(tenant)

    # A third worker is billed, and has yet to register with Slurm.
    record.nodes = tenant.spec["workers"] = 3
    tenant.spec["image"]["version"] = V3
    assert "2 of 3" in step_of(tenant.apply_held(), "image-update")["hold"]["detail"]
    assert record.image == 2


def test_hooks_mount_and_scale_down_after_a_drain(tenant):
    slurm, tir = tenant.with_sight().slurm, tenant.tir
    tenant.create()
    job = slurm.submit("-w", "slinky-0").wait_running()
    tenant.add_hook("mount", lambda: tir.mount(mount_point("homes"), "sfs", 31))
    tenant.add_hook("scale", lambda: tir.scale_down(1))
    tenant.spec["workers"] = 1
    assert_waits_for(tenant, job, "scale")
    tenant.add_volume("homes", "sfs")
    assert_waits_for(tenant, job, "mount")
    job.finish()
    tenant.apply()
    assert sorted(step["op"] for step in tenant.console.steps) == ["mount", "scale"]
    tenant.exec("srun", "-I60", "touch", mount_point("homes") + "/file")
    assert_done(tenant)


def test_replace_mounts_after_a_drain_and_keeps_the_volumes(tenant):
    slurm = tenant.with_sight().slurm
    tenant.spec["policy"] = {"replace": True}
    tenant.create()
    tenant.exec("touch", mount_point("pfs") + "/checkpoint")
    job = slurm.submit().wait_running()
    tenant.add_volume("corpus", "dataset")
    plan = tenant.apply_held()
    assert ops(plan) == ["replace"] and plan["steps"][0]["hold"]["reason"] == "approval"
    assert slurm.drained() == []
    assert_waits_for(tenant, job, "replace", "--approve", plan["digest"])
    job.finish()
    tenant.apply()
    assert tenant.api.writes() == ["delete", "create"]
    assert tenant.exec("ls", mount_point("pfs")) == "checkpoint"
    tenant.exec("ls", mount_point("corpus"))
    assert_done(tenant)


@pytest.mark.long
def test_manual_steps_name_the_jobs_and_clear_when_the_result_shows(tenant):
    slurm, tir = tenant.with_sight().slurm, tenant.tir
    tenant.create()
    job = slurm.submit().wait_running()
    tenant.add_volume("homes", "sfs")
    tenant.spec.update(slurmConf={"KillWait": 61},
                       partitions={"short": {"nodes": "ALL", "maxTime": "1:00:00"}})
    plan = tenant.apply_held()
    assert ops(plan) == ["mount", "partition", "reconfigure"]
    assert set(holds(plan).values()) == {"manual"}
    assert in_the_way(step_of(plan, "mount")) == [job.id]

    tir.configure(KillWait=61)
    tir.set_partitions(short={"nodes": "slinky-[0-1]", "maxTime": "60"})
    assert ops(tenant.plan()) == ["mount"]
    job.finish()
    tir.mount(mount_point("homes"), "sfs", 31)
    tenant.apply()
    assert_done(tenant)

    short = tenant.spec["partitions"]["short"]
    short["maxNodes"] = 1
    assert ops(tenant.plan()) == ["partition"]
    tir.set_partitions(short={**short, "nodes": "slinky-[0-1]"})
    assert ops(tenant.plan()) == []
    slurm.scontrol("update PartitionName=short Nodes=")
    assert ops(tenant.plan()) == ["partition"]

    tir.configure(KillWait=45)
    tir.unmount(mount_point("homes"))
    tenant.spec["workers"] = 3
    tenant.apply(status=3)
    assert ops(tenant.plan()) == ["mount", "partition", "reconfigure"]
