"""Access ends when the spec says so: on every host that was given it, whatever else is wrong."""

import os
import re
import shutil

import pytest

from support.plans import holds, in_the_way, ops
from support.processes import said
from support.require import require
from support.ssh import is_locked, make_jobs_seem_newer
from support.ssh_keys import make_key
from support.wait import wait_until

# A FUSE mount whose server never answers, as with a home whose NFS server is gone.
HANG = """sh -c 'exec 7<>/dev/fuse; echo $$ >/run/hung.pid
    mount -i -t fuse -o fd=7,rootmode=40000,user_id=0,group_id=0,allow_other hung {0} &&
    : >/run/hung && exec sleep 600'"""


def keys(site, *names):
    return {name: make_key(site.folder / name) for name in names}


@pytest.mark.long
def test_keys_and_users_leave_former_login_nodes_and_nodes_that_have_left(sites):
    site = sites(workers=3).boot_bare()
    ctl, login, w2, w3 = (site.hosts[name] for name in ("ctl", "login", "w2", "w3"))
    del site.spec["provider"]["login"]
    site.spec["sshKeys"] = keys(site, "stays", "leaves")
    site.spec["users"] = {"mei": {"uid": 3001, "sshKeys": keys(site, "laptop", "lost")}}
    site.apply()
    site.spec["provider"]["login"] = "login"
    site.apply()
    del site.spec["sshKeys"]["leaves"], site.spec["users"]["mei"]["sshKeys"]["lost"]
    site.apply()
    for host in ("ctl", "login"):
        assert not site.can_log_in(host, "leaves") and not site.can_log_in(host, "lost", "mei")
    assert site.can_log_in("login", "stays") and site.can_log_in("login", "laptop", "mei")

    # As 0.1.0 left it.
    ctl.sh("rm -r /var/spool/sconverge/hosts")
    login.power_off()
    w3.power_off()
    del site.spec["provider"]["login"]
    site.spec["workers"] = 1
    site.apply_held()
    assert is_locked(w2, "mei") and not w2.pid_of("munged") and not is_locked(ctl, "mei")
    assert "munge.key" not in w2.sh("ls /etc/munge").split()
    plan = site.plan()
    assert [step["nodes"] for step in plan["steps"]] == [["login", "w3"]]
    assert list(holds(plan).values()) == ["unreachable"]

    for host in (login, w3):
        host.power_on()
        host.wait_booted()
    site.apply()
    assert is_locked(login, "mei") and is_locked(w3, "mei")
    assert not site.can_log_in("login", "stays") and not w3.pid_of("munged")
    assert ctl.sh("ls /var/spool/sconverge/hosts").split() == ["ctl"]
    site.assert_converged()

    site.spec["workers"] = 2
    site.apply()
    assert not is_locked(w2, "mei")
    site.submit("-w", "w2").wait_running().finish()


@pytest.mark.long
def test_removing_access_waits_for_nothing_and_an_adoption_removes_nothing(sites):
    require(os.path.exists("/dev/fuse"), "a hung mount needs /dev/fuse")
    site = sites(workers=1).boot_bare()
    ctl, login = site.hosts["ctl"], site.hosts["login"]
    site.spec["sshKeys"] = keys(site, "stays", "first", "second", "third")
    site.spec["users"] = users = {
        name: {"uid": 3001 + i, "sshKeys": keys(site, name)}
        for i, name in enumerate(("hung", "gone", "forgotten"))
    }
    site.spec["volumes"] = {"scratch": {"type": "tmpfs", "mount": "/mnt/scratch"}}
    site.apply()

    site.run("destroy", "--cluster", site.name, "--yes")
    del site.spec["sshKeys"]["third"], users["forgotten"], site.spec["volumes"]
    site.apply_held("--approve", site.plan()["digest"])
    plan = site.plan()
    assert set(ops(plan)) == {"ssh-keys", "unmount", "user"}
    assert set(holds(plan).values()) == {"approval"}
    assert site.can_log_in("login", "third") and site.can_log_in("login", "forgotten", "forgotten")
    site.apply("--approve", plan["digest"])
    assert not site.can_log_in("login", "third")

    job = ctl.sh("setpriv --reuid gone --regid gone --clear-groups "
                 "sbatch --parsable -H -D / -o /dev/null --wrap true").strip()
    login.start(HANG.format("/home/hung"))
    wait_until(lambda: login.sh("ls /run").split().count("hung"), "the home hangs")
    del site.spec["sshKeys"]["first"], users["gone"]
    site.spec["files"]["plugstack.conf"] = "required /opt/none/extra.so\n"
    plan = site.plan(status=1)
    assert {step["target"] for step in plan["steps"] if step["op"] == "user"} == {"gone"}
    assert in_the_way(next(step for step in plan["steps"] if step["op"] == "user")) == [job]
    (unread,) = [x["hold"] for x in plan["steps"] if x["target"] == "login" and x["hold"]]
    assert unread["detail"] == "login: cannot read the keys of hung: no answer in 5 s"
    assert "extra.so" in said(site.apply(status=1, timeout="1s"))
    assert not site.can_log_in("login", "first") and not site.can_log_in("login", "gone", "gone")
    login.sh("kill $(cat /run/hung.pid); umount -l /home/hung")
    del site.spec["files"]["plugstack.conf"]

    ctl.sh(f"kill -STOP {ctl.pid_of('slurmctld').split()[0]}")
    del site.spec["sshKeys"]["second"]
    site.apply_held()
    assert not site.can_log_in("login", "second") and site.can_log_in("login", "hung", "hung")


@pytest.mark.long
def test_a_sealed_file_reaches_only_the_hosts_that_need_it(sites):
    site = sites(workers=2).boot_bare()
    site.spec["workers"] = 1
    site.apply()
    text = "DbdHost=ctl\nStoragePass=hunter2\n"
    # As 0.1.0 spread it.
    for name in ("ctl", "login", "w1"):
        site.hosts[name].put("/etc/slurm/slurmdbd.conf", text)
        site.hosts[name].sh("cd /var/spool/sconverge && echo slurmdbd.conf >>files && "
                            "mkdir -p previous && cp /etc/slurm/slurmdbd.conf previous")
    site.spec["files"]["slurmdbd.conf"] = text
    output = said(site.apply(status=1))
    assert "sconverge seal --cluster campus --field files.slurmdbd.conf" in output

    public = site.folder / "seal.pub"
    public.write_text(site.run("keygen", write=False).stdout)
    texts = {"slurmdbd.conf": text, "acct_gather.conf": "# ProfileInfluxDBPass=hunter2\n# x\n"}

    def seal(name, plain):
        sealed = site.run("seal", "--cluster", site.name, "--field", f"files.{name}",
                          "--public-key", public, input=plain, write=False).stdout.strip()
        site.spec["files"][name] = {"sealed": sealed}

    for name, plain in texts.items():
        seal(name, plain)
    site.spec["workers"] = 2
    output += said(site.run("plan")) + said(site.apply()) + str(site.history())
    assert "hunter2" not in output

    def holders():
        script = "grep -rls hunter2 /etc/slurm /var/spool | sort | xargs -r stat -c '%n %U %a'"
        return {name: host.sh(script).splitlines() for name, host in site.hosts.items()}

    gather, database = (f"/etc/slurm/{name} slurm 600" for name in sorted(texts))
    wanted = {"ctl": [gather, database], "login": [], "w1": [gather], "w2": [gather]}
    assert holders() == wanted and site.hosts["ctl"].read("/etc/slurm/slurmdbd.conf") == text
    assert not any(b"hunter2" in path.read_bytes() for path in site.state_dir.glob("state.db*"))
    site.assert_converged()

    site.hosts["ctl"].sh("chmod 644 /etc/slurm/slurmdbd.conf")
    site.spec["workers"] = 1
    site.apply()
    assert holders() == {**wanted, "w2": []}
    seal("acct_gather.conf", "ProfileInfluxDBPas hunter2\n")
    output = said(site.apply(status=1))
    assert "does not start with acct_gather.conf" in output and "hunter2" not in output
    assert site.hosts["w1"].read("/etc/slurm/acct_gather.conf") == texts["acct_gather.conf"]
    del site.spec["files"]["acct_gather.conf"]
    site.apply()
    assert holders() == {"ctl": [database], "login": [], "w1": [], "w2": []}


@pytest.mark.slurm
@pytest.mark.long
def test_a_removed_users_sessions_end_unless_a_job_needs_them(sites):
    site = sites(workers=1).boot_bare()
    site.spec["users"] = {name: {"uid": 3001 + i, "sshKeys": keys(site, name)}
                          for i, name in enumerate(("mei", "ravi", "kofi"))}
    site.apply()
    stays, idle, working = (site.open_session("login", name, name, line) for name, line in (
        ("mei", "echo; cat"), ("ravi", "echo; while :; do sleep 1; done"),
        ("kofi", "cd / && salloc --mem=10M sh -c 'echo; exec sleep 600'")))

    del site.spec["users"]["ravi"], site.spec["users"]["kofi"]
    site.spec["slurmConf"]["KillWait"] = 45
    make_jobs_seem_newer(site.hosts["login"])
    plan = site.apply_held()
    assert idle.wait(timeout=60) == 255 and not site.can_log_in("login", "kofi", "kofi")
    assert not site.hosts["login"].sh("pgrep -r D,R,S,T -U ravi || true")
    assert [step["nodes"] for step in plan["steps"]] == [["login"]]
    assert "kofi is locked, but a job may need" in plan["steps"][0]["hold"]["detail"]
    assert site.config()["KillWait"] == "45 sec"

    assert site.exec("squeue", "-h", "-o%u %T") == "kofi RUNNING"
    site.exec("scancel", "--user=kofi")
    site.wait_left()
    site.apply()
    assert working.wait(timeout=60) == 255 and stays.poll() is None
    site.assert_converged()


def test_a_removed_key_stops_working_on_lines_that_were_written_by_hand_too(sites):
    site = sites(workers=1).boot_bare()
    login = site.hosts["login"]
    key = keys(site, "stays", "leaves", "laptop")
    site.spec["sshKeys"] = {name: key[name] for name in ("stays", "leaves")}
    site.spec["users"] = {"mei": {"uid": 3001, "sshKeys": {"laptop": key["laptop"]}}}
    site.apply()
    bare = " ".join(key["leaves"].split()[:2])
    by_hand = [f'from="10.*",no-pty {key["leaves"]}', f"{bare}\r", key["stays"]]
    login.sh("cat >>/root/.ssh/authorized_keys", input="\n".join(by_hand) + "\n")
    login.sh("cat >>~mei/.ssh/authorized_keys", input=key["laptop"] + "\n")

    site.spec["sshKeys"] = {"renamed": key["stays"]}
    site.spec["users"]["mei"]["sshKeys"] = {}
    site.apply()
    assert not site.can_log_in("login", "leaves") and not site.can_log_in("login", "laptop", "mei")
    assert login.read("/root/.ssh/authorized_keys").splitlines()[:4] == [
        site.key, f"# revoked by sconverge: {by_hand[0]}", f"# revoked by sconverge: {bare}",
        key["stays"]]
    site.assert_converged()

    # We log in with this key, whose line the site wrote.
    site.spec["sshKeys"]["us"] = site.key
    site.apply()
    del site.spec["sshKeys"]["us"]
    assert "the old ones are back" in said(site.apply(status=1)) and site.can_log_in("login", "id")


SERVER = "/usr/bin/python3 -c 'import socket; socket.create_server((\"\", 8786)).accept()'"


def processes_of(host, user):
    listed = host.sh(f"ps -o comm= -o stat= -U {user} | awk '$2 !~ /Z/ {{ print $1 }}'")
    return sorted(listed.split())


def test_a_removed_users_detached_processes_end_and_their_jobs_run_on(sites):
    site = sites(workers=2).boot_bare()
    login, w1, w2 = (site.hosts[name] for name in ("login", "w1", "w2"))
    site.spec["users"] = {"mei": {"uid": 3001}, "ravi": {"uid": 3002}, "kofi": {"uid": 3003}}
    site.apply()
    for user in "ravi", "kofi":
        login.sh(f"cd / && setpriv --reuid {user} --regid {user} --clear-groups "
                 "sbatch -w w1 -c1 --mem=10M -o /dev/null --wrap 'exec sleep 600'")
    running = ["kofi RUNNING", "ravi RUNNING"]
    wait_until(lambda: processes_of(w1, "ravi") == processes_of(w1, "kofi") == ["sleep"],
               "both jobs run")

    login.start("setpriv --reuid mei tail -f /dev/null")
    login.start("setpriv --reuid ravi sh -c 'trap \"\" HUP TERM; while :; do sleep 0.01; done'")
    w2.start("setpriv --reuid ravi tail -f /dev/null")
    # An srun in a network namespace of its own, where we see no socket of it.
    w2.sh("cp /usr/bin/sleep /run/srun")
    w2.start("unshare --net setpriv --reuid kofi /run/srun 600")
    # Another account, in a container, has the same uid.
    w2.start("unshare --pid --fork setpriv --reuid 3002 sleep 600")
    # As a server that anyone's job may connect to later, and a rank that MPI has started with ssh.
    login.start(f"setpriv --reuid kofi {SERVER}")
    w1.start("setpriv --reuid kofi tail -f /dev/null")
    wait_until(lambda: login.sh("ss -Hltn sport 8786") and processes_of(login, "ravi") and
               processes_of(w2, "kofi") == ["srun"] and
               processes_of(w2, "ravi") == processes_of(w1, "kofi") == ["sleep", "tail"],
               "all have started")

    del site.spec["users"]["ravi"], site.spec["users"]["kofi"]
    plan = site.apply_held()
    (step,) = plan["steps"]
    assert (step["target"], step["nodes"]) == ("kofi", ["login", "w1", "w2"])
    assert [processes_of(host, "ravi") for host in (login, w1, w2)] == [[], ["sleep"], ["sleep"]]
    assert [processes_of(host, "kofi") for host in (login, w1)] == [["python3"], ["sleep", "tail"]]
    assert sorted(site.exec("squeue", "-h", "-o%u %T").splitlines()) == running

    site.exec("scancel", "--user=kofi")
    site.wait_left("-ukofi")
    assert [row["nodes"] for row in site.apply_held()["steps"]] == [["login", "w2"]]
    assert processes_of(login, "kofi") == ["python3"] and not processes_of(w1, "kofi")
    assert processes_of(w1, "ravi") == ["sleep"]

    site.exec("scancel", "--user=ravi")
    site.wait_left()
    site.apply()
    assert not processes_of(login, "kofi") and processes_of(login, "mei") == ["tail"]


@pytest.mark.slurm
@pytest.mark.long
def test_a_cluster_that_is_never_empty_does_not_keep_access_open(sites):
    site = sites(workers=2).boot_bare()
    login = site.hosts["login"]
    key = keys(site, "lost", "laptop", "ops")
    given = {"sshKeys": {"us": site.key, "ops": key["ops"]},
             "users": {"mei": {"uid": 3001, "sshKeys": {x: key[x] for x in ("lost", "laptop")}},
                       "kofi": {"uid": 3003}}}
    removed = {"sshKeys": {"us": site.key},
               "users": {"mei": {"uid": 3001, "sshKeys": {"laptop": key["laptop"]}}}}
    site.spec.update(given)
    site.spec["slurmConf"]["ScronParameters"] = "enable"
    site.apply()

    def submit(user, options=""):
        return login.sh(f"cd / && setpriv --reuid {user} --regid {user} --clear-groups sbatch -w w1"
                        f" --parsable {options} --mem=10M -o /dev/null --wrap 'sleep 600'").strip()

    def held_after_cancelling(job):
        site.exec("scancel", job)
        site.wait_left(f"-j{job}")
        return [(step["op"], step["nodes"]) for step in site.apply_held()["steps"]]

    # A tunnel, a workflow manager that cancels its jobs on a hang-up, and commands that stay.
    login.sh("mount -t tmpfs programs /usr/local/bin && cp /usr/bin/timeout /usr/local/bin/screen")
    session = site.open_session("login", "lost", "mei", """nohup tail -f /dev/null >/dev/null 2>&1 &
        screen 600 sleep 600 >/dev/null 2>&1 &
        trap 'scancel --me; exit' HUP; echo; read -r _; cd /
        srun -w w1 -J later --mem=10M sleep 600; read -r _""", "-R7002:localhost:22")
    login.start(f"setpriv --reuid kofi {SERVER}")
    wait_until(lambda: login.sh("ss -Hltn sport 8786"), "the server runs")
    # These jobs may stay queued for ever, so none of them is waited for.
    if shutil.which("scrontab"):  # Debian 12 has none
        login.sh("echo '0 0 1 1 * true' >/run/yearly && scrontab /run/yearly")
        assert site.exec("squeue", "-h", "-o%T") == "PENDING"
    stuck = submit("root", "--hold")
    submit("root", f"--array=1-2 --dependency=afterok:{stuck}")
    first = submit("root")

    # Our own connection to a node that leaves is no session to wait for.
    site.spec.update(removed, workers=1)
    both = [("user", ["login"]), ("ssh-keys", ["login"])]
    assert [(step["op"], step["nodes"]) for step in site.apply_held()["steps"]] == both

    # After a revert, a new removal waits for the jobs that came in between.
    site.spec.update(given)
    site.apply()
    second = submit("root", "--array=1")
    wait_until(lambda: site.ask("squeue", "-h", "-tR", f"-j{second}"), "the job runs")
    site.spec.update(removed)
    site.apply_held()
    site.exec("scontrol", "requeue", second)
    site.wait_left(f"-j{second}", "-tR,CG")
    assert held_after_cancelling(first) == both

    # Of the later jobs, only one that would end with its srun is waited for.
    batch = submit("mei", "--begin=now+1day")
    print(file=session.stdin, flush=True)
    later = wait_until(lambda: site.ask("squeue", "-h", "-tR", "-nlater", "-o%i"), "srun runs")
    assert held_after_cancelling(second) == both[1:]
    assert not processes_of(login, "kofi") and session.poll() is None

    site.exec("scancel", later)
    wait_until(lambda: "srun" not in processes_of(login, "mei"), "srun has ended")
    site.apply()
    assert session.wait(timeout=30) == 255
    assert processes_of(login, "mei") == ["screen", "sleep", "tail"]
    assert site.exec("squeue", "-h", "-umei", "-o%i") == batch


def test_hosts_that_leave_keep_a_users_processes_while_a_job_may_need_them(sites):
    site = sites(workers=2).boot_bare()
    login, w2 = site.hosts["login"], site.hosts["w2"]
    site.spec["users"] = {"mei": {"uid": 3001}, "ravi": {"uid": 3002}}
    site.apply()
    login.sh("cd / && setpriv --reuid mei --regid mei --clear-groups "
             "sbatch --begin=now+1day -o /dev/null --wrap true")
    login.start("setpriv --reuid mei tail -f /dev/null")
    w2.start(f"setpriv --reuid mei {SERVER}")
    wait_until(lambda: processes_of(login, "mei") and w2.sh("ss -Hltn sport 8786"), "both run")
    del site.spec["provider"]["login"], site.spec["users"]["ravi"]
    site.spec["workers"] = 1
    assert "only on login: locks the account" in said(site.run("plan"))
    site.apply_held()
    assert re.search(r"user mei: remove[^;]*, on login(;|$)", said(site.run("history")), re.M)
    assert is_locked(login, "mei") and processes_of(login, "mei") == ["tail"]
    assert is_locked(w2, "mei") and processes_of(w2, "mei") == ["python3"]

    site.hosts["ctl"].sh("scancel --user=mei")
    site.apply()
    assert not processes_of(login, "mei") and not processes_of(w2, "mei")
    w2.sh("test ! -e /etc/munge/munge.key")


def test_a_uid_that_is_taken_and_a_home_that_is_in_use_are_explained(sites):
    site = sites(workers=1).boot_bare()
    login = site.hosts["login"]
    site.spec["users"] = {"mei": {"uid": 3001}}
    site.apply()
    site.spec["users"] = {"lin": {"uid": 3001}}
    assert "usermod -l lin mei" in " ".join(said(site.apply(status=1)).split())

    site.spec["users"] = {"mei": {"uid": 3001}}
    site.apply()
    login.start("setpriv --reuid mei sleep infinity")
    wait_until(lambda: login.sh("pgrep -U mei || true"), "mei has a process")
    site.spec["volumes"] = {
        "homes": {"type": "bind", "source": str(site.shared), "mount": "/srv/homes", "homes": True}}
    plan = site.apply_held()
    assert "mei has processes here" in plan["steps"][0]["hold"]["detail"]
    login.sh("pkill -U mei sleep")
    site.apply()
    assert login.sh("getent passwd mei").split(":")[5] == "/srv/homes/mei"
