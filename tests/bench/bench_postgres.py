"""The sweep of bench_sweep.py on PostgreSQL, by one instance and by three."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench_sweep import grow
from measure import Comparison, Target
from serving import Served, is_idle, serving, wait_briskly
from support import postgres
from support.processes import descendants
from support.tir import Tenant
from support.wait import wait_until

FLEET = int(os.environ.get("FLEET", 1000))
MOST_PERCENT = 40


def metric(service, name):
    return int(re.search(rf"^sconverge_{name} (\d+)", service.request("/metrics")[1], re.M)[1])


def server_cpu(folder):
    """Of the server's processes, and of those that have ended."""
    first = int(Path(folder, "data/postmaster.pid").read_text().split()[0])
    ticks = 0
    for pid in first, *descendants(first):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            stat = Path(f"/proc/{pid}/stat").read_text()
            ticks += sum(map(int, stat.rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def wait_settled(service, workers):
    """Until only that many workers are left: a worker's CPU counts once it has ended."""
    wait_until(lambda: len(descendants(service.process.pid)) <= workers, "it is idle", 600)


@dataclass
class Sweep(Served):
    """On PostgreSQL, workers wait 2 s for another pass. That is off the clock."""

    lasting_workers: int = 0

    def run(self, served_cpu, options):
        own, served = self.cpu(), served_cpu()
        super().run(served_cpu, options)
        wait_settled(self.service, self.lasting_workers)
        self.cpus[-1], self.served_cpus[-1] = self.cpu() - own, served_cpu() - served

    def work(self, options):
        self.action()
        return 0.0


def sweep(tenant, services):
    """Returns each service's number of passes."""
    before = [metric(service, "passes_total") for service in services]
    tenant.api.requests.clear()
    for service in services:
        wakeup = service.state_dir / "nudges" / "*"
        wakeup.touch()
        wakeup.unlink()
    wait_briskly(lambda: len(tenant.api.requests) >= FLEET)
    wait_briskly(lambda: not any(metric(service, "passes_running") for service in services))
    assert [x.name for x in tenant.api.requests] == ["get"] * FLEET
    return [metric(service, "passes_total") - was for service, was in zip(services, before)]


def start(stack, tenant, state_dir, *flags):
    service = stack.enter_context(serving(tenant, "--state-dir", state_dir, *flags))
    service.state_dir = state_dir
    return service


def wait_first_sweep(service, workers):
    wait_until(lambda: service.log().count("converged") >= FLEET, "the first sweep ends", 600)
    wait_settled(service, workers)


def comparisons(folder):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(postgres.server())
        shared = ["--database", postgres.Database(server).url()]
        tenant = Tenant(folder / "tenant")
        stack.callback(tenant.tear_down)
        tenant.create()
        grow(tenant, FLEET)
        moved = shutil.copytree(tenant.state_dir, folder / "moved")
        tenant.run("move-state", "--state-dir", moved, *shared)

        on_sqlite = start(stack, tenant, tenant.state_dir)
        wait_first_sweep(on_sqlite, 0)
        assert is_idle(on_sqlite)
        first = start(stack, tenant, moved, *shared)
        wait_first_sweep(first, 1)
        yield Comparison(
            Sweep(f"sweep of {FLEET:,} clusters on PostgreSQL", [], service=first,
                  action=lambda: sweep(tenant, [first]), lasting_workers=1),
            Sweep("on SQLite", [], service=on_sqlite, action=lambda: sweep(tenant, [on_sqlite])),
            target=1.5,
        ).measure(rounds=5, served_cpu=lambda: server_cpu(server))

        three = [first, *(start(stack, tenant, folder / name, *shared) for name in "bc")]
        wait_until(lambda: all(metric(x, "instances") == 3 for x in three), "all three have joined")
        for service in three:
            wait_settled(service, 1)
        passes = sweep(tenant, three)
        print(f"Three instances made {passes} passes.")
        assert sum(passes) == FLEET
        yield Target("The busiest instance's percent", 100 * max(passes) / FLEET, MOST_PERCENT)
