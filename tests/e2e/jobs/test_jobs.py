"""Promises 1 and 2: no job ends, and no bad file reaches Slurm."""

import os
import subprocess
import threading

import pytest

from support.jobs import assert_each_ran_once
from support.plans import in_the_way, step_of
from support.slurm import slurm_release
from support.wait import wait_until

pytestmark = pytest.mark.slurm


class Stream(threading.Thread):
    """Keeps a few short jobs in the queue. Each notes its start and its end."""

    def __init__(self, cluster):
        super().__init__()
        self.log = cluster.shared / "stream"
        self.log.touch()
        self.env = {**os.environ, "SLURM_CONF": str(cluster.conf)}
        self.ids, self.refusals = [], []
        self.stopping = threading.Event()

    def noted(self, what):
        return sorted(x.split()[1] for x in self.log.read_text().splitlines() if x.startswith(what))

    def run(self):
        note = f"$SLURM_JOB_ID >>{self.log}"
        command = ["sbatch", "--parsable", "-o", "/dev/null", "--wrap"]
        script = f"echo start {note}; sleep 0.3; echo end {note}"
        while not self.stopping.wait(0.15):
            if len(self.ids) - len(self.noted("end")) < 4:
                done = subprocess.run([*command, script], env=self.env, capture_output=True)
                if done.returncode:
                    self.refusals += done.stderr.decode().splitlines()
                else:
                    self.ids.append(done.stdout.decode().strip())

    def flow(self):
        count = len(self.noted("end"))
        wait_until(lambda: len(self.noted("end")) > count, "another job ends")


@pytest.mark.long
def test_every_job_of_a_stream_runs_once_through_every_kind_of_change(cluster):
    spec = cluster.spec
    spec.update(workers=2, image={"version": "v1"})
    # A slurmd with a stale node list only fails once a job is wider than the tree.
    spec["slurmConf"]["TreeWidth"] = 2
    # So long does sbatch wait for a controller that restarts.
    spec["slurmConf"]["MessageTimeout"] = 60
    main = spec["partitions"]["main"]
    cluster.apply()
    long = cluster.submit("-w", "workers-0").wait_running()
    stream = Stream(cluster)
    stream.start()

    def change(**keys):
        spec.update(keys)
        stream.flow()
        cluster.apply()

    try:
        change(workers=4, partitions={"main": main, "extra": {"nodes": "workers-[2-3]"}})
        assert len(cluster.reach(4)) == 4
        controller = cluster.pid()
        change(slurmConf={**spec["slurmConf"], "SchedulerType": "sched/builtin"})
        assert cluster.config()["SchedulerType"] == "sched/builtin"
        assert (cluster.pid() != controller) == (slurm_release() < (23, 11))
        change(workers=3, partitions={"main": main})
        assert len(cluster.nodes()) == 3 and list(cluster.partitions()) == ["main"]
        long.finish()
        change(partitions={"renamed": main})
        assert list(cluster.partitions()) == ["renamed"]
        change(image={"version": "v2"})
        stream.flow()
    finally:
        stream.stopping.set()
        stream.join()
    cluster.wait_left()
    assert_each_ran_once(stream.ids, stream.noted("start"), stream.noted("end"), stream.refusals)
    assert set(cluster.exec("squeue", "-h", "-tall", "-o%T").split()) == {"COMPLETED"}
    assert cluster.drained() == []


def test_jobs_that_a_careless_look_would_miss_hold_their_nodes(cluster):
    epilog = cluster.shared / "epilog-waits"
    cluster.spec.update(workers=4, image={"version": "v1"})
    cluster.spec["policy"] = {"maxUnavailable": 4, "canary": 0}
    cluster.spec["scripts"] = {"epilog": f"#!/bin/sh\nwhile [ -e {epilog} ]; do sleep 0.1; done\n"}
    cluster.spec["slurmConf"]["PrivateData"] = "jobs,nodes,partitions,reservations"
    cluster.spec["partitions"]["secret"] = {"nodes": "ALL", "hidden": True}
    hook = cluster.hook("image")
    cluster.apply()
    name = "a|b\n99|RUNNING|"
    suspended = cluster.submit("-w", "workers-0")
    hidden = cluster.submit("-w", "workers-1", "-p", "secret", "-J", name)
    completing = cluster.submit("-w", "workers-2")
    cluster.exec("salloc", "--no-shell", "-w", "workers-3", "-J", "bare")
    allocation = cluster.exec("squeue", "-h", "-n", "bare", "-o%A")
    for job in suspended, hidden, completing:
        job.wait_running()
    cluster.scontrol("suspend", suspended.id)
    epilog.touch()
    try:
        completing.let_go()
        wait_until(lambda: completing.state() == "COMPLETING", "the epilog runs")
        cluster.env.update(SQUEUE_USERS="nobody", SQUEUE_STATES="PD", SQUEUE_PARTITION="none")
        cluster.spec["image"]["version"] = "v2"
        step = step_of(cluster.apply_held(), "image-update")
        assert hook.calls() == [] and len(cluster.drained()) == 4
    finally:
        epilog.unlink()
    assert in_the_way(step) == sorted([suspended.id, hidden.id, completing.id, allocation])
    assert name.replace("\n", " ") in [job["name"] for job in step["jobs"]]

    cluster.scontrol("resume", suspended.id)
    cluster.exec("scancel", allocation)
    for job in suspended, hidden, completing:
        job.finish()
    cluster.apply()
    assert len(hook.calls()) == 4 and cluster.drained() == []


@pytest.mark.long
def test_a_failed_or_cut_off_job_query_is_unknown_and_never_idle(cluster):
    cluster.spec.update(workers=2, image={"version": "v1"})
    cluster.spec["partitions"]["old"] = {"nodes": "ALL"}
    hook = cluster.hook("image")
    cluster.apply()
    job = cluster.submit("-p", "old", "-N2").wait_running()
    # Only squeue knows of a suspended job: its nodes read idle.
    cluster.scontrol("suspend", job.id)
    cluster.spec.update(workers=1, image={"version": "v2"})
    del cluster.spec["partitions"]["old"]
    for wait, fault in enumerate([
        "echo 'Socket timed out' >&2; exit 1",
        "kill -9 $$",
        '$real "$@" | head -c 30',
        '$real "$@" | head -c -2',
        "exit 124",  # as timeout(1) ends
        "echo 'error: Unable to contact slurm controller'",
    ]):
        wrapper = cluster.wrap("squeue", fault)
        cluster.spec["slurmConf"]["KillWait"] = 40 + wait
        steps = cluster.apply_held()["steps"]
        assert [(x["jobs"], x["hold"]["reason"]) for x in steps] == [(None, "jobs")] * 3, fault
        assert cluster.config()["KillWait"] == f"{40 + wait} sec"
    cluster.scontrol("resume", job.id)
    # An empty list is not believed of nodes that read allocated, or of a partition in use.
    wrapper = cluster.wrap("squeue", "true")
    assert len(cluster.apply_held()["steps"]) == 3
    wrapper.unlink()
    assert hook.calls() == [] and len(cluster.nodes()) == 2 and "old" in cluster.partitions()
    job.finish()


@pytest.mark.long
def test_changing_the_select_type_empties_every_node_and_keeps_the_queue(cluster):
    cluster.apply()
    running = cluster.submit("-w", "workers-1").wait_running()
    cluster.spec["slurmConf"]["SelectType"] = "select/linear"
    cluster.apply_held()
    assert len(cluster.drained()) == 3 and cluster.config()["SelectType"] == "select/cons_tres"
    pending = cluster.submit()
    running.finish()
    cluster.apply()
    assert cluster.config()["SelectType"] == "select/linear" and cluster.drained() == []
    pending.finish()


def test_what_only_a_daemon_would_refuse_never_reaches_one(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    job = cluster.submit().wait_running()
    good = cluster.spec["slurmConf"]
    before = cluster.pid(), cluster.pid("workers-0"), cluster.conf.stat().st_mtime_ns
    for key, value, cause in [
        ("SchedulerType", "sched/nonesuch", "nonesuch"),
        ("SelectType", "select/nonesuch", "nonesuch"),
        # From 23.11 Slurm takes any name with "none" in it for task/none.
        ("TaskPlugin", "task/absent", "absent"),
        ("ProctrackType", "proctrack/nonesuch", "nonesuch"),
        ("JobSubmitPlugins", "lua", "lua"),
        ("PreemptMode", "REQUEUE", "PreemptMode"),
        ("Prolog", "/nonesuch/prolog", "/nonesuch/prolog"),
    ]:
        cluster.spec["slurmConf"] = {**good, key: value}
        done = cluster.apply(status=1)
        assert cause in done.stdout + done.stderr
    assert (cluster.pid(), cluster.pid("workers-0"), cluster.conf.stat().st_mtime_ns) == before
    assert cluster.drained() == []
    job.finish()


def test_files_that_the_real_controller_refuses_are_put_back(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    before = cluster.conf.read_text()
    running, held = cluster.submit().wait_running(), cluster.submit("-H")
    # A trial controller must write to no real file, so it cannot judge this.
    cluster.spec["slurmConf"].update(SlurmSchedLogFile="/nonesuch/log", SlurmSchedLogLevel=1)
    cluster.spec["partitions"]["added"] = {"nodes": "ALL"}
    done = cluster.apply(status=1)
    assert "the old ones are back" in done.stdout + done.stderr
    assert "/nonesuch/log" in (done.stdout + done.stderr).rpartition("are back")[2]
    assert cluster.conf.read_text() == before and list(cluster.partitions()) == ["main"]

    cluster.spec["slurmConf"]["SlurmSchedLogFile"] = str(cluster.shared / "log")
    cluster.apply()
    cluster.scontrol("release", held.id)
    running.finish()
    held.finish()


def test_files_that_stop_slurmd_stop_only_one_and_end_no_job(cluster):
    cluster.apply()
    job = cluster.submit("-w", "workers-[0-1]").wait_running()
    daemons = cluster.pid("workers-0"), cluster.pid("workers-1")
    cluster.spec["slurmConf"]["TaskPlugin"] = "task/affinity"
    cluster.wrap("slurmd", f'! grep -q affinity {cluster.conf} || exit 1; exec $real "$@"')
    cluster.apply(status=1)
    cluster.apply(status=1)
    for pid in daemons:
        os.kill(pid, 0)
    assert (cluster.pid("workers-0"), cluster.pid("workers-1")) == daemons
    job.finish()
    del cluster.spec["slurmConf"]["TaskPlugin"]
    cluster.apply()
    assert len(cluster.reach(3)) == 3
