"""Real Slurm as Slinky, the operator that TIR is built on, runs it.

Each worker is a dynamic node, slinky-N, that its slurmd registers. As a worker stops, Slinky sets
its node DOWN, which ends its jobs, and before release 1.2 deletes it. Either way its drain is gone.
"""

import contextlib
import getpass
import ipaddress
import os
import pathlib
import shutil
import signal
import subprocess
import tempfile
import time

from support.cluster import Cluster
from support.ports import reserved_port
from support.processes import PATH
from support.slurm import fields, slurm_release
from support.ssh_keys import new_key
from support.wait import wait_until

SLURM_CONF = """
ClusterName=slinky
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={worker_port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge/munge.socket.2
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool/%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
MaxNodeCount=16
TreeWidth=65533
NodeSet=slinky Feature=slinky
PartitionName=all Nodes=ALL Default=YES
PartitionName=slinky Nodes=slinky
"""
SSHD_CONFIG = """
ListenAddress 127.0.0.1:{login_port}
HostKey {home}/host_key
AuthorizedKeysFile {home}/authorized_keys
PidFile none
UsePAM no
StrictModes no
AuthenticationMethods publickey
SetEnv HOME={home} SLURM_CONF={home}/slurm.conf
"""


class SlurmClients(Cluster):
    """Submits jobs to a Slurm that no spec describes, and asks it."""

    def __init__(self, folder, home):
        super().__init__(folder, "platform")
        self.home, self.conf = home, home / "slurm.conf"

    def exec(self, *command):
        return self.ask(*command)


class Slinky:
    def __init__(self, folder, tir, key):
        self.tir = tir
        self.folder = folder
        # Sockets need a shorter path than a test's folder has.
        self.home = pathlib.Path(tempfile.mkdtemp(prefix="sconverge-slinky-", dir="/tmp"))
        self.cluster = SlurmClients(folder, self.home)
        self.deletes_nodes = True  # False: as from Slinky 1.2
        self.base = dict(self.cluster.spec["slurmConf"])
        self.held_ports = contextlib.ExitStack()
        self.values = {"home": self.home, "user": getpass.getuser(), **{
            f"{name}_port": self.new_port() for name in ("controller", "worker", "login")}}
        self.daemons = {}  # name to (bwrap's process, the daemon's pid)
        self.workers = {}  # name to its mounts
        self.worker_ports = {}  # by name: Slurm keeps the first port of a node that is not deleted
        self.mounts = {}
        for name in "munge", "state", "spool":
            (self.home / name).mkdir()
        (self.home / "authorized_keys").write_text(key)

    def new_port(self):
        return self.held_ports.enter_context(reserved_port())

    # Daemons

    def pod(self, hostname, mounts):
        """The arguments of bwrap. The root is rebuilt in memory, to make room for mount points."""
        words = ["--unshare-uts", "--hostname", hostname]
        for entry in pathlib.Path("/").iterdir():
            if entry.is_symlink():
                words += ["--symlink", entry.readlink(), entry]
            elif entry.name != "run":
                words += ["--dev-bind-try", entry, entry]
        # While it reconfigures, slurmctld 22.05 looks for munge's socket in the default place.
        words += ["--dir", "/run/sshd", "--bind", self.home / "munge", "/run/munge",
                  "--ro-bind", self.home / "shadow", "/etc/shadow"]
        for path, (kind, number) in mounts.items():
            source = self.folder / f"{kind}-{number}"
            source.mkdir(exist_ok=True)
            words += ["--ro-bind" if kind == "dataset" else "--bind", source, path]
        return words

    def start(self, name, *command, hostname="localhost", mounts=None):
        """bwrap fails if any mount on the machine goes away while it starts, so it is retried."""
        began = self.home / f"{name}.began"
        began.write_text("")
        for _ in range(4):
            with open(self.folder / f"{name}.log", "a") as log:
                process = subprocess.Popen(
                    ["bwrap", *self.pod(hostname, mounts or {}), "--", "sh", "-c",
                     'echo $$ >"$0"; exec "$@"', began, *command], cwd="/",
                    env={"PATH": PATH, "SLURM_CONF": str(self.cluster.conf)},
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            wait_until(lambda: began.read_text() or process.poll() is not None, f"{name} begins")
            if began.read_text():
                break
        self.daemons[name] = process, int(began.read_text())

    def wait_ready(self, name, condition):
        process, _ = self.daemons[name]
        wait_until(lambda: process.poll() is not None or condition(), f"{name} is ready")
        assert process.poll() is None, (self.folder / f"{name}.log").read_text()

    def wait_listening(self, name, port):
        entry = f" 0100007F:{self.values[port]:04X} 00000000:0000 0A "

        def listens():
            with open("/proc/net/tcp") as sockets:
                return any(entry in line for line in sockets)

        self.wait_ready(name, listens)

    def stop(self, *names):
        for name in names:
            process, pid = self.daemons[name]
            if process.poll() is None:
                os.kill(pid, signal.SIGTERM)
        for name in names:
            self.daemons.pop(name)[0].wait()

    def boot(self, mounts):
        """Returns the spec's `provider.ssh`."""
        home = self.home
        self.mounts = dict(mounts)
        # sshd refuses even a key to a root whose password is locked.
        (home / "shadow").write_text(f"{self.values['user']}:*:1::::::\n")
        (home / "munge/key").touch(0o600)
        (home / "munge/key").write_bytes(os.urandom(128))
        plugin = "disabled" if slurm_release() >= (24, 5) else "cgroup/v1"
        (home / "cgroup.conf").write_text(f"CgroupPlugin={plugin}\n")
        (home / "sshd_config").write_text(SSHD_CONFIG.format(**self.values))
        host_key = new_key(home, "host_key")
        self.cluster.conf.write_text(self.slurm_conf({}, {}))
        socket = home / "munge/munge.socket.2"
        self.start("munged", "munged", "-F", "--force", f"--key-file={home}/munge/key",
                   f"--socket={socket}", f"--pid-file={home}/munge/pid",
                   f"--seed-file={home}/munge/seed")
        self.wait_ready("munged", socket.exists)
        self.start("slurmctld", "slurmctld", "-D")
        self.start_login_node()
        self.wait_listening("slurmctld", "controller_port")
        self.start_workers("slinky-0", "slinky-1")
        port = self.values["login_port"]
        return {"host": "127.0.0.1", "port": port, "user": self.values["user"],
                "knownHosts": f"[127.0.0.1]:{port} {host_key}\n"}

    def tear_down(self):
        self.cluster.stop_background()
        try:
            if self.workers:
                self.cluster.ask("scancel", "--me")
                self.cluster.wait_left("-a")
        finally:
            self.end_sessions()
            self.stop(*set(self.daemons) - {"munged"})
            self.stop(*self.daemons)
            self.held_ports.close()
            shutil.rmtree(self.home)

    # The login node

    def start_login_node(self):
        self.start("sshd", shutil.which("sshd", path=PATH), "-D", "-e", "-f",
                   self.home / "sshd_config", mounts=self.mounts)
        self.wait_listening("sshd", "login_port")

    def end_sessions(self):
        """They are the other sshd processes in the namespace that we made for the listener."""
        if "sshd" not in self.daemons:
            return
        listener = str(self.daemons["sshd"][1])
        for pid in set(filter(str.isdigit, os.listdir("/proc"))) - {listener}:
            with contextlib.suppress(OSError):
                if (os.readlink(f"/proc/{pid}/ns/mnt") == os.readlink(f"/proc/{listener}/ns/mnt")
                        and pathlib.Path(f"/proc/{pid}/comm").read_text().startswith("sshd")):
                    os.kill(int(pid), signal.SIGKILL)

    # The workers

    def start_time(self, name):
        lines = self.cluster.scontrol("-a -o show node").splitlines()
        shown = {fields(line).get("NodeName"): fields(line) for line in lines}
        time_shown = shown.get(name, {}).get("SlurmdStartTime")
        return None if time_shown == "None" else time_shown

    def start_workers(self, *names):
        """Slurm 22.05 has one port for all dynamic nodes, so there each gets its own address. It
        takes 127.0.0.1 for that address, so such a node registers drained until it is put right."""
        has_own_port = slurm_release() >= (23, 11)
        before = {name: self.start_time(name) for name in names}
        addresses = {name: ipaddress.ip_address("127.0.2.1") + int(name.split("-")[1])
                     for name in names}
        for name in names:
            (self.home / "spool" / name).mkdir(exist_ok=True)
            if name not in self.worker_ports:
                self.worker_ports[name] = self.new_port()
            more = f"Port={self.worker_ports[name]}" if has_own_port else "State=DRAIN"
            # slurmd listens at its host's name. As one number, an address needs no /etc/hosts, and
            # Slurm does not cut it at a dot: 22.05 can crash on deleting nodes that share a name.
            self.start(name, "slurmd", "-D", "-Z", "-N", name, "--conf",
                       f"CPUs=4 RealMemory=4096 Feature=slinky {more}", mounts=self.mounts,
                       hostname="localhost" if has_own_port else str(int(addresses[name])))
        for name in names:
            self.wait_ready(name, lambda: self.start_time(name) not in (None, before[name]))
            self.workers[name] = self.mounts
            if not has_own_port:
                self.cluster.scontrol(f"update NodeName={name} NodeAddr={addresses[name]}")
            if before[name] or not has_own_port:
                self.cluster.scontrol(f"update NodeName={name} State=RESUME")

    def stop_workers(self, *names):
        """Slinky's preStop hook. Slurm does not delete a node that is in a reservation."""
        nodes = ",".join(names)
        self.cluster.scontrol(f"update NodeName={nodes} State=DOWN",
                              "Reason=slurm-operator: Pod is terminating")
        self.cluster.wait_left("-a", "-tcompleting", "-w", nodes)
        if self.deletes_nodes:
            self.cluster.ask("sh", "-c", f"scontrol delete NodeName={nodes} || true")
        self.stop(*names)
        for name in names:
            del self.workers[name]
        # Slurm's start times are whole seconds, and the next must differ. A reconfigure may have
        # restarted these just now.
        stopped = time.time()
        wait_until(lambda: int(time.time()) > stopped, "the next second has begun")

    def end_jobs(self):
        running = ["squeue", "-h", "-t", "running,completing", "-o", "%i"]
        if jobs := self.cluster.ask(*running).split():
            self.cluster.ask("scancel", *jobs)
            wait_until(lambda: not set(self.cluster.ask(*running).split()) & set(jobs), "they end")

    # TIR's record of the cluster

    def slurm_conf(self, conf, partitions):
        lines = [f"{key}={value}" for key, value in {**self.base, **conf}.items()]
        for name, keys in partitions.items():
            lines.append(" ".join([f"PartitionName={name}", *map("{}={}".format, keys,
                                                                 keys.values())]))
        return SLURM_CONF.format(**self.values) + "\n".join(lines) + "\n"

    def follow(self, record, fresh=False):
        keys = [self.tir.keys[pk][1] for pk in record.keys]
        (self.home / "authorized_keys").write_text("\n".join(keys) + "\n")
        if fresh or record.mounts != self.mounts:
            self.end_sessions()
        if record.mounts != self.mounts:
            self.mounts = dict(record.mounts)
            self.stop("sshd")
            self.start_login_node()
        wanted = [f"slinky-{i}" for i in range(record.nodes)]
        drained = self.cluster.drained() if fresh else []
        if stale := [name for name, mounts in self.workers.items()
                     if name not in wanted or name in drained or mounts != self.mounts]:
            self.stop_workers(*stale)
        self.start_workers(*[name for name in wanted if name not in self.workers])
        text = self.slurm_conf(record.conf, record.partitions)
        if text != self.cluster.conf.read_text():
            # A slurmd may still be reading the file for the last reconfigure.
            (self.home / "next.conf").write_text(text)
            (self.home / "next.conf").replace(self.cluster.conf)
            self.cluster.scontrol("reconfigure")
        # TIR keeps each partition's list of names, though Slurm forgets a node that was deleted.
        for name, keys in record.partitions.items():
            listed = self.cluster.scontrol(f"show hostnames {keys['nodes']}").split()
            members = ",".join(node for node in listed if node in self.workers)
            self.cluster.scontrol(f"update PartitionName={name} Nodes={members}")

    def restart_workers(self, record):
        self.stop_workers(*self.workers)
        self.follow(record)
