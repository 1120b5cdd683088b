"""An `ssh` cluster in the middle of a rollout, as a release left it: rollout.json in its folder.

w1 has the new image. w2 and w3 have jobs, and have waited for them past the drain deadline.
"""

import contextlib
import json
import sqlite3

from support.release import dump_of
from support.ssh_keys import make_key

# What sconverge writes on a host, but for Linux's own files of users.
WRITTEN = ["var/spool/sconverge/**/*", "etc/slurm/**/*", "etc/fstab", "home/*/.ssh/authorized_keys"]
ROOT_KEYS = "root/.ssh/authorized_keys"
COMMANDS = ("restartController", "restartWorker", "stopWorker")  # that every release knows
USER, UID = "trainer", 3001


def start_jobs(site):
    return [site.submit("-w", name, "--exclusive").wait_running() for name in ("w2", "w3")]


def imaged(site):
    return sorted(site.hosts["ctl"].sh("cat /srv/imaged").splitlines())


def disk_of(host):
    paths = sorted(path for pattern in WRITTEN for path in host.folder.glob(pattern))
    files = {str(path.relative_to(host.folder)): [path.stat().st_mode & 0o777, path.read_text()]
             for path in paths if path.is_file()}
    keys = (host.folder / ROOT_KEYS).read_text().splitlines(keepends=True)
    return {"files": files, "rootKeys": "".join(line for line in keys if "sconverge:" in line)}


def record_rollout(site):
    commands = site.spec["provider"]["commands"]
    site.spec["provider"]["commands"] = {key: commands[key] for key in COMMANDS}
    site.boot_running().adopt()
    site.spec["files"]["note.txt"] = "ours\n"
    site.spec.update(
        image={"version": "v1"},
        hooks={"image": "echo $SCONVERGE_NODE $SCONVERGE_IMAGE_VERSION >>/srv/imaged"},
        scripts={"prolog": "exit 0"},
        volumes={"data": {"type": "bind", "source": "/srv", "mount": "/mnt/data"}},
        sshKeys={"ops": make_key(site.folder / "ops")},
        users={USER: {"uid": UID, "sshKeys": {"laptop": make_key(site.folder / "laptop")}}},
        policy={"drainDeadline": "1m"},
    )
    site.apply()
    start_jobs(site)
    site.spec["image"] = {"version": "v2"}
    while not site.apply_held()["stalled"]:
        site.apply(status=3, timeout="20s")
    assert "w1 v2" in imaged(site) and "w1" not in site.drained()
    return {
        "spec": site.spec,
        "state": dump_of(site).splitlines(),
        "hosts": {name: disk_of(host) for name, host in site.hosts.items()},
        "drains": {name: reason for name, (_, reason) in site.nodes().items() if reason},
    }


def restore_rollout(site, release):
    """Returns the jobs. A booking ends by itself, so none is made again."""
    record = json.loads((release / "rollout.json").read_text())
    site.spec = record["spec"]
    for name, disk in record["hosts"].items():
        for path, (mode, text) in disk["files"].items():
            site.hosts[name].write(path, text, mode)
        site.hosts[name].write(ROOT_KEYS, f"{site.key}\n{disk['rootKeys']}", 0o600)
        (site.hosts[name].folder / "mnt/data").mkdir(parents=True)
    site.boot_installed()
    for name, disk in record["hosts"].items():
        if "var/spool/sconverge/users" in disk["files"]:
            site.hosts[name].sh(f"useradd -M -u {UID} -s /bin/bash -p '*' {USER} && "
                                f"mkdir -p /home/{USER} && chown -R {USER}: /home/{USER}")
    jobs = start_jobs(site)
    for name, reason in record["drains"].items():
        site.scontrol(f"update NodeName={name} State=DRAIN", f"Reason={reason}")
    site.state_dir.mkdir(mode=0o700, exist_ok=True)
    with contextlib.closing(sqlite3.connect(site.state_dir / "state.db")) as database:
        database.executescript("\n".join(record["state"]))
    return jobs
