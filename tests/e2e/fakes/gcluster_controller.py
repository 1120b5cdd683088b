"""Stands in for Toolkit's scripts on a Slurm controller: conf.py, suspend.py, resume.py and
slurmsync.py. Slurm and its power saving are real, and a VM is a slurmd that reports a new boot."""

import contextlib
import os
import shutil
import subprocess
import threading
import time

from support.ports import reserved_port
from support.processes import PATH, wait_gone
from support.wait import wait_until

POWER_SAVING = """
SuspendTime=86400
SuspendTimeout=300
ResumeTimeout=300
SuspendProgram={folder}/suspend
ResumeProgram={folder}/resume
ResumeFailProgram={folder}/suspend
SlurmctldParameters=idle_on_node_suspend,power_save_interval=1
ReturnToService=2
StateSaveLocation={folder}/state
"""
MOUNTING = 'mkdir -p "$0" && mount -t tmpfs volume "$0" && exec "$@"'  # one volume at most
# Slurm works out a boot's time from the uptime, which can put it a second early or late. It ignores
# a boot that seems to precede its request, and then asks that node nothing until ResumeTimeout.
# Nor could anyone tell two boots in quick succession from one. A real VM takes minutes.
SECONDS_AFTER_REQUEST, SECONDS_BETWEEN_BOOTS = 1, 4
REPLACED = ("NodeName", "PartitionName", "ReturnToService", "StateSaveLocation", "GresTypes")


class Controller:
    """Takes the place of the controller and workers of `slurm`, a `local` cluster."""

    def __init__(self, project, slurm):
        self.project, self.slurm = project, slurm
        self.folder = project.folder / "controller"
        (self.folder / "state").mkdir(parents=True)
        for program in "suspend", "resume":
            (self.folder / program).write_text(
                f'#!/bin/sh\nfor node in $(scontrol show hostnames "$1"); do '
                f': >"{self.folder}/$node.{program}"; done\n')
            (self.folder / program).chmod(0o755)
        shutil.copy(slurm.conf.with_name("cgroup.conf"), self.folder)
        self.conf = self.folder / "slurm.conf"
        self.first_conf = slurm.conf.read_text()
        self.base = [line for line in self.first_conf.splitlines() if not line.startswith(REPLACED)]
        self.daemon = None
        self.vms, self.ports, self.loaded, self.booted = {}, {}, {}, {}
        self.dynamic = set()  # each starts with a VM, as if it had just run a job
        self.made = []  # (node, what its VM was made from), for each VM that has booted
        self.most_without_vm = 0
        self.can_mount = True
        self.may_boot = threading.Event()
        self.may_boot.set()
        self.lock = threading.Lock()
        self.stopping = threading.Event()
        self.held_ports = contextlib.ExitStack()
        self.thread = threading.Thread(target=self.keep_syncing)

    def spawn(self, *command):
        with open(self.folder / "daemons.log", "a") as log:
            return subprocess.Popen(command, env={"PATH": PATH, "SLURM_CONF": str(self.conf)},
                                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def scontrol(self, words, *more):
        return subprocess.run(["scontrol", *words.split(), *more], capture_output=True, text=True,
                              env={"PATH": PATH, "SLURM_CONF": str(self.conf)}).stdout

    def write_conf(self):
        lines = [*self.base, POWER_SAVING.format(folder=self.folder)]
        self.loaded = {}
        for name, nodeset in self.project.nodesets().items():
            nodes = [f"{self.project.name}-{name}-{i}" for i in range(self.project.sizes()[name])]
            # As in nodeset_lines of conf.py, node_conf can replace NodeName, but not the NodeSet.
            named = nodeset["node_conf"].get("NodeName")
            named = self.scontrol("show hostnames", named).split() if named else nodes
            self.dynamic.update(named[nodeset["node_count_static"]:])
            for node in named:
                self.loaded[node] = nodeset
                if node not in self.ports:
                    self.ports[node] = self.held_ports.enter_context(reserved_port())
                lines.append(f"NodeName={node} NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=4 "
                             f"Port={self.ports[node]}")
            lines.append(f"NodeSet={name} Nodes={','.join(nodes)}")
        for name, partition in self.project.partitions().items():
            keys = {"Nodes": ",".join(partition["partition_nodeset"]), "State": "UP",
                    **partition["partition_conf"]}
            words = [f"{key}={value}" for key, value in keys.items() if value is not None]
            lines.append(f"PartitionName={name} {' '.join(words)}")
        # srun on the login node needs the nodes' addresses too.
        for conf in self.conf, self.slurm.conf:
            conf.write_text("\n".join(lines) + "\n")

    def reload(self):
        """What slurmsync.py does when it finds new files in the bucket, at any moment."""
        with self.lock:
            if self.daemon:
                self.daemon.terminate()
                self.daemon.wait()
            else:
                self.slurm.stop_controller()
                os.kill(early := self.slurm.pid("early-0"), 15)
                wait_gone(early)
                self.thread.start()
            known = set(self.loaded)
            self.write_conf()
            self.daemon = self.spawn("slurmctld", "-D")
            wait_until(lambda: "is UP" in self.scontrol("ping"), "slurmctld answers")
            for node in known - set(self.loaded):
                self.delete(node)
            for node in set(self.loaded) - known:
                self.create(node)
        # sconverge may power a node down meanwhile, which needs `sync` to go on.
        wait_until(lambda: not any(
            {"UNKNOWN", "NOT_RESPONDING"} & state for node, state in self.states().items()
            if node in self.vms), "the nodes register")

    def create(self, node):
        """As in resume.py, a VM that Google refuses leaves its node DOWN."""
        if node in self.vms:
            return
        made_from = self.project.vm_inputs(self.loaded[node])
        if made_from["image"] == "missing":
            self.scontrol(f"update nodename={node} state=down", "reason=GCP Error: no such image")
            return
        (self.slurm.home / "spool" / node).mkdir(exist_ok=True)
        mounts = made_from["mounts"] if self.can_mount else []
        booting = ["unshare", "--mount", "sh", "-c", MOUNTING, *mounts] if mounts else []
        self.vms[node] = self.spawn(*booting, "slurmd", "-D", "-b", "-N", node)
        self.booted[node] = time.time()
        self.made.append((node, made_from))

    def is_due(self, request):
        return time.time() > max(request.stat().st_mtime + SECONDS_AFTER_REQUEST,
                                 self.booted.get(request.stem, 0) + SECONDS_BETWEEN_BOOTS)

    def delete(self, node):
        if vm := self.vms.pop(node, None):
            vm.terminate()
            vm.wait()

    def states(self):
        lines = self.scontrol("-a -o show node").splitlines()
        return {line.split()[0][9:]: set(line.split(" State=")[1].split()[0].split("+"))
                for line in lines if " State=" in line}

    def sync(self):
        for request in self.folder.glob("*.suspend"):
            request.unlink()
            self.delete(request.stem)
        for request in self.folder.glob("*.resume") if self.may_boot.is_set() else ():
            if self.is_due(request):
                request.unlink()
                self.create(request.stem)
        without_vm = set(self.loaded) - set(self.vms)
        self.most_without_vm = max(self.most_without_vm, len(without_vm))
        # get_node_action of slurmsync.py, but a node that is DOWN is retried only by `retry`.
        for node, state in self.states().items() if without_vm else ():
            if node in without_vm and "POWERING_DOWN" in state:
                self.scontrol(f"update nodename={node} state=resume")
            elif (node in without_vm - self.dynamic and "POWERED_DOWN" in state
                  and not {"DOWN", "POWER_UP"} & state):
                self.scontrol(f"update nodename={node} state=power_up")

    def retry(self, node):
        """Toolkit opens a node whose VM failed, and tries again. That VM is slow to boot."""
        self.may_boot.clear()
        self.scontrol(f"update nodename={node} state=power_down")
        wait_until((self.folder / f"{node}.resume").exists, f"{node} is powered up again")

    def keep_syncing(self):
        while not self.stopping.wait(0.2):
            with self.lock:
                self.sync()

    def stop(self):
        self.stopping.set()
        if self.daemon:
            self.thread.join()
            subprocess.run(["scancel", "--me"], env={"PATH": PATH, "SLURM_CONF": str(self.conf)})
            wait_until(lambda: not self.slurm.ask("squeue", "-ah"), "the jobs have left")
            for node in list(self.vms):
                self.delete(node)
            self.daemon.terminate()
            self.daemon.wait()
            self.slurm.conf.write_text(self.first_conf)
        self.held_ports.close()
