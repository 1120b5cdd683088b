"""Growth of a rollout, one node at a time: on 12 real hosts, and on 120."""

import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from measure import Comparison, LongSide
from ssh_site import APPLY, converged_site, cpu_of, inside, measure_on

SMALL = int(os.environ.get("BENCH_WORKERS", 12))
FACTOR = int(os.environ.get("BENCH_FACTOR", 10))
IDLE_SECONDS = 10
SPEC = {"image": {"version": "0"}, "hooks": {"image": "true"}, "policy": {"maxUnavailable": 1}}


@dataclass
class Rollout(LongSide):
    site: object = None
    served_cpu: object = None
    ssh_calls: list = field(default_factory=list)

    def roll(self):
        site = self.site
        done, calls = site.shared / "done", site.folder / "calls"
        for path in done, calls:
            path.write_text("")
        site.spec["image"] = {"version": str(len(self.walls) + 1)}
        site.write()
        with inside(site.network.hub):
            measure_on(site, self, rounds=1, warm_up=False, stderr=subprocess.DEVNULL,
                       served_cpu=self.served_cpu)
        assert done.read_text().split() == site.workers
        self.ssh_calls.append(len(calls.read_text()))

    def calls(self):
        return statistics.median(self.ssh_calls)


class RolloutGrowth(Comparison):
    def holds(self):
        _, own_cpu, all_cpu, _ = self.ratios()
        return max(self.ours.calls() / self.other.calls(), own_cpu, all_cpu) <= self.target


def cpu_beyond_idle(site):
    """Ten times the daemons, idling for ten times as long, would use a hundred times the CPU."""
    before = cpu_of(site.network)
    time.sleep(IDLE_SECONDS)
    rate = (cpu_of(site.network) - before) / IDLE_SECONDS
    print(f"When idle, {len(site.hosts)} hosts use {rate:.3f} cores, which is not counted.")
    return lambda: cpu_of(site.network) - rate * time.monotonic()


def new_rollout(site):
    site.spec["hooks"] = {"image": f"#!/bin/sh\necho $SCONVERGE_NODE >>{site.shared}/done\n"}
    site.wrap("ssh", f'echo >>{site.folder}/calls\nexec $real "$@"')
    return Rollout(f"image rollout, {len(site.workers)} workers", [[*APPLY, "--timeout=1h"]],
                   site=site, served_cpu=cpu_beyond_idle(site))


def comparisons(folder):
    """
    On a VM, the CPU time of the same work moves by a fifth from one minute to the next, which is
    more than the target allows for growth. So the small rollout is repeated beside the large one.
    """
    with (converged_site(folder / "small", SMALL, **SPEC) as small_site,
          converged_site(folder / "large", SMALL * FACTOR, **SPEC) as large_site):
        small, large = new_rollout(small_site), new_rollout(large_site)
        with ThreadPoolExecutor() as pool:
            rolling = pool.submit(large.roll)
            while not rolling.done():
                small.roll()
            rolling.result()
    print(f"The rollouts call ssh {small.calls():,.0f} and {large.calls():,.0f} times: "
          f"{large.calls() / small.calls():.2f}x.\n")
    yield RolloutGrowth(large, small, 1.1 * FACTOR)
