"""Promises 1 and 3: a partition, node or cluster goes only when nothing needs it, and if asked."""

import pytest

from support.plans import holds, in_the_way, step_of
from support.processes import wait_gone
from support.slurm import slurm_release

pytestmark = pytest.mark.slurm


def move_to_main(cluster, held):
    """Without slurmdbd, Slurm 24.11 and 26.05 may refuse to move a job, so it is submitted anew."""
    if slurm_release() < (24, 11):
        cluster.scontrol(f"update job={held.id} partition=main")
        return held
    cluster.exec("scancel", held.id)
    return cluster.submit("-p", "main", "-H")


@pytest.mark.long
def test_a_partition_goes_only_after_its_last_job_and_reservation(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    # Going back to the first spec is a removal like any other.
    cluster.spec["partitions"]["old"] = {"nodes": "ALL"}
    cluster.apply()
    running = cluster.submit("-p", "old", "-c4").wait_running()
    pending, held = cluster.submit("-p", "old", "-t5"), cluster.submit("-p", "old", "-H")
    cluster.reserve("course", "PartitionName=old", "Nodes=workers-0", "Flags=IGNORE_JOBS,FLEX")

    del cluster.spec["partitions"]["old"]
    step = step_of(cluster.apply_held(), "partition")
    assert in_the_way(step) == [running.id, pending.id, held.id]
    cluster.scontrol("reconfigure")
    cluster.exec("sbatch", "-p", "old", "--wrap", "true", status=1)

    held = move_to_main(cluster, held)
    running.finish()
    pending.finish()
    assert "course" in step_of(cluster.apply_held(), "partition")["hold"]["detail"]
    assert "course" in cluster.scontrol("show reservation")

    cluster.scontrol("delete ReservationName=course")
    cluster.apply()
    assert list(cluster.partitions()) == ["main"]
    # The records of the finished jobs still name the partition when the controller next starts.
    cluster.spec["workers"] = 2
    cluster.apply()
    assert running.state() == "COMPLETED"
    cluster.scontrol("release", held.id)
    held.finish()


@pytest.mark.long
def test_a_revert_reopens_a_partition_and_its_removal_spares_a_job_that_also_listed_it(cluster):
    cluster.spec["workers"] = 1
    cluster.spec["partitions"]["main"]["priorityTier"] = 2
    old = cluster.spec["partitions"]["old"] = {"nodes": "ALL"}
    cluster.apply()
    both = cluster.submit("-p", "main,old").wait_running()
    assert both.show()["Partition"] == "main"
    held = cluster.submit("-p", "main,old", "-H")

    del cluster.spec["partitions"]["old"]
    cluster.spec["workers"] = 2
    assert holds(cluster.apply_held()) == {"partition old": "jobs"}
    assert cluster.partitions()["old"]["State"] == "DRAIN"
    cluster.spec["partitions"]["old"] = old
    cluster.apply()
    assert cluster.partitions()["old"]["State"] == "UP"

    move_to_main(cluster, held)
    del cluster.spec["partitions"]["old"]
    cluster.spec["workers"] = 1
    cluster.apply()
    assert list(cluster.partitions()) == ["main"]
    both.finish()


@pytest.mark.long
def test_a_node_goes_only_when_no_job_or_reservation_needs_it(cluster):
    cluster.spec["workers"] = 5
    cluster.apply()
    running = cluster.submit("-w", "workers-1", "-c4").wait_running()
    pinned = cluster.submit("-w", "workers-1", "-t5")
    held = cluster.submit("-w", "workers-2", "-H", "-t5")
    cluster.reserve("repair", "Nodes=workers-3")
    slurmd = cluster.pid("workers-4")

    cluster.spec["workers"] = 1
    step = step_of(cluster.apply_held(), "scale")
    assert in_the_way(step) == [running.id, pinned.id, held.id]
    assert sorted(cluster.nodes()) == [f"workers-{i}" for i in range(4)]
    assert "Nodes=workers-3 " in cluster.scontrol("show reservation")
    wait_gone(slurmd)

    cluster.scontrol("release", held.id)
    for job in running, pinned, held:
        job.finish()
    cluster.scontrol("delete ReservationName=repair")
    cluster.apply()
    assert list(cluster.nodes()) == ["workers-0"]


@pytest.mark.long
def test_nodes_stay_for_a_pending_job_that_would_no_longer_fit(cluster):
    del cluster.spec["workers"]
    cluster.spec["nodeSets"] = {
        "cpu": {"workers": 2},
        "gpu": {"workers": 1, "plan": {"gpus": 1}},
        "fast": {"workers": 1, "nodeConf": {"Features": "fast"}},
        "big": {"workers": 1, "plan": {"cpus": 16, "memory": "4G"}},
    }
    cluster.spec["nodeSets"]["gpu"]["plan"].update(cluster.spec["plan"])
    cluster.apply()
    wide = cluster.submit("-H", "-N5")
    cluster.spec["nodeSets"] = {"cpu": {"workers": 1}}
    cluster.apply_held()
    assert len(cluster.nodes()) == 5 and cluster.drained() == []

    special = [cluster.submit("-H", need) for need in ("--gres=gpu:1", "-Cfast", "-c16")]
    cluster.scontrol("release", wide.id)
    wide.finish()
    cluster.apply_held()
    assert sorted(cluster.nodes()) == ["big-0", "cpu-0", "fast-0", "gpu-0"]
    cluster.scontrol("release", *[job.id for job in special])
    for job in special:
        job.finish()
    cluster.apply()
    assert list(cluster.nodes()) == ["cpu-0"]
    # The controller has restarted with records that name the sets that went.
    assert {job.state() for job in special} == {"COMPLETED"}


@pytest.mark.long
def test_what_arrives_just_before_a_load_is_seen_by_the_last_look(cluster):
    cluster.spec["workers"] = 2
    cluster.apply()

    def before_each_load(script):
        cluster.wrap("setsid", f'case $* in */load+) {script} ;; esac; exec $real "$@"')

    withdrawn = "sinfo -h -o%N | grep -qx workers-0"
    before_each_load(f"{withdrawn} && sbatch -H -w workers-1 -J late --wrap true")
    cluster.spec["workers"] = 1
    cluster.apply_held()
    (late,) = cluster.exec("squeue", "-h", "-n", "late", "-o%A").split()
    assert len(cluster.nodes()) == 2
    cluster.exec("scancel", late)

    before_each_load("scontrol update PartitionName=main State=DOWN")
    cluster.spec["workers"] = 2
    cluster.spec["slurmConf"]["KillWait"] = 41
    cluster.apply()
    assert cluster.partitions()["main"]["State"] == "DOWN"


def test_only_state_absent_deletes_a_cluster_and_it_waits_for_the_queue(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    running, held = cluster.submit().wait_running(), cluster.submit("-H")
    controller = cluster.pid()
    path = cluster.repo / "specs" / "lab.yaml"
    for text in "", "kind: Cluster\nname: lab\n", path.read_text() + "wokers: 0\n":
        path.write_text(text)
        cluster.run("apply", "--yes", write=False, status=1)

    cluster.spec["state"] = "absent"
    plan = cluster.apply_held()
    assert step_of(plan, "delete")["hold"]["reason"] == "approval" and cluster.drained() == []
    step = step_of(cluster.apply_held("--approve", plan["digest"]), "delete")
    assert step["hold"]["reason"] == "jobs" and in_the_way(step) == [running.id, held.id]
    running.finish()
    cluster.apply_held()
    cluster.scontrol("release", held.id)
    held.let_go()
    cluster.apply()
    assert (held.folder / "finished").exists() and not cluster.home.exists()
    wait_gone(controller)


def test_a_held_job_that_excludes_a_node_can_still_run_after_a_scale_down(cluster):
    cluster.spec["workers"] = 2
    cluster.apply()
    held = cluster.submit("-H", "-x", "workers-1")
    cluster.spec["workers"] = 1
    if slurm_release() >= (23, 2):
        assert in_the_way(step_of(cluster.apply_held(), "scale")) == [held.id]
        cluster.scontrol(f"update job={held.id} ExcNodeList=")
    cluster.apply()
    cluster.scontrol("release", held.id)
    held.finish()
