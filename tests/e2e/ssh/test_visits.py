"""How often hosts are visited: seldom during a rollout, and yet no drift is missed."""

import collections
import re
import time

from support.processes import said
from support.service import Service
from support.visits import Visits
from support.wait import wait_until

MOST_READINGS_PER_NODE = 8
SLURM_CONF = "/etc/slurm/slurm.conf"
DRIFT = "# edited by hand\n"


def image_rollout(site):
    site.spec["policy"] = {"maxUnavailable": 1}
    site.spec["image"] = {"version": "1"}
    hook = site.hook("image")
    site.adopt()
    site.spec["image"] = {"version": "2"}
    return hook


def edit_by_hand(host):
    """Slurm does not notice this, so only a reading of the host can find it."""
    host.put(SLURM_CONF, host.read(SLURM_CONF) + DRIFT)


def test_a_rollout_reads_few_hosts_and_all_before_it_has_converged(sites):
    site = sites(workers=6).boot_running()
    hook = image_rollout(site)
    # While the last node is changed, the first, which is long done, drifts.
    disk = site.hosts["w1"].folder
    site.spec["hooks"]["healthCheck"] = (
        f"#!/bin/sh\n[ $SCONVERGE_NODE != w6 ] || printf '{DRIFT}' | tee -a {disk}{SLURM_CONF} "
        f">{site.shared}/drifted\n")
    visits = Visits(site)
    started = time.monotonic()
    site.apply()
    turns = time.monotonic() - started + 1
    assert hook.calls() == [f"{name} 2" for name in site.workers]
    assert (site.shared / "drifted").read_text() == DRIFT
    assert len(site.confs()) == 1 and DRIFT not in site.hosts["w1"].read(SLURM_CONF)

    # Reading every worker in every round would be over 20 readings of each.
    readings = visits.readings()
    assert sum(readings[name] for name in site.workers) <= 6 * MOST_READINGS_PER_NODE + turns


def test_a_node_is_read_again_before_it_is_drained(sites):
    site = sites(workers=2).boot_running()
    hook = image_rollout(site)
    # From w1's turn on, only our way in to w2 is broken: Slurm still sees it well.
    breaks = f"/^HOST=w2$/e [ ! -e {hook.folder}/calls ] || echo exit 255"
    site.wrap("ssh", f"exec $real \"$@\" < <(sed -u '{breaks}')", "/bin/bash")
    site.start("apply", "--yes")
    wait_until(lambda: site.drained() == ["w2"], "w1 is done, and w2 is drained")
    assert hook.calls() == ["w1 2"]
    drains = [x["summary"] for x in site.history() if x["summary"].startswith("drain ")]
    assert drains == ["drain w1: image-update", "drain w2: unreachable during a change"]


def test_the_service_reads_workers_in_turn_and_finds_drift(sites):
    site = sites(workers=3).boot_running()
    site.adopt()
    visits = Visits(site)
    service = Service(site)
    try:
        service.wait_log("converged")
        assert all(visits.readings()[name] for name in site.workers)
        visits.clear()

        def skips_a_worker():
            passes = visits.snapshots()[1:-1]
            seen = collections.Counter(name for hosts in passes for name in hosts)
            return all(0 < seen[name] < len(passes) for name in site.workers)

        service.wait(skips_a_worker, "each worker is read in some passes, and not in all")
        edit_by_hand(site.hosts["w2"])
        service.wait(lambda: DRIFT not in site.hosts["w2"].read(SLURM_CONF), "w2 is mended")
        service.wait(lambda: service.log().count("converged") == 2, "it has converged again")
    finally:
        service.stop()


def test_a_load_visits_a_worker_in_one_session_or_in_a_new_one_if_that_has_ended(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    calls = site.folder / "calls"
    # The controller's second script finds w2's shell waiting, and ends it.
    site.wrap("ssh", f"""for word; do host=$line line=$word; done
        case $line in *"sh -s"*) echo $host $$ >>{calls} ;; esac
        if [ $host = ctl ] && [ $(grep -c ^ctl {calls}) = 2 ]; then
            shell=$(sed -n 's/^w2 //p' {calls}) && kill $shell
            until grep -q ') Z' /proc/$shell/stat; do sleep 0.01; done
        fi
        exec $real "$@"
        """)
    site.spec["partitions"]["main"]["maxTime"] = 60
    site.apply()
    sessions = collections.Counter(calls.read_text().split())
    assert (sessions["w1"], sessions["w2"]) == (1, 2)
    assert len(site.confs()) == 1 and not site.drained()
    for host in site.hosts.values():
        wait_until(lambda host=host: not host.sh("pgrep -f '^sh -s' || :"), "no shell is left")


def test_volumes_share_an_operation_and_one_that_fails_stops_no_other(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    site.spec["volumes"] = {name: {"type": "bind", "source": source, "mount": f"/mnt/{name}"}
                            for name, source in (("a", "/srv/lost"), ("b", "/srv"), ("c", "/srv"))}

    def volumes_by_operation(verb):
        found = [re.findall(rf"\b{verb} (\w):", event["summary"]) for event in site.history()]
        return [names for names in found if names]

    def mounted():
        return re.findall(r" /mnt/(\w) ", site.hosts["w1"].read("/proc/self/mountinfo"))

    assert "cannot mount /mnt/a" in said(site.apply(status=1))
    assert volumes_by_operation("mount") == [["a", "b", "c"]]
    assert mounted() == ["b", "c"]
    del site.spec["volumes"]
    site.apply()
    # One for w1, and then one for the login node.
    assert volumes_by_operation("unmount") == [["b", "c"]] * 2
    assert mounted() == []
