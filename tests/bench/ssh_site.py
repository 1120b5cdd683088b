"""The cluster on which the cases over SSH are measured: real hosts, in namespaces."""

import contextlib
import ctypes
import itertools
import os
import subprocess
from pathlib import Path

from measure import Side, measure
from support.paths import SCONVERGE
from support.ssh import Site
from support.ssh_keys import make_key

# The targets are for the default. A smaller number tries a case out quickly.
WORKERS = int(os.environ.get("BENCH_WORKERS", 32))
FILES = ["/etc/slurm/sconverge-prolog", "/etc/slurm/cgroup.conf", "/etc/slurm/slurm.conf",
         "/root/.ssh/authorized_keys"]
APPLY = [SCONVERGE, "apply", "--yes"]


@contextlib.contextmanager
def inside(namespace):
    """`ip netns exec` before each command would add to the floor 34 times, and to us once."""
    def enter(file):
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0

    with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{namespace}") as other:
        enter(other)
        try:
            yield
        finally:
            enter(home)


def cpu_of(network):
    """The seconds that the hosts' processes, and the connections kept open to them, have used."""
    names = [network.hub, *(host.namespace for host in network.hosts.values())]
    inodes = {os.stat(f"/run/netns/{name}").st_ino for name in names}
    ticks = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) != os.getpid() and os.stat(process / "ns/net").st_ino in inodes:
                fields = (process / "stat").read_text().rpartition(")")[2].split()
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def converged_site(folder, workers, **spec):
    """A cluster with a prolog, keys and a volume. Meanwhile this process is on its network."""
    site = Site(folder, workers=workers)
    try:
        site.install().boot_bare()
        site.spec["scripts"] = {"prolog": "#!/bin/sh\n"}
        site.spec["sshKeys"] = {name: make_key(site.folder / name) for name in ("ops", "spare")}
        site.spec["volumes"] = {
            "data": {"type": "bind", "source": str(site.shared), "mount": "/mnt/data"}
        }
        site.spec["partitions"]["main"]["maxTime"] = 10
        # If slurmds forward messages, many hosts overflow the kernel's one table of neighbours.
        site.spec["slurmConf"]["TreeWidth"] = max(workers, 2)
        site.spec.update(spec)
        site.run("apply", "--yes", "--timeout=20m", timeout=1200)
        with inside(site.network.hub):
            yield site
    finally:
        site.tear_down()


def measure_on(site, *sides, **options):
    measure(*sides, **{"served_cpu": lambda: cpu_of(site.network), "env": site.env,
                       "cwd": site.repo, **options})


def warm_ssh_options(site):
    return ["-F", str(site.ssh_config), "-o", "ControlMaster=auto", "-o", "ControlPersist=5m",
            "-o", f"ControlPath={site.folder}/%n"]


def assert_limit(site, minutes):
    assert site.partitions()["main"]["MaxTime"] == f"{minutes // 60:02}:{minutes % 60:02}:00"


def no_change_plan(site):
    return Side(f"no-change plan, {len(site.workers)} workers", [[SCONVERGE, "plan", "--check"]])


def partition_change(site):
    minutes = itertools.count(11)

    def change_spec():
        site.spec["partitions"]["main"]["maxTime"] = next(minutes)
        site.write()

    return Side(f"apply a partition's limit, {len(site.workers)} workers", [APPLY],
                prepare=change_spec)


def measure_partition_change(site, change, rounds):
    """A first apply, off the clock, opens the connections and undoes what a peer has changed."""
    site.run("apply", "--yes")
    measure_on(site, change, rounds=rounds, warm_up=False, stderr=subprocess.DEVNULL)
    assert_limit(site, site.spec["partitions"]["main"]["maxTime"])
