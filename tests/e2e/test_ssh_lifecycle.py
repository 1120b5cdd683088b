"""The `ssh` provider: creating, scaling and letting go of a cluster."""

from harness import ops


def test_bare_machines_become_a_cluster(sites):
    site = sites().boot_bare()
    site.hosts["ctl"].sh("pkill -x munged; rm /etc/munge/munge.key")
    assert ops(site.plan()) == ["create"]
    print(site.apply().stderr)

    ran = site.run("exec", "--", "srun", "-N3", "-I60", "hostname").stdout
    assert sorted(ran.split()) == site.workers
    assert site.hosts["ctl"].sh("stat -c %U /var/spool/slurmctld").strip() == "slurm"
    site.assert_converged()


def test_adopt(sites):
    site = sites().boot_running()
    print(site.run("plan").stdout)
    site.adopt()
    site.spec["workers"] = 2
    print(site.apply().stderr)
    site.assert_converged()
