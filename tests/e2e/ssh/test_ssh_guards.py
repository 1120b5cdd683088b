"""What the `ssh` provider must leave alone, and must not report as done."""

import json

import pytest

from support.git import commit
from support.hooks import Gate
from support.plans import step_of
from support.processes import said
from support.ssh import COMMANDS
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def test_a_misspelt_name_leaves_nothing_behind(sites, serve):
    site = sites(workers=1).boot_running()
    site.adopt()
    mark = site.hosts["ctl"].sh("cat /var/spool/sconverge/cluster")

    def listed():
        clusters = json.loads(site.run("status", "--format=json").stdout)["clusters"]
        return {cluster["name"]: cluster["status"] for cluster in clusters}

    site.spec["name"] = "campsu"
    service = serve(site)
    service.wait_log("is the controller of the cluster named campus")
    service.wait(lambda: listed().get("campsu") == "failed", "the wrong name is listed")
    site.spec["name"] = "campus"
    commit(site)
    service.wait(lambda: listed() == {"campus": "converged"}, "only the right name is listed")
    service.stop()

    assert "nothing to destroy" in site.run("destroy", "--cluster=campsu", "--yes").stdout
    assert listed() == {"campsu": "absent", "campus": "converged"}
    assert site.hosts["ctl"].sh("cat /var/spool/sconverge/cluster") == mark
    site.assert_converged()


@pytest.mark.long
def test_a_machine_of_another_cluster_is_not_taken_in(sites):
    site = sites(workers=1, more=["w2"]).boot_running()
    site.adopt()
    w2 = site.hosts["w2"]
    theirs = ("ClusterName=other\nSlurmctldHost=nowhere(127.0.0.1)\n"
              "ProctrackType=proctrack/linuxproc\nNodeName=w2\nPartitionName=theirs Nodes=w2\n")
    w2.put("/etc/slurm/slurm.conf", theirs)
    w2.write_munge_key("the key of some other cluster's machines")
    # That cluster is sconverge's too.
    w2.write("/var/spool/sconverge/ready", "")
    w2.sh("/etc/service restart slurmd")
    slurmd = wait_until(lambda: w2.sh("cat /run/slurmd.pid || true").strip(), "their slurmd runs")
    key = w2.read("/etc/munge/munge.key")
    log = site.shared / "log"
    site.spec["hooks"] = {"release": f"echo release $SCONVERGE_NODE >>{log}"}
    site.spec["scripts"] = {"lifecycle": f"echo lifecycle $SCONVERGE_NODE >>{log}"}
    site.spec.update(hosts="w[1-2]", workers=2)
    assert "runs Slurm for the cluster other" in said(site.apply(status=1))

    # Neither taking the slip back touches it, nor the same slip in `login`.
    site.spec["workers"] = 1
    site.spec["provider"]["login"] = ["login", "w2"]
    assert "runs Slurm for the cluster other" in site.apply_held()["steps"][0]["hold"]["detail"]
    site.spec["provider"]["login"] = "login"
    site.apply()
    assert (w2.read("/etc/slurm/slurm.conf"), w2.read("/etc/munge/munge.key")) == (theirs, key)
    assert w2.pid_of("slurmd") == slurmd and not log.exists()

    w2.sh("/etc/service stop slurmd")
    site.spec["workers"] = 2
    site.apply()
    assert w2.read("/var/spool/sconverge/replaced/slurm.conf") == theirs

    # Nor is a machine in use taken in under a new name, or released under its old one.
    job = site.submit("-w", "w2").wait_running()
    slurmd = w2.pid_of("slurmd")
    del site.spec["hosts"], site.spec["workers"]
    site.spec["nodeSets"] = {
        "workers": {"hosts": "w1"}, "gpu": {"hosts": "gpu1", "nodeConf": {"NodeHostname": "w2"}},
    }
    assert "gpu1 is the machine that Slurm has as w2" in said(site.apply(status=1, timeout="0"))
    assert w2.pid_of("slurmd") == slurmd
    job.finish()
    site.apply()
    assert site.reach(2) == ["gpu1", "w1"]
    assert log.read_text() == "lifecycle w2\nlifecycle gpu1\n"


@pytest.mark.long
def test_what_a_site_had_before_us_is_not_hidden_or_moved(sites):
    site = sites(workers=2).boot_running()
    site.spec["provider"]["confDir"] = "/etc/slurm-llnl"
    assert "set provider.confDir" in said(site.apply(status=1))
    del site.spec["provider"]["confDir"]
    site.adopt()

    w2 = site.hosts["w2"]
    w2.sh("mkdir -p /mnt/data && echo mine >/mnt/data/f")
    job = site.submit("-w", "w2").wait_running()
    provider = site.spec["provider"]
    site.spec["provider"] = {**provider, "confDir": "/etc/slurm-llnl"}
    assert "slurmctld reads /etc/slurm/slurm.conf" in said(site.apply(status=1))
    site.spec["provider"] = {**provider, "controller": "login"}
    assert "slurmctld runs on ctl, not on login" in said(site.apply(status=1))
    site.spec["provider"] = provider
    ctl = site.hosts["ctl"]
    ctl.sh("/etc/service stop slurmctld && mount -t tmpfs empty /var/spool/slurmctld")
    assert "has no saved state in /var/spool/slurmctld" in said(site.apply(status=1))
    ctl.sh("umount /var/spool/slurmctld")
    site.apply_approved()

    site.spec["volumes"] = {"data": {"type": "tmpfs", "mount": "/mnt/data"}}
    step = step_of(site.apply_held(), "mount")
    assert (step["nodes"], step["impact"], step["hold"]["reason"]) == (["w2"], "jobs", "jobs")
    assert w2.read("/mnt/data/f") == "mine\n"
    job.finish()
    site.spec["volumes"]["odd"] = {"type": "tmpfs", "mount": "/mnt/it's \"odd\" #1"}
    site.apply()
    w2.sh("mountpoint /mnt/data && mountpoint /mnt/it*")
    site.assert_converged()
    data, odd = sorted(w2.read("/etc/fstab").splitlines(keepends=True))
    assert " /mnt/it's\\040" in odd
    site.spec["volumes"]["odd"]["mount"] = "/mnt/data 2"
    site.apply("--approve", site.plan()["digest"])
    w2.sh("mountpoint /mnt/data && mountpoint '/mnt/data 2' && ! mountpoint /mnt/it*")
    lines = w2.read("/etc/fstab").splitlines(keepends=True)
    assert len(lines) == 2 and data in lines and odd not in lines

    w2.sh("groupadd -g 3001 mei && useradd -M -u 3001 -g 3001 -d /srv/mei mei")
    site.spec["users"] = {"mei": {"uid": 3001}}
    assert "has the gid and home 3001:/srv/mei" in said(site.apply(status=1))
    assert ":/srv/mei:" in w2.sh("getent passwd mei")


@pytest.mark.long
def test_a_load_that_fails_leaves_nothing_behind(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    site.spec["partitions"]["main"]["maxTime"] = 60
    visits = site.folder / "visits"
    site.wrap("ssh", f'exec $real "$@" < <(tee -a {visits})', "/bin/bash")
    assert "MaxTime" in site.apply().stdout
    # One that no node reads takes a look, the files, and the look that shows it done.
    assert visits.read_text().count("\nHOST=w1\n") == 3
    ctl, w1 = site.hosts["ctl"], site.hosts["w1"]
    w1.put("/etc/slurm/gres.conf", "# this node's own\n")
    controller = ctl.pid_of("slurmctld")

    site.spec["provider"]["commands"] = {**COMMANDS, "restartController": "false"}
    site.run("restart", "--all", status=1)
    site.assert_converged()
    site.spec["files"]["gres.conf"] = "# everyone's\n"
    site.spec["slurmConf"]["SlurmctldPidFile"] = "/run/slurm/moved.pid"
    assert "the old ones are back" in said(site.apply(status=1))
    ctl.sh("test ! -e /etc/slurm/gres.conf")
    assert w1.read("/etc/slurm/gres.conf") == "# this node's own\n"
    assert ctl.pid_of("slurmctld") == controller and site.drained() == []

    site.spec["provider"]["commands"] = COMMANDS
    site.apply()
    assert w1.read("/etc/slurm/gres.conf") == "# everyone's\n"
    del site.spec["files"]["gres.conf"]
    site.apply()
    assert w1.read("/etc/slurm/gres.conf") == "# this node's own\n"

    site.spec["provider"]["commands"] = {**COMMANDS, "restartWorker": "true"}
    done = site.run("restart", "--nodes=w1", status=1)
    assert "left the old slurmd running" in said(done)


@pytest.mark.long
def test_no_node_command_opens_a_node_whose_image_failed(sites):
    site = sites(workers=2).boot_running()
    site.spec.update(image={"version": "v1"}, hooks={"image": "exit 1"})
    site.adopt()
    site.spec["image"] = {"version": "v2"}
    site.apply(status=1)
    (failed,) = site.drained()
    site.run("restart", "--nodes=ALL")
    assert "half changed" in said(site.run("resume", "--nodes", failed, status=1))
    assert site.drained() == [failed]
    site.spec["image"] = {"version": "v1"}
    assert step_of(site.plan(), "image-update")["nodes"] == [failed]

    # Nor does an image that lacks the site's prolog pass.
    for name in site.workers:
        site.hosts[name].sh(f"ln -s {site.shared}/prolog /srv/prolog")
    (site.shared / "prolog").symlink_to("/bin/true")
    site.spec["slurmConf"]["Prolog"] = "/srv/prolog"
    site.spec["hooks"]["image"] = f"rm -f {site.shared}/prolog"
    assert f"no program on {failed}" in said(site.apply(status=1))
    assert site.drained() == [failed]


def test_a_slurmd_that_took_the_new_files_though_its_restart_failed_goes_back_with_them(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    fails_once = f"{COMMANDS['restartWorker']} && ! mkdir /etc/failed 2>/dev/null"
    site.spec["provider"]["commands"] = {**COMMANDS, "restartWorker": fails_once}
    site.spec["scripts"] = {"prolog": "#!/bin/sh\n"}
    assert "so its old ones are back" in said(site.apply(status=1))
    site.exec("timeout", "60", "srun", "-D/", "true")
    assert site.drained() == []


def test_a_slurmd_that_starts_during_a_load_that_fails_goes_back_with_the_files(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    ctl, w2, loading = site.hosts["ctl"], site.hosts["w2"], Gate(site, "loading")
    ctl.sh("mount -t tmpfs programs /usr/local/bin")
    ctl.put("/usr/local/bin/scontrol", f"""#!/bin/sh
        [ "$1" != reconfigure ] || {{ {loading.line}; exit 1; }}
        exec /usr/bin/scontrol "$@"
        """)
    ctl.sh("chmod +x /usr/local/bin/scontrol")
    site.spec["scripts"] = {"prolog": "#!/bin/sh\n"}
    applying = site.start("apply", "--yes")
    loading.wait_reached()
    w2.sh(f"grep -q ^Prolog= /etc/slurm/slurm.conf && {COMMANDS['restartWorker']}")
    wait_until(lambda: w2.sh("scontrol show slurmd || :"), "w2's slurmd has read the new files")
    loading.let_go()
    assert applying.wait(timeout=120) == 1
    site.exec("timeout", "60", "srun", "-D/", "-N2", "true")
    assert site.drained() == [] and len(site.confs()) == 1
