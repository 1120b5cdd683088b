"""`image.probe`: the version that a node runs is read on the node."""

import pytest

from support.plans import holds, step_of
from support.processes import wait_converged
from support.wait import wait_until

PROBE = "cat /etc/image-version"


def test_a_site_declares_what_it_runs_and_a_swapped_node_is_closed_and_imaged(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    for name in site.workers:
        site.hosts[name].put("/etc/image-version", " 2026.1\r\nbuilt by hand\n")
    site.spec["image"] = {"version": "2026.1"}
    assert "no hook can give the nodes this image" in site.run("validate", status=1).stdout

    site.spec["image"]["probe"] = PROBE
    step = step_of(site.plan(), "image-update")
    assert (step["impact"], step["drains"]) == ("none", False)
    site.apply()
    assert [x for x in site.history() if x["ops"] == ["drain"]] == []
    site.assert_converged()

    # A probe that fails says nothing about the image.
    site.spec["image"]["probe"] = "echo no such file >&2; exit 3"
    (step,) = site.plan()["steps"]
    assert step["op"] != "image-update" and "image.probe failed" in step["hold"]["detail"]
    site.spec["image"]["probe"] = PROBE

    w2 = site.hosts["w2"]
    w2.put("/etc/image-version", "2025.9\n")
    hook = site.hook("image")
    site.spec["policy"] = {"approval": "jobs"}
    assert holds(site.apply_held()) == {"image-update w2": "approval"}
    assert site.drained() == ["w2"] and hook.calls() == []

    # The hook ends well, but has installed nothing.
    done = site.apply_approved(status=1)
    assert "image.probe prints 2025.9" in done.stdout + done.stderr and site.drained() == ["w2"]
    w2.put("/etc/image-version", "2026.1\n")
    site.apply()
    assert hook.calls() == ["w2 2026.1"] * 2 and site.drained() == []
    site.assert_converged()


@pytest.mark.long
def test_a_node_that_joins_with_another_image_takes_no_job_until_it_is_imaged(sites):
    site = sites(workers=2).boot_bare()
    for name, version in ("w1", "v2"), ("w2", "factory"):
        site.hosts[name].put("/etc/image-version", version)
    hook = site.hook("image")
    site.spec.update(workers=1, hosts="w1", image={"version": "v2", "probe": PROBE})
    site.apply()
    full = site.submit("--exclusive").wait_running()
    queued = site.submit()

    site.spec.update(workers=2, hosts="w[1-2]")
    hook.hold()
    run = site.start("apply", "--yes")
    wait_until(lambda: hook.calls() or queued.starts(), "the new node is imaged or used")
    assert (hook.calls(), queued.starts()) == (["w2 v2"], [])
    site.hosts["w2"].put("/etc/image-version", "v2")
    hook.let_go()
    wait_converged(run)
    queued.finish()
    full.finish()
