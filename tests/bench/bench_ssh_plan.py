"""A plan that finds nothing to do on 32 SSH workers, against one warm ssh to each host."""

import contextlib
import ctypes
import os
from pathlib import Path

from harness import SCONVERGE
from hosts import Site, make_key
from measure import Comparison, Side

WORKERS = 32
FLOOR = ("cd /etc/slurm && sha256sum slurm.conf cgroup.conf sconverge-prolog "
         "/root/.ssh/authorized_keys && cat /proc/mounts")


@contextlib.contextmanager
def inside(namespace):
    """`ip netns exec` before each command would add to the floor 34 times, and to us once."""
    def enter(file):
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0

    with open("/proc/self/ns/net") as home, open(f"/run/netns/{namespace}") as other:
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


def comparisons(folder):
    site = Site(folder / "site", workers=WORKERS)
    try:
        site.install().boot_bare()
        site.spec["scripts"] = {"prolog": "#!/bin/sh\n"}
        site.spec["sshKeys"] = {name: make_key(folder / name) for name in ("ops", "spare")}
        site.spec["volumes"] = {
            "data": {"type": "bind", "source": str(site.shared), "mount": "/mnt/data"}
        }
        site.apply()
        ssh = ["ssh", "-F", site.ssh_config, "-o", "ControlMaster=auto", "-o", "ControlPersist=5m",
               "-o", f"ControlPath={folder}/%n"]
        comparison = Comparison(
            Side(f"no-change plan, {WORKERS} workers", [[SCONVERGE, "plan", "--check"]]),
            Side("one warm ssh to each host", [[*ssh, name, FLOOR] for name in site.hosts]),
            target=2,
        )
        with inside(site.network.hub):
            comparison.measure(served_cpu=lambda: cpu_of(site.network), cwd=site.repo, env=site.env)
        yield comparison
    finally:
        site.tear_down()
