"""Promises 4 and 5: a stopped controller, a node that lacks something, and a changed key."""

import os
import signal

import pytest

from support.boots import SLURMD_AFTER_BOOT
from support.hooks import PowerSwitch
from support.plans import step_of
from support.processes import said, wait_gone
from support.slurm import read_state, require_release
from support.ssh import AUTH_SLURM
from support.wait import wait_until

pytestmark = pytest.mark.slurm

RELEASE_BEFORE_DRAIN = """#!/bin/sh
case $* in *State=DRAIN*)
    /usr/bin/scontrol release {job}
    while [ "$(squeue -h -j {job} -o '%T %r')" = 'PENDING None' ]; do sleep 0.1; done
esac
exec /usr/bin/scontrol "$@"
"""
# slurmd leaves its terminal before it reads any file, so only its pid file shows that it started.
BOOT_UNTIL_SLURMD_RUNS = f"""for _ in 1 2 3; do
    {SLURMD_AFTER_BOOT}
    for _ in $(seq 200); do [ -s /run/slurmd.pid ] && exit; sleep 0.1; done
    echo "slurmd did not start, beside: $(ps -e -o stat=,args=)"
done
"""


def states(cluster):
    return {name: each["State"] for name, each in cluster.partitions().items()}


def wait_saved(cluster, folder, job):
    """A controller that is killed forgets what it has not saved."""
    def saved(name, text):
        return text.encode() in read_state(folder / name)

    cluster.scontrol(f"update job={job.id} Comment=is-saved")
    cluster.scontrol("update PartitionName=main State=DOWN AllowGroups=root")
    wait_until(lambda: saved("job_state", "is-saved") and saved("part_state", "root"), "saved")


def start_once_approved(cluster, why):
    plan = cluster.apply_held()
    step = step_of(plan, "restart")
    assert step["hold"]["reason"] == "approval" and why in cluster.run("plan").stdout
    cluster.apply("--approve", plan["digest"], status=3, timeout="0")


def change_by_hand(cluster, state_folder):
    cluster.scontrol("create PartitionName=byhand Nodes=ALL")
    running = cluster.submit("-p", "byhand").wait_running()
    wait_saved(cluster, state_folder, running)
    return running


def test_local_starts_a_crashed_controller_and_asks_about_a_stopped_one(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    running = change_by_hand(cluster, cluster.home / "state")
    pid = cluster.pid()
    os.kill(pid, signal.SIGKILL)
    wait_gone(pid)
    # As if it had died between the two renames of a save.
    for name in "job_state", "part_state":
        saved = cluster.home / "state" / name
        saved.with_suffix(".old").touch()
        if saved.exists():
            saved.rename(saved.with_suffix(".new"))
    cluster.apply_held()
    assert states(cluster)["main"] == "DOWN" and running.state() == "RUNNING"

    cluster.stop_controller()
    start_once_approved(cluster, "was stopped with systemctl or a signal")
    assert states(cluster)["main"] == "DOWN"
    running.finish()


def test_local_drains_a_node_whose_volume_was_deleted(cluster):
    source = cluster.shared / "export"
    source.mkdir()
    cluster.spec["workers"] = 1
    cluster.spec["volumes"] = {"data": {"type": "bind", "source": str(source), "mount": "/data"}}
    cluster.apply()
    source.rmdir()
    assert "is not a folder" in said(cluster.apply(status=1))
    assert cluster.drained() == ["workers-0"]
    source.mkdir()
    cluster.apply()
    cluster.exec("srun", "-I60", "touch", "/data/written")
    assert (source / "written").exists()


@pytest.mark.long
def test_ssh_starts_a_crashed_controller_and_asks_about_a_stopped_one(sites):
    site = sites(workers=1).boot_bare()
    ctl = site.hosts["ctl"]
    site.apply()
    site.scontrol("update PartitionName=main State=DOWN")
    queued = site.submit("-p", "main")
    running = change_by_hand(site, ctl.folder / "var/spool/slurmctld")
    ctl.power_off()
    ctl.power_on()
    ctl.wait_booted()
    site.apply_held()
    assert states(site)["main"] == "DOWN" and running.state() == "RUNNING"
    assert "-R" not in ctl.sh("pgrep -a slurmctld"), "the site's own command has not started it"

    site.scontrol("update PartitionName=main State=INACTIVE")
    site.scontrol("shutdown slurmctld")
    wait_until(lambda: not ctl.pid_of("slurmctld"), "slurmctld has stopped")
    start_once_approved(site, "was stopped with scontrol")
    assert states(site)["main"] == "INACTIVE" and queued.state() == "PENDING"
    running.finish()

    # The power goes between the stop and the start of our own restart, with scheduling paused.
    site.scontrol("update PartitionName=main State=UP")
    queued.finish()
    site.apply()
    ctl.sh(f"sed -i '/= stop/i [ ! -e {site.shared}/cut ] || "
           f"{{ rm {site.shared}/cut; sleep 600; }}' /etc/service")
    (site.shared / "cut").touch()
    run = site.start("restart", "--all")
    wait_until(lambda: not (site.shared / "cut").exists(), "the old controller has stopped")
    ctl.power_off()
    run.kill()
    ctl.power_on()
    ctl.wait_booted()
    site.apply()
    assert states(site) == {"main": "UP"} and site.reach(1) == ["w1"]
    site.assert_converged()


@pytest.mark.long
def test_a_node_without_its_volume_is_drained_and_an_admins_drain_outlives_scaling(sites):
    site = sites().boot_bare()
    for name in ("login", *site.workers):
        site.hosts[name].sh("mkdir /srv/export")
    site.spec["volumes"] = {"data": {"type": "bind", "source": "/srv/export", "mount": "/mnt/data"}}
    site.apply()
    site.hosts["w2"].sh("umount /mnt/data && rmdir /srv/export")
    site.spec["volumes"]["typo"] = {"type": "bind", "source": "/srv/nonesuch", "mount": "/mnt/typo"}
    assert "cannot mount" in said(site.apply(status=1))
    assert site.drained() == ["w2"]
    assert site.nodes()["w2"][1] == "sconverge: volume data is not mounted"
    del site.spec["volumes"]["typo"]
    site.hosts["w2"].sh("mkdir /srv/export")
    site.apply()
    assert site.drained() == []

    site.scontrol("update NodeName=w2 State=DRAIN", "Reason=bad DIMM")
    # With ReturnToService=2, a late answer to a ping would lift a plain DOWN before we see it.
    for state in "DRAIN", "DOWN":
        site.scontrol(f"update NodeName=w3 State={state}", "Reason=it's on fire")
    for workers in (1, 3):
        site.spec["workers"] = workers
        site.apply()
    nodes = site.nodes()
    assert site.drained() == ["w2", "w3"]
    assert (nodes["w2"][1], nodes["w3"][1]) == ("bad DIMM", "it's on fire")


@pytest.mark.long
def test_a_node_that_slept_through_a_change_catches_up_before_it_runs_a_job(sites):
    site = sites(workers=2).boot_bare()
    with PowerSwitch(site) as switch:
        for position in ("on", "off"):
            site.hosts["ctl"].put(f"/etc/power-{position}",
                                  f"#!/bin/sh\nSCONVERGE_NODE=$1\n{switch.line(position)}")
        site.hosts["ctl"].sh("chmod +x /etc/power-*")
        site.hosts["w2"].put("/etc/boot.sh", BOOT_UNTIL_SLURMD_RUNS)
        site.spec["slurmConf"].update(
            SlurmUser="root", SuspendProgram="/etc/power-off", ResumeProgram="/etc/power-on",
            SuspendTime=3600, SuspendTimeout=1, ResumeTimeout=120,
            SlurmctldParameters="power_save_interval=1,power_save_min_interval=1",
        )
        site.apply()
        site.scontrol("update NodeName=w2 State=POWER_DOWN")
        wait_until(lambda: "POWERED_DOWN" in site.nodes()["w2"][0] and not site.hosts["w2"].process,
                   "w2 is off")
        # We may start its slurmd just as the boot does, and that one too must report a new boot.
        site.hosts["w2"].write("/etc/slurmd-options", "-b")
        site.spec["partitions"]["main"]["maxTime"] = 90
        site.apply()
        assert site.drained() == [] and not site.hosts["w2"].process

        site.spec["scripts"] = {"prolog": f"#!/bin/sh\n: >{site.shared}/prolog-$SLURM_JOB_ID\n"}
        site.apply(status=None, timeout="0")
        job = site.submit("-w", "w2")
        site.apply()
        assert site.drained() == [] and len(site.confs()) == 1
        job.finish()
        assert (site.shared / f"prolog-{job.id}").exists()

        site.scontrol("update NodeName=w2 State=POWER_DOWN")
        wait_until(lambda: not site.hosts["w2"].process, "w2 is off again")
        site.spec["volumes"] = {"data": {"type": "tmpfs", "mount": "/mnt/data"}}
        site.apply()
        site.hosts["w2"].sh("mountpoint /mnt/data")
        assert site.drained() == []

        # If Slurm gave the node to a job just before our drain, that drain would end the job.
        site.scontrol("update NodeName=w2 State=POWER_DOWN")
        wait_until(lambda: "POWERED_DOWN" in site.nodes()["w2"][0], "w2 is off once more")
        job = site.submit("-w", "w2", "--no-requeue", "--hold")
        site.hosts["ctl"].sh("mount -t tmpfs programs /usr/local/bin")
        site.hosts["ctl"].put("/usr/local/bin/scontrol", RELEASE_BEFORE_DRAIN.format(job=job.id))
        site.hosts["ctl"].sh("chmod +x /usr/local/bin/scontrol")
        site.run("drain", "--nodes", "w2")
        assert (job.state(), site.drained()) == ("PENDING", ["w2"])
        assert job.show()["Priority"] != "0"
        assert "No reservations" in site.scontrol("show reservation")
        site.run("resume", "--nodes", "w2")
        job.finish()


def test_a_munge_key_goes_to_other_hosts_only_once_the_controller_uses_it(sites):
    site = sites(workers=2, more=["w3"]).boot_running()
    ctl, w1, w2, w3 = (site.hosts[name] for name in ("ctl", "w1", "w2", "w3"))
    site.adopt()
    # Before our first load, a host needs what the site's slurm.conf includes.
    w2.sh("rm /etc/slurm/slurm.conf /etc/slurm/nodes.conf")
    site.apply()
    assert w2.read("/etc/slurm/nodes.conf") == ctl.read("/etc/slurm/nodes.conf")

    job = site.submit("-w", "w1").wait_running()
    path = "/etc/munge/munge.key"
    old, new = ctl.read(path), "a new key, which is long enough for munged"
    ctl.put(path, new)
    site.spec.update(hosts="w[1-3]", workers=3)
    assert "Put the old key back (login has it)" in said(site.apply(status=1))
    assert w1.read(path) == old and w3.read(path) != new
    site.spec.update(hosts="w[1-2]", workers=2)
    ctl.put(path, old)
    site.apply()

    # munged reads the new key when the machine boots. w2 has the file already, but not its munged.
    for host in (ctl, w2):
        host.put(path, new)
    ctl.sh("/etc/service stop munged")
    site.apply()
    assert {site.hosts[name].read(path) for name in ("login", "w1", "w2")} == {new}
    assert site.reach(2) == ["w1", "w2"]
    job.finish()
    site.assert_converged()

    # A key that was only touched is tried on a second munged, until a run that writes has seen it.
    w1.sh("mount -t tmpfs programs /usr/local/sbin && rm /run/sconverge.munge")
    w1.put("/usr/local/sbin/munged", '#!/bin/sh\n: >/run/tried\nexec /usr/sbin/munged "$@"\n')
    w1.sh(f"chmod +x /usr/local/sbin/munged && touch {path}")
    site.assert_converged()
    w1.sh("rm /run/tried")
    site.assert_converged()
    w1.sh("test ! -e /run/tried")


def test_a_changed_slurm_key_is_refused_and_no_load_reads_it(sites):
    require_release((23, 11), "auth/slurm")
    key = "the site's own slurm.key, long enough for Slurm"
    site = sites(workers=1)
    site.spec["provider"].pop("login")
    site.boot_running(slurm_keys={"slurm.key": key})
    site.spec["slurmConf"].update(AUTH_SLURM)
    site.adopt()
    job = site.submit().wait_running()
    site.hosts["ctl"].put("/etc/slurm/slurm.key", key.upper())
    site.spec["slurmConf"]["KillWait"] = 41
    assert "Put the old key back (w1 has it)" in said(site.apply(status=1))
    assert "Put the old key back" in said(site.run("restart", "--all", status=1))
    site.hosts["ctl"].put("/etc/slurm/slurm.key", key)
    site.apply()
    assert site.config()["KillWait"] == "41 sec"
    job.finish()
