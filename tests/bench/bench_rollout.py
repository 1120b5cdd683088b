"""Growth of a rollout, one node at a time: on 12 real hosts, and on 120."""

import os
import subprocess
import time
from dataclasses import dataclass

from measure import Comparison, LongSide
from ssh_site import APPLY, converged_site, cpu_of, measure_on

SMALL = int(os.environ.get("BENCH_WORKERS", 12))
FACTOR = int(os.environ.get("BENCH_FACTOR", 10))
IDLE_SECONDS = 10


@dataclass
class Rollout(LongSide):
    calls: int = 0  # of ssh


class RolloutGrowth(Comparison):
    def holds(self):
        _, own_cpu, all_cpu, _ = self.ratios()
        return max(self.ours.calls / self.other.calls, own_cpu, all_cpu) <= self.target


def cpu_beyond_idle(site):
    """Ten times the daemons, idling for ten times as long, would use a hundred times the CPU."""
    before = cpu_of(site.network)
    time.sleep(IDLE_SECONDS)
    rate = (cpu_of(site.network) - before) / IDLE_SECONDS
    print(f"When idle, {len(site.hosts)} hosts use {rate:.3f} cores, which is not counted.")
    return lambda: cpu_of(site.network) - rate * time.monotonic()


def roll(folder, workers):
    spec = {"image": {"version": "1"}, "hooks": {"image": "true"},
            "policy": {"maxUnavailable": 1}}
    with converged_site(folder / str(workers), workers, **spec) as site:
        done, calls = site.shared / "done", site.folder / "calls"
        site.spec["hooks"] = {"image": f"#!/bin/sh\necho $SCONVERGE_NODE >>{done}\n"}
        site.spec["image"] = {"version": "2"}
        site.write()
        site.wrap("ssh", f'echo >>{calls}\nexec $real "$@"')
        rollout = Rollout(f"image rollout, {workers} workers", [[*APPLY, "--timeout=1h"]])
        measure_on(site, rollout, rounds=1, warm_up=False, stderr=subprocess.DEVNULL,
                   served_cpu=cpu_beyond_idle(site))
        assert done.read_text().split() == site.workers
        rollout.calls = len(calls.read_text())
        return rollout


def comparisons(folder):
    small, large = roll(folder, SMALL), roll(folder, SMALL * FACTOR)
    print(f"The rollouts call ssh {small.calls:,} and {large.calls:,} times: "
          f"{large.calls / small.calls:.2f}x.\n")
    yield RolloutGrowth(large, small, 1.1 * FACTOR)
