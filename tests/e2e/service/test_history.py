"""The history: which commit each change is filed under, and finding it again."""

import json
import pathlib
import subprocess

import pytest

from fakes.tir import IMAGES
from support.git import commit, git, sync
from support.paths import SCONVERGE
from support.ssh_keys import new_key


def commit_as(cluster, name, subject, write=True):
    return commit(cluster, "--allow-empty", f"--author={name} <{name}@example.org>", write=write,
                  subject=subject)


def commit_readme(cluster):
    with open(cluster.repo / "README", "a") as file:
        file.write("More\n")
    return commit_as(cluster, "writer", "Explain")


def history(cluster, *flags):
    return json.loads(cluster.run("history", "--format=json", *flags).stdout)["events"]


def filed(events):
    return {(x["revision"], x["author"] and x["author"].split()[0], x["subject"]) for x in events}


@pytest.mark.long
def test_a_rollout_stays_under_its_commit_and_drift_under_none(cluster, serve):
    cluster.spec.update(workers=1, image={"version": "v1"})
    main = cluster.spec["partitions"]["main"]
    main["maxTime"] = "1:00:00"
    cluster.hook("image")
    service = serve(cluster)
    service.wait_converged()
    job = cluster.submit().wait_running()
    before = len(cluster.history())

    cluster.spec["image"]["version"] = "v2"
    image = commit_as(cluster, "mei", "Take image v2")
    service.wait_held("jobs")
    cluster.spec["slurmConf"]["KillWait"] = 61
    setting = commit_as(cluster, "ravi", "Wait longer")
    readme = commit_readme(cluster)
    service.wait_status(lambda x: x["revision"] == readme and len(x["steps"]) == 1
                        and x["steps"][0]["op"] == "image-update", "only the image is left")
    service.wait(lambda: history(cluster, "--key=KillWait", "--commit", setting)
                 and cluster.history()[-1]["result"] == "done", "the load has ended")
    # Drift amid the rollout is nobody's commit either.
    cluster.scontrol("update PartitionName=main MaxTime=5")
    service.wait(lambda: cluster.partitions()["main"]["MaxTime"] == "01:00:00", "it heals")
    job.finish()
    service.wait_converged(readme)

    events = cluster.history()[before:]
    by_mei = {(image, "mei", "Take image v2")}
    assert filed(events) == by_mei | {(setting, "ravi", "Wait longer"), (None, None, None)}
    assert filed(x for x in events if x["hostlist"] == "workers-0") == by_mei
    (update,) = history(cluster, "--key=image.version", f"--commit={image[:8]}")
    assert update["headRevision"] == readme and not update["drift"]
    (drift,) = [x for x in events if x["drift"]]
    (change,) = drift["changes"]
    assert (change["target"], drift["revision"]) == ("main", None)
    assert "MaxTime" in change["summary"] and "5" in change["summary"].split("->")[0]
    assert history(cluster, "--key=partitions.main.maxTime")[-1] == drift
    text = cluster.run("history").stdout
    assert "commit: Take image v2" in text and " drift " in text and "writer" not in text

    on_node = history(cluster, "--nodes=workers-[0-3]", f"--commit={image}")
    assert len(on_node) > 1 and on_node == [x for x in events if x["hostlist"] == "workers-0"]
    assert history(cluster, "--nodes=workers-1") == []
    assert history(cluster, "--server", service.url, "--nodes=workers-0",
                   f"--commit={image}") == on_node

    service.stop()
    cluster.spec["files"] = {"cgroup.conf": "ConstrainCores=no\n", "notes.txt": "one\n"}
    cluster.apply()
    with open(cluster.conf.with_name("cgroup.conf"), "a") as file:
        file.write("ConstrainDevices=no\n")
    cluster.conf.with_name("notes.txt").write_text("one\nhunter2\n")
    cluster.apply()
    text = cluster.run("history", "--key=files", "--limit=1").stdout
    assert " drift " in text and "    -ConstrainDevices=no\n" in text and "+++ b/notes.txt" in text
    assert not any(b"hunter2" in path.read_bytes() for path in cluster.state_dir.glob("state.db"))
    assert "hunter2" not in str(cluster.sql("SELECT * FROM events"))


def test_pushes_merges_checkouts_and_approvals_are_filed_under_their_commits(tenant):
    first = commit_as(tenant, "ana", "Start")
    commit_readme(tenant)
    (tenant.repo / "untracked").touch()
    tenant.apply()
    assert filed(tenant.history()) == {(first, "ana", "Start")}

    def since_then(act):
        before = len(tenant.history())
        act()
        return tenant.history()[before:]

    # One push has a merged branch, a commit beside it, a move of the file and a README.
    git(tenant, "checkout", "-b", "topic")
    tenant.spec["workers"] = 3
    grown = commit_as(tenant, "mei", "Grow")
    git(tenant, "checkout", "main")
    tenant.spec["workers"] = 2
    tenant.spec["sshKeys"]["more"] = new_key(tenant.folder, "more")
    keyed = commit_as(tenant, "ravi", "Add a key")
    git(tenant, "merge", "--no-edit", "topic")
    tenant.spec["workers"] = 3
    git(tenant, "mv", "specs/llama.yaml", "specs/moved.yaml")
    commit_as(tenant, "mover", "Move", write=False)
    events = since_then(lambda: sync(tenant, "--allow-endpoint", tenant.api.endpoint))
    assert {x["ops"][0]: x["revision"] for x in events} == {"scale": grown, "ssh-keys": keyed}
    (tenant.repo / "specs/moved.yaml").unlink()

    tenant.spec["image"]["version"] = IMAGES[3]
    image = commit_as(tenant, "mei", "Take the next image")
    commit_readme(tenant)
    digest = tenant.apply_held()["digest"]

    def approve_thrice():
        tenant.run("approve", digest)
        tenant.run("approve", digest)
        tenant.apply("--approve", digest)

    events = since_then(approve_thrice)
    assert [x["ops"] for x in events] == [["approve"], ["image-update"]]
    assert filed(events) == {(image, "mei", "Take the next image")}

    tenant.spec["workers"] = 4
    assert filed(since_then(tenant.apply)) == {(None, None, None)}


def peak_mib(pid):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


@pytest.mark.long
def test_a_long_history_is_filtered_and_streamed(tenant, serve):
    rows, start = 30_000, 1_700_000_000
    service = serve(tenant, interval="1h")
    service.wait_converged()
    tenant.sql("DELETE FROM events")
    # As format 1 has them: with nodes and keys only in the summary.
    tenant.sql(f"""
        WITH RECURSIVE ids (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM ids WHERE i < {rows})
        INSERT INTO events (id, cluster, started, ended, actor, ops, summary, result)
        SELECT i, 'gone', {start} + 60 * i, {start} + 60 * i, 'me', 'drain',
            'drain w[' || (i % 1000) || '-' || (i % 1000 + 1) || ']: {"x" * 60}', 'done'
        FROM ids""")

    def ids(*flags):
        found = [x["id"] for x in history(tenant, *flags)]
        assert found == [x["id"] for x in history(tenant, "--server", service.url, *flags)]
        return found

    assert ids("--limit=1001", "--cluster=gone") == list(range(rows - 1000, rows + 1))
    assert ids("--nodes=w1000", "--limit=2") == [rows - 1001, rows - 1]
    assert ids("--since=2023-11-14T22:14:20Z", "--until=2023-11-14 23:16:20+01:00") == [1, 2, 3]
    tenant.env["TZ"] = "UTC"
    assert ids("--until=2023-11-14", "--limit=5000") == list(range(1, 107))
    assert ids("--since=7d", "--key=KillWait", "--cluster=gone") == []
    for flag in ("--since=2027-02-30", "--until=soon", "--nodes=w[2-", "--commit=HEAD"):
        assert flag.split("=")[0] in tenant.run("history", flag, status=2).stderr
        assert service.request(f"/api/v1/history?{flag[2:].replace('[', '%5B')}")[0] == 400
    assert "no cluster is named" in tenant.run("history", "--cluster=gone", "--cluster=x",
                                               status=1).stderr
    page = service.get("/api/v1/history?after=7&limit=600")["events"]
    assert [x["id"] for x in page] == list(range(8, 608))
    assert not list(tenant.state_dir.glob("answer-*"))

    # The program has far to go while the pipe is full, so its peak so far can be read.
    tenant.env["ASAN_OPTIONS"] = tenant.env.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    peaks, count = [], 0
    with subprocess.Popen([SCONVERGE, "history", "--limit=0", "--format=json"],
                          env=tenant.env, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if line.startswith('      "id"'):
                count += 1
                if count in (2000, rows - 2000):
                    peaks.append(peak_mib(process.pid))
    assert (process.returncode, count) == (0, rows)
    assert peaks[1] < peaks[0] + 8 and peaks[0] < 100
