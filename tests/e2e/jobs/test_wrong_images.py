"""An image whose hook succeeds, and on which jobs fail, stops at its first node."""

import pytest

from support.bookings import QUICK_BACKFILL, ways
from support.processes import said
from support.refusals import script
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def begin(cluster):
    """A node with the image "bad" lacks a tool, which `needs_tool` fails without."""
    lacks = cluster.shared / "lacks-$SCONVERGE_NODE"
    hook = cluster.hook("image", f'rm -f {lacks}; [ "$SCONVERGE_IMAGE_VERSION" != bad ] || '
                                 f": >{lacks}")
    cluster.spec.update(workers=2, image={"version": "v1"})
    cluster.spec["slurmConf"]["SchedulerParameters"] = QUICK_BACKFILL
    return hook, f"! ls {cluster.shared}/lacks-$SLURMD_NODENAME 2>/dev/null"


@pytest.mark.long
def test_an_image_that_breaks_the_prolog_takes_no_job_and_no_second_node(cluster):
    hook, needs_tool = begin(cluster)
    cluster.spec["scripts"] = {"prolog": script(needs_tool)}
    cluster.apply()
    running = cluster.submit("-w", "workers-1", "--exclusive", "-t30").wait_running()
    cluster.spec["image"]["version"] = "bad"
    hook.hold()
    run = cluster.start("apply", "--yes")
    wait_until(hook.calls, "the first node gets the image")
    queued = cluster.submit("--no-requeue")
    hook.let_go()
    assert 'the check "job" fails on workers-0' in run.communicate(timeout=240)[0]
    assert run.returncode == 1 and hook.calls() == ["workers-0 bad"]
    assert cluster.drained() == ["workers-0"] and queued.state() == "PENDING"

    cluster.spec["image"]["version"] = "v1"
    cluster.apply()
    queued.finish()
    running.finish()


@pytest.mark.long
def test_the_specs_checks_try_an_image_under_a_placeholder_and_after_a_long_health_check(cluster):
    hook, needs_tool = begin(cluster)
    health = cluster.hook("healthCheck")
    cluster.spec["checks"] = {"tool": {"run": needs_tool}}
    cluster.apply()
    first, second = (cluster.submit("-w", f"workers-{i}", f"-t{i + 1}0").wait_running()
                     for i in range(2))
    cluster.spec["image"]["version"] = "bad"
    cluster.apply_held()
    assert ways(cluster) == {"workers-0": "placeholder"}
    health.hold()
    first.finish()
    wait_until(lambda: cluster.apply_held() and health.calls(), "the health check has begun")
    health.let_go()
    assert 'the check "tool" fails on workers-0' in said(cluster.apply(status=1))
    assert ways(cluster) == {"workers-0": "drain"} and set(hook.calls()) == {"workers-0 bad"}
    second.finish()

    # One that fails on the old image too does not hold the new one up.
    cluster.spec["checks"] = {"tool": {"run": "false"}}
    cluster.spec["image"]["version"] = "v3"
    cluster.apply()
    assert ways(cluster) == {} and "workers-1 v3" in hook.calls()


@pytest.mark.long
def test_a_node_that_was_provisioned_with_an_image_does_not_vouch_for_its_hook(cluster):
    hook, needs_tool = begin(cluster)
    cluster.spec.update(workers=1, checks={"tool": {"run": needs_tool}})
    cluster.apply()
    running = cluster.submit("--exclusive", "-t30").wait_running()
    cluster.spec.update(workers=2, image={"version": "bad"})
    wait_until(lambda: cluster.apply_held() and "workers-1" in cluster.nodes(), "a node has joined")
    running.finish()
    assert 'the check "tool" fails on workers-0' in said(cluster.apply(status=1))
    assert cluster.drained() == ["workers-0"] and hook.calls() == ["workers-0 bad"]
