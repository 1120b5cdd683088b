"""Promise 2: a wrong commit is stopped at the earliest stage that can show it, and ends no job."""

import json

import pytest

from support.accounting import install_database
from support.processes import said
from support.refusals import files_of, refusal, reverted, script
from support.require import require_programs
from support.slurm import require_release, slurm_release
from support.ssh import CGROUP_CONF, COMMANDS

pytestmark = pytest.mark.slurm

GPUS = "Name=gpu File=/etc/gpus/gpu[0-3]\n"
# slurmctld reads this file too, but loads no plugin from it.
STOPS_SLURMD = {"cgroup.conf": "CgroupPlugin=cgroup/absent\n"}
FILTER = ("function slurm_job_submit(job, parts, uid) {} end\n"
          "function slurm_job_modify(job, old, parts, uid) return slurm.SUCCESS end\n")


@pytest.mark.long
def test_each_host_judges_the_staged_files_and_no_daemon_is_touched(sites):
    site = sites(workers=2)
    for name in site.workers:
        site.hosts[name].add_gpus(4)
    site.spec["plan"] = {"cpus": 1, "memory": "1G", "gpus": 4}
    site.spec["files"]["gres.conf"] = GPUS
    del site.spec["slurmConf"]["SlurmdParameters"]
    site.boot_bare().apply()
    job = site.submit("-w", "w2", "--no-requeue").wait_running()
    site.hosts["w1"].sh("mkdir /srv/prolog.d && cp /bin/true /srv/prolog.d/ok")
    before = site.daemons(), files_of(site)

    for keys, words in [
        ({"files": {"gres.conf": f"NodeName=w1 {GPUS}NodeName=w2 {GPUS.replace('0-3', '1-4')}"}},
         ["w2", "gres.conf names /etc/gpus/gpu4"]),
        ({"files": {"plugstack.conf": "required /opt/none/extra.so\n"}},
         ["plugstack.conf:1", "extra.so"]),
        ({"scripts": {"prolog": script("if true; then\n  true")}}, ["Prolog", "syntax error"]),
        ({"scripts": {"epilog": "#!/usr/bin/python3\nif True\n"}}, ["Epilog", "line 2"]),
        ({"slurmConf": {"Prolog": "/srv/prolog.d/*"}}, ["matches nothing on w2"]),
        ({"slurmConf": {"HealthCheckProgram": "/srv/nhc", "HealthCheckInterval": 60}},
         ["HealthCheckProgram names /srv/nhc"]),
        ({"slurmConf": {"CliFilterPlugins": "absent"}}, ["cli_filter/absent"]),
        ({"slurmConf": {"JobCompType": "jobcomp/absent"}}, ["no plugin jobcomp/absent on ctl"]),
        ({"slurmConf": {"TaskPlugin": "task/absent"}}, ["no plugin task/absent on "]),
        ({"slurmConf": {"MpiDefault": "absent"}}, ["MpiDefault", "absent"]),
        ({"plan": {"cpus": 4096}}, ["CPUs, so Slurm would drain it"]),
        ({"nodeConf": {"TmpDisk": 4000000000}}, ["MiB in /tmp"]),
    ]:
        told = refusal(site, **keys)
        assert all(word in told for word in words), told
    assert (site.daemons(), files_of(site)) == before
    job.finish()


@pytest.mark.long
def test_a_change_that_fails_on_its_first_node_reaches_no_other(sites):
    site = sites(workers=3).boot_bare()
    site.apply()
    running = [site.submit("-w", node, "--no-requeue").wait_running() for node in ("w1", "w2")]
    queued = site.submit("-N3", "--exclusive", "--no-requeue")
    before = files_of(site)
    busy = {node: site.hosts[node].pid_of("slurmd") for node in ("w1", "w2")}

    told = refusal(site, scripts={"prolog": script("exit 1")})
    assert 'the check "job" fails on w3' in told and "rolog" in told
    assert "Epilog error" in refusal(site, scripts={"epilog": script("exit 1")})
    told = refusal(site, files=STOPS_SLURMD)
    assert "w3: slurmd did not start" in told and "cgroup/absent" in told
    told = refusal(site, slurmConf={"KillWait": 40},
                   checks={"quick": {"run": "! grep KillWait=40 /etc/slurm/slurm.conf"}})
    assert 'the check "quick" fails on w3' in told and "KillWait=40" in told
    assert {node: site.hosts[node].pid_of("slurmd") for node in busy} == busy

    # What only slurmctld can try is loaded while no job can start.
    told = refusal(site, scripts={"controllerProlog": script("exit 1")})
    assert 'the check "job" fails on w3' in told
    needs_comment = FILTER.format("return job.comment and slurm.SUCCESS or slurm.ERROR")
    lua = {"slurmConf": {"JobSubmitPlugins": "lua"}, "files": {"job_submit.lua": needs_comment}}
    assert "give the check its options" in refusal(site, **lua)
    assert files_of(site) == before

    for key, value in lua.items():
        site.spec[key].update(value)
    site.hosts["w3"].sh("install -d -m 1777 /run/lock")
    site.spec["checks"] = {
        "job": {"options": "--comment=ours"},
        "who": {"run": "id -un >>/run/lock/who; exit 0", "options": "--comment=ours",
                "user": "nobody"},
    }
    site.apply()
    assert site.hosts["w3"].read("/run/lock/who") == "nobody\n" * 2
    assert site.config()["JobSubmitPlugins"] == "lua" and list(site.partitions()) == ["main"]
    for job in *running, queued:
        job.finish()
    site.assert_converged()


@pytest.mark.long
def test_a_full_cluster_is_checked_and_a_busy_first_node_gets_its_slurmd_back(cluster):
    cluster.spec["workers"] = 2
    cluster.spec["slurmConf"].update(PreemptType="preempt/partition_prio", PreemptMode="CANCEL")
    cluster.apply()
    full = cluster.submit("-N2", "--exclusive", "--no-requeue").wait_running()
    queued = cluster.submit("--no-requeue")
    second = cluster.pid("workers-1")

    assert 'the check "job" fails on workers-0' in refusal(
        cluster, scripts={"prolog": script("exit 1")})
    told = refusal(cluster, files=STOPS_SLURMD)
    assert "its old ones are back" in told and "cgroup/absent" in told
    assert cluster.pid("workers-1") == second and queued.state() == "PENDING"

    cluster.spec["scripts"] = {"prolog": script("true")}
    cluster.apply()
    full.finish()
    queued.finish()

    # Under this flag Slurm launches nothing without an allocation.
    cluster.spec["slurmConf"]["PrologFlags"] = "Alloc"
    cluster.apply()
    full = cluster.submit("-N2", "--exclusive", "--no-requeue").wait_running()
    assert "exited with status 7" in refusal(cluster, scripts={"prolog": script("exit 7")})
    cluster.spec["slurmConf"]["SrunProlog"] = "/bin/true"
    assert "since SrunProlog can only be tried in one" in said(cluster.apply(status=3, timeout="0"))
    full.finish()
    cluster.wait_left()
    cluster.apply()


@pytest.mark.long
def test_a_check_that_was_failing_blocks_nothing_and_is_reported(cluster):
    healthy = cluster.shared / "healthy"
    healthy.touch()
    cluster.spec["workers"] = 1
    cluster.spec["checks"] = {"disk": {"run": f"ls {healthy}", "options": "-p main"}}
    cluster.apply()
    assert cluster.plan()["notes"] == []
    cluster.run("doctor")

    healthy.unlink()
    cluster.spec["slurmConf"]["KillWait"] = 40
    assert "does not block it" in cluster.apply().stderr
    assert cluster.config()["KillWait"] == "40 sec" and cluster.drained() == []
    notes = cluster.plan()["notes"]
    assert len(notes) == 1, notes
    note = notes[0]
    assert 'the check "disk" fails on workers-0' in note and str(healthy) in note
    assert 'the check "disk" fails' in cluster.run("status").stdout
    (report,) = json.loads(cluster.run("doctor", "--format=json", status=1).stdout)["clusters"]
    assert [finding["code"] for finding in report["findings"]] == ["check-failed"]
    # It does not hide another that the change breaks.
    assert 'the check "job" fails' in refusal(cluster, scripts={"prolog": script("exit 1")})

    healthy.touch()
    cluster.run("doctor")
    assert cluster.plan()["notes"] == []


@pytest.mark.long
def test_a_node_that_was_failing_hides_no_wrong_commit(cluster):
    del cluster.spec["workers"]
    cluster.spec["nodeSets"] = {"a": {"workers": 2}, "b": {"workers": 1}}
    cluster.spec["checks"] = {"disk": {"run": f"! ls {cluster.shared}/$SLURMD_NODENAME.bad"}}
    cluster.apply()
    for node in ("a-0", "b-0"):
        (cluster.shared / f"{node}.bad").touch()
    breaks_set_a = script("case $SLURMD_NODENAME in a-*) echo export PATH=/none ;; esac")
    cluster.spec["checks"]["disk"]["run"] += " && ls /"
    assert 'the check "disk" fails on a-1' in refusal(cluster, scripts={"taskProlog": breaks_set_a})
    cluster.spec["slurmConf"]["KillWait"] = 40
    assert 'does not block it: the check "disk" fails on b-0' in cluster.apply().stderr


def test_a_change_is_tried_while_an_admin_has_drained_every_node(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    cluster.scontrol("update NodeName=workers-0 State=DRAIN Reason=maintenance")
    with reverted(cluster):
        cluster.spec["scripts"] = {"prolog": script("exit 1")}
        assert "workers-0" in said(cluster.apply(status=1))
        cluster.spec["scripts"] = {"epilog": script("exit 7")}
        assert "exited with status 7" in said(cluster.apply(status=1))
    cluster.spec["scripts"] = {"prolog": script("exit 0")}
    cluster.apply()
    assert cluster.nodes() == {"workers-0": ("IDLE+DRAIN", "maintenance")}


@pytest.mark.long
def test_what_breaks_only_some_ways_of_running_a_job_is_refused(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    told = refusal(cluster, scripts={"taskProlog": script('[ -n "$SLURM_STEP_NODELIST" ]')})
    assert "as a batch job it is FAILED" in told
    assert "nowhere" in refusal(cluster, slurmConf={"JobSubmitPlugins": "lua"}, files={
        "job_submit.lua": FILTER.replace(
            "{}", 'job.partition = job.partition or "nowhere" return slurm.SUCCESS')})
    assert "did not end within 3 s" in refusal(
        cluster, scripts={"prolog": script("sleep 600")}, checks={"job": {"timeout": "3s"}})
    cluster.submit().finish()


@pytest.mark.long
def test_a_mistake_in_a_check_hides_no_other(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    for mistake in ({"options": "--partition=mian"}, {"user": "canry"}):
        told = refusal(cluster, checks={"job": mistake}, scripts={"epilog": script("exit 1")})
        assert 'the check "plain-job" fails' in told
    assert "has no user canry" in told


def test_a_cli_filter_must_let_the_steps_of_running_jobs_pass(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    demands = ('function slurm_cli_setup_defaults(options, early) return slurm.SUCCESS end\n'
               'function slurm_cli_post_submit(offset, job, step) return slurm.SUCCESS end\n'
               'function slurm_cli_pre_submit(options, offset)\n'
               '  return (options["comment"] == "ours" {}) and slurm.SUCCESS or slurm.ERROR\n'
               'end\n')
    keys = {"slurmConf": {"CliFilterPlugins": "lua"},
            "checks": {"job": {"options": "--comment=ours"}}}
    told = refusal(cluster, **keys, files={"cli_filter.lua": demands.format("")})
    assert "would refuse a plain srun inside a running job" in told
    cluster.spec["slurmConf"].update(keys["slurmConf"])
    cluster.spec.update(checks=keys["checks"], files={
        "cli_filter.lua": demands.format('or os.getenv("SLURM_JOB_ID")')})
    cluster.apply()


def test_taking_a_volume_away_waits_for_the_queued_jobs_that_work_in_it(cluster):
    source, mount = cluster.shared / "source", cluster.shared / "mount"
    source.mkdir()
    cluster.spec.update(
        workers=1, volumes={"data": {"type": "bind", "source": str(source), "mount": str(mount)}})
    cluster.apply()
    inside = cluster.submit("--hold", f"--chdir={mount}/run")
    cluster.submit("--hold", f"--chdir={mount}-not")
    data = cluster.spec["volumes"]["data"]
    for change in {"readOnly": True}, {"source": str(cluster.repo)}, None:
        cluster.spec["volumes"] = {"data": {**data, **change}} if change else {}
        [step] = cluster.apply_held()["steps"]
        assert [(job["id"], job["effect"]) for job in step["jobs"]] == [(inside.id, "stranded")]
    cluster.ask("scancel", inside.id)

    cluster.spec["scripts"] = {"prolog": script(f"ls {mount}-not /none{mount}; exit 0")}
    assert [step["hold"] for step in cluster.plan()["steps"] if step["hold"]] == []
    cluster.spec["scripts"] = {"prolog": script(f"ls {mount}/jobs; exit 0")}
    [step] = cluster.apply_held()["steps"]
    assert step["hold"]["reason"] == "approval" and "prolog still names it" in step["note"]
    cluster.apply_approved()


@pytest.mark.long
def test_a_health_check_that_drains_its_first_node_reaches_no_other(cluster):
    cluster.spec["workers"] = 2
    cluster.apply()
    program = cluster.shared / "nhc"
    keys = {"HealthCheckProgram": str(program), "HealthCheckInterval": 600}
    drain = "scontrol update NodeName=$SLURMD_NODENAME State=DRAIN Reason='NHC: no /scratch'"
    # The second leaves a node alone that is drained already.
    for body in drain, f"scontrol show node $SLURMD_NODENAME | grep -q DRAIN || {drain}":
        program.write_text(script(f"export SLURM_CONF={cluster.conf}\n{body}"))
        program.chmod(0o755)
        told = refusal(cluster, slurmConf=keys)
        assert "workers-0: the new HealthCheckProgram drains it: NHC: no /scratch" in told
    # A program that has been named, but never run.
    cluster.spec["slurmConf"]["HealthCheckProgram"] = str(program)
    cluster.apply()
    assert "drains it" in refusal(cluster, slurmConf=keys)
    program.write_text(script("exit 1"))
    cluster.spec["slurmConf"].update(keys)
    cluster.apply()
    assert cluster.drained() == []


@pytest.mark.long
def test_what_would_keep_plain_jobs_from_starting_is_refused(cluster):
    cluster.spec["workers"] = 1
    cluster.spec["partitions"]["main"]["maxTime"] = "1:00:00"
    cluster.apply()

    def default_time(minutes):
        return {"job_submit.lua": FILTER.format(
            f"if job.time_limit == slurm.NO_VAL then job.time_limit = {minutes} end "
            "return slurm.SUCCESS")}

    told = refusal(cluster, slurmConf={"JobSubmitPlugins": "lua"}, files=default_time(3600))
    assert "the limit 2-12:00:00 and never starts, since partition main allows 01:00:00" in told
    cluster.spec["slurmConf"]["JobSubmitPlugins"] = "lua"
    cluster.spec["files"] = default_time(60)
    cluster.apply()

    for _ in range(2):
        cluster.submit("--hold")
    assert "the queue has 2 jobs" in refusal(cluster, slurmConf={"MaxJobCount": 2})


def test_an_epilog_that_a_job_ran_only_after_the_load_counts_as_tried(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    # A node whose own line changes cannot have the files before the controller.
    cluster.spec["nodeConf"] = {"TmpDisk": 1}
    cluster.spec["scripts"] = {"epilog": script(f"touch {cluster.shared}/ran")}
    cluster.apply()
    assert (cluster.shared / "ran").exists()
    assert not (cluster.home / "hosts/controller/untried-epilog").exists()


@pytest.mark.long
def test_a_prolog_stays_until_the_slurmd_that_names_it_has_restarted(sites):
    site = sites(workers=1).boot_bare()
    worker = site.hosts["w1"]
    site.spec["scripts"] = {"prolog": script("true")}
    site.apply()
    worker.sh("tar -C / -cf /etc/old.tar etc/slurm var/spool/sconverge/files")
    del site.spec["scripts"]
    site.apply()
    worker.sh(f"tar -C / -xf /etc/old.tar && {COMMANDS['restartWorker']}")

    site.spec["provider"]["commands"] = {
        **COMMANDS, "restartWorker": f"ls /etc/slurm >/etc/seen; {COMMANDS['restartWorker']}"}
    site.apply()
    assert "prolog" in worker.read("/etc/seen") and "prolog" not in worker.sh("ls /etc/slurm")
    site.assert_converged()


@pytest.mark.long
def test_every_host_goes_back_when_a_later_node_does_not_take_the_files(sites):
    site = sites(workers=2).boot_bare()
    site.apply()
    job = site.submit("-w", "w2", "--no-requeue").wait_running()
    # What the new file includes is each host's own, so the first node shows nothing of w2's.
    for name, host in site.hosts.items():
        host.put("/srv/site.conf", "NoSuchKey=1\n" if name == "w2" else "")
    before = files_of(site)

    told = refusal(site, files={"cgroup.conf": CGROUP_CONF + "Include /srv/site.conf\n"})
    assert "w2: slurmd" in told and "NoSuchKey" in told
    assert "Every host has its old files again" in told
    assert files_of(site) == before and site.reach(2) == ["w1", "w2"]
    job.finish()


def test_a_configless_cluster_goes_back_at_once(sites):
    require_release((23, 11), "a slurmd outlives files that it cannot read")
    site = sites(workers=1).boot_running(configless=True)
    site.spec["provider"]["manage"] = "controller"
    site.spec["slurmConf"]["SlurmctldParameters"] = "enable_configless"
    site.adopt()
    job = site.submit("--no-requeue").wait_running()
    told = refusal(site, slurmConf={"TaskPlugin": "task/absent"})
    assert "slurmd on w1 did not take the new files" in told
    assert site.config()["TaskPlugin"] != "task/absent" and site.reach(1) == ["w1"]
    job.finish()


def test_a_slow_reconfigure_is_waited_for_and_restarts_nothing(sites):
    site = sites(workers=1).boot_running()
    site.adopt()
    ctl, restarts = site.hosts["ctl"], site.shared / "restarts"
    site.spec["provider"]["commands"] = {**COMMANDS, "restartController": f"touch {restarts}"}
    ctl.put("/srv/wrapper", """#!/bin/sh
        /srv/scontrol "$@" || exit
        [ "$1" != reconfigure ] || { echo 'Socket timed out on send/recv operation' >&2; exit 1; }
    """)
    ctl.sh("cp /usr/bin/scontrol /srv && chmod 755 /srv/wrapper && "
           "mount --bind /srv/wrapper /usr/bin/scontrol")
    site.spec["slurmConf"]["MinJobAge"] = 400
    site.apply()
    assert site.config()["MinJobAge"] == "400 sec" and not restarts.exists()


@pytest.mark.long
def test_a_qos_or_account_that_slurmdbd_lacks_is_refused(sites):
    require_programs("slurmdbd", "mariadbd")
    site = sites(workers=1).boot_running()
    site.adopt()
    accounting = {"AccountingStorageType": "accounting_storage/slurmdbd",
                  "AccountingStorageHost": "ctl"}
    assert "slurmdbd does not answer" in refusal(site, slurmConf=accounting)

    ctl = site.hosts["ctl"]
    install_database(ctl)
    site.spec["slurmConf"].update(accounting)
    site.apply()

    main = site.spec["partitions"]["main"]
    told = refusal(site, partitions={"main": {**main, "qos": "short"}})
    assert "QOS of partition main names short, which slurmdbd does not have" in told
    assert "sacctmgr add account physics" in refusal(
        site, partitions={"main": {**main, "allowAccounts": "physics"}})
    site.exec("sacctmgr", "-i", "add", "qos", "short")
    site.spec["partitions"]["main"]["qos"] = "short"
    site.apply()
    assert site.partitions()["main"]["QoS"] == "short"
    assert "fatal:" not in ctl.read("/var/log/slurm/slurmctld.log")


def test_a_file_that_the_spec_drops_is_gone_when_slurm_loads(cluster):
    require_release((25, 5), "topology.yaml is read")
    cluster.spec["workers"] = 2
    cluster.spec["files"] = {"topology.yaml": (
        "- topology: ours\n  cluster_default: true\n  tree:\n    switches:\n"
        "      - switch: leaf\n        nodes: workers-[0-1]\n")}
    cluster.apply()
    assert "SwitchName=leaf" in cluster.scontrol("show topology")
    del cluster.spec["files"]
    cluster.apply()
    assert "leaf" not in cluster.exec("scontrol", "show", "topology", status=None)


def test_a_plugin_is_judged_by_slurm_and_not_by_its_file_name(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    # From 25.05 topology/default is another name for topology/flat, and has no file.
    name = "topology/default" if slurm_release() >= (23, 11) else "topology/none"
    cluster.spec["slurmConf"]["TopologyPlugin"] = name
    cluster.apply()
    if slurm_release() >= (24, 5):
        # The plugin exists, but cannot start without cgroups.
        told = refusal(cluster, slurmConf={"TaskPlugin": "task/cgroup"})
        assert "workers-0" in told and "cgroup" in told
    assert cluster.reach(1) == ["workers-0"]


def test_a_trial_controller_that_cannot_start_is_an_error(cluster):
    cluster.spec["workers"] = 1
    cluster.apply()
    cluster.wrap("slurmctld", 'case $* in *sconverge-check*) echo "fatal: no trial today"; '
                              'exit 1 ;; esac; exec $real "$@"')
    cluster.spec["partitions"]["main"]["maxTime"] = 60
    told = said(cluster.apply(status=1))
    assert "even with the files that run now: fatal: no trial today" in told
    assert cluster.partitions()["main"]["MaxTime"] == "UNLIMITED"
