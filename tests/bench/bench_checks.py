"""What the checks cost: a change to a key that nodes read, beside one to a partition's limit."""

import itertools
import subprocess

from measure import Comparison, Side
from ssh_site import (APPLY, WORKERS, converged_site, measure_on, measure_partition_change,
                      partition_change)


def comparisons(folder):
    with converged_site(folder / "site", WORKERS) as site:
        limit = partition_change(site)
        measure_partition_change(site, limit, rounds=5)
        seconds = itertools.count(40)

        def change_key():
            site.spec["slurmConf"]["KillWait"] = next(seconds)
            site.write()

        key = Side(f"apply a key that nodes read, {WORKERS} workers", [APPLY], prepare=change_key)
        measure_on(site, key, rounds=3, warm_up=False, stderr=subprocess.DEVNULL)
        assert site.config()["KillWait"] == f"{site.spec['slurmConf']['KillWait']} sec"
        yield Comparison(key, limit, None)
