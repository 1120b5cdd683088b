"""A service whose commit is older than the cluster's last change undoes nothing."""

import copy
import json
import shutil

import pytest

from support.git import commit, git, sync
from support.require import require_sqlite
from support.service import TOKEN, secret_file


def elsewhere(cluster, name):
    """The same cluster, as another machine with a state folder of its own has it."""
    other = copy.copy(cluster)
    other.state_dir = cluster.folder / name
    other.env = {**cluster.env, "SCONVERGE_STATE_DIR": str(other.state_dir)}
    return other


def hold_of(status):
    (detail,) = {x["hold"]["detail"] for x in status["steps"]}
    return detail


@pytest.mark.long
def test_a_restored_backup_holds_until_git_answers_and_git_can_still_go_back(cluster, serve):
    require_sqlite()
    cluster.spec.update(workers=1, policy={"approval": "never"})
    old = commit(cluster)
    service = serve(cluster)
    service.wait_converged(old)
    service.stop()
    backup = cluster.folder / "backup"
    shutil.copytree(cluster.state_dir / "mirrors", backup / "mirrors")
    shutil.copy(cluster.state_dir / "state.db", backup)

    cluster.spec["partitions"]["new"] = {"nodes": "ALL"}
    new = commit(cluster)
    service = serve(cluster)
    service.wait_converged(new)
    service.stop()
    record = json.loads(next(cluster.home.glob("hosts/*/writer")).read_text())
    assert record["revision"] == new and record["writer"] == cluster.history()[-1]["actor"]

    away = (cluster.repo / ".git").rename(cluster.folder / "away")
    for restored in ("state.db", "mirrors"):
        service.stop()
        shutil.copy(backup / "state.db", cluster.state_dir)
        if restored == "mirrors":
            shutil.rmtree(cluster.state_dir / "mirrors")
            shutil.copytree(backup / "mirrors", cluster.state_dir / "mirrors")
        service = serve(cluster, repo=cluster.repo)
        status = service.wait_held("behind")
        assert status["status"] == "held"
        assert all(x in hold_of(status) for x in (new[:12], old[:12], record["writer"]))
        if restored == "mirrors":
            cluster.run("restart", "--nodes=ALL", "--server", service.url, "--token-file",
                        secret_file(cluster.folder, "token", TOKEN), "--timeout=2m")
        assert cluster.partitions()["new"]["State"] == "UP"
    # Requests are made all the same, and leave the record alone.
    for command in (["drain", "--reason=fan"], ["resume"], ["restart"]):
        cluster.run(*command, "--cluster=lab", "--nodes=workers-0", "--server", service.url,
                    "--token-file", secret_file(cluster.folder, "token", TOKEN), "--timeout=60s",
                    write=False)
    assert json.loads(next(cluster.home.glob("hosts/*/writer")).read_text()) == record
    assert "new" in cluster.partitions()
    events = json.loads(cluster.run("history", "--nodes=workers-0", "--format=json").stdout)
    asked = [x for x in events["events"] if x["ops"] == ["request"]]
    assert len(asked) == 6 and "drain workers-0 (fan): done" in asked[1]["summary"]
    since = [x for x in events["events"] if x["id"] > asked[0]["id"]]
    assert len(since) > 6 and not any(x["revision"] or x["drift"] for x in since)
    away.rename(cluster.repo / ".git")
    service.wait_converged(new)

    git(cluster, "revert", "--no-edit", "HEAD")
    service.wait_converged(git(cluster, "rev-parse", "HEAD"))
    assert "new" not in cluster.partitions()
    git(cluster, "reset", "--hard", new)
    service.wait_converged(new)
    assert "new" in cluster.partitions()

    # A commit that was applied by hand and never pushed is undone, like any change by hand.
    service.stop()
    git(cluster, "checkout", "-b", "unpushed")
    cluster.spec["partitions"]["new"]["maxTime"] = "1:00:00"
    commit(cluster)
    cluster.apply()
    git(cluster, "checkout", "main")
    sync(cluster)
    assert cluster.partitions()["new"]["MaxTime"] == "UNLIMITED"


@pytest.mark.long
def test_two_services_do_not_undo_each_other_on_ssh(sites, serve):
    site = sites(workers=1).boot_bare()
    site.spec["partitions"]["main"]["maxTime"] = "1:00:00"
    site.spec["users"] = {"mei": {"uid": 3001}}
    commit(site)
    sync(site)
    stale = site.folder / "stale.git"
    git(site, "clone", "--bare", ".", str(stale))
    other = elsewhere(site, "other")

    def sync_stale(status):
        done = other.run("sync", "--repo", stale, "--format=json", status=status, write=False)
        return json.loads(done.stdout)["clusters"][0]

    # This commit has no step, since it only declares what was done by hand.
    site.spec["partitions"]["main"]["maxTime"] = "2:00:00"
    del site.spec["users"]
    site.apply()
    newer = commit(site)
    sync(site)
    detail = hold_of(sync_stale(3))
    assert newer[:12] in detail and "only one branch" in detail
    assert site.partitions()["main"]["MaxTime"] == "02:00:00"

    # A resume makes a node catch up with the spec, but not with one that is behind.
    # The second time, the last pass has failed, and so left no hold to go by.
    for _ in range(2):
        for command in (["drain", "--reason=fan"], ["resume"]):
            other.run(*command, "--cluster", site.name, "--nodes=w1", write=False, cwd=site.shared)
        assert site.hosts["w1"].sh("getent shadow mei").split(":")[7] == "1"
        other.sql("""UPDATE clusters SET status = '{"plan": {"errors": ["no answer"]}}'""")

    # It goes on once it has that commit, and then the first is the one behind.
    site.spec["partitions"]["main"]["maxTime"] = "3:00:00"
    git(site, "checkout", "-b", "next")
    commit(site)
    git(site, "push", str(stale), "next:main")
    git(site, "checkout", "main")
    sync_stale(0)
    assert "may have a newer change" in sync(site, status=3).stdout
    assert site.partitions()["main"]["MaxTime"] == "03:00:00"

    done = site.run("apply", "--yes", write=False)
    assert "this may undo newer work" in done.stdout
    assert site.partitions()["main"]["MaxTime"] == "02:00:00"

    # A force-push takes a commit back. That it includes the recorded one does not make it newer.
    git(site, "merge", "next")
    sync(site)
    git(site, "reset", "--hard", newer)
    sync(site)
    assert "unknown, as after a force-push" in site.run("history", "--limit=1").stdout
    assert "took back newer commits" in hold_of(sync_stale(3))
    assert site.partitions()["main"]["MaxTime"] == "02:00:00"


def test_on_tir_the_login_node_keeps_the_record_or_else_the_state_folder(tenant):
    def sync_from(repo, status):
        return tenant.run("sync", "--repo", repo, "--allow-endpoint", tenant.api.endpoint,
                          status=status, write=False).stdout

    tenant.with_sight()
    commit(tenant)
    sync_from(tenant.repo, 0)
    stale = tenant.folder / "stale.git"
    git(tenant, "clone", "--bare", ".", str(stale))
    tenant.spec["workers"] = 3
    new = commit(tenant)
    sync_from(tenant.repo, 0)
    writes = tenant.api.writes()

    record = tenant.tir.slurm.home / ".sconverge-writer-llama"
    assert json.loads(record.read_text())["revision"] == new
    record.unlink()
    assert new[:12] in sync_from(stale, 3)
    sync_from(tenant.repo, 0)
    assert json.loads(record.read_text())["revision"] == new
    assert tenant.api.writes() == writes


def test_without_a_record_a_restored_backup_waits_for_git(tenant, serve):
    require_sqlite()
    service = serve(tenant)
    service.wait_converged()
    service.stop()
    backup = shutil.copy(tenant.state_dir / "state.db", tenant.folder)
    tenant.spec["workers"] = 3
    new = commit(tenant)
    sync(tenant, "--allow-endpoint", tenant.api.endpoint)
    writes = tenant.api.writes()

    shutil.copy(backup, tenant.state_dir)
    away = (tenant.repo / ".git").rename(tenant.folder / "away")
    service = serve(tenant, repo=tenant.repo)
    assert "git has not confirmed" in hold_of(service.wait_held("behind"))
    away.rename(tenant.repo / ".git")
    service.wait_converged(new)
    assert tenant.api.writes() == writes
