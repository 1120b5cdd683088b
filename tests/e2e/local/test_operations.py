"""Each operation of the `local` provider, checked through Slurm or a job."""

import json
import os
import pathlib

import pytest

from support.local import on_all, workers
from support.plans import holds, ops
from support.processes import is_running
from support.slurm import fields, slurm_release
from support.ssh_keys import log_in, login_command, new_key
from support.wait import wait_until

pytestmark = pytest.mark.slurm


def lines_of(path):
    return sorted(path.read_text().splitlines()) if path.exists() else []


def test_scaling_down_stops_the_nodes_that_leave_and_keeps_a_job_on_the_others(cluster):
    cluster.spec["workers"] = 4
    cluster.apply()
    job = cluster.submit("-w", "workers-0").wait_running()
    leaving = [cluster.pid(name) for name in ("workers-2", "workers-3")]

    cluster.spec["workers"] = 2
    assert ops(cluster.plan()) == ["scale"]
    cluster.apply()

    assert sorted(cluster.nodes()) == cluster.reach(2) == workers(2)
    assert not any(map(is_running, leaving))
    job.finish()
    cluster.assert_converged()


@pytest.mark.long
def test_node_sets_declare_their_own_hardware_and_partitions_follow_them(cluster):
    def gpus_given(request):
        return cluster.exec("srun", "-I60", "-p", "gpu", f"--gres={request}", "sh", "-c",
                            "echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES")

    del cluster.spec["workers"]
    cluster.spec["nodeSets"] = sets = {
        "cpu": {"workers": 1, "nodeConf": {"Features": "small"}},
        "a": {"workers": 1, "plan": {"cpus": 64, "memory": "512G", "gpus": 4, "gpuType": "a100"}},
    }
    cluster.spec["partitions"]["gpu"] = {"nodes": "a"}
    cluster.apply()
    node = fields(cluster.exec("scontrol", "show", "node", "a-0"))
    assert (node["CPUTot"], node["RealMemory"], node["Gres"]) == ("64", "524288", "gpu:a100:4")
    assert cluster.exec("srun", "-I60", "-C", "small", "hostname") == "cpu-0"
    assert gpus_given("gpu:a100:3") == "a-0 0,1,2"
    cluster.exec("srun", "-I1", "--gres=gpu:h100:1", "true", status=1)

    sets["a"]["workers"] = 2
    sets["h"] = {"workers": 1, "plan": {"cpus": 8, "gpus": 8, "gpuType": "h100"}}
    cluster.spec["partitions"]["gpu"]["nodes"] = ["a", "h"]
    del sets["cpu"]
    cluster.apply()
    assert cluster.partitions()["gpu"]["Nodes"] == "a-[0-1],h-0"
    assert cluster.reach(3) == ["a-0", "a-1", "h-0"]
    assert gpus_given("gpu:h100:8") == "h-0 0,1,2,3,4,5,6,7"

    sets["h"]["plan"].update(gpus=2, gpuType="h200")
    cluster.apply()
    assert gpus_given("gpu:h200:2") == "h-0 0,1"
    assert cluster.drained() == []
    cluster.assert_converged()


def test_partitions_come_change_and_go(cluster):
    del cluster.spec["partitions"]
    cluster.apply()
    assert cluster.partitions()["main"]["Default"] == "YES"

    cluster.spec["partitions"] = partitions = {
        "DEFAULT": {"maxTime": "2-00:00:00", "priority": 7},
        "batch": {"nodes": "ALL", "default": True},
        "debug": {"nodes": "workers-2", "maxTime": "30:00"},
    }
    cluster.apply()
    live = cluster.partitions()
    assert {name: live[name]["MaxTime"] for name in live} == {
        "batch": "2-00:00:00", "debug": "00:30:00"}
    assert (live["debug"]["PriorityTier"], live["debug"]["PriorityJobFactor"]) == ("7", "7")
    assert on_all(cluster, 1, "echo $SLURM_JOB_PARTITION") == ["batch"]
    assert cluster.exec("srun", "-I60", "-p", "debug", "hostname") == "workers-2"

    partitions["debug"].update(nodes="workers-1", maxTime="60")
    cluster.apply()
    assert cluster.exec("srun", "-I60", "-p", "debug", "-t", "45", "hostname") == "workers-1"

    partitions["debug"]["maxTime"] = "1:00:00"
    cluster.assert_converged()


@pytest.mark.long
def test_slurm_keys_and_files_take_effect_with_no_more_restarts_than_they_need(cluster):
    cluster.apply()
    job = cluster.submit().wait_running()
    controller = cluster.pid()

    cluster.spec["slurmConf"]["killWait"] = 45
    cluster.apply()
    assert cluster.config()["KillWait"] == "45 sec"
    assert cluster.pid() == controller

    # Before 23.11 a reconfigure exits 0 and keeps the old MaxJobCount.
    cluster.spec["slurmConf"].update(MaxJobCount=20000, TopologyPlugin="topology/tree")
    cluster.spec["files"] = {"topology.conf": "SwitchName=one Nodes=workers-[0-2]", "motd": "hi"}
    cluster.apply()
    assert cluster.config()["MaxJobCount"] == "20000"
    assert (cluster.pid() != controller) == (slurm_release() < (23, 11))
    assert "SwitchName=one " in cluster.exec("scontrol", "show", "topology")
    assert on_all(cluster, 1, 'cat "${SLURM_CONF%/*}/motd"') == ["hi"]

    cluster.spec["files"] = {"topology.conf": "SwitchName=two Nodes=workers-[0-2]"}
    del cluster.spec["slurmConf"]["killWait"]
    cluster.apply()
    assert "SwitchName=two " in cluster.exec("scontrol", "show", "topology")
    assert cluster.config()["KillWait"] == "30 sec"
    cluster.exec("sh", "-c", 'test ! -e "${SLURM_CONF%/*}/motd"')
    job.finish()
    cluster.assert_converged()


@pytest.mark.long
def test_each_script_runs_where_and_when_it_should(cluster):
    log, born = cluster.shared / "log", cluster.shared / "born"
    hosts = {"prolog": "workers-1", "epilog": "workers-1", "taskProlog": "workers-1",
             "taskEpilog": "workers-1", "controllerProlog": "localhost",
             "controllerEpilog": "localhost"}
    cluster.spec["workers"] = 2
    cluster.spec["scripts"] = scripts = {
        name: f"echo {name} $(/bin/uname -n) $SLURM_JOB_ID >>{log}" for name in hosts}
    scripts["lifecycle"] = f"uname -n >>{born}"
    cluster.apply()

    def checks_ran_each_script():
        jobs = {line.split()[-1] for line in lines_of(log)}
        return jobs and len(lines_of(log)) == len(hosts) * len(jobs)

    wait_until(checks_ran_each_script, "each job of the check has run each script")
    log.unlink()
    job = cluster.exec("srun", "-I60", "-w", "workers-1", "printenv", "SLURM_JOB_ID")
    wait_until(lambda: len(lines_of(log)) >= len(hosts), "the epilogs have run")
    assert lines_of(log) == sorted(f"{name} {host} {job}" for name, host in hosts.items())
    assert lines_of(born) == workers(2)

    cluster.spec["workers"] = 3
    cluster.spec["scripts"] = {"lifecycle": scripts["lifecycle"] + " # edited",
                               "taskProlog": "echo export GREETING=hello"}
    cluster.apply()
    assert on_all(cluster, 3, "echo $GREETING") == ["hello"] * 3
    assert len(lines_of(log)) == len(hosts)
    assert lines_of(born) == workers(3)
    cluster.assert_converged()


RECORD_CALL = """#!/usr/bin/python3
import json, os, sys
call = {"hook": %r, "host": os.uname().nodename, "env": dict(os.environ),
        "step": json.load(sys.stdin)}
with open(%r, "a") as log:
    print(json.dumps(call), file=log)
"""


@pytest.mark.long
def test_each_hook_gets_its_node_and_step_and_nothing_of_our_environment(cluster):
    log = cluster.shared / "calls"

    def converge():
        log.write_text("")
        cluster.apply()
        calls = [json.loads(line) for line in lines_of(log)]
        for call in calls:
            assert call["env"]["SCONVERGE_CLUSTER"] == cluster.name
            assert "PRIVATE" not in call["env"]
        return sorted((call["hook"], call["host"], call["env"]["SCONVERGE_NODE"],
                       call["env"]["SCONVERGE_IMAGE_VERSION"],
                       call["hook"] == "healthCheck" or call["step"]["op"]) for call in calls)

    cluster.env["PRIVATE"] = "not for hooks"
    cluster.spec.update(workers=2, image={"version": "v1"}, hooks={
        name: RECORD_CALL % (name, str(log))
        for name in ("provision", "release", "image", "healthCheck")})
    assert [call for call in converge() if call[0] != "healthCheck"] == [
        ("provision", "localhost", node, "v1", "scale") for node in workers(2)]

    cluster.spec["workers"] = 1
    assert converge() == [("release", "localhost", "workers-1", "v1", "scale")]

    cluster.spec["image"]["version"] = "v2"
    assert converge() == [("healthCheck", "workers-0", "workers-0", "v2", True),
                          ("image", "localhost", "workers-0", "v2", "image-update")]
    assert converge() == []
    cluster.assert_converged()


def test_an_image_update_drains_changes_restarts_checks_and_resumes_each_node(cluster):
    log = cluster.shared / "log"
    note = ("echo %s $SCONVERGE_NODE $(sinfo -h -N -t drain -o %%N) "
            f"$(cat {cluster.state_dir}/local/{cluster.name}/run/$SCONVERGE_NODE.pid) >>{log}")
    cluster.spec.update(workers=2, image={"version": "v1"},
                        hooks={"image": note % "image", "healthCheck": note % "check"})
    cluster.apply()
    log.write_text("")
    old = {node: cluster.pid(node) for node in workers(2)}

    cluster.spec["image"]["version"] = "v2"
    assert ops(cluster.plan()) == ["image-update"]
    cluster.apply()

    new = {node: cluster.pid(node) for node in workers(2)}
    assert log.read_text().splitlines() == [
        f"{stage} {node} {node} {pids[node]}"
        for node in workers(2) for stage, pids in (("image", old), ("check", new))]
    assert not any(map(is_running, old.values()))
    assert cluster.reach(2) == workers(2)
    cluster.assert_converged()


@pytest.mark.long
def test_volumes_are_seen_by_jobs_and_exec_but_not_by_the_machine(cluster):
    top = f"/sconverge-test-{os.getpid()}"
    parent = cluster.folder / "parent"
    data, odd = cluster.folder / "data", cluster.folder / "it's a \"$(folder)\" #1 \\040"
    for folder in parent, data, odd:
        folder.mkdir()
        (folder / "file").write_text(folder.name[:4] + "\n")
    (data / "inner").mkdir()
    cluster.spec["workers"] = 2
    cluster.apply()

    cluster.spec["volumes"] = {
        "scratch": {"type": "tmpfs", "mount": top},
        "nested": {"type": "bind", "source": str(odd), "mount": f"{top}/a/b", "readOnly": True},
        "data": {"type": "bind", "source": str(data), "mount": f"{parent}/data"},
        "inner": {"type": "tmpfs", "mount": f"{parent}/data/inner"},
    }
    assert ops(cluster.plan()) == ["mount"] * 4
    cluster.apply()

    read = f"echo $(cat {top}/a/b/file {parent}/data/file {parent}/file)"
    assert [cluster.exec("sh", "-c", read), *on_all(cluster, 2, read)] == ["it's data pare"] * 3
    on_all(cluster, 2, f"for d in {top} {parent}/data {parent}/data/inner; do "
                       "touch $d/$SLURMD_NODENAME || exit; done")
    assert cluster.exec("ls", top).split() == ["a", *workers(2)]
    for where in [], ["srun", "-I60"]:
        refused = cluster.run("exec", "--", *where, "touch", f"{top}/a/b/new", status=1)
        assert "Read-only file system" in refused.stderr

    mounts = pathlib.Path("/proc/self/mountinfo").read_text()
    assert top not in mounts and str(cluster.folder) not in mounts
    assert not os.path.lexists(top)
    assert os.listdir(parent) == os.listdir(odd) == ["file"]
    assert sorted(os.listdir(data)) == ["file", "inner", *workers(2)]
    assert os.listdir(data / "inner") == []
    cluster.assert_converged()


@pytest.mark.long
def test_a_missing_source_is_named_and_unmounting_keeps_the_data(cluster):
    source, mount = cluster.folder / "data", f"/sconverge-test-{os.getpid()}"
    cluster.spec["workers"] = 1
    cluster.apply()

    volume = {"type": "bind", "source": str(source), "mount": mount}
    cluster.spec["volumes"] = {"data": volume}
    assert f"{source} is not a folder" in cluster.apply(status=1).stdout
    assert not source.exists()
    assert cluster.reach(1) == workers(1)

    source.mkdir()
    cluster.apply()
    on_all(cluster, 1, f"echo kept >{mount}/file")

    volume["readOnly"] = True
    cluster.apply()
    assert on_all(cluster, 1, f"cat {mount}/file; touch {mount}/new || echo refused") == [
        "kept", "refused"]

    del cluster.spec["volumes"]
    assert ops(cluster.plan()) == ["unmount"]
    cluster.apply()
    cluster.exec("test", "!", "-e", mount)
    on_all(cluster, 1, f"test ! -e {mount}")
    assert (source / "file").read_text() == "kept\n"
    cluster.assert_converged()


@pytest.mark.long
def test_ssh_keys_open_the_login_node_until_they_are_replaced(cluster):
    old, new = cluster.folder / "old", cluster.folder / "new"
    keys = {key: new_key(key.parent, key.name) for key in (old, new)}
    mount = f"/sconverge-test-{os.getpid()}"
    cluster.spec.update(workers=1, sshKeys={"ops": keys[old]},
                        volumes={"scratch": {"type": "tmpfs", "mount": mount}})
    access = cluster.apply().stdout.partition("log in: ")[2].strip()
    done = log_in(access, old, f"cd {mount} && hostname && srun -I60 hostname")
    assert done.stdout.split() == ["login", "workers-0"], done.stderr
    assert "Permission denied" in log_in(access, new, "true").stderr

    with_job = cluster.keep_session(login_command(access, old, "srun sh -c 'echo; exec cat'"))
    idle = cluster.keep_session(login_command(access, old, "echo; cat"))
    cluster.run("restart", "--login")

    cluster.spec["sshKeys"] = {"ops": keys[new]}
    assert ops(cluster.plan()) == ["ssh-keys"]
    assert list(holds(cluster.apply_held()).values()) == ["jobs"]
    assert cluster.apply(status=3, timeout="3s").stderr.count(": ssh-keys login: end any") == 1
    kept = cluster.keep_session(login_command(access, new, "echo; cat"))
    assert with_job.communicate("still here\n", timeout=30)[0] == "still here\n"
    cluster.apply()
    assert idle.wait(timeout=30) == 255
    assert kept.poll() is None
    assert log_in(access, new, "hostname").stdout == "login\n"
    assert "Permission denied" in log_in(access, old, "true").stderr
    cluster.assert_converged()

    del cluster.spec["sshKeys"]
    cluster.apply()
    assert kept.wait(timeout=30) == 255
    assert "Connection refused" in log_in(access, new, "true").stderr
    cluster.assert_converged()
