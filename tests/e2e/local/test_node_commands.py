"""drain, resume, restart and doctor, on `local` and over SSH."""

import json

import pytest

from support.requests import requests
from support.ssh import COMMANDS
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def findings(cluster, status):
    done = cluster.run("doctor", "--format=json", status=status)
    found = json.loads(done.stdout)["clusters"][0]["findings"]
    assert all(finding["next"] for finding in found)
    return found


def where(found, code):
    return sorted(host for each in found if each["code"] == code for host in each["hosts"])


@pytest.mark.long
def test_a_drain_by_hand_waits_for_jobs_and_outlasts_apply_until_a_checked_resume(cluster):
    broken = cluster.shared / "broken"
    cluster.spec["hooks"] = {"healthCheck": f"test ! -e {broken}"}
    cluster.apply()
    job = cluster.submit("-w", "workers-1").wait_running()
    # What the spec has not applied yet is none of this command's business.
    cluster.spec["slurmConf"]["KillWait"] = 77

    held = cluster.run("drain", "--nodes=workers-[1-2]", "--reason=fan", "--timeout=0", status=3)
    assert f" {job.id} " in held.stdout
    job.finish()
    cluster.run("drain", "--nodes=workers-[1-2]", "--reason=another")
    assert cluster.config()["KillWait"] == "30 sec"
    assert "workers-[1-2] out of service, not for a change: fan" in cluster.apply().stdout
    assert cluster.nodes()["workers-1"] == ("IDLE+DRAIN", "fan")

    broken.touch()
    assert "healthCheck" in cluster.run("resume", "--nodes=workers-1", status=1).stdout
    assert cluster.drained() == ["workers-1", "workers-2"]
    broken.unlink()
    # So Slurm 22.05 answers for a node that has not registered since slurmctld started.
    cluster.wrap("scontrol", '$real "$@" || exit\ncase $* in *=UNDRAIN) exit 1 ;; esac')
    cluster.run("resume", "--nodes=workers-1")
    assert cluster.drained() == ["workers-2"]

    assert "workers-[0-2]" in cluster.run("drain", "--nodes=w9", status=1).stdout
    cluster.run("drain", "--nodes=workers-0", "--reason=sconverge: mine", status=2)
    cluster.run("restart", "--all", "--login", status=2)


def test_restarts_keep_jobs_and_what_an_admin_made_by_hand(cluster):
    cluster.apply()
    cluster.exec("scontrol", "create", "PartitionName=adhoc", "Nodes=workers-0")
    job = cluster.submit("-p", "adhoc").wait_running()
    folder = cluster.state_dir / "local" / cluster.name / "hosts"

    def processes():
        return {path.parent.name: path.read_text() for path in folder.glob("*/slurm*.process")}

    def restarted(*flags, **options):
        before = processes()
        cluster.run("restart", *flags, **options)
        return sorted(name for name, process in processes().items() if process != before[name])

    assert restarted("--nodes=workers-0") == ["workers-0"]
    assert restarted("--all") == ["controller", "workers-0", "workers-1", "workers-2"]
    assert restarted("--nodes=workers-[0-1]", "--reboot", "--timeout=0", status=3) == ["workers-1"]
    assert cluster.drained() == ["workers-0"]
    job.finish()
    assert restarted("--nodes=workers-0", "--reboot") == ["workers-0"]
    assert cluster.drained() == []


def test_a_rebooted_machine_is_resumed_only_once_it_is_back(sites):
    site = sites(workers=2).boot_running()
    asked = site.shared / "asked"
    site.spec["provider"]["commands"] = {**COMMANDS, "reboot": f"touch {asked}"}
    site.adopt()
    job = site.submit("-w", "w1").wait_running()

    restart = site.start("restart", "--nodes=w1", "--reboot", "--timeout=2m")
    wait_until(lambda: site.drained() == ["w1"], "w1 is drained")
    assert not asked.exists()
    job.finish()
    wait_until(asked.exists, "w1 is told to reboot")
    # It has not gone down yet, and would pass any health check.
    assert [x["state"] for x in requests(site)] == ["open"]
    assert site.drained() == ["w1"]
    site.hosts["w1"].power_off()
    assert site.plan()["steps"] == [], "a node that is away for its reboot is no drift"
    site.hosts["w1"].power_on()
    assert restart.wait(120) == 0, restart.stdout.read()
    assert site.reach(2) == site.workers

    site.run("restart", "--login")
    wait_until(lambda: "SIGHUP" in site.hosts["login"].sh("cat /var/log/sshd.log"), "sshd restarts")


def test_doctor_names_each_fault_of_a_site_with_its_host(sites):
    site = sites().boot_running()
    site.spec["volumes"] = {"scratch": {"type": "tmpfs", "mount": "/mnt/scratch"}}
    site.adopt()
    assert findings(site, 0) == []
    assert "no problem found" in site.run("doctor").stdout

    job = site.submit("--hold")
    site.exec("scontrol", "update", "NodeName=w1", "State=DRAIN", "Reason=bad DIMM")
    site.hosts["w1"].sh("mount -o remount,ro /mnt/scratch; echo '# mine' >>/etc/slurm/slurm.conf")
    site.hosts["w2"].sh("umount /mnt/scratch; /etc/service stop slurmd")
    site.hosts["w3"].power_off()
    # Nobody can give one host of this machine a clock of its own.
    site.hosts["login"].put("/srv/date", "#!/bin/sh\necho 1000\n")
    site.hosts["login"].sh(
        "chmod +x /srv/date; mount --bind /srv/date /usr/bin/date; mount -t tmpfs none /usr/local;"
        "mount --bind /dev/null /usr/bin/squeue; /etc/service stop munged;"
        "echo another key than that of the controller >/etc/munge/munge.key;"
        "setpriv --reuid munge --regid munge --init-groups munged --syslog --seed-file=/run/munge/s"
    )

    found = findings(site, 1)
    assert where(found, "unreachable") == ["w3"]
    assert where(found, "daemon-stopped") == ["w2"]
    assert where(found, "mount-missing") == ["w2"]
    assert where(found, "mount-unwritable") == ["w1"]
    assert where(found, "stale-configuration") == ["login", "w1"]
    for code in ("clock", "munge", "missing-tool"):
        assert where(found, code) == ["login"], code
    messages = {each["code"]: each["message"] for each in found}
    assert messages["node-out-of-service"] == "drained: bad DIMM"
    assert messages["jobs-pending"] == f"1 job pending ({job.id}): JobHeldUser"

    site.hosts["ctl"].power_off()
    assert [each["code"] for each in findings(site, 1)] == ["unreachable"]
