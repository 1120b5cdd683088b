"""Jobs that began under an older prolog get no task prolog or epilog that needs the new one."""

import pytest

from support.plans import holds
from support.processes import said
from support.refusals import files_of, reverted, script

pytestmark = pytest.mark.slurm

FOLDER = "/srv/scratch/$SLURM_JOB_ID"
PROLOG = script(f"mkdir -p {FOLDER}")


def wait_reason(site, **scripts):
    """Why `apply` holds the spec with these scripts added. No host may have got them."""
    before = files_of(site)
    with reverted(site):
        site.spec["scripts"] = {**site.spec.get("scripts", {}), **scripts}
        told = " ".join(said(site.apply(status=3, timeout="0")).split())
    assert files_of(site) == before and site.drained() == []
    return told


def test_the_plan_lists_the_jobs_that_lack_the_folder_of_a_new_prolog(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    job = cluster.submit("--mem=10M").wait_running()
    folder = f"{cluster.shared}/scratch/$SLURM_JOB_ID"
    cluster.spec["scripts"] = {"prolog": script(f"mkdir -p {folder}"),
                               "taskProlog": script(f"echo export TMPDIR={folder}")}
    plan = cluster.apply_held()
    assert set(holds(plan).values()) == {"jobs"}
    assert {(each["id"], each["effect"]) for step in plan["steps"]
            for each in step["jobs"]} == {(job.id, "ended")}
    cluster.apply("--approve", plan["digest"])
    job.finish()


@pytest.mark.long
def test_scripts_that_need_the_prolog_of_an_earlier_commit_wait_for_the_jobs_before_it(sites):
    site = sites(workers=2).boot_bare()
    site.spec["checks"] = {"job": {"user": "nobody"}}
    site.apply()
    older = site.submit("-w", "w2", "--mem=10M").wait_running()
    site.spec["scripts"] = {"prolog": PROLOG}
    site.apply()
    newer = site.submit("-w", "w2", "--mem=10M").wait_running()

    waits = f"waits for the jobs that have not had the new prolog ({older.id}), as the new"
    told = wait_reason(site, taskProlog=script(f"echo export TMPDIR={FOLDER}"))
    assert f"{waits} task prolog" in told and f"exports TMPDIR={FOLDER}, which does not" in told
    assert "exited with status 1" in wait_reason(site, taskProlog=script(f"[ -d {FOLDER} ]"))
    told = wait_reason(site, epilog=script(f"rm -r {FOLDER}"))
    assert f"{waits} epilog" in told and "No such file" in told

    site.spec["scripts"] |= {"taskProlog": script("echo export A=/tmp"),
                             "epilog": script(f"rm -rf {FOLDER} && touch /etc/cleaned")}
    site.apply()
    older.finish()
    site.wait_left("-j", older.id)
    site.spec["scripts"] |= {"taskProlog": script(f"[ -d {FOLDER} ] && echo export T={FOLDER}"),
                             "epilog": script(f"rm -r {FOLDER}")}
    site.apply()

    # Both now need the prolog that the running job has had, so all three may change at once.
    site.spec["scripts"] = {name: f"{text}# again\n" for name, text in site.spec["scripts"].items()}
    site.apply()
    newer.finish()
    site.wait_left()
    assert site.drained() == []


@pytest.mark.long
def test_a_folder_that_only_a_sourced_file_names_is_found_too(sites):
    site = sites(workers=1).boot_bare()
    site.spec["files"]["site.sh"] = f"SCRATCH={FOLDER}\n"
    site.apply()
    job = site.submit("--mem=10M").wait_running()

    def using_scratch(line):
        return script(f". /etc/slurm/site.sh; {line}")

    prolog = using_scratch("mkdir -p $SCRATCH")
    told = wait_reason(site, prolog=prolog, taskProlog=using_scratch("echo export TMPDIR=$SCRATCH"))
    assert f"({job.id})" in told and f"TMPDIR={FOLDER}" in told and "merge the prolog first" in told
    assert "No such file" in wait_reason(site, prolog=prolog, epilog=using_scratch("rm -r $SCRATCH"))

    site.spec["files"]["more.sh"] = "true\n"
    site.spec["scripts"] = {
        "prolog": prolog, "epilog": using_scratch(". /etc/slurm/more.sh; rm -rf $SCRATCH"),
        "taskProlog": using_scratch("[ ! -d $SCRATCH ] || echo export TMPDIR=$SCRATCH")}
    site.apply()
    job.finish()
