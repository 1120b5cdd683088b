"""How the `ssh` provider logs in: sudo, no privileges, jump hosts, host keys and identities."""

import contextlib
from pathlib import Path

import pytest

from support.plans import ops
from support.processes import run, said
from support.ssh_keys import make_key
from support.wait import wait_until

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_sudo_changes_and_an_unprivileged_login_says_what_it_cannot_see(sites):
    site = sites(workers=1).boot_running(extra="PrivateData=jobs\n")
    for host in site.hosts.values():
        host.add_login("deploy", site.key, sudo=True)
        host.add_login("viewer", site.key)
        host.sh("rm /root/.ssh/authorized_keys")
    site.hosts["ctl"].sh("echo 'export SQUEUE_USERS=nobody; echo Welcome' >~deploy/.bashrc && "
                         "usermod -s /bin/bash deploy")
    site.spec["provider"]["ssh"] = access = {"user": "deploy", "sudo": True}
    site.spec["slurmConf"]["PrivateData"] = "jobs"
    site.adopt()
    site.spec["sshKeys"] = {"ops": make_key(site.folder / "ops")}
    site.spec["users"] = {"mei": {"uid": 3001, "sshKeys": {"laptop": site.key}}}
    site.apply()
    assert site.can_log_in("login", "ops") and site.can_log_in("login", "id", "mei")
    assert site.run("exec", "--", "id", "-un").stdout == "deploy\n"
    site.assert_converged()

    site.spec["slurmConf"]["SchedulerType"] = "sched/backfil"
    assert "sched/backfil" in "".join(site.plan(status=1)["errors"])
    del site.spec["slurmConf"]["SchedulerType"]

    job = site.submit().wait_running()
    site.spec["image"] = {"version": "2"}
    site.spec["hooks"] = {"image": "true"}
    site.spec["slurmConf"]["KillWait"] = 45
    assert [[each["id"] for each in step["jobs"]] for step in site.plan()["steps"]
            if step["op"] == "image-update"] == [[job.id]]

    access["user"] = "viewer"
    for access["sudo"], advice in ((True, "NOPASSWD"), (False, "set provider.ssh.sudo")):
        plan = site.plan()
        assert ops(plan) == ["image-update", "reconfigure"]
        assert [step["jobs"] for step in plan["steps"] if step["op"] == "image-update"] == [None]
        text = site.run("plan").stdout
        for unseen in ("jobs are unknown", "root's keys on login", "users on login"):
            assert unseen in text
        assert advice in said(site.apply(status=1))
    assert site.drained() == []
    job.finish()


def test_host_keys_are_always_checked(sites):
    site = sites(workers=2).boot_running()
    known = site.folder / "known_hosts"

    def trust(text):
        known.write_text(text)
        site.configure_ssh()
        with open(site.ssh_config, "a") as config:
            config.write(" StrictHostKeyChecking no\n")

    trust("")
    assert "its host key is not known" in said(site.run("plan", status=1))
    assert known.read_text() == ""
    other = make_key(site.folder / "other")
    trust(site.known_hosts.replace(site.hosts["ctl"].host_key, other))
    assert "its host key has changed" in said(site.apply(status=1))
    assert "Accepted" not in site.hosts["ctl"].read("/var/log/sshd.log")

    trust(site.known_hosts.replace(site.hosts["w2"].host_key, other))
    assert "w2: its host key has changed" in site.run("plan").stdout
    assert "Accepted" not in site.hosts["w2"].read("/var/log/sshd.log")


def holders_of(secret, paths):
    """Processes end and daemons replace their files while these are read."""
    found = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += [path] if secret in path.read_bytes() else []
    return found


def test_a_spec_brings_its_own_way_in_through_a_jump_host(sites):
    site = sites(workers=2, more=["bastion"]).boot_running()
    bastion = site.hosts["bastion"]
    for name in ("ctl", "login", *site.workers):
        run("ip", "-n", site.network.hub, "route", "add", "prohibit", site.hosts[name].address)
    identity = (site.folder / "id").read_text()
    (site.folder / "id").unlink()
    site.configure_ssh(identity="absent", known_hosts="absent")
    site.spec["provider"]["ssh"] = {
        "jumpHost": "root@bastion", "knownHosts": site.known_hosts, "identity": {"env": "SITE_KEY"}
    }
    assert "$SITE_KEY, which is not set" in said(site.run("plan", status=1))
    site.env["SITE_KEY"] = identity.strip()
    site.adopt()
    assert site.run("exec", "--", "hostname").stdout == "login\n"
    assert bastion.read("/var/log/sshd.log").count("Accepted") == 1

    begun, go = site.shared / "begun", site.shared / "go"
    site.spec["image"] = {"version": "2"}
    site.spec["hooks"] = {"image": f"env >{begun}; until [ -e {go} ]; do sleep 0.05; done"}
    applying = site.start("apply", "--yes")
    wait_until(begun.exists, "the hook runs")
    secret = identity.splitlines()[4].encode()
    assert holders_of(secret, Path("/proc").glob("[0-9]*/cmdline")) == []
    go.touch()
    output = applying.stdout.read()
    assert applying.wait() == 0, output
    assert secret.decode() not in output + str(site.history()) + said(site.run("plan"))
    files = [path for path in site.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    assert site.state_dir in {path.parent for path in files}
    assert holders_of(secret, files) == []
