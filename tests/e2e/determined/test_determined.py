"""Determined on a real SSH host, with a stand-in for its master, launcher and units."""

import json
import shlex
import socket
import subprocess
import sys

import pytest
import yaml

from fakes.determined import CONFIG, DATABASE, DATABASE_PASSWORD
from support.checkout import Checkout
from support.determined import ADMIN_PASSWORD, PACKAGED, Determined
from support.plans import holds
from support.processes import said
from support.wait import wait_until

RESTART = ["launcher", "dependencies", "determined-master"]
PASSWORDS = {"DET_PASS": ADMIN_PASSWORD, "TRAINER_PASS": "Tr4iner's-pass", "DB_PASS": "wr0ng-Db-1"}
QSTAT = '#!/bin/sh\n[ "$1" = -Qf ] && printf "Queue: workq\\n    queue_type = Execution\\n\\n"\n'


def block(**manager):
    return {
        "admin": {"password": {"env": "DET_PASS"}},
        "master": {"resource_manager": {"job_storage_root": "/srv/jobs", **manager}},
    }


def steps(plan):
    return {step["target"]: step["summary"] for step in plan["steps"] if step["op"] == "determined"}


def findings(site, status):
    (cluster,) = json.loads(site.run("doctor", "--format=json", status=status).stdout)["clusters"]
    return {finding["code"]: finding for finding in cluster["findings"]}


def failure(site, *flags):
    """What an apply that fails says, on one line."""
    return " ".join(said(site.apply(*flags, status=1)).split())


def approval(site):
    return "--approve", site.plan()["digest"]


def assert_no_secret(site, *outputs):
    stored = [path.read_bytes().decode("latin-1") for path in site.state_dir.rglob("*")
              if path.is_file()]
    for secret in (*PASSWORDS.values(), DATABASE_PASSWORD):
        assert not [text for text in (*outputs, *stored) if secret in text]


@pytest.fixture
def external(sites):
    """A login node of a PBS cluster that others run, and Determined's packages on it."""
    site = sites(workers=0)
    login = site.hosts["login"]
    login.power_on()
    login.wait_booted()
    master = Determined(login).install()
    login.put("/srv/bin/qstat", QSTAT)
    login.sh("chmod +x /srv/bin/qstat")
    site.env.update(PASSWORDS)
    site.spec = {"apiVersion": "sconverge/v1", "kind": "Cluster", "name": "campus",
                 "provider": {"type": "external", "ssh": {"host": "login"}},
                 "determined": block(type="pbs")}
    return site, master


@pytest.mark.long
def test_determined_follows_slurm_from_bare_hosts_to_linked_users(sites, tenant):
    site = sites(workers=1).boot_bare()
    login = site.hosts["login"]
    site.env.update(PASSWORDS)
    site.spec["volumes"] = {"work": {"type": "bind", "source": str(site.shared), "mount": "/mnt/w"}}
    site.spec["users"] = {"trainer": {"uid": 2001}}
    site.spec["determined"] = {
        **block(job_storage_root="/mnt/w/jobs", container_run_type="enroot"),
        "users": {"trainer": {"password": {"env": "TRAINER_PASS"}}},
    }
    assert [step["op"] for step in site.plan()["steps"]] == ["create", "determined", "determined"]

    # Slurm does not wait for Determined.
    assert "not installed: determined-master, hpe-hpc-launcher" in failure(site)
    assert site.reach(1) == ["w1"]

    master = Determined(login).install()
    done = site.apply()
    assert master.take_restarts() == RESTART
    assert master.manager() == {
        "type": "slurm", "master_host": "login", "master_port": 8080, "host": "localhost",
        "auth_file": "/root/.launcher.token", "tres_supported": True, "gres_supported": False,
        "slot_type": "cpu", "container_run_type": "enroot", "job_storage_root": "/mnt/w/jobs",
    }
    warned = "does not support Slurm 22.05.8" in " ".join(said(done).split())
    assert warned == site.exec("sinfo", "-V").endswith(" 22.05.8")
    assert master.text().startswith(PACKAGED)
    assert login.read(f"{CONFIG}.sconverge-previous") == PACKAGED
    assert set(login.sh(f"stat -c %a:%U:%G {CONFIG}*").split()) == {"640:daemon:adm"}
    assert (site.shared / "jobs").is_dir()
    trainer = master.users()["trainer"]
    assert trainer["active"] and trainer["password"] == PASSWORDS["TRAINER_PASS"]
    assert trainer["agentUserGroup"] == {
        "agentUid": 2001, "agentGid": 2001, "agentUser": "trainer", "agentGroup": "trainer"}

    written = master.database(), login.sh(f"stat -c %i:%y {CONFIG}")
    site.assert_converged()
    assert (master.database(), login.sh(f"stat -c %i:%y {CONFIG}")) == written
    assert master.take_restarts() == []
    found = findings(site, 0)
    assert "0.38.1 is healthy" in found["determined-smoke-test"]["message"]
    assert "-u trainer command run hostname" in found["determined-smoke-test"]["next"]
    assert found["determined-unlinked"]["message"].endswith("admin, determined")
    assert_no_secret(site, said(done))

    # The same Slurm, as one that others run: only the live cluster knows its partitions.
    site.spec = {key: site.spec[key] for key in ("apiVersion", "kind", "name", "determined")}
    site.spec["provider"] = {"type": "external", "ssh": {"host": "login"}}
    assert site.plan()["steps"] == []
    manager = site.spec["determined"]["master"]["resource_manager"]
    manager["partition_overrides"] = {"mian": {"description": "All nodes"}}
    assert 'did you mean "main"' in failure(site)
    assert master.take_restarts() == []

    # And as TIR's login node, which we reach as root and by a name that no node knows.
    login.sh("rm /var/spool/sconverge/determined/cluster")
    ssh = [*site.prefix, "ssh", "-F", str(site.ssh_config)]
    hop = shlex.join([*ssh, "-W", "localhost:22", "login"])
    tenant.ssh_config.write_text(
        f"Host way-in\n User nobody\n HostKeyAlias login\n ProxyCommand {hop}\n"
        + site.ssh_config.read_text())
    tenant.env.update(PASSWORDS)
    tenant.spec["volumes"]["checkpoints"]["mount"] = "/mnt/w/pfs"
    tenant.spec["determined"] = {**block(job_storage_root="/mnt/w/pfs/jobs"), "host": "way-in"}
    assert "is on volume checkpoints, which is not mounted" in failure(tenant)
    tenant.spec["determined"].update(block(job_storage_root="/mnt/w/jobs"))
    tenant.apply()
    assert master.take_restarts() == RESTART and not master.users()["trainer"]["active"]
    assert master.manager()["master_host"] == "login"


def test_a_file_that_does_not_work_is_taken_back_and_not_tried_for_ever(external):
    site, master = external
    wanted = site.spec["determined"]["master"]

    # A master that never ran is left stopped.
    master.host.put(CONFIG, PACKAGED + "telemtry: {enabled: false}\n")
    output = failure(site)
    assert 'json: unknown field "telemtry"' in output and "is stopped" in output
    assert "resource_manager" not in master.text()
    assert "telemtry" in master.host.read(f"{CONFIG}.sconverge-failed")

    # What the site wrote is the better address, and master_port follows the file's port.
    master.host.put(CONFIG, PACKAGED + "port: 8070\nresource_manager: {master_host: login-ib}\n")
    site.apply()
    assert [master.manager()[key] for key in ("master_host", "master_port")] == ["login-ib", 8070]
    good = master.text()
    master.take_restarts()

    # The master is not touched if the launcher lacks something.
    master.host.put("/etc/launcher/no-java", "")
    wanted["resource_manager"]["container_run_type"] = "podman"
    assert "dependency check failed: ERROR: java was not found" in failure(site)
    assert master.take_restarts() == ["launcher", "dependencies", "launcher"]
    master.host.sh("rm /etc/launcher/no-java")

    wanted.update(port=8090, db={"password": {"env": "DB_PASS"}})
    site.spec["determined"]["url"] = "http://localhost:8090"
    assert holds(site.apply_held()) == {"determined master.yaml": "approval"}
    output = failure(site, *approval(site))
    assert "exits at start" in output and "postgres:********@localhost" in output
    assert "the master runs with it" in output
    assert master.text() == good and master.answers(8070)
    master.take_restarts()

    for command in "init -q -b main", "add -A", "-c user.name=T -c user.email=t@x commit -qm Go":
        subprocess.run(["git", *command.split()], cwd=site.repo, check=True)
    sync = ["sync", "--repo", site.repo, "--allow-env=DET_PASS", "--allow-env=DB_PASS"]
    again = " ".join(said(site.run(*sync, status=1)).split())
    assert "was tried and failed" in again and "not authenticated" in again
    assert master.take_restarts() == []
    assert_no_secret(site, output, again, said(site.run("plan")))

    # That does not keep a master that has stopped from being started.
    master.systemctl("stop", "determined-master")
    site.run(*sync, status=1)
    assert master.take_restarts() == RESTART
    assert master.text() == good and master.answers(8070)

    site.env["DB_PASS"] = DATABASE_PASSWORD
    site.apply(*approval(site))
    assert master.answers(8090) and master.manager()["container_run_type"] == "podman"
    assert master.host.read(f"{CONFIG}.before-sconverge").startswith(PACKAGED)


@pytest.mark.long
def test_a_restart_outlives_us_and_a_power_cut_is_made_good(external):
    site, master = external
    login = master.host
    manager = site.spec["determined"]["master"]["resource_manager"]

    def kill_during_restart():
        login.put("/etc/determined/held", "")
        master.take_restarts()
        process = site.start("apply", "--yes")
        wait_until(lambda: "determined-master" in login.read("/var/log/restarts"), "it restarts")
        process.kill()
        process.wait()

    manager["container_run_type"] = "enroot"
    kill_during_restart()
    assert steps(site.plan()) == {"login": "is restarting"}
    login.sh("rm /etc/determined/held")
    site.apply()
    assert master.take_restarts() == RESTART and master.answers()
    assert [event["result"] for event in site.history()] == ["done"]
    good = master.text()

    def cut_power_during_restart():
        kill_during_restart()
        login.power_off()
        login.power_on()
        login.wait_booted()
        login.sh("rm /etc/determined/held")

    # The master may have started with the new file, so it too must load the old one.
    manager["job_project_source"] = "workspace"
    cut_power_during_restart()
    assert steps(site.plan()) == {"master.yaml": "its last change was cut short"}
    login.put("/etc/launcher/no-java", "")
    assert "the master runs with it" in failure(site)
    assert master.text() == good and master.answers()
    login.sh("rm /etc/launcher/no-java")

    # Keys that the spec drops go, also one that only the unfinished change had added.
    cut_power_during_restart()
    del manager["job_project_source"], manager["container_run_type"]
    site.apply()
    assert master.answers()
    assert not {"job_project_source", "container_run_type"} & set(master.manager())
    assert login.read(f"{CONFIG}.sconverge-previous") == good

    master.systemctl("stop", "launcher")
    assert "lost its launcher" in findings(site, 1)["determined-down"]["message"]
    site.apply()
    site.assert_converged()

    # The master seems to be down, but runs with the port that it had before someone's edit.
    login.sh(f"echo 'port: 8070' >>{CONFIG} && touch -d '1 minute' {CONFIG}")
    master.take_restarts()
    (step,) = site.apply_held()["steps"]
    assert step["hold"]["reason"] == "approval" and "was edited after" in step["note"]
    assert master.take_restarts() == []


def test_only_our_users_are_changed_and_none_is_left_unlinked(external):
    site, master = external
    site.apply()
    master.host.sh("useradd -u 3001 alpha && useradd -u 3002 beta && useradd -o -u 0 toor")
    master.add_user("beta", active=False)
    master.add_user("other")
    master.take_restarts()
    users = site.spec["determined"]["users"] = {"alpha": {}, "beta": {}, "ghost": {}, "toor": {}}
    output = failure(site)
    assert "ghost has no Unix account" in output and "toor has uid 0" in output
    found = master.users()
    assert set(found) == {"admin", "determined", "alpha", "beta", "other"}
    assert len(found["alpha"]["password"]) > 32 and found["beta"]["password"] == "their own"
    assert found["beta"]["active"] and found["beta"]["agentUserGroup"]["agentUid"] == 3002

    users.clear()
    users["alpha"] = {"password": {"env": "TRAINER_PASS"}}
    assert steps(site.plan()) == {"user alpha": "new password", "user beta": "deactivate"}
    # A platform can replace the host, and so lose its records.
    master.host.sh("rm /var/spool/sconverge/determined/users")
    done = site.apply()
    found = master.users()
    assert found["alpha"]["password"] == PASSWORDS["TRAINER_PASS"]
    assert [name for name, user in found.items() if not user["active"]] == ["beta"]
    assert site.plan()["steps"] == [] and master.take_restarts() == []
    assert_no_secret(site, said(done), master.host.read("/var/spool/sconverge/determined/users"))

    site.env["TRAINER_PASS"] = "  "
    assert "determined.users.alpha.password is blank" in failure(site)
    site.env["DET_PASS"] = "Not-the-1"
    assert "refuses determined.admin.password for admin" in failure(site)
    assert master.users() == found


def test_the_admins_password_is_never_blank_and_reaches_no_proxy(external):
    site, master = external
    login = master.host
    wanted = site.spec["determined"]
    login.start(f"sh -c '{sys.executable} -m http.server -b 127.0.0.1 3128 2>/srv/proxy.log'")
    wait_until(lambda: login.sh("curl -s localhost:3128 || true"), "the proxy listens")
    login.put("/srv/bin/curl", '#!/bin/sh\necho >>/srv/curl.calls\n'
                               'http_proxy=http://127.0.0.1:3128 exec /usr/bin/curl "$@"\n')
    login.sh("chmod +x /srv/bin/curl")

    def initial_password():
        return yaml.safe_load(master.text())["security"]["initial_user_password"]

    admin = wanted.pop("admin")
    assert "would give its user admin a blank password" in failure(site)
    assert master.take_restarts() == []

    wanted["admin"] = admin
    login.sh(f"chmod o+r {CONFIG}")
    assert "no secret is added to it" in failure(site) and master.text() == PACKAGED
    login.sh(f"chmod o-r {CONFIG}")
    assert_no_secret(site, said(site.apply()))
    assert master.users()["admin"]["password"] == initial_password() == ADMIN_PASSWORD
    assert login.read("/srv/curl.calls") and "http://" not in login.read("/srv/proxy.log")

    # The master never reads the key again, so a password that was changed restarts nothing.
    data = master.database()
    site.env["DET_PASS"] = data["users"][0]["password"] = "An0ther-password"
    login.put(DATABASE, json.dumps(data))
    assert site.plan()["steps"] == []

    wanted["master"]["db"] = {"name": "another"}
    digest = approval(site)
    master.systemctl("stop", "determined-master")
    login.sh(f"rm {DATABASE}")
    site.apply(*digest)
    assert master.users()["admin"]["password"] == initial_password() == "An0ther-password"

    # An ordinary user takes the port of a master that is down, and answers as it would.
    master.systemctl("stop", "determined-master")
    login.sh("mkdir -p /srv/other/api/v1 && chmod -R 755 /srv/other")
    login.put("/srv/other/api/v1/master", '{"masterId": "other"}')
    login.start("sh -c 'setpriv --reuid=3001 --regid=3001 --clear-groups "
                f"{sys.executable} -m http.server "
                "-d /srv/other -b 127.0.0.1 8080 2>/srv/other.log'")
    wait_until(master.answers, "the other program listens")
    wanted["users"] = {"daemon": {}}
    assert "no login is sent" in failure(site)
    wanted["url"] = "http://localhost:8080/"
    assert "no login is sent" in failure(site) and "POST" not in login.read("/srv/other.log")


def test_what_only_the_host_can_tell_is_checked_before_anything_changes(external):
    site, master = external
    login = master.host
    manager = site.spec["determined"]["master"]["resource_manager"]
    login.sh("mkdir /mnt/ro /srv/jobs && mount -t tmpfs -o ro none /mnt/ro")
    for change, complaint in [
        ({"job_storage_root": "/mnt/ro/jobs"}, "is on a read-only file system"),
        ({"user_name": "daemon"}, "cannot be made or written by daemon"),
        ({"user_name": "nobody-here"}, "has no account there"),
        ({"partition_overrides": {"work": {"description": "Queue"}}}, 'did you mean "workq"'),
    ]:
        site.spec["determined"]["master"]["resource_manager"] = {**manager, **change}
        assert complaint in failure(site)

    site.spec["determined"] = block(type="pbs")
    login.put(CONFIG, "d\0b\0")
    assert "save it as UTF-8" in failure(site)
    login.put(CONFIG, PACKAGED)
    login.add_login("deploy", site.key, sudo=True)
    site.spec["provider"]["ssh"]["user"] = "deploy"
    assert "set provider.ssh.sudo" in site.plan()["notes"][0]
    assert "only root can" in failure(site)
    assert master.text() == PACKAGED and master.take_restarts() == []

    site.spec["provider"]["ssh"]["sudo"] = True
    site.spec["determined"]["commands"] = {"restartMaster": "echo custom >>/var/log/restarts; "
                                                            "systemctl restart determined-master"}
    login.put("/etc/launcher/no-java", "")
    assert "did not answer before, and is not restarted" in failure(site)
    assert master.take_restarts() == ["launcher", "dependencies"]
    login.sh("rm /etc/launcher/no-java")
    assert "is on this host's own disk" in " ".join(said(site.apply()).split())
    assert master.take_restarts() == ["launcher", "dependencies", "custom", "determined-master"]

    # The administrator's password goes to no other program that has the master's port.
    master.systemctl("stop", "determined-master")
    login.sh("mkdir -p /srv/www/api/v1 && : >/srv/www/api/v1/master")
    login.start(f"sh -c '{sys.executable} -m http.server -b 127.0.0.1 -d /srv/www 8080 2>/srv/log'")
    wait_until(lambda: login.sh("curl -s localhost:8080 || true"), "it listens")
    assert "another program answers" in findings(site, 1)["determined-down"]["message"]
    assert "GET /api/v1/master" in login.read("/srv/log") and "POST" not in login.read("/srv/log")

    assert site.run("render").stdout.startswith("# Others run this cluster")
    refusal = site.run("destroy", "--cluster=campus", "--yes", status=1).stderr
    assert "does not run the cluster" in refusal
    site.spec["name"] = "second"
    assert "the spec of cluster campus manages this master" in failure(site)


def test_a_host_that_does_not_answer_holds_up_nothing_else(tenant):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        tenant.spec["provider"]["ssh"] = {"port": closed.getsockname()[1]}
        tenant.spec["determined"] = {"host": "127.0.0.1"}
        wait_until(lambda: holds(tenant.apply_held()) == {"determined 127.0.0.1": "unreachable"},
                   "only Determined is left")
    assert [event["result"] for event in tenant.history()] == ["done"]


def test_a_pull_request_shows_determined_steps_offline(tmp_path):
    checkout = Checkout(tmp_path / "repo")

    def write(select, users, **master):
        determined = block(job_storage_root="/shared/jobs")
        determined["master"].update(master)
        checkout.spec(
            "vision", provider={"type": "ssh", "controller": "ctl.invalid"}, hosts="w[1-2]",
            volumes={"shared": {"type": "nfs", "source": "nas.invalid:/x", "mount": "/shared"}},
            slurmConf={"SelectType": select}, determined={**determined, "users": users})

    write("select/linear", {"alpha": {}, "beta": {}})
    checkout.commit()
    assert checkout.compare()["clusters"].get("vision", {"steps": []})["steps"] == []
    write("select/cons_tres", {"alpha": {"password": {"env": "A"}}, "gamma": {}},
          task_container_defaults={"environment_variables": ["HF_TOKEN=hf_private"]})
    plan = checkout.compare()["clusters"]["vision"]
    assert list(steps(plan)) == ["master.yaml", "user alpha", "user gamma", "user beta"]
    assert [step["impact"] for step in plan["steps"][1:]] == ["service", "none", "none", "none"]
    assert "master.yaml: resource_manager.tres_supported false -> true" in plan["notes"]
    assert "hf_private" not in json.dumps(plan)

    write("select/linear", {"alpha": {}, "beta": {}}, db={"name": "another"})
    (step,) = checkout.compare()["clusters"]["vision"]["steps"]
    assert step["impact"] == "destructive"
    assert "a new db.name can end Determined's jobs" in step["note"]
