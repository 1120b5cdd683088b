"""`rehearse`, on real Slurm. The specs' hosts are made up, or are listeners of the test's own."""

import json
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile

import pytest
import yaml

from support.paths import SCONVERGE
from support.processes import descendants, read_proc, wait_gone
from support.require import require, require_programs
from support.reservations import at
from support.wait import wait_until
from support.workdir import Workdir

LUA = """\
function slurm_job_submit(job, parts, uid) %s end
function slurm_job_modify(job, old, parts, uid) return slurm.SUCCESS end
"""


class Repository(Workdir):
    """One `ssh` spec of 3,000 nodes."""

    def __init__(self, root):
        require_programs("slurmctld", "slurmd", "munged", "bwrap")
        super().__init__(root)
        self.cluster = {
            "apiVersion": "sconverge/v1", "kind": "Cluster", "name": "campus",
            "provider": {"type": "ssh", "controller": "ctl.invalid"}, "hosts": "madeup[1-3000]",
            "plan": {"cpus": 64, "memory": "500G", "gpus": 8},
            "partitions": {"main": {"nodes": "ALL", "default": True}},
            "slurmConf": {"ProctrackType": "proctrack/cgroup"},
            "files": {"gres.conf": "Name=gpu File=/dev/nvidia[0-7] Cores=0-31\n"},
        }

    def write(self):
        (self.path / "campus.yaml").write_text(yaml.safe_dump(self.cluster))

    def commit_base(self):
        self.write()
        self.commit()

    def rehearse(self, *flags, verdict):
        """Returns each trial's detail, by its result and subject."""
        self.write()
        status = {"passed": 0, "failed": 1, "incomplete": 3}[verdict]
        (cluster,) = self.json("rehearse", *flags, status=status)["clusters"]
        assert cluster["verdict"] == verdict, json.dumps(cluster, indent=1)
        return {(each["result"], each["subject"]): each["detail"] for each in cluster["trials"]}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.mark.slurm
@pytest.mark.long
def test_a_right_change_passes_and_waits_for_the_job(repo):
    repo.cluster["checks"] = {
        "gpu": {"run": 'test "$CUDA_VISIBLE_DEVICES"', "options": "--gres=gpu:1"},
        "site": {"run": "no-such-program"},
    }
    repo.commit_base()
    assert repo.run("rehearse", "--base=HEAD").stdout == "No cluster to rehearse.\n"
    repo.cluster["plan"]["gpuType"] = "h100"
    repo.cluster["files"]["gres.conf"] = "Name=gpu Type=h100 File=/dev/nvidia[0-7] Cores=0-31\n"
    repo.cluster["scripts"] = {"prolog": "test -e /etc/slurm/gres.conf"}
    trials = repo.rehearse("--base=HEAD", verdict="passed")
    assert "the change waited for it" in trials["passed", "the running job"]
    assert trials["passed", "check job"] == trials["passed", "check gpu"] == "on madeup1"
    assert "no-such-program: not found" in trials["not-tried", "check site"]
    assert ("not-tried", "ProctrackType") in trials and not repo.state.exists()


@pytest.mark.parametrize("body, reason", [
    pytest.param("if uid return 0 end", "/etc/slurm/job_submit.lua:1: 'then' expected",
                 marks=pytest.mark.slurm),
    ("slurm.log_user('closed today'); return slurm.ERROR", "closed today"),
])
def test_a_wrong_filter_fails_with_slurms_reason(repo, body, reason):
    repo.commit_base()
    repo.cluster["slurmConf"]["JobSubmitPlugins"] = "lua"
    repo.cluster["files"]["job_submit.lua"] = LUA % body
    trials = repo.rehearse("--base=HEAD", verdict="failed")
    assert reason in trials["failed", "the change"]
    assert ("passed", "the running job") in trials and ("passed", "check job") not in trials


@pytest.mark.long
def test_the_copy_has_the_accounts_and_misses_an_undeclared_qos(repo):
    require_programs("slurmdbd", "mariadbd")
    repo.cluster["slurmConf"].update(
        AccountingStorageType="accounting_storage/slurmdbd", AccountingStorageHost="dbd.invalid",
        AccountingStorageEnforce="associations,limits,qos")
    repo.cluster["accounting"] = {"qos": {"short": {"maxWall": 60}},
                                  "accounts": {"astro": {"users": ["mei"]}}}
    repo.cluster["partitions"]["main"].update(qos="short", allowAccounts="astro,portal")
    repo.cluster["checks"] = {"job": {"user": "mei"},
                              "account": {"run": 'test "$SLURM_JOB_ACCOUNT" = astro'}}
    repo.commit_base()
    repo.cluster["partitions"]["main"]["qos"] = "long"
    trials = repo.rehearse("--base=HEAD", verdict="failed")
    assert "long, which slurmdbd does not have" in trials["failed", "the change"]
    assert ("passed", "the running job") in trials and ("stood-in", "account portal") in trials

    repo.cluster["accounting"]["qos"]["long"] = {"maxWall": 30}
    assert ("passed", "check account") in repo.rehearse("--base=HEAD", verdict="passed")


@pytest.mark.long
def test_a_gcp_spec_is_rehearsed_with_its_reservations(repo):
    """The first has all nodes already, and must not keep the job and the check off them."""
    reservations = {"now": {"nodes": "gpu", "users": ["mei"], "startTime": at(-3600),
                            "duration": "3-00:00:00"}}
    repo.cluster = {
        "apiVersion": "sconverge/v1", "kind": "Cluster", "name": "mega",
        "provider": {"type": "gcp", "project": "made-up", "region": "us-central1",
                     "zone": "us-central1-a", "stateBucket": "made-up",
                     "ssh": {"host": "login.invalid"}},
        "nodeSets": {"gpu": {"workers": 40, "plan": {"name": "a3-megagpu-8g", "gpus": 8}}},
        "partitions": {"main": {"nodes": "ALL", "default": True}},
        "slurmReservations": reservations,
    }
    repo.commit_base()
    repo.cluster["partitions"]["main"]["maxTime"] = "4:00:00"
    reservations["course"] = {"nodes": "mega-gpu-[30-31]", "users": ["ravi"], "duration": 60,
                              "startTime": at(5 * 86400), "flags": ["weekly"]}
    reservations["any"] = {"nodeCnt": 20, "users": ["root"], "startTime": at(60), "duration": 60}
    trials = repo.rehearse("--base=HEAD", verdict="incomplete")
    assert trials["passed", "the change"] == "3 steps" and ("passed", "check job") in trials
    assert ("not-tried", "slurmReservations.course.users") in trials

    reservations["course"]["startTime"] = at(86400)
    trials = repo.rehearse("--base=HEAD", verdict="failed")
    assert "overlap" in trials["failed", "the change"].lower()


def test_processes_and_files_together_have_a_limit_on_memory(repo):
    repo.cluster["hosts"] = "madeup1"
    repo.cluster["checks"] = {"greedy": {"run": "fallocate -l 1700M /tmp/large && "
                                         "(head -c 500M /dev/zero; sleep 600) | tail -c 500M"}}
    assert "2 GiB of memory" in repo.rehearse(verdict="failed")["failed", "the rehearsal"]


def test_a_prolog_that_needs_the_real_nodes_still_has_its_syntax_checked(repo):
    repo.cluster["scripts"] = {"prolog": "#!/bin/sh\n/site/bin/check-node\n"}
    repo.commit_base()
    repo.cluster["scripts"]["prolog"] += "if true; then\n"
    trials = repo.rehearse("--base=HEAD", verdict="failed")
    assert "syntax error" in trials["failed", "the change"].lower()
    assert ("not-tried", "scripts.prolog") in trials


@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_the_sandbox_shows_and_reaches_nothing_of_ours(user):
    require(user == "ordinary" or os.geteuid() == 0, "it needs root")
    with (tempfile.TemporaryDirectory() as top, socket.create_server(("127.0.0.1", 0)) as listener,
          socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract):
        root = pathlib.Path(top)
        root.chmod(0o777)
        repo = Repository(root)
        repo.state.mkdir()
        port = listener.getsockname()[1]
        for server, address in (named, f"{top}/socket"), (abstract, f"\0{top}"):
            server.bind(address)
            server.listen()
        repo.cluster.update(hosts="madeup1", nodeConf={"NodeAddr": "127.0.0.1", "Port": port})
        repo.cluster["provider"].update(controller="127.0.0.1", ssh={"port": port})
        repo.cluster["files"]["look.py"] = f"""\
import glob, os, socket
assert not os.path.exists({top!r}), "the home, with the state folder, is visible"
assert os.statvfs("/usr").f_flag & os.ST_RDONLY and os.listdir("/home") == ["slurm"]
assert [name for _, name in socket.if_nameindex()] == ["lo"]
assert socket.socket().connect_ex(("127.0.0.1", {port}))
assert socket.socket(socket.AF_UNIX).connect_ex("\\0" + {top!r})
for path in glob.glob("/proc/*/environ"):
    try:
        assert b"made-up-token" not in open(path, "rb").read(), path
    except OSError:
        pass
assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
os.makedirs({top!r} + "/written")
"""
        repo.cluster["checks"] = {"look": {"run": "/usr/bin/python3 /etc/slurm/look.py"}}
        repo.write()
        how = {}
        if user == "ordinary" and os.geteuid() == 0:
            how = {"user": 54321, "group": 54321, "extra_groups": []}
        done = subprocess.run([shutil.copy(SCONVERGE, top), "rehearse"], cwd=repo.path, text=True,
                              env={**repo.env, "TOKEN": "made-up-token"}, capture_output=True,
                              **how)
        assert done.returncode == 0 and "check job, check look: on madeup1" in done.stdout, done
        assert not (root / "written").exists() and not list(repo.state.iterdir())
        for server in listener, named, abstract:
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def test_a_killed_rehearsal_leaves_nothing(repo, tmp_path):
    repo.cluster["checks"] = {"slow": {"run": "sleep 600", "timeout": "10m"}}
    repo.write()
    before = sorted(tmp_path.rglob("*"))
    process = subprocess.Popen([SCONVERGE, "rehearse"], cwd=repo.path, env=repo.env)

    def with_slurmd():
        """The sandbox's own process 1 adopts the daemons."""
        pids = descendants(process.pid)
        return any(read_proc(pid, "comm") == "slurmd\n" for pid in pids) and pids

    try:
        started = wait_until(with_slurmd, "slurmd runs")
    finally:
        process.kill()
        process.wait()
    for pid in started:
        wait_gone(pid)
    assert sorted(tmp_path.rglob("*")) == before


def test_it_refuses_without_a_sandbox(repo):
    repo.write()
    confined = ["bwrap", "--unshare-user", "--disable-userns", "--uid", "1", "--gid", "1",
                "--dev-bind", "/", "/"]
    done = subprocess.run([*confined, SCONVERGE, "rehearse"], cwd=repo.path, env=repo.env,
                          text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (1, "") and "cannot make the sandbox" in done.stderr
