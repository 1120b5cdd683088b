"""The `ssh` provider: creating, adopting, changing and letting go of a cluster."""

import json

import pytest

from support.hooks import PowerSwitch
from support.jobs import Stream
from support.plans import ops, step_of
from support.processes import said
from support.slurm import slurm_release
from support.ssh_keys import make_key
from support.wait import wait_until

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_bare_machines_become_a_cluster_that_is_kept_running_and_let_go(sites):
    site = sites().boot_bare()
    ctl, login, w1, w2 = (site.hosts[name] for name in ("ctl", "login", "w1", "w2"))
    ctl.sh("pkill -x munged; rm /etc/munge/munge.key")
    assert ops(site.plan()) == ["create"]
    assert not (ctl.folder / "var/spool/sconverge").exists()
    site.apply()

    ran = site.run("exec", "--", "srun", "-N3", "-I60", "hostname").stdout
    assert sorted(ran.split()) == site.workers
    assert ctl.sh("stat -c %U /var/spool/slurmctld") == "slurm\n"
    keys = {host.sh("stat -c '%U %a' /etc/munge/munge.key; sha256sum /etc/munge/munge.key")
            for host in site.hosts.values()}
    assert len(keys) == 1 and keys.pop().startswith("munge 400\n")
    site.assert_converged()

    script = 'hostname; cat; printf "%s|" "$@"; exit 7'
    done = site.run("exec", "--", "sh", "-c", script, "sh", "a b", "$(id)", "'", "",
                    input="in\n", status=7)
    assert done.stdout == "login\nin\na b|$(id)|'||"

    job = site.submit("-w", "w1").wait_running()
    for host, daemon in ((w1, "slurmd"), (w2, "munged"), (login, "munged"), (ctl, "slurmctld")):
        host.sh(f"/etc/service stop {daemon}")
    # A reboot takes this folder away, and a plan's trial controller is not the real one.
    ctl.sh("rm -r /run/slurm && mkdir /run/sconverge-check.x && "
           "cp /bin/sleep /run/sconverge-check.x/slurmctld")
    ctl.start("/run/sconverge-check.x/slurmctld 600")
    assert set(ops(site.plan())) == {"restart"}
    site.apply_approved()
    assert site.reach(3) == site.workers
    site.run("exec", "--", "sinfo")

    daemons, confs = site.daemons(), site.confs()
    site.run("destroy", "--cluster", site.name, "--yes")
    assert (site.daemons(), site.confs()) == (daemons, confs)
    assert ops(site.plan()) == ["adopt"]
    job.finish()


@pytest.mark.long
def test_each_operation_after_adopting_loses_no_job(sites):
    site = sites(workers=4).boot_running()
    ctl = site.hosts["ctl"]
    by_hand = ctl.read("/etc/slurm/slurm.conf")
    ctl.sh("mv /etc/slurm/slurm.conf /srv && ln -s /srv/slurm.conf /etc/slurm")
    daemons = site.daemons()
    long_job = site.submit("-w", "w1").wait_running()

    def converge(*expected):
        assert sorted(set(ops(site.plan()))) == sorted(expected)
        site.apply()

    with Stream(site):
        assert step_of(site.apply_held(), "adopt")["hold"]["reason"] == "approval"
        assert not (ctl.folder / "var/spool/sconverge").exists()
        assert ops(site.plan()) == ["adopt"]
        site.adopt()
        assert (site.daemons(), site.confs()) == (daemons, {by_hand})
        site.assert_converged()

        site.spec["slurmConf"]["KillWait"] = 45
        site.spec["partitions"]["debug"] = {"nodes": "w[2-3]", "maxTime": "1:00:00"}
        converge("partition", "reconfigure")
        assert site.config()["KillWait"] == "45 sec"
        assert site.partitions()["debug"]["MaxTime"] == "01:00:00"
        assert site.confs() == {ctl.read("/srv/slurm.conf")}
        # From 23.11 a reconfigure starts every daemon anew. Before, only the first node's restarts.
        renewed = [name for name, pids in site.daemons().items() if pids != daemons[name]]
        if slurm_release() < (23, 11):
            assert len(renewed) == 1 and renewed[0] in site.workers
        else:
            assert renewed == ["ctl", *site.workers]
        assert ctl.sh("cat /var/spool/sconverge/adopted-*/slurm.conf") == by_hand

        site.spec["workers"] = 3
        del site.spec["partitions"]["debug"]
        converge("partition", "scale")
        assert sorted(site.nodes()) == ["w1", "w2", "w3"] and list(site.partitions()) == ["main"]
        assert not site.hosts["w4"].pid_of("slurmd")

        site.spec["volumes"] = {
            "data": {"type": "bind", "source": str(site.shared), "mount": "/mnt/data"}
        }
        site.spec["sshKeys"] = {"ops": make_key(site.folder / "ops")}
        site.spec["users"] = {"mei": {"uid": 3001}}
        converge("mount", "ssh-keys", "user")
        site.spec["workers"] = 4
        converge("scale")
        seen = site.exec("srun", "-N4", "-I60", "sh", "-c", "mountpoint -q /mnt/data && id -u mei")
        assert seen.split() == ["3001"] * 4
        long_job.finish()

        site.spec["policy"] = {"maxUnavailable": 2}
        site.spec["image"] = {"version": "2"}
        site.spec["hooks"] = {"image": f"echo $SCONVERGE_NODE >>{site.shared}/imaged"}
        del site.spec["volumes"]
        converge("image-update", "unmount")
        assert sorted((site.shared / "imaged").read_text().split()) == site.workers
    assert site.drained() == []
    site.assert_converged()


@pytest.mark.long
def test_hooks_power_hosts_on_and_off_as_they_scale(sites):
    site = sites()
    for name in ("ctl", "login"):
        site.hosts[name].power_on()
        site.hosts[name].wait_booted()
    log = site.shared / "log"
    with PowerSwitch(site) as switch:
        site.spec["workers"] = 1
        site.spec["scripts"] = {"lifecycle": f"echo lifecycle $(hostname) >>{log}"}
        site.spec["hooks"] = {
            name: f"cat >{site.shared}/step; echo {name} $SCONVERGE_NODE $(hostname) >>{log}\n"
                  + switch.line(position)
            for name, position in (("provision", "on"), ("release", "off"))
        }
        site.apply()
        assert log.read_text() == "provision w1 ctl\nlifecycle w1\n"

        site.spec["workers"] = 3
        site.apply()
        assert json.loads((site.shared / "step").read_text())["op"] == "scale"
        assert site.reach(3) == site.workers

        job = site.submit("-w", "w3").wait_running()
        site.spec["workers"] = 2
        assert step_of(site.apply_held(), "scale")["hold"]["reason"] == "jobs"
        job.finish()
        site.apply()
    assert [name for name in site.workers if site.hosts[name].process] == ["w1", "w2"]
    assert sorted(log.read_text().splitlines()) == [
        *(f"lifecycle {name}" for name in site.workers),
        *(f"provision {name} ctl" for name in site.workers),
        "release w3 ctl",
    ]
    site.assert_converged()


@pytest.mark.long
def test_one_machine_has_every_role_and_a_worker_is_reached_by_its_address(sites):
    site = sites(workers=1).boot_bare()
    w1 = site.hosts["w1"]
    del site.spec["hosts"], site.spec["workers"]
    site.spec["provider"].update(login="ctl", ssh={"knownHosts": f"{w1.address} {w1.host_key}\n"})
    site.spec["nodeSets"] = {
        "head": {"hosts": "ctl"},
        "far": {"hosts": "far1", "nodeConf": {"NodeAddr": w1.address, "NodeHostname": "w1"}},
    }
    site.spec["volumes"] = {"fast": {"type": "tmpfs", "mount": "/mnt/fast"}}
    site.spec["sshKeys"] = {"ops": make_key(site.folder / "ops")}
    site.apply()
    assert site.reach(2) == ["ctl", "far1"]
    site.exec("srun", "-N2", "-I60", "mountpoint", "/mnt/fast")
    assert site.can_log_in("ctl", "ops") and not site.can_log_in("w1", "ops")

    job = site.submit("-w", "ctl").wait_running()
    del site.spec["nodeSets"]["far"]
    site.apply()
    assert not w1.pid_of("slurmd") and list(site.nodes()) == ["ctl"]
    job.finish()
    site.assert_converged()

    # A login node's slurmd starts when it joins, and not before.
    site.spec["provider"]["login"] = ["ctl", "login"]
    site.spec["nodeSets"]["head"]["hosts"] = ["ctl", "login"]
    planned = ops(site.plan())
    assert "scale" in planned and "restart" not in planned


@pytest.mark.long
def test_a_backup_controller_gets_each_change_and_can_take_over(sites):
    site = sites(workers=1, more=["spare"]).boot_bare()
    ctl, spare = site.hosts["ctl"], site.hosts["spare"]
    (site.shared / "state").mkdir()
    for host in (ctl, spare):
        host.sh(f"mkdir /srv/state && mount --bind {site.shared}/state /srv/state && "
                "chown slurm /srv/state")
    site.spec["provider"]["controller"] = ["ctl", "spare"]
    site.spec["slurmConf"].update(StateSaveLocation="/srv/state", SlurmctldTimeout=10)

    def wait_for_both():
        wait_until(lambda: ctl.sh("scontrol ping || true").count("is UP") == 2, "both answer")

    site.apply()
    wait_for_both()

    job = site.submit().wait_running()
    site.spec["partitions"]["main"]["maxTime"] = "2:00:00"
    site.apply()
    assert len(site.confs()) == 1 and spare.read("/var/log/slurm/slurmctld.log")
    site.assert_converged()
    site.spec["provider"]["controller"] = ["spare", "ctl"]
    assert "ctl has a primary controller's records" in said(site.apply(status=1))
    site.spec["provider"]["controller"] = ["ctl", "spare"]

    wait_for_both()
    site.exec("scontrol", "takeover")
    wait_until(lambda: not ctl.pid_of("slurmctld"), "the primary has stopped")
    assert site.partitions()["main"]["MaxTime"] == "02:00:00"
    assert step_of(site.plan(), "restart")["nodes"] == ["ctl"]
    site.scontrol("create PartitionName=byhand Nodes=ALL")
    other = site.submit("-p", "byhand").wait_running()
    site.apply_approved(status=3, timeout="0")
    wait_for_both()
    assert "state_up to 1 for partition main" in spare.read("/var/log/slurm/slurmctld.log")
    assert site.partitions()["main"]["State"] == "UP"
    other.finish()
    site.apply()
    assert "-R" not in ctl.sh("pgrep -a slurmctld"), "the site's own command has not started it"
    job.finish()


def test_configless_workers_are_never_logged_in_to(sites):
    site = sites().boot_running(configless=True)
    site.spec["provider"]["manage"] = "controller"
    site.spec["slurmConf"]["SlurmctldParameters"] = "enable_configless"
    assert ops(site.plan()) == ["adopt"]
    site.adopt()
    job = site.submit("-w", "w1").wait_running()

    site.spec["slurmConf"]["KillWait"] = 45
    site.spec["workers"] = 2
    site.apply()
    pushed = "/var/spool/slurmd/conf-cache/slurm.conf"
    wait_until(lambda: "KillWait=45" in site.hosts["w1"].read(pushed), "w1 has the new file")
    assert site.reach(2) == ["w1", "w2"]
    job.finish()
    site.assert_converged()
    for name in site.workers:
        assert "Accepted" not in site.hosts[name].read("/var/log/sshd.log")
    for name in ("login", *site.workers):
        assert not (site.hosts[name].folder / "etc/slurm/slurm.conf").exists()


def test_a_new_node_starts_only_after_the_others_have_learnt_of_it(sites):
    site = sites(workers=3).boot_bare()
    site.spec["workers"] = 2
    site.apply()
    log = site.shared / "restarts"
    commands = site.spec["provider"]["commands"]
    commands["restartWorker"] += f" && hostname >>{log}"
    site.spec["workers"] = 3
    site.apply()
    assert log.read_text().split()[-1] == "w3" and site.reach(3) == site.workers
