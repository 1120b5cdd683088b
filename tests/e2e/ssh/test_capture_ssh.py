"""`capture` on hosts that the spec names, and with a real slurmdbd."""

import json

import pytest
import yaml

from support.accounting import Database


def test_a_node_that_was_changed_alone_gets_a_set_of_its_own(sites):
    site = sites(workers=2).boot_running()
    site.adopt()
    path = site.repo / "specs/campus.yaml"

    def capture():
        site.run("capture", write=False)
        plan = json.loads(site.run("plan", "--format=json", write=False).stdout)["clusters"][0]
        assert plan["steps"] == []
        return yaml.safe_load(path.read_text())

    site.scontrol("update NodeName=w2 Weight=77")
    spec = capture()
    assert "hosts" not in spec and spec["nodeSets"] == {
        "workers": {"hosts": "w1"}, "workers-2": {"hosts": "w2", "nodeConf": {"Weight": 77}}}

    for host in site.hosts.values():
        host.sh("echo ConstrainCores=no >>/etc/slurm/cgroup.conf")
    site.scontrol("update NodeName=w2 Weight=5")
    spec = capture()
    assert spec["files"]["cgroup.conf"].endswith("v1\nConstrainCores=no\n")
    assert spec["nodeSets"]["workers-2"]["nodeConf"] == {"Weight": 5}

    def left(status):
        return " ".join(site.run("capture", write=False, status=status).stdout.split())

    site.hosts["w2"].sh("echo ConstrainSwapSpace=no >>/etc/slurm/cgroup.conf")
    said = left(1)
    assert "not captured:" in said and "cgroup.conf on w2 is not the controller's" in said
    site.hosts["w2"].sh("sed -i /Swap/d /etc/slurm/cgroup.conf")
    site.hosts["ctl"].sh("echo ConstrainRAMSpace=no >>/etc/slurm/cgroup.conf")
    said = left(0)
    assert "left for `apply`" in said and "cgroup.conf has yet to be copied to" in said, said

    path.write_text(path.read_text() + "users:\n  mei: {uid: 2001, groups: [users, staff]}\n")
    site.run("apply", "--yes", write=False)
    site.hosts["w1"].sh("gpasswd -d mei staff")
    assert "it differs between w1 and ctl,login,w2," in left(1)
    for name, host in site.hosts.items():
        host.sh("true" if name == "w1" else "gpasswd -d mei staff")
    assert capture()["users"]["mei"]["groups"] == ["users"]


ACCOUNTING = """\
accounting:
  qos:
    Short: {priority: 10, MaxTRESPU: {cpu: 8, mem: 1G}}  # for tests
    spare: {}
  accounts:
    physics: {shares: 40, users: [mei, ravi]}
    astro:
      users:
        mei: {maxJobs: 10}  # her thesis
        ravi: {}
    bio: {users: [mei]}
  users:
    mei: {defaultAccount: physics}
"""
CAPTURED = """\
accounting:
  qos:
    Short: {MaxTRESPU: {cpu: 16, mem: 1G}, maxWall: "2:00:00"}  # for tests
  accounts:
    physics: {shares: 50, users: [mei, ravi, guest]}
    astro:
      users:
        mei: {maxJobs: 20}  # her thesis
    bio: {users: {mei: {maxJobs: 1}}}
  users:
    mei: {defaultAccount: astro}
"""


@pytest.mark.long
def test_changes_made_with_sacctmgr_are_captured(sites):
    db = Database(sites(workers=1))
    path = db.site.repo / "specs/campus.yaml"
    rest = path.read_text()
    path.write_text(rest + ACCOUNTING)
    db.site.run("apply", "--yes", write=False)
    for change in ("modify qos short set priority=-1 maxwall=120 maxtrespu=cpu=16",
                   "delete qos spare", "modify account physics set fairshare=50",
                   "add user guest account=physics", "delete user ravi account=astro",
                   "modify user mei where account=astro set maxjobs=20",
                   "modify user mei where account=bio set maxjobs=1",
                   "modify user mei set defaultaccount=astro"):
        db.change(change)
    before = db.associations("share,maxjobs")
    db.site.run("capture", write=False)
    assert path.read_text() == rest + CAPTURED
    db.site.run("apply", "--yes", write=False)
    assert db.associations("share,maxjobs") == before
