"""Canaries, their soak, and the forecast, on real Slurm."""

import json
import time

import pytest

from support.checkout import Checkout
from support.plans import holds
from support.wait import wait_until

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_a_soak_outlives_a_kill_and_stops_when_slurm_drains_the_canary(cluster):
    broken = cluster.shared / "broken"
    cluster.spec.update(image={"version": "v1"}, policy={"maxUnavailable": "100%", "soak": "1h"})
    cluster.spec["plan"].update(gpus=2, price=600, currency="INR")
    cluster.spec["partitions"]["main"]["maxTime"] = 30
    cluster.spec["scripts"] = {"prolog": f"#!/bin/sh\n[ ! -e {broken} ] || exit 1\nexit 0\n"}
    hook = cluster.hook("image")
    cluster.apply()
    Checkout(cluster.repo).commit()
    cluster.spec["image"]["version"] = "v2"
    comment = cluster.run("plan", "--base=HEAD", "--live", "--format=markdown").stdout
    assert "Rolling it out idles about 1.0 GPU-hours." in comment and "(300 INR)" in comment
    assert "rollout: 3 nodes; takes about 1h20m, and " in comment and " at most" in comment

    hook.hold()
    run = cluster.start("apply", "--yes")
    wait_until(hook.calls, "the canary is being changed")
    run.kill()
    run.wait()
    hook.let_go()
    wait_until(lambda: holds(cluster.apply_held()) == {"image-update workers-[1-2]": "soak"},
               "the canary serves")
    assert hook.calls() == ["workers-0 v2"] and cluster.drained() == []
    (status,) = json.loads(cluster.run("status", "--format=json").stdout)["clusters"]
    forecast = status["forecast"]
    assert (forecast["nodesDone"], forecast["nodes"]) == (1, 3)
    assert time.time() + 3000 < forecast["expectedEnd"] < forecast["doneBy"]
    assert "1 of 3 nodes done" in cluster.run("status").stdout

    broken.touch()
    job = cluster.submit("-w", "workers-0", "--no-requeue")
    wait_until(lambda: cluster.drained() == ["workers-0"], "Slurm drains the canary")
    cluster.exec("scancel", job.id)
    broken.unlink()
    cluster.spec["policy"]["soak"] = "2s"
    done = cluster.apply(status=1)
    assert "its canary workers-0 was taken out of service during the soak (Prolog" in done.stdout
    assert hook.calls() == ["workers-0 v2"] and cluster.drained() == ["workers-0"]

    cluster.scontrol("update NodeName=workers-0 State=RESUME")
    cluster.apply()
    assert sorted(hook.calls()) == [f"workers-{i} v2" for i in range(3)]
    cluster.spec["image"]["version"] = "v3"
    forecast = cluster.plan()["forecast"]
    longest = [max(x["took"] for x in timed(cluster) if x["ops"] == [op])
               for op in ("image-update", "resume")]
    assert forecast["learned"] and 1 <= forecast["changeSeconds"] <= max(sum(longest), 1)


def timed(cluster):
    def seconds(text):
        return time.mktime(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))

    return [{**x, "took": seconds(x["ended"]) - seconds(x["started"])}
            for x in cluster.history() if x["ended"]]
