"""With `policy.rollout: backfill`, a node runs shorter jobs until its change, and is as safe."""

import datetime

import pytest

from support.bookings import QUICK_BACKFILL, placeholders, reservations, wait_backfill, ways
from support.plans import holds, in_the_way, step_of
from support.processes import wait_converged
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def begin(cluster, workers, **policy):
    """Creates the cluster, and leaves a new image in its spec. Returns the image hook."""
    cluster.spec.update(workers=workers, image={"version": "v1"},
                        policy={"rollout": "backfill", **policy})
    cluster.spec["slurmConf"]["SchedulerParameters"] = QUICK_BACKFILL
    hook = cluster.hook("image")
    cluster.apply()
    cluster.spec["image"]["version"] = "v2"
    return hook


@pytest.mark.long
def test_a_node_runs_short_jobs_and_no_long_one_until_its_change(cluster):
    hook = begin(cluster, 2)
    first = cluster.submit("-w", "workers-0", "-t30").wait_running()
    left = cluster.apply_held()
    assert hook.calls() == ["workers-1 v2"] and ways(cluster) == {"workers-0": "placeholder"}
    assert in_the_way(step_of(left, "image-update")) == [first.id]
    assert left["notes"] == [
        "workers-0: booked with a placeholder job, so shorter jobs still start there"]

    # The pause, the checks and the restart of a load neither trip over the booking nor undo it.
    booked = placeholders(cluster)["workers-0"]["id"]
    cluster.spec["slurmConf"].update(KillWait=41, MaxJobCount=5000)
    assert list(holds(cluster.apply_held())) == ["image-update workers-0"]
    long = cluster.submit("-w", "workers-0", "-t40")
    short = cluster.submit("-w", "workers-0", "-t5").wait_running()
    wait_backfill(cluster)
    assert long.state() == "PENDING" and placeholders(cluster)["workers-0"]["id"] == booked

    first.finish()
    cluster.apply_held()
    assert hook.calls() == ["workers-1 v2"]
    short.finish()
    wait_until(lambda: placeholders(cluster)["workers-0"]["state"] == "RUNNING", "it has the node")
    assert long.state() == "PENDING"
    cluster.apply()
    assert hook.calls() == ["workers-1 v2", "workers-0 v2"] and ways(cluster) == {}
    long.wait_running().finish()
    cluster.assert_converged()


def queue_a_large_job(cluster, count):
    """It waits for workers-0, and backfill keeps the other nodes for it against a long job."""
    first = cluster.submit("-w", "workers-0", "-t30").wait_running()
    large = cluster.submit(f"-N{count}", "--exclusive", "-t10")
    long = cluster.submit("-t600")
    return first, large, long


@pytest.mark.long
def test_a_pending_large_job_keeps_its_place_and_goes_first(cluster):
    hook = begin(cluster, 4, maxUnavailable=2, canary=0)
    first, large, long = queue_a_large_job(cluster, 4)
    hook.hold()
    run = cluster.start("apply", "--yes")
    wait_until(lambda: len(hook.calls()) == 2, "two nodes are being changed")
    wait_backfill(cluster)
    assert cluster.drained() == [] and long.state() == "PENDING" and len(hook.calls()) == 2
    hook.let_go()
    wait_until(lambda: len(hook.calls()) == 3 and list(placeholders(cluster)) == ["workers-0"],
               "the idle nodes are done")
    assert f"workers-0: booked with a placeholder job, behind job {large.id}" in (
        cluster.plan()["notes"])

    first.finish()
    large.wait_running()
    assert long.state() == "PENDING" and len(hook.calls()) == 3
    wait_until(lambda: any("first" in x["summary"] for x in cluster.history()), "it is on top")
    large.finish()
    wait_converged(run)
    assert len(hook.calls()) == 4 and ways(cluster) == {}


@pytest.mark.long
def test_no_node_opens_half_changed_when_we_are_gone_and_its_placeholder_ends(cluster):
    hook = begin(cluster, 5, maxUnavailable=4, canary=0)
    first, large, long = queue_a_large_job(cluster, 5)
    hook.hold()
    run = cluster.start("apply", "--yes")
    wait_until(lambda: len(hook.calls()) == 4, "four nodes are being changed")
    run.kill()
    run.wait()
    ids = {node: each["id"] for node, each in placeholders(cluster).items()}
    eager = cluster.submit("-x", "workers-0", "-t1", "--priority=TOP")

    cluster.ask("scancel", ids["workers-1"])
    cluster.ask("scancel", "--full", "--signal=KILL", ids["workers-2"])
    cluster.scontrol(f"update JobId={ids['workers-3']} EndTime=now+20")
    cluster.scontrol("update NodeName=workers-4 State=DRAIN Reason=fan")
    cluster.ask("scancel", ids["workers-4"])
    wait_until(lambda: len(cluster.drained()) == 4 and list(placeholders(cluster)) == ["workers-0"],
               "each node is drained")
    assert [reason for _, reason in cluster.nodes().values()] == [
        None, *["sconverge: change was interrupted"] * 3, "fan"]
    assert eager.state() == "PENDING"

    cluster.ask("scancel", long.id, large.id)
    first.finish()
    hook.let_go()
    cluster.apply()
    assert len(hook.calls()) == 5 and ways(cluster) == {"workers-4": "drain"}
    eager.wait_running().finish()


def test_a_failed_health_check_under_a_placeholder_leaves_a_drain(cluster):
    cluster.hook("healthCheck", '[ "$SCONVERGE_IMAGE_VERSION" != v2 ]')
    begin(cluster, 2)
    queue_a_large_job(cluster, 2)
    cluster.apply(status=1)
    assert any("closed under placeholder" in x["summary"] for x in cluster.history())
    assert ways(cluster) == {"workers-1": "drain"}


@pytest.mark.long
def test_a_job_that_gets_a_forgotten_placeholders_id_is_left_alone(cluster):
    """A rename after our reading stands for a slurmctld that gave the id to another job."""
    begin(cluster, 1)
    running = cluster.submit("-t30").wait_running()
    cluster.apply_held()
    job = placeholders(cluster)["workers-0"]["id"]
    cluster.wrap("squeue", f"""$real "$@"; status=$?
        case $* in *Comment*) scontrol update JobId={job} Name=theirs ;; esac; exit $status""")
    cluster.spec["image"]["version"] = "v1"
    cluster.apply()
    assert any(f"cancel placeholder job {job}" in x["summary"] for x in cluster.history())
    assert cluster.ask("squeue", "-h", f"-j{job}", "-o%T %k").startswith("PENDING waiting")
    running.finish()


def test_a_reboot_waits_behind_a_placeholder_and_names_the_job_that_it_sets_back(cluster):
    begin(cluster, 2)
    cluster.spec["image"]["version"] = "v1"
    first, large, _ = queue_a_large_job(cluster, 2)
    before = cluster.pid("workers-0")
    done = cluster.run("restart", "--nodes=workers-0", "--reboot", "--timeout=0", status=3)
    assert ways(cluster) == {"workers-0": "placeholder"}
    assert f"job {large.id}, which waits for 2 nodes, may lose" in " ".join(done.stdout.split())
    cluster.ask("scancel", large.id)
    first.finish()
    cluster.ask("scancel", "--name=wrap")
    cluster.run("restart", "--nodes=workers-0", "--reboot", "--timeout=2m")
    assert cluster.pid("workers-0") != before and ways(cluster) == {}


@pytest.mark.long
def test_bookings_hold_up_no_other_change_and_go_when_they_are_not_needed(cluster):
    cluster.spec["partitions"] = {"extra": {"nodes": "ALL"}, **cluster.spec["partitions"]}
    begin(cluster, 3, maxUnavailable=2, canary=0)
    jobs = [cluster.submit("-w", f"workers-{i}", "-t30").wait_running() for i in range(2)]
    cluster.apply_held()
    assert [x["partition"] for x in placeholders(cluster).values()] == ["extra", "extra"]

    # They are in that partition, and exclude that node.
    del cluster.spec["partitions"]["extra"]
    cluster.spec["workers"] = 2
    assert list(holds(cluster.apply_held())) == ["image-update workers-[0-1]"]
    assert [x["partition"] for x in placeholders(cluster).values()] == ["main", "main"]

    cluster.run("drain", "--nodes=workers-1", "--reason=fan", "--timeout=0", status=3)
    assert ways(cluster) == {"workers-0": "placeholder", "workers-1": "drain"}
    cluster.run("resume", "--nodes=workers-1")
    cluster.spec["image"]["version"] = "v1"
    cluster.apply()
    assert ways(cluster) == {}

    cluster.spec["image"]["version"] = "v2"
    cluster.apply_held()
    cluster.ask("scancel", placeholders(cluster)["workers-0"]["id"])
    for plan in cluster.apply_held(), cluster.plan():
        assert "workers-0: drained, and not backfilled (its booking was cancelled" in (
            "\n".join(plan["notes"]))
    assert ways(cluster) == {"workers-0": "drain", "workers-1": "placeholder"}
    for job in jobs:
        job.finish()
    cluster.run("destroy", "--cluster", cluster.name, "--yes")


def test_a_rollout_that_began_by_draining_carries_on(cluster):
    hook = begin(cluster, 2, rollout="drain", canary=0)
    jobs = [cluster.submit("-w", f"workers-{i}", f"-t3{i}").wait_running() for i in range(2)]
    cluster.apply_held()
    assert ways(cluster) == {"workers-0": "drain"}
    cluster.spec["policy"]["rollout"] = "backfill"
    cluster.apply_held()
    assert ways(cluster) == {"workers-0": "drain", "workers-1": "placeholder"}
    for job in jobs:
        job.finish()
    cluster.apply()
    assert len(hook.calls()) == 2 and ways(cluster) == {}


@pytest.mark.long
def test_nodes_are_empty_when_a_window_opens_and_run_shorter_jobs_until_then(cluster):
    days_on = cluster.shared / "days-on"
    cluster.wrap("date", f'[ "$*" = +%s ] && [ -e {days_on} ] && exec $real -d "2 days" +%s\n'
                         'exec $real "$@"')
    hook = begin(cluster, 3, rollout="drain")
    today = datetime.datetime.now(datetime.timezone.utc).date()
    day = today + datetime.timedelta(days=20)
    cluster.spec["policy"]["windows"] = [{"date": str(day), "from": "08:00", "to": "12:00"}]
    assert holds(cluster.apply_held()) == {"image-update workers-[0-2]": "window"}
    opening = datetime.datetime.combine(day, datetime.time(8), datetime.timezone.utc)
    (window,) = reservations(cluster).values()
    assert (window["Nodes"], int(window["StartTime"])) == ("workers-[0-2]", opening.timestamp())

    # It does not outlive us for long.
    days_on.touch()
    wait_until(lambda: not reservations(cluster), "the reservation has lapsed")
    days_on.unlink()
    cluster.apply_held()
    long = cluster.submit("-t", "21-0")
    cluster.submit("-t", "18-0").wait_running().finish()
    assert long.state() == "PENDING" and hook.calls() == []

    # While one node is changed, the others take only jobs that end before their turn.
    cluster.spec["policy"]["windows"] = [{"days": "mon-sun"}]
    hook.hold()
    cluster.apply_held()
    assert len(hook.calls()) == 1 and sorted(reservations(cluster)) == [
        "window:in-0m", "window:in-10m"]
    cluster.submit("-t5").wait_running().finish()
    assert long.state() == "PENDING"
    hook.let_go()
    cluster.apply()
    assert len(hook.calls()) == 3 and ways(cluster) == {}
    long.wait_running().finish()
