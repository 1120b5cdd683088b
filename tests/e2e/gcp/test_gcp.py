"""The `gcp` provider, with a stand-in for gcluster, real Terraform, and real Slurm."""

import json
import os
import shutil
import signal
import time

import pytest
import yaml

from support.bookings import ways
from support.gcp import GCLUSTER, Project, own_blueprint
from support.git import commit, sync
from support.plans import holds, in_the_way, ops, step_of
from support.processes import read_until, said, wait_converged, wait_gone
from support.reservations import assert_made_and_removed_through_login
from support.require import require
from support.wait import wait_until

CONTROLLER_VM = "google_compute_instance_from_template.controller[0]"
FAILS = 'rm "$once"; echo Error: no quota >&2; exit 1'


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path / "project")
    yield made
    made.tear_down()


def applied(project, *flags, status=0):
    """What an apply leaves to be done."""
    return json.loads(project.apply("--format=json", *flags, status=status).stdout)["clusters"][0]


def deploy_and_reload(project, awaited="restarts with the last deploy"):
    """Starts an apply, and returns it once the controller has loaded its deploy."""
    process = project.start("apply", "--yes", "--timeout=4m")
    read_until(process, f"waits until Slurm {awaited}")
    reload(project)
    return process


def refusal(slurm, *options):
    """Why Slurm does not accept such a job."""
    return slurm.run("exec", "--", "sbatch", *options, "--wrap", "true", status=1,
                     write=False).stderr


def edit_nodeset(project, variables, **settings):
    """Has the spec start from its own rendered blueprint, with these changes."""
    blueprint = yaml.safe_load(project.run("render", "--format=blueprint").stdout)
    blueprint["vars"].update(variables)
    (nodeset,) = [x for x in blueprint["deployment_groups"][0]["modules"] if x["id"] == "nodes_a"]
    nodeset["settings"].update(settings)
    project.spec["provider"]["blueprint"] = yaml.safe_dump(blueprint)


def reload(project):
    """Slurm tells its start in whole seconds, and that must not be before the deploy's end."""
    ended = (project.state_dir / "gcp/mega/apply.log").stat().st_mtime
    wait_until(lambda: time.time() > ended + 1, "the next second")
    project.controller.reload()


def assert_accounts_are_made_and_remembered(project, slurm):
    """That takes no deploy."""
    deploys = project.applies()
    project.spec["accounting"] = {"qos": {"short": {"maxWall": 60}},
                                  "accounts": {"astro": {"qos": ["short"], "users": ["mei"]}}}
    project.apply()
    show = ("sacctmgr", "-nP", "show", "assoc", "account=astro", "format=user,qos")
    assert slurm.ask(*show).split() == ["|short", "mei|short"]
    del project.spec["accounting"]
    assert set(ops(project.plan())) == {"account", "qos"} and project.applies() == deploys


@pytest.mark.long
def test_one_reservation_grows_to_three_and_shrinks_around_a_job(project):
    slurm, sets = project.with_login_node(slurmdbd=True).slurm, project.spec["nodeSets"]
    project.spec["slurmConf"] = {"ResumeTimeout": 1200}
    wait_converged(deploy_and_reload(project, "lists mega-nodesa-[0-1], and shows partition main"))
    main = project.partitions()["main"]["partition_conf"]
    assert (main["ResumeTimeout"], main["SuspendTimeout"]) == ("1200", "600")
    assert_made_and_removed_through_login(project, slurm)
    controller = project.id_of(CONTROLLER_VM)
    job = slurm.submit("-w", "mega-nodesa-1").wait_running()

    sets["nodes_b"] = {"workers": 1, "reservation": "block-b"}
    sets["nodes_c"] = {"workers": 1, "reservation": "block-c"}
    project.spec["partitions"]["extra"] = {"nodes": "nodes_b"}
    # The deploy's reload removes a partition that was made by hand.
    slurm.scontrol("create PartitionName=by-hand Nodes=mega-nodesa-0")
    other = slurm.submit("-p", "by-hand").wait_running()
    (step,) = [step for step in project.apply_held()["steps"] if step["target"] == "by-hand"]
    assert in_the_way(step) == [other.id] and len(project.applies()) == 1
    other.finish()
    wait_converged(deploy_and_reload(project, "lists mega-nodesb-0,mega-nodesc-0"))
    assert {name: each["reservation_name"] for name, each in project.nodesets().items()} == {
        "nodesa": "block-a", "nodesb": "block-b", "nodesc": "block-c"}
    assert project.exec("sinfo", "-h", "-p", "main", "-o", "%D") == "4"

    sets["nodes_a"]["workers"] = 1
    del sets["nodes_c"]
    plan = project.apply_held()
    assert holds(plan) == {"scale nodes_a": "jobs", "scale nodes_c": "jobs"}
    assert [in_the_way(step) for step in plan["steps"]] == [[job.id], []]
    assert slurm.drained() == ["mega-nodesa-1", "mega-nodesc-0"] and len(project.applies()) == 2

    job.finish()
    (project.cloud / "meanwhile").write_text(FAILS)
    assert "no quota" in said(project.apply(status=1))
    assert slurm.partitions()["main"]["TotalNodes"] == "4"
    process = project.start("apply", "--yes", "--timeout=4m")
    read_until(process, "waits until Slurm restarts with the last deploy")
    assert "node configuration is not available" in refusal(slurm, "-w", "mega-nodesa-1")
    # However long the controller takes to load the first deploy, no second one deletes the nodes.
    os.utime(project.state_dir / "gcp/mega/apply.log", (0, 0))
    read_until(process, "waits until the controller loads the deploy that takes mega-nodesa-1,")
    # It tries again after a second, with a reconfigure that puts the nodes back for a moment.
    process.send_signal(signal.SIGSTOP)
    assert "node configuration is not available" in refusal(slurm, "-w", "mega-nodesc-0")
    assert len(project.applies()) == 4
    reload(project)
    process.send_signal(signal.SIGCONT)
    read_until(process, "waits until Slurm drops mega-nodesa-1,mega-nodesc-0")
    assert slurm.drained() == ["mega-nodesa-1", "mega-nodesc-0"]
    reload(project)
    wait_converged(process)
    assert project.sizes() == {"nodesa": 1, "nodesb": 1} and len(project.applies()) == 5
    assert project.id_of(CONTROLLER_VM) == controller

    # Only Terraform's plan tells that this replaces every machine.
    job = slurm.submit().wait_running()
    project.spec["provider"]["zone"] = "us-central1-b"
    plan = project.apply_held()
    assert set(holds(plan).values()) == {"approval"} and slurm.drained() == []
    plan = project.apply_held("--approve", plan["digest"])
    assert holds(plan)["reconfigure controller"] == "jobs"
    assert slurm.drained() == ["mega-nodesa-0", "mega-nodesb-0"]
    project.spec["provider"]["zone"] = "us-central1-a"
    project.apply()
    assert slurm.drained() == [] and len(project.applies()) == 5

    job.finish()
    assert_accounts_are_made_and_remembered(project, slurm)
    project.run("destroy", "--cluster", project.name, "--yes")
    assert project.resources() == {}


def start_deploy_paused(project):
    """Returns an apply whose Terraform has yet to change anything. It goes on at `let_go`."""
    project.hold()
    (project.cloud / "meanwhile").write_text('(. "$GCP_STANDIN/upload")')
    process = project.start("apply", "--yes", "--timeout=4m")
    project.wait_held()
    return process


@pytest.mark.long
def test_a_reload_amid_a_deploy_loses_no_job_of_a_partition_that_goes(project):
    slurm = project.with_login_node().slurm
    project.spec["nodeSets"]["nodes_a"]["workers"] = 1
    edit_nodeset(project, {}, node_count_dynamic_max=1)
    project.spec["partitions"]["extra"] = {"nodes": "ALL", "maxTime": 90}
    wait_converged(deploy_and_reload(project, "lists"))

    del project.spec["partitions"]["extra"]
    project.spec["nodeSets"]["nodes_a"]["nodeConf"] = {"Weight": 5}
    (project.cloud / "meanwhile").write_text(FAILS)
    assert "no quota" in said(project.apply(status=1))
    assert slurm.partitions()["extra"]["State"] == "UP"

    # The first deploy only closes it, so the job that a reload lets in survives.
    process = start_deploy_paused(project)
    assert slurm.partitions()["extra"]["State"] == "INACTIVE"
    project.controller.reload()
    job = slurm.submit("-p", "extra")
    # Slurm lifts the drain of a dynamic node that it powers down, and still no job may start there.
    slurm.scontrol("update NodeName=mega-nodesa-1 State=POWER_DOWN")
    wait_until(lambda: "POWERED_DOWN" in slurm.nodes()["mega-nodesa-1"][0], "it is powered down")
    assert "Nodes=mega-nodesa-1 " in slurm.scontrol("show reservation")
    project.let_go()
    read_until(process, "waits until Slurm restarts with the last deploy")
    assert slurm.drained() == ["mega-nodesa-0"] and job.state() == "PENDING"
    reload(project)
    extra = slurm.partitions()["extra"]
    assert (extra["State"], extra["MaxTime"]) == ("DRAIN", "01:30:00")
    job.wait_running()
    process.kill()
    process.wait()
    (step,) = project.apply_held()["steps"]
    assert (step["target"], in_the_way(step)) == ("extra", [job.id])
    job.finish()

    # During the second, a reload leaves it closed.
    process = start_deploy_paused(project)
    project.controller.reload()
    assert "not available" in refusal(slurm, "-p", "extra")
    project.let_go()
    read_until(process, "waits until Slurm restarts with the last deploy")
    reload(project)
    wait_converged(process)
    assert list(slurm.partitions()) == ["main"] and len(project.controller.made) == 2
    assert "No reservations" in slurm.scontrol("show reservation")


def volume_folder(project):
    require(os.geteuid() == 0, "the VMs need root to mount a volume")
    return str(project.folder / "data")


def kill_and_reload(project, process):
    process.kill()
    process.wait()
    project.controller.reload()


def submit_naming(project, node):
    """The last script of a killed sconverge may run after the reload, and take the node out."""
    slurm = project.slurm
    try:
        return slurm.submit("-w", node, "--no-requeue")
    except AssertionError:
        shutil.rmtree(slurm.shared / f"job-{len(slurm.jobs)}")
        project.controller.reload()
        return slurm.submit("-w", node, "--no-requeue")


def finish_unwatched(project):
    """Terraform goes on with no sconverge to watch it, and the controller loads its deploy."""
    project.let_go()
    wait_gone(project.applies()[-1])
    reload(project)


@pytest.mark.long
def test_a_reload_amid_a_deploy_loses_no_job_that_names_a_node_that_goes(project):
    slurm, sets = project.with_login_node().slurm, project.spec["nodeSets"]
    sets["nodes_b"] = {"workers": 1}
    wait_converged(deploy_and_reload(project, "lists"))
    leaving = ["mega-nodesa-1", "mega-nodesb-0"]
    sets["nodes_a"]["workers"] = 1
    del sets["nodes_b"]
    process = start_deploy_paused(project)
    project.controller.reload()
    wait_until(lambda: slurm.partitions()["main"]["TotalNodes"] == "1", "they are taken out again")

    # A job that is seen in time stops the deploy, and runs where it asked to.
    kill_and_reload(project, process)
    job = submit_naming(project, leaving[0])
    process = project.start("apply", "--yes", "--timeout=4m")
    wait_gone(project.applies()[-1])
    project.let_go()
    job.wait_running()
    assert project.sizes() == {"nodesa": 2, "nodesb": 1}
    project.hold()
    (project.cloud / "meanwhile").write_text('(. "$GCP_STANDIN/upload")')
    job.finish()
    project.wait_held()

    # One that is not seen stays in the queue, as the first deploy deletes no node.
    kill_and_reload(project, process)
    jobs = [submit_naming(project, node) for node in leaving]
    finish_unwatched(project)
    assert [job.state() for job in jobs] == ["PENDING", "PENDING"]
    plan = project.apply_held()
    assert holds(plan) == {"scale nodes_a": "jobs", "scale nodesb": "jobs"}
    assert [in_the_way(step) for step in plan["steps"]] == [[job.id for job in jobs]] * 2
    for job in jobs:
        assert f"`scontrol update JobId={job.id} ReqNodeList=`" in " ".join(plan["notes"])
        slurm.scontrol(f"update JobId={job.id} ReqNodeList=")
        job.wait_running().finish()

    # During the second, a reload lets no such job in.
    kill_and_reload(project, start_deploy_paused(project))
    for node in leaving:
        assert "node configuration is not available" in refusal(slurm, "-w", node)
    finish_unwatched(project)
    project.apply()
    assert list(slurm.nodes()) == ["mega-nodesa-0"] and len(project.controller.made) == 3


@pytest.mark.long
def test_a_new_plan_empties_the_set_and_a_vm_without_its_volume_takes_no_job(project):
    data = volume_folder(project)
    slurm, controller = project.with_login_node({data: ("pfs", 1)}).slurm, project.controller
    busy, idle = "mega-nodesa-0", "mega-nodesa-1"
    project.spec.update(policy={"maxUnavailable": 1},
                        volumes={"data": {"source": "old:/data", "mount": data}})
    wait_converged(deploy_and_reload(project, "lists"))
    job = slurm.submit("-w", busy, "--no-requeue").wait_running()

    project.spec["plan"] = "a3-highgpu-8g"
    project.spec["volumes"]["data"]["source"] = "new:/data"
    assert "jobs" in holds(project.apply_held()).values()
    assert slurm.drained() == [busy, idle] and len(project.applies()) == 1
    job.finish()
    queued = slurm.submit("-w", busy, "--no-requeue")

    controller.can_mount = False
    process = deploy_and_reload(project)
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 1 and f"{data} is not mounted" in output, output
    assert queued.state() == "PENDING" and [node for node, _ in controller.made[2:]] == [busy]

    controller.can_mount = True
    controller.retry(busy)
    controller.may_boot.set()
    wait_until(lambda: "POWER" not in slurm.nodes()[busy][0], "it is up")
    assert f"the login node still has the old volume at {data}" in said(project.apply())
    queued.wait_running().finish()
    assert [(node, vm["machine"]) for node, vm in controller.made[3:]] == [
        (busy, "a3-highgpu-8g"), (idle, "a3-highgpu-8g")]
    assert slurm.drained() == [] and list(slurm.partitions()) == ["main"]


@pytest.mark.long
def test_vms_are_rebuilt_one_by_one_around_a_job_a_kill_and_a_bad_image(project):
    data = volume_folder(project)
    slurm, controller = project.with_login_node().slurm, project.controller
    busy, idle = "mega-nodesa-0", "mega-nodesa-1"
    project.spec["policy"] = {"maxUnavailable": 1}
    wait_converged(deploy_and_reload(project, "lists"))
    job = slurm.submit("-w", busy, "--no-requeue", "-t30").wait_running()

    # The deploy waits for no job. The first VM fails, and no run takes a second node.
    project.spec["image"] = {"name": "missing"}
    process = deploy_and_reload(project)
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 1 and "GCP Error: no such image" in output, output
    queued = slurm.submit("-w", idle, "--no-requeue")
    controller.retry(idle)
    project.apply_held()
    assert slurm.drained() == [] and queued.show()["JobState"] == "PENDING"
    controller.may_boot.set()
    wait_until(lambda: slurm.nodes()[idle][0].startswith("DOWN"), "it fails again")

    project.spec.update(image={"name": "new"}, scripts={"lifecycle": "#!/bin/sh\n"},
                        volumes={"data": {"source": "files:/data", "mount": data}})
    project.spec["nodeSets"]["nodes_a"]["reservation"] = "block-b"
    controller.may_boot.clear()
    process = deploy_and_reload(project)
    wait_until((controller.folder / f"{idle}.resume").exists, "its VM is to be made")
    # Killed before it has written this, it would rightly make the VM once more.
    records = project.state_dir / "gcp/mega/vms.json"
    wait_until(lambda: json.loads(records.read_text())[idle].get("rebuiltFrom"), "it is on record")
    process.kill()
    process.wait()
    assert queued.state() == "PENDING"
    controller.may_boot.set()

    process = project.start("apply", "--yes", "--timeout=4m")
    queued.wait_running()
    wait_until(lambda: ways(slurm) == {busy: "placeholder"}, "the next node is booked")
    slurm.submit("-w", busy, "-t5").wait_running().finish()
    slurm.scontrol(f"update NodeName={busy} State=DRAIN", "Reason=bad fan")
    job.finish()
    read_until(process, f"the login node has not mounted {data}")
    wait_converged(process)
    queued.finish()
    new = {"image": "new", "script": "#!/bin/sh\n", "reservation": "block-b",
           "mounts": [data], "machine": "a3-megagpu-8g"}
    assert controller.made[2:] == [(idle, new), (busy, new)] and controller.most_without_vm == 1
    assert slurm.nodes()[busy] == ("IDLE+DRAIN", "bad fan") and slurm.drained() == [busy]
    assert "No reservations" in slurm.scontrol("show reservation")

    # A drain would make Slurm end a job that waits for its node to boot.
    controller.retry(idle)
    job = slurm.submit("-w", idle, "--no-requeue")
    wait_until(lambda: job.state() == "CONFIGURING", "it waits for the VM")
    project.run("drain", "--nodes", idle, "--timeout=0", status=3)
    assert job.state() == "CONFIGURING" and slurm.drained() == [busy]
    assert "a drain would end its job" in json.dumps(project.history())


@pytest.mark.long
def test_a_rebuild_waits_and_asks_for_no_approval_while_slurm_is_silent(project):
    project.with_login_node()
    wait_converged(deploy_and_reload(project, "lists"))
    project.spec["image"] = {"name": "new"}
    project.apply_held()
    project.wrap("ssh", "echo Connection refused >&2; exit 255")
    assert step_of(project.plan(), "image-update")["hold"] == {
        "reason": "provider", "detail": "waits until Slurm answers: 127.0.0.1: Connection refused"}


def test_an_approval_covers_only_the_losses_that_it_was_shown(project):
    own_blueprint(project)
    assert "group base, which must be deployed first" in said(project.apply(status=1))
    (project.cloud / "states" / "mega").mkdir(parents=True)
    (project.cloud / "states" / "mega" / "base.tfstate").touch()
    project.apply()
    controller, home = project.id_of(CONTROLLER_VM), project.id_of("filestore_instance")

    own_blueprint(project, slurm_conf_template="StateSaveLocation=/new\nKillWait=5\n")
    assert [step["target"] for step in project.plan()["steps"]
            if step["impact"] != "service"] == ["StateSaveLocation"]

    own_blueprint(project, machine_type="n2-standard-8")
    before = project.state_files(), sorted(project.state_dir.glob("gcp/**/*"))
    plan = project.plan()
    assert (project.state_files(), sorted(project.state_dir.glob("gcp/**/*"))) == before
    assert list(project.scratch.iterdir()) == []
    (loss,) = [step for step in plan["steps"] if step["impact"] == "destructive"]
    assert loss["summary"] == f"Terraform would replace module.ctl.{CONTROLLER_VM}"

    own_blueprint(project, {"filestore_tier": "ZONAL"}, machine_type="n2-standard-8")
    worse = applied(project, "--approve", plan["digest"], status=3)
    assert holds(worse)["reconfigure storage"] == "approval" and len(project.applies()) == 1

    own_blueprint(project, machine_type="n2-standard-8")
    project.apply("--approve", project.plan()["digest"])
    assert project.id_of(CONTROLLER_VM) != controller
    done = project.run("destroy", "--cluster", project.name, "--yes", "--cancel-jobs", status=1)
    assert "would delete module.homefs.google_filestore_instance" in said(done)
    assert project.id_of("filestore_instance") == home


def test_a_stale_plan_is_made_again_and_judged_again(project):
    project.apply()
    (address,) = [each for each in project.resources() if CONTROLLER_VM in each]
    (project.cloud / "meanwhile").write_text(
        f"""\"$real" "$1" taint 'terraform_data.plain["{address}"]'""")
    project.spec["nodeSets"]["nodes_a"]["workers"] = 3
    plan = applied(project, status=3)
    assert holds(plan)["reconfigure controller"] == "approval"
    assert "refused" in [event["result"] for event in project.history()]
    assert project.sizes() == {"nodesa": 2} and len(project.applies()) == 2

    # Only Terraform's plan shows the damaged controller, and `capture` must not miss it.
    left = " ".join(project.run("capture", status=1).stdout.split())
    assert "not captured: reconfigure controller" in left and "dry run" in left, left


def test_a_kill_during_apply_is_taken_up_by_the_next_run(project):
    project.hold()
    process = project.start("apply", "--yes")
    project.wait_held()
    process.kill()
    process.wait()
    plan = project.apply_held()
    assert holds(plan) == {"create mega": "provider"} and len(project.applies()) == 1

    # Now Terraform dies too, and leaves half a cluster, which is still ours.
    (terraform,) = project.applies()
    controller = project.id_of(CONTROLLER_VM)
    os.kill(terraform, signal.SIGKILL)
    wait_gone(terraform)
    project.let_go()
    project.apply()
    assert project.sizes() == {"nodesa": 2} and project.id_of(CONTROLLER_VM) == controller
    assert sorted(event["result"] for event in project.history()) == ["done", "interrupted"]

    (project.cloud / "refusal").write_text("QUOTA_EXCEEDED")
    project.spec["nodeSets"]["nodes_b"] = {"workers": 1}
    assert "QUOTA_EXCEEDED" in said(project.apply(status=1))


def test_a_foreign_deployment_is_only_observed_and_unseen_jobs_need_approval(project):
    project.apply()
    shutil.rmtree(project.state_dir)
    project.spec["state"] = "absent"
    assert "neither created nor adopted" in said(project.apply(status=1))

    del project.spec["state"]
    project.spec["nodeSets"]["nodes_a"]["workers"] = 1
    plan = project.apply_held()
    assert ops(plan) == ["adopt", "scale"] and set(holds(plan).values()) == {"approval"}
    shrink = step_of(plan, "scale")
    assert (shrink["nodes"], shrink["jobs"]) == (["mega-nodesa-1"], None)
    assert "we cannot see them" in shrink["hold"]["detail"] and len(project.applies()) == 1
    project.apply("--approve", plan["digest"])
    assert project.sizes() == {"nodesa": 1}

    # With no login node, a person has to rebuild the VMs.
    project.spec["scripts"] = {"lifecycle": "exit 0"}
    assert holds(applied(project, status=3)) == {"image-update nodes_a-vms": "manual"}
    project.run("resolve")


def test_toolkit_takes_a_replaced_reservation_and_a_network_that_exists(project):
    project.spec["provider"]["network"] = "system"
    edit_nodeset(project, {"a_reservation_name": "block-a"},
                 reservation_name="$(vars.a_reservation_name)")
    del project.spec["provider"]["network"]
    (project.cloud / "block-a.ended").touch()
    assert "block-a was not found" in said(project.run("plan", status=1))
    project.spec["nodeSets"]["nodes_a"]["reservation"] = "block-b"
    assert ops(project.plan()) == ["create"]


def test_what_is_missing_is_named(project):
    del project.spec["provider"]["stateBucket"]
    assert "set provider.stateBucket" in said(project.run("plan", status=1))
    bare = yaml.safe_load(project.run("render", "--format=blueprint").stdout)
    bare["terraform_backend_defaults"] = {"type": "local", "configuration": {"path": "state"}}
    project.spec["provider"]["blueprint"] = yaml.safe_dump(bare)
    assert "folder that is thrown away" in said(project.run("plan", status=1))
    for missing, fix in ("terraform", "Terraform 1.12.2"), ("gcluster", "Toolkit's gcluster"):
        (project.folder / "bin" / missing).unlink()
        alone = {**project.env, "PATH": str(project.folder / "bin")}
        assert fix in said(project.run("plan", status=1, env=alone))
        assert fix in said(project.run("doctor", status=1, env=alone))
    project.wrap("gcluster", f'exec {GCLUSTER} "$@"')
    (project.folder / "bin/packer").unlink()
    own_blueprint(project)
    output = said(project.run("plan", status=1, env=alone))
    assert "put packer on PATH" in output and "deployed" not in output
    assert project.applies() == []


def test_sync_runs_terraform_only_on_what_the_operator_trusts(project):
    project.wrap("gcluster", "echo Error: no such project >&2; exit 1")
    commit(project)
    assert "pass --allow-endpoint gs://states" in said(sync(project, status=1))
    trusted = ["--allow-endpoint", "gs://states"]
    assert "gcluster create failed: Error: no such" in said(sync(project, *trusted, status=1))
    own_blueprint(project)
    commit(project)
    assert "provider.blueprint would run on this machine" in said(sync(project, *trusted, status=1))
