"""On 32 SSH workers: a plan that finds no change, against one warm ssh to each host."""

from dataclasses import dataclass

from measure import Comparison, Side, run_together
from ssh_site import FILES, WORKERS, converged_site, measure_on, no_change_plan, warm_ssh_options

FLOOR = f"sha256sum {' '.join(FILES)} && cat /proc/mounts"
# What a plan must also ask, and the floor does not: Slurm's state, and each host's munge key.
SLURM = ("scontrol show config && scontrol show node && scontrol show partition && "
         "scontrol show reservation && squeue -a")
WITH_KEY = f"sha256sum {' '.join(FILES)} /etc/munge/munge.key && cat /proc/mounts"


@dataclass
class ControllerFirst(Side):
    """The first command ends before the others begin."""

    def work(self, options):
        return run_together(self.commands[:1], options) + run_together(self.commands[1:], options)


def comparisons(folder):
    with converged_site(folder / "site", WORKERS) as site:
        ssh = ["ssh", *warm_ssh_options(site)]
        plan = no_change_plan(site)
        floor = Side("one warm ssh to each host", [[*ssh, name, FLOOR] for name in site.hosts])
        same = ControllerFirst("warm ssh with a plan's questions", [
            [*ssh, "ctl", f"{SLURM} && {WITH_KEY}"],
            *([*ssh, name, WITH_KEY] for name in site.hosts if name != "ctl")])
        # The hosts' CPU time is counted in ticks of 10 ms, so one run's figure is off by a tenth.
        measure_on(site, plan, floor, same, rounds=101)
        yield Comparison(plan, floor, 1.5)
        yield Comparison(same, floor, None)
