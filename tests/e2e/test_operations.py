"""Each operation of the `local` provider, checked through Slurm or a job."""

from harness import ops


def test_scaling_up_keeps_a_running_job_and_jobs_reach_the_new_nodes(cluster):
    # A slurmd with a stale node list fails only once a message is forwarded through it.
    cluster.spec["slurmConf"]["TreeWidth"] = 2
    cluster.apply()
    job = cluster.submit("-N2").wait_running()

    cluster.spec["workers"] = 5
    assert ops(cluster.plan()) == ["scale"]
    cluster.apply()

    assert cluster.reach(5) == [f"workers-{i}" for i in range(5)]
    job.finish()
    cluster.assert_converged()
