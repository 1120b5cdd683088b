"""Today's program carries on a rollout that a release began."""

import pytest

from support.plans import ops
from support.release import RELEASES
from support.release_rollout import USER, imaged, restore_rollout
from support.ssh import is_locked


@pytest.mark.parametrize("name", sorted(x.parent.name for x in RELEASES.glob("*/rollout.json")))
@pytest.mark.long
def test_a_rollout_goes_on_and_the_marks_say_what_is_ours(sites, name):
    site = sites()
    site.env.pop("SCONVERGE_DATABASE", None)
    jobs = restore_rollout(site, RELEASES / name)
    plan = site.plan()
    assert {(step["op"], *step["nodes"]) for step in plan["steps"]} <= {
        ("image-update", "w2"), ("image-update", "w3"), ("image-update", "w2", "w3")}
    # The drain deadline counts from when the release began to wait.
    assert plan["stalled"]
    site.apply_held()
    for job in jobs:
        job.finish()
    site.apply()
    assert imaged(site) == ["w2 v2", "w3 v2"] and site.drained() == []

    for key in "volumes", "sshKeys", "users":
        del site.spec[key]
    del site.spec["files"]["note.txt"]
    assert set(ops(site.plan())) == {"reconfigure", "ssh-keys", "unmount", "user"}
    site.apply()
    for host in site.hosts.values():
        left = host.sh("cat /etc/fstab /root/.ssh/auth* /home/*/.ssh/* 2>&1; ls /etc/slurm")
        assert "sconverge:" not in left and "x-sconverge" not in left and "note.txt" not in left
        assert USER not in host.sh("cat /etc/passwd") or is_locked(host, USER)
