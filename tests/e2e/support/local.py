"""What tests of `local` clusters share: their nodes, and their traces on this machine."""

import contextlib
import os
import pathlib
import pwd
import shutil
import tempfile

from support.git import commit, sync
from support.paths import SCONVERGE
from support.require import require, require_programs


def workers(count):
    return [f"workers-{i}" for i in range(count)]


def on_all(cluster, count, script):
    """The sorted output of a script that runs once on each of so many nodes."""
    return sorted(cluster.exec("srun", f"-N{count}", "-I60", "sh", "-c", script).splitlines())


def processes_under(folder):
    """Every process of the clusters in this folder: each has one of its files as /etc/hosts."""
    top = next(path for path in (folder, *folder.parents) if os.path.ismount(path))
    name = f"/{folder.relative_to(top)}/".replace(" ", "\\040")
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if name in pathlib.Path(f"/proc/{pid}/mountinfo").read_text():
                found.append(int(pid))
    return found


def traces_of(folder, uid):
    """The links in /tmp to the clusters in this folder, and their tmpfs volumes' folders."""
    found = []
    for link in pathlib.Path(f"/tmp/sconverge-{uid}").glob("*"):
        with contextlib.suppress(OSError):
            if folder in link.readlink().parents:
                found += [link, pathlib.Path(f"/dev/shm/sconverge-{uid}-{link.name}")]
    return found


@contextlib.contextmanager
def ordinary_user():
    """The account `daemon`, a folder of its own with the program in it, and a way to become it."""
    require(os.geteuid() == 0, "only root can become another user")
    require_programs("setpriv")
    # Not `nobody`, which systemd's name service calls locked, so that sshd refuses it.
    user = pwd.getpwnam("daemon")
    with tempfile.TemporaryDirectory(prefix="sconverge-test-", dir="/tmp") as name:
        shutil.copy(SCONVERGE, f"{name}/sconverge")
        os.chown(name, user.pw_uid, user.pw_gid)
        yield user, pathlib.Path(name), [
            "setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups",
            "env", f"HOME={name}"]


def commit_sync_and_scale(cluster):
    """The main path, which is also taken as an ordinary user."""
    # A slurmd with a stale node list fails only once a message is forwarded through it.
    cluster.spec["slurmConf"]["TreeWidth"] = 2
    first = commit(cluster)
    sync(cluster)
    assert cluster.reach(3) == workers(3)
    job = cluster.submit("-N2").wait_running()

    cluster.spec["workers"] = 5
    second = commit(cluster)
    sync(cluster)
    assert cluster.reach(5) == workers(5)
    job.finish()
    assert {event["revision"] for event in cluster.history()} == {first, second}
    cluster.assert_converged()
