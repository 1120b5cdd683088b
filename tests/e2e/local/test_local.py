"""What a `local` cluster does to the machine that it runs on, and what it survives there."""

import contextlib
import os
import pathlib
import shutil
import signal
import socket
import subprocess

import pytest

from support.git import commit, sync
from support.local import (
    commit_sync_and_scale, on_all, processes_under, traces_of, workers,
)
from support.plans import ops
from support.processes import is_running, wait_converged
from support.slurm import read_state
from support.ssh_keys import log_in, new_key
from support.wait import wait_until

pytestmark = pytest.mark.slurm

SCRATCH = f"/sconverge-test-{os.getpid()}"


def listening_addresses(pids):
    sockets = set()
    for pid in pids:
        for descriptor in pathlib.Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(OSError):
                sockets.add(os.readlink(descriptor))
    tables = [pathlib.Path("/proc/net", name) for name in ("tcp", "tcp6", "udp", "udp6")]
    rows = [line.split() for table in tables if table.exists()
            for line in table.read_text().splitlines()[1:]]
    return [row[1].partition(":")[0] for row in rows
            if row[3] in ("0A", "07") and f"socket:[{row[9]}]" in sockets]


def etc_files():
    paths = [os.path.join(top, name) for top, folders, files in os.walk("/etc")
             for name in folders + files]
    return {path: os.lstat(path).st_ctime_ns for path in paths}


def daemons(cluster):
    """ "HOST/DAEMON" to the process id that is recorded for it."""
    records = (cluster.state_dir / "local" / cluster.name).glob("hosts/*/*.process")
    return {f"{x.parent.name}/{x.stem}": int(x.read_text().split()[0]) for x in records}


def kill(pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, pids)), "the daemons are dead")


def take_port(port):
    """The threads of a killed daemon keep its port for a moment."""
    def bound():
        with contextlib.suppress(OSError):
            return socket.create_server(("127.0.0.1", port))
        return None

    return wait_until(bound, f"port {port} is free")


def ports_of(cluster):
    lines = (cluster.home / "ports").read_text().splitlines()
    return {host: int(port) for host, port in map(str.split, lines)}


def seems_free(port):
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def furnish(cluster):
    """Gives it two nodes, a tmpfs and a login node, and returns the key to that."""
    cluster.spec.update(workers=2, sshKeys={"ops": new_key(cluster.folder, "key")},
                        volumes={"scratch": {"type": "tmpfs", "mount": SCRATCH}})
    return cluster.folder / "key"


def destroy(cluster, *flags, status=0):
    return cluster.run("destroy", "--cluster", cluster.name, "--yes", *flags, status=status)


@pytest.mark.long
def test_each_dead_daemon_is_started_again_and_no_other(cluster):
    key = furnish(cluster)
    cluster.apply()
    for name in "workers-1/slurmd", "login/sshd", "controller/munged", "controller/slurmctld":
        before = daemons(cluster)
        kill([before[name]])
        assert "restart" in ops(cluster.plan())
        cluster.apply()
        assert [each for each, pid in daemons(cluster).items() if pid != before[each]] == [name]
    done = log_in(cluster.plan()["access"], key, f"cd {SCRATCH} && srun -N2 -I60 hostname")
    assert sorted(done.stdout.split()) == workers(2), done.stderr
    cluster.assert_converged()


@pytest.mark.long
def test_a_port_that_another_program_took_is_named_as_the_cause(cluster):
    furnish(cluster)
    cluster.apply()
    ports = ports_of(cluster)
    for host, daemon in ("workers-1", "slurmd"), ("login", "sshd"), ("controller", "slurmctld"):
        kill([daemons(cluster)[f"{host}/{daemon}"]])
        with take_port(ports[host]):
            done = cluster.apply(status=1)
        assert "Address already in use" in done.stdout + done.stderr
        cluster.apply()
    cluster.assert_converged()


def test_a_port_does_not_seem_free_between_its_choice_and_its_daemons_start(cluster):
    key = furnish(cluster)
    provision = cluster.hook("provision")
    provision.hold()
    process = cluster.start("apply", "--yes", "--timeout=2m")
    wait_until(provision.calls, "the nodes are being provisioned")
    ports = ports_of(cluster)
    assert {host: seems_free(port) for host, port in ports.items()} == dict.fromkeys(
        ["controller", "login", *workers(2)], False)
    provision.let_go()
    wait_converged(process)
    done = log_in(cluster.plan()["access"], key, f"cd {SCRATCH} && srun -N2 -I60 hostname")
    assert sorted(done.stdout.split()) == workers(2), done.stderr


@pytest.mark.parametrize("where", ["another state folder", "the same one after a reboot"])
@pytest.mark.long
def test_a_new_cluster_leaves_alone_the_ports_of_daemons_that_do_not_run(clusters, where):
    old = clusters("old")
    new = clusters("new", state_dir=None if where == "another state folder" else old.state_dir)
    for cluster in old, new:
        cluster.spec["workers"] = 1
        cluster.apply()
    # Made again, `new` would choose this port again. It now belongs to a node that `old` once had.
    wanted = ports_of(new)["login"]
    with open(old.home / "ports", "a") as ports:
        ports.write(f"workers-1 {wanted}\n")
    destroy(new)
    if new.state_dir == old.state_dir:
        traces_of(old.home.parent, os.geteuid())[0].unlink()

    new.apply()
    assert not set(ports_of(new).values()) & set(ports_of(old).values())
    old.spec["workers"] = 2
    old.apply()
    assert ports_of(old)["workers-1"] == wanted and old.reach(2) == workers(2)


def test_no_ports_are_read_from_a_folder_of_links_that_others_can_write(clusters, tmp_path):
    links = tmp_path / "links"
    (links / "other").mkdir(parents=True)
    links.chmod(0o777)
    os.mkfifo(links / "other" / "ports")  # whoever opens it waits for ever
    cluster = clusters(prefix=["bwrap", "--die-with-parent", "--dev-bind", "/", "/",
                               "--bind", str(links), f"/tmp/sconverge-{os.geteuid()}"])
    assert ops(cluster.plan()) == ["create"]
    assert "not a folder that only we can write to" in cluster.apply(status=1).stdout
    cluster.prefix = []


@pytest.mark.long
def test_a_cluster_comes_back_after_a_reboot_with_its_queue(cluster):
    key = furnish(cluster)
    cluster.apply()
    cluster.exec("touch", f"{SCRATCH}/lost")
    job = cluster.submit("--hold")
    saved = cluster.state_dir / "local" / cluster.name / "state" / "job_state"
    wait_until(lambda: bytes(job.folder) in read_state(saved), "it is saved")

    kill(list(daemons(cluster).values()))
    link, memory = traces_of(cluster.state_dir, os.geteuid())
    link.unlink()
    shutil.rmtree(memory)
    cluster.apply()

    assert on_all(cluster, 2, f"ls {SCRATCH} && hostname") == workers(2)
    assert log_in(cluster.plan()["access"], key, "hostname").stdout == "login\n"
    cluster.exec("scontrol", "release", job.id)
    job.finish()
    cluster.assert_converged()


@pytest.mark.long
def test_clusters_side_by_side_keep_to_loopback_and_leave_nothing_behind(clusters):
    etc = etc_files()
    one = clusters("one")
    two = clusters("two", state_dir=one.state_dir)
    for cluster in one, two:
        furnish(cluster)
        cluster.apply()
    one.exec("touch", f"{SCRATCH}/mine")
    assert two.exec("ls", SCRATCH) == ""
    assert [each.config()["ClusterName"] for each in (one, two)] == ["one", "two"]
    # For each: slurmctld, sshd and two slurmd.
    assert listening_addresses(processes_under(one.state_dir)) == ["0100007F"] * 8
    traces = traces_of(one.state_dir, os.geteuid())
    assert len(traces) == 4 and all(map(os.path.lexists, traces))

    destroy(one)
    wait_until(lambda: not processes_under(one.home), "no process of the first is left")
    assert two.reach(2) == workers(2)
    two.assert_converged()

    job = two.submit("-N2", "--job-name=precious").wait_running()
    assert "precious" in destroy(two, status=3).stdout
    assert job.state() == "RUNNING" and two.drained() == []
    assert destroy(two, "--cancel-jobs").stdout == "two: destroyed\n"
    wait_until(lambda: not processes_under(one.state_dir), "no process is left")
    assert not any(map(os.path.lexists, traces))
    assert os.listdir(one.state_dir / "local") == []
    assert "nothing to destroy" in destroy(two).stdout
    assert etc_files() == etc


@pytest.mark.long
def test_the_state_folder_may_be_long_and_have_spaces(clusters, tmp_path):
    cluster = clusters(state_dir=tmp_path / ("a long name, 100% " * 8 + "#1") / ("x" * 200))
    key = furnish(cluster)
    cluster.spec["plan"]["gpus"] = 1
    cluster.apply()
    # The key takes a restart of the controller, which by itself tells no slurmd of the script.
    cluster.spec["slurmConf"]["SchedulerType"] = "sched/builtin"
    cluster.spec["scripts"] = {"taskProlog": "echo export GREETING=hello"}
    cluster.apply()
    cluster.submit("-N2", "--gres=gpu:1").wait_running().finish()
    done = log_in(cluster.plan()["access"], key, f"cd {SCRATCH} && srun -I60 printenv GREETING")
    assert done.stdout == "hello\n", done.stderr
    cluster.assert_converged()
    assert processes_under(cluster.state_dir)
    cluster.wait_left()
    destroy(cluster)
    wait_until(lambda: not processes_under(cluster.state_dir), "no process is left")


@pytest.mark.long
def test_an_ordinary_user_can_do_it_all(unprivileged):
    cluster, user = unprivileged
    commit_sync_and_scale(cluster)

    key = furnish(cluster)
    cluster.spec["volumes"]["repo"] = {
        "type": "bind", "source": str(cluster.repo), "mount": f"/opt{SCRATCH}", "readOnly": True}
    cluster.spec.update(image={"version": "v2"}, hooks={"healthCheck": f"touch {SCRATCH}/checked"})
    cluster.spec["partitions"]["debug"] = {"nodes": "workers-1"}
    cluster.spec["slurmConf"]["KillWait"] = 45
    commit(cluster)
    sync(cluster, "--allow-local-hooks")

    assert on_all(cluster, 2, f"echo $(id -un; ls {SCRATCH}; ls /opt{SCRATCH})") == [
        "daemon checked specs"] * 2
    assert cluster.exec("srun", "-I60", "-p", "debug", "hostname") == "workers-1"
    assert cluster.config()["KillWait"] == "45 sec"
    # The login gets as far as the account's shell, which is often nologin.
    shell = subprocess.run([user.pw_shell, "-c", "echo in"], stdout=subprocess.PIPE, text=True)
    done = log_in(cluster.plan()["access"], key, "echo in")
    assert (done.returncode, done.stdout) == (shell.returncode, shell.stdout), done.stderr
    cluster.assert_converged()

    assert processes_under(cluster.state_dir)
    cluster.wait_left()
    destroy(cluster)
    wait_until(lambda: not processes_under(cluster.state_dir), "no process is left")


def test_exec_passes_on_input_arguments_status_environment_and_folder(cluster):
    cluster.spec["workers"] = 1
    assert "`sconverge apply` creates it" in cluster.run("exec", "--", "true", status=1).stderr
    cluster.apply()
    assert cluster.exec("srun", "-I60", "tr", "a-z", "A-Z", input="one\ntwo\n") == "ONE\nTWO"
    assert cluster.exec("printf", "[%s]", "a b", "", "*", "$x", "-h") == "[a b][][*][$x][-h]"
    cluster.exec("sh", "-c", "exit 42", status=42)
    cluster.exec("no-such-program", status=127)
    assert cluster.exec("printenv", "MINE", env={**cluster.env, "MINE": "kept"}) == "kept"
    assert cluster.exec("sh", "-c", "hostname; pwd; srun -I60 pwd", cwd=cluster.shared).split() == [
        "login", str(cluster.shared), str(cluster.shared)]
    cluster.assert_converged()
