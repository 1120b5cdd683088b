"""Changes that Slurm would take under a job, and then end or strand it for."""

import json

import pytest

from support.checkout import Checkout
from support.plans import step_of

pytestmark = pytest.mark.slurm


def effects(plan):
    return {job["id"]: job["effect"] for step in plan["steps"] for job in step["jobs"]}


@pytest.mark.long
def test_jobs_that_would_be_ended_or_stranded_hold_a_step_until_approved(cluster):
    spec = cluster.spec
    spec.update(workers=1, nodeConf={"Features": "red"})
    spec["plan"].update(gpus=2, gpuType="old")
    spec["partitions"]["urgent"] = {"nodes": "ALL", "priorityTier": 10}
    spec["slurmConf"]["Licenses"] = "fem:4"
    cluster.apply()
    Checkout(cluster.repo).commit()
    victim = cluster.submit("--exclusive", "-t20").wait_running()
    urgent = cluster.submit("-p", "urgent", "-t5")
    red = cluster.submit("-C", "red", "-t5", "-H")
    licensed = cluster.submit("-L", "fem:3", "-t5", "-H")
    typed = cluster.submit("--gres=gpu:old:1", "-t5", "-H")
    long = cluster.submit("-t50", "-H")
    cluster.submit("-t50", "--time-min=5", "-H")

    spec["plan"]["gpuType"] = "new"
    assert effects(cluster.plan()) == {victim.id: "waits", typed.id: "stranded"}
    spec["plan"]["gpuType"] = "old"

    spec["nodeConf"]["Features"] = "crimson"
    spec["partitions"]["main"]["maxTime"] = 30
    spec["slurmConf"].update(
        Licenses="fem:2", PreemptType="preempt/partition_prio", PreemptMode="CANCEL", KillWait=41
    )
    stranded = {job.id: "stranded" for job in (red, licensed, long)}
    review = ("plan", "--base=HEAD", "--live")
    (reviewed,) = json.loads(cluster.run(*review, "--format=json").stdout)["clusters"]
    assert effects(reviewed) == {victim.id: "ended", **stranded}
    verdict = cluster.run(*review, "--format=markdown").stdout.splitlines()[0]
    assert "impact jobs" in verdict and "1 would be ended; 3 would be stranded" in verdict
    shown = cluster.apply_held()
    assert effects(shown) == {victim.id: "ended", **stranded}
    assert {(s["impact"], s["hold"]["reason"]) for s in shown["steps"]} == {("jobs", "jobs")}
    assert cluster.config()["KillWait"] == "41 sec"

    # The approval covers the jobs that were shown, but not one that came later.
    del spec["slurmConf"]["PreemptType"], spec["slurmConf"]["PreemptMode"]
    late = cluster.submit("-t40", "-H")
    left = cluster.apply_held("--approve", shown["digest"])
    assert [step["target"] for step in left["steps"]] == ["main"]
    assert effects(left) == {long.id: "stranded", late.id: "stranded"}
    assert "MaxTime" in step_of(left, "partition")["jobs"][0]["cause"]
    cluster.apply("--approve", left["digest"])
    victim.finish()
    urgent.wait_running().finish()


def test_a_job_that_comes_between_the_look_and_the_load_stops_the_load(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    once = cluster.shared / "once"
    # Only the pause before a load updates a partition.
    cluster.wrap(
        "scontrol",
        f"""case "$*" in *State=DOWN*)
            ! mkdir {once} 2>/dev/null || sbatch -H -t50 -o /dev/null --wrap true >/dev/null ;;
        esac
        exec "$real" "$@"
        """,
    )
    cluster.spec["partitions"]["main"]["maxTime"] = 30
    assert list(effects(cluster.apply_held()).values()) == ["stranded"]
    main = cluster.partitions()["main"]
    assert (main["MaxTime"], main["State"]) == ("UNLIMITED", "UP")
