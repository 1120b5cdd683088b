"""A cluster as its user has it: a spec in a folder, the program, and Slurm's own commands."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess

import yaml

from support.hooks import Hook
from support.jobs import Job
from support.paths import SCONVERGE
from support.postgres import Database
from support.processes import assert_no_sanitizer_report, wait_gone
from support.require import require_programs
from support.slurm import fields
from support.wait import wait_until


class Cluster:
    """`spec` is the cluster's spec as a dict; every command first writes it to specs/."""

    def __init__(self, folder, name, state_dir=None, prefix=()):
        require_programs("slurmctld", "slurmd", "munged", "bwrap")
        self.name = name
        self.folder = folder
        self.repo = folder / "repo"
        self.shared = folder / "shared"  # seen by the test and by jobs
        self.state_dir = state_dir or folder / "state"
        self.prefix = list(prefix)  # what runs the program, such as setpriv for another user
        self.env = {**os.environ, "SCONVERGE_STATE_DIR": str(self.state_dir)}
        self.env.pop("CI", None)  # With it, plans hide the lines that only the cluster has.
        self.postgres = None
        if "TEST_POSTGRES" in os.environ:  # see tools/with-postgres.sh
            self.postgres = Database(os.environ["TEST_POSTGRES"])
            self.env["SCONVERGE_DATABASE"] = self.postgres.url()
        self.jobs = []
        self.hooks = []
        self.gates = []
        self.home = self.state_dir / "local" / name
        self.conf = self.home / "etc" / "slurm.conf"
        self.background = []
        (self.repo / "specs").mkdir(parents=True)
        self.shared.mkdir()
        self.spec = {
            "apiVersion": "sconverge/v1",
            "kind": "Cluster",
            "name": name,
            "provider": {"type": "local"},
            "plan": {"cpus": 4, "memory": "4G"},
            "workers": 3,
            "partitions": {"main": {"nodes": "ALL", "default": True}},
            # By default a batch job can wait 3 s to start.
            "slurmConf": {"SchedulerParameters": "batch_sched_delay=0,sched_interval=1"},
        }

    # The program

    def write(self):
        text = yaml.safe_dump(self.spec, sort_keys=False)
        path = self.repo / "specs" / f"{self.name}.yaml"
        if not path.exists() or path.read_text() != text:
            path.write_text(text)

    def run(self, *arguments, status=0, write=True, **options):
        """`status` is the exit status to require, or None for any."""
        if write:
            self.write()
        options = {"cwd": self.repo, "env": self.env, "timeout": 240, **options}
        if "input" not in options:
            options["stdin"] = subprocess.DEVNULL
        command = [*self.prefix, SCONVERGE, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert_no_sanitizer_report(done.stderr)
        assert status in (None, done.returncode), f"{arguments}\n{done.stdout}{done.stderr}"
        return done

    def start(self, *arguments):
        """Runs it in the background. Its output is on the returned process's stdout."""
        self.write()
        process = subprocess.Popen(
            [*self.prefix, SCONVERGE, *map(str, arguments)],
            cwd=self.repo, env=self.env, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )
        self.background.append(process)
        return process

    def plan(self, status=0):
        (plan,) = json.loads(self.run("plan", "--format=json", status=status).stdout)["clusters"]
        return plan

    def apply(self, *arguments, status=0, timeout="2m"):
        return self.run("apply", "--yes", f"--timeout={timeout}", *arguments, status=status)

    def apply_held(self, *arguments):
        """Does what can be done now, and returns the plan of what is left."""
        done = self.apply("--format=json", *arguments, status=3, timeout="0")
        return json.loads(done.stdout)["clusters"][0]

    def sql(self, statement):
        """Its rows, from the database that has the state."""
        if self.postgres:
            return self.postgres.sql(statement)
        with contextlib.closing(sqlite3.connect(self.state_dir / "state.db", timeout=60)) as db, db:
            return db.execute(statement).fetchall()

    def history(self):
        return json.loads(self.run("history", "--limit=0", "--format=json").stdout)["events"]

    def assert_converged(self):
        """The next plan is empty, and the next apply does nothing."""
        assert self.plan()["steps"] == []
        before = self.history()
        self.apply()
        assert self.history() == before

    # Slurm

    def exec(self, *command, status=0, **options):
        done = self.run(
            "exec", "--cluster", self.name, "--", *command, status=status, write=False, **options
        )
        return done.stdout.strip()

    def ask(self, *command):
        """Runs a client of Slurm's. For `local`, it goes without `exec`, at a tenth of the cost."""
        if self.spec["provider"]["type"] != "local":
            return self.exec(*command)
        done = subprocess.run(
            [*self.prefix, *map(str, command)], env={**self.env, "SLURM_CONF": str(self.conf)},
            cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=240,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout.strip()

    def submit(self, *options):
        self.jobs.append(Job(self, options))
        return self.jobs[-1]

    def reach(self, count):
        """The nodes that one job on so many nodes runs on. It has left them on return."""
        names = self.exec("srun", f"-N{count}", "-I60", "-Jreach", "printenv", "SLURMD_NODENAME")
        self.wait_left("-nreach")
        return sorted(names.split())

    def wait_left(self, *filters):
        """A job is still completing when its srun returns."""
        wait_until(lambda: not self.ask("squeue", "-h", *filters), "the jobs have left the queue")

    def nodes(self):
        """Name to (state, reason), in a partition or not."""
        found = {}
        for record in self.ask("scontrol", "-a", "show", "node").split("\n\n"):
            lines = [line.strip() for line in record.splitlines()]
            reasons = [line[7:].rsplit(" [", 1)[0] for line in lines if line.startswith("Reason=")]
            words = fields(record)
            # Slurm 23.11 to 25.11 go on showing a reason for a node that is back in service.
            left_over = reasons == ["resumed by sconverge"] and "DRAIN" not in words["State"]
            reason = reasons[0] if reasons and not left_over else None
            found[words["NodeName"]] = (words["State"], reason)
        return found

    def drained(self):
        return sorted(name for name, (state, _) in self.nodes().items() if "DRAIN" in state)

    def partitions(self):
        lines = self.ask("scontrol", "-a", "-o", "show", "partition").splitlines()
        return {fields(line)["PartitionName"]: fields(line) for line in lines}

    def config(self):
        lines = self.ask("scontrol", "show", "config").splitlines()
        pairs = [line.partition("=") for line in lines]
        # From 24.05 a key that may repeat, such as Prolog, is numbered.
        return {key.strip().removesuffix("[0]"): value.strip() for key, _, value in pairs}

    def scontrol(self, words, *more):
        return self.ask("scontrol", *words.split(), *more)

    def reserve(self, name, *settings):
        self.scontrol(
            f"create reservation ReservationName={name} Users={os.getuid()}",
            "StartTime=now+1day", "Duration=10", *settings,
        )

    # The machine

    def pid(self, daemon="slurmctld"):
        """Of slurmctld, or of a node's slurmd."""
        return int((self.home / "run" / f"{daemon}.pid").read_text())

    def stop_controller(self):
        pid = self.pid()
        os.kill(pid, signal.SIGTERM)
        wait_gone(pid)

    def apply_approved(self, **options):
        return self.apply("--approve", self.plan()["digest"], **options)

    def hook(self, name, then="true"):
        self.hooks.append(Hook(self, name, then))
        return self.hooks[-1]

    def wrap(self, program, script, shell="/bin/sh"):
        """Puts a script before a program on PATH, and returns its path. $real is the program."""
        folder = self.folder / "bin"
        if not folder.exists():
            folder.mkdir()
            self.env["PATH"] = f"{folder}:{self.env['PATH']}"
        real = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
        (folder / program).write_text(f"#!{shell}\nreal={real}\n{script}\n")
        (folder / program).chmod(0o755)
        return folder / program

    def keep_session(self, command):
        """Starts an ssh command, and returns its process once that has printed a line."""
        session = subprocess.Popen(command, text=True, stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE)
        self.background.append(session)
        assert session.stdout.readline()
        return session

    def stop_background(self):
        for holder in self.hooks + self.gates:
            holder.let_go()
        for process in self.background:
            process.kill()
            process.communicate()
        for job in self.jobs:
            job.let_go()

    def tear_down(self):
        self.stop_background()
        if (self.state_dir / "local" / self.name).exists():
            self.run("destroy", "--cluster", self.name, "--yes", "--cancel-jobs", write=False)
