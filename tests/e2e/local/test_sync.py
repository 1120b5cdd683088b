"""From a commit to a cluster, and the commits that must change nothing."""

import os

import pytest

from support.git import commit, git, sync
from support.local import commit_sync_and_scale, workers
from support.ssh_keys import make_key

pytestmark = pytest.mark.slurm


def footprint(cluster):
    """What any change to a cluster of one node would alter."""
    conf = (cluster.state_dir / "local" / cluster.name / "etc" / "slurm.conf").stat()
    return (cluster.history(), cluster.nodes(), conf.st_ino, conf.st_mtime_ns,
            cluster.pid(), cluster.pid("workers-0"))


def test_a_commit_becomes_a_cluster_that_scales_under_a_running_job(cluster):
    commit_sync_and_scale(cluster)


def test_bad_commits_and_a_failed_fetch_exit_1_with_the_cause_and_change_nothing(cluster):
    cluster.spec["workers"] = 1
    commit(cluster)
    sync(cluster)
    job = cluster.submit().wait_running()
    before = footprint(cluster)

    cluster.spec.update(workers=2, partitons={})
    commit(cluster)
    assert 'error: unknown key "partitons"' in sync(cluster, status=1).stderr
    shown = " ".join(cluster.run("status").stdout.split())
    assert "failed" in shown and "spec is invalid" in shown and 'unknown key "partitons"' in shown
    del cluster.spec["partitons"]

    git(cluster, "rm", "-r", "specs")
    commit(cluster, write=False)
    assert "there is no spec" in sync(cluster, status=1).stderr
    (cluster.repo / "specs").mkdir()

    commit(cluster)
    assert "absent" in sync(cluster, "--branch=absent", status=1).stderr
    assert "moved" in sync(cluster, "--path=moved", status=1).stderr
    (cluster.repo / ".git").rename(cluster.folder / "away")
    assert "cannot fetch" in sync(cluster, status=1).stderr

    cluster.spec["workers"] = 1
    assert footprint(cluster) == before
    job.finish()
    cluster.assert_converged()
    assert "invalid" not in cluster.run("status").stdout


def test_a_bad_spec_holds_up_no_other_and_a_moved_file_is_the_same_cluster(cluster):
    specs = cluster.repo / "specs"
    (specs / "bad.yaml").write_text("apiVersion: sconverge/v1\nkind: Cluster\nname: bad\n"
                                    "provider: {type: local}\nworkers: many\n")
    (specs / "torn.yaml").write_text("apiVersion: sconverge/v1\nkind: Cluster\nname: [\n")
    cluster.spec["workers"] = 1
    commit(cluster)
    said = sync(cluster, status=1).stderr
    assert "specs/bad.yaml:5:10: error" in said and "specs/torn.yaml:" in said
    assert cluster.reach(1) == workers(1)
    assert os.listdir(cluster.state_dir / "local") == [cluster.name]
    before = footprint(cluster)

    (specs / "team").mkdir()
    git(cluster, "mv", f"specs/{cluster.name}.yaml", "specs/team/other.yml")
    git(cluster, "rm", "specs/bad.yaml", "specs/torn.yaml")
    commit(cluster, write=False)
    sync(cluster)

    (specs / "team" / "other.yml").unlink()
    assert footprint(cluster) == before
    cluster.assert_converged()


def test_a_force_push_is_followed_and_names_the_lost_commit(cluster):
    cluster.spec["workers"] = 1
    lost = commit(cluster)
    sync(cluster)

    cluster.spec["slurmConf"]["KillWait"] = 45
    commit(cluster, "--amend")
    assert f"force-pushed and no longer holds {lost[:12]}" in sync(cluster).stderr
    assert cluster.config()["KillWait"] == "45 sec"
    cluster.assert_converged()


def test_sync_runs_code_from_a_commit_only_when_it_is_allowed_to(cluster):
    ran = cluster.shared / "ran"
    cluster.spec["workers"] = 1
    plain = cluster.spec
    for more in ({"slurmConf": {"Prolog": "/bin/true"}}, {"files": {"job_submit.lua": "--"}},
                 {"scripts": {"lifecycle": f"touch {ran}"}},
                 {"hooks": {"provision": f"touch {ran}"}}):
        cluster.spec = {**plain, **more}
        commit(cluster)
        assert "--allow-local-hooks" in sync(cluster, status=1).stdout
    assert not ran.exists() and not (cluster.state_dir / "local" / cluster.name).exists()

    sync(cluster, "--allow-local-hooks")
    assert ran.exists() and cluster.reach(1) == workers(1)
    cluster.assert_converged()


def test_sync_lets_a_local_spec_open_this_machine_only_when_it_is_allowed_to(cluster):
    cluster.spec["workers"] = 1
    plain = cluster.spec
    volume = {"type": "bind", "source": str(cluster.shared), "mount": "/mnt/shared"}
    for more in ({"sshKeys": {"ops": make_key(cluster.shared / "ops")}},
                 {"volumes": {"shared": volume}}):
        cluster.spec = {**plain, **more}
        commit(cluster)
        assert "--allow-local-access" in sync(cluster, status=1).stdout
    assert not (cluster.state_dir / "local" / cluster.name).exists()

    sync(cluster, "--allow-local-access")
    assert "ops.pub" in cluster.exec("ls", "/mnt/shared")
