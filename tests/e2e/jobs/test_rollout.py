"""Promises 4 and 7: rollouts keep to their budget, and leave an admin's work alone."""

import pytest

from support.plans import holds
from support.processes import read_until, wait_converged
from support.slurm import fields
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def operations(cluster, verb):
    return [x["summary"] for x in cluster.history() if x["summary"].startswith(verb)]


@pytest.mark.long
def test_idle_nodes_go_first_and_a_jobs_nodes_drain_together_and_once(cluster):
    data = cluster.shared / "data"
    data.mkdir()
    volume = {"type": "bind", "source": str(data), "mount": "/data"}
    cluster.spec.update(image={"version": "v1"}, volumes={"data": volume})
    hook = cluster.hook("image")
    cluster.apply()
    job = cluster.submit("-w", "workers-[0-1]").wait_running()

    volume["readOnly"] = True
    cluster.spec["image"]["version"] = "v2"
    cluster.spec["plan"]["cpus"] = 8
    cluster.spec["slurmConf"]["KillWait"] = 41
    cluster.spec["partitions"]["added"] = {"nodes": "ALL"}
    assert set(holds(cluster.apply_held()).values()) == {"jobs"}
    assert hook.calls() == ["workers-2 v2"] and cluster.drained() == ["workers-0", "workers-1"]
    assert cluster.config()["KillWait"] == "41 sec" and "added" in cluster.partitions()
    assert cluster.exec("sinfo", "-hN", "-pmain", "-o%c").split() == ["4", "4", "8"]
    cluster.exec("srun", "-I60", "-c8", "test", "!", "-w", "/data")

    job.finish()
    cluster.apply()
    assert not any("NOT_RESPONDING" in state for state, _ in cluster.nodes().values())
    assert len(hook.calls()) == 3 and len(operations(cluster, "drain")) == 2
    cluster.exec("srun", "-I60", "-N3", "-c8", "test", "!", "-w", "/data")


@pytest.mark.long
def test_declared_gpus_change_node_by_node_under_a_job_that_uses_one(cluster):
    cluster.spec["workers"] = 2
    cluster.spec["plan"]["gpus"] = 2
    cluster.apply()
    job = cluster.submit("-w", "workers-0", "--gres=gpu:2").wait_running()
    cluster.spec["plan"].update(gpus=1, memory="2G")
    cluster.apply_held()
    assert cluster.drained() == ["workers-0"]
    assert fields(cluster.scontrol("show node workers-1"))["Gres"] == "gpu:1"
    job.finish()
    cluster.apply()
    assert cluster.exec("srun", "-I60", "-N2", "--gres=gpu:1", "printenv",
                        "CUDA_VISIBLE_DEVICES").split() == ["0", "0"]


@pytest.mark.parametrize("broken, mended, policy, reached", [
    ("image", "v3", {"canary": 0}, 2), ("healthCheck", "v1", {}, 1)])
def test_a_bad_rollout_stops_within_its_budget_and_a_later_commit_ends_it(
    cluster, broken, mended, policy, reached
):
    cluster.spec.update(workers=4, image={"version": "v1"}, policy={"maxUnavailable": 2, **policy})
    workers = [f"workers-{i}" for i in range(4)]
    fails = '[ "$SCONVERGE_IMAGE_VERSION" != v2 ] || { echo no driver; exit 1; }'
    hooks = {x: cluster.hook(x, fails if x == broken else "true") for x in ("image", "healthCheck")}
    cluster.apply()
    cluster.spec["image"]["version"] = "v2"
    for _ in range(2):
        done = cluster.apply(status=1)
        assert "no driver" in done.stdout + done.stderr
        assert cluster.drained() == workers[:reached]
    assert set(hooks["image"].calls()) == {f"{x} v2" for x in workers[:reached]}
    assert cluster.reach(4 - reached) == workers[reached:]

    cluster.spec["image"]["version"] = mended
    cluster.apply()
    changed = [f"workers-{i} {mended}" for i in range(reached if mended == "v1" else 4)]
    for hook in hooks.values():
        assert sorted(x for x in hook.calls() if x.endswith(mended)) == changed
    assert len(cluster.reach(4)) == 4


def test_a_revert_releases_the_drains_that_it_no_longer_needs(cluster):
    cluster.spec["image"] = {"version": "v1"}
    hook = cluster.hook("image")
    cluster.apply()
    job = cluster.submit("-N3").wait_running()
    cluster.spec.update(workers=2, image={"version": "v2"})
    cluster.apply_held()
    assert len(cluster.drained()) == 3
    cluster.spec.update(workers=3, image={"version": "v1"})
    cluster.apply()
    assert hook.calls() == [] and len(cluster.reach(3)) == 3
    job.finish()


@pytest.mark.parametrize("return_to_service", [1, 2])
@pytest.mark.long
def test_what_an_admin_closed_outlives_every_change(cluster, return_to_service):
    cluster.spec.update(workers=3, image={"version": "v1"})
    cluster.spec["slurmConf"]["ReturnToService"] = return_to_service
    cluster.spec["partitions"]["closed"] = {"nodes": "ALL"}
    hook = cluster.hook("image")
    cluster.apply()
    cluster.scontrol("update NodeName=workers-1 State=DRAIN", "Reason=bad DIMM [slot@2] State=IDLE")
    cluster.scontrol("update NodeName=workers-2 State=DOWN", "Reason=it's the fan")
    cluster.scontrol("update PartitionName=closed State=DOWN")
    assert cluster.plan()["steps"] == []

    hook.hold()
    cluster.spec["image"]["version"] = "v2"
    run = cluster.start("apply", "--yes")
    wait_until(hook.calls, "the first node is being changed")
    cluster.scontrol("update NodeName=workers-0 State=DRAIN", "Reason=mine now")
    hook.let_go()
    wait_converged(run)
    assert sorted(hook.calls()) == [f"workers-{i} v2" for i in range(3)]
    cluster.spec["workers"] = 4
    cluster.spec["partitions"]["closed"]["maxTime"] = 10
    cluster.apply()
    cluster.spec["slurmConf"]["KillWait"] = 41
    cluster.apply()

    assert cluster.reach(1) == ["workers-3"]
    nodes = cluster.nodes()
    assert nodes["workers-0"] == ("IDLE+DRAIN", "mine now")
    assert nodes["workers-1"] == ("IDLE+DRAIN", "bad DIMM [slot@2] State=IDLE")
    state, reason = nodes["workers-2"]
    assert reason == "it's the fan" and ("DOWN" if return_to_service == 1 else "DRAIN") in state
    assert cluster.partitions()["closed"]["State"] == "DOWN"

    cluster.scontrol("update PartitionName=closed State=UP")
    cluster.apply()
    cluster.scontrol("reconfigure")
    assert cluster.partitions()["closed"]["State"] == "UP"


def test_a_node_that_an_admin_resumes_too_early_is_not_changed_under_its_job(cluster):
    cluster.spec.update(workers=1, image={"version": "v1"})
    hook = cluster.hook("image")
    cluster.apply()
    first = cluster.submit().wait_running()
    cluster.spec["image"]["version"] = "v2"
    cluster.apply_held()
    cluster.scontrol("update NodeName=workers-0 State=RESUME")
    second = cluster.submit().wait_running()
    first.finish()
    run = cluster.start("apply", "--yes")
    read_until(run, "image-update workers-0: waits for 1 job")
    assert hook.calls() == [] and cluster.drained() == ["workers-0"]
    second.finish()
    wait_converged(run)
    assert hook.calls() == ["workers-0 v2"]


def test_a_volume_inside_another_makes_no_folder_in_that_ones_source(cluster):
    source = cluster.shared / "data"
    source.mkdir()
    cluster.spec.update(workers=1, volumes={"a": {"type": "bind", "source": str(source)}})
    cluster.spec["volumes"]["a"]["mount"] = "/data"
    cluster.apply()
    cluster.spec["volumes"]["b"] = {"type": "tmpfs", "mount": "/data/inner"}
    done = cluster.apply(status=1)
    assert f"{source}/inner" in done.stdout + done.stderr and not any(source.iterdir())
