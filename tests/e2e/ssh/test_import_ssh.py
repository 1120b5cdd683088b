"""From a running cluster to a spec whose plan is the adoption alone."""

import shlex

import pytest
import yaml

from support.accounting import USES_SLURMDBD, install_database
from support.processes import said
from support.reservations import reservations
from support.slurm import require_release, slurm_release
from support.ssh import CGROUP_CONF, COMMANDS, take_over
from support.ssh_keys import make_key
from support.wait import wait_until

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_an_imported_cluster_is_adopted_under_a_job_and_then_changed(sites):
    site = sites().boot_running()
    for host in site.hosts.values():
        host.sh("echo '# asked for by the lab' >>/etc/slurm/slurm.conf")
    site.exec("scontrol", "reconfigure")
    site.exec("scontrol", "create", "PartitionName=adhoc", "Nodes=w[1-2]", "MaxTime=30")
    job = site.submit("-p", "adhoc").wait_running()
    for name, host in site.hosts.items():
        host.put("/etc/slurm/gres.conf", f"# for {name} alone\n")
        host.put("/etc/slurm/plugstack.conf", "# everyone's\n")
    daemons = [site.hosts["ctl"].pid_of("slurmctld"), site.hosts["w1"].pid_of("slurmd")]
    by_hand = site.hosts["ctl"].sh("cat /etc/slurm/slurm.conf")

    done = take_over(site, "--ssh", "ctl", "--login-nodes", "login")
    assert site.spec["slurmVersion"] == "{}.{:02}".format(*slurm_release())
    assert site.spec["files"]["cgroup.conf"] == CGROUP_CONF
    assert "gres.conf" not in site.spec["files"]
    assert sorted(site.spec["partitions"]) == ["adhoc", "main"]
    for told in ("gres.conf is left out", "changed with scontrol", "provider.commands"):
        assert told in done.stderr
    assert "# asked for by the lab\n" in done.stdout

    site.apply_held()
    site.adopt()
    assert daemons == [site.hosts["ctl"].pid_of("slurmctld"), site.hosts["w1"].pid_of("slurmd")]
    assert site.hosts["ctl"].sh("cat /var/spool/sconverge/adopted-*/slurm.conf") == by_hand
    site.assert_converged()

    site.spec["slurmConf"]["KillWait"] = "45"
    del site.spec["files"]["plugstack.conf"]
    site.apply()
    assert site.config()["KillWait"] == "45 sec"
    assert "plugstack.conf" not in site.hosts["w2"].sh("ls /etc/slurm").split()
    assert site.hosts["w2"].sh("cat /etc/slurm/gres.conf") == "# for w2 alone\n"
    job.finish()
    site.assert_converged()


@pytest.mark.long
def test_accounts_qos_and_reservations_are_imported_and_then_ours(sites):
    site = sites(workers=2).boot_running()
    ctl = site.hosts["ctl"]
    site.scontrol("create ReservationName=spare NodeCnt=1 Users=root StartTime=now Duration=30")
    install_database(ctl)
    state = site.config()["StateSaveLocation"]
    keys = {**USES_SLURMDBD, "AccountingStorageTRES": "gres/gpu,gres/gpu:a100", "GresTypes": "gpu"}
    for host in site.hosts.values():
        host.sh(f"printf '%s\\n' {' '.join(map('='.join, keys.items()))} >>/etc/slurm/slurm.conf")
    # Slurm 24.11 would not start with the cluster id that it made up while it had no slurmdbd.
    ctl.sh(f"rm {state}/clustername")
    ctl.sh(COMMANDS["restartController"])
    wait_until(lambda: "a100" in site.exec("sacctmgr", "-nP", "show", "tres"), "it registers")
    for words in [
        "add qos short Priority=10 MaxWall=60 MaxTRESPerUser=mem=10G PreemptExemptTime=0:90",
        "add account physics Fairshare=40 'Description=Stars: near and far' QOS+=short",
        "add account astro Parent=physics GrpTRES=cpu=64,gres/gpu:a100=2 MaxJobs=20",
        "add user mei Account=astro MaxJobs=10 AdminLevel=operator",
        "add user mei Account=physics Fairshare=parent",
        "add user ravi Account=astro Partition=main MaxWall=2-0",
        "add coordinator Account=physics Names=mei",
    ]:
        site.exec("sacctmgr", "-i", *shlex.split(words))
    for words in [
        "course Nodes=w1 Accounts=astro StartTime=now+3600 Duration=90 Flags=weekly",
        "upkeep Nodes=ALL Users=root StartTime=now+2days Duration=60 Flags=maint,ignore_jobs",
        "floating Nodes=w2 Users=root StartTime=now+9days Duration=5 Flags=time_float,overlap",
    ]:
        site.exec("scontrol", "create", *f"ReservationName={words}".split())

    done = take_over(site, "--ssh", "ctl")
    assert "left out reservation floating" in done.stderr
    assert sorted(site.spec["slurmReservations"]) == ["course", "spare", "upkeep"]
    records = site.spec["accounting"]
    assert records["users"] == {"mei": {"adminLevel": "operator", "defaultAccount": "astro"}}
    assert records["accounts"]["astro"]["grpTRES"] == {"cpu": "64", "gres/gpu:a100": "2"}

    # A dump of the same database gives the same records.
    ctl.sh("sacctmgr dump campus File=/tmp/dump.cfg")
    (site.repo / "dump.cfg").write_text(ctl.read("/tmp/dump.cfg"))
    dumped = yaml.load(site.run("import", "--file", "dump.cfg").stdout, yaml.BaseLoader)
    assert {"qos": records["qos"], **dumped["accounting"]} == records

    site.adopt()
    site.assert_converged()
    del site.spec["slurmReservations"]["course"], records["accounts"]["astro"]["maxJobs"]
    site.apply()
    assert sorted(reservations(site)) == ["floating", "spare", "upkeep"]
    assert site.exec(*"sacctmgr -nP show assoc user=ravi format=user,maxjobs".split()) == "ravi|"

    # Once we have let go of the cluster they are the site's, and a later spec need not have them.
    site.run("destroy", "--cluster", site.name, "--yes")
    site.spec["accounting"] = {"qos": records["qos"]}
    del site.spec["slurmReservations"]
    site.adopt()
    site.assert_converged()
    assert sorted(reservations(site)) == ["floating", "spare", "upkeep"]
    assert site.exec(*"sacctmgr -nP show assoc user=ravi format=account".split()) == "astro"


@pytest.mark.long
def test_no_host_loses_a_prolog_that_slurm_still_names(sites):
    site = sites(workers=1).boot_running()
    site.spec["scripts"] = {"prolog": "#!/usr/bin/env sh\n"}
    site.spec["sshKeys"] = {"ops": make_key(site.folder / "ops")}
    site.adopt()
    prolog = site.config()["Prolog"]
    del site.spec["scripts"]
    site.spec["slurmConf"]["Prolog"] = prolog
    assert f"Prolog names {prolog}, which the spec drops" in said(site.apply(status=1))
    site.spec["slurmConf"]["Prolog"] = prolog + ".typo"
    assert "which is no program on w1" in said(site.apply(status=1))

    # Once we have let go of the cluster it is the site's file, though w1 still lists it as ours.
    site.run("destroy", "--cluster", site.name, "--yes")
    told = site.run("import", "--ssh", "ctl", "--login-nodes", "login").stderr
    assert "login has sshKeys from an earlier spec" in told
    take_over(site, "--ssh", "ctl")
    site.adopt()
    site.spec["slurmConf"]["KillWait"] = "45"
    site.apply()
    assert site.config()["Prolog"] == prolog and site.reach(1) == ["w1"]


def test_a_configless_cluster_is_imported_through_sudo(sites):
    site = sites(workers=2).boot_running(configless=True)
    site.hosts["ctl"].sh(
        "useradd -m -p '*' deploy && cp -r /root/.ssh /home/deploy && chown -R deploy /home/deploy"
        " && echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy"
    )
    take_over(site, "--ssh", "deploy@ctl")
    assert site.spec["provider"]["manage"] == "controller"
    assert site.spec["provider"]["ssh"] == {"user": "deploy", "sudo": "true"}

    assert "does not run on w1" in site.run("import", "--ssh", "w1", status=1).stderr
    wrong = site.run("import", "--ssh", "ctl", "--conf-dir", "/opt/slurm", status=1)
    assert "/opt/slurm/slurm.conf" in wrong.stderr and not wrong.stdout


TOPOLOGY = """\
- topology: fabric
  cluster_default: true
  tree:
    switches:
      - switch: {switch}
        nodes: w[1-2]
"""


def test_the_files_and_keys_of_a_current_slurm_are_imported_and_changed(sites):
    require_release((26, 5), "Exclusive and PowerAction exist")
    site = sites(workers=2).boot_running()
    ctl = site.hosts["ctl"]
    for host in site.hosts.values():
        host.put("/etc/slurm/topology.yaml", TOPOLOGY.format(switch="old"))
        host.put("/etc/slurm/acct_gather.conf", "# ProfileInfluxDBPass=hunter2\n")
        host.sh("printf '%s\\n' 'PartitionName=own Nodes=w1 Exclusive=USER' "
                "'PowerAction=off Location=slurmctld Program=/bin/true' >>/etc/slurm/slurm.conf")
    ctl.put("/etc/slurm/slurmdbd.conf", "StoragePass=hunter2\n")
    ctl.put("/etc/slurm/notes.txt", "\n")
    site.hosts["w2"].put("/etc/slurm/gres.conf", "# w2's own\n")
    site.exec("scontrol", "reconfigure")
    assert "SwitchName=old" in ctl.sh("scontrol show topology")

    done = take_over(site, "--ssh", "ctl", "--login-nodes", "login")
    assert site.spec["files"]["topology.yaml"] == TOPOLOGY.format(switch="old")
    assert "hunter2" not in done.stdout + done.stderr
    for told in ("acct_gather.conf is left out, and left alone: it seems to hold a password",
                 "gres.conf is left out, and left alone: w2 has it, but the controller does not",
                 "slurmdbd.conf is left out", "notes.txt"):
        assert told in done.stderr
    site.adopt()
    site.assert_converged()

    site.spec["files"]["topology.yaml"] = TOPOLOGY.format(switch="new")
    site.spec["slurmConf"]["KillWait"] = "45"
    site.apply()
    assert "SwitchName=new" in ctl.sh("scontrol show topology")
    assert "switch: new" in site.hosts["w2"].sh("cat /etc/slurm/topology.yaml")
    assert "Exclusive=USER" in ctl.sh("scontrol show partition own")
    assert "PowerAction=off Location=slurmctld" in ctl.sh("cat /etc/slurm/slurm.conf")
    site.assert_converged()

    # With a slurmVersion after our table, it is the cluster's own Slurm that refuses a key.
    site.spec["slurmVersion"] = "99.05"
    site.spec["slurmConf"]["NovelKey"] = "1"
    site.run("validate")
    assert "unrecognized key: NovelKey" in said(site.apply(status=1))
    assert "NovelKey" not in ctl.sh("cat /etc/slurm/slurm.conf")
