"""Jobs that began under an older prolog get no task prolog or epilog that needs the new one."""

import pytest

from support.plans import holds
from support.processes import said
from support.refusals import files_of, refusal, reverted, script
from support.wait import wait_until

pytestmark = pytest.mark.slurm

FOLDER = "/srv/scratch/$SLURM_JOB_ID"
PROLOG = script(f"mkdir -p {FOLDER}")


def harmed(plan):
    """The id and cause of the one job that the plan would end."""
    (found,) = {(each["id"], each["cause"]) for step in plan["steps"] for each in step["jobs"]
                if each["effect"] == "ended"}
    assert set(holds(plan).values()) == {"jobs"}
    return found


def wait_reason(site, job, **scripts):
    """Why `apply` holds the spec with these scripts added for that job. No host may have them."""
    before = files_of(site)
    with reverted(site):
        site.spec["scripts"] = {**site.spec.get("scripts", {}), **scripts}
        job_id, cause = harmed(site.apply_held())
    assert job_id == job.id and files_of(site) == before and site.drained() == []
    return cause


def test_the_plan_lists_the_jobs_that_lack_the_folder_of_a_new_prolog(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    job = cluster.submit("--mem=10M").wait_running()
    folder = f"{cluster.shared}/scratch/$SLURM_JOB_ID"
    cluster.spec["scripts"] = {"prolog": script(f"mkdir -p {folder}"),
                               "taskProlog": script(f"echo export TMPDIR={folder}")}
    plan = cluster.apply_held()
    assert harmed(plan)[0] == job.id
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

    # A prolog can leave such a folder for the user of the checks.
    site.hosts["w2"].sh("mkdir -p /srv/users/nobody")
    for name, body, sign in (
        ("taskProlog", f"echo export TMPDIR={FOLDER}", f"exports TMPDIR={FOLDER}, which does not"),
        ("taskProlog", f"[ -d {FOLDER} ]", "exited with status 1"),
        ("taskProlog", "echo export S=/srv/users/$(id -un)", "exports S=/srv/users/"),
        ("epilog", f"rm -r {FOLDER}", "No such file"),
        ("epilog", f"date >{FOLDER}/ended; touch /etc/none", "Directory nonexistent"),
        ("epilog", f"[ -d {FOLDER} ] && rm -rf {FOLDER}", "exits with status 1"),
    ):
        assert sign in wait_reason(site, older, **{name: script(body)})

    site.spec["scripts"] |= {
        "taskProlog": script("echo export A=/tmp; echo export CACHE=$HOME/.cache"),
        "epilog": script(f"rm -rf {FOLDER}; mkdir -p /etc/cleaned; touch /etc/cleaned/last")}
    site.apply()
    older.finish()
    site.wait_left("-j", older.id)
    site.spec["scripts"] |= {"taskProlog": script(f"[ -d {FOLDER} ] && echo export T={FOLDER}"),
                             "epilog": script(f"cd {FOLDER} && rm -r {FOLDER}")}
    site.apply()

    # Both now need the prolog that the running job has had, so all three may change at once.
    site.spec["scripts"] = {name: text.replace("\n", "\n# again\n", 1)
                            for name, text in site.spec["scripts"].items()}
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
    task_prolog = using_scratch("echo export TMPDIR=$SCRATCH")
    assert f"TMPDIR={FOLDER}" in wait_reason(site, job, prolog=prolog, taskProlog=task_prolog)
    epilog = using_scratch("rm -r $SCRATCH")
    assert "No such file" in wait_reason(site, job, prolog=prolog, epilog=epilog)

    site.spec["files"]["more.sh"] = "true\n"
    site.spec["scripts"] = {
        "prolog": prolog, "epilog": using_scratch(". /etc/slurm/more.sh; rm -rf $SCRATCH"),
        "taskProlog": using_scratch("[ ! -d $SCRATCH ] || echo export TMPDIR=$SCRATCH")}
    site.apply()
    job.finish()


@pytest.mark.long
def test_no_job_starts_under_the_old_prolog_once_a_change_has_found_none(sites):
    site = sites(workers=2).boot_bare()
    site.spec["checks"] = {"job": {"user": "nobody"}}
    site.apply()
    job = site.submit("--hold", "-w", "w1", "--mem=10M")
    site.spec["scripts"] = {"prolog": PROLOG, "epilog": script(f"rm -r {FOLDER}")}
    check = site.shared / "check"
    site.spec["checks"]["slow"] = {"run": f"touch {check}; while [ -e {check} ]; do sleep .1; done"}
    run = site.start("apply", "--yes")
    wait_until(check.exists, "a check runs on the first node")
    site.scontrol(f"release {job.id}")
    wait_until(lambda: check.unlink(missing_ok=True) or run.poll() is not None, "apply has ended")
    assert run.returncode == 0, run.stdout.read()
    job.wait_running()
    assert site.hosts["w1"].sh("ls /srv/scratch").split() == [job.id]
    job.finish()


@pytest.mark.long
def test_scripts_that_wait_for_older_jobs_hold_nothing_else_and_can_be_approved(sites):
    site = sites(workers=1).boot_bare()
    site.apply()
    job = site.submit("--mem=10M").wait_running()
    site.spec["scripts"] = {"prolog": PROLOG}
    site.apply()
    site.spec["scripts"]["taskProlog"] = script("echo export CACHE=/tmp/cache-$SLURM_JOB_UID")
    site.spec["slurmConf"]["KillWait"] = 45
    site.apply_held()
    plan = site.apply_held()
    assert site.config()["KillWait"] == "45 sec" and harmed(plan)[0] == job.id
    site.apply("--approve", plan["digest"])
    job.finish()


@pytest.mark.long
def test_a_prolog_cannot_take_away_what_the_task_prolog_needs_for_an_ordinary_user(sites):
    site = sites(workers=1).boot_bare()
    site.spec["scripts"] = {"prolog": script(f"mkdir -p -m 777 {FOLDER}"),
                            "taskProlog": script(f"mkdir -p {FOLDER}/tmp")}
    site.apply()
    for full in None, site.submit("--hold", "--exclusive"):
        if full:
            site.scontrol(f"release {full.id}")
            full.wait_running()
        assert "nobody" in refusal(site, scripts={"prolog": PROLOG})
        with reverted(site):
            del site.spec["scripts"]["prolog"]
            assert "nobody" in said(site.apply(status=1))
    full.finish()
