"""`capture` brings what was changed by hand back into a spec, as people write them."""

import json
import re

import pytest

from support.reservations import at

pytestmark = pytest.mark.slurm

TEMPLATE = """\
apiVersion: sconverge/v1
kind: Template
provider: {type: local}
plan: {cpus: 4, memory: 4G}
slurmConf: {MinJobAge: 100, MaxArraySize: 500}
partitions:
  old: {nodes: ALL}
scripts:
  epilog: {file: epilog.sh}
"""
SPEC = """\
apiVersion: sconverge/v1
kind: Cluster
name: other
provider: {type: local}
workers: 1
slurmConf: {KillWait: 30}
---
# Our lab
apiVersion: sconverge/v1
kind: Cluster
name: lab
extends: base.yaml
nodeSets:
  cpu: {workers: 1}
  gpu:
    workers: 1   # for now

partitions:
  main: &main {nodes: [cpu, gpu], default: true, maxtime: '1:00:00'}  # most jobs
  debug:
    <<: *main
    default: false
    priority: 5

slurmConf: |
  # Pasted from the old site
  killwait=30   # seconds
files:
  notes.txt: {file: notes.txt}
scripts:
  prolog: |
    # Nothing yet
    exit 0
"""
CAPTURED = """\
nodeSets:
  cpu: {workers: 1}
  gpu:
    workers: 1   # for now
    nodeConf:
      Weight: 77

partitions:
  main: &main {nodes: [cpu], default: false, maxtime: '02:00:00'}  # most jobs
  debug:
    <<: *main
    default: true
    priorityJobFactor: 5
    priorityTier: 9
    maxtime: "1:00:00"
    nodes: [cpu, gpu]
  old: null
  byhand:
    nodes: gpu
    MaxNodes: 1
    MinNodes: 1

slurmConf: |
  # Pasted from the old site
  killwait=45   # seconds
  MinJobAge=200
files:
  notes.txt: {file: notes.txt}
scripts:
  prolog: |
    # Nothing yet
    sync
    exit 0
  epilog: |
    #!/bin/sh
    sync
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.long
def test_fixes_by_hand_are_shown_and_captured_line_by_line(cluster):
    specs, etc = cluster.repo / "specs", cluster.conf.parent
    files = {"base.yaml": TEMPLATE, "epilog.sh": "#!/bin/sh\n", "notes.txt": "one\r\ntwo",
             "lab.yaml": "\ufeff" + SPEC.replace("\n", "\r\n")}
    for name, text in files.items():
        (specs / name).write_bytes(text.encode())
    (specs / "notes.txt").chmod(0o750)

    def run(*words, status=0):
        return cluster.run(*words, "--cluster=lab", write=False, status=status).stdout

    run("apply", "--yes")
    assert run("capture") == "lab: nothing to capture\n"
    edit(cluster.conf, "KillWait=30", "KillWait=45")
    edit(cluster.conf, "MinJobAge=100", "MinJobAge=200")
    cluster.scontrol("reconfigure")
    cluster.scontrol("update PartitionName=main MaxTime=2:00:00 Nodes=cpu-0")
    cluster.scontrol("update PartitionName=debug Default=YES PriorityTier=9")
    cluster.scontrol("delete PartitionName=old")
    cluster.scontrol("create PartitionName=byhand Nodes=gpu-0 MaxNodes=1")
    cluster.scontrol("update NodeName=gpu-0 Weight=77")
    edit(etc / "notes.txt", "two", "2")
    edit(etc / "sconverge-prolog", "exit", "sync\nexit")
    edit(etc / "sconverge-epilog", "sh\n", "sh\nsync\n")
    assert "       one\n      -2\n      +two\n" in run("plan")

    said = run("capture")
    assert "lab: edited 2 files" in said and "+  killwait=45   # seconds" in said
    files["notes.txt"] = "one\r\n2"
    files["lab.yaml"] = "\ufeff" + (SPEC[:SPEC.index("nodeSets")] + CAPTURED).replace("\n", "\r\n")
    assert {path.name: path.read_bytes().decode() for path in specs.iterdir()} == files
    assert (specs / "notes.txt").stat().st_mode & 0o777 == 0o750
    assert json.loads(run("plan", "--format=json"))["clusters"][0]["steps"] == []
    # The next load keeps the fixes, though slurm.conf lacked them and had the deleted partition.
    before = {name: keys["MaxTime"] for name, keys in cluster.partitions().items()}
    edit(specs / "base.yaml", "MaxArraySize: 500", "MaxArraySize: 500, WaitTime: 7")
    run("apply", "--yes")
    assert {name: keys["MaxTime"] for name, keys in cluster.partitions().items()} == before
    assert "PartitionName=old" not in cluster.conf.read_text()


@pytest.mark.long
def test_what_cannot_be_captured_is_named_and_no_secret_leaves_the_controller(cluster):
    start = at(7200)
    cluster.spec.update(workers=2, scripts={"epilog": "exit 0\n"}, slurmReservations={
        "course": {"nodes": "workers-0", "users": ["root"], "startTime": start, "duration": 30},
        "upkeep": {"nodes": "workers-1", "users": ["root"], "startTime": start, "duration": 30}})
    cluster.apply()
    cluster.spec["slurmConf"]["KillWait"] = 11
    cluster.write()
    cluster.scontrol("update PartitionName=main MaxTime=5")
    cluster.scontrol("update NodeName=workers-1 Weight=77")
    cluster.scontrol("delete ReservationName=upkeep")
    cluster.scontrol("update ReservationName=course Duration=60 Users=root,daemon Nodes=workers-1")
    edit(cluster.conf.parent / "sconverge-epilog", "exit", "mysql -phunter2\nlogin xyzzy\nexit")

    said = cluster.run("capture", write=False, status=1).stdout
    assert said.count("not captured:") == 3, said
    assert all(reason in said for reason in (
        "yet to be applied", "the set workers now differ", "seems to hold a secret"))
    path = cluster.repo / "specs/lab.yaml"
    spec = json.loads(cluster.run("render", "--format=json", write=False).stdout)
    assert "KillWait: 11" in path.read_text() and "upkeep" not in json.dumps(spec)
    assert "maxTime: \"00:05:00\"" in path.read_text() and "    - daemon\n" in path.read_text()

    for each in "text", "json":
        shown = cluster.run("plan", f"--format={each}", write=False).stdout
        assert "mysql -p(hidden)" in shown and "is as the spec says" in shown
        assert "-login xyzzy" in shown
        said += shown
    # What others will read has no line that only the controller has.
    for each, ci in ("markdown", ""), ("text", "true"), ("json", "true"):
        cluster.env["CI"] = ci
        shown = cluster.run("plan", f"--format={each}", write=False).stdout
        assert "-(hidden)" in shown and " exit 0" in shown
        assert "xyzzy" not in shown and "mysql" not in shown
    del cluster.env["CI"]
    assert "hunter2" not in said + path.read_text()
    # A pass that may change nothing stores its plan, and an unknown secret must not be in it.
    path.write_text(path.read_text() + "policy: {paused: true}\n")
    cluster.run("apply", "--yes", "--timeout=0", write=False, status=3)
    assert "scripts.epilog" in cluster.run("status", "--format=json", write=False).stdout
    assert not any(b"xyzzy" in db.read_bytes() for db in cluster.state_dir.glob("state.db*"))

    good = cluster.conf.read_text()
    for typed in "JobCompLoc=https://127.0.0.1/xyzzy", "xyzzy", "KillWait=5 xyzzy", "Login=xyzzy":
        cluster.conf.write_text(f"{good}{typed}\n")
        shown = cluster.run("plan", "--format=json", write=False, status=None)
        assert re.search("is broken|JobCompLoc|Login", shown.stdout), shown
        assert "xyzzy" not in (shown.stdout + shown.stderr).replace("-login xyzzy", ""), shown

    (path.parent / "clone.yaml").write_text(
        "apiVersion: sconverge/v1\nkind: Cluster\nname: clone\nextends: lab.yaml\n")
    assert "clone.yaml extends" in cluster.run("capture", path, write=False, status=1).stderr
