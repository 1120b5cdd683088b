"""slurmReservations on real Slurm: what they do to jobs, and which of them are ours."""

import datetime
import getpass
import json
import time
import zoneinfo

import pytest

from support.checkout import Checkout
from support.plans import ops, step_of
from support.reservations import at, reservations
from support.wait import wait_until

pytestmark = pytest.mark.slurm

ME = getpass.getuser()


def effects(plan):
    return {job["id"]: job["effect"] for step in plan["steps"] for job in step["jobs"]}


@pytest.mark.long
def test_a_reservation_is_made_changed_and_removed_and_no_job_ends(cluster):
    spec = cluster.spec
    spec["workers"] = 2
    cluster.apply()
    Checkout(cluster.repo).commit()
    cluster.reserve("theirs", "Nodes=workers-1")
    overlapping = cluster.submit("-w", "workers-0", "-t60").wait_running()

    # It keeps new jobs out at once, and is done when the job that overlaps has ended.
    course = {"nodes": "workers-0", "users": ME, "startTime": at(-3600), "duration": "5:00:00"}
    spec["slurmReservations"] = {"course": course}
    review = ("plan", "--base=HEAD", "--live", "--format=json")
    (reviewed,) = json.loads(cluster.run(*review).stdout)["clusters"]
    assert effects(reviewed) == {overlapping.id: "waits"}
    assert effects(cluster.apply_held()) == {overlapping.id: "waits"}
    assert "IGNORE_JOBS" in reservations(cluster)["course"]["Flags"]
    overlapping.finish()
    cluster.wait_left()
    cluster.apply()
    assert reservations(cluster)["course"]["Flags"] == "SPEC_NODES"
    cluster.assert_converged()

    # A change by hand is put right, in place and under a job.
    inside = cluster.submit("--reservation=course", "-t120").wait_running()
    queued = cluster.submit("--reservation=course", "-t5", "-w", "workers-0", "-H")
    cluster.scontrol("update ReservationName=course Users+=daemon Flags+=MAGNETIC")
    assert f"Users: daemon,{ME} -> {ME}" in step_of(cluster.plan(), "reservation")["summary"]
    cluster.apply()
    assert reservations(cluster)["course"]["Users"] == ME

    # Wrong commits.
    made = reservations(cluster)["course"]
    for edit, expected in [
        ({"duration": "1:30:00"}, {inside.id: "ended"}),
        ({"nodes": "workers-1"}, {queued.id: "stranded"}),
        ({"users": "daemon"}, {inside.id: "waits", queued.id: "waits"}),
        ({"startTime": at(7200)}, {inside.id: "waits", queued.id: "waits"}),
        ({"startTime": at(-86400)}, {inside.id: "waits", queued.id: "waits"}),
    ]:
        spec["slurmReservations"] = {"course": {**course, **edit}}
        assert effects(cluster.apply_held()) == expected, edit
    spec["slurmReservations"] = {}
    assert set(effects(cluster.apply_held())) == {inside.id, queued.id}
    assert reservations(cluster)["course"] == made
    cluster.ask("scancel", queued.id)
    inside.finish()
    cluster.wait_left()
    cluster.apply()
    assert list(reservations(cluster)) == ["theirs"]
    assert "reservation course: remove, was " in cluster.run("history").stdout

    # Another's reservation is named, and stays.
    spec["slurmReservations"] = {"day": {**course, "nodes": "ALL", "duration": "3-0"}}
    assert "overlaps reservation theirs" in cluster.run("plan").stdout
    assert "overlaps" in step_of(cluster.apply_held(), "reservation")["hold"]["detail"]
    spec["slurmReservations"] = {}
    cluster.apply()

    # The name of one that we have removed is free for others.
    cluster.reserve("course", "Nodes=workers-0")
    cluster.assert_converged()


@pytest.mark.long
def test_reservations_follow_their_nodes_and_recur_or_expire_without_drift(cluster):
    spec = cluster.spec
    spec["workers"] = 1
    spec["slurmConf"]["Licenses"] = "fem:4"
    spec["slurmReservations"] = wanted = {
        "upkeep": {"nodes": "ALL", "startTime": "2026-01-05T06:00", "timeZone": "Europe/Berlin",
                   "duration": 1, "flags": ["maint", "weekly"]},
        "solver": {"licenses": "fem", "groups": "daemon", "flags": "any_nodes",
                   "startTime": at(86400), "endTime": at(90000)},
        "past": {"nodes": "ALL", "users": ME, "startTime": "2020-01-01", "duration": 60},
    }
    assert ops(cluster.plan())[:2] == ["create", "reservation"]
    assert "ReservationName=upkeep StartTime=2026-01-05T06:00" in cluster.run("render").stdout
    cluster.apply()
    assert sorted(reservations(cluster)) == ["solver", "upkeep"]
    first = int(reservations(cluster)["upkeep"]["StartTime"])
    start = datetime.datetime.fromtimestamp(first, zoneinfo.ZoneInfo("Europe/Berlin"))
    assert start.strftime("%a %H:%M") == "Mon 06:00" and first < time.time() + 8 * 86400
    assert any("past ended at 2020-01-01T01:00" in note for note in cluster.plan()["notes"])
    del wanted["past"]

    # New nodes and a partition come before what names them.
    spec["workers"] = 3
    spec["partitions"]["lab"] = {"nodes": "workers-[1-2]"}
    wanted["class"] = {"nodeCnt": 1, "partitionName": "lab", "users": [f"-{ME}"],
                       "startTime": at(7200), "duration": 30, "flags": ["hourly", "overlap"]}
    wanted["soon"] = {"nodes": "workers-2", "users": ME, "startTime": at(-60), "duration": 9}
    cluster.apply()
    assert reservations(cluster)["upkeep"]["Nodes"] == "workers-[0-2]"
    before = int(reservations(cluster)["class"]["StartTime"])
    cluster.scontrol("update ReservationName=class skip")
    assert int(reservations(cluster)["class"]["StartTime"]) == before + 3600
    cluster.assert_converged()

    # A job that is longer than every gap would never start.
    long = cluster.submit("-N3", "-t50", "-H")
    wanted["solver"] = {"nodes": "workers-0", "users": ME, "startTime": at(7200), "duration": 20,
                        "flags": "hourly,overlap"}
    assert effects(cluster.apply_held()) == {long.id: "stranded"}
    cluster.ask("scancel", long.id)

    # The whole apply must fit before this end, on a busy machine too.
    wanted["soon"].update(duration=None, endTime=at(20))
    cluster.apply()
    end = int(reservations(cluster)["soon"]["EndTime"])
    wait_until(lambda: time.time() > end + 1, "the reservation has ended")
    assert cluster.plan()["steps"] == []

    # They give up their nodes and partition before those go. Slurm drops `soon` within a minute.
    spec["workers"] = 2
    spec["partitions"].pop("lab")
    del wanted["class"], wanted["soon"]
    if "soon" in reservations(cluster):
        cluster.ask("sh", "-c", "scontrol delete ReservationName=soon || true")
    cluster.apply()
    assert {name: found["Nodes"] for name, found in reservations(cluster).items()} == {
        "solver": "workers-0", "upkeep": "workers-[0-1]"}
    cluster.assert_converged()
