"""The `ssh` provider and the service on hosts with a real systemd, and on mixed releases."""

import json
import os
import shutil
import subprocess

import pytest

from support.git import commit
from support.paths import SCONVERGE, TOP
from support.plans import holds, ops
from support.processes import run, said
from support.slurm import slurm_release
from support.ssh import make_jobs_seem_newer, take_over
from support.ssh_keys import make_key
from support.systemd_hosts import SystemdSite
from support.wait import wait_until

pytestmark = pytest.mark.slurm

CAP_SYS_BOOT, CAP_SYS_TIME = 22, 25


@pytest.fixture
def systemd_sites(tmp_path):
    made = []

    def make(**options):
        made.append(SystemdSite(tmp_path / f"site-{len(made)}", **options))
        return made[-1].install()

    yield make
    for site in made:
        site.tear_down()
        left = run("unshare", "--mount", "--cgroup", "sh", "-c",
                   "mount -t cgroup2 cgroup2 /mnt && ls /mnt").split()
        assert not {host.cgroup for host in site.hosts.values()} & set(left)


def findings(site, code):
    """What `doctor` says under that code, by host."""
    (cluster,) = json.loads(site.run("doctor", "--format=json", status=None).stdout)["clusters"]
    return {host: finding["message"] for finding in cluster["findings"] if finding["code"] == code
            for host in finding["hosts"]}


def test_the_default_commands_run_debians_units(systemd_sites):
    site = systemd_sites(workers=2).boot_bare()
    ctl, w1, w2 = (site.hosts[name] for name in ("ctl", "w1", "w2"))
    capabilities = int(ctl.sh("sed -n 's/^CapBnd://p' /proc/1/status"), 16)
    assert not capabilities & (1 << CAP_SYS_BOOT | 1 << CAP_SYS_TIME)

    site.spec["workers"] = 1
    site.apply()
    assert ctl.unit("slurmctld") == ctl.pid_of("slurmctld").split()[0]
    assert w1.unit("slurmd") == w1.pid_of("slurmd")
    job = site.submit("-w", "w1").wait_running()

    site.spec["slurmConf"]["KillWait"] = 45
    site.apply()
    assert site.config()["KillWait"] == "45 sec"
    site.spec["workers"] = 2
    site.apply()
    assert site.reach(2) == site.workers
    site.spec["workers"] = 1
    site.apply()
    assert list(site.nodes()) == ["w1"] and w2.unit("slurmd", "ActiveState") == "inactive"

    # systemd refuses to start a unit too often: by default, more than 5 times in 10 s.
    units = ((ctl, "slurmctld"), (w1, "slurmd"))
    for host, unit in (*units, (w1, "munge")):
        folder = f"/etc/systemd/system/{unit}.service.d"
        host.sh(f"mkdir -p {folder} && cat >{folder}/limit.conf && systemctl daemon-reload",
                input="[Unit]\nStartLimitIntervalSec=1h\nStartLimitBurst=1\n")
    for _ in range(2):
        before = {(host, host.unit(unit)) for host, unit in units}
        site.run("restart", "--all")
        assert not before & {(host, host.unit(unit)) for host, unit in units}
    w1.sh("systemctl reset-failed munge && systemctl restart munge && ! systemctl restart munge")
    assert w1.unit("munge", "Result") == "start-limit-hit"
    site.apply()
    assert w1.unit("munge", "ActiveState") == "active"
    job.finish()
    site.assert_converged()

    assert findings(site, "unreadable-configuration") == findings(site, "slurm-release") == {}
    site.hosts["login"].sh("echo NoSuchKey=1 >>/etc/slurm/slurm.conf")
    unreadable = findings(site, "unreadable-configuration")
    assert list(unreadable) == ["login"] and "NoSuchKey" in unreadable["login"]

    # No system of ours has these releases, so a script gives their numbers.
    oldest, too_old = {
        (22, 5): ("20.11", "20.02"), (24, 11): ("23.02", "22.05"), (26, 5): ("24.11", "24.05"),
    }[slurm_release()]
    for release, hosts in ((oldest, []), (too_old, ["w1"]), ("40.05", ["w1"])):
        w1.sh("cat >/usr/local/bin/slurmd && chmod +x /usr/local/bin/slurmd",
              input=f"#!/bin/sh\necho slurm {release}.1\n")
        found = findings(site, "slurm-release")
        assert list(found) == hosts and all(release in text for text in found.values())


def test_a_crashed_unit_is_started_with_its_partitions_and_a_stopped_one_once_approved(
        systemd_sites):
    site = systemd_sites(workers=1).boot_running()
    ctl = site.hosts["ctl"]
    site.adopt()
    site.scontrol("update PartitionName=main State=DOWN")
    ctl.sh("systemctl stop slurmctld")
    assert "was stopped with systemctl" in site.apply(status=3).stdout
    site.apply_approved()
    assert site.partitions()["main"]["State"] == "DOWN"
    assert ctl.unit("slurmctld") == ctl.pid_of("slurmctld").split()[0]

    ctl.sh("systemctl kill -s KILL slurmctld")
    wait_until(lambda: ctl.unit("slurmctld", "ActiveState") == "failed", "systemd has seen it die")
    ctl.sh(": >/var/log/slurm/slurmctld.log")
    site.apply()
    assert site.partitions()["main"]["State"] == "DOWN"
    assert ctl.unit("slurmctld") == ctl.pid_of("slurmctld").split()[0]


def test_the_shipped_unit_follows_a_repository(systemd_sites):
    site = systemd_sites(workers=1, more=["admin"])
    admin = site.hosts["admin"]
    subprocess.run([TOP / "packaging/install.sh", SCONVERGE], check=True,
                   env={**os.environ, "DESTDIR": str(admin.folder), "PREFIX": "/usr/local"})
    admin.write("/var/lib/sconverge/.ssh/id_ed25519", (site.folder / "id").read_text(), 0o600)
    admin.write("/var/lib/sconverge/.ssh/known_hosts", site.known_hosts)
    admin.write("/var/lib/sconverge/.ssh/config", "User root\n")
    repo = site.shared / "clusters.git"
    admin.write("/etc/sconverge/serve.yaml",
                f"repo: ssh://login{repo}\ninterval: 1s\nstate-dir: /var/lib/sconverge\n")
    # LeakSanitizer needs ptrace, which the unit denies.
    admin.write("/etc/sconverge/environment", "ASAN_OPTIONS=detect_leaks=0\n")
    run("git", "init", "--bare", "-b", "main", repo)
    site.boot_bare()

    def push():
        revision = commit(site)
        run("git", "-C", site.repo, "push", repo, "main")
        return revision

    def wait_applied(revision):
        def applied():
            status = admin.sh("runuser -u sconverge -- /usr/local/bin/sconverge status "
                              "--state-dir /var/lib/sconverge --format=json || echo")
            return status.strip() and any(
                (x["status"], x["appliedRevision"]) == ("converged", revision)
                for x in json.loads(status)["clusters"])

        try:
            wait_until(applied, "the service applies the commit")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{admin.sh('journalctl -u sconverge')}") from None

    first = push()
    admin.sh("useradd --system --home-dir /var/lib/sconverge --shell /usr/sbin/nologin sconverge"
             " && chown -R sconverge: /var/lib/sconverge"
             " && systemctl enable --now sconverge || ! journalctl -u sconverge")
    wait_applied(first)
    job = site.submit().wait_running()

    service = admin.unit("sconverge")
    admin.sh("systemctl reload sconverge")
    site.spec["slurmConf"]["KillWait"] = 45
    wait_applied(push())
    assert site.config()["KillWait"] == "45 sec"
    assert admin.unit("sconverge") == service

    admin.sh("systemctl stop sconverge")
    assert admin.unit("sconverge", "Result") == "success"
    job.finish()


@pytest.fixture
def mixed_site(systemd_sites):
    """Running, with a controller and w1 on this system's Slurm, and w2 on 24.11."""
    if slurm_release() <= (24, 11):
        pytest.skip("it needs a controller that is newer than 24.11: run make test SUITE=forky")
    return systemd_sites(workers=2, suites={"w2": "trixie"}).boot_running()


def test_a_worker_on_an_older_release_is_imported_adopted_and_changed(mixed_site):
    site, old = mixed_site, mixed_site.hosts["w2"]
    assert " 24.11." in old.sh("slurmd -V")
    job = site.submit("-w", "w2").wait_running()
    take_over(site, "--ssh", "ctl", "--login-nodes", "login")
    del site.spec["provider"]["commands"]
    site.adopt()
    site.assert_converged()

    site.spec["slurmConf"]["KillWait"] = "45"
    site.spec["partitions"]["debug"] = {"nodes": "w2", "maxTime": "1:00:00"}
    assert ops(site.plan()) == ["partition", "reconfigure"]
    site.apply()
    assert site.config()["KillWait"] == "45 sec" and len(site.confs()) == 1
    assert old.sh("sinfo -h -p debug -o %N") == "w2\n"
    site.run("restart", "--all")
    assert site.reach(2) == site.workers
    job.finish()
    site.assert_converged()
    assert findings(site, "unreadable-configuration") == findings(site, "slurm-release") == {}

    for host in site.hosts.values():
        host.sh("echo HealthCheckTimeout=30 >>/etc/slurm/slurm.conf")
    unreadable = findings(site, "unreadable-configuration")
    assert list(unreadable) == ["w2"] and "HealthCheckTimeout" in unreadable["w2"]


def test_a_key_that_an_older_worker_cannot_read_is_refused(mixed_site):
    site = mixed_site
    site.adopt()
    before = site.confs(), site.daemons()
    site.spec["slurmVersion"] = "26.05"
    site.spec["slurmConf"]["HealthCheckTimeout"] = 30
    refusal = said(site.apply(status=1))
    assert "w2" in refusal and "HealthCheckTimeout" in refusal
    assert (site.confs(), site.daemons()) == before
    assert site.hosts["w2"].sh("sinfo -h -o %a") == "up\n"
    assert site.drained() == []


def test_a_removed_key_loses_its_sessions_once_no_job_can_need_them(systemd_sites):
    site = systemd_sites(workers=1).boot_bare()
    login = site.hosts["login"]
    keys = {name: make_key(site.folder / name) for name in ("ops", "left", "laptop", "lost", "id2")}
    site.spec["provider"]["ssh"] = {"jumpHost": "root@login"}
    site.spec["sshKeys"] = {"us": site.key, "ops": keys["ops"], "left": keys["left"]}
    users_keys = {"laptop": keys["laptop"], "lost": keys["lost"]}
    site.spec["users"] = {"mei": {"uid": 3001, "sshKeys": users_keys},
                          "ravi": {"uid": 3002, "sshKeys": users_keys}}
    site.apply()
    shell = "echo; while read -r line; do echo $line; done"
    kept = [site.open_session("login", *who, shell) for who in (("ops", "root"), ("laptop", "mei"))]
    ended = [site.open_session("login", "left", "root", "echo; sleep 600"),
             site.open_session("login", "lost", "ravi", "echo; sleep 600")]
    server = ('import signal, socket; server = socket.create_server(("", 7003));'
              " print(flush=True); signal.pause()")
    needed = [
        site.open_session("login", "lost", "mei", "srun -D / sh -c 'echo; exec sleep 600'"),
        site.open_session("login", "lost", "ravi", "", "-N", "-R7002:localhost:22",
                          "-oPermitLocalCommand=yes", "-oLocalCommand=echo"),
        site.open_session("login", "lost", "ravi", "", "-Wctl:22"),
        site.open_session("login", "lost", "ravi", f"python3 -c '{server}'"),
    ]

    # A change that locks us out is undone, and ends nothing.
    login.sh("sed -i '/sconverge:/!d' /root/.ssh/authorized_keys")
    site.spec["sshKeys"] = {"ops": keys["ops"]}
    assert "the old ones are back" in said(site.apply(status=1))
    assert ended[0].poll() is None

    site.spec["sshKeys"] = {"us": site.key, "renamed": keys["ops"]}
    del users_keys["lost"]
    assert said(site.run("plan")).count("ends a removed key's sessions") == 3
    # Mei's job may have opened any of them, through a jump host, until it is known to be newer.
    site.apply_held()
    assert [session.poll() for session in ended] == [None, None]
    make_jobs_seem_newer(login)
    plan = site.apply_held()
    assert [session.wait(timeout=30) for session in ended] == [255, 255]
    wait_until(lambda: not login.sh("pgrep -u ravi sleep || :"), "the session's command has ended")
    (step,) = plan["steps"]
    assert (step["op"], step["nodes"]) == ("ssh-keys", ["login"])
    assert list(holds(plan).values()) == ["jobs"]
    assert "mei still has a session that the removed key SHA256:" in step["hold"]["detail"]
    assert site.exec("squeue", "-h", "-o%u %T") == "mei RUNNING"

    # A key that returns keeps its sessions.
    users_keys["lost"] = keys["lost"]
    site.spec["sshKeys"]["left"] = keys["left"]
    site.apply()
    del users_keys["lost"], site.spec["sshKeys"]["left"]
    site.apply_held()
    assert [session.poll() for session in needed] == [None] * 4

    site.exec("scancel", "--user=mei")
    site.wait_left("-umei")
    site.apply()
    assert [session.wait(timeout=30) for session in needed[1:]] == [255] * 3
    for session in kept:
        assert session.communicate("still here\n", timeout=30)[0] == "still here\n"
    site.assert_converged()

    # Our own key is replaced. A tunnel with it looks like the jump that carries our lock.
    with open(site.ssh_config, "a") as config:
        config.write(f" IdentityFile {site.folder / 'id2'}\n")
    with_our_key = site.open_session("login", "id", "root", "", "-Wctl:22")
    site.spec["sshKeys"]["us"] = keys["id2"]
    assert "may be our own jump" in said(site.apply())
    assert with_our_key.wait(timeout=30) == 255
    site.assert_converged()


def test_a_removed_keys_sessions_end_on_every_host_however_the_key_went(systemd_sites):
    site = systemd_sites(workers=2).boot_bare()
    login, w1, w2 = (site.hosts[name] for name in ("login", "w1", "w2"))
    for host in login, w1, w2:
        host.sh(f"mount --bind {site.shared} /home")
    names = "laptop", "lost", "deleted", "old", "batch"
    keys = {name: make_key(site.folder / name) for name in names}
    site.spec["users"] = {"mei": {"uid": 3001, "sshKeys": keys}}
    site.apply()

    def session(host, key):
        return site.open_session(host, key, "mei", "echo; cat")

    def held_on():
        (step,) = site.apply_held()["steps"]
        return step["nodes"], step["hold"]["detail"]

    kept, on_worker, unread = session("w1", "laptop"), session("w1", "lost"), session("w2", "lost")
    # A record from an earlier process with the same pid says nothing of this one.
    sshd = w1.sh("pgrep -of '^sshd.*: mei'").strip()
    lost = run("ssh-keygen", "-lf", site.folder / "lost").split()[1]
    w1.sh(f"mkdir /run/sconverge.sessions; echo 1 mei {lost} >/run/sconverge.sessions/{sshd}")
    w2.sh("ln -s /bin/false /usr/local/bin/journalctl")
    del keys["lost"]
    nodes, why = held_on()
    assert nodes == ["w2"] and "journalctl does not show sshd's log" in why
    assert on_worker.wait(timeout=30) == 255
    assert unread.poll() is None

    # Nor does a node get away by leaving.
    site.spec["workers"] = 1
    assert "journalctl does not show" in said(site.apply(status=3, timeout="5s"))
    w2.sh("test -e /etc/munge/munge.key")
    w2.sh("rm /usr/local/bin/journalctl")
    site.apply()
    assert unread.wait(timeout=30) == 255
    assert kept.poll() is None

    by_hand = session("login", "deleted")
    login.sh("sed -i /sconverge:deleted/d /home/mei/.ssh/authorized_keys")
    del keys["deleted"]
    assert ops(site.plan()) == ["ssh-keys"]
    site.apply()
    assert by_hand.wait(timeout=30) == 255

    # Someone else's job has opened a session.
    key_file = shutil.copy(site.folder / "batch", site.shared)
    job = site.ask("sbatch", "--parsable", "-D/", "-o/dev/null", "--wrap",
                   f"ssh -oStrictHostKeyChecking=no -i {key_file} mei@login exec sleep 600")
    wait_until(lambda: login.sh("pgrep -u mei sleep || :"), "the job has logged in")
    del keys["batch"]
    nodes, why = held_on()
    assert nodes == ["login"] and "a job may need it" in why

    # Its user goes, and returns without the key.
    users = site.spec.pop("users")
    assert "a job may need their processes" in held_on()[1]
    site.spec["users"] = users
    assert "a job may need it" in held_on()[1]
    site.exec("scancel", job)
    site.wait_left()
    site.apply()

    # So may a newer job that was started through her session, as another user or on another host.
    make_jobs_seem_newer(login)
    login.sh("/usr/sbin/sshd -p 2222 && install -m 4755 /usr/bin/setpriv /usr/local/bin/become")
    key_file = shutil.copy(site.folder / "id", site.shared)
    os.chown(key_file, 3001, 3001)

    def outlasts_its_user(carrier):
        users = site.spec.pop("users")
        assert "a job may need their processes" in held_on()[1]
        site.exec("scancel", "--user=root")
        site.wait_left()
        site.apply()
        carrier.wait(timeout=30)
        site.spec["users"] = users
        site.apply()

    for through in ("become --reuid=0 --regid=0 --clear-groups",
                    f"ssh -oStrictHostKeyChecking=no -i {key_file} -p 2222 root@login"):
        carrier = site.open_session("login", "laptop", "mei",
                                    f"{through} srun -D / echo; {through} srun -D / sleep 600")
        wait_until(lambda: site.ask("squeue", "-h", "-tR", "-nsleep"), "the job runs")
        outlasts_its_user(carrier)

    # And so may a job that is a client of her server, though that has stopped listening.
    server = ('import socket; server = socket.create_server(("", 7003)); print(flush=True);'
              " client = server.accept()[0]; server.close(); print(flush=True); client.recv(1)")
    carrier = site.open_session("login", "laptop", "mei", f"python3 -c '{server}'")
    site.ask("sbatch", "-D/", "-o/dev/null", "--wrap", "bash -c 'cat </dev/tcp/login/7003'")
    assert carrier.stdout.readline()
    outlasts_its_user(carrier)

    kept, forgotten = session("w1", "laptop"), session("login", "old")
    login.sh("journalctl --rotate && journalctl --vacuum-time=1us")
    login.sh("cd / && setpriv --reuid mei --regid mei --clear-groups "
             "sbatch --begin=now+1day -o /dev/null --wrap true")
    del keys["old"]
    nodes, why = held_on()
    assert nodes == ["login"] and "its key is not in the journal" in why
    later = session("login", "laptop")
    login.sh("journalctl --rotate && journalctl --vacuum-time=1us")
    site.exec("scancel", "--user=mei")
    site.apply()
    assert forgotten.wait(timeout=30) == 255
    assert [kept.poll(), later.poll()] == [None, None]
    site.assert_converged()
