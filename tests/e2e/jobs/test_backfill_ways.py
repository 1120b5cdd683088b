"""Where a placeholder job would do harm, not guard its node or not start, another way is used."""

import re

import pytest

from support.bookings import QUICK_BACKFILL, placeholders, reservations, wait_backfill, ways
from support.require import require_programs
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def begin(cluster, workers):
    """Creates the cluster, and leaves a new image in the spec."""
    cluster.spec.update(workers=workers, image={"version": "v1"},
                        policy={"rollout": "backfill", "maxUnavailable": "100%", "canary": 0})
    cluster.spec["slurmConf"]["SchedulerParameters"] = QUICK_BACKFILL
    cluster.apply()
    cluster.spec["image"]["version"] = "v2"


def notes(plan):
    return "\n".join(plan["notes"])


def assert_note(plan, node, text):
    assert re.search(rf"^\S*\b{node}\b\S*: .*{re.escape(text)}", notes(plan), re.M), notes(plan)


PARTITION_ROWS = [
    ({"OverSubscribe": "FORCE"}, "reservation", "OverSubscribe=FORCE"),
    ({"MinNodes": 2}, "reservation", "MinNodes of partition"),
    ({"DisableRootJobs": "YES"}, "reservation", "DisableRootJobs of partition"),
    ({"MaxCPUsPerNode": 2}, "reservation", "MaxCPUsPerNode of partition"),
    ({"MaxTime": 2}, "reservation", "MaxTime of partition"),
    ({"AllowAccounts": "physics"}, "reservation", "AllowAccounts of partition"),
    ({"State": "DRAIN"}, "reservation", "takes no new jobs"),
    ({"State": "DOWN"}, "placeholder", "placeholder"),
    ({"Hidden": "YES", "AllowGroups": "daemon"}, "placeholder", "placeholder"),
]


@pytest.mark.long
def test_a_partitions_settings_choose_the_way(cluster):
    """Each node is in `main`, and in a partition of a higher tier that has one row's settings."""
    for i, (keys, _, _) in enumerate(PARTITION_ROWS):
        nodes = f"workers-{i}" + (",workers-0" if "MinNodes" in keys else "")
        cluster.spec["partitions"][f"p{i}"] = {"nodes": nodes, "PriorityTier": 5, **keys}
    begin(cluster, len(PARTITION_ROWS))
    job = cluster.submit(f"-N{len(PARTITION_ROWS)}", "-t30").wait_running()
    left = cluster.apply_held()
    assert ways(cluster) == {f"workers-{i}": way for i, (_, way, _) in enumerate(PARTITION_ROWS)}
    for i, (_, way, why) in enumerate(PARTITION_ROWS):
        if way == "reservation":
            assert_note(left, f"workers-{i}", why)
    assert {node: x["partition"] for node, x in placeholders(cluster).items()} == {
        "workers-7": "main", "workers-8": "p8"}

    long = cluster.submit("-t40", "-p", "main,p0,p3,p8")
    cluster.submit("-t5", "-w", "workers-0").wait_running().finish()
    wait_backfill(cluster)
    assert long.state() == "PENDING"
    cluster.ask("scancel", long.id)
    job.finish()
    cluster.apply()
    assert ways(cluster) == {}


@pytest.mark.long
def test_the_clusters_settings_choose_the_way_before_they_are_loaded(cluster):
    cluster.spec["partitions"]["urgent"] = {"nodes": "ALL", "PriorityTier": 5}
    begin(cluster, 2)
    job = cluster.submit("-N2", "-t", "30:00:00").wait_running()
    conf = cluster.spec["slurmConf"]
    base, too_long = dict(conf), []

    def ways_with(parameters="bf_window=2880", **keys):
        conf.clear()
        conf.update(base, SchedulerParameters=f"{QUICK_BACKFILL},{parameters}", **keys)
        left = cluster.apply_held()
        assert not any(each.starts() for each in too_long)
        assert [step["op"] for step in left["steps"]] == ["image-update"]
        return sorted(ways(cluster).values()), notes(left)

    found, why = ways_with("bf_window=1440")
    assert found == ["reservation"] * 2 and "beyond bf_window" in why
    too_long.append(cluster.submit("-t", "3-0"))
    cluster.submit("-t", "10:00:00").wait_running().finish()
    assert ways_with()[0] == ["placeholder"] * 2

    found, why = ways_with(PreemptType="preempt/partition_prio", PreemptMode="REQUEUE")
    assert found == ["reservation"] * 2 and "preemption is on" in why
    found, why = ways_with("bf_window=2880,bf_max_job_user=1")
    assert found == ["placeholder", "reservation"] and "bf_max_job_user" in why
    found, why = ways_with("bf_window=2880,bf_min_age_reserve=600")
    assert found == ["reservation"] * 2 and "bf_min_age_reserve" in why
    found, why = ways_with(SchedulerType="sched/builtin")
    assert found == ["reservation"] * 2 and "backfill scheduler is off" in why

    # The reservations follow the job's end.
    cluster.scontrol(f"update JobId={job.id} TimeLimit=20:00:00")
    before = [int(each["StartTime"]) for each in reservations(cluster).values()]
    ways_with(SchedulerType="sched/builtin")
    assert [int(each["StartTime"]) + 10 * 3600 for each in reservations(cluster).values()] == before
    job.finish()


@pytest.mark.long
def test_qos_accounts_and_preemption_choose_the_way_and_end_no_job(cluster):
    """Each node but the last is also in a partition of a higher tier."""
    require_programs("slurmdbd", "mariadbd")
    rows = [{"QOS": "narrow"}, {"QOS": "single"}, {"AllowQos": "high"}, {"AllowAccounts": "lab"},
            {"DenyAccounts": "root"}]
    for i, keys in enumerate(rows):
        cluster.spec["partitions"][f"p{i}"] = {"nodes": f"workers-{i}", "PriorityTier": 5, **keys}
    cluster.spec["accounting"] = {
        "qos": {"narrow": {"maxTRESPerUser": {"cpu": 1}}, "single": {"maxJobsPerUser": 1},
                "low": {}, "high": {"preempt": ["low"]}},
        "accounts": {"lab": {"users": ["root"], "qos": ["normal", "low", "high"]}}}
    conf = cluster.spec["slurmConf"]
    conf["AccountingStorageEnforce"] = "associations,limits,qos,safe"
    begin(cluster, 6)
    jobs = [cluster.submit("-N6", "-Alab", "-qlow", "-t30").wait_running(),
            *(cluster.submit("-Alab", f"-pp{i}", "-t20").wait_running() for i in (0, 1))]
    wait_until(lambda: cluster.apply_held() and list(placeholders(cluster)) == ["workers-5"],
               "those that a limit holds have given way")
    assert sorted(reservations(cluster)) == [
        "workers-0:fallback", "workers-1:fallback", "workers-2:waiting", "workers-3:waiting",
        "workers-4:fallback"]
    history = "\n".join(event["summary"] for event in cluster.history())
    assert "waits for QOSMaxCpuPerUserLimit" in history
    assert "waits for QOSMaxJobsPerUserLimit" in history
    assert " Account=root " in cluster.scontrol(
        f"-o show job {placeholders(cluster)['workers-5']['id']}")
    for job in jobs[1:]:
        job.finish()

    long = cluster.submit("-Alab", "-t40")
    for keys in ({"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"},
                 {"PreemptType": "preempt/qos", "PreemptMode": "WITHIN,REQUEUE"},
                 {"PreemptType": "preempt/none", "PreemptMode": "GANG"}):
        conf.update(keys)
        digest = cluster.plan()["digest"]
        left = cluster.apply_held(*(["--approve", digest] if digest else []))
        assert [step["op"] for step in left["steps"]] == ["image-update"]
        assert set(ways(cluster).values()) == {"reservation"} and long.state() == "PENDING"
        assert "preemption is on" in notes(left)
    cluster.ask("scancel", long.id)
    jobs[0].finish()


FILTER = """
function slurm_job_submit(job)
    if job.name == "sconverge:workers-0" then return slurm.ERROR end
    if job.name == "sconverge:workers-1" then job.name = "renamed" end
    if job.name == "sconverge:workers-2" then job.shared = 1; job.min_cpus = 1 end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


def test_a_filter_that_refuses_or_rewrites_the_placeholder_gets_no_node_changed(cluster):
    cluster.spec["slurmConf"]["JobSubmitPlugins"] = "lua"
    cluster.spec["files"] = {"job_submit.lua": FILTER}
    hook = cluster.hook("image")
    begin(cluster, 3)
    job = cluster.submit("-N3", "-t30").wait_running()
    # The third runs beside the user's job.
    wait_until(lambda: cluster.apply_held() and not placeholders(cluster), "none is left")
    assert sorted(reservations(cluster)) == [f"workers-{i}:fallback" for i in range(3)]
    history = "\n".join(event["summary"] for event in cluster.history())
    assert "was refused" in history and "a job_submit filter changed it" in history
    assert "did not get the node to itself" in history
    assert hook.calls() == [] and cluster.ask("squeue", "-h", "-o%A") == job.id
    job.finish()
    cluster.apply()


@pytest.mark.long
def test_what_is_on_a_node_chooses_the_way_and_each_pass_checks_the_guard(cluster):
    cluster.spec["slurmConf"]["OverTimeLimit"] = 60
    hook = cluster.hook("image")
    begin(cluster, 8)
    jobs = [cluster.submit("-w", f"workers-{i}", "-t", "30" if i else "UNLIMITED")
            for i in range(8)]
    for job in jobs:
        job.wait_running()
    cluster.scontrol(f"suspend {jobs[1].id}")
    cluster.scontrol("create reservation ReservationName=course Users=root Nodes=workers-2",
                     "Flags=IGNORE_JOBS", "StartTime=now", "Duration=600")
    cluster.scontrol("update NodeName=workers-3 State=DRAIN Reason=fan")
    left = cluster.apply_held()
    assert ways(cluster) == {f"workers-{i}": "drain" if i < 4 else "placeholder" for i in range(8)}
    for node, why in enumerate(["has no time limit", "is suspended", "reservation course"]):
        assert_note(left, f"workers-{node}", why)
    booked = placeholders(cluster)["workers-4"]["id"]
    shown = cluster.scontrol(f"-o show job {booked}")
    assert "ExcNodeList=workers-[0-3,5-7] " in shown and "Priority=4294967293 " in shown
    assert not re.search("Deadline=N/A", shown)

    cluster.scontrol(f"update JobId={jobs[4].id} TimeLimit=120")
    cluster.scontrol(f"hold {placeholders(cluster)['workers-5']['id']}")
    # It overruns its limit, and the placeholder goes on waiting.
    cluster.scontrol(f"update JobId={jobs[6].id} EndTime=now+1")
    # Slurm sorts the jobs of a reservation before all others, and FLEX lets them use any node.
    cluster.scontrol("update ReservationName=course Flags+=FLEX")
    inside = cluster.submit("--reservation=course", "-w", "workers-2", "-t120")
    jobs.append(cluster.submit("--reservation=course", "-w", "workers-7", "-t120").wait_running())
    left = cluster.apply_held()
    assert sorted(reservations(cluster)) == [f"workers-{i}:fallback" for i in (4, 5, 7)]
    assert inside.state() == "PENDING"
    cluster.ask("scancel", inside.id)
    history = "\n".join(event["summary"] for event in cluster.history())
    assert "a longer job got past" in history and "waits for JobHeld" in history
    assert list(placeholders(cluster)) == ["workers-6"] and hook.calls() == []
    cluster.scontrol(f"resume {jobs[1].id}")
    for job in jobs:
        job.finish()
    cluster.apply()
    assert ways(cluster) == {"workers-3": "drain"}
