"""What is changed by hand is reported and undone, with the same care for jobs as a commit."""

import pytest

from support.plans import holds
from support.slurm import fields

pytestmark = pytest.mark.slurm

BY_HAND = "PartitionName=byhand Nodes=ALL\n"


def undo(cluster, *words):
    """Requires that a plan tells of each word, and converges."""
    text = cluster.run("plan", "--check", status=3).stdout
    assert all(word in text for word in words), text
    cluster.apply_approved() if "needs approval" in text else cluster.apply()


@pytest.mark.parametrize("flags", [None, "KeepPartInfo"])
def test_changes_made_with_scontrol_are_reported_and_undone(cluster, flags):
    cluster.spec["workers"] = 2
    cluster.spec["slurmConf"]["ReconfigFlags"] = flags
    cluster.spec["partitions"]["debug"] = {"nodes": "workers-0", "maxTime": 30}
    cluster.apply()
    before = cluster.partitions()
    cluster.scontrol("update PartitionName=main MaxTime=5 Nodes=workers-1")
    cluster.scontrol("update NodeName=workers-1 Weight=77")
    cluster.scontrol("create PartitionName=byhand Nodes=workers-0")
    job = cluster.submit("-p", "byhand").wait_running()
    cluster.scontrol("delete PartitionName=debug")

    text = cluster.run("plan", "--check", status=3).stdout
    assert all(word in text for word in ("MaxTime", "Weight 77", "byhand", "debug")), text
    assert holds(cluster.apply_held()) == {"partition byhand": "jobs"}
    assert fields(cluster.scontrol("show node workers-1"))["Weight"] == "1"
    job.finish()
    cluster.apply()
    assert cluster.partitions() == before

    cluster.scontrol("delete PartitionName=debug")
    undo(cluster, "debug")
    assert cluster.partitions() == before


@pytest.mark.long
def test_edits_of_slurm_conf_are_undone_whether_or_not_they_were_loaded(cluster):
    cluster.spec["workers"] = 2
    cluster.apply()
    good = cluster.conf.read_text()
    job = cluster.submit("-N2").wait_running()
    for text, loaded, word in [
        (good + "KillWait=77\n", True, "KillWait"),
        (good + "KillWait=77\n", False, "KillWait"),
        (good.replace("cons_tres", "linear"), False, "edited"),
        (good + "SlurmctldPort=1\n", False, "edited"),
        (good + "NodeName=ghost\n", False, "edited"),
        (good + "this is no key\n", False, "broken"),
        (good + "Include /nonesuch\n", False, "/nonesuch"),
        ("", False, "slurm.conf"),
    ]:
        cluster.conf.write_text(text)
        if loaded:
            cluster.scontrol("reconfigure")
        undo(cluster, word)
        assert cluster.conf.read_text() == good
        assert cluster.config()["HASH_VAL"] == "Match" and cluster.drained() == []
    job.finish()


@pytest.mark.long
def test_a_job_in_a_partition_from_an_edit_survives_the_loss_of_the_file(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    good = cluster.conf.read_text()
    cluster.conf.write_text(good + BY_HAND)
    cluster.scontrol("reconfigure")
    job = cluster.submit("-p", "byhand").wait_running()
    cluster.conf.unlink()
    assert holds(cluster.apply_held()) == {"partition byhand": "jobs"}
    job.finish()
    cluster.apply()
    assert cluster.conf.read_text() == good


@pytest.mark.long
def test_a_controller_that_an_edit_killed_comes_back_with_its_jobs(cluster):
    cluster.spec["workers"] = 2
    cluster.apply()
    good = cluster.conf.read_text()
    job = cluster.submit("-N2").wait_running()
    fewer = "".join(x for x in good.splitlines(True) if not x.startswith(("NodeName", "Partition")))
    for text in [
        good + "this is no key\n",
        good + "PartitionName=byhand Nodes=nonesuch\n",
        good + "SchedulerType=sched/nonesuch\n",
        good.replace("cons_tres", "linear"),
        good + "NodeName=ghost NodeAddr=127.0.0.1 Port=1\n",
        fewer,
        None,
    ]:
        cluster.stop_controller()
        cluster.conf.unlink() if text is None else cluster.conf.write_text(text)
        undo(cluster, "slurmctld")
        assert cluster.conf.read_text() == good and job.state() == "RUNNING", text
    job.finish()


@pytest.mark.parametrize("how", ["scontrol", "edit", "edit, then break"])
@pytest.mark.long
def test_a_dead_controller_comes_back_with_the_partitions_that_it_had(cluster, how):
    cluster.spec["workers"] = 1
    cluster.apply()
    if how == "scontrol":
        cluster.scontrol("create " + BY_HAND)
    else:
        cluster.conf.write_text(cluster.conf.read_text() + BY_HAND)
        cluster.scontrol("reconfigure")
    job = cluster.submit("-p", "byhand").wait_running()
    cluster.scontrol("update PartitionName=main State=INACTIVE")
    cluster.stop_controller()
    if how.endswith("break"):
        cluster.conf.write_text("this is no key\n")

    cluster.spec["slurmConf"]["KillWait"] = 41
    cluster.apply_approved(status=3, timeout="0")
    job.finish()
    cluster.apply()
    assert {k: v["State"] for k, v in cluster.partitions().items()} == {"main": "INACTIVE"}
    assert cluster.config()["KillWait"] == "41 sec"
