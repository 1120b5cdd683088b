"""A rehearsal of a typical change, of a small cluster and of a large one, takes under 30 s."""

import subprocess

from measure import Side, Target, measure
from support.checkout import Checkout
from support.paths import SCONVERGE

MOST_SECONDS = 30
SIZES = {
    "4 nodes": {"cpu": "c[1-2]", "gpu": "g[1-2]"},
    "5,000 nodes": {"cpu": "c[0001-3000]", "large": "m[001-500]", "gpu": "g[0001-1500]"},
}


def write(repo, hosts, max_time, prolog):
    sets = {name: {"hosts": nodes, "plan": {"cpus": 64, "memory": "500G"}}
            for name, nodes in hosts.items()}
    sets["gpu"]["plan"]["gpus"] = 8
    repo.spec("campus", provider={"type": "ssh", "controller": "ctl.invalid"}, workers=None,
              nodeSets=sets, scripts={"prolog": prolog},
              partitions={"batch": {"nodes": "ALL", "default": True, "maxTime": max_time},
                          "train": {"nodes": "gpu"}},
              files={"gres.conf": f"NodeName={hosts['gpu']} Name=gpu File=/dev/nvidia[0-7]\n"})


def comparisons(folder):
    for number, (name, hosts) in enumerate(SIZES.items()):
        repo = Checkout(folder / str(number))
        write(repo, hosts, "1-00:00:00", "exit 0")
        repo.commit()
        write(repo, hosts, "2-00:00:00", "sync\nexit 0")
        # It exits 0 only if the rehearsal has passed.
        side = Side(name, [[SCONVERGE, "rehearse", "--base=HEAD"]])
        measure(side, rounds=3, warm_up=False, cwd=repo.path, env=repo.env,
                stderr=subprocess.DEVNULL)
        yield Target(f"rehearse a new limit and prolog, {name}, slowest of 3, seconds",
                     max(side.walls), MOST_SECONDS)
