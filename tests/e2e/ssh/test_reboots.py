"""Reboots that Slurm makes for us."""

import pytest

from support.bookings import QUICK_BACKFILL, placeholders, wait_backfill, ways
from support.boots import Boots
from support.processes import wait_converged
from support.wait import wait_until

pytestmark = pytest.mark.slurm


@pytest.mark.long
def test_a_reboot_keeps_a_large_jobs_place_and_opens_no_node_unchecked(sites):
    site = sites(workers=4).boot_bare()
    boots = Boots(site)
    site.spec.update(image={"version": "v1", "reboot": True},
                     policy={"maxUnavailable": 3, "canary": 0})
    site.spec["slurmConf"]["SchedulerParameters"] = QUICK_BACKFILL
    image, check = site.hook("image"), site.hook("healthCheck")
    site.apply()
    first = site.submit("-w", "w1", "-t30").wait_running()
    large = site.submit("-N4", "--exclusive", "-t10")
    long = site.submit("-t600")
    idle = ["w2", "w3", "w4"]

    site.spec["image"]["version"] = "v2"
    run = site.start("apply", "--yes")
    boots.wait_away(*idle)
    wait_backfill(site)
    assert long.state() == "PENDING" and len(image.calls()) == 3
    check.hold()
    boots.let_back(*idle)
    wait_until(lambda: any("v2" in x for x in check.calls()), "a health check runs")
    wait_until(lambda: [placeholders(site)[x]["state"] for x in idle] == ["RUNNING"] * 3,
               "each is under its second placeholder")
    wait_backfill(site)
    assert long.state() == "PENDING" and site.drained() == []
    check.let_go()
    wait_until(lambda: list(placeholders(site)) == ["w1"], "the idle nodes are done")
    assert not any(x["summary"].startswith("drain") for x in site.history())
    assert "may lose its place" not in site.run("plan").stdout and long.state() == "PENDING"

    # With no large job, the node is drained, and stays so through its boot.
    site.exec("scancel", long.id, large.id)
    first.finish()
    boots.wait_away("w1")
    boots.let_back("w1")
    wait_converged(run)
    assert ways(site) == {} and len(image.calls()) == 4

    # We die, an admin drains one node as it boots, and cancels the placeholder of another.
    first = site.submit("-w", "w1", "-t30").wait_running()
    large = site.submit("-N4", "--exclusive", "-t10")
    run = site.start("restart", "--nodes=w[2-3]", "--reboot", "--timeout=4m")
    boots.wait_away("w2", "w3")
    run.kill()
    run.wait()
    eager = site.submit("-x", "w[1,4]", "-t1", "--priority=TOP")
    site.scontrol("update NodeName=w2 State=DRAIN Reason=fan")
    site.exec("scancel", placeholders(site)["w3"]["id"])
    wait_until(lambda: not placeholders(site) and "REBOOT" not in str(site.nodes()),
               "Slurm no longer means to resume them")
    boots.let_back("w2", "w3")
    wait_until(lambda: not any(boots.folder.glob("*.away"))
               and "NOT_RESPONDING" not in str(site.nodes()), "they are back")
    assert site.drained() == ["w2", "w3"] and eager.state() == "PENDING"
    site.exec("scancel", large.id)
    site.apply()
    eager.wait_running().finish()
    assert site.drained() == ["w2"] and site.nodes()["w2"][1] == "fan"

    # Slurm ignores an ordinary user's --priority=TOP without a word.
    ctl = site.hosts["ctl"]
    ctl.put("/srv/sbatch", '#!/bin/sh\nexec setpriv --reuid daemon /srv/real/sbatch "$@"\n')
    ctl.sh("mkdir /srv/real && cp /usr/bin/sbatch /srv/real && chmod 755 /srv/sbatch && "
           "mount --bind /srv/sbatch /usr/bin/sbatch")
    site.run("restart", "--nodes=w1", "--reboot", "--timeout=0", status=3)
    assert ways(site) == {"w1": "reservation", "w2": "drain"}
    assert "Slurm or a job_submit filter changed it" in site.run("history").stdout
    first.finish()
