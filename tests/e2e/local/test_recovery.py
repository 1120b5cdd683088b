"""Promises 5 and 6: a second run writes nothing, and the next run finishes a killed one's work."""

import itertools

import pytest

from support.processes import read_until, wait_converged
from support.slurm import slurm_release
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def test_a_second_run_writes_nothing_however_the_spec_is_spelt(cluster):
    cluster.spec.update(
        workers=2,
        image={"version": "v1"},
        volumes={"tmp": {"type": "tmpfs", "mount": "/scratch"}},
        scripts={"prolog": "#!/bin/sh\n"},
        nodeConf={"Features": "b,a", "Weight": 5},
    )
    cluster.spec["slurmConf"].update(DebugFlags="gres,backfill", SlurmctldDebug=3)
    cluster.spec["partitions"]["short"] = {
        "nodes": "workers-1,workers-0", "maxTime": 60, "defaultTime": "1:30",
        "overSubscribe": "force", "defMemPerGPU": 100,
    }
    cluster.apply()

    def traces():
        paths = [*cluster.home.glob("etc/**/*"), *cluster.home.glob("hosts/**/*")]
        files = {x: x.stat().st_mtime_ns for x in paths if x.suffix != ".out"}
        loads = (cluster.home / "log" / "slurmctld.log").read_text().count("Reconfiguration")
        return files, loads, [cluster.pid(x) for x in ("slurmctld", "workers-0", "workers-1")]

    before = traces()
    cluster.assert_converged()
    assert traces() == before
    cluster.spec["partitions"]["short"].update(nodes="workers-[0-1]", maxTime="1:00:00")
    cluster.spec["partitions"]["main"].update(nodes="workers", maxTime="INFINITE")
    cluster.spec["slurmConf"].update(DebugFlags=["Backfill", "Gres"], SlurmctldDebug="info")
    cluster.spec["plan"]["memory"] = "4096M"
    cluster.assert_converged()
    # Only the record of the last writer changes, as it names the spec.
    record, after = cluster.home / "hosts/controller/writer", traces()
    for path in (record, record.parent):
        del before[0][path], after[0][path]
    assert after == before
    cluster.scontrol("reconfigure")
    assert traces()[1] > before[1]


def kill_at_every_step(cluster):
    """Kills each run as it begins something that no earlier run had begun."""
    begun = set()
    for runs in itertools.count(1):
        run = cluster.start("apply", "--yes")
        output = ""
        for line in run.stdout:
            output += line
            if f"{cluster.name}: " in line and line.partition(": ")[2] not in begun:
                begun.add(line.partition(": ")[2])
                run.kill()
                break
        if run.wait() >= 0:
            assert run.returncode == 0, output
            return runs


@pytest.mark.long
def test_runs_that_are_killed_at_every_step_still_converge(cluster):
    cluster.spec.update(workers=2, image={"version": "v1"})
    cluster.spec["partitions"]["old"] = {"nodes": "ALL"}
    hooks = {name: cluster.hook(name) for name in ("provision", "image", "healthCheck", "release")}
    assert kill_at_every_step(cluster) > 3
    held = cluster.submit("-H")

    del cluster.spec["partitions"]["old"]
    cluster.spec["nodeSets"] = {"workers": {"workers": 1}, "new": {"workers": 1}}
    cluster.spec.update(image={"version": "v2"})
    del cluster.spec["workers"]
    assert kill_at_every_step(cluster) > 6

    assert cluster.reach(2) == ["new-0", "workers-0"] and list(cluster.partitions()) == ["main"]
    assert len(cluster.nodes()) == 2 and cluster.drained() == []
    assert set(hooks["image"].calls()) == set(hooks["healthCheck"].calls()) == {"workers-0 v2"}
    assert set(hooks["release"].calls()) == {"workers-1 v1"}
    assert sorted(hooks["provision"].calls()) == ["new-0 v2", "workers-0 v1", "workers-1 v1"]
    cluster.scontrol("release", held.id)
    held.finish()
    cluster.assert_converged()


def test_a_hook_outlives_its_run_and_a_newer_spec_takes_over(cluster):
    cluster.spec.update(workers=2, image={"version": "v1"})
    hook = cluster.hook("image")
    cluster.apply()
    hook.hold()
    cluster.spec["image"]["version"] = "v2"
    first = cluster.start("apply", "--yes")
    wait_until(hook.calls, "the hook runs")
    first.kill()
    first.wait()
    second = cluster.start("apply", "--yes")
    read_until(second, "~ image")
    assert cluster.plan()["errors"] == []

    # A newer commit takes over, but only once the running hook has ended.
    cluster.spec["image"]["version"] = "v3"
    cluster.apply_held()
    assert second.wait(120) == 1
    assert "with a different spec" in " ".join(second.stdout.read().split())
    assert hook.calls() == ["workers-0 v2"] and cluster.drained() == ["workers-0"]
    hook.let_go()
    cluster.apply()
    assert hook.calls() == ["workers-0 v2", "workers-0 v3", "workers-1 v3"]
    assert cluster.drained() == []


def test_a_restart_of_the_controller_outlives_its_run(cluster):
    cluster.spec["workers"] = 1
    cluster.spec["slurmConf"]["TreeWidth"] = 2
    cluster.apply()
    job = cluster.submit().wait_running()
    gate = cluster.shared / "gate"
    wrapper = cluster.wrap("bwrap", f"""case $* in *"slurmctld -D") mkdir {gate}
        timeout 60 sh -c 'while [ -e {gate} ]; do sleep 0.05; done' ;; esac; exec $real "$@" """)
    if slurm_release() < (24, 11):
        cluster.spec["workers"] = 4
        first = cluster.start("apply", "--yes")
    else:
        # Scaling needs no restart there.
        first = cluster.start("restart", "--all")
    wait_until(gate.exists, "the old controller has stopped and the new one has not started")
    cluster.spec["workers"] = 4
    first.kill()
    first.wait()
    wrapper.unlink()
    second = cluster.start("apply", "--yes")
    read_until(second, "waits for slurmctld")
    gate.rmdir()
    wait_converged(second)
    assert len(cluster.reach(4)) == 4
    job.finish()


def test_a_namespace_that_fails_to_start_is_tried_again_and_a_command_is_not(cluster):
    cluster.spec["workers"] = 1
    # As when a mount on the machine goes away just then. Each caller's first try fails.
    first = f"mkdir {cluster.shared}/try-$PPID 2>/dev/null"
    cluster.wrap("bwrap", f'! {first} || exit 1; exec $real "$@"')
    cluster.apply()
    assert cluster.exec("sh", "-c", "echo once; exit 1", status=1) == "once"
    cluster.exec("nonesuch", status=127)
