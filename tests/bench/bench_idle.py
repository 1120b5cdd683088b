"""How much GPU time a rollout idles, how long it takes, and how it delays a whole-cluster job.

Each way of rolling out gets a cluster of its own for each seed, with and without that job, and all
run side by side. The jobs only sleep. Each run is compared with the run of its seed that changes
nothing. BENCH_SEEDS=N sets the number of seeds, and BENCH_CHANGE_SECONDS=N the change's length.
"""

import os
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from measure import Target
from support.cluster import Cluster

NODES, GPUS, AT_ONCE = 4, 8, 2
# The target is for a change that takes as long as the shortest time limit. No job can start on a
# node in the last such span before its change, so a shorter change would mostly measure that gap.
CHANGE_SECONDS = int(os.environ.get("BENCH_CHANGE_SECONDS", 60))
WARM_UP_SECONDS, WINDOW_SECONDS = 20, 240 + 3 * CHANGE_SECONDS
FLOOR = NODES * GPUS * CHANGE_SECONDS
QUEUED = 30
LARGE_SECONDS = 15
WAYS = ("none", "backfill", "drain", "reboot ASAP")
SCHEDULER = "bf_interval=2,bf_resolution=2,sched_interval=2,batch_sched_delay=1"


def workload(seed):
    """Yields GPUs, the limit in minutes and the run time in seconds, without end."""
    dice = random.Random(seed)
    while True:
        gpus, limit = dice.choices([(1, 1), (1, 2), (2, 2), (1, 3), (2, 3)], [64, 14, 7, 10, 5])[0]
        yield gpus, limit, limit * 60 * dice.uniform(0.25, 0.9)


@dataclass
class Result:
    idle: float  # GPU-seconds
    rollout: float  # seconds; the window's if it did not end
    large_start: float  # likewise
    losses: list  # for each changed node, what `losses` returns


def losses(runs, changed, end):
    """The seconds that a node loses beside its change, from the GPUs, start and stop of its jobs:
    while it empties after its last job has started, while it is empty before the change, and after.
    """
    before = [run for run in runs if run[1] < changed - 1]
    last_start, last_stop = (max(run[column] for run in before) for column in (1, 2))
    used = sum(gpus * max(0, stop - last_start) for gpus, _, stop in before)
    return (last_stop - last_start - used / GPUS, changed - CHANGE_SECONDS - last_stop,
            min([end, *(start for _, start, _ in runs if start >= changed - 1)]) - changed)


class Run:
    def __init__(self, folder, way, seed, large):
        self.way, self.large, self.stream = way, large, workload(seed)
        self.cluster = cluster = Cluster(folder / f"{way[:6]}-{seed}-{large:d}", "idle")
        self.changed = cluster.shared / "changed"
        self.changed.touch()
        self.waiting, self.rebooting = [f"workers-{i}" for i in range(NODES)], {}
        cluster.spec.update(
            workers=NODES, plan={"cpus": 16, "memory": "16G", "gpus": GPUS},
            image={"version": "v1"},
            hooks={"image": f"#!/bin/sh\nsleep {CHANGE_SECONDS}\n"
                            f"echo $SCONVERGE_NODE $(date +%s) >>{self.changed}\n"},
            policy={"maxUnavailable": AT_ONCE, "canary": 0,
                    "rollout": "drain" if way == "drain" else "backfill"},
            slurmConf={"SchedulerParameters": SCHEDULER, "MinJobAge": 3600,
                       "RebootProgram": "/bin/true", "ResumeTimeout": 600})
        if way == "reboot ASAP":
            # -b makes slurmd report that its machine has just booted.
            cluster.wrap("slurmd", 'exec $real -b "$@"')

    def submit(self, gpus, limit, seconds, *options):
        self.cluster.ask("sbatch", "-o/dev/null", f"--gres=gpu:{gpus}", f"--comment={gpus}",
                         f"-t{limit}", *options, "--wrap", f"exec sleep {seconds:.1f}")

    def jobs(self, *filters):
        text = self.cluster.ask("env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-nwrap,large",
                                "-o%j %k %D %S %e %N", *filters)
        return [line.split() for line in text.splitlines()]

    def fill_queue(self):
        """With the partition closed, so that every way starts from the same placement."""
        self.cluster.scontrol("update PartitionName=main State=DOWN")
        for number in range(NODES * GPUS + QUEUED):
            if self.large and number == NODES * GPUS:
                self.submit(GPUS, 1, LARGE_SECONDS, f"-N{NODES}", "-Jlarge")
            self.submit(*next(self.stream))
        self.cluster.scontrol("update PartitionName=main State=UP")

    def reboot(self):
        """As an admin's script would. A boot is a wait, and then a restart of slurmd."""
        cluster = self.cluster
        states = cluster.nodes()
        for node, issued in list(self.rebooting.items()):
            if not issued and "REBOOT_ISSUED" in states[node][0]:
                self.rebooting[node] = time.time()
            elif issued and time.time() >= issued + CHANGE_SECONDS:
                cluster.run("restart", f"--nodes={node}")
                del self.rebooting[node]
                self.changed.write_text(f"{self.changed.read_text()}{node} {int(time.time())}\n")
        while self.waiting and len(self.rebooting) < AT_ONCE:
            ends = {row[5]: row[4] for row in sorted(self.jobs("-tR"), key=lambda row: row[4])}
            node = min(self.waiting, key=lambda name: ends.get(name, ""))
            self.waiting.remove(node)
            self.rebooting[node] = None
            cluster.scontrol(f"reboot ASAP nextstate=RESUME {node}")

    def work(self, until, rolling):
        while time.time() < until:
            for _ in range(QUEUED - len(self.jobs("-tPD"))):
                self.submit(*next(self.stream))
            if rolling and self.way == "reboot ASAP":
                self.reboot()
            time.sleep(2)

    def measure(self):
        self.fill_queue()
        self.work(time.time() + WARM_UP_SECONDS, rolling=False)
        begin = time.time()
        end = begin + WINDOW_SECONDS
        if self.way in ("backfill", "drain"):
            self.cluster.spec["image"]["version"] = "v2"
            self.cluster.start("apply", "--yes", "--timeout=1h")
        self.work(end, rolling=True)
        started = self.jobs("-tR,CG,CD,TO")
        busy = sum(int(gpus) * int(count) * max(0, min(int(stop), end) - max(int(start), begin))
                   for _, gpus, count, start, stop, *_ in started)
        assert not self.jobs("-tF,NF,CA,PR"), f"{self.way} harmed a job"
        changes = {node: int(when)
                   for node, when in map(str.split, self.changed.read_text().splitlines())}
        lost = [losses([(int(row[1]), int(row[3]), int(row[4])) for row in started
                        if row[5:] == [node] or row[0] == "large"], when, end)
                for node, when in changes.items()]
        large = [int(row[3]) for row in started if row[0] == "large"]
        return Result(NODES * GPUS * WINDOW_SECONDS - busy,
                      min(end, max(changes.values()) if len(changes) == NODES else end) - begin,
                      min([end, *large]) - begin, lost)


def spread(values):
    error = statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else None
    return f"{statistics.mean(values):.0f}" + (f" ± {error:.0f}" if error else "")


def comparisons(folder):
    seeds = range(int(os.environ.get("BENCH_SEEDS", 3)))
    runs = {(way, seed, large): Run(folder, way, seed, large)
            for way in WAYS for seed in seeds for large in (False, True)}
    try:
        for run in runs.values():
            run.cluster.apply()
        with ThreadPoolExecutor(len(runs)) as pool:
            results = dict(zip(runs, pool.map(Run.measure, runs.values())))
    finally:
        for run in runs.values():
            run.cluster.tear_down()

    def extra(way, large, figure):
        return [getattr(results[way, seed, large], figure)
                - getattr(results["none", seed, large], figure) for seed in seeds]

    def rollouts(way, large=False):
        return [results[way, seed, large].rollout for seed in seeds]

    row = "{:<14}{:>18}{:>14}{:>12}{:>24}{:>12}"
    print(f"The floor is {FLOOR} GPU-s. A rollout of {WINDOW_SECONDS} s did not end.")
    print(row.format("", "extra idle GPU-s", "times floor", "rollout s", "large job's delay, s",
                     "rollout s"))
    for way in WAYS[1:]:
        idle = extra(way, False, "idle")
        print(row.format(way, spread(idle), f"{statistics.mean(idle) / FLOOR:.2f}",
                         spread(rollouts(way)), spread(extra(way, True, "large_start")),
                         spread(rollouts(way, large=True))))
    row = "{:<22}{:>16}{:>24}{:>16}"
    print(row.format("Seconds lost per node", "as it empties", "empty before its change",
                     "empty after"))
    for way in WAYS[1:]:
        lost = [each for seed in seeds for each in results[way, seed, False].losses]
        print(row.format(way, *(spread(column) for column in zip(*lost))))
    yield Target("extra idle GPU-s", statistics.mean(extra("backfill", False, "idle")), 1.5 * FLOOR)
    yield Target("the large job's delay, s",
                 statistics.mean(extra("backfill", True, "large_start")), CHANGE_SECONDS)
    # A rollout that did not end is slower than any other.
    yield Target("the rollout, s", statistics.mean(rollouts("backfill")),
                 min(statistics.mean(rollouts("drain")), WINDOW_SECONDS - 1))
