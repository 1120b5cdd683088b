"""The `ssh` provider when hosts, links, files and images fail."""

import re

import pytest

from support.hooks import Gate, PowerSwitch
from support.jobs import Stream
from support.processes import run, said
from support.ssh import COMMANDS
from support.wait import wait_until

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_a_worker_that_is_off_takes_no_job_until_it_has_caught_up(sites):
    site = sites().boot_running()
    site.adopt()
    w3 = site.hosts["w3"]
    w3.power_off()
    of_users = '[ "$SLURM_JOB_PARTITION" = sconverge-check ] ||'
    site.spec["scripts"] = {"prolog": f"#!/bin/sh\n{of_users} hostname >>{site.shared}/prologs\n"}
    site.spec["volumes"] = {"fast": {"type": "tmpfs", "mount": "/mnt/fast"}}
    held = site.apply_held()["steps"]
    assert [(step["nodes"], step["hold"]["reason"]) for step in held] == [(["w3"], "unreachable")]
    assert site.reach(2) == ["w1", "w2"] and len(site.confs()) == 1

    w3.power_on()
    w3.wait_booted()
    job = site.submit("-w", "w3")
    wait_until(lambda: job.show()["Reason"] != "None", "the scheduler has looked at the job")
    assert job.state() == "PENDING" and site.drained() == ["w3"] and len(site.confs()) == 2

    site.apply()
    job.wait_running().finish()
    assert sorted((site.shared / "prologs").read_text().split()) == site.workers
    w3.sh("mountpoint /mnt/fast")
    assert site.drained() == [] and len(site.confs()) == 1
    site.assert_converged()


@pytest.mark.long
def test_each_host_has_all_files_before_the_one_reconfigure_or_is_drained_and_named(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    ctl, login, w1, w2 = site.hosts.values()
    gate, loads = Gate(site, "reconfigure"), site.shared / "loads"
    ctl.put("/srv/wrapper", f"""#!/bin/sh
        [ "$1" != reconfigure ] || {{ echo load >>{loads}; {gate.line}; }}
        exec /srv/scontrol "$@"
    """)
    ctl.sh("cp /usr/bin/scontrol /srv && chmod 755 /srv/wrapper && "
           "mount --bind /srv/wrapper /usr/bin/scontrol")
    w2.sh("mount --bind -o ro /etc/slurm /etc/slurm")

    site.spec["slurmConf"]["KillWait"] = 45
    site.spec["files"].update({"a.txt": "first\n", "z.txt": "last\n"})
    applying = site.start("apply", "--yes", "--timeout=0")
    gate.wait_reached()
    for host in ctl, login, w1:
        assert host.sh("cd /etc/slurm && cat a.txt z.txt && grep ^KillWait slurm.conf") == (
            "first\nlast\nKillWait=45\n")
    assert site.config()["KillWait"] == "30 sec" and site.drained() == ["w2"]
    gate.let_go()
    output = applying.communicate(timeout=240)[0]
    assert applying.returncode == 1 and "w2: " in output and "Read-only file system" in output
    assert site.config()["KillWait"] == "45 sec" and site.drained() == ["w2"]

    w2.sh("umount /etc/slurm")
    site.apply()
    assert w2.read("/etc/slurm/z.txt") == "last\n" and site.drained() == []
    assert loads.read_text() == "load\n"


def kill_apply_as_it_restarts_slurmd(site):
    restarting = Gate(site, "restarting")
    site.spec["provider"]["commands"] = {**COMMANDS, "restartWorker": restarting.line}
    first = site.start("apply", "--yes")
    restarting.wait_reached()
    first.kill()
    first.wait()
    site.spec["provider"]["commands"] = COMMANDS


def test_a_killed_catch_up_leaves_no_old_slurmd_and_no_pause(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    w1 = site.hosts["w1"]
    slurmd = w1.pid_of("slurmd")
    w1.sh("echo '# behind' >>/etc/slurm/slurm.conf")
    kill_apply_as_it_restarts_slurmd(site)
    assert len(site.confs()) == 1 and site.partitions()["main"]["State"] == "DOWN"

    # A drained node restarts with no pause of its own, whose end would end the first one too.
    site.scontrol("update NodeName=w1 State=DRAIN Reason=fans")
    site.apply()
    assert w1.pid_of("slurmd") != slurmd and site.partitions()["main"]["State"] == "UP"
    site.assert_converged()


def test_after_a_kill_a_new_node_still_starts_last(sites):
    site = sites(workers=3).boot_bare()
    site.spec["workers"] = 2
    site.apply()
    site.spec["workers"] = 3
    kill_apply_as_it_restarts_slurmd(site)
    assert list(site.nodes()) == site.workers and not site.hosts["w3"].pid_of("slurmd")

    log = site.shared / "restarts"
    site.spec["provider"]["commands"] = {
        **COMMANDS, "restartWorker": f"{COMMANDS['restartWorker']} && hostname >>{log}"}
    site.apply()
    assert log.read_text().split().index("w3") == len(log.read_text().split()) - 1
    assert site.reach(3) == site.workers


@pytest.mark.long
def test_a_node_joins_only_with_the_new_files_and_without_its_old_slurmd(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    w2 = site.hosts["w2"]
    old_conf = w2.read("/etc/slurm/slurm.conf")
    site.spec.update(hosts="w[1-2]", workers=1)
    site.apply()
    w2.put("/etc/slurm/slurm.conf", old_conf + "SelectType=select/cons_res\n")
    site.hosts["w1"].sh("cp /bin/true /srv/epilog")
    site.spec["slurmConf"]["Epilog"] = "/srv/epilog"
    site.spec["workers"] = 2
    assert "/srv/epilog, which is no program on w2" in said(site.apply(status=1))

    w2.sh("cp /bin/true /srv/epilog")
    w2.sh("/etc/service restart slurmd && mount --bind -o ro /etc/slurm /etc/slurm")
    assert "Read-only file system" in said(site.apply(status=1))
    assert list(site.nodes()) == ["w1"]

    w2.sh("umount /etc/slurm")
    kill_apply_as_it_restarts_slurmd(site)
    assert list(site.nodes()) == ["w1", "w2"] and not w2.sh("pgrep -x slurmd || true")

    site.apply()
    assert site.reach(2) == ["w1", "w2"]


@pytest.mark.long
def test_files_that_slurm_refuses_leave_the_controller_up(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    good = site.spec["slurmConf"]
    daemons, confs = site.daemons(), site.confs()
    job = site.submit().wait_running()

    # Slurm would load each of these, and then drain nodes or fail jobs.
    site.hosts["w1"].sh("cp /bin/true /srv/prolog")
    spec = site.spec
    truthful = {key: value for key, value in good.items() if key != "SlurmdParameters"}
    for change, problem in (
        ({"slurmConf": {**good, "Prolog": "/srv/prolog"}}, "no program on w2"),
        ({"slurmConf": {**good, "PrologSlurmctld": "/srv/prolog"}}, "no program on ctl"),
        ({"scripts": {"prolog": "#!/usr/bin/env nonesuch"}}, "names nonesuch, which is no program"),
        ({"slurmConf": {**good, "Epilog": "/etc/slurm/tidy"},
          "files": {**spec["files"], "tidy": "true"}}, "has no #! line"),
        ({"slurmConf": truthful, "plan": {"cpus": 4, "memory": "900T"}}, "MiB of memory"),
    ):
        site.spec = {**spec, **change}
        assert problem in said(site.apply(status=1))
    site.spec = spec

    with Stream(site):
        for key, name in (("SchedulerType", "sched/backfil"), ("TaskPlugin", "task/afinity")):
            site.spec["slurmConf"] = {**good, key: name}
            done = site.apply(status=1)
            assert name in said(done)
            assert (site.daemons(), site.confs(), site.drained()) == (daemons, confs, [])

        # A trial controller writes no log of the site's, so only the real one fails on this.
        site.spec["slurmConf"] = dict(good, SlurmSchedLogFile="/srv/no/log", SlurmSchedLogLevel=1)
        done = site.apply(status=1)
        assert "/srv/no/log" in said(done).partition("the old ones are back")[2]
        assert site.confs() == confs and site.drained() == []

        site.spec["slurmConf"] = {**good, "KillWait": 45}
        site.apply()
    job.finish()
    site.assert_converged()


@pytest.mark.long
def test_a_second_writer_is_refused_and_a_cut_link_frees_the_lock(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    ctl = site.hosts["ctl"]
    job = site.submit("-w", "w1").wait_running()
    swapped, go = site.shared / "swapped", site.shared / "go"
    pause = f"touch {swapped}; until [ -e {go} ]; do sleep 0.05; done; "
    site.spec["provider"]["commands"] = {
        **COMMANDS, "restartController": pause + COMMANDS["restartController"]
    }
    site.spec["slurmConf"]["SlurmctldPidFile"] = "/run/slurm/moved.pid"
    first = site.start("apply", "--yes")
    wait_until(swapped.exists, "the files are swapped, and not yet loaded")

    elsewhere = f"--state-dir={site.folder}/other-state"
    done = site.apply(elsewhere, status=1)
    assert "ctl is locked by root@" in said(done)
    assert f"(process {first.pid})" in said(done)
    site.run("plan", elsewhere)
    # Whoever can open the file can hold the lock.
    assert ctl.sh("stat -c %a /run/sconverge.lock") == "600\n"

    route = ["ip", "-n", site.network.hub, "route"]
    run(*route, "add", "blackhole", ctl.address)
    first.kill()
    first.wait()
    go.touch()
    wait_until(lambda: ctl.sh("flock -n /run/sconverge.lock echo free || true"), "the lock is free")
    ctl.sh("flock -w 240 /var/spool/sconverge/tasks/load+.lock true")
    config = site.config()
    assert (config["SlurmctldPidFile"], config["HASH_VAL"]) == ("/run/slurm/moved.pid", "Match")

    run(*route, "del", "blackhole", ctl.address)
    site.apply(elsewhere)

    # A script of one writer arrives only after the next has had the lock.
    late = site.shared / "late"
    ssh = site.wrap("ssh", f'case $* in *"ctl "*"sh -s"*) tee {late} | $real "$@" ;; '
                           '*) exec $real "$@" ;; esac')
    site.apply()
    ssh.unlink()
    ctl.sh(f"sh -s <{late}")
    site.apply()
    assert "our lock has passed to" in ctl.sh(f"! sh -s <{late} 2>&1")
    # Or only after a reboot, which empties /run.
    assert "our lock is gone" in ctl.sh(f"rm /run/sconverge.lock; ! sh -s <{late} 2>&1")
    job.finish()
    assert site.reach(2) == site.workers and len(site.confs()) == 1
    site.assert_converged()


@pytest.mark.long
def test_a_broken_image_stops_within_the_budget_and_a_corrected_one_finishes(sites):
    site = sites(workers=4).boot_running()
    site.spec.update(image={"version": "1"}, hooks={"image": "false"})
    site.spec["policy"] = {"maxUnavailable": 1}
    site.adopt()
    images = site.shared / "images"
    images.mkdir()

    def imaged():
        return {path.name: path.read_text().strip() for path in images.iterdir()}

    with PowerSwitch(site) as switch, Stream(site) as stream:
        site.spec["hooks"] = {
            "image": f"echo $SCONVERGE_IMAGE_VERSION >{images}/$SCONVERGE_NODE\n"
                     f"if [ $SCONVERGE_IMAGE_VERSION = dead ]; then\n{switch.line('off')}"
                     f"else\n{switch.line('on')}fi\n",
            "healthCheck": f"! grep sick {images}/$(hostname)",
        }
        site.spec["image"] = {"version": "sick"}
        for is_retry in False, True:
            done = site.apply(status=1)
            assert not (is_retry and re.search("ends about|waits for \\d+ job", said(done)))
            assert "hooks.healthCheck exited with status 1" in said(done)
            (victim,) = imaged()
            assert site.drained() == [victim]
            assert f"has stopped, and keeps {victim} drained: commit a fix" in said(done)
            assert "waits for" not in done.stdout.split("campus (ssh): failed")[1]
        steps = {step["nodes"][0]: step for step in site.plan()["steps"] if step["nodes"]}
        assert steps[victim]["summary"] == "unknown (was 1) -> sick"

        site.spec["image"] = {"version": "dead"}
        site.apply(status=None, timeout="0")
        wait_until(lambda: not site.hosts[victim].process, f"{victim} is off")
        for _ in range(2):
            site.apply(status=3, timeout="0")
            assert imaged() == {victim: "dead"} and site.drained() == [victim]
        stream.wait_flowing()

        site.spec["image"] = {"version": "2"}
        site.apply()
    assert imaged() == dict.fromkeys(site.workers, "2") and site.drained() == []
    site.assert_converged()
