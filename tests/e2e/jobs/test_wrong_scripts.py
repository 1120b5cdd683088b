"""Prologs, epilogs and task prologs: a wrong one is stopped, and trying one harms no job."""

import os

import pytest

from support.processes import said
from support.refusals import files_of, refusal, reverted, script
from support.require import require
from support.slurm import slurm_release
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def for_users(body):
    return script(f'[ "$SLURM_JOB_UID" = 0 ] && exit 0\n{body}')


@pytest.mark.parametrize("provider", ["local", "ssh"])
@pytest.mark.long
def test_a_controllers_prolog_is_tried_on_a_full_cluster(clusters, sites, provider):
    cluster = clusters() if provider == "local" else sites(workers=1).boot_bare()
    cluster.spec["workers"] = 1
    cluster.apply()
    full = cluster.submit("--exclusive").wait_running()
    told = refusal(cluster, scripts={"controllerProlog": script("echo no licence; exit 1")})
    assert "controller's prolog" in told and "no licence" in told
    cluster.spec["scripts"] = {"controllerProlog": script("exit 0")}
    cluster.apply()
    full.finish()


@pytest.mark.long
def test_a_new_epilog_on_a_full_cluster_waits_unless_it_passes_without_root(sites):
    site = sites(workers=2).boot_bare()
    site.apply()
    full = [site.submit("-w", node, "--exclusive").wait_running() for node in site.workers]
    before = (site.daemons(), files_of(site))
    for body in "echo no disk; exit 1", "pkill -u 0 sleep; touch /etc/cleaned":
        site.spec["scripts"] = {"epilog": script(body)}
        told = said(site.apply(status=3, timeout="0"))
        assert "waits for a node with room" in told and "exited with status 1" in told
    assert (site.daemons(), files_of(site)) == before and site.drained() == []

    site.scontrol("update NodeName=w2 State=DRAIN Reason=room")
    full.pop().finish()
    site.spec["scripts"] = {"epilog": script("touch /etc/cleaned")}
    site.apply()
    assert site.hosts["w2"].read("/etc/cleaned") == ""
    full.pop().finish()


@pytest.mark.long
def test_nodes_that_an_epilog_drains_only_as_root_come_back_with_its_revert(cluster):
    require(os.geteuid() == 0, "running an epilog as another user needs root")
    cluster.apply()
    full = cluster.submit(f"-N{cluster.spec['workers']}", "--exclusive").wait_running()
    with reverted(cluster):
        cluster.spec["scripts"] = {"epilog": script('[ "$(id -u)" != 0 ]')}
        assert "tried only without a job and without root" in cluster.apply().stderr
    full.finish()
    wait_until(lambda: len(cluster.drained()) == cluster.spec["workers"], "all are drained")
    # These releases keep the Reason of the node that was tried first, and then set no other.
    kept = {"resumed by sconverge"} if (23, 11) <= slurm_release() <= (25, 11) else set()
    assert {why for _, why in cluster.nodes().values()} == {"Epilog error"} | kept
    cluster.apply()
    assert cluster.drained() == []


@pytest.mark.long
def test_an_epilog_is_tried_on_each_kind_of_node_and_with_its_time_limit(sites):
    site = sites(workers=2).boot_bare()
    del site.spec["hosts"], site.spec["workers"]
    site.spec["nodeSets"] = {"cpu": {"hosts": "w1"}, "gpu": {"hosts": "w2"}}
    site.apply()
    site.hosts["w1"].sh("mkdir /srv/scratch")
    full = site.submit("-w", "w2", "--exclusive").wait_running()
    site.spec["scripts"] = {"epilog": script("cd /srv/scratch")}
    told = said(site.apply(status=3, timeout="0"))
    assert "w2: waits for a node with room" in told and "/srv/scratch" in told

    # This one needs root everywhere, so only the revert can make up for what w2 lacks.
    site.spec["scripts"] = {"epilog": script("touch /srv/scratch/cleaned")}
    assert "no room for a job on w2" in site.apply().stderr
    full.finish()
    wait_until(lambda: site.drained() == ["w2"], "the epilog drains w2")
    site.spec["scripts"] = {"epilog": script('[ "$(id -u)" = 0 ] || sleep 2')}
    site.apply()
    assert site.drained() == []

    full = site.submit("-N2", "--exclusive").wait_running()
    site.spec["slurmConf"]["PrologEpilogTimeout"] = 1
    assert "did not end within 1 s" in said(site.apply(status=3, timeout="0"))
    full.finish()


@pytest.mark.long
def test_a_task_prolog_must_work_for_an_ordinary_user_and_on_a_full_cluster(sites):
    site = sites(workers=1).boot_bare()
    site.spec["slurmConf"]["PrologFlags"] = "Alloc"
    site.apply()
    before = site.daemons(), files_of(site)
    only_root = {"taskProlog": script("echo $SLURM_JOB_ID >>/etc/tasks.log")}
    told = refusal(site, scripts=only_root)
    assert "the user nobody ran it" in told and "tasks.log" in told and "checks.job.user" in told

    # A busy node must not have it even for a moment.
    full = site.submit("--exclusive").wait_running()
    told = refusal(site, scripts={"taskProlog": script("[ -d /none ] && echo export TMPDIR=/none")})
    assert "exited with status 1" in told
    assert "tasks.log" in refusal(site, scripts=only_root, checks={"job": {"user": "nobody"}})
    reads_files = {"taskProlog": script(
        'set -eu; scontrol show job "$SLURM_JOB_ID" >/dev/null; . "$(dirname "$0")/site.sh"\n'
        "echo export NODES=$SLURM_JOB_NODELIST; . /etc/slurm/site.sh")}
    assert "status 3" in refusal(site, scripts=reads_files, files={"site.sh": "exit 3\n"})
    assert (site.daemons(), files_of(site)) == before
    site.spec["scripts"] = reads_files
    site.spec["files"]["site.sh"] = "echo export A=1\n"
    site.apply()
    assert "status 4" in refusal(site, files={"site.sh": "exit 4\n"})
    assert site.exec("squeue", "-h", "-o%i") == full.id
    full.finish()

    # As the error advises, for one that needs a running job.
    needs_job = '[ "$USER" = nobody ] && squeue -h -t R -j "$SLURM_JOB_ID" | grep -q .'
    site.spec["scripts"] = {"taskProlog": script(needs_job)}
    site.spec["checks"] = {"job": {"user": "nobody"}}
    site.apply()


@pytest.mark.long
def test_a_task_prolog_that_needs_a_running_job_is_tried_in_one_before_a_busy_node_has_it(sites):
    def needs_job(rest):
        return {"taskProlog": script(f'squeue -h -t R -j "$SLURM_JOB_ID" | grep -q . && {rest}')}

    site = sites(workers=1).boot_bare()
    site.spec["scripts"] = needs_job("true")
    site.apply()
    before = site.daemons(), files_of(site)
    busy, filler = (site.submit(f"-c{cpus}", "--mem=10M").wait_running() for cpus in (1, 3))
    with reverted(site):
        site.spec["scripts"] = needs_job("ls /")
        assert "waits for room for a job on w1" in said(site.apply(status=3, timeout="0"))
    filler.finish()
    for rest, check in ("ls /none", "job"), ("touch /etc/none", "job/nobody"):
        told = refusal(site, scripts=needs_job(rest))
        assert f'the new task prolog was run in a job: the check "{check}" fails' in told
        assert "/none" in told
    assert (site.daemons(), files_of(site)) == before
    site.spec["scripts"] = needs_job("ls /")
    site.apply()
    busy.finish()


@pytest.mark.long
def test_a_script_that_skips_roots_jobs_is_tried_for_an_ordinary_user(sites):
    site = sites(workers=1).boot_bare()
    worker = site.hosts["w1"]
    site.apply()
    for name in "prolog", "epilog", "controllerProlog":
        told = refusal(site, scripts={name: for_users("exit 1")})
        assert 'the check "job/nobody" fails on w1' in told and "checks.job.user" in told

    full = site.submit("--exclusive").wait_running()
    for name in "prolog", "controllerProlog":
        told = refusal(site, scripts={name: for_users("mkdir /none/$SLURM_JOB_USER")})
        assert "as for a job of the user nobody" in told and "/none/nobody" in told
    site.spec["scripts"] = {
        "prolog": for_users('scontrol show job "$SLURM_JOB_ID" && . /etc/slurm/site.sh')}
    site.spec["files"]["site.sh"] = "true\n"
    site.apply()
    assert "status 3" in refusal(site, files={"site.sh": "exit 3\n"})
    site.spec["scripts"] = {"controllerProlog": script(". /etc/slurm/site.sh")}
    site.apply()
    assert "status 4" in refusal(site, files={"site.sh": "exit 4\n"})
    site.spec["scripts"] = {
        "prolog": script("for part in /etc/slurm/part-*; do sh $part || exit; done")}
    site.spec["files"]["part-1"] = "true\n"
    site.apply()
    assert "status 5" in refusal(site, files={"part-2": for_users("exit 5")})
    with reverted(site):
        site.spec["scripts"] = {"epilog": for_users("rmm /tmp/$SLURM_JOB_ID")}
        assert "rmm: not found" in said(site.apply(status=3, timeout="0"))
    assert site.exec("squeue", "-h", "-o%i") == full.id
    full.finish()

    worker.start("setpriv --reuid nobody sleep infinity")
    wait_until(lambda: worker.sh("pgrep -U nobody || true"), "nobody has a process")
    assert "rmm: not found" in refusal(site, scripts={"epilog": for_users("rmm /tmp/x")})
    site.spec["scripts"] = {"epilog": for_users('pkill -U "$SLURM_JOB_UID"; exit 0')}
    site.apply()
    assert worker.sh("pgrep -U nobody") and site.plan()["notes"] == []


@pytest.mark.long
def test_an_epilog_must_spare_the_other_jobs_of_its_user(sites):
    site = sites(workers=1).boot_bare()
    site.apply()
    kill = 'pkill -KILL -U "$SLURM_JOB_UID"; exit 0'
    for checks in {}, {"job": {"user": "daemon"}}:
        told = refusal(site, scripts={"epilog": for_users(kill)}, checks=checks)
        assert "the epilog of one job has ended another job of the same user" in told

    # Nor may the check itself set it on them.
    site.hosts["ctl"].sh("setpriv --reuid daemon --regid daemon --clear-groups "
                         "sbatch --mem=10M -D / -o /dev/null --wrap 'sleep infinity'")
    wait_until(lambda: site.hosts["w1"].sh("pgrep -U daemon sleep || true"), "the job runs")
    site.spec["checks"] = {"job": {"user": "daemon"}}
    assert "has ended another job" in refusal(site, scripts={"epilog": for_users(kill)})
    site.spec["scripts"] = {"epilog": script(f'[ "$SLURM_JOB_USER" = daemon ] || exit 0\n{kill}')}
    site.apply()
    assert site.exec("squeue", "-h", "-o%T") == "RUNNING"

    site.exec("scancel", "--user=daemon")
    site.wait_left()
    site.spec["scripts"] = {"epilog": for_users(
        f'squeue -a -h -t R -u "$SLURM_JOB_UID" | grep -q . && exit 0\n{kill}')}
    assert "warning" not in site.apply().stderr


@pytest.mark.long
@pytest.mark.parametrize("sharing", [{"overSubscribe": "EXCLUSIVE"}, {"exclusiveUser": True}])
def test_no_prolog_runs_as_root_beside_a_job_that_has_the_node_to_itself(cluster, sharing):
    require(os.geteuid() == 0, "running a prolog as another user needs root")
    data = cluster.shared / "data"
    wipes = f'[ "$(id -u)" = 0 ] && rm -f {data}'
    cluster.spec.update(workers=1, scripts={"prolog": script(wipes)})
    cluster.spec["partitions"]["main"].update(sharing)
    cluster.apply()
    job = cluster.submit("--mem=10M").wait_running()
    data.touch()

    cluster.spec["slurmConf"]["KillWait"] = 40
    cluster.apply()
    cluster.run("doctor")
    cluster.spec["scripts"] = {"prolog": script(f"{wipes} && true")}
    assert "to try the new prolog there" in said(cluster.apply(status=3, timeout="0"))
    cluster.spec["scripts"] = {"prolog": script(f"{wipes}; true")}
    cluster.apply()
    assert data.exists()
    job.finish()
