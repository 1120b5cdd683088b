"""Each key of `policy`, on a live cluster."""

import datetime
import json

import pytest

from support.bookings import ways
from support.plans import holds, step_of
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def window(days_ahead):
    """Two whole days, so that midnight changes nothing for a test."""
    today = datetime.datetime.now(datetime.timezone.utc).weekday()
    names = "mon tue wed thu fri sat sun".split()
    return [{"days": [names[(today + days_ahead + i) % 7] for i in range(2)]}]


@pytest.mark.long
def test_a_window_holds_what_disrupts_but_lets_a_booked_node_finish(cluster):
    cluster.spec.update(workers=2, image={"version": "v1"})
    hook = cluster.hook("image")
    cluster.apply()
    first = cluster.submit("-w", "workers-0", "-t10").wait_running()
    second = cluster.submit("-w", "workers-1", "-t20").wait_running()
    controller = cluster.pid()
    cluster.spec.update(image={"version": "v2"}, policy={"windows": window(0)})
    cluster.apply_held()
    assert ways(cluster) == {"workers-0": "placeholder"}

    cluster.spec.update(workers=3, policy={"windows": window(3)})
    cluster.spec["slurmConf"]["KillWait"] = 41
    first.finish()
    second.finish()
    cluster.apply(status=3)
    assert set(holds(cluster.plan()).values()) == {"window"}
    assert hook.calls() == ["workers-0 v2"] and cluster.drained() == []
    assert cluster.pid() == controller and cluster.config()["KillWait"] == "41 sec"

    cluster.spec["policy"]["windows"] = window(0)
    cluster.apply()
    assert hook.calls() == ["workers-0 v2", "workers-1 v2"] and len(cluster.reach(3)) == 3


@pytest.mark.long
def test_an_approval_covers_what_was_shown_and_only_once(cluster):
    cluster.spec.update(workers=1, image={"version": "v1"}, policy={"approval": "jobs"})
    hook = cluster.hook("image")
    cluster.apply()

    def ask_for(version):
        cluster.spec["image"]["version"] = version
        plan = cluster.apply_held()
        assert list(holds(plan).values()) == ["approval"] and cluster.drained() == []
        return plan["digest"]

    cluster.spec["slurmConf"]["KillWait"] = 41
    shown = ask_for("v2")
    assert cluster.config()["KillWait"] == "41 sec"
    cluster.run("approve", shown)
    assert ask_for("v3") != shown
    cluster.apply("--approve", shown, status=3)
    ask_for("v2")
    assert hook.calls() == []

    cluster.run("approve", shown)
    cluster.apply()
    cluster.apply("--approve", ask_for("v1"))
    ask_for("v2")
    assert hook.calls() == ["workers-0 v2", "workers-0 v1"]


def test_a_paused_cluster_is_reported_and_left_alone(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    cluster.scontrol("update PartitionName=main MaxTime=5")
    cluster.spec.update(workers=2, policy={"paused": True})
    cluster.apply(status=3)
    assert holds(cluster.plan()) == {"scale workers": "paused", "partition main": "paused"}
    assert len(cluster.nodes()) == 1 and cluster.partitions()["main"]["MaxTime"] == "00:05:00"


def test_a_deadline_stalls_and_a_looser_policy_ends_no_job_until_approved(cluster):
    cluster.spec.update(workers=1, image={"version": "v1"}, policy={"drainDeadline": "1s"})
    cluster.apply()
    job = cluster.submit().wait_running()
    cluster.spec["image"]["version"] = "v2"
    wait_until(lambda: cluster.apply_held()["stalled"], "it is reported as stalled")
    (status,) = json.loads(cluster.run("status", "--format=json").stdout)["clusters"]
    assert status["status"] == "stalled" and status["health"] == "ok"  # the drain is ours

    waiting = cluster.submit()
    wait_until(lambda: waiting.show()["Reason"].startswith(("Nodes_req", "ReqNode")), "it pends")
    advice = cluster.run("doctor", status=None).stdout
    assert "sconverge is changing workers-0" in advice and "bring" not in advice
    cluster.ask("scancel", waiting.id)

    cluster.spec["policy"].update(jobs="cancel", approval="never")
    for _ in range(2):
        digest = cluster.apply_held()["digest"]
    assert job.state() == "RUNNING"
    cluster.apply("--approve", digest)
    assert job.state() == "CANCELLED" and cluster.drained() == []


@pytest.mark.long
def test_requeue_takes_only_the_jobs_in_the_way_and_only_at_the_deadline(cluster):
    cluster.spec["policy"] = {"jobs": "requeue", "drainDeadline": "1h"}
    cluster.spec["partitions"]["old"] = {"nodes": "workers-0"}
    cluster.apply()
    bystander = cluster.submit("-p", "old").wait_running()
    movable = cluster.submit("-x", "workers-[0-1]").wait_running()
    fixed = cluster.submit("-x", "workers-0,workers-2", "--no-requeue").wait_running()
    cluster.spec["workers"] = 1
    del cluster.spec["partitions"]["old"]
    cluster.apply_held()
    assert movable.state() == "RUNNING"

    cluster.spec["policy"]["drainDeadline"] = "1s"
    wait_until(lambda: cluster.apply_held() and movable.state() == "PENDING", "it is requeued")
    assert cluster.apply_held()["stalled"]
    cluster.scontrol(f"update job={movable.id} ExcNodeList= StartTime=now")
    bystander.finish()
    fixed.finish()
    cluster.apply()
    assert list(cluster.nodes()) == ["workers-0"] and movable.show()["Restarts"] == "1"
    assert movable.state() in ("PENDING", "RUNNING")


def test_a_commit_cannot_waive_the_approval_for_its_own_deletion(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    cluster.spec.update(state="absent", policy={"approval": "never"})
    for _ in range(2):
        assert step_of(cluster.apply_held(), "delete")["hold"]["reason"] == "approval"
    assert cluster.reach(1) == ["workers-0"]
