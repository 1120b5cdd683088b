"""The MariaDB and slurmdbd that a `local` cluster with `accounting` runs."""

import contextlib
import os
import pathlib
import shutil
import signal
import subprocess

import pytest

from support.local import processes_under
from support.processes import said, wait_gone
from support.require import require_programs
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def daemons(cluster):
    """The pids of the cluster's slurmdbd and mariadbd, by name."""
    found = {}
    for pid in processes_under(cluster.state_dir):
        with contextlib.suppress(OSError):
            found[os.path.basename(os.readlink(f"/proc/{pid}/exe"))] = pid
    return {name: pid for name, pid in found.items() if name in ("slurmdbd", "mariadbd")}


def listening(pid):
    """The addresses on which the process takes TCP connections, as /proc writes them."""
    sockets = set()
    for path in pathlib.Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            sockets.add(os.readlink(path))
    rows = [line.split() for table in pathlib.Path(f"/proc/{pid}/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows
            if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def accounts(cluster):
    return cluster.ask("sacctmgr", "-nP", "show", "account", "format=account").split()


def assert_private(cluster):
    running = daemons(cluster)
    assert listening(running["slurmdbd"]) == ["0100007F"]
    assert listening(running["mariadbd"]) == []
    assert (cluster.home / "accounting").stat().st_mode & 0o777 == 0o700


def assert_destroyed(cluster):
    cluster.wait_left()
    cluster.run("destroy", "--cluster", cluster.name, "--yes")
    wait_until(lambda: not processes_under(cluster.state_dir), "no process is left")


@pytest.mark.long
def test_accounting_is_turned_on_and_off_under_a_job(cluster):
    require_programs("slurmdbd", "mariadbd")
    cluster.spec["workers"] = 1
    cluster.apply()
    assert daemons(cluster) == {} and not (cluster.home / "accounting").exists()
    before = cluster.submit().wait_running()

    cluster.spec["accounting"] = {"accounts": {"lab": {"users": ["root"]}}}
    cluster.apply()
    assert accounts(cluster) == ["lab", "root"]
    assert_private(cluster)
    during = cluster.submit("-A", "lab").wait_running()

    crashed = daemons(cluster)["mariadbd"]
    os.kill(crashed, signal.SIGKILL)
    wait_gone(crashed)
    assert "mariadbd is not running" in cluster.run("plan").stdout
    cluster.apply()
    cluster.assert_converged()

    # Its records are kept for the next time.
    cluster.ask("sacctmgr", "-i", "add", "account", "kept")
    records = cluster.spec.pop("accounting")
    cluster.apply()
    assert daemons(cluster) == {}
    assert "slurmdbd" not in cluster.config()["AccountingStorageType"]
    cluster.spec["accounting"] = records
    cluster.apply()
    assert accounts(cluster) == ["kept", "lab", "root"]
    before.finish()
    during.finish()
    assert_destroyed(cluster)


@pytest.mark.long
def test_an_ordinary_user_gets_accounting_that_others_cannot_enter(unprivileged):
    require_programs("slurmdbd", "mariadbd", "mariadb")
    cluster, user = unprivileged
    cluster.spec["workers"] = 1
    cluster.spec["slurmConf"]["AccountingStorageEnforce"] = "associations,limits,qos"
    cluster.spec["partitions"]["main"]["qos"] = "short"
    cluster.spec["accounting"] = {"qos": {"short": {"maxWall": 60}},
                                  "accounts": {"lab": {"users": [user.pw_name]}}}
    cluster.apply()
    assert cluster.exec("srun", "-I60", "-t1", "printenv", "SLURM_JOB_ACCOUNT") == "lab"
    assert cluster.partitions()["main"]["QoS"] == "short"
    assert cluster.config()["AccountingStorageEnforce"] == "associations,limits,qos"
    assert_private(cluster)

    # Root gets past the folder's mode, but MariaDB knows the Unix account behind a connection.
    login = ["mariadb", "--no-defaults", "--socket=./socket", f"--user={user.pw_name}", "-e",
             "USE slurm_acct_db"]
    own, roots = (subprocess.run(become + login, cwd=cluster.home / "accounting",
                                 capture_output=True, text=True) for become in (cluster.prefix, []))
    assert own.returncode == 0 and "Access denied" in roots.stderr
    assert_destroyed(cluster)


def test_a_missing_program_is_named_before_anything_is_made(cluster, tmp_path):
    """The program is hidden in a mount namespace of the command's own."""
    require_programs("mariadbd")
    program = os.path.realpath(shutil.which("mariadbd", path=os.environ["PATH"] + ":/usr/sbin"))
    empty = tmp_path / "empty"
    empty.touch()
    cluster.prefix = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", str(empty), program]
    cluster.spec.update(workers=1, accounting={"accounts": {"lab": {}}})
    told = said(cluster.apply(status=1))
    assert "needs mariadbd" in told and "apt install" in told
    assert processes_under(cluster.home) == []
    cluster.prefix = []
