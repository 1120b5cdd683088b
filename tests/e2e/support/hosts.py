"""Machines with real sshd and Slurm at their stock paths, each in namespaces of its own.

They share a bridge in one more network namespace, the hub, which has no way out. The program runs
in the hub. Killing a host's first process is a power cut.
"""

import contextlib
import os
import pwd
import re
import shlex
import signal
import subprocess
import uuid
from pathlib import Path

from support.processes import PATH, children, run
from support.ssh_keys import make_key
from support.wait import wait_until

NETWORK = "10.91.0"

# There is no systemd here. From 23.11 a reconfigure renames Debian's daemons to NAME-wlm.
# A slurmd that is reconfiguring hands over to a new process, and the signal is lost. So it is
# repeated.
SERVICE = """#!/bin/sh
if pkill -x "$2(-wlm)?"; then
    pause=0.02 tries=0
    while pgrep -x -r D,R,S "$2(-wlm)?" >/dev/null; do
        sleep $pause
        pause=0.1 tries=$((tries + 1))
        [ "$2 $((tries % 50))" != "slurmd 0" ] || pkill -x slurmd
    done
fi
[ "$1" = stop ] && exit 0
[ -e /etc/slurm/slurm.conf ] && [ ! -e /etc/configless ] || server="--conf-server ctl"
case $2 in
slurmd) exec slurmd $server $(cat /etc/slurmd-options 2>/dev/null) ;;
sackd)
    grep -qsx SlurmUser=root /etc/slurm/slurm.conf && user=root || user=slurm
    install -d -o $user /run/slurm
    exec setpriv --reuid $user --regid $user --init-groups /usr/sbin/sackd $server
    ;;
esac
exec "$2"
"""


def no_source_penalties():
    """From 9.8 sshd shuts out an address after failed logins, which tests make on purpose."""
    version = subprocess.run(["ssh", "-V"], capture_output=True, text=True).stderr
    major, minor = re.match(r"OpenSSH_(\d+)\.(\d+)", version).groups()
    return "PerSourcePenalties no\n" if (int(major), int(minor)) >= (9, 8) else ""


def up_without_ipv6(device):
    """Lines for `ip -b`. A link-local address would come a moment later, and Chromium drops its
    requests whenever an address changes."""
    return f"link set {device} addrgenmode none\nlink set {device} up\n"


class Host:
    def __init__(self, site, name, number):
        self.site, self.name, self.number = site, name, number
        self.folder = site.folder / name
        self.address = f"{NETWORK}.{number}"
        self.namespace = f"{site.prefix}-{name}"
        self.process = None

    def write(self, path, text, mode=0o644):
        """Puts a file on its disk while it is off."""
        place = self.folder / path.lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(text)
        place.chmod(mode)
        return place

    def install_disk(self, login_key):
        (self.folder / "work").mkdir(parents=True)
        self.write("/root/.ssh/authorized_keys", login_key + "\n", 0o600)
        (self.folder / "root").chmod(0o700)
        self.write("/etc/hosts", self.site.hosts_file())
        self.write("/etc/resolv.conf", "")
        self.write("/etc/fstab", "")
        self.write("/etc/service", SERVICE, 0o755)
        self.write(
            "/etc/ssh/test_sshd_config",
            "HostKey /etc/ssh/test_key\nUsePAM no\nAuthenticationMethods publickey\n"
            + no_source_penalties(),
        )
        # Each machine's package makes a key of its own.
        self.write_munge_key(uuid.uuid4().hex * 2)
        self.host_key = make_key(self.folder / "etc/ssh/test_key")

    def install(self, login_key):
        self.install_disk(login_key)
        hub, port = self.site.hub, f"v{self.number}"
        run("ip", "netns", "add", self.namespace)
        run("ip", "-n", hub, "-b", "-",
            input=f"link add {port} master br0 type veth peer name eth0 netns {self.namespace}\n"
                  + up_without_ipv6(port))
        run("ip", "-n", self.namespace, "-b", "-",
            input=f"link set lo up\naddr add {self.address}/24 dev eth0\nlink set eth0 up\n")

    def write_munge_key(self, key):
        place = self.write("/etc/munge/munge.key", key, 0o400)
        self.write("/etc/munge/enabled", "")
        munge = pwd.getpwnam("munge")
        for path in (place, place.parent):
            os.chown(path, munge.pw_uid, munge.pw_gid)
        place.parent.chmod(0o700)

    def remove_munge(self):
        """munged does not start at boot, and has no key."""
        for name in ("enabled", "munge.key"):
            (self.folder / "etc/munge" / name).unlink()

    def write_slurm_key(self, key, name="slurm.key"):
        slurm = pwd.getpwnam("slurm")
        os.chown(self.write(f"/etc/slurm/{name}", key, 0o600), slurm.pw_uid, slurm.pw_gid)

    def add_gpus(self, count):
        """/etc/gpus/gpu0 and so on, for a gres.conf to name."""
        folder = self.folder / "etc/gpus"
        folder.mkdir(parents=True)
        for number in range(count):
            (folder / f"gpu{number}").symlink_to("/dev/null")

    def power_on(self):
        (self.folder / "booted").unlink(missing_ok=True)
        self.link(True)
        with open(self.folder / "boot.log", "a") as log:
            self.process = subprocess.Popen(
                ["ip", "netns", "exec", self.namespace, "unshare", "-mupf", "--kill-child",
                 "--mount-proc", "sh", "-c", Path(__file__).with_suffix(".sh").read_text(),
                 "init", self.site.folder, self.name],
                env={"PATH": PATH}, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )

    def wait_booted(self):
        def booted():
            assert self.process.poll() is None, (self.folder / "boot.log").read_text()
            return (self.folder / "booted").exists()

        wait_until(booted, f"{self.name} has booted")

    def first_process(self):
        return children(self.process.pid)

    def power_off(self):
        if self.process:
            for pid in self.first_process():
                os.kill(pid, signal.SIGKILL)
            self.process.wait()
        self.process = None

    def link(self, up):
        run("ip", "-n", self.site.hub, "link", "set", f"v{self.number}", "up" if up else "down")

    def sh(self, script, **options):
        """Runs it at the console, with no help from the network."""
        (pid,) = self.first_process()
        return run("nsenter", "-t", pid, "-m", "-n", "-u", "-p", "sh", "-c", script, **options)

    def put(self, path, text):
        self.sh(f"cat >{path}", input=text)

    def read(self, path):
        return self.sh(f"cat {shlex.quote(path)}")

    def start(self, command):
        """Leaves it running until it ends or the power goes."""
        self.sh(f"setsid -f {command} </dev/null >/dev/null 2>&1")

    def add_login(self, name, key, sudo=False):
        """An account that the site made by hand."""
        self.sh(f"useradd -m -p '*' {name} && mkdir ~{name}/.ssh")
        self.put(f"~{name}/.ssh/authorized_keys", key + "\n")
        if sudo:
            self.put(f"/etc/sudoers.d/{name}", f"{name} ALL=(ALL) NOPASSWD: ALL\n")

    def pid_of(self, program):
        return self.sh(f"pgrep -x -r D,R,S '{program}(-wlm)?' || true").strip()


class Network:
    def __init__(self, folder, names):
        self.folder = folder
        self.prefix = "sc" + uuid.uuid4().hex[:8]
        self.hub = f"{self.prefix}-hub"
        self.hosts = {name: Host(self, name, 10 + i) for i, name in enumerate(names)}

    def hosts_file(self):
        lines = [f"{host.address} {name}\n" for name, host in self.hosts.items()]
        return "127.0.0.1 localhost\n" + "".join(lines)

    def install(self, login_key):
        run("ip", "netns", "add", self.hub)
        run("ip", "-n", self.hub, "-b", "-",
            input=f"link set lo up\nlink add br0 type bridge\naddr add {NETWORK}.1/24 dev br0\n"
                  + up_without_ipv6("br0"))
        for host in self.hosts.values():
            host.install(login_key)

    def power_on(self, but=None):
        others = [host for name, host in self.hosts.items() if name != but]
        for host in others:
            host.power_on()
        for host in others:
            host.wait_booted()

    def remove(self):
        for host in self.hosts.values():
            host.power_off()
        # What is left in the hub are the connections that ssh keeps open.
        listed = subprocess.run(["ip", "netns", "pids", self.hub], capture_output=True, text=True)
        for pid in listed.stdout.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGTERM)
        for namespace in [self.hub, *(host.namespace for host in self.hosts.values())]:
            subprocess.run(["ip", "netns", "del", namespace], capture_output=True)
