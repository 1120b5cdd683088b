"""Times commands of ours against a floor or a peer, in turns, so that both meet the same load."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field


def run_together(commands, options):
    """Returns the seconds of CPU that they took."""
    processes = [subprocess.Popen(command, **options) for command in commands]
    cpu = 0.0
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, process.args
        cpu += usage.ru_utime + usage.ru_stime
    return cpu


@dataclass
class Side:
    """Commands that run all at once. Each must succeed."""

    name: str
    commands: list
    walls: list = field(default_factory=list)
    cpus: list = field(default_factory=list)  # of the commands and all that they waited for
    served_cpus: list = field(default_factory=list)  # of whatever served them
    peak_kib: int = 0  # of the first command's largest process
    prepare: object = None  # is called before each run, off the clock

    def run(self, served_cpu, options):
        if self.prepare:
            self.prepare()
        served = served_cpu()
        started = time.perf_counter()
        cpu = self.work(options)
        self.walls.append(time.perf_counter() - started)
        self.cpus.append(cpu)
        self.served_cpus.append(served_cpu() - served)

    def work(self, options):
        """Returns the seconds of CPU that it took."""
        return run_together(self.commands, options)

    def measure_memory(self, options):
        """A child's peak counts what its parent had at the fork, so a small program starts it."""
        if self.prepare:
            self.prepare()
        self.work_under_time(options)

    def work_under_time(self, options):
        """Runs the first command, and notes its peak. Returns the seconds of CPU that it took."""
        with tempfile.NamedTemporaryFile("r") as report:
            cpu = run_together([["time", "-f%M", "-o", report.name, *self.commands[0]]], options)
            self.peak_kib = int(report.read())
        return cpu

    def figures(self):
        """Median seconds of wall time, own CPU and CPU with what served it; then the peak MiB."""
        in_all = list(map(sum, zip(self.cpus, self.served_cpus)))
        times = [statistics.median(values) for values in (self.walls, self.cpus, in_all)]
        return [*times, self.peak_kib / 1024]


class LongSide(Side):
    """One command that takes many seconds, so its timed runs give its memory too."""

    def work(self, options):
        return self.work_under_time(options)

    def measure_memory(self, options):
        pass


def measure(*sides, rounds=21, warm_up=True, served_cpu=lambda: 0.0, **options):
    """`served_cpu` gives the seconds that servers have used so far. The rest is for Popen."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
    for side in sides if warm_up else ():
        side.run(served_cpu, options)
        side.walls, side.cpus, side.served_cpus = [], [], []
    for _ in range(rounds):
        for side in sides:
            side.run(served_cpu, options)
    for side in sides:
        side.measure_memory(options)


@dataclass
class Comparison:
    """Against a floor: the target is the most that our time may be, in floors, or None."""

    ours: Side
    other: Side
    target: float
    wanted = "at most {:g}x"

    def measure(self, **options):
        measure(self.ours, self.other, **options)
        return self

    def ratios(self):
        """Of wall time, own CPU, all CPU and peak memory."""
        return [ours / other for ours, other in zip(self.ours.figures(), self.other.figures())]

    def holds(self):
        """On a busy machine both sides mostly wait, so wall time alone would flatter us."""
        wall, _, in_all, _ = self.ratios()
        return max(wall, in_all) <= self.target


class Growth(Comparison):
    """Against our own run on a smaller input. The target is for memory too."""

    def holds(self):
        return super().holds() and self.ratios()[-1] <= self.target


class Lead(Comparison):
    """Against a peer: the target is how many times faster we must be."""

    wanted = "at least {:g}x faster"

    def ratios(self):
        return [1 / ratio for ratio in super().ratios()]

    def holds(self):
        wall, _, in_all, _ = self.ratios()
        return min(wall, in_all) >= self.target


@dataclass
class Target:
    """A figure that is not a command's time, and the most that it may be."""

    name: str
    value: float
    most: float

    def show(self):
        """Returns whether it missed its target."""
        missed = self.value > self.most
        print(f"{self.name}: {self.value:.0f}; at most {self.most:.0f}",
              "is MISSED" if missed else "holds", flush=True)
        return missed
