"""A step that slurmctld defers just after a load does not wait for srun's next try."""

import pytest

from support.wait import wait_until

pytestmark = pytest.mark.slurm

USERS = ("root", "daemon")


@pytest.mark.long
def test_jobs_that_start_steps_in_a_loop_go_on_through_every_load(sites):
    def steps_done():
        return [len(worker.sh(f"cat /run/lock/{user} 2>/dev/null; true").split("step"))
                for user in USERS]

    def wait_for_more():
        before = steps_done()
        wait_until(lambda: all(now > then + 1 for now, then in zip(steps_done(), before)),
                   "each job has run more steps")

    site = sites(workers=2).boot_bare()
    worker = site.hosts["w1"]
    # srun would try again only after this test has given up.
    site.spec["slurmConf"]["SlurmctldTimeout"] = 300
    site.apply()
    worker.sh("install -d -m 1777 /run/lock")
    for user in USERS:
        site.hosts["ctl"].sh(
            f"setpriv --reuid {user} --regid {user} --clear-groups sbatch -w w1 --mem=10M -D / "
            f"-o /run/lock/{user} --wrap 'while :; do srun -Q echo step; sleep 0.1; done'")
    wait_for_more()
    site.spec.update(workers=1, hosts="w1")
    site.apply()
    wait_for_more()
    site.spec["slurmConf"]["KillWait"] = 40
    site.apply()
    wait_for_more()
