"""Test hosts with systemd as process 1, and Debian's own units for Slurm, munge and sshd.

Each is an overlay on a system that tools/in-suite.sh has made, so hosts can differ in release.
"""

import os
import subprocess
import uuid
from pathlib import Path

import pytest

from support.hosts import Host
from support.processes import PATH, children
from support.require import require
from support.ssh import Site
from support.wait import wait_until

SUITE = os.environ.get("SCONVERGE_SUITE")

# In place of multi-user.target, so that a host starts nothing that its system happens to enable.
TARGET = """[Unit]
Requires=basic.target
After=basic.target
Wants=ssh.service munge.service
"""
# These would change the kernel, which is this machine's, or hide the shared folder.
MASKED = [
    "systemd-sysctl.service", "systemd-binfmt.service", "systemd-modules-load.service",
    "systemd-pstore.service", "systemd-remount-fs.service", "proc-sys-fs-binfmt_misc.automount",
    "proc-sys-fs-binfmt_misc.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
    "sys-kernel-config.mount", "sys-fs-fuse-connections.mount", "dev-hugepages.mount",
    "tmp.mount", "timers.target",
]


class SystemdHost(Host):
    def __init__(self, network, name, number, system, shared):
        super().__init__(network, name, number)
        self.system, self.shared = system, shared
        self.cgroup = f"sconverge-test-{self.namespace}"

    def install(self, login_key):
        super().install(login_key)
        self.write("/etc/hostname", f"{self.name}\n")
        self.write("/etc/machine-id", f"{uuid.uuid4().hex}\n")
        self.write("/etc/default/ssh", "SSHD_OPTS=-f /etc/ssh/test_sshd_config\n")
        units = self.write("/etc/systemd/system/test-host.target", TARGET).parent
        for unit in MASKED:
            (units / unit).symlink_to("/dev/null")

    def start_at_boot(self, unit):
        self.write(f"/etc/systemd/system/test-host.target.d/{unit}.conf", f"[Unit]\nWants={unit}\n")

    def power_on(self):
        self.link(True)
        with open(self.folder / "boot.log", "a") as log:
            self.process = subprocess.Popen(
                ["nsenter", f"--net=/run/netns/{self.namespace}", "unshare", "--mount", "--cgroup",
                 "sh", Path(__file__).with_suffix(".sh"), "power", self.folder, self.system,
                 self.shared, self.cgroup],
                env={"PATH": PATH}, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )

    def wait_booted(self):
        def listens():
            assert self.process.poll() is None, (self.folder / "boot.log").read_text()
            return any(Path(f"/proc/{pid}/root/run/systemd/private").exists()
                       and Path(f"/proc/{pid}/comm").read_text() == "systemd\n"
                       for pid in self.first_process())

        wait_until(listens, f"systemd runs on {self.name}")
        self.sh("systemctl is-system-running --wait || ! journalctl -n 60")

    def first_process(self):
        """The script's child is unshare, and its child is process 1."""
        return [pid for unshare in children(self.process.pid) for pid in children(unshare)]

    def unit(self, name, what="MainPID"):
        return self.sh(f"systemctl show --value -p {what} {name}").strip()


class SystemdSite(Site):
    """Its spec has the default `commands`. `suites` names hosts of another release than ours."""

    def __init__(self, folder, suites={}, **options):
        if not SUITE:
            pytest.skip("hosts with systemd need a system to boot: run make test SUITE=trixie")
        super().__init__(folder, **options)
        del self.spec["provider"]["commands"]
        for name, host in self.hosts.items():
            system = Path(os.environ["SYSTEMS_DIR"], suites.get(name, SUITE))
            require(system.exists(), f"{system} is missing: run tools/in-suite.sh {system.name}")
            self.hosts[name] = SystemdHost(self.network, name, host.number, system, self.shared)

    def boot_running(self, **options):
        ctl = self.hosts["ctl"]
        ctl.write("/etc/tmpfiles.d/slurm.conf", "".join(
            f"d {path} 755 slurm slurm\n"
            for path in ("/run/slurm", "/var/log/slurm", "/var/spool/slurmctld")))
        ctl.start_at_boot("slurmctld.service")
        for name in self.workers:
            self.hosts[name].start_at_boot("slurmd.service")
        return super().boot_running(**options)
